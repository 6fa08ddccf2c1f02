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

binary_groups <- function() {
  d <- transform(family_data(400), id = gl(80, 5))
  d$yes <- as.integer(d$v + 2 * sin(1:80)[d$id] + qlogis(d$z) > 1)
  d
}

# Laplace's approximation for random intercepts, from each row's log density in its predictor.
laplace_loss <- function(density, eta, id, sd) {
  joint <- function(u) c(rowsum(density(eta + u[id]), id)) + dnorm(u, 0, sd, log = TRUE)
  u <- double(nlevels(id))
  for (step in 1:25) {
    bend <- (2 * joint(u) - joint(u + 1e-3) - joint(u - 1e-3)) / 1e-6
    u <- u + pmax(pmin((joint(u + 1e-3) - joint(u - 1e-3)) / 2e-3 / bend, 1), -1)
  }
  sum(log(bend) / 2 - joint(u))
}

test_that("at a given variance, the fit is the maximum of Laplace's likelihood", {
  d <- binary_groups()
  for (family in list(binomial(), binomial("probit"))) {
    # A second group, of no variance, rules out quadrature.
    fit <- basisreg(yes ~ v + (1 | id) + (1 | g), d, lambda = c(0.25, 1e9), family = family)
    density <- function(eta) log(family$linkinv(eta * (2 * d$yes - 1)))
    loss <- function(beta) laplace_loss(density, beta[[1]] + beta[[2]] * d$v, d$id, 2)
    best <- optim(c(0, 1), loss, method = "BFGS", control = list(ndeps = c(0.01, 0.01)))$par
    expect_close(coef(fit)[1:2], best, if (family$link == "logit") 2e-4 else 0.02)
  }
})

# The same integral by the trapezoidal rule, for a coefficient of the `slope` in each level.
exact_loss <- function(density, eta, id, sd, slope = 1) {
  u <- seq(-8, 8, by = 0.05)
  each <- exp(rowsum(vapply(u, function(u) density(eta + sd * u * slope), eta), id))
  -sum(log(each %*% (0.05 * dnorm(u))))
}

test_that("with one effect, it is the maximum of the likelihood itself, which logLik() gives", {
  d <- binary_groups()
  for (family in list(binomial(), binomial("probit"))) {
    density <- function(eta) log(family$linkinv(eta * (2 * d$yes - 1)))
    for (slope in list(1, d$x)) {
      model <- if (length(slope) == 1) yes ~ v + (1 | id) else yes ~ v + (0 + x | id)
      fit <- basisreg(model, d, lambda = 0.25, family = family)
      loss <- function(beta) exact_loss(density, beta[[1]] + beta[[2]] * d$v, d$id, 2, slope)
      best <- optim(c(0, 1), loss, method = "BFGS", hessian = TRUE)
      expect_close(coef(fit)[1:2], best$par, 1e-3)
      expect_close(logLik(fit), -best$value, 1e-4)
      expect_close(sqrt(diag(vcov(fit))[1:2]), sqrt(diag(solve(best$hessian))), 0.02)
    }
  }
  tall <- d[rep(1:400, 11), ]
  tall$id <- rep(1:880, each = 5)
  expect_close(
    coef(basisreg_chunks(yes ~ v + phi_random(id), split(tall, tall$g), family = binomial)),
    coef(basisreg(yes ~ v + phi_random(id), tall, family = binomial)), 1e-6
  )
})

test_that("integrating goes with every term, and changes nothing without random ones", {
  d <- binary_groups()[1:200, ]
  slope <- function(...) coef(expect_silent(basisreg(..., data = d, family = binomial)))[["v"]]
  plain <- slope(yes ~ v + x + phi_random(id))
  expect_gt(plain / slope(yes ~ v + x + phi_random(id), integrate = FALSE), 1.1)
  for (model in c(
    yes ~ v + phi_smooth(x, shape = "convex") + phi_random(id),
    yes ~ v + phi_gp(x, kernel = "matern32", width = 1) + phi_random(id)
  )) {
    expect_close(slope(model), plain, 0.03)
  }
  expect_close(slope(yes ~ v + x + phi_random(id), select = "bayes"), plain, 0.01)
  model <- yes ~ phi_smooth(x) + v
  expect_identical(slope(model), slope(model, integrate = FALSE))
})

