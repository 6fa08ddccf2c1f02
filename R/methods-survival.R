# What the methods need of a Cox model: see design-survival.R.

# The function that evaluates a mixture's predictor less that of the average training row.
from_average_row <- function(fit, rows, se, excluded) {
  places <- setdiff(seq_along(term_labels(fit)), excluded)
  effect <- list(terms = places, moved = places[places > count_plain(fit)] - count_plain(fit))
  function(mixture) {
    evaluate <- effect_evaluator(fit, mixture, c(effect, sign = -1, centred = TRUE))
    if (se) {
      return(evaluate(rows, TRUE))
    }
    # Without errors, the two differ by a constant.
    found <- evaluate_model(lapply(mixture, without_terms, fit$blueprints$mean, excluded), rows)
    list(mean = found$mean + (evaluate(slice_rows(rows, 1), FALSE)$mean - found$mean[[1]]))
  }
}

# The residuals of some rows. The martingale residual is the event less its cumulative hazard.
survival_residuals <- function(rows, type) {
  event <- rows$observed
  martingale <- rows$at$scores[, 1]
  hazard <- pmax(event - martingale, 0)
  weights <- rows$at$weights
  switch(type,
    response = martingale,
    deviance = sign(martingale) *
      sqrt(pmax(-2 * weights * (martingale + event * log(hazard + (hazard == 0))), 0)),
    # The time of a row that was censored may be any that is later.
    quantile = -normal_scores(exp(-hazard) * ifelse(event > 0, 1, even_shares(rows$n))),
    martingale * sqrt(weights / (hazard + (hazard == 0)))
  )
}

# Harrell's concordance: the share of comparable pairs in which the higher hazard fails first.
concordance <- function(fit) {
  rows <- weighted_rows(training_rows(fit))
  rank <- match(rows$at$eta, cpp_sort(rows$at$eta, distinct = TRUE))
  cpp_concordance(rows$observed, rows$at$weights, rows$first_time, rows$last_time, rank)
}

# For each time of an event, the sums of some columns over its risk set, and over its events.
risk_sums <- function(columns, rows) {
  count <- max(rows$last_time)
  by_time <- function(kept, time) t(level_sums(columns[kept, , drop = FALSE], time[kept], count))
  changes <- by_time(rows$last_time > 0, rows$last_time) -
    by_time(rows$first_time > 1, rows$first_time - 1)
  changes[count:1, ] <- apply(changes[count:1, , drop = FALSE], 2, cumsum)
  list(set = changes, events = by_time(rows$observed > 0, rows$last_time))
}

# The steps of the baseline hazard, by Efron's method: for each time of an event, its `hazard` and
# the `variance` of that; and with `columns`, minus its `slopes` in their coefficients.
hazard_steps <- function(rows, columns = NULL) {
  weights <- rows$at$weights
  risks <- weights * exp(rows$at$eta)
  sums <- risk_sums(cbind(risks, weights, 1, risks * columns), rows)
  deaths <- round(sums$events[, 3])
  time <- rep(seq_along(deaths), deaths)
  share <- (sequence(deaths) - 1) / deaths[time]
  size <- sums$set[time, 1] - share * sums$events[time, 1]
  parts <- rowsum(cbind(1, 1 / size, share / size) / size, time) * sums$events[, 2] / deaths
  slopes <- parts[, 2] * sums$set[, -(1:3), drop = FALSE] - parts[, 3] * sums$events[, -(1:3)]
  list(hazard = parts[, 1], variance = parts[, 2], slopes = slopes)
}

# The chance of no event by each of some `times`, with intervals on the log of the hazard.
predict_survival <- function(fit, newdata, excluded, times, wanted) {
  if (!is_cox(fit$noise)) fail("argument", "{.code type = \"survival\"} needs a Cox model.")
  fit <- with_memo(fit)
  blueprint <- fit$blueprints$mean
  events <- event_times(blueprint, fit$frame)
  times <- check_numbers(times %||% sort(unique(events$time)), "times", "finite", is.finite)
  at <- prediction_rows(fit, newdata, excluded = excluded, strata = TRUE)
  check_matrix_size(at$n, length(times), "Give fewer {.arg times}.")
  labels <- stratum_labels(blueprint, at$frame)
  stratum <- match(labels, events$strata)
  for (label in labels[is.na(stratum)]) {
    fail("level", "The stratum {.val {label}} was not in the training data.")
  }
  training <- weighted_rows(training_rows(fit))
  steps <- hazard_steps(training, if (wanted$se) design_matrix(fit$model$terms, training))
  risk <- exp(predict_curve(fit, at$rows, 1, FALSE, excluded)$mean)
  hazard <- error <- matrix(0, at$frame$n, length(times), dimnames = list(NULL, times))
  best <- if (wanted$se) {
    without_terms(dense_posterior(widened_posterior(fit$model, 1)), blueprint, excluded)
  }
  for (own in split(seq_along(stratum), stratum)) {
    places <- which(events$stratum == stratum[[own[[1]]]])
    passed <- findInterval(times * (1 + sign(times) * time_tolerance), events$time[places])
    total <- function(x) {
      x <- rbind(0, as.matrix(x)[places, , drop = FALSE])
      matrix(apply(x, 2, cumsum), nrow(x))[passed + 1, , drop = FALSE]
    }
    baseline <- c(total(steps$hazard))
    hazard[own, ] <- outer(risk[own], baseline)
    if (!wanted$se) next
    baseline <- baseline + (baseline == 0)
    error[own, ] <- sqrt(
      contrast_variances(best, slice_rows(at$rows, own), total(steps$slopes) / baseline) +
        rep(c(total(steps$variance)) / baseline^2, each = length(own))
    )
  }
  half <- t_quantile(wanted$level, Inf) * error
  limits <- if (wanted$interval != "none") list(exp(-hazard * exp(half)), exp(-hazard * exp(-half)))
  curve <- list(mean = exp(-hazard), se = exp(-hazard) * hazard * error)
  shape_prediction(curve, limits, wanted$shown, at$pad, NULL)
}

# The variance of a dense posterior's predictor at each row, less each of some `others`' columns.
contrast_variances <- function(posterior, rows, others) {
  features <- posterior_features(posterior, rows, TRUE)
  own <- cpp_multiply(features$design, posterior$root)
  others <- cpp_multiply(others, posterior$root)
  apply(others, 1, function(other) colSums((t(own) - other)^2)) + features$prior
}
