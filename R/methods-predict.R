#' Predictions, standard errors and intervals
#'
#' Predicts from a fit, with results in the same form as those of [predict.lm()]. Each variable in
#' `newdata` must have the type that it had in the training data, and a row with a missing value
#' gives `NA`. There is a warning if the input of a curve lies more than 100 times its training
#' range from the data, or that of a surface more than 10 times.
#'
#' # Intervals
#' With a `family`, confidence intervals are computed on the scale of the link and then transformed.
#' Prediction intervals and quantiles come from the family's distribution, averaged over the
#' posterior of the linear predictor. For a discrete response, their coverage is at least `level`. A
#' quasi family has no prediction intervals.
#'
#' With Student or skewed noise, each side of a prediction interval combines the half-widths for the
#' noise and for the curve as the root of their sum of squares.
#'
#' Confidence intervals for quantiles allow for the errors in the mean, `sigma`, `skew` and `zero`
#' as if these were independent, and treat other shape parameters as known.
#'
#' # Random effects
#' `exclude` and `re.form = NA` set random effects to 0, which gives the prediction for a typical
#' group. `marginal = TRUE` averages the response over the excluded random effects instead, or over
#' all of them if none is excluded. The two differ only with a `family`. A level that was not in the
#' training data always gets the average. Prediction intervals and quantiles include the variance of
#' excluded and new effects, so they need the inputs of any random slopes.
#'
#' @param object (`basisreg`) A fit.
#' @param newdata (data frame, list or `NULL`) The rows to predict. `NULL` gives the training rows.
#' @param se.fit (flag) Whether to return standard errors.
#' @param interval (string) `"confidence"` gives an interval for the mean, and `"prediction"` gives
#'   one for a new observation.
#' @param level (number) The coverage of the intervals.
#' @param type (string) What to predict:
#'   * `"response"`: the mean, or the median under skewed noise. Ordinal and multinomial models give
#'     the probability of each class. A Cox model gives the hazard ratio relative to the average
#'     training row.
#'   * `"link"`: the linear predictor.
#'   * `"terms"`: the contribution of each term, centred as in [summary.basisreg()]. Parametric
#'     terms are centred as in `lm()`.
#'   * `"quantile"`: quantiles of a new observation, with a column for each of `p`.
#'   * `"sigma"`: the noise scale, or with a `family` the standard deviation of the response.
#'   * `"skew"`: the skewness parameter of skewed noise.
#'   * `"class"`, `"zero"` and `"survival"`: the most probable class, the probability of an extra
#'     zero, and the probability of surviving to each of `times`. See [basisreg-responses].
#'   * `"matrix"`: the model matrix, whose product with [coef()] is the linear predictor without any
#'     offset. If a [phi_gp()] term has no coefficients, give it a `rank` to get this matrix.
#' @param terms (character, numeric or `NULL`) For `type = "terms"`, the terms to return. Name a
#'   term by its label, by an input that no other term uses, or by its position, counting the
#'   parametric terms first.
#' @param exclude (character, numeric or `NULL`) Terms to leave out, named as for `terms`. `newdata`
#'   does not need their inputs.
#' @param times (numeric or `NULL`) For `type = "survival"`, the times. The default is all event
#'   times.
#' @param re.form (`NULL` or `NA`) As in lme4, `NA` leaves out all random effects, including random
#'   curves and curves `by` the group of a random effect.
#' @param marginal (flag) Whether to average the response over random effects.
#' @param weights (numeric or `NULL`) The weights of the new observations, for prediction intervals
#'   and quantiles. The default is 1, or the fit's own weights for the training rows. For a binomial
#'   family they are the numbers of trials, and the limits are proportions.
#' @param carry_over (flag) For a fit with serial correlation, whether to use the observations at
#'   nearby times, as a forecast does. See [basisreg-correlation].
#' @param ... Must be empty.
#' @param p (numeric or `NULL`) For `type = "quantile"`, the probabilities. The default gives the
#'   median and the limits for `level`.
#' @return A vector, or with `interval` a matrix with columns `fit`, `lwr` and `upr`. Quantiles with
#'   confidence intervals are a list of those three.
#'
#'   With `se.fit = TRUE`, the result is a list of `fit`, `se.fit`, `df` and `residual.scale`. With
#'   random effects or `correlation`, `df` has a value for each row. Otherwise it is left out if the
#'   model has a `family`.
#'
#'   Several responses give a matrix with a column for each, or a list with a result for each.
#' @examples
#' fit <- basisreg(dist ~ phi_gauss(speed), cars)
#' predict(fit, data.frame(speed = c(10, 20)), interval = "confidence")
#'
#' lake <- data.frame(year = c(time(LakeHuron)), feet = c(LakeHuron))
#' fit <- basisreg(feet ~ year, lake, correlation = ~year)
#' predict(fit, data.frame(year = 1973:1976), interval = "prediction", carry_over = TRUE)
#' @seealso [predict_total()] for a sum over the rows.
#' @export
predict.basisreg <- function(object, newdata = NULL, se.fit = FALSE, # nolint: object_name_linter.
                             interval = c("none", "confidence", "prediction"), level = 0.95,
                             type = c(
                               "response", "terms", "sigma", "link", "matrix", "quantile", "skew",
                               "class", "zero", "survival"
                             ),
                             terms = NULL, weights = NULL, ..., exclude = NULL, p = NULL,
                             re.form = NULL, marginal = FALSE, # nolint: object_name_linter.
                             times = NULL, carry_over = FALSE) {
  check_dots(...)
  local_progress("Predicting")
  fit <- open_fit(object)
  excluded <- excluded_places(fit, exclude, re.form)
  if (check_flag(marginal) && is.null(exclude)) excluded <- random_places(fit)
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  type <- check_choice(type, eval(formals(predict.basisreg)$type))
  check_level(level)
  se <- check_flag(se.fit) || interval != "none"
  wanted <- list(
    se = se, shown = se.fit, interval = interval, level = level, marginal = marginal,
    carry_over = check_flag(carry_over),
    scale = if (type == "response") "response" else "link",
    terms = if (type == "terms") unique(match_terms(fit, terms %||% usual_labels(fit), "terms"))
  )
  check_prediction_type(type, wanted, p, times)
  if (carry_over) {
    fit <- with_carry(fit, newdata, weights)
    weights <- fit$carry$weights
    excluded <- setdiff(excluded, count_plain(fit) + series_term(fit))
  }
  switch(type,
    sigma = predict_sigma(fit, newdata),
    skew = predict_skew(fit, newdata),
    matrix = predict_matrix(fit, newdata, excluded),
    quantile = {
      predict_quantiles(fit, newdata, excluded, weights, p %||% (0.5 + -1:1 * level / 2), wanted)
    },
    class = predict_class(fit, newdata, excluded, wanted),
    zero = predict_zero(fit, newdata, excluded, wanted),
    survival = predict_survival(fit, newdata, excluded, times, wanted),
    predict_means(fit, newdata, excluded, weights, wanted)
  )
}

