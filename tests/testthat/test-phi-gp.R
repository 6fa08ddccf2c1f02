test_that("means and standard errors equal dense kriging, far from the data too", {
  d <- noisy_curve(150)
  new <- data.frame(x = c(0.5, 0.01, 1.2, 3, -50), z = c(0.5, 0.9, 1, -1, 80), v = 1:5)
  for (kernel in c("gaussian", "matern52", "matern32", "exponential")) {
    model <- y ~ phi_gp(x, z, kernel = kernel) + v
    fit <- basisreg(model, d, weights = w)
    dense <- dense_kriging(
      cbind(d$x, d$z), d$y, cbind(new$x, new$z), setting(fit, "width"), setting(fit, "lambda"),
      kernel, cbind(1, d$v), cbind(1, new$v), d$w
    )
    expect_warning(found <- predict(as_given(fit), new, se.fit = TRUE), "far beyond")
    expect_close(found$fit, dense$mean, 1e-6)
    expect_lt(max(abs(found$se.fit / dense$se - 1)), 1e-6)
  }
})

test_that("the gradient search ends at a minimum of the marginal likelihood", {
  d <- noisy_curve(400)
  for (kernel in c("gaussian", "matern32")) {
    fit <- basisreg(y ~ phi_gp(x, z, kernel = kernel) + v + g, d)
    best <- c(setting(fit, "width"), setting(fit, "lambda"))
    for (step in asplit(rbind(diag(3), -diag(3)), 1)) {
      at <- best * 1.1^c(step)
      near <- basisreg(
        y ~ phi_gp(x, z, kernel = kernel, width = at[1:2]) + v + g, d, lambda = at[3]
      )
      expect_gt(criteria(near)[["reml"]], criteria(fit)[["reml"]] - 1e-3)
    }
  }
})

test_that("a low rank says so, and its intervals allow for what it dropped", {
  d <- noisy_curve(300)
  new <- data.frame(x = c(0.2, 0.7, 9), z = 0.5)
  fit <- function(rank) basisreg(y ~ phi_gp(x, z, width = 0.3, rank = rank), d, lambda = 0.5)
  expect_output(print(fit(NULL)), "exact")
  expect_output(print(fit(8)), "low rank, 8")
  expect_same_predictions(fit(200), fit(NULL), new, 1e-5)
  errors <- function(fit) predict(fit, new, se.fit = TRUE)$se.fit / sigma(fit)
  expect_true(all(errors(fit(8)) > 0.95 * errors(fit(NULL))))
})

test_that("the criterion picks among kernels", {
  d <- noisy_curve(150)
  withr::local_seed(1)
  d$walk[order(d$x)] <- cumsum(rnorm(150, sd = sqrt(diff(c(0, sort(d$x))))))
  kernel <- function(model) with(hyperparameters(basisreg(model, d)), input[parameter == "kernel"])
  both <- c("gaussian", "exponential")
  expect_equal(kernel(walk ~ phi_gp(x, kernel = both)), "exponential")
  expect_equal(kernel(y ~ phi_gp(x, kernel = both) + z + v + g), "gaussian")
})

test_that("inputs with small effects are not lost early in the search", {
  path <- function(name) file.path("data", "uci", "energy", name)
  d <- stats::setNames(read_shared(path("data.csv.gz"), header = FALSE), c(letters[1:8], "y"))
  held <- read_shared(path("test_mask.csv.gz"), header = FALSE)[[1]] == 1
  fit <- basisreg(y ~ phi_gp(., kernel = "matern32"), d[!held, ])
  # Without the orientation and the placing of the glazing, the error is 0.43.
  expect_lt(rms(predict(fit, d[held, ]) - d$y[held]), 0.37)
})
