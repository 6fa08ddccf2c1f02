# Plot the basis functions of each term.
plot_basis <- function(scene) {
  terms <- wanted_terms(scene)
  if (length(terms) == 0) {
    fail("plot", "There is no {.code phi_*()} term, so there is no basis to plot.")
  }
  panels <- collect_panels(terms, function(term) basis_panels(scene, term))
  if (length(panels) == 0) {
    cause <- if (has_trait(terms[[1]], "linear")) {
      "its basis functions are the inputs themselves"
    } else {
      "it has no input that is a vector of more than two values, or it has over 100 inputs"
    }
    fail(
      "plot", "The basis of {.code {terms[[1]]$label}} cannot be drawn: {cause}.",
      i = "Try {.code type = \"coefficients\"}, or {.fn model.matrix} for its values."
    )
  }
  mapping <- map_columns(x = "x", y = "y", group = "piece", colour = "shade")
  panel_plot(panels) +
    ggplot2::geom_line(mapping, stack_panels(panels, "curve"), linewidth = 0.5) +
    ggplot2::scale_colour_identity()
}

# The panels of a term's basis: a slice along each of its first inputs.
basis_panels <- function(scene, term) {
  if (has_trait(term, "signal")) {
    at <- unique(signal_grid(term)$at)
    columns <- position_columns(term$basis, at)
    smoothest <- columns[, seq_len(min(ncol(columns), 6)), drop = FALSE]
    note <- "A signal is shown by the smoothest of its functions of position."
    return(list(basis_panel(term, new_axis("at"), at, smoothest, Inf, note)))
  }
  curved <- !has_trait(term, "linear") && !has_trait(term, "empty")
  view <- if (curved) new_view(scene, term$inputs, 100)
  names <- stats::setNames(nm = view$along)
  medians <- lapply(names, function(name) stats::median(scene_values(scene, name)))
  lapply(unname(utils::head(names, 6)), function(name) {
    x <- curve_places(scene, name, scene_values(scene, name))
    values <- replace(lapply(medians, rep, length(x)), name, list(x))
    frame <- moved_frame(scene, view, rep(scene$used[[1]], length(x)), values)
    columns <- basis_values(scene, term, frame)
    # A slice misses most of the functions of several inputs, so it shows those that it cuts best.
    most <- if (length(names) > 1) 20 else 200
    basis_panel(term, scene_axis(scene, name), x[frame$row_names], columns, most, c(
      if (length(names) > 1) "The other inputs of a term are at their medians.",
      if (shows_kernel(term)) "A Gaussian process is shown by its kernel about some of the rows."
    ))
  })
}

# A panel of the functions among some `columns` that vary most along `x`.
basis_panel <- function(term, axis, x, columns, most, notes = NULL) {
  size <- apply(columns, 2, function(column) diff(range(column)))
  kept <- sort(utils::head(order(-size), most))
  piece <- rep(seq_along(kept), each = length(x))
  list(
    title = term$label, x = axis, y = new_axis("Basis function"),
    curve = data.frame(
      x = x, y = c(columns[, kept]), piece = piece, shade = plot_colours[(piece - 1) %% 6 + 1]
    ),
    notes = c(shown_note(length(kept), ncol(columns), paste("functions of", term$label)), notes)
  )
}

shows_kernel <- function(term) term$infinite || is_sited(term)

# The basis of one curve at the rows of a frame.
basis_values <- function(scene, term, frame) {
  x <- term_input(term, mold(scene$fit$blueprints$mean, frame))
  if (!shows_kernel(term)) {
    return(evaluate_basis(term, x))
  }
  training <- term_input(term, scene$rows)
  phi_covariance(term$basis, x, take_rows(training, spread_rows(training, 12)))
}
