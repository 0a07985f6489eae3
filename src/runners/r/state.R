# Dataflow through state that no variable names, reported under names in angle brackets.

hidden_state <- function() {
  list(
    search = search(),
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
  if (isNamespaceLoaded("ggplot2")) note_ggplot(flow)
}

# Any cell may write to a device or a sink that an earlier one left open.
note_open <- function(flow, name, was_open, is_open) {
  if (was_open) add(flow, "mutated", name) else if (is_open) add(flow, "defined", name)
}

note_packages <- function(flow, before, after) {
  if (is.null(memory$default_search)) memory$default_search <- before
  if (identical(after, memory$default_search) && is.null(flow$attached)) return()
  named <- paste0("package:", flow$attached)
  again <- among(named, before)
  masked <- again[vapply(again, is_masked, NA, without(before, named), before)]
  add(flow, "used", sprintf("<%s>", masked))
  attached <- c(without(after, before), without(among(named, after), masked))
  attached <- attached[startsWith(attached, "package:")]
  add(flow, "defined", sprintf("<%s>", attached))
  add(flow, "imported", sprintf("<%s>", attached))
  wanted <- c(flow$read, flow$called)
  for (entry in without(before[before %in% after], c(memory$default_search, attached))) {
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
