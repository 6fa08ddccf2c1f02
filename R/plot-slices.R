# A subject, evaluated over a view: steps for levels, curves for one variable, a map for two, and
# a row of maps for three.

# The panels of a subject.
view_panels <- function(scene, view, subject) {
  of_levels <- if (length(view$groups) > most_levels) sorted_panel else step_panel
  switch(length(view$along) + 1,
    list(of_levels(scene, view, subject)),
    if (is.null(subject$p)) {
      list(curve_panel(scene, view, subject))
    } else {
      centile_panels(scene, view, subject)
    },
    collect_panels(seq_along(view$groups), function(i) list(map_panel(scene, view, subject, i))),
    collect_panels(seq_along(view$groups), function(i) slice_panels(scene, view, subject, i))
  )
}

# The `curve` and the `bands` of a subject at the rows of a frame.
trace_subject <- function(subject, frame, places) {
  values <- subject$evaluate(frame, subject$bands)
  curve <- data.frame(places[frame$row_names, ], y = values$y)
  bands <- do.call(rbind, lapply(subject$bands, function(band) {
    limits <- data.frame(
      curve, band = band, lower = values[[band]][[1]], upper = values[[band]][[2]]
    )
    limits[!is.na(limits$lower + limits$upper), ]
  }))
  list(
    y = new_axis(subject$label), curve = curve, bands = bands, notes = subject$notes,
    centiles = if (!is.null(subject$p)) stack_centiles(curve, values$centiles(), subject$p)
  )
}

# A panel with a short step for each level.
step_panel <- function(scene, view, subject) {
  levels <- names(view$groups)
  piece <- rep(seq_along(levels), each = 2)
  frame <- moved_frame(scene, view, vapply(view$groups, `[[`, 0, 1)[piece], list())
  places <- data.frame(x = piece + c(-0.35, 0.35), level = factor(NA), piece = piece)
  spread <- (seq_along(scene$shown) * sqrt(2)) %% 1 - 0.5
  x <- match(view$level[scene$shown], levels) + 0.5 * spread
  c(trace_subject(subject, frame, places), list(
    x = level_axis(toString(view$by), levels), points = scene_points(scene, x, subject$observed),
    optional = "points"
  ))
}

# A panel with an interval for each of many levels.
sorted_panel <- function(scene, view, subject) {
  frame <- moved_frame(scene, view, vapply(view$groups, `[[`, 0, 1), list())
  values <- subject$evaluate(frame, intersect(subject$bands, "confidence"))
  limits <- values$confidence %||% list(values$y, values$y)
  half <- (limits[[2]] - limits[[1]]) / 2
  ranked_panel(
    values$y, half, names(view$groups), subject$label, toString(view$by), limits[[1]] + half
  )
}

# More intervals than this merge into one shape.
most_intervals <- 1000

# A panel of estimates and intervals, the largest at the top.
ranked_panel <- function(estimates, half, levels, label, name, middle = estimates) {
  kept <- thin(order(estimates), most_intervals)
  named <- thin(seq_along(kept), 50)
  list(
    x = new_axis(label), y = new_axis(name, named, levels[kept][named]),
    estimates = data.frame(
      x = estimates[kept], y = seq_along(kept), half = half[kept], middle = middle[kept]
    ),
    notes = shown_note(length(kept), length(levels), paste("levels of", name))
  )
}

# More curves than this merge into one shape.
most_curves <- 100

# A panel with a curve for each level, over the range that the level's rows cover. The levels of a
# `random` subject, and those that are too many to tell apart, take no place in the legend.
curve_panel <- function(scene, view, subject) {
  count <- length(view$groups)
  view$groups <- view$groups[scatter_rows(count, most_curves)]
  if (isTRUE(subject$random) || count > most_levels) view$level <- NULL
  name <- view$along
  x <- scene_values(scene, name, scene$shown)
  axis <- scene_axis(scene, name)
  grids <- lapply(view$groups, function(rows) {
    values <- if (is.null(view$period)) scene_values(scene, name, rows) else c(0, view$period)
    curve_places(scene, name, values)
  })
  if (count > most_levels) {
    note <- shown_note(length(grids), count, paste("levels of", toString(view$by))) %||%
      paste0("There is a curve for each ", toString(view$by), ", and no room for bands.")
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
  panel <- trace_subject(subject, frame, places)
  # Thin lines leave room to see the others.
  if (count > most_levels) names(panel)[names(panel) == "curve"] <- "strands"
  c(panel, list(
    x = axis, points = scene_points(scene, x, subject$observed, level(scene$shown)),
    optional = "rug",
    legend = if (!is.null(view$level)) toString(view$by)
  ))
}
