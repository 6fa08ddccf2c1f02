# The test of a curve beside serial noise. A wiggly curve with little correlation and a straight one
# with much may be about as likely, and each has its own p value. So the two are averaged, in
# proportion to their marginal likelihoods, as in a posterior predictive p value (Meng, 1994).

# A curve is straight with fewer degrees of freedom than the first number beyond its line. At the
# second times its prior variance, lambda leaves it far fewer.
straight_curve <- c(edf = 0.01, lambda = 1e4)

# Could a fit's serial noise take the place of a curve's bends?
rivals_series <- function(fit, r, t) {
  best <- fit$model$best[[r]]
  serial <- !is.null(fit$model$rho) || any(with_trait(best$terms, "markov"))
  serial && has_own_df(fit) && !takes_factors(best$terms[[t]]) &&
    best$edf[[t + 1]] - sum(best$owner == t & best$penalty == 0) > straight_curve[["edf"]]
}

# A `test` of the term in its `fitted` posterior, averaged with that in the rival.
average_with_series <- function(test, fit, r, source, t, fitted, inflation) {
  start <- fit$model
  held <- !have_variances(start$terms)
  start$terms[held] <- lapply(start$terms[held], hold_shape)
  start$lambda[t, ] <- straight_curve[["lambda"]] * prior_trace(source, start$terms, t)
  control <- fit_control(
    start$terms, ifelse(start$open_lambda & seq_along(held) != t, NA, start$lambda[, r])
  )
  rival <- fit_model(source, start$terms, control, start, "local")
  if (!is.null(rival$rho)) source <- source$with_rho(rival$rho)
  other <- test_curves(list(model = rival), r, source, t, inflation)[[t]][["p"]]
  weight <- stats::plogis(fitted$reml - rival$best[[r]]$reml)
  if (!is.na(other)) test[["p"]] <- (1 - weight) * test[["p"]] + weight * other
  test
}
