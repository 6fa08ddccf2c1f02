# Times to an event, by Cox's partial likelihood. The response is whether a row ends in an event,
# and `mu` is its hazard ratio. It has no distribution. See family-link.R and design-survival.R.
distribution_cox <- function(noise) {
  list(
    native = "cox", words = "Cox", joint = TRUE, coupled = TRUE, baseline = TRUE, glm = FALSE,
    dispersion = 1, weighted = FALSE, variance = identity, allows = function(y) y >= 0,
    guess = function(y, weights, mean) 1 + 0 * y, outcome = function(mu, weights) mu
  )
}
