# Scores of one term as a function of its lambda, with the rest of the model held fixed. The rest is
# factored once, and the term once per shape.

#' Factor all of a problem but one term
#' @param problem (list) From a source.
#' @param lambda (double matrix) One row per term, one column per response.
#' @param t (number) The term to leave out.
#' @param select (string) The criterion.
#' @return Groups of responses that share a factorisation. Each has `splits`: one, or one per fold.
#' @noRd
factor_rest <- function(problem, lambda, t, select) {
  responses <- seq_len(ncol(lambda))
  lapply(if (nrow(lambda) == 1) list(responses) else responses, function(responses) {
    rest <- join_columns(problem$x, problem$z[-t], lambda[-t, responses[[1]]])
    y <- problem$y[, responses, drop = FALSE]
    tests <- if (select == "kfold") split(seq_len(nrow(y)), problem$folds) else list(NULL)
    splits <- lapply(tests, function(test) {
      part <- list(test = test, ridge = cpp_ridge(but(rest$x, test), rest$penalty, but(y, test)))
      if (select == "reml") {
        return(part)
      }
      part$solution <- cpp_ridge_solution(part$ridge, ncol(rest$x))
      part$judged <- judge_rest(part$solution, only(rest$x, test), only(y, test))
      part
    })
    list(
      responses = responses, columns = if (select == "reml") -1L else ncol(rest$x), splits = splits
    )
  })
}

#' The rows of a matrix outside a fold
#' @param x (matrix) Any.
#' @param test (integer or `NULL`) The fold's rows; `NULL` where all rows both train and test.
#' @noRd
but <- function(x, test) if (is.null(test)) x else x[-test, , drop = FALSE]

#' The rows of a matrix inside a fold
#' @param x (matrix) Any.
#' @param test (integer or `NULL`) The fold's rows; `NULL` where all rows both train and test.
#' @noRd
only <- function(x, test) if (is.null(test)) x else x[test, , drop = FALSE]

#' The residuals and leverages of some rows under the rest of the model
#' @param solution (list) From `cpp_ridge_solution()`.
#' @param x,y (double matrix) The rows.
#' @noRd
judge_rest <- function(solution, x, y) {
  list(
    x = x, residual = y - cpp_multiply(x, solution$coefficients),
    leverage = rowSums(cpp_multiply(x, solution$root)^2)
  )
}

#' A criterion as a function of one term's lambda
#' @param group (list) One group from `factor_rest()`.
#' @param z (double matrix) The term's columns in the problem.
#' @param terms (list) All terms.
#' @param t (number) The term.
#' @param source (list) A source.
#' @param select (string) The criterion.
#' @return `range`, the lambdas worth trying, and functions of the `k`th response in the group:
#'   `score(lambda, k)`, in units of log likelihood, and `best(k)`, a lambda and its score. Criteria
#'   other than `"reml"` also have `error(lambda, k)`, the mean squared error, with attribute `edf`.
#' @noRd
lambda_curve <- function(group, z, terms, t, source, select) {
  floor <- lambda_floor[[1 + is_dual(terms[[t]], source)]]
  noise <- source$noise[group$responses]
  if (select == "reml") {
    ridge <- group$splits[[1]]$ridge
    profile <- cpp_profile(ridge, z, -1L)
    range <- cpp_lambda_range(profile, floor)
    return(list(
      range = range,
      score = function(lambda, k) cpp_profile_reml(ridge, profile, k, lambda, source$n, noise[[k]]),
      best = function(k) cpp_best_reml(ridge, profile, k, range, source$n, noise[[k]])
    ))
  }
  profiles <- lapply(
    group$splits, function(part) cpp_profile(part$ridge, but(z, part$test), group$columns)
  )
  ranges <- vapply(profiles, cpp_lambda_range, double(2), floor)
  range <- c(min(ranges[1, ]), max(ranges[2, ]))
  sums <- if (select == "loo" && source$path != "dense") {
    streamed_sums(group, profiles[[1]], terms, t, source)
  } else {
    parts <- Map(
      function(part, profile) row_sums(profile, part$judged, only(z, part$test)), group$splits,
      profiles
    )
    function(lambda, k) Reduce(`+`, lapply(parts, function(part) part(lambda, k)))
  }
  error <- function(lambda, k) mean_errors(sums(lambda, k), source, select)
  guarded <- select == "gcv" && !inherits(terms[[t]], "phi_linear")
  rest <- if (guarded) lapply(seq_along(noise), function(k) sums(range[[2]], k))
  score <- function(lambda, k) {
    found <- sums(lambda, k)
    score <- source$n / 2 * log(c(mean_errors(found, source, select)) + noise[[k]] / source$n)
    if (guarded) replace(score, interpolates_noise(found, rest[[k]], source$n), Inf) else score
  }
  list(
    range = range, error = error, score = score,
    best = function(k) cpp_best_lambda(function(lambda) score(lambda, k), range)
  )
}

#' The mean squared error by a criterion, with attribute `edf`
#' @param sums (double matrix) From a function that `row_sums()` made: a row per lambda.
#' @inheritParams lambda_curve
#' @noRd
mean_errors <- function(sums, source, select) {
  left <- source$n - sums[, 2]
  structure(edf = sums[, 2], switch(select,
    loo = sums[, 3] / source$weight,
    gcv = ifelse(left > 1e-6, source$n * sums[, 1] / left^2, Inf),
    kfold = sums[, 1] / source$weight
  ))
}

