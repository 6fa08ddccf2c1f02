# The expected squared error of a fit, from refits over the lambda of one of its terms.
error_by_refits <- function(fit, d, t, logs) {
  chosen <- fit$model$lambda[, 1]
  refits <- lapply(logs, function(step) {
    lambda <- replace(chosen, t, chosen[[t]] * exp(step))
    basisreg(formula(fit), d, lambda = lambda)
  })
  edf <- vapply(refits, function(refit) refit$model$best[[1]]$edf[[t + 1]], 0)
  reml <- vapply(refits, function(refit) criteria(refit)[["reml"]], 0)
  weight <- exp(min(reml) - reml) * -(c(0, diff(edf)) + c(diff(edf), 0))
  errors <- vapply(refits, function(refit) {
    at <- predict(refit, se.fit = TRUE)
    (at$se.fit * sigma(fit) / sigma(refit))^2 + (at$fit - fitted(fit))^2
  }, fitted(fit))
  c(errors %*% weight) / sum(weight)
}

weak_curve <- function(seed, n, size) {
  withr::local_seed(seed)
  d <- data.frame(x = runif(n), z = runif(n))
  transform(d, y = size * sin(4 * x) + rnorm(n, 0, 0.5))
}

plain_se <- function(fit) predict(as_given(fit), se.fit = TRUE)$se.fit

test_that("a band holds the expected error over lambda, also of a term shrunk to a line", {
  for (size in c(0, 0.3, 2)) {
    d <- weak_curve(3, 80, size)
    fit <- basisreg(y ~ z + phi_smooth(x), d)
    expected <- sqrt(error_by_refits(fit, d, 1, seq(-24, 8, 0.4)))
    found <- unname(predict(fit, se.fit = TRUE)$se.fit)
    expect_equal(found, expected, tolerance = 0.005)
    expect_gt(mean(found / plain_se(fit)), 1.02)
  }
})

test_that("every measure of uncertainty has the allowance, and a given lambda has none", {
  d <- weak_curve(1, 80, 0.3)
  fit <- basisreg(y ~ phi_smooth(x) + phi_smooth(z), d)
  se <- predict(fit, se.fit = TRUE)$se.fit
  x <- model.matrix(fit)
  expect_close(sqrt(rowSums(x %*% vcov(fit) * x)), se, 1e-8)
  expect_close(c(diff(t(confint(fit)))) / 2 / qt(0.975, 77), sqrt(diag(vcov(fit))), 1e-8)
  withr::local_seed(1)
  expect_equal(apply(sample_curves(fit, n = 20000), 1, sd), se, tolerance = 0.02)
  given <- update(fit, lambda = fit$model$lambda[, 1])
  expect_close(predict(given, se.fit = TRUE)$se.fit, plain_se(fit), 1e-8)
  expect_close(hatvalues(given), hatvalues(fit), 1e-8)
})

test_that("a sparse block and its dense form have the same allowance, at few columns or many", {
  for (levels in c(10, 40)) {
    d <- transform(weak_curve(2, 30 * levels, 0.4), g = gl(levels, 30))
    fit <- basisreg(y ~ g + phi_smooth(x, by = g) + phi_smooth(z), d)
    expect_identical(is.null(fit$model$best[[1]]$sparse), length(coef(fit)) <= dense_columns)
    dense <- fit
    dense$model$best[[1]] <- dense_posterior(fit$model$best[[1]])
    se <- predict(fit, se.fit = TRUE)$se.fit
    expect_close(se, predict(dense, se.fit = TRUE)$se.fit, 1e-6)
  }
  # A refit at a given lambda shares it among the levels, as this term does.
  fit <- basisreg(y ~ g + phi_gauss(x, by = g, width = 0.2), d)
  expect_gt(length(coef(fit)), most_modes[["primal"]] + 2 * levels)
  expected <- sqrt(error_by_refits(fit, d, 1, seq(-2, 2, 0.2)))
  expect_equal(unname(predict(fit, se.fit = TRUE)$se.fit), expected, tolerance = 0.005)
})

test_that("a cap at the line leaves nothing to allow for, and the units of y do not matter", {
  d <- weak_curve(1, 80, 1)
  capped <- basisreg(y ~ phi_smooth(x, max_df = 1), d)
  expected <- predict(lm(y ~ x, d), se.fit = TRUE)$se.fit
  expect_close(predict(capped, se.fit = TRUE)$se.fit, expected, 1e-5)
  se <- function(unit) predict(basisreg(unit * y ~ phi_smooth(x), d), se.fit = TRUE)$se.fit / unit
  expect_close(se(1e150), se(1), 1e-5)
  expect_close(se(1e-150), se(1), 1e-5)
})

test_that("the band of a weak trend under serial noise covers it", {
  withr::local_seed(1)
  d <- data.frame(t = 1:200)
  truth <- sin(d$t / 35)
  covered <- replicate(40, {
    d$y <- truth + c(arima.sim(list(ar = 0.6), 200))
    band <- predict(basisreg(y ~ phi_smooth(t), d, correlation = ~t), interval = "confidence")
    mean(band[, "lwr"] < truth & truth < band[, "upr"])
  })
  expect_gt(mean(covered), 0.9)
})

test_that("the priors at other widths are in the units of the term's own", {
  d <- weak_curve(1, 100, 1)
  for (model in c(y ~ phi_gp(x), y ~ phi_gauss(x))) {
    for (lambda in c(1e-3, 10)) {
      best <- basisreg(model, d, lambda = lambda)$model$best[[1]]
      modes <- term_modes(best, 1)
      leading <- sapply(width_priors(modes, best, 1), diag)[which.max(modes$e), ]
      expect_lt(min(abs(log(leading))), 1)
    }
  }
})

test_that("groups of like curves share the doubt about a process's settings evenly", {
  withr::local_seed(1)
  d <- expand.grid(t = 1:6, id = gl(36, 1))
  d$arm <- gl(3, 72)
  d$y <- rnorm(36)[d$id] * sin(d$t / 2) + rnorm(36)[d$id] + rnorm(216, 0, 0.2)
  fit <- basisreg(y ~ 0 + arm + phi_gp(t, by = id), d)
  expect_false(is.null(fit$model$best[[1]]$dual))
  se <- unname(sqrt(diag(vcov(fit))))
  expect_equal(se, rep(mean(se), 3), tolerance = 0.02)
})

test_that("a variance that was integrated out adds about one degree of freedom", {
  withr::local_seed(1)
  d <- data.frame(g = gl(8, 30))
  d$x <- rnorm(8)[d$g] + rnorm(240, 0, 0.002)
  d$y <- rbinom(240, 1, plogis(rnorm(8, -1, 1.5)[d$g]))
  expect_lt(chosen_df(basisreg(y ~ x + phi_random(g), d, family = binomial)$model, 1), 1.5)
})
