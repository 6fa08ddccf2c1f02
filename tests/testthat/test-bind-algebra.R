test_that("products and factorisations equal base R's, at sizes on both sides of a block", {
  withr::local_seed(1)
  withr::defer(cpp_limit_lanes(8))
  cases <- expand.grid(n = c(1, 3, 7, 13, 30, 131, 205), lanes = c(2, 4, 8))
  for (case in seq_len(nrow(cases))) {
    n <- cases$n[[case]]
    cpp_limit_lanes(cases$lanes[[case]])
    a <- normal_matrix(n, n + 3)
    b <- normal_matrix(n + 3, 5)
    expect_close(cpp_multiply(a, b), a %*% b, 1e-13)
    expect_close(cpp_multiply(t(a), t(b), TRUE, TRUE), a %*% b, 1e-13)
    gram <- tcrossprod(a)
    expect_close(cpp_outer_gram(a), gram, 1e-13)
    lower <- t(chol(gram + diag(n)))
    found <- cpp_cholesky_plus_identity(gram)
    expect_close(found * lower.tri(found, TRUE), lower, 1e-12)
    rows <- normal_matrix(4, n)
    expect_close(cpp_solve_rows(rows, lower), t(forwardsolve(lower, t(rows))), 1e-12)
    q <- qr.Q(qr(normal_matrix(n, 2))) / 2
    root <- solve(lower)
    projection <- t(root) %*% (diag(n) - tcrossprod(q)) %*% root
    expect_close(cpp_dual_projection(lower, q), projection, 1e-11)
    expect_close(cpp_dual_complement(lower, q), diag(projection), 1e-11)
  }
  expect_null(cpp_cholesky_plus_identity(-2 * diag(3)))
  expect_error(cpp_multiply(a, a), "sizes")
})

test_that("ranks are found", {
  withr::local_seed(1)
  a <- normal_matrix(30, 4)
  a <- cbind(a[, 1:2], a[, 1] - a[, 2], a[, 3:4], 0)
  low <- cpp_gram_factor(tcrossprod(a), 1e-10)
  expect_identical(dim(low$factor), c(30L, 4L))
  expect_close(tcrossprod(low$factor), tcrossprod(a), 1e-12)
  found <- cpp_independent(a)
  expect_identical(found$kept, c(1L, 2L, 4L, 5L))
  expect_close(crossprod(found$r), crossprod(a), 1e-13)
})
