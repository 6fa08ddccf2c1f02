test_that("terms are known by class, not by spelling", {
  d <- wiggle()
  expected <- predict(basisreg(y ~ phi_gauss(x, width = 0.2), d), d[3:5, ])
  bumps <- function(input, size = 0.2) phi_gauss(input, width = size)
  embraced <- function(input) phi_gauss({{ input }}, width = 0.2)
  dots <- function(...) phi_gauss(..., width = 0.2)
  local_input <- function(input) {
    doubled <- 2 * input
    phi_gauss(doubled, width = 0.4)
  }
  bare <- y ~ basisreg::phi_gauss(x, width = 0.2)
  environment(bare) <- baseenv()
  for (model in list(y ~ bumps(x), y ~ embraced(x), y ~ dots(x), y ~ local_input(x), bare)) {
    expect_equal(predict(basisreg(model, d), d[3:5, ]), expected)
  }
})

test_that("a function can pass its dots to a term", {
  d <- wiggle()
  fit <- function(...) basisreg(y ~ phi_gauss(x, ...), d)
  expect_equal(predict(fit(), d), fitted(basisreg(y ~ phi_gauss(x), d)))
  expect_equal(predict(fit(width = 0.2), d), fitted(basisreg(y ~ phi_gauss(x, width = 0.2), d)))
})

test_that("transformed inputs predict their fitted values on any rows", {
  d <- wiggle()
  models <- list(
    y ~ phi_gauss(log(x)), y ~ phi_gauss(scale(x)), y ~ phi_gp(scale(x), z^2),
    y ~ phi_linear(poly(x, 4)) + scale(z), y ~ phi_poly(x, z, degree = 2) + splines::ns(x, 3)[, 1]
  )
  for (model in models[1:4]) {
    fit <- basisreg(model, d)
    for (rows in list(7, c(30, 2, 2))) expect_close(predict(fit, d[rows, ]), fitted(fit)[rows])
  }
  for (model in list(models[[5]], y ~ phi_gauss(x - mean(x)), y ~ phi_gauss(rank(x)))) {
    expect_refused(predict(basisreg(model, d), d[1:9, ]), "depends on other rows")
  }
})

test_that("a term must stand by itself", {
  d <- wiggle()
  expect_refused(basisreg(y ~ I(2 * phi_gauss(x)), d), "inside another call")
  expect_refused(basisreg(y ~ phi_gauss(phi_gauss(x)), d), "inside another call")
  expect_refused(basisreg(y ~ phi_gauss(x):g, d), "interaction")
})

test_that("settings and constants are frozen", {
  d <- wiggle()
  s <- 0.1
  power <- 2
  raise <- function(x) cbind(x, x^power)
  fit <- basisreg(y ~ phi_gauss(x, width = s) + phi_custom(z, fun = raise) + I(x^power), d)
  before <- predict(fit, d)
  s <- 9
  power <- 3
  expect_identical(predict(fit, d), before)
  rm(s, power, raise)
  expect_identical(predict(fit, d), before)
})

test_that("a function's own data, weights and formula are used", {
  d <- w <- "not these"
  inside <- function() {
    d <- wiggle()
    w <- rep(1:2, 20)
    model <- y ~ phi_gauss(x)
    basisreg(model, d, weights = w)
  }
  expect_equal(coef(inside()), coef(basisreg(y ~ phi_gauss(x), wiggle(), weights = rep(1:2, 20))))
})

test_that("odd column names work and stay intact", {
  d <- wiggle()
  odd <- stats::setNames(d, c("dose (mg)", "gr\u00f6\u00dfe", "a {b}", "stop('y')"))
  names <- lapply(names(odd), as.name)
  model <- eval(
    bquote(.(names[[4]]) ~ phi_gauss(.(names[[1]]), by = .(names[[3]])) + .(names[[2]]))
  )
  fit <- basisreg(model, odd)
  expect_equal(predict(fit, odd), fitted(basisreg(y ~ phi_gauss(x, by = g) + z, d)))
  expect_output(print(summary(fit)), "dose (mg)", fixed = TRUE)
  expect_refused(predict(fit, odd[-3]), "a \\{b\\}")
  ridge <- basisreg(eval(bquote(.(names[[4]]) ~ phi_linear(.))), odd)
  expect_equal(names(coef(ridge))[2:3], names(odd)[1:2])
})

test_that("missing values are dropped, padded or refused, as na.action says", {
  d <- wiggle()
  holed <- transform(d, x = replace(x, 4, NA), y = replace(y, 9, NaN))
  for (model in every_term) {
    clean <- fitted(basisreg(model, d[-c(4, 9), ]))
    expect_equal(fitted(basisreg(model, holed)), clean)
    padded <- basisreg(model, holed, na.action = na.exclude)
    expect_equal(unname(which(is.na(residuals(padded)))), c(4, 9))
    expect_equal(predict(padded)[-c(4, 9)], clean)
  }
  expect_output(print(padded), "2 dropped")
  expect_refused(basisreg(y ~ phi_gauss(x), holed, na.action = na.fail), "na.action")
})

test_that("a dot stands for 20,000 columns", {
  withr::local_seed(1)
  x <- matrix(rnorm(20 * 20000), 20)
  d <- data.frame(y = rnorm(20), x)
  fit <- basisreg(y ~ phi_linear(.), d, lambda = 100)
  expect_close(predict(fit, d), fitted(basisreg(d$y ~ phi_linear(x), lambda = 100)))
})
