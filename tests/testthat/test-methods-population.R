epilepsy <- function(...) basisreg(y ~ lbase + (period | subject), MASS::epil, ...)

test_that("a new level and marginal = TRUE have the mean over the population", {
  new <- data.frame(lbase = 0.5, period = 3, subject = 99)
  binary <- basisreg(y > 3 ~ lbase + (period | subject), MASS::epil, family = binomial, lambda = 1)
  for (fit in list(epilepsy(family = "negbin"), binary)) {
    sd <- sqrt(sum(VarCorr(fit)$subject * c(1, 3) %o% c(1, 3)))
    eta <- predict(fit, new, type = "link")
    mean <- integrate(function(z) family(fit)$linkinv(eta + sd * z) * dnorm(z), -10, 10)$value
    expect_close(predict(fit, new), mean, 1e-6)
    expect_close(predict(fit, new[1:2], marginal = TRUE), mean, 1e-6)
    expect_close(predict(fit, new[1], re.form = NA), family(fit)$linkinv(eta))
    band <- predict(fit, new[1:2], marginal = TRUE, interval = "confidence")
    group <- predict(fit, new, interval = "confidence")
    expect_true(all(diff(c(group[[2]], band[c(2, 1, 3)], group[[3]])) > 0))
    expect_refused(predict(fit, new[1], marginal = TRUE), "period")
  }
})

test_that("the standard error of a marginal mean is that of the mean of the groups", {
  withr::local_seed(1)
  d <- data.frame(g = gl(400, 4))
  d$y <- rbinom(1600, 1, plogis(rnorm(400, -2, 2))[d$g])
  found <- predict(
    basisreg(y ~ (1 | g), d, family = binomial), d[1, , drop = FALSE], TRUE, marginal = TRUE
  )
  expect_close(found$fit, mean(d$y), 0.01)
  expect_close(found$se.fit / (sd(tapply(d$y, d$g, mean)) / 20), 1, 0.03)
})

test_that("prediction intervals for the population are those of a new level", {
  new <- data.frame(lbase = 0:1, period = c(1, 4), subject = 99)
  for (fit in list(epilepsy(), epilepsy(family = "negbin"))) {
    expect_close(
      predict(fit, new[1:2], exclude = "subject", interval = "prediction")[, -1],
      predict(fit, new, interval = "prediction")[, -1]
    )
    expect_close(
      predict(fit, new[1:2], re.form = NA, type = "quantile"), predict(fit, new, type = "quantile")
    )
  }
})

test_that("curves by a random group vary in a new level as they do in the known ones", {
  d <- transform(as.data.frame(ChickWeight), chick = factor(Chick, ordered = FALSE))
  d <- subset(d, Time %% 4 == 0 & Diet %in% 3:4)
  last <- subset(d, Time == 20)
  for (curve in expression(phi_smooth(Time, by = chick), phi_gp(Time, by = chick))) {
    fit <- basisreg(eval(bquote(weight ~ phi_smooth(Time) + (1 | chick) + .(curve))), d)
    new <- predict(fit, data.frame(Time = 20, chick = "new"), TRUE)
    expect_close(new$fit, predict(fit, data.frame(Time = 20), re.form = NA))
    expect_lt(abs(log(new$se.fit / sd(last$weight))), log(1.6))
    draws <- simulate(fit, 20, seed = 1)[d$Time == 20, ]
    expect_lt(abs(log(sd(unlist(draws)) / sd(last$weight))), log(1.6))
  }
})

test_that("simulate() draws new groups and a new series, unless it is told to keep them", {
  fit <- epilepsy()
  z <- cbind(1, 1:4)
  first <- function(...) t(simulate(fit, 4000, seed = 1, ...)[1:4, ])
  expect_close(cov(first()), z %*% VarCorr(fit)$subject %*% t(z) + diag(sigma(fit)^2, 4), 0.05)
  expect_close(cov(first(re.form = NULL)), diag(sigma(fit)^2, 4), 0.06)
  expect_close(colMeans(first(re.form = NULL)), fitted(fit)[1:4], 0.05)

  d <- data.frame(t = rep(1:98, 2), y = c(LakeHuron) + sin(1:196) / 3)
  fit <- basisreg(y ~ 1, d, correlation = ~t)
  draws <- t(simulate(fit, 2000, seed = 1)[c(10, 11, 108), ])
  expect_close(cov(draws)[1, -1], setting(fit, "sd")^2 * c(setting(fit, "rho"), 1), 0.08)
})
