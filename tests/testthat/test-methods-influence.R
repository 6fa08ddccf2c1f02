test_that("measures of influence and the model's description are lm's", {
  model <- Ozone ~ Wind * factor(Month) + Solar.R
  for (action in c(na.omit, na.exclude)) {
    ours <- basisreg(model, airquality, weights = Day, na.action = action)
    theirs <- lm(model, airquality, weights = Day, na.action = action)
    for (method in c(rstandard, rstudent, cooks.distance)) {
      expect_equal(unname(method(ours)), unname(method(theirs)))
      expect_named(method(ours), names(residuals(theirs)))
    }
    for (method in c(labels, na.action)) expect_equal(method(ours), method(theirs))
    expect_equal(rstandard(ours, type = "predictive"), rstandard(theirs, type = "predictive"))
    parts <- c("variables", "factors", "term.labels", "order", "intercept", "response")
    expect_equal(attributes(terms(ours))[parts], attributes(terms(theirs))[parts])
  }
})

test_that("those of a penalised fit come from its hat matrix", {
  d <- wiggle()
  fit <- basisreg(y ~ phi_gauss(x, width = 0.2), d, lambda = 0.1)
  x <- cbind(1, gauss_columns(d$x, 0.2))
  dense <- dense_ridge(x, d$y, c(0, rep(0.1, ncol(x) - 1)))
  standard <- (d$y - dense$fitted) / dense$sigma / sqrt(1 - dense$hat)
  expect_close(rstandard(fit), standard)
  expect_close(cooks.distance(fit), standard^2 * dense$hat / (1 - dense$hat) / sum(dense$hat))
  expect_identical(order(rstudent(fit)), order(standard))
})

test_that("leverages that are found level by level are those of the hat matrix", {
  withr::local_seed(1)
  d <- data.frame(x = runif(1500), z = runif(1500), g = gl(2, 1, 1500), w = runif(1500, 1, 2))
  d$y <- sin(4 * d$x * as.integer(d$g)) + rnorm(1500)
  for (model in c(y ~ g + z + phi_smooth(x, by = g), y ~ phi_gauss(x, by = g) + phi_poly(z))) {
    fit <- basisreg(model, d, w)
    x <- model.matrix(fit)
    inverse <- solve(crossprod(x, d$w * x) + diag(fit$model$best[[1]]$penalty))
    expect_close(hatvalues(fit), d$w * rowSums(x %*% inverse * x), 1e-6)
    expect_close(summary(fit)$residuals, sqrt(d$w) * (d$y - x %*% coef(fit))[, 1], 1e-6)
  }
})
