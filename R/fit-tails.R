# One width cannot serve both the bulk of an input and a long tail. A spline, whose knots follow the
# data, then fits clearly better.

# An input has a long tail if it spans this many times its densest quarter. A normal one spans about
# 10.
long_tail <- 15

# The spline is tried if the curve has more than these degrees of freedom, or if so many cosines of
# the rank explain the residuals at this level. It is tried on at most so many rows, and must gain
# this much log likelihood beyond its added edf, which chance seldom does.
tail_test <- c(edf = 10, cosines = 8, level = 0.01, rows = 5000, gain = 4)

# Warn of each curve whose chosen width a long tail has spoilt.
warn_tails <- function(model, rows) {
  curves <- model$terms[vapply(model$terms, has_chosen_bridge, NA)]
  best <- model$best[[1]]
  # What an exact fit leaves is the basis's own error.
  exact <- sqrt(best$rss) <= 1e-4 * model$total[[1]]
  if (any(length(curves) == 0, !is.null(model$rho), !is.null(rows$frozen), exact)) {
    return(invisible())
  }
  rows <- slice_rows(rows, scatter_rows(rows$n, tail_test[["rows"]]))
  delayedAssign("fitted", evaluate_model(components(model, 1), rows)$mean)
  delayedAssign("residual", response_column(rows, 1) - fitted)
  for (term in curves) {
    x <- c(term_input(term, rows))
    if (!has_long_tail(x, term)) next
    doubtful <- best$edf[[term$id + 1]] > tail_test[["edf"]] ||
      varies_with_rank(weigh(residual, rows) / model$total[[1]], x)
    if (doubtful && is_beaten_by_spline(best, term, rows, residual)) {
      name <- term$input_names[term$varying]
      caution(
        "tail", "The long tail of {.var {name}} has spoilt the width of {.code {term$label}}.",
        x = "The curve misses the bulk of the data, and its band is too narrow there.",
        i = "Use {.fn phi_smooth}, which places its functions where the data are."
      )
    }
  }
}

# Is a term a single curve on a grid, whose width was chosen?
has_chosen_bridge <- function(term) {
  !is.null(term$traits[["bridge"]]) && length(term$chosen) > 0 && length(term$varying) == 1 &&
    is.null(c(term$by, term$multiplier))
}

# Has an input a long tail, and a quarter of its rows within one width?
has_long_tail <- function(x, term) {
  places <- round(knot_quantiles * (length(x) - 1)) + 1
  eighths <- cpp_sort(x)[places]
  quarters <- eighths[-(1:2)] - eighths[seq_len(length(places) - 2)]
  min(quarters[quarters > 0], Inf) < min(input_spans(term) / long_tail, term_width(term))
}

# The cosines are held constant within so many bins of the rank, which is eight to a half cycle.
rank_bins <- 64

# Do residuals vary with the rank of an input?
varies_with_rank <- function(residual, x) {
  edges <- cpp_sort(x)[ceiling(seq_len(rank_bins) / rank_bins * length(x))]
  sums <- rowsum(cbind(1, residual), findInterval(x, edges, left.open = TRUE))
  root <- sqrt(sums[, 1])
  middles <- (cumsum(sums[, 1]) - sums[, 1] / 2) / length(x)
  found <- stats::.lm.fit(root * cospi(outer(middles, 0:tail_test[["cosines"]])), sums[, 2] / root)
  left <- 1 - sum(found$effects[seq_len(found$rank)]^2) / sum(residual^2)
  stats::pbeta(left, (length(x) - found$rank) / 2, found$rank / 2) < tail_test[["level"]]
}

# Does `phi_smooth()` fit a curve and its residuals clearly better?
is_beaten_by_spline <- function(posterior, term, rows, residual) {
  alone <- list(weight = 1, included = term$id, omitted = rep(TRUE, sum(posterior$owner == 0)))
  curve <- evaluate_model(list(c(posterior, alone)), rows)$mean
  unit <- max(abs(residual))
  table <- data.frame(x = c(term_input(term, rows)), y = (residual + curve) / unit)
  fit <- basisreg(y ~ phi_smooth(x), table, weights = !!rows$weights, correlation = FALSE)
  spline <- fit$model$best[[1]]
  added <- spline$edf[[2]] - posterior$edf[[term$id + 1]]
  gain <- rows$n / 2 * log(sum(weigh(residual / unit, rows)^2) / spline$rss)
  # On a sample, the spline alone has fitted the noise of these rows.
  spared <- (1 - rows$n / phi_survey(term$basis)$rows) * posterior$edf[[term$id + 1]]
  gain - added - spared > tail_test[["gain"]]
}
