skip_if_not_installed("marginaleffects")
# Its current version installs on older R, but calls an operator that base R gained in 4.4.
rlang::local_bindings("%||%" = rlang::`%||%`, .env = globalenv())

withr::local_options(marginaleffects_safe = FALSE)
motors <- transform(mtcars, manual = factor(am))

# The columns of the fit at other rows, found by predicting with one coefficient at a time.
columns_at <- function(fit, rows) {
  apply(diag(length(coef(fit))), 2, function(unit) {
    predict(marginaleffects::set_coef(fit, unit), rows)
  })
}

expect_linear_effect <- function(table, fit, weights) {
  testthat::expect_equal(table$estimate, c(weights %*% coef(fit)), tolerance = 1e-5)
  errors <- unname(sqrt(rowSums(weights %*% vcov(fit) * weights)))
  testthat::expect_equal(table$std.error, errors, tolerance = 5e-3)
}

test_that("effects in a plain fit are lm's", {
  formula <- mpg ~ wt * factor(cyl) + log(hp) + manual
  ours <- basisreg(formula, motors, weights = carb)
  theirs <- lm(formula, motors, weights = carb)
  same <- function(fun, ...) {
    columns <- function(fit) {
      table <- as.data.frame(fun(fit, ...))
      c(table[order(table$estimate), c("estimate", "std.error")])
    }
    expect_equal(columns(ours), columns(theirs), tolerance = 1e-3)
  }
  same(marginaleffects::avg_slopes)
  same(marginaleffects::avg_comparisons, variables = "cyl", wts = "carb")
  same(marginaleffects::avg_predictions, by = "manual", vcov = 4 * vcov(theirs))
  same(marginaleffects::avg_slopes, variables = "wt", vcov = "HC1")
  same(marginaleffects::avg_slopes, variables = "wt", vcov = ~gear)
  same(marginaleffects::hypotheses, hypothesis = "b2 = b3")
})

test_that("predictions agree with predict(), for fits made in a function", {
  make <- function(formula, ...) {
    own <- motors
    basisreg(formula, own, ...)
  }
  fits <- list(
    make(mpg ~ phi_gauss(wt, by = manual) + offset(hp / 50)),
    make(mpg ~ phi_linear(wt, hp, manual), subset = -1),
    make(mpg ~ phi_linear(.), subset = 1:8, lambda = 2),
    make(mpg ~ phi_sigmoid(log(wt)), sigma = ~hp),
    suppressWarnings(make(mpg ~ wt + I(2 * wt) + phi_poly(hp, 2)))
  )
  for (fit in fits) {
    table <- marginaleffects::predictions(fit)
    expected <- predict(fit, se.fit = TRUE)
    expect_equal(table$estimate, unname(expected$fit))
    expect_equal(table$std.error, unname(expected$se.fit), tolerance = 1e-4)
  }
  grid <- marginaleffects::datagrid(model = fits[[1]], wt = 2:3)
  table <- marginaleffects::predictions(fits[[1]], newdata = grid)
  expect_equal(table$estimate, unname(predict(fits[[1]], grid)))
})

test_that("slopes and comparisons have the errors of their linear combinations", {
  fit <- basisreg(mpg ~ phi_gauss(wt, by = manual) + phi_linear(hp, qsec), motors)
  moved <- function(...) columns_at(fit, transform(motors, ...))
  slopes <- (moved(wt = wt + 1e-4) - moved(wt = wt - 1e-4)) / 2e-4
  slope <- function(fun) fun(fit, variables = "wt")
  expect_linear_effect(slope(marginaleffects::slopes), fit, slopes)
  expect_linear_effect(slope(marginaleffects::avg_slopes), fit, t(colMeans(slopes)))
  change <- t(colMeans(moved(manual = "1") - moved(manual = "0")))
  expect_linear_effect(marginaleffects::avg_comparisons(fit, variables = "manual"), fit, change)
  expect_setequal(marginaleffects::avg_slopes(fit)$term, c("wt", "manual", "hp", "qsec"))
})

