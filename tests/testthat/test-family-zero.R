test_that("mixtures and hurdles maximise their likelihoods", {
  d <- joint_data()
  y <- d$count
  for (hurdle in c(FALSE, TRUE)) {
    parts <- function(b) {
      mu <- exp(b[[1]] + b[[2]] * d$x)
      extra <- plogis(b[[3]] + b[[4]] * d$z)
      share <- (1 - extra) / (1 - hurdle * dnbinom(0, exp(b[[5]]), mu = mu))
      own <- share * dnbinom(y, exp(b[[5]]), mu = mu)
      list(chance = ifelse(y > 0, own, extra + own * !hurdle), mean = share * mu, extra = extra)
    }
    peer <- by_optim(function(b) sum(log(parts(b)$chance)), c(1.5, -1, -1, 1, 0))
    fit <- basisreg(count ~ x, d, family = "negbin", zero = ~z, hurdle = hurdle)
    expect_same_fit(fit, peer)
    expect_close(fitted(fit), parts(peer$estimate)$mean, 1e-4)
    expect_close(predict(fit, type = "zero"), parts(peer$estimate)$extra, 1e-4)
    draws <- as.matrix(simulate(fit, 100, seed = 1))
    expect_close(mean(draws), mean(fitted(fit)), 0.03)
    expect_close(mean(draws == 0), mean(y == 0), 0.05)
  }
})

test_that("a positive response has two parts that are glm()'s", {
  d <- joint_data()
  fit <- basisreg(amount ~ x, d, family = Gamma("log"), zero = ~z)
  above <- glm(amount ~ x, Gamma("log"), d, subset = amount > 0, epsilon = 1e-13)
  zeros <- glm(amount == 0 ~ z, binomial, d)
  expect_close(coef(fit), c(coef(above), coef(zeros)), 1e-5)
  expect_close(predict(fit, d), predict(above, d, "response") * (1 - fitted(zeros)), 1e-5)
  limits <- predict(fit, d, interval = "prediction", level = 0.8)
  expect_close(mean(d$amount <= limits[, "upr"]), 0.9, 0.05)
})

test_that("the beta-binomial maximises its likelihood, and weights count its rows", {
  d <- joint_data()
  peer <- by_optim(start = c(0, 0, 1), function(b) {
    a <- exp(b[[3]]) * plogis(outer(b[[1]] + b[[2]] * d$z, c(1, -1)))
    sum(lchoose(10, d$wins) + lbeta(a[, 1] + d$wins, a[, 2] + 10 - d$wins) - lbeta(a[, 1], a[, 2]))
  })
  model <- cbind(wins, 10 - wins) ~ z
  expect_same_fit(basisreg(model, d, family = "betabinomial"), peer)
  expect_same_fit(basisreg(wins / 10 ~ z, d, rep(10, 400), family = "betabinomial"), peer)
  twice <- basisreg(model, d, rep(2, 400), family = "betabinomial", zero = ~1, hurdle = TRUE)
  expect_close(
    coef(summary(twice))[, 1:2],
    coef(summary(update(twice, data = rbind(d, d), weights = NULL)))[, 1:2], 1e-5
  )
})

test_that("both parts take curves and groups, and their residuals are normal", {
  d <- joint_data(1500)
  fit <- expect_silent(
    basisreg(count ~ phi_smooth(x) + z + (1 | g), d, family = "negbin", zero = ~ phi_smooth(z))
  )
  band <- predict(fit, d, type = "zero", interval = "confidence")
  expect_gt(mean(band[, "lwr"] < plogis(d$z - 1) & band[, "upr"] > plogis(d$z - 1)), 0.9)
  expect_gt(ks.test(residuals(fit, "quantile"), "pnorm")$p.value, 0.05)
  expect_lt(max(test_terms(fit)$p.value), 1e-6)
})

test_that("a level that needs no extra zeros stays finite beside a curve", {
  d <- transform(joint_data(), count = ifelse(f == 1, count + 1, count))
  fit <- expect_silent(basisreg(count ~ phi_smooth(x) + f, d, family = "negbin", zero = ~f))
  expect_lt(max(abs(fixef(fit))), 10)
})

test_that("zeros that are lacking, or that the family lacks, are noted", {
  d <- joint_data()
  expect_warning(fit <- basisreg(count + 1 ~ x, d, family = "negbin", zero = ~z), "no zeros")
  expect_close(coef(fit), coef(basisreg(count + 1 ~ x, d, family = "negbin")))
  expect_match(
    suppressWarnings(summary(basisreg(count ~ x, d, family = poisson)))$notes[[2]], "zeros"
  )
  expect_refused(basisreg(count ~ x, d, zero = ~1), "needs a `family`")
  expect_refused(basisreg(count ~ x, d, family = poisson, hurdle = TRUE), "needs `zero`")
  expect_refused(basisreg(count ~ x, d, family = "negbin", zero = ~1, sigma = ~z), "no `zero`")
  expect_refused(basisreg(event ~ x, d, family = "betabinomial"), "one trial")
})
