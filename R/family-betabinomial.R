# Below the first precision nearly all trials of a row agree. At the second they are binomial.
betabinomial_precision <- c(1e-4, 1e8)

# Successes in trials whose chance has a beta distribution, as a proportion. See family-link.R.
distribution_betabinomial <- function(noise) {
  precision <- noise$shape[["precision"]] %||% 1
  log_density <- function(y, mu, weights, dispersion) {
    count <- round(y * weights)
    lchoose(weights, count) - lbeta(mu * precision, (1 - mu) * precision) +
      lbeta(mu * precision + count, (1 - mu) * precision + weights - count)
  }
  cdf <- function(y, mu, weights, dispersion) {
    count <- rep_len(round(y * weights), length(mu))
    weights <- rep_len(weights, length(mu))
    total <- 0 * mu
    for (k in seq_len(max(count + 1, 0)) - 1) {
      own <- which(count >= k)
      total[own] <- total[own] + exp(log_density(k / weights[own], mu[own], weights[own]))
    }
    total
  }
  c(proportion_parts(noise), list(
    native = "betabinomial", words = "beta-binomial", joint = TRUE, glm = FALSE, dispersion = 1,
    variance = function(mu) mu * (1 - mu), step = function(weights) 1 / weights,
    moments = function(mu, weights, dispersion) {
      list(mean = mu, variance = mu * (1 - mu) * (precision / weights + 1) / (precision + 1))
    },
    shapes = cbind(precision = betabinomial_precision), start = function(y, mu, weights) 10,
    doubt = distribution_binomial(noise)$doubt, log_density = log_density, cdf = cdf,
    best = function(y, weights) log_density(y, pmin(pmax(y, least_mean), 1 - least_mean), weights),
    draw = function(mu, weights, dispersion) {
      chance <- stats::rbeta(length(mu), mu * precision, (1 - mu) * precision)
      stats::rbinom(length(mu), weights, chance) / weights
    }
  ))
}
