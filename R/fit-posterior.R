# Evaluating a model. A model holds the search's final state and, for each response, its `best`
# posterior. With select = "bayes" it also holds a `mixture`: posteriors with a `weight` each.

#' The posteriors that make up the predictions of one response
#' @param model (list) From `fit_model()`.
#' @param r (number) The response.
#' @noRd
components <- function(model, r) model$mixture[[r]] %||% list(c(model$best[[r]], list(weight = 1)))

#' What a posterior needs to know of some rows
#' @param posterior (list) A posterior.
#' @param rows (list) From `mold()`.
#' @param spread (flag) Will variances be needed?
#' @param joint (flag) And covariances?
#' @param only (integer) The terms to include. The others count as zero.
#' @return `design`, the columns; `kernels`, the weighted covariances of exact Gaussian processes
#'   with the training rows; `cross`, the same for all dual terms; and `prior`, the prior variance
#'   or covariance that is in no primal column. The last three are in units of sigma^2.
#' @noRd
posterior_features <- function(posterior, rows, spread, joint = FALSE,
                               only = seq_along(posterior$terms)) {
  out <- list(prior = 0)
  z <- lapply(seq_along(posterior$terms), function(t) {
    if (t %in% only) {
      term_columns(posterior$terms[[t]], rows)
    } else {
      matrix(0, rows$n, sum(posterior$owner == t))
    }
  })
  for (term in posterior$terms[only]) {
    lambda <- posterior$lambda[[term$id]]
    dual <- isTRUE(posterior$dual$terms[term$id])
    if (dual && (spread || is_exact_gp(term))) {
      cross <- t(weigh(term_kernel(term, posterior$dual$rows, rows), posterior$dual$rows)) / lambda
      out$cross <- (out$cross %||% 0) + cross
      if (is_exact_gp(term)) out$kernels <- (out$kernels %||% 0) + cross
    }
    if (spread && lambda > 0) {
      out$prior <- out$prior + extra_prior(term, rows, z[[term$id]], dual, joint) / lambda
    }
  }
  out$design <- do.call(cbind, c(list(plain_columns(rows)), z))
  out
}

#' The prior variance, times lambda, that a term has outside the primal columns
#' @param term (`phi`) With all its settings.
#' @param rows (list) From `mold()`.
#' @param columns (double matrix) The term's columns at those rows.
#' @param dual (flag) Is the term dual?
#' @param joint (flag) The whole covariance matrix, or its diagonal?
#' @noRd
extra_prior <- function(term, rows, columns, dual, joint) {
  x <- term_input(term, rows)
  prior <- phi_remainder(term, x, if (is.null(term$by)) columns else phi_evaluate(term, x), joint)
  if (joint && !is.null(prior)) prior <- same_level(prior, term, rows, rows)
  (prior %||% 0) + if (!dual) 0 else if (joint) cpp_outer_gram(columns) else rowSums(columns^2)
}

#' The posterior mean at rows with the given features
#' @param posterior (list) A posterior.
#' @param features (list) From `posterior_features()`.
#' @noRd
posterior_mean <- function(posterior, features) {
  mean <- c(cpp_multiply(features$design, posterior$coefficients))
  if (is.null(features$kernels)) {
    return(mean)
  }
  mean + c(cpp_multiply(features$kernels, posterior$dual$residual))
}

#' Factors of the posterior covariance, which is sigma^2 (plus plus' - minus minus' + prior)
#' @param posterior (list) A posterior.
#' @param design (double matrix) The primal columns.
#' @param cross (double matrix or `NULL`) From `posterior_features()`.
#' @noRd
posterior_factors <- function(posterior, design, cross) {
  minus <- matrix(0, nrow(design), 0)
  if (!is.null(cross)) {
    minus <- cpp_solve_rows(cross, posterior$dual$lower)
    design <- design - cpp_multiply(minus, posterior$dual$whitened)
  }
  list(plus = cpp_multiply(design, posterior$root), minus = minus)
}

