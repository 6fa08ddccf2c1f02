# Varying and heavy-tailed noise: loops that reweight the rows and call the one solver.
#
# Each round takes residuals corrected for their leverage, so that a mean that follows the data
# closely cannot drive sigma to zero. It updates log sigma by one step of Fisher scoring, and
# Student's degrees of freedom by maximum likelihood, and refits the mean with weights
# u / sigma^2, where u = (df + 1) / (df + (residual / sigma)^2) is the EM weight.

#' Fit a mean and its noise model
#' @param rows (list) From `mold()`, with positive weights.
#' @param terms (list) Learned terms.
#' @param scale (list or `NULL`) The `rows` and learned `terms` of the model for log sigma.
#' @param control (list) From `fit_control()`, with `noise`.
#' @return `model`, `working` (the weights of its last fit), and `noise`: `df`, `sigma` (its
#'   geometric mean), `model` (of log sigma), `trust` (u), `rounds` and `converged`.
#' @noRd
fit_noise <- function(rows, terms, scale, control) {
  if (NCOL(rows$y) > 1) {
    fail(
      "argument", "{.arg noise} and {.arg sigma} need a single response.",
      i = "Fit each response by itself."
    )
  }
  single <- replace(control, "average", FALSE)
  prior <- rows$weights %||% 1
  model <- fit_rows(rows, terms, single)
  unit <- max(model$best[[1]]$sigma, 1e-14 * model$total, 1e-290, na.rm = TRUE)
  noise <- list(df = Inf, log_sigma = 0, trust = 1, converged = FALSE)
  change <- Inf
  for (round in seq_len(control$rounds)) {
    tick(paste("noise model, round", round))
    effort <- round_effort(round, change)
    errors <- training_errors(model$best[[1]], rows, 1)
    slack <- pmax(errors$slack, 1e-6)
    squares <- prior * (errors$residual / unit)^2 / slack + 1e-8
    before <- noise
    if (control$noise == "student") noise <- update_student(noise, squares, slack, is.null(scale))
    if (!is.null(scale)) noise <- update_scale(noise, squares, slack, scale, effort)
    if (control$noise == "student") {
      noise$trust <- student_trust(squares * exp(-2 * noise$log_sigma), noise$df)
    }
    relative <- noise$trust * exp(-2 * (noise$log_sigma - mean(noise$log_sigma)))
    moved <- log(noise$trust / before$trust) - 2 * (noise$log_sigma - before$log_sigma)
    change <- sqrt(mean(moved^2))
    rows$weights <- rep_len(prior * relative, rows$n)
    noise$converged <- change < 1e-3 && round > 2
    model <- fit_rows(rows, terms, if (noise$converged) control else single, model, effort)
    if (noise$converged) break
  }
  if (!noise$converged) {
    caution(
      "convergence", "The noise model did not converge in {round} rounds.",
      i = "Try a simpler formula for the mean or for {.arg sigma}."
    )
  }
  noise$sigma <- unit * exp(mean(noise$log_sigma))
  noise[c("log_sigma", "step", "damping")] <- NULL
  noise[c("unit", "rounds")] <- list(unit, round)
  # EM weights overstate the information in Student noise by this factor.
  inflation <- sqrt(1 + 2 / (noise$df + 1))
  widen <- function(posterior) replace(posterior, "sigma", posterior$sigma * inflation)
  model$best[[1]] <- widen(model$best[[1]])
  if (!is.null(model$mixture)) model$mixture[[1]] <- lapply(model$mixture[[1]], widen)
  list(model = model, working = rows$weights, noise = noise)
}

#' How hard a round searches. Shapes, then lambdas, are frozen so that the loop cannot cycle.
#' @param round (number) The round.
#' @param change (number) How much the log weights moved in the last one.
#' @noRd
round_effort <- function(round, change) {
  if (round == 1 || (round <= 8 && change > 0.25)) {
    "global"
  } else if (round <= 15 && change > 0.03) {
    "local"
  } else if (round <= 40) {
    "lambda"
  } else {
    "none"
  }
}

#' The EM weights of Student noise
#' @param squares (double) Squared residuals over sigma^2.
#' @param df (number) The degrees of freedom.
#' @noRd
student_trust <- function(squares, df) (1 + 1 / df) / (1 + squares / df)

#' Update the degrees of freedom, between 1 and 1,000, and a common factor in sigma
#' @param noise (list) The present noise model.
#' @param squares (double) Squared residuals, corrected for leverage.
#' @param slack (double) One less each leverage: how much a residual tells about the noise.
#' @param rescale (flag) Keep the common factor? Otherwise the model of log sigma will find it.
#' @noRd
update_student <- function(noise, squares, slack, rescale) {
  squares <- squares * exp(-2 * noise$log_sigma)
  share <- slack / sum(slack)
  if (length(squares) > 5000) {
    # The likelihood is smooth in the log of a square, so narrow bins lose nothing that matters.
    bins <- rowsum(cbind(share, share * squares), as.integer(round(20 * log(squares))))
    share <- bins[, 1]
    squares <- bins[, 2] / share
  }
  loss <- function(par) {
    -sum(share * stats::dt(sqrt(squares) / exp(par[[2]]), 1 / par[[1]], log = TRUE)) + par[[2]]
  }
  start <- c(max(1 / noise$df, 0.05), 0)
  found <- stats::nlminb(start, loss, lower = c(1e-3, -20), upper = c(1, 20))$par
  noise$df <- 1 / found[[1]]
  if (rescale) noise$log_sigma <- noise$log_sigma + found[[2]]
  noise
}

#' One step of Fisher scoring for log sigma
#' @inheritParams update_student
#' @param scale (list) The `rows` and learned `terms` of the model for log sigma.
#' @param effort (string) From `round_effort()`.
#' @noRd
update_scale <- function(noise, squares, slack, scale, effort) {
  ratio <- squares * exp(-2 * noise$log_sigma)
  information <- 2 / (1 + 3 / noise$df)
  rows <- scale$rows
  offset <- rows$offset %||% 0
  rows$y <- noise$log_sigma - offset + (student_trust(ratio, noise$df) * ratio - 1) / information
  rows$weights <- information * slack
  noise$model <- fit_rows(rows, scale$terms, scale$control, noise$model, effort)
  step <- evaluate_model(components(noise$model, 1), rows)$mean + offset - noise$log_sigma
  # Scoring overshoots where sigma is far too small. Steps that turn back are halved.
  turned <- sum(step * noise$step) < -0.5 * sum(noise$step^2)
  noise$damping <- if (turned) max(noise$damping / 2, 0.1) else noise$damping %||% 1
  noise$step <- step
  noise$log_sigma <- noise$log_sigma + noise$damping * pmin(pmax(step, -1.5), 1)
  noise
}
