# Solving a model in which some linear terms have a prior whose mean is not zero.

# A linear term's values at some rows, given its coefficients.
input_times <- function(term, rows, coefficients) {
  x <- term_input(term, rows)
  b <- coefficients / term$basis$scale
  values <- as.vector(if (isS4(x)) x %*% b else cpp_multiply(x, b)) - sum(b * term$basis$center)
  values * (rows$multipliers[[term$id]] %||% 1)
}

# As solve_state(), where some terms' priors have a `mean`: its values are an offset to the rest.
solve_about_means <- function(source, state, control, ...) {
  terms <- Filter(has_prior_mean, state$terms)
  rows <- source$rows
  known <- Reduce(`+`, lapply(terms, function(term) input_times(term, rows, term$basis$mean)))
  # Newton's method starts from the last fit.
  if (is_linked(source)) rows$y <- source$memory$at$eta[, 1]
  rows[c("y", "offset")] <- list(rows$y - known, (rows$offset %||% 0) + known)
  rest <- memory_source(rows, state$terms, control)
  kept <- intersect(c("noise", "variance", "usual_weight", "shape", "kernel"), names(source))
  rest[kept] <- source[kept]
  best <- solve_zero_mean(rest, state, control, ...)[[1]]
  for (term in terms) {
    own <- best$owner == term$id
    best$coefficients[own] <- best$coefficients[own] + term$basis$mean
  }
  if (is_linked(source)) {
    source$memory$at <- rest$memory$at
    source$memory$at$eta[, 1] <- rest$memory$at$eta[, 1] + known
  }
  list(best)
}

has_prior_mean <- function(term) has_trait(term, "selected") && !is.null(term$basis[["mean"]])
