# The sparse fit's means are within `near` standard errors of the exact one's.
expect_near_exact <- function(sparse, exact, near = 0.05) {
  expect_lt(max(abs(sparse$fit - exact$fit) / exact$se.fit), near)
  expect_lt(max(abs(sparse$se.fit / exact$se.fit - 1)), near / 3)
}

both_ways <- function(model, data, ...) {
  lapply(c(sparse = "sparse", exact = "exact"), function(way) {
    environment(model) <- list2env(list(way = way), parent = environment(model))
    basisreg(model, data, ...)
  })
}

test_that("with few sites a sparse process is dense kriging, under weights and ties", {
  d <- rough_field(90)
  d[61:90, c("x", "z")] <- d[c(1:20, 1:10), c("x", "z")]
  new <- data.frame(x = c(0.5, d$x[[1]], 1.2, -50), z = c(0.5, d$z[[1]], 1, 80), v = 1:4)
  for (kernel in c("gaussian", "matern52", "matern32", "exponential")) {
    model <- y ~ v + phi_gp(x, z, kernel = kernel, width = c(0.2, 0.4), method = "sparse")
    fit <- basisreg(model, d, weights = w, lambda = 0.1)
    expect_warning(found <- predict(fit, new, se.fit = TRUE), "far beyond")
    dense <- dense_kriging(
      cbind(d$x, d$z), d$y, cbind(new$x, new$z), c(0.2, 0.4), 0.1, kernel, cbind(1, d$v),
      cbind(1, new$v), d$w
    )
    expect_close(found$fit, dense$mean, 1e-7)
    expect_close(found$se.fit, dense$se, 1e-7)
  }
})

test_that("with many sites it is near exact kriging, for one input to three", {
  d <- rough_field(1500)
  new <- rbind(noisy_curve(200, 2), d[1:50, ])
  models <- list(
    y ~ phi_gp(x, kernel = "matern52", width = 0.05, method = way),
    y ~ x + phi_gp(x, z, kernel = "exponential", width = 0.2, method = way),
    y ~ phi_gp(x, z, width = 0.15, method = way),
    y ~ phi_gp(x, z, v, kernel = "matern32", width = c(0.2, 0.2, 3), method = way)
  )
  for (model in models) {
    fits <- both_ways(model, d, lambda = 0.1)
    found <- lapply(fits, predict, new, se.fit = TRUE)
    expect_near_exact(found$sparse, found$exact, 0.1)
    expect_equal(criteria(fits$sparse)[1:3], criteria(fits$exact)[1:3], tolerance = 0.01)
  }
})

test_that("beside other terms it chooses and reports what the exact fit does", {
  d <- rough_field(400)
  d$id <- gl(12, 1, 400)
  d$y <- d$y + sin(2 * d$v) + (d$g == "b") + cos(as.integer(d$id))
  model <- y ~ g + phi_smooth(v) + phi_random(id) +
    phi_gp(x, z, kernel = "exponential", method = way)
  fits <- both_ways(model, d)
  expect_output(print(fits$sparse), "phi_gp(x, z): sparse", fixed = TRUE)
  # A sparse process takes its settings as known, so the exact one is asked to do the same.
  fits$exact$model$open_lambda[[3]] <- fits$exact$model$open_width[[3]] <- FALSE
  for (type in c("response", "terms")) {
    found <- lapply(fits, predict, d[1:40, ], type = type, se.fit = TRUE)
    expect_near_exact(found$sparse, found$exact, 0.1)
  }
  for (method in list(fitted, hatvalues, function(fit) summary(fit)$coefficients[, 1:2])) {
    expect_close(method(fits$sparse), method(fits$exact), 0.02)
  }
  expect_equal(deviance(fits$sparse), sum(residuals(fits$sparse)^2), tolerance = 1e-6)
  expect_true(all(test_terms(fits$sparse)$p.value < 1e-6))
})

test_that("a useless field is not found, and gets no angle or further scale", {
  d <- noisy_curve(300)
  fit <- basisreg(y - truth ~ phi_gp(x, z, kernel = "exponential", method = "sparse"), d)
  expect_gt(test_terms(fit)$p.value, 0.05)
  expect_setequal(hyperparameters(fit)$parameter, c("width", "kernel", "lambda"))
})

test_that("it finds an angle and a second scale, and predicts by what it lists", {
  turned <- function(x, z, angle) {
    cbind(x, z) %*% matrix(c(1, 1, -1, 1) * cospi(angle / 180 - c(0, 0.5, 0.5, 0)), 2)
  }
  kernel <- function(x, z) {
    at <- turned(x, z, 30)
    dense_kernel(at, at, c(1, 0.3), "gaussian") * 4 + dense_kernel(at, at, c(0.1, 0.03), "matern32")
  }
  d <- rough_field(700, sd = 0.1, kernel = kernel)
  fit <- basisreg(y ~ phi_gp(x, z, method = "sparse"), d)
  expect_lt(abs(setting(fit, "angle") - 30), 5)
  table <- hyperparameters(fit)
  expect_true("second_lambda" %in% table$parameter)

  new <- noisy_curve(20, 2)
  at <- turned(c(d$x, new$x), c(d$z, new$z), setting(fit, "angle"))
  scales <- sub("lambda", "", grep("lambda", table$parameter, value = TRUE))
  prior <- Reduce(`+`, lapply(scales, function(scale) {
    named <- function(name) table[table$parameter == paste0(scale, name), ]
    dense_kernel(at, at, named("width")$value, named("kernel")$input) / named("lambda")$value
  }))
  own <- seq_len(700)
  solved <- solve(prior[own, own] + diag(700), cbind(1, d$y))
  level <- sum(solved[, 2]) / sum(solved[, 1])
  expected <- level + prior[-own, own] %*% (solved[, 2] - level * solved[, 1])
  found <- predict(fit, new, se.fit = TRUE)
  expect_lt(max(abs(found$fit - expected) / found$se.fit), 0.05)
})

