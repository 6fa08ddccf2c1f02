# The exact inner products of a term's functions, from the sums over its cells.

# The values of smooth functions at the nodes of an axis. A large origin rounds the nodes. The slope
# in each cell moves the values back to the true ones.
at_axis_nodes <- function(axis, evaluate) {
  offsets <- axis_offsets(axis)
  x <- axis$origin + offsets
  values <- evaluate(x)
  missed <- (offsets - (x - axis$origin)) * axis$scale
  if (max(abs(missed)) < 1e-14) {
    return(values)
  }
  values + missed * cpp_within_cells(chebyshev$slope, values)
}

# A term's basis along one input, in coordinates that make its Gram matrix well conditioned. The
# Gram matrix of the basis itself would square its condition number. So the basis is first made
# orthonormal over the cells, each weighted by the data in it: basis = functions %*% r. A wide basis
# nearly spans a constant and a line, which the model may hold too. The functions span them exactly,
# since a Gram matrix keeps an exact dependence but blurs a near one. Returns for each level, `r`
# and the `functions` at the nodes.
cell_basis <- function(term, j, axis, mass) {
  values <- at_axis_nodes(axis, function(x) {
    phi_margin(term$basis, j, x) %||% evaluate_basis(term, x)
  })
  offsets <- axis_offsets(axis)
  extra <- cbind(rep(1, length(offsets)), if (length(term$varying) == 1) offsets - offsets[[1]])
  level_functions(extra, values, mass)
}

# Orthonormal functions for each level.
level_functions <- function(extra, values, mass) {
  lapply(seq_len(ncol(mass)), function(l) cpp_cell_functions(extra, values, mass[, l]))
}

# The inner products of functions that are each zero outside one level.
level_products <- function(levels, weights, refine) {
  weights <- matrix(weights, ncol = length(levels))
  grams <- lapply(seq_along(levels), function(l) {
    values <- refine(levels[[l]]$functions)
    cpp_multiply(values * weights[, l], values, TRUE)
  })
  list(
    r = block_diagonal(lapply(levels, `[[`, "r")), gram = block_diagonal(grams),
    contract = function(sums) {
      nodes <- seq_len(nrow(sums) / length(levels))
      do.call(rbind, lapply(seq_along(levels), function(l) {
        own <- if (length(levels) == 1) sums else take_rows(sums, (l - 1) * length(nodes) + nodes)
        cpp_multiply(levels[[l]]$functions, own, TRUE)
      }))
    }
  )
}

# Matrices of one size along a diagonal.
block_diagonal <- function(parts) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  size <- dim(parts[[1]])
  out <- matrix(0, size[[1]] * length(parts), size[[2]] * length(parts))
  for (k in seq_along(parts)) {
    out[(k - 1) * size[[1]] + seq_len(size[[1]]), (k - 1) * size[[2]] + seq_len(size[[2]])] <-
      parts[[k]]
  }
  out
}

# The inner products of a term of one input. Returns `r` as in `cell_basis()`; the `gram` matrix of
# the functions; and `contract()`, which takes sums at the nodes, one column per set, and gives
# those of the functions.
line_products <- function(term, mesh, weights) {
  basis <- cell_basis(term, 1, mesh$axes[[1]], matrix(colSums(weights), ncol = mesh$levels))
  level_products(basis, weights, function(values) cpp_within_cells(chebyshev$refine, values))
}

# The same at the distinct values of the input.
value_products <- function(term, mesh, weights) {
  x <- mesh$values
  mass <- matrix(weights, length(x))
  basis <- level_functions(cbind(1, x - x[[1]]), evaluate_basis(term, x), mass)
  level_products(basis, weights, identity)
}

# The same for a term of two inputs, from the products along each.
surface_products <- function(term, mesh, weights) {
  cells <- vapply(mesh$axes, function(axis) length(axis$cells), 0)
  # From panel by panel to the first input along the rows.
  by_input <- function(sums, order) {
    sets <- length(sums) / (order^2 * prod(cells))
    matrix(aperm(array(sums, c(order, order, cells, sets)), c(1, 3, 2, 4, 5)), order * cells[[1]])
  }
  mass <- matrix(colSums(weights), cells[[1]])
  a <- cell_basis(term, 1, mesh$axes[[1]], as.matrix(rowSums(mass)))[[1]]
  b <- cell_basis(term, 2, mesh$axes[[2]], as.matrix(colSums(mass) / sum(mass)))[[1]]
  sizes <- c(nrow(a$r), nrow(b$r))
  pairs <- function(basis) {
    values <- cpp_within_cells(chebyshev$refine, basis$functions)
    cpp_row_products(values, values)
  }
  gram <- cpp_multiply(cpp_multiply(pairs(a), by_input(weights, 2 * cell_order), TRUE), pairs(b))
  list(
    r = kronecker(b$r, a$r),
    gram = matrix(aperm(array(gram, sizes[c(1, 1, 2, 2)]), c(1, 3, 2, 4)), prod(sizes)),
    contract = function(sums) {
      half <- cpp_multiply(by_input(sums, cell_order), a$functions, TRUE)
      both <- cpp_multiply(b$functions, matrix(half, nrow(b$functions)), TRUE)
      matrix(aperm(array(both, c(sizes[[2]], ncol(sums), sizes[[1]])), c(3, 1, 2)), prod(sizes))
    }
  )
}
