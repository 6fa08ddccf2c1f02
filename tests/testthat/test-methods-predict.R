test_that("any form of the same rows gives the same predictions", {
  d <- wiggle()
  for (model in every_term) {
    fit <- basisreg(update(model, . ~ . + z + g), d)
    expect_equal(predict(fit, d[7, ]), fitted(fit)[7])
    expect_length(predict(fit, d[0, ]), 0)
    expect_equal(dim(predict(fit, d[0, ], interval = "prediction")), c(0, 3))
    expect_equal(predict(fit, rev(transform(d, g = factor(g, c("b", "a"))))), fitted(fit))
    expect_equal(predict(fit, transform(d, g = as.character(g))), fitted(fit))
    holed <- predict(fit, transform(d, x = replace(x, 2, NA)), interval = "confidence")
    expect_equal(holed[, "fit"], replace(fitted(fit), 2, NA))
  }
})

test_that("tibbles and data tables fit and predict as data frames do", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  d <- wiggle()
  fit <- basisreg(y ~ phi_gauss(x) + z + g, d)
  for (other in list(tibble::as_tibble(d), data.table::as.data.table(d), as.list(d))) {
    expect_equal(predict(fit, other), fitted(fit))
    expect_equal(coef(basisreg(y ~ phi_gauss(x) + z + g, other)), coef(fit))
    expect_equal(fitted(localreg(y ~ x, other)), fitted(localreg(y ~ x, d)))
  }
})

test_that("new data are never completed from the workspace", {
  d <- wiggle()
  x <- d$x
  for (model in every_term) {
    environment(model) <- environment()
    expect_refused(predict(basisreg(model, d), d["z"]), "lacks `x`")
  }
  expect_refused(predict(basisreg(y ~ phi_gauss(log(x)), d["y"]), d["z"]), "lacks `x`")
  expect_refused(predict(localreg(y ~ x, d), d["z"]), "lacks `x`")
})

test_that("an unseen level is named", {
  d <- wiggle()
  for (model in list(y ~ phi_gauss(x) + g, y ~ phi_gauss(x, by = g), y ~ phi_linear(x, g))) {
    expect_refused(predict(basisreg(model, d), data.frame(x = 0.5, g = "c")), "`g`.*\"c\"")
  }
})

test_that("offsets are honoured in fitting and prediction", {
  d <- wiggle()
  fit <- basisreg(y ~ phi_gauss(x) + offset(z), d)
  bare <- basisreg(I(y - z) ~ phi_gauss(x), d)
  expect_equal(predict(fit, transform(d, z = 10)), fitted(bare) + 10)
})

test_that("a finite basis warns beyond its centres, where a Gaussian process widens", {
  d <- wiggle()
  new <- data.frame(x = c(0.5, 30))
  for (model in every_term[c("gauss", "sigmoid")]) {
    expect_warning(predict(basisreg(model, d), new), "`x`", class = "basisreg_warning")
  }
  expect_silent(se <- predict(basisreg(y ~ phi_gp(x), d), new, se.fit = TRUE)$se.fit)
  expect_gt(se[[2]], 5 * se[[1]])
})

test_that("many rows, which go through piecewise polynomials, predict as few do", {
  many <- data.frame(x = seq(0.03, 1, length.out = 30000))
  few <- seq(1, 30000, by = 97)
  for (select in c("reml", "bayes")) {
    fit <- basisreg(y ~ phi_gauss(x), wiggle(), select = select)
    expect_close(
      predict(fit, many, interval = "confidence")[few, ],
      predict(fit, many[few, , drop = FALSE], interval = "confidence"), 1e-10
    )
  }
})

test_that("terms are lm's for a plain formula, and add up for any", {
  d <- noisy_curve(90)
  expect_equal(
    predict(basisreg(y ~ g + poly(x, 2), d), d[1:4, ], type = "terms", se.fit = TRUE),
    predict(lm(y ~ g + poly(x, 2), d), d[1:4, ], type = "terms", se.fit = TRUE)
  )
  fit <- basisreg(y ~ phi_gauss(x, by = g) + phi_gp(z) + g + v, d)
  parts <- predict(fit, type = "terms")
  expect_equal(rowSums(parts) + attr(parts, "constant"), fitted(fit))
  expect_lt(max(abs(colMeans(parts[, c("g", "v", "phi_gp(z)")]))), 1e-8)
})

test_that("an exact Gaussian process has the term errors of its finite form", {
  d <- noisy_curve(90)
  errors <- lapply(list(Inf, 60), function(rank) {
    fit <- basisreg(y ~ phi_gp(x, width = 0.3, rank = rank) + v, d, lambda = 0.1)
    predict(fit, d[1:9, ], type = "terms", se.fit = TRUE)$se.fit
  })
  expect_close(errors[[1]], errors[[2]], 1e-6)
})

test_that("the matrix gives the predictions, and quantiles are the limits of their intervals", {
  d <- noisy_curve(90)
  for (noise in c("gaussian", "student")) {
    fit <- basisreg(y ~ g + phi_smooth(x, by = g) + phi_gauss(z), d, noise = noise)
    expect_close(predict(fit, d, type = "matrix") %*% coef(fit), fitted(fit))
    band <- predict(fit, d, interval = "prediction", level = 0.8)
    expect_close(predict(fit, d, type = "quantile", p = c(0.5, 0.1, 0.9)), band)
  }
  expect_refused(predict(fit, d, type = "quantile", p = 2), "`p`")
})

test_that("an excluded term is left out, and its inputs are not needed", {
  d <- noisy_curve(90)
  fit <- basisreg(y ~ v + phi_smooth(x) + phi_smooth(z), d)
  x <- predict(fit, d, type = "matrix")
  x[, grepl("(z)", colnames(x), fixed = TRUE)] <- 0
  for (name in list("z", "phi_smooth(z)", 3)) {
    found <- predict(fit, d[c("v", "x")], se.fit = TRUE, exclude = name)
    expect_close(found$fit, x %*% coef(fit))
    expect_close(found$se.fit, sqrt(rowSums(x %*% vcov(fit) * x)))
  }
})
