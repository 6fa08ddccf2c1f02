test_that("the modes of many knots are those of the dense eigenproblem", {
  # Even knots have pairs of equal modes at their two ends.
  for (quantiles in list(0:8 / 8, (0:8 / 8)^6)) {
    axis <- cpp_spline_knots(quantiles, 150, NA, 0.5)
    mass <- cpp_spline_products(axis, FALSE)
    bending <- cpp_spline_products(axis, TRUE)
    banded <- cpp_spline_modes(mass, bending, 2, TRUE)
    dense <- cpp_spline_modes(mass, bending, 2, FALSE)
    expect_close(banded$roughness / dense$roughness, rep(1, 151), 1e-7)
    expect_close(crossprod(banded$map, mass %*% banded$map), diag(151), 1e-9)
    expect_close(crossprod(banded$map, bending %*% banded$map), diag(dense$roughness), 1e-10)
    expect_close(banded$map[, 1:148], dense$map[, 1:148], 1e-7)
  }
})

test_that("an axis of few knots has the roughness that eigen() finds", {
  for (quantiles in list(0:8 / 8, (0:8 / 8)^12, c(rep(0, 7), 1e-3, 1))) {
    for (intervals in c(1, 2, 5, 30)) {
      axis <- spline_axis(quantiles, intervals, NA, 0.5, FALSE)
      mass <- cpp_spline_products(axis, FALSE)
      values <- rev(Re(eigen(solve(mass, cpp_spline_products(axis, TRUE)))$values))
      expect_equal(axis$roughness[-(1:2)], values[-(1:2)])
      modes <- axis$map[, -(1:2)]
      expect_equal(crossprod(axis$map, mass %*% modes), rbind(0, 0, diag(intervals + 1)))
    }
  }
})
