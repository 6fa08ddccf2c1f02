# A mesh of `counts` cells over the unit interval or square.
unit_mesh <- function(counts, x = NULL, level = NULL, levels = 1, local = FALSE) {
  axes <- lapply(counts, function(count) list(origin = 0, scale = count, cells = 0:(count - 1) + 0))
  list(axes = axes, counts = counts, x = x, level = level, levels = levels, local = local)
}

# Chebyshev polynomials within the cell of each row.
chebyshev_at <- function(x, count, order = cell_order) {
  cos(outer(acos(2 * (x * count) %% 1 - 1), seq_len(order) - 1))
}

# Columns repeated for each of some panels, and zero outside it.
by_panel <- function(columns, panel, panels) {
  do.call(cbind, lapply(seq_len(panels) - 1, function(p) columns * (panel == p)))
}

test_that("sums in cells equal the products of the dense polynomials", {
  d <- noisy_curve(3000)
  level <- as.integer(d$g)
  meshes <- list(unit_mesh(2, d$x), unit_mesh(4, d$z, level, 3))
  data <- cbind(1, d$v, (d$y - 1) / 2)
  columns <- column_set(list(NULL, d$v, d$y), list(n = 3000, weights = d$w), 1, 2)
  found <- cpp_cell_sums(meshes, columns)
  first <- by_panel(chebyshev_at(d$x, 2), floor(2 * d$x), 2)
  second <- by_panel(chebyshev_at(d$z, 4), floor(4 * d$z) + 4 * (level - 1), 12)
  expect_close(found$cross[, 1:3], crossprod(cbind(first, second), d$w * data), 1e-12)
  expect_close(found$cross[-(1:24), -(1:3)], crossprod(second, d$w * first), 1e-12)
  moments <- rowsum(d$w * chebyshev_at(d$x, 2, nrow(found$own[[1]])), floor(2 * d$x))
  expect_close(found$own[[1]], t(moments), 1e-12)
})

test_that("sums at the nodes of joined cells give the inner products of polynomials", {
  d <- noisy_curve(3000)
  meshes <- list(unit_mesh(4, d$v %% 1), unit_mesh(c(2, 6), cbind(d$x, d$z)))
  sums <- cpp_cell_sums(meshes, column_set(list(d$y), list(n = 3000, weights = d$w)))
  curve <- function(v) (v - 0.3)^11 + v
  surface <- function(x) (x[, 1] - 0.2)^5 * (1 - x[, 2])^11 + x[, 1]
  for (factors in list(list(1, c(1, 1)), list(4, c(2, 3)))) {
    found <- cpp_at_nodes(sums, lapply(meshes, `[`, c("axes", "levels")), factors)
    nodes <- lapply(Map(join_mesh, meshes, factors), mesh_inputs)
    f <- curve(nodes[[1]])
    g <- surface(nodes[[2]])
    first <- seq_along(f)
    expect_close(sum(f * found$cross[first, 1]), sum(d$w * curve(d$v %% 1) * d$y), 1e-11)
    expect_close(sum(g * found$cross[-first, 1]), sum(d$w * surface(meshes[[2]]$x) * d$y), 1e-11)
    product <- sum(d$w * surface(meshes[[2]]$x) * curve(d$v %% 1))
    expect_close(g %*% found$cross[-first, -1] %*% f, product, 1e-11)
    squares <- cpp_within_cells(chebyshev$refine, f)^2
    expect_close(sum(c(found$own[[1]]) * squares), sum(d$w * curve(d$v %% 1)^2), 1e-11)
  }
})

test_that("piecewise polynomials are evaluated, and their residuals are binned", {
  d <- noisy_curve(3000)
  plane <- unit_mesh(c(3, 2), cbind(d$x, d$z))
  surface <- function(x) x[, 1]^11 * (x[, 2] - 0.4)^3
  expect_close(cpp_piecewise(plane, surface(mesh_inputs(plane))), surface(plane$x), 1e-12)
  line <- unit_mesh(5, d$x, as.integer(d$g), 3)
  values <- c(outer(mesh_inputs(line), 1:3, "^"))
  expect_close(cpp_piecewise(line, values), d$x^line$level, 1e-12)

  residuals <- d$w * (d$y - 2 * d$v - d$x^line$level)
  # Whole numbers are each in a bin of their own.
  place <- floor(16 * d$z)
  probe <- list(
    inputs = 1, origin = 0, extent = 16, period = 16, bins = 16, levels = 3, level = line$level,
    x = place
  )
  columns <- column_set(list(d$v, d$y), list(n = 3000, weights = d$w))
  found <- cpp_bin_residuals(list(line), columns, c(-2, 1, -values), list(probe))
  expect_close(found[[1]], sum(residuals^2), 1e-11)
  expect_close(found[-1], tapply(residuals, list(place, d$g), sum), 1e-11)
})

