# A posterior is the solution for one response at one set of settings:
#   terms, lambda    the settings
#   coefficients     of the plain columns, then of each term; `owner` gives the term of each, or 0
#   penalty          on each coefficient
#   aliased          which of them could not be estimated (they are 0)
#   primal, root     which of them are not in a dual term; their covariance is sigma^2 root root'
#   block            `NULL`, or what a sparse block adds to that: see solve_levels()
#   dual             `NULL`, or what the dual terms need: see dual_posterior()
#   field            `NULL`, or what a sparse process needs: see fit-krige.R
#   sigma, rss, edf (the plain columns', then each term's), reml, unpenalised
#   known            `TRUE` if sigma was not estimated

#' Refuse a model that is too large, or that least squares cannot determine
#' @param source (list) A source.
#' @param terms (list) Terms with all their settings.
#' @noRd
check_model_size <- function(source, terms) {
  dual <- free <- FALSE
  shared <- local <- compact <- 0
  for (term in terms) {
    free <- free || term$unpenalised
    compact <- compact + compact_size(term)
    if (is_dual(term, source)) {
      dual <- TRUE
    } else if (term$local) {
      local <- local + term_size(term)
    } else {
      shared <- shared + term_size(term)
    }
  }
  if (free) check_determined(source, terms)
  # Beside a kernel matrix, nothing is sparse.
  shared <- shared + if (dual) plain_count(source) + local else source$shared
  remedy <- "Use a larger {.arg width}, fewer inputs or levels, or a smaller {.arg rank}."
  check_limit(shared, "columns", "The model has %s columns", remedy)
  if (dual) {
    check_kernel_size(source, remedy)
  } else if (!is.null(source$block)) {
    own <- nrow(source$block$index) + local / source$block$levels
    check_limit(own, "columns", "Each level of {.var {source$block$key}} has %s columns", remedy)
    check_block_size(own, shared, source$block$levels)
  }
  if (source$path == "dense") check_matrix_size(source$n, compact, remedy)
}

#' Refuse a kernel matrix that a source cannot have
#' @param source (list) A source.
#' @param remedy (string) What to do instead.
#' @noRd
check_kernel_size <- function(source, remedy) {
  if (!is.null(source$rows$field)) {
    fail("limit", "Beside a sparse process, no term may have more columns than rows.", i = remedy)
  }
  check_limit(source$n, "kernel", "The model needs a kernel matrix of %s rows", remedy)
}

#' The number of plain columns, those of a sparse block included
#' @param source (list) A source.
#' @noRd
plain_count <- function(source) source$block$plain %||% source$shared

#' Refuse more unpenalised columns than rows
#' @inheritParams check_model_size
#' @noRd
check_determined <- function(source, terms) {
  free <- terms[vapply(terms, `[[`, NA, "unpenalised")]
  count <- plain_count(source) + sum(vapply(free, term_size, 0))
  for (term in free) {
    if (has_trait(term, "process") || count > source$n) {
      size <- if (has_trait(term, "process")) "infinitely many" else big(count)
      fail(
        "underdetermined",
        "With {.code lambda = 0}, {.code {term$label}} cannot be determined.",
        x = "There are M = {size} basis functions for n = {big(source$n)} rows.",
        i = "Use a penalty: give a positive {.arg lambda}, or leave it to be chosen."
      )
    }
  }
}

# Up to this many columns, a sparse block saves nothing.
dense_columns <- 128

#' Solve for each response
#' @param source (list) A source.
#' @param terms (list) Terms with all their settings.
#' @param lambda (double matrix) One row per term, one column per response.
#' @param responses (integer) Which responses.
#' @return A list of posteriors.
#' @noRd
solve_model <- function(source, terms, lambda, responses = seq_len(dim(lambda)[[2]])) {
  dual <- rep(FALSE, length(terms))
  for (t in seq_along(terms)) dual[[t]] <- is_dual(terms[[t]], source)
  if (any(dual)) {
    return(lapply(responses, function(r) dual_posterior(source, terms, lambda[, r], dual, r)))
  }
  problem <- source$reduce(terms)
  if (!is.null(problem$level)) {
    posteriors <- sparse_posteriors(problem, source, terms, lambda, responses)
    if (!is.null(posteriors)) {
      return(posteriors)
    }
    problem <- flatten_problem(problem, terms)
  }
  joined <- join_columns(problem, terms, lambda[, 1])
  y <- problem$y
  if (length(responses) > 1) {
    shared <- triangle(cbind(joined$x, y))
    y <- shared[, ncol(joined$x) + seq_len(ncol(y)), drop = FALSE]
    joined$x <- shared[, seq_len(ncol(joined$x)), drop = FALSE]
  }
  refinable <- all(source$path == "dense", lambda == 0, !is_correlated(source$rows), !source$zeroed)
  posteriors <- list()
  for (r in responses) {
    if (r > 1) joined$penalty[joined$owner > 0] <- column_penalties(terms, lambda[, r])
    solved <- solve_primal(joined, y[, r])
    posterior <- new_posterior(solved, joined, source, terms, lambda[, r], r)
    if (!is.null(source$rows$field)) posterior <- with_field(posterior, solved, joined$x, source)
    if (refinable) posterior <- refine_posterior(posterior, source, r)
    posteriors <- c(posteriors, list(posterior))
  }
  posteriors
}

