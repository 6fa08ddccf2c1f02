test_that("logit and Poisson passes agree with glm() on every set of kernels", {
  withr::local_seed(1)
  withr::defer(cpp_limit_lanes(8))
  n <- 701
  d <- data.frame(x = rnorm(n, 0, 6), trials = sample(9, n, TRUE))
  d$share <- rbinom(n, d$trials, plogis(d$x)) / d$trials
  d$count <- rpois(n, exp(d$x / 2))
  for (case in list(list(share ~ x, binomial()), list(count ~ x, poisson()))) {
    peer <- glm(case[[1]], case[[2]], d, trials, control = list(epsilon = 1e-14))
    for (lanes in c(2, 4, 8)) {
      cpp_limit_lanes(lanes)
      fit <- overdispersed(basisreg(case[[1]], d, family = case[[2]], weights = trials))
      expect_close(coef(fit), coef(peer), 1e-8)
      expect_close(vcov(fit), vcov(peer), 1e-5)
    }
  }
})

test_that("sums over splines are those of their columns, whether rows are sorted or not", {
  withr::local_seed(1)
  withr::defer(cpp_limit_lanes(8))
  n <- 1500
  d <- data.frame(t = seq_len(n), x = runif(n), z = runif(n), v = rnorm(n))
  d$y <- rpois(n, exp(sin(d$t / 15) + d$x * d$z))
  model <- y ~ phi_smooth(t) + phi_smooth(x, z) + v
  for (lanes in c(2, 4, 8)) {
    cpp_limit_lanes(lanes)
    fit <- basisreg(model, d, family = poisson, lambda = 1e-6)
    x <- model.matrix(fit)
    # The penalty adds only to the diagonal of the information.
    information <- crossprod(x, fitted(fit) * x)
    penalty <- solve(vcov(fit)) - information
    expect_gt(ncol(x), 100)
    expect_lt(max(abs(penalty[upper.tri(penalty)])), 1e-7 * max(information))
    expect_close(crossprod(x, d$y - fitted(fit)), diag(penalty) * coef(fit), 1e-3)
  }
})
