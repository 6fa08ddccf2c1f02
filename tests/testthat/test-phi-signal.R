# Correlated readings at uneven positions, with a response of a weight function and of a surface.
signal_data <- function(n = 200, seed = 1) {
  withr::local_seed(seed)
  x <- matrix(rnorm(n * 10), n) + rnorm(n) / 2
  d <- data.frame(x = I(x), z = rnorm(n), g = gl(2, 1, n, c("a", "b")))
  d$mean <- c(x %*% true_weight(positions))
  d$y <- d$mean + rnorm(n, 0, 0.5)
  d$curved <- rowSums(true_surface(x, positions[col(x)])) + rnorm(n, 0, 0.3)
  d
}
positions <- (1:10)^2 / 100
true_weight <- function(at) sin(4 * at)
true_surface <- function(x, at) x^2 * exp(-3 * at) / 2

test_that("with no penalty the weights are lm()'s, and with a huge one they are a line", {
  d <- signal_data()
  at <- data.frame(at = positions)
  free <- basisreg(y ~ phi_signal(x, positions), d, lambda = 0)
  found <- term_effects(free, newdata = at)
  expect_close(as.matrix(found[c("estimate", "std.error")]), coef(summary(lm(y ~ x, d)))[-1, 1:2])
  stiff <- basisreg(y ~ phi_signal(x, positions), d, lambda = 1e9)
  line <- lm(y ~ I(x %*% cbind(1, positions)), d)
  expect_close(fitted(stiff), fitted(line), 1e-6)
  expect_close(term_effects(stiff, newdata = at, deriv = 1)$estimate, rep(coef(line)[3], 10), 1e-6)
  origin <- basisreg(y ~ phi_signal(x) - 1, d, lambda = 0)
  expect_close(fitted(origin), fitted(lm(y ~ x - 1, d)))
})

test_that("a weight function is that of mgcv, and adds up to the fit", {
  d <- signal_data()
  fit <- basisreg(y ~ phi_signal(x, at = positions), d)
  weights <- term_effects(fit, newdata = data.frame(at = positions))
  expect_named(weights, c("term", "at", "estimate", "std.error", "conf.low", "conf.high"))
  expect_lt(max(abs(weights$estimate - true_weight(positions)) / weights$std.error), 3)
  sums <- c(d$x %*% weights$estimate)
  expect_close(predict(fit, type = "terms")[, 1], sums - mean(sums))
  expect_close(term_effects(fit, newdata = d)$estimate, sums - mean(sums))
  expect_close(term_effects(fit, newdata = list(x = 2))$estimate, 2 * sum(weights$estimate))
  expect_lt(test_terms(fit)$p.value, 1e-10)
  expect_gt(test_terms(basisreg(z ~ phi_signal(x), d))$p.value, 0.05)
  skip_if_not_installed("mgcv")
  d$at <- matrix(positions, nrow(d), 10, byrow = TRUE)
  peer <- mgcv::gam(y ~ s(at, by = x), data = d, method = "REML")
  expect_lt(rms(fitted(fit) - fitted(peer)), 0.05)
  expect_close(fitted(basisreg(y ~ phi_signal(x, at), d)), fitted(fit))
})

test_that("a surface is found, and its readings add up to the term", {
  d <- signal_data(400)
  fit <- basisreg(curved ~ phi_signal(x, positions, nonlinear = TRUE), d)
  grid <- expand.grid(x = c(-1.5, 1, 2), at = positions)
  found <- term_effects(fit, newdata = grid, reference = 0)
  expect_lt(rms(found$estimate - true_surface(grid$x, grid$at)), 0.07)
  each <- term_effects(fit, newdata = data.frame(x = c(d$x), at = positions[col(d$x)]))
  sums <- rowSums(matrix(each$estimate, nrow(d)))
  expect_close(predict(fit, type = "terms")[, 1], sums - mean(sums))
  held <- term_effects(fit, newdata = data.frame(x = c(2, NA)), reference = 0)
  contrast <- c(1, -1) %*% predict(fit, list(x = matrix(c(2, 0), 2, 10)), type = "matrix")
  expect_close(held$estimate[[1]], sum(found$estimate[grid$x == 2]))
  expect_close(held$std.error[[1]], sqrt(c(contrast %*% vcov(fit) %*% t(contrast))))
  expect_true(is.na(held$estimate[[2]]))
  for (name in names(grid)) {
    at <- function(step) term_effects(fit, newdata = replace(grid, name, grid[[name]] + step))
    slopes <- term_effects(fit, newdata = grid, deriv = 1, along = name)$estimate
    expect_close(slopes, (at(1e-6)$estimate - at(-1e-6)$estimate) / 2e-6, 1e-4)
  }
  expect_identical(predict(unserialize(serialize(fit, NULL)), d), predict(fit, d))
  expect_warning(predict(fit, list(x = 1e4 * d$x)), "`x` is far beyond")
  expect_refused(term_effects(fit, newdata = data.frame(at = 1)), "lacks `x`")
  expect_close(range(drawn(autoplot(fit), "GeomContourFilled")$y), range(positions))
})

