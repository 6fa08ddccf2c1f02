uneven_axis <- function() list(origin = -1, span = 2, knots = c(0, 0.05, 0.3, 0.4, 0.8, 1))

axis_splines <- function(x) {
  splines::splineDesign(c(-1, -1, -1, 2 * uneven_axis()$knots - 1, 1, 1, 1), x)
}

test_that("values of splines are those of their columns, weighted or whitened", {
  withr::local_seed(1)
  n <- 2500
  x <- cbind(c(-1, 1, runif(n - 2, -1, 1)), sort(runif(n, -1, 1)))
  y <- rnorm(n)
  links <- list(previous = c(1L, 1:(n - 1)), lag = c(Inf, sample(3, n - 1, TRUE)), rho = 0.7)
  part <- function(j) list(axes = list(uneven_axis()), x = x[, j], levels = 1)
  for (inputs in list(1, 2, 1:2)) {
    z <- do.call(cbind, lapply(inputs, function(j) axis_splines(x[, j])))
    for (serial in list(NULL, links)) {
      rows <- list(n = n, weights = 1 + runif(n), serial = serial)
      if (is.null(serial)) rows$weights <- NULL
      factors <- normal_matrix(5, ncol(z) + 1)
      product <- weigh(cbind(y, z), rows) %*% t(factors)
      found <- cpp_sparse_values(lapply(inputs, part), column_set(list(y), rows), factors)
      expect_close(found, cbind(product[, 1], rowSums(product[, -1]^2)), 1e-12)
    }
  }
  expect_close(cpp_spline_totals(list(uneven_axis()), x[, 1]), colSums(axis_splines(x[, 1])), 1e-12)
})
