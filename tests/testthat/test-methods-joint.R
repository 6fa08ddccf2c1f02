d <- joint_data()
calls <- list(
  list(rating ~ phi_smooth(x) + f + (1 | g), family = "ordinal"),
  list(class ~ phi_smooth(x) + f + (1 | g), family = "multinomial"),
  list(count ~ phi_smooth(x) + f + (1 | g), family = "negbin", zero = ~ phi_smooth(z) + f),
  list(cbind(wins, 10 - wins) ~ phi_smooth(x) + f + (1 | g), family = "betabinomial")
)
fits <- lapply(calls, function(call) do.call(basisreg, c(call, list(data = d))))

test_that("chunks give the fit of all rows", {
  for (k in seq_along(calls)) {
    chunked <- do.call(basisreg_chunks, c(calls[[k]], list(chunks = split(d, d$rating))))
    expect_close(predict(chunked, d), predict(fits[[k]], d), 1e-3)
    expect_close(logLik(chunked), logLik(fits[[k]]), 1e-4)
  }
})

test_that("chunks that are read again give it too", {
  d <- joint_data(5000)
  for (call in calls[2:3]) {
    call[[1]] <- update(call[[1]], . ~ phi_smooth(x) + z)
    whole <- do.call(basisreg, c(call, list(data = d)))
    chunked <- do.call(basisreg_chunks, c(call, list(chunks = split(d, d$class))))
    expect_close(predict(chunked, d), predict(whole, d), 0.01)
    expect_close(test_terms(chunked)$statistic, test_terms(whole)$statistic, 0.02)
  }
})

test_that("tables, comparisons and plots serve every family", {
  for (fit in fits) {
    tests <- test_terms(fit)
    expect_lt(tests$p.value[tests$term == "phi_smooth(x)"], 1e-4)
    smaller <- update(fit, . ~ . - phi_smooth(x))
    expect_close(anova(smaller, fit)[["Pr(>Chi)"]][[2]], tests$p.value[[2]])
    expect_lt(AIC(fit), AIC(smaller))
    expect_lt(diff(compare_fits(smaller, fit, folds = 3)$nlpd), 0)
    expect_close(glance(fit)$deviance, deviance(fit))
    expect_close(augment(fit)$.resid, residuals(fit))
    expect_close(residuals(fit, "quantile", newdata = d), residuals(fit, "quantile"))
    expect_identical(predict(unserialize(serialize(fit, NULL)), d), predict(fit, d))
    for (type in c("fit", "residuals")) expect_silent(ggplot2::ggplot_build(autoplot(fit, type)))
    expect_refused(hatvalues(fit), "leverage")
  }
})

test_that("one input is drawn as the chance of each class", {
  fit <- basisreg(rating ~ phi_smooth(x), d, family = "ordinal")
  layers <- ggplot2::ggplot_build(autoplot(fit))$data
  curves <- Filter(function(layer) !is.null(layer$linetype) && is.null(layer$ymin), layers)[[1]]
  expect_close(c(tapply(curves$y, curves$x, sum)), rep(1, length(unique(curves$x))))
})

test_that("emmeans and marginaleffects give the predictions and their errors", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("marginaleffects")
  rlang::local_bindings("%||%" = rlang::`%||%`, .env = globalenv())
  new <- data.frame(z = 1, f = "2")
  for (fit in list(
    basisreg(rating ~ z + f, d, family = "ordinal"),
    basisreg(class ~ z + f, d, family = "multinomial"),
    basisreg(count ~ z + f, d, family = "negbin", zero = ~z)
  )) {
    expected <- unlist(predict(fit, new, se.fit = TRUE)[1:2])
    grid <- summary(emmeans::ref_grid(fit, at = as.list(new), mode = "prob"))
    expect_close(c(grid$prediction, grid$SE), expected, 1e-5)
    found <- marginaleffects::predictions(fit, new)
    expect_close(c(found$estimate, found$std.error), expected, 1e-3)
  }
})

test_that("a reference gives ratios", {
  fit <- basisreg(event ~ phi_smooth(x) + f, d, family = binomial)
  new <- data.frame(x = c(0.3, 0.8), f = "1")
  odds <- term_effects(fit, "x", new, reference = 0.3, exponentiate = TRUE)
  contrast <- c(-1, 1) %*% predict(fit, new, type = "matrix")
  expect_close(odds$estimate, exp(c(0, contrast %*% coef(fit))))
  expect_close(odds$std.error, sqrt(c(0, contrast %*% vcov(fit) %*% t(contrast))), 1e-6)
  expect_close(term_effects(fit, "f", reference = "1")$estimate, c(0, coef(fit)[2:3]))
  expect_refused(term_effects(fit, "x", reference = 1:2), "one value")
})

test_that("a new row has a z score, and a quantile has the limits of a normal one", {
  fit <- basisreg(dist ~ speed, cars)
  new <- data.frame(speed = c(10, 20, NA), dist = c(30, NA, 1))
  z <- (new$dist - predict(fit, new)) / sigma(fit)
  expect_equal(residuals(fit, "quantile", newdata = new), z)
  y <- d$z
  found <- predict(
    basisreg(y ~ 1), data.frame(1), type = "quantile", p = 0.9, interval = "confidence"
  )
  exact <- mean(y) + sd(y) * suppressWarnings(qt(c(0.025, 0.975), 399, qnorm(0.9) * 20)) / 20
  expect_close(c(found$lwr, found$upr), exact, 0.01)

  mixed <- basisreg(z ~ (1 | g), transform(d, z = z + as.integer(g) / 5))
  total <- sqrt(sum(as.data.frame(VarCorr(mixed))$vcov))
  found <- residuals(mixed, "quantile", newdata = data.frame(g = "new", z = 5))
  expect_close(found, (5 - fixef(mixed)) / total)
})

test_that("plain columns far from 0 lose no digits in any predictor", {
  d$year <- 2000 + round(10 * d$x)
  for (call in calls[1:3]) {
    found <- lapply(c(~ year + I(year^2), ~ poly(year, 2)), function(terms) {
      call[[1]] <- update(call[[1]], call("~", quote(.), terms[[2]]))
      if (!is.null(call$zero)) call$zero <- terms
      unlist(predict(expect_silent(do.call(basisreg, c(call, list(data = d)))), se.fit = TRUE)[1:2])
    })
    expect_close(found[[1]], found[[2]], 1e-5)
  }
})

test_that("a fit with a hidden series can be cross-validated", {
  d$t <- seq_len(nrow(d))
  plain <- basisreg(rating ~ z, d, family = "ordinal")
  found <- compare_fits(plain, update(plain, correlation = ~t), folds = 2)
  expect_close(found$nlpd[[2]], found$nlpd[[1]], 0.02)
})
