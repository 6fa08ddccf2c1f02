test_that("nearest neighbours and their leave-one-out score equal brute force", {
  d <- noisy_curve(80)
  new <- noisy_curve(10, 2)
  distances <- function(a) {
    outer(a$x, d$x, "-")^2 / var(d$x) + outer(a$v, d$v, "-")^2 / var(d$v)
  }
  average <- function(squares, ranks) apply(squares, 1, function(row) mean(d$y[order(row)[ranks]]))
  expect_close(predict(localreg(y ~ x + v, d, "knn", k = 7), new), average(distances(new), 1:7))
  scores <- vapply(1:79, function(k) mean((d$y - average(distances(d), 1 + 1:k))^2), 0)
  fit <- localreg(y ~ x + v, d, "knn")
  expect_close(fit$tuning$loo, scores)
  expect_equal(fit$k, which.min(scores))
})

test_that("local linear smoothing reproduces a plane", {
  plane <- function(d) 1 + 2 * d$x - 3 * d$z + 0.5 * d$v
  d <- noisy_curve(100)
  new <- 3 * noisy_curve(10, 2)[1:3]
  d$y <- plane(d)
  for (k in list(NULL, 8)) expect_close(predict(localreg(y ~ x + z + v, d, k = k), new), plane(new))
})

test_that("ties do not make the order of the rows matter", {
  d <- transform(noisy_curve(90), x = round(x, 1))
  for (method in c("linear", "knn")) {
    expect_same_predictions(localreg(y ~ x, d, method), localreg(y ~ x, d[90:1, ], method), d)
  }
})

test_that("prediction intervals cover new points", {
  new <- noisy_curve(3000, 2)
  for (method in c("linear", "knn")) {
    fit <- localreg(y ~ x, noisy_curve(600), method)
    band <- predict(fit, new, interval = "prediction")
    expect_close(mean(new$y > band[, "lwr"] & new$y < band[, "upr"]), 0.95, 0.025)
    expect_output(print(fit), "chosen by leave-one-out")
  }
})
