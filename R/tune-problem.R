# The reduced problem that the core's search sees: see src/engine/problem.h, and problem() in the
# bindings. This is the one place that decides its form.

# Up to so many rows, the rows themselves are a smaller carrier than cells of one input, or of two.
carrier_rows <- c(256, 4096)

# Sums of squares lose the other rows beside one that weighs more than this times the usual. At this
# weight it is already fitted exactly.
heaviest_weight <- 1e6

# Under a family or serial noise each step costs passes over the rows. So a family's curves end at a
# gain of the first amount of log likelihood, a seventieth of a standard error. And none seeks less
# than the second for each row, which is glm()'s tolerance, on more rows than the third.
pass_tolerance <- c(curves = 1e-4, row = 1e-8, rows = 1e4)

# The gain that a search need not seek.
search_tolerance <- function(source, state) {
  curves <- is_linked(source) && any(state$open) && !any(with_trait(state$terms, "random"))
  further <- if (is_linked(source) || length(state$shape) > 0) source$n - pass_tolerance[["rows"]]
  own <- curves * pass_tolerance[["curves"]] + max(further, 0) * pass_tolerance[["row"]]
  max(own, source[["tolerance"]], site_tolerance(state$terms))
}

# A Gram matrix loses what is below this share of its trace.
gram_precision <- 1e-14

# The reduced problem of a search. It may have `resolved`, the least settings that its cells allow.
search_problem <- function(source, state, criterion) {
  # A problem serves for as long as the terms and the criterion stay, and it resolves the widths.
  key <- list(state$terms, criterion, source$n, state$shared && criterion != "reml")
  last <- if (identical(key, state$problem$key)) state$problem
  if (!is.null(last) && all(state$value > last$kept_above) && state$score > last$kept_score) {
    return(last)
  }
  form <- problem_form(source, state$terms, criterion)
  problem <- switch(form,
    cells = cell_carriers(source, state, last$layout),
    rows = row_carrier(source, state, criterion),
    exact = exact_carrier(source, state)
  )
  c(problem, problem_totals(source, state, criterion, problem), list(
    key = if (is.null(problem$rows[["place"]])) key
  ))
}

# The fields of a problem that do not depend on its form.
problem_totals <- function(source, state, criterion, problem) {
  floor <- double(length(state$terms))
  for (term in state$terms) floor[[term$id]] <- lambda_floor[[1 + is_dual(term, source)]]
  squares <- problem[["squares"]] %||% 0
  tied <- !is_linked(source) && (criterion == "reml" || (criterion == "gcv" && state$shared))
  list(
    n = source$n, weight = problem$total %||% source$weight,
    variance = (source$variance %||% 0) / source$scale[[1]]^2,
    unrestricted = is_unrestricted(source, state),
    tolerance = search_tolerance(source, state),
    floor = floor, rounding = source$rounding + gram_precision * squares,
    ties = if (tied) source$ties(),
    kept_score = nearly_exact_score(source$n, squares)
  )
}

# The score of a fit that leaves so little that the cells' own error may be part of it.
nearly_exact_score <- function(n, squares) sum(n / 2 * log(1e-5 * squares / n))

# Which carriers suit a search: `"cells"`, the `"rows"`, or those of the `"exact"` problem.
problem_form <- function(source, terms, criterion) {
  folded <- criterion == "kfold"
  # The engine moves a likelihood's shapes, and so must have its rows.
  shaped <- is_linked(source) || !is.null(c(source$rows$serial, held_rows(source)$factored))
  if (any(criterion == "loo", shaped, is_best_on_rows(source, terms))) {
    return("rows")
  }
  moving <- terms[vapply(terms, has_open_shape, NA)]
  if (length(moving) == 0) {
    return(if (source$path == "dense" || is_factored(source, terms)) "rows" else "exact")
  }
  # In chunks, cells are the only way.
  shunned <- !is.null(source$rows) && shuns_cells(source, terms)
  if (any(folded, shunned, !vapply(moving, is_carried, NA))) "rows" else "cells"
}

# Are the rows too few or too unevenly weighted to be worth reducing, or is a term dual?
is_best_on_rows <- function(source, terms) {
  rows <- held_rows(source)
  plane <- function(term) length(term$varying) > 1 && has_open_shape(term)
  few <- function() source$n <= carrier_rows[[1 + any(vapply(terms, plane, NA))]]
  (rows$n == source$n && (few() || is_heavy(rows$weights, source))) || has_dual(source, terms)
}

# The rows that a source has in memory: all, or in chunks some.
held_rows <- function(source) if (is.null(source$rows)) source$sample else source$rows

