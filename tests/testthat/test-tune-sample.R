test_that("a tall fit under a family ends at the mode, from a sample and in polynomial pieces", {
  withr::local_seed(1)
  n <- 210000
  d <- data.frame(x = sort(runif(n)), v = rnorm(n), g = gl(2, 1, n))
  d$y <- rpois(n, exp(sinpi(3 * d$x) + d$v / 3))
  fit <- expect_silent(
    basisreg(y ~ phi_gauss(x, width = 0.1) + v + g, d, family = poisson, lambda = 2)
  )
  x <- model.matrix(fit)
  penalty <- rep(c(0, 2), c(3, ncol(x) - 3))
  information <- crossprod(x, fitted(fit) * x) + diag(penalty)
  step <- solve(information, crossprod(x, d$y - fitted(fit)) - penalty * coef(fit))
  expect_lt(max(abs(step) / sqrt(diag(vcov(fit)))), 1e-3)
  expect_close(vcov(fit), solve(information), 1e-5)
})
