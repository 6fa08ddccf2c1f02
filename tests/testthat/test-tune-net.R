test_that("the gradient agrees with finite differences", {
  d <- noisy_curve(60)
  read <- read_model(cbind(y, v) ~ phi_net(x, z, by = g) + w, NULL, d, list(), na.omit)
  read$frame$weights <- d$w
  prepared <- prepare_fit(read$blueprints$mean, read$frame, fit_control(read$blueprints$mean$terms))
  term <- start_net(prepared$terms[[1]]$basis, 3, 1)
  terms <- list(with_basis(prepared$terms[[1]], term))
  problem <- ridge_problem(memory_source(prepared$rows, terms, prepared$control), terms)
  net <- list(
    rows = prepared$rows, y = problem$y, inputs = net_inputs(term, cbind(d$x, d$z)),
    term = terms[[1]], rest = rest_columns(problem, 1, 1), variance = 0.7, multiplier = d$z
  )
  differences <- vapply(seq_along(term$hidden), function(i) {
    loss <- function(step) {
      term$hidden[[i]] <- term$hidden[[i]] + step
      net_loss(net, term, 0.1)$value
    }
    (loss(1e-5) - loss(-1e-5)) / 2e-5
  }, 0)
  expect_close(net_loss(net, term, 0.1)$gradient, differences, 1e-6)
})

test_that("two ridge functions of 10 inputs are recovered", {
  withr::local_seed(1)
  x <- matrix(rnorm(20000), 2000)
  directions <- qr.Q(qr(matrix(rnorm(20), 10)))
  truth <- drop(tanh(2 * x %*% directions[, 1]) + sin(x %*% directions[, 2]))
  fit <- basisreg(y ~ phi_net(x), list(x = x[1:1000, ], y = truth[1:1000] + rnorm(1000, 0, 0.2)))
  expect_lt(rms(predict(fit, list(x = x[-(1:1000), ])) - truth[-(1:1000)]), 0.1)
})

test_that("a network's leverages and sigma are those of its Jacobian in all weights", {
  d <- noisy_curve(60)
  fit <- basisreg(y ~ g + phi_net(x, units = 2, decay = 0.05, by = g), d, lambda = 0.1)
  net <- fit$model$terms[[1]]$basis
  columns <- function(hidden) {
    units <- tanh(cbind(1, (d$x - net$origin) / net$scale) %*% matrix(hidden, 2))
    cbind(model.matrix(~g, d), do.call(cbind, lapply(levels(d$g), function(g) units * (d$g == g))))
  }
  slopes <- vapply(1:4, function(j) {
    step <- 1e-5 * (1:4 == j)
    c((columns(net$hidden + step) - columns(net$hidden - step)) %*% coef(fit)) / 2e-5
  }, d$x)
  x <- cbind(columns(net$hidden), slopes)
  decay <- 0.05 * mean(residuals(lm(y ~ g, d))^2)
  penalty <- rep(c(0, 0.1, decay), c(nlevels(d$g), 2 * nlevels(d$g), 4))
  leverage <- rowSums(x %*% solve(crossprod(x) + diag(penalty)) * x)
  expect_close(hatvalues(fit), leverage, 1e-6)
  expect_close(sigma(fit), sqrt(sum(residuals(fit)^2) / (60 - sum(leverage))), 1e-6)
  expect_close(attr(logLik(fit), "df"), sum(leverage) + 1, 1e-6)

  found <- predict(fit, d, se.fit = TRUE)
  expect_close(found$fit, fitted(fit), 1e-10)
  expect_true(all(found$se.fit > sigma(fit) * sqrt(leverage)))
  draws <- withr::with_seed(1, sample_curves(fit, d, 4000))
  expect_lt(max(abs(apply(draws, 1, sd) / found$se.fit - 1)), 0.05)
})

test_that("the derivatives of a linearised network agree with finite differences", {
  d <- noisy_curve(40)
  fit <- basisreg(y ~ phi_net(x, z, units = 2, decay = 0.05), d)
  basis <- components(fit$model, 1, TRUE)[[1]]$terms[[1]]$basis
  x <- cbind(d$x, d$z)
  for (order in 1:2) {
    expect_close(phi_derivative(basis, x, 2, order), phi_derivative.phi(basis, x, 2, order), 1e-4)
  }
})

test_that("a network's band covers the truth under a family, beside another term", {
  withr::local_seed(1)
  d <- data.frame(a = runif(150), b = runif(150), c = runif(150), z = runif(150))
  truth <- 2 + sin(3 * d$a + 2 * d$b) + d$b * d$c + d$z
  d$y <- rpois(150, exp(truth))
  fit <- basisreg(y ~ phi_net(a, b, c, units = 2) + phi_smooth(z), d, family = poisson)
  band <- predict(fit, d, type = "link", interval = "confidence")
  expect_gt(mean(truth > band[, "lwr"] & truth < band[, "upr"]), 0.88)
})

test_that("the hidden weights count beside a sparse prior", {
  withr::local_seed(1)
  d <- list(x = matrix(rnorm(1200), 60), z = runif(60))
  d$y <- 2 * d$x[, 1] + sin(6 * d$z) + rnorm(60, 0, 0.3)
  fit <- basisreg(y ~ phi_linear(x, prior = "sparse") + phi_net(z, units = 2), d)
  expect_gt(summary(fit)$terms$edf[[2]], 3)
  expect_close(predict(fit, d, se.fit = TRUE)$fit, fitted(fit), 1e-10)
})
