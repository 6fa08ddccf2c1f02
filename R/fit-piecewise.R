# As `evaluate_blocks()`, through B-splines or piecewise polynomials where that is much quicker.
evaluate_model <- function(mixture, rows, se = FALSE) {
  if (all(lengths(lapply(mixture, wide_terms, rows)) > 0)) {
    return(mix(lapply(mixture, evaluate_wide, rows, se), vapply(mixture, `[[`, 0, "weight")))
  }
  axis <- if (rows$n >= interpolated_rows) interpolation_axis(mixture, rows)
  if (is.null(axis) || 2 * cell_order * length(axis$cells) > rows$n) {
    if (!all(vapply(mixture, suits_splines, NA, rows))) {
      return(evaluate_blocks(mixture, rows, se))
    }
    return(mix(lapply(mixture, evaluate_splines, rows, se), vapply(mixture, `[[`, 0, "weight")))
  }
  values <- at_axis_nodes(axis, function(x) {
    nodes <- list(n = length(x), intercept = rows$intercept, inputs = list(x), by = list(NULL))
    at <- evaluate_blocks(mixture, nodes, se)
    cbind(at$mean, if (se) at$se^2)
  })
  placed <- place_rows(list(axes = list(axis), levels = 1), rows$inputs[[1]])
  list(
    mean = cpp_piecewise(placed, values[, 1]),
    se = if (se) sqrt(abs(cpp_piecewise(placed, values[, 2])))
  )
}

# Interpolation saves time from about this many rows on.
interpolated_rows <- 5000

# A variance is a product of basis functions, so it needs cells this many times finer than they do;
# and a wide basis with large coefficients needs at least the second number of cells.
interpolation_cells <- c(finer = 3, least = 64)

# Cells on which a model is a polynomial, or `NULL` unless it is a smooth model of one input.
interpolation_axis <- function(mixture, rows) {
  alone <- is.null(rows$x) && length(rows$inputs) == 1 && NCOL(rows$inputs[[1]]) == 1
  if (!alone || is.null(mixture[[1]]$terms[[1]]$width_name)) {
    return(NULL)
  }
  support <- cpp_intervals(rows$inputs[[1]], support_bins)
  ends <- support[c(1, length(support))]
  sizes <- vapply(mixture, function(part) smooth_length(part$terms[[1]], ends) %||% NA, 0)
  needed <- interpolation_cells[["finer"]] * diff(ends) / min(sizes)
  count <- max(interpolation_cells[["least"]], needed)
  if (diff(ends) > 0 && !is.na(count)) make_axis(support, ceiling(count))
}

# The length on which a term of one input is a polynomial anywhere in a range, or `NULL`.
smooth_length <- function(term, ends) {
  trained <- phi_survey(term$basis)$extent
  inside <- ends[[1]] >= trained[[1]] && ends[[2]] <= trained[[2]] && !has_trait(term, "partial")
  smooth <- inside || has_trait(term, "seamless")
  if (smooth && is.null(term$by)) cell_sizes(term)
}
