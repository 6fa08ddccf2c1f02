# Reweighting for a family with a link: Newton's method on the penalised deviance. In the early
# rounds the search chooses the settings on each working problem.
#
# The rows are reached through a visitor, in memory or in chunks. visit(request, last, edf) gives the
# request with its shape updated, and its `sums`; or `NULL` where the family has no such means. Its
# `source(terms)` is the working problem.

# The `change` of a round is the root mean square move of the log weights.
link_changes <- c(
  # Above this, the search looks everywhere again.
  global = 0.35,
  # Below this it ends, since lambdas would move by far less than their standard errors.
  searched = 0.1,
  # The variances of random effects are results in themselves, and settle more slowly.
  variances = 2e-3,
  # The loop ends this near the weights' limit, or nearer where results have an exact value.
  chosen = 3e-4, given = 1e-8
)

# The search looks everywhere in at most the first number of rounds, and moves in at most the
# second. A step is halved at most the third number of times.
link_rounds <- c(global = 4, searched = 30, halvings = 30)

# Rounds gain at least this much on the last, as far as the estimates of what is left go.
slowest_rate <- 0.9

# Under separation some weights only fall, round after round. That is stopped where their moves hold
# less than this share of the first weights, which is about where glm() stops.
vanished_weight <- 1e-9

# The tilt is left out where the standard error of the log weights is below this. It would move the
# lambdas by about as much, which is less than a fit can show.
least_tilt <- 0.03

#' The steps of `fit_reweighted()` for a family with a link
#' @param visitor (list) From `memory_visitor()` or `chunk_visitor()`.
#' @param terms (list) Learned terms.
#' @param noise (list) From `start_family()`.
#' @noRd
link_weigher <- function(visitor, terms, noise) {
  list(
    start = function(control) start_link(visitor, terms, noise, control),
    reweigh = function(state, round) reweigh_link(visitor, state, round),
    refit = refit_link, finish = function(state) finish_link(visitor, state)
  )
}

#' The first fit, about the family's guess. It has yet to learn the scale of its residuals.
#' @inheritParams link_weigher
#' @param control (list) From `fit_control()`.
#' @noRd
start_link <- function(visitor, terms, noise, control) {
  request <- list(noise = noise, family = link_family(noise), observed = FALSE)
  seen <- visitor$visit(request, NULL, 0, terms)
  if (is.null(seen)) refuse_link(noise)
  terms <- settle_on_sample(terms, seen$held(), visitor$n, control)
  open <- anyNA(control$lambda) || any(vapply(terms, is_open, NA))
  source <- seen$source(terms)
  effort <- if (any(vapply(terms, is_trained, NA))) "global" else "rough"
  model <- fit_model(source, terms, likelihood_control(control, list(terms = terms)), NULL, effort)
  list(
    model = model, seen = seen, open = open, searching = open, select = control$select,
    shared = isTRUE(model$shared), first_weight = seen$sums[["weight"]], change = Inf
  )
}

#' Refuse a link that leaves no valid means
#' @inheritParams link_weigher
#' @noRd
refuse_link <- function(noise) {
  fail(
    "family", "The {noise$link} link gives means that the {noise$family} family cannot have.",
    i = "Use a link that keeps them in range, such as the log or the logit, and an intercept."
  )
}

#' Move to the last fit, or part of the way, and decide what the next is to do
#' @inheritParams link_weigher
#' @param state (list) The loop's.
#' @param round (number) Which.
#' @noRd
reweigh_link <- function(visitor, state, round) {
  state$seen <- step_link(visitor, state, round)
  sums <- state$seen$sums
  change <- max(sqrt(sums[["change"]] / sums[["weight"]]), state$seen$request$noise$length)
  # Expected weights may stay as they are while the fit moves.
  if (!state$seen$request$observed) change <- max(change, sqrt(sums[["moved"]] / sums[["squares"]]))
  rate <- min(change / state$change, slowest_rate, na.rm = TRUE)
  vanished <- round > 1 && sums[["change"]] < vanished_weight * state$first_weight
  state$searching <- state$searching && is_search_due(state, round, change, rate)
  # A new setting moves the fit, but leaves no more error than any step of Newton's method does.
  family <- state$seen$request$family
  exact <- state$seen$request$noise$link == family$canonical
  left <- change * if (!exact && identical(state$effort, "none")) max(rate, change) else change
  settled <- left < link_changes[[if (state$open) "chosen" else "given"]] && sums[["falling"]] == 0
  state$halved <- isTRUE(state$seen$halved)
  stuck <- vanished && (sums[["falling"]] > 0 || state$halved || change >= state$change)
  state$converged <- !state$searching && round > 1 && (stuck || (settled && !state$halved))
  state$effort <- link_effort(state, round, change)
  state$change <- change
  if (state$converged && !exact) state$seen <- visitor$expected(state$seen, state$model$terms)
  state
}

#' Must the settings be chosen again?
#' @inheritParams link_effort
#' @param rate (number) That over the last.
#' @noRd
is_search_due <- function(state, round, change, rate) {
  if (round == 1 || (!state$source$tilted && !is.null(state$seen$request$tilted))) {
    return(TRUE)
  }
  random <- any(with_trait(state$model$terms, "random"))
  left <- if (random) change / (1 - rate) else change
  left > link_changes[[if (random) "variances" else "searched"]] && round <= link_rounds[["searched"]]
}

#' How hard the next fit is to search
#' @inheritParams reweigh_link
#' @param change (number) Of this round.
#' @noRd
link_effort <- function(state, round, change) {
  if (!state$searching) {
    return("none")
  }
  moving <- change > link_changes[["global"]] && round <= link_rounds[["global"]]
  if (round == 1 || moving) "global" else "local"
}

