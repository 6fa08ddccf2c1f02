# A `phi_smooth` whose smoothness varies along its input. On many knots, the second derivative at
# each gets a penalty of its own, its stiffness: see src/engine/bends.h. MacKay's update finds
# these, with the evidence pooled over neighbouring knots. The term then keeps the knots that it
# needs.

# The search has two knots for each distinct value, so that a jump between two needs no overshoot.
# More than this would lose a gentle curve in rounding.
finest_knots <- 8192

# A stiffness stays within these multiples of the rows' weight per knot. Beyond the second, the rows
# would be lost in its rounding.
stiffness_range <- c(1e-8, 1e11)

# The evidence is pooled with weights that fall by e over each of these numbers of knots in turn,
# for as long as that gains.
pooling_windows <- 2 * 4^(0:4)

# A smooth start takes a narrow spike for noise. So one start has the first number as its stiffness,
# which leaves a degree of freedom for every few rows, wherever the squared bends of such a fit are
# the second number of times their expectation. Noise is seldom that.
spike_search <- c(stiffness = 30, evidence = 4)

# A window pays this much log likelihood for each stiffness that it has in effect estimated. On
# evenly smooth curves, chance gains about half as much.
stiffness_charge <- 1.5

# The updates end at a change of log likelihood below the first number, or after the second.
stiffness_updates <- c(change = 0.05, most = 30)

# A curve keeps this many knots for each degree of freedom where it uses it, and at least the second
# number. Their spacing grows by at most the third for each unit of distance.
kept_knots <- c(per_df = 1.5, least = 8, grade = 1)

# A term with the smoothness that some partial residuals call for. Returns the term, which has yet
# to be centred and suits a lambda of 1; or `NULL` if even smoothness serves as well.
adapt_smooth <- function(term, curves, variance, has_room) {
  found <- fit_stiffness(term, curves, variance)
  if (is.null(found)) {
    return(NULL)
  }
  per_df <- kept_knots[["per_df"]]
  repeat {
    kept <- thin_knots(per_df * found$edf / length(curves))
    size <- length(kept) + 2
    if (per_df < 1 / length(found$edf) || (size <= limits$searched_columns && has_room(size))) break
    per_df <- per_df * 0.8
  }
  term$uniform <- phi_untrained(term)
  axis <- stiffened_axis(found$axis, kept, found$penalty, phi_survey(term))
  with_axes(term, length(kept) - 1, list(axis))
}

# As find_stiffness(), with the `axis` of the knots and the `penalty` on the bend at each.
fit_stiffness <- function(term, curves, variance = NULL, change = stiffness_updates[["change"]]) {
  survey <- phi_survey(term)
  points <- min(survey$spacing[[1]]$points, mean(lengths(lapply(curves, `[[`, "x"))))
  intervals <- min(ceiling(knots_per_value * (points - 1)), finest_knots)
  if (length(curves) == 0 || intervals < 2 * kept_knots[["least"]]) {
    return(NULL)
  }
  axis <- cpp_spline_knots(survey$quantiles[[1]], intervals, NA, knot_spacing[["rank_share"]])
  gaps <- diff(axis$knots)
  spacing <- (c(gaps, gaps[[intervals]]) + c(gaps[[1]], gaps)) / 2
  found <- find_stiffness(bend_scorer(axis, spacing, curves, variance), change)
  if (!is.null(found)) c(found, list(axis = axis, penalty = found$stiffness * spacing^4))
}

# A function that fits some curves with a stiffness for each knot. It gives that `stiffness`, held
# to its range; the negative log marginal likelihood, `score`; and for each knot the `edf`, and the
# `squares` of the bends over the noise's variance. A stiffness of one number is a multiple of the
# weight per knot.
bend_scorer <- function(axis, spacing, curves, variance) {
  sums <- lapply(curves, function(curve) {
    weights <- curve$weights %||% rep(1, length(curve$y))
    y <- curve$y - sum(weights * curve$y) / sum(weights)
    own <- cpp_band_sums(axis, curve$x, y, curve$weights)
    own$bends <- own$bends * rep(spacing^2, each = nrow(own$bends))
    c(own, list(total = sum(weights * y^2), weight = sum(weights), df = length(y) - 2))
  })
  add <- function(parts, name) {
    total <- 0
    for (part in parts) total <- total + part[[name]]
    total
  }
  density <- add(sums, "weight") / length(sums) / length(spacing)
  total <- add(sums, "total")
  df <- max(add(sums, "df"), 1)
  function(stiffness) {
    if (length(stiffness) == 1) stiffness <- rep(stiffness * density, length(spacing))
    bounds <- stiffness_range * density
    stiffness <- pmax.int(pmin.int(stiffness, bounds[[2]], na.rm = TRUE), bounds[[1]])
    fits <- lapply(sums, cpp_fit_bends, stiffness)
    minimum <- max(total - add(fits, "explained"), 0) + total / stiffness_range[[2]]
    noise <- variance %||% (minimum / df)
    list(
      stiffness = stiffness, edf = add(fits, "edf"), squares = add(fits, "squares") / noise,
      score = (minimum / noise + df * log(noise) + add(fits, "log_det")) / 2
    )
  }
}

