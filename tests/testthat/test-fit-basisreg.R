test_that("the lecture's eight coefficients are right to the printed digit", {
  fit <- basisreg(y ~ phi_gauss(x, width = 0.5, range = c(0, 1)), lecture_data, lambda = 0)
  printed <- c(6856.5, -3544.1, -2473.7, -2859.8, -2637.7, -2861.5, -2468.0, -3558.4)
  expect_equal(unname(round(coef(fit), 1)), printed)
})

test_that("the lecture's 15 fits equal those in 300-bit arithmetic", {
  exact <- read_shared("lecture", "coefficients.csv")
  for (case in split(exact, exact[c("width", "lambda")])) {
    model <- y ~ phi_gauss(x, width = case$width[[1]], range = c(0, 1))
    fit <- basisreg(model, lecture_data, lambda = case$lambda[[1]])
    expect_lt(max(abs(coef(fit) / case$beta - 1)), 1e-8)
  }
})

test_that("a weighted fit of several terms equals dense QR", {
  d <- noisy_curve(120)
  model <- y ~ v + phi_gauss(x, width = 0.2) + phi_gauss(z, width = 0.5)
  fit <- basisreg(model, d, weights = w, lambda = c(0.1, 3))
  a <- gauss_columns(d$x, 0.2)
  b <- gauss_columns(d$z, 0.5)
  dense <- dense_ridge(cbind(1, d$v, a, b), d$y, rep(c(0, 0.1, 3), c(2, ncol(a), ncol(b))), d$w)
  expect_close(coef(fit), dense$coef)
  expect_close(vcov(fit), dense$vcov)
  expect_close(hatvalues(fit), dense$hat)
  expect_close(sigma(fit), dense$sigma)
  expect_close(model.matrix(fit), cbind(1, d$v, a, b))
})

test_that("at a fixed width the fit is mgcv's by REML", {
  skip_if_not_installed("mgcv")
  d <- noisy_curve(150)
  fit <- basisreg(y ~ phi_gauss(x, width = 0.15) + v, d, weights = w)
  d$basis <- gauss_columns(d$x, 0.15)
  penalty <- list(basis = list(diag(ncol(d$basis))))
  peer <- mgcv::gam(y ~ v + basis, data = d, weights = w, paraPen = penalty, method = "REML")
  expect_close(setting(fit, "lambda"), peer$sp, 1e-3)
  expect_close(fitted(fit), fitted(peer), 1e-4)
  expect_close(criteria(fit)[["reml"]], peer$gcv.ubre, 1e-7)
  se <- function(fit) predict(fit, se.fit = TRUE)$se.fit
  expect_close(se(as_given(fit)), se(peer), 1e-3)
})

test_that("several responses share the width and get a lambda each", {
  d <- noisy_curve(100)
  fit <- basisreg(cbind(y, v) ~ phi_gauss(x) + z, d)
  width <- setting(fit, "width")
  expect_length(width, 1)
  bands <- predict(as_given(fit), d[1:5, ], interval = "prediction")
  expect_named(bands, c("y", "v"))
  for (name in names(bands)) {
    alone <- as_given(basisreg(d[[name]] ~ phi_gauss(x, width = width) + z, d))
    expect_close(bands[[name]], predict(alone, d[1:5, ], interval = "prediction"), 1e-5)
  }
  expect_equal(dim(predict(fit, d[1:5, ])), c(5, 2))
})

test_that("weights act as dropped and doubled rows", {
  d <- wiggle()
  model <- y ~ phi_gauss(x, width = 0.2, range = c(0, 1)) + phi_linear(z)
  doubled <- basisreg(model, d, weights = c(2, rep(1, 39)), lambda = 0.1)
  expect_close(coef(doubled), coef(basisreg(model, d[c(1, 1:40), ], lambda = 0.1)))
  for (model in every_term) {
    fit <- basisreg(model, d, weights = replace(rep(1, 40), 7, 0))
    expect_close(fitted(fit), predict(basisreg(model, d[-7, ]), d), 1e-6)
    expect_length(residuals(fit, "loo"), 40)
    expect_equal(nobs(fit), 39)
  }
})

test_that("degenerate data fit, with no NaN and no warning", {
  d <- wiggle()
  cases <- list(
    three_values = transform(d, x = rep_len(1:3, 40) / 3), three_rows = d[c(1, 9, 30), ],
    duplicates = d[c(1:40, 1:40), ], constant = transform(d, y = 3), zero = transform(d, y = 0),
    exact = transform(d, y = sin(3 * x))
  )
  for (case in cases) {
    for (model in every_term) {
      expect_silent(fit <- basisreg(model, case))
      band <- predict(fit, interval = "prediction")
      expect_true(all(is.finite(band)), label = deparse1(model))
      if (all(case$y == case$y[[1]])) expect_close(band[, "fit"], case$y, 1e-12)
    }
  }
  for (select in c("reml", "loo", "gcv", "kfold", "bayes")) {
    for (case in cases) {
      expect_silent(fit <- basisreg(y ~ phi_gauss(x), case, select = select))
      expect_true(all(is.finite(predict(fit, interval = "prediction"))))
    }
    expect_close(fitted(fit), cases$exact$y, 1e-4)
  }
})

test_that("pure noise gives a near-flat fit", {
  d <- noisy_curve(200)
  for (model in every_term) {
    expect_silent(fit <- basisreg(update(model, v ~ .), d))
    expect_lt(sd(fitted(fit)), 0.25)
  }
})

test_that("a constant input adds nothing, with a warning", {
  d <- transform(wiggle(), x = 5)
  for (model in every_term) {
    expect_warning(fit <- basisreg(update(model, . ~ . + z), d), "x", class = "basisreg_warning")
    expect_close(fitted(fit), fitted(lm(y ~ z, d)))
    expect_output(print(summary(fit)), "Noise")
  }
  for (term in list(phi_gauss, phi_gp, phi_poly, phi_linear)) {
    expect_warning(fit <- basisreg(y ~ term(z, x), d), "x", class = "basisreg_warning")
    expect_close(fitted(fit), fitted(basisreg(y ~ term(z), d)), 1e-6)
  }
})

test_that("collinear plain columns get NA coefficients and right predictions", {
  d <- transform(noisy_curve(40), twice = 2 * z)
  expect_warning(fit <- basisreg(y ~ phi_gauss(x) + z + twice, d), class = "basisreg_warning")
  expect_equal(names(which(is.na(coef(fit)))), "twice")
  expect_same_predictions(fit, basisreg(y ~ phi_gauss(x) + z, d), d)
})

test_that("a row of leverage 1 has no leave-one-out residual", {
  d <- transform(wiggle(), own = seq_along(x) == 5)
  for (model in every_term[c("gauss", "gp")]) {
    fit <- basisreg(update(model, . ~ . + own), d, select = "loo")
    expect_equal(unname(which(is.na(residuals(fit, "loo")))), 5)
    expect_lt(criteria(fit)[["loo"]], var(d$y) / 3)
  }
})

test_that("a penalty with no term to fall on is refused", {
  expect_refused(basisreg(mpg ~ wt, mtcars, lambda = 5), "phi_linear")
  expect_close(coef(basisreg(mpg ~ wt, mtcars, lambda = 0)), coef(lm(mpg ~ wt, mtcars)))
})
