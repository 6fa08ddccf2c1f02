#' Safeguards against fitting noise
#'
#' If a model understates the noise, or wrongly assumes that it is independent, the marginal
#' likelihood favours a curve that follows the noise. [basisreg()] guards against three common
#' causes of this. `vignette("accuracy")` reports how often the safeguards act.
#'
#' # Overdispersion
#' Counts or trials are judged to be overdispersed if Pearson's estimate of the dispersion is above
#' 1.2 and the score test of Dean and Lawless (1989) rejects at the 0.2% level. The smoothing
#' parameters of the curves, and the variances of any random effects in the same model, are then
#' chosen as for the quasi family. The family itself is not changed, so the intervals are too
#' narrow, and a warning suggests a better family. A model with no curve gets the same warning.
#'
#' Sampling weights are treated as overdispersion. Whole-number weights are treated as frequencies
#' if the residuals of rows with the same predictors cancel, as they do in a contingency table.
#' Fractional weights on a binary response always trigger the safeguard.
#'
#' Excess variation that occurs only in runs along a curve, as at a jump or a peak, is treated as
#' signal. It gives a note in [summary()] instead of a warning. This exception does not apply to a
#' spike in a single row, or to a fit in chunks.
#'
#' # Serial correlation
#' An input counts as a time series if at least half of its steps have the same size and no value is
#' repeated, either overall or within the levels of a factor in the model. With
#' `correlation = NULL`, a curve along such an input gets AR(1) errors if their correlation is above
#' 0.15 and they gain at least 5 units of log marginal likelihood. Jumps, spikes and cycles can look
#' like correlation, so on the first 1,000 rows the AR(1) model must also beat an adaptive curve and
#' a step function (Barry and Hartigan, 1992), and must not absorb a clear cycle.
#'
#' The result is the same as with `correlation = ~ time` or `~ time | group`, and `print()` says so.
#' Predictions then follow the trend. To interpolate the series itself, use `correlation = FALSE`.
#' [anova()] gives the same correlation structure to all the fits that it compares.
#'
#' This safeguard needs Gaussian errors, a lambda that is chosen from the data, and series of at
#' least 20 rows on average. With several responses, all of them must meet the conditions. In other
#' models with no `family`, [summary()] notes any serial correlation, and a fit in chunks warns of
#' it. Models with a `family` are not checked.
#'
#' # Duplicated rows
#' Rows with the same inputs can be copies, as in a bootstrap sample or a join, or repeated readings
#' of one specimen. Their scatter then understates the noise. If such rows agree much more closely
#' than neighbouring sets of rows do, the smoothness is chosen from the differences between the
#' sets. Larger and fewer sets need stronger evidence, so where an input value has many independent
#' rows, the fit still approaches their mean.
#'
#' With no `family`, intervals widen to match, unless a parametric term varies within the sets.
#' Tests of curves still count every row. To allow for repeated readings in all results, add a
#' [phi_random()] term for the specimen.
#' @references Barry, D. and Hartigan, J. A. (1992). Product partition models for change point
#'   problems. *Annals of Statistics* 20, 260-279.
#'
#'   Dean, C. and Lawless, J. F. (1989). Tests for detecting overdispersion in Poisson regression
#'   models. *Journal of the American Statistical Association* 84, 467-472.
#' @examples
#' lake <- data.frame(year = c(time(LakeHuron)), feet = c(LakeHuron))
#' basisreg(feet ~ phi_smooth(year), lake)
#' basisreg(feet ~ phi_smooth(year), lake, correlation = FALSE)
#' @name basisreg-noise
NULL

# Series shorter than this on average are a panel's. Its dependence is for random terms to describe.
least_series <- 20

# Fit a frame, with serial noise if its `control` is to seek that and the data call for it.
fit_frame <- function(blueprints, frame, control) {
  if (!isTRUE(control$seek_serial)) {
    return(fit_declared(blueprints, frame, control))
  }
  # What an earlier fit found is found again, or not.
  found <- hold_warnings(fit_with_series(blueprints, frame, control, NULL))
  series <- noisy_series(found$value, responses(found$value), takes_serial)
  if (!is.null(series)) {
    # Some terms cannot have serial noise, and a rough process may be as good as it.
    serial <- tryCatch(
      hold_warnings(fit_with_series(blueprints, frame, control, series)),
      basisreg_error = function(error) NULL
    )
    score <- function(held) sum(vapply(held$value$model$best, `[[`, 0, "reml"))
    if (!is.null(serial) && beats(score(serial), score(found))) found <- serial
  }
  for (condition in found$warnings) warning(condition)
  found$value
}

# Fit a frame with serial noise along a `series`, or with none if that is `NULL`.
fit_with_series <- function(blueprints, frame, control, series) {
  control$correlation <- series$label
  blueprints$mean$timing <- series$timing
  frame$columns[["(group)"]] <- series$group
  frame$columns[["(time)"]] <- series$time
  fit_declared(blueprints, frame, control)
}

# Fits that all have any serial noise which one of them found, so that they compare.
share_series <- function(fits) {
  sought <- vapply(fits, function(fit) isTRUE(fit$control$seek_serial), NA)
  serial <- vapply(fits, function(fit) !is.null(fit$model$rho), NA)
  if (any(sought & serial)) {
    check_comparable(stats::setNames(fits, paste("Model", seq_along(fits))))
    first <- fits[[which.max(sought & serial)]]
    columns <- first$frame$columns
    series <- list(
      label = first$control$correlation, time = columns[["(time)"]], group = columns[["(group)"]],
      timing = first$blueprints$mean$timing
    )
    fits[sought & !serial] <- lapply(fits[sought & !serial], function(fit) {
      fit_with_series(fit$blueprints, fit$frame, fit$control, series)
    })
  }
  fits
}

# The `value` of some code, and the `warnings` of ours that it would have given.
hold_warnings <- function(code) {
  warnings <- list()
  value <- withCallingHandlers(code, basisreg_warning = function(condition) {
    warnings[[length(warnings) + 1]] <<- condition
    rlang::cnd_muffle(condition)
  })
  list(value = value, warnings = warnings)
}

# Is serial noise along a series for a fit to take, rather than to point out?
takes_serial <- function(fit, term, series) {
  open <- fit$model$open_lambda[[term$id]]
  isTRUE(fit$control$seek_serial) && open && series$length >= least_series
}

# The first series that `suits` a fit and along which all these responses have serial noise.
noisy_series <- function(fit, responses, suits) {
  for (term in fit$model$terms) {
    series <- find_series(fit, term)
    if (is.null(series) || !suits(fit, term, series)) next
    series$rho <- unlist(lapply(responses, series_rho, fit, term, series))
    if (length(series$rho) == length(responses)) {
      return(series)
    }
  }
}
