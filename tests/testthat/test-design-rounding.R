single <- function(x) readBin(writeBin(x, raw(), size = 4), "double", length(x), size = 4)

rounded_pair <- function(x) {
  withr::local_seed(1)
  d <- data.frame(x = x, y = sqrt(rank(x) / length(x)) + rnorm(length(x), 0, 0.2))
  list(d, transform(d, x = ifelse(runif(length(x)) < 0.5, single(x), x)))
}

test_that("inputs that differ only by rounding give the same fit", {
  few <- rep(c(1, 2, 3, 5, 8, 20) / 7, c(9, 4, 100, 7, 20, 10))
  inputs <- list(few, 1990 + few, c(rep(0.1, 80), sqrt(1:70)), rep(sqrt(1:50), 3))
  for (pair in lapply(inputs, rounded_pair)) {
    for (model in every_term[c("smooth", "gauss", "poly", "gp")]) {
      expect_close(fitted(basisreg(model, pair[[2]])), fitted(basisreg(model, pair[[1]])), 1e-3)
    }
  }
  pair <- rounded_pair(few)
  expect_close(fitted(localreg(y ~ x, pair[[2]])), fitted(localreg(y ~ x, pair[[1]])), 1e-3)
  pair <- rounded_pair(rep(few, 40))
  chunked <- basisreg_chunks(y ~ phi_smooth(x), split(pair[[2]], 1:3))
  expect_close(predict(chunked, pair[[2]]), fitted(basisreg(y ~ phi_smooth(x), pair[[1]])), 1e-5)
})

test_that("an input that is constant but for rounding is constant", {
  d <- transform(wiggle(), z = c(0.3, 0.1 + 0.2))
  expect_warning(basisreg(y ~ phi_smooth(z), d), class = "basisreg_warning_constant")
})

test_that("dense values, a distant origin and a stray code are not rounding", {
  x <- noisy_curve(4000)$x
  for (values in list(x, 1.7e9 + 3600 * x, c(0, 1.7e9 + 60 * 1:200), exp(30 * x))) {
    expect_null(column_rounding(values))
  }
})
