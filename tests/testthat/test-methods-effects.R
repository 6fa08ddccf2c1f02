# The estimates and standard errors of some linear functions of a fit's coefficients.
through <- function(fit, x) cbind(x %*% coef(fit), sqrt(rowSums(x %*% vcov(fit) * x)))

both <- function(effects) cbind(effects$estimate, effects$std.error)

places <- data.frame(x = c(0.13, 0.41, 0.77), z = c(0.2, 0.5, 0.9), v = 1, w = 1:3, g = "a")

# Central differences of a function of new rows.
differenced <- function(fun, new, name, order, step = 1e-4) {
  at <- function(side) fun(replace(new, name, new[[name]] + side * step))
  if (order == 1) (at(1) - at(-1)) / (2 * step) else (at(1) - 2 * at(0) + at(-1)) / step^2
}

test_that("values are the centred columns times the coefficients, with the fit's covariance", {
  fit <- basisreg(y ~ v + phi_gauss(x) + phi_smooth(z), noisy_curve(150))
  x <- sweep(predict(fit, places, type = "matrix"), 2, colMeans(model.matrix(fit)))
  x[, !grepl("gauss", colnames(x))] <- 0
  found <- term_effects(fit, "x", places["x"], level = 0.9)
  expect_named(found, c("term", "x", "estimate", "std.error", "conf.low", "conf.high"))
  expect_close(both(found), through(fit, x), 1e-6)
  df <- predict(fit, se.fit = TRUE)$df
  expect_close(found$conf.high - found$estimate, qt(0.95, df) * found$std.error)
  expect_identical(unique(term_effects(fit)$term), c("phi_gauss(x)", "phi_smooth(z)"))
})

test_that("the derivatives of every kind of term are those of its predictions", {
  d <- noisy_curve(100)
  others <- c(y ~ phi_smooth(x, z), y ~ phi_gauss(x, z), y ~ phi_smooth(log(x)), y ~ poly(x, 3))
  for (model in c(every_term, others, y ~ phi_gp(x, kernel = "matern52"))) {
    fit <- basisreg(model, d)
    for (order in 1:2) {
      found <- term_effects(fit, newdata = places, deriv = order, along = "x")
      expected <- differenced(function(new) predict(fit, new), places, "x", order)
      expect_equal(found$estimate, unname(expected), tolerance = 1e-4, label = deparse1(model))
    }
  }
})

test_that("a derivative's standard error is that of the differenced columns", {
  d <- noisy_curve(100)
  for (model in c(y ~ g + phi_smooth(x, by = g), y ~ phi_gauss(x, width = 0.2), y ~ x + I(x^2))) {
    fit <- basisreg(model, d)
    term <- tail(labels(fit), 1)
    for (order in 1:2) {
      x <- differenced(function(new) predict(fit, new, type = "matrix"), places, "x", order)
      x[, colnames(x) == "x"] <- 0
      expect_close(both(term_effects(fit, term, places, order)), through(fit, x), 1e-5)
    }
  }
})

test_that("a term keeps its variable when another term has that as its input", {
  fit <- basisreg(y ~ x + phi_smooth(sqrt(x)), noisy_curve(100))
  curve <- function(new) predict(fit, new, type = "terms")[, 2]
  expect_identical(term_effects(fit, 2, places)$x, places$x)
  expect_close(term_effects(fit, 2, places, 1)$estimate, differenced(curve, places, "x", 1), 1e-5)
})

test_that("an exact process, the dual path and a basis agree on values, slopes and differences", {
  d <- noisy_curve(60)
  pairs <- list(
    lapply(list(NULL, 30), function(rank) {
      basisreg(eval(bquote(y ~ g + phi_gp(x, by = g, width = 0.3, rank = .(rank)))), d, lambda = 1)
    }),
    lapply(list(NULL, "dual"), function(path) {
      on_path(path, basisreg(y ~ g + phi_gauss(x, by = g, width = 0.2), d, lambda = 1))
    })
  )
  for (fits in pairs) {
    for (order in 0:2) {
      for (levels in list(NULL, c("c", "b"))) {
        found <- lapply(fits, term_effects, "x", places["x"], order, difference = levels)
        expect_close(both(found[[1]]), both(found[[2]]), 1e-4)
      }
    }
  }
})

test_that("a difference is that of two levels' predictions", {
  fit <- basisreg(y ~ g + phi_smooth(x, by = g) + phi_smooth(z), noisy_curve(200))
  x <- lapply(c("b", "c"), function(g) predict(fit, replace(places, "g", g), type = "matrix"))
  found <- term_effects(fit, newdata = places["x"], difference = c("b", "c"))
  expect_close(both(found), through(fit, x[[1]] - x[[2]]), 1e-7)
  expect_identical(nrow(term_effects(fit, "x", places["x"])), 9L)
})

