# The Gaussian log likelihood of some residuals, at the best multiple of a covariance.
profiled_likelihood <- function(residual, v) {
  n <- length(residual)
  -(n * (1 + log(2 * pi * sum(residual * solve(v, residual)) / n)) + c(determinant(v)$modulus)) / 2
}

test_that("logLik() integrates the effects out, and holds curves at their estimates", {
  d <- subset(as.data.frame(ChickWeight), Time %% 4 == 0)
  z <- cbind(1, d$Time)
  for (curve in expression(Time, phi_smooth(Time), phi_gp(Time, kernel = "matern32"))) {
    fit <- basisreg(eval(bquote(weight ~ Diet + .(curve) + (Time | Chick))), d)
    v <- diag(nrow(d)) +
      z %*% VarCorr(fit)$Chick %*% t(z) * outer(d$Chick, d$Chick, "==") / sigma(fit)^2
    expect_close(logLik(fit), profiled_likelihood(d$weight - predict(fit, re.form = NA), v), 1e-6)
    size <- attr(logLik(fit), "df") - 4 - 3 - 1
    expect_true(if (is.symbol(curve)) size == 1 else size > 2 && size < 7)
  }
})

test_that("it compares mixed models as lme4 does", {
  skip_if_not_installed("lme4")
  model <- Reaction ~ Days + (Days | Subject)
  fit <- basisreg(model, lme4::sleepstudy)
  peer <- lme4::lmer(model, lme4::sleepstudy)
  expect_close(logLik(fit, REML = TRUE), logLik(peer), 1e-7)
  expect_lt(max(abs(c(AIC(fit), BIC(fit)) - c(1763.94, 1783.10))), 0.1)
  model <- r2 ~ Anger + (1 | id) + (1 | item)
  d <- subset(lme4::VerbAgg, as.integer(id) <= 60)
  fit <- basisreg(model, d, family = binomial)
  expect_lt(abs(AIC(fit) - AIC(lme4::glmer(model, d, binomial))), 0.1)
})

test_that("drop1() gives a mixed model the AIC of its refits", {
  d <- transform(MASS::epil, time = period)
  fit <- basisreg(
    y ~ trt + phi_smooth(lbase) + (1 | subject), d, family = "negbin",
    correlation = ~ time | subject
  )
  refits <- list(
    fit, update(fit, . ~ . - trt), update(fit, . ~ . - phi_smooth(lbase)),
    update(fit, . ~ . - (1 | subject)), update(fit, correlation = NULL)
  )
  expect_close(drop1(fit)$AIC, vapply(refits, AIC, 0), 1e-6)
})
