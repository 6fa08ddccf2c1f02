survey_rows <- function() {
  withr::local_seed(1)
  d <- data.frame(x = runif(120), z = runif(120), g = gl(6, 20))
  d$eta <- sin(5 * d$x) + c(-0.6, 0.5, 0, 0.3, -0.4, 0.8)[d$g]
  transform(d, y = eta + rnorm(120, 0, 0.4), n = rpois(120, exp(eta)))
}

test_that("a total of a linear model is lm()'s", {
  d <- survey_rows()
  fit <- basisreg(y ~ x + g + offset(z), d)
  peer <- lm(y ~ x + g + offset(z), d)
  found <- predict_total(fit, d, weights = z - 0.3, by = g, level = 0.9)
  sums <- rowsum(model.matrix(peer) * (d$z - 0.3), d$g)
  se <- sqrt(rowSums(sums %*% vcov(peer) * sums))
  estimate <- c(rowsum(fitted(peer) * (d$z - 0.3), d$g))
  half <- qt(0.95, peer$df.residual) * se
  expect_equal(found, data.frame(
    g = gl(6, 1), estimate, std.error = se, conf.low = estimate - half, conf.high = estimate + half,
    row.names = NULL
  ))
})

test_that("the total of one row is its prediction, for any term", {
  d <- survey_rows()
  new <- data.frame(x = c(0.3, 1.2), z = 0.5, g = c("2", "new"))
  for (formula in c(y ~ phi_smooth(x) + (1 | g), y ~ phi_gp(x, z), y ~ phi_gp(x, rank = 3))) {
    fit <- basisreg(formula, d)
    expected <- predict(fit, new, interval = "confidence", se.fit = TRUE)
    found <- predict_total(fit, new, by = x)
    expect_equal(
      as.matrix(found[c(2, 4, 5, 3)]), cbind(expected$fit, expected$se.fit),
      ignore_attr = TRUE, tolerance = 1e-6
    )
  }
})

test_that("a total of counts has the mean and the limits of their exact posterior", {
  # Under a flat prior on its log, a level's total rate has the gamma distribution of its count.
  d <- survey_rows()
  counts <- c(rowsum(d$n, d$g))
  found <- predict_total(suppressWarnings(basisreg(n ~ g, d, family = poisson)), by = g)
  expect_equal(found$estimate, counts, tolerance = 1e-3)
  expect_equal(found$std.error, sqrt(counts), tolerance = 0.02)
  expect_equal(found$conf.high, qgamma(0.975, counts), tolerance = 0.03)
  # That holds for the total of all rows whatever the other terms, unlike the mean about the mode.
  for (formula in c(n ~ phi_smooth(x) + (1 | g), n ~ phi_gp(x, z, kernel = "exponential"))) {
    found <- predict_total(basisreg(formula, d, family = poisson))
    expect_lt(abs(found$estimate - sum(counts)), 0.05 * found$std.error)
  }
})

test_that("a total stays sound on a grid that reaches past the data", {
  withr::local_seed(5)
  d <- data.frame(x = runif(500), z = runif(500))
  d <- d[d$x + d$z < 1.1, ]
  density <- function(d) exp(3 - 40 * ((d$x - 0.35)^2 + (d$z - 0.35)^2))
  d$n <- rpois(nrow(d), density(d))
  grid <- expand.grid(x = 1:15 / 15, z = 1:15 / 15)
  fit <- basisreg(n ~ phi_smooth(x, z), d, family = poisson)
  found <- predict_total(fit, grid)
  expect_gt(sd(colSums(sample_curves(fit, grid, 2000))), 10 * found$std.error)
  expect_lt(found$conf.low, sum(density(grid)))
  expect_gt(found$conf.high, sum(density(grid)))
  expect_lt(found$conf.high / found$conf.low, 1.3)
  expect_warning(predict_total(fit, grid[225, ]), class = "basisreg_warning_extrapolation")
})

test_that("draws stop short of the pole of an inverse link", {
  fit <- basisreg(dist ~ speed, cars, family = Gamma)
  new <- data.frame(speed = 0.95 * -coef(fit)[[1]] / coef(fit)[[2]])
  expect_warning(found <- predict_total(fit, new), class = "basisreg_warning_extrapolation")
  expect_true(found$conf.low > 0 && found$conf.low < found$estimate)
  expect_true(found$conf.high > found$estimate && found$conf.high < 10 * predict(fit, new))
})

test_that("totals are of the mean under classes, extra zeros and skewed noise", {
  d <- survey_rows()
  d$class <- cut(d$y, 3, c("low", "middle", "high"), ordered_result = TRUE)
  for (family in c("ordinal", "multinomial")) {
    found <- predict_total(basisreg(class ~ x, d, family = family), d)
    expect_identical(as.character(found$class), levels(d$class))
    expect_equal(sum(found$estimate), 120)
    expect_lt(max(abs(found$estimate - table(d$class)) / found$std.error), 0.3)
  }
  d$some <- d$n * (d$z > 0.3)
  fit <- basisreg(some ~ x, d, family = poisson, zero = ~1)
  found <- predict_total(fit)
  expect_lt(abs(found$estimate - sum(fitted(fit))), 0.1 * found$std.error)
  d$skewed <- d$x + qexp(d$z)
  found <- predict_total(basisreg(skewed ~ x, d, noise = "skewed"))
  expect_lt(abs(found$estimate - sum(d$skewed)), 0.5 * found$std.error)
  expect_named(predict_total(basisreg(cbind(y, z) ~ x, d)), c("y", "z"))
})

test_that("a total is the same on each call, and leaves the random numbers alone", {
  fit <- basisreg(y ~ x, survey_rows())
  withr::local_seed(3)
  before <- .Random.seed
  first <- predict_total(fit)
  expect_identical(.Random.seed, before)
  kinds <- RNGkind()
  rm(".Random.seed", envir = globalenv())
  expect_identical(predict_total(fit), first)
  expect_false(exists(".Random.seed", globalenv()))
  expect_identical(RNGkind(), kinds)
})

test_that("groups and weights may be given in several ways, and missing values show", {
  d <- transform(survey_rows(), high = z > 0.5)
  fit <- basisreg(y ~ x, d)
  expected <- predict_total(fit, d, by = d[c("g", "high")])
  expect_equal(expected$estimate, c(tapply(fitted(fit), d[c("high", "g")], sum)))
  expect_identical(predict_total(fit, d, by = c("g", "high")), expected)
  expect_identical(predict_total(fit, d, by = ~ g + high), expected)
  expect_identical(predict_total(fit, d, by = d$g), predict_total(fit, d, by = "g"))
  d$x[c(1, 21)] <- NA
  found <- predict_total(fit, d, weights = seq_along(x) != 21, by = g)
  expect_identical(which(is.na(found$estimate)), 1L)
  expect_identical(predict_total(fit, d[0, ])$estimate, 0)
  expect_identical(nrow(predict_total(fit, d[0, ], by = g)), 0L)
  expect_error(predict_total(fit, d, weights = 1:2), "weights", class = "basisreg_error_argument")
  expect_error(predict_total(fit, d, by = "year"), "by", class = "basisreg_error_argument")
})
