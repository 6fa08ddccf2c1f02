# A plot is made of panels. Each is a list of a `title`, axes `x` and `y`, `notes` for the caption,
# and data frames of bare numbers. Panels may have unlike axes: dates beside levels beside logs. One
# whose vertical axis is not the usual quantity has `both_axes` named in its strip.

most_panels <- 16

# An axis.
new_axis <- function(label, breaks = NULL, labels = NULL, type = NULL) {
  list(label = label, breaks = breaks, labels = labels, type = type)
}

# The axis of a numeric variable, a date, a time or a duration.
variable_axis <- function(name, value) {
  if (inherits(value, "difftime")) name <- paste0(name, " (", units(value), ")")
  if (!inherits(value, c("Date", "POSIXct"))) {
    return(new_axis(name))
  }
  ticks <- pretty(range(value), 3)
  new_axis(name, as.double(ticks), attr(ticks, "labels"), prototype(value))
}

# An axis with named places at 1, 2, and so on.
level_axis <- function(label, levels, most = 40) {
  breaks <- seq(1, length(levels), by = ceiling(length(levels) / most))
  new_axis(label, breaks, levels[breaks])
}

# An axis for data that are given as their `log10()`.
log_axis <- function(label, values) {
  ends <- log10(range(values))
  decades <- seq(floor(ends[[1]]), ceiling(ends[[2]]))
  ticks <- if (diff(ends) < 1) {
    pretty(values, 4)
  } else if (diff(ends) < 3) {
    c(outer(if (diff(ends) < 1.7) c(1, 2, 5) else c(1, 3), 10^decades))
  } else {
    10^decades[decades %% ceiling(diff(ends) / 5) == 0]
  }
  ticks <- ticks[ticks > 0]
  new_axis(label, log10(ticks), tick_labels(ticks, FALSE))
}

# Build panels until there are too many to read.
collect_panels <- function(items, build) {
  panels <- list()
  for (item in items) {
    panels <- c(panels, build(item))
    if (length(panels) > most_panels) {
      panels[[1]]$notes <- c(panels[[1]]$notes, paste("Showing the first", most_panels, "panels."))
      return(panels[seq_len(most_panels)])
    }
  }
  panels
}

# The axis that all panels have, or `NULL` if they differ.
common_axis <- function(panels, side) {
  axes <- unique(lapply(panels, `[[`, side))
  if (length(axes) == 1) axes[[1]]
}

# One data frame of all panels, with a column `panel`, and dates restored on a common axis. It gives
# `NULL` if no panel has it.
stack_panels <- function(panels, part) {
  data <- do.call(rbind, lapply(seq_along(panels), function(i) {
    data <- panels[[i]][[part]]
    if (NROW(data) > 0) data.frame(data, panel = factor(i, seq_along(panels)), row.names = NULL)
  }))
  for (side in intersect(c("x", "y"), names(data))) {
    type <- common_axis(panels, side)$type
    if (!is.null(type)) data[[side]] <- restore_type(data[[side]], type)
  }
  data
}

# An empty plot with the facets, axes and caption of some panels. Where the panels' horizontal axes
# differ, the strips go below them and serve as their titles.
panel_plot <- function(panels, y_label = NULL, free_x = FALSE) {
  x <- common_axis(panels, "x")
  y <- common_axis(panels, "y")
  titles <- vapply(panels, function(panel) {
    across <- if (is.null(x)) panel$x$label
    if (is.null(y) && isTRUE(panel$both_axes)) {
      across <- paste0(panel$x$label, " (across),\n", panel$y$label, " (up)")
    }
    paste(unique(c(across, panel$title)), collapse = "\n")
  }, "")
  uncrowded <- ggplot2::guide_axis(check.overlap = TRUE)
  new_plot(unlist(lapply(panels, `[[`, "notes"))) +
    ggplot2::labs(x = x$label, y = y$label %||% y_label) +
    axis_scale(x, ggplot2::scale_x_continuous, has_long_ticks(panels, "x")) +
    axis_scale(y, ggplot2::scale_y_continuous, has_long_ticks(panels, "y")) +
    ggplot2::guides(x = uncrowded, y = uncrowded) +
    if (any(nzchar(titles))) panel_facet(panels, titles, is.null(x), free_x)
}

# The scale of a common axis, or `NULL` where ggplot2's own will do.
axis_scale <- function(axis, scale, long) {
  if (!is.null(axis$type)) {
    NULL
  } else if (!is.null(axis$breaks)) {
    scale(breaks = axis$breaks, labels = axis$labels)
  } else if (long) {
    scale(labels = tick_labels, n.breaks = 4)
  }
}

# Might ggplot2 write a tick of some panel with an exponent? Otherwise its own scale is left, so
# that the user can add another without a message.
has_long_ticks <- function(panels, side) {
  any(vapply(panels, function(panel) {
    columns <- c(side, if (side == "y") c("lower", "upper") else "half")
    frames <- Filter(is.data.frame, panel)
    values <- unlist(lapply(frames, function(x) x[names(x) %in% columns]), use.names = FALSE)
    values <- values[is.finite(values)]
    length(values) > 0 && (max(abs(values)) > 4e4 || diff(range(values)) < 0.01)
  }, NA))
}

# Wrapped facets, each with its own ticks, unless all are in rows of maps.
panel_facet <- function(panels, titles, own_x, free_x) {
  slices <- unlist(lapply(panels, `[[`, "slices"))
  shared <- length(slices) == length(panels)
  wrap <- ggplot2::facet_wrap(
    "panel",
    ncol = slices[1], scales = if (own_x || free_x) "free" else if (shared) "fixed" else "free_y",
    strip.position = if (own_x) "bottom" else "top",
    labeller = ggplot2::as_labeller(stats::setNames(titles, seq_along(titles)))
  )
  ggplot2::ggproto(NULL, wrap, init_scales = function(layout, ...) {
    scales <- wrap$init_scales(layout, ...)
    for (side in Filter(function(side) is.null(common_axis(panels, side)), names(scales))) {
      for (i in seq_len(nrow(layout))) {
        axis <- panels[[as.integer(as.character(layout$panel[[i]]))]][[side]]
        scale <- scales[[side]][[layout[[paste0("SCALE_", toupper(side))]][[i]]]]
        scale$breaks <- axis$breaks %||% scale$breaks
        scale$labels <- abridged(axis$labels, length(panels) > 1) %||% scale$labels
      }
    }
    scales
  })
}

# Longer labels would leave the panels beside them no width.
label_characters <- 21

# The labels of an axis with the middle of long ones left out, if they then still differ.
abridged <- function(labels, crowded) {
  if (!crowded || !is.character(labels)) {
    return(labels)
  }
  ends <- (label_characters - 3) / 2
  short <- sub(sprintf("^(.{%d}).{4,}(.{%d})$", ends, ends), "\\1...\\2", labels)
  ifelse(short %in% short[duplicated(short)], labels, short)
}
