test_that("a grid has the criteria of the fit at each pair", {
  d <- noisy_curve(60)
  grid <- score_grid(y ~ phi_gauss(x) + v, d, c(0.15, 0.6), c(0, 0.01, 10), weights = w)
  expect_named(grid, c("width", "lambda", "edf", "loo", "gcv", "reml"))
  for (i in seq_len(nrow(grid))) {
    model <- y ~ phi_gauss(x, width = grid$width[[i]]) + v
    expect_equal(unlist(grid[i, 3:6]), criteria(basisreg(model, d, w, lambda = grid$lambda[[i]])))
  }
})

test_that("the k-fold score is that of refits with the basis held fixed", {
  d <- noisy_curve(60)
  d$fold <- rep_len(letters[1:4], 60)
  model <- y ~ phi_gauss(x, width = 0.2, range = c(0, 1)) + v
  errors <- lapply(split(d, d$fold), function(test) {
    train <- d[d$fold != test$fold[[1]], ]
    test$w * (test$y - predict(basisreg(model, train, w, lambda = 0.3), test))^2
  })
  grid <- score_grid(model, d, lambda = 0.3, folds = fold, weights = w)
  expect_close(grid$kfold, sum(unlist(errors)) / sum(d$w))
})
