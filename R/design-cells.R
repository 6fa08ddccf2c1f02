# Cells cut an input into pieces on which a basis function is a polynomial to rounding error. See
# src/core/cells.h. A function is held by its values at the Chebyshev nodes of each cell.
#
# A mesh holds the cells of one term: for each input an element of `axes` and of `counts`, the
# number of cells that would fill its range; and the `levels` of its `by`, which may be `local`.
# A count of 0 asks for the distinct `values` of one input instead. Each of those in each level is
# then a level of the mesh, with one constant column.

# kOrder in src/core/simd.h: the nodes in a cell. Products of two functions need twice as many.
cell_order <- 12

chebyshev <- local({
  angles <- function(count) (seq_len(count) - 0.5) * pi / count
  degrees <- seq_len(cell_order) - 1
  own <- outer(angles(cell_order), degrees)
  fit <- t(cos(own)) * c(1, rep(2, cell_order - 1)) / cell_order
  list(
    nodes = (cos(angles(cell_order)) + 1) / 2,
    # From values at the nodes to those at the nodes of a product, and to slopes along the cell.
    refine = cos(outer(angles(2 * cell_order), degrees)) %*% fit,
    slope = 2 * (sin(own) * outer(1 / sin(angles(cell_order)), degrees)) %*% fit
  )
})

#' The lengths along each input on which a term is a polynomial, or `NULL` if cells cannot hold it
#' @param term (list) With all its settings.
#' @noRd
cell_sizes <- function(term) {
  sizes <- if (length(term$varying) <= 2) phi_cells(term$basis)
  if (is.null(sizes)) {
    return(NULL)
  }
  if (!is.numeric(sizes) || length(sizes) != length(term$varying) || !isTRUE(all(sizes > 0))) {
    fail("term", "{.fn phi_cells} must give a positive length per input of {.code {term$label}}.")
  }
  sizes
}

#' The range of each of a term's inputs
#' @param term (list) A learned term.
#' @noRd
input_spans <- function(term) {
  extent <- phi_survey(term$basis)$extent
  extent[2, ] - extent[1, ]
}

#' The fewest cells along each input that hold a term to rounding error
#' @param term (list) With all its settings, and with cells.
#' @noRd
exact_counts <- function(term) ceiling(input_spans(term) / cell_sizes(term) - 1e-6)

#' The cells that an input occupies, or `NULL` if they are too many to list
#' @param support (double matrix) Its support.
#' @param count (number) How many would fill its range.
#' @noRd
make_axis <- function(support, count) cpp_axis(support, count, limits$cells)

#' The mesh of a term
#' @param term (list) A learned term.
#' @param counts (double) How many cells would fill the range of each input.
#' @noRd
make_mesh <- function(term, counts) {
  support <- phi_survey(term$basis)$support
  if (counts[[1]] == 0) {
    values <- support[[1]][, 1]
    levels <- length(values) * max(1, length(term$levels))
    return(list(term = term$id, counts = 0, levels = levels, local = FALSE, columns = 1, values = values))
  }
  list(
    term = term$id, counts = counts, levels = max(1, length(term$levels)), local = term$local,
    axes = lapply(seq_along(counts), function(j) make_axis(support[[j]], counts[[j]]))
  )
}

#' A mesh whose cells each join several of another's
#' @param mesh (list) A mesh.
#' @param factors (double) How many, along each input.
#' @noRd
join_mesh <- function(mesh, factors) {
  for (j in which(factors > 1)) {
    axis <- mesh$axes[[j]]
    mesh$axes[[j]][c("scale", "cells")] <-
      list(axis$scale / factors[[j]], unique(axis$cells %/% factors[[j]]))
  }
  mesh$counts <- mesh$counts / factors
  mesh
}

#' The number of nodes in one level of a mesh; infinite if an axis could not be made
#' @param mesh (list) A mesh.
#' @noRd
mesh_nodes <- function(mesh) {
  nodes <- mesh$columns %||% 1
  for (axis in mesh$axes) nodes <- nodes * if (is.null(axis)) Inf else cell_order * length(axis$cells)
  nodes
}

#' A mesh with the rows to be placed in it, as the core takes them
#' @param mesh (list) A mesh.
#' @param x (double vector or matrix) The inputs.
#' @param level (integer or `NULL`) The level of each row.
#' @noRd
place_rows <- function(mesh, x, level = NULL) c(mesh, list(x = x, level = level))

#' The same for a mesh of distinct values
#' @inheritParams place_rows
#' @noRd
place_values <- function(mesh, x, level) {
  place <- match(x, mesh$values)
  if (anyNA(place)) fail("chunks", "An input has changed.", i = "{.arg read} must give the same rows each time.")
  place_rows(mesh, NULL, if (is.null(level)) place else place + length(mesh$values) * (level - 1L))
}

