# Estimating a family's shape, with the means held. Its likelihood at a few nearby shapes adds up
# over chunks, and gives a step of Newton's method.

# The shapes lie this far apart on the scale of the search. A step is at most the second number.
# After one below the third, the next round will do as well as another step. Steps also end when
# they promise less log likelihood than the fourth number, or after the last.
shape_steps <- c(apart = 2e-3, longest = 2, shortest = 0.3, gain = 1e-8, most = 50)

#' The scale on which a family's shape is searched: its own, or else the logs
#' @param noise (list) What a fit holds of the family, with the `mean` of the responses.
#' @return The functions `to` and `from`, and a column of `bounds` for each parameter.
#' @noRd
shape_scale <- function(noise) {
  family <- link_family(noise)
  mean <- max(noise$mean, .Machine$double.xmin)
  to <- function(shape) if (is.null(family$to_search)) log(shape) else family$to_search(shape, mean)
  from <- function(x) if (is.null(family$to_search)) exp(x) else family$from_search(x, mean)
  list(
    to = to, from = function(x) stats::setNames(from(x), colnames(family$shapes)),
    bounds = rbind(to(family$shapes[1, ]), to(family$shapes[2, ]))
  )
}

#' Places about a point from which a gradient and a Hessian follow, a column each
#' @param size (number) The number of parameters.
#' @noRd
shape_stencil <- function(size) {
  unit <- diag(size)
  pairs <- which(upper.tri(unit), arr.ind = TRUE)
  shape_steps[["apart"]] * cbind(0, unit, -unit, unit[, pairs[, 1]] + unit[, pairs[, 2]])
}

#' The log likelihood and the information of some rows, at each place about the present shape
#' @inheritParams shape_scale
#' @param at (list) The rows' `observed` responses, prior `weights`, means `mu` and `slope` of
#'   those.
#' @param scale (list) From `shape_scale()`.
#' @noRd
shape_sums <- function(noise, at, scale = shape_scale(noise)) {
  places <- scale$to(noise$shape) + shape_stencil(length(noise$shape))
  make <- distribution_maker(noise$family)
  squares <- at$weights * at$slope^2
  vapply(seq_len(ncol(places)), function(j) {
    noise$shape <- scale$from(places[, j])
    family <- make(noise)
    information <- family$information %||% function(mu) 1 / family$variance(mu)
    dispersion <- family$dispersion
    c(log_likelihood(family, at, dispersion), sum(squares * information(at$mu)) / dispersion)
  }, double(2))
}

#' The log likelihood of some rows
#' @param family (list) From `link_family()`.
#' @inheritParams shape_sums
#' @param dispersion (number) The dispersion.
#' @noRd
log_likelihood <- function(family, at, dispersion) {
  density <- family$log_density(at$observed, at$mu, at$weights, dispersion)
  sum(if (isFALSE(family$weighted)) at$weights * density else density)
}

#' One step towards the shape of greatest marginal likelihood
#' @inheritParams shape_sums
#' @param sums (double matrix) From `shape_sums()`, over all rows.
#' @param edf (number) Of the penalised columns, each of which costs half the log information.
#' @return The family, with the `gain` that the step promised and its `length`.
#' @noRd
step_shape <- function(noise, sums, edf, scale = shape_scale(noise)) {
  value <- edf / 2 * log(sums[2, ]) - sums[1, ]
  size <- length(noise$shape)
  own <- seq_len(size)
  above <- value[1 + own] - value[[1]]
  below <- value[1 + size + own] - value[[1]]
  hessian <- diag(above + below, size)
  pairs <- which(upper.tri(hessian), arr.ind = TRUE)
  hessian[pairs] <- hessian[pairs[, 2:1, drop = FALSE]] <-
    value[-seq_len(1 + 2 * size)] - value[[1]] - above[pairs[, 1]] - above[pairs[, 2]]
  if (!all(is.finite(hessian))) {
    return(replace(noise, c("gain", "length"), 0))
  }
  found <- eigen(hessian / shape_steps[["apart"]]^2, TRUE)
  hessian <- found$vectors %*% (abs(found$values) * t(found$vectors))
  gradient <- (above - below) / (2 * shape_steps[["apart"]])
  now <- scale$to(noise$shape)
  step <- cpp_box_step(
    gradient, hessian, pmin.int(pmax.int(scale$bounds[1, ] - now, -shape_steps[["longest"]]), 0),
    pmax.int(pmin.int(scale$bounds[2, ] - now, shape_steps[["longest"]]), 0)
  )
  noise$shape <- scale$from(now + step)
  replace(noise, c("gain", "length"), list(-sum(gradient * step) / 2, max(abs(step))))
}

#' The same, for as long as the steps are long
#' @inheritParams step_shape
#' @param sums (function) Takes the family and that scale, and gives `shape_sums()`. By default of
#'   the rows in `at`, which also give any first shape.
#' @noRd
fit_shape <- function(noise, at, edf, sums = function(noise, scale) shape_sums(noise, at, scale)) {
  scale <- shape_scale(noise)
  if (is.null(noise$shape)) {
    family <- link_family(noise)
    first <- family$start(at$observed, at$mu, at$weights)
    noise$shape <- scale$from(scale$to(pmin(pmax(first, family$shapes[1, ]), family$shapes[2, ])))
  }
  for (step in seq_len(shape_steps[["most"]])) {
    noise <- step_shape(noise, sums(noise, scale), edf, scale)
    if (noise$gain < shape_steps[["gain"]] || noise$length < shape_steps[["shortest"]]) break
  }
  noise
}
