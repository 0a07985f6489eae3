# Frames to and from the gateway. docs/runners.md describes them.

native <- new.env()
runner_pid <- Sys.getpid()
empty_object <- structure(list(), names = character())

find_entries <- function(names) {
  for (name in names) {
    native[[name]] <- getNativeSymbolInfo(paste0("cellgate_", name), native$library)$address
  }
}

connect <- function(library) {
  native$library <- library
  find_entries(c(
    "open", "read_console_with", "send", "ask", "has_request", "next_request", "check_interrupt",
    "note_interrupt", "at_top_level", "trace_quietly", "address", "global_addresses",
    "global_contents", "globals_holding", "name_source", "fork_saver"
  ))
  if (!.Call(native$open)) {
    stop("cellgate's R runner could not open its channel to the gateway", call. = FALSE)
  }
  language <- list(
    name = "R", version = r_version(), mimetype = "text/x-r-source", file_extension = ".r",
    pygments_lexer = "r", codemirror_mode = "r"
  )
  send(list(type = "hello", language_info = language, banner = R.version.string, debugger = FALSE))
}

r_version <- function() paste(R.version$major, R.version$minor, sep = ".")

in_forked_child <- function() Sys.getpid() != runner_pid

# In frames and parts, an array is a list without names and a number is whole.
send <- function(frame, parts = list(), urgent = TRUE) {
  .Call(native$send, frame, parts, urgent)
  invisible()
}

publish <- function(msg_type, content, figure = FALSE) {
  frame <- list(type = "publish", msg_type = msg_type, figure = figure)
  send(frame, list(content), urgent = FALSE)
}

# Waits for the gateway's answer, and returns its value.
ask <- function(frame, parts = list()) {
  if (in_forked_child()) {
    stop("A forked process cannot ask for input or call the host.", call. = FALSE)
  }
  answer <- .Call(native$ask, frame, parts)
  check_interrupt()
  if (is.null(answer)) stop("The wait for an answer was interrupted.", call. = FALSE)
  if (!is.null(answer$error)) stop(answer$error, call. = FALSE)
  answer$value
}

check_interrupt <- function() .Call(native$check_interrupt)

need_jsonlite <- function() {
  if (!requireNamespace("jsonlite", quietly = TRUE)) {
    stop("cellgate needs the package jsonlite for this: install.packages(\"jsonlite\")",
         call. = FALSE)
  }
}

# Any value of the user's, ready to stand in a part.
as_json <- function(value) {
  need_jsonlite()
  if (inherits(value, "json") && !jsonlite::validate(value)) value <- unclass(value)
  if (inherits(value, "json") && length(value) == 1L) return(value)
  jsonlite::toJSON(value, auto_unbox = TRUE, digits = NA, null = "null", na = "null", force = TRUE)
}

# In base R, since plots must show on a new R before packages have been built for it.
as_base64 <- function(bytes) {
  alphabet <- charToRaw(paste(c(LETTERS, letters, 0:9, "+", "/"), collapse = ""))
  padding <- -length(bytes) %% 3L
  triples <- matrix(as.integer(c(bytes, raw(padding))), nrow = 3L)
  bits <- triples[1L, ] * 65536L + triples[2L, ] * 256L + triples[3L, ]
  digits <- bitwAnd(bitwShiftR(rep(bits, each = 4L), c(18L, 12L, 6L, 0L)), 63L)
  text <- alphabet[digits + 1L]
  text[length(text) + 1L - seq_len(padding)] <- charToRaw("=")
  rawToChar(text)
}
