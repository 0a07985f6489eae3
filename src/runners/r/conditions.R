# Warnings and errors, as the notebook shows them.

most_frames <- 40L
longest_message <- 100000L

show_warning <- function(warning) {
  level <- getOption("warn", 0L)
  # At 2 and above R itself turns the warning into an error.
  if (level >= 2L || is.null(findRestart("muffleWarning"))) return()
  if (level >= 0L) {
    cat("Warning message", raised_in(warning), ":\n\u201c", message_of(warning), "\u201d\n",
        sep = "", file = stderr())
  }
  invokeRestart("muffleWarning")
}

# A condition's class can give it methods, and those can fail.
message_of <- function(condition) {
  text <- tryCatch(
    paste(conditionMessage(condition), collapse = "\n"),
    error = function(error) paste("a condition of class", class(condition)[[1L]])
  )
  if (!validEnc(text) || Encoding(text) == "bytes") text <- iconv(text, "UTF-8", "UTF-8", "byte")
  substr(text, 1L, longest_message)
}

raised_in <- function(condition) {
  call <- if (is.list(condition)) .subset2(condition, "call")
  if (is.null(call) || is_top_level(call)) "" else paste(" in", call_text(call))
}

is_top_level <- function(call) {
  is.call(call) && length(call) == 3L && identical(call[[2L]], top_level_call[[2L]])
}

# do.call() puts whole data sets into a call, so only the start is deparsed.
call_text <- function(call) {
  lines <- deparse(call, width.cutoff = 100L, nlines = 2L)
  text <- substr(lines[[1L]], 1L, 200L)
  if (length(lines) > 1L || text != lines[[1L]]) paste(trimws(text), "...") else text
}

is_call_to <- function(call, names) {
  is.call(call) && is.symbol(call[[1L]]) && as.character(call[[1L]]) %in% names
}

# The frames between the cell's top level, or the showing of its value, and our handler.
user_calls <- function(calls) {
  calls <- as.list(calls)
  starts <- vapply(calls, function(call) is_top_level(call) || is_call_to(call, "show_value"), NA)
  if (!any(starts)) return(list())
  calls <- calls[-c(seq_len(max(which(starts))), length(calls))]
  last <- length(calls)
  if (last > 0L && is_call_to(calls[[last]], ".handleSimpleError")) calls[-last] else calls
}

call_place <- function(call) {
  place <- attr(call, "srcref")
  if (!is.null(place)) list(file = attr(place, "srcfile")$filename, line = place[[1L]])
}

frame_text <- function(call, number) {
  place <- call_place(call)
  attr(call, "srcref") <- NULL
  where <- if (!is.null(place)) sprintf("   # at line %d of %s", place$line, place$file)
  paste0(number, ". ", call_text(call), where)
}

stack_text <- function(calls) {
  numbers <- seq_along(calls)
  half <- most_frames %/% 2L
  shown <- numbers <= half | numbers > length(calls) - half
  lines <- unlist(Map(frame_text, calls[shown], numbers[shown]))
  if (!all(shown)) lines <- append(lines, sprintf("... %d more calls ...", sum(!shown)), half)
  if (length(lines) > 0L) c("Traceback:", lines)
}

# Lets traceback() in a later cell show this error.
keep_traceback <- function(calls) {
  if (length(calls) == 0L) return()
  texts <- lapply(rev(calls), call_text)
  replace_binding(".Traceback", as.pairlist(texts))
}

describe_error <- function(error, calls) {
  calls <- user_calls(calls)
  keep_traceback(calls)
  message <- message_of(error)
  heading <- paste0("Error", raised_in(error), ": ", message)
  list(name = "ERROR", value = message, traceback = as.list(c(heading, stack_text(calls))))
}

# The `error` of a done frame.
describe_failure <- function(failure) {
  described <- if (isTRUE(failure$interrupted)) {
    list(name = "Interrupt", value = "The cell was interrupted.", traceback = list("Interrupted"))
  } else if (!is.null(failure$status)) {
    message <- sprintf("quit() ended the cell with status %d.", failure$status)
    list(name = "Quit", value = message, traceback = list(message))
  } else {
    tryCatch(describe_error(failure$error, failure$calls), error = function(odd) {
      describe_error(simpleError(message_of(failure$error)), NULL)
    })
  }
  described$line <- cell$line
  described
}

error_reply <- function(failure) {
  error <- describe_failure(failure)
  list(status = "error", ename = error$name, evalue = error$value, traceback = error$traceback)
}
