#' Smooth curves and surfaces
#'
#' A penalised cubic spline of one input, or a tensor product spline of two or three. It is the
#' first choice for a nonlinear effect, and it suits skewed, clustered and unevenly spaced inputs.
#' See [basisreg-by] for curves that differ between groups or subjects.
#'
#' # The basis and the penalty
#' The knots are evenly spaced on a scale halfway between the input and its ranks, so they are
#' closer where the data are dense. You do not set their number. It grows with the number of rows,
#' and is doubled while the fit needs more, up to about 1,000.
#'
#' The penalty is the integrated squared second derivative, relative to the local spacing of the
#' knots, so a straight line is not penalised. A surface has one smoothing parameter for the
#' curvature along each input. It has one more for its slope, as in a thin plate spline in tension,
#' which limits swings inside holes in the data (see [phi_gauss()]).
#'
#' The term averages to zero over the training rows. If the formula already has its linear part, as
#' in `x + phi_smooth(x)`, the term is the departure from that line.
#'
#' Beyond the data, a curve continues as a straight line with a widening band. Its slope is the
#' average slope near that end of the data. Surfaces, constrained curves and adaptive curves
#' continue along their tangent.
#'
#' # A curve for each input
#' `phi_smooth(., additive = TRUE)` stands for a sum of terms, one for each column of the data.
#' Tables, plots and `lambda` treat these terms as if you had written them out.
#'
#' * A numeric input gets a curve if it has at least five distinct values, a `shape` or a `period`.
#' * Any other input becomes a parametric term, which interacts with any `by`.
#' * An input that is constant, or is a copy of an earlier one, is left out.
#'
#' `shape`, `max_df` and `adaptive` apply to every curve. The dot leaves out columns that the
#' formula names elsewhere, so `y ~ phi_smooth(., additive = TRUE) + age - id` is linear in `age`
#' and does not use `id`.
#'
#' # Shape constraints
#' With `shape`, the curve has that shape everywhere, including beyond the data. The smoothing
#' parameter is chosen before the constraint is applied. A convex or concave curve has little
#' penalty on a parabola. Standard errors ignore the constraint, so they are too large where it
#' binds. [sample_curves()] moves each draw to the nearest curve that has the shape.
#'
#' # Spikes and jumps
#' With `adaptive = TRUE`, the penalty varies along the input, so that the curve can turn sharply in
#' one place and stay smooth elsewhere. The local penalties are estimated from the data by marginal
#' likelihood. If adapting gains too little, the result is the ordinary curve. `summary()` says
#' whether the curve adapted.
#'
#' * Bands treat the local penalties as known, so they are too narrow at a jump and at any feature
#'   too faint to be detected.
#' * A single outlier looks like a spike. Use `noise = "student"` if the data have outliers.
#' * With `correlation`, a jump of a few standard deviations can be mistaken for noise, and so can a
#'   large jump if `rho` is above about 0.8. If the fit detects serial correlation by itself (see
#'   [basisreg-noise]), it uses the ordinary curve.
#' * The levels of a factor `by` share the local penalties, as do several responses.
#' * An adaptive curve cannot be combined with a given `lambda`, a sparse [phi_gp()] or
#'   [basisreg_chunks()].
#'
#' @param ... (numeric, logical, date or time vectors, or matrices) One to three inputs. With
#'   `additive = TRUE` there can be up to 250, including factors and text.
#' @param period (numeric, `difftime` or `NULL`) The length of a cycle whose ends join smoothly,
#'   such as 12 for months. With several inputs, give one for each, with `NA` for those that are not
#'   cyclic.
#' @param shape (character) For one input, `"any"`, `"increasing"`, `"decreasing"`, `"convex"` or
#'   `"concave"`, or a direction and a curvature together. With a `family`, the direction refers to
#'   the mean and the curvature to the linear predictor.
#' @param max_df (number or `NULL`) The largest effective degrees of freedom, including the linear
#'   part. With a factor `by`, it limits the average over the levels.
#' @param interaction (flag) Whether to leave out the main effects and lower-order interactions of
#'   the inputs, as `ti()` does in mgcv.
#' @param by (factor, character, numeric or `NULL`) A factor gives a curve for each level. A numeric
#'   variable multiplies the term, which is then its varying coefficient.
#' @param adaptive (flag) Whether the smoothness can vary along the input. This needs one input, and
#'   no `period` or `shape`.
#' @param random (flag) Whether the curves are random effects. `by` then holds ids of any type.
#' @param additive (flag) Whether to give each input its own term, instead of fitting one surface.
#' @inherit phi_gauss return
#' @family terms
#' @examples
#' fit <- basisreg(Ozone ~ phi_smooth(Temp) + phi_smooth(Wind), airquality)
#' summary(fit)
#' basisreg(Sepal.Length ~ phi_smooth(., additive = TRUE), iris)
#' basisreg(uptake ~ Type + phi_smooth(conc, by = Type, shape = "increasing"), CO2)
#' basisreg(weight ~ phi_smooth(Time) + phi_smooth(Time, by = Chick, random = TRUE), ChickWeight)
#' basisreg(flow ~ phi_smooth(year, adaptive = TRUE), data.frame(year = 1871:1970, flow = c(Nile)))
#'
#' air <- data.frame(month = c(cycle(nottem)), fahrenheit = c(nottem))
#' basisreg(fahrenheit ~ phi_smooth(month, period = 12), air)
#' @export
phi_smooth <- function(..., period = NULL, shape = "any", max_df = NULL, interaction = FALSE,
                       by = NULL, adaptive = FALSE, random = FALSE, additive = FALSE) {
  if (check_flag(additive) && (check_flag(random) || check_flag(interaction))) {
    fail(
      "argument", "{.arg additive} cannot be combined with {.arg random} or {.arg interaction}.",
      i = "Write those terms one by one."
    )
  }
  if (check_flag(random)) check_subjects(rlang::enquo(by))
  term <- new_phi("phi_smooth", ..., by = {{ by }}, settings = list(
    period = check_period(period), shape = check_shape(shape),
    max_df = if (!is.null(max_df)) check_size(max_df, "max_df"),
    interaction = check_flag(interaction), adaptive = check_flag(adaptive)
  ))
  if (additive) term$additive <- TRUE
  if (random) as_random_curves(term) else term
}

