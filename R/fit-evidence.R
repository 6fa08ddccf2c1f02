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
    residuals = residuals, time = series$time[used], level = rows$by[[term$id]],
    group = series$group[used] %||% integer(rows$n)
  ))
}

# A lone outlier would pass for a spike, and hide the noise about it. So a row is held within this
# many standard deviations of its running median, as in Hampel's filter.
outlier_reach <- 2.5

clip_outliers <- function(y, weights) {
  medians <- c(stats::runmed(y, 3, "keep"))
  noise <- quick_median(abs(diff(y)) * sqrt(weights[-1] / 2)) / stats::qnorm(0.75)
  reach <- outlier_reach * noise / sqrt(weights)
  medians + pmax.int(pmin.int(y - medians, reach), -reach)
}

# A score test of autocorrelation, given the curves' `share` of the degrees of freedom.
suspects_serial <- function(residuals, share) {
  n <- length(residuals)
  residuals <- residuals / max(abs(residuals))
  errors <- (sum(residuals[-1] * residuals[-n]) / sum(residuals^2) + share) * sqrt(n)
  share > suspect_serial[["edf"]] || isTRUE(errors > suspect_serial[["errors"]])
}

# The rho of some partial residuals, unless spikes, a cycle, an adaptive curve or steps explain it.
compare_series <- function(table) {
  table <- series_table(table)
  if (is.null(table)) {
    return(NULL)
  }
  # A curve that would still need more beside serial noise is not that noise in disguise.
  most <- max(suspect_serial[["edf"]] * length(table$y) / max(table$level), least_df)
  knots <- series_knots(table, knots_per_value * most)
  serial <- cpp_fit_series(table, knots, most_rho, (most - 1) * max(table$level))
  clear <- serial$rho > clear_serial[["rho"]] && holds_between_spikes(table, serial$rho) &&
    !takes_cycle(serial, table) && beats_adaptive(serial$score, table) &&
    beats_steps(serial$score, table)
  if (clear) serial$rho
}

# However short the series, that curve may have this many degrees of freedom.
least_df <- 10

# Noise that is more correlated than this is a random walk, on as many rows as are looked at.
most_rho <- 0.9995

# A table of rows in units near 1, with their serial links, their times as `x` from 0 to 1, and what
# is `bent` in `y`, which has each level's line taken out. It is `NULL` if the lines leave nothing.
series_table <- function(table) {
  level <- table$level %||% rep(1L, length(table$y))
  distinct <- !duplicated(level * length(level) + match(table$time, table$time))
  kept <- which(tabulate(level[distinct])[level] > 2)
  if (length(kept) == 0) {
    return(NULL)
  }
  table <- lapply(table, `[`, kept)
  table$level <- level <- match(level[kept], unique(level[kept]))
  unit <- max(abs(table$y))
  table$y <- table$y / unit
  table$residuals <- table$residuals / unit / sqrt(mean(table$weights))
  table$weights <- table$weights / mean(table$weights)
  table$x <- (table$time - min(table$time)) / diff(range(table$time))
  sums <- function(x) unname(rowsum(x, level, FALSE))[level, ]
  both <- cbind(table$x, table$y)
  both <- both - sums(both) / tabulate(level)[level]
  products <- sums(both * both[, 1])
  table$bent <- both[, 2] - both[, 1] * products[, 2] / products[, 1]
  columns <- list("(time)" = table$time, "(group)" = table$group)
  table$places <- cpp_sort(unique(table$x))
  if (isTRUE(any(table$bent != 0))) c(table, serial_links(list(columns = columns)))
}

# Knots for a table's curves, with at most so many intervals and so many for each step of a curve.
series_knots <- function(table, most = Inf, per_step = knots_per_value) {
  steps <- min(length(table$places), length(table$y) / max(table$level)) - 1
  intervals <- ceiling(min(most, per_step * steps))
  cpp_spline_knots(table$places, intervals, NA, knot_spacing[["rank_share"]])$knots
}

# A search for a rival ends when its steps gain less than this much log likelihood, or than the
# second share of what it trails by at the start.
rival_precision <- c(least = 0.05, share = 0.02)

rival_tolerance <- function(lag) max(rival_precision[["least"]], rival_precision[["share"]] * lag)

# Is the score of a fit with serial noise clearly better than that of a rival?
beats <- function(score, rival) rival - score > clear_serial[["gain"]]

