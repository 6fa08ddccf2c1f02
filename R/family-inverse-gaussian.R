# Positive responses whose variance grows as the cube of their mean. See family-link.R.
distribution_inverse_gaussian <- function(noise) {
  parts <- replace(stats_parts(stats::inverse.gaussian()), "validmu", c(function(mu) all(mu > 0)))
  c(parts, list(
    native = "inverse.gaussian", allows = function(y) y > 0, needs = "above 0",
    likely_dispersion = function(deviance, pearson) deviance,
    log_density = function(y, mu, weights, dispersion) {
      spread <- dispersion / weights
      -(log(2 * pi * spread * y^3) + (y / mu - 1)^2 / (spread * y)) / 2
    },
    cdf = function(y, mu, weights, dispersion) {
      root <- sqrt(weights / dispersion / y)
      tail <- 2 * weights / dispersion / mu + stats::pnorm(-root * (y / mu + 1), log.p = TRUE)
      pmin(stats::pnorm(root * (y / mu - 1)) + exp(tail), 1)
    },
    # After Michael, Schucany and Haas (The American Statistician 30, 1976).
    draw = function(mu, weights, dispersion) {
      half <- stats::rnorm(length(mu))^2 * mu * dispersion / weights / 2
      larger <- 1 + half + sqrt(half * (half + 2))
      mu * ifelse(stats::runif(length(mu)) < 1 / (1 + larger), larger, 1 / larger)
    }
  ))
}
