test_that("amounts that are printed as text do not become categories without a word", {
  forms <- c(
    "$%d", "\u20ac %d.50", "%d \u00a3", "%d%%", "1,%d,000", "($%d)", "USD %d", "%d kg", "<%d"
  )
  for (form in forms) {
    d <- transform(cars, cost = sprintf(form, 901:925))
    expect_warning(basisreg(dist ~ cost, d), "901", class = "basisreg_warning_levels")
  }
  d$cost <- iconv(paste0("\u00a3", 901:925), "UTF-8", "latin1")
  expect_warning(basisreg(dist ~ phi_linear(speed, factor(cost)), d), "901")
  expect_warning(basisreg_chunks(dist ~ cost, list(d[1:25, ], d[26:50, ])), "901")
  expect_warning(basisreg(dist ~ cost, transform(cars, cost = c("$5", "$10"))), "\\$")
})

test_that("real categories with digits in them get no warning", {
  kinds <- list(c("5 mg", "10 mg"), factor(c("$5", "$10")), paste0("S", 1:25), c("0-9", "10-19"))
  for (g in kinds) {
    expect_silent(basisreg(dist ~ g, cbind(cars, g)))
  }
  expect_silent(basisreg(dist ~ phi_random(g), cbind(cars, g = paste0(1:25, "a"))))
})

test_that("an error about text quotes a value that is at fault", {
  fit <- basisreg(dist ~ speed, cars)
  d <- transform(cars, speed = replace(speed + 0.5, 2:6, c("", " ", "NA", "NaN", "n/a")))
  for (model in c(dist ~ phi_smooth(speed), dist ~ log(speed), dist ~ speed, speed ~ dist)) {
    expect_refused(basisreg(model, d), "\"n/a\"")
  }
  expect_refused(localreg(dist ~ speed, d), "\"n/a\"")
  expect_refused(basisreg_chunks(dist ~ speed, list(cars, d)), "\"n/a\"")
  expect_refused(predict(fit, d), "\"n/a\"")
  expect_refused(basisreg(dist ~ 1, d, weights = speed), "\"n/a\"")
  expect_refused(basisreg(dist ~ phi_smooth(speed), d[-6, ]), "stored as text")
})

test_that("dates and times as text name their conversion", {
  withr::local_locale(c(LC_TIME = "C"))
  moments <- .POSIXct(1.6e9 + 1:25 * 2777777, "UTC")
  formats <- list(
    as.Date = c("%F", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y", "%Y-%m", "%b-%y"),
    as.POSIXct = c("%F %T", "%FT%TZ", "%FT%T%z", "%m/%d/%Y %I:%M %p"),
    as.difftime = c("%H:%M", "%T", "%I:%M %p")
  )
  for (conversion in names(formats)) {
    for (format in formats[[conversion]]) {
      d <- cbind(cars, when = format(moments, format))
      expect_warning(fit <- basisreg(dist ~ when, d), conversion, class = "basisreg_warning")
      expect_close(coef(fit), coef(lm(dist ~ when, d)))
      expect_refused(basisreg(dist ~ phi_smooth(when), d), conversion)
    }
  }
  expect_refused(basisreg(dist ~ phi_linear(speed, when), d), "as.difftime")
  expect_refused(basisreg(dist ~ speed, d, correlation = ~when), "as.difftime")
  expect_refused(basisreg_chunks(dist ~ phi_linear(when), list(d)), "as.difftime")
  expect_warning(basisreg(dist ~ phi_linear(speed, by = when), d), "factor")
  expect_warning(basisreg_chunks(dist ~ when, split(d, 1:5)), "factor")
  expect_silent(basisreg(dist ~ factor(when), d))
  expect_silent(basisreg(dist ~ phi_random(when), d))
  expect_silent(basisreg(dist ~ when, d[c(1:5, 26:30), ]))
})

test_that("codes that mostly read as numbers are categories", {
  kinds <- list(
    c(paste0(401:424, ".9"), "E880.9"), c("038.9", "428.0"), c("250.00", "401.9"),
    c("02139", 94101:94124), c("1.1", "1.2", "1.2.1", "2.1", "2.2")
  )
  for (code in kinds) {
    d <- cbind(cars, code)
    expect_silent(fit <- basisreg(dist ~ code, d))
    expect_close(coef(fit), coef(lm(dist ~ code, d)))
    expect_close(coef(basisreg_chunks(dist ~ code, split(d, d$code))), coef(fit))
  }
  for (code in list(c("0.5", "1.25"), c("1.50", "2.25"), c("1.5", "2.5", "3.5", "4.5", "ND"))) {
    expect_refused(basisreg(dist ~ code, cbind(cars, code)), "`code` must hold numbers")
    expect_refused(basisreg_chunks(dist ~ code, list(cbind(cars, code))), "`code` must hold")
  }
})
