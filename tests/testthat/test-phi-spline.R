test_that("the modes of many knots are those of the dense eigenproblem", {
  # Even knots have pairs of equal modes at their two ends.
  for (quantiles in list(0:8 / 8, (0:8 / 8)^6)) {
    axis <- list(origin = 0, span = 1, knots = cpp_place_knots(quantiles, 150, 0.5, 8))
    mass <- cpp_spline_products(axis, FALSE)
    bending <- cpp_spline_products(axis, TRUE)
    banded <- spline_modes(mass, bending, 2, TRUE)
    dense <- spline_modes(mass, bending, 2)
    expect_close(banded$roughness / dense$roughness, rep(1, 151), 1e-7)
    expect_close(crossprod(banded$map, mass %*% banded$map), diag(151), 1e-9)
    expect_close(crossprod(banded$map, bending %*% banded$map), diag(dense$roughness), 1e-10)
    expect_close(banded$map[, 1:148], dense$map[, 1:148], 1e-7)
  }
})
