#' Compare models by cross-validation
#'
#' Refits each model on the same folds, and scores its predictions for the rows that were left out.
#' Any setting that the original call left to the data is chosen again in each fold. Fits contain
#' their own data, so the original data frame is not needed.
#'
#' For a discrete response, `nlpd` uses probabilities, and the intervals cover more than `level`.
#' For classes, `rmse` is the square root of the Brier score. A quasi family has only `rmse`. For a
#' Cox model, `rmse` uses the martingale residuals, and `nlpd` is minus the cross-validated log
#' partial likelihood of Verweij and van Houwelingen (1993), divided by the number of rows.
#'
#' @param ... (`basisreg` or `localreg`) Fits of one response to the same rows, optionally named.
#' @param folds (whole number or vector) The number of folds, or a fold label for each row. Rows are
#'   assigned to a number of folds in the order of the response, without random numbers.
#' @param level (number) The coverage of the prediction intervals.
#' @return A data frame of class `basisreg_comparison`, with a row for each `model` and these
#'   columns:
#' * `rmse`: the root mean squared error, weighted by any prior weights.
#' * `nlpd`: the mean negative log predictive density. Prior weights scale the predictive variance.
#' * `coverage`: the proportion of rows inside their prediction intervals.
#' * `rmse_se`, `nlpd_se` and `coverage_se`: standard errors, from the variation between rows.
#' @references Verweij, P. J. M. and van Houwelingen, H. C. (1993). Cross-validation in survival
#'   analysis. *Statistics in Medicine* 12, 2305-2314.
#' @examples
#' compare_fits(
#'   line = basisreg(dist ~ speed, cars),
#'   curve = basisreg(dist ~ phi_gauss(speed), cars),
#'   local = localreg(dist ~ speed, cars),
#'   folds = 5
#' )
#' @export
compare_fits <- function(..., folds = 10, level = 0.95) {
  local_progress("Comparing")
  fits <- rlang::dots_list(..., .named = TRUE)
  check_level(level)
  fits <- Map(function(fit, name) {
    if (!is.list(fit)) refuse_arguments(name, c("folds", "level"))
    open_fit(fit, c("basisreg", "localreg"))
  }, fits, names(fits))
  y <- check_comparable(fits)
  frame <- fits[[1]]$frame
  if (length(folds) == 1) {
    check_count(folds, "folds", 2)
  } else {
    if (length(folds) == frame$n + length(frame$na_action)) {
      folds <- training_part(as.matrix(folds), frame$na_action)
    }
    check_lengths(list(folds = folds), frame$n)
  }
  labels <- assign_folds(c(folds), as.matrix(y))
  tables <- Map(function(fit, name) {
    scored <- do.call(rbind, lapply(unique(labels), function(fold) {
      tick(paste(name, "fold", fold))
      withCallingHandlers(
        score_fold(fit, labels == fold, y, level),
        error = function(error) {
          fail("fold", "Model {.val {name}} failed in fold {fold}.", parent = error)
        },
        basisreg_warning = function(warning) rlang::cnd_muffle(warning)
      )
    }))
    data.frame(model = name, summarise_scores(scored[scored$weight > 0, ]))
  }, fits, names(fits))
  structure(do.call(rbind, unname(tables)), class = c("basisreg_comparison", "data.frame"))
}

# Check that fits share their rows, and return their response.
check_comparable <- function(fits) {
  if (length(fits) == 0) fail("argument", "{.fn compare_fits} needs at least one fit.")
  responses <- lapply(fits, function(fit) {
    check_one_response(with_training(fit, "compare_fits()"), "compare_fits()")
    outcome_values(fit$blueprints$mean, fit$frame)
  })
  other <- names(fits)[!vapply(responses, identical, NA, responses[[1]])]
  if (length(other) > 0) {
    fail(
      "data",
      "{.val {other[[1]]}} has another response, or other rows, than {.val {names(fits)[[1]]}}.",
      i = "Fit all models to the same rows. Missing values may have dropped some."
    )
  }
  responses[[1]]
}

