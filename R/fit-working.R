# The weighted least squares problem that stands for a family's deviance near one fit.
#
# A request says which. It holds the `family` and its state `noise`; the `point`, posteriors whose
# weighted mean is the linear predictor, or `NULL` for the family's guess; and whether the weights
# are the `observed` information, as in Newton's method, or else the expected one.

# The observed information can be negative. It is kept above this share of the expected.
least_information <- 0.05

# Derivatives in the linear predictor are differenced over these shares of its size: that of the
# score, and that of the information, which has fewer digits.
predictor_steps <- c(score = 1e-7, information = 1e-4)

#' The fit of a request at some rows
#' @param rows (list) From `mold()`, with positive weights.
#' @param request (list) A request.
#' @return `observed`, the prior `weights`, `eta`, `mu` and its `slope`; or `NULL` if the family has
#'   no such means.
#' @noRd
fit_at <- function(rows, request) {
  family <- request$family
  at <- list(observed = rows$observed, weights = rows$weights %||% 1)
  if (is.null(request$point)) {
    mean <- request$noise$mean
    at$eta <- suppressWarnings(family$linkfun(family$guess(at$observed, at$weights, mean)))
    if (cpp_first_not_finite(at$eta) > 0) at$eta[!is.finite(at$eta)] <- family$linkfun(mean)
  } else {
    at$eta <- evaluate_training(request$point, rows)$mean
    if (!is.null(rows$offset)) at$eta <- at$eta + rows$offset
  }
  with_means(at, family)
}

#' As `evaluate_model()`, at rows that are known to lie within the data, and may keep `columns`
#' @inheritParams evaluate_blocks
#' @noRd
evaluate_training <- function(mixture, rows, se = FALSE) {
  posterior <- mixture[[1]]
  kept <- if (length(mixture) == 1 && !is.null(rows$columns)) rows$columns(posterior$terms)$all
  if (!is.null(kept)) {
    se <- if (se) posterior$sigma * sqrt(rowSums(cpp_multiply(kept, posterior$root)^2))
    return(list(mean = c(cpp_multiply(kept, posterior$coefficients)), se = se))
  }
  if (length(mixture) > 1 || !suits_splines(posterior, rows)) {
    return(evaluate_model(mixture, rows, se))
  }
  rows["weights"] <- list(NULL)
  found <- spline_values(posterior, rows, se)
  list(mean = if (se) found[, 1] else drop(found), se = if (se) posterior$sigma * sqrt(found[, 2]))
}

#' Add the means to a linear predictor. The core adds all else at once, for a family that it knows.
#' @param at (list) With `eta`.
#' @param family (list) From `link_family()`.
#' @noRd
with_means <- function(at, family) {
  if (cpp_first_not_finite(at$eta) > 0 || isFALSE(family$valideta(at$eta))) {
    return(NULL)
  }
  if (!is.null(family$native)) {
    at <- c(at[c("observed", "weights", "eta")], dispersion = 1)
    at <- c(at, cpp_canonical_working(family$native, at$eta, at$observed, at$weights))
    return(if (is.finite(at$deviance)) at)
  }
  at$mu <- family$linkinv(at$eta)
  at$slope <- family$mu.eta(at$eta)
  if (cpp_first_not_finite(at$mu) == 0 && isTRUE(family$validmu(cpp_ranges(at$mu)[1:2]))) at
}

#' Add the `working` weights and the `score` of each row's linear predictor
#' @param at (list) From `fit_at()`.
#' @inheritParams fit_at
#' @noRd
with_working <- function(at, request) {
  family <- request$family
  if (!is.null(at[["deviance"]])) {
    return(at)
  }
  score <- function(mu, slope) family$score(at$observed, mu) * slope
  at$score <- score(at$mu, at$slope)
  working <- family$information(at$mu) * at$slope^2
  if (request$observed && !is_canonical(request)) {
    step <- predictor_steps[["score"]] * predictor_size(at$eta, request)
    fall <- (at$score - score(family$linkinv(at$eta + step), family$mu.eta(at$eta + step))) / step
    working <- pmax.int(fall, least_information * working, na.rm = TRUE)
  }
  at$dispersion <- family[["dispersion"]] %||% 1
  weighted <- !identical(at$weights, 1)
  if (weighted) at$score <- at$score * at$weights
  at$working <- if (weighted) working * at$weights else working
  at
}

#' Are the observed and the expected information the same under a request's link?
#' @inheritParams fit_at
#' @noRd
is_canonical <- function(request) request$noise$link == request$family$canonical

#' The size of a linear predictor, to difference it by
#' @param eta (double) Its values.
#' @inheritParams fit_at
#' @noRd
predictor_size <- function(eta, request) {
  if (is_unitless(request$noise)) 1 else abs(eta) + (eta == 0)
}

#' Is a linear predictor free of units? Under a power it has those of the response.
#' @param noise (list) What a fit holds of its family.
#' @noRd
is_unitless <- function(noise) noise$link %in% c("log", "logit", "probit", "cauchit", "cloglog")

