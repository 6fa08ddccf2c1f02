split_plot <- function() {
  transform(as.data.frame(nlme::Oats)[-c(1, 5, 6, 20, 33:35), ], dose = factor(nitro))
}

six_groups <- function() {
  withr::local_seed(4)
  d <- data.frame(g = gl(6, 20), arm = rep(0:1, each = 20), x = 1:20 / 20)
  transform(d, y = arm + sin(5 * x) + rnorm(6, 0, 0.7)[g] + rnorm(120))
}

test_that("in a balanced design, every test and interval is that of the groups' means", {
  d <- six_groups()
  exact <- lm(y ~ arm, aggregate(y ~ g + arm, d, mean))
  p <- coef(summary(exact))[[2, 4]]
  fit <- basisreg(y ~ arm + (1 | g), d)
  expect_close(coef(summary(fit))[1:2, ], coef(summary(exact)), 1e-3)
  expect_close(confint(fit, 1:2), confint(exact), 1e-3)
  found <- c(
    test_terms(fit)$p.value[[1]], anova(fit)[[1, 5]], tidy(fit)$p.value[[2]],
    anova(update(fit, . ~ . - arm), fit)[[2, 6]]
  )
  expect_close(found, rep(p, 4), 2e-3)
  new <- data.frame(arm = 0:1)
  expect_close(
    predict(fit, new, interval = "confidence", re.form = NA),
    predict(exact, new, interval = "confidence"), 1e-3
  )
  expect_close(predict(fit, new, TRUE, re.form = NA)$df, c(4, 4), 2e-3)
  effect <- term_effects(fit, "arm", data.frame(arm = 1))
  expect_close((effect$conf.high - effect$estimate) / effect$std.error, qt(0.975, 4), 1e-3)
})

test_that("they hold beside every kind of curve, and in chunks", {
  d <- six_groups()
  for (model in c(
    y ~ arm + phi_smooth(x) + (1 | g), y ~ arm + phi_gauss(x) + (1 | g),
    y ~ arm + phi_gp(x, kernel = "matern32") + (1 | g),
    y ~ factor(arm) + phi_smooth(x, by = factor(arm)) + (1 | g)
  )) {
    expect_close(tidy(basisreg(model, d))$df[[2]], 4, 0.01)
  }
  chunks <- basisreg_chunks(y ~ arm + phi_smooth(x) + (1 | g), split(d, 1:3))
  expect_close(tidy(chunks)$df[[2]], 4, 0.01)
  both <- basisreg(cbind(y, y + x) ~ arm + (1 | g), d)
  expect_close(subset(tidy(both), term == "arm")$df, c(4, 4), 0.01)
})

test_that("unbalanced designs have the degrees of freedom and the F tests of lmerTest", {
  fit <- basisreg(yield ~ Variety + dose + (1 | Block / Variety), split_plot())
  df <- c(9.659, 10.306, 9.700, 44.575, 44.801, 46.039)
  expect_close(tidy(fit, effects = "fixed")$df / df, rep(1, 6), 2e-3)
  expect_close(test_terms(fit)$p.value[1:2] / c(0.378, 7.89e-12), c(1, 1), 5e-3)
  skip_if_not_installed("emmeans")
  contrast <- summary(pairs(emmeans::emmeans(fit, ~Variety)))
  expect_close(contrast$df[1:2], df[2:3], 2e-3)
})

test_that("under serial noise they are those of the dense REML score", {
  d <- data.frame(year = 1:98, feet = c(LakeHuron))
  x <- cbind(1, d$year)
  gls <- function(rho) {
    v <- rho^abs(outer(d$year, d$year, "-"))
    information <- crossprod(x, solve(v, x))
    residual <- d$feet - x %*% solve(information, crossprod(x, solve(v, d$feet)))
    squares <- sum(residual * solve(v, residual))
    score <- 96 * log(squares) + determinant(v)$modulus + log(det(information))
    c(score / 2, log(squares * solve(information)[[2, 2]]))
  }
  fit <- basisreg(feet ~ year, d, correlation = ~year)
  near <- vapply(setting(fit, "rho") + -1:1 * 1e-4, gls, double(2))
  df <- 2 / (2 / 96 + (diff(near[2, -2]) / 2)^2 / diff(near[1, ], differences = 2))
  expect_close(tidy(fit)$df[[2]], df, 0.01)
})

test_that("a variance at 0 is not taken as known", {
  d <- transform(six_groups(), y = sin(1:120 * 2.1))
  fit <- basisreg(y ~ arm + (1 | g), d)
  expect_identical(setting(fit, "sd"), 0)
  expect_close(tidy(fit)$df[[2]], 1 / (1 / 118 + (1 - 1 / pi) / 2 / 4), 0.01)
})

test_that("a useless curve is seldom found in a short series with strong correlation", {
  withr::local_seed(1)
  p <- replicate(60, {
    d <- data.frame(t = 1:50, y = c(arima.sim(list(ar = 0.9), 50)))
    test_terms(basisreg(y ~ phi_smooth(t), d, correlation = ~t))$p.value
  })
  expect_lte(sum(p < 0.05), 5)
  d <- data.frame(t = 1:50, y = sin(1:50 / 8) + rnorm(50, 0, 0.1))
  expect_lt(test_terms(basisreg(y ~ phi_smooth(t), d, correlation = ~t))$p.value, 1e-3)
})
