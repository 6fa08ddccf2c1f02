#' Gaussian and sigmoidal basis functions
#'
#' `phi_gauss()` has the basis functions `exp(-(x - mu)^2 / (2 * width^2))`, and `phi_sigmoid()` has
#' `plogis((x - mu) / width)`. The centres are
#' `mu = seq(lo - 2 * width, hi + 2 * width, by = width)`, where `lo` and `hi` are the ends of
#' `range`. With several inputs, each basis function is a product of one such function for each
#' input.
#'
#' A single width does not suit a skewed or unevenly spaced input, so prefer [phi_smooth()] for
#' those. The fit warns if a long tail has distorted the chosen width. `predict()` warns in a gap
#' that the width cannot bridge, and beyond the outermost centres.
#'
#' Several inputs use the full grid of centres if it has at most 1,024 points, or 400 for three or
#' more inputs. Otherwise up to 300 well-separated centres are picked from the data, with a warning
#' if `width` is too small for the gaps between them.
#'
#' In a large grid, basis functions far from all the data are dropped or merged, which changes
#' neither the fit nor its standard errors.
#'
#' @section Holes in the data:
#' Inside a hole in the data of two or three inputs, a surface can swing far outside the range of
#' the response. If lambda is being chosen, it is then increased until the swing is gone, unless
#' that would more than double the residual sum of squares. `predict()` warns of any such values
#' that remain. The confidence band widens in a hole, but not enough if the true surface is rough.
#' Use [phi_gp()] for rough surfaces.
#'
#' @param ... (numeric, logical, date or time vectors, or matrices) The inputs. `.` stands for every
#'   column of the data that the call does not use elsewhere.
#' @param width (numeric, `difftime` or `NULL`) The length scale, in the units of the input. Give
#'   one number, or one for each input. `NULL` chooses one for each input.
#' @param centers (numeric vector or matrix, or `NULL`) Centres to use instead of the grid, with a
#'   column for each input.
#' @param range (numeric, list or `NULL`) `c(lo, hi)`, or a list with such a pair for each input.
#'   The default is the range of the training data.
#' @param by (factor, character, numeric or `NULL`) A factor gives a curve for each level, all with
#'   the same settings. Add the factor to the formula to give each level its own intercept. A
#'   numeric variable multiplies the term, which is then its varying coefficient.
#' @return A term for the formula of [basisreg()].
#' @family terms
#' @examples
#' basisreg(y ~ phi_gauss(x), lecture_data)
#' coef(basisreg(y ~ phi_gauss(x, width = 0.5, range = c(0, 1)), lecture_data, lambda = 0))
#' basisreg(uptake ~ phi_sigmoid(conc, by = Type) + Type, CO2)
#' basisreg(Volume ~ phi_gauss(Girth, Height), trees)
#' @export
phi_gauss <- function(..., width = NULL, centers = NULL, range = NULL, by = NULL) {
  new_phi(c("phi_gauss", "phi_grid"), ...,
    by = {{ by }}, settings = grid_settings("gaussian", width, centers, range)
  )
}

#' @rdname phi_gauss
#' @export
phi_sigmoid <- function(..., width = NULL, centers = NULL, range = NULL, by = NULL) {
  new_phi(c("phi_sigmoid", "phi_grid"), ...,
    by = {{ by }}, settings = grid_settings("sigmoid", width, centers, range)
  )
}

# The settings of a term on a grid.
grid_settings <- function(shape, width, centers, range) {
  list(shape = shape, width = check_positive(width, "width"), centers = centers, range = range)
}

#' @export
phi_learn.phi_grid <- function(term, x) {
  survey <- phi_survey(term)
  grid <- unclass(term)
  grid$domain <- if (!is.null(grid$range)) given_range(grid$range, survey)
  range <- grid$domain %||% survey$extent
  grid[c("origin", "span")] <- list(range[1, ], range[2, ] - range[1, ])
  given <- !is.null(grid$width)
  if (!is.null(grid$centers)) {
    grid$centers <- check_centers(grid)
  } else if (NCOL(x) + given > 2) {
    grid$picked <- pick_centers(x, grid)
  }
  if (given) grid$width <- per_input(grid$width, "width", survey)
  class(grid) <- class(term)
  if (given) grid <- phi_update(grid)
  if (given && is_picking(grid) && grid$shape == "gaussian") warn_sparse(grid, x)
  grid
}

# Do centres picked from the data replace a term's grid?
is_picking <- function(term) !is.null(term$picked) && is.null(term$axes)

# The range that the user gave for each input, as a matrix of two rows.
given_range <- function(range, survey) {
  if (is.matrix(range)) range <- asplit(range, 2)
  vapply(per_input(if (is.list(range)) range else list(range), "range", survey), function(pair) {
    increasing <- function(x) length(x) == 2 && x[[1]] < x[[2]]
    as.double(check_numbers(unclass(pair), "range", "two increasing numbers", increasing))
  }, double(2))
}

# This many widths from all data, a curve has fallen half of the way back to its prior. A sigmoid
# is as steep as a Gaussian 1.7 times as wide.
bridged_widths <- c(gaussian = 1.7, sigmoid = 2.9)

