# What saving and loading both know of values.
#
# Variables travel in a holder: an environment, since only that can keep a promise or an active
# binding as it is.

snapshot_format <- paste0("R ", R.version$major, ".", sub("[.].*", "", R.version$minor), " on ",
                          R.version$arch)
longest_name <- 256L
longest_reason <- 160L

is_setup_name <- function(names) names == "*" | startsWith(names, "<") & endsWith(names, ">")

# Where the methods package keeps the classes and methods that cells define.
is_s4_name <- function(names) startsWith(names, ".__")

variable_names <- function() {
  names <- without(names(globalenv()), ".Random.seed")
  sort(names[!is_setup_name(names) & nchar(names, "bytes") <= longest_name], method = "radix")
}

new_holder <- function() new.env(hash = FALSE, parent = emptyenv())

hold <- function(names, from) .Call(native$copy_bindings, names, from, new_holder())

settled_value <- function(name, holder) .Call(native$settled_value, name, holder)

addresses <- function(objects) vapply(objects, function(object) .Call(native$address, object), 0)

# Has the environments that packages and the runner came with saved by name.
name_members <- function() {
  namespaces <- sapply(without(loadedNamespaces(), "base"), asNamespace, simplify = FALSE)
  .Call(native$name_members, namespaces, list(runner = runner, host = host))
}

find_member <- function(name) {
  home <- if (nzchar(name[[1L]])) asNamespace(name[[1L]]) else runner
  get(name[[2L]], home, inherits = FALSE)
}

survey <- function(value, limit = 0) {
  found <- .Call(native$survey, value, limit)
  structure(found, names = c("environments", "tables", "pointers", "size"))
}

phrase_of <- function(condition) {
  substr(sub("\n.*", "", conditionMessage(condition)), 1L, longest_reason)
}

is_generic <- function(value) isS4(value) && is.function(value) && !is.null(attr(value, "generic"))
