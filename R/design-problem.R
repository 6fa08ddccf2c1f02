# A problem is a small stand-in for the data with the same solution: matrices `x` (plain columns),
# `z` (a list, one per term) and `y`, whose rows carry the roots of the weights, and `folds`.
#
# A source makes problems. It is a list of
#   reduce(terms)   the problem for these terms
#   rows            the molded rows, unless they are in chunks
#   path            "dense" if the problem's rows are the data's own, else "one-pass"
#   primal_columns  on the dense path, a term with more columns than this is dual
#   n, weight, log_weight   the number of rows, and the sums of the weights and of their logs
#   shift, scale    the problem's y is (y - shift) / scale, so that nothing cancels or overflows
#   noise           for each response, a sum of squares below which all is rounding error

#' The source for rows in memory
#' @param rows (list) From `mold()`, with positive weights.
#' @param terms (list) Learned terms.
#' @param control (list) From `fit_control()`.
#' @noRd
memory_source <- function(rows, terms, control) {
  source <- c(response_units(response_survey(rows), rows$intercept), list(rows = rows))
  source$path <- control$path %||% choose_path(rows, terms, control)
  source$primal_columns <- max(source$n, 256)
  if (source$path == "dual") source[c("path", "primal_columns")] <- list("dense", 0)
  if (source$path == "dense") {
    return(c(source, dense_reducer(source)))
  }
  parts <- list(rows)
  if (!is.null(rows$folds)) {
    parts <- lapply(split(seq_len(rows$n), rows$folds), slice_rows, rows = rows)
  }
  reducers <- lapply(parts, function(part) {
    one_pass_reducer(function(plan) summarise_rows(part, plan), source, control)
  })
  source$reduce <- function(terms) stack_problems(lapply(reducers, function(reduce) reduce(terms)))
  source
}

#' The totals of the weights and the extent of the response. These merge over chunks.
#' @param rows (list) From `mold()`, with positive weights.
#' @noRd
response_survey <- function(rows) {
  weights <- rows$weights
  list(
    totals = c(rows$n, if (is.null(weights)) c(rows$n, 0) else c(sum(weights), sum(log(weights)))),
    extent = cpp_ranges(rows$y)[1:2, , drop = FALSE]
  )
}

#' The fields of a source that describe the response
#' @param survey (list) From `response_survey()`.
#' @param intercept (flag) Can the model absorb a shift?
#' @noRd
response_units <- function(survey, intercept) {
  lowest <- survey$extent[1, ]
  highest <- survey$extent[2, ]
  # The value nearest to zero: subtracting it loses no digits that the data have.
  shift <- intercept * pmin.int(pmax.int(lowest, 0), highest)
  size <- pmax.int(abs(lowest), abs(highest))
  spread <- pmax.int(abs(lowest - shift), abs(highest - shift), 1e-15 * size)
  scale <- 2^round(log2(spread + (size == 0)))
  list(
    n = survey$totals[[1]], weight = survey$totals[[2]], log_weight = survey$totals[[3]],
    shift = shift, scale = scale, intercept = intercept,
    noise = survey$totals[[2]] * (1e-14 + 2e-16 * size / scale)^2
  )
}

#' Decide between the dense and the one-pass path
#' @param rows (list) From `mold()`.
#' @param terms (list) Learned terms.
#' @param control (list) From `fit_control()`.
#' @noRd
choose_path <- function(rows, terms, control) {
  n <- rows$n
  if (n <= 2000) {
    return("dense")
  }
  open <- vapply(terms, is_open, NA)
  size <- sum(vapply(terms[!open], term_size, 0))
  if (any(vapply(terms, is_exact_gp, NA)) || size > n / 2) {
    return("dense")
  }
  smooth <- vapply(terms, has_cells, NA)
  surfaces <- sum(smooth & lengths(lapply(terms, `[[`, "varying")) == 2)
  # A search outside the cells needs a pass per candidate, which costs more than keeping the
  # columns.
  passes <- any(open & !smooth, surfaces > 0 & sum(smooth) > 1, control$select == "loo")
  exact <- all(control$lambda %in% 0)
  largest <- if (passes || exact) min(20000, 2e7 / max(size, 1)) else 2000
  if (n <= largest) "dense" else "one-pass"
}

#' The problem whose rows are the data's own
#' @param rows (list) From `mold()`.
#' @param source (list) For the units of the response.
#' @param terms (list) Terms with all their settings.
#' @noRd
dense_problem <- function(rows, source, terms = list()) {
  list(
    x = weigh(plain_columns(rows), rows),
    z = lapply(terms, function(term) weigh(term_columns(term, rows), rows)),
    y = weigh(cpp_standardise(rows$y, source$shift, source$scale), rows), folds = rows$folds
  )
}

