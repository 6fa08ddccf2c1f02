rho_of <- function(...) setting(basisreg(...), "rho")

drifting <- function(n = 300, rho = 0.7, seed = 2) {
  withr::local_seed(seed)
  d <- data.frame(t = seq_len(n), v = rnorm(n), truth = 3 * sin(6 * seq_len(n) / n))
  d$y <- d$truth + c(arima.sim(list(ar = rho), n))
  d
}

test_that("undeclared serial noise gives the fit of the declared, for any curve", {
  d <- drifting()
  for (model in c(y ~ phi_smooth(t) + v, y ~ phi_gauss(t), y ~ phi_sigmoid(t))) {
    found <- expect_silent(basisreg(model, d))
    expect_same_predictions(found, basisreg(model, d, correlation = ~t), d)
    plain <- basisreg(model, d, correlation = FALSE)
    expect_length(setting(plain, "rho"), 0)
    expect_lt(rms(fitted(found) - d$truth), 0.75 * rms(fitted(plain) - d$truth))
  }
  expect_output(print(found), "Correlation: ~ t \\(found in the data.*rho 0.[67]")
  expect_null(c(summary(found)$notes, summary(plain)$notes))
  expect_equal(rho_of(y ~ phi_smooth(t, adaptive = TRUE), d), rho_of(y ~ phi_smooth(t), d))
})

test_that("a series may be shuffled, dated, weighted, gappy, grouped or hold outliers", {
  d <- drifting()
  rho <- rho_of(y ~ phi_smooth(t), d)
  d$`the month` <- seq(as.Date("1990-01-01"), by = "month", length.out = 300)
  expect_close(rho_of(y ~ phi_smooth(`the month`), d[order(d$v), ]), rho, 1e-3)
  expect_close(rho_of(y * 1e100 ~ phi_smooth(t), d, weights = rep(7, 300)), rho, 1e-3)
  expect_close(rho_of(y ~ phi_smooth(t), d[d$v < 0.8, ]), rho, 0.1)
  expect_length(rho_of(y + 9 * (t %% 97 == 0) ~ phi_smooth(t), d), 1)
  two <- transform(rbind(drifting(), drifting(seed = 3)), site = gl(2, 300))
  for (model in c(y ~ site + phi_smooth(t, by = site), y ~ phi_smooth(t) + phi_random(site))) {
    expect_equal(rho_of(model, two), rho_of(model, two, correlation = ~ t | site))
  }
  expect_length(rho_of(y ~ phi_smooth(t, max_df = 20), drifting(6000)), 1)
  lake <- data.frame(year = c(time(LakeHuron)), feet = c(LakeHuron))
  expect_close(rho_of(feet ~ phi_smooth(year), lake), 0.8, 0.05)
})

test_that("jumps, spikes, chirps and cycles stay curves", {
  withr::local_seed(1)
  for (n in c(100, 400)) {
    x <- seq_len(n) / n
    signals <- list(
      sin(6 * x), 4 * (floor(11 * sqrt(x)) %% 3), 9 * rowSums(exp(-outer(60 * x, 7 * 1:8, "-")^2)),
      12 * sqrt(x) * sin(4 / (x + 0.08))
    )
    for (signal in signals) expect_length(rho_of(signal + rnorm(n) ~ phi_smooth(x)), 0)
  }
  x <- 1:300 / 300
  expect_length(rho_of(sin(150 * x^2) + rnorm(300, 0, 0.3) ~ phi_smooth(x)), 0)
  for (series in list(lynx, log(lynx), log(AirPassengers), ldeaths, nottem, head(co2, 200))) {
    expect_length(rho_of(c(series) ~ phi_smooth(seq_along(series))), 0)
  }
})

test_that("where the fit cannot take serial noise by itself, the summary points to it", {
  d <- drifting()
  d$other <- d$v
  notes <- function(...) toString(summary(basisreg(...))$notes)
  expect_match(notes(y ~ phi_smooth(t), d, lambda = 1e-6), "Add correlation = ~ t.", fixed = TRUE)
  both <- summary(basisreg(cbind(y, other) ~ phi_smooth(t), d))
  expect_identical(lengths(lapply(both, `[[`, "notes")), c(y = 1L, other = 0L))
  panel <- transform(drifting(600, 0.8), t = 1:12, y = y - truth, id = gl(50, 12))
  expect_match(notes(y ~ phi_smooth(t) + phi_random(id), panel), "~ t | id.", fixed = TRUE)
})

test_that("chunks cannot have serial noise, and say so", {
  chunks <- split(drifting(5000, 0.5), rep(1:10, each = 500))
  fit <- function(...) basisreg_chunks(y ~ phi_smooth(t, max_df = 20), chunks, ...)
  expect_warning(fit(), "along `t`", class = "basisreg_warning_serial")
  expect_silent(fit(correlation = FALSE))
  expect_silent(basisreg_chunks(v ~ phi_smooth(t), chunks))
})

test_that("fits that found serial noise compare with those that did not", {
  d <- drifting(150)
  fits <- function(...) list(basisreg(y ~ t, d, ...), basisreg(y ~ phi_smooth(t), d, ...))
  expect_equal(do.call(anova, fits()), do.call(anova, fits(correlation = ~t)))
  scores <- compare_fits(found = fits()[[2]], declared = fits(correlation = ~t)[[2]], folds = 8)
  expect_close(scores$rmse[[1]], scores$rmse[[2]], 0.1)
})

test_that("the score of a step function is the sum over all its partitions", {
  y <- c(0.3, -1, 2, 2.2, 0.1)
  precision <- c(4, 1, 9, 2, 3)
  jumps <- as.matrix(expand.grid(rep(list(0:1), 4)))
  densities <- apply(jumps, 1, function(jump) {
    covariance <- outer(cumsum(c(0, jump)), cumsum(c(0, jump)), "==") + diag(1 / precision)
    prod(dbinom(jump, 1, 0.2)) * exp(-sum(y * solve(covariance, y)) / 2) /
      sqrt(det(2 * pi * covariance))
  })
  expect_close(cpp_step_score(y, precision, 0.2), -log(sum(densities)))
})

test_that("the evidence for serial noise is that of the model with it declared", {
  two <- transform(rbind(drifting(120), drifting(120, seed = 3)), site = rep(1:2, each = 120))
  two <- transform(two, w = exp(sin(t)))[two$v < 1, ]
  for (by in list(NULL, two$site)) {
    table <- series_table(list(
      y = two$y, weights = two$w, residuals = two$y, time = as.double(two$t),
      level = by, group = two$site
    ))
    found <- cpp_fit_series(table, series_knots(table, 24), most_rho, Inf)
    d <- transform(two, y = table$y, site = factor(site))
    model <- if (is.null(by)) y ~ phi_smooth(t) else y ~ site + phi_smooth(t, by = site)
    declared <- basisreg(model, d, w, correlation = ~ t | site)
    # The evidence gives all levels one lambda.
    shared <- function(log) update(declared, lambda = exp(log))
    best <- optimize(function(log) criteria(shared(log))[["reml"]], c(-12, 12), tol = 0.3)
    if (!is.null(by)) declared <- shared(best$minimum)
    expect_lt(abs(found$rho - setting(declared, "rho")), 0.02)
    expect_lt(abs(found$score - criteria(declared)[["reml"]]), 0.5)
    expect_lt(rms(found$residuals - residuals(declared)), 0.05 * sigma(declared))
  }
})