#' The working problem at the last fit, or nearer the one before if the deviance has shot up
#' @inheritParams reweigh_link
#' @noRd
step_link <- function(visitor, state, round) {
  last <- state$seen
  best <- state$model$best[[1]]
  request <- list(
    noise = last$request$noise, family = last$request$family, point = list(c(best, weight = 1)),
    observed = !(state$shared && state$searching), tilted = wanted_tilt(state)
  )
  delayedAssign("anchor", last$request$point %||% constant_point(best, last$request, visitor))
  for (halving in 0:link_rounds[["halvings"]]) {
    seen <- visitor$visit(request, last, sum(best$edf) - best$unpenalised, state$model$terms)
    if (!is.null(seen) && is_descent(seen$sums, last$sums, round)) {
      return(c(seen, list(halved = halving > 0)))
    }
    if (is.null(anchor)) break
    request$point <- midpoint(anchor, request$point)
  }
  if (round == 1) refuse_link(request$noise)
  last$sums[c("change", "falling")] <- 0
  replace(last, "halved", TRUE)
}

#' Has a step lowered the penalised deviance? It has if the deviance bent at most twice as much as
#' the working problem did, whatever the penalty.
#' @param sums,last (double) From `working_sums()`, after the step and before.
#' @inheritParams reweigh_link
#' @noRd
is_descent <- function(sums, last, round) {
  rounding <- sqrt(.Machine$double.eps) * (last[["deviance"]] + last[["squares"]])
  allowed <- last[["deviance"]] + max(2 * (sums[["moved"]] - sums[["gained"]]), 0) + rounding
  all(is.finite(sums[c("loss", "squares", "weight")])) && (round == 1 || sums[["loss"]] <= allowed)
}

#' What the next working problem needs for its tilt, or `NULL` if it is to have none
#' @inheritParams reweigh_link
#' @noRd
wanted_tilt <- function(state) {
  best <- state$model$best[[1]]
  likely <- state$select == "reml" && !state$shared && !any(vapply(best$terms, is_trained, NA))
  if (!state$searching || !likely || is.null(state$effort)) {
    return(NULL)
  }
  sums <- state$seen$sums
  dispersion <- search_dispersion(state)
  spread <- sum(best$edf) * dispersion / sums[["weight"]] * sums[["change"]] / sums[["moved"]]
  if (isTRUE(spread > least_tilt^2)) list(posterior = best, dispersion = dispersion)
}

#' The dispersion at which the search judges a working problem
#' @inheritParams reweigh_link
#' @noRd
search_dispersion <- function(state) {
  family <- state$seen$request$family
  sums <- state$seen$sums
  n <- state$model$n
  left <- max(n - sum(state$model$best[[1]]$edf), 1)
  dispersion <- if (state$select == "gcv") {
    sums[["deviance"]] / n
  } else {
    family[["dispersion"]] %||%
      family$likely_dispersion(sums[["deviance"]] / left, sums[["pearson"]] / left)
  }
  if (isTRUE(dispersion > 0)) dispersion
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

#' Fit the working problem
#' @inheritParams reweigh_link
#' @inheritParams start_link
#' @noRd
refit_link <- function(state, control) {
  source <- state$seen$source(state$model$terms, state$searching)
  source$variance <- if (state$effort == "none") {
    state$seen$request$family[["dispersion"]]
  } else if (!state$shared) {
    search_dispersion(state)
  }
  # Only an estimate of the scale can tell whether tied rows share their noise.
  if (!state$shared) source$ties <- function() NULL
  state$source <- source
  state$model <- fit_model(source, state$model$terms, control, state$model, state$effort)
  state
}

#' The fitted model, and the family's last state
#' @inheritParams reweigh_link
#' @noRd
finish_link <- function(visitor, state) {
  seen <- state$seen
  model <- state$model
  best <- model$best[[1]]
  noise <- seen$request$noise
  noise[c("gain", "length")] <- NULL
  model$total <- model$total[[1]]
  noise$dispersion <- best$sigma^2
  # The last step is too short for the deviance to part from its working problem.
  noise$deviance <- max(seen$sums[["deviance"]] + best$rss - seen$sums[["squares"]], 0)
  noise$separated <- state$converged && seen$sums[["falling"]] > 0 && !state$halved
  noise$bounded <- state$halved
  if (state$halved || noise$separated) {
    # The step from here was never tried, and may leave the family's range.
    if (length(seen$request$point) == 1 && is.null(best$dual)) {
      model$best[[1]]$coefficients <- seen$request$point[[1]]$coefficients
      noise$deviance <- seen$sums[["deviance"]]
    }
  }
  warn_link(noise)
  visitor$finish(list(model = model, noise = noise), state)
}

#' Warn of a fit whose likelihood has no maximum inside the family's range
#' @param noise (list) The family's last state.
#' @noRd
warn_link <- function(noise) {
  if (noise$separated) {
    caution(
      "separation", "Some rows are fitted exactly: their fitted means run to the edge of the range.",
      x = "This is separation. Some coefficients have no finite estimate, and no valid interval.",
      i = "Merge levels whose responses are all alike, or penalise them with {.fn phi_random}."
    )
  }
  if (noise$bounded) {
    caution(
      "boundary", "The best fit lies at the edge of the means that the {noise$link} link allows.",
      x = "Its standard errors are not valid.", i = "Use the log or the logit link."
    )
  }
}
