# Unless `integrate = FALSE`, the other coefficients maximise the likelihood with the random
# effects integrated out, as glmer()'s do. The random effects stay at their mode, given the rest.
#
# Laplace's approximation adds half the log determinant of their information, whose slope in the
# linear predictor is a tilt as in fit-working.R. Fitting the response less that tilt moves all
# coefficients, and fitting the tilt by the random effects alone moves those back.

# Which terms are integrated out? Random effects with a lambda of 0 are plain ones.
integrated_terms <- function(terms) {
  with_trait(terms, "random") & !vapply(terms, `[[`, NA, "unpenalised")
}

#' The posterior of a model's random effects alone, for the last column of a source
#' @param source (list) A working problem.
#' @param model (list) From `fit_model()`.
#' @noRd
random_posterior <- function(source, model) {
  r <- length(source$scale)
  model$lambda <- model$lambda[, rep(1, r), drop = FALSE]
  random <- integrated_terms(model$terms)
  found <- solve_without(source, model, r, which(!random), rep(TRUE, plain_count(source)))
  found$coefficients[!found$owner %in% which(random)] <- 0
  found$included <- which(random)
  found
}

# A posterior whose mean has moved by some multiple of another's. A kernel matrix keeps part of that
# mean in its weighted residuals.
shift_posterior <- function(posterior, by, multiple) {
  posterior$coefficients <- posterior$coefficients + multiple * by$coefficients
  if (!is.null(by$dual)) {
    units <- sqrt(by$dual$rows$weights / posterior$dual$rows$weights)
    posterior$dual$residual <- posterior$dual$residual + multiple * units * by$dual$residual
  }
  posterior
}

# The solution of a working problem whose tilt is that of the `random` effects alone.
integrated_solution <- function(source, model, random) {
  both <- solve_model(source, model$terms, model$lambda[, c(1, 1), drop = FALSE])
  found <- constrain_posterior(shift_posterior(both[[1]], both[[2]], -1), source, 1)
  shift_posterior(found, random["coefficients"], 1)
}

# The share of a step to take. The working problem lacks the curvature of the log determinant, so
# with large variances whole steps swing. This is Aitken's relaxation (Irons and Tuck, 1969).
relax_step <- function(step, last) {
  change <- step - last$step
  share <- -sum(last$share * last$step * change) / sum(change^2)
  list(step = step, share = if (isTRUE(share > 0)) min(share, 1) else 1)
}

#' A state whose fit has its random effects integrated out, as far as its working problem allows
#' @param state (list) The loop's, just after a fit.
#' @noRd
integrate_state <- function(state) {
  model <- state$model
  best <- model$best[[1]]
  random <- random_posterior(state$source, model)
  # Pearson's estimate is too small where groups are small.
  dispersion <- likely_dispersion(state)
  state$integrated <- isTRUE(state$seen$request$tilted$integrating)
  if (state$integrated) {
    # The expected information gives the standard errors, and would bias the estimates.
    found <- state$settled %||% integrated_solution(state$source, model, random)
    point <- state$seen$request$point[[1]]
    step <- shift_posterior(found, point, -1)
    state$relaxed <- relax_step(step$coefficients, state$relaxed)
    shift <- shift_posterior(shift_posterior(point, best, -1), step, state$relaxed$share)
    best <- shift_posterior(best, shift, 1)
    best[c("rss", "sigma")] <- list(state$seen$sums[["squares"]], sqrt(dispersion))
    state$model$best[[1]] <- best
    if (!is.null(model$mixture)) {
      state$model$mixture[[1]] <-
        lapply(model$mixture[[1]], shift_posterior, shift["coefficients"], 1)
    }
  }
  state$random <- list(posterior = random, dispersion = dispersion, integrating = TRUE)
  state
}
