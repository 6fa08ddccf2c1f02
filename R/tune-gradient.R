# The marginal likelihood of a model with Gaussian processes, and its analytic gradient.

#' The negative log marginal likelihood, and its gradient in the logs of widths and lambdas
#' @param state (list) Terms and lambdas.
#' @param source (list) A dense source.
#' @param exact (flag) Go straight to the full kernels, since their rank was not low before?
#' @noRd
kernel_objective <- function(state, source, exact) {
  terms <- state$terms
  gps <- which(vapply(terms, is_exact_gp, NA))
  low <- vector("list", length(terms))
  for (t in gps) {
    # What is dropped must stay small beside the noise.
    tolerance <- min(1e-8, max(1e-14, 1e-3 * min(state$lambda[t, ]) / source$weight))
    if (!exact) low[t] <- list(low_rank_gp(terms[[t]], source$rows, tolerance))
    exact <- is.null(low[[t]])
  }
  finite <- setdiff(seq_along(terms), gps)
  problem <- source$reduce(terms[finite])
  z <- lapply(low, function(factor) if (exact) matrix(0, source$n, 0) else factor$columns)
  z[finite] <- problem$z
  out <- list(
    score = 0, width = as.list(double(length(terms))), lambda = 0 * state$lambda, exact = exact
  )
  for (r in seq_len(ncol(state$lambda))) {
    lambda <- state$lambda[, r]
    joined <- join_columns(problem$x, z, lambda)
    solved <- if (exact) {
      solve_dual(joined, problem$y[, r], total_kernel(terms[gps], lambda[gps], source))
    } else {
      solve_primal(joined, problem$y[, r])
    }
    if (is.null(solved)) {
      return(replace(out, "score", Inf))
    }
    out$score <- out$score + marginal_score(solved, source, r)
    precision <- (source$n - solved$unpenalised) / (solved$minimum + source$noise[[r]])
    squares <- sum_by_owner(solved$coefficients^2, joined$owner, length(terms))
    edf <- column_edf(solved, joined, length(terms))
    out$lambda[, r] <- (precision * lambda * squares - edf) / 2
    # The gradient in any parameter of the covariance V is sum(slope * dV) / 2.
    slope <- if (exact) solved$projection - cpp_outer_gram(solved$residual * sqrt(precision))
    for (t in gps) {
      if (exact) {
        parts <- exact_gradient(terms[[t]], source$rows, slope) / (2 * lambda[[t]])
        out$lambda[t, r] <- -parts[[length(parts)]]
      } else {
        parts <- low_rank_gradient(
          terms[[t]], source$rows, low[[t]], solved, joined, precision, lambda[[t]]
        )
      }
      out$width[[t]] <- out$width[[t]] + parts[-length(parts)]
    }
  }
  out
}

#' The derivatives of `sum(slope * K)` in the log widths, then that sum, for the weighted kernel K
#' @param term (`phi_gp`) With its widths.
#' @param rows (list) From `mold()`.
#' @param slope (double matrix) One row and column per row.
#' @noRd
exact_gradient <- function(term, rows, slope) {
  points <- gp_points(term, term_input(term, rows))
  slope <- same_level(weigh_kernel(slope, rows), term, rows, rows)
  cpp_kernel_gradient(points, points, basis_shapes[[term$kernel]], slope)
}

#' The gradient in the log widths when the kernel is `K[, p] K[p, p]^-1 K[p, ]` for pivots p
#' @param term (`phi_gp`) With its widths.
#' @param rows (list) From `mold()`.
#' @param low (list) From `low_rank_gp()`.
#' @param solved (list) From `solve_primal()`.
#' @param joined (list) From `join_columns()`.
#' @param precision (number) One over the estimate of the noise variance.
#' @param lambda (number) The term's lambda.
#' @return One value per width, then one to be ignored.
#' @noRd
low_rank_gradient <- function(term, rows, low, solved, joined, precision, lambda) {
  own <- joined$owner == term$id
  beta <- solved$coefficients[own]
  # With A the slope of kernel_objective() and Z the term's columns, A Z / lambda is
  # X S[, own] - precision * residual beta', where S is the posterior covariance.
  covariance <- cpp_multiply(solved$root, solved$root[own, , drop = FALSE], transpose_b = TRUE)
  inverse <- t(cpp_solve_rows(diag(sum(own)), low$factor[low$pivots, , drop = FALSE]))
  mixed <- cpp_multiply(rbind(covariance, -precision * beta), inverse)
  outer <- weigh(cpp_multiply(cbind(joined$x, solved$residual), mixed), rows)
  moment <- covariance[own, , drop = FALSE] + precision * tcrossprod(beta)
  inner <- diag(sum(own)) - lambda * moment
  inner <- cpp_multiply(inverse, cpp_multiply(inner, inverse), TRUE)
  points <- gp_points(term, term_input(term, rows))
  pivots <- points[low$pivots, , drop = FALSE]
  shape <- basis_shapes[[term$kernel]]
  cpp_kernel_gradient(points, pivots, shape, outer) -
    cpp_kernel_gradient(pivots, pivots, shape, inner) / 2
}
