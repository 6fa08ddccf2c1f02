# Prints the class and the text of the first condition.
show_condition <- function(code) {
  condition <- tryCatch(code, error = identity, warning = identity)
  cat(class(condition)[1:2], "\n")
  writeLines(c(condition$message, condition$body))
}

test_that("messages name the cause and the remedy", {
  d <- wiggle()
  fit <- basisreg(y ~ phi_gauss(x, width = 0.1) + z + g, d)
  expect_snapshot({
    show_condition(basisreg(y ~ phi_gauss(x), d, lamda = 1))
    show_condition(basisreg(y ~ phi_gauss(x, widht = 1), d))
    show_condition(predict(fit, new_data = d))
    show_condition(basisreg(y ~ phi_gauss(x), d, select = "aic"))
    show_condition(basisreg(y ~ phi_gauss(dose), d))
    show_condition(basisreg(y ~ I(2 * phi_gauss(x)), d))
    show_condition(basisreg(y ~ phi_gauss(x), transform(d, x = "0,25")))
    show_condition(basisreg(y ~ phi_gauss(x), transform(d, y = Inf)))
    show_condition(basisreg(y ~ phi_gauss(x), transform(d, y = NA)))
    show_condition(basisreg(y ~ phi_gauss(x), d, weights = -x))
    show_condition(basisreg(y ~ phi_gauss(x, width = -1), d))
    show_condition(basisreg(y ~ phi_gauss(x, width = 0.01), d, lambda = 0))
    show_condition(basisreg(y ~ phi_gauss(x, width = 1e-9), d))
    show_condition(basisreg(y ~ phi_poly(x, 1e6), d))
    show_condition(basisreg(y ~ phi_gauss(x) + phi_gauss(z), d, select = "bayes"))
    show_condition(basisreg(y ~ phi_gauss(x), transform(d, x = 1)))
    show_condition(basisreg(y ~ z + I(2 * z), d))
    show_condition(predict(fit, d[-1]))
    show_condition(predict(fit, transform(d, g = "c")))
    show_condition(predict(fit, transform(d, x = .Date(1))))
    show_condition(predict(fit, transform(d, x = 5)))
    show_condition(basisreg_chunks(y ~ phi_gauss(x), list(d), select = "loo"))
    show_condition(predict(replace(fit, "version", 99L)))
  })
})

test_that("dates are spoken of as dates", {
  d <- transform(wiggle(), day = as.Date("2020-01-01") + 0:39)
  expect_refused(basisreg(y ~ phi_gauss(day), transform(d, day = format(day))), "as.Date")
  fit <- basisreg(y ~ phi_gauss(day, width = 3), d)
  expect_output(print(fit), "3 days")
  expect_output(print(summary(fit)), "3 days")
  expect_warning(predict(fit, data.frame(day = as.Date("2021-01-01"))), "2019-12-26 and 2020-02-15")
})

test_that("slips in a file are pointed out", {
  d <- transform(wiggle(), dose = x, site = rep(c("north", "south"), 20))
  expect_refused(basisreg(y ~ phi_gauss(Dose), d), "Did you mean `dose`")
  expect_refused(basisreg(y ~ phi_gauss(dose), data.frame(dose.y = "1;2")), "separator")
  for (slip in c("North", "north ")) {
    d$site[[1]] <- slip
    expect_warning(basisreg(y ~ phi_gauss(x) + site, d), slip, class = "basisreg_warning_levels")
    expect_warning(basisreg_chunks(y ~ site, split(d, d$g)), class = "basisreg_warning_levels")
    expect_silent(basisreg(y ~ phi_gauss(x) + factor(site), d))
  }
})

test_that("every method and entry point refuses an unknown argument", {
  d <- wiggle()
  fit <- basisreg(y ~ phi_gauss(x), d)
  methods <- c(
    coef, fitted, residuals, hatvalues, model.matrix, nobs, df.residual, deviance, logLik, confint,
    formula, update, simulate, print, summary, sigma, vcov, predict, criteria, hyperparameters,
    sample_curves
  )
  for (method in methods) expect_refused(method(fit, bogus = 1), "bogus")
  for (entry in c(basisreg, score_grid, localreg)) {
    expect_refused(entry(y ~ x, d, bogus = 1), "bogus")
  }
  expect_refused(basisreg_chunks(y ~ x, list(d), bogus = 1), "bogus")
  expect_refused(compare_fits(a = fit, fold = 5), "folds")
})
