test_that("a summary leads with the leave-one-out error where the fit nearly interpolates", {
  withr::local_seed(1)
  x <- matrix(rnorm(30 * 100), 30)
  d <- list(x = x, y = rowSums(x) + rnorm(30))
  footer <- function(formula, ...) summary_footer(summary(basisreg(formula, d, ...)), 4)
  complement <- solve(diag(30) + tcrossprod(x))
  loo <- signif(rms(complement %*% d$y / diag(complement)), 4)
  ridge <- y ~ phi_linear(x, standardize = FALSE) - 1
  expect_identical(
    footer(ridge, lambda = 1)[[1]], paste("Leave-one-out root mean squared error", loo)
  )
  expect_match(footer(ridge, lambda = 1000)[[2]], "^R-squared")
  # A saturated fit has no such error.
  expect_match(footer(y ~ x[, 1:29])[[2]], "^R-squared")
  d$count <- rpois(30, 50)
  counts <- footer(count ~ phi_linear(x), lambda = 1, family = poisson)
  expect_match(counts[[1]], "^Leave-one-out mean deviance [0-9]")
})
