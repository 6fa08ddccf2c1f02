# Counts whose variance is their mean. See family-link.R.
distribution_poisson <- function(noise) {
  c(stats_parts(stats::poisson()), count_parts(), list(
    native = "poisson", dispersion = 1, doubt = doubt_counts,
    log_density = function(y, mu, weights, dispersion) y * log(mu) - mu - lgamma(y + 1),
    cdf = function(y, mu, weights, dispersion) stats::ppois(y, mu),
    draw = function(mu, weights, dispersion) stats::rpois(length(mu), mu),
    overdispersed = "Use `family = \"negbin\"` or `family = quasipoisson`."
  ))
}

# The same with a free dispersion, and so no distribution.
distribution_quasipoisson <- function(noise) {
  c(stats_parts(stats::quasipoisson()), count_parts(), native = "poisson")
}

# What all families of counts share.
count_parts <- function() {
  list(
    allows = function(y) y >= 0, needs = "0 or more", weighted = FALSE, step = function(weights) 1,
    # The posterior mean, under an exponential prior with the mean of all rows.
    guess = function(y, weights, mean) (y + 1) / (1 + 1 / max(mean, least_mean))
  )
}

# The doubt about counts that are not whole.
doubt_counts <- function(y, weights) {
  if (!are_whole(y)) {
    "are not whole counts. For a rate, fit the count with `offset(log(time))`, or use quasipoisson."
  }
}
