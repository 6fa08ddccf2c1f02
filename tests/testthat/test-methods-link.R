test_that("confidence intervals are made on the link scale", {
  d <- family_data()
  for (family in list(Gamma("log"), Gamma())) {
    fit <- basisreg(size ~ phi_smooth(x), d, family = family)
    link <- predict(fit, d[1:9, ], type = "link", interval = "confidence")
    limits <- family$linkinv(link)
    if (family$link == "inverse") limits[, 2:3] <- limits[, 3:2]
    expect_equal(predict(fit, d[1:9, ], interval = "confidence"), limits)
    expect_equal(
      unname(predict(fit, data.frame(x = NA), interval = "prediction")), matrix(NA_real_, 1, 3)
    )
    expect_equal(dim(predict(fit, d[0, ], interval = "prediction")), c(0, 3))
  }
  line <- basisreg(size ~ v, d, family = Gamma)
  pole <- -coef(line)[[1]] / coef(line)[[2]]
  expect_equal(predict(line, list(v = 0.99 * pole), interval = "confidence")[[3]], Inf)
  expect_warning(predict(line, list(v = 2 * pole)), class = "basisreg_warning_range")
  expect_refused(predict(fit, type = "link", interval = "prediction"), "response")
})

test_that("quantiles are those of new responses, with the curve's uncertainty", {
  d <- transform(family_data(), id = rep(1:30, 10))
  new <- data.frame(x = c(0.2, 0.8), id = c(1, 99))
  p <- c(0.03, 0.5, 0.9)
  withr::local_seed(1)
  for (case in every_family[-4]) {
    fit <- overdispersed(basisreg(
      with_response(y ~ x + phi_random(id), case[[1]]), d, family = case[[2]], lambda = 3
    ))
    family <- link_family(fit$noise)
    # Quantiles are about the posterior's mode, and draws about its mean.
    eta <- sample_curves(fit, new, 2e4, type = "link")
    means <- family$linkinv(c(eta - rowMeans(eta) + predict(fit, new, type = "link")))
    draws <- matrix(family$draw(means, rep(5, 4e4), fit$noise$dispersion), 2)
    found <- predict(fit, new, type = "quantile", p = p, weights = 5)
    for (j in seq_along(p)) {
      expect_lte(max(rowMeans(draws < found[, j] - 1e-9)), p[[j]] + 0.012)
      expect_gte(min(rowMeans(draws <= found[, j] + 1e-9)), p[[j]] - 0.012)
    }
    band <- predict(fit, new, interval = "prediction", level = 0.8, weights = 5)
    expect_equal(band[, "upr"], found[, 3])
  }
  many <- overdispersed(basisreg(count ~ 1, d[rep(1:300, 20), ], family = poisson))
  expect_equal(c(predict(many, d[1, ], type = "quantile", p = p)), qpois(p, mean(d$count)))
})

test_that("a quasi family has no distribution to ask", {
  fit <- basisreg(count ~ phi_smooth(x), family_data(), family = quasipoisson)
  expect_refused(predict(fit, interval = "prediction"), "quasipoisson")
  expect_refused(simulate(fit), "quasipoisson")
  expect_true(is.na(AIC(fit)) && is.na(compare_fits(fit, folds = 2)$nlpd))
})

test_that("quantile residuals are normal under the right family, and use no random numbers", {
  d <- family_data(2000)
  withr::local_seed(1)
  seed <- .Random.seed
  for (case in every_family[-4]) {
    model <- with_response(y ~ phi_smooth(truth), case[[1]])
    fit <- overdispersed(basisreg(model, d, family = case[[2]]))
    if (identical(case[[1]], quote(count))) fit <- update(fit, . ~ . + offset(log(time)))
    found <- residuals(fit, "quantile")
    expect_gt(suppressWarnings(ks.test(found, "pnorm"))$p.value, 0.01)
    expect_lt(max(abs(acf(found, 5, plot = FALSE)$acf[-1])), 0.08)
    expect_true("Quantile residual" %in% plot_text(autoplot(fit, "residuals")))
  }
  expect_identical(.Random.seed, seed)
})

