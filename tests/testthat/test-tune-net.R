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
