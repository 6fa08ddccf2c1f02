# A format's fixture may be in two files, both written by code that had that format.
read_saved <- function(version) {
  saved <- readRDS(test_path("fixtures", sprintf("format-%d.rds", version)))
  path <- test_path("fixtures", sprintf("more-of-format-%d.rds", version))
  more <- if (file.exists(path)) readRDS(path)
  for (name in names(Filter(length, more))) saved[[name]] <- c(saved[[name]], more[[name]])
  saved
}

saved_versions <- seq_along(list.files(test_path("fixtures"), "^format-"))

# The fixtures were written with this LAPACK, and another rounds its eigenvalues otherwise. The
# covariance of a term that was shrunk to nothing divides by some as small as 1e-10. That leaves two
# LAPACKs about five digits of it in common, and seven of the term's band.
own_lapack <- La_version() == "3.11.0"

# The methods whose results, as saved before format 3, have been corrected: tests are adjusted, the
# curves of levels are centred, and a noise model does not weigh R squared. They keep their shape.
corrected_methods <- function(fit) {
  model <- open_fit(fit, class(fit))[["model"]]
  c(
    if (length(model$terms) > 0) c("anova", "tidy"),
    if (any(lengths(lapply(model$terms, `[[`, "levels")) > 0)) "predict.terms",
    if (!is.null(fit$noise) || any(model$open_lambda)) "glance",
    if (!is.null(model$rho)) c("glance", "augment")
  )
}

expect_saved_results <- function(methods, except = NULL, versions = saved_versions) {
  tolerance <- if (own_lapack) 1e-7 else 1e-4
  for (saved in lapply(versions, read_saved)) {
    for (name in setdiff(names(saved$fits), except)) {
      fit <- saved$fits[[name]]
      expected <- Filter(length, saved$results[[name]][names(methods)])
      found <- saved_results(fit, saved$new, methods[names(expected)])
      expect_identical(lengths(found), lengths(expected), label = name)
      kept <- setdiff(names(expected), if (fit$version < 3) corrected_methods(fit))
      # Under a family, sigma() follows that of glm(), which R 4.3 changed.
      if (has_link(fit) && getRversion() >= "4.3.0") kept <- setdiff(kept, "sigma")
      expect_equal(found[kept], expected[kept], tolerance = tolerance, label = name)
    }
  }
}

test_that("every format has a fixture", {
  expect_length(saved_versions, format_version)
})

test_that("fits and grids saved in every format open whole, and predict as they did", {
  tolerance <- if (own_lapack) 1e-9 else 1e-6
  for (saved in lapply(saved_versions, read_saved)) {
    for (name in names(saved$fits)) {
      found <- saved_prediction(saved$fits[[name]], saved$new)
      expect_equal(found, saved$expected[[name]], tolerance = tolerance, label = name)
    }
    expect_equal(lapply(saved$grids, saved_grid_results), saved$grid_results, tolerance = 1e-7)
  }
})

test_that("saved fits give what they gave in every method and plot", {
  skip_on_cran()
  plots <- startsWith(names(saved_methods), "plot")
  expect_saved_results(saved_methods[!plots])
  # Plots are slow. Formats from 3 on need no migration, and the last has all their kinds of fit.
  expect_saved_results(saved_methods[plots], versions = c(1, 2, format_version))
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
  expect_error(found(first), "so wide a basis")
  expect_close(found(first, vcov = FALSE)$estimate, first$expected$dates$fit[, "fit"], 1e-8)
  second <- read_saved(2)
  expect_close(found(second)$std.error, second$expected$dates$se.fit, 1e-3)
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
