# The spline on a fit's knots, with its penalty, from the splines package and Simpson's rule.
dense_spline <- function(fit, x) {
  axis <- fit$model$terms[[1]]$basis$axes[[1]]
  knots <- axis$origin + axis$span * axis$knots
  knots[c(1, length(knots))] <- range(x)
  design <- function(at, order) {
    splines::splineDesign(c(rep(knots[[1]], 3), knots, rep(max(knots), 3)), at, 4, order)
  }
  count <- length(knots) - 1
  gaps <- diff(knots)
  bend <- function(share) design(knots[-1] - share * gaps, 2) * (gaps * count)^2
  penalty <- (crossprod(bend(1e-12)) + 4 * crossprod(bend(0.5)) + crossprod(bend(1 - 1e-12))) / 6
  list(x = design(x, 0), penalty = penalty / count)
}

test_that("the fit is the penalised cubic spline, on either path", {
  d <- noisy_curve(400)
  for (path in c("dense", "one-pass")) {
    fit <- on_path(path, basisreg(y ~ phi_smooth(w), d, weights = z))
    spline <- dense_spline(fit, d$w)
    inverse <- solve(crossprod(spline$x * sqrt(d$z)) + setting(fit, "lambda") * spline$penalty)
    found <- predict(on_path(path, update(fit, lambda = setting(fit, "lambda"))), se.fit = TRUE)
    expect_close(fitted(fit), spline$x %*% inverse %*% crossprod(spline$x, d$z * d$y), 1e-7)
    expect_close(found$se.fit, sigma(fit) * sqrt(rowSums(spline$x %*% inverse * spline$x)), 1e-7)
  }
})

test_that("lambda is mgcv's for the same columns and penalty", {
  skip_if_not_installed("mgcv")
  d <- noisy_curve(300)
  fit <- basisreg(y ~ phi_smooth(x), d)
  line <- model.matrix(fit)[, 2]
  wiggles <- model.matrix(fit)[, -(1:2)]
  penalty <- list(wiggles = list(diag(ncol(wiggles))))
  peer <- mgcv::gam(d$y ~ line + wiggles, paraPen = penalty, method = "REML")
  expect_close(fitted(fit), fitted(peer), 1e-4)
})

test_that("sparse sums, dense columns and chunks give one fit", {
  d <- noisy_curve(5000)
  models <- c(
    y ~ phi_smooth(w) + v + g, y ~ g + phi_smooth(x, by = g) + phi_smooth(z, by = v),
    y ~ phi_smooth(x, period = 1) + phi_poly(z, 2, raw = TRUE), y ~ phi_smooth(x, z)
  )
  for (model in models) {
    fit <- basisreg(model, d, weights = w)
    expect_same_predictions(fit, on_path("dense", basisreg(model, d, weights = w)), d[1:50, ], 1e-6)
    chunks <- split(d, cut(d$x, 3))
    expect_same_predictions(fit, basisreg_chunks(model, chunks, weights = w), d[1:50, ], 1e-6)
  }
})

test_that("each curve averages to zero over all the training rows", {
  d <- noisy_curve(300)
  models <- c(y ~ phi_smooth(w), y ~ phi_smooth(x, period = 1), y ~ phi_smooth(x, z, v))
  for (model in models) expect_lt(max(abs(colMeans(model.matrix(basisreg(model, d))[, -1]))), 1e-12)
  fit <- basisreg(y ~ g + phi_smooth(w, by = g), d)
  expect_close(mean(predict(fit, transform(d, g = "b"))), sum(coef(fit)[c("(Intercept)", "gb")]))
})

