# A format's fixture may be in two files, both written by code that had that format.
read_saved <- function(version) {
  saved <- readRDS(test_path("fixtures", sprintf("format-%d.rds", version)))
  path <- test_path("fixtures", sprintf("more-of-format-%d.rds", version))
  more <- if (file.exists(path)) readRDS(path)
  for (name in names(Filter(length, more))) saved[[name]] <- c(saved[[name]], more[[name]])
  saved
}

# The formats that have been released.
saved_versions <- c(1, 6)

# The standard errors that were saved with these fits hold rounding error. The first two have a term
# that was shrunk to nothing, and the others have wide bases whose coefficients nearly cancel.
# So does the statistic of the last, which was taken from modes that had lost half their digits.
saved_error <- c(smooth = 2e-6, binomial = 2e-6, dates = 1e-8, responses = 1e-8, surface = 2e-7)

saved_tolerance <- function(name, tolerance) max(saved_error[name], tolerance, na.rm = TRUE)

# The methods whose results, as saved in format 1, have been corrected: tests are adjusted, the
# curves of levels are centred, and a noise model does not weigh R squared. They keep their shape.
corrected_methods <- function(fit) {
  model <- open_fit(fit, class(fit))[["model"]]
  c(
    if (length(model$terms) > 0) c("anova", "tidy"),
    if (any(lengths(lapply(model$terms, `[[`, "levels")) > 0)) "predict.terms",
    if (!is.null(fit$noise)) "glance"
  )
}

# The same for format 6: weights leave out the trials, other packages know the random part, and
# likelihoods and simulations allow for its variance.
corrected_results <- list(
  trials = c("model.frame", "augment", "insight"),
  random = c("insight", "marginaleffects", "logLik", "glance", "simulate")
)

expect_saved_results <- function(methods, except = NULL) {
  for (saved in lapply(saved_versions, read_saved)) {
    for (name in setdiff(names(saved$fits), except)) {
      fit <- saved$fits[[name]]
      expected <- Filter(length, saved$results[[name]][names(methods)])
      found <- saved_results(fit, saved$new, methods[names(expected)])
      expect_identical(lengths(found), lengths(expected), label = name)
      corrected <- if (fit$version == 1) corrected_methods(fit) else corrected_results[[name]]
      kept <- setdiff(names(expected), corrected)
      # Under a family, sigma() follows that of glm(), which R 4.3 changed.
      if (has_link(fit) && getRversion() >= "4.3.0") kept <- setdiff(kept, "sigma")
      tolerance <- saved_tolerance(name, 1e-7)
      expect_equal(found[kept], expected[kept], tolerance = tolerance, label = name)
    }
  }
}

test_that("fits and grids saved in every released format open whole, and predict as they did", {
  for (saved in lapply(saved_versions, read_saved)) {
    for (name in names(saved$fits)) {
      found <- saved_prediction(saved$fits[[name]], saved$new)
      expected <- saved$expected[[name]]
      expect_equal(found, expected, tolerance = saved_tolerance(name, 1e-9), label = name)
      means <- seq_len(nrow(saved$new))
      expect_close(unlist(found)[means], unlist(expected)[means], 1e-9, name)
    }
    expect_equal(lapply(saved$grids, saved_grid_results), saved$grid_results, tolerance = 1e-7)
  }
})

test_that("saved fits give what they gave in every method and plot", {
  skip_on_cran()
  expect_saved_results(saved_methods)
})

test_that("the band of a term that was shrunk to nothing is the same under any LAPACK", {
  # The reference LAPACK and OpenBLAS both give these.
  saved <- read_saved(6)
  expected <- list(
    smooth = c(0.101889832104, 0.199435141669, 0.172387133386, 0.190579991553),
    binomial = c(0.131392840139, 0.172892210211, 0.130488888510, 0.211727124847)
  )
  for (name in names(expected)) {
    expect_close(saved_prediction(saved$fits[[name]], saved$new)$se.fit, expected[[name]], 1e-10)
  }
})

test_that("a fit in the present format gives the same after it is saved and opened", {
  d <- noisy_curve(60)
  fits <- list(
    basisreg(y ~ phi_smooth(x) + phi_gp(z) + phi_random(g:round(v)), d, weights = d$w),
    basisreg(y > 1 ~ phi_gauss(x), d, family = binomial), localreg(y ~ x, d)
  )
  methods <- saved_methods[!startsWith(names(saved_methods), "plot")]
  for (fit in fits) {
    expect_identical(fit$version, format_version)
    opened <- unserialize(serialize(fit, NULL))
    expect_identical(saved_results(opened, d, methods), saved_results(fit, d, methods))
  }
})

test_that("a crossed group of format 6 still knows its levels that have a colon", {
  d <- transform(noisy_curve(60), shift = c("06:00", "14:00"))
  fit <- old <- basisreg(y ~ phi_random(shift:g), d)
  old$version <- 6L
  old$blueprints$mean$levels[[1]] <- gsub("`", "", fit$blueprints$mean$levels[[1]])
  expect_close(predict(old, d), fitted(fit))
})

for (package in names(saved_integrations)) {
  test_that(paste("saved fits give what they gave in", package), {
    skip_if_not_installed(package)
    # The standard errors saved for `dates` hold rounding error. The next tests give the right ones.
    wrong <- if (package %in% c("emmeans", "marginaleffects")) "dates"
    expect_saved_results(saved_integrations[package], except = wrong)
  })
}

test_that("emmeans keeps its digits where the coefficients nearly cancel", {
  skip_if_not_installed("emmeans")
  for (saved in lapply(saved_versions, read_saved)) {
    found <- summary(emmeans::emmeans(saved$fits$dates, ~day, at = saved$new["day"]))
    expect_close(found$emmean, saved$expected$dates$fit[, "fit"], 1e-8)
    expect_close(found$SE, saved$expected$dates$se.fit, 1e-8)
  }
})

test_that("marginaleffects refuses standard errors that rounding has spoilt", {
  skip_if_not_installed("marginaleffects")
  rlang::local_bindings("%||%" = rlang::`%||%`, .env = globalenv())
  withr::local_options(marginaleffects_safe = FALSE)
  found <- function(saved, ...) marginaleffects::predictions(saved$fits$dates, saved$new, ...)
  first <- read_saved(1)
  expect_error(found(first), "nearly cancel, as in a wide basis")
  expect_close(found(first, vcov = FALSE)$estimate, first$expected$dates$fit[, "fit"], 1e-8)
  later <- read_saved(6)
  expect_close(found(later)$std.error, later$expected$dates$se.fit, 1e-3)
})

test_that("a term written for the first release is fitted as it was", {
  saved <- read_saved(1)
  for (name in c("user", "user_bayes")) {
    old <- saved$fits[[name]]
    d <- model.frame(old)
    select <- if (name == "user") "reml" else "bayes"
    fit <- basisreg(`environment<-`(formula(old), environment()), d, select = select)
    expect_identical(names(coef(fit)), names(coef(old)))
    expect_equal(hyperparameters(fit), hyperparameters(old), tolerance = 1e-3)
    expect_same_predictions(as_given(fit), old, saved$new, 1e-5)
  }
})

test_that("a fit from the future is refused", {
  d <- wiggle()
  for (fit in list(basisreg(y ~ phi_gauss(x), d), localreg(y ~ x, d))) {
    fit$version <- format_version + 1L
    for (method in c(predict, print, fitted, autoplot)) {
      expect_error(method(fit), "Update basisreg", class = "basisreg_error_version")
    }
  }
})
