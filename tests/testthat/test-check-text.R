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