#' Scale rows by the roots of their weights
#' @param columns (double matrix or vector) One row per molded row.
#' @param rows (list) From `mold()`.
#' @noRd
weigh <- function(columns, rows) {
  if (is.null(rows$weights)) columns else columns * sqrt(rows$weights)
}

#' Scale both sides of a kernel matrix by the roots of the weights
#' @param kernel (double matrix) One row and column per molded row.
#' @param rows (list) From `mold()`.
#' @noRd
weigh_kernel <- function(kernel, rows) {
  if (is.null(rows$weights)) kernel else kernel * cpp_outer_gram(sqrt(rows$weights))
}

#' Does the search still have to choose a term's shape?
#' @param term (`phi`) A learned term.
#' @noRd
is_open <- function(term) length(term$chosen) > 0 && is.null(term$pivots)

#' Is a term solved through its kernel matrix, not its columns?
#' @param term (`phi`) With all its settings.
#' @param source (list) A source.
#' @noRd
is_dual <- function(term, source) {
  source$path == "dense" && !term$unpenalised &&
    (is_exact_gp(term) || term_size(term) > source$primal_columns)
}

#' The functions of a dense source
#'
#' `reduce()` gives a dual term as a square root of its kernel matrix, which has the same scores.
#' `expand()` gives a term's `columns` or, if it is dual, none and its `kernel`.
#' @param source (list) A source that lacks them.
#' @noRd
dense_reducer <- function(source) {
  rows <- source$rows
  base <- dense_problem(rows, source)
  known <- list()
  recall <- function(term) {
    id <- term$id
    entry <- if (id <= length(known)) known[[id]]
    if (!identical(entry$term, term)) {
      entry <- new.env(FALSE, emptyenv())
      entry$term <- term
      entry$dual <- is_dual(term, source)
      entry$columns <- matrix(0, rows$n, 0)
      if (!entry$dual) entry$columns <- weigh(term_columns(term, rows), rows)
      known[[id]] <<- entry
    }
    entry
  }
  expand <- function(term) {
    entry <- recall(term)
    if (entry$dual && is.null(entry$kernel)) {
      entry$kernel <- weigh_kernel(term_gram(term, rows), rows)
    }
    entry
  }
  searched <- function(term) {
    entry <- recall(term)
    if (entry$dual && is.null(entry$root)) {
      low <- if (is_exact_gp(term)) low_rank_gp(term, rows, 1e-13)
      entry$root <- low$columns %||% kernel_root(expand(term)$kernel)
    }
    entry$root %||% entry$columns
  }
  list(expand = expand, reduce = function(terms) {
    base$z <- lapply(terms, searched)
    base
  })
}

#' An exact Gaussian process as a few weighted columns, or `NULL` if its rank is not low
#' @param term (`phi_gp`) With its widths.
#' @param rows (list) From `mold()`.
#' @param tolerance (number) The prior variance that may be dropped at any row.
#' @return As `gp_factor()`, with `columns`.
#' @noRd
low_rank_gp <- function(term, rows, tolerance) {
  most <- min(rows$n %/% 3, 500)
  low <- if (is.null(term$by)) gp_factor(term, term_input(term, rows), most, tolerance)
  if (!is.null(low) && length(low$pivots) < most) c(low, list(columns = weigh(low$factor, rows)))
}

#' A square root of a kernel matrix, to 1e-13 of its largest entry
#' @param kernel (double matrix) Positive semidefinite.
#' @noRd
kernel_root <- function(kernel) {
  jitter <- 1e-13 * max(diag(kernel))
  root <- cpp_cholesky_plus_identity(kernel / jitter)
  if (is.null(root)) cpp_gram_factor(kernel, jitter)$factor else root * sqrt(jitter)
}

#' Stack the problems of the folds
#' @param problems (list) One per fold.
#' @noRd
stack_problems <- function(problems) {
  if (length(problems) == 1) {
    return(problems[[1]])
  }
  stack <- function(pick) do.call(rbind, lapply(problems, pick))
  list(
    x = stack(function(part) part$x), y = stack(function(part) part$y),
    z = lapply(seq_along(problems[[1]]$z), function(t) stack(function(part) part$z[[t]])),
    folds = rep(seq_along(problems), vapply(problems, function(part) nrow(part$y), 0))
  )
}

#' The columns of a problem side by side, with the penalty on each
#' @param x (double matrix) The plain columns.
#' @param z (list) The columns of some terms.
#' @param lambda (double) One per term.
#' @return `x`, `penalty`, and `owner`: the term of each column, or 0.
#' @noRd
join_columns <- function(x, z, lambda) {
  owner <- rep.int(0:length(z), c(ncol(x), vapply(z, ncol, 0L)))
  list(
    x = if (length(z) == 0) x else do.call(cbind, c(list(x), z)),
    penalty = c(0, lambda)[owner + 1], owner = owner
  )
}
