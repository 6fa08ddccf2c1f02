# Letting the smoothness of adaptive curves follow their partial residuals: see phi-adaptive.R.

# Refuse a lambda for a curve that has a penalty at each knot.
check_adaptable <- function(term, control) {
  if (!is.na(control$lambda[[term$id]])) {
    fail(
      "argument", "An adaptive {.code {term$label}} cannot be combined with a given {.arg lambda}.",
      i = "Drop one of the two."
    )
  }
}

# Give a model's splines the smoothness and the knots that they need.
adapt_splines <- function(source, state, control) {
  # Serial noise that was found has already beaten an adaptive curve.
  beaten <- isTRUE(control$seek_serial) && !is.null(source$rows$serial)
  adaptive <- which(with_trait(state$terms, "adaptive") & !beaten)
  for (t in adaptive) {
    check_adaptable(state$terms[[t]], control)
    state <- adapt_curve(source, state, control, t)
  }
  state <- refine_knots(source, state, control)
  # The other terms, or serial noise, took some of what the curve could not yet fit.
  beside <- length(state$terms) > 1 || plain_count(source) > 1 || !is.null(source$rows$serial)
  for (t in if (beside) adaptive) state <- adapt_curve(source, state, control, t)
  state
}

# Adapt one curve to what the rest of a model leaves.
adapt_curve <- function(source, state, control, t) {
  term <- state$terms[[t]]
  tick(paste("adapting", term$label))
  working <- working_source(source, state, control)
  curves <- lapply(seq_along(state$best), function(r) partial_curves(working, state$best, r, term))
  curves <- do.call(c, curves)
  variance <- if (!is.null(working$variance)) 1
  if (!is.null(source$rows$serial)) variance <- long_run_variance(curves)
  basis <- adapt_smooth(
    term$basis, curves, variance, function(size) has_room(source, state$terms, t, size)
  )
  if (is.null(basis)) {
    return(state)
  }
  state$terms[[t]] <- with_centred_basis(term, basis, source)
  state$lambda[t, ] <- 1
  search_knots(source, state, control, list())
}

# A term's partial residuals in response `r`, in units of its noise: for each curve its `x`, `y` and
# any `weights`, and under serial noise the `residual` that the whole fit leaves.
partial_curves <- function(source, posteriors, r, term) {
  rows <- source$rows
  posterior <- c(posteriors[[r]], weight = 1)
  noise <- max(posterior$sigma, exact_noise * source$scale[[r]], na.rm = TRUE)
  unit <- sqrt(source$variance %||% noise^2)
  left <- function() (response_column(rows, r) - evaluate_model(list(posterior), rows)$mean) / unit
  curve <- list(x = c(term_input(term, rows)), weights = rows$weights)
  curve$residual <- if (!is.null(rows$serial)) left() * sqrt(rows$weights %||% 1)
  posterior$coefficients[posterior$owner == term$id] <- 0
  curve$y <- left()
  multiplier <- rows$multipliers[[term$id]]
  if (is.null(c(multiplier, term$by))) {
    return(list(curve))
  }
  multiplier <- rep_len(multiplier %||% 1, rows$n)
  curve[c("y", "weights")] <- list(curve$y / multiplier, (rows$weights %||% 1) * multiplier^2)
  split_curve(curve, which(multiplier != 0), rows$by[[term$id]])
}

# A step of more than this many times the median one is the signal's. Noise makes 1 in 1,300 so.
signal_step <- 5

# The variance of independent noise that would blur a stretch of some curves as much as their own,
# taken to be AR(1) along the input. Steps over one and two rows give its correlation whatever the
# fit has missed (Chakar, Lebarbier, Levy-Leduc and Robin, Bernoulli 23, 2017).
long_run_variance <- function(curves) {
  steps <- unlist(lapply(curves, function(curve) c(diff(curve$residual[order(curve$x)]), NA)))
  steps[abs(steps) > signal_step * stats::median(abs(steps), na.rm = TRUE)] <- NA
  rho <- 2 * stats::cor(steps[-1], steps[-length(steps)], use = "na.or.complete") + 1
  rho <- min(max(rho, 0, na.rm = TRUE), 1 - 1 / sqrt(length(steps)))
  max(mean(steps^2, na.rm = TRUE) / 2 * (1 + rho) / (1 - rho)^2, exact_noise^2, na.rm = TRUE)
}

# The `used` rows of a curve, for each level of any factor.
split_curve <- function(curve, used, by) {
  levels <- split(used, by[used] %||% 1, drop = TRUE)
  # A level needs more values than its line takes.
  levels <- Filter(function(own) length(unique(curve$x[own])) > 2, levels)
  lapply(levels, function(own) lapply(curve, `[`, own))
}
