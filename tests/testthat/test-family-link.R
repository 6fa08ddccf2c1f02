distributions <- list(
  list(family = "binomial", link = "logit"), list(family = "poisson", link = "log"),
  list(family = "negbin", link = "log", shape = c(theta = 1.5)),
  list(family = "Gamma", link = "log"),
  list(family = "inverse.gaussian", link = "log"), list(family = "gaussian", link = "log"),
  list(family = "beta", link = "logit", shape = c(precision = 6)),
  list(family = "tweedie", link = "log", shape = c(power = 1.4, dispersion = 0.8))
)

test_that("a distribution's density, chances, draws, score and deviance agree", {
  withr::local_seed(1)
  mu <- 0.4
  for (noise in distributions) {
    family <- link_family(noise)
    dispersion <- family$dispersion %||% 0.8
    weight <- if (family$weighted) 3 else 1
    log_density <- function(y, mean = mu) family$log_density(y, mean + 0 * y, weight, dispersion)
    expectation <- function(f, top = Inf) {
      part <- function(y) f(y) * exp(log_density(y))
      if (family$scale == "logit") top <- min(top, 1)
      if (!is.null(family$step)) {
        return(sum(part(seq(0, min(top, 60), by = family$step(weight)))))
      }
      bottom <- if (family$scale == "identity") -5 else 0
      atom <- if (isTRUE(family$atom)) part(0) else 0
      atom + integrate(part, bottom, min(top, 200), rel.tol = 1e-10)$value
    }
    expect_close(c(expectation(function(y) 1), expectation(identity)), c(1, mu), 1e-7)
    expect_close(
      expectation(function(y) (y - mu)^2), dispersion * family$variance(mu) / weight, 1e-6
    )
    information <- expectation(function(y) family$score(y, mu)^2)
    expect_close(information, dispersion * family$information(mu) / weight, 1e-6)
    below <- family$cdf(2 / 3, mu, weight, dispersion)
    expect_close(below, expectation(function(y) 1, 2 / 3), 1e-7)
    y <- family$draw(rep(mu, 2e4), rep(weight, 2e4), dispersion)
    expect_close(mean(y <= 2 / 3), below, 0.02)
    y <- y[1:20]
    slope <- (log_density(y, mu + 1e-6) - log_density(y, mu - 1e-6)) / 2e-6
    expect_close(family$score(y, mu) * weight / dispersion, slope, 1e-7)
    deviance <- function(mean) family$deviance(y, rep(mean, 20), rep(weight, 20))
    expect_close(
      deviance(0.7) - deviance(mu), 2 * dispersion * (log_density(y) - log_density(y, 0.7))
    )
  }
})

test_that("the Tweedie density and chances hold for any number of jumps", {
  skip_if_not_installed("mgcv")
  for (power in c(1.05, 1.5, 1.95)) {
    for (dispersion in c(1e-4, 0.05, 30)) {
      family <- distribution_tweedie(list(shape = c(power = power, dispersion = 1)))
      spread <- sqrt(dispersion * 2^power)
      y <- c(0, pmax(2 + spread * c(-1, 0, 3), 0.1))
      density <- function(y) family$log_density(y, 2 + 0 * y, 1, dispersion)
      expect_close(density(y)[-1], mgcv::ldTweedie(y, 2, power, dispersion)[-1, 1], 1e-8)
      chance <- integrate(function(y) exp(density(y)), y[[2]], y[[4]], rel.tol = 1e-9)$value
      expect_close(diff(family$cdf(y[c(2, 4)], c(2, 2), 1, dispersion)), chance, 1e-6)
    }
  }
})

test_that("the beta deviance is 0 at the likeliest mean, however near the edge", {
  y <- c(1e-12, 1e-3, 0.3, 0.999)
  for (precision in c(0.1, 5, 1e4)) {
    family <- distribution_beta(list(shape = c(precision = precision)))
    best <- vapply(y, function(one) {
      loss <- function(eta) -family$log_density(one, plogis(eta))
      optimize(loss, c(-30, 30), tol = 1e-10)$objective
    }, 0)
    expect_close(family$deviance(y, 0.5, 1), -2 * (best + family$log_density(y, 0.5)), 1e-8)
  }
})

test_that("Tweedie chances are those of the whole Poisson-gamma series", {
  for (shape in c(0.0101, 0.3, 1, 4, 99)) {
    for (rate in c(1e-6, 0.7, 12, 35, 60, 199, 201, 3000)) {
      x <- c(1e-9, rate * shape + sqrt(rate * shape * (1 + shape)) * c(-6, -2, 0, 0.3, 2, 6), shape)
      x <- x[x > 0]
      j <- seq_len(2 * rate + 60)
      series <- exp(-rate) + vapply(x, function(x) sum(dpois(j, rate) * pgamma(x, j * shape)), 0)
      expect_lt(max(abs(cpp_tweedie_cdf(x, rate + 0 * x, shape) - series)), 1e-12)
    }
  }
  expect_equal(cpp_tweedie_cdf(c(-1, 0, Inf, NaN), rep(2, 4), 1), c(0, exp(-2), 1, NaN))
  huge <- c(1e14, 1e40, 1e14)
  expect_equal(cpp_tweedie_cdf(c(huge[1:2], 1), huge, 1), c(0.5, 0.5, 0), tolerance = 1e-6)
})
