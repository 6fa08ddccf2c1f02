test_that("values are sorted, over any scales and with any ties", {
  withr::local_seed(1)
  draws <- list(
    double(), 1, runif(23), rnorm(3000), rpois(3000, 2) + 0, exp(runif(3000, -700, 700)),
    runif(100, -1, 1) * 1e308, runif(100) * 1e-320, c(runif(100), Inf, -Inf), c(NA, runif(100))
  )
  for (x in draws) {
    expect_identical(cpp_sort(x), sort(x, na.last = TRUE))
    expect_identical(cpp_sort(x, distinct = TRUE), sort(unique(x), na.last = TRUE))
  }
})

test_that("a tally of each row gives the quantiles of quantile()", {
  withr::local_seed(1)
  for (x in list(3, c(2, 1), rcauchy(9), rpois(1000, 3) + 0, rlnorm(1234))) {
    found <- cpp_tally_quantiles(cpp_tally_each(x, 1), knot_quantiles)
    expect_equal(found, quantile(x, knot_quantiles, names = FALSE))
  }
})

test_that("tallies give the quantiles, however long the tails", {
  withr::local_seed(1)
  draws <- list(runif(100), runif(2e4), rcauchy(2e4), rlnorm(2e4, 0, 6), rpois(2e4, 0.7) + 0)
  for (x in draws) {
    rows <- list(n = length(x), inputs = list(x))
    surveys <- list(list(rows = length(x), extent = cbind(range(x))))
    surveys <- survey_quantiles(list(list(id = 1)), surveys, rows)
    found <- surveys[[1]]$quantiles[[1]]
    expected <- quantile(x, knot_quantiles, names = FALSE)
    expect_identical(range(found), range(x))
    expect_lt(max(abs(ecdf(x)(found) - ecdf(x)(expected))), 0.005)
  }
})
