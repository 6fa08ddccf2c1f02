# The reduced problem that the core's search sees: see src/design/problem.h, and as_problem() in the
# bindings. This is the one place that decides its form.

# Up to so many rows, the rows themselves are a smaller carrier than cells of one input, or of two.
carrier_rows <- c(256, 4096)

# Sums of squares lose the other rows beside one that weighs more than this times the usual. At this
# weight it is already fitted exactly.
heaviest_weight <- 1e6

# A Gram matrix loses what is below this share of its trace.
gram_precision <- 1e-14

#' The reduced problem for the settings of a search
#' @param source (list) A source.
#' @param state (list) From `new_search()`.
#' @param criterion (string) A name in `criterion_names`.
#' @return The problem; with `resolved`, for each setting the least value that its carrier allows,
#'   and `bin(fitted, probes)`, which sums the residuals of a fit in the bins of some probes.
#' @noRd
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
  if (source$tilted) {
    tilt <- problem$rows$y[, 2] * source$scale[[2]] / source$scale[[1]]
    problem$rows$y <- cbind(problem$rows$y[, 1] - tilt, tilt)
    problem$squares <- problem[["squares"]][1]
  }
  c(problem, problem_totals(source, state, criterion, problem), list(
    key = if (is.null(problem$rows$place)) key
  ))
}

#' The fields of a problem that do not depend on its form
#' @inheritParams search_problem
#' @param problem (list) Its carriers; with `squares` if they are cells.
#' @noRd
problem_totals <- function(source, state, criterion, problem) {
  floor <- double(length(state$terms))
  for (term in state$terms) floor[[term$id]] <- lambda_floor[[1 + is_dual(term, source)]]
  squares <- problem[["squares"]] %||% 0
  list(
    n = source$n, weight = problem$total %||% source$weight, levels = source$block$levels,
    variance = (source$variance %||% 0) / source$scale[[1]]^2, tilted = source$tilted,
    floor = floor, rounding = source$rounding + gram_precision * squares,
    ties = if (criterion == "reml" || (criterion == "gcv" && state$shared)) source$ties(),
    kept_score = nearly_exact_score(source$n, squares)
  )
}

#' The score of a fit that leaves so little that the cells' own error may be part of it
#' @param n (number) The number of rows.
#' @param squares (double) The sum of squares of each response.
#' @noRd
nearly_exact_score <- function(n, squares) sum(n / 2 * log(1e-5 * squares / n))

#' Which carriers suit a search: `"cells"`, the `"rows"`, or those of the `"exact"` problem
#' @inheritParams search_problem
#' @param terms (list) Terms with all their settings.
#' @noRd
problem_form <- function(source, terms, criterion) {
  folded <- criterion == "kfold"
  held_out <- criterion == "loo" || (folded && !is.null(source$rows$serial))
  if (any(held_out, is_best_on_rows(source, terms))) {
    return("rows")
  }
  moving <- terms[vapply(terms, has_open_shape, NA)]
  if (length(moving) == 0) {
    return(if (source$path == "dense") "rows" else "exact")
  }
  # In chunks, cells are the only way.
  shunned <- !is.null(source$rows) && shuns_cells(source, terms)
  if (any(folded, shunned, !vapply(moving, is_carried, NA))) "rows" else "cells"
}

#' Are the rows too few or too unevenly weighted to be worth reducing, or is a term dual?
#' @inheritParams problem_form
#' @noRd
is_best_on_rows <- function(source, terms) {
  rows <- held_rows(source)
  inputs <- 1
  for (term in terms) {
    if (is_dual(term, source)) {
      return(TRUE)
    }
    if (length(term$varying) > 1 && has_open_shape(term)) inputs <- 2
  }
  rows$n == source$n && (source$n <= carrier_rows[[inputs]] || is_heavy(rows$weights, source))
}

#' The rows that a source has in memory: all, or in chunks some
#' @param source (list) A source.
#' @noRd
held_rows <- function(source) if (is.null(source$rows)) source$sample else source$rows

#' Has a term a continuous setting to search that changes its columns?
#' @param term (list) A learned term.
#' @noRd
has_open_shape <- function(term) {
  any(names(term$space) != ratio_setting) && !has_trait(term, "mixed")
}

