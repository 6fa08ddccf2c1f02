test_that("sigmoids and products have the stated columns", {
  d <- noisy_curve(30)
  columns <- function(model) unname(model.matrix(basisreg(model, d, lambda = 1))[, -1])
  expect_close(
    columns(y ~ phi_sigmoid(x, width = 0.25, range = c(0, 1))),
    plogis(outer(d$x, seq(-0.5, 1.5, by = 0.25), "-") / 0.25), 1e-14
  )
  a <- gauss_columns(d$x, 0.5)
  b <- gauss_columns(d$z, 2)
  expect_close(
    tcrossprod(columns(y ~ phi_gauss(x, z, width = c(0.5, 2)))), tcrossprod(a) * tcrossprod(b)
  )
  expect_close(columns(y ~ phi_poly(x, z, degree = 3)), poly(d$x, d$z, degree = 3), 1e-12)
  expect_close(
    columns(y ~ phi_fourier(x, 0.7, 1)), cbind(sin(2 * pi * d$x / 0.7), cos(2 * pi * d$x / 0.7))
  )
})

test_that("dropping centres far from the data changes no prediction", {
  d <- rbind(wiggle(), transform(wiggle()[1, ], x = 70))
  new <- data.frame(x = c(0.3, 1.4, 2, 35, 69.8))
  fit <- basisreg(y ~ phi_gauss(x, width = 0.1), d, lambda = 0.1)
  centers <- seq(min(d$x) - 0.2, 70.2, by = 0.1)
  whole <- basisreg(y ~ phi_gauss(x, width = 0.1, centers = centers), d, lambda = 0.1)
  expect_lt(length(coef(fit)), length(centers) / 10)
  across_gaps(expect_same_predictions(fit, whole, new))
})

test_that("by gives each level the curve that it would get alone", {
  d <- noisy_curve(150)
  for (term in c(function(...) phi_gauss(..., range = c(0, 1)), phi_gp)) {
    fit <- basisreg(y ~ term(x, width = 0.2, by = g) + g, d, lambda = 0.1)
    alone <- basisreg(y ~ term(x, width = 0.2), d[d$g == "b", ], lambda = 0.1)
    expect_close(fitted(fit)[d$g == "b"], fitted(alone))
  }
})

test_that("surfaces and terms of many inputs recover their function", {
  d <- noisy_curve(400, sd = 0.1)
  d$truth <- d$truth - (d$g == "b")
  d$y <- d$y - (d$g == "b")
  models <- list(y ~ phi_gauss(x, z) + v, y ~ phi_gauss(x, z, v, w), y ~ phi_sigmoid(x, z, v))
  for (model in models) expect_lt(rms(fitted(basisreg(model, d)) - d$truth), 0.06)
})

test_that("a width too small for the picked centres gets a warning", {
  d <- noisy_curve(3000)
  expect_warning(basisreg(y ~ phi_gauss(x, z, width = 0.015), d), class = "basisreg_warning_sparse")
  expect_silent(basisreg(y ~ phi_gauss(x, z, width = 0.03), d))
  expect_silent(basisreg(y ~ phi_gauss(x, z, width = 0.015), d[1:100, ]))
})
