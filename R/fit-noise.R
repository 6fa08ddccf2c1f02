# Reweighting for a model of the noise. Residuals are corrected for their leverage, so that a mean
# that follows the data closely cannot drive the noise to zero. Each fit of the mean is Gaussian, so
# it can use cells, a kernel matrix or serial whitening, which a joint fit with the noise cannot.

# The loop has settled when the log weights move by less than this, as a root mean square.
settled_change <- 1e-3

# A round searches as hard as the last change in the log weights calls for. Shapes, and then
# lambdas, are held after these rounds, so that the loop cannot cycle.
round_efforts <- data.frame(
  effort = c("global", "local", "lambda", "none"), change = c(0.25, 0.03, 0, 0),
  last_round = c(8, 15, 40, Inf)
)

# Floors that keep the log of a squared residual, and a correction for leverage, finite.
least_square <- 1e-8
least_complement <- 1e-6

# An exact fit has no noise to give the unit. It is then rounding error: this share of the spread of
# the response, or for a constant one a size whose inverse is finite.
least_unit <- c(share = 1e-14, size = 1e-290)

# Noise below this share of the response's spread is the basis's own error, which moves with every
# fit. It is followed only for as long as the settings are.
exact_noise <- 1e-4

# The fit of a prepared `mean` under a `family` of noise: its `model`, `noise` and `working`
# weights, and any `shift` from the response to the working one. Each round updates the noise from
# the last fit, and fits the mean again under the new weights.
fit_noise <- function(mean, family) {
  control <- mean$control
  if (NCOL(mean$rows$y) > 1) refuse_responses()
  given <- c(mean$rows$y)
  refit <- function(rows, start, effort, last = FALSE) {
    mean$rows <- rows
    mean$control[c("average", "interim")] <- list(control$average && last, !last)
    fit_prepared(mean, start, effort)
  }
  rows <- clip_response(mean$rows, family$reach[["fit"]])
  model <- refit(clip_response(rows, family$reach[["start"]]), NULL, "global")
  least <- max(least_unit[["share"]] * model$total, least_unit[["size"]])
  noise <- family$start(max(model$best[[1]]$sigma, least, na.rm = TRUE))
  state <- list(model = model, noise = noise, rows = rows, weights = 1, change = Inf)
  for (round in seq_len(control$rounds)) {
    tick(paste("reweighting, round", round))
    state <- reweigh_noise(state, round, rows, family)
    last <- state$converged || round == control$rounds
    state$model <- refit(state$rows, state$model, state$effort, last)
    if (state$converged) break
  }
  if (!state$converged) {
    caution(
      "convergence", "The reweighting did not converge in {round} rounds.",
      i = "Try a simpler formula for the mean or for the noise."
    )
  }
  state$noise[c("rounds", "converged")] <- list(round, state$converged)
  finish_noise(state, family, given)
}

# The result of the last round, for the response that was `given`.
finish_noise <- function(state, family, given) {
  rows <- state$rows
  if (!is.null(family$check) && !state$exact) family$check(state$noise, state$z, given)
  noise <- family$finish(state$noise)
  model <- state$model
  widen <- function(part) replace(part, "sigma", part$sigma * family$inflation(noise))
  if (!is.null(noise$level) && rows$intercept) model$level <- sqrt(noise$level / sum(rows$weights))
  model$best[[1]] <- widen(model$best[[1]])
  if (!is.null(model$mixture)) model$mixture[[1]] <- lapply(model$mixture[[1]], widen)
  fitted <- list(model = model, working = rows$weights, noise = noise)
  fitted$shift <- state$shift %||% if (any(rows$y != given)) c(rows$y) - given
  fitted
}

# Rows whose response is within `reach` interquartile ranges of its median, if there is a limit.
clip_response <- function(rows, reach) {
  if (is.null(reach)) {
    return(rows)
  }
  # Values that are tied, as zeros and codes are, count once.
  quartiles <- stats::quantile(unique(c(rows$y)), 1:3 / 4, names = FALSE, type = 1)
  ends <- quartiles[[2]] + c(-1, 1) * reach * (quartiles[[3]] - quartiles[[1]])
  if (diff(ends) > 0) rows$y[] <- pmin.int(pmax.int(rows$y, ends[[1]]), ends[[2]])
  rows
}

# The next state: the noise updated from the last fit, and the rows with its weights.
reweigh_noise <- function(state, round, rows, family) {
  due <- state$change >= round_efforts$change & round <= round_efforts$last_round
  state$effort <- round_efforts$effort[[which.max(due)]]
  if (!is.null(rows$serial)) state$rows$serial$rho <- state$model$rho
  before <- state$noise
  size <- before$unit / sqrt(rows$weights %||% 1)
  errors <- training_errors(state$model$best[[1]], state$rows, 1)
  raw <- (errors$residual - (state$shift %||% 0)) / size
  if (!is.null(family$pack)) {
    state <- extrapolate_noise(state, raw, errors$complement, family)
    raw <- state$memory$raw
    before <- state$noise
  }
  errors$complement <- pmax(errors$complement, least_complement)
  # A row pulls the fit by its working residual.
  freed <- raw + errors$residual / size * (1 / sqrt(errors$complement) - 1)
  # Outliers may have made the unit far larger than the noise.
  shrunk <- if (is.null(family$reach)) 1 else min(exp(2 * mean(before$log_sigma)), 1)
  floor <- least_square * max(shrunk, least_square)
  errors$residuals <- ifelse(freed < 0, -1, 1) * sqrt(freed^2 + floor)
  noise <- family$update(before, c(errors, effort = state$effort))
  scale <- exp(noise$log_sigma)
  working <- family$working(noise, errors$residuals / scale, raw / scale)
  noise$robustness <- working$robustness %||% 1
  weights <- working$weights * exp(-2 * (noise$log_sigma - mean(noise$log_sigma)))
  moved <- log(weights / state$weights) - 2 * (mean(noise$log_sigma) - mean(before$log_sigma))
  state$change <- sqrt(mean(moved^2) + sum(mean((noise$skew - before$skew)^2), na.rm = TRUE))
  state[c("noise", "weights", "z")] <- list(noise, weights, errors$residuals / scale)
  state$rows$weights <- rep_len((rows$weights %||% 1) * weights, rows$n)
  if (!is.null(working$residual)) {
    state$shift <- (working$residual * scale - raw) * size
    state$rows$y <- rows$y + state$shift
  }
  exact <- before$unit <= max(exact_noise * state$model$total / sqrt(rows$n), least_unit[["size"]])
  state$exact <- exact
  state$converged <-
    (state$change < settled_change && round > 2) || (exact && state$effort == "none")
  state
}

# A function that fits a working response to the formula for log sigma or the skew. It takes the
# response, its weights, the last model and an effort, and gives the next `model` and its `fitted`
# values. The model holds that `working` response and weights.
scale_regression <- function(scale) {
  offset <- scale$rows$offset %||% 0
  function(y, weights, model, effort) {
    rows <- replace(scale$rows, c("y", "weights"), list(y - offset, weights))
    model <- fit_rows(rows, scale$terms, c(scale$control, interim = TRUE), model, effort)
    model$working <- rows[c("y", "weights")]
    list(model = model, fitted = evaluate_model(components(model, 1), rows)$mean + offset)
  }
}
