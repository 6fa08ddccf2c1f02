# The solver in its two forms. The dual form takes some terms as covariance, whitens the other
# columns by it, and hands them to the primal form.

#' Solve a penalised least squares problem
#' @param joined (list) From `join_columns()`.
#' @param y (double vector or matrix) The response.
#' @return As `cpp_ridge_solution()`, with `residual`.
#' @noRd
solve_primal <- function(joined, y) {
  solved <- cpp_ridge_solution(cpp_ridge(joined$x, joined$penalty, y), ncol(joined$x))
  solved$residual <- y - cpp_multiply(joined$x, solved$coefficients)
  solved
}

#' Solve with covariance `I + kernel`
#' @param joined (list) From `join_columns()`.
#' @param y (double) The response.
#' @param kernel (double matrix) From `total_kernel()`.
#' @return As `solve_primal()`, with the covariance's factor `lower`, the `whitened` columns, and
#'   `projection`, the identity less the hat matrix. `NULL` if rounding leaves no factor.
#' @noRd
solve_dual <- function(joined, y, kernel) {
  lower <- cpp_cholesky_plus_identity(kernel)
  if (is.null(lower)) {
    return(NULL)
  }
  joined$x <- t(cpp_solve_rows(t(joined$x), lower))
  solved <- solve_primal(joined, forwardsolve(lower, y))
  solved$residual <- backsolve(lower, solved$residual, upper.tri = FALSE, transpose = TRUE)
  solved$log_det <- solved$log_det + 2 * sum(log(diag(lower)))
  solved$projection <- cpp_dual_projection(lower, cpp_multiply(joined$x, solved$root))
  c(solved, list(lower = lower, whitened = joined$x))
}

#' The prior covariance of some dual terms, in units of the noise variance
#' @param terms (list) The terms.
#' @param lambda (double) One each.
#' @param source (list) A dense source.
#' @noRd
total_kernel <- function(terms, lambda, source) {
  Reduce(`+`, Map(function(term, lambda) source$expand(term)$kernel / lambda, terms, lambda))
}

#' The negative log marginal likelihood of a solution, in the units of the problem
#' @param solved (list) From `solve_primal()` or `solve_dual()`.
#' @param source (list) A source.
#' @param r (number) The response.
#' @noRd
marginal_score <- function(solved, source, r) {
  df <- source$n - solved$unpenalised
  fit <- if (df > 0) df * (1 + log(2 * pi * (solved$minimum + source$noise[[r]]) / df)) else 0
  (fit + solved$log_det) / 2
}

#' What turns `marginal_score()` into the score of the data in their own units
#' @inheritParams marginal_score
#' @noRd
likelihood_units <- function(solved, source, r) {
  (source$n - solved$unpenalised) * log(source$scale[[r]]) - source$log_weight / 2
}

#' The effective degrees of freedom of each term's columns
#' @param solved (list) From `solve_primal()` or `solve_dual()`.
#' @param joined (list) From `join_columns()`.
#' @param terms (number) The number of terms.
#' @noRd
column_edf <- function(solved, joined, terms) {
  kept <- seq_along(joined$owner) %in% solved$kept
  sum_by_owner(kept - rowSums((sqrt(joined$penalty) * solved$root)^2), joined$owner, terms)
}

#' Add up a value per column within each term
#' @param values (double) One per column.
#' @param owner (integer) The term of each column, or 0.
#' @param terms (number) The number of terms.
#' @noRd
sum_by_owner <- function(values, owner, terms) {
  vapply(seq_len(terms), function(t) sum(values[owner == t]), 0)
}
