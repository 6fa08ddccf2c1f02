# The search along one positive setting. Criteria have several minima and jumps, so we scan, extend
# the scan while the score falls, and then split the intervals that could still hide a better score.

# The least gain in a score that is usually worth another try.
usual_gain <- 0.03

#' Minimise a score over one positive number
#' @param evaluate (function) Gives a list with a `score` and perhaps `headroom`, the most that a
#'   smaller value could gain; or `NULL` past a limit of size.
#' @param ladder (double) The first values to try, decreasing.
#' @param bounds (double) The least and the greatest value.
#' @param span (number or `NULL`) The score jumps just above each `span / k`.
#' @param splits (number) The most intervals to split.
#' @param enough (number) The least gain in the score that is worth another try.
#' @param patience (number) End the scan after this many clear rises in a row.
#' @noRd
search_line <- function(evaluate, ladder, bounds, span, splits, enough, patience = Inf) {
  line <- scan_line(evaluate, unique(pmax.int(ladder, bounds[[1]])), patience)
  held_back <- extend_down(line, bounds[[1]], span, enough)
  extend_up(line, bounds[[2]])
  for (i in seq_len(splits)) {
    value <- cpp_next_split(line$values, line$scores, span %||% 0, enough)
    if (is.na(value) || !visit(line, value)) break
  }
  trace <- list(parameter = "width", value = line$values, score = line$scores)
  c(line$best, list(traces = list(trace), held_back = held_back))
}

#' Start a search by scoring each value of a ladder
#'
#' Once the scores rise steadily, each narrower basis pays more for its size. The scan then ends
#' when a score trails the best by more than all the headroom that is left.
#' @inheritParams search_line
#' @noRd
scan_line <- function(evaluate, ladder, patience) {
  line <- new.env(parent = emptyenv())
  line$evaluate <- evaluate
  rises <- 0
  for (value in ladder) {
    if (rises >= patience || !visit(line, value)) break
    rises <- if (line$scores[[1]] > line$best$score + 5) rises + 1 else 0
    steady <- rises >= 4 && !is.unsorted(line$scores[4:1])
    if (steady && isTRUE(line$scores[[1]] > line$best$score + 5 + line$headroom)) break
  }
  if (is.null(line$best)) {
    fail(
      "limit", "Even the widest basis has over {big(limits$searched_columns)} columns per term.",
      i = "Use fewer levels in {.arg by}."
    )
  }
  line
}

#' Score one value, and record it in order
#' @param line (environment) The search: `evaluate`, `values`, `scores` and `best`.
#' @param value (number) The value.
#' @return Whether it could be scored.
#' @noRd
visit <- function(line, value) {
  result <- line$evaluate(value)
  if (is.null(result)) {
    return(FALSE)
  }
  below <- line$values < value
  line$values <- c(line$values[below], value, line$values[!below])
  line$scores <- c(line$scores[below], result$score, line$scores[!below])
  line$headroom <- result$headroom
  if (is.null(line$best) || result$score < line$best$score - 1e-6) line$best <- result
  TRUE
}

#' Go narrower while the score falls
#' @param line (environment) The search.
#' @param lowest (number) The least value.
#' @inheritParams search_line
#' @return Whether a limit of size stopped a score that was clearly still falling.
#' @noRd
extend_down <- function(line, lowest, span, enough) {
  while (length(line$values) > 1 && line$values[[1]] > lowest) {
    fall <- line$scores[[2]] - line$scores[[1]]
    leading <- line$scores[[1]] <= line$best$score
    # A steep fall matters even behind the best: finer structure is coming into reach.
    if (!isTRUE(fall > c(5, enough)[[1 + leading]])) break
    if (!visit(line, max(step_down(line$values[[1]], span), lowest))) {
      return(leading && fall > 2)
    }
  }
  FALSE
}

#' The next value below another
#' @param value (number) The value.
#' @param span (number or `NULL`) The score jumps just above each `span / k`.
#' @noRd
step_down <- function(value, span) {
  value <- value / sqrt(2)
  if (!is.null(span) && value < span) span / ceiling(span / value) else value
}

#' Go wider while the score falls
#' @param line (environment) The search.
#' @param highest (number) The greatest value.
#' @noRd
extend_up <- function(line, highest) {
  repeat {
    last <- length(line$values)
    scores <- line$scores
    if (last < 2 || !scores[[last]] < min(scores[[last - 1]] - 0.005, line$best$score + 0.5)) break
    if (line$values[[last]] >= highest || !visit(line, 2 * line$values[[last]])) break
  }
}
