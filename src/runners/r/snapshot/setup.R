# The setup: what cells arrange that has no variable. Each part goes by the name that the dataflow
# gives it, and "*" has the folder, the options, the environment and their like.

secret_pattern <- "key|token|secret|passw|credential|_pat$"
locale_categories <- c("LC_COLLATE", "LC_CTYPE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
                       "LC_MESSAGES")

# Of two lists with names. What is gone is NULL.
changes_from <- function(then, now) {
  names <- sort(union(names(then), names(now)), method = "radix")
  names <- Filter(function(name) !identical(then[[name]], now[[name]]), names)
  sapply(names, function(name) now[[name]], simplify = FALSE)
}

# What to set so that `now` is the start with the `saved` changes. A package that was loaded since
# stays, and so must any new name that may be one of its defaults.
changes_toward <- function(saved, start, now, namespaces) {
  start[names(saved)] <- saved
  changes <- changes_from(now, start)
  if (all(loadedNamespaces() %in% either(namespaces, origin$namespaces))) return(changes)
  changes[names(changes) %in% c(names(start), memory$own_settings)]
}

as_settings <- function(lines) {
  values <- sub("^[^=]*=", "", lines, useBytes = TRUE)
  Encoding(values) <- "unknown"
  structure(as.list(values), names = sub("=.*", "", lines, useBytes = TRUE))
}

is_secret <- function(names) grepl(secret_pattern, names, ignore.case = TRUE)

# Packages keep pointers here, which are neither to be saved nor removed.
plain_options <- function() {
  Filter(function(value) typeof(value) != "externalptr", as.list(.Options))
}

has_no_pointer <- function(value) length(survey(value)$pointers) == 0L

# S3 methods that cells registered for base R's generics.
registered_methods <- function() {
  table <- baseenv()$.__S3MethodsTable__.
  methods <- sapply(sort(names(table), method = "radix"), settled_value, table, simplify = FALSE)
  Filter(function(method) typeof(method) == "closure" && is_users_function(method), methods)
}

attached_data <- function() {
  entries <- without(search(), origin$search)
  entries[!startsWith(entries, "package:") & !startsWith(entries, ".")]
}

read_attached <- function(entry) {
  home <- as.environment(entry)
  list(holder = hold(sort(names(home), method = "radix"), home), behind = entries_behind(entry))
}

serves_cache <- function() nzchar(Sys.getenv("_CELLGATE_CACHE"))

read_process <- function() {
  environment <- changes_from(as_settings(origin$environment), as_settings(environment_lines()))
  options <- changes_from(origin$options, plain_options())
  attached <- sapply(attached_data(), read_attached, simplify = FALSE)
  secrets <- names(environment)[is_secret(names(environment))]
  savable <- vapply(options, has_no_pointer, NA)
  list(
    folder = if (!identical(getwd(), origin$folder)) getwd(),
    libraries = if (!identical(.libPaths(), origin$libraries)) .libPaths(),
    options = options[savable],
    environment = environment[without(names(environment), secrets)],
    secrets = secrets,
    locale = if (Sys.getlocale() != origin$locale) vapply(locale_categories, Sys.getlocale, ""),
    umask = if (Sys.umask() != origin$umask) Sys.umask(),
    palette = if (isTRUE(memory$has_palette)) grDevices::palette(),
    methods = registered_methods(),
    attached = attached,
    # To the cache, loading a namespace would pass for a change of settings.
    namespaces = if (!serves_cache()) sort(loadedNamespaces(), method = "radix"),
    unsaved_options = names(options)[!savable],
    unsaved = memory$unsaved_setup
  )
}

set_environment <- function(changes) {
  gone <- vapply(changes, is.null, NA)
  Sys.unsetenv(names(changes)[gone])
  if (!all(gone)) do.call(Sys.setenv, changes[!gone])
}

set_locale <- function(saved) {
  if (is.null(saved) && Sys.getlocale() == origin$locale) return()
  for (category in locale_categories) {
    first <- sub(paste0(".*", category, "=([^;]*).*"), "\\1", origin$locale)
    Sys.setlocale(category, if (is.null(saved)) first else saved[[category]])
  }
}

set_attached <- function(saved) {
  for (entry in attached_data()) detach(entry, character.only = TRUE)
  for (entry in rev(names(saved))) {
    home <- attach(NULL, position_before(saved[[entry]]$behind), entry)
    .Call(native$copy_bindings, names(saved[[entry]]$holder), saved[[entry]]$holder, home)
  }
}

set_methods <- function(saved) {
  table <- baseenv()$.__S3MethodsTable__.
  rm(list = names(registered_methods()), envir = table)
  list2env(as.list(saved), table)
}

either <- function(saved, first) if (is.null(saved)) first else saved

