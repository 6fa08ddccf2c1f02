test_that("curves and their draws keep their shape, beyond the data too", {
  d <- noisy_curve(150)
  d$id <- rep(1:75, 2)
  grid <- data.frame(x = seq(-0.5, 1.5, length.out = 500), g = "b", id = 1)
  withr::local_seed(1)
  for (shape in c(as.list(rownames(curve_shapes)), list(c("increasing", "concave")))) {
    models <- c(
      y ~ phi_smooth(x, shape = shape), y ~ g + phi_smooth(x, shape = shape, by = g),
      y ~ phi_smooth(x, shape = shape) + phi_random(id, x, correlated = FALSE)
    )
    for (model in models) {
      fit <- basisreg(model, d)
      exclude <- if (length(fit$model$terms) > 1) "id"
      curves <- cbind(
        predict(fit, grid, exclude = exclude), sample_curves(fit, grid, 20, exclude = exclude),
        sample_curves(fit, grid, 3, prior = TRUE, exclude = exclude)
      )
      for (one in shape) {
        steps <- diff(curves, differences = curve_shapes[one, "order"])
        expect_gt(min(curve_shapes[one, "sign"] * steps), -1e-9)
      }
      expect_close(deviance(fit), sum(residuals(fit)^2))
      expect_close(criteria(fit)[["edf"]], sum(hatvalues(fit)), 1e-6)
    }
  }
})

test_that("the fit is the best of its shape, as mgcv's quadratic programme finds it", {
  skip_if_not_installed("mgcv")
  d <- transform(noisy_curve(200), y = y - truth + pmax(x - 0.5, 0))
  fit <- basisreg(y ~ phi_smooth(x, shape = "increasing"), d, lambda = 1e-4)
  x <- model.matrix(fit)
  size <- ncol(x)
  constraints <- cbind(0, phi_constraints(fit$model$terms[[1]]$basis))
  peer <- mgcv::pcls(list(
    y = d$y, w = rep(1, 200), X = x, C = matrix(0, 0, 0), S = list(diag(size - 2)), off = 2,
    sp = 1e-4, p = c(0, 1, double(size - 2)), Ain = constraints, bin = double(nrow(constraints))
  ))
  expect_close(fitted(fit), x %*% peer, 1e-6)
  expect_gt(rms(fitted(fit) - fitted(basisreg(y ~ phi_smooth(x), d, lambda = 1e-4))), 1e-3)
})

test_that("a shape beside an exact process is refused", {
  model <- y ~ phi_smooth(x, shape = "convex") + phi_gp(z)
  expect_refused(basisreg(model, noisy_curve(40)), "rank")
})

test_that("a direction is that of the mean, under a link that falls too", {
  d <- family_data()
  d$size <- d$size * (1 + 2 * d$x)
  grid <- data.frame(x = 1:19 / 20)
  for (family in list(Gamma(), inverse.gaussian(), Gamma("log"))) {
    means <- predict(basisreg(size ~ phi_smooth(x, shape = "increasing"), d, family = family), grid)
    expect_gte(min(diff(means)), -1e-8)
    expect_gt(means[[19]] / means[[1]], 1.5)
  }
})