test_that("a line is free, goes on beyond the data, and is not repeated", {
  d <- noisy_curve(200)
  new <- data.frame(x = c(-3, -2, -1, 0.5, 2, 3, 4))
  stiff <- basisreg(y ~ phi_smooth(x), d, lambda = 1e12)
  expect_close(predict(stiff, new), predict(lm(y ~ x, d), new), 1e-7)
  fit <- basisreg(y ~ phi_smooth(x), d)
  found <- expect_no_warning(predict(fit, new, se.fit = TRUE))
  expect_lt(max(abs(diff(found$fit, differences = 2)[c(1, 5)])), 1e-9)
  expect_true(all(diff(found$se.fit) * c(-1, -1, -1, 1, 1, 1) > 0))
  withr::local_seed(1)
  expect_close(apply(sample_curves(fit, new, 4000), 1, sd), found$se.fit, 0.05)
  expect_close(fitted(expect_no_warning(basisreg(y ~ x + phi_smooth(x), d))), fitted(fit), 1e-5)
  expect_no_warning(basisreg(y ~ g + phi_smooth(x) + phi_smooth(x, by = g) + phi_smooth(x, z), d))
})

test_that("derivatives are those of the columns, inside the data and beyond", {
  d <- noisy_curve(200)
  x <- c(-0.5, -0.01, 0.3, 0.71, 1.02, 3)
  for (model in c(y ~ phi_smooth(x), y ~ phi_smooth(x, period = 0.8), y ~ phi_smooth(z, x))) {
    term <- basisreg(model, d)$model$terms[[1]]
    input <- length(term$inputs)
    at <- function(step) if (input == 1) x + step else cbind(0.4, x + step)
    values <- function(step) phi_evaluate(term$basis, at(step))
    slope <- (values(1e-6) - values(-1e-6)) / 2e-6
    expect_close(phi_derivative(term$basis, at(0), input), slope, 1e-6)
    bend <- (values(1e-4) - 2 * values(0) + values(-1e-4)) / 1e-8
    expect_close(phi_derivative(term$basis, at(0), input, 2), bend, 1e-5)
  }
})

test_that("a period joins the ends, and an interaction holds no sum of curves", {
  air <- data.frame(month = c(cycle(nottem)), y = c(nottem))
  fit <- basisreg(y ~ phi_smooth(month, period = 12), air)
  at <- function(month) unname(predict(fit, data.frame(month = month)))
  expect_close(at(c(0.5, 1, 7) + 24), at(c(0.5, 1, 7)))
  expect_close(at(1) - at(1 - 1e-5), at(1 + 1e-5) - at(1), 1e-3)
  expect_lt(rms(at(1:12) - tapply(air$y, air$month, mean)), 0.4)

  d <- transform(noisy_curve(400), y = y + 8 * (x - 0.5) * (z - 0.5)^2)
  model <- y ~ phi_smooth(x) + phi_smooth(z) + phi_smooth(x, z, interaction = TRUE) + v + g
  fit <- basisreg(model, d)
  along <- function(new) predict(fit, new, type = "terms", terms = 5)
  expect_lt(abs(mean(along(transform(d, x = 0.9))) - mean(along(transform(d, z = 0.1)))), 1e-10)
  expect_gt(sd(along(d)), 0.1)
})

test_that("max_df caps the edf, and changes nothing below it", {
  d <- noisy_curve(300)
  edf <- function(model, ...) summary(basisreg(model, d, ...))$terms$edf
  expect_close(edf(y ~ phi_smooth(x, max_df = 2.5) + phi_smooth(z, max_df = 1)), c(2.5, 1), 1e-6)
  expect_close(edf(y ~ g + phi_smooth(x, by = g, max_df = 2)), 6, 1e-6)
  expect_close(edf(y ~ phi_smooth(x, max_df = 30)), edf(y ~ phi_smooth(x)))
  average <- basisreg(y ~ phi_smooth(x, max_df = 1.5), d, select = "bayes")
  expect_lt(rms(fitted(average) - fitted(update(average, select = "reml"))), 0.05)
  expect_refused(edf(y ~ phi_smooth(x, max_df = 3), lambda = 1e-6), "exceeds `max_df`")
  expect_refused(edf(y ~ phi_smooth(x, z, max_df = 2)), "3 degrees")
})

