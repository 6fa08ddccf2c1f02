skip_if_not_installed("emmeans")

motors <- transform(mtcars, gears = factor(gear), manual = factor(am))

expect_grid_predicts <- function(fit, ...) {
  table <- as.data.frame(confint(emmeans::ref_grid(fit, ...)))
  expected <- predict(fit, table, se.fit = TRUE, interval = "confidence")
  testthat::expect_equal(table$prediction, unname(expected$fit[, "fit"]))
  testthat::expect_equal(table$SE, unname(expected$se.fit), tolerance = 1e-6)
  testthat::expect_equal(table$upper.CL, unname(expected$fit[, "upr"]), tolerance = 1e-6)
}

test_that("means, contrasts and trends of a plain fit are lm's", {
  formula <- log(mpg) ~ factor(cyl) * wt + manual + poly(hp, 2) + offset(log(qsec))
  ours <- basisreg(formula, motors, weights = carb)
  theirs <- do.call(lm, list(formula, motors, weights = motors$carb))
  same <- function(fun) expect_equal(as.data.frame(fun(ours)), as.data.frame(fun(theirs)))
  means <- function(fit, ...) emmeans::emmeans(fit, ~ cyl | wt, ...)
  same(function(fit) means(fit, type = "response", offset = 2))
  same(function(fit) means(fit, weights = "proportional", offset = 2))
  same(function(fit) pairs(means(fit, at = list(wt = 2:3))))
  same(function(fit) pairs(means(fit, vcov. = 4 * vcov(fit))))
  ours <- basisreg(mpg ~ gears * log(wt), motors)
  theirs <- lm(mpg ~ gears * log(wt), motors)
  same(function(fit) emmeans::emtrends(fit, ~gears, var = "wt"))
  same(emmeans::joint_tests)
  overall <- summary(emmeans::emmeans(basisreg(mpg ~ 1, motors), ~1))
  expect_equal(overall$SE, sd(motors$mpg) / sqrt(32))
})

test_that("the reference grid agrees with predict() for every kind of model", {
  at <- list(wt = c(2, 3.3, 5), hp = c(100, 250))
  fits <- list(
    basisreg(mpg ~ phi_gauss(wt, by = manual) + hp + offset(hp / 50), motors),
    basisreg(mpg ~ phi_linear(wt, hp, gears), motors),
    basisreg(mpg ~ phi_poly(log(wt), hp, degree = 2) + factor(cyl), motors),
    basisreg(mpg ~ phi_gp(wt, by = manual) + phi_linear(hp) + gears, motors),
    basisreg(mpg ~ 0 + phi_gp(wt, width = 1) + phi_gp(hp, width = 90), motors),
    basisreg(mpg ~ phi_gp(wt, hp, kernel = "matern32", rank = 5) + manual, motors),
    basisreg(mpg ~ phi_gauss(wt) + hp, motors, select = "bayes"),
    basisreg(mpg ~ phi_gauss(wt) + hp, motors, sigma = ~qsec, noise = "student")
  )
  for (fit in fits) expect_grid_predicts(fit, at = at)
  expect_grid_predicts(basisreg(mpg ~ phi_linear(.), mtcars[1:8, ], lambda = 1), cov.keep = "1")
  apart <- data.frame(x = c(1:20, 481:500), y = sin(1:40))
  gapped <- basisreg(y ~ phi_gauss(x, width = 1), apart, lambda = 1)
  across_gaps(expect_grid_predicts(gapped, at = list(x = c(10, 250))))
})

test_that("contrasts and trends of a Gaussian process are those of kriging", {
  fit <- basisreg(mpg ~ phi_gp(wt, width = 1.5) + manual, motors, lambda = 0.1)
  kernel <- function(a, b) exp(-outer(a, b, "-")^2 / (2 * 1.5^2)) / 0.1
  plain <- cbind(1, motors$am)
  inverse <- solve(kernel(motors$wt, motors$wt) + diag(32))
  spread <- solve(t(plain) %*% inverse %*% plain)
  kriging_error <- function(x, weights) {
    cross <- weights %*% kernel(x, motors$wt)
    left <- cross %*% inverse %*% plain
    prior <- weights %*% kernel(x, x) %*% weights
    sigma(fit) * sqrt(c(prior - cross %*% inverse %*% t(cross) + left %*% spread %*% t(left)))
  }
  difference <- summary(pairs(emmeans::emmeans(fit, ~wt, at = list(wt = c(2, 7)))))
  expect_equal(difference$SE, kriging_error(c(2, 7), c(1, -1)))
  trend <- summary(emmeans::emtrends(fit, ~1, var = "wt", at = list(wt = 3), delta.var = 0.01))
  ends <- data.frame(wt = c(3, 3.01), manual = "0")
  expect_equal(trend$wt.trend, unname(diff(predict(fit, ends))) / 0.01)
  expect_equal(trend$SE, kriging_error(ends$wt, c(-100, 100)), tolerance = 1e-6)
  expect_error(emmeans::ref_grid(fit, vcov. = vcov(fit)), class = "basisreg_error_argument")
})

test_that("nuisance factors are averaged over", {
  fit <- basisreg(mpg ~ phi_gp(wt) + manual + phi_linear(gears), motors, lambda = 1)
  means <- function(...) summary(emmeans::emmeans(fit, ~wt, at = list(wt = 2:3), ...))
  columns <- c("emmean", "SE")
  expect_equal(c(means(nuisance = c("manual", "gears")))[columns], c(means())[columns])
})

