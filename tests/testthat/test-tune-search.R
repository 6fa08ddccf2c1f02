# A criterion in units of log likelihood, plus the charge for narrowness in ?"basisreg-smoothing".
charged_score <- function(grid, select, d) {
  score <- if (select == "reml") grid$reml else nrow(d) / 2 * log(grid[[select]])
  score + 0.6 * (1 + (diff(range(d$x)) / grid$width)^2)^0.25
}

test_that("for each criterion the search does as well as a fine grid", {
  skip_if_not_installed("MASS")
  sets <- list(lecture_data, stats::setNames(MASS::mcycle, c("x", "y")), noisy_curve(80))
  for (d in sets) {
    # The search ends on widths that divide the range, where the grid is symmetric.
    width <- diff(range(d$x)) / c(1.12^(-10:3), 2:50)
    grid <- score_grid(y ~ phi_gauss(x), d, width, 10^seq(-10, 3, by = 0.2), folds = 5)
    for (select in c("reml", "loo", "gcv", "kfold")) {
      fit <- basisreg(y ~ phi_gauss(x), d, select = select, folds = 5)
      found <- score_grid(
        y ~ phi_gauss(x), d, setting(fit, "width"), setting(fit, "lambda"),
        folds = 5
      )
      excess <- charged_score(found, select, d) - min(charged_score(grid, select, d))
      expect_lte(excess, if (select == "reml") 0.1 else nrow(d) / 2 * log(1.005), label = select)
    }
  }
})

test_that("several lambdas are chosen jointly, as mgcv chooses them", {
  skip_if_not_installed("mgcv")
  d <- noisy_curve(200)
  d$a <- gauss_columns(d$x, 0.15)
  d$b <- gauss_columns(d$z, 0.4)
  penalty <- list(a = list(diag(ncol(d$a))), b = list(diag(ncol(d$b))))
  model <- y ~ phi_gauss(x, width = 0.15) + phi_gauss(z, width = 0.4) + v + g
  for (select in c("reml", "gcv")) {
    method <- c(reml = "REML", gcv = "GCV.Cp")[[select]]
    peer <- mgcv::gam(y ~ a + b + v + g, data = d, paraPen = penalty, method = method)
    expect_close(criteria(basisreg(model, d, select = select))[[select]], peer$gcv.ubre, 1e-5)
  }
})

test_that("each criterion is best at its own joint choice", {
  d <- noisy_curve(150)
  scores <- vapply(c("reml", "loo", "gcv"), function(select) {
    criteria(basisreg(y ~ phi_gauss(x) + phi_poly(z) + v + g, d, select = select))
  }, double(4))
  expect_lte(scores["reml", "reml"], min(scores["reml", ]) + 0.1)
  for (select in c("loo", "gcv")) expect_lte(scores[select, select], min(scores[select, ]) * 1.005)
})

test_that("a long tail or a far row does not spoil the bulk", {
  d <- noisy_curve(200)
  d$y <- sin(6 * d$x) + d$y - d$truth
  far <- rbind(d, transform(d[1, ], x = 1000))
  skewed <- transform(d, x = exp(2 * v), y = y - sin(6 * x) + sin(2 * pmin(exp(2 * v), 4)))
  bulk <- skewed$x < 3
  for (model in every_term[c("gauss", "sigmoid", "gp")]) {
    expect_lt(rms(predict(basisreg(model, far), d) - sin(6 * d$x)), 0.07, label = deparse1(model))
    # A spline does about as much better here as earns a warning.
    fit <- suppressWarnings(basisreg(model, skewed), "basisreg_warning_tail")
    expect_lt(rms((fitted(fit) - sin(2 * skewed$x))[bulk]), 0.12)
  }
})

test_that("degree and harmonics are chosen", {
  d <- transform(noisy_curve(200, sd = 0.05), noise = y - truth)
  expect_equal(setting(basisreg(noise + 9 * (x - 0.4)^3 ~ phi_poly(x), d), "degree"), 3)
  seasonal <- basisreg(noise + cospi(4 * x) ~ phi_fourier(x, period = 1), d)
  expect_equal(setting(seasonal, "harmonics"), 2)
})

test_that("GCV does not choose to interpolate noisy data", {
  x <- data.frame(x = seq(0.05, 0.95, by = 0.01))
  fit <- basisreg(y ~ phi_gauss(x), lecture_data, select = "gcv")
  expect_lt(rms(predict(fit, x) - sin(1 + x$x^2)), 0.03)
})

test_that("a fit by GCV that swings between rows says so", {
  fit <- basisreg(y ~ phi_gauss(x, width = 0.02), lecture_data, lambda = 1e-9)
  rows <- training_rows(fit, "")
  expect_warning(warn_erratic(fit$model, rows), class = "basisreg_warning_erratic")
  expect_silent(warn_erratic(update(fit, lambda = 1)$model, rows))
})

test_that("a search that runs out of steps says so", {
  d <- noisy_curve(200)
  fit <- basisreg(y ~ phi_gauss(x) + phi_gauss(z), d)
  control <- replace(fit$control, "steps", 0)
  expect_warning(
    fit_frame(fit$blueprints, fit$frame, control),
    class = "basisreg_warning_convergence"
  )
})

test_that("an input of pure noise gets few degrees of freedom", {
  edf <- vapply(1:40, function(seed) {
    d <- withr::with_seed(seed, data.frame(x = runif(150), z = runif(150), noise = rnorm(150)))
    summary(basisreg(sin(6 * x) + 0.3 * noise ~ phi_gauss(x) + phi_gauss(z), d))$terms$edf[[2]]
  }, 0)
  expect_lt(mean(edf), 1.3)
  expect_lt(max(edf), 12)
})

test_that("a resample is not interpolated", {
  for (n in c(100, 1000)) {
    d <- noisy_curve(n)
    noise <- rms(d$y - d$truth)
    resample <- d[withr::with_seed(1, sample(n, replace = TRUE)), ]
    for (select in c("reml", "gcv", "loo")) {
      fit <- basisreg(y ~ phi_gauss(x) + phi_gauss(z) + v + g, resample, select = select)
      expect_gt(sigma(fit), 0.7 * noise, label = select)
    }
  }
})

test_that("one huge weight pins its row and leaves the others their curve", {
  d <- transform(noisy_curve(400), y = sin(6 * x) + y - truth)
  d$y[[1]] <- sin(6 * d$x[[1]])
  fit <- basisreg(y ~ phi_gauss(x), d, weights = c(1e14, rep(1, 399)))
  expect_lt(abs(residuals(fit)[[1]]), 1e-6)
  expect_lt(rms(fitted(fit) - sin(6 * d$x)), 0.06)
})

test_that("a long series is also searched from a weak correlation, where a fine curve may win", {
  withr::local_seed(2)
  d <- data.frame(t = seq_len(2500))
  truth <- 2 * sin(d$t / 25)
  d$y <- truth + rnorm(2500)
  fit <- basisreg(y ~ phi_gauss(t), d, correlation = ~t)
  expect_lt(abs(fit$model$rho), 0.1)
  expect_lt(rms(fitted(fit) - truth), 0.25)
})
