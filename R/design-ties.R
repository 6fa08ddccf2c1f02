# Rows that share their inputs may share their noise, where they agree far better than their
# neighbours do: see Objective::likelihood() in the core. A tie is judged on the terms' inputs, and
# again on all predictors.

# The columns that make rows tied, for each way of judging it.
tie_keys <- function(rows) {
  inputs <- c(lapply(rows$inputs, tie_key), rows$by, rows$multipliers)
  plain <- list(rows$x, rows$local, rows$level)
  if (is.null(rows$x)) list(inputs) else list(inputs, c(inputs, plain))
}

# Inputs as such columns. A sparse row is known by the sum of the hashes of its entries.
tie_key <- function(x) {
  if (!is_sparse_matrix(x)) {
    return(if (NCOL(x) > hashed_columns) wide_key(x) else x)
  }
  hashes <- cpp_hash_rows(list(x@x, as.double(stored_columns(x))), length(x@x))
  unname(Matrix::rowSums(with_stored(x, hashes * (x@x != 0))))
}

# The core reads only so many columns of a matrix: see as_keys().
hashed_columns <- 256

# The key of a wider matrix. Rows that are mostly zero may differ in none of those columns.
wide_key <- function(x) {
  key <- cpp_hash_rows(list(x), nrow(x))
  # Chunks must all be keyed alike, but they are never so wide.
  if (ncol(x) > limits$columns && !anyDuplicated(key)) {
    return(key)
  }
  for (some in split(seq_len(ncol(x)), seq_len(ncol(x)) %/% hashed_columns)) {
    key <- cpp_hash_rows(list(key, x[, some, drop = FALSE]), nrow(x))
  }
  key
}

# Tables of the tied rows, for each way of judging them. Those of chunks merge.
tabulate_ties <- function(rows, units) {
  # The inputs ride along as responses, so that the first table knows which ties are neighbours.
  places <- list()
  for (level in rows$by) if (!is.null(level)) places <- c(places, list(as.double(level)))
  for (x in rows$inputs) if (length(x) <= ordered_inputs * rows$n) places <- c(places, list(x))
  tables <- tie_keys(rows)
  for (way in seq_along(tables)) {
    values <- column_set(c(if (way == 1) places, list(rows$y)), rows, units$shift, units$scale)
    tables[[way]] <- cpp_tabulate_ties(tables[[way]], values)
  }
  tables
}

# In more inputs than a surface has, rows that are next in order are not near each other.
ordered_inputs <- 3

# The tables of two sets of rows together.
merge_ties <- function(a, b) if (!is.null(a)) Map(cpp_merge_ties, a, b)

# Where a table holds a sample of the ties, their scatter is taken to be this many standard errors
# above its estimate, so that sampling does not pass for shared noise.
tie_caution <- 3

# The scatter within ties, by the `way` of judging them that leaves the least: its `df` and
# `squares`; whether most ties hold for the `whole` of the predictors; the mean `size` of a row's
# tie; and the `toll` for sharing noise. `NULL` if no rows are tied.
summarise_ties <- function(tables, n, responses) {
  ties <- NULL
  for (way in seq_along(tables)) {
    entries <- tables[[way]]$entries
    counts <- entries[2, ]
    seen <- sum(counts) - length(counts)
    df <- n * seen / max(sum(counts), 1)
    if (seen == 0) next
    variance <- rowSums(entries[nrow(entries) + 1 - responses:1, , drop = FALSE]) / seen
    squares <- df * variance * (1 + (tables[[way]]$share < 1) * tie_caution * sqrt(2 / seen))
    if (!is.null(ties) && sum(squares) / df >= sum(ties$squares) / ties$df) next
    ties <- list(df = df, squares = squares, way = way, size = sum(counts^2) / sum(counts))
  }
  if (is.null(ties)) {
    return(NULL)
  }
  between <- neighbour_variance(tables[[1]]$entries, responses)
  toll <- sharing_toll(ties$squares / ties$df, between, ties$size, n - ties$df, ties$df)
  c(ties, list(whole = df > ties$df / 2, toll = toll))
}

# How far each tie's mean lies from its neighbours', as a variance at a weight of 1, peaks aside.
neighbour_variance <- function(entries, responses) {
  count <- ncol(entries) - 2
  if (count < 1) {
    return(double(responses))
  }
  kept <- ceiling(max(count - peak_bends * sqrt(count), count / 2))
  expected <- count * stats::pchisq(stats::qchisq(kept / (count + 1), 1), 3)
  cpp_least_bends(entries, responses, kept) / expected * sum(entries[3, ]) / sum(entries[2, ])
}

# The largest second differences, this many times the root of their number, may be real peaks. That
# is a dozen peaks in 365 days. Half are always kept.
peak_bends <- 2

# Sharing noise must gain this much log likelihood: odds of about 1,000 to 1. Copies need gain none.
# Their variance is below the second share of their neighbours'.
shared_noise <- c(toll = 7, copies = 1e-8)

# Rows that share noise agree better than their neighbours do. Few neighbours give a rough variance,
# so the margin grows by the first number over the count of ties. A sample is seldom read more often
# than the second, and samples outnumber their readings, while in seasons few values have many rows.
# So the margin in standard deviations is the third number times the further rows, over that count.
tie_margin <- c(rough = 24, readings = 5, further = 12)

# The log odds against `count` ties of some `size` sharing their noise, given two variances. The
# neighbours must by themselves promise half of that, on the `df` within ties.
sharing_toll <- function(within, between, size, count, df) {
  further <- max(size - tie_margin[["readings"]], 0)
  needed <- 1 + tie_margin[["rough"]] / count + (tie_margin[["further"]] * further / count)^2
  toll <- shared_noise[["toll"]] * (within > shared_noise[["copies"]] * between)
  promise <- df / 2 * (log(between / within) - 1 + within / between)
  replace(toll, within * needed > between | (toll > 0 & promise < toll / 2), Inf)
}

# The `df` and `whole` of a source's ties, and the `root` of each response's squares; or `NULL`.
within_ties <- function(source) {
  ties <- source$ties()
  if (!is.null(ties)) c(ties[c("df", "whole")], list(root = sqrt(ties$squares) * source$scale))
}

# The variance between ties over that of all rows, or 1 if it is less. The `share` of the residual
# squares lies within ties, as do `tied` of their `df`.
between_ratio <- function(share, tied, df) {
  ratio <- (1 - share) * df / max(df - tied, 1)
  if (isTRUE(ratio > 1)) ratio else 1
}

# Can a source's tied rows share their noise?
may_share_noise <- function(source) any(source$ties()$toll < Inf)

# One row for each set of tied rows, with their mean response and total weight.
collapse_ties <- function(rows, way) {
  hash <- cpp_hash_rows(tie_keys(rows)[[way]], rows$n)
  first <- which(!duplicated(hash))
  weights <- rows$weights %||% rep(1, rows$n)
  name <- if (is_linked(rows)) "observed" else "y"
  sums <- unname(rowsum(cbind(weights, weights * rows[[name]]), match(hash, hash[first])))
  rows <- slice_rows(rows, first)
  rows$weights <- sums[, 1]
  rows[[name]] <- sums[, -1] / sums[, 1]
  rows
}
