families <- list(
  list(family = "gaussian"), list(family = "student", df = 1.5), list(family = "student", df = 12),
  list(family = "skewed", skew = 0.8, tail = 0.7), list(family = "skewed", skew = -0.4, tail = 1.4)
)

test_that("a family's slopes, quantiles and draws agree with its density", {
  withr::local_seed(1)
  for (noise in families) {
    family <- noise_family(noise$family)
    density <- function(z) exp(family$log_density(noise, z))
    expectation <- function(f) {
      integrate(
        function(z) ifelse(density(z) > 0, f(z) * density(z), 0), -Inf, Inf, rel.tol = 1e-9
      )$value
    }
    moved <- list(
      log_sigma = function(z, h) family$log_density(noise, z / exp(h)) - h,
      median = function(z, h) family$log_density(noise, z - h),
      skew = function(z, h) family$log_density(replace(noise, "skew", noise$skew + h), z)
    )
    z <- c(-6, -0.5, 0, 1, 2.5)
    expect_close(expectation(function(z) 1), 1, 1e-7)
    for (name in if (is.null(noise$skew)) "log_sigma" else names(moved)) {
      score <- function(z) family$slopes(noise, z, name)$score
      expect_close(score(z), (moved[[name]](z, 1e-5) - moved[[name]](z, -1e-5)) / 2e-5, 1e-7)
      information <- family$slopes(noise, 0, name)$information
      expect_close(information, expectation(function(z) score(z)^2), 1e-6)
    }
    limit <- family$quantile(noise, 0.9, Inf)
    expect_close(integrate(density, -Inf, limit, rel.tol = 1e-9)$value, 0.9, 1e-7)
    expect_close(family$normal(noise, limit), qnorm(0.9))
    expect_close(mean(family$draw(noise, 2e4) < limit), 0.9, 0.01)
  }
})

test_that("Student updates settle at the maximum likelihood, with weights that are its slopes", {
  withr::local_seed(1)
  residuals <- 3 * rt(2000, 4)
  family <- family_student()
  errors <- list(residuals = residuals, complement = rep(1, 2000))
  noise <- family$start(1)
  for (round in 1:3) noise <- family$update(noise, errors)
  loss <- function(par) -sum(dt(residuals / exp(par[[1]]), exp(par[[2]]), log = TRUE) - par[[1]])
  expect_close(c(noise$log_sigma, log(noise$df)), nlminb(c(0, 1), loss)$par, 2e-3)
  z <- residuals / exp(noise$log_sigma)
  slope <- (family$log_density(noise, z + 1e-5) - family$log_density(noise, z - 1e-5)) / 2e-5
  expect_close(family$working(noise, z, z)$weights * z, -slope, 1e-7)
})

test_that("a varying scale settles at the maximum likelihood", {
  withr::local_seed(1)
  x <- runif(500)
  residuals <- exp(2 * x - 1) * rnorm(500)
  regress <- function(y, weights, model, effort) list(fitted = fitted(lm(y ~ x, weights = weights)))
  family <- family_varying(family_gaussian(), list(sigma = regress))
  noise <- family$start(1)
  errors <- list(residuals = residuals, complement = rep(1, 500))
  for (round in 1:40) noise <- family$update(noise, errors)
  peer <- glm(residuals^2 ~ x, Gamma("log"), control = list(epsilon = 1e-14))
  expect_close(noise$log_sigma, predict(peer) / 2, 1e-6)
})
