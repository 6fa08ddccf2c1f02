#' As `evaluate_blocks()`, through piecewise polynomials where that is much quicker
#'
#' For a smooth model of one input, the mean and the variance are computed at the nodes of small
#' cells, and interpolated to rounding error.
#' @inheritParams evaluate_blocks
#' @noRd
evaluate_model <- function(mixture, rows, se = FALSE) {
  cells <- if (rows$n >= 5000) interpolation_cells(mixture, rows)
  if (is.null(cells) || 24 * length(cells$cells) > rows$n) {
    return(evaluate_blocks(mixture, rows, se))
  }
  # Nodes are measured from the cells' origin, so that a large offset in x does not round them.
  moved <- lapply(mixture, function(part) {
    part$terms[[1]] <- shift_origin(part$terms[[1]], cells$origin)
    if (!is.null(part$dual)) part$dual$rows$inputs[[1]] <- part$dual$rows$inputs[[1]] - cells$origin
    part
  })
  nodes <- cell_nodes(cells)
  placed <- place_rows(cells, rows$inputs[[1]])
  rows <- list(n = length(nodes), intercept = rows$intercept, inputs = list(nodes), by = list(NULL))
  at <- evaluate_blocks(moved, rows, se)
  interpolate <- function(values) {
    values <- cpp_piecewise(placed, cpp_within_cells(chebyshev$fit, as.matrix(values)))
    dim(values) <- NULL
    values
  }
  list(mean = interpolate(at$mean), se = if (se) sqrt(abs(interpolate(at$se^2))))
}

#' Cells on which a model is a polynomial, or `NULL` unless it is a smooth model of one input
#' @inheritParams evaluate_blocks
#' @noRd
interpolation_cells <- function(mixture, rows) {
  terms <- lapply(mixture, function(part) part$terms[1][[1]])
  smooth <- function(term) {
    inherits(term, "phi_grid") && is.null(term$by) && !(term$shape == "sigmoid" && has_gaps(term))
  }
  one_input <- is.null(rows$x) && sum(vapply(rows$inputs, NCOL, 0)) == 1
  if (!all(one_input, vapply(terms, smooth, NA))) {
    return(NULL)
  }
  support <- cpp_intervals(rows$inputs[[1]], support_bins)
  span <- support[nrow(support), 2] - support[1, 1]
  if (span > 0) make_cells(support, min(span / 64, vapply(terms, `[[`, 0, "width") / 3))
}

#' A grid term of one input, for that input less a constant
#' @param term (`phi_grid`) With its width.
#' @param by (number) The constant.
#' @noRd
shift_origin <- function(term, by) {
  term$origin <- term$origin - by
  if (!is.null(term$centers)) term$centers <- term$centers - by
  term
}
