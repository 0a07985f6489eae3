# What the copy of the runner does: sorts the variables into groups, and sends each.

tell <- function(type, ..., has_answer = FALSE) {
  .Call(native$saver_tell, list(type = type, ...), has_answer)
}

cpu_seconds <- function() sum(proc.time()[1:2])

as_seconds <- function(seconds) structure(sprintf("%.0fe-3", seconds * 1000), class = "json")

describe_entries <- function(entries) {
  unname(lapply(entries, function(entry) mget(c("name", "type", "size"), entry)))
}

refuse <- function(entries, reason, seconds) {
  is_handle <- inherits(entries[[1L]]$value, c("DBIConnection", "cluster", "Pool"))
  tell("group", names = describe_entries(entries), reason = reason,
       kind = if (is_handle) "handle" else "", seconds = as_seconds(seconds))
}

# Returns whether `work` went well. If not, the entries have been named as unsaved.
try_entries <- function(entries, work) {
  offence <- .Call(native$saver_turn_to, entries[[1L]]$name)
  began <- cpu_seconds()
  reason <- if (!is.null(offence)) offence else tryCatch({
    work
    NULL
  }, error = phrase_of)
  # A crash is so costly that it is risked again only once a cell has touched the value.
  if (!is.null(reason)) refuse(entries, reason, if (is.null(offence)) cpu_seconds() - began else 1)
  is.null(reason)
}

open_connection_pointers <- function() {
  lapply(getAllConnections(), function(number) attr(getConnection(number), "conn_id"))
}

# Its address says which connection it is, as does that of any other pointer to the same.
is_among_pointers <- function(pointer, others) any(vapply(others, identical, NA, pointer))

# Those that their owners do without: readr's list of problems, and the index that a fastmap, as in
# a memoised function, builds anew.
spare_pointers <- function(environments) {
  maps <- Filter(function(home) exists("key_idx_map", home, inherits = FALSE), environments)
  spare <- lapply(maps, settled_value, name = "key_idx_map")
  .Call(native$replace_marked, environments, "problems", function(table) {
    spare[[length(spare) + 1L]] <<- attr(table, "problems")
    table
  })
  spare
}

# Some drivers, such as RPostgreSQL, know a connection by a number and hold no pointer.
database_classes <- function() {
  drivers <- if (isNamespaceLoaded("DBI")) lapply(getNamespaceUsers("DBI"), asNamespace)
  is_live <- function(class) any(c("DBIConnection", "DBIResult") %in% methods::extends(class))
  Filter(is_live, unlist(lapply(drivers, methods::getClasses)))
}

holds_class <- function(environments, classes) {
  if (length(classes) == 0L) return(FALSE)
  values <- lapply(environments, function(home) lapply(names(home), settled_value, home))
  any(rapply(values, function(value) TRUE, classes))
}

check_pointers <- function(value, found) {
  if (holds_class(found$environments, memory$database_classes)) stop("it holds a connection")
  # Every S4 class holds this one, which leads nowhere.
  is_blank <- vapply(found$pointers, identical, NA, methods:::.newExternalptr())
  needed <- found$pointers[!is_blank]
  if (length(needed) == 0L) return()
  open <- open_connection_pointers()
  spare <- spare_pointers(found$environments)
  # One that is closed is as dead here as it will be there.
  if (inherits(value, "connection") && !is_among_pointers(attr(value, "conn_id"), open)) return()
  needed <- needed[!addresses(needed) %in% addresses(spare)]
  if (length(needed) == 0L) return()
  is_connection <- is_among_pointers(needed[[1L]], open)
  stop("it holds ", if (is_connection) "a connection" else "an external pointer")
}

new_entry <- function(name, from) {
  value <- settled_value(name, from)
  type <- if (identical(from, globalenv()) && is_computed(name) && is.null(value)) {
    if (bindingIsActive(name, from)) "active binding" else "promise"
  } else {
    class(value)[[1L]]
  }
  list2env(list(name = name, from = from, value = value, type = type, size = NULL))
}

survey_entry <- function(entry, limit) {
  began <- cpu_seconds()
  # A mere query adds an index, which would then pass for a change.
  if (is_table(entry$value) && isNamespaceLoaded("data.table")) {
    data.table::setattr(entry$value, "index", NULL)
  }
  found <- survey(hold(entry$name, entry$from), limit)
  check_pointers(entry$value, found)
  entry$size <- found$size
  entry$tables <- found$tables
  # The first is the holder. Functions of one cell share its text, which ties nothing.
  entry$environments <- Filter(function(home) !inherits(home, "srcfile"), found$environments[-1L])
  entry$seconds <- cpu_seconds() - began
}

# No environment or data.table is reached from two groups. Setup is put back apart from variables.
sort_into_groups <- function(entries) {
  held <- lapply(entries, function(entry) {
    if (!is_setup_name(entry$name)) addresses(c(entry$environments, entry$tables))
  })
  holders <- rep(seq_along(entries), lengths(held))
  first_holders <- holders[match(unlist(held), unlist(held))]
  groups <- seq_along(entries)
  for (i in which(holders != first_holders & !duplicated(holders + 1i * first_holders))) {
    joined <- groups[c(holders[[i]], first_holders[[i]])]
    groups[groups == max(joined)] <- min(joined)
  }
  split(entries, groups)
}

send_group <- function(entries) {
  gather <- function(member) unlist(lapply(entries, `[[`, member), FALSE, FALSE)
  began <- cpu_seconds() - sum(gather("seconds"))
  tell("names", names = lapply(entries, function(entry) {
    list(name = entry$name, is_text = is.character(entry$value) || identical(entry$type, "list"))
  }))
  contents <- list(holder = hold(gather("name"), entries[[1L]]$from))
  # Loading has to find every data.table again.
  if (length(gather("tables")) > 0L) contents$homes <- c(contents$holder, gather("environments"))
  size <- .Call(native$send_value, contents)
  tell("group", names = describe_entries(entries), layout = list(size),
       seconds = as_seconds(cpu_seconds() - began))
}

column_addresses <- function(names, is_wanted) {
  values <- Filter(is_wanted, lapply(names, settled_value, globalenv()))
  addresses(c(values, unlist(lapply(Filter(is.data.frame, values), unclass), FALSE, FALSE)))
}

# Returns the names that stay as they were saved. Some change though no cell names them: the tables
# of S4 methods, and `v` after `v <- table$x` when `:=` writes to that column.
keep_untouched <- function(groups, names) {
  groups <- lapply(groups, unlist)
  written <- column_addresses(without(names, unlist(groups)), is_table)
  stays <- function(group) {
    all(group %in% names) && !any(is_s4_name(group)) &&
      !any(vapply(group, function(name) is_generic(settled_value(name, globalenv())), NA)) &&
      !any(column_addresses(group, Negate(is.null)) %in% written)
  }
  groups <- Filter(stays, groups)
  for (group in groups) tell("keep", name = group[[1L]])
  unlist(groups)
}

send_snapshot <- function() {
  orders <- tell("begin", format = snapshot_format, has_answer = TRUE)
  name_members()
  memory$database_classes <- tryCatch(database_classes(), error = function(error) NULL)
  names <- variable_names()
  names <- without(names, keep_untouched(orders$untouched, names))
  setup <- list2env(read_setup())
  entries <- c(lapply(sort(names(setup)), new_entry, setup), lapply(names, new_entry, globalenv()))
  can_be_saved <- function(entry) try_entries(list(entry), survey_entry(entry, orders$limit))
  for (group in sort_into_groups(Filter(can_be_saved, entries))) {
    try_entries(group, send_group(group))
  }
  tell("end")
}