# Has a term a continuous setting to search that changes its columns?
has_open_shape <- function(term) {
  any(names(term$space) != ratio_setting) && !has_trait(term, "random") &&
    !is_sited(term)
}

# Can cells carry a term through its search?
is_carried <- function(term) {
  picked <- is.list(term$traits[["chunks"]]) || length(term$varying) > 2
  !picked && !is.null(cell_sizes(term))
}

# Does any row weigh too much for sums of squares?
is_heavy <- function(weights, source) !is.null(weights) && max(weights) > weight_ceiling(source)

# The greatest weight that the search gives a row.
weight_ceiling <- function(source) heaviest_weight * exp(source$log_weight / source$n)

# The problem whose carrier is the rows.
row_carrier <- function(source, state, criterion) {
  rows <- held_rows(source)
  terms <- state$terms
  heavy <- !is_linked(source) && is_heavy(rows$weights, source)
  if (heavy) rows$weights <- pmin(rows$weights, weight_ceiling(source))
  dual <- has_dual(source, terms)
  # The engine applies weights and serial noise, but a field whitens the rows here.
  white <- if (!is.null(rows$field)) rows
  special <- dual | !is.null(white) | vapply(terms, has_open_shape, NA)
  plan <- if (is.null(white)) row_plan(source, terms, special) else whitened_plan(terms)
  plan$settled <- !any(special, heavy)
  seen <- if (is.null(white)) rows else whitened_rows(rows, source)
  design <- row_design(seen, plan, function(term) {
    if (special[[term$id]]) {
      row_blocks(term, source, state, rows, white)
    } else {
      list(settled_block(term, rows, state$space))
    }
  })
  if (criterion == "kfold") design[c("fold", "folds")] <- list(rows$folds, max(rows$folds))
  design$place <- if (any(special) && rows$n > carrier_rows[[1]]) row_places(state, rows)
  design[c("dual", "expected")] <- list(dual, is_linked(source) && criterion != "reml")
  list(
    rows = design, plan = plan,
    total = if (heavy) sum(rows$weights) else if (!is.null(white)) rows$n,
    bin = function(fitted, probes) bin_row_residuals(fitted, probes, terms, rows)
  )
}

# The sums of a fit's residuals at some rows, in the bins of some probes.
bin_row_residuals <- function(fitted, probes, terms, rows) {
  for (k in seq_along(probes)) probes[[k]]$curve <- probes[[k]]$curve * (1 + probes[[k]]$term)
  weighted <- list(n = rows$n, weights = fitted$weights)
  residuals <- column_set(list(fitted$residual, fitted$parts), weighted)
  multiples <- c(1, double(ncol(fitted$parts)))
  cpp_bin_residuals(list(), residuals, multiples, place_probes(probes, terms, rows))
}

# The plan of rows that are whitened already, and so have no groups.
whitened_plan <- function(terms) {
  list(terms = terms, merged = logical(length(terms)), shift = double(), scale = double())
}

# Rows that stand for others: with orthonormal plain columns `x`, and a response `y` beside those.
stand_in_rows <- function(x, y) {
  found <- cpp_independent(x)
  x <- cpp_solve_rows(x[, found$kept, drop = FALSE], t(found$r[, found$kept, drop = FALSE]))
  list(n = nrow(y), intercept = FALSE, x = x, y = y - cpp_multiply(x, cpp_multiply(x, y, TRUE)))
}

whitened_rows <- function(rows, source) {
  problem <- dense_problem(rows, source)
  stand_in_rows(problem$x, problem$y)
}

# The inputs, in widths, along which rows are best sorted: those of the term with most functions,
# which a plane is likely to come to.
row_places <- function(state, rows) {
  widths <- lapply(state$terms, current_width, state)
  covers <- vapply(seq_along(widths), function(t) {
    inputs <- length(widths[[t]])
    cover <- prod(phi_survey(state$terms[[t]]$basis)$bulk / widths[[t]])
    if (inputs %in% 1:2) cover + (inputs == 2) * limits$searched_columns else 0
  }, 0)
  t <- which.max(covers)
  if (covers[[t]] > 0) {
    cpp_standardise(term_input(state$terms[[t]], rows), 0 * widths[[t]], widths[[t]])
  }
}

# The problem whose carrier is the stand-in rows of the exact problem.
exact_carrier <- function(source, state) {
  problem <- source$reduce(state$terms)
  rows <- stand_in_rows(problem$x, problem$y)
  design <- row_design(rows, whitened_plan(state$terms), function(term) {
    whole_blocks(term, state, problem$z[[term$id]])
  })
  list(rows = c(design, list(fold = problem$folds, folds = max(problem$folds, 1))))
}
