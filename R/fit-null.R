# What a fit with a link is measured against: its likelihood, and the model of an intercept alone.

#' The `deviance` of some rows under one intercept, and the `weight` and `score` of that
#' @inheritParams fit_at
#' @param intercept (number) The intercept.
#' @noRd
null_sums <- function(rows, request, intercept) {
  at <- list(observed = rows$observed, weights = rows$weights %||% 1)
  at$eta <- rep_len(intercept + (rows$offset %||% 0), rows$n)
  at <- with_means(at, request$family)
  if (is.null(at)) {
    return(c(deviance = NA, weight = 1, score = 0))
  }
  at <- with_working(at, replace(request, "observed", TRUE))
  c(deviance = deviance_at(at, request$family), weight = sum(at$working), score = sum(at$score))
}

#' The least deviance of the null model, from its sums near there
#' @param sums (double) From `null_sums()`.
#' @param intercept (flag) Has it an intercept to move?
#' @noRd
settled_null <- function(sums, intercept) {
  max(sums[["deviance"]] - intercept * sums[["score"]]^2 / sums[["weight"]], 0)
}

# Newton's method for one intercept ends when a step gains less than this share of the deviance, or
# after so many steps.
null_steps <- c(gain = 1e-10, most = 50)

#' The `intercept` and the `deviance` of the null model
#' @inheritParams fit_at
#' @noRd
fit_null <- function(rows, request) {
  intercept <- rows$intercept * (constant_predictor(request$noise) - max(rows$offset %||% 0))
  for (step in seq_len(null_steps[["most"]])) {
    sums <- null_sums(rows, request, intercept)
    deviance <- settled_null(sums, rows$intercept)
    if (!isTRUE(sums[["deviance"]] - deviance > null_steps[["gain"]] * deviance)) break
    move <- sums[["score"]] / sums[["weight"]]
    # From below, an exponential overshoots.
    longest <- predictor_size(intercept, request)
    intercept <- intercept + if (move > longest) longest * (1 + log(move / longest)) else move
  }
  list(intercept = intercept, deviance = deviance)
}

#' The log likelihood of some rows, as `glm()` counts it where it can
#' @inheritParams with_means
#' @param deviance (number) That of those rows.
#' @param trials (double or `NULL`) Those of each row, where the response gave them.
#' @noRd
glm_likelihood <- function(family, at, deviance, trials) {
  if (is.null(family$aic)) {
    known <- !is.null(family$log_density) && !has_free_dispersion(family)
    return(if (known) log_likelihood(family, at, family$dispersion) else NA_real_)
  }
  ones <- rep(1, length(at$mu))
  aic <- suppressWarnings(
    family$aic(at$observed, trials %||% ones, at$mu, ones * at$weights, deviance)
  )
  # That has paid for a dispersion already.
  has_free_dispersion(family) - aic / 2
}

#' Is a family's dispersion a parameter of its likelihood that its shape does not hold?
#' @inheritParams with_means
#' @noRd
has_free_dispersion <- function(family) {
  is.null(family[["dispersion"]]) && !is.null(family$log_density) && is.null(family$step)
}

#' The variance at which a fit's working problem stands for its likelihood; `NULL` with no link
#' @param fit (list) With its `noise`.
#' @noRd
searched_variance <- function(fit) if (has_link(fit)) link_family(fit$noise)[["dispersion"]]

#' Has a fit a family with a link?
#' @inheritParams searched_variance
#' @noRd
has_link <- function(fit) !is.null(fit$noise[["link"]])
