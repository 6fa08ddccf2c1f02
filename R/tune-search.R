# The search over all terms. Each step finds the best shape and lambda of one term, with the others
# fixed; sweeps repeat until the criterion stops falling.
#
# Its state holds `terms`, `lambda` (a row per term, a column per response), `score`, and by term
# the `traces` that the tuning plot shows and whether a limit `held_back` the width.

#' Choose all settings that were left open
#' @param source (list) A source.
#' @param state (list) From `start_search()`, or an earlier search.
#' @param control (list) From `fit_control()`.
#' @param effort (string) `"global"`, `"local"` (shapes near the present ones) or `"lambda"`.
#' @noRd
tune_model <- function(source, state, control, effort = "global") {
  terms <- state$terms
  open <- vapply(terms, is_open, NA)
  free <- which((open | is.na(control$lambda)) & !vapply(terms, inherits, NA, "phi_empty"))
  if (control$select == "loo" && source$path != "dense" && effort == "global") {
    # Leave-one-out needs passes over all rows, so GCV, which it approaches, finds the region first.
    state <- tune_model(source, state, replace(control, "select", "gcv"))
    effort <- "local"
  }
  sweep <- function(state, effort) {
    for (t in free) state <- tune_term(state, t, source, control, effort)
    state
  }
  if (length(free) <= 1) {
    return(sweep(state, effort))
  }
  kernels <- control$select == "reml" && any(vapply(terms, is_exact_gp, NA))
  if (any(open)) state <- sweep_shapes(state, sweep, effort, kernels, source$n)
  if (kernels) {
    return(descend_kernels(state, source, control))
  }
  until_settled(state, sweep, "lambda", 1e-7 * max(1, source$n / 100), 40)
}

#' The sweeps that move the shapes of several terms
#' @inheritParams until_settled
#' @param kernels (flag) Does a gradient search set the lambdas?
#' @param n (number) The number of rows.
#' @noRd
sweep_shapes <- function(state, sweep, effort, kernels, n) {
  if (effort == "global") {
    again <- n <= 2000 && sum(vapply(state$terms, is_open, NA)) > 1
    for (step in c(if (!kernels) "lambda", rep("global", 1 + again))) state <- sweep(state, step)
  }
  until_settled(state, sweep, "local", 0.1, c(global = 4, local = 1, lambda = 0)[[effort]])
}

#' Repeat sweeps until they gain little
#' @param state (list) The search so far.
#' @param sweep (function) Takes a state and an effort.
#' @param effort (string) As in `tune_model()`.
#' @param enough (number) The gain in the criterion at which to stop.
#' @param most (number) The most sweeps.
#' @noRd
until_settled <- function(state, sweep, effort, enough, most) {
  for (i in seq_len(most)) {
    before <- state$score
    state <- sweep(state, effort)
    if (!isTRUE(abs(before - state$score) > enough)) break
  }
  state
}

#' Terms with starting shapes
#' @param terms (list) Learned terms.
#' @noRd
start_shapes <- function(terms) {
  lapply(terms, function(term) {
    if (!is_open(term)) {
      term
    } else if (inherits(term, "phi_net")) {
      start_net(term, term$units %||% 2, 1)
    } else if (inherits(term, c("phi_grid", "phi_gp"))) {
      if (!"width" %in% term$chosen) {
        return(term)
      }
      extent <- pmax.int(vapply(term$spacing, bulk_extent, 0), 1e-5 * term$span)
      with_width(term, extent * length(extent) / 4, compact = TRUE)
    } else {
      term[[term$chosen]] <- candidate_values(term)[[1]]
      term
    }
  })
}

#' The values that a term offers for its open setting
#' @param term (`phi`) A learned term.
#' @noRd
candidate_values <- function(term) {
  offered <- phi_candidates(term)
  if (!is.list(offered) || length(offered) != 1 || length(offered[[1]]) == 0) {
    fail("term", "{.fn phi_candidates} must offer values of one setting for {.code {term$label}}.")
  }
  offered[[1]]
}