test_that("the form, order and units of the readings do not matter", {
  d <- signal_data(80)
  for (bent in c(FALSE, TRUE)) {
    fit <- function(data, at = positions) basisreg(y ~ phi_signal(x, at, bent), data)
    plain <- fitted(fit(d))
    moved <- list(y = d$y, x = 1e4 * (d$x[, 10:1] + 300))
    expect_close(fitted(fit(moved, rev(positions))), plain, 1e-4)
    expect_close(fitted(fit(d, 900 + 100 * positions)), plain, 1e-4)
    wide <- data.frame(y = d$y, unclass(d$x))
    expect_close(fitted(basisreg(y ~ phi_signal(., positions, bent), wide)), plain)
    holed <- rbind(d, d[1, ])
    holed$x[81, 3] <- NA
    expect_close(fitted(fit(holed)), plain)
    expect_identical(unname(is.na(predict(fit(d), holed))), 1:81 == 81)
  }
  skip_if_not_installed("tibble")
  expect_close(fitted(fit(tibble::tibble(y = d$y, x = unclass(d$x)))), plain)
})

test_that("scaled spectra, constant columns and a second term need no warning", {
  d <- signal_data()
  d$scaled <- round(t(scale(t(d$x))), 6)
  fit <- expect_silent(basisreg(y ~ phi_signal(scaled), d))
  expect_lt(max(term_effects(fit)$std.error), 100)
  expect_silent(basisreg(y ~ phi_signal(cbind(0, x)), d))
  expect_silent(basisreg(y ~ g + phi_signal(x) + phi_signal(x, by = g), d))
})

test_that("a narrow peak in the weights gets more knots", {
  withr::local_seed(1)
  x <- matrix(rnorm(400 * 150), 400)
  weights <- dnorm(1:150, 60, 1.5)
  fit <- basisreg(c(x %*% weights) + rnorm(400, 0, 0.01) ~ phi_signal(x))
  expect_lt(max(abs(term_effects(fit, newdata = list(at = 1:150))$estimate - weights)), 0.005)
})

test_that("by gives each level its weights, or multiplies the term", {
  d <- signal_data()
  at <- data.frame(at = positions)
  fit <- basisreg(y ~ g + phi_signal(x, positions, by = g), d, lambda = 0)
  peer <- coef(summary(lm(y ~ relevel(g, "b") * x, d)))[13:22, 1:2]
  found <- term_effects(fit, newdata = at, difference = c("a", "b"))
  expect_close(as.matrix(found[c("estimate", "std.error")]), peer)
  expect_close(
    term_effects(fit, newdata = cbind(at, g = "a"))$estimate, coef(lm(y ~ x, d[d$g == "a", ]))[-1]
  )
  expect_length(unique(drawn(autoplot(fit, terms = "x"), "GeomLine")$colour), 2)
  fit <- basisreg(y ~ phi_signal(x, positions, by = z), d, lambda = 0)
  expect_close(term_effects(fit, newdata = at)$estimate, coef(lm(y ~ x:z, d))[-1])
  d$y <- d$z * (5 + d$curved)
  expect_lt(sigma(basisreg(y ~ phi_signal(x, positions, TRUE, by = z), d)), 0.5)
})

test_that("a signal goes with families, classes and times", {
  d <- signal_data()
  weights <- function(formula, ...) {
    fit <- basisreg(formula, d, lambda = 0, ...)
    term_effects(fit, newdata = list(at = 1:10))$estimate
  }
  d$count <- round(exp(d$y / 3))
  d$class <- cut(d$y + 3 * d$z, 3, ordered_result = TRUE)
  expect_close(
    weights(count ~ phi_signal(x), family = poisson), coef(glm(count ~ x, poisson, d))[-1], 1e-6
  )
  skip_if_not_installed("MASS")
  peer <- MASS::polr(class ~ x, d, control = list(reltol = 1e-14))
  d$x <- d$x + 1e6
  expect_close(weights(class ~ phi_signal(x), family = "ordinal"), coef(peer), 1e-4)
  skip_if_not_installed("survival")
  d$time <- survival::Surv(exp(d$y + 3 * d$z), d$g == "a")
  expect_close(weights(time ~ phi_signal(x)), coef(survival::coxph(time ~ I(x - 1e6), d)), 1e-6)
})

test_that("a fit's plot is its weight function", {
  fit <- basisreg(y ~ phi_signal(x, positions), signal_data())
  effects <- term_effects(fit)
  expect_close(drawn(autoplot(fit), "GeomLine")$y, effects$estimate)
  expect_close(drawn(autoplot(effects), "GeomRibbon")$ymax, effects$conf.high)
  expect_close(range(drawn(autoplot(fit, "basis"), "GeomLine")$x), range(positions))
})

test_that("positions that do not suit the readings are refused", {
  d <- signal_data(20)
  expect_refused(basisreg(y ~ phi_signal(x, 1:3), d), "each of the 10 columns")
  expect_refused(basisreg(y ~ phi_signal(x, c(1:9, NA)), d), "`at` must be finite")
  expect_refused(basisreg(y ~ phi_signal(x, x), d), "same for every row")
  expect_refused(basisreg(y ~ phi_signal(z), d), "two positions")
  expect_refused(basisreg(y ~ phi_signal(x, nonlinaer = TRUE), d), "nonlinear")
})