#' The posterior variance, or covariance, in units of sigma^2
#' @param posterior (list) A posterior.
#' @param features (list) From `posterior_features()`.
#' @param joint (flag) The whole matrix, or its diagonal?
#' @noRd
posterior_variance <- function(posterior, features, joint = FALSE) {
  design <- features$design
  if (!is.null(posterior$dual)) design <- design[, posterior$primal, drop = FALSE]
  factors <- posterior_factors(posterior, design, features$cross)
  if (joint) {
    return(cpp_outer_gram(factors$plus) + (features$prior - cpp_outer_gram(factors$minus)))
  }
  rowSums(factors$plus^2) + pmax(features$prior - rowSums(factors$minus^2), 0)
}

#' The mean and standard error of a weighted set of posteriors
#' @param mixture (list) From `components()`.
#' @param rows (list) From `mold()`.
#' @param se (flag) Are standard errors needed?
#' @param features (function) Gives the features of a posterior at a block of rows.
#' @return `mean`, and `se` if asked for.
#' @noRd
evaluate_blocks <- function(mixture, rows, se,
                            features = function(...) posterior_features(..., spread = se)) {
  size <- max(
    vapply(mixture, function(part) length(part$coefficients) + 2 * (part$dual$rows$n %||% 0), 0)
  )
  blocks <- map_blocks(rows, 4 * size, function(rows) {
    parts <- lapply(mixture, function(posterior) {
      at <- features(posterior, rows)
      list(
        mean = posterior_mean(posterior, at),
        se = if (se) posterior$sigma * sqrt(posterior_variance(posterior, at))
      )
    })
    mix(parts, vapply(mixture, `[[`, 0, "weight"))
  })
  list(mean = unlist(lapply(blocks, `[[`, "mean")), se = unlist(lapply(blocks, `[[`, "se")))
}

#' The mean and standard error of a mixture
#' @param parts (list) Each with `mean`, and `se` or `NULL`.
#' @param weights (double) They sum to 1.
#' @noRd
mix <- function(parts, weights) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  average <- function(value) Reduce(`+`, Map(`*`, lapply(parts, value), weights))
  mean <- average(function(part) part$mean)
  list(
    mean = mean,
    se = if (!is.null(parts[[1]]$se)) sqrt(average(function(part) part$se^2 + (part$mean - mean)^2))
  )
}

#' The residuals and leverages of the training rows
#' @param posterior (list) A posterior.
#' @param rows (list) From `mold()`: those that it was fitted to, with their weights.
#' @param r (number) The response.
#' @return `residual`, and `slack`: one less the leverage.
#' @noRd
training_errors <- function(posterior, rows, r) {
  weights <- rows$weights %||% 1
  if (!is.null(posterior$dual) && !any(vapply(posterior$terms, is_truncated, NA))) {
    return(list(residual = posterior$dual$residual / sqrt(weights), slack = posterior$dual$slack))
  }
  # What a truncated Gaussian process dropped is in the standard errors, but not in the hat matrix.
  unit <- list(replace(posterior, c("sigma", "weight"), 1))
  at <- if (any(vapply(posterior$terms, is_truncated, NA))) {
    evaluate_blocks(unit, rows, TRUE, function(posterior, rows) {
      features <- posterior_features(
        posterior, rows, TRUE, only = which(posterior$dual$terms %||% FALSE)
      )
      features$design <- design_matrix(posterior$terms, rows)
      features
    })
  } else {
    evaluate_model(unit, rows, TRUE)
  }
  list(residual = response_column(rows, r) - at$mean, slack = pmax(1 - weights * at$se^2, 0))
}

#' Is a term a Gaussian process with a finite basis?
#' @param term (`phi`) Any term.
#' @noRd
is_truncated <- function(term) !is.null(term$pivots)

#' One response of molded rows
#' @param rows (list) From `mold()`.
#' @param r (number) Which.
#' @noRd
response_column <- function(rows, r) as.vector(if (is.matrix(rows$y)) rows$y[, r] else rows$y)
