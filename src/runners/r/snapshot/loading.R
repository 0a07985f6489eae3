# Loads saved values into the runner, in such a way that all of it can still be taken back.
#
# A stage lasts from the first load until it is closed. Cells that replay meanwhile belong to it.

open_stage <- function() {
  stage <- new.env()
  name_members()
  stage$before <- .Call(native$copy_bindings, variable_names(), globalenv(), new.env())
  stage$addresses <- .Call(native$global_addresses)
  stage$setup <- read_changeable_setup()
  stage$seeded <- memory$seeded
  stage$groups <- new.env()
  stage$known_s4 <- hold_s4()
  staging$open <- stage
}

# What packages say as they load is nobody's output.
quietly <- function(code) suppressMessages(suppressWarnings(code))

# A data.table comes back with no room for new columns, and apart from its aliases, with which it
# still shares its mark. So does a copy that base R made, but that differs.
revive_tables <- function(homes) {
  revived <- new.env()
  .Call(native$replace_marked, homes, ".internal.selfref", function(table) {
    if (!is_table(table)) return(table)
    mark <- sprintf("%.0f", .Call(native$address, attr(table, ".internal.selfref")))
    known <- revived[[mark]]
    for (earlier in known) if (identical(earlier$loaded, table)) return(earlier$made)
    pair <- list(loaded = table, made = data.table::setalloccol(table))
    assign(mark, c(known, list(pair)), revived)
    pair$made
  })
}

# R would put the global environment in the place of a package that is missing.
fail_for_missing_package <- function(warning) {
  if (grepl(".GlobalEnv", conditionMessage(warning), fixed = TRUE)) stop(phrase_of(warning))
}

load_group <- function(frame, stage) {
  if (!identical(frame$format, snapshot_format)) {
    return(list(error = sprintf("it was saved by %s, and this is %s", frame$format,
                                snapshot_format)))
  }
  contents <- withCallingHandlers(
    .Call(native$receive_value, find_member),
    warning = fail_for_missing_package
  )
  if (!is.null(contents$homes)) revive_tables(unique(contents$homes))
  stage$groups[[sprintf("%.0f", frame$group)]] <- contents$holder
  empty_object
}

# Those that `holder` lacks are removed.
set_globals <- function(names, holder) {
  rm(list = Filter(is_global, names), envir = globalenv())
  present <- Filter(function(name) exists(name, holder, inherits = FALSE), names)
  .Call(native$copy_bindings, as.character(present), holder, globalenv())
}

bind_name <- function(frame, stage) {
  name <- frame$name
  holder <- if (frame$group != 0) stage$groups[[sprintf("%.0f", frame$group)]]
  if (!is_setup_name(name)) {
    set_globals(name, either(holder, stage$before))
    add(stage, "bound", name)
    return(empty_object)
  }
  add(stage, "setup_bound", name)
  list(notices = as.list(put_setup(name, either(holder, stage$setup)[[name]])))
}

hold_s4 <- function() {
  is_s4 <- function(name) is_s4_name(name) || is_generic(settled_value(name, globalenv()))
  names <- as.character(Filter(is_s4, variable_names()))
  .Call(native$copy_bindings, names, globalenv(), new.env(parent = globalenv()))
}

# The methods package dispatches by tables of its own, which follow the globals only when told to.
announce_s4 <- function(stage) {
  now <- hold_s4()
  places <- function(holder) addresses(mget(sort(names(holder)), holder))
  if (identical(places(now), places(stage$known_s4))) return()
  if (length(stage$known_s4) > 0L) {
    try(methods::cacheMetaData(stage$known_s4, FALSE, globalenv(), FALSE), silent = TRUE)
  }
  stage$known_s4 <- now
  methods::cacheMetaData(globalenv(), TRUE, globalenv(), FALSE)
}

before_replay <- function(stage) {
  stage$has_replayed <- TRUE
  try(quietly(announce_s4(stage)), silent = TRUE)
}

are_alike <- function(names, before) {
  old <- if (length(names) == 1L) settled_value(names, before)
  # This also sees past the compiling of a function.
  is_identical <- !is.null(old) &&
    identical(old, settled_value(names, globalenv()), num.eq = FALSE, single.NA = FALSE)
  digest <- function(from) .Call(native$digest, hold(names, from))
  is_identical || digest(before) == digest(globalenv())
}

# Those that have their wanted values already, as have all that they share objects with.
find_same <- function(stage, keep, doubted) {
  doubted <- among(among(doubted, names(stage$before)), variable_names())
  groups <- eapply(stage$groups, function(holder) among(names(holder), keep))
  groups <- c(Filter(length, groups), as.list(without(doubted, unlist(groups))))
  is_same <- function(names) {
    all(names %in% doubted) && tryCatch(are_alike(names, stage$before), error = function(e) FALSE)
  }
  verdicts <- vapply(groups, is_same, NA)
  without(unique(unlist(groups[verdicts])), unlist(groups[!verdicts]))
}

put_back_setup <- function(stage, keep, drop) {
  may_differ <- if (isTRUE(stage$has_replayed)) names(stage$setup) else stage$setup_bound
  for (name in among(names(stage$setup), c(drop, without(may_differ, keep)))) {
    try(put_setup(name, if (!name %in% drop) stage$setup[[name]]), silent = TRUE)
  }
}

# R counts references, and would copy at its next change a value that a holder still had.
empty_holder <- function(holder) rm(list = names(holder), envir = holder)

close_stage <- function(frame) {
  stage <- staging$open
  staging$open <- NULL
  keep <- as.character(frame$keep)
  drop <- as.character(frame$drop)
  name_members()
  same <- find_same(stage, keep, as.character(frame$doubted))
  changes <- compare_globals(stage$addresses, .Call(native$global_addresses))
  touched <- unique(c(character(), changes$moved, changes$gone, stage$bound))
  touched <- touched[!is_setup_name(touched) & nchar(touched, "bytes") <= longest_name]
  set_globals(without(touched, without(keep, same)), stage$before)
  set_globals(drop[!is_setup_name(drop)], emptyenv())
  put_back_setup(stage, keep, drop)
  try(announce_s4(stage), silent = TRUE)
  if (!is.null(frame$cell)) set_result(staging$result)
  staging$result <- NULL
  memory$seeded <- stage$seeded
  adopt_names(c(without(keep, same), drop), as.character(frame$made))
  lapply(c(stage$before, as.list(stage$groups)), empty_holder)
  list(same = structure(as.list(rep(TRUE, length(same))), names = as.character(same)))
}

answer_frame <- function(frame) {
  if (is.null(staging$open)) open_stage()
  switch(frame$type,
    load = load_group(frame, staging$open),
    bind = bind_name(frame, staging$open),
    close = close_stage(frame)
  )
}

# Answers frames until the other side hangs up.
serve_loads <- function() {
  if (is.null(staging$open)) quietly(open_stage())
  while (!is.null(frame <- .Call(native$next_frame))) {
    answer <- tryCatch(quietly(answer_frame(frame)), error = function(error) {
      list(error = paste("loading it fails:", phrase_of(error)))
    })
    .Call(native$answer_frame, answer)
  }
}
