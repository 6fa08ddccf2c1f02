# One width cannot serve both the bulk of an input and a long tail. The rows in the bulk then show
# it, by residuals that vary with their rank, and a spline on knots that follow the data fits better.

# An input has a long tail if it spans this many times its densest quarter. A normal one spans about
# 10.
long_tail <- 15

# The residuals are tested against this many cosines of the rank, on at most so many rows, and at
# this level. The spline must then gain the last number of units of log likelihood, less its edf,
# and must lower the variance of the residuals by the share given.
tail_test <- c(cosines = 12, rows = 5000, level = 0.05, gain = 5, share = 0.005)

#' Warn of each curve whose chosen width a long tail has spoilt
#' @param model (list) From `fit_model()`.
#' @param rows (list) From `mold()`: those that it was fitted to, or in chunks some.
#' @noRd
warn_tails <- function(model, rows) {
  curves <- Filter(function(term) {
    alone <- length(term$varying) == 1 && is.null(c(term$by, term$multiplier))
    alone && !is.null(term$traits[["bridge"]]) && length(term$chosen) > 0
  }, model$terms)
  if (length(curves) == 0 || !is.null(model$rho)) {
    return(invisible())
  }
  rows <- slice_rows(rows, scatter_rows(rows$n, tail_test[["rows"]]))
  delayedAssign(
    "residual", response_column(rows, 1) - evaluate_model(components(model, 1), rows)$mean
  )
  for (term in curves) {
    x <- c(term_input(term, rows))
    if (!has_long_tail(x, input_spans(term))) next
    spoilt <- varies_with_rank(weigh(residual, rows) / model$total[[1]], x) &&
      is_beaten_by_spline(model$best[[1]], term, rows, residual)
    if (spoilt) {
      name <- term$input_names[term$varying]
      caution(
        "tail", "The long tail of {.var {name}} has spoilt the width of {.code {term$label}}.",
        x = "The curve misses the bulk of the data, and its band is too narrow there.",
        i = "Use {.fn phi_smooth}, which places its functions where the data are."
      )
    }
  }
}

#' Has an input a long tail?
#' @param x (double) Some of its values.
#' @param span (number) The range of all.
#' @noRd
has_long_tail <- function(x, span) {
  places <- round(knot_quantiles * (length(x) - 1)) + 1
  eighths <- sort.int(x, partial = unique(places))[places]
  quarters <- eighths[-(1:2)] - eighths[seq_len(length(places) - 2)]
  span > long_tail * min(quarters[quarters > 0], span)
}

#' Do residuals vary with the rank of an input?
#' @param residual (double) In units of the response's spread.
#' @param x (double) The input.
#' @noRd
varies_with_rank <- function(residual, x) {
  count <- tail_test[["cosines"]]
  scores <- residual * cospi(outer((rank(x) - 0.5) / length(x), seq_len(count)))
  statistic <- sum(colSums(scores)^2 / colSums(scores^2))
  # What an exact fit leaves is the basis's own error.
  isTRUE(sum(residual^2) > 1e-8 && statistic > stats::qchisq(1 - tail_test[["level"]], count))
}

#' Does `phi_smooth()` fit a curve and its residuals clearly better?
#' @param posterior (list) A posterior.
#' @param term (list) The curve's term.
#' @inheritParams warn_tails
#' @param residual (double) At those rows.
#' @noRd
is_beaten_by_spline <- function(posterior, term, rows, residual) {
  curve <- cpp_multiply(curve_columns(term, rows), posterior$coefficients[posterior$owner == term$id])
  unit <- max(abs(residual))
  table <- data.frame(x = c(term_input(term, rows)), y = (residual + c(curve)) / unit)
  spline <- basisreg(y ~ phi_smooth(x), table, weights = !!rows$weights)$model$best[[1]]
  added <- max(spline$edf[[2]] - posterior$edf[[term$id + 1]], 0)
  gain <- rows$n / 2 * log(sum(weigh(residual / unit, rows)^2) / spline$rss) - added
  gain > max(tail_test[["gain"]], tail_test[["share"]] * rows$n / 2)
}
