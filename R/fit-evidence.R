# The evidence for serial noise along one series. Marginal likelihood would also take jumps, spikes,
# chirps and cycles for such noise, so it must beat a model of each.

# Correlation counts if it is this strong, and gains this much log likelihood. Under independent
# noise, chance does that about once in 1,000 fits.
clear_serial <- c(rho = 0.15, gain = 5)

# More fits are spent only if the residuals' autocorrelation is this many standard errors above what
# the curve leaves of independent noise, or if the curve has the second share of the rows as its
# degrees of freedom, which hides any.
suspect_serial <- c(errors = 2.5, edf = 0.1)

# So many rows of a long series show its noise.
series_rows <- 1000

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
    y = clip_outliers(left(setdiff(ids, term$id[free])), weights), weights = weights,
    residuals = residuals, time = series$time[used], level = factor(rows$by[[term$id]]),
    group = series$group[used] %||% integer(rows$n)
  ))
}

# A lone outlier would pass for a spike, and hide the noise about it. So a row is held within this
# many standard deviations of its running median, as in Hampel's filter.
outlier_reach <- 2.5

clip_outliers <- function(y, weights) {
  medians <- c(stats::runmed(y, 3, "keep"))
  reach <- outlier_reach * stats::mad(diff(y) * sqrt(weights[-1] / 2), 0) / sqrt(weights)
  medians + pmax.int(pmin.int(y - medians, reach), -reach)
}

# A score test of autocorrelation, given the curves' `share` of the degrees of freedom.
suspects_serial <- function(residuals, share) {
  n <- length(residuals)
  residuals <- residuals / max(abs(residuals))
  errors <- (sum(residuals[-1] * residuals[-n]) / sum(residuals^2) + share) * sqrt(n)
  share > suspect_serial[["edf"]] || isTRUE(errors > suspect_serial[["errors"]])
}

# The rho of some partial residuals, unless spikes, a cycle, steps or an adaptive curve explain it.
# Frequent steps have the covariance of AR(1) noise, so they need not be beaten clearly.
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
  clear <- rho > clear_serial[["rho"]] && holds_between_spikes(table, rho) &&
    !takes_cycle(serial, table$residuals) &&
    beats_steps(serial, table) && beats_adaptive(serial, fit(FALSE), table)
  if (clear) rho
}

# A search for a rival ends when its steps gain less than this much log likelihood, or than the
# second share of what it trails by at the start.
rival_precision <- c(least = 0.05, share = 0.02)

rival_tolerance <- function(lag) max(rival_precision[["least"]], rival_precision[["share"]] * lag)

# Does a serial fit beat an `even` one with independent noise, even if that adapts?
beats_adaptive <- function(serial, even, table) {
  score <- total_reml(even)
  curve <- list(x = table$time, y = table$y, weights = table$weights)
  curves <- split_curve(curve, seq_along(table$y), if (nlevels(table$level) > 1) table$level)
  basis <- even$model$terms[[1]]$basis
  change <- rival_tolerance(score - total_reml(serial))
  beats(serial, score) &&
    beats(serial, score - (fit_stiffness(basis, curves, change = change)$gain %||% 0))
}

# However short the series, that curve may have this many degrees of freedom.
least_df <- 10

# Is a fit with serial noise clearly better than some score?
beats <- function(serial, score) score - total_reml(serial) > clear_serial[["gain"]]

# The negative log marginal likelihood of all of a fit's responses.
total_reml <- function(fit) sum(vapply(fit$model$best, `[[`, 0, "reml"))

# Does a serial fit beat a step function, both level and sloping?
beats_steps <- function(serial, table) {
  weights <- table$weights / mean(table$weights)
  flat <- serial$model$best[[1]]$unpenalised
  beats_on <- function(x) {
    y <- stats::lm.wfit(as.matrix(x), table$y, weights)$residuals
    scale <- max(abs(y)) * stats::sd(y / max(abs(y)))
    # The serial fit's score, in the units of this one and without its flat priors.
    rival <- total_reml(serial) - (length(y) - flat) * log(scale) + flat * log(2 * pi) / 2
    score <- function(value) {
      cpp_step_score(y / scale, weights / stats::plogis(value[[1]]), stats::plogis(value[[2]]))
    }
    start <- stats::qlogis(c(min(stats::var(diff(y / scale)) / 2, 1 / 2), 1 / sqrt(length(y))))
    first <- score(start)
    control <- list(reltol = rival_tolerance(first - rival) / (abs(first) + 1), abstol = rival)
    stats::optim(start, score, control = control)$value > rival
  }
  beats_on(1 + 0 * table$time) && beats_on(cbind(1, table$time - mean(table$time)))
}

# A running median over the first number of rows passes under spikes too narrow for an adaptive
# curve. Rows that stand out from it are set aside in the second number of passes. The rest must
# show the last share of rho, which allows for what the median and the trimming take.
quiet_rows <- c(window = 31, passes = 3, share = 0.5)

# Are the rows between any spikes correlated too?
holds_between_spikes <- function(table, rho) {
  n <- length(table$y)
  window <- min(quiet_rows[["window"]], n - 1 + n %% 2)
  left <- (table$y - stats::runmed(table$y, window, "constant")) * sqrt(table$weights)
  left <- left / max(abs(left))
  quiet <- rep(TRUE, n)
  for (pass in seq_len(quiet_rows[["passes"]])) {
    near <- abs(left - stats::median(left[quiet])) < outlier_reach * stats::mad(left[quiet])
    quiet <- near & c(near[-1], TRUE) & c(TRUE, near[-n])
  }
  pairs <- which(quiet[-1] & quiet[-n])
  products <- crossprod(cbind(left[pairs], left[pairs + 1]) - mean(left[pairs]))
  isTRUE(products[[2]] / sqrt(products[[1]] * products[[4]]) > quiet_rows[["share"]] * rho)
}

# A periodogram's peak is a cycle at these log odds, by Fisher's test (Proc. R. Soc. A 125, 1929).
cycle_odds <- 6

# Has a serial fit a clear cycle in its noise, of which a curve's `residuals` have under half?
takes_cycle <- function(serial, residuals) {
  power <- function(x) Mod(stats::fft(x / stats::sigma(serial)))[1 + seq_len(length(x) %/% 2)]^2
  whitened <- power(stats::residuals(serial, "normalized") * stats::sigma(serial))
  peak <- which.max(whitened)
  clear <- whitened[peak] / mean(whitened) > log(length(whitened)) + cycle_odds
  isTRUE(clear && power(residuals)[peak] < power(stats::residuals(serial, "pearson"))[peak] / 2)
}
