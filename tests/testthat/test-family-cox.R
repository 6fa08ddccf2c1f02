skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.
strata <- survival::strata

expect_coxph <- function(fit, peer) {
  expect_same_fit(
    fit, list(estimate = coef(peer), error = sqrt(diag(vcov(peer))), value = logLik(peer)), 1e-5
  )
  testthat::expect_equal(summary(fit)$concordance, peer$concordance[["concordance"]])
}

test_that("with no penalty the fit is coxph()'s, with ties, periods, strata, weights and offsets", {
  d <- transform(survival::cgd, w = 1 + seq_along(id) %% 3 / 2, tstop = tstop + 1 - tstop %% 2)
  model <- Surv(tstart, tstop, status) ~ treat * sex + offset(age / 50) + strata(hos.cat, steroids)
  fit <- basisreg(model, d, w)
  peer <- survival::coxph(model, d, w, robust = FALSE)
  expect_coxph(fit, peer)
  expect_close(residuals(fit), residuals(peer), 1e-6)
  expect_close(coef(update(fit, weights = w * (id > 5))), coef(update(fit, subset = id > 5)))
})

test_that("survival curves and their limits are survfit()'s", {
  model <- Surv(time, status) ~ age + ph.ecog + strata(sex)
  fit <- basisreg(model, survival::lung)
  peer <- survival::coxph(model, survival::lung, model = TRUE)
  new <- data.frame(age = 60, ph.ecog = 1, sex = 2)
  curve <- summary(survival::survfit(peer, new, conf.type = "log-log"), c(200, 400))
  found <- predict(fit, new, type = "survival", times = c(200, 400), interval = "confidence")
  expect_close(unlist(found), c(curve$surv, curve$std.err, curve$lower, curve$upper), 1e-6)
  expect_close(residuals(fit, "deviance"), residuals(peer, "deviance"), 1e-6)
  link <- predict(fit, type = "link", se.fit = TRUE)
  expected <- predict(peer, reference = "sample", se.fit = TRUE)
  expect_close(c(link$fit, link$se.fit), c(expected$fit, expected$se.fit), 1e-5)
  expect_close(predict(fit), exp(link$fit))
})

test_that("strata serve matched sets", {
  model <- Surv(rep(1, 248), case) ~ spontaneous + induced + strata(stratum)
  expect_coxph(basisreg(model, infert), survival::coxph(model, infert))
})

test_that("curves and frailties minimise the penalised partial likelihood", {
  d <- joint_data(1500)
  d$time <- d$time + d$x * (d$z > 0)
  fit <- basisreg(
    Surv(time, event) ~ phi_smooth(x) + phi_smooth(z) + (1 | g), d, lambda = c(0.1, 1, 4),
    integrate = FALSE
  )
  best <- fit$model$best[[1]]
  x <- design_matrix(best$terms, training_rows(fit))
  peer <- survival::coxph(Surv(d$time, d$event) ~ x, init = best$coefficients, iter.max = 0)
  detail <- survival::coxph.detail(peer)
  expect_lt(max(abs(colSums(detail$score) - best$penalty * best$coefficients)), 1e-3)
  precision <- rowSums(detail$imat, dims = 2) + diag(best$penalty)
  expect_close(tcrossprod(dense_posterior(best)$root), solve(precision), 1e-5)
})

test_that("the chosen variance of a frailty minimises Laplace's approximation", {
  fit <- basisreg(Surv(tstart, tstop, status) ~ treat + (1 | id), survival::cgd, integrate = FALSE)
  scores <- vapply(fit$model$lambda[[1]] * c(0.9, 1, 1.1), function(lambda) {
    criteria(update(fit, lambda = lambda))[["reml"]]
  }, 0)
  expect_identical(which.min(scores), 2L)
})

test_that("a width is chosen, and the band holds the curve", {
  d <- joint_data(1000)
  band <- term_effects(basisreg(Surv(time, event) ~ phi_gauss(x) + z + (1 | g), d), "x", d)
  truth <- sin(6 * d$x) - mean(sin(6 * d$x))
  expect_gt(mean(band$conf.low < truth & band$conf.high > truth), 0.8)
  expect_lt(mean(band$std.error), 0.15)
})

test_that("times that cannot be fitted are named", {
  d <- data.frame(start = c(0, 2, 1), stop = 1:3, event = 1, x = c(1, 3, 2))
  expect_refused(suppressWarnings(basisreg(Surv(start, stop, event) ~ x, d)), "Row 2")
  expect_refused(basisreg(Surv(stop, 0 * event) ~ x, d), "no events")
  expect_refused(basisreg(Surv(stop, event, type = "left") ~ x, d), "on the right")
  expect_refused(basisreg(Surv(stop, event) ~ survival::cluster(x), d), "phi_random")
  expect_refused(basisreg_chunks(Surv(stop, event) ~ x, list(d)), "all rows")
  expect_refused(simulate(basisreg(Surv(stop, event) ~ x, d)), "survival")
  expect_warning(basisreg(Surv(time, status) ~ sex + strata(sex), survival::lung), "collinear")
})
