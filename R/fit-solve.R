# A posterior is the solution for one response at one set of settings:
#   terms, lambda    the settings
#   coefficients     of the plain columns, then of each term; `owner` gives the term of each, or 0
#   penalty          on each coefficient
#   aliased          which of them could not be estimated (they are 0)
#   primal, root     which of them are not in a dual term; their covariance is sigma^2 root root'
#   sparse           `NULL`, or what the levels of its groups add to that: see fit-factor.R
#   dual             `NULL`, or what the dual terms need: see dual_posterior()
#   field            `NULL`, or what a sparse process needs: see fit-krige.R
#   sigma, rss, edf (the plain columns', then each term's), reml, unpenalised
#   known            `TRUE` if sigma was not estimated

# Refuse a model that is too large, or that least squares cannot determine.
check_model_size <- function(source, terms) {
  dual <- FALSE
  shared <- local <- levels <- 0
  for (term in terms) {
    if (is_dual(term, source)) {
      dual <- TRUE
    } else if (is_grouped(term)) {
      local <- local + term_size(term)
      levels <- max(levels, term_group(term)$levels)
    } else {
      shared <- shared + term$size
    }
  }
  if (any(vapply(terms, `[[`, NA, "unpenalised"))) check_determined(source, terms)
  # Beside a kernel matrix or a field, nothing is sparse.
  flat <- dual || !is.null(source$rows$field)
  shared <- shared + if (flat) plain_count(source) + local else source$shared
  remedy <- "Use a larger {.arg width}, fewer inputs or levels, or a smaller {.arg rank}."
  check_limit(shared, "columns", "The model has %s columns", remedy)
  if (dual) check_kernel_size(source, remedy)
  if (is_cox(source$noise)) {
    check_limit(
      shared + local, "coupled", "The Cox model has %s columns",
      "Use fewer levels, or {.fn strata}."
    )
  }
  levels <- max(levels, source$block$levels)
  if (all(!flat, levels > 0)) {
    own <- (local + length(source$block$index)) / levels
    check_limit(own, "columns", "Each level of a factor has %s columns", remedy)
    check_block_size(own, shared, levels)
  }
  if (source$path == "dense") check_matrix_size(source$n, shared + local / max(levels, 1), remedy)
}

# Refuse a kernel matrix that a source cannot have.
check_kernel_size <- function(source, remedy) {
  if (!is.null(source$rows$field)) {
    fail("limit", "Beside a sparse process, no term may have more columns than rows.", i = remedy)
  }
  check_limit(source$n, "kernel", "The model needs a kernel matrix of %s rows", remedy)
}

# The number of plain columns, those of a sparse block included.
plain_count <- function(source) source$block$plain %||% source$shared

# Refuse more unpenalised columns than rows.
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

# Up to this many columns, a sparse factor saves nothing.
dense_columns <- 128

has_dual <- function(source, terms) {
  source$path == "dense" && any(vapply(terms, is_dual, NA, source))
}

# Is a model solved by the engine's sparse factor, and not by QR or through a kernel matrix?
is_factored <- function(source, terms) {
  if (has_dual(source, terms) || !is.null(source$rows$field)) {
    return(FALSE)
  }
  large <- !is.null(source$block) && flat_size(source, terms) > dense_columns
  suited <- large || any(vapply(terms, is_sparse, NA))
  is_linked(source) || isTRUE(held_rows(source)$factored) ||
    (suited && (source$path == "dense" || is.null(source$counts(terms))))
}

# Would QR form at every row the many columns of a grid, most of which the engine can skip?
is_banded <- function(source, terms) {
  size <- 0
  for (term in terms) if (is_lattice(term)) size <- max(size, term_size(term))
  held <- !source$zeroed && !is.null(source$rows) && is.null(source$rows$field)
  size >= normal_columns && held && !has_dual(source, terms) &&
    (source$path == "dense" || is.null(source$counts(terms)))
}

skips_columns <- function(source, terms) is_factored(source, terms) || is_banded(source, terms)

is_lattice <- function(term) has_trait(term, "lattice") && !term$unpenalised

# The block of a lattice at its widths, or `NULL` for another term.
lattice_block <- function(term, rows) {
  if (!is_lattice(term)) {
    return(NULL)
  }
  block <- phi_native(term$basis, term_input(term, rows), TRUE)
  width <- term_width(term)
  block[c("x", "span")] <- list(cpp_standardise(block$x, 0 * width, width), block$span / width)
  c(block, list(settled = TRUE, term = term$id, multiplier = rows$multipliers[[term$id]]))
}

# Normal equations lose digits as the variance inflation factors grow. Past the first number, QR
# takes over if it costs no more operations than the second.
factor_limits <- c(inflation = 1e8, operations = 2e10)

