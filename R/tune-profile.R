# The scores of one term for any number of lambdas, with the rest of the model held fixed. The rest
# is factored once, and so is the term. Grids of scores, averaging and networks use this.

# A profile has no sparse block. Past this many columns, solving level by level for each lambda in
# turn is quicker.
profiled_columns <- 500

# The number of primal columns of a model, with those of its sparse block spread out.
flat_size <- function(source, terms) {
  dual <- vapply(terms, is_dual, NA, source)
  (source$block$plain %||% source$shared) + sum(vapply(terms[!dual], term_size, 0))
}

# Are a model's lambdas best scored by a profile?
suits_profile <- function(source, terms) {
  is.null(source$block) || flat_size(source, terms) <= profiled_columns || has_dual(source, terms)
}

# The exact problem with no sparse block, and an even penalty on each term's columns. Unpenalised
# columns join the plain ones. A dual term is a square root of its kernel matrix, which has the same
# scores.
ridge_problem <- function(source, terms, problem = source$reduce(terms)) {
  check_limit(
    flat_size(source, terms), "columns", "With its factors as dense columns, the model has %s",
    "Merge levels, or use no {.fn phi_net} or exact {.fn phi_gp} beside them."
  )
  for (t in seq_along(terms)) {
    if (is_dual(terms[[t]], source)) problem$z[[t]] <- kernel_root(source$kernel(terms[[t]]))
    if (is.null(terms[[t]]$penalty)) next
    weights <- rep_len(coefficient_weights(terms[[t]]), ncol(problem$z[[t]]))
    problem$x <- cbind(problem$x, problem$z[[t]][, weights == 0, drop = FALSE])
    problem$z[[t]] <- evenly_penalised(problem$z[[t]], weights)
  }
  problem
}

# A square root of a kernel matrix, to 1e-13 of its largest entry.
kernel_root <- function(kernel) {
  jitter <- 1e-13 * max(diag(kernel))
  root <- cpp_cholesky_plus_identity(kernel / jitter)
  if (is.null(root)) cpp_gram_factor(kernel, jitter)$factor else root * sqrt(jitter)
}

# The columns and penalties of all of a problem but one term.
rest_columns <- function(problem, lambda, t) {
  list(
    x = do.call(cbind, c(list(problem$x), problem$z[-t])),
    penalty = rep(c(0, lambda[-t]), c(ncol(problem$x), vapply(problem$z[-t], ncol, 0L)))
  )
}

# Factor all of a problem but one term.
factor_rest <- function(problem, lambda, t, select) {
  rest <- rest_columns(problem, lambda, t)
  y <- problem$y
  tests <- if (select == "kfold") split(seq_len(nrow(y)), problem$folds) else list(NULL)
  splits <- lapply(tests, function(test) {
    ridge <- cpp_ridge(training_part(rest$x, test), rest$penalty, training_part(y, test))
    part <- list(test = test, ridge = ridge)
    if (select == "reml") {
      return(part)
    }
    part$solution <- cpp_ridge_solution(part$ridge, ncol(rest$x))
    part$errors <- rest_errors(part$solution, test_part(rest$x, test), test_part(y, test))
    part
  })
  list(columns = if (select == "reml") -1L else ncol(rest$x), splits = splits)
}

# The rows of a matrix outside a fold.
training_part <- function(x, test) if (is.null(test)) x else x[-test, , drop = FALSE]

# The rows of a matrix inside a fold.
test_part <- function(x, test) if (is.null(test)) x else x[test, , drop = FALSE]

# The residuals and leverages of some rows under the rest of the model.
rest_errors <- function(solution, x, y) {
  list(
    x = x, residual = y - cpp_multiply(x, solution$coefficients),
    leverage = rowSums(cpp_multiply(x, solution$root)^2)
  )
}

# A criterion as a function of one term's lambda. Returns `range`, the lambdas worth trying, and
# functions of the `k`th response: `score(lambda, k)`, in units of log likelihood, and `best(k)`, a
# lambda and its score. Criteria other than `"reml"` also have `error(lambda, k)`, the mean squared
# error, with attribute `edf`.
lambda_curve <- function(rest, z, terms, t, source, select) {
  # This works on the columns, so it keeps two more digits than a Gram matrix does.
  dual <- is_dual(terms[[t]], source)
  floor <- if (dual) lambda_floor[["kernel"]] else lambda_floor[["columns"]] / 100
  rounding <- source$rounding
  if (select == "reml") {
    ridge <- rest$splits[[1]]$ridge
    profile <- cpp_profile(ridge, z, -1L)
    range <- cpp_lambda_range(profile, floor)
    return(list(
      range = range,
      score = function(lambda, k) {
        cpp_profile_reml(ridge, profile, k, lambda, source$n, rounding[[k]])
      },
      best = function(k) cpp_best_reml(ridge, profile, k, range, source$n, rounding[[k]])
    ))
  }
  profiles <- lapply(
    rest$splits, function(part) cpp_profile(part$ridge, training_part(z, part$test), rest$columns)
  )
  ranges <- vapply(profiles, cpp_lambda_range, double(2), floor)
  range <- c(min(ranges[1, ]), max(ranges[2, ]))
  sums <- if (select == "loo" && source$path != "dense") {
    streamed_sums(rest, profiles[[1]], terms, t, source)
  } else {
    parts <- Map(
      function(part, profile) row_sums(profile, part$errors, test_part(z, part$test)), rest$splits,
      profiles
    )
    function(lambda, k) Reduce(`+`, lapply(parts, function(part) part(lambda, k)))
  }
  error <- function(lambda, k) mean_errors(sums(lambda, k), source, select)
  score <- function(lambda, k) source$n / 2 * log(c(error(lambda, k)) + rounding[[k]] / source$n)
  list(
    range = range, error = error, score = score,
    best = function(k) cpp_best_lambda(function(lambda) score(lambda, k), range)
  )
}

# The mean squared error by a criterion, with attribute `edf`.
mean_errors <- function(sums, source, select) {
  left <- source$n - sums[, 2]
  structure(edf = sums[, 2], switch(select,
    loo = sums[, 3] / source$weight,
    gcv = ifelse(left > 1e-6, source$n * sums[, 1] / left^2, Inf),
    kfold = sums[, 1] / source$weight
  ))
}

# Sums over some rows, as a function of lambda and the response. The columns are the sums of squared
# residuals, leverages and squared leave-one-out residuals.
row_sums <- function(profile, errors, z) {
  rotated <- cpp_multiply(cbind(errors$x, z), cpp_profile_rotation(profile))
  function(lambda, k) {
    cpp_profile_sums(profile, k, lambda, rotated, errors$residual[, k], errors$leverage)
  }
}

# As `row_sums()`, for the data's own rows where the problem has only stand-ins.
streamed_sums <- function(rest, profile, terms, t, source) {
  function(lambda, k) {
    size <- 4 * sum(source$block$plain, vapply(terms, term_size, 0))
    Reduce(`+`, map_blocks(source$rows, size, function(rows) {
      block <- ridge_problem(source, terms, dense_problem(rows, source, terms))
      x <- do.call(cbind, c(list(block$x), block$z[-t]))
      row_sums(profile, rest_errors(rest$splits[[1]]$solution, x, block$y), block$z[[t]])(lambda, k)
    }))
  }
}
