# The runner's part in snapshots: it answers `save`, `load` and `abandon`. The work is done by the
# files in snapshot/, which are read when first needed.

runner <- environment()
# The session before the first cell, so that only what cells changed is saved.
origin <- new.env()
# Has `open`, the stage, from the first load until it is closed.
staging <- new.env()

# Sys.getenv() fails if any value is not valid text.
environment_lines <- function() .Internal(Sys.getenv(character(), ""))

note_origin <- function() {
  origin$folder <- getwd()
  origin$libraries <- .libPaths()
  origin$options <- as.list(.Options)
  origin$environment <- environment_lines()
  origin$locale <- Sys.getlocale()
  origin$umask <- Sys.umask()
  origin$search <- search()
  origin$namespaces <- loadedNamespaces()
}

load_snapshot_code <- function(name) {
  find_entries(c(
    "saver_turn_to", "saver_tell", "name_members", "survey", "send_value", "digest",
    "settled_value", "copy_bindings", "replace_marked", "open_loading", "close_loading",
    "next_frame", "answer_frame", "receive_value", "finish_saver"
  ))
  lapply(file.path("snapshot", c("values.R", "setup.R", name)), load_file)
}

# All of it happens in the copy, which an error ends as it leaves this top level.
save_variables <- function() {
  .Call(native$at_top_level, function() {
    if (!.Call(native$fork_saver)) return()
    load_snapshot_code("saving.R")
    suppressWarnings(send_snapshot())
    .Call(native$finish_saver)
  })
  send(list(type = "saving"))
}

load_variables <- function() {
  if (is.null(runner$serve_loads)) load_snapshot_code("loading.R")
  .Call(native$open_loading)
  attempt(serve_loads(), interruptible = FALSE)
  .Call(native$close_loading)
}

abandon_stage <- function() {
  if (!is.null(staging$open)) attempt(quietly(close_stage(list())), interruptible = FALSE)
}
