test_that("random models do not depend on row order, units or the path", {
  # The last are cases whose functions can interpolate the response.
  for (seed in c(1:150, 258, 958, 1824, 2225, 4232, 4708)) {
    errors <- property_errors(random_case(seed))
    expect_lt(max(errors), 1e-8, label = paste("Case", seed, names(which.max(errors))))
  }
})

test_that("nor do splines and random effects", {
  for (seed in 1:24) {
    errors <- property_errors(random_sparse_case(seed))
    expect_lt(max(errors), 1e-8, label = paste("Case", seed, names(which.max(errors))))
  }
})

test_that("chosen settings do not depend on row order or units", {
  for (seed in 1:12) {
    d <- noisy_curve(30 * seed, seed)
    select <- rep_len(c("reml", "loo", "gcv", "kfold"), 12)[[seed]]
    model <- if (seed %% 3 == 0) y ~ phi_gauss(x) + phi_sigmoid(z) + v else y ~ phi_gauss(x) + v
    other <- transform(d, x = 1000 * x + 7, y = y / 50 - 1)[rev(seq_len(nrow(d))), ]
    # GCV on 90 rows runs to the limit of size, and says so.
    fits <- lapply(list(d, other), function(rows) {
      evaluate_promise(fitted(basisreg(model, rows, w, select = select)))
    })
    expect_close((rev(fits[[2]]$result) + 1) * 50, fits[[1]]$result, 1e-5)
    expect_equal(fits[[2]]$warnings, fits[[1]]$warnings)
  }
})