# Check the periods of some inputs.
check_period <- function(period) {
  if (!is.null(period) && !(is.atomic(period) && length(period) > 0 && all(is.na(period)))) {
    check_positive(if (is.atomic(period)) period[!is.na(period)] else period, "period")
  }
  period
}

# The names of the constraints on a curve's shape.
check_shape <- function(shape) {
  if (identical(shape, "any")) {
    return(character())
  }
  shape <- without(check_choices(shape, c("any", rownames(curve_shapes)), "shape"), "any")
  if (anyDuplicated(curve_shapes[shape, "order"])) {
    fail("argument", "{.arg shape} cannot be both {.val {shape}}.")
  }
  shape
}

# Each shape fixes the sign of a derivative.
curve_shapes <- cbind(
  order = c(increasing = 1, decreasing = 1, convex = 2, concave = 2), sign = c(1, -1, 1, -1)
)

# For one input, two and three, the knots along each start at `factor * rows^power`. The edf of a
# smoothing spline grows as the fifth root of the rows, and a product must stay quick to solve.
starting_knots <- cbind(factor = c(6, 3, 0.9), power = c(1 / 5, 1 / 8, 1 / 8))

# Knots cost their cube. Up to this many times the cube root of the rows, shared among the splines
# and the sparse levels of a model, they cost less than the pass that adding them later would take.
affordable_knots <- 1.35

# Under a family with a link the model is solved many times. So it starts with this share of the
# knots along each input, and gets more if it needs them. A binary row tells so little that a curve
# takes the share twice.
linked_knots <- 0.7

# Beside this many columns of random curves or areas, a shared function costs as much again. The
# rows then count for less in the first knots, which keeps the time in proportion to the subjects.
cheap_border <- 1000

