local_private <- function(name, value, frame = parent.frame()) {
  before <- utils::getFromNamespace(name, "basisreg")
  utils::assignInNamespace(name, value, "basisreg")
  withr::defer(utils::assignInNamespace(name, before, "basisreg"), frame)
}

rows_and_cells <- function(formula, d) {
  lapply(c(rows = Inf, cells = 0), function(most) {
    local_private("carrier_rows", c(most, most))
    basisreg(formula, d, correlation = FALSE)
  })
}

test_that("a search ends at the same place on rows as on cells that it must refine", {
  d <- noisy_curve(700, sd = 0.1)
  d$y <- d$y + sin(25 * d$x) / 2
  for (formula in c(y ~ phi_gauss(x) + phi_gauss(z) + v + g, y ~ phi_gauss(x, z) + v + g)) {
    fits <- rows_and_cells(formula, d)
    expect_close(fitted(fits$cells), fitted(fits$rows), 1e-4)
  }
})

test_that("rounded inputs are summed once, and give the fit of their columns", {
  d <- noisy_curve(3000, sd = 0.1)
  d[c("x", "z")] <- round(d[c("x", "z")], 2)
  d$y <- d$y + sin(40 * d$x)
  passes <- 0
  sums <- cpp_cell_sums
  local_private("cpp_cell_sums", function(...) {
    passes <<- passes + 1
    sums(...)
  })
  formula <- y ~ phi_gauss(x) + phi_gauss(z) + v + g
  fit <- basisreg(formula, d, weights = w, correlation = FALSE)
  expect_equal(passes, 1)
  exact <- dense_ridge(model.matrix(fit), d$y, fit$model$best[[1]]$penalty, d$w)
  expect_close(fitted(fit), exact$fitted)
  expect_lt(rms(fitted(fit) - d$truth - sin(40 * d$x)), 0.05)
})