#' @export
phi_traits.phi_grid <- function(term) {
  term <- unclass(term)
  gaps <- has_gaps(term)
  list(
    chunks = if (is_picking(term)) {
      what <- paste("Picking the centres of", phi_survey(term)$label)
      list(what = what, remedy = "Give `centers`.")
    } else {
      TRUE
    },
    checked = TRUE, partial = gaps, seamless = !gaps || term$shape == "gaussian",
    lattice = term$shape == "gaussian" && length(term$axes) %in% 1:2 && !gaps &&
      is.null(term$centers %||% term$picked),
    product = !is.null(term$axes), domain = term$domain, bridge = bridged_widths[[term$shape]]
  )
}

#' @export
phi_settings.phi_grid <- function(term) {
  term <- unclass(term)
  stepped <- is.null(term$centers) && is.null(term$picked)
  list(width = list(
    kind = "width", lower = 2 * term$span / limits$centers, span = if (stepped) term$span
  ))
}

#' @export
phi_update.phi_grid <- function(term) {
  # `$` is slow on a classed list.
  grid <- unclass(term)
  if (is.null(grid$centers)) grid$axes <- grid_axes(grid)
  class(grid) <- class(term)
  grid
}

#' @export
phi_cells.phi_grid <- function(term) {
  term <- unclass(term)
  if (length(term$width) <= 2 && (is.null(term$picked) || !is.null(term$axes))) term$width
}

#' @export
phi_native.phi_grid <- function(term, x, open) {
  term <- unclass(term)
  if (open && term$shape == "gaussian" && is.null(term$centers) && is.null(term$picked)) {
    unit <- rep(1, length(term$origin))
    list(kind = "lattice", x = cpp_standardise(x, term$origin, unit), span = term$span)
  }
}

# A fixed number of centres, spread from two widths below the range to two above.
#' @export
phi_relax.phi_grid <- function(term, x, anchor) {
  if (!is.null(term$centers %||% term$picked)) {
    return(phi_evaluate(replace(term, "axes", list(NULL)), x))
  }
  term <- unclass(term)
  x <- as.matrix(x)
  counts <- ceiling(term$span / anchor - 1e-6)
  anchored <- `[[<-`(term, "width", term$span / counts)
  Reduce(cpp_row_products, lapply(seq_along(counts), function(j) {
    axis <- grid_axis(j, anchored, counts + 5, TRUE)
    spacing <- (term$span[[j]] / term$width[[j]] + 4) / (counts[[j]] + 4)
    offset <- x[, j] - term$origin[[j]]
    centers <- (axis$centers + 2) * spacing - 2
    sqrt(spacing) * cbind(
      cpp_basis(offset / term$width[[j]], centers, basis_shapes[[term$shape]]),
      gap_ramps(term, axis, offset / anchored$width[[j]])
    )
  }))
}

#' @export
phi_size.phi_grid <- function(term) {
  term <- unclass(term)
  if (is.null(term$axes)) {
    return(nrow(term$centers %||% term$picked))
  }
  size <- 1
  for (axis in term$axes) {
    ramps <- if (term$shape == "sigmoid") NROW(axis$gaps) else 0
    size <- size * (length(axis$centers) + ramps)
  }
  size
}

#' @export
phi_evaluate.phi_grid <- function(term, x) {
  term <- unclass(term)
  if (is.null(term$axes)) {
    scale <- function(points) cpp_standardise(points, term$origin, term$width)
    return(cpp_basis(scale(x), scale(term$centers %||% term$picked), basis_shapes[[term$shape]]))
  }
  for (j in seq_along(term$axes)) {
    own <- grid_margin(term, j, (if (is.matrix(x)) x[, j] else x) - term$origin[[j]])
    columns <- if (j == 1) own else cpp_row_products(columns, own)
  }
  columns
}

#' @export
phi_margin.phi_grid <- function(term, j, x) {
  term <- unclass(term)
  if (!is.null(term$axes)) grid_margin(term, j, x - term$origin[[j]])
}

#' @export
phi_remainder.phi_grid <- function(term, x, columns, joint) {
  if (!has_gaps(term)) {
    return(NULL)
  }
  x <- cpp_standardise(x, term$origin, term$width)
  whole <- 1
  for (j in seq_along(term$axes)) {
    kept <- rowSums(grid_margin(term, j, x[, j] * term$width[[j]])^2)
    whole <- whole * (kept + axis_remainder(term$axes[[j]], term$shape, x[, j]))
  }
  variance <- pmax(whole - rowSums(columns^2), 0)
  if (!joint) {
    return(variance)
  }
  # A full grid of Gaussians has, to 1e-4, the Gaussian kernel of sqrt(2) widths as its correlation.
  cpp_basis(x / sqrt(2), x / sqrt(2), basis_shapes[["gaussian"]]) * tcrossprod(sqrt(variance))
}

# The outermost centres of each input, or the data's extent where that is wider.
#' @export
phi_reach.phi_grid <- function(term) {
  if (!is.null(term$centers)) {
    return(cpp_ranges(rbind(term$centers, phi_survey(term)$extent))[1:2, , drop = FALSE])
  }
  rbind(term$origin - 2 * term$width, term$origin + (grid_counts(term) - 3) * term$width)
}