# The posterior of each of some responses, given a column of `lambda` for each of them all.
solve_model <- function(source, terms, lambda, responses = seq_len(dim(lambda)[[2]]), task = NULL) {
  dual <- vapply(terms, is_dual, NA, source)
  if (any(dual)) {
    return(lapply(responses, function(r) dual_posterior(source, terms, lambda[, r], dual, r)))
  }
  posteriors <- if (skips_columns(source, terms)) {
    factored_posteriors(source, terms, lambda, responses, task)
  }
  posteriors %||% dense_posteriors(source, terms, lambda, responses)
}

# The same at the settings of a search. Under a family, `finish` makes the mode a result.
solve_state <- function(source, state, ...) {
  centred <- any(vapply(state$terms, has_prior_mean, NA))
  (if (centred) solve_about_means else solve_zero_mean)(source, state, ...)
}

solve_zero_mean <- function(source, state, control, responses = seq_len(ncol(state$lambda)),
                            finish = NULL) {
  shaped <- shaped_source(source, state$shape)
  task <- c(finish, list(
    finish = !is.null(finish), variance = state$dispersion, expected = control$select != "reml",
    values = any(with_trait(state$terms, "spline"))
  ))
  if (!is_linked(source) || is_factored(source, state$terms)) {
    return(solve_model(shaped, state$terms, state$lambda, responses, task))
  }
  # A kernel matrix is solved on the working problem at the mode.
  state <- with_shapes_held(state, function(state) {
    run_search(source, state, replace(control, "select", "reml"), "mode")
  })
  working <- working_source(source, state, control)
  posterior <- solve_model(working, state$terms, state$lambda)[[1]]
  bounded <- source$memory$expansion$edged
  posterior$ended <- list(converged = TRUE, bounded = bounded, separated = FALSE)
  list(if (is.null(finish)) replace(posterior, "reml", state$score) else posterior)
}

# By QR, on the exact problem.
dense_posteriors <- function(source, terms, lambda, responses) {
  problem <- source$reduce(terms)
  joined <- join_columns(problem, terms, lambda[, 1])
  y <- problem$y
  if (length(responses) > 1) {
    shared <- triangle(cbind(joined$x, y))
    y <- shared[, ncol(joined$x) + seq_len(ncol(y)), drop = FALSE]
    joined$x <- shared[, seq_len(ncol(joined$x)), drop = FALSE]
  }
  refinable <- all(source$path == "dense", lambda == 0, !is_correlated(source$rows), !source$zeroed)
  lapply(responses, function(r) {
    if (r > 1) joined$penalty[joined$owner > 0] <- column_penalties(terms, lambda[, r])
    solved <- solve_primal(joined, y[, r])
    solved$edf <- column_edf(solved, joined, length(terms))
    posterior <- new_posterior(solved, joined, source, terms, lambda[, r], r)
    if (!is.null(source$rows$field)) posterior <- with_field(posterior, solved, joined$x, source)
    if (refinable) refine_posterior(posterior, source, r) else posterior
  })
}

# What the engine finds of a source's rows at settled terms, with the `plan` that it had.
solve_rows <- function(source, terms, lambda, responses, task = NULL) {
  plan <- c(row_plan(source, terms), settled = TRUE)
  rows <- held_rows(source)
  banded <- !is_linked(source) && is_banded(source, terms)
  design <- row_design(rows, plan, function(term) {
    block <- (if (banded) lattice_block(term, rows)) %||% settled_block(term, rows)
    list(c(block, excluded = term$id %in% source$dropped))
  })
  design$place <- if (banded) row_places(list(terms = terms), rows)
  design$expected <- is_linked(source) && isTRUE(task$expected)
  problem <- list(
    n = source$n, weight = source$weight, rounding = source$rounding,
    variance = task$variance %||% 1, rows = resume_design(design, source, plan)
  )
  blocks <- length(design$blocks) - sum(!plan$merged)
  task$integrated <- if (any(task$integrated)) c(logical(blocks), task$integrated[!plan$merged])
  order <- coefficient_order(source, plan)
  if (!is.null(task$constraints)) {
    task$constraints <- cbind(0, task$constraints)[, order + 1, drop = FALSE]
  }
  task$values <- isTRUE(task$values) && !is_linked(source) && !is.null(source$rows)
  found <- within_fill(cpp_posteriors(problem, lambda, responses, as.double(source$shape), task))
  remember(source, plan, found)
  c(found, list(order = order))
}

# By the engine's factor; or `NULL` where QR would do better and can be afforded.
factored_posteriors <- function(source, terms, lambda, responses, task) {
  found <- solve_rows(source, terms, lambda, responses, task)
  size <- flat_size(source, terms)
  cheap <- is.null(held_rows(source)$factored) && !is_linked(source) && size <= limits$columns &&
    (source$n * size^2 <= factor_limits[["operations"]] || !is_factored(source, terms))
  posteriors <- list()
  for (k in seq_along(responses)) {
    solved <- found$posteriors[[k]]
    if (cheap && !is_exact_enough(solved, found$order, source)) {
      return(NULL)
    }
    if (is.null(solved)) refuse_unsolved(source)
    posteriors[[k]] <-
      factored_posterior(solved, found$order, source, terms, lambda, responses[[k]])
  }
  posteriors
}