test_that("a numeric `by` gives its coefficient, and an average of models its mean", {
  d <- noisy_curve(100)
  fit <- basisreg(y ~ phi_smooth(x, by = v), d)
  expected <- differenced(function(new) predict(fit, new), places, "v", 1)
  expect_close(term_effects(fit, newdata = places["x"])$estimate, expected, 1e-7)
  fit <- basisreg(y ~ phi_gauss(x), d, select = "bayes")
  expected <- differenced(function(new) predict(fit, new), places, "x", 1)
  expect_close(term_effects(fit, newdata = places, deriv = 1)$estimate, expected, 1e-5)
  expected <- predict(fit, places) - mean(fitted(fit))
  expect_close(term_effects(fit, newdata = places)$estimate, expected, 1e-5)
})

test_that("a simultaneous band holds its share of posterior curves, and draws no random number", {
  fit <- basisreg(y ~ phi_smooth(x), noisy_curve(500), lambda = 0.01)
  withr::local_seed(1)
  before <- .Random.seed
  band <- term_effects(fit, simultaneous = TRUE, level = 0.9)
  expect_identical(.Random.seed, before)
  x <- predict(fit, band["x"], type = "matrix")[, -1]
  curves <- x %*% t(MASS::mvrnorm(20000, coef(fit)[-1], vcov(fit)[-1, -1]))
  inside <- colSums(curves < band$conf.low | curves > band$conf.high) == 0
  expect_equal(mean(inside), 0.9, tolerance = 0.015)
})

test_that("a simultaneous band holds the slope of a curve that steepens at its end", {
  withr::local_seed(1)
  d <- data.frame(x = runif(50))
  held <- replicate(60, {
    d$y <- sin(1 + d$x^2) + rnorm(50, 0, 0.03)
    band <- term_effects(basisreg(y ~ phi_gauss(x), d), 1, d, deriv = 1, simultaneous = TRUE)
    slope <- 2 * d$x * cos(1 + d$x^2)
    all(band$conf.low < slope & slope < band$conf.high)
  })
  expect_gt(mean(held), 0.85)
})

test_that("dates, odd names, missing rows and several responses keep their places", {
  skip_if_not_installed("tibble")
  d <- transform(noisy_curve(80), day = round(300 * x))
  numbers <- term_effects(basisreg(y ~ phi_smooth(day), d), deriv = 1)
  dated <- tibble::tibble("the day" = as.Date("2020-01-01") + d$day, y = d$y)
  dates <- term_effects(basisreg(y ~ phi_smooth(`the day`), dated), deriv = 1)
  expect_s3_class(dates[[2]], "Date")
  expect_close(both(dates), both(numbers), 1e-5)
  fit <- basisreg(cbind(y, v) ~ phi_smooth(x), d)
  found <- term_effects(fit, newdata = data.frame(x = c(0.2, NA, 0.6)))
  expect_identical(found$response, rep(c("y", "v"), each = 3))
  expect_identical(is.na(found$estimate), is.na(found$x))
  expect_identical(nrow(term_effects(fit, newdata = d[0, ])), 0L)
})

test_that("what cannot be evaluated is refused by name", {
  d <- noisy_curve(60)
  fit <- basisreg(y ~ g + phi_smooth(x, by = g) + phi_gauss(z, v), d)
  expect_refused(term_effects(fit, "u"), "must be among")
  expect_refused(term_effects(fit, deriv = 3), "0, 1 or 2")
  expect_refused(term_effects(fit, "z", deriv = 1), "along")
  expect_refused(term_effects(fit, "x", difference = c("a", "d")), "two levels")
  expect_refused(term_effects(fit, "x", data.frame(z = 1)), "x")
  rough <- basisreg(y ~ phi_gp(x, kernel = "exponential"), d)
  expect_refused(term_effects(rough, deriv = 1), "no derivatives")
})

test_that("every name in a reference must be an input of some term", {
  fit <- basisreg(mpg ~ phi_poly(wt, hp, degree = 2) + phi_poly(qsec, 2), mtcars)
  at <- data.frame(wt = 3, hp = 100, qsec = 18)
  expect_close(term_effects(fit, newdata = at, reference = as.list(at))$estimate, c(0, 0))
  expect_refused(term_effects(fit, 1, at, reference = c(wt = 3, hpp = 90)), "Did you mean `hp`")
  expect_refused(term_effects(fit, 1, at, reference = list(wt = 3, 90)), "no input")
  expect_refused(term_effects(fit, 1, at, reference = c(wt = 3, wt = 4)), "one value")
})
