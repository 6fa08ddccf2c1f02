test_that("random effects agree with glmer()", {
  skip_if_not_installed("lme4")
  model <- cbind(incidence, size - incidence) ~ period + phi_random(herd)
  written <- cbind(incidence, size - incidence) ~ period + (1 | herd)
  for (integrate in c(FALSE, TRUE)) {
    fit <- expect_silent(basisreg(model, lme4::cbpp, family = binomial, integrate = integrate))
    peer <- lme4::glmer(written, lme4::cbpp, binomial, nAGQ = as.integer(integrate))
    table <- coef(summary(peer))
    expect_lt(max(abs(coef(fit)[1:4] - table[, 1]) / table[, 2]), 0.1)
    expect_close(coef(summary(fit))[1:4, 2], table[, 2], 0.03)
    expect_close(setting(fit, "sd"), lme4::getME(peer, "theta"), 0.07)
  }
})

test_that("at a given variance, integrating gives the maximum of Laplace's likelihood", {
  skip_if_not_installed("lme4")
  d <- transform(family_data(400), id = gl(80, 5))
  d$yes <- as.integer(d$v + 2 * sin(1:80)[d$id] + qlogis(d$z) > 1)
  for (link in c("logit", "probit")) {
    fit <- basisreg(
      yes ~ v + phi_random(id), d, lambda = 0.25, family = binomial(link), integrate = TRUE
    )
    control <- lme4::glmerControl(tolPwrss = 1e-13)
    deviance <- lme4::glmer(yes ~ v + (1 | id), d, binomial(link), control, devFunOnly = TRUE)
    best <- nlminb(c(0, 1), function(beta) deviance(c(2, beta)))$par
    expect_close(coef(fit)[1:2], best, if (link == "logit") 1e-4 else 0.02)
  }
  plain <- basisreg(yes ~ v + phi_random(id), d, family = binomial)
  expect_match(summary(plain)$notes, "integrate = TRUE")
  whole <- update(plain, integrate = TRUE)
  expect_null(summary(whole)$notes)
  tall <- d[rep(1:400, 11), ]
  tall$id <- rep(1:880, each = 5)
  expect_close(
    coef(basisreg_chunks(formula(plain), split(tall, tall$g), family = binomial, integrate = TRUE)),
    coef(update(whole, data = tall)), 1e-6
  )
  expect_refused(basisreg(yes ~ v, d, family = binomial, integrate = TRUE), "phi_random")
})

test_that("counts can have an effect for each row, and binary rows cannot", {
  d <- transform(family_data(), row = 1:300)
  fit <- expect_silent(basisreg(spread ~ truth + phi_random(row), d, family = poisson))
  expect_close(setting(fit, "sd"), sqrt(log(1.5)), 0.2)
  expect_warning(
    basisreg(yes ~ phi_random(row), d, family = binomial), class = "basisreg_warning_levels"
  )
})
