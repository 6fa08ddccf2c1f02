# Positive responses whose spread is in proportion to their mean. See family-link.R.
distribution_gamma <- function(noise) {
  c(stats_parts(stats::Gamma()), list(
    native = "Gamma", allows = function(y) y > 0, needs = "above 0",
    remedy = "For positive values with exact zeros, use {.code family = \"tweedie\"}.",
    # The root of the first two terms in the dispersion of log(1 / x) - digamma(1 / x).
    likely_dispersion = function(deviance, pearson) 2 * deviance / (1 + sqrt(1 + 2 * deviance / 3)),
    log_density = function(y, mu, weights, dispersion) {
      stats::dgamma(y, weights / dispersion, scale = mu * dispersion / weights, log = TRUE)
    },
    cdf = function(y, mu, weights, dispersion) {
      stats::pgamma(y, weights / dispersion, scale = mu * dispersion / weights)
    },
    draw = function(mu, weights, dispersion) {
      stats::rgamma(length(mu), weights / dispersion, scale = mu * dispersion / weights)
    }
  ))
}
