test_that("a product of lines that two terms have is fitted once, in any order of the levels", {
  d <- noisy_curve(200)
  d$y <- d$y + 4 * (d$g == "c") * d$x * d$z
  models <- c(
    y ~ g + phi_smooth(x, z) + phi_smooth(z, x, by = g), y ~ x * z + phi_smooth(x, z),
    y ~ g / x + phi_smooth(x, by = g), y ~ phi_smooth(x, z, interaction = TRUE) + phi_smooth(x, z)
  )
  for (model in models) expect_false(anyNA(coef(expect_silent(basisreg(model, d)))))
  reversed <- transform(d, g = factor(g, rev(levels(g))))
  terms <- function(d) predict(basisreg(models[[1]], d), type = "terms")[, 2:3]
  expect_close(terms(reversed), terms(d), 1e-4)
})
