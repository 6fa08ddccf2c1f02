# Derivatives of a term along one input. Molded rows stand for them when they hold `along`, that
# input's place, and `slopes`: a row each, with the multiples of the first and second derivative.

# The basis of one curve, or its derivatives if the rows stand for those.
basis_columns <- function(term, x, rows) {
  if (is.null(rows$slopes)) {
    return(evaluate_basis(term, x))
  }
  Reduce(`+`, lapply(slope_orders(rows), function(order) {
    rows$slopes[, order] * evaluate_basis(term, x, phi_derivative, rows$along, order)
  }))
}

# Which derivatives some rows hold; 0 for the values themselves.
slope_orders <- function(rows) {
  if (is.null(rows$slopes)) 0 else union(1, which(colSums(rows$slopes != 0) > 0))
}

# The prior covariance, times lambda, of one curve of a process between two sets of rows.
slope_kernel <- function(term, a, b) {
  multiples <- function(rows, order) if (order == 0) rep(1, rows$n) else rows$slopes[, order]
  kernel <- 0
  for (i in slope_orders(a)) {
    for (j in slope_orders(b)) {
      part <- phi_covariance_slope(
        term$basis, term_input(term, a), term_input(term, b), a$along %||% b$along, i + j
      )
      kernel <- kernel + (-1)^j * part * outer(multiples(a, i), multiples(b, j))
    }
  }
  kernel
}

# What a basis leaves out is differenced over this share of its width or range, at the rows where
# its variance is above the second number.
remainder_step <- c(share = 0.01, least = 1e-8)

# The prior covariance, times lambda, that one curve's derivatives have outside its columns.
slope_remainder <- function(term, x, rows) {
  if (has_trait(term, "process")) {
    return(slope_kernel(term, rows, rows) - cpp_outer_gram(basis_columns(term, x, rows)))
  }
  remainder <- function(x, joint) phi_remainder(term$basis, x, evaluate_basis(term, x), joint)
  out <- matrix(0, rows$n, rows$n)
  own <- which(remainder(x, FALSE) > remainder_step[["least"]])
  if (length(own) > 0) {
    step <- remainder_step[["share"]] * (term_width(term) %||% input_spans(term))[[rows$along]]
    moved <- as.matrix(x)[rep(own, 3), , drop = FALSE]
    moved[, rows$along] <- moved[, rows$along] + step * rep(-1:1, each = length(own))
    stencil <- rows$slopes[own, , drop = FALSE] %*% rbind(-1:1 / 2, c(1, -2, 1) / step) / step
    by_row <- function(values) rowsum(values * c(stencil), rep(own, 3))
    out[own, own] <- by_row(t(by_row(remainder(moved, TRUE))))
  }
  out
}