set_process <- function(saved) {
  .libPaths(either(saved$libraries, origin$libraries))
  options <- changes_toward(saved$options, origin$options, plain_options(), saved$namespaces)
  options(options[without(names(options), saved$unsaved_options)])
  now <- as_settings(environment_lines())
  start <- as_settings(origin$environment)
  environment <- changes_toward(saved$environment, start, now, saved$namespaces)
  set_environment(environment[without(names(environment), saved$secrets)])
  set_locale(saved$locale)
  Sys.umask(either(saved$umask, origin$umask))
  if (!is.null(c(saved$palette, memory$has_palette))) {
    memory$has_palette <- !is.null(grDevices::palette(either(saved$palette, "default")))
  }
  set_methods(saved$methods)
  set_attached(saved$attached)
  setwd(either(saved$folder, origin$folder))
  lost <- c(
    without(saved$unsaved, memory$unsaved_setup),
    sprintf("the option %s", without(saved$unsaved_options, names(.Options))),
    sprintf("the secret %s", without(saved$secrets, names(now)))
  )
  if (length(lost) > 0L) paste0("Not restored, so run the cell again: ", toString(lost), ".")
}

entries_behind <- function(entry) search()[-seq_len(match(entry, search()))]

position_before <- function(entries) min(match(entries, search()), na.rm = TRUE)

# Those that it masked go first, so that the order is the same whichever is asked for first.
attach_package <- function(entry, behind) {
  entries <- c(entry, behind)
  for (i in rev(which(startsWith(entries, "package:") & !entries %in% search()))) {
    if (i > 1L && entries[[i]] %in% origin$search) next
    try(silent = TRUE, library(
      substring(entries[[i]], nchar("package:") + 1L), pos = position_before(entries[-seq_len(i)]),
      character.only = TRUE, warn.conflicts = FALSE
    ))
  }
  if (!entry %in% search()) stop(entry, " cannot be attached")
}

# A value's methods are there only once their package is loaded.
read_imports <- function() {
  names <- sort(without(loadedNamespaces(), origin$namespaces), method = "radix")
  version_of <- function(name) tryCatch(getNamespaceVersion(name)[[1L]], error = function(error) "")
  if (length(names) > 0L) vapply(names, version_of, "")
}

set_imports <- function(saved) {
  unlist(lapply(names(saved), function(name) {
    now <- if (requireNamespace(name, quietly = TRUE)) getNamespaceVersion(name)[[1L]]
    if (identical(now, saved[[name]])) return(NULL)
    sprintf("The variables were saved with %s %s; %s.", name, saved[[name]],
            if (is.null(now)) "it cannot be loaded here" else paste("this is", now))
  }))
}

set_seed <- function(saved) {
  if (is_global(".Random.seed")) rm(".Random.seed", envir = globalenv())
  if (!is.null(saved)) assign(".Random.seed", saved, globalenv())
}

set_theme <- function(saved) {
  if (is.null(saved) && !isNamespaceLoaded("ggplot2")) return()
  ggplot2::theme_set(either(saved, ggplot2::theme_grey()))
}

# The parts that can be put back to how they were.
read_changeable_setup <- function() {
  list(
    "*" = read_process(),
    "<random>" = globalenv()$.Random.seed,
    "<theme>" = if (isNamespaceLoaded("ggplot2")) ggplot2::theme_get()
  )
}

# For the cache: the cell's last value, or else the name of a variable that has it.
read_result <- function() {
  if (!serves_cache()) return(NULL)
  value <- baseenv()$.Last.value
  address <- .Call(native$address, value)
  has_it <- function(name) .Call(native$address, settled_value(name, globalenv())) == address
  holder <- if (!is.null(value)) Find(has_it, variable_names())
  if (is.null(holder)) list(value = value) else list(holder = holder)
}

set_result <- function(saved) {
  value <- if (is.null(saved$holder)) saved$value else globalenv()[[saved$holder]]
  replace_binding(".Last.value", value)
}

read_setup <- function() {
  packages <- among(without(search(), origin$search), paste0("package:", loadedNamespaces()))
  Filter(Negate(is.null), c(
    read_changeable_setup(),
    # Of a sink there is nothing to bring back, unless it is open.
    list("<imports>" = read_imports(), "<sink>" = if (!is_sinking()) FALSE),
    list("<result>" = read_result()),
    structure(lapply(packages, entries_behind), names = sprintf("<%s>", packages))
  ))
}

# NULL is how it was at the start. Returns sentences for the user.
put_setup <- function(name, saved) {
  if (name == "*") return(set_process(saved))
  if (name == "<imports>") return(set_imports(saved))
  if (name == "<random>") set_seed(saved)
  if (name == "<theme>") set_theme(saved)
  if (name == "<result>") staging$result <- saved
  if (startsWith(name, "<package:") && !is.null(saved)) {
    attach_package(substring(name, 2L, nchar(name) - 1L), saved)
  }
  NULL
}
