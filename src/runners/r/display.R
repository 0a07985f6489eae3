# Shows values and MIME bundles. repr and IRdisplay are loaded when a value first needs them.

# Printing these draws them, and leaves no text.
drawn_classes <- c("ggplot", "trellis", "recordedplot")

show_value <- function(value, trailing) {
  if (is_sinking() || inherits(value, drawn_classes)) return(print_value(value))
  bundle <- value_bundle(value)
  if (length(bundle$data) == 0L) return()
  if (inherits(value, getOption("jupyter.pager_classes"))) return(page_bundle(bundle))
  if (trailing) {
    publish_bundle(bundle, "execute_result", list(execution_count = cell$request$count))
  } else {
    publish_bundle(bundle)
  }
}

print_value <- function(x) {
  # data.table tells the console's printing from print() by the depth of the stack.
  if (inherits(x, "data.table") && isNamespaceLoaded("data.table")) {
    if (!data.table::shouldPrint(x)) return()
  }
  if (isS4(x)) methods::show(x) else print(x)
}

# Ends every sink that `code` leaves open.
with_own_sinks <- function(code) {
  bracket(depth <- sink.number(), code, while (sink.number() > depth) sink())
}

captured <- function(code) {
  read <- function(connection) {
    with_own_sinks({
      sink(connection)
      code
    })
    sub("\n$", "", rawToChar(rawConnectionValue(connection)), useBytes = TRUE)
  }
  bracket(connection <- rawConnection(raw(), "w"), read(connection), close(connection))
}

# HTML would say nothing more about these than their text does.
is_bare_scalar <- function(value) {
  is.null(value) || is.atomic(value) && length(value) == 1L && is.null(attributes(value))
}

value_bundle <- function(value) {
  rich <- !is_bare_scalar(value) && requireNamespace("repr", quietly = TRUE)
  text <- if (rich) with_own_sinks(repr::repr_text(value)) else captured(print_value(value))
  if (!any(nzchar(text))) return(list(data = empty_object))
  if (inherits(value, "help_files_with_topic")) text <- without_underlining(text)
  data <- list("text/plain" = text)
  if (rich && isTRUE(getOption("jupyter.rich_display"))) {
    types <- intersect(getOption("jupyter.display_mimetypes"), names(repr::mime2repr))
    for (type in setdiff(types, "text/plain")) data[[type]] <- representation(value, type)
  }
  is_page <- any(grepl("<html[ >]", data[["text/html"]], ignore.case = TRUE, useBytes = TRUE))
  list(data = data, metadata = if (is_page) list("text/html" = list(isolated = TRUE)))
}

# The value has its text already, so a form that fails is no reason to fail the cell.
representation <- function(value, type) {
  form <- tryCatch(with_own_sinks(repr::mime2repr[[type]](value)), error = function(error) {
    cat("Could not show the value as ", type, ": ", message_of(error), "\n",
        sep = "", file = stderr())
    NULL
  })
  # A frontend would prefer an empty form to the text.
  if (!identical(form, "")) form
}

encode_content <- function(content, type) {
  if (is.raw(content)) return(as_base64(content))
  is_text <- is.character(content) && !inherits(content, "json")
  if (is_text && !endsWith(type, "json")) paste(content, collapse = "\n") else as_json(content)
}

encode_bundle <- function(bundle) {
  data <- as.list(bundle$data)
  metadata <- as.list(bundle$metadata)
  if (length(data) > 0L && is.null(names(data))) {
    stop("Display data must be a list whose names are MIME types.", call. = FALSE)
  }
  list(
    data = if (length(data) > 0L) Map(encode_content, data, names(data)) else empty_object,
    metadata = if (length(names(metadata)) > 0L) as_json(metadata) else empty_object
  )
}

publish_bundle <- function(bundle, msg_type = "display_data", members = list()) {
  content <- c(encode_bundle(bundle), members)
  publish(msg_type, content, figure = any(startsWith(names(content$data), "image/")))
}

display_data <- function(data, metadata = NULL) {
  publish_bundle(list(data = data, metadata = metadata))
}

clear_output <- function(wait = TRUE) publish("clear_output", list(wait = isTRUE(wait)))

page_bundle <- function(bundle) add_payload("page", c(encode_bundle(bundle), list(start = 0L)))

files_text <- function(files, header, title, delete) {
  header <- rep_len(header, length(files))
  sections <- Map(function(file, heading) c(heading, readLines(file, warn = FALSE)), files, header)
  if (delete) unlink(files)
  without_underlining(trimws(paste(c(title, unlist(sections)), collapse = "\n")))
}

# Help pages underline by overstriking, which only a terminal's pager shows.
without_underlining <- function(text) gsub("_\b", "", text, fixed = TRUE)

# R's `pager` option, through which file.show() and plain-text help arrive.
page_files <- function(files, header, title, delete.file) { # nolint: object_name_linter.
  page_bundle(list(data = list("text/plain" = files_text(files, header, title, delete.file))))
}

view <- function(x, title) {
  if (!missing(title)) display_data(list("text/plain" = title))
  show_value(x, trailing = FALSE)
  invisible(x)
}
