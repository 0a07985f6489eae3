# The `names` of a done frame: the globals that a cell used, defined, mutated and deleted.
#
# Each top-level expression is read just before it runs, along with the functions and formulas that
# it can reach then. What was really bound comes from comparing the globals' addresses afterwards.

# What earlier cells left: deleted names that had masked a package's, functions that may be S3
# methods, whether the random generator was seeded, and the readings of functions.
memory <- new.env()
memory$readings <- new.env()
most_readings <- 2000L

new_flow <- function() {
  flow <- new.env()
  flow$before <- .Call(native$global_addresses)
  flow$state <- hidden_state()
  flow
}

add <- function(flow, set, names) {
  if (length(names) > 0L) flow[[set]] <- unique(c(flow[[set]], names))
}

without <- function(names, others) names[!names %in% others]

is_global <- function(name) exists(name, globalenv(), inherits = FALSE)

# Code that cannot be read, such as a very deep expression, makes the whole cell unknown.
flow_before <- function(flow, expression) {
  flow$step <- NULL
  flow$seed <- globalenv()$.Random.seed
  tryCatch(read_step(flow, expression), error = function(error) flow$unreadable <- TRUE)
}

read_step <- function(flow, expression) {
  # What a function reads matters when it is called.
  if (is_call_to(expression, c("<-", "=")) && is_call_to(expression[[3L]], "function")) {
    expression[[3L]] <- FALSE
  }
  reading <- read_code(expression)
  flow$step <- reading
  flow$followed <- character()
  absorb(flow, reading)
  if (length(flow$effects) > 0L) note_last_plot_use(flow)
}

flow_after <- function(flow, expression) {
  note_randomness(flow, seeded = is.call(expression) && function_name(expression) == "set.seed")
  add(flow, "sure", flow$step$sure)
  add(flow, "dotted", dotted(flow$step$assigned))
  flow$step <- NULL
}

flow_shown <- function(flow, classes) {
  add(flow, "classes", classes)
  flow$followed <- character()
  if (length(classes) > 0L) follow_methods(flow)
}

absorb <- function(flow, reading) {
  for (set in names(reading)[names(reading) %in% absorbed_sets]) add(flow, set, reading[[set]])
  add(flow, "read", without(reading$read, flow$sure))
  for (name in unique(c(reading$called, reading$strings))) {
    if (nzchar(name) && may_be_function(name)) follow(flow, name, called = TRUE)
  }
  for (name in unique(reading$read)) if (is_global(name)) follow(flow, name)
  follow_methods(flow)
}

absorbed_sets <- c(
  "touched", "called", "qualified", "probed", "assigned", "changed", "in_place", "attached",
  "effects"
)

may_be_function <- function(name) {
  is_global(name) &&
    (is_computed(name) || exists(name, globalenv(), mode = "function", inherits = FALSE))
}

# Takes in the code that a global is or holds.
follow <- function(flow, name, called = FALSE) {
  if (called) add(flow, "touched", name)
  if (name %in% flow$followed) return()
  flow$followed <- c(flow$followed, name)
  add(flow, "read", without(name, flow$sure))
  contents <- .Call(native$global_contents, name)
  if (is.null(contents)) return(add(flow, "computed", name))
  add(flow, "classes", contents[[1L]])
  lapply(contents[-1L], follow_object, flow)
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
  is.function(object) && identical(topenv(environment(object), NULL), globalenv()) && !is_r6_clone()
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
  candidates <- c(memory$dotted, flow$dotted)
  if (length(candidates) == 0L) return()
  for (name in without(candidates, flow$followed)) {
    dispatches <- any(startsWith(name, paste0(c(flow$called, flow$qualified), "."))) ||
      any(endsWith(name, paste0(".", flow$classes)))
    if (dispatches && may_be_function(name)) follow(flow, name)
  }
}

dotted <- function(names) names[grepl(".", names, fixed = TRUE)]

effect_kinds <- function(names) as.character(mget(as.character(names), effects, ifnotfound = names))

# NULL when nothing can be said.
flow_names <- function(flow) {
  if (is.null(flow$unreadable)) tryCatch(summarise_flow(flow), error = function(error) NULL)
}

summarise_flow <- function(flow) {
  if (!is.null(flow$step)) note_randomness(flow, seeded = FALSE)
  note_bindings(flow)
  note_references(flow)
  note_hidden_state(flow)
  note_effects(flow)
  sets <- mget(c("used", "defined", "mutated", "deleted", "imported", "varies"), flow,
               ifnotfound = list(NULL))
  names <- lapply(sets[lengths(sets) > 0L], as.list)
  names$uncertain <- flow$uncertain[1L]
  if (length(names) > 0L) names else empty_object
}

note_bindings <- function(flow) {
  before <- flow$before
  after <- .Call(native$global_addresses)
  present <- without(names(after), ".Random.seed")
  moved <- without(names(after)[is.na(match(names(after), names(before))) |
                                  after != before[names(after)]], ".Random.seed")
  gone <- without(names(before), c(names(after), ".Random.seed"))
  in_part <- without(flow$changed, flow$assigned)
  defined <- c(without(moved, in_part[in_part %in% names(before)]), flow$sure)
  defined <- defined[defined %in% present]
  mutated <- without(c(flow$assigned, flow$changed, flow$in_place), defined)
  # Bound by code that was not read, which may have looked at the old value too.
  unexplained <- without(moved, c(flow$assigned, flow$changed))
  used <- c(flow$read, unexplained, gone)
  add(flow, "used", c(used[used %in% names(before)], flow$probed, unmasked(flow$read)))
  add(flow, "defined", defined)
  add(flow, "mutated", mutated[mutated %in% present])
  add(flow, "deleted", gone)
  if (length(gone) > 0L) add(memory, "unmasked", Filter(exists_attached, gone))
  for (name in dotted(defined)) if (may_be_function(name)) add(memory, "dotted", name)
  flow$present <- present
}

exists_attached <- function(name) exists(name, parent.env(globalenv()))

# After `pi <- 3; rm(pi)`, reading `pi` depends on the deletion.
unmasked <- function(names) names[names %in% memory$unmasked]

note_effects <- function(flow) {
  if (length(flow$computed) > 0L) {
    add(flow, "used", "*")
    add(flow, "uncertain", "a delayed or active binding")
  }
  if (any(c(".GlobalEnv", ".Last.value") %in% flow$read)) add(flow, "used", "*")
  for (name in flow$effects) {
    kind <- effect_kinds(name)
    if (kind %in% c("unknown", "reads all")) add(flow, "used", "*")
    if (kind %in% c("unknown", "binds any", "session")) add(flow, "mutated", "*")
    if (kind %in% c("unknown", "binds any")) add(flow, "uncertain", paste0(name, "()"))
    if (kind == "clock") add(flow, "varies", "clock")
  }
}