test_that("a number that `by` makes a factor is compared by level", {
  fit <- basisreg(mpg ~ phi_gauss(wt, by = factor(cyl)), motors)
  average <- function(level) mean(predict(fit, transform(motors, cyl = level)))
  table <- marginaleffects::avg_comparisons(fit, variables = "cyl")
  expect_equal(table$estimate, c(average(6), average(8)) - average(4))
})

test_that("standard errors are refused where coefficients lack part of the uncertainty", {
  fits <- list(
    basisreg(mpg ~ phi_gp(wt), motors), basisreg(mpg ~ phi_gp(wt, rank = 3), motors),
    basisreg(mpg ~ phi_gauss(wt), motors, select = "bayes")
  )
  for (fit in fits) {
    expect_error(marginaleffects::avg_slopes(fit), "emmeans")
    expect_error(marginaleffects::get_vcov(fit), class = "basisreg_error_coefficients")
    expect_equal(marginaleffects::predictions(fit, vcov = FALSE)$estimate, unname(predict(fit)))
  }
  apart <- data.frame(x = c(1:20, 981:1000), y = sin(1:40))
  gapped <- basisreg(y ~ phi_gauss(x, width = 1), apart, lambda = 1)
  expected <- unname(predict(gapped, se.fit = TRUE)$se.fit)
  expect_equal(marginaleffects::predictions(gapped)$std.error, expected, tolerance = 1e-4)
  new <- data.frame(x = 250)
  expect_error(across_gaps(marginaleffects::predictions(gapped, newdata = new)), "gap")
})

test_that("what is not supported is refused", {
  fit <- basisreg(mpg ~ wt, motors)
  expect_error(marginaleffects::predictions(fit, vcov = "HC9"), "must be one of")
  expect_error(marginaleffects::predictions(fit, type = "terms"), "response")
  expect_error(marginaleffects::predictions(update(fit, cbind(mpg, hp) ~ .)), "single response")
})

test_that("the limits of a probability are those of glm()", {
  fits <- list(basisreg(vs ~ mpg, motors, family = binomial), glm(vs ~ mpg, binomial, motors))
  given <- list(conf_level = 0.7, df = "residual", vcov = 2 * vcov(fits[[2]]))
  for (arguments in list(list(), given)) {
    limits <- lapply(fits, function(fit) {
      found <- do.call(marginaleffects::predictions, c(list(fit, motors), arguments))
      c(found$conf.low, found$conf.high)
    })
    expect_equal(limits[[1]], limits[[2]], tolerance = 1e-4)
  }
})

test_that("a response far from zero leaves the standard errors as they were", {
  errors <- function(shift) {
    fit <- basisreg(mpg ~ manual + phi_smooth(wt), transform(motors, mpg = mpg + shift))
    c(marginaleffects::avg_slopes(fit)$std.error, marginaleffects::predictions(fit)$std.error)
  }
  expect_equal(errors(1e7), errors(0), tolerance = 1e-4)
})

test_that("a curve that is shrunk to a line has the slope's error of that line", {
  fit <- basisreg(mpg ~ phi_smooth(drat), motors)
  expected <- term_effects(fit, newdata = motors[1:3, ], deriv = 1)$std.error
  expect_close(marginaleffects::slopes(fit, motors[1:3, ])$std.error, expected, 1e-3)
})

test_that("rows beyond a curve's data have the errors of predict()", {
  fit <- basisreg(mpg ~ manual + phi_smooth(wt, by = manual), motors)
  far <- data.frame(wt = c(0, 7, 7), manual = factor(c(0, 0, 1)))
  found <- suppressWarnings(marginaleffects::predictions(fit, far)$std.error)
  expect_close(found, suppressWarnings(predict(fit, far, se.fit = TRUE)$se.fit), 1e-6)
})

test_that("the powers of a year have the errors of orthogonal ones, or are refused", {
  years <- data.frame(year = 1981:2020, count = c(discoveries)[1:40])
  errors <- function(model, ...) {
    fit <- basisreg(model, years, family = quasipoisson)
    marginaleffects::comparisons(fit, years[1:3, ], ...)$std.error
  }
  raw <- count ~ year + I(year^2)
  expected <- errors(count ~ poly(year, 2), comparison = "dydx")
  expect_close(errors(raw, comparison = "dydx"), expected, 1e-3)
  expect_refused(errors(raw, comparison = "ratio"), "nearly cancel")
})
