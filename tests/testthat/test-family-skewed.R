skewed_rows <- function(n, seed = 1) {
  withr::local_seed(seed)
  d <- data.frame(x = runif(n), w = 0.5 + runif(n), g = gl(2, 1, n))
  skew <- 1.6 * d$x - 0.6
  d$median <- sin(4 * d$x)
  d$noise <- exp(d$x - 1.5) * (sinh((asinh(rnorm(n)) + skew) / 0.8) - sinh(skew / 0.8))
  transform(d, y = median + noise)
}

curved <- function(d, ...) {
  basisreg(
    y ~ phi_smooth(x), d, noise = "skewed", sigma = ~ phi_smooth(x), skew = ~ phi_smooth(x), ...
  )
}

test_that("plain formulas maximise the likelihood, but for the leverage of their rows", {
  d <- transform(skewed_rows(4000), y = 2 * x + noise / sqrt(w))
  fit <- expect_silent(basisreg(y ~ x, d, w, noise = "skewed", sigma = ~x, skew = ~x))
  loss <- function(par) {
    line <- function(j) par[[j]] + par[[j + 1]] * d$x
    sigma <- exp(line(3)) / sqrt(d$w)
    u <- (d$y - line(1)) / sigma + sinh(line(5) / par[[7]])
    a <- par[[7]] * asinh(u) - line(5)
    -sum(dnorm(sinh(a), log = TRUE) + log(par[[7]] * cosh(a) / sigma / sqrt(1 + u^2)))
  }
  ends <- data.frame(x = 0:1)
  line <- function(values) c(values[[1]], diff(values))
  found <- c(
    coef(fit), line(log(predict(fit, ends, type = "sigma"))),
    line(predict(fit, ends, type = "skew")), setting(fit, "tail")
  )
  best <- optim(found, loss, method = "BFGS", hessian = TRUE)
  errors <- sqrt(diag(solve(best$hessian)))
  expect_lt(max(abs(found - best$par) / errors), 0.1)
  expect_close(-logLik(fit), loss(found))
  expect_equal(attr(logLik(fit), "df"), 7)
  expect_close(sqrt(diag(vcov(fit))), errors[1:2], 0.15)
})

test_that("centiles follow a shape that changes, and never cross", {
  fit <- expect_silent(curved(skewed_rows(5000, 2)))
  new <- skewed_rows(40000, 3)
  p <- c(0.03, 0.5, 0.97)
  below <- new$y < predict(fit, new, type = "quantile", p = p)
  expect_lt(max(abs(colMeans(below) - p) / c(0.01, 0.02, 0.01)), 1)
  expect_lt(max(abs(rowsum(below[, -2] + 0, new$x > 0.5) / 20000 - rep(p[-2], each = 2))), 0.01)
  far <- data.frame(x = seq(-2, 3, by = 0.05))
  quantiles <- predict(fit, far, type = "quantile", p = 1:99 / 100)
  expect_true(all(diff(t(quantiles)) > 0))
  expect_equal(quantiles[, 50], predict(fit, far))
  expect_equal(
    unname(predict(fit, far, interval = "prediction", level = 0.9)[, -1]),
    unname(quantiles[, c(5, 95)])
  )
  expect_gt(ks.test(residuals(fit, "quantile"), "pnorm")$p.value, 0.05)
  draws <- as.matrix(simulate(fit, 20, seed = 1))
  expect_close(mean(draws < predict(fit, type = "quantile", p = 0.9)[, 1]), 0.9, 0.005)
})

test_that("a constant skew is listed, and the mirrored data give the mirrored fit", {
  d <- transform(skewed_rows(600), y = median + exp(noise))
  fit <- expect_silent(basisreg(y ~ phi_smooth(x), d, noise = "skewed"))
  mirrored <- basisreg(-1000 * y ~ phi_smooth(x), d, noise = "skewed")
  expect_gt(setting(fit, "skew"), 0.1)
  expect_close(setting(mirrored, "skew"), -setting(fit, "skew"), 1e-6)
  expect_close(
    predict(mirrored, type = "quantile", p = 0.1),
    -1000 * predict(fit, type = "quantile", p = 0.9), 1e-6
  )
  scores <- compare_fits(fit, update(fit, noise = "gaussian"), folds = 3)
  expect_lt(scores$nlpd[[1]], scores$nlpd[[2]])
  expect_lt(test_terms(fit)$p.value, 1e-10)
})

test_that("skewed noise works with every term, and on a constant", {
  d <- skewed_rows(200)
  for (model in every_term) {
    fit <- expect_silent(basisreg(model, d, noise = "skewed", sigma = ~x, skew = ~x))
    expect_true(all(is.finite(predict(fit, d, interval = "prediction"))))
  }
  expect_close(fitted(expect_silent(curved(transform(d, y = 2)))), rep(2, 200))
})

test_that("autoplot() draws a centile chart, one for each level", {
  d <- skewed_rows(500)
  fit <- curved(d)
  lines <- drawn(autoplot(fit, p = c(0.1, 0.9)), "GeomLine")
  expected <- predict(fit, data.frame(x = unique(lines$x)), type = "quantile", p = c(0.1, 0.9))
  expect_close(lines$y, expected)
  expect_true(all(c("3%", "50%", "97%") %in% plot_text(autoplot(fit))))
  expect_true(all(c("g: 1", "g: 2") %in% plot_text(autoplot(update(fit, . ~ . + g, data = d)))))
  expect_match(toString(plot_text(autoplot(fit, "tuning"))), "skew: phi_smooth")
  expect_refused(autoplot(basisreg(y ~ phi_smooth(x) + w, d), p = 0.5), "one numeric input")
})

test_that("acceleration solves a linear iteration in as many rounds as it has unknowns", {
  map <- matrix(c(0.8, 0.1, 0, 0.05, 0.6, 0.1, 0, 0.2, 0.3), 3)
  memory <- list(input = c(0, 0, 0))
  for (round in 1:5) memory <- accelerate(memory, c(map %*% memory$input) + 1:3)
  expect_close(memory$input, solve(diag(3) - map, 1:3))
})
