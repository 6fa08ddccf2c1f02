#' Gaussian and sigmoidal basis functions
#'
#' `phi_gauss()` gives `exp(-(x - mu)^2 / (2 * width^2))` and `phi_sigmoid()` gives
#' `plogis((x - mu) / width)`, with centres `mu = seq(lo - 2 * width, hi + 2 * width, by = width)`.
#' With several inputs, each basis function is a product of one such function per input.
#'
#' Several inputs use the product grid while it has at most 1,024 points (400 for three or more
#' inputs). Past that, up to 300 centres are picked from the data, spread as far apart as possible.
#' A `width` too small to bridge them gets a warning.
#'
#' A long tail would make most of the grid useless. So where an input has more than 512 centres,
#' those far from all training data are not stored: Gaussians more than 9 widths away are dropped,
#' and sigmoids more than 21 widths away are merged. The fit is the same to rounding, and standard
#' errors in the gap still allow for them.
#'
#' Beyond the outermost centres these bases say nothing, and `predict()` warns. Use [phi_gp()] if
#' intervals should widen there.
#'
#' @param ... (numeric, logical, date or time vectors, or matrices) The inputs. `.` stands for
#'   every column of the data that the call does not use elsewhere.
#' @param width (numeric, `difftime` or `NULL`) In the input's own units: one number, or one per
#'   input. `NULL` chooses one per input. Dates count in days, and times in seconds.
#' @param centers (numeric vector or matrix, or `NULL`) Centres to use instead of the grid, with
#'   one column per input.
#' @param range (numeric, list or `NULL`) `c(lo, hi)`, or a list with such a pair per input. The
#'   default is the training range.
#' @param by (factor, character or `NULL`) Gives one curve per level, all with the same width and
#'   lambda. Add the factor to the formula too, to give each level a free intercept.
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

#' The settings of a term on a grid
#' @param shape (string) A name in `basis_shapes`.
#' @param width,centers,range (any) As the user gave them.
#' @noRd
grid_settings <- function(shape, width, centers, range) {
  list(shape = shape, width = check_positive(width, "width"), centers = centers, range = range)
}

#' @export
phi_learn.phi_grid <- function(term, x) {
  term$range <- grid_range(term)
  term$origin <- term$range[1, ]
  term$span <- term$range[2, ] - term$range[1, ]
  term$tunes <- "width"
  if (!is.null(term$centers)) {
    term$centers <- check_centers(term)
  } else if (NCOL(x) > 2 || (NCOL(x) == 2 && !is.null(term$width))) {
    term$picked <- pick_centers(x, term)
  }
  if (is.null(term$width)) {
    return(term)
  }
  term <- with_width(term, per_input(term, "width"))
  if (is.null(term$axes) && !is.null(term$picked) && term$shape == "gaussian") warn_sparse(term, x)
  term
}

#' The range of each input, as a matrix of two rows
#' @param term (`phi_grid`) With its survey.
#' @noRd
grid_range <- function(term) {
  range <- term$range
  if (is.null(range)) {
    return(term$extent)
  }
  if (is.matrix(range)) range <- asplit(range, 2)
  term$range <- if (is.list(range)) range else list(range)
  vapply(per_input(term, "range"), function(pair) {
    increasing <- function(x) length(x) == 2 && x[[1]] < x[[2]]
    as.double(check_numbers(unclass(pair), "range", "two increasing numbers", increasing))
  }, double(2))
}

#' Set a term's widths
#' @param term (`phi`) A learned term.
#' @param width (double) One per input.
#' @param compact (flag) Drop far centres from a grid of any size, as the search does?
#' @noRd
with_width <- function(term, width, compact = FALSE) UseMethod("with_width")

#' @export
with_width.phi_grid <- function(term, width, compact = FALSE) {
  # The search calls this and the next methods for each width, and `$` is slow on a classed list.
  grid <- unclass(term)
  grid$width <- width
  if (is.null(grid$centers)) grid$axes <- grid_axes(grid, compact)
  class(grid) <- class(term)
  grid
}

#' The axes of a term's grid, or `NULL` if it is so large that picked centres replace it
#' @param term (list) A `phi_grid` with its widths.
#' @inheritParams with_width
#' @noRd
grid_axes <- function(term, compact) {
  counts <- grid_counts(term)
  check_limit(
    max(counts), "centers",
    "{.arg width} = {signif(term$width, 3)} gives {.code {term$label}} %s centres",
    "Use a larger {.arg width}, or leave it to be chosen."
  )
  largest <- c(512, limits$searched_columns, 400)[[min(length(counts), 3)]]
  term$axes <- lapply(seq_along(counts), grid_axis, term, counts, compact || prod(counts) > largest)
  if (is.null(term$picked) || phi_size.phi_grid(term) <= largest) term$axes
}

