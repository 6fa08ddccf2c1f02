# The layers of panels that hold `points`, a `curve` and its `bands`, or a `surface` and the
# `sites` of the rows on it.

#' Draw panels of data and fits
#' @param scene (list) A scene.
#' @param panels (list) Panels.
#' @param y_label (string) The title of vertical axes that differ.
#' @noRd
draw_panels <- function(scene, panels, y_label) {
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
  panel_plot(panels, y_label) + maps +
    band_layers(stack_panels(panels, "bands"), fill, scene$level) +
    point_layer(stack_panels(panels, "points"), colour) +
    curve_layer(curve, colour) +
    (if (!is.null(colour)) level_scale(levels, legend, c("colour", if (!is.null(fill)) "fill"))) +
    (if (any(scene$doubted)) doubt_scale()) +
    if (is.null(maps)) legend_below(!is.null(colour))
}

#' The theme that puts legends under the plot, where they leave the panels their width
#' @param stacked (flag) One above the other?
#' @noRd
legend_below <- function(stacked) {
  ggplot2::theme(
    legend.position = "bottom", legend.box = if (stacked) "vertical" else "horizontal",
    legend.margin = ggplot2::margin(), legend.spacing.y = ggplot2::unit(2, "pt")
  )
}

#' Put the name of its factor before each level of a panel
#' @param panel (list) A panel.
#' @noRd
qualify_levels <- function(panel) {
  parts <- names(Filter(length, panel[c("points", "curve", "bands")]))
  for (part in if (!is.null(panel$legend)) parts) {
    levels(panel[[part]]$level) <- paste0(panel$legend, ": ", levels(panel[[part]]$level))
  }
  panel
}

#' The layer of the data, smaller and fainter the more rows there are
#' @param points (data frame or `NULL`) From `scene_points()`, with `panel`.
#' @param colour (string or `NULL`) The column that colours them.
#' @param ink (string) Their colour otherwise.
#' @noRd
point_layer <- function(points, colour = NULL, ink = "grey20") {
  if (is.null(points)) {
    return(NULL)
  }
  crowd <- findInterval(max(table(points$panel)), c(300, 2000)) + 1
  shape <- if (any(points$doubted)) "doubted"
  style <- list(size = c(1.3, 0.9, 0.6)[[crowd]], alpha = c(0.7, 0.45, 0.3)[[crowd]])
  if (is.null(colour)) style$colour <- ink
  if (is.null(shape)) style$shape <- 16
  mapping <- map_columns(x = "x", y = "y", colour = colour, shape = shape)
  rlang::exec(ggplot2::geom_point, mapping, points, !!!style)
}

#' The scale that marks down-weighted rows
#' @noRd
doubt_scale <- function() {
  ggplot2::scale_shape_manual(
    NULL,
    values = c("FALSE" = 16, "TRUE" = 4), breaks = "TRUE", labels = "down-weighted",
    guide = ggplot2::guide_legend(order = 3, override.aes = list(size = 2, alpha = 1))
  )
}

#' The layer of the curves
#' @param curve (data frame or `NULL`) `x`, `y`, `level` and `piece`.
#' @param colour (string or `NULL`) The column that colours them.
#' @noRd
curve_layer <- function(curve, colour = NULL) {
  style <- c(list(linewidth = 0.7), if (is.null(colour)) list(colour = plot_colours[[1]]))
  mapping <- map_columns(x = "x", y = "y", group = "piece", colour = colour)
  if (!is.null(curve)) rlang::exec(ggplot2::geom_line, mapping, curve, !!!style)
}

#' The layer and the legend of the bands
#' @param bands (data frame or `NULL`) As a curve, with `band`, `lower` and `upper`.
#' @param fill (string or `NULL`) The column that colours them.
#' @param level (number) Their coverage.
#' @noRd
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
      values = c(confidence = 0.3, prediction = 0.12), guide = ggplot2::guide_legend(order = 2)
    )
  )
}

#' The layers and the scale of the maps, or `NULL` if there are none
#' @param panels (list) Panels.
#' @noRd
map_layers <- function(panels) {
  name <- unique(unlist(lapply(panels, `[[`, "fill")))
  if (length(name) == 0) {
    return(NULL)
  }
  if (length(name) > 1) {
    name <- "Standard deviations from the mean"
    panels <- lapply(panels, standardise_map)
  }
  surface <- stack_panels(panels, "surface")
  ends <- range(surface$z, na.rm = TRUE)
  flat <- diff(ends) <= 1e-9 * max(abs(ends))
  breaks <- pretty(ends + flat * c(-1, 1) * max(abs(ends), 1), 8)
  mapping <- ggplot2::aes(
    .data$x, .data$y,
    z = .data$z, fill = ggplot2::after_stat(.data$level_mid)
  )
  list(
    ggplot2::geom_contour_filled(mapping, surface, breaks = breaks, na.rm = TRUE),
    point_layer(stack_panels(panels, "sites"), ink = "black"),
    ggplot2::scale_fill_viridis_b(
      paste(strwrap(name, 16), collapse = "\n"),
      begin = 0.15, breaks = breaks[-c(1, length(breaks))], limits = range(breaks)
    )
  )
}

#' Put a map in units that those of other responses can share
#' @param panel (list) A panel.
#' @noRd
standardise_map <- function(panel) {
  if (!is.null(panel$surface)) {
    spread <- max(stats::sd(panel$observed), 1e-300)
    panel$surface$z <- (panel$surface$z - mean(panel$observed)) / spread
  }
  panel
}
