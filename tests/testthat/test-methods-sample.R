test_that("posterior draws have the mean and spread of predict()", {
  withr::local_seed(1)
  new <- data.frame(x = c(0.1, 0.101, 0.6, 1.05))
  fits <- list(
    basisreg(y ~ phi_gauss(x), wiggle()), basisreg(y ~ phi_gp(x), wiggle()),
    basisreg(y ~ phi_gp(x, rank = 4), wiggle()),
    basisreg(y ~ phi_gauss(x), wiggle(), select = "bayes")
  )
  for (fit in fits) {
    draws <- sample_curves(fit, new, n = 20000)
    expected <- predict(fit, new, se.fit = TRUE)
    expect_lt(max(abs(rowMeans(draws) - expected$fit) / expected$se.fit), 0.04)
    expect_lt(max(abs(apply(draws, 1, sd) / expected$se.fit - 1)), 0.04)
    expect_gt(cor(draws[1, ], draws[2, ]), 0.99)
  }
})

test_that("prior draws have the prior's covariance", {
  withr::local_seed(1)
  x <- c(0.1, 0.3, 0.9)
  priors <- list(
    tcrossprod(gauss_columns(x, 0.2, c(0.025, 1))),
    dense_kernel(cbind(x), cbind(x), 0.2, "gaussian")
  )
  for (k in 1:2) {
    term <- c(phi_gauss, phi_gp)[[k]]
    fit <- basisreg(y ~ term(x, width = 0.2), wiggle(), lambda = 0.5)
    draws <- sample_curves(fit, data.frame(x), n = 20000, prior = TRUE)
    expect_close(cov(t(draws)), priors[[k]] * sigma(fit)^2 / 0.5, 0.04)
  }
})

test_that("draws in blocks have the covariance of the posterior", {
  d <- wiggle()
  grid <- data.frame(x = seq(-0.5, 1.5, length.out = 1150))
  some <- round(seq(1, 1150, length.out = 60))
  for (kernel in c("gaussian", "exponential")) {
    fit <- basisreg(y ~ 0 + phi_gp(x, width = 0.2, kernel = kernel), d, lambda = 0.1)
    prior <- function(a, b) dense_kernel(cbind(a), cbind(b), 0.2, kernel) / 0.1
    cross <- prior(grid$x[some], d$x)
    expected <- prior(grid$x[some], grid$x[some]) -
      cross %*% solve(prior(d$x, d$x) + diag(nrow(d)), t(cross))
    # Unit vectors in place of normal values give a root of the covariance.
    used <- 0
    units <- function(count) {
      used <<- used + count
      outer(used - count + seq_len(count), 1:1150, "==") + 0
    }
    part <- plan_parts(fit$model$best[[1]], prediction_rows(fit, grid)$rows)[[1]]
    found <- tcrossprod(part$draw(units)[part$point[some], ])
    expect_lt(max(abs(found - expected) / sqrt(diag(expected) %o% diag(expected))), 1e-3)
  }
})

test_that("a grid may have more rows than a kernel matrix", {
  withr::local_seed(1)
  fit <- basisreg(y ~ phi_smooth(x), lecture_data)
  grid <- data.frame(x = seq(1, 2, length.out = 8200))
  draws <- sample_curves(fit, grid, n = 100)
  expected <- predict(fit, grid, se.fit = TRUE)
  expect_lt(max(abs(sqrt(rowMeans((draws - expected$fit)^2)) / expected$se.fit - 1)), 0.3)
  expect_lt(max(abs(diff(draws, differences = 2)) / expected$se.fit[-(1:2)]), 0.01)
})
