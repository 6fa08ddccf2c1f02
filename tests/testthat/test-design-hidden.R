# Three series with a slope, at uneven times, each time seen twice.
hidden_rows <- function() {
  withr::local_seed(1)
  d <- expand.grid(copy = 1:2, time = c(1:20, 23:32), id = gl(3, 1))
  series <- replicate(3, c(arima.sim(list(ar = 0.7), 32)))
  d$x <- runif(nrow(d))
  d$eta <- 1 + d$x + 0.4 * series[cbind(d$time, d$id)]
  transform(d, y = eta + rnorm(nrow(d), 0, 0.3), count = rpois(nrow(d), exp(eta + 1)))
}

test_that("repeated times have the REML estimates of their dense covariance", {
  d <- hidden_rows()
  x <- cbind(1, d$x)
  gls <- function(par) {
    v <- diag(nrow(d)) +
      exp(par[[1]]) * outer(d$id, d$id, "==") * par[[2]]^abs(outer(d$time, d$time, "-"))
    information <- crossprod(x, solve(v, x))
    beta <- solve(information, crossprod(x, solve(v, d$y)))
    variance <- sum((d$y - x %*% beta) * solve(v, d$y - x %*% beta)) / (nrow(d) - 2)
    score <- (nrow(d) - 2) * log(variance) + determinant(v)$modulus + log(det(information))
    list(score = score, beta = beta, variance = variance, vcov = variance * solve(information))
  }
  par <- nlminb(c(0, 0.5), function(par) gls(par)$score, lower = c(-5, 0), upper = c(5, 0.99))$par
  peer <- gls(par)
  fit <- expect_silent(basisreg(y ~ x, d[sample(nrow(d)), ], correlation = ~ time | id))
  expect_close(coef(fit)[1:2], peer$beta, 1e-4)
  expect_close(vcov(fit)[1:2, 1:2], peer$vcov, 1e-3)
  sd <- sqrt(exp(par[[1]]) * peer$variance)
  expect_close(c(setting(fit, "sd"), setting(fit, "rho")), c(sd, par[[2]]), 1e-3)

  # A prediction needs no time, and a new row varies by the series and the noise.
  limits <- predict(fit, data.frame(x = 0), interval = "prediction")
  expect_close(limits[[1]], peer$beta[[1]], 1e-4)
  # Satterthwaite's degrees of freedom, with sigma profiled out.
  log_variance <- function(par) with(gls(par), log(vcov[[1]] + (1 + exp(par[[1]])) * variance))
  slope <- apply(diag(1e-4, 2), 1, function(h) log_variance(par + h) - log_variance(par - h)) / 2e-4
  hessian <- optimHess(par, function(par) c(gls(par)$score) / 2)
  df <- 2 / (2 / (nrow(d) - 2) + sum(slope * solve(hessian, slope)))
  width <- qt(0.975, df) * sqrt(peer$vcov[[1]] + sd^2 + peer$variance)
  expect_close(limits[[3]] - limits[[1]], width, 1e-3)
  expect_close(predict(fit)[row.names(d)], x %*% peer$beta, 1e-4)
  expect_close(residuals(fit)[row.names(d)], d$y - fitted(fit)[row.names(d)])
  expect_identical(attr(logLik(fit), "df"), 5)
})

test_that("counts with a hidden series have the estimates of glmmTMB", {
  d <- subset(hidden_rows(), time <= 20)
  fit <- expect_silent(basisreg(count ~ x, d, family = poisson, correlation = ~ time | id))
  expect_close(coef(fit)[1:2], c(1.9981, 0.934), 0.005)
  # Its variances with REML = TRUE.
  expect_close(c(setting(fit, "sd"), setting(fit, "rho")), c(0.44525, 0.6738), 1e-3)
  expect_output(print(summary(fit)), "rho")
  expect_identical(unique(term_effects(fit)$term), "x")
  expect_identical(colnames(predict(fit, d, type = "terms")), "x")
  expect_identical(predict(unserialize(serialize(fit, NULL)), d), predict(fit, d))
})

test_that("rows of no weight leave a hidden series as it would be without them", {
  d <- hidden_rows()
  d$w <- d$time != 5
  fit <- function(...) {
    basisreg(count ~ phi_smooth(x), family = poisson, correlation = ~ time | id, ...)
  }
  expect_same_predictions(fit(d, weights = w), fit(d[d$w, ]), d, 1e-4)
})
