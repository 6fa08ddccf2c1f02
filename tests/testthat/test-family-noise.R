families <- list(
  list(family = "gaussian"), list(family = "student", df = 1.5), list(family = "student", df = 12)
)

test_that("a family's score, information, quantiles and draws agree with its density", {
  withr::local_seed(1)
  for (noise in families) {
    family <- noise_family(noise$family)
    density <- function(z) exp(family$log_density(noise, z))
    expectation <- function(f) {
      integrate(function(z) f(z) * density(z), -Inf, Inf, rel.tol = 1e-9)$value
    }
    at_scale <- function(z, log_sigma) family$log_density(noise, z / exp(log_sigma)) - log_sigma
    h <- 1e-4
    z <- c(-6, -0.5, 0, 1, 2.5)
    expect_close(expectation(function(z) 1), 1, 1e-7)
    expect_close(family$score(noise, z^2), (at_scale(z, h) - at_scale(z, -h)) / (2 * h), 1e-7)
    curvature <- function(z) {
      (family$score(noise, (z * exp(h))^2) - family$score(noise, (z / exp(h))^2)) / (2 * h)
    }
    expect_close(family$information(noise), expectation(curvature), 1e-6)
    variance <- expectation(function(z) family$score(noise, z^2)^2)
    expect_close(family$information(noise), variance, 1e-6)
    limit <- family$quantile(noise, 0.9, Inf)
    expect_close(integrate(density, -Inf, limit, rel.tol = 1e-9)$value, 0.9, 1e-7)
    expect_close(mean(family$draw(noise, 2e4) < limit), 0.9, 0.01)
  }
})

test_that("Student updates settle at the maximum likelihood, with weights that are its slopes", {
  withr::local_seed(1)
  residuals <- 3 * rt(2000, 4)
  family <- family_student()
  errors <- list(squares = residuals^2, complement = rep(1, 2000))
  noise <- family$start(1)
  for (round in 1:3) noise <- family$update(noise, errors, "global")
  loss <- function(par) -sum(dt(residuals / exp(par[[1]]), exp(par[[2]]), log = TRUE) - par[[1]])
  expect_close(c(noise$log_sigma, log(noise$df)), nlminb(c(0, 1), loss)$par, 2e-3)
  z <- residuals / exp(noise$log_sigma)
  slope <- (family$log_density(noise, z + 1e-5) - family$log_density(noise, z - 1e-5)) / 2e-5
  expect_close(family$weights(noise) * z, -slope, 1e-7)
})

test_that("a varying scale settles at the maximum likelihood", {
  withr::local_seed(1)
  x <- runif(500)
  squares <- (exp(2 * x - 1) * rnorm(500))^2
  regress <- function(y, weights, model, effort) list(fitted = fitted(lm(y ~ x, weights = weights)))
  family <- family_varying(family_gaussian(), regress)
  noise <- family$start(1)
  errors <- list(squares = squares, complement = rep(1, 500))
  for (round in 1:40) noise <- family$update(noise, errors, "global")
  peer <- glm(squares ~ x, Gamma("log"), control = list(epsilon = 1e-14))
  expect_close(noise$log_sigma, predict(peer) / 2, 1e-6)
})