# Has the factor kept its digits, and the columns that lm() would? That keeps the earliest of
# collinear ones, where the factor keeps those of a group.
is_exact_enough <- function(solved, order, source) {
  grouped <- solved$sparse$columns > 0
  reordered <- any(grouped) && any(solved$kept[!grouped] == 0) && !source$zeroed
  isTRUE(solved$inflation < factor_limits[["inflation"]]) && !reordered
}

refuse_unsolved <- function(source) {
  started <- isTRUE(source$memory$expansion$pass$share == 0)
  if (is_linked(source) && !started) refuse_link(source$noise)
  fail(
    "underdetermined", "The penalty is lost in rounding, and the model cannot be solved.",
    i = "Give a larger {.arg lambda}, or leave it to be chosen."
  )
}

# A posterior from the engine's. It may hold the values `at` the rows, and how its mode `ended`.
factored_posterior <- function(solved, order, source, terms, lambda, r) {
  if (length(solved$point) > 0) {
    # Those that quadrature held keep every digit.
    found <- utils::tail(solved$point, length(terms))
    lambda[, r] <- ifelse(found == log(lambda[, r]), lambda[, r], exp(found))
  }
  layout <- column_layout(plain_count(source), terms, lambda[, r])
  place <- match(seq_along(layout$owner), order)
  kept <- solved$kept[place] > 0
  free <- tabulate(layout$owner[kept & layout$penalty == 0], length(terms))
  root <- in_posterior_order(solved$root, order)
  posterior <- new_posterior(list(
    coefficients = in_posterior_order(cbind(solved$coefficients), order) * kept,
    root = if (all(kept)) root else root * kept,
    kept = which(kept), edf = solved$edf + free, residual = sqrt(max(solved$loss, 0)),
    minimum = max(solved$loss, 0) + solved$penalty, log_det = solved$log_det,
    unpenalised = solved$unpenalised
  ), layout, source, terms, lambda[, r], r)
  if (sparse_size(solved$sparse) > 0) {
    posterior$sparse <- replace(solved$sparse, "columns", list(solved$sparse$columns[place] * kept))
    posterior <- hold_area_means(posterior)
    few <- length(place) <= dense_columns && !any(with_trait(terms, "random"), has_sites(terms))
    if (few) posterior <- dense_posterior(posterior)
  }
  posterior$at <- if (length(solved$at$score) > 0 && !is.null(source$rows)) solved$at
  if (is_linked(source)) {
    posterior$reml <- solved$score
    posterior$ended <- solved[c("converged", "bounded", "separated", "penalty", "log_det")]
    posterior$ended$quadrature <- list(
      point = solved$point, curvature = in_order(solved$curvature, order)
    )
  }
  posterior
}

# A posterior in the units of the response
new_posterior <- function(solved, joined, source, terms, lambda, r) {
  scale <- source$scale[[r]]
  coefficients <- c(solved$coefficients) * scale
  if (source$intercept) coefficients[[1]] <- coefficients[[1]] + source$shift[[r]]
  kept <- rep(FALSE, length(coefficients))
  kept[solved$kept] <- TRUE
  posterior <- list(
    terms = terms, lambda = lambda, coefficients = coefficients, owner = joined$owner,
    penalty = joined$penalty, aliased = !kept, primal = seq_along(coefficients), root = solved$root,
    edf = c(sum(kept[joined$owner == 0]), pmax.int(solved$edf, 0)),
    reml = marginal_score(solved, source, r) + likelihood_units(solved, source, r),
    unpenalised = solved$unpenalised
  )
  with_rss(posterior, sum(solved$residual^2), source, r)
}

# Set a posterior's residual sum of squares, and the estimate of sigma that follows.
with_rss <- function(posterior, rss, source, r) {
  left <- source$n - sum(posterior$edf)
  posterior$rss <- rss * source$scale[[r]] * source$scale[[r]]
  posterior$sigma <- if (left > 0) sqrt(rss / left) * source$scale[[r]] else NaN
  if (!is.null(source$variance)) posterior[c("sigma", "known")] <- list(sqrt(source$variance), TRUE)
  posterior
}

# Solve with some terms in dual form. `dual` holds which `terms` those are, the training `rows`, the
# covariance's factor `lower`, the `whitened` primal columns, and at each row the weighted
# `residual` and `complement`, one less the leverage. These two come from the solver, since near
# interpolation subtraction would lose them.
dual_posterior <- function(source, terms, lambda, dual, r) {
  primal_terms <- terms
  for (t in which(dual)) primal_terms[[t]]$size <- 0
  problem <- source$reduce(terms)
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
  solved$edf <- column_edf(solved, joined, length(terms)) + edf
  posterior <- new_posterior(solved, joined, source, terms, lambda, r)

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
