# Letting the smoothness of adaptive curves follow their partial residuals: see phi-adaptive.R.

#' Refuse a model in which a curve cannot adapt
#' @inheritParams tune_model
#' @param term (list) The curve.
#' @noRd
check_adaptable <- function(source, term, control) {
  obstacles <- c(
    if (!is.na(control$lambda[[term$id]])) "a given `lambda`",
    if (length(source$scale) > 1) "several responses",
    if (!is.null(source$rows$serial)) "`correlation`"
  )
  if (length(obstacles) > 0) {
    fail(
      "argument", "An adaptive {.code {term$label}} cannot be combined with {obstacles}.",
      i = "Drop one of the two."
    )
  }
}

#' Give a model's splines the smoothness and the knots that they need
#' @inheritParams refine_knots
#' @noRd
adapt_splines <- function(source, state, control) {
  # Serial noise that was found has already beaten an adaptive curve.
  beaten <- isTRUE(control$seek_serial) && !is.null(source$rows$serial)
  adaptive <- which(with_trait(state$terms, "adaptive") & !beaten)
  for (t in adaptive) {
    check_adaptable(source, state$terms[[t]], control)
    state <- adapt_curve(source, state, control, t)
  }
  state <- refine_knots(source, state, control)
  # The other terms took some of what the curve could not yet fit.
  beside <- length(state$terms) > 1 || plain_count(source) > 1
  for (t in if (beside) adaptive) state <- adapt_curve(source, state, control, t)
  state
}

#' Adapt one curve to what the rest of a model leaves
#' @inheritParams refine_knots
#' @param t (number) Its place.
#' @noRd
adapt_curve <- function(source, state, control, t) {
  term <- state$terms[[t]]
  tick(paste("adapting", term$label))
  working <- working_source(source, state, control)
  variance <- if (!is.null(working$variance)) working$variance / working$scale[[1]]^2
  basis <- adapt_smooth(
    term$basis, partial_curves(working, state$best[[1]], term), variance,
    function(size) has_room(source, state$terms, t, size)
  )
  if (is.null(basis)) {
    return(state)
  }
  state$terms[[t]] <- with_centred_basis(term, basis, source)
  state$lambda[t, ] <- 1
  search_knots(source, state, control, list())
}

#' The partial residuals of a term, as `adapt_smooth()` takes them
#' @param source (list) A source in memory.
#' @param posterior (list) A posterior.
#' @param term (list) A curve of it.
#' @noRd
partial_curves <- function(source, posterior, term) {
  rows <- source$rows
  posterior$coefficients[posterior$owner == term$id] <- 0
  rest <- evaluate_model(list(c(posterior, weight = 1)), rows)$mean
  curve <- list(
    x = c(term_input(term, rows)), y = (response_column(rows, 1) - rest) / source$scale[[1]],
    weights = rows$weights
  )
  multiplier <- rows$multipliers[[term$id]]
  if (is.null(c(multiplier, term$by))) {
    return(list(curve))
  }
  multiplier <- rep_len(multiplier %||% 1, rows$n)
  curve[c("y", "weights")] <- list(curve$y / multiplier, (rows$weights %||% 1) * multiplier^2)
  split_curve(curve, which(multiplier != 0), rows$by[[term$id]])
}

# The `used` rows of a curve, for each level of any factor.
split_curve <- function(curve, used, by) {
  levels <- split(used, by[used] %||% 1, drop = TRUE)
  # A level needs more values than its line takes.
  levels <- Filter(function(own) length(unique(curve$x[own])) > 2, levels)
  lapply(levels, function(own) lapply(curve, `[`, own))
}
