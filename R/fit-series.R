# Serial noise that a call did not declare. A curve along a series would follow it, so the fit takes
# that noise where it explains the data clearly better than any curve does.

# Correlation counts if it is this strong, and gains this much log likelihood. Under independent
# noise, chance does that about once in 1,000 fits.
clear_serial <- c(rho = 0.15, gain = 5)

# More fits are spent only if the residuals' autocorrelation is this many standard errors above what
# the curve leaves of independent noise, or if the curve has the second share of the rows as its
# degrees of freedom, which hides any.
suspect_serial <- c(errors = 2, edf = 0.1)

# Series shorter than this on average are a panel's. Its dependence is for random terms to describe.
least_series <- 20

# So many rows of a long series show its noise.
series_rows <- 2000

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
    if (!is.null(serial) && is_clearly_serial(serial$value, found$value)) found <- serial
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

# The correlation that explains a curve and its residuals better than any curve does, or `NULL`.
series_rho <- function(r, fit, term, series) {
  best <- fit$model$best[[r]]
  used <- utils::head(series$rows, series_rows)
  rows <- mold(fit$blueprints$mean, frame_rows(fit$frame, used), response = TRUE)
  weights <- working_weights(fit)[used] %||% rep(1, rows$n)
  left <- function(ids) {
    part <- c(best, list(weight = 1, included = ids))
    response_column(rows, r) - evaluate_model(list(part), rows)$mean
  }
  ids <- seq_along(best$terms)
  residuals <- left(ids) * sqrt(weights)
  exact <- !(sqrt(best$rss) > 1e-6 * fit$model$total[[r]])
  if (exact || !suspects_serial(residuals, sum(best$edf[-1][series$curves]) / fit$model$n)) {
    return(NULL)
  }
  # Cycles and varying coefficients stay as they were fitted.
  free <- is.null(c(term$traits[["period"]], term$multiplier))
  compare_series(list(
    y = left(setdiff(ids, term$id[free])), residuals = residuals, weights = weights,
    time = series$time[used], group = series$group[used] %||% integer(rows$n),
    level = factor(rows$by[[term$id]])
  ))
}

# A score test of autocorrelation, given the curves' `share` of the degrees of freedom.
suspects_serial <- function(residuals, share) {
  n <- length(residuals)
  residuals <- residuals / max(abs(residuals))
  errors <- (sum(residuals[-1] * residuals[-n]) / sum(residuals^2) + share) * sqrt(n)
  share > suspect_serial[["edf"]] || isTRUE(errors > suspect_serial[["errors"]])
}

# The rho of a table of partial residuals, if it takes no cycle and beats an adaptive curve.
compare_series <- function(table) {
  by <- if (nlevels(table$level) > 1) quote(level)
  fit <- function(correlation, ...) {
    curve <- rlang::call2("phi_smooth", quote(time), by = by, ...)
    formula <- call("~", quote(y), call("+", by %||% 1, curve))
    suppressWarnings(basisreg(formula, table, weights, correlation = correlation))
  }
  # A curve that would still need more beside serial noise is not that noise in disguise.
  most <- max(suspect_serial[["edf"]] * length(table$y) / max(nlevels(table$level), 1), least_df)
  serial <- fit(~ time | group, max_df = most)
  rho <- serial$model$rho
  if (rho > clear_serial[["rho"]] && !takes_cycle(serial, table$residuals)) {
    if (is_clearly_serial(serial, fit(FALSE, adaptive = TRUE))) rho
  }
}

# However short the series, that curve may have this many degrees of freedom.
least_df <- 10

# Is a fit with serial noise clearly better than one without?
is_clearly_serial <- function(serial, plain) {
  score <- function(fit) sum(vapply(fit$model$best, `[[`, 0, "reml"))
  score(plain) - score(serial) > clear_serial[["gain"]]
}

# A peak of a periodogram is a cycle at these log odds, by Fisher's test (Proc. R. Soc. A 125, 1929).
cycle_odds <- 6

# Does a serial fit leave a clear cycle in its noise, of which a curve's `residuals` have under half?
takes_cycle <- function(serial, residuals) {
  power <- function(x) Mod(stats::fft(x / stats::sigma(serial)))[1 + seq_len(length(x) %/% 2)]^2
  whitened <- power(stats::residuals(serial, "normalized") * stats::sigma(serial))
  peak <- which.max(whitened)
  clear <- whitened[peak] / mean(whitened) > log(length(whitened)) + cycle_odds
  isTRUE(clear && power(residuals)[peak] < power(stats::residuals(serial, "pearson"))[peak] / 2)
}
