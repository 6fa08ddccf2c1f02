# A family with a link, on chunks. Each round is one pass, which makes the working problem and adds
# up all that steers the next. The estimate of a shape is then one round behind, so while the search
# depends on it, it gets a pass of its own.

#' The visitor of rows in chunks. See fit-link.R.
#' @inheritParams chunk_source
#' @param n (number) The number of all rows.
#' @noRd
chunk_visitor <- function(job, chunks, sample, n) {
  share <- sample$n / n
  pass <- function(request, last, terms) {
    at <- fit_at(sample, request)
    if (is.null(at)) {
      return(NULL)
    }
    held <- working_rows(sample, with_working(at, request), request, request$tilted)
    survey <- response_survey(held)
    survey$totals <- c(n, survey$totals[-1] / share)
    source <- replace(new_source(survey, held), "tilted", !is.null(request$tilted))
    job[c("work", "request", "last")] <-
      list(work_chunk, request, last$request[names(last$request) != "tilted"])
    job$untied <- !request$tied
    source <- chunk_source(job, chunks, source, held)
    totals <- tryCatch(source$totals(terms), basisreg_error_chunk = function(error) {
      if (!inherits(error$parent, "basisreg_error_family")) stop(error)
    })
    if (is.null(totals)) {
      return(NULL)
    }
    source$weight <- totals$sums[["weight"]]
    c(totals, list(request = request, held = function() held, source = function(...) source))
  }
  list(
    n = n, intercept = sample$intercept, weights = sample$weights,
    pool = function(seen) {
      job$request <- replace(seen$request, "tilted", list(NULL))
      reduce_chunks(chunks, job, pool_chunk, skipping_empty(cpp_merge_ties), "reading")
    },
    visit = function(request, last, edf, terms) {
      request$null <- next_null(request, last, sample)
      if (!is.null(last) && !is.null(request$family$shapes)) {
        request$noise <- next_shape(request, last, sample, n, edf, function(noise, scale) {
          job$request <- replace(request, c("noise", "tilted"), list(noise, NULL))
          reduce_chunks(chunks, job, shape_chunk, add_numbers, "reading")
        })
        request$family <- link_family(request$noise)
      }
      pass(request, last, terms)
    },
    expected = function(seen, terms) {
      request <- replace(seen$request, c("observed", "tilted"), list(FALSE, NULL))
      again <- pass(request, NULL, terms)
      seen$sums[["squares"]] <- again$sums[["squares"]]
      replace(seen, c("source", "held"), again[c("source", "held")])
    },
    finish = function(fitted, state) {
      seen <- state$seen
      fitted$noise$null_deviance <- settled_null(seen$null, sample$intercept)
      fitted$noise$log_likelihood <- seen$shape[1] %||% seen$likelihood
      c(fitted, state["source"])
    }
  )
}

#' The shape for the next pass
#' @inheritParams fit_at
#' @param last (list) What the last pass saw.
#' @inheritParams chunk_visitor
#' @inheritParams step_shape
#' @param sums (function) As for `fit_shape()`, by a pass of its own.
#' @noRd
next_shape <- function(request, last, sample, n, edf, sums) {
  noise <- request$noise
  if (is.null(noise$shape)) {
    at <- fit_at(sample, request)
    if (is.null(at)) noise else fit_shape(noise, at, edf * sample$n / n)
  } else if (request$searching) {
    fit_shape(noise, NULL, edf, sums)
  } else {
    step_shape(noise, last$shape, edf)
  }
}

#' The `shape_sums()` of one chunk under its job's request
#' @inheritParams chunk_frame
#' @noRd
shape_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  at <- if (frame$n > 0) fit_at(mold(job$blueprint, frame, response = TRUE), job$request)
  if (!is.null(at)) shape_sums(job$request$noise, at)
}

# The `pool_residuals()` of one chunk under its job's request.
pool_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  rows <- if (frame$n > 0) mold(job$blueprint, frame, response = TRUE)
  if (frame$n > 0) pool_residuals(rows, fit_at(rows, job$request), job$request)
}

#' The null model's intercept for the next pass
#' @inheritParams next_shape
#' @noRd
next_null <- function(request, last, sample) {
  if (is.null(last)) {
    return(fit_null(sample, request)$intercept)
  }
  last$request$null + sample$intercept * last$null[["score"]] / last$null[["weight"]]
}

#' The rows of a chunk with the working response of its job
#' @param rows (list) From `mold()`.
#' @param job (list) With a `request`, and any `last` one.
#' @param totals (flag) Add what steers the reweighting, as `totals`?
#' @noRd
work_chunk <- function(rows, job, totals) {
  request <- job$request
  at <- fit_at(rows, request)
  if (is.null(at)) refuse_link(request$noise)
  at <- with_working(at, request)
  rows$totals <- if (totals) chunk_totals(rows, at, request, job$last)
  working_rows(rows, at, request, request$tilted)
}

#' The sums over one chunk that steer the reweighting
#' @inheritParams working_rows
#' @param last (list or `NULL`) The last request.
#' @noRd
chunk_totals <- function(rows, at, request, last) {
  family <- request$family
  shaped <- !is.null(request$noise$shape)
  before <- if (!is.null(last)) with_working(fit_at(rows, last), last)
  exact <- !shaped && !is.null(family[["dispersion"]]) && !is.null(request$point)
  list(
    sums = working_sums(at, family, before, if (shaped) deviance_at(at, last$family %||% family)),
    shape = if (shaped) shape_sums(request$noise, at),
    skew = if (can_overdisperse(family, at$weights)) pearson_skew(at, family),
    null = null_sums(rows, request, request$null),
    likelihood = if (exact) glm_likelihood(family, at, NA, rows$trials)
  )
}
