# How often the safeguards of ?"basisreg-noise" act, when they should and when they should not.

source("bench/common.R")

sets <- 200

# Each has a standard deviation of about 1 over the unit interval. Jumps and spikes fall anywhere.
signals <- list(
  smooth = function(x) sqrt(2) * sin(2 * pi * (sample(3, 1) * x + runif(1))),
  stepped = function(x) c(scale(outer(x, runif(5, 0.05, 0.95), ">") %*% rnorm(5))),
  spiky = function(x) c(scale(rowSums(exp(-(outer(x, runif(4, 0.05, 0.95), "-") / 0.01)^2 / 2))))
)

# The percentage of seeded data sets in which something happens.
percentage <- function(happens) {
  100 * mean(vapply(seq_len(sets), function(seed) {
    set.seed(seed)
    happens()
  }, NA))
}

has_rho <- function(x, y) {
  "rho" %in% hyperparameters(suppressWarnings(basisreg(y ~ phi_smooth(x))))$parameter
}

warns_of_dispersion <- function(x, y) {
  fit <- function() basisreg(y ~ phi_smooth(x), family = poisson)
  is.null(suppressWarnings(tryCatch(fit(), basisreg_warning_dispersion = function(warning) NULL)))
}

cases <- expand.grid(rows = c(100, 500), signal = names(signals), stringsAsFactors = FALSE)
rates <- function(rows, signal) {
  even <- seq_len(rows) / rows
  series <- function(rho) {
    noise <- if (rho > 0) stats::arima.sim(list(ar = rho), rows) * sqrt(1 - rho^2) else rnorm(rows)
    has_rho(even, 2 * signals[[signal]](even) + c(noise))
  }
  counts <- function(theta) {
    x <- runif(rows)
    warns_of_dispersion(x, rnbinom(rows, theta, mu = 10 * exp(signals[[signal]](x) / 3)))
  }
  c(
    independent = percentage(function() series(0)), serial = percentage(function() series(0.7)),
    poisson = percentage(function() counts(Inf)), negbin = percentage(function() counts(5))
  )
}

run_parts(list(rates = function() cbind(cases, t(mapply(rates, cases$rows, cases$signal)))))
