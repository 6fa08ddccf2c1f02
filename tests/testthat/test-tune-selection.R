sparse_rows <- function(n = 80, p = 300, effects = c(2, -2, 1.5)) {
  withr::local_seed(1)
  x <- normal_matrix(n, p)
  eta <- c(x[, seq_along(effects), drop = FALSE] %*% effects)
  list(x = x, eta = eta, y = eta + rnorm(n), z = runif(n), g = gl(8, 1, n))
}

inclusion <- function(fit) c(stats::na.omit(tidy(fit)$inclusion))

test_that("a few effects among many inputs are found, and fitted about as lm() fits them alone", {
  d <- sparse_rows()
  fit <- expect_no_warning(basisreg(y ~ phi_linear(x, prior = "sparse"), d))
  expect_identical(which(inclusion(fit) > 0.5), 1:3)
  oracle <- coef(summary(lm(y ~ x[, 1:3], d)))[-1, ]
  table <- tidy(fit)[2:4, ]
  expect_lt(max(abs(table$estimate - oracle[, 1]) / oracle[, 2]), 0.5)
  expect_close(table$std.error, oracle[, 2], 0.2)
  expect_close(cbind(1, d$x) %*% coef(fit), fitted(fit))
  expect_close(residuals(fit), d$y - fitted(fit))
  expect_lt(test_terms(fit)$p.value, 0.05)
  expect_identical(levels(autoplot(fit, "coefficients")$layers[[2]]$data$input)[[20]], "x2")
})

test_that("with orthogonal inputs, propagation gives the exact posterior under its mixture", {
  withr::local_seed(1)
  z <- 3 * qr.Q(qr(normal_matrix(60, 40)))
  y <- c(z[, 1:4] %*% c(4, -3, 2, 1)) + rnorm(60)
  problem <- list(
    y = y, df = 60, norms = rep(1, 40), weight = 9, variance = 1,
    columns = function(own) z[, own], times = function(b) c(z %*% b), cross = function(v) c(v %*% z)
  )
  sites <- ridge_sites(problem, 0.5, 1)
  found <- propagate(problem, sites, solve_sites(problem, sites), 10)
  estimates <- c(y %*% z) / 9
  expect_close(found$cavity$estimate, estimates)
  grid <- found$sites$grid
  densities <- outer(grid, estimates, function(v, b) dnorm(b, 0, sqrt(v + 1 / 9)))
  chances <- found$sites$weights * densities
  exact <- estimates * colSums(chances * grid / (grid + 1 / 9)) / colSums(chances)
  expect_close(dense_ridge(z, y, 1 / found$ridge)$coef, exact)
})

test_that("among near copies, the fit is the average of the rounds, and solves its own equations", {
  d <- sparse_rows(60, 40, c(1, -1))
  withr::local_seed(3)
  d$x <- d$x[, rep(1:40, 4)] + 0.1 * normal_matrix(60, 160)
  d$count <- rpois(60, exp(d$eta / 2 + d$z))
  fit <- basisreg(count ~ phi_linear(x, prior = "sparse") + z, d, family = poisson)
  expect_gt(max(abs(fit$model$terms[[1]]$basis$mean)), 0)
  mu <- exp(c(model.matrix(fit) %*% coef(fit)))
  expect_close(fitted(fit), mu)
  expect_close(deviance(fit), sum(poisson()$dev.resids(d$count, mu, 1)), 1e-6)
  expect_close(crossprod(cbind(1, d$z), mu), crossprod(cbind(1, d$z), d$count), 1e-5)
})

test_that("the fit stays at ridge where all inputs matter, and selects nothing where none does", {
  d <- sparse_rows(effects = rep(c(0.3, -0.3), 150))
  ridge <- basisreg(y ~ phi_linear(x), d)
  expect_close(fitted(basisreg(y ~ phi_linear(x, prior = "sparse"), d)), fitted(ridge), 1e-4)
  for (response in list(d$y - d$eta, rep(3, 80))) {
    fit <- expect_no_warning(basisreg(response ~ phi_linear(x, prior = "sparse"), d))
    expect_lt(max(inclusion(fit)), 0.5)
  }
})

test_that("constant inputs do not matter, copies share their effect, and units change nothing", {
  d <- sparse_rows()
  d$x[, 10:11] <- cbind(5, d$x[, 1])
  fit <- expect_no_warning(basisreg(y ~ phi_linear(x, prior = "sparse"), d))
  expect_close(inclusion(fit)[c(1, 2, 10, 11)], c(0.5, 1, 0, 0.5), 0.01)
  expect_close(coef(fit)[[2]], coef(fit)[[12]], 1e-6)
  scaled <- basisreg(I(1e3 * y + 1e6) ~ phi_linear(I(x / 50 + 7), prior = "sparse"), d)
  expect_close((fitted(scaled) - 1e6) / 1e3, fitted(fit), 1e-3)
})

test_that("a sparse prior goes with any family, and beside curves and groups", {
  skip_if_not_installed("survival")
  d <- sparse_rows(200, 30, c(1, -1))
  withr::local_seed(2)
  d$count <- rpois(200, exp(d$eta / 2))
  d$class <- cut(d$eta + rlogis(200), c(-Inf, -1, 1, Inf), ordered_result = TRUE)
  d$time <- survival::Surv(rexp(200, exp(d$eta)), rep(1, 200))
  d$mixed <- d$y + sin(6 * d$z) + rnorm(8)[d$g]
  terms <- . ~ phi_linear(x, prior = "sparse")
  fits <- list(
    basisreg(update(terms, count ~ .), d, family = poisson),
    basisreg(update(terms, class > levels(class)[[1]] ~ .), d, family = binomial),
    basisreg(update(terms, class ~ .), d, family = "ordinal"), basisreg(update(terms, time ~ .), d),
    basisreg(update(terms, mixed ~ . + phi_smooth(z) + (1 | g)), d)
  )
  for (fit in fits) expect_identical(which(inclusion(fit) > 0.9), 1:2)
  peer <- coef(summary(survival::coxph(time ~ x[, 1:2], d)))
  expect_lt(max(abs(coef(fits[[4]])[1:2] - peer[, "coef"]) / peer[, "se(coef)"]), 0.5)
})

test_that("a sparse prior refuses what it cannot honour", {
  d <- sparse_rows(30, 5)
  model <- y ~ phi_linear(x, prior = "sparse")
  expect_refused(basisreg(model, d, lambda = 1), "takes no `lambda`")
  expect_refused(basisreg(model, d, select = "bayes"), "average")
  expect_refused(basisreg(update(model, cbind(y, z) ~ .), d), "one response")
  expect_refused(basisreg(y ~ phi_linear(x, prior = "sparse", by = g), d), "factor")
  expect_refused(basisreg(y ~ phi_linear(x, prior = "lasso"), d), "sparse")
})
