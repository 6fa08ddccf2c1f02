subject_rows <- function() {
  withr::local_seed(1)
  d <- data.frame(id = rep(1:15, each = 8), x = 10 * runif(120))
  heights <- rnorm(15)
  slopes <- 0.1 * (heights + rnorm(15))
  d$y <- heights[d$id] + slopes[d$id] * d$x + rnorm(15)[d$id] * sin(d$x / 2) + rnorm(120, 0, 0.2)
  d
}

# The prior covariance of one subject's curve between some inputs, from a fit's own columns at them.
# The settings are the sds of the height, the slope and the bend, and the correlation of the first.
curve_covariance <- function(fit, x, settings) {
  columns <- predict(fit, data.frame(id = 1, x = x), type = "matrix")
  columns <- columns[, endsWith(colnames(columns), ")1") & grepl("by =", colnames(columns))]
  prior <- diag(settings[pmin(seq_len(ncol(columns)), 3)]^2)
  prior[1, 2] <- prior[2, 1] <- prod(settings[-3])
  columns %*% prior %*% t(columns)
}

test_that("random curves have the variances of greatest restricted likelihood", {
  d <- subject_rows()
  fit <- expect_no_warning(basisreg(y ~ x + phi_smooth(x, by = id, random = TRUE), d))
  columns <- model.matrix(fit)[d$id == 1, ]
  expect_close(columns[, 3:4], cbind(1, d$x[d$id == 1] - mean(d$x)))
  h <- cbind(1, d$x)
  reml <- function(settings, sigma) {
    inverse <- solve(
      curve_covariance(fit, d$x, settings) * outer(d$id, d$id, "==") + diag(sigma^2, 120)
    )
    trend <- solve(t(h) %*% inverse %*% h)
    residual <- d$y - h %*% trend %*% t(h) %*% inverse %*% d$y
    logs <- c(determinant(inverse)$modulus + determinant(trend)$modulus)
    (sum(residual * inverse %*% residual) - logs + 118 * log(2 * pi)) / 2
  }
  settings <- hyperparameters(fit)$value
  best <- reml(settings, sigma(fit))
  expect_close(-logLik(fit, REML = TRUE), best)
  for (step in asplit(rbind(diag(4), -diag(4)), 1)) {
    expect_gt(reml(settings * (1 + 0.02 * step), sigma(fit)), best)
  }

  new <- data.frame(id = 99, x = c(1, 5, 9))
  found <- predict(fit, new, se.fit = TRUE)
  typical <- predict(fit, new, re.form = NA, se.fit = TRUE)
  expect_close(found$fit, typical$fit)
  expect_close(found$se.fit^2 - typical$se.fit^2, diag(curve_covariance(fit, new$x, settings)))
})

test_that("random curves are reported as random effects, whatever the units and the ids", {
  d <- subject_rows()
  fit <- basisreg(y ~ phi_smooth(x) + phi_smooth(x, by = id, random = TRUE), d)
  expect_named(ranef(fit)$id, c("height", "x", "bend"))
  expect_identical(
    tidy(fit, effects = "ran_pars")$term,
    c("sd__height", "sd__x", "sd__bend", "cor__height.x", "sd__Observation")
  )
  expect_named(fixef(fit), "(Intercept)")
  expect_lt(test_terms(fit)$p.value[[2]], 1e-10)
  other <- update(fit, data = transform(d, id = letters[id], x = 1e6 + 100 * x))
  expect_close(fitted(other), fitted(fit), 1e-4)
  expect_close(setting(other, "sd") * c(1, 100, 1), setting(fit, "sd"), 1e-4)
})

test_that("the band of a new subject widens beyond the data by what its bends allow", {
  fit <- basisreg(y ~ phi_smooth(x, by = id, random = TRUE), subject_rows())
  new <- data.frame(id = 99, x = 12)
  added <- predict(fit, new, se.fit = TRUE)$se.fit^2 - vcov(fit)[[1, 1]]
  within <- c(curve_covariance(fit, c(12, 5), hyperparameters(fit)$value))[[1]]
  expect_gt(added, within)
  expect_lt(added, 1.5 * within)
})

test_that("random curves may be cycles and surfaces, under a family", {
  d <- transform(subject_rows(), z = cos(1:120))
  formula <- y > 0 ~ phi_smooth(x, period = 12, by = id, random = TRUE)
  cycle <- basisreg(formula, d, family = binomial)
  expect_identical(hyperparameters(cycle)$input, c("height", "bend"))
  surface <- basisreg(y ~ phi_smooth(x, z, by = id, random = TRUE), d[d$id <= 6, ])
  expect_named(ranef(surface)$id, c("height", "x", "z", "x:z", "bend"))
  expect_close(model.matrix(surface) %*% coef(surface), fitted(surface))
})

test_that("random curves need ids, and take no constraint", {
  d <- subject_rows()
  expect_refused(basisreg(y ~ phi_smooth(x, random = TRUE), d), "by = id")
  expect_refused(basisreg(y ~ phi_smooth(x, by = id, random = TRUE, max_df = 3), d), "max_df")
  expect_refused(basisreg(y ~ phi_smooth(x, by = id, random = TRUE), d[1:8, ]), "one level")
})
