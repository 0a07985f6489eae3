# Fits the R session to a notebook: options, hooks, and the base functions that assume a terminal.

quit_r <- quit

# Before the user's profiles, so that they can change any of it.
prepare_session <- function() {
  if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
  # R is about to lock the base environment against new names.
  assign(".Traceback", NULL, baseenv())
  options(
    cellgate.serve = serve,
    device = open_recording_device,
    pager = page_files,
    crayon.enabled = TRUE,
    jupyter.in_kernel = TRUE,
    jupyter.rich_display = TRUE,
    jupyter.base_display_func = display_data,
    jupyter.clear_output_func = clear_output,
    jupyter.pager_classes = c("packageIQR", "help_files_with_topic"),
    jupyter.plot_mimetypes = c("text/plain", "image/png"),
    jupyter.plot_scale = 2,
    jupyter.display_mimetypes = c(
      "text/plain", "text/html", "text/markdown", "text/latex", "application/json",
      "application/javascript", "application/geo+json", "application/vdom.v1+json",
      "application/vnd.plotly.v1+json", "application/vnd.vegalite.v2+json",
      "application/vnd.vega.v4+json", "application/pdf", "image/png", "image/jpeg", "image/svg+xml"
    )
  )
  defaults <- plot_settings()
  options(structure(defaults, names = paste0("repr.plot.", names(defaults))))
  setHook("before.plot.new", before_new_plot)
  setHook("before.grid.newpage", before_new_page)
  setHook(packageEvent("IRkernel", "onLoad"), adopt_comm_manager)
  setHook(packageEvent("getPass", "onLoad"), function(...) {
    replace_binding("getPass", read_password, asNamespace("getPass"))
  })
}

# After the profiles and the default packages.
finish_session <- function() {
  options(cellgate.serve = NULL)
  choose_mirror()
  replace_binding("readline", read_line)
  replace_binding("quit", quit_cell)
  replace_binding("q", quit_cell)
  lapply(c("system", "system2"), watch_command)
  watch_sleep()
  name_sources()
  .Call(native$read_console_with, read_console)
  tools <- list(host = host, View = view, getPass = read_password, dev.off = close_device)
  attach(tools, name = "cellgate", warn.conflicts = FALSE)
}

replace_binding <- function(name, value, environment = baseenv()) {
  locked <- bindingIsLocked(name, environment)
  unlockBinding(name, environment)
  environment[[name]] <- value
  if (locked) lockBinding(name, environment)
}

# install.packages() cannot ask for a mirror here. The first on R's own list redirects to one near.
choose_mirror <- function() {
  repositories <- getOption("repos")
  mirrors <- file.path(R.home("doc"), "CRAN_mirrors.csv")
  if (!isTRUE(repositories["CRAN"] == "@CRAN@") || !file.exists(mirrors)) return()
  first <- readLines(mirrors, 2L)[[2L]]
  repositories[["CRAN"]] <- matched("https://[^\",]+", first)
  options(repos = repositories)
}

# While it sleeps R handles SIGINT itself, and a repeat of that signal could not be told for one.
watch_sleep <- function() {
  sleep <- base::Sys.sleep
  note <- function(interrupt) .Call(native$note_interrupt)
  replace_binding("Sys.sleep", function(time) {
    in_place_of(quote(sleep(time)), sys.call(), withCallingHandlers(sleep(time), interrupt = note))
  })
}

# What a stand-in's inner call raises is to name the call that the user wrote.
in_place_of <- function(inner, written, code) {
  force(written)
  is_inner <- function(condition) identical(conditionCall(condition), inner)
  renamed <- function(condition) replace(condition, "call", list(written))
  withCallingHandlers(
    code,
    simpleError = function(error) if (is_inner(error)) stop(renamed(error)),
    simpleWarning = function(raised) {
      if (!is_inner(raised)) return()
      warning(renamed(raised))
      tryInvokeRestart("muffleWarning")
    }
  )
}

# The stand-in keeps the arguments, which completion offers and packages look for.
watch_command <- function(name) {
  original <- baseenv()[[name]]
  stand_in <- function() {
    matched <- match.call()
    given <- sapply(names(matched)[-1L], as.name, simplify = FALSE)
    assign(name, original)
    inner <- as.call(c(as.name(name), given))
    in_place_of(inner, sys.call(), as_command(eval(inner)))
  }
  formals(stand_in) <- formals(original)
  replace_binding(name, stand_in)
}

# What a package runs while it loads is no side effect of the cell's, nor is R's asking about the
# machine, as it does for the time zone at readr's first call.
quiet_callers <- c("loadNamespace", "attachNamespace", "Sys.timezone", "Sys.which", "detectCores")

as_command <- function(code) {
  if (any(vapply(sys.calls(), function_name, "") %in% quiet_callers)) {
    return(bracket(.Call(native$trace_quietly, TRUE), code, .Call(native$trace_quietly, FALSE)))
  }
  # R looks for an interrupt only now and then, and would first run what follows the command.
  on.exit(check_interrupt())
  code
}

quit_cell <- function(save = "default", status = 0, runLast = TRUE) { # nolint: object_name_linter.
  if (in_forked_child()) quit_r(save, status, runLast)
  status <- as.integer(status)[1L]
  if (identical(save, "yes")) save.image()
  add_payload("ask_exit", list(keepkernel = FALSE))
  request <- list(message = "quit() was called.", status = if (is.na(status)) 0L else status)
  stop(structure(request, class = c("cellgate_quit", "condition")))
}

# NULL at the end of input.
read_input <- function(prompt, password = FALSE) {
  if (!isTRUE(cell$request$allow_stdin)) {
    stop("The cell asked for input, and this frontend cannot give any.", call. = FALSE)
  }
  prompt <- paste(as.character(prompt), collapse = "")
  line <- ask(list(type = "input", prompt = prompt, password = password))
  if (!identical(line, "\u0004")) line
}

read_line <- function(prompt = "") paste0(read_input(prompt), "")

read_password <- function(msg = "PASSWORD: ", ...) read_input(msg, password = TRUE)

# For browser(), scan() and stdin().
read_console <- function(prompt) if (isTRUE(cell$request$allow_stdin)) read_input(prompt)

is_sinking <- function() unclass(stdout()) != 1L

# R cannot split this one, and it would hide every later message and warning.
release_message_sink <- function() if (sink.number("message") != 2L) sink(type = "message")

# A sink that outlasts its cell keeps its output, and the notebook shows that output too: an error
# between sink(file) and sink() would otherwise silence every later cell.
release_sinks <- function() {
  if (!is_sinking()) return()
  connection <- stdout()
  opened <- summary(connection)
  sink()
  release_sinks()
  # sink() closes a file that it opened itself.
  if (tryCatch(isOpen(connection), error = function(error) FALSE)) {
    sink(connection, split = TRUE)
  } else if (opened$class == "file") {
    sink(opened$description, append = TRUE, split = TRUE)
  }
}
