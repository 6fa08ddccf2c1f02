# The columns and kernels that terms give at molded rows.

# The plain columns that all levels share.
shared_columns <- function(rows) {
  if (!is.null(rows$x)) {
    return(rows$x)
  }
  ones <- rep(1, rows$n * rows$intercept)
  dim(ones) <- c(rows$n, rows$intercept)
  ones
}

# All plain columns of molded rows.
plain_columns <- function(rows) {
  spread_plain(shared_columns(rows), rows$local, rows$level, rows$block)
}

# The inputs of a term that vary in training.
term_input <- function(term, rows) {
  x <- rows$inputs[[term$id]]
  whole <- !is.matrix(x) || length(term$varying) == dim(x)[[2]] || has_trait(term, "signal")
  if (whole) x else x[, term$varying, drop = FALSE]
}

# The columns of one of a term's curves, at all rows.
curve_columns <- function(term, rows) {
  if (is_sited(term)) {
    return(site_columns(term, rows))
  }
  columns <- basis_columns(term, term_input(term, rows), rows)
  count <- dim(columns)[[2]]
  if (count != term$size) {
    fail(
      "term", "The basis of {.code {term$label}} has {count} columns here, not {term$size}.",
      i = "Their number must not depend on the rows."
    )
  }
  multiplier <- rows$multipliers[[term$id]]
  unseen <- rows$unseen[[term$id]]
  if (!is.null(multiplier)) columns <- columns * multiplier
  if (is.null(unseen)) columns else columns * (unseen == 0)
}

# The columns of a term.
term_columns <- function(term, rows) {
  split_by_level(curve_columns(term, rows), term, rows$by[[term$id]])
}

# The same, but for a local term those of each row's own level alone.
compact_columns <- function(term, rows) {
  if (term$local || is.null(term$by)) curve_columns(term, rows) else term_columns(term, rows)
}

# Give each level of a term's `by` its own copy of some columns.
split_by_level <- function(columns, term, level) {
  if (is.null(level) || is_sited(term)) {
    return(columns)
  }
  size <- as.double(ncol(columns)) * length(term$levels)
  spread_local(columns, level, matrix(seq_len(size), ncol(columns), length(term$levels)), size)
}

# The number of columns of a term.
term_size <- function(term) {
  if (is.null(term$levels) || is_sited(term)) term$size else term$size * length(term$levels)
}

# The number of columns that `compact_columns()` gives.
compact_size <- function(term) {
  if (term$local || is.null(term$levels)) term$size else term_size(term)
}

# The prior covariance, times lambda, of a term between two sets of rows.
term_kernel <- function(term, a, b = NULL) {
  kernel <- if (is.null(c(a$slopes, b$slopes))) {
    phi_covariance(term$basis, term_input(term, a), if (!is.null(b)) term_input(term, b))
  } else if (term$infinite) {
    slope_kernel(term, a, b %||% a)
  }
  if (is.null(kernel)) {
    own <- curve_columns(term, a)
    kernel <- if (is.null(b)) {
      cpp_outer_gram(own)
    } else {
      cpp_multiply(own, curve_columns(term, b), transpose_b = TRUE)
    }
  } else if (!is.null(term$multiplier)) {
    kernel <- kernel * outer(a$multipliers[[term$id]], (b %||% a)$multipliers[[term$id]])
  }
  same_level(kernel, term, a, b %||% a)
}

# The inner products of a term's columns with a vector.
term_cross <- function(term, rows, values) {
  if (has_trait(term, "linear") && is.null(c(term$by, term$multiplier))) {
    units <- phi_units(term$basis)
    standardised_cross(term_input(term, rows), units$center, units$scale, values)
  } else {
    cpp_multiply(term_columns(term, rows), values, TRUE)
  }
}

# Zero the covariances between rows in different levels of a term's `by`.
same_level <- function(covariance, term, a, b) {
  level <- function(rows) {
    unseen <- rows$unseen[[term$id]]
    if (is.null(unseen)) rows$by[[term$id]] else ifelse(unseen > 0, -unseen, rows$by[[term$id]])
  }
  if (is.null(term$by)) covariance else covariance * outer(level(a), level(b), "==")
}

# All columns of a model at some rows.
design_matrix <- function(terms, rows) {
  do.call(cbind, c(list(plain_columns(rows)), lapply(terms, term_columns, rows)))
}

# Molded rows that serve one term alone, with any numeric `by` at 1.
lone_rows <- function(term, x, level = NULL) {
  own <- function(value) replace(vector("list", term$id), term$id, list(value))
  list(
    n = NROW(x), inputs = own(x), by = own(level),
    multipliers = if (!is.null(term$multiplier)) own(rep(1, NROW(x)))
  )
}

# The sums of some columns in each level: a row for each column, and a column for each level.
level_sums <- function(columns, level, levels) {
  if (is.null(level)) {
    return(cbind(.colSums(columns, nrow(columns), ncol(columns))))
  }
  sums <- matrix(0, ncol(columns), levels)
  sums[, sort(unique(level))] <- t(rowsum(columns, level))
  sums
}
