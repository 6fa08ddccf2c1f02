expect_same_table <- function(ours, theirs) {
  testthat::expect_equal(lapply(ours, as.vector), lapply(theirs, as.vector))
}

test_that("the tables of a plain fit are broom's for lm", {
  skip_if_not_installed("broom")
  formula <- log(mpg) ~ wt * factor(am) + hp
  pairs <- list(
    list(basisreg(formula, mtcars), lm(formula, mtcars)),
    list(basisreg(formula, mtcars, weights = cyl), lm(formula, mtcars, weights = cyl))
  )
  for (pair in pairs) {
    same <- function(verb, ...) expect_same_table(verb(pair[[1]], ...), verb(pair[[2]], ...))
    same(broom::tidy)
    same(broom::tidy, conf.int = TRUE, conf.level = 0.8)
    same(broom::glance)
    same(broom::augment)
    same(broom::augment, data = mtcars, se_fit = TRUE, interval = "confidence")
    same(broom::augment, newdata = mtcars[1:5, ])
    same(broom::augment, newdata = mtcars[1:5, -1], se_fit = TRUE)
  }
  expect_s3_class(tidy(pair[[1]]), "tbl_df")
  expect_same_table(glance(basisreg(mpg ~ 1, mtcars)), broom::glance(lm(mpg ~ 1, mtcars)))
})

test_that("a collinear column has a row of NA", {
  skip_if_not_installed("broom")
  formula <- mpg ~ wt + I(2 * wt) + hp
  expect_warning(fit <- basisreg(formula, mtcars), class = "basisreg_warning_collinear")
  expect_same_table(tidy(fit, conf.int = TRUE), broom::tidy(lm(formula, mtcars), conf.int = TRUE))
})

test_that("the tables of penalised fits agree with their methods", {
  new <- data.frame(speed = c(8, NA, 21), dist = c(10, 20, NA))
  fits <- list(
    basisreg(dist ~ phi_gauss(speed), cars), basisreg(dist ~ phi_gp(speed), cars),
    basisreg(dist ~ phi_gauss(speed), cars, select = "bayes"),
    basisreg(dist ~ phi_linear(speed), cars, sigma = ~speed, noise = "student")
  )
  for (fit in fits) {
    expect_equal(tidy(fit, centered = FALSE)$estimate, unname(coef(fit)))
    expect_equal(tidy(fit)$std.error, unname(sqrt(diag(vcov(fit, centered = TRUE)))))
    expect_equal(tidy(fit, exponentiate = TRUE)$estimate, unname(exp(coef(fit, centered = TRUE))))
    expect_equal(glance(fit)$df, criteria(fit)[["edf"]] - 1)
    expect_equal(glance(fit)$AIC, AIC(fit))
    expect_equal(augment(fit)$.resid, unname(residuals(fit)))
    expect_equal(augment(fit)$.hat, unname(hatvalues(fit)))
    table <- augment(fit, newdata = new, se_fit = TRUE, interval = "prediction", conf.level = 0.8)
    expected <- predict(fit, new, se.fit = TRUE, interval = "prediction", level = 0.8)
    expect_equal(cbind(table$.fitted, table$.lower, table$.upper), unname(expected$fit))
    expect_equal(table$.se.fit, unname(expected$se.fit))
    expect_equal(table$.resid, new$dist - table$.fitted)
  }
  expect_identical(nrow(augment(fits[[1]], newdata = cars[0, ])), 0L)
})

test_that("augment() lines up with data that have missing values", {
  dropped <- is.na(airquality$Ozone)
  for (action in c("na.omit", "na.exclude")) {
    fit <- basisreg(Ozone ~ phi_gauss(Temp), airquality, na.action = action)
    short <- augment(fit, interval = "confidence")
    long <- augment(fit, airquality, interval = "confidence")
    expect_identical(short$.rownames, as.character(which(!dropped)))
    added <- c(".fitted", ".lower", ".upper", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid")
    expect_same_table(long[!dropped, added], short[added])
    expect_true(all(is.na(long[dropped, added])))
  }
})

test_that("several responses are stacked", {
  both <- basisreg(cbind(mpg, hp) ~ phi_gauss(wt, width = 1), mtcars, lambda = 0.1)
  one <- update(both, hp ~ .)
  same <- function(verb, ...) {
    stacked <- verb(both, ...)
    expect_identical(unique(stacked[[1]]), c("mpg", "hp"))
    expect_same_table(stacked[stacked[[1]] == "hp", -1], verb(one, ...))
  }
  same(tidy, conf.int = TRUE)
  same(glance)
  same(augment, data = mtcars)
  same(augment, newdata = mtcars[1, ])
  same(augment, newdata = mtcars[1:3, ], interval = "prediction", se_fit = TRUE)
  expect_identical(nrow(augment(both)), 64L)
})

test_that("a fit from chunks has tables that need no training rows", {
  formula <- dist ~ phi_gauss(speed, width = 5)
  chunked <- basisreg_chunks(formula, split(cars, 1:2), lambda = 1)
  whole <- basisreg(formula, cars, lambda = 1)
  expect_same_table(glance(chunked), glance(whole))
  expect_same_table(augment(chunked, newdata = cars), augment(whole, newdata = cars))
  expect_error(augment(chunked), class = "basisreg_error_chunks")
})

test_that("bad arguments are refused", {
  fit <- basisreg(dist ~ speed, cars)
  expect_error(tidy(fit, conf.levl = 0.9), "Did you mean", class = "basisreg_error_argument")
  expect_error(glance(fit, TRUE), class = "basisreg_error_argument")
  expect_error(augment(fit, se.fit = TRUE), "se_fit", class = "basisreg_error_argument")
  expect_error(augment(fit, cars[1:5, ]), "newdata", class = "basisreg_error_data")
  expect_error(augment(fit, newdata = 1:3), class = "basisreg_error_data")
})

test_that("augment() gives the residuals that are asked for, of new rows too", {
  d <- noisy_curve(60)
  fit <- basisreg(y ~ x, d, weights = w, sigma = ~x)
  for (type in c("response", "pearson", "quantile")) {
    expect_equal(augment(fit, type.residuals = type)$.resid, unname(residuals(fit, type)))
  }
  new <- augment(fit, newdata = d, type.residuals = "quantile")
  expect_equal(new$.resid * sqrt(d$w), unname(residuals(fit, "quantile")))
})

test_that("the table that mice pools has the plain effects of one response", {
  fit <- basisreg(mpg ~ hp + phi_smooth(wt), mtcars)
  table <- tidy(fit, effects = "fixed", parametric = TRUE, exponentiate = FALSE)
  expect_equal(table$std.error, tidy(fit)$std.error[1:2])
  expect_refused(tidy(update(fit, cbind(mpg, qsec) ~ .), parametric = TRUE), "single response")
})