#' Rows with their working response and weights
#' @inheritParams fit_at
#' @param at (list) From `with_working()`.
#' @param tilted (list or `NULL`) For a second response, the `posterior` and the `dispersion`.
#' @noRd
working_rows <- function(rows, at, request, tilted = NULL) {
  y <- at$eta + at$score / at$working
  if (!is.null(rows$offset)) y <- y - rows$offset
  if (!is.null(tilted)) y <- cbind(y, working_tilt(rows, at, request, tilted), deparse.level = 0)
  rows[c("y", "weights")] <- list(y, at$working)
  rows$columns <- NULL
  rows
}

# The tilt is the first term of a series in the spread of the log weights. It grows no further once
# they have this variance.
widest_tilt <- 8

#' The part of the Laplace approximation that the working problem lacks: see `Problem::tilted`
#' @inheritParams working_rows
#' @noRd
working_tilt <- function(rows, at, request, tilted) {
  family <- request$family
  step <- predictor_steps[["information"]] * predictor_size(at$eta, request)
  moved <- at
  moved$eta <- at$eta + step
  moved <- with_means(moved, family)
  if (is.null(moved)) {
    return(0)
  }
  rate <- (with_working(moved, request)$working / at$working - 1) / step
  unit <- tilted$posterior
  unit[c("sigma", "weight")] <- list(sqrt(tilted$dispersion), 1)
  pmin.int(evaluate_training(list(unit), rows, TRUE)$se^2, widest_tilt / rate^2) * rate / 2
}

#' The deviance of some rows
#' @inheritParams with_means
#' @noRd
deviance_at <- function(at, family) {
  at[["deviance"]] %||% sum(family$deviance(at$observed, at$mu, rep_len(at$weights, length(at$mu))))
}

#' The sums over some rows that steer the reweighting. They add up over chunks.
#' @inheritParams with_means
#' @param last (list or `NULL`) The same rows under the last request.
#' @param loss (number or `NULL`) The deviance under the last request's shape, if that was another.
#' @return As `cpp_working_sums()`; with the `deviance`; that `loss`; the `pearson` statistic, where
#'   the dispersion is estimated or checked; the prior weight of all `cases`; and `misfits`, which
#'   is 0 only if every binary response is foretold.
#' @noRd
working_sums <- function(at, family, last, loss = NULL) {
  last <- last %||% at
  sums <- cpp_working_sums(at, last, at$dispersion / last$dispersion)
  deviance <- deviance_at(at, family)
  # Only a small deviance can leave every binary response on its right side.
  close <- isTRUE(family$binary) && deviance < length(at$mu) * mean(at$weights) / 2
  misfits <- if (close) sum(abs(at$observed - at$mu) >= 0.5) else 1
  pearson <- if (!is.null(family$native)) {
    sums[["squares"]]
  } else if (is.null(family[["dispersion"]]) || can_overdisperse(family, at$weights)) {
    sum(at$weights * (at$observed - at$mu)^2 / family$variance(at$mu))
  }
  c(
    sums, deviance = deviance, loss = loss %||% deviance, pearson = pearson %||% NA,
    cases = sum(at$weights), misfits = misfits
  )
}

#' The visitor of rows in memory. See fit-link.R.
#' @param rows (list) From `mold()`, with positive weights.
#' @param control (list) From `fit_control()`.
#' @noRd
memory_visitor <- function(rows, control) {
  rows$columns <- column_keeper(rows)
  seen_at <- function(at, request, sums) {
    held <- function(tilt = FALSE) working_rows(rows, at, request, if (tilt) request$tilted)
    source <- function(terms, tilt) {
      source <- memory_source(held(tilt), terms, control)
      source$tilted <- tilt && !is.null(request$tilted)
      if (is.null(control$path)) with_kept_columns(source, rows$columns) else source
    }
    list(request = request, at = at, sums = sums, held = held, source = source)
  }
  list(
    n = rows$n, intercept = rows$intercept, weights = rows$weights,
    pool = function(seen) pool_residuals(rows, seen$at, seen$request),
    visit = function(request, last, edf, terms) {
      family <- request$family
      at <- fit_at(rows, request)
      loss <- NULL
      if (!is.null(at) && !is.null(family$shapes) && !is.null(last)) {
        loss <- deviance_at(at, family)
        request$noise <- fit_shape(request$noise, at, edf)
        family <- request$family <- link_family(request$noise)
      }
      if (!is.null(at)) {
        at <- with_working(at, request)
        seen_at(at, request, working_sums(at, family, last$at, loss))
      }
    },
    expected = function(seen, terms) {
      request <- replace(seen$request, "observed", FALSE)
      at <- with_working(seen$at, request)
      seen_at(at, request, replace(seen$sums, "squares", sum(at$score^2 / at$working)))
    },
    finish = function(fitted, state) {
      if (any(vapply(fitted$model$terms, has_chosen_bridge, NA))) {
        warn_tails(fitted$model, state$seen$held())
      }
      c(fitted, list(working = state$seen$at$working))
    }
  )
}
