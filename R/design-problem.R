# A problem is a small stand-in for the data with the same solution: matrices `x` (plain columns),
# `z` (a list, one per term) and `y`, whose rows carry the roots of the weights, and `folds`.

# The problem whose rows are the data's own.
dense_problem <- function(rows, source, terms = list()) {
  z <- terms
  for (t in seq_along(terms)) z[[t]] <- weigh(term_columns(terms[[t]], rows), rows)
  list(
    x = weigh(plain_columns(rows), rows), z = z,
    y = weigh(cpp_standardise(rows$y, source$shift, source$scale), rows), folds = rows$folds
  )
}

# Does whitening mix some molded rows?
is_correlated <- function(rows) !is.null(rows$serial) || !is.null(rows$field)

# Whiten rows: scale them by the roots of their weights, and take out any correlation.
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

# Apply the transpose of the map that `weigh()` applies.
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

# Whiten both sides of a kernel matrix.
weigh_kernel <- function(kernel, rows) {
  if (!is.null(rows$serial)) {
    return(weigh(t(weigh(kernel, rows)), rows))
  }
  if (is.null(rows$weights)) kernel else kernel * cpp_outer_gram(sqrt(rows$weights))
}

# Stack the problems of the folds.
stack_problems <- function(problems, terms) {
  if (length(problems) == 1) {
    return(problems[[1]])
  }
  stack <- function(name) do.call(rbind, lapply(problems, `[[`, name))
  list(
    x = stack("x"), y = stack("y"),
    z = lapply(seq_along(terms), function(t) {
      do.call(rbind, lapply(problems, function(part) part$z[[t]]))
    }),
    folds = rep(seq_along(problems), vapply(problems, function(part) nrow(part$y), 0))
  )
}

# The penalty on each column of some terms.
column_penalties <- function(terms, lambda) {
  penalties <- double()
  for (t in seq_along(terms)) {
    penalties <- c(penalties, lambda[[t]] * coefficient_weights(terms[[t]]))
  }
  penalties
}

# The columns `x` of a problem side by side, with the `penalty` and the `owner` of each.
join_columns <- function(problem, terms, lambda) {
  x <- do.call(cbind, c(list(problem$x), problem$z))
  c(column_layout(dim(problem$x)[[2]], terms, lambda), list(x = x))
}

# For each coefficient its `penalty`, and its `owner`: its term, or 0 for so many `plain` ones.
column_layout <- function(plain, terms, lambda) {
  owner <- rep(0L, plain)
  for (t in seq_along(terms)) owner <- c(owner, rep(t, term_size(terms[[t]])))
  list(penalty = c(rep(0, plain), column_penalties(terms, lambda)), owner = owner)
}
