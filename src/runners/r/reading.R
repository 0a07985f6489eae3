# Reads code, without running it, for the global names that it may use and change.

# A reading holds these sets of names:
#   read      may be read before the code itself assigns it
#   touched   read as a whole, so that a reference could be changed through it
#   entered   read with `$` or `@`, so that only what it holds could be
#   called    stands in a call's place, where only a function counts
#   qualified called with its package's name
#   probed    asked about by exists() or get0(), for which its absence matters
#   assigned  may be bound anew
#   sure      bound anew whenever the code runs to its end
#   changed   may be changed in part, or from inside a function
#   in_place  may be changed by data.table's := or a set function
#   attached  packages given to library()
#   settings  options and variables of the environment that are set by name
#   strings   short string constants, which may name a function
#   effects   keys of `effects`
read_code <- function(code) {
  reading <- new.env()
  reading$local <- FALSE
  reading$sure <- character()
  walk(code, reading)
  reading
}

note <- function(reading, set, names) reading[[set]] <- c(reading[[set]], names)

note_read <- function(reading, name, whole = TRUE) {
  if (!nzchar(name)) return()
  if (!name %in% reading$sure) note(reading, "read", name)
  if (reading$local && name %in% reading$sure) return()
  note(reading, if (whole) "touched" else "entered", name)
}

walk <- function(code, reading) {
  if (is.call(code)) {
    walk_call(code, reading)
  } else if (is.symbol(code)) {
    note_read(reading, as.character(code))
  } else if (is.character(code)) {
    note_strings(reading, code)
  }
}

note_strings <- function(reading, strings) {
  note(reading, "strings", strings[nchar(strings, "bytes") < 100L])
  if (any(grepl("[{~]", strings, useBytes = TRUE))) {
    note(reading, "read", without(words_in_templates(strings), reading$sure))
  }
}

walk_each <- function(codes, reading) {
  for (i in seq_along(codes)) walk(codes[[i]], reading)
}

# For code that may not run. Returns the names that are sure when it does.
walk_branch <- function(code, reading, bound = character()) {
  sure <- reading$sure
  reading$sure <- c(sure, bound)
  walk(code, reading)
  on.exit(reading$sure <- sure)
  reading$sure
}

function_name <- function(call) {
  target <- call[[1L]]
  if (is_call_to(target, c("::", ":::"))) target <- target[[3L]]
  if (is.symbol(target) || is.character(target)) as.character(target) else "(computed)"
}

walk_call <- function(call, reading) {
  name <- function_name(call)
  arguments <- as.vector(call, "list")[-1L]
  form <- forms[[name]]
  if (!is.null(form)) return(form(arguments, reading))
  if (name %in% c("rm", "remove") && "ls" %in% all.names(arguments$list) && !reading$local) {
    note(reading, "effects", "clears")
    if (is_every_name(arguments$list)) return()
  }
  target <- call[[1L]]
  if (is_call_to(target, c("$", "@"))) {
    # A method may change its object.
    note(reading, "touched", root_name(target))
  }
  if (is.call(target)) walk(target, reading) else note(reading, "called", name)
  if (is_call_to(target, c("::", ":::"))) note(reading, "qualified", name)
  note_special_call(name, arguments, reading)
  walk_arguments(arguments, reading)
}

is_every_name <- function(code) {
  is_call_to(code, "ls") && all(argument_names(code[-1L]) %in% c("all", "all.names"))
}

walk_arguments <- function(arguments, reading) {
  # Pasted data can be a call with thousands of constants.
  if (length(arguments) > 20L) {
    note_strings(reading, as.character(unlist(Filter(is.character, arguments))))
    arguments <- Filter(is.language, arguments)
  }
  # Arguments are lazy, so none surely runs.
  sure <- reading$sure
  for (i in seq_along(arguments)) {
    walk(arguments[[i]], reading)
    reading$sure <- sure
  }
}

root_name <- function(target) {
  while (is.call(target) && length(target) > 1L) target <- target[[2L]]
  if (is.symbol(target) || is.character(target)) as.character(target)
}

walk_assignment <- function(arguments, reading, outward = FALSE) {
  target <- arguments[[1L]]
  name <- root_name(target)
  walk(arguments[[2L]], reading)
  if (is.call(target)) {
    if (identical(name, ".GlobalEnv")) note(reading, "effects", "assign")
    walk(target, reading)
    note(reading, "called", paste0(function_name(target), "<-"))
    note_read(reading, c(name, "")[[1L]])
  }
  if (outward && reading$local) {
    note(reading, "changed", name)
    note(reading, "effects", "<<-")
  } else if (is.call(target)) {
    if (!reading$local) note(reading, "changed", name)
    # What a function changes in part and does not own may be an environment that encloses it.
    if (reading$local && !any(name %in% reading$sure)) note(reading, "effects", "<<-")
  } else {
    if (!reading$local) note(reading, "assigned", name)
    note(reading, "sure", name)
  }
}

walk_scope <- function(codes, reading, bound = character()) {
  was_local <- reading$local
  reading$local <- TRUE
  walk_branch(as.call(c(quote(`{`), codes)), reading, bound)
  reading$local <- was_local
}

walk_function <- function(arguments, reading) {
  formals <- as.list(arguments[[1L]])
  walk_scope(c(formals, arguments[2L]), reading, names(formals))
}

walk_local <- function(arguments, reading) {
  if (length(arguments) == 1L) return(walk_scope(arguments, reading))
  # It runs in an environment that may be the global one.
  for (argument in arguments) walk_branch(argument, reading)
}

walk_if <- function(arguments, reading) {
  walk(arguments[[1L]], reading)
  branches <- lapply(arguments[-1L], walk_branch, reading)
  if (length(branches) == 2L) reading$sure <- intersect(branches[[1L]], branches[[2L]])
}

walk_for <- function(arguments, reading) {
  name <- as.character(arguments[[1L]])
  walk(arguments[[2L]], reading)
  if (!reading$local) note(reading, "assigned", name)
  note(reading, "sure", name)
  walk_branch(arguments[[3L]], reading)
}

walk_member <- function(arguments, reading) {
  owner <- arguments[[1L]]
  if (identical(owner, quote(.env)) && is.symbol(arguments[[2L]])) {
    note_read(reading, as.character(arguments[[2L]]))
  } else if (is.symbol(owner)) {
    note_read(reading, as.character(owner), whole = FALSE)
  } else {
    walk(owner, reading)
  }
}

# Calls whose arguments are not simply evaluated.
forms <- list2env(list(
  "{" = walk_each,
  "(" = walk_each,
  "<-" = walk_assignment,
  "=" = walk_assignment,
  "<<-" = function(arguments, reading) walk_assignment(arguments, reading, outward = TRUE),
  "function" = walk_function,
  "local" = walk_local,
  "if" = walk_if,
  "for" = walk_for,
  "$" = walk_member,
  "@" = walk_member,
  "::" = function(arguments, reading) NULL,
  ":::" = function(arguments, reading) NULL
))
