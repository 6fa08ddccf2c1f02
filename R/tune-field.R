# Choosing the settings of a field: see tune-field-score.R.

# A search ends once it expects to gain less log likelihood than the first number, plus the second
# for each site. No prediction would show that.
field_precision <- c(least = 0.02, per_site = 1e-5)

# The least gain that a search pursues.
search_precision <- function(search) sum(field_precision * c(1, length(search$field$nuggets)))

# The variance of a scale stays within this many times that of the noise, either way.
field_contrast <- 1e8

# Along some input, a field's width is at most this many spans. The data cannot tell a wider one
# from that, and the variance that would go with it costs digits.
widest_field <- 2

# The search starts at the best of these widths, as shares of the usual start, and variances.
field_starts <- expand.grid(width = 4^(0:-3), variance = c(1, 100))

# The `lower` and `upper` bounds of a point's values, and their usual `start`.
field_space <- function(search, further = 0) {
  basis <- search$term$basis
  space <- width_space(list(), phi_survey(basis))
  noise <- mean(log(search$field$nuggets))
  Map(function(name, side) {
    widths <- log(space[[name]] / field_spans(basis))
    variance <- noise + side * log(field_contrast)
    shear <- if (length(widths) > 1) side * unbounded_reach
    c(variance, widths, shear, rep(c(variance, mean(widths)), further))
  }, c(lower = "lower", start = "start", upper = "upper"), -1:1)
}

# A search takes at most the first number of steps, and none goes farther than the second along any
# principal direction. The third is added to each value's information, so that those of no effect
# stay put.
field_steps <- c(most = 80, radius = 1, damping = 0.05)

# Minimise the score over a point's open values, by Fisher's scoring in a trust region. The result
# is as from score_field(), with `converged`.
descend_field <- function(search, point) {
  point <- score_field(search, point)
  precision <- search_precision(search)
  radius <- field_steps[["radius"]]
  for (iteration in seq_len(field_steps[["most"]] * any(point$open))) {
    point$slopes <- point$slopes %||% field_slopes(search, point)
    step <- scoring_step(search, point, radius)
    if (step$promised < precision) {
      return(c(point, converged = TRUE))
    }
    trial <- score_field(search, replace(point, "values", list(step$values)))
    gain <- point$score - trial$score
    if (gain < step$promised / 4) radius <- min(radius, step$length) / 2.5
    if (gain > step$promised / 2) radius <- min(2 * radius, field_steps[["radius"]])
    if (gain > 0) point <- trial
  }
  c(point, converged = !any(point$open))
}

# One step of a search. Returns the new `values`, the step's `length`, and the gain that it has
# `promised`.
scoring_step <- function(search, point, radius) {
  space <- field_space(search, length(point$kernels) - 1)
  widths <- point$values[1 + seq_len(ncol(search$field$sites))]
  further <- length(point$values) + 2 - 2 * seq_along(point$kernels[-1])
  space$upper[[1 + which.min(widths)]] <- log(widest_field)
  space$upper[further] <- log(widest_field) + mean(widths) - min(widths)
  gradient <- point$slopes$gradient
  curvature <- point$slopes$information + diag(field_steps[["damping"]] * point$slopes$units^2)
  free <- point$open
  step <- 0 * gradient
  # A value that would pass its bound stops there, and the others are found again.
  while (any(free)) {
    units <- point$slopes$units[free]
    modes <- eigen(curvature[free, free] / outer(units, units), symmetric = TRUE)
    pull <- crossprod(modes$vectors, (gradient + curvature %*% (step * !free))[free] / units)
    along <- pull / pmax(modes$values, abs(pull) / radius, field_steps[["damping"]])
    step[free] <- -modes$vectors %*% along / units
    moved <- point$values + step
    excess <- free * (moved - pmin(pmax(moved, space$lower), space$upper))
    if (all(excess == 0)) break
    worst <- which.max(abs(excess))
    step[[worst]] <- step[[worst]] - excess[[worst]]
    free[[worst]] <- FALSE
  }
  list(
    values = point$values + step, length = max(abs(step * point$slopes$units)),
    promised = -sum(step * (gradient + curvature %*% step / 2))
  )
}

