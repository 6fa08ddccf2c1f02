# The layers of panels that hold `points` or a `rug`, a `curve` and its `bands`, the `strands` of
# many levels, `estimates` of levels, `bars` between `limits`, or a map: see plot-map.R.

# Draw panels of data and fits.
draw_panels <- function(scene, panels, y_label) {
  # Rows of maps go first, where no other panel breaks them.
  sliced <- are_slices(panels)
  panels <- panels[order(!sliced)]
  panels[[1]]$notes <- c(scene$note, panels[[1]]$notes)
  legends <- unique(unlist(lapply(panels, `[[`, "legend")))
  if (length(legends) > 1) panels <- lapply(panels, qualify_levels)
  curve <- stack_panels(panels, "curve")
  levels <- levels(curve$level)
  colour <- if (length(levels) > 0) "level"
  maps <- map_layers(panels)
  # A map takes the scale of fills, and leaves the bands one colour.
  fill <- if (is.null(maps)) colour
  legend <- if (length(legends) == 1) legends
  points <- stack_panels(panels, "points")
  panel_plot(panels, y_label) + maps + reference_layers(panels) +
    band_layers(stack_panels(panels, "bands"), fill, scene$level) +
    point_layer(points, colour) + rug_layer(stack_panels(panels, "rug"), colour) +
    centile_layers(stack_panels(panels, "centiles")) +
    curve_layer(stack_panels(panels, "strands"), linewidth = 0.3, alpha = 0.6) +
    curve_layer(curve, colour) + level_layer(stack_panels(panels, "estimates")) +
    (if (!is.null(colour)) level_scale(levels, legend, c("colour", if (!is.null(fill)) "fill"))) +
    (if (any(points$doubted)) doubt_scale()) +
    (if (any(sliced)) ggplot2::theme(aspect.ratio = 1)) +
    if (is.null(maps)) legend_below(!is.null(colour))
}

# The theme that puts legends under the plot, where they leave the panels their width.
legend_below <- function(stacked) {
  ggplot2::theme(
    legend.position = "bottom", legend.box = if (stacked) "vertical" else "horizontal",
    legend.margin = ggplot2::margin(), legend.spacing.y = ggplot2::unit(2, "pt")
  )
}

# Put the name of its factor before each level of a panel.
qualify_levels <- function(panel) {
  parts <- names(Filter(length, panel[c("points", "rug", "curve", "bands")]))
  for (part in if (!is.null(panel$legend)) parts) {
    levels(panel[[part]]$level) <- paste0(panel$legend, ": ", levels(panel[[part]]$level))
  }
  panel
}

# The layer of the data, smaller and fainter the more rows there are, or in `small` panels.
point_layer <- function(points, colour = NULL, ink = "grey20", small = FALSE) {
  if (is.null(points)) {
    return(NULL)
  }
  crowd <- if (small) 3 else findInterval(max(table(points$panel)), c(300, 2000)) + 1
  shape <- if (any(points$doubted)) "doubted"
  style <- list(size = c(1.3, 0.9, 0.6)[[crowd]], alpha = c(0.7, 0.45, 0.3)[[crowd]])
  if (is.null(colour)) style$colour <- ink
  if (is.null(shape)) style$shape <- 16
  mapping <- map_columns(x = "x", y = "y", colour = colour, shape = shape)
  rlang::exec(ggplot2::geom_point, mapping, points, !!!style)
}

# The layer of ticks that show where the rows are.
rug_layer <- function(rug, colour) {
  style <- list(alpha = 0.4, linewidth = 0.3, length = ggplot2::unit(4, "pt"), show.legend = FALSE)
  mapping <- map_columns(x = "x", colour = colour)
  if (!is.null(rug)) rlang::exec(ggplot2::geom_rug, mapping, unique(rug), !!!style)
}

# The layer of levels' estimates, with horizontal intervals.
level_layer <- function(estimates) {
  if (is.null(estimates)) {
    return(NULL)
  }
  estimates$middle <- estimates$middle %||% estimates$x
  crowd <- findInterval(max(estimates$y), c(40, 150)) + 1
  ggplot2::geom_pointrange(
    ggplot2::aes(
      .data$x, .data$y,
      xmin = .data$middle - .data$half, xmax = .data$middle + .data$half
    ),
    estimates,
    colour = plot_colours[[1]], size = c(0.15, 0.03, 0)[[crowd]], stroke = 0.6,
    linewidth = c(0.5, 0.3, 0.1)[[crowd]], orientation = "y", na.rm = TRUE
  )
}

# The layers of bars from zero, and of the lines that panels are read against.
reference_layers <- function(panels) {
  line <- function(part, type) {
    data <- stack_panels(panels, part)
    mapping <- map_columns(yintercept = "y")
    if (!is.null(data)) ggplot2::geom_hline(mapping, data, colour = "grey50", linetype = type)
  }
  bars <- stack_panels(panels, "bars")
  mapping <- ggplot2::aes(.data$x, .data$y, xend = .data$x, yend = 0)
  list(
    line("zero", "solid"), line("limits", "dashed"),
    if (!is.null(bars)) {
      ggplot2::geom_segment(mapping, bars, colour = plot_colours[[1]], linewidth = 0.9)
    }
  )
}

# The scale that marks down-weighted rows.
doubt_scale <- function() {
  ggplot2::scale_shape_manual(
    NULL,
    values = c("FALSE" = 16, "TRUE" = 4), breaks = "TRUE", labels = "down-weighted",
    guide = ggplot2::guide_legend(order = 3, override.aes = list(size = 2, alpha = 1))
  )
}

# The layer of the curves.
curve_layer <- function(curve, colour = NULL, linewidth = 0.7, ...) {
  style <- c(
    list(linewidth = linewidth, ...), if (is.null(colour)) list(colour = plot_colours[[1]])
  )
  mapping <- map_columns(x = "x", y = "y", group = "piece", colour = colour)
  if (!is.null(curve)) rlang::exec(ggplot2::geom_line, mapping, curve, !!!style)
}

# The layer and the legend of the bands.
band_layers <- function(bands, fill, level) {
  if (is.null(bands)) {
    return(NULL)
  }
  bands$piece <- paste(bands$band, bands$piece)
  mapping <- map_columns(
    x = "x", ymin = "lower", ymax = "upper", group = "piece", alpha = "band", fill = fill
  )
  style <- if (is.null(fill)) list(fill = plot_colours[[1]])
  list(
    rlang::exec(ggplot2::geom_ribbon, mapping, bands, !!!style),
    ggplot2::scale_alpha_manual(
      paste0(format(100 * level), "% band"),
      values = c(confidence = 0.3, simultaneous = 0.3, prediction = 0.12),
      guide = ggplot2::guide_legend(order = 2)
    )
  )
}
