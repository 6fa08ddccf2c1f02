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