#' Which fits nearly interpolate, though left-out rows show that there is noise?
#'
#' GCV then rests on a few residuals, and some width always makes those tiny.
#' @inheritParams mean_errors
#' @param rest (double) The same sums for the rest of the model.
#' @param n (number) The number of rows.
#' @noRd
interpolates_noise <- function(sums, rest, n) {
  free <- n - rest[[2]]
  n - sums[, 2] < min(free / 2, max(5, free / 4)) & !(sums[, 3] < 1e-3 * rest[[1]])
}

#' Sums over some rows, as a function of lambda and the response
#'
#' The columns are the sums of squared residuals, leverages and squared leave-one-out residuals.
#' @param profile (external pointer) From `cpp_profile()`.
#' @param judged (list) From `judge_rest()`.
#' @param z (double matrix) The term's columns at those rows.
#' @noRd
row_sums <- function(profile, judged, z) {
  rotated <- cpp_multiply(cbind(judged$x, z), cpp_profile_rotation(profile))
  function(lambda, k) {
    cpp_profile_sums(profile, k, lambda, rotated, judged$residual[, k], judged$leverage)
  }
}

#' As `row_sums()`, for the data's own rows where the problem has only stand-ins
#' @param group (list) One group from `factor_rest()`.
#' @param profile (external pointer) From `cpp_profile()`.
#' @param terms (list) All terms.
#' @param t (number) The term.
#' @param source (list) A source with rows.
#' @noRd
streamed_sums <- function(group, profile, terms, t, source) {
  function(lambda, k) {
    Reduce(`+`, map_blocks(source$rows, 4 * sum(vapply(terms, term_size, 0)), function(rows) {
      block <- dense_problem(rows, source, terms)
      x <- do.call(cbind, c(list(block$x), block$z[-t]))
      judged <- judge_rest(group$splits[[1]]$solution, x, block$y[, group$responses, drop = FALSE])
      row_sums(profile, judged, block$z[[t]])(lambda, k)
    }))
  }
}

#' A function that scores shapes of one term, each at its best lambda
#' @param state (list) The search so far: `terms` and `lambda`.
#' @param t (number) The term.
#' @param source (list) A source.
#' @param control (list) From `fit_control()`.
#' @return A function of a term. It gives `term`, `lambda`, `score`, the first `curve`, and any
#'   `headroom` of the problem.
#' @noRd
shape_scorer <- function(state, t, source, control) {
  terms <- state$terms
  select <- control$select
  fixed <- control$lambda[[t]]
  groups <- NULL
  function(term) {
    tick(term$label)
    terms[[t]] <- term
    problem <- source$reduce(terms)
    if (is.null(groups) || source$path != "dense") {
      groups <<- rev(factor_rest(problem, state$lambda, t, select))
    }
    result <- list(term = term, lambda = state$lambda[t, ], score = 0)
    for (group in groups) {
      curve <- lambda_curve(group, problem$z[[t]], terms, t, source, select)
      for (k in seq_along(group$responses)) {
        best <- if (is.na(fixed)) curve$best(k) else c(fixed, fixed_score(curve, fixed, k))
        result$lambda[[group$responses[[k]]]] <- best[[1]]
        result$score <- result$score + best[[2]]
      }
    }
    crowded <- identical(fixed, 0) && ncol(problem$x) + term_size(term) >= source$n
    if (crowded || is.na(result$score)) result$score <- Inf
    result$curve <- curve
    result$headroom <- problem$headroom
    result
  }
}

#' The score at a given lambda, with zero taken as a limit
#' @param curve (list) From `lambda_curve()`.
#' @param lambda (number) The lambda.
#' @param k (number) The response.
#' @noRd
fixed_score <- function(curve, lambda, k) {
  curve$score(if (lambda > 0) lambda else 1e-4 * curve$range[[1]], k)
}

#' A function that scores widths of a grid of one input, or `NULL` if `shape_scorer()` must
#'
#' On few rows nearly all of that function's time goes on generality. This one gives the same score
#' for the commonest search: one response, by marginal likelihood, with lambda open.
#' @inheritParams shape_scorer
#' @return A function of a width. It gives `width` and `score`, or `NULL` for a large grid.
#' @noRd
width_scorer <- function(state, t, source, control) {
  term <- state$terms[[t]]
  grid <- unclass(term)
  usual <- all(
    source$path == "dense", control$select == "reml", is.na(control$lambda[[t]]),
    ncol(state$lambda) == 1, inherits(term, "phi_grid"), length(grid$axes) == 1, is.null(grid$by)
  )
  if (!usual) {
    return(NULL)
  }
  rows <- source$rows
  offset <- term_input(grid, rows) - grid$origin
  ridge <- factor_rest(source$reduce(state$terms), state$lambda, t, "reml")[[1]]$splits[[1]]$ridge
  most <- min(source$primal_columns, limits$searched_columns)
  function(width) {
    tick(grid$label)
    grid$width <- width
    count <- grid_counts(grid)
    if (count <= most) {
      grid$axes <- list(grid_axis(1, grid, count, TRUE))
      profile <- cpp_profile(ridge, weigh(grid_margin(grid, 1, offset), rows), -1L)
      range <- cpp_lambda_range(profile, lambda_floor[["columns"]])
      best <- cpp_best_reml(ridge, profile, 1, range, source$n, source$noise)
      list(width = width, score = best[[2]])
    }
  }
}
