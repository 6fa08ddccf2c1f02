# Steps of the reweighting under a link that are too long, and the points part of the way.

# After so many halvings a step is lost in the rounding of the deviance.
most_halvings <- 30

#' What is seen at a request's point, or nearer the last one if the deviance has shot up
#' @inheritParams reweigh_link
#' @param request (list) The request.
#' @param last (list) What was seen in the last round.
#' @return Also whether the step was `halved`, and whether steps have `edged` out of the range of
#'   the family. Only the expected information holds a row back from there.
#' @noRd
take_step <- function(visitor, request, last, state) {
  best <- state$model$best[[1]]
  first <- is.null(last$request$point)
  delayedAssign("anchor", last$request$point %||% constant_point(best, last$request, visitor))
  edf <- (sum(best$edf) - best$unpenalised) * state$sharing
  edged <- isTRUE(last$edged)
  # A deviance that the fit does not minimise cannot judge a step, so the steps are glm()'s.
  unjudged <- isTRUE(request$noise$other_deviance)
  if (unjudged) request$observed <- FALSE
  for (halving in 0:most_halvings) {
    seen <- visitor$visit(request, last, edf, state$model$terms)
    if (!is.null(seen) && is_descent(seen$sums, last$sums, first || unjudged)) {
      return(c(seen, list(halved = halving > 0, edged = edged)))
    }
    edged <- edged || (is.null(seen) && isTRUE(last$halved))
    if (is.null(anchor)) break
    request$point <- midpoint(anchor, request$point)
  }
  if (first) refuse_link(request$noise)
  last$sums[c("change", "falling")] <- 0
  replace(last, "halved", TRUE)
}

#' Has a step lowered the penalised deviance? It has if the deviance bent at most twice as much as
#' the working problem did, whatever the penalty.
#' @param sums,last (double) From `working_sums()`, after the step and before.
#' @param first (flag) Will any valid fit do, as after the family's guess?
#' @noRd
is_descent <- function(sums, last, first) {
  rounding <- sqrt(.Machine$double.eps) * (last[["deviance"]] + last[["squares"]])
  allowed <- last[["deviance"]] + max(2 * (sums[["moved"]] - sums[["gained"]]), 0) + rounding
  all(is.finite(sums[c("loss", "squares", "weight")])) && (first || sums[["loss"]] <= allowed)
}

#' The point at which every row has the mean response; `NULL` if the model has no intercept
#' @param posterior (list) Any of the model's.
#' @param request (list) A request.
#' @inheritParams link_weigher
#' @noRd
constant_point <- function(posterior, request, visitor) {
  if (!visitor$intercept) {
    return(NULL)
  }
  posterior$coefficients[] <- 0
  posterior$coefficients[[1]] <- constant_predictor(request$noise)
  if (!is.null(posterior$dual)) posterior$dual$residual[] <- 0
  list(c(posterior, list(weight = 1)))
}

#' The linear predictor of the mean response
#' @inheritParams link_weigher
#' @noRd
constant_predictor <- function(noise) {
  family <- link_family(noise)
  eta <- family$linkfun(noise$mean)
  if (is.finite(eta)) eta else family$linkfun(family$guess(noise$mean, 1, noise$mean))
}

#' The point half way between two
#' @param a,b (list) Points.
#' @noRd
midpoint <- function(a, b) {
  parts <- lapply(c(b, a), function(part) replace(part, "weight", part$weight / 2))
  first <- parts[[1]]
  same <- vapply(parts, function(part) identical(part$terms, first$terms) && is.null(part$dual), NA)
  if (!same[[1]]) {
    return(parts)
  }
  weights <- vapply(parts[same], `[[`, 0, "weight")
  columns <- do.call(cbind, lapply(parts[same], `[[`, "coefficients"))
  first[c("coefficients", "weight")] <- list(c(columns %*% weights) / sum(weights), sum(weights))
  c(list(first), parts[!same])
}
