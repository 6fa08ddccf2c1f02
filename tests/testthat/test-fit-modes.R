test_that("modes keep their digits whether the data leave nearly all of the prior or nearly none", {
  # The eigenvalues of second differences are known, and these multiples of them are exact.
  bends <- stats::toeplitz(c(2, -1, double(10))) * 2^-36
  known <- (2 - 2 * cos(1:12 * pi / 13)) * 2^-36
  expect_close(sort(mode_shares(diag(12) - bends)$e) / known, rep(1, 12), 1e-12)
  expect_close(sort(mode_shares(bends)$s) / known, rep(1, 12), 1e-12)
})
