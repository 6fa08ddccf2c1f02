# The `structure` of a term's levels: a sparse matrix that multiplies the precision of one level, as
# in src/prior/structure.h. It has its `diagonal` and `log_det`, and any `links` with their
# `entries`. It applies to the columns after the first `structured`, which is a trait.

term_structure <- function(term) term[["structure"]] %||% term$traits[["structure"]]

# Is the prior of a term's coefficients more than a weight on each?
is_dependent <- function(term) {
  has_trait(term, "markov") || has_trait(term, "areas") || is_sited(term)
}

# Which of a curve's columns have the structure?
is_structured <- function(term) seq_len(term$size) > (term$traits[["structured"]] %||% 0)

# The weight of each of a term's coefficients on the diagonal of its penalty.
coefficient_weights <- function(term) {
  weights <- rep_len(penalty_weights(term), term_size(term))
  diagonal <- term_structure(term)$diagonal
  if (is.null(diagonal)) weights else weights * rep(diagonal, each = term$size)^is_structured(term)
}

# What the links of a term add to its penalty at some coefficients, over lambda.
link_squares <- function(term, coefficients) {
  structure <- term_structure(term)
  if (length(structure$entries) == 0) {
    return(0)
  }
  own <- matrix(coefficients, term$size)
  products <- own[, structure$links[, 1], drop = FALSE] * own[, structure$links[, 2], drop = FALSE]
  2 * sum(is_structured(term) * penalty_weights(term) * products %*% structure$entries)
}

# Each level's lambda over the term's, at some rows; 1 in a new level.
level_ratios <- function(term, rows) {
  if (is.null(term[["structure"]])) {
    return(1)
  }
  replace(term$structure$diagonal[rows$by[[term$id]]], rows$unseen[[term$id]] > 0, 1)
}
