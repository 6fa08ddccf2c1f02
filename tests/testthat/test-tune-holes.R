middle <- data.frame(x = 0.5, z = 0.5)
in_hole <- function(d) (d$x - 0.5)^2 + (d$z - 0.5)^2 < 0.25^2

test_that("a surface stays within the data's span inside clouds, where its band widens", {
  d <- read_shared("data", "satellite.csv.gz")
  hidden <- abs(d$lon + 93.5) < 0.6 & abs(d$lat - 35.5) < 0.45
  for (term in c("phi_gauss", "phi_smooth")) {
    model <- stats::reformulate(paste0(term, "(lon, lat)"), "temperature")
    fit <- suppressWarnings(basisreg(model, d[!hidden, ]), "basisreg_warning_limit")
    inside <- expect_silent(predict(fit, d[hidden, ], se.fit = TRUE))
    expect_true(all(inside$fit > 24 & inside$fit < 56))
    around <- predict(fit, d[!hidden, ][1:200 * 400, ], se.fit = TRUE)
    expect_gt(stats::median(inside$se.fit), 5 * stats::median(around$se.fit))
  }
})

test_that("a given lambda keeps its wild values, with a warning; an open one has none", {
  d <- noisy_curve(20000, sd = 0.02)
  d$y <- d$y - d$truth + abs(sin(9 * d$x + 5 * d$z^2)) + (d$x + d$z > 1) / 2
  train <- d[!in_hole(d), ]
  new <- d[in_hole(d) & (d$x - 0.5)^2 + (d$z - 0.5)^2 > 0.12^2, ]
  model <- y ~ phi_gauss(x, z, width = 0.1)
  given <- basisreg(model, train, lambda = 1e-6)
  expect_warning(wild <- predict(given, new), "beyond any", class = "basisreg_warning_gap")
  expect_gt(max(abs(wild)), 3)
  columns <- model.matrix(given)
  penalty <- c(0, rep(1e-6, ncol(columns) - 1))
  expect_close(fitted(given), dense_ridge(columns, train$y, penalty)$fitted, 1e-6)
  expect_silent(predict(given, train[1:300, ]))
  expect_lt(max(abs(expect_silent(predict(basisreg(model, train), new)))), 2)
})

test_that("a hole that given widths cannot bridge gets a warning", {
  d <- noisy_curve(600)
  fit <- basisreg(y ~ phi_gauss(x, z, width = 0.07), d[!in_hole(d), ], lambda = 1)
  expect_warning(predict(fit, middle), "bridge", class = "basisreg_warning_gap")
  expect_silent(predict(fit, d[!in_hole(d), ]))
})

test_that("a peak that the data do determine is left in its hole", {
  d <- noisy_curve(2000, sd = 0.01)
  peak <- function(d) exp(-4 * ((d$x - 0.5)^2 + (d$z - 0.5)^2))
  fit <- basisreg(y - truth + peak(d) ~ phi_gauss(x, z), d, subset = !in_hole(d))
  expect_equal(unname(expect_silent(predict(fit, middle))), 1, tolerance = 0.03)
})

test_that("a spline keeps its detail beside a wide hole, and is stiffened only if it runs far", {
  held <- seq(5, 1000, by = 5)
  fit <- basisreg(depth ~ phi_smooth(long, lat), quakes[-held, ])
  error <- sqrt(mean((predict(fit, quakes[held, ]) - quakes$depth[held])^2))
  # mgcv's s(long, lat, k = 100) by REML.
  expect_lt(error, 1.05 * 61.1)

  d <- noisy_curve(600, sd = 0.1)
  d <- d[!in_hole(d), ]
  d$y <- d$y - d$truth + ((d$x - 0.5)^2 + (d$z - 0.5)^2 < 0.28^2)
  fit <- basisreg(y ~ phi_smooth(x, z), d)
  expect_lt(suppressWarnings(predict(fit, middle)), max(d$y) + diff(range(d$y)) / 2)
})

test_that("the probes of a product have the means that its columns give", {
  d <- noisy_curve(300)
  d$w <- seq_len(300) %% 7
  fit <- basisreg(y ~ w + phi_sigmoid(x, z, width = c(0.3, 0.5)), d, lambda = 0.1)
  term <- fit$model$terms[[1]]
  axes <- probe_axes(term)
  rows <- mold(fit$blueprints$mean, fit$frame, response = TRUE)
  probes <- surface_probes(term, rows, 1, axes)
  grid <- data.frame(expand.grid(x = axes[[1]], z = axes[[2]]), w = probes$x[, 2])
  means <- probe_means(fit$model$best[[1]], term, probes, axes)
  expect_close(means, unname(predict(fit, grid)), 1e-9)
})
