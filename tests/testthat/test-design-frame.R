# Each way to fit y on x and g, and to predict the same rows.
entry_points <- list(
  smooth = function(d) basisreg(y ~ phi_smooth(x) + g, d),
  process = function(d) basisreg(y ~ phi_gp(x, by = g), d, sigma = ~x),
  ridge = function(d) basisreg(y ~ phi_linear(x, g) + phi_random(g), d, lambda = 1),
  local = function(d) localreg(y ~ x, d),
  chunks = function(d) basisreg_chunks(y ~ phi_gauss(x) + g, list(d[1:30, ], d[-(1:30), ]))
)

expect_same_fits <- function(odd, clean) {
  for (name in names(entry_points)) {
    fit <- entry_points[[name]](odd)
    expected <- predict(entry_points[[name]](clean), clean)
    expect_equal(predict(fit, odd), expected, tolerance = 1e-6, label = name)
    expect_s3_class(ggplot2::ggplot_build(autoplot(fit))$plot, "ggplot")
  }
}

test_that("no change in place, to the data or to a table from the fit, reaches a fit", {
  skip_if_not_installed("data.table")
  fits <- c(entry_points[1:4], function(d) basisreg_chunks(y ~ phi_gauss(x), list(d)), function(d) {
    basisreg(d$y ~ phi_gp(d$x) + offset(z), d, weights = w, select = "kfold", folds = g)
  }, function(d) basisreg(y ~ phi_gauss(x, centers = d$z, width = 1), d, weights = w))
  for (make in fits) {
    for (d in list(noisy_curve(60), data.table::as.data.table(noisy_curve(60)))) {
      fit <- make(d)
      before <- serialize(fit, NULL)
      if (inherits(fit, "basisreg") && is.null(fit$chunks)) {
        data.table::setorderv(data.table::setDT(augment(fit)), ".fitted")
        if (!is.null(weights(fit))) data.table::setorderv(data.table::setDT(list(weights(fit))))
      }
      data.table::setkeyv(data.table::setDT(d), "z")
      data.table::set(d, 1L, "y", 1e6)
      data.table::setattr(d$g, "levels", c("p", "q", "r"))
      data.table::setnames(d, "x", "renamed")
      expect_identical(serialize(fit, NULL), before)
    }
  }
})

test_that("periods and durations count in seconds, as inputs and as settings", {
  skip_if_not_installed("lubridate")
  clean <- transform(noisy_curve(60), x = round(x * 2e5))
  for (span in c(lubridate::seconds_to_period, lubridate::duration)) {
    odd <- clean
    odd$x <- span(clean$x)
    expect_same_fits(odd, clean)
    fit <- basisreg(y ~ phi_gauss(x, width = span(4e4)), odd)
    expect_equal(fitted(fit), fitted(basisreg(y ~ phi_gauss(x, width = 4e4), clean)))
    hours <- data.frame(x = as.difftime(clean$x / 3600, units = "hours"), y = clean$y)
    expect_equal(predict(fit, hours), fitted(fit))
    expect_equal(predict(update(fit, data = hours), odd), fitted(fit))
    fit <- basisreg(y ~ phi_gauss(lubridate::time_length(x, "hours")), odd)
    expect_equal(predict(fit, odd), fitted(fit))
  }
  days <- transform(clean, x = .Date(round(x / 1e4)))
  for (term in c(phi_fourier, phi_smooth)) {
    expect_equal(
      fitted(basisreg(y ~ term(x, period = lubridate::weeks(1)), days)),
      fitted(basisreg(y ~ term(x, period = 7), days))
    )
  }
  expect_refused(basisreg(y ~ phi_gauss(x, width = lubridate::days(1)), clean), "width")
})

test_that("a level that is NA is a level like any other", {
  clean <- noisy_curve(60)
  odd <- transform(clean, g = addNA(factor(g, c("a", "b"))))
  expect_same_fits(odd, clean)
  fit <- entry_points$smooth(odd)
  expected <- unname(predict(fit, data.frame(x = 0.5, g = addNA(factor(NA)))))
  expect_false(is.na(expected))
  for (g in list(NA, NA_character_)) {
    expect_equal(unname(predict(fit, data.frame(x = 0.5, g = g))), expected)
  }
  is.na(odd$g) <- 1
  expect_identical(unname(which(is.na(predict(fit, odd)))), 1L)
})

test_that("SPSS's missing codes are missing, in code and in new data", {
  skip_if_not_installed("haven")
  clean <- noisy_curve(60)
  clean$x[c(7, 40)] <- NA
  odd <- clean
  coded <- replace(clean$x, c(7, 40), c(99, -5))
  odd$x <- haven::labelled_spss(coded, c(refused = 99), na_values = 99, na_range = c(-9, -1))
  expect_same_fits(odd, clean)
  fit <- basisreg(y ~ sqrt(x), odd, weights = x)
  expect_close(coef(fit), coef(lm(y ~ sqrt(x), clean, weights = x)))
  expect_identical(unname(which(is.na(predict(fit, data.frame(x = coded))))), c(7L, 40L))
})

test_that("series, matrices and tables serve as data, and series as columns", {
  skip_if_not_installed("zoo")
  d <- noisy_curve(60)[c("x", "y")]
  expected <- unname(fitted(basisreg(y ~ phi_smooth(x), d)))
  columns <- list(x = zoo::zoo(d$x, 101:160), y = stats::ts(d$y))
  for (data in list(stats::ts(d), zoo::zoo(d, .Date(1:60)), as.matrix(d), columns)) {
    fit <- basisreg(y ~ phi_smooth(x), data)
    expect_close(predict(fit, data), expected)
    if (!is.list(data)) expect_close(augment(fit, newdata = data)$.fitted, expected)
    expect_close(fitted(update(fit, subset = 60:1)), rev(expected))
  }
  expect_close(fitted(localreg(y ~ x, stats::ts(d))), fitted(localreg(y ~ x, d)))
  expect_close(coef(basisreg_chunks(y ~ x, list(stats::ts(d)))), coef(lm(y ~ x, d)))
  expect_close(coef(basisreg(Freq ~ Hair, HairEyeColor)), coef(lm(Freq ~ Hair, HairEyeColor)))
})

test_that("columns with units or periods go through emmeans", {
  for (package in c("emmeans", "units", "lubridate")) skip_if_not_installed(package)
  d <- transform(noisy_curve(60), x = round(1e4 * x))
  means <- function(d) summary(emmeans::emmeans(basisreg(y ~ phi_gauss(x) + g, d), ~g))$emmean
  metres <- units::set_units(d$x, "m", mode = "standard")
  for (x in list(metres, lubridate::seconds_to_period(d$x))) {
    expect_close(means(replace(d, "x", list(x))), means(d))
  }
})

test_that("a model with no coefficients has no intervals for them", {
  fit <- basisreg(y ~ phi_gp(x) - 1, lecture_data)
  expect_identical(dim(confint(fit)), c(0L, 2L))
  expect_identical(dim(tidy(fit, conf.int = TRUE)), c(0L, 7L))
})
