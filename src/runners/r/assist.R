# Help while typing: completion, inspection, and whether code is complete.

# R's own completer, which front ends reach through these unexported functions.
completer <- function(name) get(name, asNamespace("utils"))

text_before <- function(code, cursor) substr(code, 1L, if (is.null(cursor)) nchar(code) else cursor)

without_comments <- function(code) {
  gsub(r"-((?s)(["'`])(?:\\.|(?!\1).)*+\1?(*SKIP)(*FAIL)|#[^\n]*\n)-", " ", code, perl = TRUE)
}

complete <- function(code, cursor) {
  before <- text_before(code, cursor)
  # Earlier lines may open the call whose arguments are wanted.
  line <- chartr("\n", " ", without_comments(before))
  completer(".assignLinebuffer")(line)
  completer(".assignEnd")(nchar(line))
  token <- completer(".guessTokenFromLine")()
  suppressWarnings(completer(".completeToken")())
  matches <- unique(as.character(completer(".retrieveCompletions")()))
  if (!completer("isInsideQuotes")()) matches <- vapply(matches, as_typed, "", USE.NAMES = FALSE)
  list(
    matches = as.list(matches), cursor_start = nchar(before) - nchar(token),
    cursor_end = nchar(before), metadata = empty_object
  )
}

# Puts backticks around a last name that needs them, and spaces around an argument's `=`.
as_typed <- function(match) {
  parts <- regmatches(match, regexec("^(.*[$@]|.*::(?=[^:])|)(.*?)(=|::)?$", match, perl = TRUE))
  owner <- parts[[1L]][[2L]]
  name <- parts[[1L]][[3L]]
  suffix <- parts[[1L]][[4L]]
  if (name == "...") return(name)
  is_plain <- !nzchar(name) || grepl("^`|^[[:alpha:].][[:alnum:]._]*$", name)
  if (!is_plain) name <- encodeString(name, quote = "`")
  paste0(owner, name, if (suffix == "=") " = " else suffix)
}

is_complete <- function(code) {
  problem <- tryCatch({
    parse(text = code, keep.source = FALSE)
    NULL
  }, error = conditionMessage)
  if (is.null(problem)) return(list(status = "complete"))
  cut_short <- c(gettext("unexpected end of input", domain = "R"), "INCOMPLETE_STRING")
  first_line <- sub("\n.*", "", problem)
  if (!any(vapply(cut_short, grepl, NA, first_line, fixed = TRUE))) return(list(status = "invalid"))
  last_line <- sub(".*\n", "", code)
  indent <- sub("[^ \t].*", "", last_line)
  list(status = "incomplete", indent = paste0(indent, if (grepl("[{(]\\s*$", last_line)) "  "))
}

matched <- function(pattern, text) {
  c(regmatches(text, regexpr(pattern, text, perl = TRUE)), "")[[1L]]
}

# The name under the cursor, then that of the call around it.
names_at <- function(code, cursor) {
  before <- text_before(code, cursor)
  after <- substr(code, nchar(before) + 1L, nchar(code))
  name <- "(*UCP)[\\w.]+((:::?|[$@])[\\w.]*)*$"
  under <- paste0(matched(name, before), matched("(*UCP)^[\\w.]*", after))
  open_calls <- gsub("(\\((?:[^()]++|(?1))*\\))", " ", without_comments(before), perl = TRUE)
  around <- if (grepl("(", open_calls, fixed = TRUE)) sub("\\([^(]*$", "", open_calls) else ""
  Filter(nzchar, c(under, matched(name, around)))
}

help_bundle <- function(name) {
  parts <- strsplit(name, ":::?")[[1L]]
  package <- if (length(parts) == 2L) parts[[1L]]
  topic <- do.call(utils::help, list(parts[[length(parts)]], package, help_type = "text"))
  if (length(topic) == 0L) return(NULL)
  if (requireNamespace("repr", quietly = TRUE)) return(value_bundle(topic))
  text <- NULL
  before <- options(pager = function(...) text <<- do.call(files_text, unname(list(...))))
  on.exit(options(before))
  print(topic)
  list(data = list("text/plain" = text))
}

is_users <- function(name) exists(sub("[$@].*", "", name), globalenv(), inherits = FALSE)

describe_name <- function(name, detailed) {
  help <- if (!detailed && !is_users(name)) help_bundle(name)
  if (!is.null(help)) return(help)
  # The name holds no parenthesis, so this calls nothing.
  value <- eval(str2lang(name), globalenv())
  text <- captured(if (is.function(value)) print(value) else utils::str(value))
  list(data = list("text/plain" = text))
}

inspect <- function(code, cursor, detail_level) {
  for (name in names_at(code, cursor)) {
    bundle <- tryCatch(describe_name(name, isTRUE(detail_level > 0)), error = function(error) NULL)
    if (!is.null(bundle)) return(c(list(found = TRUE), encode_bundle(bundle)))
  }
  list(found = FALSE, data = empty_object, metadata = empty_object)
}
