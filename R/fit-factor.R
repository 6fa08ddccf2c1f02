# The part of a posterior's covariance that the levels of its groups have, given all the other
# coefficients. Over sigma^2 it is the inverse of L L', for a sparse triangular L. A posterior's
# `sparse` holds L as src/linalg/supernodal.h describes it, with each coefficient's column of it in
# `columns`, or 0.
#
# A map is a sparse matrix that multiplies the coefficients: for each entry its `row`, the
# coefficient that it takes `from` (or 0), and its `value`; and the number of `rows`.

# L^-1 times the transpose of a map, for some of its rows.
sparse_whiten <- function(sparse, map, rows = seq_len(map$rows)) {
  size <- sparse_size(sparse)
  check_matrix_size(size, length(rows), "{.fn predict} and {.fn confint} give standard errors.")
  column <- c(0L, sparse$columns)[map$from + 1L]
  place <- (match(map$row, rows) - 1) * size + column
  used <- which(column > 0 & !is.na(place))
  dense <- matrix(0, size, length(rows))
  dense[unique(place[used])] <- rowsum(map$value[used], place[used], reorder = FALSE)
  cpp_sparse_solve(sparse, dense, FALSE)
}

# L'^-1 times some columns, with a row for each coefficient. Standard normal ones give draws.
sparse_unwhiten <- function(sparse, white) {
  rbind(0, cpp_sparse_solve(sparse, white, TRUE))[sparse$columns + 1L, , drop = FALSE]
}

sparse_size <- function(sparse) if (is.null(sparse)) 0 else sparse$first[[length(sparse$first)]]

# That covariance times some columns, which have a row for each of the coefficients `own`.
sparse_times <- function(sparse, own, x) {
  columns <- sparse$columns[own]
  if (!any(columns > 0)) {
    return(0)
  }
  dense <- matrix(0, sparse_size(sparse), NCOL(x))
  dense[columns, ] <- take_rows(x, columns > 0)
  sparse_unwhiten(sparse, cpp_sparse_solve(sparse, dense, FALSE))
}

# The columns `own` of a posterior's whole covariance, over sigma^2, times a matrix.
covariance_times <- function(posterior, own, x) {
  cpp_multiply(posterior$root, cpp_multiply(posterior$root[own, , drop = FALSE], x, TRUE)) +
    sparse_times(posterior$sparse, own, x)
}

# A root of that covariance among the coefficients `own`, with a row for each.
covariance_root <- function(posterior, own) {
  root <- posterior$root[own, , drop = FALSE]
  columns <- posterior$sparse$columns[own]
  if (any(columns > 0)) cbind(root, cpp_sparse_root(posterior$sparse, columns)) else root
}

# The squared length of a vector, in the metric of the covariance that has a given root.
whitened_squares <- function(x, root) sum(backsolve(triangle(t(root)), x, transpose = TRUE)^2)

# The variance that the sparse part gives each row of a map, unless a caller has marked it `idle`.
sparse_squares <- function(sparse, map) {
  if (isTRUE(sparse$idle)) {
    return(0)
  }
  cpp_sparse_squares(sparse, map$row, c(0L, sparse$columns)[map$from + 1L], map$value, map$rows)
}

# The variance, or the covariance, that it gives some features. From each of their rows may be
# `taken` multiples of the columns of a `centre`, which has a row for each coefficient.
sparse_variance <- function(sparse, features, joint = FALSE) {
  index <- features$index
  map <- list(row = c(row(index)), from = c(index), value = c(features$local), rows = nrow(index))
  variance <-
    if (joint) cpp_outer_gram(t(sparse_whiten(sparse, map))) else sparse_squares(sparse, map)
  centre <- features$centre
  image <- if (!is.null(centre)) sparse_times(sparse, seq_len(nrow(centre)), centre)
  if (!is.matrix(image)) {
    return(variance)
  }
  taken <- features$taken
  half <- cpp_multiply(taken, cpp_multiply(centre, image, TRUE)) / 2 -
    cpp_indexed_product(index, features$local, image)
  if (!joint) {
    return(pmax(variance + 2 * rowSums(half * taken), 0))
  }
  half <- cpp_multiply(half, taken, transpose_b = TRUE)
  variance + half + t(half)
}

# The columns of some features times a matrix that has a row for each coefficient.
design_times <- function(posterior, features, b) {
  if (is.null(posterior$sparse)) {
    return(cpp_multiply(features$design, b))
  }
  out <- cpp_multiply(features$design, take_rows(b, features$shared)) +
    cpp_indexed_product(features$index, features$local, b)
  if (is.null(features$centre)) {
    return(out)
  }
  out - cpp_multiply(features$taken, cpp_multiply(features$centre, b, TRUE))
}

# A posterior with its sparse part as dense columns of its root.
dense_posterior <- function(posterior) {
  sparse <- posterior$sparse
  if (is.null(sparse)) {
    return(posterior)
  }
  size <- length(posterior$owner)
  check_matrix_size(size, size, "{.fn predict} and {.fn confint} give standard errors.")
  posterior$root <- cbind(posterior$root, sparse_unwhiten(sparse, diag(sparse_size(sparse))))
  posterior$sparse <- NULL
  posterior
}

# The covariance over sigma^2 of each level's coefficients, which are a column of `own`. Each is a
# column of the result.
level_blocks <- function(posterior, own) {
  size <- nrow(own)
  root <- posterior$root[match(own, posterior$primal), , drop = FALSE]
  shared <- vapply(seq_len(ncol(own)), function(level) {
    c(tcrossprod(root[(level - 1) * size + seq_len(size), , drop = FALSE]))
  }, double(size^2))
  sparse <- posterior$sparse
  if (is.null(sparse)) {
    return(matrix(shared, size^2))
  }
  shared + cpp_sparse_blocks(sparse, matrix(as.integer(sparse$columns[own]), size))
}
