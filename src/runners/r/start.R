# Loads the runner. R sources this file before the user's profiles and the default packages, and
# calls the option cellgate.serve after them.
local({
  if (getRversion() < "4.1") {
    stop("cellgate needs R 4.1 or later, and this is ", R.version.string, call. = FALSE)
  }
  folder <- dirname(Sys.getenv("R_TESTS"))
  library <- dyn.load(Sys.getenv("_CELLGATE_R_LIBRARY"))
  Sys.unsetenv(c("R_TESTS", "_CELLGATE_R_LIBRARY"))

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