test_that("ties are counted as by tapply(), whole or merged", {
  d <- noisy_curve(400)
  d$key <- round(d$x, 1) * sign(d$v)
  tabulate <- function(d) {
    rows <- list(n = nrow(d), weights = d$w)
    cpp_tabulate_ties(list(d$key, as.integer(d$g)), column_set(list(d$y), rows))
  }
  hash <- cpp_hash_rows(list(d$key, as.integer(d$g)), 400)
  # Zero and minus zero are one value.
  group <- paste(d$key + 0, d$g)
  expect_identical(match(hash, hash), match(group, group))
  expected <- vapply(split(d, rank(hash)), function(d) {
    mean <- weighted.mean(d$y, d$w)
    c(nrow(d), sum(d$w), mean, sum(d$w * (d$y - mean)^2))
  }, double(4))
  for (table in list(tabulate(d), cpp_merge_ties(tabulate(d[1:150, ]), tabulate(d[-(1:150), ])))) {
    expect_identical(table$share, 1)
    expect_close(table$entries[-1, order(table$entries[1, ])], expected, 1e-13)
  }

  d <- noisy_curve(50000)[rep(1:50000, 2), ]
  d$key <- d$x
  whole <- tabulate(d)
  merged <- cpp_merge_ties(tabulate(d[1:100, ]), tabulate(d[-(1:100), ]))
  sorted <- function(table) table$entries[, order(table$entries[1, ])]
  expect_lt(whole$share, 1)
  expect_close(sorted(merged)[-1, ], sorted(whole)[-1, ], 1e-13)
  expect_close(ncol(whole$entries) / whole$share, 50000, 0.1)
})

test_that("passes over columns equal base R", {
  withr::local_seed(1)
  x <- normal_matrix(2500, 3) + 100
  w <- runif(2500)
  r <- cpp_triangle(column_set(list(NULL, x), list(n = 2500, weights = w), 100, 4))
  expect_close(crossprod(r), crossprod(sqrt(w) * cbind(1, x[, 1:2], (x[, 3] - 100) / 4)), 1e-13)
  expect_identical(cpp_ranges(x), rbind(apply(x, 2, range), 1))
  moments <- cov.wt(x, w, method = "ML")
  expect_close(cpp_moments(x, w)[1, ], moments$center, 1e-14)
  expect_close(cpp_moments(x, w)[2, ], sqrt(diag(moments$cov)), 1e-12)
  expect_identical(cpp_intervals(c(3, 1, 3, 2), 8), cbind(1:3, 1:3) + 0)
  support <- cpp_intervals(x[, 1], 16)
  expect_true(all(x[, 1] <= support[findInterval(x[, 1], support[, 1]), 2]))

  wide <- t(x)
  z <- scale(wide, w, 1 + w)
  expect_close(cpp_standardise(wide, w, 1 + w), z, 1e-15)
  expect_close(cpp_standardised_gram(wide, w, 1 + w), tcrossprod(z), 1e-13)
  v <- c(1, -2, 3)
  expect_close(cpp_standardised_cross(wide, w, 1 + w, v), crossprod(z, v), 1e-13)
})

test_that("an axis lists the cells that hold data", {
  axis <- cpp_axis(rbind(c(0, 0.15), c(0.55, 0.56), c(1, 1)), 10, 100)
  expect_equal(axis[c("origin", "scale")], list(origin = 0, scale = 10))
  expect_equal(axis$cells, c(0, 1, 5, 9))
  expect_null(cpp_axis(rbind(c(0, 1)), 1000, 100))
})

test_that("the functions of cells span the columns that they are given", {
  x <- seq(0, 1, length.out = 36)
  values <- gauss_columns(x, 0.3)
  found <- cpp_cell_functions(cbind(1, x), values, c(5, 1, 3))
  expect_close(found$functions %*% found$r, values)
  expect_lt(max(abs(qr.resid(qr(found$functions), cbind(1, x)))), 1e-8)
})

test_that("the first value that is not finite is found", {
  expect_equal(cpp_first_not_finite(as.double(1:100)), 0)
  for (bad in c(NA, NaN, Inf, -Inf)) {
    expect_equal(cpp_first_not_finite(replace(double(100), c(67, 90), bad)), 67)
  }
})
