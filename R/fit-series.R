# Serial noise that a call did not declare. A curve along a series would follow it, so the fit takes
# that noise where it explains the data clearly better than any curve does.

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
    if (!is.null(serial) && beats(serial$value, total_reml(found$value))) found <- serial
  }
  for (condition in found$warnings) warning(condition)
  found$value
}

# Fit a frame with serial noise along a `series`, or with none if that is `NULL`.
fit_with_series <- function(blueprints, frame, control, series) {
  control$correlation <- series$label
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
      label = first$control$correlation, time = columns[["(time)"]], group = columns[["(group)"]]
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