# The best fit whose stiffness varies, or `NULL` if none is worth its charge. Returns that fit, with
# its `gain` over even smoothness before the charge.
find_stiffness <- function(scorer, change, even = even_stiffness(scorer)) {
  if (is.null(even)) {
    return(NULL)
  }
  best <- list(charged = Inf)
  for (window in pooling_windows[pooling_windows < length(even$edf) / 4]) {
    fit <- update_stiffness(window, even, scorer, change)
    if (fit$charged > best$charged) break
    best <- fit
  }
  start <- spiked_start(even, scorer)
  spiked <- if (!is.null(start)) update_stiffness(pooling_windows[[1]], start, scorer, change)
  if (isTRUE(spiked$charged < best$charged)) best <- spiked
  if (best$charged < even$score) c(best, gain = even$score - best$score)
}

# The best fit of one stiffness, or `NULL` if rounding leaves some with no score.
even_stiffness <- function(scorer) {
  score <- function(log_stiffness) scorer(exp(log_stiffness))$score
  tried <- seq(log(stiffness_range[[1]]), log(stiffness_range[[2]]), by = 3)
  scores <- vapply(tried, score, 0)
  if (all(is.finite(scores))) {
    scorer(exp(stats::optimize(score, tried[[which.min(scores)]] + c(-3, 3), tol = 0.1)[[1]]))
  }
}

# A fit that is as smooth as another, except about its spikes; `NULL` if it has none.
spiked_start <- function(even, scorer) {
  rough <- scorer(spike_search[["stiffness"]])
  pool <- function(values) cpp_pool_neighbours(values, exp(-1 / pooling_windows[[1]]))
  spiked <- pool(rough$stiffness * rough$squares) > spike_search[["evidence"]] * pool(rough$edf)
  spiked <- spiked & rough$stiffness < even$stiffness
  if (any(spiked)) scorer(ifelse(spiked, rough$stiffness, even$stiffness))
}

# The best fit that MacKay's update passes, with its score `charged` for its window.
update_stiffness <- function(window, fit, scorer, change) {
  pool <- function(values) cpp_pool_neighbours(values, exp(-1 / window))
  best <- list(charged = Inf)
  pooled <- pool(fit$edf)
  for (update in seq_len(stiffness_updates[["most"]])) {
    before <- fit$score
    fit <- scorer(pooled / pool(fit$squares))
    pooled <- pool(fit$edf)
    charged <- fit$score + stiffness_charge * (1 + sum(fit$edf / (1 + pooled)))
    # With pooling, an update need not gain.
    if (charged < best$charged) best <- c(fit, charged = charged)
    if (abs(before - fit$score) < change) break
  }
  best
}

# Which knots to keep, given how many are `wanted` about each.
thin_knots <- function(wanted) {
  count <- length(wanted)
  ramp <- kept_knots[["grade"]] * seq_len(count)
  spacing <- pmin(pmax(1 / wanted, 1), count / kept_knots[["least"]])
  spacing <- pmin(cummin(spacing - ramp) + ramp, rev(cummin(rev(spacing + ramp))) - ramp)
  passed <- cumsum(c(0, 2 / (spacing[-1] + spacing[-count])))
  place <- floor(passed * ceiling(passed[[count]]) / passed[[count]] + 0.5 / max(spacing))
  c(which(!duplicated(place[-count])), count)
}

# The splines on some of the knots of an axis, with a penalty at all of them. The result is as from
# spline_axis(), with the `reach` that spline_remainder() takes.
stiffened_axis <- function(axis, kept, penalty, survey) {
  fine <- axis$knots
  axis$knots <- fine[kept]
  mass <- cpp_spline_products(axis, FALSE)
  bending <- cpp_bend_products(list(origin = 0, span = 1, knots = axis$knots), fine, penalty)
  # Beside a jump, rounding cannot tell a kink from a line. The inner functions hold no line.
  inner <- -c(1, nrow(mass))
  modes <- cpp_spline_modes(mass[inner, inner], bending[inner, inner], 0, TRUE)
  lines <- cbind(1, cpp_spline_line(axis$knots, mass, survey$quantiles[[1]]))
  map <- rbind(0, modes$map, 0)
  weighted <- cpp_multiply(mass, lines)
  map <- map - cpp_multiply(lines, solve(crossprod(weighted, lines), crossprod(weighted, map)))
  rounding <- .Machine$double.eps * max(modes$roughness)
  ends <- c(1, length(fine))
  c(axis, list(
    map = unname(cbind(lines, map)), roughness = c(0, 0, pmax(modes$roughness, rounding)),
    reach = (penalty[ends] / diff(fine)[ends - 0:1])^(1 / 3)
  ))
}

#' @export
phi_untrained.phi_smooth <- function(term) term[["uniform"]] %||% term

# Refuse settings that an adaptive curve cannot have.
check_adaptive <- function(term, survey) {
  if (length(survey$input_names) > 1 || !anyNA(term$periods) || length(term$shape) > 0) {
    fail(
      "argument",
      "{.arg adaptive} needs one input, and no period or shape, in {.code {survey$label}}."
    )
  }
}