test_that("what the data cannot determine is not estimable", {
  expected <- summary(emmeans::emmeans(lm(mpg ~ factor(cyl) * gears, motors), ~ cyl * gears))
  for (formula in c(mpg ~ factor(cyl) * gears + phi_gp(wt), mpg ~ factor(cyl) * gears)) {
    expect_warning(fit <- basisreg(formula, motors), class = "basisreg_warning_collinear")
    table <- summary(emmeans::emmeans(fit, ~ cyl * gears))
    expect_identical(is.na(table$emmean), is.na(expected$emmean))
  }
  expect_equal(table$SE, expected$SE)
})

test_that("a fit made in a function needs nothing from it", {
  make <- function(rows, power) {
    squash <- function(x) x^power
    curve <- function(x) phi_gauss(sqrt(x))
    basisreg(Ozone ~ curve(Temp) + squash(Wind) + factor(Month), rows, subset = Day > 2)
  }
  fit <- make(airquality, 0.5)
  expect_grid_predicts(fit)
  used <- subset(airquality, Day > 2 & !is.na(Ozone))
  expect_equal(emmeans::ref_grid(fit)@levels$Wind, mean(used$Wind))
})

test_that("dates and matrices can be inputs", {
  data <- data.frame(y = cars$dist, day = as.Date("2020-01-01") + cars$speed)
  data$both <- cbind(a = sin(1:50), b = cos(1:50))
  fit <- basisreg(y ~ phi_gauss(day) + phi_linear(both), data)
  middle <- data.frame(day = mean(data$day))
  middle$both <- t(colMeans(data$both))
  expect_equal(predict(emmeans::ref_grid(fit)), unname(predict(fit, middle)))
})

test_that("a fit from chunks needs data, and several responses are refused", {
  chunked <- basisreg_chunks(dist ~ phi_gauss(speed), split(cars, 1:2))
  expect_grid_predicts(chunked, data = cars)
  expect_error(emmeans::emmeans(chunked, ~speed), class = "basisreg_error_chunks")
  both <- basisreg(cbind(mpg, hp) ~ wt, motors)
  expect_error(emmeans::emmeans(both, ~wt), class = "basisreg_error_responses")
})

test_that("transformations of the response are undone as they are for lm", {
  means <- function(fit) {
    table <- suppressMessages(summary(emmeans::emmeans(fit, ~gears), type = "response"))
    as.data.frame(table)[c("response", "SE")]
  }
  scaled <- scale(mpg) ~ gears + wt
  expect_equal(means(basisreg(scaled, motors)), means(lm(scale(mpg) ~ gears + wt, motors)))
  tran <- emmeans::make.tran("boxcox", 0.3)
  expect_equal(
    means(with(tran, basisreg(linkfun(mpg) ~ gears + wt, motors))),
    means(with(tran, lm(linkfun(mpg) ~ gears + wt, motors)))
  )
})

test_that("a `vcov.` function gets its arguments", {
  skip_if_not_installed("sandwich")
  errors <- function(fit) {
    summary(emmeans::emmeans(fit, ~gears, vcov. = sandwich::vcovHC, type = "HC1"))$SE
  }
  expect_equal(errors(basisreg(mpg ~ gears + wt, motors)), errors(lm(mpg ~ gears + wt, motors)))
  times <- function(object, k, ...) k * vcov(object)
  fit <- basisreg(mpg ~ gears + phi_smooth(wt), motors)
  expect_equal(
    summary(emmeans::emmeans(fit, ~gears, vcov. = times, k = 4))$SE,
    2 * summary(emmeans::emmeans(fit, ~gears))$SE
  )
})

test_that("prediction intervals are predict()'s, and are withheld under a noise model", {
  limits <- function(fit) {
    predict(emmeans::ref_grid(fit, at = list(wt = 2:3)), interval = "prediction")$upper.PL
  }
  fit <- basisreg(mpg ~ phi_smooth(wt), motors)
  expect_close(limits(fit), predict(fit, list(wt = 2:3), interval = "prediction")[, "upr"])
  for (noisy in list(update(fit, sigma = ~wt), update(fit, noise = "student"))) {
    expect_false(any(is.finite(tryCatch(suppressWarnings(limits(noisy)), error = function(e) NA))))
  }
})

test_that("means leave random effects out", {
  fit <- basisreg(weight ~ Diet + phi_smooth(Time) + phi_random(Chick), ChickWeight)
  table <- summary(emmeans::emmeans(fit, ~ Diet + Time))
  expected <- predict(fit, table, se.fit = TRUE, exclude = "Chick")
  expect_close(cbind(table$emmean, table$SE), cbind(expected$fit, expected$se.fit), 1e-7)
})

test_that("Effect() gives the means of lm(), and the curve of a penalised fit", {
  skip_if_not_installed("effects")
  air <- transform(airquality, Month = factor(Month))
  shown <- function(fit) {
    found <- effects::Effect("Wind", fit, xlevels = list(Wind = c(12, 5)), se = list(level = 0.8))
    unname(as.matrix(as.data.frame(found)))
  }
  model <- Ozone ~ Wind * Month + log(Temp) + offset(Day / 2)
  expect_close(shown(basisreg(model, air, weights = Day)), shown(lm(model, air, weights = Day)))
  fit <- basisreg(Ozone ~ phi_smooth(Wind), air, family = Gamma("log"))
  expected <- predict(fit, list(Wind = c(12, 5)), interval = "confidence", level = 0.8)
  expect_close(shown(fit)[, c(2, 4, 5)], expected, 1e-6)
  expect_refused(effects::Effect("Wind", fit, typical = median), "typical")
})
