#' Curves do not fit noise
#'
#' If the declared noise is too small or too simple, the likeliest curve is one that follows that
#' noise from row to row. So smoothness is chosen with three safeguards. `vignette("accuracy")`
#' gives how often each is right.
#'
#' # Overdispersion
#' Counts or trials are clearly overdispersed if Pearson's dispersion is above 1.2, and the score
#' test of Dean and Lawless rejects at 0.2%. Curves then get the smoothness of the quasi family, and
#' random effects beside them its variances. The family stays as declared, so intervals are too
#' narrow, and a warning names the remedy. A fit with no curve gets the same warning.
#'
#' Sampling weights count as overdispersion. Whole weights are frequencies if the residuals of rows
#' with the same predictors cancel, as they do in a table. Weights on a binary response that are not
#' whole always get the quasi family's curve and the warning.
#'
#' An excess that comes only in runs along a curve, as at a jump or a peak, is taken for signal. It
#' gets a note in [summary()] and no warning. A spike of a single row counts as noise, and so does
#' any excess in chunks.
#'
#' # Serial noise
#' An input is a series if at least half of its steps are the usual one, and no value repeats, in
#' all rows or within the levels of a factor of the model. With `correlation = NULL`, a curve along
#' a series gets AR(1) noise if all of these hold on its first 1,000 rows:
#' * The correlation is above 0.15, and the rows between any spikes show it too.
#' * It gains 5 units of log marginal likelihood over an adaptive curve, with lone outliers held
#'   back, and as much over the model itself on all rows.
#' * It beats a step function, averaged over all places of the jumps as by Barry and Hartigan.
#' * It does not take over a clear cycle that the curve had fitted, even one whose period drifts.
#'
#' The fit is then that of `correlation = ~ time` or `~ time | group`, and `print()` says so. It
#' predicts the mean curve. To interpolate the series itself, give `correlation = FALSE`. [anova()]
#' gives such noise to all the fits that it compares.
#'
#' The noise must be Gaussian, the curve's lambda open, and the series 20 rows long on average. With
#' several responses, all must call for it. Otherwise [summary()] points to any serial noise, or in
#' chunks a warning does. It is not looked for under a `family`.
#'
#' # Shared noise
#' Rows with the same inputs may be copies, as in a bootstrap or a join, or close readings of one
#' sample. Their scatter then understates the noise, and smoothness is chosen from the differences
#' between such sets of rows. The rows of a set must agree far better than neighbouring
#' sets do, and the more so the larger and the fewer they are. So at a value with many independent
#' rows, the fit approaches their mean. With no `family`, intervals widen to match, unless a plain
#' term varies within the sets. Tests of curves count every row. To allow for the sharing
#' everywhere, add [phi_random()] of the sample.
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