# Refuse arguments that a type of prediction cannot honour.
check_prediction_type <- function(type, wanted, p, times) {
  lacked <- c(
    "{.arg marginal} form" =
      wanted$marginal & !type %in% c("response", "link", "quantile", "class"),
    "{.arg carry_over}" = wanted$carry_over & !type %in% c("response", "link", "quantile", "class"),
    "standard errors or intervals" = wanted$se & type %in% c("sigma", "skew", "matrix", "class"),
    "prediction intervals" =
      wanted$interval == "prediction" & type %in% c("quantile", "zero", "survival"),
    "standard errors, only confidence intervals" = wanted$shown & type == "quantile",
    "{.arg times}" = !is.null(times) & type != "survival"
  )
  for (what in names(which(lacked))) {
    fail("argument", paste0("{.code type = \"{type}\"} has no ", what, "."))
  }
  if (!is.null(p)) {
    if (type != "quantile") fail("argument", "{.arg p} needs {.code type = \"quantile\"}.")
    check_numbers(p, "p", "between 0 and 1", function(x) x > 0 & x < 1)
  }
}

# The mean, or its terms.
predict_means <- function(fit, newdata, excluded, weights, wanted) {
  noisy <- wanted$interval == "prediction"
  if (all(noisy, has_link(fit), wanted$scale == "link")) {
    fail(
      "argument", "Under a {.arg family}, prediction intervals need {.code type = \"response\"}."
    )
  }
  wanted$marginal <- isTRUE(wanted$marginal) && has_link(fit)
  if (has_further(fit) && is.null(wanted$terms)) {
    return(predict_joint(fit, newdata, excluded, weights, wanted))
  }
  predict_first(fit, newdata, excluded, weights, wanted)
}