test_that("simulations have the form of the response", {
  d <- family_data()
  for (case in every_family[1:3]) {
    model <- with_response(y ~ x + g, case[[1]])
    found <- simulate(overdispersed(basisreg(model, d, family = case[[2]])), 2, seed = 1)
    expected <- simulate(tight_glm(model, case[[2]], d), 2, seed = 1)
    expect_equal(lapply(found, unname), lapply(expected, unname))
  }
})

test_that("the tables of a fit with no phi term are glm()'s", {
  skip_if_not_installed("MASS")
  d <- family_data()
  for (case in every_family[1:5]) {
    model <- with_response(y ~ g * v + x + offset(z / 4), case[[1]])
    fit <- overdispersed(basisreg(model, d, family = case[[2]]))
    peer <- tight_glm(model, case[[2]], d)
    test <- if (case[[2]]$family %in% c("binomial", "poisson")) "Chisq" else "F"
    same <- function(a, b) expect_equal(as.matrix(a), as.matrix(b), tolerance = 1e-5)
    same(anova(fit), anova(peer, test = test))
    same(drop1(fit, test = test), drop1(peer, test = test))
    same(
      anova(overdispersed(update(fit, . ~ x + offset(z / 4))), fit),
      anova(update(peer, . ~ x + offset(z / 4)), peer, test = test)
    )
    same(confint(fit, 2:3), suppressMessages(confint(peer, 2:3)))
  }
})

test_that("a penalised fit has one test of each term in all its tables", {
  d <- family_data(600)
  for (case in every_family) {
    fit <- overdispersed(basisreg(
      with_response(y ~ g + phi_smooth(x) + phi_smooth(w), case[[1]]), d, family = case[[2]]
    ))
    p <- test_terms(fit)$p.value
    expect_true(p[[2]] < 0.01 && p[[3]] > 0.01)
    expect_equal(rev(anova(fit))[[1]], p)
    expect_equal(rev(drop1(fit))[[1]][-1], p)
    against <- function(smaller) rev(anova(overdispersed(update(fit, smaller)), fit))[[1]][[2]]
    expect_equal(against(. ~ . - phi_smooth(w)), p[[3]])
    expect_lt(against(. ~ g + w), 0.05)
  }
  counts <- overdispersed(basisreg(count ~ x + z, d, family = poisson))
  expect_refused(anova(basisreg(count ~ x, d), counts), "noise")
})

test_that("with a known variance, tests are chi-squared", {
  d <- family_data()
  fit <- basisreg(yes ~ g + phi_smooth(x), d, family = binomial, lambda = 1)
  beta <- coef(fit)[2:3]
  wald <- sum(beta * solve(vcov(fit)[2:3, 2:3], beta))
  expect_close(test_terms(fit)$p.value[[1]], pchisq(wald, 2, lower.tail = FALSE))
  line <- basisreg(yes ~ phi_linear(v), d, family = binomial, lambda = 1e-9)
  expect_close(test_terms(line)$statistic, coef(summary(line))[2, 3]^2, 1e-4)
})

test_that("a few extreme counts do not make useless terms significant", {
  withr::local_seed(1)
  d <- data.frame(time = 1:3000, z = runif(3000))
  d$y <- rpois(3000, 110 + 15 * sin(d$time / 40))
  d$y[1500:1503] <- c(230, 410, 290, 230)
  fit <- overdispersed(basisreg(y ~ phi_smooth(time) + phi_smooth(z), d, family = poisson))
  fresh <- test_terms(fit)
  # No test may read the sum of squares that the last step of the fit left.
  fit$model$best[[1]]$rss <- fit$model$best[[1]]$rss - 30
  expect_equal(test_terms(fit), fresh)
  expect_gt(fresh$p.value[[2]], 0.05)
})

test_that("a summary points to the family that the response calls for", {
  d <- family_data()
  notes <- function(...) toString(summary(overdispersed(basisreg(..., data = d)))$notes)
  expect_match(notes(yes ~ x), "family = binomial")
  expect_match(notes(cbind(hits, trials - hits) ~ x, family = binomial), "quasibinomial")
  expect_output(print(summary(basisreg(cbind(hits, trials - hits) ~ x, d))), "family = binomial")
  expect_match(notes(spread ~ phi_smooth(truth), family = poisson), "overdispersed.*negbin")
  expect_identical(notes(count ~ truth + offset(log(time)), family = poisson), "")
  expect_identical(notes(yes ~ x, family = binomial), "")
  expect_output(
    print(summary(basisreg(outcome ~ x, d, family = binomial))),
    "P\\(outcome = yes\\).*Deviance explained"
  )
})

