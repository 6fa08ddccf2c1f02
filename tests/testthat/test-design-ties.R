curves <- every_term[c("smooth", "gauss", "gp")]

test_that("the fit at a value with many independent rows is their mean", {
  withr::local_seed(1)
  d <- data.frame(x = rep(1:12, 150))
  for (truth in list(2 * (d$x == 7), 20 * (d$x == 7) + 9 * sin(d$x / 2), rnorm(12, 0, 4)[d$x])) {
    d$y <- truth + rnorm(1800)
    for (model in curves) expect_lt(max(abs(fitted(basisreg(model, d)) - ave(d$y, d$x))), 0.1)
  }
  d$y <- rpois(1800, 5 + 10 * (d$x == 7))
  expect_close(predict(basisreg(y ~ phi_smooth(x), d, family = poisson), d[7, ]), 15, 0.06)
  d <- data.frame(x = rep(1:12, 500), y = 2 * (1:12 == 7) + rnorm(6000))
  expect_close(predict(basisreg_chunks(y ~ phi_smooth(x), split(d, 1:5)), d[7, ]), 2, 0.06)
})

test_that("copies and close readings give about the fit of the samples", {
  withr::local_seed(1)
  for (k in 1:8) {
    d <- noisy_curve(30, k)
    d$y <- sin(6 * d$x) + rnorm(30, 0, 0.3)
    copies <- d[sample(30, replace = TRUE), ]
    readings <- transform(d[rep(1:30, 5), ], y = y + rnorm(150, 0, 0.02))
    for (model in curves) {
      expect_gt(sigma(basisreg(model, copies)), 0.12)
      found <- predict(basisreg(model, readings), d, se.fit = TRUE)
      expected <- predict(basisreg(model, d), se.fit = TRUE)
      expect_lt(rms(found$fit - expected$fit), 0.05)
      expect_close(mean(found$se.fit), mean(expected$se.fit), 0.1)
    }
  }
  averaged <- basisreg(y ~ phi_gauss(x), copies, select = "bayes")
  expect_gt(rms(residuals(averaged)), 0.12)
})

test_that("copies do not shrink the neighbourhood of a local smoother", {
  d <- noisy_curve(150)
  for (method in c("knn", "linear")) {
    k <- localreg(y ~ x, d, method = method)$k
    expect_equal(localreg(y ~ x, d[rep(1:150, 3), ], method = method)$k, 3 * k)
  }
})

test_that("two odd rows at one value do not make a curve ring", {
  small <- subset(ggplot2::mpg, class == "subcompact")
  expect_lt(criteria(basisreg(hwy ~ phi_smooth(displ), small))[["edf"]], 5)
})

test_that("copies add no certainty about a plain effect", {
  d <- noisy_curve(60)
  error <- function(d) coef(summary(basisreg(y ~ phi_smooth(x) + v, d)))["v", 2]
  expect_close(error(d[rep(1:60, 4), ]) / error(d), 1, 0.03)
})

test_that("the least second differences of tied means follow the order of their inputs", {
  withr::local_seed(1)
  d <- data.frame(a = sample(rep(1:2, 20)), b = runif(40), y = rnorm(40))
  rows <- list(n = 40, inputs = list(cbind(d$a, d$b)), y = d$y)
  entries <- tabulate_ties(rows, list(shift = 0, scale = 1))[[1]]$entries
  bends <- sort(diff(d$y[order(d$a, d$b)], differences = 2)^2 / 6)
  expect_equal(cpp_least_bends(entries, 1, 30), sum(bends[1:30]))
})
