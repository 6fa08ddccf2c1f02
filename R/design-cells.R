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
#' @return `r`, and the functions as Chebyshev `coefficients`.
#' @noRd
cell_basis <- function(term, j, cells, mass) {
  term <- unclass(term)
  offset <- cell_nodes(cells) + (cells$origin - term$origin[[j]])
  values <- if (is.null(term$axes)) {
    centers <- (term$centers - term$origin) / term$width
    cpp_basis(offset / term$width, centers, basis_shapes[[term$shape]])
  } else {
    grid_margin(term, j, offset)
  }
  extra <- cbind(rep(1, length(offset)), if (length(term$width) == 1) offset - offset[[1]])
  by_level <- function(x) if (is.null(term$by)) x else kronecker(diag(cells$levels), x)
  cpp_cell_functions(by_level(extra), by_level(values), mass, chebyshev$fit)
}

#' The inner products of a term of one input
#' @param term (`phi_grid`) With its width.
#' @param line (list) `cells`, from `make_cells()`; `sums`, of w T_k; and `data`, the sums of w T_k
#'   times other columns.
#' @return As `cell_basis()`, with `gram` and, against the other columns, `cross`.
#' @noRd
line_products <- function(term, line) {
  basis <- cell_basis(term, 1, line$cells, line$sums[seq.int(1, length(line$sums), by = 24)])
  basis$gram <- cpp_cell_gram(basis$coefficients, line$sums)
  basis$cross <- cpp_multiply(basis$coefficients, line$data, TRUE)
  basis
}

#' The share of the response that is left by the other columns and a free quadratic in each cell
#'
#' No basis as wide as the cells leaves much less.
#' @param sums (double matrix) The sums of w T_k.
#' @param data (double matrix) The sums of w T_k times orthonormal columns, the response last.
#' @return `share`, and the `rank` of the quadratics.
#' @noRd
unexplained_in_cells <- function(sums, data) {
  sums <- matrix(sums, 24)
  gram <- lapply(0:2, function(j) matrix(sums[j + 1:3, ] + sums[abs(j - 0:2) + 1, ], 3) / 2)
  cross <- lapply(1:3, function(j) data[seq.int(j, nrow(data), by = 12), , drop = FALSE])
  left <- diag(ncol(data))
  rank <- 0
  # Gaussian elimination, in all cells at once.
  for (j in 1:3) {
    pivot <- replace(gram[[j]][j, ], gram[[j]][j, ] <= 1e-9 * sums[1, ], Inf)
    rank <- rank + sum(pivot < Inf)
    left <- left - crossprod(cross[[j]] / sqrt(pivot))
    for (k in seq_len(3 - j) + j) {
      share <- gram[[j]][k, ] / pivot
      gram[[k]] <- gram[[k]] - rep(share, each = 3) * gram[[j]]
      cross[[k]] <- cross[[k]] - share * cross[[j]]
    }
  }
  for (j in seq_len(ncol(data) - 1)) {
    if (left[j, j] > 1e-9) left <- left - tcrossprod(left[, j]) / left[j, j]
  }
  c(share = left[[length(left)]], rank = rank)
}

#' The sums of one input over cells that each join several
#'
#' Sums up to some degree are those of as many weighted nodes, which can be summed in the new cells.
#' @param line (list) As in `line_products()`.
#' @param count (number) How many cells to join.
#' @noRd
join_cells <- function(line, count) {
  cells <- line$cells
  joined <- cells$cells %/% count
  kept <- unique(joined)
  place <- outer(match(joined, kept), length(kept) * (seq_len(cells$levels) - 1), "+")
  move <- function(sums, degrees, quadrature) {
    nodes <- (cos((seq_len(degrees) - 0.5) * pi / degrees) + 1) / 2
    moved <- sums
    for (slot in unique(cells$cells %% count)) {
      map <- cos(outer(seq_len(degrees) - 1, acos(2 * (slot + nodes) / count - 1))) %*% quadrature
      own <- rep(cells$cells %% count == slot, each = degrees)
      moved[own, ] <- cpp_within_cells(map, sums[own, , drop = FALSE])
    }
    unname(rowsum(moved, rep(place * degrees, each = degrees) + seq_len(degrees)))
  }
  list(
    cells = replace(cells, c("cells", "scale"), list(kept, cells$scale / count)),
    sums = move(line$sums, 24, chebyshev$quadrature), data = move(line$data, 12, t(chebyshev$fit))
  )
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
  pairs <- function(basis) {
    values <- cpp_within_cells(chebyshev$refine, basis$coefficients)
    row_products(values, values)
  }
  gram <- cpp_multiply(cpp_multiply(pairs(a), weights, TRUE), pairs(b))
  gram <- matrix(aperm(array(gram, sizes[c(1, 1, 2, 2)]), c(1, 3, 2, 4)), prod(sizes))
  half <- cpp_multiply(a$coefficients, data, TRUE)
  nodes <- nrow(b$coefficients)
  cross <- vapply(seq_len(ncol(data) / nodes), function(k) {
    cpp_multiply(half[, (k - 1) * nodes + seq_len(nodes), drop = FALSE], b$coefficients)
  }, double(prod(sizes)))
  list(r = kronecker(b$r, a$r), gram = gram, cross = cross)
}
