test_that("a term in space and time is a row of maps, which follow a moving peak", {
  withr::local_seed(1)
  d <- data.frame(day = as.Date("2020-01-01") + 0:6, east = runif(280), north = runif(280))
  step <- as.double(d$day - d$day[[1]]) / 6
  d$y <- -(d$east - step)^2 - (d$north - 0.5)^2 + rnorm(280, 0, 0.01)
  fit <- basisreg(y ~ phi_poly(day, east, north, degree = 2), d)
  effects <- term_effects(fit)
  expect_identical(nrow(effects), nrow(d))
  for (plot in list(autoplot(fit), autoplot(effects))) {
    maps <- plot$layers[[1]]$data
    peaks <- vapply(split(maps, maps$panel), function(map) map$x[[which.max(map$z)]], 0)
    expect_lt(max(abs(peaks - 0:3 / 3)), 0.1)
  }
  expect_identical(ggplot2::ggplot_build(plot)$layout$layout$ROW, rep(1L, 4))
  expect_true(all(c("day: 2020-01-03", "east", "north") %in% plot_text(plot)))
  grid <- expand.grid(east = 0:4 / 4, north = 0:4 / 4, day = d$day[2:3])
  expect_length(unique(autoplot(term_effects(fit, newdata = grid))$layers[[1]]$data$panel), 2)
  expect_true("day: 2020-01-02" %in% plot_text(autoplot(term_effects(fit, newdata = grid[1:25, ]))))
})
