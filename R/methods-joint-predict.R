# The types of predict() for a fit that has several predictors.

# Has a type of prediction a column for each class?
predicts_classes <- function(fit, type) {
  has_classes(fit$noise) && (type == "response" || fit$noise$family == "multinomial")
}

# As predict_means(), for such a fit.
predict_joint <- function(fit, newdata, excluded, weights, wanted) {
  if (wanted$scale == "link") {
    if (wanted$marginal) fail("argument", "Here {.arg marginal} needs {.code type = \"response\"}.")
    if (isTRUE(link_family(fit$noise)$copied)) {
      return(predict_further(fit, newdata, excluded, wanted, fit_predictors(fit)))
    }
    return(predict_first(fit, newdata, excluded, weights, wanted))
  }
  noisy <- wanted$interval == "prediction"
  idle <- idle_keys(fit, excluded, noisy | wanted$marginal)
  at <- prediction_rows(fit, newdata, "mean", excluded, idle)
  # Behind a hurdle, the mean depends on the trials.
  trials <- if (any(noisy, fit$noise$zero == "hurdle") && heeds_weights(fit)) {
    prediction_weights(fit, at, weights, is.null(newdata))
  }
  curve <- joint_curve(
    fit, at$rows, excluded, if (wanted$se) wanted$level, wanted$marginal, trials = trials %||% 1
  )
  limits <- if (wanted$interval != "none") curve$limits
  if (noisy) {
    first <- with_groups(fit, 1, predict_curve(fit, at$rows, 1, TRUE, excluded), at$rows, excluded)
    limits <- interval_limits(fit, first, "prediction", wanted$level, at$frame, trials %||% 1)
  }
  shape_prediction(curve, limits, wanted$shown, at$pad, list(residual.scale = 1))
}

# The likeliest class of each row.
predict_class <- function(fit, newdata, excluded, wanted) {
  if (is.null(fit$noise$levels) || !is.null(fit$noise[["zero"]])) {
    fail("argument", "{.code type = \"class\"} needs a response of classes.")
  }
  chances <- predict_means(fit, newdata, excluded, NULL, replace(wanted, "scale", "response"))
  if (!is.matrix(chances)) chances <- cbind(1 - chances, chances)
  stats::setNames(as_classes(max.col(chances, "first") - 1, fit), rownames(chances))
}

# Numbers from 0 as a fit's classes.
as_classes <- function(codes, fit) {
  levels <- fit$noise$levels
  factor(codes, seq_along(levels) - 1, levels, ordered = fit$noise$family == "ordinal")
}

# Some further predictors `ks` at each row, as a matrix; or one's `scale` and its intervals.
predict_further <- function(fit, newdata, excluded, wanted, ks, family = NULL) {
  at <- prediction_rows(fit, newdata, excluded = excluded)
  curves <- lapply(ks, function(k) predict_curve(fit, at$rows, 1, wanted$se, excluded, k))
  gather <- function(values) {
    if (is.null(family)) `colnames<-`(do.call(cbind, values), fit$noise$levels[-1]) else values[[1]]
  }
  limits <- lapply(curves, function(curve) {
    limits_about(curve$mean, t_quantile(wanted$level, curve_df(fit, 1, curve)) * curve$se, family)
  })
  curve <- lapply(c(mean = "mean", se = "se"), function(name) {
    if (name == "mean" || wanted$se) gather(lapply(curves, `[[`, name))
  })
  if (!is.null(family) && length(curve$mean) > 0) {
    curve <- list(mean = family$linkinv(curve$mean), se = curve$se * family$mu.eta(curve$mean))
  }
  limits <- if (wanted$interval != "none") lapply(1:2, function(j) gather(lapply(limits, `[[`, j)))
  shape_prediction(curve, limits, wanted$shown, at$pad, list(residual.scale = 1))
}

# The chance of an extra zero.
predict_zero <- function(fit, newdata, excluded, wanted) {
  if (is.null(fit$noise[["zero"]])) {
    fail("argument", "{.code type = \"zero\"} needs a fit with {.arg zero}.")
  }
  predict_further(fit, newdata, excluded, wanted, 1, link_family(read_family("binomial", topenv())))
}
