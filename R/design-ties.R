# Rows that share their inputs may share their noise: see Objective::likelihood() in the core. A tie
# is judged on the terms' inputs, and again on all predictors.

#' The columns that make rows tied, for each way of judging it
#' @param rows (list) From `mold()`.
#' @noRd
tie_keys <- function(rows) {
  inputs <- c(rows$inputs, rows$by, rows$multipliers)
  plain <- list(rows$x, rows$local, rows$level)
  if (is.null(rows$x)) list(inputs) else list(inputs, c(inputs, plain))
}

#' Tables of the tied rows, for each way of judging them. Those of chunks merge.
#' @param rows (list) From `mold()`, with positive weights.
#' @param units (list) The `shift` and `scale` of the response.
#' @noRd
tabulate_ties <- function(rows, units) {
  responses <- column_set(list(rows$y), rows, units$shift, units$scale)
  lapply(tie_keys(rows), cpp_tabulate_ties, responses)
}

#' The tables of two sets of rows together
#' @param a,b (list or `NULL`) From `tabulate_ties()`.
#' @noRd
merge_ties <- function(a, b) if (!is.null(a)) Map(cpp_merge_ties, a, b)

# Where a table holds a sample of the ties, their scatter is taken to be this many standard errors
# above its estimate, so that sampling does not pass for shared noise.
tie_caution <- 3

#' The degrees of freedom within ties and their sums of squares, by the way that leaves the least
#' @param tables (list) From `tabulate_ties()`.
#' @param n (number) The number of rows.
#' @return `df`, `squares` and which `way` it was; `NULL` if no rows are tied.
#' @noRd
summarise_ties <- function(tables, n) {
  found <- lapply(seq_along(tables), function(way) {
    entries <- tables[[way]]$entries
    totals <- rowSums(entries)
    seen <- totals[[2]] - ncol(entries)
    if (seen == 0) {
      return(NULL)
    }
    responses <- (nrow(entries) - 3) / 2
    variance <- totals[3 + responses + seq_len(responses)] / seen
    sampled <- tables[[way]]$share < 1
    df <- n * seen / totals[[2]]
    list(df = df, squares = df * variance * (1 + sampled * tie_caution * sqrt(2 / seen)), way = way)
  })
  found <- found[lengths(found) > 0]
  if (length(found) > 0) found[[which.min(vapply(found, function(x) sum(x$squares) / x$df, 0))]]
}

#' One row for each set of tied rows, with their mean response and total weight
#' @param rows (list) From `mold()`, with positive weights.
#' @param way (number) As in `summarise_ties()`.
#' @noRd
collapse_ties <- function(rows, way) {
  hash <- cpp_hash_rows(tie_keys(rows)[[way]], rows$n)
  first <- which(!duplicated(hash))
  weights <- rows$weights %||% rep(1, rows$n)
  sums <- unname(rowsum(cbind(weights, weights * rows$y), match(hash, hash[first])))
  rows <- slice_rows(rows, first)
  rows$weights <- sums[, 1]
  rows$y <- sums[, -1] / sums[, 1]
  rows
}
