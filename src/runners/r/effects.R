# What well-known functions do that reading their arguments does not show.

effect_table <- function(...) {
  groups <- list(...)
  list2env(as.list(structure(rep(names(groups), lengths(groups)), names = unlist(groups))))
}

# "unknown" may read and bind any global, "reads all" may read any, and "session" changes what
# every later cell sees. "<<-" and "clears" are noted by the reader.
effects <- effect_table(
  "unknown" = c(
    "eval", "evalq", "eval.parent", "source", "sys.source", "assign", "delayedAssign",
    "makeActiveBinding", "list2env", "sourceCpp", "eval_tidy", "eval_bare"
  ),
  "binds any" = c("load", "attach", "detach"),
  "reads all" = c(
    "get", "get0", "mget", "exists", "dynGet", "ls", "objects", "ls.str", "save", "save.image",
    "dump", "globalenv", "do.call", "match.fun", "render", "knit"
  ),
  "session" = c(
    "setwd", "Sys.setenv", "Sys.unsetenv", "Sys.setlocale", "Sys.umask", "readRenviron", "options",
    ".libPaths", "RNGkind", "RNGversion", "palette", "setClass", "setGeneric", "setMethod",
    "setValidity", "setRefClass", "registerS3method", ".S3method", "setHook", "dyn.load",
    "conflict_prefer", "conflicts_prefer"
  ),
  "unrepeatable" = c(
    "unlink", "file.remove", "file.rename", "file_delete", "dir_delete", "file_move", "pskill",
    "readline", "menu", "askYesNo", "getPass", "askpass"
  ),
  "seed" = "set.seed",
  "clock" = c("Sys.time", "Sys.Date", "date", "proc.time", "system.time", "now", "today"),
  "theme" = c("theme_set", "theme_update", "theme_replace", "update_geom_defaults"),
  "last plot" = c("last_plot", "ggsave"),
  "refit" = c("update", "step", "stepAIC", "model.frame", "add1", "drop1")
)

table_setters <- c(
  "set", "setnames", "setattr", "setkey", "setkeyv", "setindex", "setindexv", "setorder",
  "setorderv", "setcolorder", "setDT", "setDF", "setnafill", "setalloccol"
)

# These find variables by the names in a string.
interpolators <- c(
  "glue", "glue_data", "glue_sql", "str_glue", "str_interp", "sqldf", "as.formula", "formula",
  "reformulate", "aes_string"
)

name_takers <- c(interpolators, "do.call", "match.fun", "lapply", "sapply", "lm", "glm")

argument_names <- function(arguments) {
  if (is.null(names(arguments))) character(length(arguments)) else names(arguments)
}

# The first argument, when it is a string constant.
literal_name <- function(arguments) {
  if (length(arguments) > 0L && is.character(arguments[[1L]])) arguments[[1L]]
}

bare_names <- function(arguments) {
  unnamed <- arguments[!nzchar(argument_names(arguments))]
  as.character(Filter(function(code) is.symbol(code) || is.character(code), unnamed))
}

# Whether this very call lacks the effect that its function can have.
is_harmless <- function(name, arguments) {
  keys <- argument_names(arguments)
  switch(name,
    get = , get0 = , exists = , assign = !is.null(literal_name(arguments)),
    do.call = , match.fun = {
      length(arguments) == 0L || !is.call(arguments[[1L]]) ||
        is_call_to(arguments[[1L]], c("function", "::", "$"))
    },
    save = !"list" %in% keys,
    options = {
      queries <- !nzchar(keys) & vapply(arguments, is_text, NA)
      all(queries | grepl("^(repr|jupyter)[.]", keys))
    },
    .libPaths = , RNGkind = , palette = length(arguments) == 0L,
    ggsave = "plot" %in% keys || sum(keys %in% c("", "filename")) > 1L,
    FALSE
  )
}

matches <- function(pattern, strings) {
  strings <- strings[validEnc(strings) & !is.na(strings)]
  as.character(unlist(regmatches(strings, gregexpr(pattern, strings))))
}

words_in <- function(strings) matches("[[:alpha:].][[:alnum:]._]*", strings)

# Many functions fill in "{name}", or take "y ~ x" for a formula.
words_in_templates <- function(strings) {
  words_in(matches("[{][^{}]*[}]|^[[:alpha:].][^~/]*~.*", strings))
}

read_strings <- function(code) {
  if (is.character(code)) code else if (is.recursive(code)) unlist(lapply(code, read_strings))
}

note_special_call <- function(name, arguments, reading) {
  if (!is.null(effects[[name]]) && !is_harmless(name, arguments)) note(reading, "effects", name)
  if (length(arguments) == 0L) return()
  switch(name,
    get = , get0 = , exists = lapply(literal_name(arguments), note_probe, reading),
    assign = {
      note(reading, "assigned", literal_name(arguments))
      if (reading$local) note(reading, "effects", "<<-")
    },
    options = , Sys.setenv = note(reading, "settings", names(arguments)),
    data = note(reading, "assigned", bare_names(arguments)),
    library = , require = if (!"character.only" %in% names(arguments)) {
      note(reading, "attached", bare_names(arguments)[1L])
    },
    "%<>%" = if (!reading$local) note(reading, "changed", root_name(arguments[[1L]])),
    "[" = note_table_query(reading, arguments[[1L]], all.names(as.expression(arguments[-1L])))
  )
  if (name %in% table_setters) note_in_place(reading, arguments[[1L]])
  if (name %in% interpolators) {
    lapply(words_in(as.character(read_strings(arguments))), note_read, reading = reading)
  }
}

# For data.table, `..columns` is the variable `columns`.
note_table_query <- function(reading, table, names) {
  if (any(c(":=", "let") %in% names)) note_in_place(reading, table)
  for (name in names[startsWith(names, "..")]) note_read(reading, substring(name, 3L))
}

note_probe <- function(name, reading) {
  note_read(reading, name)
  note(reading, "probed", without(name, reading$sure))
}

# Inside a function the table is most likely an argument, so it may be any that the cell touches.
note_in_place <- function(reading, target) {
  name <- root_name(target)
  note(reading, "in_place", if (reading$local || identical(name, ".")) "*" else name)
}
