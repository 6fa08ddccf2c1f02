# The smooth effects of a connected map sum to zero. The engine leaves their mean all but free, so
# that its factor stays sparse, and an intercept then shares that freedom.

# The places of a term's smooth effects among a posterior's coefficients.
smooth_places <- function(posterior, term) which(posterior$owner == term$id)[is_structured(term)]

# Is the mean of a term's smooth effects left free? The entries of a structure sum to its precision.
has_free_mean <- function(term) {
  structure <- term_structure(term)
  has_trait(term, "areas") &&
    sum(structure$diagonal, 2 * structure$entries) < mean(area_means)
}

# A posterior in which such a mean is held at 0. That takes one direction of its root, which no
# prediction depends on, down to what the rows leave uncertain of the intercept.
hold_area_means <- function(posterior) {
  for (term in Filter(has_free_mean, posterior$terms)) {
    own <- smooth_places(posterior, term)
    along <- colMeans(posterior$root[own, , drop = FALSE])
    precision <- posterior$lambda[[term$id]] * penalty_weights(term)[[term$size]]
    # With no intercept to share it, the rows settle the mean.
    if (sum(along^2) * precision * area_means[["whole"]] < 1 / 2) next
    mean <- list(row = 1L + 0L * own, from = own, value = 0 * own + 1 / length(own), rows = 1L)
    left <- sqrt(sum(sparse_whiten(posterior$sparse, mean)^2) / sum(along^2))
    image <- cpp_multiply(posterior$root, along) * (1 - left) / sum(along^2)
    posterior$root <- posterior$root - tcrossprod(image, along)
  }
  posterior
}

# Errors from a prior's diagonal, with those of smooth effects drawn again from their own prior.
with_area_draws <- function(errors, posterior, normal) {
  for (term in posterior$terms[with_trait(posterior$terms, "areas")]) {
    own <- smooth_places(posterior, term)
    draws <- cpp_structure_draws(term_structure(term), normal(length(own)))
    if (has_free_mean(term)) draws <- t(t(draws) - colMeans(draws))
    errors[own, ] <- draws / sqrt(posterior$lambda[[term$id]] * penalty_weights(term)[[term$size]])
  }
  errors
}
