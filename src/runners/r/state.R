# Dataflow through state that no variable names, reported under names in angle brackets.

hidden_state <- function() {
  list(
    search = search(),
    options = as.list(.Options),
    drawing = .Device != "null device",
    sinking = is_sinking(),
    last_plot = last_plot()
  )
}

last_plot <- function() if (isNamespaceLoaded("ggplot2")) ggplot2::last_plot()

has_new_plot <- function(flow) {
  .Call(native$address, flow$state$last_plot) != .Call(native$address, last_plot())
}

# Before each top-level expression.
note_last_plot_use <- function(flow) {
  wanted <- "last plot" %in% effect_kinds(flow$effects)
  if (wanted && !has_new_plot(flow)) add(flow, "used", "<last plot>")
}

# After each top-level expression.
note_randomness <- function(flow, seeded) {
  if (seeded) {
    memory$seeded <- TRUE
    return(add(flow, "defined", "<random>"))
  }
  if (identical(flow$seed, globalenv()$.Random.seed)) return()
  if ("set.seed" %in% flow$effects) memory$seeded <- TRUE
  if (is.null(globalenv()$.Random.seed)) memory$seeded <- NULL
  if (is.null(memory$seeded)) {
    add(flow, "varies", "randomness")
  } else if (!"<random>" %in% flow$defined) {
    add(flow, "mutated", "<random>")
  }
}

note_hidden_state <- function(flow) {
  before <- flow$state
  after <- hidden_state()
  note_open(flow, "<figure>", before$drawing, after$drawing)
  note_open(flow, "<sink>", before$sinking, after$sinking)
  note_packages(flow, before$search, after$search)
  if (!identical(before$options, after$options)) note_options(flow, before$options, after$options)
  if (isNamespaceLoaded("ggplot2")) note_ggplot(flow)
}

# Whichever function set it. A new option is most likely a package's default, set as it loaded.
note_options <- function(flow, before, after) {
  names <- among(names(after), names(before))
  is_same <- function(name) identical(before[[name]], after[[name]])
  changed <- without(names[!vapply(names, is_same, NA)], "device")
  if (length(changed) == 0L) return()
  # No result depends on how things are shown, but a snapshot holds that too.
  add(flow, if (all(grepl("^(repr|jupyter)[.]", changed))) "perhaps" else "mutated", "*")
}

setter_pattern <- "^(set(?!Names|_names)[_.A-Z]|register|plan$)|[._](set|options)$"

# As knitr::opts_chunk$set(), or a package's function that is named so and is given no global.
is_setter <- function(call, first) {
  target <- call[[1L]]
  if (is_call_to(target, "$")) {
    return(identical(target[[3L]], quote(set)) && !is_global(c(root_name(target), "set")[[1L]]))
  }
  name <- function_name(call)
  if (!grepl(setter_pattern, name, perl = TRUE)) return(FALSE)
  !name %in% c(names(effects), table_setters) && !any(vapply(c(name, first), is_global, NA))
}

# For a call whose value is not kept.
note_whole_call <- function(flow, call) {
  first <- if (length(call) > 1L && is.symbol(call[[2L]])) as.character(call[[2L]])
  first <- first[nzchar(first)]
  if (function_name(call) == "forget") add(flow, "forgotten", first)
  if (!is_setter(call, first)) return()
  add(flow, "mutated", "*")
  is_of_s4 <- exists(function_name(call), asNamespace("methods"), inherits = FALSE)
  if (!is_of_s4) note_unsaved_setup(deparse(call[[1L]])[[1L]])
}

# Snapshots do not hold what these functions set up, and say so when they are loaded.
unsaved_setters <- c(
  "setHook", "dyn.load", "conflict_prefer", "conflicts_prefer", "update_geom_defaults"
)

note_unsaved_setup <- function(functions) {
  add(memory, "unsaved_setup", sprintf("what %s() set up", functions))
}

# Any cell may write to a device or a sink that an earlier one left open.
note_open <- function(flow, name, was_open, is_open) {
  if (was_open) add(flow, "mutated", name) else if (is_open) add(flow, "defined", name)
}

note_packages <- function(flow, before, after) {
  if (identical(after, origin$search) && is.null(flow$attached)) return()
  named <- paste0("package:", flow$attached)
  again <- among(named, before)
  masked <- again[vapply(again, is_masked, NA, without(before, named), before)]
  add(flow, "used", sprintf("<%s>", masked))
  attached <- c(without(after, before), without(among(named, after), masked))
  attached <- attached[startsWith(attached, "package:")]
  add(flow, "defined", sprintf("<%s>", attached))
  add(flow, "imported", sprintf("<%s>", attached))
  wanted <- c(flow$read, flow$called)
  for (entry in without(before[before %in% after], c(origin$search, attached))) {
    provides <- any(vapply(wanted, exists, NA, as.environment(entry), inherits = FALSE))
    if (provides || entry %in% paste0("package:", flow$classes)) {
      add(flow, "used", sprintf("<%s>", entry))
    }
  }
}

# library() leaves an attached package where it is, so a replay must first attach it where it was.
is_masked <- function(entry, others, search) {
  ahead <- among(search[seq_len(match(entry, search))][-1L], others)
  offered <- function(entry) names(as.environment(entry))
  any(ls(entry) %in% unlist(lapply(ahead, offered)))
}

# ggplot2 keeps the font sizes that it measured on one device for all later ones of that kind, so a
# plot that was merely shown would shift the pixels of one that a later cell saves.
forget_font_metrics <- function() {
  cache <- asNamespace("ggplot2")$descent_cache
  if (is.environment(cache)) rm(list = names(cache), envir = cache)
}

note_ggplot <- function(flow) {
  forget_font_metrics()
  plotted <- has_new_plot(flow)
  if (plotted) add(flow, "defined", "<last plot>")
  if (plotted || "ggplot" %in% flow$classes || "ggsave" %in% flow$effects) {
    add(flow, "used", "<theme>")
  }
  if ("theme" %in% effect_kinds(flow$effects)) add(flow, "mutated", "<theme>")
}
