test_that("dates, times, durations and integers fit as their numbers", {
  d <- transform(wiggle(), x = as.double(1:40))
  forms <- list(
    as.Date("2020-01-01") + d$x, .POSIXct(1.7e9 + 3600 * d$x, "UTC"),
    as.POSIXlt(.POSIXct(1.7e9 + 3600 * d$x, "UTC")), as.difftime(d$x, units = "hours"), 1:40
  )
  if (requireNamespace("bit64", quietly = TRUE)) forms <- c(forms, list(bit64::as.integer64(1:40)))
  for (model in scale_free_terms) {
    expected <- fitted(basisreg(model, d))
    for (form in forms) {
      typed <- d
      typed$x <- form
      expect_close(predict(basisreg(model, typed), typed), expected, 1e-5, deparse1(model))
    }
  }
  expect_equal(
    fitted(basisreg(y ~ phi_gauss(x > 20), d)), fitted(basisreg(y ~ phi_gauss(1 * (x > 20)), d))
  )
})

test_that("other units are converted or refused, never read as bare numbers", {
  d <- transform(wiggle(), x = as.difftime(1:40, units = "hours"), day = .Date(1:40))
  days <- data.frame(x = as.difftime((1:40) / 24, units = "days"))
  for (model in c(every_term, y ~ x, y ~ phi_gauss(as.numeric(x)))) {
    fit <- basisreg(model, d)
    expect_equal(predict(fit, days), fitted(fit))
    expect_refused(predict(fit, data.frame(x = 3)), "difftime")
  }
  fit <- basisreg(y ~ phi_gauss(day, width = as.difftime(1, units = "weeks")), d)
  expect_equal(setting(fit, "width"), 7)
  expect_refused(predict(fit, data.frame(day = .POSIXct(86400))), "POSIXct.*Date")
})

test_that("numbers stored as text are refused, with a value shown", {
  d <- wiggle()
  commas <- function(x) sub(".", ",", x, fixed = TRUE)
  for (as_text in c(commas, function(x) factor(commas(x)))) {
    for (model in c(every_term, y ~ x)) {
      expect_refused(basisreg(model, transform(d, x = as_text(x))), "`x`.*\"0,025\"")
      expect_refused(basisreg(model, transform(d, y = as_text(y))), "`y`.*\"0,")
    }
    expect_refused(localreg(y ~ x, transform(d, x = as_text(x))), "`x`.*\"0,025\"")
  }
})

test_that("shifts and scales of x and y move the curve with them", {
  d <- wiggle()
  for (model in scale_free_terms) {
    fit <- basisreg(model, d)
    expected <- predict(fit, interval = "prediction")
    band <- function(data) predict(basisreg(model, data), interval = "prediction")
    label <- deparse1(model)
    expect_close(band(transform(d, x = 4e5 * x + 1.7e9)), expected, 1e-5, label)
    expect_close(band(transform(d, y = y + 1e6)) - 1e6, expected, 1e-5, label)
    for (factor in c(1e150, 1e-150)) {
      expect_close(band(transform(d, x = x * factor)), expected, 1e-5, label)
      expect_close(band(transform(d, y = y * factor)) / factor, expected, 1e-5, label)
    }
    shifted <- basisreg(model, transform(d, y = y + 1e6))
    expect_equal(hyperparameters(shifted), hyperparameters(fit), tolerance = 1e-4)
  }
})

test_that("a cubic in calendar years is the cubic in centred years", {
  d <- transform(wiggle(), year = 1981:2020)
  expected <- predict(lm(y ~ poly(x, 3), d), interval = "confidence")
  for (model in list(y ~ phi_poly(year, 3, raw = TRUE), y ~ year + I(year^2) + I(year^3))) {
    expect_close(predict(basisreg(model, d, lambda = 0), interval = "confidence"), expected, 1e-7)
  }
})

test_that("values that cannot be fitted are refused", {
  d <- wiggle()
  for (model in every_term) {
    expect_refused(basisreg(model, transform(d, x = replace(x, 3, Inf))), "`x` holds Inf")
    expect_refused(basisreg(model, transform(d, y = replace(y, 3, -Inf))), "`y` holds -Inf")
    expect_refused(basisreg(model, d, weights = x / 0), "`weights` holds Inf")
    expect_refused(basisreg(model, d, weights = z), "negative")
    expect_refused(basisreg(model, d, lambda = -1), "lambda")
    expect_refused(basisreg(model, transform(d, x = NA_real_)), "no complete rows")
    expect_refused(basisreg(model, d[0, ]), "no complete rows")
    expect_refused(predict(basisreg(model, d), data.frame(x = Inf)), "`x` holds Inf")
  }
  for (term in c(phi_gauss, phi_sigmoid, phi_gp)) {
    expect_refused(basisreg(y ~ term(x, width = 0), d), "width")
  }
})