# The best single scale along the inputs, from no earlier guess.
start_field <- function(search, lambda, kernel) {
  basis <- search$term$basis
  space <- field_space(search)
  widths <- 1 + seq_along(basis$origin)
  open <- c(is.na(lambda), rep("width" %in% search$term$chosen, length(widths)))
  open <- c(open, if (length(widths) > 1) FALSE)
  given <- replace(space$start, c(1, widths), log(c(1 / lambda, basis$width / field_spans(basis))))
  starts <- unique(Map(function(width, variance) {
    moved <- space$start + log(c(variance, rep(width, length(open) - 1)))
    list(kernels = kernel, values = ifelse(open, pmax(moved, space$lower), given), open = open)
  }, field_starts$width, field_starts$variance))
  scores <- vapply(starts, function(point) score_field(search, point)$score, 0)
  descend_field(search, starts[[which.min(scores)]])
}

# The log likelihood that a Newton step promises from opening one more value, and that step.
promised_gain <- function(slopes, open, added) {
  open <- intersect(which(open), which(diag(slopes$information) > 0))
  size <- sqrt(diag(slopes$information)[open])
  own <- slopes$information[open, open, drop = FALSE] / outer(size, size)
  shared <- slopes$information[open, added] / size
  along <- solve(own + diag(sqrt(.Machine$double.eps), length(open)), shared)
  gradient <- slopes$gradient[[added]] - sum(along * slopes$gradient[open] / size)
  step <- -gradient / (slopes$information[[added, added]] - sum(along * shared))
  if (is.finite(step)) c(gain = -gradient * step / 2, step = step) else c(gain = 0, step = 0)
}

# A further scale is tried at so many widths, from the spacing of the sites to their span, and with
# this share of the variance between neighbours.
scale_trials <- c(widths = 5, share = 1e-3)

# It has a kernel of its own. Pixels that overlap make a rough field smooth at the finest scale, and
# a smooth trend often has rough detail.
further_kernels <- c("matern32", "exponential")

# The best of a point and some richer ones, by the Bayesian information criterion.
extend_field <- function(search, point, proposals) {
  charge <- log(length(search$field$nuggets)) / 2
  promising <- Filter(function(proposal) isTRUE(proposal$gain > charge), proposals)
  points <- c(list(point), lapply(promising, descend_field, search = search))
  points[[which.min(vapply(points, function(one) one$score + charge * sum(one$open), 0))]]
}

# A point with an angle, if the data support one.
add_angle <- function(search, point) {
  shear <- ncol(search$field$sites) + 2
  if (shear == 3 || !point$open[[2]] || point$open[[shear]]) {
    return(point)
  }
  found <- promised_gain(point$slopes %||% field_slopes(search, point), point$open, shear)
  turned <- replace(point, "open", list(replace(point$open, shear, TRUE)))
  extend_field(search, point, list(c(turned, gain = found[["gain"]])))
}

# The most promising further scale of one kernel, as a proposal.
propose_scale <- function(kernel, search, point) {
  space <- field_space(search, length(point$kernels))
  sites <- dim(search$field$sites)
  variance <- space$start[[1]] + point$log_det / sites[[1]] + log(scale_trials[["share"]])
  widths <- seq(-log(sites[[1]]) / sites[[2]], 0, length.out = scale_trials[["widths"]])
  added <- length(point$values) + 1
  trials <- lapply(widths, function(width) {
    point$kernels <- c(point$kernels, kernel)
    point$values <- c(point$values, variance, width)
    found <- promised_gain(field_slopes(search, point), point$open, added)
    point$values[[added]] <- variance + log1p(max(found[["step"]], 0))
    list(
      kernels = point$kernels, values = pmin(pmax(point$values, space$lower), space$upper),
      open = c(point$open, TRUE, TRUE), gain = found[["gain"]] * (found[["step"]] > 0)
    )
  })
  trials[[which.max(vapply(trials, `[[`, 0, "gain"))]]
}

# A point with the angle and the further scales that the data support.
enrich_field <- function(search, point) {
  point <- add_angle(search, point)
  for (count in seq_along(scale_prefixes[-1])) {
    if (length(point$kernels) < count || !all(point$open[1:2])) break
    point <- extend_field(search, point, lapply(further_kernels, propose_scale, search, point))
  }
  point
}
