# The search for a width. Criteria have several minima in it, and on a grid they jump wherever the
# number of centres does: just above each width span / k. So we scan, extend the scan while the score
# falls, and then split the intervals that could still hide a better score.

#' Choose the widths of a term
#' @param term (`phi`) With starting widths.
#' @param score (function) From `shape_scorer()`.
#' @param global (flag) Scan all widths, or only those near the present ones?
#' @param resolution (number) From `search_resolution()`.
#' @return The best result of `score`, with `traces` of the search and the flag `held_back`.
#' @noRd
search_widths <- function(term, score, global, resolution) {
  inputs <- length(term$width)
  lowest <- vapply(term$spacing, covering_width, 0, term$rows) / 2
  if (inherits(term, "phi_grid")) lowest <- pmax.int(lowest, 2 * term$span / limits$centers)
  usual <- pmax.int(vapply(term$spacing, covering_width, 0, resolution), lowest)
  steps <- if (inherits(term, "phi_grid") && is.null(term$centers)) term$span
  levels <- max(1, length(term$levels))
  try_widths <- function(width) {
    candidate <- with_width(term, width, compact = TRUE)
    if (!is.null(term$centers) || phi_size(candidate) * levels <= limits$searched_columns * max(1, levels / 4)) score(candidate)
  }
  along <- function(j, ladder, splits) {
    width <- term$width
    best <- search_line(
      function(w) try_widths(replace(width, j, w)), ladder,
      c(lowest[[j]], 1000 * term$span[[j]]), steps[j], splits
    )
    best$traces[[1]]$input <- j
    best
  }
  if (inputs == 1 && global) {
    best <- along(1, width_ladder(term$span, usual, !is.null(steps)), 12)
    best$held_back <- best$held_back || covering_width(term$spacing[[1]], min(resolution, 8)) < lowest
    return(best)
  }
  if (global) {
    best <- scan_together(term, try_widths, usual, lowest)
    if (inherits(term, "phi_gp")) {
      return(best)
    }
    term <- best$term
  }
  traces <- list()
  for (j in rep(seq_len(inputs), if (global) 2 else 1)) {
    best <- along(j, term$width[[j]] * c(1.4, 1, 1 / 1.4), if (inputs == 1) 6 else 3)
    term <- best$term
    traces[j] <- best$traces
  }
  best$traces <- traces
  best
}

#' The widths of the first scan, from wide to narrow
#' @param span (number) The input's range.
#' @param narrowest (number) Where the scan ends.
#' @param stepped (flag) Put the widths where the number of centres steps?
#' @noRd
width_ladder <- function(span, narrowest, stepped) {
  counts <- 2^(0:max(2, floor(2 * log2(span / narrowest) + 1e-6)) / 2)
  span / c(1 / 4, 1 / 2, if (stepped) unique(round(counts)) else counts)
}

#' Scan a common multiple of the widths of several inputs
#' @param term (`phi`) A learned term.
#' @param try_widths (function) Scores a vector of widths.
#' @param usual,lowest (double) For each input, where the scan ends and where its extension must.
#' @noRd
scan_together <- function(term, try_widths, usual, lowest) {
  base <- vapply(term$spacing, bulk_extent, 0)
  ladder <- width_ladder(1, min(usual / base), FALSE)
  best <- search_line(
    function(multiple) try_widths(pmax(base * multiple, lowest)), ladder,
    c(min(lowest / base), 1000), NULL, 0, patience = 2
  )
  best$traces[[1]]$parameter <- "multiple of each input's extent"
  best
}

