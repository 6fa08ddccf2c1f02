#' Spectra and distributed lags
#'
#' A term for many readings of one quantity in each row, such as a spectrum or the exposures on
#' recent days. Each reading has its own effect, which changes smoothly with its position.
#'
#' # The model
#' The term is `sum_j x_j f(at_j)`, where `f` is a smooth weight function (Marx and Eilers, 1999).
#' With `nonlinear = TRUE` it is `sum_j f(x_j, at_j)`, where `f` is a smooth surface (Gasparrini and
#' others, 2017). The sum ignores the spacing of the positions, so to approximate an integral, first
#' multiply each column by its spacing. A row with any missing reading counts as missing.
#'
#' `f` is a spline, as in [phi_smooth()]. A linear weight function is not penalised, unless the data
#' cannot identify its height or slope, as when spectra are scaled to the same total. Beyond the
#' range of the training readings, a surface continues along its tangent.
#'
#' # Seeing the function
#' [term_effects()] and [autoplot()][autoplot.basisreg] show `f` itself. The positions are called
#' `at`, and the readings have the name of `x`, or `reading` if `x` is `.`. At each position, a
#' surface is centred over all the training readings, or is measured from the reading given as
#' `reference`. The result of `term_effects()` depends on what `newdata` contains:
#'
#' | `newdata` | Result |
#' |---|---|
#' | `at` | The weight function at those positions |
#' | `at` and a vector of readings | The effect of each reading at its position |
#' | A vector of readings | The cumulative effect of having that reading at every position |
#' | The whole matrix | The value of the term, as from `predict(type = "terms")` |
#'
#' @param x (numeric matrix, or data frame of numbers) The readings, with a row for each row of the
#'   data and a column for each position. Use [I()] to put a matrix in a data frame. `.` stands for
#'   every column of the data that the call does not use elsewhere.
#' @param at (numeric vector or `NULL`) The position of each column, such as its wavelength or lag,
#'   in any order. The default is the column numbers. A matrix with identical rows is also accepted.
#' @param nonlinear (flag) Whether the effect of a reading can be nonlinear.
#' @param ... Must be empty.
#' @param by (factor, character, numeric or `NULL`) A factor gives each level its own function and
#'   smoothness. Add the factor to the formula to give each level its own intercept. A numeric
#'   variable multiplies the term.
#' @inherit phi_gauss return
#' @references Gasparrini, A., Scheipl, F., Armstrong, B. and Kenward, M. G. (2017). A penalized
#'   framework for distributed lag non-linear models. *Biometrics* 73, 938-948.
#'
#'   Marx, B. D. and Eilers, P. H. C. (1999). Generalized linear regression on sampled signals and
#'   curves: a P-spline approach. *Technometrics* 41, 1-13.
#' @family terms
#' @examples
#' # Sales follow a leading indicator, three steps behind it.
#' lags <- embed(diff(BJsales.lead), 9)
#' shop <- data.frame(growth = diff(BJsales)[-(1:8)], lead = I(lags))
#' fit <- basisreg(growth ~ phi_signal(lead, at = 0:8), shop)
#' term_effects(fit, newdata = data.frame(at = 2:4))
#' term_effects(fit, newdata = data.frame(lead = 1)) # the sum of the weights
#' autoplot(fit)
#' @export
phi_signal <- function(x, at = NULL, nonlinear = FALSE, ..., by = NULL) {
  check_dots(...)
  if (missing(x)) fail("formula", "{.fn phi_signal} needs a matrix of readings.")
  new_phi("phi_signal", {{ x }}, by = {{ by }}, settings = list(
    at = if (!is.null(at)) check_positions(at), nonlinear = check_flag(nonlinear)
  ))
}

# The positions of a signal's readings, as bare numbers.
check_positions <- function(at) {
  if (inherits(at, c("Date", "POSIXct"))) at <- as.double(at)
  check_numbers(at, "at", "finite numbers", is.finite)
  if (!is.matrix(at) || min(dim(at)) == 1) {
    return(as.double(at))
  }
  if (any(t(at) != at[1, ])) {
    fail(
      "argument", "{.arg at} must be the same for every row.",
      i = "Interpolate the readings to common positions."
    )
  }
  as.double(at[1, ])
}

