test_that("rows in other units get a warning, and rows just beyond the data do not", {
  d <- transform(noisy_curve(80), x = x + 40)
  for (model in c(y ~ phi_smooth(x, z), y ~ phi_gp(x, z), y ~ phi_smooth(x), y ~ phi_poly(x, 2))) {
    fit <- basisreg(model, d)
    expect_warning(
      predict(fit, transform(d, x = 1000 * x)), "`x` is far",
      class = "basisreg_warning_extrapolation"
    )
    expect_silent(predict(fit, transform(d, x = x + 2)))
  }
  cyclic <- basisreg(y ~ phi_smooth(x, period = 1) + phi_linear(z), d)
  expect_silent(predict(cyclic, transform(d, x = x + 1000, z = z + 1000)))
})

test_that("a surface is not blamed for another term's values, or for means of nearly 0", {
  d <- family_data()
  fit <- basisreg(y ~ phi_smooth(x, z) + v, d)
  expect_silent(predict(fit, transform(d, v = 100)))
  counts <- overdispersed(basisreg(count ~ x, d, family = poisson))
  expect_false(is_clearly_beyond(counts, -30, c(-8, 4)))
  expect_true(is_clearly_beyond(counts, 5, c(-8, 4)))
})
