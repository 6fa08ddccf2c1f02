# Maps of a function of two variables. Their panels hold the `surface`, the `middle` and the name of
# its `fill`, the `spread` of what it is compared with, any standard `errors`, and the rows'
# `sites`. One of a row of maps has the number of its `slices`.

# A map is blank further than this share of its axes from every row.
mapped_reach <- 0.1

# The places along each axis for a surface, and for its standard errors, which cost far more.
mapped_places <- c(surface = 91, errors = 31)

# Blue and red of ColorBrewer's RdBu, which stay apart under colour blindness.
map_colours <- c(low = "#2166AC", mid = "#F7F7F7", high = "#B2182B")

# The row of maps of one level, of three variables.
slice_panels <- function(scene, view, subject, i) {
  name <- sliced_input(scene$fit$frame$columns[view$along])
  rows <- view$groups[[i]]
  times <- slice_times(scene_values(scene, name))
  nearest <- findInterval(scene_values(scene, name, rows), times[-1] - diff(times) / 2) + 1
  view$along <- setdiff(view$along, name)
  labels <- restore_type(times, prototype(scene$fit$frame$columns[[name]]))
  lapply(seq_along(times), function(j) {
    held <- stats::setNames(list(times[[j]]), name)
    panel <- map_panel(scene, view, subject, i, held, rows[nearest == j])
    panel$notes <- paste0("Each map has the rows that are nearest to it in ", name, ".")
    as_slice(panel, name, labels, j)
  })
}

# A map as the one at the jth of some `times`.
as_slice <- function(panel, name, times, j) {
  panel$slices <- min(length(times), most_slices)
  # A small map has room for few ticks.
  panel$x$breaks <- panel$x$breaks %||% pretty(panel$surface$x, 2)
  panel$x$labels <- panel$x$labels %||% tick_labels(panel$x$breaks)
  title_panel(panel, value_title(name, times)[[j]])
}

# Which panels are in a row of maps?
are_slices <- function(panels) vapply(panels, function(panel) !is.null(panel[["slices"]]), NA)

# Titles that tell the values of a variable apart.
value_title <- function(name, values) {
  for (digits in 3:15) {
    text <- if (is.object(values)) format(values) else format(values, digits = digits, trim = TRUE)
    if (!anyDuplicated(text)) break
  }
  paste0(name, ": ", text)
}

# A panel with the map of one level, with any other variable `held`, and the rows that are `marked`.
map_panel <- function(scene, view, subject, i, held = NULL, marked = view$groups[[i]]) {
  names <- stats::setNames(nm = view$along)
  rows <- view$groups[[i]]
  inputs <- function(rows) do.call(cbind, lapply(names, scene_values, scene = scene, rows = rows))
  sites <- inputs(rows[scatter_rows(length(rows), most_points)])
  ends <- vapply(names, function(name) range(scene_values(scene, name)), double(2))
  mapped <- function(count, part, bands) {
    grid <- expand.grid(lapply(names, function(x) seq(ends[1, x], ends[2, x], length.out = count)))
    near <- which(is_near(as.matrix(grid), sites))
    moved <- c(grid[near, ], lapply(held, rep, length(near)))
    frame <- moved_frame(scene, view, rep(rows[[1]], length(near)), moved)
    values <- subject$evaluate(frame, bands)[[part]]
    z <- replace(rep(NA, nrow(grid)), near[frame$row_names], values)
    data.frame(x = grid[[1]], y = grid[[2]], z = z)
  }
  shown <- inputs(scene$shown)
  band <- intersect(subject$bands, "confidence")
  list(
    x = scene_axis(scene, names[[1]]), y = scene_axis(scene, names[[2]]), both_axes = TRUE,
    title = if (length(view$by) > 0) paste0(toString(view$by), ": ", names(view$groups)[[i]]),
    surface = mapped(mapped_places[["surface"]], "y", NULL), fill = subject$label,
    errors = if (length(band) > 0) mapped(mapped_places[["errors"]], "se", band),
    middle = subject$middle, spread = stats::sd(subject$observed),
    sites = scene_points(scene, shown[, 1], shown[, 2])[scene$shown %in% marked, ]
  )
}

# Which places of a map are near some row?
is_near <- function(places, sites) {
  ends <- cpp_ranges(places)
  unit <- function(x) cpp_standardise(x, ends[1, ], pmax(ends[2, ] - ends[1, ], 1e-300))
  sites <- unique(unit(sites))
  # Rows on a coarse grid leave no real gaps between them.
  spacing <- if (nrow(sites) > 1) stats::median(RANN::nn2(sites, k = 2)$nn.dists[, 2]) else 0
  c(RANN::nn2(sites, unit(places), 1)$nn.dists) < max(mapped_reach, 1.5 * spacing)
}

# The layers and the scales of the maps, or `NULL` if there are none.
map_layers <- function(panels) {
  name <- unique(unlist(lapply(panels, `[[`, "fill")))
  if (length(name) == 0) {
    return(NULL)
  }
  if (length(name) > 1) {
    name <- "Standard deviations from the middle"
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
    point_layer(stack_panels(panels, "sites"), ink = "grey25", small = any(are_slices(panels))),
    error_contours(stack_panels(panels, "errors")),
    rlang::exec(
      ggplot2::scale_fill_steps2, paste(strwrap(name, 16), collapse = "\n"), !!!map_colours,
      midpoint = unlist(lapply(panels, `[[`, "middle"))[[1]], labels = tick_labels,
      breaks = breaks[-c(1, length(breaks))], limits = range(breaks),
      guide = ggplot2::guide_coloursteps(order = 1)
    ),
    ggplot2::theme(panel.grid.major = ggplot2::element_blank())
  )
}

# The contours of maps' standard errors, and their legend.
error_contours <- function(errors) {
  known <- errors$z[is.finite(errors$z)]
  if (length(known) == 0 || diff(range(known)) <= 0.05 * max(known)) {
    return(NULL)
  }
  breaks <- unique(signif(stats::quantile(known, c(0.3, 0.65, 0.9), names = FALSE), 2))
  spans <- tapply(errors$z, errors$panel, function(z) {
    any(breaks > min(z, Inf, na.rm = TRUE) & breaks < max(z, -Inf, na.rm = TRUE))
  })
  mapping <- ggplot2::aes(
    .data$x, .data$y,
    z = .data$z, linetype = factor(ggplot2::after_stat(.data$level))
  )
  list(
    ggplot2::geom_contour(
      mapping, errors[which(spans[errors$panel]), ],
      breaks = breaks, colour = "black", linewidth = 0.35, na.rm = TRUE
    ),
    ggplot2::scale_linetype_manual(
      "Standard error",
      values = c("solid", "dashed", "dotted"), labels = function(x) tick_labels(as.double(x))
    )
  )
}

# Put a map in units that others can share.
standardise_map <- function(panel) {
  if (is.null(panel$surface)) {
    return(panel)
  }
  spread <- panel$spread
  if (!isTRUE(spread > 0)) spread <- max(stats::sd(panel$surface$z, TRUE), 1e-300)
  panel$surface$z <- (panel$surface$z - panel$middle) / spread
  if (!is.null(panel$errors)) panel$errors$z <- panel$errors$z / spread
  replace(panel, "middle", 0)
}
