# On simulated data: how often 95% intervals cover what they claim to, and how much is fitted to an
# input that has no effect.

source("bench/common.R")

#' The share of values inside their intervals
#' @param values (numeric) The values.
#' @param band (matrix) From `predict()`, with the limits in its last two columns.
covered <- function(values, band) mean(values >= band[, 2] & values <= band[, 3])

#' The coverage of both bands of a fit, and its error, at new rows
#' @param fit (`basisreg` or `gam`) A fit.
#' @param new (data frame) Rows with `y` and `truth`.
judge <- function(fit, new) {
  at <- suppressWarnings(predict(fit, new, se.fit = TRUE), "basisreg_warning_extrapolation")
  scale <- at$residual.scale %||% sqrt(fit$sig2)
  quantile <- qt(0.975, at$df %||% fit$df.residual)
  band <- function(se) c(at$fit) + c(se) %o% c(0, -quantile, quantile)
  c(
    confidence = covered(new$truth, band(at$se.fit)),
    prediction = covered(new$y, band(sqrt(at$se.fit^2 + scale^2))), rmse = rms(at$fit - new$truth)
  )
}

#' Judge the default fit, the average over settings and gam, on 500 data sets
#' @param truth (function) The true curve.
#' @param sd (number) The standard deviation of the noise.
#' @param n (number) The number of rows.
calibrate <- function(truth, sd, n) {
  set.seed(n)
  scores <- replicate(500, {
    d <- draw_rows(n, 1, truth, sd)
    new <- draw_rows(200, 1, truth, sd)
    new$truth <- truth(new)
    fits <- list(
      reml = basisreg(y ~ phi_gauss(x1), d),
      bayes = basisreg(y ~ phi_gauss(x1), d, select = "bayes"),
      gam = mgcv::gam(y ~ s(x1, k = 20), data = d, method = "REML")
    )
    vapply(fits, judge, double(3), new)
  })
  means <- t(rowMeans(scores, dims = 2))
  data.frame(rows = n, model = rownames(means), means)
}

curves <- list(
  lecture = list(truth = truths$lecture, sd = 0.03),
  wave = list(truth = function(d) sinpi(4 * d$x1), sd = 0.3),
  peak = list(truth = function(d) d$x1 + 2 * exp(-((d$x1 - 0.5) / 0.1)^2), sd = 0.3),
  step = list(truth = function(d) plogis(20 * (d$x1 - 0.5)), sd = 0.1)
)

run_parts(list(
  curves = function() {
    tabulate_by(curves, function(curve) {
      do.call(rbind, lapply(c(50, 500), calibrate, truth = curve$truth, sd = curve$sd))
    })
  },
  noise_input = function() {
    tabulate_by(curves, function(curve) {
      set.seed(1)
      edf <- replicate(200, {
        d <- draw_rows(150, 2, curve$truth, curve$sd)
        summary(basisreg(y ~ phi_gauss(x1) + phi_gauss(x2), d))$terms$edf[[2]]
      })
      c(mean_edf = mean(edf), greatest_edf = max(edf))
    })
  },
  wide = function() {
    set.seed(1)
    tabulate_by(c(independent = 0, correlated = 0.3), function(loading) {
      rowMeans(replicate(100, {
        x <- matrix(rnorm(1600), 160) %*% matrix(rnorm(2e4, 0, loading), 10) + rnorm(160 * 2000)
        y <- c(x %*% rnorm(2000, 0, 0.03)) + rnorm(160)
        vapply(c(reml = "reml", loo = "loo"), function(select) {
          fit <- basisreg(y ~ phi_linear(x), list(x = x[1:60, ], y = y[1:60]), select = select)
          covered(y[-(1:60)], predict(fit, list(x = x[-(1:60), ]), interval = "prediction"))
        }, 0)
      }))
    })
  }
))
