test_that("a numeric `by` multiplies any term", {
  d <- transform(noisy_curve(120), y = y - truth + v * sin(4 * x))
  for (model in every_term) {
    plain <- model
    model[[3]]$by <- quote(v)
    fit <- expect_no_warning(basisreg(model, d))
    curves <- lapply(0:2, function(value) predict(fit, data.frame(x = d$x[1:9], v = value)))
    steps <- lapply(curves[2:3], `-`, curves[[1]])
    expect_close(steps[[2]], 2 * steps[[1]], label = deparse1(model))
    expect_lt(sd(curves[[1]]), 1e-12)
    if (!rlang::is_call(plain[[3]], c("phi_linear", "phi_custom", "phi_poly", "phi_fourier"))) {
      expect_lt(rms(fitted(fit) - d$v * sin(4 * d$x)), 0.08, label = deparse1(model))
    }
  }
})

test_that("its fit is the ridge regression on the multiplied columns", {
  d <- noisy_curve(80)
  fit <- basisreg(y ~ phi_gauss(x, width = 0.2, by = v), d, lambda = 0.1)
  x <- cbind(1, gauss_columns(d$x, 0.2) * d$v)
  expect_close(coef(fit), dense_ridge(x, d$y, c(0, rep(0.1, ncol(x) - 1)))$coef)
  exact <- basisreg(y ~ phi_gp(x, by = v), transform(d, y = y + v * sin(5 * x)))
  width <- setting(exact, "width")
  finite <- basisreg(y ~ phi_gp(x, by = v, width = width, rank = 40), model.frame(exact))
  expect_same_predictions(as_given(exact), as_given(finite), d, 1e-4)
})

test_that("a varying coefficient has its constant once, and is drawn as a curve", {
  d <- transform(noisy_curve(200), y = y - truth + v * (2 + sin(4 * x)))
  fit <- expect_no_warning(basisreg(y ~ v + phi_smooth(x, by = v), d))
  whole <- basisreg(y ~ phi_smooth(x, by = v), d)
  expect_close(fitted(whole), fitted(fit), 1e-5)
  layers <- ggplot2::ggplot_build(autoplot(whole, terms = 1))$data
  curve <- layers[[length(layers)]]
  expect_lt(rms(curve$y - 2 - sin(4 * curve$x)), 0.06)
})

test_that("a fine cycle in a varying coefficient is found", {
  d <- transform(noisy_curve(2000), y = y - truth + v * sinpi(60 * x))
  for (model in c(y ~ phi_smooth(x, by = v), y ~ phi_gauss(x, by = v))) {
    expect_lt(sigma(expect_no_warning(basisreg(model, d))), 0.22)
  }
})
