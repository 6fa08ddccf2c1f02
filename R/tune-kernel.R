# Gaussian processes: a scan finds the region, then a gradient search on the marginal likelihood
# moves the widths of all of them together with every open lambda.

#' A step of the search for an exact Gaussian process
#' @inheritParams tune_term
#' @noRd
tune_kernel <- function(state, t, source, control, effort) {
  term <- state$terms[[t]]
  by_reml <- control$select == "reml"
  if (effort == "lambda" && !by_reml) {
    return(scan_term(state, t, source, control, effort))
  }
  likelihood <- replace(control, "select", "reml")
  tried <- lapply(if (effort == "global") term$kernels else term$kernel, function(kernel) {
    state$terms[[t]]$kernel <- kernel
    if (effort == "global") state <- start_kernel(state, t, source, likelihood)
    state <- descend_kernels(state, source, likelihood, widths = effort != "lambda")
    if (by_reml) {
      return(state)
    }
    if (source$n <= 500 && "width" %in% term$chosen) {
      return(scale_widths(state, t, source, control, effort))
    }
    scan_term(state, t, source, control, "lambda")
  })
  tried[[which.min(vapply(tried, `[[`, 0, "score"))]]
}

#' Choose a common multiple of a Gaussian process's widths by the criterion
#' @inheritParams tune_term
#' @noRd
scale_widths <- function(state, t, source, control, effort) {
  term <- state$terms[[t]]
  if (length(term$width) > 1) {
    score <- shape_scorer(state, t, source, control)
    scaled <- function(multiple) score(with_width(term, term$width * multiple))
    state$terms[[t]] <- search_line(scaled, 2^(2:-2 / 2), c(0.01, 100), NULL, 4, usual_gain)$term
    effort <- "lambda"
  }
  scan_term(state, t, source, control, effort)
}

#' Find starting widths by a scan, on at most 500 rows
#' @inheritParams tune_term
#' @noRd
start_kernel <- function(state, t, source, control) {
  if (source$n <= 500) {
    return(scan_term(state, t, source, control, "global"))
  }
  sample <- sample_source(source$rows, state$terms[[t]], 500, control)
  state <- descend_kernels(start_kernel(state, t, sample, control), sample, control)
  state$traces[t] <- list(NULL)
  state
}

#' A dense source of rows spread through a term's inputs
#' @param rows (list) From `mold()`, with positive weights.
#' @param term (`phi`) A learned term.
#' @param count (number) How many rows at most.
#' @param control (list) From `fit_control()`.
#' @noRd
sample_source <- function(rows, term, count, control) {
  picked <- spread_rows(cbind(term_input(term, rows), rows$y), count)
  memory_source(slice_rows(rows, sort(picked)), list(), replace(control, "path", "dense"))
}

#' Give a finite basis to each Gaussian process that has a rank, choosing its widths on a sample
#' @param terms (list) From `start_shapes()`.
#' @param rows (list) From `mold()`, with positive weights.
#' @param control (list) From `fit_control()`.
#' @noRd
truncate_kernels <- function(terms, rows, control) {
  ranked <- which(vapply(terms, function(term) is_exact_gp(term) && !is.null(term$max_rank), NA))
  if (any(vapply(terms[ranked], is_open, NA))) {
    control$select <- "reml"
    sample <- sample_source(rows, terms[[ranked[[1]]]], 2000, control)
    terms[ranked] <- tune_model(sample, start_search(sample, terms, control), control)$terms[ranked]
  }
  terms[ranked] <- lapply(terms[ranked], function(term) {
    gp_truncate(term, term_input(term, rows), term$max_rank)
  })
  terms
}

#' Gradient search on the marginal likelihood
#' @param state (list) The search so far.
#' @param source (list) A dense source.
#' @param control (list) From `fit_control()`.
#' @param widths (flag) Move the open widths of Gaussian processes, as well as the open lambdas?
#' @noRd
descend_kernels <- function(state, source, control, widths = TRUE) {
  terms <- state$terms
  moving <- which(
    vapply(terms, function(term) widths && is_exact_gp(term) && "width" %in% term$chosen, NA)
  )
  open <- matrix(is.na(control$lambda), nrow(state$lambda), ncol(state$lambda))
  field <- function(name) unlist(lapply(terms[moving], `[[`, name))
  owner <- c(rep(moving, lengths(lapply(terms[moving], `[[`, "width"))), integer(sum(open)))
  origin <- c(field("width"), state$lambda[open])
  least <- ifelse(vapply(terms, is_exact_gp, NA), lambda_floor[["kernel"]] * source$weight, 0)
  lower <- log(c(1e-7 * field("span"), pmax(least, 1e-8 * state$lambda)[open]) / origin)
  upper <- log(c(1e4 * field("span"), pmax(1e18 * least, 1e8 * state$lambda)[open]) / origin)
  place <- function(step) {
    values <- origin * exp(step)
    for (t in moving) state$terms[[t]]$width <- values[owner == t]
    state$lambda[open] <- values[owner == 0]
    state
  }
  last <- list(exact = FALSE)
  scores <- double()
  at <- function(step) {
    if (!identical(step, last$step)) {
      tick(paste("gradient search, step", length(scores) + 1))
      last <<- c(kernel_objective(place(step), source, last$exact), list(step = step + 0))
      scores <<- c(scores, last$score)
    }
    last
  }
  step <- pmin(pmax(0, lower), upper)
  score <- at(step)$score
  if (length(step) > 0 && is.finite(score)) {
    # The offset makes the relative tolerance an absolute one.
    offset <- 1e5 - score
    found <- stats::nlminb(step, function(step) at(step)$score + offset,
      function(step) c(unlist(at(step)$width[moving]), at(step)$lambda[open]),
      lower = lower, upper = upper, control = list(
        rel.tol = 1e-9 * max(1, source$n / 100), sing.tol = 1e-14, iter.max = 200, eval.max = 300
      )
    )
    step <- found$par
    score <- found$objective - offset
  }
  state <- place(step)
  state$score <- score
  for (t in which(least > 0 & lengths(state$traces) == 0)) {
    state$traces[[t]]$shape <- list(
      list(parameter = "step", value = seq_along(scores), score = cummin(scores))
    )
  }
  state
}
