# The splines along one input of a `phi_smooth`. See src/design/spline.h.

# Knots are even in a blend of the input and its rank. The first number is the rank's share: with
# less, a long tail takes the knots, and with more, sparse stretches are fitted too stiffly. Beside
# a gap or a tail their spacing grows geometrically, at the second rate, so that the curve can turn
# there.
knot_spacing <- c(rank_share = 0.5, grade = 8)

#' The splines along one input
#' @param quantiles (double) Of the input, from its least value to its greatest.
#' @param intervals (number) How many lie between the knots.
#' @param period (number) `NA` if there is none.
#' @param rank_share (number) The weight of the rank in placing the knots.
#' @param curved (flag) Is a parabola to be expected, as it is of a convex or concave curve?
#' @return The `origin`, `span`, `knots` and `periodic` that the core takes; the `map` from the
#'   B-splines to a constant, a line unless there is a period, and the penalty's eigenfunctions; and
#'   the `roughness` of each of those.
#' @noRd
spline_axis <- function(quantiles, intervals, period, rank_share, curved) {
  axis <- spline_knots(quantiles, intervals, period, rank_share)
  mass <- cpp_spline_products(axis, FALSE)
  bending <- cpp_spline_products(axis, TRUE)
  if (axis$periodic) {
    same <- (seq_len(intervals + 3) - 1) %% intervals + 1
    fold <- function(products) unname(rowsum(t(rowsum(products, same)), same))
    modes <- spline_modes(fold(mass), fold(bending), 1)
    return(c(axis, list(map = cbind(1, modes$map[same, ]), roughness = c(0, modes$roughness))))
  }
  if (curved) bending <- spare_parabola(bending, axis$knots)
  modes <- spline_modes(mass, bending, 2, !curved)
  map <- cbind(1, spline_line(axis, mass, quantiles), modes$map)
  c(axis, list(map = map, roughness = c(0, 0, modes$roughness)))
}

#' The part of an axis that the core takes
#' @inheritParams spline_axis
#' @noRd
spline_knots <- function(quantiles, intervals, period, rank_share) {
  origin <- quantiles[[1]]
  periodic <- !is.na(period)
  span <- if (periodic) period else quantiles[[length(quantiles)]] - origin
  places <- knot_places(quantiles, origin, span)
  knots <- if (periodic) {
    0:intervals / intervals
  } else {
    cpp_place_knots(places, intervals, rank_share, knot_spacing[["grade"]])
  }
  list(origin = origin, span = span, knots = knots, periodic = periodic)
}

# The distinct quantiles, as shares of the span. The ends stay, whatever is within rounding.
knot_places <- function(quantiles, origin, span) {
  distinct <- distinct_values(quantiles)
  (c(distinct[-max(length(distinct), 2)], quantiles[[length(quantiles)]]) - origin) / span
}

#' The multiples of the B-splines that make a term's line
#' @param axis (list) From `spline_knots()`.
#' @param mass (double matrix) Their inner products.
#' @inheritParams spline_axis
#' @noRd
spline_line <- function(axis, mass, quantiles) {
  places <- knot_places(quantiles, axis$origin, axis$span)
  line <- greville_points(axis$knots)
  # The line's scale must not depend on the knots, or scores would.
  spread <- sqrt(sum((places - sum(places) / length(places))^2) / length(places))
  (line - sum(mass * line)) / spread
}

# A curve that bends one way throughout pays this share of the penalty on its mean curvature.
parabola_share <- 0.02

#' A penalty that falls lightly on a parabola
#' @param bending (double matrix) The penalty on the B-splines.
#' @param knots (double) From 0 to 1.
#' @noRd
spare_parabola <- function(bending, knots) {
  first <- c(0, 0, knots)
  middle <- c(0, knots, 1)
  square <- (first * middle + (first + middle) * c(knots, 1, 1)) / 3
  image <- cpp_multiply(bending, square)
  bending - (1 - parabola_share) * cpp_outer_gram(image) / sum(image * square)
}

# Past this many functions, a dense eigenproblem is much of the time of a fit.
banded_modes <- 100

