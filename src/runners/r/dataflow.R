# The `names` of a done frame: the globals that a cell used, defined, mutated and deleted.
#
# Each top-level expression is read just before it runs, along with the functions and formulas that
# it can reach then. What was really bound comes from comparing the globals' addresses afterwards.

# What earlier cells left: deleted names that had masked a package's, functions that may be S3
# methods, whether the random generator was seeded, the readings of functions, and the scripts that
# names and settings came from.
memory <- new.env()
memory$readings <- new.env()
memory$origins <- list()
memory$settings <- list()
most_readings <- 2000L

new_flow <- function() {
  flow <- new.env()
  flow$before <- .Call(native$global_addresses)
  flow$state <- hidden_state()
  flow
}

add <- function(flow, set, names) {
  if (length(names) > 0L) flow[[set]] <- unique.default(c(flow[[set]], names))
}

without <- function(names, others) {
  if (length(names) == 0L || length(others) == 0L) names else names[match(names, others, 0L) == 0L]
}

among <- function(names, others) if (length(names) > 0L) names[match(names, others, 0L) > 0L]

is_global <- function(name) exists(name, globalenv(), inherits = FALSE)

# Code that cannot be read, such as a very deep expression, makes the whole cell unknown.
flow_before <- function(flow, expression) {
  flow$step <- NULL
  flow$seed <- globalenv()$.Random.seed
  tryCatch(read_step(flow, expression), error = function(error) flow$unreadable <- TRUE)
}

# What a function reads matters when it is called.
without_function_body <- function(expression) {
  if (is_call_to(expression, c("<-", "=")) && is_call_to(expression[[3L]], "function")) {
    expression[[3L]] <- FALSE
  }
  expression
}

read_step <- function(flow, expression) {
  reading <- read_code(with_sourced_code(without_function_body(expression), flow))
  flow$step <- reading
  flow$followed <- character()
  absorb(flow, reading)
  if (length(memory$origins) > 0L) note_origins(flow, reading)
  flow$forgotten <- without(flow$forgotten, flow$followed)
  if (is.call(expression)) note_whole_call(flow, expression)
  if (length(flow$effects) > 0L) note_last_plot_use(flow)
}

flow_after <- function(flow, expression) {
  note_randomness(flow, seeded = is.call(expression) && function_name(expression) == "set.seed")
  add(flow, "sure", flow$step$sure)
  if (length(memory$origins) + length(flow$scripts) > 0L) settle_origins(flow)
  for (name in flow$step$assigned) note_possible_method(name)
  flow$step <- NULL
}

flow_shown <- function(flow, classes) {
  add(flow, "classes", classes)
  flow$followed <- character()
  if (length(classes) > 0L) follow_methods(flow)
}

absorb <- function(flow, reading) {
  for (set in absorbed_sets) if (!is.null(reading[[set]])) add(flow, set, reading[[set]])
  add(flow, "read", without(reading$read, flow$sure))
  follow_functions(flow, c(reading$called, reading$strings))
  for (name in unique.default(reading$read)) if (is_global(name)) follow(flow, name)
  follow_methods(flow)
}

follow_functions <- function(flow, names) {
  for (name in unique.default(names)) {
    if (nzchar(name) && may_be_function(name)) {
      add(flow, "touched", name)
      follow(flow, name)
    }
  }
}

absorbed_sets <- c(
  "touched", "entered", "called", "qualified", "probed", "assigned", "changed", "in_place",
  "attached", "settings", "effects"
)

may_be_function <- function(name) {
  is_global(name) &&
    (is_computed(name) || exists(name, globalenv(), mode = "function", inherits = FALSE))
}

