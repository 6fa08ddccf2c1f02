test_that("scores are those of refits that tune again in each fold", {
  d <- noisy_curve(60)
  folds <- rep_len(1:3, 60)
  made_inside <- function(data) basisreg(y ~ phi_gauss(x) + v, data)
  table <- compare_fits(curve = made_inside(d), local = localreg(y ~ x, d), folds = folds)
  expect_equal(table$model, c("curve", "local"))
  refits <- list(made_inside, function(data) localreg(y ~ x, data))
  for (k in 1:2) {
    scored <- do.call(rbind, lapply(1:3, function(fold) {
      at <- predict(refits[[k]](d[folds != fold, ]), d[folds == fold, ], TRUE, "prediction")
      y <- d$y[folds == fold]
      scale <- sqrt(at$se.fit^2 + at$residual.scale^2)
      error <- y - at$fit[, "fit"]
      cbind(error^2, -log(dt(error / scale, at$df) / scale), y > at$fit[, 2] & y < at$fit[, 3])
    }))
    expect_close(c(table$rmse[[k]]^2, table$nlpd[[k]], table$coverage[[k]]), colMeans(scored))
  }
  expect_refused(compare_fits(a = made_inside(d), b = made_inside(d[-1, ])), "other rows")
})

test_that("varying noise predicts the motorcycle data as well as mgcv's gaulss", {
  skip_if_not_installed("MASS")
  fit <- basisreg(accel ~ phi_gauss(times), MASS::mcycle, sigma = ~ phi_gauss(times))
  table <- compare_fits(fit, folds = rep_len(1:10, 133))
  expect_lte(table$nlpd, 4.34)
  expect_gte(table$coverage, 0.92)
})

test_that("a Cox model is scored by the cross-validated partial likelihood", {
  skip_if_not_installed("survival")
  d <- joint_data(120)
  folds <- rep_len(1:3, nrow(d))
  formula <- survival::Surv(time, event) ~ x + z
  parts <- vapply(1:3, function(k) {
    fitted <- survival::coxph(formula, d[folds != k, ])
    survival::coxph(formula, d, init = coef(fitted), iter.max = 0)$loglik[[2]] - fitted$loglik[[2]]
  }, 0)
  expect_close(compare_fits(basisreg(formula, d), folds = folds)$nlpd, -sum(parts) / nrow(d), 1e-6)
})
