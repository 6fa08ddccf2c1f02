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
