# Successes out of a number of trials, as a proportion. See family-link.R.
distribution_binomial <- function(noise) {
  trials <- function(weights) if (isTRUE(noise$binary)) 1 else pmax(round(weights), 1)
  c(stats_parts(stats::binomial()), proportion_parts(noise), list(
    native = "binomial",
    dispersion = 1, weighted = !isTRUE(noise$binary),
    step = function(weights) 1 / trials(weights),
    log_density = function(y, mu, weights, dispersion) {
      stats::dbinom(round(y * trials(weights)), trials(weights), mu, log = TRUE)
    },
    cdf = function(y, mu, weights, dispersion) {
      stats::pbinom(y * trials(weights), trials(weights), mu)
    },
    draw = function(mu, weights, dispersion) {
      stats::rbinom(length(mu), trials(weights), mu) / trials(weights)
    },
    doubt = function(y, weights) {
      if (!are_whole(y) && !are_whole(y * weights)) {
        "are not whole numbers of successes. Give the trials as `weights`, or use quasibinomial."
      }
    },
    overdispersed = "Use `family = quasibinomial`."
  ))
}

# The same with a free dispersion, and so no distribution.
distribution_quasibinomial <- function(noise) {
  c(stats_parts(stats::quasibinomial()), proportion_parts(noise), native = "binomial")
}

# What all families of proportions share.
proportion_parts <- function(noise) {
  list(
    binary = isTRUE(noise$binary), trials = TRUE, scale = "logit",
    allows = function(y) y >= 0 & y <= 1, needs = "between 0 and 1",
    guess = function(y, weights, mean) {
      (weights * y + min(max(mean, least_mean), 1 - least_mean)) / (weights + 1)
    }
  )
}

# A response that is always 0 has no finite start, so its mean is taken to be this.
least_mean <- 1e-6
