# Evaluating a posterior whose dual terms have sparse inputs, without forming their columns.

# The terms of a posterior that can be evaluated so at some rows.
wide_terms <- function(posterior, rows) {
  Filter(function(term) {
    is_sparse_matrix(rows$inputs[[term$id]]) && is.null(c(term$by, term$multiplier, rows$slopes))
  }, posterior$terms[posterior$dual$terms])
}

# As `evaluate_blocks()`, for one such posterior.
evaluate_wide <- function(posterior, rows, se) {
  ids <- vapply(wide_terms(posterior, rows), `[[`, 0, "id")
  included <- posterior$included %||% seq_along(posterior$terms)
  kept <- !posterior$owner %in% ids
  rest <- posterior
  rest[c("coefficients", "owner", "primal")] <- list(
    posterior$coefficients[kept], posterior$owner[kept], cumsum(kept)[posterior$primal]
  )
  for (t in ids) rest$terms[[t]]$size <- 0
  evaluate_blocks(list(rest), rows, se, function(rest, rows) {
    at <- posterior_features(rest, rows, se, included = setdiff(included, ids))
    for (t in intersect(ids, included)) at <- with_wide_term(at, posterior, t, rows, se)
    at
  })
}

# Features with a term's part of the mean and, if they are to have a `spread`, of the variance.
with_wide_term <- function(features, posterior, t, rows, spread) {
  term <- posterior$terms[[t]]
  units <- phi_units(term$basis)
  x <- term_input(term, rows)
  parts <- standardised_parts(x, units$center, units$scale, full_columns(x))
  own <- standardised_times(parts, posterior$coefficients[posterior$owner == t])
  features$kriged <- (features$kriged %||% 0) + own
  if (spread) {
    training <- posterior$dual$rows
    lambda <- posterior$lambda[[t]]
    cross <- t(weigh(term_kernel(term, training, rows), training)) / lambda
    features$cross <- set_for_term(features$cross, posterior$terms, t, cross)
    features$prior <- features$prior + standardised_squares(parts) / lambda
  }
  features
}
