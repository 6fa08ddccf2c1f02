test_that("a variable may be named indirectly anywhere, and stays that variable", {
  d <- noisy_curve(60)
  input <- "x"
  weight <- "w"
  symbol <- quote(z)
  bumps <- function(name) phi_gauss(get(name))
  plain <- basisreg(y ~ phi_gauss(x) + log(z), d, weights = w, subset = x > 0.1)
  fits <- list(
    basisreg(
      y ~ phi_gauss(get(input)) + log(eval(symbol)), d,
      weights = get(weight), subset = get(input) > 0.1
    ),
    basisreg(
      get("y") ~ bumps(input) + log(.data[["z"]]), d,
      weights = .data[[weight]], subset = base::get0(input) > 0.1
    )
  )
  local <- localreg(y ~ get(input), d, subset = get(weight) > 0.1)
  chunks <- basisreg_chunks(y ~ get(input), split(d, d$g), weights = get(weight))
  serial <- basisreg(y ~ 1, d, sigma = ~ get(input), correlation = ~ get(input))
  input <- "v"
  for (fit in fits) expect_same_predictions(fit, plain, d)
  expect_equal(predict(local, d), predict(localreg(y ~ x, d, subset = w > 0.1), d))
  expect_close(coef(chunks), coef(lm(y ~ x, d, weights = w)))
  expect_equal(logLik(serial), logLik(basisreg(y ~ 1, d, sigma = ~x, correlation = ~x)))
  expect_refused(basisreg(y ~ get("absent"), d), "absent")
})

test_that("a formula may be a string, and sees the caller's objects", {
  d <- noisy_curve(60)
  k <- 2
  fit <- basisreg("y ~ phi_poly(x, k)", d, sigma = "~ z")
  expect_equal(coef(fit), coef(basisreg(y ~ phi_poly(x, 2), d, sigma = ~z)))
  expect_equal(coef(update(fit, ". ~ . + v")), coef(update(fit, . ~ . + v)))
  expect_equal(fitted(localreg("y ~ I(x^k)", d)), fitted(localreg(y ~ I(x^2), d)))
  expect_close(coef(basisreg_chunks("y ~ I(x^k)", split(d, d$g))), coef(lm(y ~ I(x^2), d)))
  expect_equal(score_grid("y ~ phi_poly(x, k)", d)$loo, score_grid(y ~ phi_poly(x, 2), d)$loo)
  expect_equal(
    coef(basisreg(quote(y ~ eval(parse(text = "v"))), d, correlation = "~ x")),
    coef(basisreg(y ~ v, d, correlation = ~x))
  )
  expect_refused(basisreg("y ~ (", d), "not a formula")
})

test_that("a function may be named with its package, or assign to what it reads", {
  d <- noisy_curve(60)
  k <- 3
  table <- c(1, 2)
  helpers <- list(
    function(v) {
      k <- k * 2
      v * k
    },
    function(v) {
      if (anyNA(v)) k <- 1
      table[[2]] <- k
      for (i in 1:2) v <- v + table[[i]]
      v
    },
    function(v) vapply(v, function(one) (k <- k + one), 0)
  )
  for (helper in helpers) {
    fit <- basisreg(y ~ helper(x) + phi_gauss(base::scale(z)) + stats::poly(v, 2), d)
    k <- k + 1
    expect_close(predict(fit, d[c(3, 30), ]), fitted(fit)[c(3, 30)])
  }
})

test_that("a helper's own variable does not bring in an object of the same name", {
  large <- double(1e6)
  helper <- function(v) {
    large <- 2
    v * large
  }
  expect_lt(length(serialize(basisreg(dist ~ helper(speed), cars), NULL)), 1e5)
})
