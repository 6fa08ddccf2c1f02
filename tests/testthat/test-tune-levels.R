level_curves <- function(sizes, rows) {
  withr::local_seed(1)
  d <- data.frame(g = gl(length(sizes), rows), x = runif(length(sizes) * rows))
  d$truth <- d$x + sizes[d$g] * sin(20 * d$x)
  d$y <- d$truth + rnorm(nrow(d), 0, 0.3)
  d
}

test_that("a straight level stays straight beside a wiggly one, in every kind of fit", {
  d <- level_curves(c(1, 0), 200)
  d$count <- withr::with_seed(2, rpois(400, exp(2 + d$truth)))
  d$z <- cos(1:400)
  formula <- y ~ g + phi_smooth(x, by = g)
  fits <- list(
    basisreg(formula, d), basisreg(formula, d, select = "gcv"),
    basisreg(formula, d, noise = "student"), basisreg_chunks(formula, split(d, 1:2)),
    basisreg(update(formula, count ~ .), d, family = poisson),
    basisreg(y ~ phi_smooth(x, by = g) + (1 | g), d),
    basisreg(update(formula, . ~ . + phi_gp(z, kernel = "exponential", method = "exact")), d)
  )
  for (fit in fits) {
    settings <- hyperparameters(fit)
    lambda <- settings[settings$term == "phi_smooth(x, by = g)", ]
    expect_identical(lambda$input, c("1", "2"))
    expect_gt(lambda$value[[2]] / lambda$value[[1]], 300)
    expect_lt(sd((predict(fit, d, type = "link") - d$truth)[d$g == 2]), 0.05)
  }
})

test_that("the fit is the ridge regression of the lambdas that it lists", {
  d <- level_curves(c(1, 0.2, 0), 60)
  fit <- basisreg(y ~ g + phi_smooth(x, by = g), d)
  x <- model.matrix(fit)
  penalty <- c(0, 0, 0, outer(seq_len((ncol(x) - 3) / 3) > 1, setting(fit, "lambda")))
  exact <- dense_ridge(x, d$y, penalty)
  expect_close(fitted(fit), exact$fitted)
  expect_close(hatvalues(fit), exact$hat)
  expect_length(setting(update(fit, lambda = 0.01), "lambda"), 1)
})

test_that("many small levels that are alike keep nearly one lambda, and print briefly", {
  fit <- basisreg(y ~ g + phi_smooth(x, by = g), level_curves(rep(0.5, 60), 15))
  lambda <- setting(fit, "lambda")
  expect_length(lambda, 60)
  expect_lt(sd(log(lambda)), 0.3)
  expect_length(grep("lambda", capture.output(print(fit))), 2)
})

test_that("the modes of a level give its marginal likelihood at any other lambda", {
  d <- level_curves(c(1, -1), 40)
  fit <- basisreg(y ~ g + phi_smooth(x) + phi_smooth(x, by = g), d)
  best <- fit$model$best[[1]]
  x <- model.matrix(fit)
  likelihood <- function(multiple) {
    own <- utils::tail(which(best$owner == 2), best$terms[[2]]$size)
    penalty <- replace(best$penalty, own, best$penalty[own] * multiple)
    solved <- dense_ridge(x, d$y, penalty)
    squares <- sum((d$y - solved$fitted)^2, penalty * solved$coef^2)
    sum(log(penalty[penalty > 0])) - squares / 0.09 -
      c(determinant(crossprod(x) + diag(penalty))$modulus)
  }
  modes <- lapply(level_modes(best, 0.3, best$terms[[2]]), function(x) x[2, ])
  from_modes <- function(multiple) {
    sum(modes$square / (modes$ratio + multiple) - log1p(modes$ratio / multiple))
  }
  expect_close(from_modes(9) - from_modes(1), likelihood(9) - likelihood(1), 1e-6)
})
