test_that("a ridge, and its profile in one lambda, equal dense QR", {
  withr::local_seed(1)
  n <- 40
  x <- cbind(1, normal_matrix(n, 3))
  z <- normal_matrix(n, 6)
  y <- x[, 2] + z[, 1] + rnorm(n)
  penalty <- c(0, 0, 2, 2)
  ridge <- cpp_ridge(x, penalty, y)
  found <- cpp_ridge_solution(ridge, 4)
  peer <- dense_ridge(x, y, penalty)
  expect_close(found$coefficients, peer$coef)
  expect_close(tcrossprod(found$root), peer$vcov / peer$sigma^2)
  expect_close(found$minimum, sum((y - peer$fitted)^2) + sum(penalty * peer$coef^2))
  expect_close(found$log_det, log(det(crossprod(x) + diag(penalty)) / 4))

  lambda <- c(0.01, 1, 50)
  expected <- vapply(lambda, function(lambda) {
    all <- c(penalty, rep(lambda, 6))
    fit <- dense_ridge(cbind(x, z), y, all)
    rss <- sum((y - fit$fitted)^2)
    log_det <- log(det(crossprod(cbind(x, z)) + diag(all)) / prod(all[all > 0]))
    reml <- ((n - 2) * log(rss + sum(all * fit$coef^2)) + log_det) / 2
    c(rss, sum(fit$hat), sum(((y - fit$fitted) / (1 - fit$hat))^2), reml)
  }, double(4))
  profile <- cpp_profile(ridge, z, 4)
  rotated <- cbind(x, z) %*% cpp_profile_rotation(profile)
  expect_close(
    cpp_profile_sums(profile, 1, lambda, rotated, y - peer$fitted, peer$hat), t(expected[1:3, ])
  )
  reml <- function(lambda) cpp_profile_reml(ridge, profile, 1, lambda, n, 0)
  expect_close(diff(reml(lambda)), diff(expected[4, ]))
  range <- cpp_lambda_range(profile, 1e-12)
  best <- optimise(function(l) reml(exp(l)), c(-5, 8), tol = 1e-9)
  expected <- c(exp(best$minimum), best$objective)
  expect_close(cpp_best_reml(ridge, profile, 1, range, n, 0), expected, 1e-4)
  expect_close(cpp_best_lambda(reml, range), expected, 1e-4)
})

test_that("the rounding error of a power is exact", {
  x <- 1 + 2^-30
  expect_identical(cpp_power_error(x, 2, x^2), 2^-60)
})

test_that("the normal equations give the ridge solution", {
  x <- withr::with_seed(1, matrix(rnorm(2000), 100))
  y <- x[, 1] + sin(1:100)
  penalty <- c(0, rep(2, 19))
  gram <- crossprod(x) + diag(penalty)
  solved <- cpp_solve_normal(x, penalty, y)
  expect_close(solved$coefficients, solve(gram, crossprod(x, y)))
  expect_close(tcrossprod(solved$root), solve(gram))
})
