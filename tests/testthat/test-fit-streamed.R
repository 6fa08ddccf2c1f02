test_that("a family fits in chunks as it does in memory", {
  d <- family_data(6000)
  d$outcome <- as.character(d$outcome)
  # The first chunks have only one of the outcomes.
  chunks <- split(d[order(-d$yes), ], rep(1:6, each = 1000))
  for (case in every_family) {
    model <- with_response(y ~ phi_smooth(x) + phi_gauss(z) + g + offset(v / 5), case[[1]])
    readings <- 0
    read <- function(chunk) {
      readings <<- readings + 1
      chunk
    }
    fit <- expect_sound(basisreg_chunks(model, chunks, read, family = case[[2]]))
    whole <- overdispersed(basisreg(model, d, family = case[[2]]))
    tolerance <- if (is.character(case[[2]])) 5e-3 else 1e-5
    expect_same_predictions(fit, whole, d[1:50, ], tolerance)
    expect_lte(readings / 6, 39)
    measures <- c(
      "deviance", "null.deviance", "dispersion", if (is.infinite(interval_df(fit))) "aic"
    )
    expect_equal(summary(fit)[measures], summary(whole)[measures], tolerance = tolerance)
    # Chunks are tested on the last working problem, and rows in memory one step after it.
    expect_close(test_terms(fit)$statistic, test_terms(whole)$statistic, 1e-3 + 10 * tolerance)
  }
})

test_that("with no phi term, chunks give glm()'s fit, on workers too", {
  skip_if_not_installed("future")
  d <- family_data(5000)
  peer <- tight_glm(yes ~ g * x, binomial("probit"), d, ceiling(w))
  fit <- function() {
    overdispersed(
      basisreg_chunks(yes ~ g * x, split(d, d$g), weights = ceiling(w), family = binomial("probit"))
    )
  }
  here <- fit()
  expect_equal(coef(summary(here)), coef(summary(peer)), tolerance = 1e-6)
  expect_close(c(AIC(here), summary(here)$null.deviance), c(AIC(peer), peer$null.deviance))
  old <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(old))
  expect_identical(vcov(fit()), vcov(here))
})

test_that("random effects, separation and bad responses are seen in chunks", {
  d <- transform(family_data(5000), id = rep(1:500, 10))
  d$yes <- as.integer(d$v + rep(sin(1:500), 10) + qlogis(d$z) > 0)
  chunks <- split(d, d$g)
  model <- yes ~ v + phi_random(id)
  expect_same_predictions(
    basisreg_chunks(model, chunks, family = binomial), basisreg(model, d, family = binomial),
    d[1:50, ], 1e-6
  )
  expect_warning(
    basisreg_chunks(count * (id != 7) ~ x + I(id == 7), chunks, family = poisson),
    class = "basisreg_warning_separation"
  )
  expect_refused(basisreg_chunks(count - 3 * (g == "c") ~ x, chunks, family = poisson), "holds -")
  expect_refused(basisreg_chunks(as.character(g) ~ x, chunks, family = binomial), "two levels")
})
