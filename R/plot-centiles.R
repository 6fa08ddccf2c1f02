# Centile charts: curves of the quantiles of a new observation.

# Those of growth charts, besides the median, which is the fit's own curve under skewed noise.
usual_centiles <- c(0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)

# The probabilities whose quantiles a plot of the fit is to draw, or `NULL`.
plotted_centiles <- function(fit, p, bands) {
  if (!is.null(p)) {
    check_distribution(fit, "Centiles")
    return(sort(unique(check_numbers(p, "p", "between 0 and 1", function(x) x > 0 & x < 1))))
  }
  if (!is.null(fit$noise[["skew"]]) && "prediction" %in% bands) usual_centiles
}

# Refuse centiles that the user asked for, and that no panel can show.
check_centiles <- function(scene, panels) {
  if (scene$asked && all(lengths(lapply(panels, `[[`, "centiles")) == 0)) {
    fail(
      "plot", "Centiles can be drawn only for a whole model of one numeric input, and no offset.",
      i = "Use {.code predict(type = \"quantile\")}."
    )
  }
}

# A chart for each level of a view.
centile_panels <- function(scene, view, subject) {
  collect_panels(seq_along(view$groups), function(i) {
    own <- replace(view, "groups", list(view$groups[i]))
    panel <- curve_panel(scene, own, subject)
    panel$points <- panel$points[scene$shown %in% own$groups[[1]], ]
    for (part in intersect(c("points", "curve", "bands"), names(Filter(NROW, panel)))) {
      panel[[part]]$level <- factor(NA)
    }
    title <- if (length(view$by) > 0) paste0(toString(view$by), ": ", names(own$groups))
    list(replace(panel, c("title", "legend"), list(title, NULL)))
  })
}

# The curves of some centiles, as one table.
stack_centiles <- function(curve, values, p) {
  do.call(rbind, Map(function(y, label) {
    data.frame(x = curve$x, y = y, label = label, piece = paste(label, curve$piece))
  }, values, names(stats::quantile(0, p))))
}

# The layers of the centiles' curves, each named at its right end.
centile_layers <- function(centiles) {
  if (is.null(centiles)) {
    return(NULL)
  }
  ends <- centiles[!duplicated(centiles[c("panel", "label")], fromLast = TRUE), ]
  starts <- centiles$x[match(ends$panel, centiles$panel)]
  room <- replace(ends, "x", list(ends$x + 0.05 * (ends$x - starts)))
  list(
    ggplot2::geom_line(
      map_columns(x = "x", y = "y", group = "piece"), centiles,
      colour = plot_colours[[2]], linewidth = 0.45
    ),
    ggplot2::geom_text(
      map_columns(x = "x", y = "y", label = "label"), ends,
      colour = plot_colours[[2]], size = 2.8, hjust = -0.15, check_overlap = TRUE
    ),
    ggplot2::geom_blank(map_columns(x = "x", y = "y"), room)
  )
}
