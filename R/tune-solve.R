# The exact solver, by QR. A sparse block is eliminated first, and the dual form takes some terms as
# covariance and whitens the other columns by it. Both hand what is left to the primal form.

# From this many penalised columns on, the normal equations are tried before QR.
normal_columns <- 64

#' Solve a penalised least squares problem
#' @param joined (list) From `join_columns()`.
#' @param y (double vector or matrix) The response.
#' @return As `cpp_ridge_solution()`, with `residual`.
#' @noRd
solve_primal <- function(joined, y) {
  x <- joined$x
  penalty <- joined$penalty
  solved <- if (sum(penalty > 0) >= normal_columns) cpp_solve_normal(x, penalty, y)
  if (is.null(solved)) solved <- cpp_ridge_solution(cpp_ridge(x, penalty, y), length(penalty))
  solved$residual <- y - cpp_multiply(joined$x, solved$coefficients)
  if (is.null(solved$minimum)) {
    solved$minimum <- colSums(solved$residual^2) + colSums(joined$penalty * solved$coefficients^2)
  }
  solved
}

# As kRankTolerance in src/linalg/qr.h.
rank_tolerance <- 1e-10

#' Solve a problem with a sparse block
#' @param joined (list) From `join_columns()`.
#' @param y (double) The response.
#' @return As `solve_primal()`, for all coefficients, with `block`: the `shared` and `index` of the
#'   layout, and `root`. The covariance is `root root'` of the result, plus in each level that of
#'   the block's, whose rows go with the elements of `index`.
#' @noRd
solve_levels <- function(joined, y) {
  index <- joined$layout$index
  shared <- joined$layout$shared
  own <- seq_along(shared)
  count <- ncol(index)
  levels <- cpp_eliminate_levels(
    joined$local, cbind(joined$x, y), joined$level, count, joined$penalty[index[, count]]
  )
  left <- levels$remainder[, own, drop = FALSE]
  # What rounding leaves of a column that the levels explain must not pass for a column.
  explained <- colSums(left^2) <= rank_tolerance^2 * colSums(joined$x^2)
  left[, joined$penalty[shared] == 0 & explained] <- 0
  solved <- solve_primal(
    list(x = left, penalty = joined$penalty[shared]), levels$remainder[, length(shared) + 1]
  )
  slopes <- levels$slopes[, own, drop = FALSE]
  spread <- function(top, local) {
    out <- matrix(0, length(joined$owner), ncol(top))
    out[shared, ] <- top
    out[index[index > 0], ] <- (local - cpp_multiply(slopes, top))[index > 0, , drop = FALSE]
    out
  }
  coefficients <- spread(solved$coefficients, levels$slopes[, length(shared) + 1])
  list(
    coefficients = coefficients, root = spread(solved$root, 0), minimum = solved$minimum,
    log_det = solved$log_det + levels$log_det,
    unpenalised = solved$unpenalised + levels$unpenalised,
    kept = c(shared[solved$kept], index[levels$kept]), block = c(joined$layout, levels["root"]),
    residual = y - cpp_multiply(joined$x, solved$coefficients) -
      cpp_local_product(joined$local, joined$level, index, coefficients)
  )
}

#' Solve with covariance `I + kernel`
#' @param joined (list) From `join_columns()`.
#' @param y (double) The response.
#' @param kernel (double matrix) From `total_kernel()`.
#' @return As `solve_primal()`, with the covariance's factor `lower`, the `whitened` columns, and
#'   `complement`, one less each leverage. `NULL` if rounding leaves no factor.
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
  solved$complement <- cpp_dual_complement(lower, cpp_multiply(joined$x, solved$root))
  c(solved, list(lower = lower, whitened = joined$x))
}

#' The prior covariance of some dual terms, in units of the noise variance
#' @param terms (list) The terms.
#' @param lambda (double) One each.
#' @param source (list) A dense source.
#' @noRd
total_kernel <- function(terms, lambda, source) {
  Reduce(`+`, Map(function(term, lambda) source$kernel(term) / lambda, terms, lambda))
}

#' The negative log marginal likelihood of a solution, in the units of the problem
#' @param solved (list) From `solve_primal()` or `solve_dual()`.
#' @param source (list) A source.
#' @param r (number) The response.
#' @noRd
marginal_score <- function(solved, source, r) {
  df <- source$n - solved$unpenalised
  fit <- if (df > 0) df * (1 + log(2 * pi * (solved$minimum + source$rounding[[r]]) / df)) else 0
  if (!is.null(source$variance)) {
    variance <- source$variance / source$scale[[r]]^2
    fit <- solved$minimum / variance + df * log(2 * pi * variance)
  }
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
  size <- length(joined$owner)
  edf <- rep(0, size)
  edf[solved$kept] <- 1
  edf <- edf - .rowSums((sqrt(joined$penalty) * solved$root)^2, size, dim(solved$root)[[2]]) -
    joined$penalty * local_variances(solved$block, size)
  sums <- rep(0, terms)
  for (t in seq_len(terms)) sums[[t]] <- sum(edf[joined$owner == t])
  sums
}

#' The part of each coefficient's variance, over sigma^2, that is its level's alone
#' @param block (list or `NULL`) From `solve_levels()`.
#' @param size (number) The number of coefficients.
#' @noRd
local_variances <- function(block, size) {
  if (is.null(block)) {
    return(0)
  }
  replace(double(size), block$index[block$index > 0], rowSums(block$root^2)[block$index > 0])
}