#' The nodes of an axis, less its origin
#' @param axis (list) From `make_axis()`.
#' @noRd
axis_offsets <- function(axis) (rep(axis$cells, each = cell_order) + chebyshev$nodes) / axis$scale

#' The inputs at the nodes of one level of a mesh, panel by panel
#' @param mesh (list) A mesh of one input or two.
#' @noRd
mesh_inputs <- function(mesh) {
  along <- lapply(mesh$axes, function(axis) axis$origin + axis_offsets(axis))
  if (length(along) == 1) {
    return(along[[1]])
  }
  shape <- c(rbind(cell_order, lengths(along) / cell_order))
  by_panel <- function(values) c(aperm(array(values, shape), c(1, 3, 2, 4)))
  cbind(by_panel(along[[1]]), by_panel(rep(along[[2]], each = length(along[[1]]))))
}

#' The values of smooth functions at the nodes of an axis
#'
#' A large origin rounds the nodes. The slope in each cell moves the values back to the true ones.
#' @param axis (list) From `make_axis()`.
#' @param evaluate (function) Takes values of the input, and gives a matrix with a row for each.
#' @noRd
at_axis_nodes <- function(axis, evaluate) {
  offsets <- axis_offsets(axis)
  x <- axis$origin + offsets
  values <- evaluate(x)
  missed <- (offsets - (x - axis$origin)) * axis$scale
  if (max(abs(missed)) < 1e-14) values else values + missed * cpp_within_cells(chebyshev$slope, values)
}

#' A term's basis along one input, in coordinates that make its Gram matrix well conditioned
#'
#' The Gram matrix of the basis itself would square its condition number. So the basis is first made
#' orthonormal over the cells, each weighted by the data in it: basis = functions %*% r.
#' A wide basis nearly spans a constant and a line, which the model may hold too. The functions
#' span them exactly, since a Gram matrix keeps an exact dependence but blurs a near one.
#' @param term (list) With all its settings.
#' @param j (number) The input.
#' @param axis (list) From `make_axis()`.
#' @param mass (double matrix) The total weight in each cell, with a column for each level.
#' @return For each level, `r` and the `functions` at the nodes.
#' @noRd
cell_basis <- function(term, j, axis, mass) {
  values <- at_axis_nodes(axis, function(x) phi_margin(term$basis, j, x) %||% evaluate_basis(term, x))
  offsets <- axis_offsets(axis)
  extra <- cbind(rep(1, length(offsets)), if (length(term$varying) == 1) offsets - offsets[[1]])
  level_functions(extra, values, mass)
}

#' Orthonormal functions for each level
#' @param extra,values (double matrix) What they must span, and the basis, at the nodes.
#' @param mass (double matrix) The total weight at each node or in each cell, by level.
#' @noRd
level_functions <- function(extra, values, mass) {
  lapply(seq_len(ncol(mass)), function(l) cpp_cell_functions(extra, values, mass[, l]))
}

#' The inner products of functions that are each zero outside one level
#' @param levels (list) From `level_functions()`.
#' @param weights (double) The quadrature weights, level by level.
#' @param refine (function) Takes values at the nodes to those at the points of the quadrature.
#' @return As `line_products()`.
#' @noRd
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
        own <- if (length(levels) == 1) sums else sums[(l - 1) * length(nodes) + nodes, , drop = FALSE]
        cpp_multiply(levels[[l]]$functions, own, TRUE)
      }))
    }
  )
}

#' Matrices of one size along a diagonal
#' @param parts (list) The matrices.
#' @noRd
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

#' The inner products of a term of one input
#' @param term (list) With all its settings.
#' @param mesh (list) Its mesh.
#' @param weights (double matrix) The quadrature weights in each panel.
#' @return `r` as in `cell_basis()`; the `gram` matrix of the functions; and `contract()`, which
#'   takes sums at the nodes, one column per set, and gives those of the functions.
#' @noRd
line_products <- function(term, mesh, weights) {
  basis <- cell_basis(term, 1, mesh$axes[[1]], matrix(colSums(weights), ncol = mesh$levels))
  level_products(basis, weights, function(values) cpp_within_cells(chebyshev$refine, values))
}

#' The same at the distinct values of the input
#' @inheritParams line_products
#' @noRd
value_products <- function(term, mesh, weights) {
  x <- mesh$values
  basis <- level_functions(cbind(1, x - x[[1]]), evaluate_basis(term, x), matrix(weights, length(x)))
  level_products(basis, weights, identity)
}

#' The same for a term of two inputs, from the products along each
#' @inheritParams line_products
#' @noRd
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
