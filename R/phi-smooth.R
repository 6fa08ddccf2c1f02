#' The everyday smooth term
#'
#' A curve of one input, or a surface of two or three, with nothing to set. It serves skewed,
#' clustered and unevenly spaced inputs as well as even ones.
#'
#' # The basis
#' The curve is a cubic spline. Its knots are evenly spaced in a blend, half and half, of the input
#' and its rank, so they lie where the data are. The penalty is the integral of the squared second
#' derivative, measured against the local spacing of the knots. So a straight line is unpenalised,
#' and the curve may turn more quickly where the data are dense. The columns are that line and the
#' eigenfunctions of the penalty, from the smoothest on.
#'
#' The number of knots is not a setting. It grows with the rows, and is doubled for as long as the
#' fit uses most of them or the residuals hold a cycle, and the last doubling paid, up to about
#' 1,000. Under a `family` it starts lower.
#'
#' Beyond the data the curve goes on as a straight line, at its mean slope over the outer eighth of
#' the knots, and its band widens by what the prior lets it bend. A surface, or a curve that has a
#' `shape` or has adapted, goes on along its tangent. With several inputs the basis is a tensor
#' product, and products of straight lines are unpenalised. The penalty is close to that of a thin
#' plate in tension. It has a lambda for the bending along each input, and a last one for the slope,
#' which keeps a rough surface from swinging inside holes in the data.
#'
#' # A curve for each input
#' `phi_smooth(., additive = TRUE)` fits a whole data frame. It stands for a sum of terms, one for
#' each input or column of a matrix, and tables, plots and `lambda` treat them as if they had been
#' written out. The training rows decide what an input becomes:
#'
#' * A number with five or more distinct values gets a curve.
#' * A factor, text, a logical or a number with fewer values is a plain term, as in `lm()`. A cubic
#'   passes through any four points, so they cannot show how smooth a curve is. Such a number gets a
#'   straight line; make it a factor to give each value its own effect.
#' * A constant input, or an exact copy of an earlier one, is left out.
#'
#' `shape`, `max_df` and `adaptive` apply to every curve, and `period` has a value for each input. A
#' number with a shape or a period always gets a curve. With `by`, the plain terms interact with it.
#' `.` leaves out the columns that the formula names elsewhere, so
#' `y ~ phi_smooth(., additive = TRUE) + age - id` has a line in `age`, and nothing in `id`.
#'
#' # Spikes and jumps
#' With `adaptive = TRUE` the penalty varies along the input, so that the curve can turn sharply in
#' one place and stay calm in another. On up to 8,192 knots, the second derivative at each gets its
#' own variance, estimated from its neighbourhood by MacKay's update. The marginal likelihood picks
#' the size of that neighbourhood, with a charge for each variance in effect estimated. Where none
#' is worth its charge, the term is the ordinary one. Otherwise it keeps up to about 1,000 of the
#' knots, and `summary()` calls it adaptive. Its lambda multiplies all the local penalties, and
#' cannot be given. The levels of a factor `by` share them, as do several responses. Under
#' `correlation` they are chosen at the noise's long-run variance, so a jump of a few standard
#' deviations may be left to the noise, and with a `rho` above about 0.8 even a large one.
#'
#' Bands take the local penalties as known, so they are too narrow at a jump, and at a feature too
#' faint to be found. A lone outlier looks like a spike: if it is not one, use `noise = "student"`.
#' The term needs one response and rows in memory, with no `correlation` or sparse [phi_gp()].
#' Where the fit finds serial noise instead (see [basisreg-noise]), the term is the ordinary one.
#'
#' # Curves by level
#' With a factor `by`, each level has its own lambda, so a straight level stays straight beside a
#' wiggly one. The logs of the lambdas are taken to come from one population, whose centre and scale
#' the data choose, and each level gets its posterior mean. Many small levels so end with nearly one
#' lambda. [hyperparameters()] lists them, and `print()` shows the least and the greatest of many. A
#' `lambda` that is given is shared.
#'
#' # Random curves
#' With `random = TRUE`, `by` holds the ids of subjects, and each one's curve is a random departure
#' from the rest of the model. Its height, its slope and its bends each have a variance, and height
#' and slope are correlated. `summary()`, [VarCorr()][basisreg-groups] and `ranef()` report the
#' `height` at the mean of the input, the slope, and the smoothest `bend`, whose root mean square is
#' 1. The term is a random effect in all that [basisreg-mixed] describes: `exclude` gives the
#' typical subject, and an unseen subject is predicted with the population's spread. It takes no
#' `shape`, `max_df` or `adaptive`.
#'
#' The five hierarchical models of Pedersen, Miller, Simpson and Ross (2019) are:
#'
#' | Model | Terms |
#' |---|---|
#' | G, one curve | `phi_smooth(x) + (1 \| g)` |
#' | GS, and departures of one smoothness | `phi_smooth(x) + phi_smooth(x, by = g, random = TRUE)` |
#' | GI, and departures of their own | `phi_smooth(x) + phi_smooth(x, by = g) + (1 \| g)` |
#' | S, curves of one smoothness | `phi_smooth(x, by = g, random = TRUE)` |
#' | I, curves of their own smoothness | `phi_smooth(x, by = g) + (1 \| g)` |
#'
#' # Centring
#' The term averages to zero over the training rows, as does each level's curve of a factor `by`. So
#' add that factor to the formula, to give each level its own height. A line or a product of lines
#' that the formula already has, as in `x + phi_smooth(x)`, is left to that term, and each level's
#' departure from it is penalised. With a numeric `by`, the curve is the whole coefficient of that
#' variable or, if it is a plain term too, the departure from its coefficient.
#'
#' # Shapes
#' With `shape`, the fit minimises the penalised sum of squares among the splines of that shape,
#' which holds everywhere, beyond the data too. Lambda is chosen before the constraint is applied.
#' The knots of a monotone curve also crowd where a first fit rises, and a convex or concave curve
#' pays little penalty for a parabola. Each of the draws of [sample_curves()] is moved to the
#' nearest curve that has the shape. Standard errors make no use of it, so they are too large where
#' it binds.
#'
#' @param ... (numeric, logical, date or time vectors, or matrices) One to three inputs. With
#'   `additive`, up to 250, which may also be factors or text.
#' @param period (numeric, `difftime` or `NULL`) The length of a cycle, whose ends are joined
#'   smoothly: 12 for months, 24 for hours. Several inputs take one each, with `NA` for none.
#' @param shape (character) For one input: `"any"`, `"increasing"`, `"decreasing"`, `"convex"` or
#'   `"concave"`; or a direction and a curvature together. Under a `family`, a direction is that of
#'   the mean, with any link, and a curvature is that of the linear predictor.
#' @param max_df (number or `NULL`) The most effective degrees of freedom, the line's included. With
#'   a factor `by`, the most for each level on average.
#' @param interaction (flag) Leave out what a sum of curves of fewer inputs can do?
#' @param by (factor, character, numeric or `NULL`) A factor gives one curve per level. A number
#'   multiplies the term, which is then its varying coefficient.
#' @param adaptive (flag) May the smoothness vary along the input? It needs one input, and no
#'   `period` or `shape`.
#' @param random (flag) Are the curves random effects? `by` then holds ids, of any type.
#' @param additive (flag) Give each input a term of its own, in place of one surface of them all?
#' @references Pedersen, E. J., Miller, D. L., Simpson, G. L. and Ross, N. (2019). Hierarchical
#'   generalized additive models in ecology: an introduction with mgcv. *PeerJ* 7, e6876.
#' @inheritSection phi_gauss Holes in the data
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
