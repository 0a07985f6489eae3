# Dataflow through state that no variable names, reported under names in angle brackets.

hidden_state <- function() {
  list(
    search = search(),
    drawing = sum(nzchar(unlist(baseenv()$.Devices))) > 1L,
    sinking = sink.number() > 0L,
    last_plot = if (isNamespaceLoaded("ggplot2")) ggplot2::last_plot()
  )
}

# After each top-level expression.
note_randomness <- function(flow) {
  if (isTRUE(flow$seeds_first)) {
    memory$seeded <- TRUE
    return(add(flow, "defined", "<random>"))
  }
  if (identical(flow$seed, globalenv()$.Random.seed)) return()
  if ("set.seed" %in% flow$effects) memory$seeded <- TRUE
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
  if (isNamespaceLoaded("ggplot2")) note_ggplot(flow, before$last_plot, after$last_plot)
}

# Any cell may write to a device or a sink that an earlier one left open.
note_open <- function(flow, name, was_open, is_open) {
  if (was_open) add(flow, "mutated", name) else if (is_open) add(flow, "defined", name)
}

note_packages <- function(flow, before, after) {
  if (is.null(memory$default_search)) memory$default_search <- before
  if (identical(after, memory$default_search) && is.null(flow$attached)) return()
  named <- paste0("package:", flow$attached)
  attached <- c(without(after, before), named[named %in% after])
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

note_ggplot <- function(flow, before, after) {
  kinds <- effect_kinds(flow$effects)
  replaced <- .Call(native$address, before) != .Call(native$address, after)
  if (replaced) add(flow, "defined", "<last plot>")
  if ("last plot" %in% kinds && (!replaced || "last_plot" %in% flow$effects)) {
    add(flow, "used", "<last plot>")
  }
  if (replaced || "ggplot" %in% flow$classes || "ggsave" %in% flow$called) {
    add(flow, "used", "<theme>")
  }
  if ("theme" %in% kinds) add(flow, "mutated", "<theme>")
}
