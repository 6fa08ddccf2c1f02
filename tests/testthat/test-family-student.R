test_that("missing codes of any size leave the curve and its band as they are", {
  d <- transform(noisy_curve(500), y = y - truth + sin(6 * x), truth = sin(6 * x))
  clean <- predict(basisreg(y ~ phi_smooth(x), d[-(1:10), ]), d, se.fit = TRUE)
  for (code in c(999, -99999, 999999999, 9.96921e36)) {
    for (model in c(y ~ phi_gauss(x), y ~ phi_smooth(x), y ~ phi_gp(x))) {
      coded <- transform(d, y = replace(y, 1:10, code))
      fit <- expect_silent(basisreg(model, coded, noise = "student"))
      found <- predict(fit, d, se.fit = TRUE)
      expect_lt(rms(found$fit - d$truth), 0.05)
      expect_lt(abs(log(mean(found$se.fit) / mean(clean$se.fit))), log(1.6))
      expect_lt(test_terms(fit)$p.value, 1e-10)
    }
  }
})

test_that("so they do where the noise is small, varies, or the codes are many", {
  d <- transform(noisy_curve(500, sd = 0.002), y = y - truth + sin(6 * x), truth = sin(6 * x))
  d$y[1:40] <- 999999999
  expect_lt(rms(fitted(basisreg(y ~ phi_gauss(x), d, noise = "student")) - d$truth), 1e-3)
  fit <- basisreg(y ~ phi_smooth(x), d, noise = "student", sigma = ~x)
  expect_lt(rms(fitted(fit) - d$truth), 2e-3)
})

test_that("a response with a floor gets intervals that hold, or a warning that names the floor", {
  d <- transform(noisy_curve(500), y = pmax(y - truth + sin(6 * x) - 0.2, 0))
  for (model in c(y ~ phi_gauss(x), y ~ phi_smooth(x))) {
    expect_warning(
      basisreg(model, d, noise = "student"), "exactly 0", class = "basisreg_warning_noise"
    )
  }
})