test_that("small groups of gamma responses have the estimates of glmmTMB", {
  withr::local_seed(1)
  d <- data.frame(g = gl(600, 3), x = rnorm(1800), z = runif(1800))
  mean <- exp(1 + d$x / 2 + rnorm(600)[d$g])
  d$y <- rgamma(1800, 1, 1 / mean)
  fit <- basisreg(y ~ x + phi_random(g), d, family = Gamma("log"))
  expect_close(coef(fit)[1:2], c(1.0867, 0.6117), 0.005)
  # Its variances with REML = TRUE, which are Laplace's.
  fit <- update(fit, . ~ . + phi_random(z > 0.5), lambda = c(NA, 1e9))
  expect_close(c(setting(fit, "sd")[[1]], summary(fit)$dispersion), c(1.10695, 0.98577), 1e-4)
})

test_that("quadrature estimates a variance and a shape together", {
  withr::local_seed(1)
  d <- data.frame(g = gl(300, 3))
  d$y <- rgamma(900, 1, exp(rnorm(300))[d$g])
  fit <- basisreg(y ~ (1 | g), d, family = Gamma("log"))
  loss <- function(par) {
    density <- function(eta) dgamma(d$y, 1 / par[[3]], exp(-eta) / par[[3]], log = TRUE)
    exact_loss(density, rep(par[[1]], 900), d$g, par[[2]])
  }
  ours <- c(coef(fit)[[1]], setting(fit, "sd"), summary(fit)$dispersion)
  best <- nlminb(ours, loss)
  expect_close(ours, best$par, 0.005)
  expect_close(logLik(fit), -loss(ours), 1e-5)
})

test_that("binary studies have the estimates and the standard errors of glmer(nAGQ = 25)", {
  model <- y ~ trt + week + (1 | ID)
  table <- coef(summary(expect_silent(basisreg(model, MASS::bacteria, family = binomial))))[1:4, ]
  errors <- c(0.6287, 0.6573, 0.6674, 0.0514)
  expect_lt(max(abs(table[, 1] - c(3.1656, -1.3246, -0.8049, -0.1455)) / errors), 0.3)
  expect_lt(max(abs(table[, 2] / errors - 1)), 0.15)
})

test_that("groups of one row, groups of zeros and variances at a bound fit without a warning", {
  withr::local_seed(3)
  d <- data.frame(g = rep(1:24, c(rep(1, 8), rep(6, 16))), x = rnorm(104))
  d$y <- rpois(104, exp(d$x / 2 + rnorm(24)[d$g])) * (d$g %% 3 > 0)
  d$flat <- d$x + rep(c(-1, 1), 52)
  d$tied <- d$flat + sin(d$g) * (1 + d$x)
  fits <- expect_silent(list(
    basisreg(y ~ x + (1 | g), d, family = poisson), basisreg(y > 0 ~ (1 | g), d, family = binomial),
    basisreg(y ~ x + (x | g), d, family = "negbin"), basisreg(flat ~ x + (1 | g), d),
    basisreg(tied ~ x + (x | g), d)
  ))
  expect_identical(setting(fits[[4]], "sd"), 0)
  expect_close(setting(fits[[5]], "cor"), 1, 1e-4)
  for (fit in fits) {
    table <- expect_silent(tidy(fit, conf.int = TRUE, effects = c("fixed", "ran_pars", "ran_vals")))
    band <- predict(fit, data.frame(x = 1, g = c(3, 99)), interval = "prediction")
    expect_true(all(is.finite(c(table$estimate, table$conf.low, table$conf.high, AIC(fit), band))))
    expect_false(any(is.nan(table$std.error)))
  }
})

test_that("integrating converges where few rows meet a large variance", {
  withr::local_seed(1)
  d <- data.frame(g = gl(40, 3), x = rnorm(120))
  d$y <- rbinom(120, 1, plogis(d$x - 1 + rnorm(40, 0, 2)[d$g]))
  expect_silent(basisreg(y ~ x + phi_random(g), d, family = binomial, lambda = 0.005))
})

test_that("counts can have an effect for each row, and binary rows cannot", {
  d <- transform(family_data(), row = 1:300)
  fit <- expect_silent(basisreg(spread ~ truth + phi_random(row), d, family = poisson))
  expect_close(setting(fit, "sd"), sqrt(log(1.5)), 0.2)
  expect_warning(
    basisreg(yes ~ phi_random(row), d, family = binomial), class = "basisreg_warning_levels"
  )
})
