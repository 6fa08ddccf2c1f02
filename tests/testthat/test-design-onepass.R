expect_paths_agree <- function(model, d, ..., tolerance = 1e-8) {
  fits <- lapply(c("one-pass", "dense"), function(path) on_path(path, basisreg(model, d, w, ...)))
  expect_equal(fits[[1]]$model$path, "one-pass")
  expect_same_predictions(fits[[1]], fits[[2]], d, tolerance)
  expect_close(criteria(fits[[1]]), criteria(fits[[2]]), tolerance, deparse1(model))
}

test_that("the one-pass path is chosen for tall data, and equals dense QR", {
  d <- noisy_curve(6000)
  inputs <- list(d$x, exp(d$v), d$x^6, round(d$x, 1), d$x + 1e6)
  for (input in inputs) {
    d$x <- input
    width <- sd(input) / 2
    fit <- basisreg(y ~ phi_gauss(x, width = width) + v, d, weights = w, lambda = 0.01)
    expect_output(print(fit), "one-pass")
    x <- cbind(1, d$v, gauss_columns(d$x - min(d$x), width))
    dense <- dense_ridge(x, d$y, c(0, 0, rep(0.01, ncol(x) - 2)), d$w)
    expect_close(fitted(fit), dense$fitted)
    expect_close(coef(fit), dense$coef)
    expect_close(vcov(fit), dense$vcov)
  }
})

test_that("every kind of summary equals the dense path", {
  d <- noisy_curve(3000)
  models <- list(
    y ~ phi_sigmoid(x, width = 0.05),
    y ~ phi_gauss(x, width = 0.1) + phi_gauss(z, width = 2) + phi_sigmoid(v, width = 1) + g + x,
    y ~ phi_gauss(x, width = 0.1, by = g) + phi_gauss(exp(v), width = 0.5) + g - 1,
    y ~ phi_gauss(x, z, width = c(0.15, 0.4)) + v * g,
    y ~ phi_gauss(x, centers = 1:9 / 10, width = 0.1) + phi_poly(z, 3) + phi_linear(v, g),
    y ~ phi_gauss(x, z, width = 0.3) + phi_gauss(v, width = 1)
  )
  for (model in models) for (lambda in c(1e-3, 10)) expect_paths_agree(model, d, lambda = lambda)
  expect_paths_agree(y ~ phi_gauss(x, width = 0.15), d, lambda = 0)
})

test_that("both paths choose the same lambda under each criterion", {
  d <- noisy_curve(2500)
  for (select in c("reml", "loo", "gcv", "kfold", "bayes")) {
    expect_paths_agree(y ~ phi_gauss(x, width = 0.1) + v, d, select = select, tolerance = 1e-6)
  }
})

test_that("noise-free tall data are fitted almost exactly", {
  d <- transform(noisy_curve(20000), y = sin(6 * x))
  expect_silent(fit <- basisreg(y ~ phi_gauss(x), d))
  expect_close(fitted(fit), d$y, 1e-5)
  expect_close(sigma(fit), rms(residuals(fit)), 0.01)
})
