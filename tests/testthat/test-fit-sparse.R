# Many rows are evaluated through B-splines, and few through the dense columns.
many_rows <- function() {
  d <- noisy_curve(6000)
  transform(d, f = gl(3, 1, 6000), id = gl(150, 40), item = gl(7, 1, 6000), t = rep(1:40, 150))
}

test_that("many rows predict as a few of them do, for every kind of term", {
  d <- many_rows()
  d$effects <- cos(as.integer(d$id)) + sin(as.integer(d$item))
  models <- list(
    y ~ phi_smooth(x), y ~ z + phi_smooth(x) + phi_gauss(w, width = 0.5) - 1,
    y ~ f + phi_smooth(x, by = f) + phi_smooth(w, by = z), y ~ phi_smooth(x, z, period = c(NA, 1)),
    y ~ id + phi_smooth(x, by = id) + phi_smooth(z), y ~ id * z + phi_smooth(x),
    y + effects ~ phi_smooth(x) + phi_random(id, z) + phi_random(item)
  )
  new <- transform(d, x = replace(x, 1:2, c(-0.5, 2)))
  few <- c(1:3, seq(10, 6000, 97))
  for (model in models) {
    fit <- basisreg(model, d, weights = 1 + z)
    for (exclude in list(NULL, 1, length(term_labels(fit)))) {
      found <- predict(fit, new, se.fit = TRUE, exclude = exclude)
      expected <- predict(fit, new[few, ], se.fit = TRUE, exclude = exclude)
      expect_equal(found$fit[few], expected$fit, tolerance = 1e-9)
      expect_equal(found$se.fit[few], expected$se.fit, tolerance = 1e-9)
    }
  }
  new$id <- replace(as.character(d$id), 3, "new")
  found <- predict(fit, new, se.fit = TRUE)
  expect_close(found$se.fit[few], predict(fit, new[few, ], se.fit = TRUE)$se.fit, 1e-9)
})

test_that("the leverages of many rows add up to the degrees of freedom, under serial noise too", {
  d <- transform(many_rows(), y = y + cos(as.integer(id)) + 0.2 * sin(t))
  for (model in c(y ~ z + phi_smooth(x), y ~ phi_smooth(x) + phi_random(id))) {
    for (correlation in list(NULL, ~ t | id)) {
      fit <- basisreg(model, d, weights = 1 + z, correlation = correlation)
      expect_close(sum(hatvalues(fit)), criteria(fit)[["edf"]], 1e-8)
    }
  }
})

test_that("several Gaussian curves at many rows have the values of their columns", {
  d <- noisy_curve(21000)
  fit <- basisreg(y ~ phi_gauss(x, width = 0.1) + phi_gauss(z, width = 0.3) + g, d, lambda = 0.1)
  for (reach in c(1, 1.01)) {
    new <- transform(d[1:6000, ], x = reach * x)
    columns <- predict(fit, new, type = "matrix")
    found <- predict(fit, new, se.fit = TRUE)
    expect_close(found$fit, c(columns %*% coef(fit)), 1e-9)
    expect_close(found$se.fit, sqrt(rowSums(columns %*% vcov(fit) * columns)), 1e-7)
  }
})
