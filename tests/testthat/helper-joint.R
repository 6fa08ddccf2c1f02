# Rows with a wave in x, a line in z and 20 groups, and a response of each joint family.
joint_data <- function(n = 400, seed = 1) {
  withr::local_seed(seed)
  d <- data.frame(x = runif(n), z = rnorm(n), f = gl(3, 1, n), g = gl(20, 1, n)[sample(n)])
  eta <- sin(6 * d$x) + 0.4 * d$z + rnorm(20, 0, 0.5)[d$g]
  kept <- runif(n) > plogis(d$z - 1)
  chance <- rbeta(n, 8 * plogis(eta), 8 * plogis(-eta))
  time <- ceiling(20 * rexp(n, exp(eta)))
  cbind(d, list(
    rating = cut(eta + rlogis(n), c(-Inf, -1, 0, 1.5, Inf), letters[1:4], ordered_result = TRUE),
    class = factor(max.col(cbind(0, eta, -d$z) - log(rexp(3 * n))), labels = c("A", "B", "C")),
    count = kept * rnbinom(n, 3, mu = exp(1 + eta)), amount = kept * rgamma(n, 3, 3 / exp(eta)),
    wins = rbinom(n, 10, chance), time = pmin(time, 40), event = time <= 40
  ))
}

# The maximum of a log likelihood by optim(), with standard errors from its Hessian.
by_optim <- function(likelihood, start) {
  control <- list(fnscale = -1, reltol = 1e-15, maxit = 1000, ndeps = rep(1e-4, length(start)))
  found <- optim(start, likelihood, method = "BFGS", control = control, hessian = TRUE)
  list(estimate = found$par, error = sqrt(diag(solve(-found$hessian))), value = found$value)
}

# A fit has the first of some estimates and errors, and a log likelihood.
expect_same_fit <- function(fit, peer, tolerance = 1e-4) {
  table <- coef(summary(fit))
  own <- seq_len(nrow(table))
  testthat::expect_lt(max(abs(table[, 1] - peer$estimate[own])), tolerance)
  testthat::expect_lt(max(abs(table[, 2] - peer$error[own])), tolerance)
  testthat::expect_lt(abs(c(logLik(fit)) - c(peer$value)), tolerance)
}
