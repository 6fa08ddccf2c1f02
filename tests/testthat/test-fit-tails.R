test_that("a width that a long tail has spoilt gets a warning that names phi_smooth()", {
  withr::local_seed(7)
  d <- data.frame(x = rlnorm(2000, 0, 1.5))
  d$y <- log1p(d$x) + rnorm(2000, 0, 0.2)
  expect_warning(basisreg(y ~ phi_gauss(x), d), "phi_smooth", class = "basisreg_warning_tail")
  expect_no_warning(basisreg(y - log1p(x) + x ~ phi_gauss(x), d))
  doses <- data.frame(x = rep(c(0, 1, 2, 5, 10, 20, 50, 100), each = 6))
  doses$y <- 100 * doses$x / (3 + doses$x) + rnorm(48, 0, 2)
  expect_warning(
    predict(basisreg(y ~ phi_gauss(x), doses), data.frame(x = c(35, 75))), "phi_smooth"
  )
})

test_that("so does a prediction in a gap that the width cannot bridge", {
  d <- subset(noisy_curve(200), abs(x - 0.5) > 0.2)
  for (model in c(y ~ phi_gauss(x, width = 0.05), y ~ phi_sigmoid(x, width = 0.03))) {
    fit <- basisreg(model, d)
    expect_warning(predict(fit, data.frame(x = 0.5)), "phi_smooth", class = "basisreg_warning_gap")
    expect_no_warning(predict(fit, data.frame(x = c(0.1, 0.32))))
  }
  expect_no_warning(predict(basisreg(y ~ phi_gauss(x, width = 0.2), d), data.frame(x = 0.5)))
})
