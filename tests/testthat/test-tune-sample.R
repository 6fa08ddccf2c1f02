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

test_that("a sample does not move a fit, though it misses a faint cycle or an outlying row", {
  withr::local_seed(7)
  n <- 30000
  d <- data.frame(x = runif(n), z = rexp(n))
  d$yes <- rbinom(n, 1, plogis(sin(6 * d$x) + 0.05 * sin(50 * d$x) + 0.1 * sin(2 * d$z)))
  d$count <- rpois(n, exp(d$x - 1 + 0.08 * sin(40 * d$x)))
  d$far <- replace(d$x, 2, 2000)
  models <- list(
    binomial = yes ~ phi_smooth(x) + phi_smooth(z), poisson = count ~ phi_smooth(x),
    poisson = count ~ far
  )
  fit_all <- function() {
    Map(function(model, family) {
      predict(basisreg(model, d, family = family), d[1:100, ], se.fit = TRUE)
    }, models, names(models))
  }
  whole <- fit_all()
  rlang::env_binding_unlock(asNamespace("basisreg"), "starting_sample")
  rlang::local_bindings(
    starting_sample = replace(starting_sample, c("rows", "least"), 3000),
    .env = asNamespace("basisreg")
  )
  sampled <- fit_all()
  for (k in seq_along(models)) {
    expect_lt(max(abs(sampled[[k]]$fit - whole[[k]]$fit) / whole[[k]]$se.fit), 0.05)
  }
})