# More knots than this for each distinct value change nothing that the data can show.
knots_per_value <- 2

#' @export
phi_learn.phi_smooth <- function(term, x) {
  survey <- phi_survey(term)
  # `$` is slow on a classed list.
  smooth <- unclass(term)
  smooth$periods <- as.double(per_input(smooth$period %||% NA, "period", survey))
  check_smooth(smooth, survey)
  if (any(smooth[["adaptive"]])) check_adaptive(smooth, survey)
  inputs <- length(survey$varying)
  rows <- survey$rows / max(1 + (survey$border %||% 0) / cheap_border, length(survey$levels))
  wanted <- starting_knots[[inputs, "factor"]] * rows^starting_knots[[inputs, "power"]]
  wanted <- wanted * linked_knots^sum(survey$linked, survey$binary & inputs == 1)
  if (inputs == 1) wanted <- max(wanted, affordable_knots * rows^(1 / 3) / survey$sharers)
  smooth <- with_knots(smooth, allowed_knots(smooth, rep(wanted, inputs)))
  free <- if (!is.null(smooth$max_df)) sum(rowSums(smooth$penalty) == 0)
  if (any(smooth$max_df < free)) {
    fail(
      "argument", "{.arg max_df} is {smooth$max_df} in {.code {survey$label}}.",
      i = "Its unpenalised part alone has {free} degree{?s} of freedom."
    )
  }
  class(smooth) <- class(term)
  smooth
}

# Refuse settings that do not suit a term's inputs.
check_smooth <- function(term, survey) {
  inputs <- length(survey$input_names)
  if (inputs > nrow(starting_knots)) {
    fail(
      "term", "{.code {survey$label}} has {inputs} inputs, and takes at most 3.",
      i = "Write one term for each input, or use {.fn phi_gp} for a function of them all."
    )
  }
  if (term$interaction && length(survey$varying) < 2) {
    fail("argument", "{.arg interaction} needs two inputs that vary, in {.code {survey$label}}.")
  }
  if (length(term$shape) == 0) {
    return(invisible())
  }
  if (inputs > 1 || !is.na(term$periods)) {
    fail("argument", "{.arg shape} needs one input and no period, in {.code {survey$label}}.")
  }
  if (any(survey$lined) && is.null(survey$levels)) {
    fail(
      "formula", "{.code {survey$label}} has a {.arg shape}, which another line would undo.",
      i = "Remove the other term in {.var {survey$input_names}}."
    )
  }
}

# The numbers of intervals between knots that are nearest to some wanted, and allowed.
allowed_knots <- function(term, wanted) {
  spacing <- phi_survey(term)$spacing
  for (j in seq_along(wanted)) {
    useful <- min(wanted[[j]], knots_per_value * spacing[[j]]$points)
    wanted[[j]] <- max(ceiling(useful), 4 * !is.na(term$periods[[j]]))
  }
  while (prod(wanted + 3) > limits$searched_columns) {
    most <- wanted == max(wanted)
    wanted[most] <- min(max(wanted) - 1, limits$searched_columns - 3)
  }
  wanted
}

# A term with so many intervals between its knots. It has yet to be centred.
with_knots <- function(term, intervals) {
  smooth <- unclass(term)
  quantiles <- if (is.null(smooth$rise)) phi_survey(term)$quantiles else list(smooth$rise)
  share <- if (is.null(smooth$rise)) knot_spacing[["rank_share"]] else rise_shares[["knots"]]
  curved <- any(curve_shapes[smooth$shape, "order"] == 2)
  axes <- list()
  for (j in seq_along(intervals)) {
    axes[[j]] <- spline_axis(quantiles[[j]], intervals[[j]], smooth$periods[[j]], share, curved)
  }
  with_axes(term, intervals, axes)
}

