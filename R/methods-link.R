# What the methods need of a fit whose family has a link.

# The fit at some molded rows, as from `with_working()` with the expected information. It also gives
# each row's working `residual`. The weights and scores are for a weight of 1.
link_at <- function(fit, rows) {
  family <- link_family(fit$noise, rows$spread)
  at <- list(observed = rows$observed, weights = 1)
  at$eta <- predict_curve(fit, rows, 1, FALSE)$mean
  at[c("mu", "slope")] <- list(family$linkinv(at$eta), family$mu.eta(at$eta))
  at <- with_working(at, family)
  at$residual <- at$score / at$working
  replace(at, "weights", list(rep_len(rows$weights %||% 1, rows$n)))
}

# Rows of a fit, molded with the response; under a link, with the working response.
response_rows <- function(fit, frame) {
  rows <- mold(fit$blueprints$mean, frame, response = TRUE)
  if (has_link(fit) && !has_several(fit$blueprints$mean)) {
    joint <- is_joint(fit$noise)
    rows$spread <- if (!joint) row_spread(fit, frame)
    rows$at <- at <- if (joint) joint_link_at(fit, rows) else link_at(fit, rows)
    rows$y <- at$eta + at$residual - (rows$offset %||% 0)
  }
  rows
}

# The means that go with a linear predictor.
response_scale <- function(fit, eta) {
  known <- if (has_link(fit)) which(!is.na(eta))
  if (length(known) > 0) eta[known] <- link_family(fit$noise)$linkinv(eta[known])
  eta
}

# The same for values about a predictor, which stop at the edge of the family's range.
bounded_means <- function(family, eta, centre) {
  # A power has its pole or its turning point at 0, which it refuses.
  if (isFALSE(family$valideta(0))) eta <- sign(centre) * pmax(sign(centre) * eta, 0)
  ends <- switch(family$scale, log = c(0, Inf), logit = c(0, 1), c(-Inf, Inf))
  pmin(pmax(family$linkinv(eta), ends[[1]]), ends[[2]])
}

# The residuals of a fit with a link.
link_residuals <- function(fit, rows, type) {
  if (is_joint(fit$noise)) {
    return(joint_residuals(fit, rows, type))
  }
  family <- link_family(fit$noise, rows$spread)
  at <- rows$at
  raw <- at$observed - at$mu
  delayedAssign("pearson", raw * sqrt(at$weights / family$variance(at$mu)))
  switch(type,
    response = raw, working = at$residual, pearson = pearson,
    normalized = pearson / sqrt(fit$noise$dispersion),
    deviance = sign(raw) * sqrt(pmax(family$deviance(at$observed, at$mu, at$weights), 0)),
    loo = at$observed - left_out_means(fit, rows, at, family),
    quantile = quantile_residuals(fit, rows, at, family)
  )
}

# The mean at each training row when it is left out, by one step of Newton's method.
left_out_means <- function(fit, rows, at, family) {
  eta <- at$eta + at$residual - leave_one_out(fit, rows, 1)$loo
  replace(eta, !is.na(eta), bounded_means(family, eta[!is.na(eta)], at$eta[!is.na(eta)]))
}

# Chances are kept this far from 0 and 1, where they lose their digits.
least_chance <- 1e-15

normal_scores <- function(p) stats::qnorm(pmin(pmax(p, least_chance), 1 - least_chance))

# The normal values at the responses' own quantiles, after Dunn and Smyth (1996).
quantile_residuals <- function(fit, rows, at, family) {
  check_distribution(fit, "Quantile residuals")
  weights <- rows$trials %||% at$weights
  weights <- weights + (weights == 0)
  cdf <- function(y) family$cdf(y, at$mu, weights, fit$noise$dispersion)
  upper <- cdf(at$observed)
  lower <- if (is.null(family$step)) {
    upper * (at$observed > 0 | !isTRUE(family$atom))
  } else {
    cdf(at$observed - family$step(weights))
  }
  normal_scores(lower + even_shares(length(upper)) * (upper - lower))
}

