# A Tweedie response is the sum of a Poisson number of gamma variables, so it may be exactly 0.

# Nearer to 1 than these powers the density breaks into spikes, and nearer to 2 it has no zeros.
tweedie_powers <- c(1.01, 1.99)

# Responses of 0 or more, with variance `dispersion mu^power`. See family-link.R.
distribution_tweedie <- function(noise) {
  p <- noise$shape[["power"]] %||% mean(tweedie_powers)
  shape <- (2 - p) / (p - 1)
  jumps <- function(mu, spread) mu^(2 - p) / (spread * (2 - p))
  list(
    words = "Tweedie", dispersion = noise$shape[["dispersion"]] %||% 1, atom = TRUE,
    title = "Tweedie", native = "tweedie",
    variance = function(mu) exp(p * log(mu)), allows = function(y) y >= 0, needs = "0 or more",
    guess = function(y, weights, mean) (3 * y + mean + (mean == 0) * least_mean) / 4,
    deviance = function(y, mu, weights) {
      best <- y^(2 - p) / (1 - p) / (2 - p)
      2 * weights * pmax(best - mu^(1 - p) * (y / (1 - p) - mu / (2 - p)), 0)
    },
    shapes = cbind(power = tweedie_powers, dispersion = c(1e-300, 1e300)),
    shape_of = function(variance) c(power = log2(variance(2))),
    # The dispersion moves with the power. That at the typical mean does not.
    to_search = function(shape, mean) {
      c((log(shape[[2]]) + (shape[[1]] - 2) * log(mean)) / 2, stats::qlogis(shape[[1]] - 1))
    },
    from_search = function(value, mean) {
      power <- 1 + stats::plogis(value[[2]])
      c(power, exp(2 * value[[1]]) * mean^(2 - power))
    },
    start = function(y, mu, weights) c(p, mean(weights * (y - mu)^2 / mu^p)),
    log_density = function(y, mu, weights, dispersion) {
      rate <- jumps(mu, dispersion / weights)
      seen <- which(y > 0)
      sums <- (y * rate * shape / mu)[seen]
      series <- cpp_tweedie_series(log(rate[seen]) + shape * log(sums), shape)
      replace(-rate, seen, series - rate[seen] - sums - log(y[seen]))
    },
    cdf = function(y, mu, weights, dispersion) {
      rate <- jumps(mu, dispersion / weights)
      sums <- y * rate * shape / mu
      cpp_tweedie_cdf(sums, rep_len(rate, length(sums)), shape)
    },
    draw = function(mu, weights, dispersion) {
      rate <- jumps(mu, dispersion / weights)
      stats::rgamma(length(mu), stats::rpois(length(mu), rate) * shape, rate * shape / mu)
    }
  )
}