test_that("uneven inputs, long tails and forecasts are served", {
  withr::local_seed(1)
  doses <- data.frame(x = rep(c(0, 1, 2, 5, 10, 20, 50, 100), each = 6))
  doses$y <- 100 * doses$x / (3 + doses$x) + rnorm(48, 0, 2)
  between <- data.frame(x = c(35, 75))
  found <- expect_no_warning(predict(basisreg(y ~ phi_smooth(x), doses), between))
  expect_close(found, c(92.1, 96.2), 0.04)

  d <- noisy_curve(300)
  far <- rbind(d, transform(d[1, ], x = 1000))
  bulk <- fitted(expect_no_warning(basisreg(y ~ phi_smooth(x) + z + v + g, far)))[1:300]
  expect_lt(rms(bulk - d$truth), 0.1)

  air <- data.frame(year = c(time(co2)), ppm = c(co2))
  fit <- basisreg(ppm ~ phi_smooth(year) + phi_fourier(year, period = 1), air[1:408, ])
  band <- predict(fit, air[-(1:408), ], interval = "prediction")
  later <- air$ppm[-(1:408)]
  expect_lt(rms(band[, "fit"] - later), 3)
  expect_gt(mean(band[, "lwr"] < later & later < band[, "upr"]), 0.9)
})

test_that("knots are added for a fine cycle, and one too fine gets a warning", {
  withr::local_seed(1)
  d <- data.frame(x = runif(3000))
  for (cycles in c(12, 60)) {
    truth <- sinpi(2 * cycles * d$x)
    d$y <- truth + rnorm(3000, 0, 0.5)
    expect_lt(rms(fitted(expect_no_warning(basisreg(y ~ phi_smooth(x), d))) - truth), 0.17)
  }
  skip_on_cran()
  d <- data.frame(x = 1:6000, y = sinpi(1:6000 / 1.7) + rnorm(6000, 0, 0.3))
  expect_warning(basisreg(y ~ phi_smooth(x), d), "period 3.4", class = "basisreg_warning_pattern")
})

test_that("every criterion and noise model serves it", {
  d <- transform(noisy_curve(300), y = y - truth + sin(6 * x))
  settings <- c(
    lapply(c("loo", "gcv", "kfold", "bayes"), function(select) list(select = select)),
    list(list(noise = "student"), list(sigma = ~ phi_smooth(z)))
  )
  for (own in settings) {
    fit <- expect_no_warning(do.call(basisreg, c(list(y ~ phi_smooth(x), d), own)))
    expect_lt(rms(fitted(fit) - sin(6 * d$x)), 0.05)
  }
})

test_that("settings that cannot be honoured are refused", {
  d <- noisy_curve(50)
  expect_refused(basisreg(y ~ phi_smooth(x, z, v, w), d), "at most 3")
  expect_refused(basisreg(y ~ phi_smooth(x, interaction = TRUE), d), "two inputs")
  expect_refused(basisreg(y ~ phi_smooth(x, period = -1), d), "period")
  expect_refused(basisreg(y ~ phi_smooth(x, z, shape = "convex"), d), "one input")
  expect_refused(basisreg(y ~ phi_smooth(x, shape = c("convex", "concave")), d), "both")
  expect_refused(basisreg(y ~ x + phi_smooth(x, shape = "increasing"), d), "another line")
})

test_that("a surface is in tension if it is rough, and not if it is smooth", {
  d <- noisy_curve(400, sd = 0.1)
  withr::local_seed(2)
  relative_tension <- function(surface) {
    d$y <- d$y - d$truth + surface
    lambdas <- hyperparameters(basisreg(y ~ phi_smooth(x, z), d))$value
    lambdas[[3]] / sqrt(prod(lambdas[1:2]))
  }
  # Under tension alone, the amplitude of a wave falls as its frequency.
  waves <- expand.grid(j = 1:40, k = 1:40)
  amplitudes <- stats::rnorm(1600) / sqrt(waves$j^2 + waves$k^2)
  rough <- (cospi(outer(d$x, waves$j)) * cospi(outer(d$z, waves$k))) %*% amplitudes
  expect_gt(relative_tension(c(rough)), 10)
  expect_lt(relative_tension(sin(4 * d$x) * cos(3 * d$z)), 0.1)
})
