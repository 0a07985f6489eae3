# Loads the runner. R sources this file before the user's profiles and the default packages, and
# calls the option cellgate.serve after them.
local({
  if (getRversion() < "4.1") {
    stop("cellgate needs R 4.1 or later, and this is ", R.version.string, call. = FALSE)
  }
  # A kernel of 0.1.0 sets none. Later ones notice an upgrade themselves.
  if (!nzchar(Sys.getenv("_CELLGATE_VERSION"))) {
    stop("This kernel's cellgate has been upgraded. Restart the kernel.", call. = FALSE)
  }
  folder <- dirname(Sys.getenv("R_TESTS"))
  library <- dyn.load(Sys.getenv("_CELLGATE_R_LIBRARY"))
  Sys.unsetenv(c("R_TESTS", "_CELLGATE_R_LIBRARY", "_CELLGATE_VERSION"))

  # Base R comes before the global environment here, so no variable of the user's can mask it.
  runner <- new.env(parent = .BaseNamespaceEnv)
  load_file <- function(name) {
    for (definition in parse(file.path(folder, name), keep.source = FALSE)) eval(definition, runner)
  }
  runner$load_file <- load_file
  load_file("gateway.R")
  runner$connect(library)
  lapply(setdiff(list.files(folder, "[.]R$"), c("start.R", "gateway.R")), load_file)
  runner$prepare_session()
}, new.env(parent = .BaseNamespaceEnv))
