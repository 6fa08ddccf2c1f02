# Inputs that differ only by rounding, as after single precision, are one input. A term in a
# blueprint whose inputs have such values holds `rounded`: for each input `NULL`, or its distinct
# `values` and the `tolerance` about each. Training rows are moved onto those values.

# Values may be one if they agree to the first share of their size, which is a digit less than
# single precision and most files keep, and to the second share of their input's spread, so that a
# distant origin merges nothing. Whatever the spread, arithmetic moves a double by the third share.
rounding_error <- c(size = 1e-5, spread = 1e-4, arithmetic = 4 * .Machine$double.eps)

# The spread leaves out this share of the values at each end, which may be codes.
stray_share <- 0.02

# Rounding leaves more gaps within the tolerance than up to this many times beyond. Dense values of
# a continuous input do not.
rounding_margin <- 100

# How far from each of some sorted values another may lie, and be the same but for rounding.
rounding_tolerance <- function(values) {
  strays <- floor(stray_share * length(values))
  spread <- values[[length(values) - strays]] - values[[1 + strays]]
  near <- pmin.int(rounding_error[["size"]] * abs(values), rounding_error[["spread"]] * spread)
  pmax.int(near, rounding_error[["arithmetic"]] * pmax.int(abs(values), spread))
}

# One of each set of sorted values that differ only by rounding.
distinct_values <- function(values) {
  values[c(TRUE, diff(values) > rounding_tolerance(values)[-1])]
}

# The `values` and `tolerance` of an input that shows rounding, or `NULL`.
find_rounding <- function(x) {
  values <- sort.int(unique(x), method = "quick")
  tolerance <- rounding_tolerance(values)
  gaps <- diff(values) / tolerance[-1]
  if (2 * sum(gaps <= 1) > sum(gaps <= rounding_margin)) {
    first <- c(TRUE, gaps > 1)
    list(values = values[first], tolerance = tolerance[first])
  }
}

# That for each column of some inputs, from as many rows as show it; or `NULL` if none has any.
column_rounding <- function(x) {
  x <- as.matrix(take_rows(x, scatter_rows(NROW(x), support_bins)))
  rounded <- lapply(seq_len(ncol(x)), function(j) find_rounding(x[, j]))
  if (any(lengths(rounded) > 0)) rounded
}

# Inputs with that rounding undone.
undo_rounding <- function(x, rounded) {
  for (j in which(lengths(rounded) > 0)) {
    own <- rounded[[j]]
    column <- (j - 1) * NROW(x) + seq_len(NROW(x))
    nearest <- pmax.int(findInterval(x[column], own$values - own$tolerance), 1)
    same <- abs(x[column] - own$values[nearest]) <= own$tolerance[nearest]
    x[column[same]] <- own$values[nearest[same]]
  }
  x
}

# A blueprint whose terms know how their inputs were rounded, from some or all training rows.
learn_rounding <- function(blueprint, rows) {
  for (term in blueprint$terms) {
    rounded <- if (!takes_factors(term)) column_rounding(rows$inputs[[term$id]])
    if (!is.null(rounded)) blueprint$terms[[term$id]]$rounded <- rounded
  }
  blueprint
}

# Molded training rows with their terms' rounding undone.
merge_rounded <- function(rows, blueprint) {
  for (term in blueprint$terms) {
    if (is.null(term$rounded)) next
    rows$inputs[[term$id]] <- undo_rounding(rows$inputs[[term$id]], term$rounded)
  }
  rows
}
