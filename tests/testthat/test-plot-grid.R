test_that("the surface marks the best pair", {
  grid <- score_grid(y ~ phi_gauss(x), lecture_data, c(0.1, 0.5, 2.5), c(0, 0.01, 1))
  for (score in c("loo", "gcv")) {
    plot <- autoplot(grid, score = score)
    expect_equal(nrow(drawn(plot, "GeomRect")), 9)
    expect_equal(10^drawn(plot, "GeomPoint")$x, grid$width[[which.min(grid[[score]])]])
  }
})

test_that("the panels show the fit at each pair, over the truth", {
  grid <- score_grid(y ~ phi_gauss(x), lecture_data, c(0.1, 0.5), 0.01)
  plot <- autoplot(grid, "fits", truth = cos)
  truth <- drawn(plot, "GeomLine")
  expect_equal(truth$y, cos(truth$x))
  curves <- split(ggplot2::layer_data(plot, length(plot$layers)), ~PANEL)
  for (k in 1:2) {
    fit <- basisreg(y ~ phi_gauss(x, width = grid$width[[k]]), lecture_data, lambda = 0.01)
    expect_close(curves[[k]]$y, predict(fit, curves[[k]]))
  }
})
