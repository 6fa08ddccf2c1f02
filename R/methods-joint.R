# What the methods need of a fit whose family is joint: see design-joint.R.

# The numbers of a fit's predictors, from 0.
fit_predictors <- function(fit) 0:max(term_predictors(fit$model$terms), 0)

# A function of each of those, as the columns of a matrix.
by_predictor <- function(fit, fun) do.call(cbind, lapply(fit_predictors(fit), fun))

joint_predictors <- function(fit, rows, excluded = NULL) {
  by_predictor(fit, function(k) predict_curve(fit, rows, 1, FALSE, excluded, k)$mean)
}

# The places in term_labels() of the terms of further predictors.
further_places <- function(fit) count_plain(fit) + which(term_predictors(fit$model$terms) > 0)

# As link_at(). It also has all the `predictors` and their working `residuals`, and for the rows of
# positive weight their `expansion`.
joint_link_at <- function(fit, rows) {
  eta <- joint_predictors(fit, rows)
  weights <- rep_len(rows$weights %||% 1, rows$n)
  used <- weights > 0
  found <- expand_rows(weighted_rows(rows), fit$noise, eta[used, , drop = FALSE])
  own <- function(name) {
    out <- 0 * eta
    out[used, ] <- by_predictor(fit, function(k) own_scores(found, k)[[name]]) / weights[used]
    out
  }
  scores <- own("score")
  information <- own("weight")
  at <- list(
    observed = rows$observed, weights = weights, eta = eta[, 1], predictors = eta, scores = scores,
    information = information, residuals = scores / (information + !used),
    loss = replace(0 * weights, used, found$loss)
  )
  mu <- link_family(fit$noise)$linkinv(at$eta)
  c(at, list(mu = mu, working = information[, 1], residual = at$residuals[, 1]))
}

# What a family predicts at a matrix of predictors, as a matrix.
joint_outcome <- function(noise, eta, trials) {
  family <- link_family(noise, further_columns(eta))
  mu <- family$linkinv(eta[, 1])
  cbind(if (is.null(family$outcome)) family$moments(mu, trials, 1)$mean else family$outcome(mu))
}

# Several predictors that vary are averaged over so many even points, with their mirror images.
average_points <- 256

# The same, averaged over normal predictors with some `variances`.
average_outcome <- function(noise, eta, variances, trials) {
  varying <- which(colSums(variances) > 0)
  if (length(varying) == 0) {
    return(joint_outcome(noise, eta, trials))
  }
  z <- cbind(seq(-average_nodes[["reach"]], average_nodes[["reach"]], average_nodes[["apart"]]))
  chances <- stats::dnorm(z)
  if (length(varying) > 1) {
    z <- even_normals(average_points, length(varying))
    z <- rbind(z, -z) %*% solve(chol(crossprod(z) / nrow(z)))
    chances <- rep(1, nrow(z))
  }
  total <- 0
  for (j in seq_along(chances)) {
    moved <- eta
    moved[, varying] <- eta[, varying] + sqrt(variances[, varying]) * rep(z[j, ], each = nrow(eta))
    total <- total + chances[[j]] * joint_outcome(noise, moved, trials)
  }
  total / sum(chances)
}

# What a fit predicts at some rows: the `mean`, with a column for each class, and with `sloped` its
# `slopes` in each predictor. It is averaged over unseen levels, and if `marginal` over the
# excluded.
joint_means <- function(fit, rows, excluded = NULL, sloped = FALSE, marginal = FALSE, trials = 1) {
  eta <- joint_predictors(fit, rows, excluded)
  rows <- without_unseen(rows, fit, excluded)
  variances <- by_predictor(fit, function(k) {
    left <- if (marginal) population_variance(fit, 1, rows, excluded, k)$variance else 0
    series <- if (marginal && k == 0) series_variance(fit$model, 1)$variance else 0
    population_variance(fit, 1, rows, NULL, k)$variance + left + series
  })
  at <- function(eta) average_outcome(fit$noise, eta, variances, trials)
  slopes <- lapply(if (sloped) seq_len(ncol(eta)), function(k) {
    step <- 0 * eta
    step[, k] <- predictor_step * if (k == 1) predictor_size(eta[, 1], fit$noise) else 1
    (at(eta + step) - at(eta - step)) / (2 * step[, k])
  })
  list(mean = at(eta), slopes = slopes)
}

