# Curves of a given shape. Near its minimum the penalised sum of squares is the squared distance in
# the posterior's own metric, so the best curve of that shape is the nearest one.

# Let each curve that has a shape move its knots to suit its fit.
follow_shapes <- function(source, state, control) {
  shaped <- which(with_trait(state$terms, "constrained") & state$open)
  if (length(shaped) == 0) {
    return(state)
  }
  fits <- lapply(seq_along(state$best), function(r) {
    constrain_posterior(state$best[[r]], source, r)$coefficients / source$scale[[r]]
  })
  for (term in state$terms[shaped]) {
    own <- lapply(fits, `[`, state$best[[1]]$owner == term$id)
    basis <- phi_follow(term$basis, matrix(unlist(own), term$size))
    if (is.null(basis)) next
    state$terms[[term$id]] <- with_centred_basis(term, basis, source)
    state$variance[[term$id]] <- starting_variance
  }
  if (any(state$variance > 0)) search_knots(source, state, control, list()) else state
}

# A posterior whose curves have their shapes. Returns the posterior, with `held`: the directions of
# its root in which a constraint binds.
constrain_posterior <- function(posterior, source, r) {
  shaped <- with_trait(posterior$terms, "constrained")
  if (!any(shaped)) {
    return(posterior)
  }
  if (!is.null(posterior$dual)) {
    fail(
      "term", "{.arg shape} cannot be used beside a term that is solved through its kernel matrix.",
      i = "Give {.fn phi_gp} a {.arg rank} below the number of rows."
    )
  }
  if (any(vapply(posterior$terms[shaped], is_grouped, NA))) posterior <- dense_posterior(posterior)
  scale <- source$scale[[r]]
  before <- posterior$coefficients / scale
  found <- nearest_shapes(posterior, as.matrix(before))
  after <- c(found$coefficients)
  posterior$coefficients <- after * scale
  posterior$held <- found$held
  lost <- ncol(found$held) - sum(posterior$penalty * cpp_multiply(posterior$root, found$held)^2)
  own <- c(FALSE, shaped)
  posterior$edf[own] <- posterior$edf[own] * max(1 - lost / sum(posterior$edf[own]), 0)
  rss <- (sqrt(posterior$rss) / scale)^2 + sum(found$points^2) +
    sum(posterior$penalty * (before - after) * (before + after))
  with_rss(posterior, max(rss, 0), source, r)
}

# The nearest coefficients that give each curve its shape. Returns the new `coefficients`, and
# what cpp_nearest_feasible() does.
nearest_shapes <- function(posterior, coefficients) {
  shaped <- posterior$terms[with_trait(posterior$terms, "constrained")]
  constrain <- function(values) {
    do.call(rbind, lapply(shaped, function(term) {
      own <- values[posterior$owner == term$id, , drop = FALSE]
      cpp_within_cells(phi_constraints(term$basis), own)
    }))
  }
  found <- cpp_nearest_feasible(t(constrain(posterior$root)), -constrain(coefficients))
  c(found, list(coefficients = coefficients + cpp_multiply(posterior$root, found$points)))
}

# The constraints of all terms, as rows of multiples of the coefficients; or `NULL`.
shape_constraints <- function(terms, plain) {
  owner <- column_layout(plain, terms, double(length(terms)))$owner
  do.call(rbind, lapply(terms[with_trait(terms, "constrained")], function(term) {
    own <- kronecker(diag(max(1, length(term$levels))), phi_constraints(term$basis))
    rows <- matrix(0, nrow(own), length(owner))
    rows[, owner == term$id] <- own
    rows
  }))
}
