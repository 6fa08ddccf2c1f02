for (package in c("sandwich", "lmtest", "car")) skip_if_not_installed(package)

model <- Ozone ~ Wind * factor(Month) + Temp
ours <- basisreg(model, airquality, weights = Day)
theirs <- lm(model, airquality, weights = Day)

test_that("robust covariances are lm's", {
  for (type in c("HC0", "HC1", "HC3", "const")) {
    expect_equal(sandwich::vcovHC(ours, type), sandwich::vcovHC(theirs, type))
  }
  cluster <- airquality$Day %% 7
  for (covariance in c(
    sandwich::sandwich, function(fit) sandwich::NeweyWest(fit, lag = 2, prewhite = FALSE),
    function(fit) sandwich::vcovCL(fit, cluster, type = "HC1"),
    function(fit) sandwich::vcovCL(fit, cluster, type = "HC0")
  )) {
    expect_equal(covariance(ours), covariance(theirs))
  }
})

test_that("lmtest and car give lm's tables", {
  expect_equal(
    lmtest::coeftest(ours, sandwich::vcovHC)[, ], lmtest::coeftest(theirs, sandwich::vcovHC)[, ]
  )
  pair <- function(fit) lmtest::waldtest(fit(mpg ~ wt, mtcars), fit(mpg ~ wt + hp + am, mtcars))
  expect_equal(pair(basisreg), pair(lm))
  for (type in 2:3) {
    expect_equal(car::Anova(ours, type = type), car::Anova(theirs, type = type))
  }
  robust <- function(fit) suppressMessages(car::Anova(fit, white.adjust = TRUE))
  expect_close(na.omit(robust(ours)[["F"]]), na.omit(robust(theirs)[["F"]]))
  equal_slopes <- function(fit) car::linearHypothesis(fit, "Wind = Temp", test = "F")[2, "F"]
  expect_close(equal_slopes(ours), equal_slopes(theirs))
})

test_that("a penalised fit has the sandwich of ridge regression, and its own tests", {
  d <- wiggle()
  fit <- basisreg(y ~ z + phi_gauss(x, width = 0.2), d, lambda = 0.1)
  x <- cbind(1, d$z, gauss_columns(d$x, 0.2))
  dense <- dense_ridge(x, d$y, c(0, 0, rep(0.1, ncol(x) - 2)))
  scores <- (x * (d$y - dense$fitted)) %*% dense$vcov / dense$sigma^2
  expect_close(sandwich::vcovHC(fit, "HC0"), crossprod(scores))
  expect_identical(unname(is.na(lmtest::coeftest(fit)[, 4])), seq_len(ncol(x)) > 2)
  expect_equal(car::Anova(fit)[["Pr(>F)"]][1:2], test_terms(fit)$p.value)
  expect_refused(lmtest::waldtest(fit, basisreg(y ~ z, d)), "penalised")
  expect_refused(sandwich::vcovHC(basisreg(y ~ phi_gp(x), d)), "kernel matrix")
})

test_that("clustered errors have the small-sample correction of lm(), unless a type is given", {
  skip_if_not_installed("sandwich")
  fits <- list(basisreg(uptake ~ Type * factor(conc), CO2), lm(uptake ~ Type * factor(conc), CO2))
  for (type in list(NULL, "HC0", "HC1")) {
    found <- lapply(fits, sandwich::vcovCL, cluster = CO2$Plant, type = type)
    expect_close(found[[1]], found[[2]])
  }
})

test_that("the bootstrap is that of refits on the resampled clusters", {
  by_hand <- function(refit, cluster) {
    rows <- split(seq_along(cluster), cluster)
    cov(t(replicate(8, refit(unlist(sample(rows, replace = TRUE))))))
  }
  expect_bootstrap <- function(fit, refit, cluster) {
    found <- withr::with_seed(1, sandwich::vcovBS(fit, cluster, R = 8))
    expect_close(found, withr::with_seed(1, by_hand(refit, cluster)), 1e-5)
  }
  counts <- Claims ~ Age + offset(log(Holders))
  claims <- MASS::Insurance
  expect_bootstrap(
    overdispersed(basisreg(counts, claims, family = poisson)),
    function(rows) coef(glm(counts, poisson, claims[rows, ])), claims$District
  )
  d <- wiggle()
  x <- cbind(1, gauss_columns(d$x, 0.2))
  penalty <- diag(c(0, rep(0.1, ncol(x) - 1)))
  expect_bootstrap(
    basisreg(y ~ phi_gauss(x, width = 0.2), d, lambda = 0.1),
    function(rows) c(solve(crossprod(x[rows, ]) + penalty, crossprod(x[rows, ], d$y[rows]))),
    seq_len(nrow(d))
  )
  expect_refused(sandwich::vcovBS(ours, type = "wild"), "type")
})

test_that("lmtest tests the residuals about a curve", {
  fit <- basisreg(accel ~ phi_smooth(times), MASS::mcycle, correlation = FALSE)
  expected <- lmtest::bptest(lm(MASS::mcycle$accel ~ fitted(fit)))
  expect_close(lmtest::bptest(fit)$statistic, expected$statistic)
  expect_refused(lmtest::bptest(update(fit, sigma = ~times)), "least squares")
})