#' The state before any search
#' @param source (list) A source.
#' @param terms (list) From `start_shapes()`.
#' @param control (list) From `fit_control()`.
#' @noRd
start_search <- function(source, terms, control) {
  lambda <- control$lambda
  for (t in which(is.na(lambda))) {
    size <- if (length(terms) == 1 || is_exact_gp(terms[[t]])) {
      source$weight
    } else if (source$path == "dense") {
      sum(source$reduce(terms[t])$z[[1]]^2)
    } else {
      sum(source$reduce(terms)$z[[t]]^2)
    }
    lambda[[t]] <- if (size > 0) 1e-3 * size else 1
  }
  list(
    terms = terms, lambda = matrix(lambda, length(terms), length(source$scale)), score = Inf,
    traces = vector("list", length(terms)), held_back = logical(length(terms))
  )
}

#' One step of the search
#' @param state (list) The search so far.
#' @param t (number) The term.
#' @param source (list) A source.
#' @param control (list) From `fit_control()`.
#' @param effort (string) As in `tune_model()`.
#' @noRd
tune_term <- function(state, t, source, control, effort) {
  term <- state$terms[[t]]
  if (is_exact_gp(term)) {
    return(tune_kernel(state, t, source, control, effort))
  }
  if (inherits(term, "phi_net") && is_open(term) && effort != "lambda") {
    state <- tune_net(state, t, source, control, effort)
    effort <- "lambda"
  }
  scan_term(state, t, source, control, effort)
}

#' A step that scores shapes of one term by its profile in lambda
#' @inheritParams tune_term
#' @noRd
scan_term <- function(state, t, source, control, effort) {
  best <- best_shape(state, t, source, control, effort)
  state$terms[[t]] <- best$term
  state$lambda[t, ] <- best$lambda
  state$score <- best$score
  state$held_back[[t]] <- best$held_back %||% state$held_back[[t]]
  if (effort == "global" && !is.null(best$traces)) state$traces[[t]]$shape <- best$traces
  if (is.na(control$lambda[[t]]) && (source$path == "dense" || control$select != "loo")) {
    lambda <- best$lambda[[1]] * exp(-16:16 / 2)
    lambda <- lambda[lambda >= best$curve$range[[1]]]
    trace <- list(parameter = "lambda", value = lambda, score = best$curve$score(lambda, 1))
    state$traces[[t]]$lambda <- list(trace)
  }
  state
}

#' The best shape of one term, as `shape_scorer()` gives it
#' @inheritParams tune_term
#' @noRd
best_shape <- function(state, t, source, control, effort) {
  term <- state$terms[[t]]
  score <- shape_scorer(state, t, source, control)
  if (effort == "lambda" || !is_open(term) || identical(term$chosen, "kernel")) {
    score(term)
  } else if (inherits(term, c("phi_grid", "phi_gp"))) {
    resolution <- search_resolution(state$terms, term, source$n, control)
    # With several terms on many rows, a narrower width can cost a pass over all pairs of them.
    enough <- if (source$path != "dense" && length(state$terms) > 1) 0.3 else usual_gain
    space <- width_space(term, score, width_scorer(state, t, source, control), resolution, enough)
    # Cross-validation on few rows is rough, and cheap.
    rough <- all(control$select != "reml", source$n <= 500, length(state$terms) == 1)
    best <- search_widths(term, space, effort == "global", rough)
    if (is.null(best$term)) c(score(with_width(term, best$width, compact = TRUE)), best) else best
  } else {
    search_candidates(term, score, patience = if (source$n > 2000) 5 else Inf)
  }
}

#' Choose among the values that a term offers
#' @param term (`phi`) A learned term.
#' @param score (function) From `shape_scorer()`.
#' @param patience (number) Stop after this many values in a row that are no better.
#' @noRd
search_candidates <- function(term, score, patience) {
  values <- candidate_values(term)
  scores <- double()
  best <- NULL
  for (i in seq_along(values)) {
    term[[term$chosen]] <- values[[i]]
    result <- score(term)
    scores[[i]] <- result$score
    if (is.null(best) || result$score < best$score - 1e-6) best <- result
    if (i - which.min(scores) >= patience) break
  }
  shown <- if (is.numeric(values)) values else seq_along(values)
  best$traces <- list(
    list(parameter = term$chosen, value = shown[seq_along(scores)], score = scores)
  )
  best
}
