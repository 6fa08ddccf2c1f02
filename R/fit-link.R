# Reweighting for a family with a link: Newton's method on the penalised deviance. In the early
# rounds the search chooses the settings on each working problem.
#
# The rows are reached through a visitor, in memory or in chunks. It has their number `n`, the prior
# `weights` of some or all of them, and
#   visit(request, last, edf, terms)   what is seen under a request of fit-working.R: that `request`
#       with its shape updated, its `sums`, the working problem's `source(terms, tilt)` and the rows
#       of it that are `held()`. `NULL` where the family has no such means
#   expected(seen, terms)   the same with the expected information, which standard errors use
#   pool(seen)              see pool_residuals()
#   finish(fitted, state)   what else the fit is to keep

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
  request <- list(noise = noise, family = link_family(noise), observed = FALSE, tied = TRUE)
  seen <- visitor$visit(request, NULL, 0, terms)
  if (is.null(seen)) refuse_link(noise)
  terms <- settle_on_sample(terms, seen$held(), visitor$n, control)
  open <- anyNA(control$lambda) || any(vapply(terms, is_open, NA))
  source <- working_source(seen, terms, FALSE)
  effort <- if (any(vapply(terms, is_trained, NA))) "global" else "rough"
  model <- fit_model(source, terms, likelihood_control(control, list(terms = terms)), NULL, effort)
  list(
    model = model, seen = seen, open = open, select = control$select,
    # Knots are added as a fit needs them, whatever was given.
    searching = open || any(with_trait(terms, "spline")),
    shared = isTRUE(model$shared), sharing = 1, first_weight = seen$sums[["weight"]], change = Inf,
    excess = 1, allowing = allows_excess(terms, control$lambda, visitor$n), explored = FALSE,
    split = FALSE, falls = 0, integrated = FALSE,
    integrate = isTRUE(control$integrate) && any(integrated_terms(terms))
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
  last <- state$seen
  best <- state$model$best[[1]]
  request <- list(
    noise = last$request$noise, family = last$request$family, point = list(c(best, weight = 1)),
    observed = !isTRUE(last$edged), tied = state$shared && state$searching,
    searching = state$searching, tilted = state$random %||% wanted_tilt(state)
  )
  state$seen <- take_step(visitor, request, last, state)
  searching <- state$searching
  # What was chosen is a prior variance, which is the dispersion over lambda.
  dispersion <- function(family) family[["dispersion"]] * state$excess
  before <- if (round == 1) best$sigma^2 else dispersion(request$family)
  state$excess <- searched_excess(visitor, state, round)
  growth <- dispersion(state$seen$request$family) / before
  open <- state$model$open_lambda
  if (isTRUE(growth > 0 & growth < Inf)) {
    state$model$lambda[open, ] <- state$model$lambda[open, ] * growth
  }
  state <- judge_round(state, round, last$sums[["deviance"]])
  # A curve keeps its smoothness under the family's own dispersion, and a group its variance.
  random <- open & with_trait(best$terms, "random") & searching & !state$searching
  state$model$lambda[random, ] <- state$model$lambda[random, ] / (state$excess * state$sharing)
  if (state$converged && request$observed && !is_canonical(request)) {
    expected <- visitor$expected(state$seen, state$model$terms)
    state$seen[names(expected)] <- expected
    state$settled <- state$seen$request$point[[1]]
  }
  state
}

#' What the next working problem needs for its tilt, or `NULL` if it is to have none
#' @inheritParams reweigh_link
#' @noRd
wanted_tilt <- function(state) {
  best <- state$model$best[[1]]
  likely <- state$open && state$select == "reml" && !any(vapply(best$terms, is_trained, NA))
  if (!state$searching || !likely) {
    return(NULL)
  }
  sums <- state$seen$sums
  first <- is.null(state$effort)
  dispersion <- if (first) best$sigma^2 else search_dispersion(state)
  # The square of how fast the log weights move with the predictor. Under a log it is at most 1.
  unknown <- if (is_unitless(state$seen$request$noise)) 1 else Inf
  rate <- if (first) unknown else sums[["change"]] / sums[["moved"]]
  spread <- sum(best$edf) * dispersion / sums[["weight"]] * rate
  if (isTRUE(spread > least_tilt^2)) list(posterior = best, dispersion = dispersion)
}

