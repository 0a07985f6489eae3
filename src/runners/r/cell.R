# Runs one cell.

cell <- new.env()

run_cell <- function(request) {
  cell$request <- request
  cell$file <- sprintf("<cell %.0f>", request$count)
  cell$payload <- list()
  cell$line <- NULL
  cell$host_rebound <- FALSE
  cell$has_spare_device <- TRUE
  send(list(type = "started", id = request$id, count = request$count, file = cell$file),
       urgent = FALSE)

  if (!is.null(staging$open)) before_replay(staging$open)
  flow <- new_flow()
  failure <- attempt(evaluate_source(request$code, flow))
  release_message_sink()
  unfinished <- if (is_sinking() || !is.null(plots$opened)) attempt(finish_output(), FALSE)
  if (is.null(failure)) failure <- unfinished
  asked <- if (is.null(failure)) request$user_expressions
  answers <- if (!is.null(asked)) lapply(asked, answer_expression, flow)

  report_loaded_packages()
  done <- c(list(type = "done", id = request$id), ending(failure))
  done$host_rebound <- cell$host_rebound
  done$names <- flow_names(flow)
  cell$request <- NULL
  if (length(cell$payload) + length(answers) == 0L) return(send(done))
  send(done, list(cell$payload, if (length(answers) > 0L) answers else empty_object))
}

ending <- function(failure) {
  if (is.null(failure) || identical(failure$status, 0L)) {
    return(list(exit_code = 0L, cancelled = FALSE, error = NULL))
  }
  list(
    exit_code = if (is.null(failure$status)) 1L else failure$status,
    cancelled = isTRUE(failure$interrupted),
    error = describe_failure(failure)
  )
}

evaluate_source <- function(code, flow) {
  expressions <- parse_cell(code, cell$file)
  if (grepl("submit_output", code, fixed = TRUE)) cell$host_rebound <- host_is_rebound(expressions)
  places <- attr(expressions, "srcref")
  for (i in seq_along(expressions)) {
    cell$line <- places[[i]][[1L]]
    result <- evaluate_watched(expressions[[i]], flow)
    replace_binding(".Last.value", result$value)
    if (result$visible && !isTRUE(cell$request$silent)) {
      flow_shown(flow, oldClass(result$value))
      show_value(result$value, trailing = i == length(expressions))
    }
    # A list that still held the value would make the next change to it a copy.
    result[1L] <- list(NULL)
    note_plot()
    check_interrupt()
  }
}

parse_cell <- function(code, name) {
  lines <- strsplit(code, "\r\n?|\n")[[1L]]
  # Functions carry this along, and a time in it would make equal ones differ.
  source <- srcfilecopy(name, lines, timestamp = .POSIXct(0))
  tryCatch(
    parse(text = lines, srcfile = source, keep.source = TRUE, encoding = "UTF-8"),
    error = function(error) {
      message <- conditionMessage(error)
      place <- regmatches(message, regexec("^<cell [0-9]+>:([0-9]+):", message))[[1L]]
      if (length(place) > 0L) cell$line <- as.integer(place[[2L]])
      stop(errorCondition(message, class = "cellgate_syntax_error"))
    }
  )
}

evaluate_watched <- function(expression, flow) {
  flow_before(flow, expression)
  result <- evaluate_globally(expression)
  flow_after(flow, expression)
  result
}

# Stacks are cut at this call, and a condition that names it was raised at the top level.
top_level_call <- quote(eval(cellgate_expression, globalenv()))

evaluate_globally <- function(cellgate_expression) {
  compiler::enableJIT(jit$level)
  on.exit(jit$level <- compiler::enableJIT(0L))
  withVisible(eval(cellgate_expression, globalenv()))
}

finish_output <- function() {
  release_sinks()
  finish_plots()
}

answer_expression <- function(code, flow) {
  bundle <- NULL
  failure <- attempt({
    value <- NULL
    for (expression in parse_cell(code, "<expression>")) {
      value <- evaluate_watched(expression, flow)$value
    }
    bundle <- encode_bundle(value_bundle(value))
  })
  if (is.null(failure)) c(list(status = "ok"), bundle) else error_reply(failure)
}

add_payload <- function(source, members) {
  cell$payload <- c(cell$payload, list(c(list(source = source), members)))
  invisible()
}
