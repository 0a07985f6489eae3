# The main loop. Interrupts are held back except where the user's code runs.

serve <- function() {
  finish_session()
  jit$level <- compiler::enableJIT(0L)
  send(list(type = "ready", capabilities = list(
    "execute", "complete", "inspect", "is_complete", "comms", "interrupt", "snapshots", "values"
  )))
  note_origin()
  suspendInterrupts(repeat {
    list_packages_until(function() .Call(native$has_request))
    request <- .Call(native$next_request)
    if (is.null(request) || identical(request$type, "exit")) break
    if (is.null(request$type)) run_cell(request)
    if (identical(request$type, "request")) answer_request(request)
    if (identical(request$type, "save")) save_variables()
    if (identical(request$type, "abandon")) abandon_stage()
  })
  list_packages_until(function() FALSE)
  quit_r("no")
}

# Compiling the runner's own functions would stall the second cell for longer than it ever saves.
jit <- new.env()

# Only `code` can be interrupted. With on.exit(), an interrupt could cut the other two short and
# leave a sink or a device open.
bracket <- function(setup, code, cleanup) {
  suspendInterrupts({
    setup
    tryCatch(allowInterrupts(code), finally = cleanup)
  })
}

# Runs `code`, which may end in any way. Returns NULL if it ended well, or a list with the error,
# `interrupted` or the status given to quit().
attempt <- function(code, interruptible = TRUE) {
  failure <- NULL
  raised <- NULL
  run <- function() {
    failure <<- tryCatch(
      withCallingHandlers(
        {
          if (interruptible) allowInterrupts(code) else code
          NULL
        },
        error = function(error) raised <<- list(error = error, calls = sys.calls()),
        warning = show_warning
      ),
      # A stack overflow leaves no room for the calling handler.
      error = function(error) {
        if (identical(error, raised$error)) raised else list(error = error)
      },
      interrupt = function(interrupt) list(interrupted = TRUE),
      cellgate_quit = function(request) list(status = request$status)
    )
  }
  survive_unhandled_errors()
  if (.Call(native$at_top_level, run)) failure else unhandled_failure()
}

unhandled <- new.env()

# stop() with a condition that is no error passes every handler, and would then end a script.
survive_unhandled_errors <- function() {
  unhandled$message <- NULL
  if (is.null(getOption("error"))) options(error = note_unhandled_error)
}

note_unhandled_error <- function() unhandled$message <- trimws(geterrmessage())

unhandled_failure <- function() {
  message <- unhandled$message
  if (is.null(message)) message <- "The code jumped to the top level."
  list(error = simpleError(sub("^Error: ", "", message)))
}

# The variables that can be a word of a %cellgate line.
words_of <- function(names) {
  values <- mget(unique(names), globalenv(), ifnotfound = list(NULL))
  is_word <- function(value) (is.character(value) || is.numeric(value)) && length(value) == 1L
  lapply(Filter(is_word, values), function(value) format(unclass(value), scientific = FALSE))
}

answer_request <- function(request) {
  send(list(type = "started", id = request$id), urgent = FALSE)
  if (!endsWith(request$msg_type, "_request")) {
    if (request$msg_type == "load") {
      load_variables()
    } else {
      attempt(receive_comm(request$msg_type, request$content_text))
    }
    return(send(list(type = "reply", id = request$id)))
  }
  content <- request[["content"]]
  reply <- NULL
  failure <- attempt(reply <- switch(request$msg_type,
    complete_request = complete(content$code, content$cursor_pos),
    inspect_request = inspect(content$code, content$cursor_pos, content$detail_level),
    is_complete_request = is_complete(content$code),
    comm_info_request = comm_info(content$target_name),
    values_request = list(values = words_of(unlist(request[["names"]]))),
    stop("R does not answer ", request$msg_type)
  ))
  reply <- if (is.null(failure)) c(list(status = "ok"), reply) else error_reply(failure)
  reply <- reply[!duplicated(names(reply), fromLast = TRUE)]
  send(list(type = "reply", id = request$id), list(reply))
}
