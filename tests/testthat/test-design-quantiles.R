test_that("tallies give the quantiles, however long the tails", {
  withr::local_seed(1)
  draws <- list(runif(100), runif(2e4), rcauchy(2e4), rlnorm(2e4, 0, 6), rpois(2e4, 0.7) + 0)
  for (x in draws) {
    rows <- list(n = length(x), inputs = list(x))
    surveys <- list(list(rows = length(x), extent = cbind(range(x))))
    surveys <- survey_quantiles(list(list(id = 1)), surveys, rows, sweep_rows(rows))
    found <- surveys[[1]]$quantiles[[1]]
    expected <- quantile(x, knot_quantiles, names = FALSE)
    expect_identical(range(found), range(x))
    expect_lt(max(abs(ecdf(x)(found) - ecdf(x)(expected))), 0.005)
  }
})
