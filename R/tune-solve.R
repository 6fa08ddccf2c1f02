# The exact solver, by QR. The dual form takes some terms as covariance, and whitens the other
# columns by it.

# From this many penalised columns on, the normal equations are tried before QR.
normal_columns <- 64

# Solve a penalised least squares problem. Returns as `cpp_ridge_solution()`, with `residual`.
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

# Solve with covariance `I + kernel`. Returns as `solve_primal()`, with the covariance's factor
# `lower`, the `whitened` columns, and `complement`, one less each leverage. `NULL` if rounding
# leaves no factor.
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

# The prior covariance of some dual terms, in units of the noise variance.
total_kernel <- function(terms, lambda, source) {
  Reduce(`+`, Map(function(term, lambda) source$kernel(term) / lambda, terms, lambda))
}

# The negative log marginal likelihood of a solution, in the units of the problem.
marginal_score <- function(solved, source, r) {
  df <- source$n - solved$unpenalised
  fit <- if (df > 0) df * (1 + log(2 * pi * (solved$minimum + source$rounding[[r]]) / df)) else 0
  if (!is.null(source$variance)) {
    variance <- source$variance / source$scale[[r]]^2
    fit <- solved$minimum / variance + df * log(2 * pi * variance)
  }
  (fit + solved$log_det) / 2
}

# What turns `marginal_score()` into the score of the data in their own units.
likelihood_units <- function(solved, source, r) {
  (source$n - solved$unpenalised) * log(source$scale[[r]]) - source$log_weight / 2
}

# The effective degrees of freedom of each term's columns.
column_edf <- function(solved, joined, terms) {
  size <- length(joined$owner)
  edf <- rep(0, size)
  edf[solved$kept] <- 1
  edf <- edf - .rowSums((sqrt(joined$penalty) * solved$root)^2, size, dim(solved$root)[[2]])
  sums <- rep(0, terms)
  for (t in seq_len(terms)) sums[[t]] <- sum(edf[joined$owner == t])
  sums
}
