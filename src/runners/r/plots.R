# Plots. They are recorded on a device that opens when something first draws, and each finished
# page is replayed into the formats that the notebook wants. The device closes with the cell.

plots <- new.env()

# An unusual spelling, by which ours is told from a device of the user's that took its number.
recording_file <- "/dev/./null"

# Calls that put an entry on a display list and nothing on the page.
unseen_calls <- c(
  "C_par", "C_layout", "C_strWidth", "C_strHeight", "C_clip", "C_plot_window", "C_plot_new",
  "palette", "palette2", "requireNamespace"
)

plot_settings <- function() {
  list(
    width = getOption("repr.plot.width", 7), height = getOption("repr.plot.height", 7),
    pointsize = getOption("repr.plot.pointsize", 12), bg = getOption("repr.plot.bg", "white"),
    res = getOption("repr.plot.res", 120), antialias = getOption("repr.plot.antialias", "gray"),
    quality = getOption("repr.plot.quality", 90), family = getOption("repr.plot.family", "sans")
  )
}

open_device <- function(type, file, settings) {
  page <- settings[c("width", "height", "pointsize", "bg", "family")]
  pixels <- c(page, settings[c("res", "antialias")], units = "in")
  has_cairo <- capabilities("cairo")
  if (has_cairo) pixels$type <- "cairo"
  switch(type,
    "image/png" = do.call(grDevices::png, c(file, pixels)),
    "image/jpeg" = do.call(grDevices::jpeg, c(file, pixels, settings["quality"])),
    "image/svg+xml" = do.call(grDevices::svg, c(file, page)),
    "application/pdf" = {
      do.call(if (has_cairo) grDevices::cairo_pdf else grDevices::pdf, c(file, page))
    },
    stop("jupyter.plot_mimetypes holds ", type, ", which no graphics device writes.", call. = FALSE)
  )
}

# R's `device` option.
open_recording_device <- function(...) {
  finish_plots()
  settings <- plot_settings()
  # Only the page's size and the font metrics matter here, and fewer pixels are drawn sooner.
  settings$res <- 72
  suspendInterrupts({
    open_device("image/png", recording_file, settings)
    grDevices::dev.control("enable")
    plots$opened <- TRUE
  })
  invisible()
}

recording_device <- function() {
  if (is.null(plots$opened)) return(NULL)
  is_ours <- function(device) identical(attr(device, "filepath"), recording_file)
  Position(is_ours, as.list(.Devices), nomatch = NULL)
}

# Makes the current device current again afterwards.
keeping_device <- function(code) {
  restore <- function(device) if (device %in% grDevices::dev.list()) grDevices::dev.set(device)
  suspendInterrupts({
    current <- grDevices::dev.cur()
    tryCatch(code, finally = restore(current))
  })
}

entry_name <- function(entry) {
  target <- entry[[2L]][[1L]]
  name <- if (is.call(target)) target[[1L]] else if (is.list(target)) target$name
  as.character(c(name, "")[[1L]])[[1L]]
}

# Keeps the page as it is now, with the options that hold now.
note_plot <- function() {
  device <- recording_device()
  if (is.null(device) || in_forked_child()) return()
  page <- keeping_device({
    grDevices::dev.set(device)
    grDevices::recordPlot()
  })
  entries <- length(page[[1L]])
  if (identical(entries, plots$entries)) return()
  plots$entries <- entries
  if (!is.null(Find(function(entry) !entry_name(entry) %in% unseen_calls, page[[1L]]))) {
    plots$page <- page
    plots$settings <- plot_settings()
  }
}

render_plot <- function(type, page, settings) {
  if (type == "text/plain") return(plot_text(page))
  file <- tempfile("plot", tempdir(check = TRUE))
  on.exit(unlink(file))
  keeping_device(bracket(
    open_device(type, gsub("%", "%%", file, fixed = TRUE), settings),
    grDevices::replayPlot(page),
    grDevices::dev.off()
  ))
  bytes <- readBin(file, raw(), file.size(file))
  if (type == "image/svg+xml") rawToChar(bytes) else bytes
}

plot_text <- function(page) {
  title_of <- function(entry) if (entry_name(entry) == "C_title") entry[[2L]][[2L]]
  title <- Find(function(title) is_text(title) && nzchar(title), lapply(page[[1L]], title_of))
  if (is.null(title)) "plot without title" else sprintf("Plot with title \u201c%s\u201d", title)
}

send_plot <- function() {
  page <- plots$page
  plots$page <- plots$entries <- NULL
  if (is.null(page) || isTRUE(cell$request$silent) || in_forked_child()) return()
  settings <- plots$settings
  types <- getOption("jupyter.plot_mimetypes")
  scale <- settings$res / getOption("jupyter.plot_scale", 2)
  size <- list(width = round(settings$width * scale), height = round(settings$height * scale))
  describe <- function(type) c(size, if (type == "image/svg+xml") list(isolated = TRUE))
  forms <- sapply(types, render_plot, page, settings, simplify = FALSE)
  content <- encode_bundle(list(data = forms))
  content$metadata <- sapply(setdiff(types, "text/plain"), describe, simplify = FALSE)
  publish("display_data", content, figure = any(startsWith(types, "image/")))
}

is_recording <- function() isTRUE(recording_device() == grDevices::dev.cur())

send_page <- function() {
  note_plot()
  send_plot()
}

before_new_page <- function() if (is_recording()) send_page()

# With par(mfrow), a new plot is not always a new page.
before_new_plot <- function() if (is_recording() && graphics::par("page")) before_new_page()

close_recording_device <- function() {
  device <- recording_device()
  plots$opened <- plots$page <- plots$entries <- NULL
  if (!is.null(device)) keeping_device(grDevices::dev.off(device))
}

finish_plots <- function() {
  if (!is.null(plots$opened)) bracket(NULL, send_page(), close_recording_device())
}

# Under IRkernel each cell starts with a device open, so notebooks hold a stray dev.off().
close_device <- function(which = grDevices::dev.cur()) {
  if (!missing(which) || which != 1L || !isTRUE(cell$has_spare_device)) {
    return(grDevices::dev.off(which))
  }
  cell$has_spare_device <- FALSE
  which
}
