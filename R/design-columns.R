# The columns and kernels that terms give at molded rows.

#' The plain columns of molded rows
#' @param rows (list) From `mold()`.
#' @noRd
plain_columns <- function(rows) rows$x %||% matrix(1, rows$n, as.integer(rows$intercept))

#' The inputs of a term that vary in training
#' @param term (`phi`) A learned term.
#' @param rows (list) From `mold()`.
#' @noRd
term_input <- function(term, rows) {
  x <- rows$inputs[[term$id]]
  if (length(term$varying) == NCOL(x)) x else x[, term$varying, drop = FALSE]
}

#' The columns of a term
#' @param term (`phi`) With all its settings.
#' @param rows (list) From `mold()`.
#' @noRd
term_columns <- function(term, rows) {
  split_by_level(phi_evaluate(term, term_input(term, rows)), term, rows$by[[term$id]])
}

#' Give each level of a term's `by` its own copy of some columns
#' @param columns (double matrix) The basis of one curve.
#' @param term (`phi`) The term.
#' @param level (integer or `NULL`) The level of each row.
#' @noRd
split_by_level <- function(columns, term, level) {
  if (is.null(level)) columns else row_products(columns, outer(level, seq_along(term$levels), "=="))
}

#' The number of columns of a term
#' @param term (`phi`) With all its settings.
#' @noRd
term_size <- function(term) phi_size(term) * max(1, length(term$levels))

#' The prior covariance, times lambda, of a term between two sets of rows
#' @param term (`phi`) With all its settings.
#' @param a,b (list) From `mold()`.
#' @noRd
term_kernel <- function(term, a, b) {
  if (!is_exact_gp(term)) {
    return(cpp_multiply(term_columns(term, a), term_columns(term, b), transpose_b = TRUE))
  }
  same_level(gp_kernel(term, term_input(term, a), term_input(term, b)), term, a, b)
}

#' As `term_kernel()`, among one set of rows
#' @inheritParams term_columns
#' @noRd
term_gram <- function(term, rows) {
  if (is_exact_gp(term)) {
    term_kernel(term, rows, rows)
  } else if (inherits(term, "phi_linear")) {
    gram <- cpp_standardised_gram(term_input(term, rows), term$center, term$scale)
    same_level(gram, term, rows, rows)
  } else {
    cpp_outer_gram(term_columns(term, rows))
  }
}

#' The inner products of a term's columns with a vector
#' @inheritParams term_columns
#' @param values (double) One per row.
#' @noRd
term_cross <- function(term, rows, values) {
  if (inherits(term, "phi_linear") && is.null(term$by)) {
    cpp_standardised_cross(term_input(term, rows), term$center, term$scale, values)
  } else {
    cpp_multiply(term_columns(term, rows), values, TRUE)
  }
}

#' Zero the covariances between rows in different levels of a term's `by`
#' @param covariance (double matrix) Between the rows of `a` and `b`.
#' @param term (`phi`) The term.
#' @param a,b (list) From `mold()`.
#' @noRd
same_level <- function(covariance, term, a, b) {
  if (is.null(term$by)) covariance else covariance * outer(a$by[[term$id]], b$by[[term$id]], "==")
}

#' All columns of a model at some rows
#' @param terms (list) Terms with all their settings.
#' @param rows (list) From `mold()`.
#' @noRd
design_matrix <- function(terms, rows) {
  do.call(cbind, c(list(plain_columns(rows)), lapply(terms, term_columns, rows)))
}