# Takes in the code that a global is or holds.
follow <- function(flow, name) {
  if (name %in% flow$followed) return()
  flow$followed <- c(flow$followed, name)
  add(flow, "read", without(name, flow$sure))
  contents <- .Call(native$global_contents, name)
  if (is.null(contents)) return(add(flow, "computed", name))
  add(flow, "classes", contents[[1L]])
  lapply(contents[-1L], follow_object, flow)
  if (length(contents) > 1L && may_be_function(name)) follow_enclosed(flow, contents[[2L]])
  if (any(name_takers %in% c(flow$called, flow$qualified))) follow_text(flow, name)
}

most_texts <- 100L

# A string that an earlier cell made may name a function, or be a template or a formula.
follow_text <- function(flow, name) {
  if (!exists(name, globalenv(), mode = "character", inherits = FALSE)) return()
  texts <- globalenv()[[name]]
  if (is.object(texts) || length(texts) > most_texts) return()
  texts <- as.character(texts[nchar(texts, "bytes") %in% seq_len(5000L)])
  absorb(flow, list(read = words_in_templates(texts), strings = texts))
}

# A function that another made reaches code through the variables of its makers. substitute() gives
# the code of an argument without forcing it.
follow_enclosed <- function(flow, closure) {
  if (typeof(closure) != "closure") return()
  home <- environment(closure)
  while (!nzchar(environmentName(home))) {
    for (name in without(among(names(home), all.names(body(closure))), "...")) {
      if (!bindingIsActive(name, home)) follow_made_with(flow, home, name)
    }
    home <- parent.env(home)
  }
}

follow_made_with <- function(flow, home, name) {
  held <- list(do.call(substitute, list(as.name(name), home)))
  if (is.symbol(held[[1L]]) || is_call_to(held[[1L]], "function")) {
    absorb(flow, read_code(held[[1L]]))
  } else if (is_users_function(held[[1L]])) {
    absorb(flow, function_reading(held[[1L]]))
  }
}

follow_object <- function(object, flow) {
  if (is_users_function(object)) return(absorb(flow, function_reading(object)))
  # A model keeps the call that made it, which only a refit runs again.
  may_run <- function() inherits(object, "formula") || "refit" %in% effect_kinds(flow$effects)
  if (is.call(object) && may_run()) {
    absorb(flow, list(read = all.vars(object), called = all.names(object)))
  }
}

is_users_function <- function(object) {
  # R6 gives every object this method, and it is full of assign() and list2env().
  is_r6_clone <- function() {
    identical(names(formals(object)), "deep") && ".__enclos_env__" %in% all.names(body(object))
  }
  # So is the wrapper that memoise() puts beside the user's function.
  is.function(object) && identical(topenv(environment(object), NULL), globalenv()) &&
    !is_r6_clone() && !inherits(object, "memoised")
}

function_reading <- function(closure) {
  key <- sprintf("%.0f", .Call(native$address, closure))
  if (is.null(memory$readings[[key]])) {
    if (length(memory$readings) >= most_readings) memory$readings <- new.env()
    # Keeping the function keeps its address from being reused.
    reading <- read_code(call("function", formals(closure), body(closure)))
    memory$readings[[key]] <- list(reading = reading, closure = closure)
  }
  memory$readings[[key]]$reading
}

# The user's S3 methods are called without being named.
follow_methods <- function(flow) {
  for (name in without(memory$methods, flow$followed)) {
    dispatches <- any(startsWith(name, paste0(c(flow$called, flow$qualified, flow$read), "."))) ||
      any(endsWith(name, paste0(".", flow$classes)))
    if (dispatches && may_be_function(name)) follow(flow, name)
  }
}

note_possible_method <- function(name) {
  if (may_be_function(name) && grepl(".", name, fixed = TRUE)) add(memory, "methods", name)
}

effect_kinds <- function(names) as.character(mget(as.character(names), effects, ifnotfound = names))

# NULL when nothing can be said.
flow_names <- function(flow) {
  if (is.null(flow$unreadable)) tryCatch(summarise_flow(flow), error = function(error) NULL)
}

