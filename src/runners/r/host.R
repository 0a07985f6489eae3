# `host`, through which an agent's code speaks to the gateway.

is_text <- function(value) is.character(value) && length(value) == 1L && !is.na(value)

submit_output <- function(output, bullets = character()) {
  bullets <- unname(as.list(bullets))
  if (!all(vapply(bullets, is_text, NA))) {
    stop("bullets must be a character vector or a list of strings.", call. = FALSE)
  }
  frame <- list(type = "call", method = "submit_output", bullets = lapply(bullets, as.vector))
  ask(frame, list(as_json(output)))
  invisible()
}

save_artifact <- function(path, source = NULL) {
  if (!is_text(path)) stop("path must be one string.", call. = FALSE)
  absolute <- path.expand(path)
  if (!startsWith(absolute, "/")) absolute <- file.path(getwd(), absolute)
  frame <- list(type = "call", method = "save_artifact", source = as_json(source))
  invisible(ask(frame, list(structure(absolute, class = "json"))))
}

host <- list2env(list(submit_output = submit_output, save_artifact = save_artifact))
lockEnvironment(host, bindings = TRUE)

# Whether a cell that looks like a bare submission could run other code. In R even `$` and `c` are
# variables.
host_is_rebound <- function(expressions) {
  is_own <- function(name, own, mode) {
    !is_computed(name) && identical(get0(name, globalenv(), mode), own)
  }
  operators <- setdiff(all.names(expressions), all.vars(expressions))
  operators <- intersect(c(operators, "c", "list"), names(baseenv()))
  is_base <- function(name) is_own(name, baseenv()[[name]], "function")
  !is_own("host", host, "any") || !all(vapply(operators, is_base, NA))
}

# A promise or an active binding: reading it runs code.
is_computed <- function(name) {
  exists(name, globalenv(), inherits = FALSE) && is.null(.Call(native$global_contents, name))
}