# The same from the first predictor alone.
predict_first <- function(fit, newdata, excluded, weights, wanted) {
  noisy <- wanted$interval == "prediction"
  parts <- if (noisy) names(fit$blueprints) else "mean"
  idle <- idle_keys(fit, excluded, noisy | wanted$marginal)
  at <- prediction_rows(fit, newdata, parts, excluded, idle)
  if (noisy) weights <- prediction_weights(fit, at, weights, is.null(newdata))
  gather <- if (any(wanted$se, !is.null(wanted$terms))) list_responses else bind_responses
  gather(fit, function(fit, r) {
    curve <- wanted_curve(fit, at$rows, r, excluded, wanted)
    if (!is.null(newdata) && length(c(wanted$terms, excluded, at$rows$carry)) == 0) {
      warn_wild(fit, at$rows, r, curve$mean)
    }
    shown <- if (all(wanted$marginal, !is.null(at$rows))) {
      average_curve(fit, r, curve, at$rows, excluded)
    } else {
      curve
    }
    limits <- if (wanted$interval != "none") {
      about <- if (all(noisy, is.null(wanted$terms))) {
        with_groups(fit, r, curve, at$rows, excluded)
      } else {
        shown
      }
      interval_limits(fit, about, wanted$interval, wanted$level, at$frame, weights, r, wanted$scale)
    }
    scale <- prediction_scale(fit, r, shown, at$pad)
    if (wanted$scale == "response") shown <- warn_range(fit, response_curve(fit, shown))
    shape_prediction(shown, limits, wanted$shown, at$pad, scale)
  })
}

# The curve, or the terms, with the standard errors that are wanted.
wanted_curve <- function(fit, rows, r, excluded, wanted) {
  if (!is.null(wanted$terms)) {
    return(predict_terms(fit, rows, r, wanted$se, setdiff(wanted$terms, excluded)))
  }
  curve <- predict_curve(fit, rows, r, wanted$se, excluded)
  if (!is.null(wanted$covariance)) {
    curve[c("se", "slopes")] <- list(fixed_errors(fit, rows, excluded, wanted$covariance), NULL)
  }
  curve
}

# A curve for new observations, whose groups have the effects that it leaves out.
with_groups <- function(fit, r, curve, rows, excluded) {
  if (is.null(rows) || length(excluded) == 0) {
    curve
  } else {
    with_variance(curve, population_variance(fit, r, rows, excluded))
  }
}

# What goes with the standard errors of a curve: any degrees of freedom, and the noise's scale.
prediction_scale <- function(fit, r, curve, pad) {
  df <- curve_df(fit, r, curve)
  if (!is.null(curve$slopes)) df <- pad(structure(df, dim = dim(curve$se)))
  scale <- list(df = df, residual.scale = residual_scale(fit, r))
  if (has_link(fit) && !has_own_df(fit)) scale[-1] else scale
}

# The standard errors of the linear predictor under a given covariance of the fixed coefficients.
fixed_errors <- function(fit, rows, excluded, covariance) {
  x <- reported_columns(fit, rows, excluded)[, is_fixed(fit), drop = FALSE]
  sqrt(rowSums(x %*% covariance * x))
}

