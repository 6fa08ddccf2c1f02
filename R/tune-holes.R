# Keeping a surface sensible inside holes in its data. Where the data hold detail finer than a
# basis, the marginal likelihood lets its coefficients grow to chase it. They cancel at the rows,
# and not in a hole. So a lambda that was left open is raised until no value there is wild.

# A value is wild if it is outside the span of the response, with a standard error above that of one
# row and above this share of the span.
wild_share <- 0.05

# A spline carries the slope at a hole's edge into it, as it should. Stiffening the whole surface
# until none of that passes the span would blur it everywhere. So it may pass by this share of it.
spline_overshoot <- 0.5

# A surface is probed at about this many points for each function, and no more than the second.
hole_probes <- c(per_function = 8, most = 6000)

# Lambda rises by this factor at a time, at most so often. The sum of squares may grow by the third
# number's share of itself, plus the last one's share of the total.
taming <- c(factor = sqrt(10), steps = 16, own = 1, total = 0.01)

# Is a term a surface of two or three inputs whose functions are local?
is_local_surface <- function(term) {
  length(term$varying) %in% 2:3 && (has_trait(term, "spline") || !is.null(term$traits[["bridge"]]))
}

# Which of some rows have wild values.
wild_rows <- function(posterior, rows, mean, span, admits) {
  outside <- which(mean < span[[1]] | mean > span[[2]])
  if (length(outside) > 0) outside <- thin(outside[admits(outside)], probed_rows)
  if (length(outside) == 0) {
    return(outside)
  }
  se <- evaluate_model(list(c(posterior, weight = 1)), slice_rows(rows, outside), TRUE)$se
  outside[which(se > max(posterior$sigma / sqrt(span[[3]]), wild_share * diff(span[1:2])))]
}

# The span of a response, as `wild_rows()` takes it.
response_span <- function(source, r) c(source$extent[, r], source$weight / source$n)

# Raise the lambdas of surfaces that are wild inside holes.
tame_holes <- function(source, state, control) {
  surfaces <- Filter(is_local_surface, state$terms[state$open])
  before <- state$lambda
  delayedAssign("working", working_source(source, state, control))
  for (term in surfaces) {
    if (!is.null(c(term$by, term$multiplier))) next
    if (is_linked(source)) state$best <- solve_model(working, state$terms, state$lambda)
    for (r in seq_along(state$best)) state <- tame_surface(working, state, term, r)
  }
  if (is_linked(source) && !identical(before, state$lambda)) {
    state$best <- solve_state(source, state, control)
  }
  state
}

# The same for one surface and one response.
tame_surface <- function(source, state, term, r) {
  span <- response_span(source, r)
  if (has_trait(term, "spline")) span <- span + c(-1, 1, 0) * spline_overshoot * diff(span[1:2])
  rows <- held_rows(source)
  axes <- probe_axes(term)
  probes <- surface_probes(term, rows, r, axes)
  delayedAssign("inside", within_hull(term_input(term, probes), term_input(term, rows)))
  is_wild <- function(posterior) {
    mean <- probe_means(posterior, term, probes, axes)
    length(wild_rows(posterior, probes, mean, span, function(which) inside[which])) > 0
  }
  delayedAssign("total", null_spread(source, state$terms)[[r]]^2)
  first <- state$best[[r]]$rss
  trial <- state
  for (step in 0:taming[["steps"]]) {
    if (!is_wild(trial$best[[r]])) {
      return(trial)
    }
    trial$lambda[term$id, r] <- trial$lambda[term$id, r] * taming[["factor"]]
    trial$best[r] <- solve_model(source, trial$terms, trial$lambda, r)
    if (trial$best[[r]]$rss > (1 + taming[["own"]]) * first + taming[["total"]] * total) break
  }
  # The cure would spoil the fit at the rows, so it is left to predict() to warn.
  state
}

# The values of each input on the grid at which a surface is probed.
probe_axes <- function(term) {
  extent <- phi_survey(term$basis)$extent
  total <- min(hole_probes[["per_function"]] * term$size, hole_probes[["most"]])
  count <- ceiling(total^(1 / ncol(extent)))
  shares <- (seq_len(count) - 0.5) / count
  lapply(seq_len(ncol(extent)), function(j) extent[[1, j]] + shares * diff(extent[, j]))
}

# The means on that grid. A product of functions of one input needs only their values on the axes.
probe_means <- function(posterior, term, probes, axes) {
  model <- list(c(posterior, weight = 1))
  if (!has_trait(term, "product")) {
    return(evaluate_model(model, probes)$mean)
  }
  values <- posterior$coefficients[posterior$owner == term$id]
  for (j in seq_along(axes)) {
    margin <- phi_margin(term$basis, j, axes[[j]])
    values <- t(cpp_multiply(margin, matrix(values, ncol(margin))))
  }
  c(values) - values[[1]] + evaluate_model(model, slice_rows(probes, 1))$mean
}

# Rows on that grid, which are otherwise a row of middling response.
surface_probes <- function(term, rows, r, axes) {
  some <- scatter_rows(rows$n, probed_rows)
  middling <- some[order(as.matrix(take_rows(rows$y, some))[, r])[[ceiling(length(some) / 2)]]]
  rows[c("weights", "serial", "field", "columns")] <- NULL
  probes <- pick_rows(rows, rep(middling, prod(lengths(axes))))
  probes$inputs[[term$id]][, term$varying] <- as.matrix(expand.grid(axes))
  probes
}

# Which points are among some rows, as seen from each of some dozens of directions.
within_hull <- function(points, x) {
  # In these coordinates the rows are round, so that few directions show the hull of a thin cloud.
  modes <- eigen(stats::cor(x), symmetric = TRUE)
  spread <- sqrt(pmax(modes$values, .Machine$double.eps))
  turn <- modes$vectors / outer(apply(x, 2, stats::sd), spread)
  steps <- arrayInd(seq_len(5^ncol(x)), rep(5, ncol(x))) - 3
  inside <- TRUE
  for (step in asplit(steps[rowSums(abs(steps) == 2) > 0, ], 1)) {
    direction <- turn %*% c(step)
    inside <- inside & c(points %*% direction) <= max(cpp_multiply(x, direction))
  }
  inside
}
