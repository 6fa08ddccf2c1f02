# Inputs that differ only by rounding, as after single precision, are one input. A term in a
# blueprint whose inputs have such values holds `rounded`: for each input `NULL`, or its distinct
# `values` and the `tolerance` about each. Training rows are moved onto those values.
# The tolerance is set in src/design/survey.cpp.

# That for some inputs, from as many rows as show it; or `NULL` if none has any.
column_rounding <- function(x, sample = scatter_rows(NROW(x), support_bins)) {
  rounded <- cpp_rounding(take_rows(x, sample))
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
  delayedAssign("sample", scatter_rows(rows$n, support_bins))
  for (term in blueprint$terms) {
    tied <- !takes_factors(term) && !has_trait(term, "signal")
    rounded <- if (tied) column_rounding(rows$inputs[[term$id]], sample)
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