# Refit without one fold, and score the predictions of its rows.
score_fold <- function(fit, held, y, level) {
  fit <- before_series(fit)
  whole_frame <- fit$frame
  train <- frame_rows(fit$frame, which(!held))
  test <- frame_rows(fit$frame, which(held))
  weight <- test$weights %||% 1
  y <- y[held]
  if (inherits(fit, "localreg")) {
    fit <- fit_local(fit$blueprints, train, fit$control)
    curve <- local_curve(fit, mold(fit$blueprints$mean, test))
    scale <- sqrt(curve$se^2 + fit$sigma^2)
    limits <- local_limits(fit, curve, "prediction", level)
    density <- stats::dt((y - curve$mean) / scale, fit$df, log = TRUE) - log(scale)
  } else {
    fit <- fit_frame(fit$blueprints, train, fit$control)
    if (has_classes(fit$noise) || is_cox(fit$noise)) {
      return(
        data.frame(score_unmeasured(fit, test, whole_frame, held), weight = weight, covered = NA)
      )
    }
    curve <- predict_curve(fit, mold(fit$blueprints$mean, test), 1, TRUE)
    whole <- has_distribution(fit)
    spread <- spread_weights(fit, test) %||% 1
    limits <- if (whole) interval_limits(fit, curve, "prediction", level, test, spread)
    density <- if (whole) new_log_density(fit, curve, test, spread, y) else NA
  }
  mean <- if (has_further(fit)) {
    joint_curve(
      fit, mold(fit$blueprints$mean, test), trials = if (heeds_weights(fit)) spread else 1
    )
  } else {
    response_curve(fit, curve)
  }
  data.frame(
    error = y - mean$mean, weight = weight, nlpd = -density,
    covered = if (is.null(limits)) NA else is_between(y, limits)
  )
}

# The `error` and the `nlpd` of rows whose response is no amount. That of a class is the root of its
# Brier score. A time is one of those `held` out of a whole `frame`.
score_unmeasured <- function(fit, test, frame, held) {
  if (is_cox(fit$noise)) {
    return(score_times(fit, frame, held))
  }
  chances <- joint_curve(fit, mold(fit$blueprints$mean, test))$mean
  seen <- outer(outcome_values(fit$blueprints$mean, test), seq_len(ncol(chances)) - 1, "==")
  list(error = sqrt(rowSums((seen - chances)^2)), nlpd = -log(rowSums(seen * chances)))
}

# The martingale residuals of the held rows, and what each adds to minus the log partial likelihood:
# the term of its own event, and a share, by its expected events, of what the held rows add to the
# risk sets of the fitted ones.
score_times <- function(fit, frame, held) {
  at <- response_rows(fit, frame)$at
  added <- sum(at$loss[!held]) - sum(response_rows(fit, fit$frame)$at$loss)
  expected <- pmax(at$observed - at$scores[, 1], 0)[held]
  total <- sum(at$weights[held] * expected)
  shares <- if (total > 0) expected / total else 0
  list(error = at$scores[held, 1], nlpd = ((at$loss / at$weights)[held] + added * shares) / 2)
}

# Are some values within their limits, but for the rounding of a proportion?
is_between <- function(y, limits) {
  rounding <- 2 * .Machine$double.eps * abs(y)
  y >= limits[[1]] - rounding & y <= limits[[2]] + rounding
}

# The means of the scores of all rows, and their standard errors.
summarise_scores <- function(scored) {
  error <- function(values) stats::sd(values) / sqrt(length(values))
  squares <- scored$error^2 * scored$weight / mean(scored$weight)
  rmse <- sqrt(mean(squares))
  list(
    rmse = rmse, nlpd = mean(scored$nlpd), coverage = mean(scored$covered),
    rmse_se = if (rmse > 0) error(squares) / (2 * rmse) else 0, nlpd_se = error(scored$nlpd),
    coverage_se = error(scored$covered)
  )
}
