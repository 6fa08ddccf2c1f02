test_that("another package's argument gets a pointer to our way, at every entry", {
  d <- wiggle()
  fit <- basisreg(y ~ x, d)
  expect_refused(basisreg(y ~ x, d, offset = log(absent)), "in the formula")
  expect_refused(basisreg(y ~ x, d, method = "REML"), "REML is the default")
  expect_refused(basisreg(y ~ x, d, alpha = 1), "sparse")
  expect_refused(basisreg_chunks(y ~ x, list(d), random = ~ 1 | g), "Put random effects")
  expect_refused(update(fit, REML = FALSE), "no refit")
  expect_refused(update(fit, ziformula = ~1, dispformula = ~x), "zero = ~ x.*sigma = ~ x")
  expect_refused(predict(fit, newx = d), "newdata")
  for (term in c(phi_smooth, phi_gauss, phi_fourier, phi_random, phi_areas, phi_signal)) {
    expect_refused(term(x, df = 4), "max_df")
  }
})

test_that("a pointer is given only where it applies", {
  expect_refused(localreg(y ~ x, wiggle(), nAGQ = 1), "The arguments are")
  ours <- c(names(formals(basisreg)), names(formals(basisreg_chunks)))
  expect_length(habit_hints(ours, ours), 0)
})