summarise_flow <- function(flow) {
  if (!is.null(flow$step)) note_randomness(flow, seeded = FALSE)
  if (length(flow$scripts) > 0L) settle_origins(flow)
  note_bindings(flow)
  note_references(flow)
  note_hidden_state(flow)
  note_effects(flow)
  note_scripts(flow)
  note_forgotten(flow)
  names <- empty_object
  for (set in c("used", "defined", "mutated", "deleted", "imported", "varies", "perhaps")) {
    if (!is.null(flow[[set]])) names[[set]] <- as.vector(flow[[set]], "list")
  }
  names$opaque <- flow$opaque
  names$uncertain <- flow$uncertain[1L]
  names$unrepeatable <- flow$unrepeatable[1L]
  if ("clears" %in% flow$effects) names$clears <- TRUE
  if (any(vapply(c(flow$defined, flow$mutated), is_open_for_writing, NA))) names$buffered <- TRUE
  names
}

# R's generator keeps its state in a global, which is reported as "<random>" instead.
compare_globals <- function(before, after) {
  old <- names(before)
  now <- names(after)
  alike <- identical(old, now)
  moved <- if (alike) after != before else !(after == before[match(now, old)]) %in% TRUE
  list(
    moved = without(now[moved], ".Random.seed"),
    gone = if (!alike) without(old, c(now, ".Random.seed"))
  )
}

note_bindings <- function(flow) {
  after <- .Call(native$global_addresses)
  flow$present <- names(after)
  changes <- compare_globals(flow$before, after)
  in_part <- among(without(flow$changed, flow$assigned), names(flow$before))
  defined <- among(c(without(changes$moved, in_part), flow$sure), flow$present)
  mutated <- without(c(flow$assigned, flow$changed, flow$in_place), defined)
  # Bound by code that was not read, which may have looked at the old value too.
  unexplained <- without(changes$moved, c(flow$assigned, flow$changed))
  named <- if (!"clears" %in% flow$effects) changes$gone
  used <- among(c(flow$read, unexplained, named), names(flow$before))
  # After `pi <- 3; rm(pi)`, reading `pi` depends on the deletion.
  add(flow, "used", c(used, flow$probed, among(flow$read, memory$unmasked)))
  add(flow, "defined", defined)
  add(flow, "mutated", among(mutated, flow$present))
  add(flow, "deleted", changes$gone)
  for (name in changes$gone) if (exists(name, globalenv())) add(memory, "unmasked", name)
  for (name in without(defined, flow$sure)) note_possible_method(name)
}

note_effects <- function(flow) {
  if (length(flow$computed) > 0L) {
    add(flow, "used", "*")
    add(flow, "uncertain", "a delayed or active binding")
  }
  if (any(c(".GlobalEnv", ".Last.value") %in% flow$read)) add(flow, "used", "*")
  add(memory, "own_settings", flow$settings)
  for (name in flow$effects) {
    kind <- effect_kinds(name)
    if (kind %in% c("unknown", "reads all")) add(flow, "used", "*")
    if (kind %in% c("unknown", "binds any", "session")) add(flow, "mutated", "*")
    if (kind %in% c("unknown", "binds any")) add(flow, "uncertain", paste0(name, "()"))
    if (kind == "unrepeatable") add(flow, "unrepeatable", paste0(name, "()"))
    if (kind == "clock") add(flow, "varies", "clock")
    if (name == "palette") memory$has_palette <- TRUE
    if (name %in% unsaved_setters) note_unsaved_setup(name)
  }
}

# These names were set or removed outside any cell. `made` has those that cells once bound.
adopt_names <- function(names, made) {
  if ("<random>" %in% names) memory$seeded <- if ("<random>" %in% made) TRUE
  memory$origins[among(names, names(memory$origins))] <- NULL
  for (name in names) {
    note_possible_method(name)
    if (!is_global(name) && exists(name, globalenv())) add(memory, "unmasked", name)
  }
}
