# The residuals of new rows, each taken by itself and with a weight of 1.
new_residuals <- function(fit, newdata, type) {
  if (type == "loo" || is_cox(fit$noise)) {
    fail("argument", "These residuals need the training rows.", i = "Leave out {.arg newdata}.")
  }
  blueprint <- fit$blueprints$mean
  name <- blueprint$response
  response <- new_frame(blueprint, newdata, response = TRUE)$columns[[name]]
  at <- prediction_rows(fit, newdata, names(fit$blueprints))
  frame <- at$frame
  frame$columns[[name]] <- take_rows(response, at$complete %||% seq_len(at$n))
  known <- complete_rows(frame, name) %||% seq_len(frame$n)
  fit[c("frame", "chunks", "memo")] <-
    list(with_trials(frame_rows(frame, known), blueprint), NULL, NULL)
  fit$model$rho <- NULL
  levels <- blueprint$family$levels
  if (!is.null(levels) && any(is_categorical(response), has_classes(fit$noise))) {
    known_codes(name, fit$frame, list(levels = stats::setNames(list(levels), name)))
  }
  bind_responses(fit, function(fit, r) {
    values <- if (length(known) > 0) unseen_residuals(fit, response_rows(fit, fit$frame), r, type)
    at$pad(take_rows(values %||% double(), match(seq_len(frame$n), known)))
  })
}

# Those of a fit's frame. A z score in a new level allows for that level's unknown effect.
unseen_residuals <- function(fit, rows, r, type) {
  if (has_link(fit)) suppressWarnings(survey_outcome(rows, fit$blueprints$mean))
  if (type == "quantile" && has_further(fit)) {
    return(joint_new_scores(fit, rows))
  }
  curve <- predict_curve(fit, rows, r, FALSE)
  variance <- rep_len((curve$unseen %||% 0) + series_variance(fit$model, r)$variance, rows$n)
  if (type != "quantile" || all(variance == 0)) {
    return(row_residuals(fit, rows, r, type))
  }
  if (!has_link(fit)) {
    noise <- noise_at(fit, fit$frame, r)
    standard <- raw_residuals(fit, rows, r) / sqrt(noise$sigma^2 + variance)
    return(noise_family(noise$family)$normal(noise, standard))
  }
  curve$se <- sqrt(variance)
  family <- link_family(fit$noise)
  family$cdf <- function(y, mu, weights, dispersion) {
    c(over_predictors(fit, curve, fit$frame, weights, 1, function(x) x$average("cdf", y[x$own])))
  }
  quantile_residuals(fit, rows, rows$at, family)
}