#' Solve for each response, with the sparse block eliminated
#' @param problem (list) With a sparse block.
#' @inheritParams solve_model
#' @return A list of posteriors, or `NULL` if dense columns serve better.
#' @noRd
sparse_posteriors <- function(problem, source, terms, lambda, responses) {
  size <- problem$block$plain + sum(vapply(terms, term_size, 0))
  local <- !is.null(problem$local) || any(vapply(terms, `[[`, NA, "local"))
  if (size <= dense_columns || !local) {
    return(NULL)
  }
  posteriors <- lapply(responses, function(r) {
    joined <- join_columns(problem, terms, lambda[, r])
    new_posterior(solve_levels(joined, problem$y[, r]), joined, source, terms, lambda[, r], r)
  })
  # Of collinear columns lm() keeps the earliest, where elimination keeps the block's.
  reordered <- any(posteriors[[1]]$aliased[posteriors[[1]]$block$shared]) && !source$zeroed
  if (!reordered || size > limits$columns || size * nrow(problem$y) > limits$numbers) posteriors
}

#' A posterior in the units of the response
#' @param solved (list) From `solve_primal()` or `solve_dual()`.
#' @param joined (list) From `join_columns()`.
#' @param source (list) A source.
#' @param terms (list) Terms with all their settings.
#' @param lambda (double) One per term.
#' @param r (number) The response.
#' @param dual_edf (double) The degrees of freedom of each term that is dual.
#' @noRd
new_posterior <- function(solved, joined, source, terms, lambda, r, dual_edf = 0) {
  scale <- source$scale[[r]]
  coefficients <- c(solved$coefficients) * scale
  if (source$intercept) coefficients[[1]] <- coefficients[[1]] + source$shift[[r]]
  kept <- rep(FALSE, length(coefficients))
  kept[solved$kept] <- TRUE
  edf <- column_edf(solved, joined, length(terms)) + dual_edf
  edf[edf < 0] <- 0
  posterior <- list(
    terms = terms, lambda = lambda, coefficients = coefficients, owner = joined$owner,
    penalty = joined$penalty, aliased = !kept, primal = seq_along(coefficients), root = solved$root,
    block = solved$block, edf = c(sum(kept[joined$owner == 0]), edf),
    reml = marginal_score(solved, source, r) + likelihood_units(solved, source, r),
    unpenalised = solved$unpenalised
  )
  with_rss(posterior, sum(solved$residual^2), source, r)
}

#' Set a posterior's residual sum of squares, and the estimate of sigma that follows
#' @param posterior (list) A posterior.
#' @param rss (number) In the units of the problem.
#' @param source (list) A source.
#' @param r (number) The response.
#' @noRd
with_rss <- function(posterior, rss, source, r) {
  left <- source$n - sum(posterior$edf)
  posterior$rss <- rss * source$scale[[r]] * source$scale[[r]]
  posterior$sigma <- if (left > 0) sqrt(rss / left) * source$scale[[r]] else NaN
  if (!is.null(source$variance)) posterior[c("sigma", "known")] <- list(sqrt(source$variance), TRUE)
  posterior
}

#' Solve with some terms in dual form
#'
#' `dual` holds which `terms` those are, the training `rows`, the covariance's factor `lower`, the
#' `whitened` primal columns, and at each row the weighted `residual` and `complement`, one less the
#' leverage. These two come from the solver, since near interpolation subtraction would lose them.
#' @param source (list) A dense source.
#' @param terms (list) Terms with all their settings.
#' @param lambda (double) One per term.
#' @param dual (logical) Which terms are dual.
#' @param r (number) The response.
#' @noRd
dual_posterior <- function(source, terms, lambda, dual, r) {
  primal_terms <- terms
  for (t in which(dual)) primal_terms[[t]][c("size", "local")] <- list(0, FALSE)
  problem <- flatten_problem(source$reduce(terms), primal_terms)
  joined <- join_columns(problem, primal_terms, lambda)
  solved <- solve_dual(joined, problem$y[, r], total_kernel(terms[dual], lambda[dual], source))
  if (is.null(solved)) {
    label <- terms[dual][[1]]$label
    fail(
      "underdetermined",
      "{.arg lambda} = {min(lambda[dual])} is lost in rounding beside {.code {label}}.",
      i = "Give a larger {.arg lambda}, or leave it to be chosen."
    )
  }
  # The trace is exact, and shares of it may have lost digits.
  left <- source$n - sum(solved$complement) - sum(joined$owner[solved$kept] == 0) -
    sum(column_edf(solved, joined, length(terms)))
  edf <- dual * left
  if (sum(dual) > 1) {
    projection <- cpp_dual_projection(solved$lower, cpp_multiply(solved$whitened, solved$root))
    for (t in which(dual)) edf[[t]] <- sum(projection * source$kernel(terms[[t]])) / lambda[[t]]
    if (sum(edf) > 1) edf <- edf * left / sum(edf)
  }
  posterior <- new_posterior(solved, joined, source, terms, lambda, r, edf)

  residual <- c(solved$residual) * source$scale[[r]]
  owner <- rep.int(0:length(terms), c(ncol(problem$x), vapply(terms, term_size, 0)))
  primal <- which(!c(FALSE, dual)[owner + 1])
  coefficients <- replace(double(length(owner)), primal, posterior$coefficients)
  weighted <- weigh_back(residual, source$rows)
  for (t in which(dual)) {
    coefficients[owner == t] <- term_cross(terms[[t]], source$rows, weighted) / lambda[[t]]
  }
  posterior[c("coefficients", "owner", "primal", "aliased")] <-
    list(coefficients, owner, primal, replace(logical(length(owner)), primal, posterior$aliased))
  posterior$penalty <- c(double(ncol(problem$x)), column_penalties(terms, lambda))
  rows <- source$rows[c("n", "inputs", "by", "weights")]
  rows$multipliers <- source$rows$multipliers
  rows$serial <- source$rows$serial
  rows$inputs[!dual] <- list(NULL)
  posterior$dual <- list(
    terms = dual, rows = rows, lower = solved$lower, whitened = solved$whitened,
    residual = residual, complement = solved$complement
  )
  posterior
}
