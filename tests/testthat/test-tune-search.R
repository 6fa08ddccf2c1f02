test_that("for each criterion the search does as well as a fine grid", {
  skip_if_not_installed("MASS")
  sets <- list(lecture_data, stats::setNames(MASS::mcycle, c("x", "y")), wiggle(), noisy_curve(80))
  for (d in sets) {
    width <- diff(range(d$x)) * 10^seq(-1.7, 0.5, length.out = 80)
    grid <- score_grid(y ~ phi_gauss(x), d, width, 10^seq(-10, 3, by = 0.2), folds = 5)
    for (select in c("reml", "loo", "gcv", "kfold")) {
      fit <- basisreg(y ~ phi_gauss(x), d, select = select, folds = 5)
      found <- score_grid(
        y ~ phi_gauss(x), d, setting(fit, "width"), setting(fit, "lambda"), folds = 5
      )
      best <- min(grid[[select]])
      expect_lte(
        found[[select]], if (select == "reml") best + 0.1 else best * 1.005, label = select
      )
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
    expect_lt(rms((fitted(basisreg(model, skewed)) - sin(2 * skewed$x))[bulk]), 0.12)
  }
})

test_that("the search extends past its first scan", {
  d <- noisy_curve(3000)
  d$y <- sin(400 * d$x) + d$y - d$truth
  expect_silent(fit <- basisreg(y ~ phi_gauss(x), d))
  expect_lt(rms(fitted(fit) - sin(400 * d$x)), 0.09)
})

test_that("the scan ends early only where no finer structure is left", {
  d <- transform(noisy_curve(2e5), y = sin(6 * x) + y - truth, truth = sin(6 * x))
  tried <- basisreg(y ~ phi_gauss(x), d)$model$traces[[1]]$shape[[1]]$value
  expect_true(min(tried) > 1 / 100 && min(tried) < 1 / 10)
  ripple <- 0.02 * sin(300 * d$x)
  fit <- basisreg(y + ripple ~ phi_gauss(x), d)
  # Estimating 130 coefficients costs 0.005; missing the ripple would cost 0.014.
  expect_lt(rms(fitted(fit) - d$truth - ripple), 0.007)
})

test_that("the least that a basis could leave is what a quadratic in each cell leaves", {
  d <- transform(noisy_curve(300), x = x^4, z = cos(seq_along(x)))
  cells <- make_cells(matrix(range(d$x), 1), 1 / 60)
  q <- qr.Q(qr(cbind(1, d$z, d$y)))
  sums <- cpp_cell_sums(list(place_rows(cells, d$x)), column_set(list(q), list(n = 300)), FALSE)
  place <- (d$x - cells$origin) * cells$scale
  cell <- pmin(floor(place), max(cells$cells))
  free <- lm(y ~ z + factor(cell) * poly(place - cell, 2), d)
  expect_equal(
    unexplained_in_cells(sums$own[[1]], matrix(sums$data[[1]], ncol = 3)),
    c(share = deviance(free) / deviance(lm(y ~ z, d)), rank = free$rank - 1)
  )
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
  d <- withr::with_seed(100, {
    x <- runif(50)
    data.frame(x, y = sin(1 + x^2) + rnorm(50, 0, 0.03))
  })
  expect_warning(basisreg(y ~ phi_gauss(x), d, select = "gcv"), class = "basisreg_warning_erratic")
})
