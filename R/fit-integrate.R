# With `integrate = TRUE`, the other coefficients maximise the likelihood with the random effects
# integrated out, as glmer()'s do. The random effects stay at their mode, given the rest.
#
# Laplace's approximation adds half the log determinant of their information, whose slope in the
# linear predictor is a tilt as in fit-working.R. Fitting the response less that tilt moves all
# coefficients, and fitting the tilt by the random effects alone moves those back.

#' Refuse `integrate` where it has no meaning
#' @param integrate (any) As the user gave it.
#' @param blueprint (list) That of the mean, with any family.
#' @param select (string) The criterion.
#' @return `TRUE`, or `NULL` where the plain fit is that fit already.
#' @noRd
check_integrate <- function(integrate, blueprint, select) {
  if (!check_flag(integrate)) {
    return(NULL)
  }
  if (!any(with_trait(blueprint$terms, "random")) || select == "bayes") {
    fail(
      "argument",
      "{.arg integrate} needs a {.fn phi_random} term, and another {.arg select} than {.val bayes}."
    )
  }
  if (!is.null(blueprint$family)) TRUE
}

#' Can a model's random effects be integrated out? Not beside a kernel matrix or a shape.
#' @param posterior (list) Its posterior.
#' @noRd
is_integrable <- function(posterior) {
  random <- with_trait(posterior$terms, "random")
  any(random) && all(posterior$lambda[random] > 0) && is.null(posterior$dual) &&
    !any(with_trait(posterior$terms, "constrained"))
}

#' The posterior of a model's random effects alone, for the last column of a source
#' @param source (list) A working problem.
#' @param model (list) From `fit_model()`.
#' @noRd
random_posterior <- function(source, model) {
  r <- length(source$scale)
  model$lambda <- model$lambda[, rep(1, r), drop = FALSE]
  others <- which(!with_trait(model$terms, "random"))
  found <- solve_without(source, model, r, others, rep(TRUE, plain_count(source)))
  found$coefficients[!found$owner %in% which(with_trait(model$terms, "random"))] <- 0
  found$included <- which(with_trait(model$terms, "random"))
  found
}

#' What integrating adds to the coefficients of the working problem's solution
#' @param source (list) One whose tilt is that of the random effects alone.
#' @inheritParams random_posterior
#' @param random (list) From `random_posterior()`.
#' @noRd
integration_shift <- function(source, model, random) {
  whole <- solve_model(source, model$terms, model$lambda[, c(1, 1), drop = FALSE], 2)[[1]]
  random$coefficients - whole$coefficients
}

#' A state whose fit has its random effects integrated out, as far as its working problem allows
#' @param state (list) The loop's, just after a fit.
#' @noRd
integrate_state <- function(state) {
  best <- state$model$best[[1]]
  if (!is_integrable(best)) {
    fail(
      "argument",
      "{.arg integrate} cannot go with a {.arg shape}, a kernel matrix or a {.arg lambda} of 0.",
      i = "Give {.fn phi_gp} a {.arg rank}."
    )
  }
  random <- random_posterior(state$source, state$model)
  state$integrated <- isTRUE(state$seen$request$tilted$integrating)
  if (state$integrated) {
    best$coefficients <- best$coefficients + integration_shift(state$source, state$model, random)
    rss <- state$seen$sums[["squares"]] / state$source$scale[[1]]^2
    state$model$best[[1]] <- with_rss(best, rss, state$source, 1)
  }
  state$random <- list(posterior = random, dispersion = best$sigma^2, integrating = TRUE)
  state
}