# Does it beat that of a curve in independent noise, even if its smoothness adapts?
beats_adaptive <- function(score, table) {
  even <- cpp_fit_series(table, series_knots(table, per_step = 1), 0, Inf)
  if (!beats(score, even$score)) {
    return(FALSE)
  }
  axis <- list(origin = 0, span = 1, knots = series_knots(table))
  gaps <- diff(axis$knots)
  spacing <- (c(gaps, gaps[[length(gaps)]]) + c(gaps[[1]], gaps)) / 2
  curves <- lapply(split(seq_along(table$y), table$level), function(own) {
    lapply(table[c("x", "y", "weights")], `[`, own)
  })
  scorer <- bend_scorer(axis, spacing, curves, NULL)
  # The same curve has a stiffness that grows as the fourth power of the number of knots.
  start <- scorer(even$stiffness * knots_per_value^4)
  found <- find_stiffness(scorer, rival_tolerance(even$score - score), start)
  beats(score, even$score - found$gain %||% 0)
}

# Does it beat that of a step function, both level and sloping? Frequent steps have the covariance
# of AR(1) noise, so they need not be beaten clearly.
beats_steps <- function(score, table) {
  flat <- 2 * max(table$level)
  found <- NULL
  for (x in list(cbind(1 + 0 * table$x), cbind(1, table$x))) {
    y <- stats::lm.wfit(x, table$y, table$weights)$residuals
    scale <- stats::sd(y)
    # The score in the units of this rival, and without its flat priors.
    own <- score - (length(y) - flat) * log(scale) + flat * log(2 * pi) / 2
    rival <- function(value) {
      chances <- stats::plogis(value)
      cpp_step_score(y / scale, table$weights / chances[[1]], chances[[2]])
    }
    guess <- c(min(stats::var(diff(y / scale)) / 2, 1 / 2), 1 / sqrt(length(y)))
    start <- found$par %||% stats::qlogis(guess)
    first <- rival(start)
    control <- list(reltol = rival_tolerance(first - own) / (abs(first) + 1), abstol = own)
    found <- if (first > own) stats::optim(start, rival, control = control)
    if (!isTRUE(found$value > own)) {
      return(FALSE)
    }
  }
  TRUE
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
    away <- abs(left - quick_median(left[quiet]))
    near <- away < outlier_reach * quick_median(away[quiet]) / stats::qnorm(0.75)
    quiet <- near & c(near[-1], TRUE) & c(TRUE, near[-n])
  }
  pairs <- which(quiet[-1] & quiet[-n])
  products <- crossprod(cbind(left[pairs], left[pairs + 1]) - mean(left[pairs]))
  isTRUE(products[[2]] / sqrt(products[[1]] * products[[4]]) > quiet_rows[["share"]] * rho)
}

# A periodogram's peak is a cycle at these log odds, by Fisher's test (Proc. R. Soc. A 125, 1929).
# A cycle whose period drifts shows only in stretches, which are halved down to so many rows. It
# must turn so often in one, which a spike does not.
clear_cycle <- c(odds = 6, rows = 24, turns = 4)

# Has a serial fit a clear cycle in its noise, of which the table's residuals have under half?
takes_cycle <- function(serial, table) {
  n <- length(table$y)
  noise <- serial$residuals * sqrt(table$weights)
  sizes <- n %/% 2^(0:max(log2(n / clear_cycle[["rows"]]), 0))
  for (size in sizes) {
    starts <- round(seq.int(0, n - size, length.out = 2 * (n %/% size) - 1))
    turns <- (if (size < n) clear_cycle[["turns"]] else 1):(size %/% 2)
    power <- function(x) {
      waves <- stats::mvfft(matrix(x[seq_len(size) + rep(starts, each = size)], size))
      Mod(waves[1 + turns, , drop = FALSE])^2
    }
    whitened <- power(serial$whitened)
    peak <- which.max(whitened)
    # A stretch may be noisier than the rest, or have spikes, which raise all its slow waves.
    place <- arrayInd(peak, dim(whitened))
    own <- whitened[, place[[2]]]
    slow <- own[turns <= 2 * turns[[place[[1]]]]]
    local <- if (size < n) max(quick_median(own), quick_median(slow)) / log(2)
    tests <- length(whitened) * if (size < n) length(sizes) - 1 else 1
    odds <- whitened[[peak]] / max(mean(whitened), local) - log(tests)
    if (odds > clear_cycle[["odds"]] && power(table$residuals)[[peak]] < power(noise)[[peak]] / 2) {
      return(TRUE)
    }
  }
  FALSE
}
