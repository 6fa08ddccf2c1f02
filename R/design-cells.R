# Cells cut an input into pieces on which a basis function is a polynomial to rounding error. See
# src/core/cells.h. A function is held by its values at 12 Chebyshev nodes in each cell.

chebyshev <- local({
  angles <- function(count) (seq_len(count) - 0.5) * pi / count
  values <- function(count, degrees) cos(outer(angles(count), seq_len(degrees) - 1))
  coefficients <- function(count) t(values(count, count)) * c(1, rep(2, count - 1)) / count
  list(
    nodes = (cos(angles(12)) + 1) / 2,
    # From values at 12 nodes to coefficients; from those to values at 24 nodes; and from 24 sums of
    # w T_k to weights at 24 nodes that give the same sum for any product of two functions.
    fit = coefficients(12), refine = values(24, 12), quadrature = t(coefficients(24))
  )
})

#' Can a term be summarised in cells?
#' @param term (`phi`) A learned term.
#' @noRd
has_cells <- function(term) {
  if (!inherits(term, "phi_grid") || !is.null(term$picked) && is.null(term$axes)) {
    return(FALSE)
  }
  # Sums cannot tell a rank that is exactly too low, which matters only with no penalty.
  if (term$unpenalised && any(vapply(term$spacing, `[[`, 0, "points") < Inf)) {
    return(FALSE)
  }
  inputs <- length(term$varying)
  inputs == 1 || (inputs == 2 && is.null(term$centers) && is.null(term$by))
}

#' The cells that an input occupies
#' @param support (double matrix) Its support.
#' @param size (number) The largest size of a cell.
#' @param levels (number) The number of levels that have their own cells.
#' @noRd
make_cells <- function(support, size, levels = 1) {
  origin <- support[1, 1]
  span <- support[nrow(support), 2] - origin
  count <- ceiling(span / size - 1e-9)
  scale <- count / span
  ends <- pmin(floor((support - origin) * scale), count - 1)
  if (sum(ends[, 2] - ends[, 1]) > 1e6) {
    return(NULL)
  }
  list(
    origin = origin, scale = scale, levels = levels, cells = lattice_cover(ends[, 1], ends[, 2])
  )
}

#' Cells with the rows to be placed in them, as the core takes them
#' @param cells (list) From `make_cells()`.
#' @param x (double) The input.
#' @param level (integer or `NULL`) The level of each row.
#' @noRd
place_rows <- function(cells, x, level = NULL) c(cells, list(x = x, level = level))

#' The nodes of all cells, less the cells' origin
#' @param cells (list) From `make_cells()`.
#' @noRd
cell_nodes <- function(cells) (rep(cells$cells, each = 12) + chebyshev$nodes) / cells$scale

#' Apply one matrix within each cell
#' @param map (double matrix) Acts on the rows of one cell.
#' @param values (double matrix) Rows by (node or degree, cell).
#' @noRd
within_cells <- function(map, values) {
  columns <- ncol(values)
  dim(values) <- c(ncol(map), length(values) / ncol(map))
  values <- cpp_multiply(map, values)
  dim(values) <- c(length(values) / columns, columns)
  values
}

#' A term's basis along one input, in coordinates that make its Gram matrix well conditioned
#'
#' The Gram matrix of the basis itself would square its condition number. So the basis is first made
#' orthonormal over the cells, each weighted by the data in it: basis = functions %*% r.
#' A wide basis nearly spans a constant and a line, which the model may hold too. The functions
#' span them exactly, since a Gram matrix keeps an exact dependence but blurs a near one.
#' @param term (`phi_grid`) With its widths.
#' @param j (number) The input.
#' @param cells (list) From `make_cells()`.
#' @param mass (double) The total weight in each cell.
#' @return `r`, and the functions as Chebyshev `coefficients` and as `values` at 24 nodes per cell.
#' @noRd
cell_basis <- function(term, j, cells, mass) {
  offset <- cell_nodes(cells) + (cells$origin - term$origin[[j]])
  values <- if (is.null(term$axes)) {
    centers <- (term$centers - term$origin) / term$width
    cpp_basis(offset / term$width, centers, basis_shapes[[term$shape]])
  } else {
    grid_margin(term, j, offset)
  }
  extra <- cbind(rep(1, length(offset)), if (length(term$width) == 1) offset - offset[[1]])
  own <- rep(c(FALSE, TRUE), c(ncol(extra), ncol(values)))
  values <- cbind(extra, values)
  if (!is.null(term$by)) values <- kronecker(diag(cells$levels), values)
  root <- rep(sqrt(mass / 12), each = 12)
  qr <- cpp_qr(values * root)
  coefficients <- within_cells(chebyshev$fit, qr$q * ((root > 0) / (root + (root == 0))))
  list(
    r = qr$r[, own, drop = FALSE], coefficients = coefficients,
    values = within_cells(chebyshev$refine, coefficients)
  )
}

#' The inner products of a term of one input
#' @param term (`phi_grid`) With its width.
#' @param cells (list) From `make_cells()`.
#' @param sums (double matrix) The sums of w T_k.
#' @param data (double matrix) The sums of w T_k times other columns.
#' @return As `cell_basis()`, with `gram` and, against the other columns, `cross`.
#' @noRd
line_products <- function(term, cells, sums, data) {
  basis <- cell_basis(term, 1, cells, sums[seq(1, length(sums), by = 24)])
  weights <- c(within_cells(chebyshev$quadrature, sums))
  basis$gram <- cpp_multiply(basis$values, basis$values * weights, TRUE)
  basis$cross <- cpp_multiply(basis$coefficients, data, TRUE)
  basis
}

#' The inner products of a term of two inputs, from those along each
#' @param term (`phi_grid`) With its widths.
#' @param cells (list) Two results of `make_cells()`.
#' @param weights (double matrix) Quadrature weights at the nodes of both inputs.
#' @param mass (double matrix) The total weight in each pair of cells.
#' @param data (double matrix) The sums of w T_j T_k times other columns, side by side.
#' @noRd
surface_products <- function(term, cells, weights, mass, data) {
  a <- cell_basis(term, 1, cells[[1]], rowSums(mass))
  b <- cell_basis(term, 2, cells[[2]], colSums(mass) / sum(mass))
  sizes <- c(nrow(a$r), nrow(b$r))
  half <- cpp_multiply(row_products(a$values, a$values), weights, TRUE)
  gram <- cpp_multiply(half, row_products(b$values, b$values))
  gram <- matrix(aperm(array(gram, sizes[c(1, 1, 2, 2)]), c(1, 3, 2, 4)), prod(sizes))
  half <- cpp_multiply(a$coefficients, data, TRUE)
  nodes <- nrow(b$coefficients)
  cross <- vapply(seq_len(ncol(data) / nodes), function(k) {
    cpp_multiply(half[, (k - 1) * nodes + seq_len(nodes), drop = FALSE], b$coefficients)
  }, double(prod(sizes)))
  list(r = kronecker(b$r, a$r), gram = gram, cross = cross)
}
