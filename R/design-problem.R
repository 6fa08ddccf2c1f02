# A problem is a small stand-in for the data with the same solution: matrices `x` (plain columns),
# `z` (a list, one per term) and `y`, whose rows carry the roots of the weights, and `folds`. One
# with a sparse block also has the `block`, the `level` of each row and the `local` plain columns;
# its `x` and `z` are then as from shared_columns() and compact_columns().

#' The problem whose rows are the data's own
#' @param rows (list) From `mold()`.
#' @param source (list) For the units of the response.
#' @param terms (list) Terms with all their settings.
#' @noRd
dense_problem <- function(rows, source, terms = list()) {
  z <- terms
  for (t in seq_along(terms)) z[[t]] <- weigh(compact_columns(terms[[t]], rows), rows)
  list(
    x = weigh(shared_columns(rows), rows), z = z,
    y = weigh(cpp_standardise(rows$y, source$shift, source$scale), rows), folds = rows$folds,
    local = if (!is.null(rows$local)) weigh(rows$local, rows), level = rows$level,
    block = rows$block
  )
}

#' Does whitening mix some molded rows?
#' @param rows (list) From `mold()`.
#' @noRd
is_correlated <- function(rows) !is.null(rows$serial) || !is.null(rows$field)

#' Whiten rows: scale them by the roots of their weights, and take out any correlation
#' @param columns (double matrix or vector) One row per molded row.
#' @param rows (list) From `mold()`.
#' @noRd
weigh <- function(columns, rows) {
  if (!is.null(rows$field)) {
    return(whiten_field(columns, rows$field))
  }
  if (is.null(rows$serial)) {
    return(if (is.null(rows$weights)) columns else columns * sqrt(rows$weights))
  }
  map <- row_map(rows)
  map$own * columns - map$carried * take_rows(columns, map$previous)
}

#' Apply the transpose of the map that `weigh()` applies
#' @inheritParams weigh
#' @noRd
weigh_back <- function(columns, rows) {
  if (!is.null(rows$field)) {
    return(whiten_field(columns, rows$field, TRUE))
  }
  if (is.null(rows$serial)) {
    return(weigh(columns, rows))
  }
  map <- row_map(rows)
  linked <- which(is.finite(rows$serial$lag))
  following <- replace(seq_len(rows$n), map$previous[linked], linked)
  carried <- replace(double(rows$n), map$previous[linked], map$carried[linked])
  map$own * columns - carried * take_rows(columns, following)
}

#' Whiten both sides of a kernel matrix
#' @param kernel (double matrix) One row and column per molded row.
#' @param rows (list) From `mold()`.
#' @noRd
weigh_kernel <- function(kernel, rows) {
  if (!is.null(rows$serial)) {
    return(weigh(t(weigh(kernel, rows)), rows))
  }
  if (is.null(rows$weights)) kernel else kernel * cpp_outer_gram(sqrt(rows$weights))
}

#' A problem with its sparse block as dense columns
#' @param problem (list) A problem.
#' @param terms (list) Its terms.
#' @noRd
flatten_problem <- function(problem, terms) {
  if (is.null(problem$level)) {
    return(problem)
  }
  problem$x <- spread_plain(problem$x, problem$local, problem$level, problem$block)
  for (t in which(vapply(terms, `[[`, NA, "local"))) {
    problem$z[[t]] <- split_by_level(problem$z[[t]], terms[[t]], problem$level)
  }
  problem[c("local", "level", "block")] <- NULL
  problem
}

#' Stack the problems of the folds
#' @param problems (list) One per fold.
#' @param terms (list) Their terms.
#' @noRd
stack_problems <- function(problems, terms) {
  if (length(problems) == 1) {
    return(problems[[1]])
  }
  if (any(vapply(problems, function(part) is.null(part$level), NA))) {
    problems <- lapply(problems, flatten_problem, terms)
  }
  stack <- function(name) do.call(rbind, lapply(problems, `[[`, name))
  list(
    x = stack("x"), y = stack("y"),
    z = lapply(seq_along(terms), function(t) {
      do.call(rbind, lapply(problems, function(part) part$z[[t]]))
    }),
    folds = rep(seq_along(problems), vapply(problems, function(part) nrow(part$y), 0)),
    local = stack("local"), level = unlist(lapply(problems, `[[`, "level"), use.names = FALSE),
    block = problems[[1]]$block
  )
}

#' The penalty on each column of some terms
#' @param terms (list) Terms with all their settings.
#' @param lambda (double) One per term.
#' @noRd
column_penalties <- function(terms, lambda) {
  penalties <- double()
  for (t in seq_along(terms)) {
    term <- terms[[t]]
    penalties <- c(penalties, rep_len(lambda[[t]] * penalty_weights(term), term_size(term)))
  }
  penalties
}

#' The columns of a problem side by side, with the penalty on each
#' @param problem (list) A problem.
#' @param terms (list) Its terms.
#' @param lambda (double) One per term.
#' @return For each coefficient its `penalty`, and its `owner`: its term, or 0. The columns `x`, or
#'   with a sparse block the shared ones, and then `local`, `level` and their `layout`.
#' @noRd
join_columns <- function(problem, terms, lambda) {
  sparse <- !is.null(problem$level)
  plain <- if (sparse) problem$block$plain else dim(problem$x)[[2]]
  owner <- rep(0L, plain)
  for (t in seq_along(terms)) owner <- c(owner, rep(t, term_size(terms[[t]])))
  joined <- list(penalty = c(rep(0, plain), column_penalties(terms, lambda)), owner = owner)
  if (!sparse) {
    joined$x <- do.call(cbind, c(list(problem$x), problem$z))
    return(joined)
  }
  columns <- block_columns(problem$x, problem$local, problem$z, terms)
  c(joined, list(
    x = columns$shared, local = columns$local, level = problem$level,
    layout = block_layout(problem$block, terms)
  ))
}
