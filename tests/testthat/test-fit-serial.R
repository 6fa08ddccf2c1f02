serial_rows <- function(n = 300, rho = 0.6, groups = 6) {
  d <- noisy_curve(n)
  withr::local_seed(3)
  d$id <- rep(seq_len(groups), each = n / groups)
  d$t <- rep(seq_len(n / groups), groups)
  d$y <- d$truth + c(arima.sim(list(ar = rho), n)) / 3
  d
}

expect_as_gls <- function(d, correlation, structure, weights = NULL) {
  fit <- expect_no_warning(
    basisreg(y ~ x + g, d, weights = !!if (!is.null(weights)) d$w, correlation = correlation)
  )
  peer <- nlme::gls(y ~ x + g, d, structure, weights)
  rho <- coef(peer$modelStruct$corStruct, unconstrained = FALSE)
  expect_close(setting(fit, "rho"), rho, 1e-4)
  expect_close(coef(fit), coef(peer), 1e-4)
  expect_close(vcov(fit), vcov(peer), 1e-3)
  expect_close(sigma(fit), sigma(peer), 1e-4)
  expect_close(logLik(fit, REML = TRUE), logLik(peer), 1e-7)
  expect_close(residuals(fit, "normalized"), residuals(peer, "normalized"), 1e-3)
}

test_that("with no curve the fit is that of gls", {
  skip_if_not_installed("nlme")
  d <- serial_rows()
  expect_as_gls(transform(d, t = 1:300), ~t, nlme::corAR1(form = ~t))
  expect_as_gls(d, ~ 1 | id, nlme::corAR1(form = ~ 1 | id), nlme::varFixed(~ I(1 / w)))
  negative <- serial_rows(rho = -0.8)[-seq(3, 300, by = 7), ]
  expect_as_gls(negative, ~ t | id, nlme::corAR1(-0.3, form = ~ t | id))
  d$t <- d$t + d$z * 0.8
  d$t <- d$t / median(unlist(tapply(d$t, d$id, diff)))
  expect_as_gls(d, ~ t | id, nlme::corCAR1(form = ~ t | id))
})

test_that("beside random effects the fit is that of lme", {
  skip_if_not_installed("nlme")
  d <- transform(serial_rows(groups = 30), y = y + sin(id))
  fit <- basisreg(y ~ phi_random(id) + x + v, d, correlation = ~ t | id)
  peer <- nlme::lme(y ~ x + v, d, ~ 1 | id, nlme::corAR1(form = ~ t | id))
  expect_close(fitted(fit), fitted(peer), 1e-4)
  expect_close(logLik(fit, REML = TRUE), logLik(peer), 1e-7)
})

test_that("every kind of term is solved on the whitened rows", {
  d <- serial_rows(300, groups = 50)
  d$site <- rep(1:100, 3)
  models <- c(
    y ~ phi_smooth(x, by = g) + phi_smooth(z, by = v), y ~ phi_gauss(x) + phi_poly(z, 2, by = g),
    y ~ phi_smooth(x) + phi_random(id) + phi_random(g), y ~ phi_random(site) + factor(id)
  )
  for (model in models) {
    fit <- basisreg(model, d, weights = w, correlation = ~ t | id)
    correlation <- setting(fit, "rho")^abs(outer(d$t, d$t, "-")) * outer(d$id, d$id, "==")
    whiten <- function(x) forwardsolve(t(chol(correlation)), x * sqrt(d$w))
    x <- model.matrix(fit)
    peer <- dense_ridge(whiten(x), whiten(d$y), fit$model$best[[1]]$penalty)
    expect_close(fitted(fit), x %*% peer$coef, 1e-7)
    expect_close(hatvalues(fit), peer$hat, 1e-7)
    expect_close(sigma(fit), peer$sigma, 1e-7)
  }
})

test_that("an exact process equals its finite basis under correlation", {
  d <- serial_rows(60, groups = 3)
  exact <- basisreg(y ~ phi_gp(x, by = g) + v, d, correlation = ~ t | id)
  width <- setting(exact, "width")
  finite <- basisreg(y ~ phi_gp(x, by = g, width = width, rank = 40) + v, d, correlation = ~ t | id)
  expect_same_predictions(as_given(exact), as_given(finite), d, 1e-3)
})

test_that("order, dates and missing values change nothing, and a repeated time is refused", {
  d <- serial_rows()
  d$y[c(5, 70)] <- NA
  fit <- basisreg(y ~ phi_smooth(x), d, correlation = ~ t | id)
  withr::local_seed(1)
  other <- transform(d, day = as.Date("2020-01-01") + 7 * t, id = letters[id])[sample(300), ]
  again <- basisreg(y ~ phi_smooth(x), other, correlation = ~ day | id)
  expect_identical(names(fitted(again)), rownames(na.omit(other)))
  expect_close(fitted(again)[names(fitted(fit))], fitted(fit), 1e-7)
  zero <- transform(d, y = replace(y, c(5, 70), 9), w = !is.na(y))
  expect_same_predictions(fit, basisreg(y ~ phi_smooth(x), zero, w, correlation = ~ t | id), d)
  d$t[[9]] <- NA
  expect_identical(nobs(basisreg(y ~ x, d, correlation = ~ t | id)), 297L)
  expect_refused(basisreg(y ~ x, d, correlation = ~ t | t), "more than one time")
  expect_refused(basisreg(y ~ x, d, correlation = 0.5), "one-sided formula")
  expect_refused(basisreg_chunks(y ~ x, list(d), correlation = ~t), "all rows at once")
})

test_that("simulated responses have the correlation", {
  d <- serial_rows()
  fit <- basisreg(y ~ phi_smooth(x) + z + v + g, d, correlation = ~ t | id)
  noise <- t(simulate(fit, 4000, seed = 1) - fitted(fit))[, c(1, 2, 4, 51)]
  expect_close(cov(noise)[1, ] / sigma(fit)^2, c(setting(fit, "rho")^c(0, 1, 3), 0), 0.06)
})

test_that("months and days are whole steps, so that rho may be negative", {
  skip_if_not_installed("nlme")
  withr::local_seed(3)
  d <- data.frame(k = 1:120, y = c(arima.sim(list(ar = -0.5), 120)))
  d$first <- seq(as.Date("1999-03-01"), by = "month", length.out = 120)
  d$last <- d$first - 1
  d$quarter <- seq(as.POSIXct("1999-01-15", "Europe/Rome"), by = "quarter", length.out = 120)
  d$noon <- seq(as.POSIXct("2021-03-01 12:00", "Europe/Rome"), by = "DSTday", length.out = 120)
  peer <- nlme::gls(y ~ k, d, nlme::corAR1())
  for (correlation in c(~first, ~last, ~quarter, ~noon)) {
    expect_close(vcov(basisreg(y ~ k, d, correlation = correlation)), vcov(peer), 1e-4)
  }
})
