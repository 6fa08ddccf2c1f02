# Cells cut an input into pieces on which a basis function is a polynomial to rounding error. See
# src/design/cells.h. A function is held by its values at the Chebyshev nodes of each cell.
#
# A mesh holds the cells of one term: for each input an element of `axes` and of `counts`, the
# number of cells that would fill its range; and the `levels` of its `by`, which may be `local`.
# A count of 0 asks for the distinct `values` of one input instead. Each of those in each level is
# then a level of the mesh, with one constant column.

# kOrder in src/linalg/simd.h: the nodes in a cell. Products of two functions need twice as many.
cell_order <- 12

chebyshev <- local({
  angles <- function(count) (seq_len(count) - 0.5) * pi / count
  degrees <- seq_len(cell_order) - 1
  own <- outer(angles(cell_order), degrees)
  fit <- t(cos(own)) * c(1, rep(2, cell_order - 1)) / cell_order
  list(
    nodes = (cos(angles(cell_order)) + 1) / 2, fit = fit,
    # From values at the nodes to those at the nodes of a product, and to slopes along the cell.
    refine = cos(outer(angles(2 * cell_order), degrees)) %*% fit,
    slope = 2 * (sin(own) * outer(1 / sin(angles(cell_order)), degrees)) %*% fit
  )
})

# The lengths along each input on which a term is a polynomial, or `NULL` if cells cannot hold it.
cell_sizes <- function(term) {
  sizes <- if (length(term$varying) <= 2 && is.null(term$multiplier)) phi_cells(term$basis)
  if (is.null(sizes)) {
    return(NULL)
  }
  if (!is.numeric(sizes) || length(sizes) != length(term$varying) || !isTRUE(all(sizes > 0))) {
    fail("term", "{.fn phi_cells} must give a positive length per input of {.code {term$label}}.")
  }
  sizes
}

# The range of each of a term's inputs.
input_spans <- function(term) {
  extent <- phi_survey(term$basis)$extent
  extent[2, ] - extent[1, ]
}

# The fewest cells along each input that hold a term to rounding error.
exact_counts <- function(term) ceiling(input_spans(term) / cell_sizes(term) - 1e-6)

# The cells that an input occupies, or `NULL` if they are too many to list.
make_axis <- function(support, count) cpp_axis(support, count, limits$cells)

# The mesh of a term.
make_mesh <- function(term, counts) {
  support <- phi_survey(term$basis)$support
  if (counts[[1]] == 0) {
    values <- support[[1]][, 1]
    levels <- length(values) * max(1, length(term$levels))
    return(list(
      term = term$id, counts = 0, levels = levels, local = FALSE, columns = 1, values = values
    ))
  }
  list(
    term = term$id, counts = counts, levels = max(1, length(term$levels)), local = term$local,
    axes = lapply(seq_along(counts), function(j) make_axis(support[[j]], counts[[j]]))
  )
}

# A mesh whose cells each join several of another's.
join_mesh <- function(mesh, factors) {
  for (j in which(factors > 1)) {
    axis <- mesh$axes[[j]]
    mesh$axes[[j]][c("scale", "cells")] <-
      list(axis$scale / factors[[j]], unique(axis$cells %/% factors[[j]]))
  }
  mesh$counts <- mesh$counts / factors
  mesh
}

# The number of nodes in one level of a mesh; infinite if an axis could not be made.
mesh_nodes <- function(mesh) {
  nodes <- mesh$columns %||% 1
  for (axis in mesh$axes) {
    nodes <- nodes * if (is.null(axis)) Inf else cell_order * length(axis$cells)
  }
  nodes
}

# A mesh with the rows to be placed in it, as the core takes them.
place_rows <- function(mesh, x, level = NULL) c(mesh, list(x = x, level = level))

# The same for a mesh of distinct values.
place_values <- function(mesh, x, level) {
  place <- match(x, mesh$values)
  if (anyNA(place)) {
    fail("chunks", "An input has changed.", i = "{.arg read} must give the same rows each time.")
  }
  place_rows(mesh, NULL, if (is.null(level)) place else place + length(mesh$values) * (level - 1L))
}

# The nodes of an axis, less its origin.
axis_offsets <- function(axis) (rep(axis$cells, each = cell_order) + chebyshev$nodes) / axis$scale

# The inputs at the nodes of one level of a mesh, panel by panel.
mesh_inputs <- function(mesh) {
  along <- lapply(mesh$axes, function(axis) axis$origin + axis_offsets(axis))
  if (length(along) == 1) {
    return(along[[1]])
  }
  shape <- c(rbind(cell_order, lengths(along) / cell_order))
  by_panel <- function(values) c(aperm(array(values, shape), c(1, 3, 2, 4)))
  cbind(by_panel(along[[1]]), by_panel(rep(along[[2]], each = length(along[[1]]))))
}

# The functions of which a row meets only a few, with the `map` to them; or `NULL`.
raw_functions <- function(term) phi_splines(term$basis) %||% polynomial_pieces(term)

# Polynomial pieces spare a curve's columns from the first number of rows on. The engine's sums grow
# with the square of the pieces, so they are at most the second.
piece_limits <- c(rows = 20000, cells = 100)

# A curve of one input as its equal `cells`, and the `map` from its coefficients to those of their
# Chebyshev polynomials; or `NULL` if its columns serve as well.
polynomial_pieces <- function(term) {
  count <- piece_count(term)
  if (count == 0) {
    return(NULL)
  }
  origin <- phi_survey(term$basis)$extent[[1]]
  axis <- list(origin = origin, scale = count / input_spans(term), count = count)
  nodes <- mesh_inputs(list(axes = list(c(axis, list(cells = seq_len(count) - 1)))))
  list(cells = axis, map = cpp_within_cells(chebyshev$fit, evaluate_basis(term, nodes)))
}

piece_count <- function(term) {
  tall <- !is.null(term$width_name) && isTRUE(phi_survey(term$basis)$rows > piece_limits[["rows"]])
  count <- if (tall && length(term$varying) == 1 && is.null(term$by)) exact_counts(term)
  if (isTRUE(count <= piece_limits[["cells"]])) count else 0
}