test_that("the method follows the field, and a rank keeps its meaning", {
  d <- noisy_curve(4200)
  expect_output(print(basisreg(truth ~ v + g + phi_gp(x, z), transform(d, truth = y))), "low rank")
  d$y <- d$y + sin(150 * d$x) * cos(130 * d$z)
  model <- y ~ v + g + phi_gp(x, z, kernel = "exponential", width = 0.05, rank = rank)
  rank <- NULL
  expect_output(print(basisreg(model, d, lambda = 0.1)), "sparse")
  rank <- 30
  expect_output(print(basisreg(model, d, lambda = 0.1)), "low rank, 30")
  expect_output(print(basisreg(y ~ phi_gp(x, method = "lowrank"), d[1:100, ])), "low rank")
})

test_that("the order of the rows, their units and those asked for together change nothing", {
  d <- rough_field(500)
  model <- y ~ phi_gp(x, z, kernel = "exponential", method = "sparse")
  fit <- basisreg(model, d)
  moved <- function(d) transform(d, x = .POSIXct(1.7e9 + 1e6 * x, "UTC"), z = z / 1e4, y = 1e3 * y)
  new <- noisy_curve(30, 2)
  found <- predict(fit, new)
  expect_close(predict(basisreg(model, moved(d[500:1, ])), moved(new)) / 1e3, found, 1e-5)
  expect_close(vapply(1:30, function(i) predict(fit, new[i, ]), 0), found, 1e-10)
})

test_that("rows that are there twice give about the same map", {
  d <- rough_field(400)
  model <- y ~ phi_gp(x, z, kernel = "exponential", method = "sparse")
  new <- noisy_curve(50, 2)
  once <- predict(basisreg(model, d), new, se.fit = TRUE)
  twice <- predict(basisreg(model, rbind(d, d)), new)
  expect_lt(max(abs(twice - once$fit) / once$se.fit), 0.3)
})

test_that("draws have the posterior's covariance, near and far", {
  d <- rough_field(600)
  new <- data.frame(x = c(0.5, 0.51, 0.9, 1.5), z = c(0.5, 0.5, 0.1, 1.5))
  model <- y ~ phi_gp(x, z, kernel = "matern32", width = 0.2, method = way)
  fits <- both_ways(model, d, lambda = 0.2)
  withr::local_seed(1)
  draws <- lapply(fits, function(fit) t(sample_curves(fit, new, n = 3000)))
  spread <- apply(draws$exact, 2, sd)
  expect_lt(max(abs(colMeans(draws$sparse) - colMeans(draws$exact)) / spread), 0.1)
  expect_lt(max(abs(cov(draws$sparse) - cov(draws$exact)) / outer(spread, spread)), 0.12)
})

test_that("a field under a model of the noise is near the exact process", {
  withr::local_seed(1)
  d <- data.frame(x = runif(300), z = runif(300))
  field <- c(crossprod(chol(exp(-as.matrix(dist(d)) / 0.3)), rnorm(300)))
  d$y <- field + rnorm(300, 0, exp(2 * d$z - 2))
  found <- lapply(c("sparse", "exact"), function(way) {
    model <- y ~ phi_gp(x, z, kernel = "exponential", width = 0.3, method = way)
    fit <- as_given(basisreg(model, d[1:250, ], sigma = ~z))
    c(predict(fit, d, se.fit = TRUE), list(sigma = predict(fit, d, type = "sigma")))
  })
  expect_lt(sd(found[[1]]$fit - found[[2]]$fit), 0.05 * mean(found[[2]]$se.fit))
  expect_close(found[[1]]$se.fit, found[[2]]$se.fit, 0.05)
  expect_close(found[[1]]$sigma, found[[2]]$sigma, 0.05)
})

test_that("what cannot be sparse says why", {
  d <- noisy_curve(60)
  sparse <- function(...) phi_gp(..., method = "sparse")
  expect_refused(basisreg(y ~ sparse(x, z, v, w), d), "more than three inputs")
  expect_refused(basisreg(y ~ sparse(x), d, correlation = ~z), "`correlation`")
  expect_refused(basisreg(y ~ x, d, sigma = ~ sparse(x)), "being in `sigma`")
  expect_refused(basisreg(y ~ sparse(x), d, select = "loo"), "`select`")
  expect_refused(basisreg(y ~ sparse(x, rank = 5), d), "rank = 5")
  expect_refused(score_grid(y ~ sparse(x), d), "sparse")
})
