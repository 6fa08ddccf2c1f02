# The one reweighting loop. Each round updates a family from the residuals, and refits the mean with
# the family's weights. Residuals are corrected for their leverage, so that a mean that follows the
# data closely cannot drive the noise to zero.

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

#' Fit a mean under a family
#' @param rows (list) From `mold()`, with positive weights.
#' @param terms (list) Learned terms.
#' @param family (list) See `family-noise.R`.
#' @param control (list) From `fit_control()`.
#' @return `model`, `working` (the weights of its last fit), and `noise`: the family's last state,
#'   with `rounds` and `converged`.
#' @noRd
fit_reweighted <- function(rows, terms, family, control) {
  if (NCOL(rows$y) > 1) {
    fail(
      "argument", "{.arg noise} and {.arg sigma} need a single response.",
      i = "Fit each response by itself."
    )
  }
  single <- replace(control, "average", FALSE)
  prior <- rows$weights %||% 1
  model <- fit_rows(rows, terms, single)
  unit <- max(
    model$best[[1]]$sigma, least_unit[["share"]] * model$total, least_unit[["size"]],
    na.rm = TRUE
  )
  noise <- family$start(unit)
  weights <- 1
  change <- Inf
  for (round in seq_len(control$rounds)) {
    tick(paste("noise model, round", round))
    due <- change >= round_efforts$change & round <= round_efforts$last_round
    effort <- round_efforts$effort[[which.max(due)]]
    if (!is.null(rows$serial)) rows$serial$rho <- model$rho
    errors <- training_errors(model$best[[1]], rows, 1)
    errors$complement <- pmax(errors$complement, least_complement)
    errors$squares <- prior * (errors$residual / unit)^2 / errors$complement + least_square
    before <- c(noise["log_sigma"], list(weights = weights))
    noise <- family$update(noise, errors, effort)
    weights <- family$weights(noise)
    moved <- log(weights / before$weights) - 2 * (mean(noise$log_sigma) - mean(before$log_sigma))
    change <- sqrt(mean(moved^2))
    rows$weights <- rep_len(prior * weights, rows$n)
    converged <- change < settled_change && round > 2
    model <- fit_rows(rows, terms, if (converged) control else single, model, effort)
    if (converged) break
  }
  if (!converged) {
    caution(
      "convergence", "The noise model did not converge in {round} rounds.",
      i = "Try a simpler formula for the mean or for {.arg sigma}."
    )
  }
  noise <- c(family$finish(noise), list(rounds = round, converged = converged))
  inflation <- family$inflation(noise)
  widen <- function(posterior) replace(posterior, "sigma", posterior$sigma * inflation)
  model$best[[1]] <- widen(model$best[[1]])
  if (!is.null(model$mixture)) model$mixture[[1]] <- lapply(model$mixture[[1]], widen)
  list(model = model, working = rows$weights, noise = noise)
}

#' The function that fits a working response to the formula for log sigma
#' @param scale (list) From `prepare_fit()`, for that formula.
#' @return As `regress` in `family_varying()`. Its model holds the `working` response and weights.
#' @noRd
scale_regression <- function(scale) {
  offset <- scale$rows$offset %||% 0
  function(y, weights, model, effort) {
    rows <- replace(scale$rows, c("y", "weights"), list(y - offset, weights))
    model <- fit_rows(rows, scale$terms, scale$control, model, effort)
    model$working <- rows[c("y", "weights")]
    list(model = model, fitted = evaluate_model(components(model, 1), rows)$mean + offset)
  }
}
