score_labels <- c(
  kfold = "K-fold mean squared error", loo = "Leave-one-out mean squared error", gcv = "GCV score",
  reml = "Negative log marginal likelihood", edf = "Effective degrees of freedom"
)

#' Plot a grid of scores
#'
#' `type = "surface"` maps a score over width and lambda, and marks the best pair. Scores far above
#' the best share one colour, so that differences near the minimum are visible. A grid with one
#' width gives a curve against lambda.
#'
#' `type = "fits"` draws the fit at each pair, for a model of one numeric input, with a column for
#' each width and a row for each lambda. If there are more than six widths or lambdas, four of them
#' are shown. The vertical axis covers the data, so an extreme fit can run outside its panel.
#'
#' @param object,x (`basisreg_grid`) The result of [score_grid()], or some of its rows.
#' @param type (string) The type of plot.
#' @param ... Must be empty in `autoplot()`. `plot()` passes them to `autoplot()`.
#' @param score (string or `NULL`) The column to map. The default is `"kfold"` if the grid has it,
#'   and otherwise `"loo"`.
#' @param truth (function or `NULL`) The true curve, as a function of the input. It is drawn in
#'   grey.
#' @inherit autoplot.basisreg return
#' @examples
#' grid <- score_grid(y ~ phi_gauss(x), lecture_data, c(0.1, 0.5, 2.5), lambda = c(0.01, 1))
#' autoplot(grid, score = "reml")
#' autoplot(grid, "fits", truth = function(x) sin(1 + x^2))
#' @export
autoplot.basisreg_grid <- function(object, type = c("surface", "fits"), ..., score = NULL,
                                   truth = NULL) {
  check_dots(...)
  type <- check_choice(type, c("surface", "fits"))
  scores <- intersect(names(score_labels), names(object))
  if (nrow(object) == 0 || length(scores) == 0 || !all(c("width", "lambda") %in% names(object))) {
    fail("plot", "The grid needs rows, a score, and its columns {.var width} and {.var lambda}.")
  }
  score <- check_choice(score %||% scores, scores, "score")
  if (!is.null(truth) && (type != "fits" || !is.function(truth))) {
    fail("argument", "{.arg truth} must be a function, and needs {.code type = \"fits\"}.")
  }
  if (type == "fits") plot_grid_fits(object, truth) else plot_scores(object, score)
}

#' @rdname autoplot.basisreg_grid
#' @export
plot.basisreg_grid <- plot.basisreg

# Map one score of a grid.
plot_scores <- function(grid, score) {
  value <- replace(grid[[score]], !is.finite(grid[[score]]), NA)
  if (all(is.na(value))) fail("plot", "No pair of the grid has a {.var {score}} score.")
  setting <- attr(grid, "origin")$setting %||% "width"
  best <- if (score != "edf") which.min(value)
  note <- if (!is.null(best)) {
    pair <- c(grid$width[[best]], grid$lambda[[best]])
    words <- paste(c(setting, "lambda"), "=", short_numbers(pair))
    paste0("The best is marked: ", toString(words[!is.na(pair)]), ".")
  }
  y <- grid_cells("lambda", grid$lambda)
  if (length(unique(grid$width)) == 1) {
    return(draw_traces(list(list(
      x = y$axis, y = new_axis(score_labels[[score]]), notes = note,
      trace = data.frame(x = y$at, y = value)[!is.na(value), ], chosen = data.frame(x = y$at[best])
    ))))
  }
  x <- grid_cells(setting, grid$width)
  ends <- range(value, na.rm = TRUE)
  rise <- (stats::median(value, na.rm = TRUE) - ends[[1]]) * if (length(value) > 25) 1 else 4
  if (!is.null(best) && rise > 0 && rise < diff(ends)) {
    ends[[2]] <- ends[[1]] + rise
    note <- c(note, paste("Scores above", short_numbers(ends[[2]]), "share one colour."))
  }
  if (anyNA(value)) note <- c(note, "Grey pairs have no score.")
  cells <- data.frame(x = x[-1], y = y[-1], score = value)
  edges <- map_columns(
    xmin = "x.from", xmax = "x.to", ymin = "y.from", ymax = "y.to", fill = "score"
  )
  panel_plot(list(list(x = x$axis, y = y$axis, notes = note))) +
    ggplot2::geom_rect(edges, cells) +
    ggplot2::geom_point(
      map_columns(x = "x.at", y = "y.at"), cells[best, ],
      shape = 21, size = 3, fill = "white", stroke = 1
    ) +
    ggplot2::scale_fill_viridis_c(
      paste(strwrap(score_labels[[score]], 16), collapse = "\n"),
      direction = -1, limits = ends, na.value = "grey85",
      oob = function(x, range, ...) pmin(x, range[[2]])
    ) +
    ggplot2::coord_cartesian(expand = FALSE)
}

