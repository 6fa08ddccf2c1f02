test_that("ridge equals lm.ridge, in the primal and in the dual form", {
  skip_if_not_installed("MASS")
  withr::local_seed(1)
  for (p in c(6, 400)) {
    x <- matrix(rnorm(30 * p, 5, 1:3), 30)
    y <- rnorm(30)
    fit <- basisreg(y ~ phi_linear(x), lambda = 7)
    expect_equal(is.null(fit$model$best[[1]]$dual), p == 6)
    expect_close(coef(fit), coef(MASS::lm.ridge(y ~ x, lambda = 7)))
  }
})

test_that("the dual form equals dense QR of the primal one", {
  withr::local_seed(2)
  d <- list(x = matrix(rnorm(25 * 300), 25), y = rnorm(25), v = rnorm(25), w = runif(25))
  new <- list(x = matrix(rnorm(4 * 300), 4), v = 1:4)
  fit <- basisreg(y ~ v + phi_linear(x, standardize = FALSE), d, w, lambda = 20)
  dense <- dense_ridge(cbind(1, d$v, d$x), d$y, rep(c(0, 20), c(2, 300)), d$w)
  at <- cbind(1, new$v, new$x)
  expect_close(coef(fit), dense$coef)
  expect_close(vcov(fit), dense$vcov)
  expect_close(summary(fit)$coefficients[, 2], sqrt(diag(dense$vcov)))
  expect_close(residuals(fit, "loo"), (d$y - dense$fitted) / (1 - dense$hat))
  expect_close(predict(fit, new, se.fit = TRUE)$se.fit, sqrt(rowSums((at %*% dense$vcov) * at)))
})

test_that("the prostate table of Hastie, Tibshirani and Friedman is reproduced", {
  d <- read_shared("data", "prostate.csv")
  d[1:8] <- scale(d[1:8])
  sets <- split(d[1:9], d$train)
  results <- function(lambda) {
    fit <- basisreg(lpsa ~ phi_linear(., standardize = FALSE), sets[["TRUE"]], lambda = lambda)
    unname(c(coef(fit), mean((sets[["FALSE"]]$lpsa - predict(fit, sets[["FALSE"]]))^2)))
  }
  least_squares <- c(2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267, 0.521)
  ridge <- c(2.464, 0.420, 0.238, -0.046, 0.162, 0.227, 0.000, 0.040, 0.133, 0.492)
  expect_equal(round(results(0), 3), least_squares)
  expect_lte(max(abs(results(24) - ridge)), 0.003)
})

test_that("a factor gives one unscaled indicator per level", {
  d <- noisy_curve(50)
  dense <- dense_ridge(cbind(1, model.matrix(~ g - 1, d)), d$y, c(0, 2, 2, 2))
  expect_close(coef(basisreg(y ~ phi_linear(g), d, lambda = 2)), dense$coef)
})

test_that("glmnet's lambda is ours times sd(y) / n, with divisor n in the sd", {
  skip_if_not_installed("glmnet")
  x <- as.matrix(mtcars[-1])
  y <- mtcars$mpg
  # Newer versions deprecate `thresh`, and older ones have nothing in its place.
  peer <- suppressWarnings(glmnet::glmnet(x, y, alpha = 0, lambda = 2, thresh = 1e-20))
  fit <- basisreg(y ~ phi_linear(x), lambda = 2 * length(y) / rms(y - mean(y)))
  expect_close(coef(fit), as.vector(coef(peer)), 1e-7)
})

test_that("inputs are centred under every family, and coefficients stay in their units", {
  skip_if_not_installed("survival")
  withr::local_seed(1)
  x <- normal_matrix(90, 6)
  class <- cut(x[, 1] + rlogis(90), 3, ordered_result = TRUE)
  time <- survival::Surv(rexp(90, exp(x[, 1])), rep(1, 90))
  far <- x + 2000
  fits <- function(x, ...) {
    list(
      basisreg(time ~ phi_linear(x), ...), basisreg(class ~ phi_linear(x), family = "ordinal", ...),
      basisreg(class ~ phi_linear(x), family = "multinomial", ...)
    )
  }
  Map(function(a, b) expect_close(predict(a), predict(b), 1e-6), fits(x), fits(far))
  near <- x + 3
  Map(
    function(a, b) expect_close(coef(a), coef(b), 1e-4),
    fits(near, lambda = 1e-7), fits(near, lambda = 0)
  )
})
