# How well a joint family fits its rows.

# The residuals of a joint fit.
joint_residuals <- function(fit, rows, type) {
  if (type == "loo") refuse_leverage(fit)
  if (type == "working") {
    return(rows$at$residual)
  }
  if (is_cox(fit$noise)) {
    return(survival_residuals(rows, type))
  }
  at <- joint_at(rows, fit$noise, rows$at$predictors)
  family <- at$family
  y <- rows$observed
  delayedAssign("log_chance", family$log_density(y, at$mu, at$trials, 1))
  delayedAssign("moments", family$moments(at$mu, at$trials, 1))
  classes <- isTRUE(family$classes)
  # Classes with no order have no direction.
  side <- if (!classes) y - moments$mean else if (isTRUE(family$copied)) 1 else rows$at$residual
  switch(type,
    response = if (classes) {
      outer(y, seq_along(fit$noise$levels) - 1, "==") - family$outcome(at$mu)
    } else {
      side
    },
    quantile = quantile_residuals(fit, rows, rows$at, family),
    deviance = sign(side) * sqrt(2 * at$repeats * pmax(family$best(y, at$trials) - log_chance, 0)),
    sign(side) * sqrt(at$repeats * if (classes) expm1(-log_chance) else side^2 / moments$variance)
  )
}

refuse_leverage <- function(fit) {
  fail(
    "family", "In this {link_family(fit$noise)$words} fit, rows have no leverage of their own.",
    i = "{.fn compare_fits} scores rows that are left out."
  )
}

# As left_out_deviance(). To the first order, leaving out a row adds twice the variance of its
# scores' product with its predictors (Stone, JRSS B 39, 1977).
joint_left_out <- function(fit, rows) {
  if (is_cox(fit$noise)) {
    return(NA_real_)
  }
  scores <- lapply(fit_predictors(fit), function(k) {
    cbind(rows$at$weights * rows$at$scores[, k + 1])
  })
  errors <- joint_errors(fit, rows, scores, best = fit$model$best[[1]])
  (fit$noise$deviance + 2 * sum(errors^2)) / sum(rows$at$weights)
}

# The deviance of a joint fit's null model, or `NA` where that would need a fit of its own.
joint_null_deviance <- function(fit) {
  of_totals <- link_family(fit$noise)$null_deviance
  if (is_cox(fit$noise)) {
    rows <- weighted_rows(training_rows(fit))
    return(sum(expand_rows(rows, fit$noise, cbind(rows$offset %||% double(rows$n)))$loss))
  }
  known <- !is.null(of_totals) && length(fit$blueprints$mean$offsets) == 0
  if (known) of_totals(fit$noise$totals) else NA_real_
}

# The quantile residuals of new rows, averaged over what is unknown of each of their predictors.
joint_new_scores <- function(fit, rows) {
  variances <- joint_variances(fit, rows, integer(), TRUE)
  family <- link_family(fit$noise)
  family$cdf <- function(y, mu, weights, dispersion) {
    joint_average(eta = rows$at$predictors, variances = variances, function(eta) {
      at <- joint_at(rows, fit$noise, eta)
      at$family$cdf(y, at$mu, weights, dispersion)
    })
  }
  quantile_residuals(fit, rows, rows$at, family)
}
