correct_digits <- function(actual, certified) min(-log10(abs(actual / certified - 1)), 16)

test_that("all NIST sets have their certified digits", {
  certified <- read_shared("data", "nist", "certified.csv")
  degrees <- c(Norris = 1, Pontius = 2, Filip = 10)
  for (name in unique(certified$dataset)) {
    d <- read_shared("data", "nist", paste0(name, ".csv"))
    degree <- if (name %in% names(degrees)) degrees[[name]] else 5
    models <- switch(substr(name, 1, 5),
      Longl = list(y ~ ., y ~ phi_linear(.)),
      NoInt = list(y ~ x - 1),
      list(y ~ phi_poly(x, degree, raw = TRUE), y ~ poly(x, degree, raw = TRUE))
    )
    own <- certified[certified$dataset == name & startsWith(certified$parameter, "B"), ]
    for (model in models) {
      fit <- basisreg(model, d, lambda = 0)
      expect_gte(correct_digits(coef(fit), own$estimate), 12.5, label = name)
      if (all(own$std_error > 0)) {
        expect_gte(correct_digits(sqrt(diag(vcov(fit))), own$std_error), 10, label = name)
      }
    }
  }
})

test_that("an exact polynomial is recovered to the last digits", {
  d <- data.frame(x = 0:20)
  d$y <- rowSums(outer(d$x, 0:7, "^"))
  expect_close(coef(basisreg(y ~ phi_poly(x, 7, raw = TRUE), d, lambda = 0)), rep(1, 8), 1e-14)
})

test_that("more basis functions than rows need a penalty", {
  d <- wiggle()
  expect_refused(basisreg(y ~ phi_gauss(x, width = 0.01), d, lambda = 0), "M = 103.*n = 40")
  for (width in c(0.01, 0.002)) {
    fit <- basisreg(y ~ phi_gauss(x, width = width), d, lambda = 0.5)
    x <- cbind(1, gauss_columns(d$x, width))
    dense <- dense_ridge(x, d$y, c(0, rep(0.5, ncol(x) - 1)))
    expect_close(coef(fit), dense$coef)
    expect_close(vcov(fit), dense$vcov)
  }
})

test_that("a large grid is solved from the functions near each row, and by QR at a tiny lambda", {
  d <- noisy_curve(400)
  formulas <- c(
    y ~ g + phi_gauss(x, z, width = 0.15) + phi_gauss(v, width = 1),
    y ~ phi_gauss(x, width = 0.01, range = c(0.1, 1.5), by = v),
    y ~ g + phi_gauss(x, width = 0.04, by = g) + phi_poly(z, degree = 2)
  )
  for (formula in formulas) {
    for (lambda in c(0.1, 1e-10)) {
      fit <- suppressWarnings(basisreg(formula, d, weights = w, lambda = lambda))
      best <- fit$model$best[[1]]
      exact <- dense_ridge(model.matrix(fit), d$y, best$penalty, d$w)
      expect_close(fitted(fit), exact$fitted, 1e-7)
      expect_close(hatvalues(fit), exact$hat, 1e-7)
    }
  }
})
