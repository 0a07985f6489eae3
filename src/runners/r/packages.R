# The generation's environment: installed packages, listed while no request waits, and loaded
# ones, whose versions are reported before the cell that loaded them ends.

inventory <- new.env()
inventory$versions <- empty_object

report_environment <- function() {
  send(list(
    type = "environment", interpreter = file.path(R.home("bin"), "R"), version = r_version(),
    packages = inventory$versions, variables = list(R_LIBS = paste(.libPaths(), collapse = ":"))
  ), urgent = FALSE)
}

installed_version <- function(folder) {
  description <- file.path(folder, "DESCRIPTION")
  if (file.access(description, 4L) != 0L) return(NULL)
  version <- tryCatch(read.dcf(description, "Version")[[1L]], error = function(error) NA)
  if (!is.na(version)) version
}

list_packages_until <- function(must_stop) {
  if (isTRUE(inventory$listed)) return()
  if (is.null(inventory$unread)) inventory$unread <- list.files(.libPaths(), full.names = TRUE)
  for (folder in inventory$unread) {
    if (must_stop()) return()
    inventory$unread <- inventory$unread[-1L]
    name <- basename(folder)
    if (is.null(inventory$versions[[name]])) inventory$versions[[name]] <- installed_version(folder)
  }
  inventory$listed <- TRUE
  report_environment()
}

report_loaded_packages <- function() {
  loaded <- loadedNamespaces()
  if (identical(loaded, inventory$loaded)) return()
  for (name in setdiff(loaded, inventory$loaded)) {
    # Tools such as pkgload register namespaces that R did not make.
    inventory$versions[[name]] <- tryCatch(getNamespaceVersion(name), error = function(error) NULL)
  }
  inventory$loaded <- loaded
  report_environment()
}