# The same with any splines.
with_axes <- function(term, intervals, axes) {
  smooth <- unclass(term)
  smooth[c("intervals", "axes")] <- list(intervals, axes)
  smooth[c("kept", "penalty")] <- smooth_columns(smooth, phi_survey(term))
  smooth$map <- NULL
  oldClass(smooth) <- oldClass(term)
  smooth
}

# A line that is only a level's departure from a common one has this share of the penalty of the
# smoothest curve, as if it were the next smoother one.
line_penalty <- 1 / 8

# A surface is a thin plate in tension, so its slope is penalised too, with this weight. At equal
# lambdas that outweighs the bending of waves with under two cycles across the data.
tension <- 100

# The mean squared slope of each function along an input is about the root of its roughness.
squared_slopes <- function(roughness) {
  sqrt(replace(roughness, 2, max(roughness[[2]], line_penalty * roughness[[3]])))
}

# The products of the functions along each input that a term has `kept`, and their `penalty`: a
# column for each input, and in a surface one for the tension.
smooth_columns <- function(smooth, survey) {
  axes <- smooth$axes
  count <- stride <- 1
  for (axis in axes) count <- count * length(axis$roughness)
  place <- list()
  penalty <- NULL
  inputs <- slopes <- 0
  for (j in seq_along(axes)) {
    roughness <- axes[[j]]$roughness
    own <- place[[j]] <- rep(seq_along(roughness), each = stride, length.out = count)
    stride <- stride * length(roughness)
    penalty <- c(penalty, roughness[own])
    inputs <- inputs + (own > 1)
    if (length(axes) > 1) slopes <- slopes + squared_slopes(roughness)[own]
  }
  dim(penalty) <- c(count, length(axes))
  if (length(axes) > 1) penalty <- slopes * cbind(sqrt(penalty), tension * (rowSums(penalty) > 0))
  # A varying coefficient has a constant part, unless that is a plain term.
  kept <- if (smooth$interaction) inputs == length(axes) else inputs > 0 | survey$multiplies
  for (own in repeated_lines(smooth, survey)) {
    line <- inputs == length(own)
    for (j in own) line <- line & place[[j]] == 2
    for (j in own) penalty[line, j] <- line_penalty * axes[[j]]$roughness[[3]]
    kept[line] <- kept[line] & !is.null(survey$levels)
  }
  list(kept = kept, penalty = penalty[kept, , drop = FALSE])
}

# The sets of a term's inputs whose line, or product of lines, the rest of the model has too.
repeated_lines <- function(smooth, survey) {
  varying <- survey$input_names[survey$varying]
  sets <- NULL
  for (names in c(varying[survey$lined], survey$products)) {
    own <- match(names, varying)
    if (!anyNA(own) && all(is.na(smooth$periods[own]))) sets <- c(sets, list(own))
  }
  sets
}

#' @export
phi_totals.phi_smooth <- function(term, x) cpp_spline_totals(unclass(term)$axes, x)

#' @export
phi_center.phi_smooth <- function(term, means) {
  smooth <- unclass(term)
  maps <- list()
  for (j in seq_along(smooth$axes)) {
    maps[[j]] <- smooth$axes[[j]]$map
    if (!smooth$interaction) next
    maps[[j]] <- cpp_centered_map(maps[j], apply(array(means, smooth$intervals + 3), j, sum))
  }
  map <- cpp_centered_map(maps, means)[, smooth$kept, drop = FALSE]
  if (length(maps) == 1) {
    weights <- c(smooth$penalty)
    map <- cpp_standardise(map, 0 * weights, sqrt(weights + (weights == 0)))
  }
  smooth$map <- map
  class(smooth) <- class(term)
  smooth
}

#' @export
phi_refine.phi_smooth <- function(term, intervals) {
  # A curve that is held to few degrees of freedom has no use for many knots.
  most <- knots_per_value * (term$max_df %||% Inf)
  intervals <- allowed_knots(term, pmax.int(pmin.int(intervals, most), term$intervals))
  if (prod(intervals + 3) > prod(term$intervals + 3)) with_knots(term, intervals)
}

