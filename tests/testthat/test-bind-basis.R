test_that("basis functions and kernel factors equal their formulas", {
  withr::local_seed(1)
  x <- normal_matrix(37, 2)
  centers <- normal_matrix(5, 2)
  for (kernel in names(basis_shapes)[1:4]) {
    shape <- basis_shapes[[kernel]]
    expect_close(cpp_basis(x, centers, shape), dense_kernel(x, centers, c(1, 1), kernel), 1e-14)
    whole <- dense_kernel(x, x, c(1, 1), kernel)
    expect_close(tcrossprod(cpp_kernel_factor(x, shape, 1e-13, 37)$factor), whole, 1e-12)
    low <- cpp_kernel_factor(x, shape, 1e-13, 6)
    nystrom <- whole[, low$pivots] %*% solve(whole[low$pivots, low$pivots], whole[low$pivots, ])
    expect_close(tcrossprod(low$factor), nystrom, 1e-12)
  }
  steps <- function(j) plogis(outer(x[, j], centers[, j], "-"))
  expect_close(cpp_basis(x, centers, basis_shapes[["sigmoid"]]), steps(1) * steps(2), 1e-14)
})

test_that("each picked point is the farthest from those before it", {
  withr::local_seed(1)
  x <- normal_matrix(50, 3)
  picked <- cpp_spread_points(x, 8)
  distances <- as.matrix(dist(x))
  for (k in 2:8) {
    nearest <- apply(distances[, picked[seq_len(k - 1)], drop = FALSE], 1, min)
    expect_identical(picked[[k]], unname(which.max(nearest)))
  }
})

test_that("hidden units are tanh, and their gradient equals finite differences", {
  withr::local_seed(1)
  x <- normal_matrix(20, 3)
  weights <- normal_matrix(3, 2)
  output <- normal_matrix(2, 2)
  y <- normal_matrix(20, 2)
  units <- cpp_hidden_units(x, weights)
  expect_close(units, tanh(x %*% weights), 1e-14)
  loss <- function(weights) sum((y - tanh(x %*% weights) %*% output)^2)
  differences <- apply(diag(1e-6, 6), 2, function(h) (loss(weights + h) - loss(weights - h)) / 2e-6)
  expect_close(cpp_hidden_gradient(x, units, output, y - units %*% output), differences, 1e-7)
})

test_that("row products are the Kronecker product of each row", {
  a <- matrix(sin(1:15), 5)
  b <- matrix(cos(1:10), 5)
  expect_equal(cpp_row_products(a, b), t(sapply(1:5, function(i) kronecker(b[i, ], a[i, ]))))
})
