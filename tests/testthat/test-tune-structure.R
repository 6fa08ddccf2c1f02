test_that("fast cycles are found at any size, and beside other terms", {
  for (n in c(250, 2000, 2001, 3e4)) {
    d <- transform(noisy_curve(n), noise = y - truth, truth = sin(125 * x) + z)
    d$y <- d$truth + d$noise
    for (model in c(y ~ phi_gauss(x) + z, y ~ phi_gauss(x) + phi_gauss(z))) {
      expect_silent(fit <- basisreg(model, d))
      expect_lt(rms(fitted(fit) - d$truth), 0.7 * rms(d$noise), label = n)
    }
  }
})

test_that("the search extends past its first scan", {
  d <- noisy_curve(3000)
  d$y <- sin(400 * d$x) + d$y - d$truth
  expect_silent(fit <- basisreg(y ~ phi_gauss(x), d))
  expect_lt(rms(fitted(fit) - sin(400 * d$x)), 0.09)
})

test_that("a faint ripple is found in many rows, and none is invented", {
  d <- transform(noisy_curve(2e5), y = sin(6 * x) + y - truth, truth = sin(6 * x))
  expect_gt(setting(basisreg(y ~ phi_gauss(x), d), "width"), 1 / 10)
  ripple <- 0.02 * sin(300 * d$x)
  fit <- basisreg(y + ripple ~ phi_gauss(x), d)
  # Estimating 130 coefficients costs 0.005; missing the ripple would cost 0.014.
  expect_lt(rms(fitted(fit) - d$truth - ripple), 0.007)
})

test_that("the strongest frequency is that of the periodogram", {
  x <- (1:1024 - 1) / 1024
  y <- 0.3 * sinpi(2 * 70 * x) + withr::with_seed(1, rnorm(1024))
  probe <- list(
    term = 1, inputs = 1, origin = 0, extent = 1, period = 2, bins = 2048, levels = 1, most = 500,
    curve = 0
  )
  placed <- list(c(probe, list(x = x)))
  sums <- cpp_bin_residuals(list(), column_set(list(y), list(n = 1024)), 1, placed)
  expect_equal(sums, c(sum(y^2), y, double(1024)))
  found <- cpp_propose_widths(list(probe), sums, cbind(c(1, 1, 1, 1, 1023)))
  power <- Mod(fft(c(y, double(1024))))^2 / sum(y^2)
  expect_equal(found[4:5], c(max(power), (which.max(power[1:1024]) - 1) / 2))
})

test_that("a cycle that no width can fit is reported", {
  d <- withr::with_seed(1, data.frame(x = runif(2e4), noise = rnorm(2e4, 0, 0.3)))
  expect_warning(
    basisreg(sinpi(2 * 1500 * x) + noise ~ phi_gauss(x), d),
    class = "basisreg_warning_pattern"
  )
})
