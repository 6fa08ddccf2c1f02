gappy_series <- function() {
  withr::local_seed(1)
  d <- data.frame(t = rep(1:40, 3), g = gl(3, 40, labels = c("a", "b", "c")), x = runif(120))
  d$u <- c(replicate(3, arima.sim(list(ar = 0.7), 40))) / 2
  d$y <- sin(5 * d$x) + d$u + c(-1, 0, 1)[d$g]
  d$n <- rpois(120, exp(1 + d$x + d$u))
  d$w <- runif(120, 0.5, 2)
  d[sample(which(!d$t %in% 11:14)), ]
}

new_times <- data.frame(
  t = c(41, 43, 12, 14, 0, 11.5, 41, 400), g = c("a", "a", "b", "b", "c", "c", "new", "a"),
  x = c(0.1, 0.5, 0.9, 0.3, 0.2, 0.6, 0.7, 0.4), w = c(1, 2), row.names = 1:8
)

setting_of <- function(fit, name) with(hyperparameters(fit), value[parameter == name])

series_kernel <- function(d, rho) rho^abs(outer(d$t, d$t, "-")) * outer(d$g, d$g, "==")

# Universal kriging of the last rows from the first, with a flat prior on the columns `x`.
krige_rest <- function(covariance, x, y) {
  known <- seq_along(y)
  border <- cbind(t(x[known, ]), 0 * diag(ncol(x)))
  system <- rbind(cbind(covariance[known, known], x[known, ]), border)
  targets <- rbind(covariance[known, -known], t(x[-known, ]))
  weights <- solve(system, targets)
  list(
    mean = c(y %*% weights[known, ]),
    variance = unname(diag(covariance)[-known] - colSums(weights * targets))
  )
}

test_that("serial noise is forecast as by kriging, beside any terms and weights", {
  d <- gappy_series()
  both <- rbind(d[names(new_times)], new_times)
  process <- dense_kernel(cbind(both$x), cbind(both$x), 0.3, "exponential")
  cases <- list(
    list(y ~ x, NULL, 0), list(y ~ x + (1 | g), 2, outer(both$g, both$g, "==") / 2),
    list(y ~ x + phi_gp(x, width = 0.3, kernel = "exponential"), 2, process / 2)
  )
  for (case in cases) {
    fit <- basisreg(case[[1]], d, weights = w, lambda = case[[2]], correlation = ~ t | g)
    noise <- series_kernel(both, setting_of(fit, "rho")) / sqrt(both$w %o% both$w)
    expected <- krige_rest(noise + case[[3]], cbind(1, both$x), d$y)
    found <- predict(
      fit, new_times, interval = "prediction", level = 0.2, weights = new_times$w, carry_over = TRUE
    )
    expect_equal(unname(found[, "fit"]), expected$mean, tolerance = 1e-7)
    # So central a quantile of t is within 1% of the normal one.
    half <- qnorm(0.6) * sigma(fit) * sqrt(expected$variance)
    expect_lt(max(abs((found[, "upr"] - found[, "fit"]) / half - 1)), 0.02)
  }
  expect_equal(predict(fit, carry_over = TRUE), d$y, ignore_attr = TRUE)
  expect_warning(predict(fit, new_times, carry_over = TRUE), class = "basisreg_warning_weights")
})

test_that("a hidden series is forecast as by kriging its working problem", {
  d <- gappy_series()
  fit <- basisreg(n ~ x, d, family = poisson, correlation = ~ t | g, integrate = FALSE)
  both <- rbind(d[names(new_times)], new_times)
  mu <- fitted(fit)
  covariance <- setting_of(fit, "sd")^2 * series_kernel(both, setting_of(fit, "rho")) +
    diag(c(1 / mu, double(8)))
  expected <- krige_rest(covariance, cbind(1, both$x), log(mu) + (d$n - mu) / mu)
  found <- predict(fit, new_times, type = "link", se.fit = TRUE, carry_over = TRUE)
  expect_equal(unname(found$fit), expected$mean, tolerance = 1e-5)
  expect_equal(unname(found$se.fit), sqrt(expected$variance), tolerance = 1e-4)
  expect_equal(predict(fit, carry_over = TRUE), mu)

  far <- new_times[7:8, ]
  for (fit in list(fit, basisreg(n ~ x, d, family = poisson, zero = ~1, correlation = ~ t | g))) {
    expect_equal(predict(fit, d, carry_over = TRUE), fitted(fit))
    for (marginal in c(FALSE, TRUE)) {
      expect_equal(
        predict(fit, far, interval = "prediction", marginal = marginal, carry_over = TRUE),
        predict(fit, far, interval = "prediction", marginal = marginal)
      )
    }
  }
})

test_that("forecasts count time as the fit did", {
  y <- c(LakeHuron)[1:60]
  forecast <- function(time, correlation = ~time) {
    fit <- basisreg(y ~ 1, data.frame(y, time = time[1:60]), correlation = correlation)
    predict(fit, data.frame(time = time[61:63]), interval = "prediction", carry_over = TRUE)
  }
  expected <- forecast(1:63)
  months <- seq(as.Date("2001-02-01"), by = "month", length.out = 63)
  days <- seq(as.POSIXct("2021-01-27 12:00", "Europe/Paris"), by = "DSTday", length.out = 63)
  for (time in list(months, months - 1, days, 1990 + 1:63 / 12)) {
    expect_equal(forecast(time), expected)
  }
  expect_equal(forecast(exp(1:63 / 9), ~ log(time)), expected)
  expect_equal(forecast(63:1, ~1), expected)
  early <- forecast(c(months[1:60], months[[60]] + c(15, NA), months[[61]]))
  expect_lt(diff(early[1, 2:3]), diff(expected[1, 2:3]))
  expect_true(all(is.na(early[2, ])))
  expect_equal(early[3, ], expected[1, ])
})

test_that("with no time, new rows follow the last of their group", {
  d <- data.frame(y = c(LakeHuron)[1:50], g = rep(c("a", "b"), c(30, 20)), t = c(1:30, 1:20))
  new <- data.frame(g = c("b", "a", "b", "c"), t = c(21, 31, 22, 1))
  expect_equal(
    predict(basisreg(y ~ 1, d, correlation = ~ 1 | g), new, carry_over = TRUE),
    predict(basisreg(y ~ 1, d, correlation = ~ t | g), new, carry_over = TRUE)
  )
})

test_that("a series that the fit found is forecast too", {
  withr::local_seed(2)
  d <- data.frame(t = 1:200, y = c(arima.sim(list(ar = 0.7), 200)))
  new <- data.frame(t = 201:202)
  expect_equal(
    predict(basisreg(y ~ phi_smooth(t), d), new, carry_over = TRUE),
    predict(basisreg(y ~ phi_smooth(t), d, correlation = ~t), new, carry_over = TRUE)
  )
})

test_that("carry_over is refused where it has no meaning", {
  d <- data.frame(t = 1:40, y = (-1)^(1:40) + sin((1:40)^2))
  fit <- basisreg(y ~ 1, d, correlation = ~t)
  carry <- function(fit, ...) predict(fit, ..., carry_over = TRUE)
  expect_error(carry(basisreg(y ~ t, d)), "correlation", class = "basisreg_error_argument")
  expect_error(carry(fit, type = "terms"), class = "basisreg_error_argument")
  expect_error(carry(fit, data.frame(x = 1)), "lacks `t`", class = "basisreg_error_variable")
  expect_error(carry(fit, data.frame(t = 40.5)), "negative", class = "basisreg_error_value")
  expect_length(carry(fit, d[0, ]), 0)
})
