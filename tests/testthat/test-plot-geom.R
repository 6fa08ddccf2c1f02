# The layer's numbers are those of predict() on a fit to the same rows.
expect_layer <- function(layer, fit, ...) {
  expect_close(unlist(layer[c("y", "ymin", "ymax")]), predict(fit, layer["x"], ...))
}

test_that("each group in each facet gets its own weighted fit", {
  d <- noisy_curve(180)
  plot <- ggplot2::ggplot(d, ggplot2::aes(x, y, colour = g, weight = w)) +
    geom_basisreg(interval = "prediction", level = 0.9) +
    ggplot2::facet_wrap(~ v > 0)
  layer <- ggplot2::layer_data(plot)
  expect_equal(nrow(unique(layer[c("PANEL", "group")])), 6)
  own <- d[d$g == "b" & d$v > 0, ]
  expect_layer(
    layer[layer$PANEL == 2 & layer$group == 2, ], basisreg(y ~ phi_smooth(x), own, w),
    interval = "prediction", level = 0.9, weights = median(own$w)
  )
})

test_that("dates stay on the axis, and arguments reach the fit", {
  d <- transform(wiggle(), x = 18262 + 2000 * x)
  plot <- ggplot2::ggplot(d, ggplot2::aes(.Date(x), y)) +
    geom_basisreg(formula = y ~ phi_gp(x), method.args = list(lambda = 0.1))
  fit <- basisreg(y ~ phi_gp(x), d, lambda = 0.1)
  expect_layer(ggplot2::layer_data(plot), fit, interval = "confidence")
  expect_true("2022" %in% plot_text(plot))
})

test_that("geom_smooth() drives basisreg, with weights", {
  d <- noisy_curve(60)
  plot <- ggplot2::ggplot(d, ggplot2::aes(x, y, weight = w)) +
    ggplot2::geom_smooth(method = basisreg, formula = y ~ phi_gauss(x))
  expect_layer(ggplot2::layer_data(plot), basisreg(y ~ phi_gauss(x), d, w), interval = "confidence")
})

test_that("a group that cannot be fitted is skipped and named", {
  d <- rbind(wiggle(), data.frame(x = 0.5, z = 0, g = "lonely", y = 1))
  plot <- ggplot2::ggplot(d, ggplot2::aes(x, y, colour = g)) +
    geom_basisreg()
  expect_warning(layer <- ggplot2::layer_data(plot), "lonely", class = "basisreg_warning_group")
  expect_equal(unique(layer$group), 1:2)
})

test_that("the layer takes the arguments of geom_smooth()", {
  base <- ggplot2::ggplot(cars, ggplot2::aes(speed, dist)) + ggplot2::expand_limits(x = 0, y = 150)
  for (given in list(list(fullrange = TRUE, col = 2), list(orientation = "y", lwd = 3))) {
    layers <- list(
      rlang::exec(geom_basisreg, formula = y ~ x, n = 80, !!!given),
      rlang::exec(ggplot2::geom_smooth, method = lm, formula = y ~ x, !!!given)
    )
    found <- lapply(layers, function(layer) drawn(base + layer, "GeomSmooth"))
    expect_equal(found[[1]][names(found[[2]])], found[[2]])
  }
  expect_null(drawn(base + geom_basisreg(se = FALSE), "GeomSmooth")$ymin)
})

test_that("the default curve follows a long-tailed input, and has a sane band on a few rows", {
  drawn <- function(d) {
    ggplot2::layer_data(ggplot2::ggplot(d, ggplot2::aes(x, y)) + geom_basisreg())
  }
  d <- noisy_curve(300)
  curve <- drawn(data.frame(x = exp(1.5 * d$v), y = 1.5 * d$v + d$y - d$truth))[2:20, ]
  expect_lt(rms(curve$y - log(curve$x)), 0.15)
  for (n in 4:7) expect_lt(with(drawn(d[1:n, ]), max(ymax - ymin)), 30 * sd(d$y[1:n]))
})