# The positions start with this many times the knots of a curve, since no pattern in the residuals
# would show that they need more.
signal_knots <- 3

# The most intervals between knots along one axis, for a weight function and for a surface.
most_signal_knots <- c(limits$searched_columns - 3, 250)

#' @export
phi_learn.phi_signal <- function(term, x) {
  survey <- phi_survey(term)
  term$at <- term[["at"]] %||% as.double(seq_len(ncol(as.matrix(x))))
  check_signal(term$at, survey)
  term$tied <- tied_lines(term, x)
  rows <- survey$rows / max(1, length(survey$levels))
  knots <- starting_knots[1:2, "factor"] * rows^starting_knots[1:2, "power"]
  across <- if (term$nonlinear) knots[[2]] * linked_knots^sum(survey$linked)
  with_signal_knots(term, c(across, signal_knots * knots[[1]]))
}

# Refuse positions that do not suit a term's readings.
check_signal <- function(at, survey) {
  count <- length(survey$input_names)
  if (length(at) != count) {
    fail(
      "argument", "{.arg at} has {length(at)} value{?s} in {.code {survey$label}}.",
      i = "Give one for each of the {count} column{?s}."
    )
  }
  if (all(at == at[[1]])) {
    fail(
      "term", "{.code {survey$label}} needs readings at two positions or more.",
      i = "Give it a matrix with a column for each. For one input, use {.fn phi_smooth}."
    )
  }
}

# A weighted sum of readings has been fixed, as by scaling, if its variance is below this share of
# what independent readings would give it. What is left is rounding.
fixed_sum <- 1e-4

# Are a constant and a straight weight function each tied to the rest of the model? They are where
# their sums are fixed, and where another term has the same readings.
tied_lines <- function(term, x) {
  x <- x[thin(seq_len(nrow(x)), 200), , drop = FALSE]
  x <- cpp_standardise(x, colMeans(x), rep(phi_survey(term)$spacing[[1]]$span, ncol(x)))
  lines <- cbind(1, (term$at - mean(term$at)) / diff(range(term$at)))
  fixed <- colSums(cpp_multiply(x, lines)^2) <= fixed_sum * colSums(colSums(x^2) * lines^2)
  fixed | length(phi_survey(term)$products) > 0
}

# A term with about so many intervals between its knots: along any readings, and then along the
# positions. It has yet to be centred.
with_signal_knots <- function(term, wanted) {
  survey <- phi_survey(term)
  positions <- unique(term$at)
  values <- c(if (term$nonlinear) survey$spacing[[1]]$points, length(positions))
  quantiles <- list(stats::quantile(positions, knot_quantiles, names = FALSE))
  term$intervals <- ceiling(pmin.int(wanted, values - 1, most_signal_knots[[length(values)]]))
  term$axes <- Map(
    spline_axis, c(if (term$nonlinear) survey$quantiles, quantiles), term$intervals,
    MoreArgs = list(period = NA_real_, rank_share = knot_spacing[["rank_share"]], curved = FALSE)
  )
  # More functions than values could not be told apart.
  counts <- pmin.int(term$intervals + 3, values)
  term[c("places", "penalty")] <- if (term$nonlinear) {
    surface_columns(term, counts, survey)
  } else {
    roughness <- term$axes[[1]]$roughness[seq_len(counts)]
    list(cbind(seq_len(counts)), cbind(replace(roughness, 1:2, tied_penalty(term))))
  }
  term
}

# The penalties on a constant and on a straight weight function, as if they were the next smoother.
tied_penalty <- function(term) {
  term$tied * line_penalty^(2:1) * term$axes[[length(term$axes)]]$roughness[[3]]
}

# The `places` along each axis of the functions whose products make a surface, and their `penalty`.
# Products that are rough both ways are shrunk away, so those of least product of places are kept: a
# hyperbolic cross. It has as many as a weight function, and half a square of the readings' own.
surface_columns <- function(term, counts, survey) {
  whole <- list(axes = term$axes, interaction = FALSE)
  penalty <- smooth_columns(whole, list(multiplies = TRUE))$penalty
  places <- arrayInd(seq_len(nrow(penalty)), term$intervals + 3)
  penalty[places[, 1] == 2 & places[, 2] <= 2, ncol(penalty)] <- tied_penalty(term)
  curved <- which(places[, 1] > 1 & places[, 1] <= counts[[1]] & places[, 2] <= counts[[2]])
  size <- min(counts[[2]] + (counts[[1]] - 1)^2 / 2, limits$searched_columns - 1)
  kept <- utils::head(curved[order((places[curved, 1] - 1) * places[curved, 2])], size)
  # Any function of position alone adds up to a constant, which only a numeric `by` can show.
  kept <- c(if (survey$multiplies) 1, kept)
  list(places[kept, , drop = FALSE], penalty[kept, , drop = FALSE])
}

