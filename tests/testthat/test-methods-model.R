test_that("at lambda = 0 every result is lm's", {
  d <- noisy_curve(80)
  d$y[[3]] <- NA
  peer <- lm(y ~ g * v + offset(z) + poly(x, 3), d, x > 0.05, w, na.exclude)
  new <- noisy_curve(6, 2)
  for (model in list(formula(peer), y ~ g * v + offset(z) + phi_poly(x, 3))) {
    fit <- basisreg(model, d, w, x > 0.05, na.exclude, lambda = 0)
    for (result in c(fitted, residuals, hatvalues, nobs, df.residual, deviance, sigma, AIC, BIC)) {
      expect_equal(result(fit), result(peer), tolerance = 1e-10)
    }
    expect_equal(c(logLik(fit)), c(logLik(peer)))
    for (interval in c("none", "confidence", "prediction")) {
      expect_equal(
        predict(fit, new, se.fit = TRUE, interval = interval, level = 0.9, weights = new$w),
        predict(peer, new, se.fit = TRUE, interval = interval, level = 0.9, weights = new$w)
      )
    }
  }
})

test_that("a plain formula has lm's names and shapes", {
  for (model in list(mpg ~ ., mpg ~ 1, mpg ~ wt - 1, log(mpg) ~ factor(cyl) * wt + I(hp^2))) {
    fit <- basisreg(model, mtcars)
    peer <- lm(model, mtcars)
    for (result in c(coef, vcov, confint, model.matrix)) expect_equal(result(fit), result(peer))
    for (name in c("coefficients", "r.squared", "adj.r.squared", "sigma", "fstatistic")) {
      expect_equal(summary(fit)[[name]], summary(peer)[[name]])
    }
    expect_equal(c(logLik(fit, REML = TRUE)), c(logLik(peer, REML = TRUE)))
    expect_equal(simulate(fit, 2, seed = 1), simulate(peer, 2, seed = 1))
  }
})

test_that("leave-one-out equals n refits with the basis held fixed", {
  d <- noisy_curve(30)
  models <- list(y ~ phi_gauss(x, width = 0.2, range = c(0, 1)) + v, y ~ phi_gp(x, z, width = 0.3))
  for (model in models) {
    fit <- basisreg(model, d, weights = w, lambda = 0.05)
    left_out <- vapply(1:30, function(i) {
      d$y[[i]] - predict(basisreg(model, d[-i, ], weights = w, lambda = 0.05), d[i, ])
    }, 0)
    expect_close(residuals(fit, type = "loo"), left_out)
    expect_close(criteria(fit)[["loo"]], weighted.mean(left_out^2, d$w))
  }
})

test_that("sigma and the criteria follow their definitions", {
  fit <- basisreg(y ~ phi_gauss(x), lecture_data)
  rss <- sum(residuals(fit)^2)
  edf <- sum(hatvalues(fit))
  expect_equal(sigma(fit), sqrt(rss / (50 - edf)))
  expect_equal(sigma(fit, type = "ml"), sqrt(rss / 50))
  expect_equal(criteria(fit)[c("edf", "gcv")], c(edf = edf, gcv = 50 * rss / (50 - edf)^2))
})

test_that("update() changes the formula and the arguments", {
  d <- wiggle()
  fit <- basisreg(y ~ phi_gauss(x), d, lambda = 1)
  expect_equal(coef(update(fit, . ~ . + z)), coef(basisreg(y ~ phi_gauss(x) + z, d, lambda = 1)))
  expect_equal(coef(update(fit, lambda = NULL)), coef(basisreg(y ~ phi_gauss(x), d)))
})

test_that("print and summary say what was chosen, fixed and dropped", {
  d <- wiggle()
  d$x[[2]] <- NA
  fit <- basisreg(y ~ phi_gauss(x, width = 0.2) + phi_gp(z, width = 1), d, lambda = c(NA, 2))
  expect_equal(hyperparameters(fit)$chosen, c(FALSE, TRUE, FALSE, FALSE, FALSE))
  expect_snapshot(print(fit, digits = 2))
  expect_snapshot(print(summary(fit), digits = 2))
})
