test_that("a step in a box is the minimum of its quadratic there", {
  withr::local_seed(1)
  for (size in rep(c(1, 3, 8), 10)) {
    hessian <- crossprod(normal_matrix(size + 2, size))
    gradient <- rnorm(size, 0, 3)
    lower <- -runif(size) * rbinom(size, 1, 0.8)
    upper <- runif(size)
    step <- cpp_box_step(gradient, hessian, lower, upper)
    quadratic <- function(d) sum(d * (gradient + hessian %*% d / 2))
    best <- nlminb(0 * lower, quadratic, lower = lower, upper = upper)
    expect_true(all(step >= lower & step <= upper))
    expect_lt(quadratic(step) - best$objective, 1e-6)
  }
})

test_that("a Hessian that is not positive definite still gives a step downhill", {
  for (hessian in list(matrix(0, 2, 2), matrix(1, 2, 2), diag(c(1, -3)))) {
    step <- cpp_box_step(c(1, -2), hessian, c(-1, -1), c(1, 1))
    expect_true(all(abs(step) <= 1))
    expect_lt(sum(step * c(1, -2)), 0)
  }
})