#' The eigenfunctions of a penalty, from the smoothest on, each with a mean square of 1
#' @param mass,bending (double matrix) The inner products of some functions, and the penalty.
#' @param free (number) How many eigenfunctions have no penalty. They are left out.
#' @param banded (flag) Does each function meet only its neighbours, in both?
#' @noRd
spline_modes <- function(mass, bending, free, banded = FALSE) {
  size <- nrow(mass)
  if (banded && size > banded_modes) {
    found <- cpp_band_modes(bending, mass, free)
  } else {
    root <- cpp_solve_rows(diag(size), t(chol.default(mass)))
    found <- eigen(cpp_multiply(root, cpp_multiply(bending, root), TRUE), symmetric = TRUE)
    kept <- (size - free):1
    found <- list(
      values = found$values[kept], vectors = cpp_multiply(root, found$vectors[, kept, drop = FALSE])
    )
  }
  map <- found$vectors
  # The sign of an eigenvector is the library's choice, so one is fixed here.
  signs <- 2 * (c(cpp_multiply(map, 1 / seq_len(size), TRUE)) >= 0) - 1
  list(map = cpp_standardise(map, 0 * signs, signs), roughness = found$values)
}

#' The multiples of the B-splines that add up to the input itself
#' @param knots (double) From 0 to 1.
#' @noRd
greville_points <- function(knots) (c(0, 0, knots) + c(0, knots, 1) + c(knots, 1, 1)) / 3

# The tangent at the end of a wiggly curve says little about its trend. So the curve goes on at its
# mean slope over this share of the knots.
trend_share <- 1 / 8

#' What turns some splines from their tangents to that slope, within a knot spacing beyond the data
#' @param axis (list) From `spline_axis()`.
#' @param map (double matrix) From the B-splines to the functions.
#' @param x (double) Values of the input.
#' @param order (whole number) Of the derivative; 0 for the values.
#' @return What to add to the columns, or `NULL` if no value is beyond the data.
#' @noRd
spline_turn <- function(axis, map, x, order) {
  reach <- (cpp_ranges(x)[1:2] - axis$origin) / axis$span
  if (length(x) == 0 || (reach[[1]] >= 0 && reach[[2]] <= 1)) {
    return(NULL)
  }
  knots <- axis$knots
  unit <- list(list(origin = 0, span = 1, knots = knots))
  inner <- stats::approx(seq(0, 1, along.with = knots), knots, c(trend_share, 1 - trend_share))$y
  at <- function(x, order = 0) cpp_spline_columns(unit, x, map, 1, order)
  trend <- (at(c(0, 1)) - at(inner)) / (0:1 - inner)
  change <- (trend - at(c(0, 1), 1)) * c(-1, 1)
  place <- (x - axis$origin) / axis$span
  beyond <- pmax(cbind(-place, place - 1), 0)
  gap <- rep(diff(knots)[c(1, length(knots) - 1)], each = length(x))
  turned <- pmin(beyond / gap, 1)
  ramp <- switch(order + 1,
    turned * (beyond - turned * gap / 2),
    turned * rep(c(-1, 1), each = length(x)),
    (turned > 0 & turned < 1) / gap
  )
  cpp_multiply(ramp, change) / axis$span^order
}

#' The prior variance, times lambda, of a curve's departure from its straight continuation
#'
#' The second derivative goes on as the white noise that it is at the outer knots, so the departure
#' is an integrated Brownian motion.
#' @param axis (list) From `spline_axis()`.
#' @param x (double) Values of the input.
#' @param joint (flag) The whole covariance matrix, or its diagonal?
#' @noRd
spline_remainder <- function(axis, x, joint) {
  gaps <- diff(axis$knots)
  place <- (x - axis$origin) / axis$span
  # The distance, at each end, that counts as 1.
  reach <- axis[["reach"]] %||% (gaps[c(1, length(gaps))] * length(gaps))
  beyond <- pmax.int(-place, 0) / reach[[1]] + pmax.int(place - 1, 0) / reach[[2]]
  if (!joint) {
    return(beyond^3 / 3)
  }
  near <- outer(beyond, beyond, pmin.int)
  near^2 * (3 * outer(beyond, beyond, pmax.int) - near) / 6 * outer(place > 0, place > 0, "==")
}
