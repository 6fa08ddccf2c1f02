# The weighted least squares problem that stands for a family's deviance near one fit. Whatever
# looks at residuals takes this, and so needs to know no family.

# Add the means to a linear predictor `eta`, with their `slope`; `NULL` if they are out of range.
with_means <- function(at, family) {
  if (cpp_first_not_finite(at$eta) > 0 || isFALSE(family$valideta(at$eta))) {
    return(NULL)
  }
  at$mu <- family$linkinv(at$eta)
  at$slope <- family$mu.eta(at$eta)
  if (cpp_first_not_finite(at$mu) == 0 && isTRUE(family$validmu(cpp_ranges(at$mu)[1:2]))) at
}

# Add the `score` of each row's linear predictor, and its expected information as `working`.
with_working <- function(at, family) {
  at$score <- at$weights * family$score(at$observed, at$mu) * at$slope
  at$working <- at$weights * family$information(at$mu) * at$slope^2
  at
}

deviance_at <- function(at, family) {
  sum(family$deviance(at$observed, at$mu, rep_len(at$weights, length(at$mu))))
}

# Is a linear predictor free of units? Under a power it has those of the response.
is_unitless <- function(noise) noise$link %in% c("log", "logit", "probit", "cauchit", "cloglog")

# The size of a linear predictor, to difference it by.
predictor_size <- function(eta, noise) if (is_unitless(noise)) 1 else abs(eta) + (eta == 0)

# The linear predictor of the mean response.
constant_predictor <- function(noise) {
  family <- link_family(noise)
  eta <- family$linkfun(noise$mean)
  if (is.finite(eta)) eta else family$linkfun(family$guess(noise$mean, 1, noise$mean))
}

# Rows with the working response and weights of the engine's values `at` them.
working_rows <- function(rows, at, dispersion, shape) {
  if (is_joint(rows$noise)) {
    return(frozen_rows(rows, with_shape(rows$noise, shape), whole_predictors(rows, at)))
  }
  rows[c("y", "weights")] <- list(at$eta[, 1] + at$score / at$weight, at$weight * dispersion)
  rows$noise <- NULL
  rows
}

# The Gaussian source that stands for one at a state's fit, and at the variance that its search
# assumed. One that is Gaussian stands for itself.
working_source <- function(source, state, control) {
  source <- shaped_source(source, state$shape)
  if (!is_linked(source)) {
    return(source)
  }
  dispersion <- loss_dispersion(source)
  rows <- working_rows(held_rows(source), source$memory$at, dispersion, source$shape)
  working <- if (is.null(source$rows)) {
    source$working(
      c(last_request(source), list(dispersion = dispersion, shape = source$shape)), rows
    )
  } else {
    memory_source(rows, state$terms, control)
  }
  working$usual_weight <- working$weight / working$n
  working$variance <- dispersion * state$dispersion
  working$ties <- function() NULL
  working
}
