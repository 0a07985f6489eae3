# Tells the tracer the URL or the database behind a connection, of which it sees only the peer. The
# gateway takes the secrets out, and keeps a name only if its connection was used.

name_sources <- function() {
  # Found through options, so that a function that is saved or sent away takes nothing of ours.
  options(
    cellgate.url = name_urls,
    cellgate.database = function(connection) try(name_database(connection), silent = TRUE)
  )
  add_first_step("file", quote(description), baseenv())
  add_first_step("url", quote(description), baseenv())
  when_loaded("utils", function(space) add_first_step("download.file", quote(url), space))
  when_loaded("curl", function(space) {
    fetchers <- c("curl", "curl_download", paste0("curl_fetch_", c("memory", "disk", "stream")))
    for (name in fetchers) add_first_step(name, quote(url), space)
  })
  when_loaded("DBI", watch_databases)
}

when_loaded <- function(package, adapt) {
  if (isNamespaceLoaded(package)) return(adapt(asNamespace(package)))
  setHook(packageEvent(package, "onLoad"), function(...) adapt(asNamespace(package)))
}

# The step becomes part of the function, so that errors and sys.call() see no call of ours.
with_first_step <- function(original, step) {
  as.function(c(formals(original), call("{", step, body(original))), environment(original))
}

replace_everywhere <- function(name, value, space) {
  replace_binding(name, value, space)
  attached <- paste0("package:", environmentName(space))
  if (attached %in% search()) replace_binding(name, value, as.environment(attached))
}

add_first_step <- function(name, argument, space) {
  if (!as.character(argument) %in% names(formals(space[[name]]))) return()
  step <- bquote(if (!missing(.(argument))) getOption("cellgate.url", invisible)(.(argument)))
  replace_everywhere(name, with_first_step(space[[name]], step), space)
}

name_urls <- function(urls) {
  if (!is.character(urls)) return()
  for (url in urls[grepl("^(https?|ftp)://", urls, useBytes = TRUE)]) {
    .Call(native$name_source, url, "")
  }
}

watch_databases <- function(space) {
  generic <- space$dbConnect
  step <- quote(on.exit(getOption("cellgate.database", invisible)(returnValue())))
  changed <- with_first_step(generic, step)
  attributes(changed) <- attributes(generic)
  replace_everywhere("dbConnect", asS4(changed), space)
}

name_database <- function(connection) {
  if (!inherits(connection, c("PqConnection", "PostgreSQLConnection"))) return()
  info <- DBI::dbGetInfo(connection)
  host <- if (nzchar(info$host)) info$host else "localhost"
  socket <- if (startsWith(host, "/")) paste0(host, "/.s.PGSQL.", info$port) else ""
  if (nzchar(socket)) host <- "localhost"
  url <- paste0("postgresql://", host, ":", info$port, "/", info$dbname)
  .Call(native$name_source, url, socket)
}