# A monotone curve turns fastest where it rises fastest. So in a second fit the rank is blended with
# the share of its rise that the first fit has made, which gets the first weight. That blend has the
# second in placing the knots.
rise_shares <- c(rank = 0.5, knots = 0.9)

#' @export
phi_follow.phi_smooth <- function(term, coefficients) {
  quantiles <- phi_survey(term)$quantiles[[1]]
  ranks <- seq(0, 1, length.out = 16 * length(knot_quantiles))
  x <- stats::approx(knot_quantiles, quantiles, ranks)$y
  rise <- cumsum(c(0, rowSums(abs(diff(cpp_multiply(phi_evaluate(term, x), coefficients))))))
  if (!any(curve_shapes[term$shape, "order"] == 1) || max(rise) == 0) {
    return(NULL)
  }
  blend <- (1 - rise_shares[["rank"]]) * ranks + rise_shares[["rank"]] * rise / max(rise)
  term$rise <- stats::approx(blend, x, knot_quantiles, rule = 2)$y
  term$rise[c(1, length(quantiles))] <- range(quantiles)
  with_knots(term, term$intervals)
}

#' @export
phi_traits.phi_smooth <- function(term) {
  term <- unclass(term)
  cyclic <- length(term$periods) == 1 && !is.na(term$periods)
  adaptive <- any(term[["adaptive"]])
  adapted <- if (!is.null(term[["uniform"]])) term$axes[[1]]
  list(
    chunks = if (adaptive) list(what = "adaptive = TRUE", remedy = "Use basisreg().") else TRUE,
    adaptive = adaptive, adapted = !is.null(adapted),
    places = adapted$origin + adapted$span * adapted$knots,
    checked = TRUE, spline = TRUE, intervals = term$intervals,
    periods = term$periods, period = if (cyclic) term$periods,
    lines = !term$interaction & is.na(term$period %||% NA), max_df = term$max_df,
    interaction = term$interaction && all(is.na(term$period)),
    constrained = length(term$shape) > 0, open_ended = is_open_ended(term),
    listed = c(if (any(!is.na(term$period))) "period", if (!is.null(term$max_df)) "max_df")
  )
}

#' @export
phi_size.phi_smooth <- function(term) nrow(unclass(term)$penalty)

#' @export
phi_penalty.phi_smooth <- function(term) {
  penalty <- unclass(term)$penalty
  if (ncol(penalty) == 1) sign(penalty) else penalty
}

#' @export
phi_splines.phi_smooth <- function(term) unclass(term)[c("axes", "map")]

#' @export
phi_evaluate.phi_smooth <- function(term, x) smooth_values(unclass(term), x, 1, 0)

#' @export
phi_derivative.phi_smooth <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, NCOL(x))
  smooth_values(unclass(term), x, input, order)
}

# The columns of a term, or their derivatives.
smooth_values <- function(smooth, x, input, order) {
  columns <- cpp_spline_columns(smooth$axes, x, smooth$map, input, order)
  turn <- if (is_open_ended(smooth) && is.null(smooth[["uniform"]])) {
    spline_turn(smooth$axes[[1]], smooth$map, as.vector(x), order)
  }
  if (is.null(turn)) columns else columns + turn
}

# Is a term a curve that is free to go any way beyond the data?
is_open_ended <- function(smooth) {
  length(smooth$periods) == 1 && is.na(smooth$periods) && length(smooth$shape) == 0
}

#' @export
phi_constraints.phi_smooth <- function(term) {
  slopes <- diff(term$map) / diff(greville_points(term$axes[[1]]$knots))
  # A direction is that of the mean, which a link such as the inverse turns over.
  rises <- if (isTRUE(phi_survey(term)$falling)) -slopes else slopes
  do.call(rbind, lapply(term$shape, function(shape) {
    curve_shapes[shape, "sign"] * if (curve_shapes[shape, "order"] == 1) rises else diff(slopes)
  }))
}

#' @export
phi_remainder.phi_smooth <- function(term, x, columns, joint) {
  spline_remainder(term$axes[[1]], as.vector(x), joint)
}
