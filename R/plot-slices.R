# A subject, evaluated over a view: steps for levels, curves for one variable, maps for two.

#' The panels of a subject
#' @param scene (list) A scene.
#' @param view (list) A view.
#' @param subject (list) A subject.
#' @noRd
view_panels <- function(scene, view, subject) {
  switch(length(view$along) + 1,
    list(step_panel(scene, view, subject)),
    list(curve_panel(scene, view, subject)),
    collect_panels(seq_along(view$groups), function(i) list(map_panel(scene, view, subject, i)))
  )
}

#' The `curve` and the `bands` of a subject at the rows of a frame
#' @param subject (list) A subject.
#' @param frame (list) From `moved_frame()`.
#' @param places (data frame) `x`, `level` and `piece`, for the rows that were moved.
#' @noRd
trace_subject <- function(subject, frame, places) {
  values <- subject$evaluate(frame, subject$bands)
  curve <- data.frame(places[frame$row_names, ], y = values$y)
  bands <- do.call(rbind, lapply(subject$bands, function(band) {
    half <- values[[band]]
    limits <- data.frame(curve, band = band, lower = curve$y - half, upper = curve$y + half)
    limits[is.finite(half), ]
  }))
  list(y = new_axis(subject$label), curve = curve, bands = bands, notes = subject$notes)
}

#' A panel with a short step for each level
#' @inheritParams view_panels
#' @noRd
step_panel <- function(scene, view, subject) {
  levels <- names(view$groups)
  piece <- rep(seq_along(levels), each = 2)
  frame <- moved_frame(scene, view, vapply(view$groups, `[[`, 0, 1)[piece], list())
  places <- data.frame(x = piece + c(-0.35, 0.35), level = factor(NA), piece = piece)
  spread <- (seq_along(scene$shown) * sqrt(2)) %% 1 - 0.5
  x <- match(view$level[scene$shown], levels) + 0.5 * spread
  c(trace_subject(subject, frame, places), list(
    x = level_axis(toString(view$by), levels), points = scene_points(scene, x, subject$observed)
  ))
}

#' A panel with a curve for each level, over the range that the level's rows cover
#' @inheritParams view_panels
#' @noRd
curve_panel <- function(scene, view, subject) {
  name <- view$along
  x <- scene_values(scene, name, scene$shown)
  axis <- scene_axis(scene, name)
  grids <- lapply(view$groups, function(rows) {
    values <- if (is.null(view$period)) scene_values(scene, name, rows) else c(0, view$period)
    curve_places(scene, name, values)
  })
  if (length(grids) > most_levels) {
    note <- paste0("There is a curve for each ", toString(view$by), ", and no room for bands.")
    subject[c("bands", "notes")] <- list(NULL, note)
  }
  if (!is.null(view$period)) {
    x <- x %% view$period
    axis$label <- paste(name, "modulo", format(view$period))
  }
  piece <- rep(seq_along(grids), lengths(grids))
  rows <- vapply(view$groups, `[[`, 0, 1)[piece]
  level <- function(rows) if (is.null(view$level)) factor(NA) else view$level[rows]
  places <- data.frame(x = unlist(grids, use.names = FALSE), level = level(rows), piece = piece)
  frame <- moved_frame(scene, view, rows, stats::setNames(list(places$x), name))
  c(trace_subject(subject, frame, places), list(
    x = axis, points = if (!all(is.na(subject$observed))) {
      scene_points(scene, x, subject$observed, level(scene$shown))
    },
    legend = if (length(view$by) > 0) toString(view$by)
  ))
}

#' A panel with the map of one level, blank where no row is within a fifth of the axes' lengths
#' @inheritParams view_panels
#' @param i (number) The level.
#' @noRd
map_panel <- function(scene, view, subject, i) {
  names <- stats::setNames(nm = view$along)
  rows <- view$groups[[i]]
  ends <- vapply(names, function(name) range(scene_values(scene, name)), double(2))
  grid <- expand.grid(lapply(names, function(name) {
    seq(ends[1, name], ends[2, name], length.out = 101)
  }))
  inputs <- function(rows) do.call(cbind, lapply(names, scene_values, scene = scene, rows = rows))
  unit <- function(x) cpp_standardise(x, ends[1, ], pmax(ends[2, ] - ends[1, ], 1e-300))
  sites <- inputs(rows[scatter_rows(length(rows), most_points)])
  near <- RANN::nn2(unit(sites), unit(as.matrix(grid)), 1)
  near <- which(near$nn.dists < 0.2)
  frame <- moved_frame(scene, view, rep(rows[[1]], length(near)), grid[near, ])
  z <- replace(rep(NA, nrow(grid)), near[frame$row_names], subject$evaluate(frame, NULL)$y)
  shown <- inputs(scene$shown)
  list(
    x = scene_axis(scene, names[[1]]), y = scene_axis(scene, names[[2]]),
    title = if (length(view$by) > 0) paste0(toString(view$by), ": ", names(view$groups)[[i]]),
    surface = data.frame(x = grid[[1]], y = grid[[2]], z = z), fill = subject$label,
    observed = subject$observed,
    sites = scene_points(scene, shown[, 1], shown[, 2])[scene$shown %in% rows, ]
  )
}