#' Minimise a score over one positive number
#' @param evaluate (function) Gives a list with a `score`, or `NULL` past a limit of size.
#' @param ladder (double) The first values to try, decreasing.
#' @param bounds (double) The least and the greatest value.
#' @param span (number or `NULL`) The score jumps just above each `span / k`.
#' @param splits (number) The most intervals to split.
#' @param patience (number) End the scan after this many clear rises in a row.
#' @noRd
search_line <- function(evaluate, ladder, bounds, span, splits, patience = Inf) {
  line <- new.env(parent = emptyenv())
  line$evaluate <- evaluate
  rises <- 0
  for (value in unique(pmax.int(ladder, bounds[[1]]))) {
    if (rises >= patience || !visit(line, value)) break
    rises <- if (line$scores[[1]] > line$best$score + 5) rises + 1 else 0
  }
  if (is.null(line$best)) {
    fail("limit", "Even the widest basis has over {big(limits$searched_columns)} columns per term.", i = "Use fewer levels in {.arg by}.")
  }
  held_back <- extend_down(line, bounds[[1]], span)
  extend_up(line, bounds[[2]])
  for (i in seq_len(splits)) {
    value <- next_split(line$values, line$scores, span)
    if (is.null(value) || !visit(line, value)) break
  }
  trace <- list(parameter = "width", value = line$values, score = line$scores)
  c(line$best, list(traces = list(trace), held_back = held_back))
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
  if (is.null(line$best) || result$score < line$best$score - 1e-6) line$best <- result
  TRUE
}

#' Go narrower while the score falls
#' @param line (environment) The search.
#' @param lowest (number) The least value.
#' @param span (number or `NULL`) The score jumps just above each `span / k`.
#' @return Whether a limit of size stopped a score that was clearly still falling.
#' @noRd
extend_down <- function(line, lowest, span) {
  while (length(line$values) > 1 && line$values[[1]] > lowest) {
    scores <- line$scores
    leading <- scores[[1]] <= line$best$score
    # A steep fall matters even behind the best: finer structure is coming into reach.
    if (!scores[[1]] < scores[[2]] - if (leading) 0.02 else 5) break
    value <- line$values[[1]] / sqrt(2)
    if (!is.null(span) && value < span) value <- span / ceiling(span / value)
    if (!visit(line, max(value, lowest))) {
      return(leading && scores[[1]] < scores[[2]] - 2)
    }
  }
  FALSE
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

#' The next value to try, or `NULL` if no interval could hide a clearly better score
#' @param values,scores (double) Those tried, in order.
#' @param span (number or `NULL`) The score jumps just above each `span / k`.
#' @noRd
next_split <- function(values, scores, span) {
  least <- min(scores)
  scores <- pmin.int(scores - least, 1e6)
  logs <- log(values)
  open <- which(logs[-1] - logs[-length(logs)] > 0.005)
  if (length(open) < 2 || !is.finite(least)) {
    return(NULL)
  }
  gap <- logs[open + 1] - logs[open]
  slope <- (scores[open + 1] - scores[open]) / gap
  bend <- abs(slope[-1] - slope[-length(gap)]) / (gap[-1] + gap[-length(gap)])
  # How far a parabola with twice the curvature seen nearby would dip below the lower end.
  curvature <- 4 * pmax.int(c(bend, 0), c(0, bend), 1e-12)
  dip <- pmax.int(curvature * gap / 2 - abs(slope), 0)^2 / (2 * curvature)
  piece <- if (is.null(span)) 0 * values else floor(span / values + 1e-10)
  jumps <- piece[open] > piece[open + 1]
  hope <- pmin.int(scores[open], scores[open + 1]) - dip - 0.3 * jumps
  best <- which.min(hope)
  if (hope[[best]] > -0.01) {
    return(NULL)
  }
  i <- open[[best]]
  middle <- sqrt(values[[i]] * values[[i + 1]])
  if (!jumps[[best]]) {
    return(middle)
  }
  inside <- c(piece[[i + 1]] + 1, ceiling(span / values[[i]] - 1e-10) - 1)
  if (inside[[1]] > inside[[2]]) {
    return(values[[i]] * (1 + 1e-7))
  }
  span / min(max(round(span / middle), inside[[1]]), inside[[2]])
}
