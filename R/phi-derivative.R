# Exact derivatives of the Gaussian and sigmoid grids along an input. Each column is a product of
# one function per input, so its derivative is the column times a factor from that input alone.

#' @export
phi_derivative.phi_grid <- function(term, x, input = 1, order = 1) {
  x <- as.matrix(x)
  check_derivative(input, order, ncol(x))
  position <- (x[, input] - term$origin[[input]]) / term$width[[input]]
  slopes <- if (is.null(term$axes)) {
    centers <- (term$centers %||% term$picked)[, input]
    distance <- outer(position, (centers - term$origin[[input]]) / term$width[[input]], "-")
    phi_evaluate(term, x) * derivative_factor(term$shape, distance, order)
  } else {
    margins <- lapply(seq_along(term$axes), function(j) phi_margin(term, j, x[, j]))
    margins[[input]] <- margin_derivative(term, term$axes[[input]], position, order)
    Reduce(cpp_row_products, margins)
  }
  slopes / term$width[[input]]^order
}

# The derivative of a Gaussian or a sigmoid of width 1, over the function itself.
derivative_factor <- function(shape, distance, order) {
  if (shape == "gaussian") {
    if (order == 1) -distance else distance^2 - 1
  } else {
    stats::plogis(-distance) * if (order == 1) 1 else -tanh(distance / 2)
  }
}

# The derivative of the functions along one axis, per width.
margin_derivative <- function(term, axis, position, order) {
  columns <- cpp_basis(position, axis$centers, basis_shapes[[term$shape]])
  slopes <- columns * derivative_factor(term$shape, outer(position, axis$centers, "-"), order)
  if (is.null(gap_ramps(term, axis, position))) {
    return(slopes)
  }
  fractions <- gap_fractions(axis, position)
  rising <- order == 1 & fractions > 0 & fractions < 1
  cbind(slopes, rising / rep(sqrt(axis$gaps[, 2]), each = length(position)))
}
