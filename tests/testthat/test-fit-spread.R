# Groups of three rows below x = 0.6, and of one above it, where an effect can fit its row exactly.
thin_groups <- function(seed) {
  withr::local_seed(seed)
  d <- data.frame(id = factor(c(rep(1:40, each = 3), 41:120)))
  d$x <- c(runif(120, 0, 0.6), runif(80, 0.6, 1))
  d$sigma <- exp(d$x - 1.7)
  d$count <- rnbinom(200, d$sigma^-2, mu = exp(4 + rnorm(120, 0, 0.7))[d$id])
  d
}

test_that("a family's sigma does not collapse where groups have one row", {
  for (seed in 1:3) {
    d <- thin_groups(seed)
    for (spread in c(~x, ~ phi_smooth(x))) {
      fit <- expect_silent(basisreg(count ~ phi_random(id), d, family = "negbin", sigma = spread))
      expect_lt(max(abs(log(noise_scale(fit, fit$frame, 1) / d$sigma))), 0.6)
    }
  }
})

test_that("a plain model for a free dispersion is REML's, as its variances by group show", {
  withr::local_seed(1)
  d <- data.frame(id = gl(60, 2), g = gl(2, 60))
  d$y <- exp(rnorm(60, 3, 0.3))[d$id] + rnorm(120, 0, c(0.2, 1)[d$g])
  fit <- expect_silent(basisreg(y ~ id, d, family = gaussian("log"), sigma = ~g))
  within <- vapply(split(d, d$g), function(own) sigma(lm(y ~ droplevels(id), own)), 0)
  expect_close(predict(fit, d[c(1, 120), ], type = "sigma"), within, 1e-3)
})

test_that("a plain model for theta is that of each group's own likelihood", {
  withr::local_seed(1)
  d <- data.frame(g = gl(3, 200))
  d$y <- rnbinom(600, c(0.5, 2, 6)[d$g], mu = 8)
  own <- vapply(split(d, d$g), function(own) MASS::glm.nb(y ~ 1, own)$theta, 0)
  fit <- expect_silent(basisreg(y ~ g, d, family = "negbin", sigma = ~g))
  expect_close(noise_scale(fit, fit$frame, 1)[c(1, 201, 401)]^-2, own, 5e-3)
  expect_equal(attr(logLik(fit), "df"), 6)
})

test_that("the score's gradient in the spread's plain coefficients equals its differences", {
  d <- thin_groups(1)
  fit <- basisreg(count ~ phi_random(id), d, family = "negbin")
  mean <- prepare_response(fit$blueprints$mean, fit$frame, fit$control)
  rows <- c(mean$rows, list(spread = double(200), plain_spread = cbind(d$x, d$x^2)))
  source <- memory_source(rows, mean$terms, fit$control)
  source[c("shape", "lower", "upper")] <- list(c(-1.5, 0.5, 0.3), rep(-9, 3), rep(9, 3))
  state <- replace(new_search(source, mean$terms, NA), c("lambda", "variance"), list(matrix(2), 0))
  at <- function(step) {
    run_search(source, replace(state, "shape", list(state$shape + step)), fit$control, "score")
  }
  differences <- apply(diag(1e-3, 3), 1, function(step) (at(step)$score - at(-step)$score) / 2e-3)
  expect_close(at(0)$gradient[1:3], differences, 1e-3)
})
