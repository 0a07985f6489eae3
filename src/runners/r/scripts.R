# source("helpers.R") stands for the code in that file. A cell that uses what the script defined
# reports "<module 3 helpers.R>", which stands for the version of the file that was sourced then.

longest_script <- 200000L
deepest_script <- 4L
path_builders <- c("file.path", "paste0", "paste", "here", "path.expand", "normalizePath", "getwd")

# Whether working it out runs no code of the user's.
is_plain_path <- function(code) {
  if (is.symbol(code)) return(is_plain_global(as.character(code)))
  if (!is.call(code)) return(is_text(code))
  name <- function_name(code)
  builders <- without(path_builders, if (!isNamespaceLoaded("here")) "here")
  name %in% builders && !may_be_function(name) && all(vapply(as.list(code)[-1L], is_plain_path, NA))
}

is_plain_global <- function(name) {
  is_global(name) && !is_computed(name) && !is.object(globalenv()[[name]])
}

script_path <- function(call) {
  if (!is_call_to(call, "source") || is_global("source")) return(NULL)
  arguments <- as.list(match.call(source, call))[-1L]
  is_usual <- all(names(arguments) %in% c("file", "encoding", "echo", "local", "print.eval")) &&
    !is.language(arguments$local)
  path <- if (is_usual && is_plain_path(arguments$file)) eval(arguments$file, globalenv())
  if (is_text(path) && isTRUE(file.size(path) > 0 && file.size(path) <= longest_script)) path
}

# In any other form source() stays unknown.
with_sourced_code <- function(expression, flow, depth = 1L) {
  if (!is_call_to(expression, "source") || depth > deepest_script) return(expression)
  unknown <- function(problem) NULL
  path <- tryCatch(script_path(expression), error = unknown, warning = unknown)
  if (is.null(path)) return(expression)
  lines <- tryCatch(parse(path, keep.source = FALSE), error = unknown, warning = unknown)
  if (is.null(lines)) return(expression)
  script <- describe_script(path, lines)
  if (!script$calls_itself) lines <- lapply(lines, without_function_body)
  code <- lapply(lines, with_sourced_code, flow, depth + 1L)
  flow$scripts <- c(flow$scripts, list(script))
  as.call(c(quote(`{`), lapply(all.vars(expression), as.name), code))
}

describe_script <- function(path, lines) {
  lines <- Filter(function(line) !is_call_to(line, "source"), as.list(lines))
  bare <- lapply(lines, without_function_body)
  defines_function <- !as.logical(mapply(identical, lines, bare))
  others <- read_code(as.call(c(quote(`{`), bare[!defines_function])))
  functions <- as.character(lapply(lines[defines_function], function(line) root_name(line[[2L]])))
  path <- normalizePath(path)
  memory$script_count <- c(memory$script_count, 0L)[[1L]] + 1L
  list(
    path = path,
    name = sprintf("<module %d %s>", memory$script_count, basename(path)),
    functions = without(functions, c(others$assigned, others$changed)),
    values = c(others$assigned, others$changed, others$in_place),
    calls_itself = any(functions %in% c(others$called, others$read, others$strings)),
    computes = !all(defines_function | vapply(bare, is_call_to, NA, c("library", "require"))),
    changes_session = length(others$effects) > 0L
  )
}

# Before each top-level expression.
note_origins <- function(flow, reading) {
  replaced <- unlist(lapply(flow$scripts, `[`, c("functions", "values")))
  reached <- c(without(c(reading$changed, flow$followed), replaced), reading$read)
  reached <- among(reached, names(memory$origins))
  add(flow, "used", as.character(memory$origins[reached]))
}

# After it.
settle_origins <- function(flow) {
  bound <- flow$step$sure
  memory$origins <- memory$origins[without(names(memory$origins), bound)]
  flow$script_functions <- without(flow$script_functions, bound)
  for (script in flow$scripts) {
    if (nchar(script$name, "bytes") > 250L) next
    memory$origins[c(script$functions, script$values)] <- script$name
    add(flow, "defined", script$name)
    add(flow, "script_functions", script$functions)
    if (!script$computes) add(flow, "imported", script$name)
    # What a script set for the whole session, its latest version set.
    memory$settings[[script$path]] <- if (script$changes_session) script$name
  }
  flow$scripts <- NULL
}

note_scripts <- function(flow) {
  if (length(memory$origins) + length(memory$settings) == 0L) return()
  if (!is.null(flow$deleted)) memory$origins[flow$deleted] <- NULL
  if ("*" %in% flow$used) add(flow, "used", as.character(memory$origins))
  add(flow, "imported", among(flow$script_functions, flow$defined))
  # Every later cell hangs on a cell of settings, which must not tie it to a replaced script.
  if (!identical(without(c(flow$defined, flow$mutated), flow$imported), "*")) {
    add(flow, "used", without(as.character(memory$settings), flow$defined))
  }
}