test_that("models of counts are compared by the chances that they gave", {
  d <- family_data()
  fits <- lapply(list(poisson = poisson, negbin = "negbin"), function(family) {
    overdispersed(basisreg(spread ~ truth, d, family = family))
  })
  folds <- rep(1:2, 150)
  table <- compare_fits(!!!fits, folds = folds)
  means <- double(300)
  for (k in 1:2) {
    means[folds == k] <- predict(
      glm(spread ~ truth, poisson, d[folds != k, ]), d[folds == k, ], type = "response"
    )
  }
  expect_close(table$rmse[[1]], rms(d$spread - means), 1e-6)
  expect_close(table$nlpd[[1]], -mean(dpois(d$spread, means, log = TRUE)), 0.02)
  expect_true(table$nlpd[[2]] < table$nlpd[[1]] && table$coverage[[2]] > 0.94)
})

test_that("plots of one input are on the response's scale", {
  d <- family_data()
  fit <- basisreg(outcome ~ phi_smooth(x), d, family = binomial)
  plot <- autoplot(fit)
  curve <- drawn(plot, "GeomLine")
  band <- predict(fit, curve["x"], interval = "confidence")
  expect_close(c(curve$y, drawn(plot, "GeomRibbon")$ymax), band[, c("fit", "upr")])
  expect_setequal(drawn(plot, "GeomPoint")$y, 0:1)
  model <- count ~ phi_smooth(x) + offset(log(time))
  rates <- autoplot(overdispersed(basisreg(model, d, family = poisson)))
  expect_close(drawn(rates, "GeomPoint")$y, d$count / d$time)
  for (y in c("yes", "outcome")) {
    layer <- geom_basisreg(
      ggplot2::aes(group = 1), formula = y ~ phi_smooth(x), method.args = list(family = binomial)
    )
    found <- drawn(ggplot2::ggplot(d, ggplot2::aes(x, .data[[y]])) + layer, "GeomSmooth")
    expect_close(found$y - (y == "outcome"), predict(fit, found["x"]))
  }
  for (case in every_family) {
    fit <- overdispersed(basisreg(
      with_response(y ~ phi_smooth(x) + phi_linear(v, z), case[[1]]), d, family = case[[2]]
    ))
    expect_match(toString(plot_text(autoplot(fit))), "logi?t? scale")
    for (type in c("coefficients", "tuning")) expect_gt(length(plot_text(autoplot(fit, type))), 5)
  }
})

test_that("weights beside successes and failures count rows, and leave the trials alone", {
  d <- family_data(100)
  model <- cbind(hits, trials - hits) ~ x
  once <- basisreg(model, d, family = binomial)
  weighted <- overdispersed(basisreg(model, d, weights = rep(5, 100), family = binomial))
  expect_close(residuals(weighted, "quantile"), residuals(once, "quantile"), 1e-6)
  upper <- c(predict(weighted, type = "quantile", p = 0.9)) * d$trials
  expect_gt(mean(round(upper) == qbinom(0.9, d$trials, fitted(once))), 0.95)
  scores <- compare_fits(once, weighted, folds = 2)
  expect_equal(scores$nlpd[[2]], scores$nlpd[[1]], tolerance = 0.02)
})

test_that("each of a family's responses has the intervals of its own dispersion", {
  withr::local_seed(1)
  d <- data.frame(x = runif(150))
  d <- transform(d, even = rpois(150, exp(1 + sin(4 * x))), wild = rnbinom(150, 1, mu = 9))
  errors <- function(model) {
    predict(suppressWarnings(basisreg(model, d, family = poisson)), d, se.fit = TRUE)$wild$se.fit
  }
  first <- errors(cbind(wild, even) ~ phi_smooth(x))
  expect_close(errors(cbind(even, wild) ~ phi_smooth(x)), first, 1e-3)
})