# A linear predictor and its standard error on the scale of the response.
response_curve <- function(fit, curve) {
  if (!has_link(fit) || length(curve$mean) == 0) {
    return(curve)
  }
  if (length(curve$se) > 0) curve$se <- curve$se * abs(level_average(fit, "mu.eta", curve))
  replace(curve, "mean", list(level_average(fit, "linkinv", curve)))
}

# The noise scale at each row.
predict_sigma <- function(fit, newdata) {
  if (is_joint(fit$noise)) fail("argument", "This family has no {.code type = \"sigma\"}.")
  at <- prediction_rows(fit, newdata, if (has_link(fit)) names(fit$blueprints) else "sigma")
  bind_responses(fit, function(fit, r) {
    if (!has_link(fit)) {
      return(at$pad(noise_scale(fit, at$frame, r)))
    }
    means <- response_scale(fit, predict_curve(fit, at$rows, r, FALSE)$mean)
    family <- link_family(fit$noise, row_spread(fit, at$frame))
    at$pad(sqrt(fit$noise$dispersion * family$variance(means)))
  })
}

# The skewness at each row.
predict_skew <- function(fit, newdata) {
  if (fit$control$noise != "skewed") {
    fail("argument", "{.code type = \"skew\"} needs a fit with {.code noise = \"skewed\"}.")
  }
  fit$blueprints$sigma <- NULL
  at <- prediction_rows(fit, newdata, "skew")
  bind_responses(fit, function(fit, r) at$pad(rep_len(noise_at(fit, at$frame, r)$skew, at$frame$n)))
}

# The basis at each row.
predict_matrix <- function(fit, newdata, excluded) {
  for (term in fit$model$terms) {
    if (term$infinite && !term$label %in% term_labels(fit)[excluded]) {
      fail(
        "argument", "{.code {term$label}} has no columns, being {basis_kind(term)}.",
        i = "For {.code type = \"matrix\"}, give it a {.arg rank}."
      )
    }
  }
  at <- prediction_rows(fit, newdata, excluded = excluded)
  at$pad(reported_columns(fit, at$rows, excluded))
}

# The complete rows at which to predict. It gives `frame`; the molded `rows` of the mean;
# `complete`, their places among all `n` rows; and `pad()`, which names a result and puts `NA` in
# the other places.
prediction_rows <- function(fit, newdata, parts = "mean", excluded = NULL,
                            idle = idle_keys(fit, excluded), strata = FALSE) {
  carried <- !is.null(fit[["carry"]])
  blueprints <- fit$blueprints[intersect(c(parts, if (carried) "sigma"), names(fit$blueprints))]
  timing <- if (carried) list(timing = fit$blueprints$mean$timing)
  if (strata) blueprints$mean$more_keys <- blueprints$mean$strata
  complete <- NULL
  if (is.null(newdata)) {
    frame <- with_training(fit, "Prediction without newdata")$frame
  } else {
    counted <- if (length(blueprints) > 0) blueprints else fit$blueprints["mean"]
    idle <- setdiff(idle, c(predictor_keys(blueprints$sigma), predictor_keys(blueprints$skew)))
    idle <- setdiff(idle, timing$timing$more_keys)
    frames <- lapply(c(counted, timing), new_frame, newdata, idle = idle)
    frame <- frames[[which.max(vapply(frames, `[[`, 0, "n"))]]
    frame$columns <- unlist(lapply(unname(frames), `[[`, "columns"), recursive = FALSE)
    # Any values will do for the variables of excluded terms, unless another term has read them, as
    # `log(x)` does `x`.
    idle <- setdiff(idle, names(frame$columns))
    frame$columns[idle] <- lapply(fit$frame$columns[idle], take_rows, rep(1, frame$n))
    complete <- complete_rows(frame, unlist(lapply(c(blueprints, timing), predictor_keys)))
  }
  all <- frame[c("n", "row_names")]
  if (!is.null(complete)) frame <- frame_rows(frame, complete)
  pad <- function(values) {
    if (!is.null(complete)) values <- take_rows(values, match(seq_len(all$n), complete))
    labels <- as.character(all$row_names)
    if (is.matrix(values)) rownames(values) <- labels else names(values) <- labels
    stats::napredict(frame$na_action, values)
  }
  rows <- if (frame$n > 0) lapply(blueprints, mold, frame)
  if (!is.null(newdata)) warn_new_rows(fit, rows, excluded)
  at <- list(frame = frame, rows = rows$mean, n = all$n, complete = complete, pad = pad)
  if (carried && frame$n > 0) at$rows$carry <- carried_rows(fit, at, is.null(newdata))
  at
}