# The cells of a grid along one logarithmic axis, with zero one step below the rest. It gives the
# `axis`, and for each pair where its cell is `at`, and runs `from` and `to`.
grid_cells <- function(label, values) {
  distinct <- sort(unique(values))
  at <- log10(distinct)
  if (distinct[[1]] == 0) {
    at[[1]] <- if (length(at) > 2) 2 * at[[2]] - at[[3]] else c(at, 1)[[2]] - 1
  }
  steps <- if (length(at) > 1) diff(at) else 1
  edges <- c(at[[1]] - steps[[1]] / 2, at + c(steps, steps[[length(steps)]])[seq_along(at)] / 2)
  axis <- new_axis(label, at, tick_labels(distinct, FALSE))
  if (length(at) > 10) {
    axis <- log_axis(label, distinct[distinct > 0])
    inside <- axis$breaks >= log10(min(distinct[distinct > 0]))
    axis$breaks <- c(at[distinct == 0], axis$breaks[inside])
    axis$labels <- c(if (distinct[[1]] == 0) "0", axis$labels[inside])
  }
  place <- match(values, distinct)
  list(axis = axis, at = at[place], from = edges[place], to = edges[place + 1])
}

# Draw the fit at each pair of a grid.
plot_grid_fits <- function(grid, truth) {
  origin <- attr(grid, "origin")
  if (is.null(origin)) {
    fail("plot", "This grid has lost its data.", i = "Pick rows with {.code grid[rows, ]}.")
  }
  few <- function(values) {
    values %in% if (length(unique(values)) > 6) thin(sort(unique(values)), 4) else values
  }
  pairs <- unique(data.frame(grid)[few(grid$width) & few(grid$lambda), c("width", "lambda")])
  panels <- Map(pair_panel, pairs$width, pairs$lambda, MoreArgs = list(origin = origin))
  fitted <- !vapply(panels, is.null, NA)
  if (!any(fitted)) fail("plot", "Each pair has more basis functions than rows, and no penalty.")
  first <- panels[fitted][[1]]
  panels[!fitted] <- list(first[c("x", "y", "points")])
  first$notes <- c(
    first$notes, shown_note(nrow(pairs), nrow(grid), "pairs"),
    if (!all(fitted)) "A panel with no curve has more basis functions than rows, and no penalty."
  )
  strip <- function(start, values) {
    factor(values, unique(values), make.unique(paste0(start, short_numbers(unique(values))), " "))
  }
  stack <- function(part) {
    data <- stack_panels(panels, part)
    data$width <- strip(paste(origin$setting, "= "), pairs$width)[data$panel]
    data$lambda <- strip("lambda\n", pairs$lambda)[data$panel]
    data
  }
  levels <- levels(first$curve$level)
  colour <- if (length(levels) > 0) "level"
  ends <- range(first$points$y)
  panel_plot(list(first)) +
    truth_layer(truth, stack_panels(list(first), "curve")$x) +
    point_layer(stack("points"), colour) + curve_layer(stack("curve"), colour) +
    (if (!is.null(colour)) level_scale(levels, first$legend)) +
    ggplot2::facet_grid(if (is.null(origin$setting)) lambda ~ . else lambda ~ width) +
    (if (is.null(first$x$type)) ggplot2::scale_x_continuous(breaks = function(x) pretty(x, 3))) +
    ggplot2::theme(strip.text.y = ggplot2::element_text(angle = 0)) +
    ggplot2::coord_cartesian(ylim = ends + c(-0.1, 0.1) * diff(ends))
}

# The panel of the fit at one pair, or `NULL` if least squares does not determine it.
pair_panel <- function(width, lambda, origin) {
  fit <- tryCatch(
    suppressWarnings(grid_fit(origin, width, lambda), "basisreg_warning"),
    basisreg_error_underdetermined = function(error) NULL
  )
  if (is.null(fit)) {
    return(NULL)
  }
  scene <- new_scene(fit)
  view <- whole_view(scene)
  if (length(view$along) != 1) {
    fail(
      "plot", "{.code type = \"fits\"} needs a model of one numeric input.",
      i = "Use {.code type = \"surface\"}, or plot single fits from {.fn basisreg}."
    )
  }
  replace(curve_panel(scene, view, model_subject(scene, view)), "notes", list(scene$note))
}

# The layer of the true curve, or `NULL` if there is none.
truth_layer <- function(truth, x) {
  if (is.null(truth)) {
    return(NULL)
  }
  y <- explain_errors(truth(x), "argument", "{.arg truth} failed.")
  if (!is.numeric(y) || !length(y) %in% c(1, length(x))) {
    fail("argument", "{.arg truth} must give one number per input, not {describe(y)}.")
  }
  ggplot2::geom_line(
    map_columns(x = "x", y = "y"), data.frame(x = x, y = as.double(y)),
    colour = "grey70", linewidth = 1.3, na.rm = TRUE
  )
}
