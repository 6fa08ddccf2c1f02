# Sums over the columns `(x - center) / scale` of inputs that may be sparse. To centre a sparse
# matrix would fill it, so the centres are taken out of the sums instead.

# The `extent` and the weighted `moments` of each column.
column_survey <- function(x, weights) {
  if (!is_sparse_matrix(x)) {
    return(list(extent = cpp_ranges(x)[1:2, , drop = FALSE], moments = cpp_moments(x, weights)))
  }
  counts <- diff(x@p)
  column <- stored_columns(x)
  sorted <- x@x[order(column, x@x)]
  used <- counts > 0
  extent <- matrix(0, 2, ncol(x))
  extent[, used] <- rbind(sorted[x@p[-length(x@p)][used] + 1], sorted[x@p[-1][used]])
  gaps <- counts < nrow(x)
  extent[, gaps] <- rbind(pmin(extent[1, gaps], 0), pmax(extent[2, gaps], 0))
  share <- weights[x@i + 1] / sum(weights)
  total <- function(values) unname(Matrix::colSums(with_stored(x, share * values)))
  span <- extent[2, ] - extent[1, ]
  mean <- ifelse(span > 0, total(x@x), extent[1, ])
  # In units of the span, no square overflows.
  unit <- span + (span == 0)
  squares <- total(((x@x - mean[column]) / unit[column])^2) +
    gaps * pmax(1 - total(1), 0) * (mean / unit)^2
  list(extent = extent, moments = rbind(mean, span * sqrt(squares), deparse.level = 0))
}

# The standardised columns in two parts: most are `sparse` less their `shift`, and the rest `dense`.
# A column that is `full` is centred at once: its centre may dwarf its spread, and would cancel.
standardised_parts <- function(x, center, scale, full) {
  dense <- cpp_standardise(as.matrix(x[, full, drop = FALSE]), center[full], scale[full])
  x <- as_sparse_matrix(if (any(full)) x[, !full, drop = FALSE] else x)
  list(
    sparse = with_stored(x, x@x / scale[!full][stored_columns(x)]),
    shift = (center / scale)[!full], dense = dense, full = full
  )
}

# The columns of a sparse matrix that are mostly stored, and so cost little more when dense.
full_columns <- function(x) diff(x@p) > nrow(x) / 2

# The product of such parts with some coefficients.
standardised_times <- function(parts, b) {
  sparse <- b[!parts$full]
  as.vector(parts$sparse %*% sparse) - sum(parts$shift * sparse) + c(parts$dense %*% b[parts$full])
}

# The sum of the squares in each of their rows.
standardised_squares <- function(parts) {
  x <- parts$sparse
  stored <- with_stored(x, x@x * (x@x - 2 * parts$shift[stored_columns(x)]))
  unname(Matrix::rowSums(stored)) + sum(parts$shift^2) + rowSums(parts$dense^2)
}

# The inner products of the standardised columns with a vector.
standardised_cross <- function(x, center, scale, values) {
  if (!is_sparse_matrix(x)) {
    return(cpp_standardised_cross(x, center, scale, values))
  }
  c(parts_cross(standardised_parts(x, center, scale, full_columns(x)), cbind(values)))
}

# The same for their parts, with each column of a matrix.
parts_cross <- function(parts, values) {
  out <- matrix(0, length(parts$full), ncol(values))
  out[parts$full, ] <- crossprod(parts$dense, values)
  out[!parts$full, ] <- as.matrix(Matrix::crossprod(parts$sparse, values)) -
    outer(parts$shift, colSums(values))
  out
}

# The quadratic form of a symmetric matrix in each column of such parts.
parts_quadratic <- function(parts, form) {
  x <- parts$sparse
  columns <- seq_len(ncol(x))
  blocks <- split(columns, as.integer(columns * (nrow(x) / block_numbers)))
  squares <- unlist(lapply(unname(blocks), function(some) {
    block <- x[, some, drop = FALSE]
    product <- as.matrix(form %*% block)[cbind(block@i + 1, stored_columns(block))]
    Matrix::colSums(with_stored(block, block@x * product))
  }))
  out <- double(length(parts$full))
  out[parts$full] <- colSums(parts$dense * cpp_multiply(form, parts$dense))
  out[!parts$full] <- squares + parts$shift^2 * sum(form) -
    2 * parts$shift * as.vector(Matrix::crossprod(x, rowSums(form)))
  out
}

# The inner products of the standardised rows of `a` with those of `b`, or with its own. It is
# `NULL` where the columns themselves serve as well.
standardised_kernel <- function(a, b, center, scale) {
  if (!is_sparse_matrix(a)) {
    return(if (is.null(b)) {
      cpp_standardised_gram(a, center, scale)
    } else if (is_sparse_matrix(b)) {
      t(standardised_kernel(b, a, center, scale))
    })
  }
  # The larger set of rows tells best which columns are full.
  full <- full_columns(if (is_sparse_matrix(b) && nrow(b) > nrow(a)) b else a)
  left <- standardised_parts(a, center, scale, full)
  right <- if (is.null(b)) left else standardised_parts(b, center, scale, full)
  shifted <- function(part) as.vector(part$sparse %*% part$shift) - sum(part$shift^2) / 2
  kernel <- unname(as.matrix(Matrix::tcrossprod(left$sparse, right$sparse)))
  if (any(full)) kernel <- kernel + cpp_multiply(left$dense, right$dense, transpose_b = TRUE)
  kernel - outer(shifted(left), shifted(right), "+")
}
