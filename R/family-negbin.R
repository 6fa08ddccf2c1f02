# Below the first theta nearly all counts are 0. At the second, those of any usual size are Poisson.
negbin_theta <- c(1e-4, 1e8)

# Counts with variance `mu + mu^2 / theta`. See family-link.R.
distribution_negbin <- function(noise) {
  theta <- (noise$shape[["theta"]] %||% 1) * exp(-2 * (noise[["spread"]] %||% 0))
  c(count_parts(), list(
    words = "negative binomial", title = paste0("Negative Binomial(", round(theta[1], 4), ")"),
    native = "negbin", shaped = TRUE, dispersion = 1, doubt = doubt_counts,
    variance = function(mu) mu + mu^2 / theta,
    deviance = function(y, mu, weights) {
      2 * weights * (y * log((y + (y == 0)) / mu) - (y + theta) * log1p((y - mu) / (mu + theta)))
    },
    shapes = cbind(theta = negbin_theta),
    # At so large a mean, the excess over a Poisson variance keeps its digits for any theta.
    shape_of = function(variance) c(theta = 2^60 / (variance(2^30) - 2^30)),
    start = function(y, mu, weights) {
      sum(weights * mu) / max(sum(weights * ((y - mu)^2 / mu - 1)), sum(weights) / 10)
    },
    log_density = function(y, mu, weights, dispersion) {
      ways <- ifelse(y > 0, -lbeta(theta, y) - log(y) - y * log(theta), 0)
      ways + y * log(mu) - (y + theta) * log1p(mu / theta)
    },
    cdf = function(y, mu, weights, dispersion) stats::pnbinom(y, theta, mu = mu),
    draw = function(mu, weights, dispersion) stats::rnbinom(length(mu), theta, mu = mu)
  ))
}
