# The splines along one input of a `phi_smooth`. See src/design/spline.h and src/bind-modes.cpp.

# Knots are even in a blend of the input and its rank. With less than this share for the rank, a
# long tail takes the knots, and with more, sparse stretches are fitted too stiffly.
knot_spacing <- c(rank_share = 0.5)

# An axis has the `origin`, `span`, `knots` and `periodic` that the core takes; the `map` from the
# B-splines to a constant, any line and the penalty's eigenfunctions; and the `roughness` of each.
spline_axis <- function(quantiles, intervals, period, rank_share, curved) {
  axis <- cpp_spline_knots(quantiles, intervals, period, rank_share)
  c(axis, cpp_spline_map(axis, quantiles, curved))
}

# The multiples of the B-splines that add up to the input itself.
greville_points <- function(knots) (c(0, 0, knots) + c(0, knots, 1) + c(knots, 1, 1)) / 3

# The tangent at the end of a wiggly curve says little about its trend. So the curve goes on at its
# mean slope over this share of the knots.
trend_share <- 1 / 8

# What turns splines from their tangents to that slope just beyond the data; `NULL` inside them.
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

# The prior variance, times lambda, of a curve's departure from its straight continuation. The
# second derivative goes on as the white noise that it is at the outer knots, so the departure is an
# integrated Brownian motion.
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