#' Can cells carry a term through its search?
#' @param term (list) With all its settings.
#' @noRd
is_carried <- function(term) {
  picked <- is.list(term$traits[["chunks"]]) || length(term$varying) > 2
  !picked && !is.null(cell_sizes(term))
}

#' Does any row weigh too much for sums of squares?
#' @param weights (double or `NULL`) The weights.
#' @param source (list) Their source.
#' @noRd
is_heavy <- function(weights, source) !is.null(weights) && max(weights) > weight_ceiling(source)

#' The greatest weight that the search gives a row
#' @inheritParams is_heavy
#' @noRd
weight_ceiling <- function(source) heaviest_weight * exp(source$log_weight / source$n)

#' The problem whose carrier is the rows
#' @inheritParams search_problem
#' @noRd
row_carrier <- function(source, state, criterion) {
  rows <- held_rows(source)
  if (is_heavy(rows$weights, source)) rows$weights <- pmin(rows$weights, weight_ceiling(source))
  terms <- state$terms
  # The core applies weights, but correlated rows are whitened here.
  white <- if (is_correlated(rows)) rows
  if (!is.null(white)) rows[c("weights", "serial", "field")] <- NULL
  blocks <- lapply(terms, row_blocks, source, state, rows, white)
  y <- cpp_standardise(rows$y, source$shift, source$scale)
  plain <- list(level = rows$level, block = rows$block)
  if (!is.null(rows$local)) plain$local <- weigh(rows$local, white)
  list(
    rows = first_carrier(weigh(shared_columns(rows), white), weigh(y, white), plain, blocks, list(
      weights = rows$weights, fold = if (criterion == "kfold") rows$folds,
      place = if (rows$n > carrier_rows[[1]]) row_places(state, rows)
    )),
    total = if (!is.null(rows$weights)) sum(rows$weights),
    bin = function(fitted, probes) {
      for (k in seq_along(probes)) probes[[k]]$curve <- probes[[k]]$curve * (1 + probes[[k]]$term)
      cpp_bin_residuals(
        list(), column_set(list(fitted$residual, fitted$parts), rows), c(1, double(length(terms))),
        place_probes(probes, terms, rows)
      )
    }
  )
}

#' The inputs, in widths, along which rows are best sorted: those of the term with most
#' functions, which a plane is likely to come to
#' @inheritParams search_problem
#' @param rows (list) From `mold()`.
#' @noRd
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

#' The problem whose carrier is the stand-in rows of the exact problem
#' @inheritParams search_problem
#' @noRd
exact_carrier <- function(source, state) {
  problem <- source$reduce(state$terms)
  sparse <- !is.null(problem$level)
  blocks <- Map(function(term, z) {
    whole_blocks(term, state, z, level = if (sparse && term$local) problem$level)
  }, state$terms, problem$z)
  list(rows = first_carrier(problem$x, problem$y, problem, blocks, list(fold = problem$folds)))
}

#' The first carrier of a problem
#' @param plain,y (double matrix) The shared plain columns, and the responses.
#' @param rows (list) With any `local` plain columns, and the `level` and `block` that they need.
#' @param blocks (list) For each term, a list of its blocks.
#' @param more (list) Its other fields.
#' @noRd
first_carrier <- function(plain, y, rows, blocks, more) {
  blocks <- do.call(c, blocks)
  if (!is.null(rows$local)) {
    blocks <- c(blocks, list(plain_block(rows$local, rows$block$levels, rows$level)))
  }
  if (!is.null(rows$level)) blocks <- blocks[order(vapply(blocks, `[[`, NA, "local"))]
  c(list(plain = plain, y = y, level = rows$level, blocks = blocks), more)
}

#' The block of the local plain columns
#' @param x (double matrix) Their values.
#' @param levels (number) The number of levels.
#' @param level (integer or `NULL`) The level of each row.
#' @noRd
plain_block <- function(x, levels, level = NULL) {
  list(kind = "columns", x = x, term = 0, copies = levels, local = TRUE, level = level)
}
