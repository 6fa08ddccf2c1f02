# Calm stretches, a jump and a spike.
eventful <- function(n, seed = 1) {
  d <- noisy_curve(n, seed)
  d$noise <- (d$y - d$truth) / 2
  d$truth <- sin(3 * d$x) + 2 * (d$x > 0.3) + 3 * exp(-((d$x - 0.7) / 0.008)^2)
  transform(d, y = truth + noise)
}

# The error of an adaptive fit over that of the ordinary one.
error_ratio <- function(model, d, truth = d$truth, ...) {
  errors <- vapply(c(TRUE, FALSE), function(way) {
    environment(model) <- list2env(list(way = way), parent = environment(model))
    fit <- withCallingHandlers(basisreg(model, d, ...), warning = function(w) {
      if (!way) invokeRestart("muffleWarning")
    })
    rms(predict(fit, type = "link") - truth)
  }, 0)
  errors[[1]] / errors[[2]]
}

test_that("the banded fit is the dense one", {
  withr::local_seed(1)
  knots <- c(0, sort(runif(20)), 1)
  design <- function(...) splines::splineDesign(c(0, 0, 0, knots, 1, 1, 1), ...)
  d <- noisy_curve(80)
  x <- design(d$x)
  bends <- design(pmin(knots, 1 - 1e-13), derivs = 2)
  penalty <- rexp(22) * 1e-6
  axis <- list(origin = 0, span = 1, knots = knots)
  found <- cpp_fit_bends(cpp_band_sums(axis, d$x, d$y, d$w), penalty)
  prior <- crossprod(bends * sqrt(penalty))
  expect_close(cpp_bend_products(axis, knots, penalty), prior)
  precision <- crossprod(x * sqrt(d$w)) + prior
  beta <- solve(precision, crossprod(x, d$w * d$y))
  expect_close(found$squares, (bends %*% beta)^2, 1e-7)
  expect_close(found$explained, sum(d$w * d$y * x %*% beta))
  expect_close(found$edf, 1 - penalty * diag(bends %*% solve(precision, t(bends))), 1e-7)
  expect_close(found$log_det, c(determinant(precision)$modulus) - sum(log(penalty)))
})

test_that("it follows jumps and spikes on even and uneven inputs", {
  d <- eventful(800)
  expect_lt(error_ratio(y ~ phi_smooth(x, adaptive = way), d), 0.5)
  expect_lt(error_ratio(y ~ phi_smooth(rank(x), adaptive = way), d), 0.6)
  expect_lt(error_ratio(y ~ phi_smooth(exp(8 * x), adaptive = way), d), 0.5)
  fit <- basisreg(y ~ phi_smooth(x, adaptive = TRUE), d)
  expect_output(print(summary(fit)), "adaptive, ")
  band <- predict(fit, interval = "confidence")
  expect_gt(mean(band[, "lwr"] < d$truth & d$truth < band[, "upr"]), 0.85)
  expect_equal(max(drawn(autoplot(fit), "GeomLine")$y), max(fitted(fit)), tolerance = 0.02)
})

test_that("it finds a lone spike that a smooth fit takes for noise", {
  d <- eventful(1000)
  d$truth <- 1.2 * exp(-((rank(d$x) - 400) / 2)^2)
  expect_lt(error_ratio(truth + noise ~ phi_smooth(rank(x), adaptive = way), d), 0.5)
})

test_that("it works beside other terms, with weights, `by` and a family", {
  d <- eventful(800)
  rest <- sin(5 * d$z) + d$v
  model <- I(y + rest) ~ phi_smooth(x, adaptive = way) + phi_smooth(z) + v
  expect_lt(error_ratio(model, d, d$truth + rest), 0.6)
  model <- truth + noise / sqrt(w) ~ phi_smooth(x, adaptive = way)
  expect_lt(error_ratio(model, d, weights = w), 0.7)
  expect_lt(error_ratio(y ~ g + phi_smooth(x, adaptive = way, by = g), d), 0.7)
  model <- truth * v + noise ~ phi_smooth(x, adaptive = way, by = v)
  expect_lt(error_ratio(model, d, d$truth * d$v), 0.7)
  d$count <- withr::with_seed(1, rpois(800, exp(d$truth + 1)))
  model <- count ~ phi_smooth(x, adaptive = way)
  expect_lt(error_ratio(model, d, d$truth + 1, family = poisson), 0.7)
})

test_that("an evenly smooth curve, and data with nothing to tell, get the ordinary fit", {
  model <- sin(6 * x) + noise ~ phi_smooth(x, adaptive = way)
  for (seed in 1:5) {
    d <- eventful(300, seed)
    expect_equal(error_ratio(model, d, sin(6 * d$x)), 1)
  }
  expect_equal(error_ratio(y ~ phi_smooth(x, adaptive = way), d[1:6, ]), 1)
  expect_equal(unname(fitted(basisreg(0 * y ~ phi_smooth(x, adaptive = TRUE), d))), double(300))
})

test_that("units and the order of the rows change nothing", {
  d <- eventful(400)
  fit <- basisreg(y ~ phi_smooth(x, adaptive = TRUE), d)
  moved <- basisreg(1e6 + y / 100 ~ phi_smooth(I(5 + x / 1e3), adaptive = TRUE), d[400:1, ])
  expect_close(100 * (rev(fitted(moved)) - 1e6), fitted(fit), 1e-4)
})

test_that("a jump is told from serial noise, and is shared by responses of any units", {
  withr::local_seed(1)
  d <- data.frame(x = 1:500 / 500)
  truth <- sin(4 * d$x) + 2 * (d$x > 0.5)
  d$y <- truth + c(arima.sim(list(ar = 0.5), 500, sd = 0.15))
  fit <- basisreg(y ~ phi_smooth(x, adaptive = TRUE), d, correlation = ~x)
  even <- basisreg(y ~ phi_smooth(x), d, correlation = ~x)
  expect_lt(sd(fitted(fit) - truth), 0.5 * sd(fitted(even) - truth))
  expect_lt(abs(setting(fit, "rho") - 0.5), 0.12)

  d[c("a", "b")] <- list(truth + rnorm(500, 0, 0.2), 1000 * (truth + rnorm(500, 0, 0.4)))
  both <- fitted(basisreg(cbind(a, b) ~ phi_smooth(x, adaptive = TRUE), d))
  expect_lt(sd(both[, 1] - truth), 0.05)
  expect_lt(sd(both[, 2] / 1000 - truth), 0.1)
})

test_that("what cannot adapt says why", {
  d <- noisy_curve(60)
  adaptive <- function(...) phi_smooth(..., adaptive = TRUE)
  expect_refused(basisreg(y ~ adaptive(x), d, lambda = 1), "a given `lambda`")
  expect_refused(basisreg(y ~ adaptive(x, z), d), "one input")
  expect_refused(basisreg(y ~ adaptive(x, period = 1), d), "no period")
  expect_refused(basisreg_chunks(y ~ adaptive(x), list(d)), "all rows")
  expect_refused(score_grid(y ~ adaptive(x), d), "adaptive")
})
