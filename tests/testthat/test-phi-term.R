# The B-spline of vignette("extending"), defined outside the package's namespace.
define_bspline <- function(env = parent.frame()) {
  paths <- c(
    test_path("..", "..", "vignettes", "extending.Rmd"),
    system.file("doc", "extending.Rmd", package = "basisreg")
  )
  skip_if(!any(file.exists(paths)), "The vignette is not at hand")
  lines <- readLines(paths[file.exists(paths)][[1]])
  lines <- lines[-seq_len(match("```{r bspline}", lines))]
  code <- lines[seq_len(match("```", lines) - 1)]
  expect_lt(length(code), 40)
  outside <- new.env(parent = as.environment("package:basisreg"))
  eval(parse(text = code), outside)
  outside$phi_bspline
}

test_that("a basis from outside the package equals mgcv's P-spline, and is tuned and plotted", {
  skip_if_not_installed("mgcv")
  phi_bspline <- define_bspline()
  d <- noisy_curve(200)
  fit <- basisreg(y ~ x + phi_bspline(x, pieces = 10) + v, d)
  knots <- list(x = min(d$x) + diff(range(d$x)) * (-3:13) / 10)
  knots$x[[14]] <- max(d$x)
  peer <- mgcv::gam(y ~ s(x, bs = "ps", k = 13) + v, data = d, knots = knots, method = "REML")
  expect_close(fitted(fit), fitted(peer), 1e-4)
  expect_close(predict(fit, d, se.fit = TRUE)$se.fit, predict(peer, se.fit = TRUE)$se.fit, 1e-3)

  tuned <- basisreg(y ~ x + phi_bspline(x) + v, d)
  expect_true(all(hyperparameters(tuned)$chosen))
  expect_lte(criteria(tuned)[["reml"]], criteria(fit)[["reml"]] + 1e-6)
  for (type in c("fit", "basis", "tuning")) expect_silent(plot_text(autoplot(tuned, type)))
})
