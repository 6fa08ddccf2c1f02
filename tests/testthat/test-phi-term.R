test_that("a basis from outside the package equals mgcv's P-spline, and is tuned and plotted", {
  skip_if_not_installed("mgcv")
  phi_bspline <- from_vignette("bspline", "phi_bspline")
  d <- noisy_curve(200)
  fit <- as_given(basisreg(y ~ x + phi_bspline(x, pieces = 10) + v, d))
  knots <- list(x = min(d$x) + diff(range(d$x)) * (-3:13) / 10)
  knots$x[[14]] <- max(d$x)
  peer <- mgcv::gam(y ~ s(x, bs = "ps", k = 13) + v, data = d, knots = knots, method = "REML")
  expect_close(fitted(fit), fitted(peer), 1e-4)
  expect_close(predict(fit, d, se.fit = TRUE)$se.fit, predict(peer, se.fit = TRUE)$se.fit, 1e-3)

  tuned <- basisreg(y ~ x + phi_bspline(x) + v, d)
  expect_true(all(hyperparameters(tuned)$chosen))
  expect_lte(criteria(tuned)[["reml"]], criteria(fit)[["reml"]] + 1e-6)
  for (type in c("fit", "basis", "tuning")) expect_silent(plot_text(autoplot(tuned, type)))
})

test_that("a term with no input is told that it needs one", {
  expect_error(basisreg(dist ~ phi_gauss(), cars), "needs an input")
})
