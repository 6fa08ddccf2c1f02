test_that("each site's neighbours are its nearest earlier ones", {
  withr::local_seed(1)
  for (inputs in 1:3) {
    x <- matrix(rexp(300 * inputs)^2, 300)
    order <- cpp_tree_order(x)
    expect_setequal(order, 1:300)
    x <- x[order, , drop = FALSE]
    distances <- as.matrix(dist(x))
    nearest <- vapply(9:300, function(i) sort(order(distances[i, seq_len(i - 1)])[1:8]), integer(8))
    expect_identical(apply(cpp_link_sites(x, 8)[1:8, 9:300] + 1L, 2, sort), nearest)
  }
})

test_that("with all neighbours, whitening is that of the dense Cholesky factor", {
  withr::local_seed(1)
  x <- matrix(runif(74), 37)
  field <- list(sites = x[cpp_tree_order(x), ], nuggets = rexp(37))
  field$neighbours <- cpp_link_sites(field$sites, 36)
  kernel <- function(...) dense_kernel(field$sites, field$sites, ...)
  lower <- t(chol(
    2 * kernel(c(0.5, 0.5), "exponential") + kernel(c(0.1, 0.2), "matern32") + diag(field$nuggets)
  ))
  scales <- list(
    list(map = diag(2, 2), variance = 2, shape = basis_shapes[["exponential"]]),
    list(map = diag(c(10, 5)), variance = 1, shape = basis_shapes[["matern32"]])
  )
  withr::defer(cpp_limit_lanes(8))
  for (lanes in c(2, 4, 8)) {
    cpp_limit_lanes(lanes)
    field <- with_scales(field, scales)
    expect_close(whiten_sites(diag(37), field), solve(lower), 1e-12)
    expect_close(whiten_sites(diag(37), field, "transposed"), t(solve(lower)), 1e-12)
    expect_close(whiten_sites(diag(37), field, "inverse"), lower, 1e-12)
  }
})

test_that("the gradient of a field's score is that of finite differences", {
  withr::defer(cpp_limit_lanes(8))
  d <- rough_field(150)
  for (model in c(y ~ v + phi_gp(x), y ~ phi_gp(x, z), y ~ g + phi_gp(x, z, v))) {
    read <- read_model(model, list(), d, list(), na.omit)
    blueprint <- read$blueprints$mean
    prepared <- prepare_fit(blueprint, read$frame, fit_control(blueprint$terms))
    term <- prepared$terms[[1]]
    inputs <- length(term$varying)
    term <- with_settings(term, list(metric = diag(inputs)))
    search <- field_search(term, prepared$rows, 10)
    point <- list(
      kernels = c("gaussian", "exponential", "matern52"),
      values = c(1, -seq_len(inputs) / 2, if (inputs > 1) 0.4, 0.5, -1, 0, -2), open = TRUE
    )
    differences <- vapply(seq_along(point$values), function(k) {
      at <- function(step) {
        point$values[[k]] <- point$values[[k]] + step
        score_field(search, point)$score
      }
      (at(1e-5) - at(-1e-5)) / 2e-5
    }, 0)
    for (lanes in c(2, 4, 8)) {
      cpp_limit_lanes(lanes)
      expect_close(field_slopes(search, score_field(search, point))$gradient, differences, 1e-6)
    }
  }
})
