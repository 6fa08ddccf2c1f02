# Below the first precision nearly all values round to 0 or 1. At the second they have no noise.
beta_precision <- c(1e-2, 1e10)

# Proportions with variance `mu (1 - mu) / (1 + precision)`. See family-link.R.
distribution_beta <- function(noise) {
  precision <- (noise$shape[["precision"]] %||% 1) * exp(-2 * (noise[["spread"]] %||% 0))
  log_density <- function(y, mu, weights, dispersion) {
    stats::dbeta(y, mu * precision, (1 - mu) * precision, log = TRUE)
  }
  score <- function(y, mu) {
    precision * (stats::qlogis(y) - digamma(mu * precision) + digamma((1 - mu) * precision))
  }
  information <- function(mu) {
    precision^2 * (trigamma(mu * precision) + trigamma((1 - mu) * precision))
  }
  list(
    native = "beta", shaped = TRUE, glm = FALSE, dispersion = 1, weighted = FALSE, scale = "logit",
    score = score, information = information,
    variance = function(mu) mu * (1 - mu) / (1 + precision), log_density = log_density,
    allows = function(y) y > 0 & y < 1, needs = "strictly between 0 and 1",
    remedy = "For proportions with exact 0s or 1s, use {.code family = quasibinomial}.",
    deviance = function(y, mu, weights) {
      best <- likeliest_beta(y, precision, score, information)
      2 * weights * pmax(log_density(y, best) - log_density(y, mu), 0)
    },
    shapes = cbind(precision = beta_precision),
    shape_of = function(variance) c(precision = 1 / (4 * variance(1 / 2)) - 1),
    start = function(y, mu, weights) sum(weights) / sum(weights * (y - mu)^2 / (mu * (1 - mu))),
    cdf = function(y, mu, weights, dispersion) {
      stats::pbeta(y, mu * precision, (1 - mu) * precision)
    },
    draw = function(mu, weights, dispersion) {
      stats::rbeta(length(mu), mu * precision, (1 - mu) * precision)
    }
  )
}

# From the start below, so many of Newton's steps reach the likelihood's digits.
beta_steps <- 6

# The mean under which each response is likeliest, which is not the response itself.
likeliest_beta <- function(y, precision, score, information) {
  logit <- stats::qlogis(y)
  # Near 0, the score is ruled by the pole of the digamma function.
  eta <- sign(logit) * pmin(abs(logit), log1p(precision * abs(logit)))
  for (step in seq_len(beta_steps)) {
    mu <- stats::plogis(eta)
    eta <- eta + score(y, mu) / (information(mu) * mu * (1 - mu))
  }
  stats::plogis(eta)
}