# The weights that set the spread of some rows' responses, or `NULL`. Where successes and failures
# give the trials, the user's weights only count rows.
spread_weights <- function(fit, frame = fit$frame) {
  name <- fit$blueprints$mean$response
  if (!counts_trials(fit$blueprints$mean, frame)) {
    return(frame$weights)
  }
  unname(rowSums(as_numbers(frame$columns[[name]], name)))
}

# Has a fit's response a whole distribution, which a quasi family lacks?
has_distribution <- function(fit) !has_link(fit) || !is.null(link_family(fit$noise)$cdf)

# Refuse what needs one.
check_distribution <- function(fit, what) {
  if (is_cox(fit$noise)) {
    fail(
      "family", "{what} need a distribution, which a Cox model leaves open.",
      i = "{.code predict(type = \"survival\")} gives its survival curves."
    )
  }
  if (!has_distribution(fit)) {
    fail(
      "family",
      "{what} need a distribution, and {family_name(fit$noise)} gives only a variance.",
      i = "Use a full family, such as {.val negbin} for counts or {.val beta} for proportions."
    )
  }
}

# The deviance of the model with only an intercept and any offset.
null_deviance <- function(fit) {
  if (is_joint(fit$noise)) {
    return(joint_null_deviance(fit))
  }
  if (!is.null(fit$chunks)) {
    return(fit$noise$null_deviance)
  }
  rows <- weighted_rows(training_rows(fit))
  null_model_of(rows, fit$noise)$deviance
}

# The mean deviance of rows that are left out in turn.
left_out_deviance <- function(fit, rows) {
  if (is_joint(fit$noise)) {
    return(joint_left_out(fit, rows))
  }
  family <- link_family(fit$noise, rows$spread)
  at <- rows$at
  means <- left_out_means(fit, rows, at, family)
  known <- which(!is.na(means) & at$weights > 0)
  losses <- family$deviance(at$observed, ifelse(is.na(means), at$mu, means), at$weights)[known]
  sum(losses) / sum(at$weights[known])
}

# The name by which other packages know a family.
family_name <- function(noise) link_family(noise)$title %||% noise$family

# The name of what a fit's terms add up to.
predictor_label <- function(fit) {
  paste0(if (has_link(fit)) outcome_label(fit) else fit$blueprints$mean$response, link_words(fit))
}

# What follows the name of anything on the scale of a link, or `NULL`.
link_words <- function(fit) {
  link <- if (!is.null(fit$noise[["zero"]])) "link" else fit$noise[["link"]]
  if (has_link(fit) && link != "identity") paste0("\n(", link, " scale)")
}

# The name of the mean of a fit's response.
outcome_label <- function(fit) {
  blueprint <- fit$blueprints$mean
  response <- blueprint$formula[[2]]
  if (is_cox(fit$noise)) {
    "the hazard"
  } else if (!is.null(fit$noise$levels) && !has_classes(fit$noise)) {
    paste0("P(", blueprint$response, " = ", fit$noise$levels[[2]], ")")
  } else if (rlang::is_call(response, "cbind", 2) && isTRUE(link_family(fit$noise)$trials)) {
    paste("share of", variable_key(response[[2]]))
  } else {
    blueprint$response
  }
}

# Warn of predicted means that a family cannot have, and return them.
warn_range <- function(fit, curve) {
  family <- if (has_link(fit) && length(curve$mean) > 0) link_family(fit$noise)
  if (!is.null(family) && !isTRUE(family$validmu(range(curve$mean)))) {
    caution(
      "range", "Some predictions are means that the {family$words} family cannot have.",
      i = "The {fit$noise$link} link does not keep them in range. The log and the logit do."
    )
  }
  curve
}

# The log of each row's sigma over the family's own, or a joint family's further predictors; `NULL`
# if there are none.
row_spread <- function(fit, frame) {
  if (has_further(fit) && frame$n > 0) {
    eta <- joint_predictors(fit, mold(fit$blueprints$mean, frame))
    return(further_columns(eta + (fit[["nudge"]]$zero %||% 0)))
  }
  if (!is.null(fit$blueprints$sigma)) {
    return(log(noise_scale(fit, frame, 1) / fit$noise$unit))
  }
  if (!is.null(fit[["nudge"]])) rep_len(fit$nudge$sigma, frame$n)
}