# The standard errors of sums of the predictors, whose `multiples` are a matrix for each of them.
joint_errors <- function(fit, rows, multiples, excluded = NULL,
                         best = widened_posterior(fit$model, 1)) {
  owners <- c(0, term_predictors(best$terms)) + 1
  best$included <- setdiff(seq_along(best$terms), excluded - count_plain(fit))
  best$omitted <- fit$blueprints$mean$assign %in% excluded
  rows$place <- seq_len(rows$n)
  do.call(rbind, map_blocks(rows, 4 * feature_count(best), function(block) {
    features <- posterior_features(best, block, TRUE)
    priors <- if (any(features$prior > 0)) {
      by_predictor(fit, function(k) {
        own <- intersect(best$included, which(owners[-1] == k + 1))
        rep_len(posterior_features(best, block, TRUE, included = own)$prior, block$n)
      })
    }
    do.call(cbind, lapply(seq_len(ncol(multiples[[1]])), function(j) {
      by <- do.call(cbind, lapply(multiples, `[`, block$place, j))
      scaled <- function(x, terms) x * by[, owners[terms + 1], drop = FALSE]
      features$design <- scaled(features$design, best$owner[features$shared %||% TRUE])
      if (!is.null(features$local)) features$local <- scaled(features$local, features$owner)
      if (!is.null(priors)) features$prior <- rowSums(by^2 * priors)
      sqrt(posterior_variance(best, features))
    }))
  }))
}

# The `mean` that a fit predicts, and at any `level` its `se` and `limits`, by the delta method on
# the family's own scale. They are matrices for classes, and otherwise vectors.
joint_curve <- function(fit, rows, excluded = NULL, level = NULL, ...) {
  classes <- has_classes(fit$noise)
  shaped <- function(x) if (classes) `colnames<-`(x, fit$noise$levels) else x[, 1]
  if (is.null(rows)) {
    none <- shaped(matrix(0, 0, if (classes) length(fit$noise$levels) else 1))
    return(list(mean = none, se = none, limits = list(none, none)))
  }
  found <- joint_means(fit, rows, excluded, !is.null(level), ...)
  if (is.null(level)) {
    return(list(mean = shaped(found$mean)))
  }
  se <- joint_errors(fit, rows, found$slopes, excluded)
  own <- if (has_own_df(fit)) predict_curve(fit, rows, 1, TRUE, excluded)
  link <- stats::make.link(link_family(fit$noise)$scale)
  centre <- link$linkfun(found$mean)
  half <- t_quantile(level, curve_df(fit, 1, own)) * se / link$mu.eta(centre)
  limits <- lapply(c(-1, 1), function(side) shaped(link$linkinv(centre + side * half)))
  list(mean = shaped(found$mean), se = shaped(se), limits = limits)
}

# Has a fit several predictors, or a mean that is not its first one's?
has_further <- function(fit) has_classes(fit$noise) || !is.null(fit$noise[["zero"]])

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
  idle <- idle_keys(fit, excluded, noisy || wanted$marginal)
  at <- prediction_rows(fit, newdata, "mean", excluded, idle)
  # Behind a hurdle, the mean depends on the trials.
  trials <- if ((noisy || identical(fit$noise$zero, "hurdle")) && heeds_weights(fit)) {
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
    sqrt(at$repeats) * if (classes) sign(side) * sqrt(expm1(-log_chance)) else side /
      sqrt(moments$variance)
  )
}

refuse_leverage <- function(fit) {
  fail(
    "family", "The rows of a {link_family(fit$noise)$words} fit have no leverage of their own.",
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

# The derivatives of what a fit predicts in its coefficients, with its `mean`: class by class.
joint_jacobian <- function(fit, rows, excluded) {
  found <- joint_means(fit, rows, excluded, TRUE)
  x <- reported_columns(fit, rows, excluded)
  predictors <- c(0, term_predictors(fit$model$terms))[fit$model$best[[1]]$owner + 1]
  jacobian <- lapply(seq_len(ncol(found$mean)), function(j) {
    x * do.call(cbind, lapply(found$slopes, `[`, , j))[, predictors + 1, drop = FALSE]
  })
  list(mean = c(found$mean), jacobian = do.call(rbind, jacobian))
}
