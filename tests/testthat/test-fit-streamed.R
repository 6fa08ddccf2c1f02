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
    # The rows are all held, but a text response is surveyed again once its outcomes are known.
    expect_lte(readings / 6, 2)
    measures <- c(
      "deviance", "null.deviance", "dispersion", if (is.infinite(interval_df(fit))) "aic"
    )
    expect_equal(summary(fit)[measures], summary(whole)[measures], tolerance = tolerance)
    # Chunks are tested on the last working problem, and rows in memory one step after it.
    expect_close(test_terms(fit)$statistic, test_terms(whole)$statistic, 1e-3 + 10 * tolerance)
  }
})

# The fit of rows that are too many to hold, and the most times that any chunk was read.
streamed_fit <- function(model, d, ...) {
  withr::local_options(basisreg.held = nrow(d) / 4)
  chunks <- split(d[order(d$x), ], rep(1:4, nrow(d) * c(1, 2, 3, 4) / 10))
  readings <- double(4)
  read <- function(i) {
    readings[[i]] <<- readings[[i]] + 1
    chunks[[i]]
  }
  list(fit = basisreg_chunks(model, 1:4, read, ...), readings = max(readings))
}

# Two fits differ by less than a fifth of a standard error, and their errors by less than 5%.
expect_alike <- function(fit, whole, d) {
  both <- lapply(list(fit, whole), predict, d[1:200, ], type = "link", se.fit = TRUE)
  expect_lt(sqrt(mean(((both[[1]]$fit - both[[2]]$fit) / both[[2]]$se.fit)^2)), 0.2)
  expect_close(both[[1]]$se.fit, both[[2]]$se.fit, 0.05)
}

test_that("curves read their chunks three times under Gaussian noise", {
  d <- transform(noisy_curve(20000), exact = 100 * x + y / 10)
  models <- c(
    y ~ phi_smooth(x) + phi_smooth(z) + g + v, y ~ g + phi_smooth(x, by = g), exact ~ phi_smooth(x)
  )
  for (model in models) {
    found <- streamed_fit(model, d)
    expect_lte(found$readings, 3)
    expect_alike(found$fit, basisreg(model, d), d)
  }
  expect_lt(abs(mean(predict(found$fit, d, type = "terms"))), 1e-10)
})

test_that("curves read their chunks at most eight times under a family", {
  d <- family_data(20000)
  cases <- list(list("yes", binomial), list("spread", "negbin"), list("size", Gamma("log")))
  for (case in cases) {
    model <- with_response(y ~ phi_smooth(x) + g + offset(v / 5), as.name(case[[1]]))
    found <- streamed_fit(model, d, family = case[[2]])
    whole <- basisreg(model, d, family = case[[2]])
    expect_lte(found$readings, 8)
    expect_alike(found$fit, whole, d)
    measures <- c("deviance", "null.deviance", "dispersion")
    expect_equal(summary(found$fit)[measures], summary(whole)[measures], tolerance = 5e-3)
  }
})

test_that("a curve that is nearly a line keeps its band on hundreds of knots", {
  d <- transform(noisy_curve(2e5), y = x + v)
  found <- streamed_fit(y ~ phi_smooth(x), d)
  expect_gt(length(coef(found$fit)), most_modes[["primal"]])
  expect_alike(found$fit, basisreg(y ~ phi_smooth(x), d), d)
})

test_that("a level or a cycle that the sample misses is fitted all the same", {
  d <- noisy_curve(20000)
  d$rare <- replace(double(20000), order(d$x)[c(7, 9)], 1)
  d$y <- d$y + 5 * d$rare + sd(d$y) * sin(400 * d$x) / 25
  model <- y ~ phi_smooth(x) + rare
  expect_alike(streamed_fit(model, d)$fit, basisreg(model, d), d)
})

test_that("with no phi term, chunks give glm()'s fit, on workers too", {
  skip_if_not_installed("future")
  d <- family_data(5000)
  withr::local_options(basisreg.held = 2000)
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
  withr::local_options(basisreg.held = 2000)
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
