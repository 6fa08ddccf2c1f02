# Gaussian noise. See family-noise.R for what a family holds.
family_gaussian <- function() {
  list(
    start = function(unit) list(family = "gaussian", unit = unit, log_sigma = 0, robustness = 1),
    update = function(noise, errors) noise,
    working = function(noise, z, raw) list(weights = 1),
    finish = function(noise) {
      noise$sigma <- noise$unit * exp(mean(noise$log_sigma))
      noise$log_sigma <- NULL
      noise
    },
    inflation = function(noise) 1,
    log_density = function(noise, z) stats::dnorm(z, log = TRUE),
    quantile = function(noise, p, df) stats::qt(p, df),
    draw = function(noise, n) stats::rnorm(n),
    normal = function(noise, z) z,
    slopes = function(noise, z, name) list(score = z^2 - 1, information = 2),
    shape = function(noise) double(),
    words = function(noise, show) "Gaussian, sigma"
  )
}

# Gaussian responses whose mean has a link. See family-link.R.
distribution_gaussian <- function(noise) {
  c(stats_parts(stats::gaussian()), list(
    native = "gaussian", allows = is.finite, needs = "finite", scale = "identity",
    log_density = function(y, mu, weights, dispersion) {
      stats::dnorm(y, mu, sqrt(dispersion / weights), log = TRUE)
    },
    cdf = function(y, mu, weights, dispersion) stats::pnorm(y, mu, sqrt(dispersion / weights)),
    draw = function(mu, weights, dispersion) {
      stats::rnorm(length(mu), mu, sqrt(dispersion / weights))
    }
  ))
}
