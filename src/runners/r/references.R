# Dataflow through objects that change in place: environments, R6 and reference classes, closures
# with state, connections and data tables. Every global that shares one changes with it.

is_table <- function(object) inherits(object, "data.table")

# Plots and fitted models hold environments that using them leaves alone.
is_stateful <- function(object) {
  (is.environment(object) || typeof(object) == "externalptr") &&
    !inherits(object, c("ggproto", "R6ClassGenerator", "srcfile"))
}

# A memoised function, or another that a package made and that holds more state than its enclosure.
may_cache <- function(object, held) {
  is_packages <- typeof(object) == "closure" && isNamespace(topenv(environment(object), NULL))
  inherits(object, "memoised") || is_packages && sum(vapply(held, is_stateful, NA)) > 1L
}

# An emptied cache owes nothing to what it held.
note_forgotten <- function(flow) {
  emptied <- among(flow$forgotten, flow$mutated)
  if (length(emptied) == 0L) return()
  flow$mutated <- without(flow$mutated, emptied)
  add(flow, "defined", emptied)
  add(flow, "imported", emptied)
}

# The objects in a global that the cell may have changed. Also notes what snapshots must doubt.
changeable <- function(name, flow) {
  contents <- .Call(native$global_contents, name)
  objects <- contents[-1L]
  is_pointer <- function(object) typeof(object) == "externalptr"
  if ("connection" %in% contents[[1L]]) flow$opaque <- TRUE
  if (length(objects) == 0L) return(list())
  if (any(vapply(objects, is_pointer, NA))) flow$opaque <- TRUE
  # A package's function may change a table that it is given, under any name.
  if (any(vapply(objects, is_table, NA))) add(flow, "tables", name)
  tables <- if (any(c(name, "*") %in% flow$in_place)) Filter(is_table, objects)
  is_value <- if (is.function(objects[[1L]]) && may_be_function(name)) {
    !"<<-" %in% flow$effects && !any(vapply(objects, may_cache, NA, objects))
  } else {
    any(contents[[1L]] %in% c("ggplot", "lm", "nls", "family", "trellis", "recordedplot"))
  }
  # Reading a member leaves the environment itself as it is.
  if (!name %in% flow$touched && exists(name, globalenv(), mode = "environment")) {
    objects <- objects[-1L]
  }
  c(tables, if (!is_value) Filter(is_stateful, objects))
}

is_connection_global <- function(name) {
  "connection" %in% .Call(native$global_contents, name)[[1L]]
}

# The tracer sees what is written to it only when that is flushed, perhaps many cells later.
is_open_for_writing <- function(name) {
  if (!is_global(name) || !is_connection_global(name)) return(FALSE)
  facts <- tryCatch(summary.connection(globalenv()[[name]]), error = function(closed) NULL)
  identical(facts$opened, "opened") && facts[["can write"]] == "yes" &&
    !facts$class %in% c("terminal", "textConnection", "rawConnection")
}

note_references <- function(flow) {
  touched <- among(c(flow$touched, flow$entered), flow$present)
  if (length(touched) == 0L) return()
  changed <- unlist(lapply(touched, changeable, flow), recursive = FALSE)
  sharing <- if (length(changed) > 0L) .Call(native$globals_holding, flow$present, changed)
  connections <- touched[vapply(touched, is_connection_global, NA)]
  add(flow, "mutated", without(c(sharing, connections), flow$defined))
  add(flow, "perhaps", without(among(flow$tables, flow$used), c(flow$defined, flow$mutated)))
}