#' The dispersion at which the search judges a working problem
#' @inheritParams reweigh_link
#' @noRd
search_dispersion <- function(state) {
  dispersion <- if (state$select == "gcv") {
    state$seen$sums[["deviance"]] / state$model$n
  } else {
    state$excess * likely_dispersion(state)
  }
  if (isTRUE(dispersion > 0)) dispersion * state$sharing
}

# The family's own dispersion, or else that of greatest marginal likelihood.
likely_dispersion <- function(state) {
  family <- state$seen$request$family
  means <- state$seen$sums / max(state$model$n - sum(state$model$best[[1]]$edf), 1)
  family[["dispersion"]] %||% family$likely_dispersion(means[["deviance"]], means[["pearson"]])
}

#' Fit the working problem
#' @inheritParams reweigh_link
#' @inheritParams start_link
#' @noRd
refit_link <- function(state, control) {
  tilt <- state$effort != "none" || isTRUE(state$seen$request$tilted$integrating)
  source <- working_source(state$seen, state$model$terms, tilt)
  tied <- state$shared && state$searching
  # Cross-validation deals with tied rows itself, and needs no variance.
  validated <- tied && state$select != "reml"
  if (tied && !validated) {
    state$sharing <- tie_sharing(source, state$seen$sums[["squares"]], state$model$best[[1]])
  }
  if (!validated) {
    source$ties <- function() NULL
    source$variance <-
      if (state$searching) search_dispersion(state) else state$seen$request$family[["dispersion"]]
  }
  source$excess <- state$excess * state$sharing
  state$source <- source
  state$model <- fit_model(source, state$model$terms, control, state$model, state$effort)
  if (state$integrate && !state$searching) integrate_state(state) else state
}

#' The working problem of what a visitor has seen
#' @param seen (list) That.
#' @inheritParams link_weigher
#' @param tilt (flag) Is any tilt needed?
#' @noRd
working_source <- function(seen, terms, tilt) {
  source <- seen$source(terms, tilt)
  source$usual_weight <- source$weight / source$n
  source
}

#' How many times the variance between sets of tied rows is that of all rows, if they share noise
#' @param source (list) A working problem.
#' @param squares (number) The weighted squares of its residuals.
#' @param posterior (list) The fit that left them.
#' @noRd
tie_sharing <- function(source, squares, posterior) {
  ties <- source$ties()
  share <- (ties$squares[[1]] %||% 0) * source$scale[[1]]^2 / squares
  between_ratio(share, ties$df, source$n - sum(posterior$edf))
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
  model$excess <- state$source$excess
  noise$dispersion <- best$sigma^2
  # The last step is too short for the deviance to part from its working problem.
  noise$deviance <- max(seen$sums[["deviance"]] + best$rss - seen$sums[["squares"]], 0)
  noise$bounded <- seen$halved || is_at_edge(seen)
  noise$separated <- !noise$bounded && (state$split || state$running)
  # The step from here was never tried, and may leave the family's range.
  if ((state$running || noise$bounded) && length(seen$request$point) == 1 && is.null(best$dual)) {
    model$best[[1]]$coefficients <- seen$request$point[[1]]$coefficients
    noise$deviance <- seen$sums[["deviance"]]
  }
  noise <- with_excess(noise, visitor, state)
  warn_link(noise)
  visitor$finish(list(model = model, noise = noise), state)
}

#' Warn of a fit whose likelihood has no maximum inside the family's range
#' @param noise (list) The family's last state.
#' @noRd
warn_link <- function(noise) {
  if (noise$separated) {
    caution(
      "separation", "Some rows are fitted exactly: their means run to the edge of the range.",
      x = "This is separation. Some coefficients have no finite estimate, and no valid interval.",
      i = "Merge levels whose responses are all alike, or penalise them with {.fn phi_random}."
    )
  }
  if (isFALSE(noise$misfit)) caution("dispersion", excess_message(noise))
  if (noise$bounded) {
    caution(
      "boundary", "The best fit lies at the edge of the means that the {noise$link} link allows.",
      x = "Its standard errors are not valid.", i = "Use a link that has no such edge."
    )
  }
}