#' @export
phi_totals.phi_signal <- function(term, x) {
  if (term$nonlinear) apply(x, 2, cpp_spline_totals, axes = term$axes[1]) else colSums(x)
}

# This leaves the `maps` from the B-splines of each axis to its functions; the `weights` that those
# of the positions give each reading; and the `center` of each column.
#' @export
phi_center.phi_signal <- function(term, means) {
  survey <- phi_survey(term)
  last <- length(term$axes)
  maps <- lapply(term$axes, `[[`, "map")
  if (term$nonlinear) {
    maps[[1]] <- cpp_centered_map(maps[1], rowMeans(means))
    means <- cpp_multiply(means, maps[[1]], TRUE)
  } else {
    maps[[1]] <- maps[[1]] / survey$spacing[[1]]$span
  }
  term$maps <- maps
  term$maps[[last]] <- maps[[last]][, seq_len(max(term$places[, last])), drop = FALSE] /
    length(term$at)
  term$weights <- position_columns(term, term$at)
  term$center <- cpp_multiply(means, term$weights, TRUE)[term$places]
  # A weighted sum keeps its origin, unless moving that leaves the model the same.
  term$centred <- term$nonlinear || survey$absorbed
  term$center[!term$centred | (term$nonlinear & term$places[, 1] == 1)] <- 0
  term
}

# A term's functions of position, or their derivatives.
position_columns <- function(term, at, order = 0) {
  last <- length(term$axes)
  cpp_spline_columns(term$axes[last], at, term$maps[[last]], 1, order)
}

#' @export
phi_refine.phi_signal <- function(term, intervals) {
  finer <- with_signal_knots(term, intervals)
  if (phi_size(finer) > phi_size(term)) finer
}

#' @export
phi_traits.phi_signal <- function(term) {
  term <- unclass(term)
  list(
    chunks = TRUE, checked = TRUE, spline = TRUE, signal = TRUE, intervals = term$intervals,
    uncentred = isFALSE(term$centred)
  )
}

#' @export
phi_size.phi_signal <- function(term) nrow(term$penalty)

#' @export
phi_names.phi_signal <- function(term) paste0(phi_survey(term)$label, seq_len(phi_size(term)))

#' @export
phi_penalty.phi_signal <- function(term) term$penalty

#' @export
phi_evaluate.phi_signal <- function(term, x) {
  sums <- if (term$nonlinear) {
    cpp_surface_sums(term$axes[[1]], x, term$maps[[1]], term$weights, term$places)
  } else {
    cpp_multiply(x, term$weights)
  }
  cpp_standardise(sums, term$center, 1 + 0 * term$center)
}

# A signal as the effect of one reading. Its inputs are that reading and its position, where `NA`
# stands for the sum over all positions.
single_reading <- function(term) structure(term, class = c("phi_reading", class(term)))

#' @export
phi_evaluate.phi_reading <- function(term, x) reading_columns(term, x, c(0, 0))

#' @export
phi_derivative.phi_reading <- function(term, x, input = 1, order = 1) {
  reading_columns(term, x, order * (1:2 == input))
}

# The columns of single readings, or their derivatives of some `orders` in the two inputs.
reading_columns <- function(term, x, orders) {
  summed <- is.na(x[, 2])
  along <- position_columns(term, replace(x[, 2], summed, term$at[[1]]), orders[[2]])
  along[summed, ] <- rep(colSums(term$weights), each = sum(summed))
  if (!term$nonlinear) {
    return(along * switch(orders[[1]] + 1, x[, 1], 1, 0))
  }
  across <- cpp_spline_columns(term$axes[1], x[, 1], term$maps[[1]], 1, orders[[1]])
  across[, term$places[, 1], drop = FALSE] * along[, term$places[, 2], drop = FALSE]
}
