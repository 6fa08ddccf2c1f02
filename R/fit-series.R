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
  control$correlation <- NULL
  frame$columns[c("(time)", "(group)")] <- NULL
  found <- hold_warnings(fit_declared(blueprints, frame, control))
  series <- noisy_series(found$value, responses(found$value), takes_serial)
  if (!is.null(series)) {
    control$correlation <- series$correlation
    frame$columns[["(group)"]] <- series$group
    frame$columns[["(time)"]] <- series$time
    # Some terms cannot have serial noise, and a rough process may be as good as it.
    serial <- tryCatch(
      hold_warnings(fit_declared(blueprints, frame, control)), basisreg_error = function(error) NULL
    )
    if (!is.null(serial) && beats(serial$value, total_reml(found$value))) found <- serial
  }
  for (condition in found$warnings) warning(condition)
  found$value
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
