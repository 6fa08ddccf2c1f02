learned_basis <- function(model, d) {
  suppressWarnings(basisreg(model, d, lambda = 1), "basisreg_warning")$model$terms[[1]]$basis
}

test_that("the derivatives of grids equal differences of their columns", {
  d <- noisy_curve(60)
  d$far <- d$x + 400 * (d$z > 0.9)
  cases <- list(
    list("x, width = 0.2", "x"), list("x, width = 0.3, centers = c(0, 0.4, 2)", "x"),
    list("x, v, width = c(0.4, 2)", c("x", "v")), list("x, z, v, width = 0.25", c("x", "z", "v")),
    list("far, width = 0.5", "far")
  )
  for (shape in c("phi_gauss", "phi_sigmoid")) {
    for (case in cases) {
      label <- sprintf("%s(%s)", shape, case[[1]])
      term <- learned_basis(reformulate(label, "y"), d)
      x <- as.matrix(d[1:20, case[[2]]])
      x[1, ] <- colMeans(phi_survey(term)$extent)
      for (j in seq_len(ncol(x))) {
        at <- function(step) phi_evaluate(term, x + step * (col(x) == j))
        h <- 1e-4
        expect_close(phi_derivative(term, x, j), (at(h) - at(-h)) / (2 * h), 1e-6, label)
        expect_close(phi_derivative(term, x, j, 2), (at(h) - 2 * at(0) + at(-h)) / h^2, 1e-5, label)
      }
    }
  }
  expect_refused(phi_derivative(term, x, 2), "input")
  expect_refused(phi_derivative(term, x, 1, 3), "order")
})

test_that("any other basis is differenced", {
  d <- noisy_curve(60)
  term <- learned_basis(y ~ phi_poly(x, 3, raw = TRUE), d)
  expect_close(phi_derivative(term, d$x), cbind(1, 2 * d$x, 3 * d$x^2), 1e-8)
  expect_close(phi_derivative(term, d$x, order = 2), cbind(0, 2, 6 * d$x), 1e-6)
  term <- learned_basis(y ~ phi_custom(x, z, fun = function(x, z) cbind(x * z^2, sin(z))), d)
  expect_close(phi_derivative(term, cbind(d$x, d$z), 2), cbind(2 * d$x * d$z, cos(d$z)), 1e-8)
})
