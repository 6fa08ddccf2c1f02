test_that("what is taken from a dot stays out", {
  same <- function(a, b) expect_equal(unname(coef(a)), unname(coef(b)))
  ridge <- basisreg(mpg ~ phi_linear(.) - wt, mtcars)
  same(update(ridge, . ~ .), ridge)
  same(update(ridge, . ~ . - hp), basisreg(mpg ~ phi_linear(.) - wt - hp, mtcars))
  same(update(ridge, log(.) ~ . + wt), basisreg(log(mpg) ~ phi_linear(.) + wt, mtcars))
  same(update(ridge, hp ~ .), basisreg(hp ~ phi_linear(.) - wt - mpg, mtcars))
  same(update(ridge, . ~ . - phi_linear(.) + hp), basisreg(mpg ~ hp, mtcars))
  plain <- basisreg(mpg ~ wt, mtcars)
  same(update(plain, . ~ . + phi_linear(.)), basisreg(mpg ~ wt + phi_linear(.), mtcars))
  d <- mtcars[1:5]
  changes <- c(. ~ . - hp, . ~ . - cyl:disp, ~ . - 1, disp ~ . - disp)
  for (model in c(mpg ~ . - drat, mpg ~ .^2)) {
    for (change in changes[c(TRUE, TRUE, TRUE, identical(model, mpg ~ . - drat))]) {
      same(update(basisreg(model, d), change), update(lm(model, d), change))
    }
  }
})

test_that("a formula's objects are those of its own environment, in a saved fit too", {
  make <- function(k) {
    square <- function(x) x^k
    w <- seq_len(50)
    noise <- cos(1:50)
    basisreg(dist ~ phi_poly(speed, k) + square(noise), cars, weights = w, lambda = 1)
  }
  fit <- unserialize(serialize(make(2), NULL))
  k <- 5
  w <- rep(1, 50)
  expect_equal(coef(update(update(fit), . ~ .)), coef(fit))
  expect_equal(coef(basisreg(formula(fit), cars, weights = 1:50, lambda = 1)), coef(fit))
  expect_equal(coef(update(fit, lambda = k)), coef(update(fit, lambda = 5)))
  expect_identical(make(2), make(2))
})

test_that("where that environment is still at hand, a change in it counts, as for lm()", {
  k <- 2
  fit <- basisreg(dist ~ phi_poly(speed, k), cars)
  k <- 3
  expect_length(coef(update(fit)), 4)
})

test_that("an object too large to keep is named, and not taken from elsewhere", {
  make <- function() {
    settings <- list(k = 2, junk = double(1e5))
    basisreg(dist ~ phi_poly(speed, unlist(settings)[[1]]), cars)
  }
  settings <- list(k = 5)
  fit <- make()
  expect_lt(length(serialize(fit, NULL)), 1e5)
  expect_refused(update(fit), "`settings` was too large")
})

test_that("a local smoother is updated in the same way", {
  make <- function(k) localreg(mpg ~ . - hp - wt + I(wt^k), mtcars[c(1, 3:6)])
  k <- 1
  expected <- localreg(mpg ~ disp + I(wt^3), mtcars)
  expect_equal(fitted(update(make(3), . ~ . - drat)), fitted(expected))
})