# The weights of the observations that prediction intervals are for.
prediction_weights <- function(fit, at, weights, training) {
  if (!is.null(weights)) {
    check_numbers(weights, "weights", "one number, or one per row, and not negative", function(x) {
      length(x) %in% c(1, at$n) && all(x >= 0)
    })
    return(rep_len(weights, at$n)[at$complete %||% TRUE])
  }
  if (!training && any(fit$frame$weights != 1) && heeds_weights(fit)) {
    caution(
      "weights", "The fit is weighted, and these predictions are for a weight of 1.",
      i = "Give {.arg weights} to choose. For the binomial family they are the trials."
    )
  }
  (if (training) spread_weights(fit)) %||% 1
}

# The mean, with its offset, and its standard error with any `slopes`. Rows in new levels have the
# variance of those as `unseen`.
predict_curve <- function(fit, rows, r, se, excluded = NULL, predictor = 0) {
  if (is.null(rows)) {
    return(list(mean = double(), se = double()))
  }
  evaluate <- function(mixture) {
    evaluate_model(
      lapply(mixture, without_terms, fit$blueprints$mean, excluded, predictor), rows, se
    )
  }
  if (is_cox(fit$noise)) evaluate <- from_average_row(fit, rows, se, excluded)
  curve <- if (!is.null(rows[["carry"]]) && predictor == 0) {
    carried_curve(fit, rows, r, se, excluded)
  } else {
    sloped_curve(fit$model, r, components(fit$model, r, se), evaluate)
  }
  if (!is.null(rows$offset) && predictor == 0) curve$mean <- curve$mean + rows$offset
  if (!is.null(rows$unseen)) {
    new <- population_variance(fit, r, without_unseen(rows, fit, excluded), NULL, predictor)
    curve$unseen <- new$variance
    if (!is.null(curve$slopes)) curve$slopes <- curve$slopes + new$slopes
  }
  curve
}

# Does a row's weight change the distribution of its response?
heeds_weights <- function(fit) !has_link(fit) || link_family(fit$noise)$weighted

# Put a prediction in the shape that `predict.lm()` gives.
shape_prediction <- function(curve, limits, se, pad, scale) {
  limits <- if (!is.null(limits)) stats::setNames(limits, c("lwr", "upr"))
  if (is.matrix(curve$mean)) {
    shaped <- function(values) structure(pad(values), constant = curve$constant)
    fit <- shaped(curve$mean)
    band <- lapply(limits, shaped)
    return(
      if (se || length(band) > 0) c(list(fit = fit, se.fit = pad(curve$se)), band, scale) else fit
    )
  }
  fit <- pad(if (is.null(limits)) curve$mean else do.call(cbind, c(list(fit = curve$mean), limits)))
  if (se) c(list(fit = fit, se.fit = pad(curve$se)), scale) else fit
}

# Warn where terms have no data to go by, at new rows that are molded for each part of a fit.
warn_new_rows <- function(fit, rows, excluded) {
  left_out <- if (length(excluded) > 0) term_labels(fit)[excluded]
  terms <- Filter(function(term) !term$label %in% left_out, fit$model$terms)
  warn_beyond(terms, rows$mean, fit$blueprints$mean)
  warn_holes(fit, terms, rows$mean)
  for (part in setdiff(names(rows), "mean")) {
    warn_beyond(part_model(fit, part)$terms, rows[[part]], fit$blueprints[[part]])
  }
}