#' The number of grid points along each input, as `seq()` counts them
#' @param term (`phi_grid`) With its widths.
#' @noRd
grid_counts <- function(term) floor(term$span / term$width + 1e-10) + 5

#' The centres along one input, in widths from the origin
#' @param j (number) The input.
#' @param term (`phi_grid`) With its widths.
#' @param counts (double) From `grid_counts()`.
#' @param prune (flag) Leave out centres far from all data?
#' @return `centers`; `last`, the full grid's last centre; and `gaps`, the first centre and the
#'   length of each run that was left out between others.
#' @noRd
grid_axis <- function(j, term, counts, prune) {
  reach <- if (term$shape == "gaussian") 9 else 21
  width <- term$width[[j]]
  last <- counts[[j]] - 3
  if (!prune || max(term$spacing[[j]]$gaps, 0) < 2 * reach * width) {
    return(list(centers = -2:last, last = last))
  }
  support <- (term$support[[j]] - term$origin[[j]]) / width
  near <- lattice_cover(
    pmax.int(ceiling(support[, 1] - reach), -2), pmin.int(floor(support[, 2] + reach), last)
  )
  centers <- unique(c(-2, near, last))
  before <- which(diff(centers) > 1)
  gaps <- cbind(centers[before] + 1, diff(centers)[before] - 1)
  list(centers = centers, last = last, gaps = if (length(before) > 0) gaps)
}

#' @export
phi_size.phi_grid <- function(term) {
  term <- unclass(term)
  if (is.null(term$axes)) {
    return(nrow(term$centers %||% term$picked))
  }
  size <- 1
  for (axis in term$axes) {
    size <- size * (length(axis$centers) + (term$shape == "sigmoid") * NROW(axis$gaps))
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
  if (length(term$axes) == 1) {
    return(grid_margin(term, 1, x - term$origin))
  }
  Reduce(row_products, lapply(seq_along(term$axes), function(j) {
    grid_margin(term, j, x[, j] - term$origin[[j]])
  }))
}

#' The basis functions along one input
#' @param term (`phi_grid`) With its axes.
#' @param j (number) The input.
#' @param offset (double) Its values less the origin.
#' @noRd
grid_margin <- function(term, j, offset) {
  axis <- term$axes[[j]]
  position <- offset / term$width[[j]]
  columns <- cpp_basis(position, axis$centers, basis_shapes[[term$shape]])
  if (term$shape == "gaussian" || is.null(axis$gaps)) {
    return(columns)
  }
  # On the data, a run of k far sigmoids is k copies of one step: one ramp, scaled by sqrt(k).
  cbind(columns, gap_fractions(axis, position) * rep(sqrt(axis$gaps[, 2]), each = length(position)))
}

#' How far positions are through each gap of an axis, from 0 to 1
#' @param axis (list) From `grid_axis()`.
#' @param position (double) In widths from the origin.
#' @noRd
gap_fractions <- function(axis, position) {
  fractions <- t(outer(0.5 - axis$gaps[, 1], as.vector(position), "+") / axis$gaps[, 2])
  pmin(pmax(fractions, 0), 1)
}

#' Has a term left centres out?
#' @param term (`phi`) Any term.
#' @noRd
has_gaps <- function(term) any(vapply(term$axes, function(axis) !is.null(axis$gaps), NA))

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

#' The prior variance, times lambda, of the centres that one axis has left out
#' @param axis (list) From `grid_axis()`.
#' @param shape (string) `"gaussian"` or `"sigmoid"`.
#' @param position (double) In widths from the origin.
#' @noRd
axis_remainder <- function(axis, shape, position) {
  if (is.null(axis$gaps)) {
    return(0)
  }
  if (shape == "sigmoid") {
    fractions <- gap_fractions(axis, position)
    return(drop((fractions * (1 - fractions)) %*% axis$gaps[, 2]))
  }
  near <- outer(round(position), -7:7, "+")
  dropped <- near >= -2 & near <= axis$last & !near %in% axis$centers
  rowSums(exp(-(position - near)^2) * dropped)
}

#' The outermost centres of each input, or the data's extent where that is wider
#' @param term (`phi_grid`) With its widths.
#' @noRd
grid_reach <- function(term) {
  if (!is.null(term$centers)) {
    return(cpp_ranges(rbind(term$centers, term$extent))[1:2, , drop = FALSE])
  }
  rbind(term$origin - 2 * term$width, term$origin + (grid_counts(term) - 3) * term$width)
}
