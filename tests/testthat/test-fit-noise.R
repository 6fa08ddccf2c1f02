curve_with <- function(n, seed, noise) {
  withr::local_seed(seed)
  x <- runif(n)
  data.frame(x, truth = sin(6 * x), y = sin(6 * x) + noise(x))
}

test_that("intervals follow noise that grows tenfold", {
  growing <- function(x) rnorm(length(x), 0, 0.05 * 10^x)
  fit <- basisreg(y ~ phi_gauss(x), curve_with(1500, 1, growing), sigma = ~ phi_gauss(x))
  new <- curve_with(9000, 2, growing)
  band <- predict(fit, new, interval = "prediction")
  coverage <- tapply(new$y >= band[, "lwr"] & new$y <= band[, "upr"], floor(3 * new$x), mean)
  expect_true(all(coverage > 0.92 & coverage < 0.98))
  expect_lt(max(abs(log(predict(fit, new, type = "sigma") / (0.05 * 10^new$x)))), 0.2)
  spread <- apply(simulate(fit, 300, seed = 1), 1, sd)
  expect_lt(rms(log(spread / predict(fit, type = "sigma"))), 0.06)
  density <- dnorm(residuals(fit), 0, predict(fit, type = "sigma"), log = TRUE)
  expect_equal(c(logLik(fit)), sum(density))
})

test_that("a plain model for sigma equals nlme's by REML", {
  skip_if_not_installed("nlme")
  d <- curve_with(300, 1, function(x) rnorm(length(x), 0, 0.1 * exp(2 * x)))
  fit <- basisreg(y ~ poly(x, 5), d, sigma = ~x)
  peer <- nlme::gls(y ~ poly(x, 5), d, weights = nlme::varExp(form = ~x))
  expect_close(coef(fit), coef(peer), 1e-3)
  expect_close(predict(fit, type = "sigma"), attr(residuals(peer), "std"), 2e-3)
})

test_that("Student noise resists outliers, and costs little without them", {
  errors <- function(noise) {
    rowMeans(vapply(1:5, function(seed) {
      d <- curve_with(300, seed, noise)
      vapply(c("student", "gaussian"), function(kind) {
        rms(fitted(basisreg(y ~ phi_gauss(x), d, noise = kind)) - d$truth)
      }, 0)
    }, double(2)))
  }
  dirty <- errors(function(x) rnorm(length(x), 0, ifelse(runif(length(x)) < 0.1, 3, 0.1)))
  clean <- errors(function(x) rnorm(length(x), 0, 0.1))
  expect_lt(dirty[["student"]], dirty[["gaussian"]] / 4)
  expect_lt(clean[["student"]], clean[["gaussian"]] * 1.1)
})

test_that("the degrees of freedom and the scale are recovered", {
  d <- curve_with(8000, 1, function(x) 0.2 * rt(length(x), 4))
  fit <- basisreg(y ~ phi_gauss(x), d, noise = "student")
  expect_close(setting(fit, "df"), 4, 0.15)
  expect_close(sigma(fit), 0.2, 0.05)
})

test_that("both noise models work with every term, and on degenerate data", {
  d <- curve_with(120, 1, function(x) 0.1 * exp(x) * rt(length(x), 4))
  for (model in every_term) {
    expect_silent(fit <- basisreg(model, d, noise = "student", sigma = ~ phi_gauss(x)))
    expect_true(all(is.finite(predict(fit, d, interval = "prediction"))))
  }
  for (case in list(transform(d, y = 2), transform(d, y = truth), d[1:3, ])) {
    for (noise in c("gaussian", "student")) {
      expect_silent(fit <- basisreg(y ~ phi_gauss(x), case, noise = noise, sigma = ~ phi_gauss(x)))
      expect_true(all(is.finite(predict(fit, interval = "prediction"))))
    }
  }
})

test_that("a loop that does not converge says so", {
  d <- curve_with(100, 1, function(x) 0.1 * rt(length(x), 2))
  fit <- basisreg(y ~ phi_gauss(x), d, noise = "student")
  expect_warning(
    short <- fit_frame(fit$blueprints, fit$frame, replace(fit$control, "rounds", 2)),
    class = "basisreg_warning_convergence"
  )
  expect_output(print(short), "did not converge")
})
