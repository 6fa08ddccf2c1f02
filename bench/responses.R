# Classes, times to an event, extra zeros and the beta-binomial: their bands and tests in
# simulations, and the cost of a large Cox model. Rates are in percent.

source("bench/common.R")

# For each family: the `response` about a linear predictor, and the `call` that fits some terms.
models <- list(
  ordinal = list(
    response = function(eta) findInterval(eta + rlogis(length(eta)), c(-1, 0, 1.5)),
    arguments = list(family = "ordinal")
  ),
  multinomial = list(
    response = function(eta) max.col(cbind(0, eta, -eta / 2) - log(rexp(3 * length(eta)))),
    arguments = list(family = "multinomial")
  ),
  cox = list(response = function(eta) {
    times <- cbind(rexp(length(eta), exp(eta)), rexp(length(eta), 0.4))
    survival::Surv(ceiling(50 * pmin(times[, 1], times[, 2])), times[, 1] < times[, 2])
  }),
  inflated = list(
    response = function(eta) {
      rnbinom(length(eta), 3, mu = exp(1 + eta)) * rbinom(length(eta), 1, 0.7)
    },
    arguments = list(family = "negbin", zero = ~1)
  ),
  hurdle = list(
    response = function(eta) rgamma(length(eta), 2, exp(-eta)) * rbinom(length(eta), 1, 0.7),
    arguments = list(family = Gamma("log"), zero = ~1)
  ),
  betabinomial = list(
    response = function(eta) {
      count <- rbinom(length(eta), 10, rbeta(length(eta), 5 * plogis(eta), 5 * plogis(-eta)))
      cbind(count, 10 - count)
    },
    arguments = list(family = "betabinomial")
  )
)

# In 1,000 sets of 400 rows: how much of a sine wave its 95% band covers, and how often the 5% test
# rejects a useless curve beside it.
calibration <- function() {
  options(basisreg.threads = 1)
  tabulate_by(models, function(model) {
    100 * over_sets(1000, function() {
      d <- data.frame(x = runif(400), z = runif(400))
      wave <- sin(2 * pi * d$x)
      d$y <- model$response(wave)
      fit <- do.call(basisreg, c(list(y ~ phi_smooth(x) + phi_smooth(z), d), model$arguments))
      band <- term_effects(fit, "x", d)
      truth <- rep_len(c(outer(wave - mean(wave), c(1, -1 / 2))), nrow(band))
      c(
        covered = mean(truth > band$conf.low & truth < band$conf.high),
        rejected = test_terms(fit)$p.value[[2]] < 0.05
      )
    })
  })
}

# A million rows, two thirds of them events, with three curves; and coxph() with three lines.
large <- function() {
  prepare <- function(peer) {
    d <- data.frame(a = runif(1e6), b = rnorm(1e6), c = rexp(1e6))
    time <- rexp(1e6, exp(sin(6 * d$a) + d$b / 2 - sqrt(d$c) / 2))
    d$y <- survival::Surv(pmin(time, 2), time < 2)
    if (peer) {
      function() survival::coxph(y ~ a + b + c, d)
    } else {
      function() basisreg::basisreg(y ~ phi_smooth(a) + phi_smooth(b) + phi_smooth(c), d)
    }
  }
  tabulate_by(list(ours = FALSE, coxph = TRUE), function(peer) measure(prepare, peer))
}

run_parts(list(calibration = calibration, large = large))
