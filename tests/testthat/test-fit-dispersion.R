expect_dispersed <- function(code, pattern) {
  expect_warning(fit <- code, pattern, class = "basisreg_warning_dispersion")
  fit
}

spread_counts <- function(n = 200) {
  withr::local_seed(1)
  d <- data.frame(x = runif(n), g = gl(20, 1, n), row = seq_len(n), w = runif(n, 300, 900))
  d$y <- rnbinom(n, 4, mu = 200 * exp(sin(5 * d$x)))
  d$hits <- rbinom(n, 300, plogis(sin(5 * d$x) + rnorm(n, 0, 0.4)))
  d$yes <- rbinom(n, 1, plogis(2 * sin(5 * d$x)))
  d
}

test_that("overdispersed counts get the quasi family's curve, and their own family's band", {
  d <- spread_counts()
  for (model in every_term[c("smooth", "gauss", "gp", "poly")]) {
    fit <- expect_dispersed(basisreg(model, d, family = poisson), "negbin")
    quasi <- basisreg(model, d, family = quasipoisson)
    found <- predict(fit, type = "link", se.fit = TRUE)
    expected <- predict(quasi, type = "link", se.fit = TRUE)
    expect_close(found$fit, expected$fit, 2e-3)
    expect_close(found$se.fit * sqrt(summary(quasi)$dispersion), expected$se.fit, 0.05)
    expect_identical(c(family(fit)$family, summary(fit)$dispersion), c("poisson", "1"))
  }
  smooth <- function(...) predict(overdispersed(basisreg(y ~ phi_smooth(x), d, ...)))
  expect_close(smooth(family = poisson, select = "bayes"), smooth(family = quasipoisson), 0.03)
  d <- spread_counts(5000)
  parts <- split(d, d$g)
  chunks <- expect_dispersed(basisreg_chunks(y ~ phi_smooth(x), parts, family = poisson), "negbin")
  expect_close(predict(chunks, d), smooth(family = quasipoisson), 1e-3)
})

test_that("so do trials, and rows with sampling weights of any size", {
  d <- spread_counts()
  model <- cbind(hits, 300 - hits) ~ phi_smooth(x)
  fit <- expect_dispersed(basisreg(model, d, family = binomial), "quasibinomial")
  expect_close(fitted(fit), fitted(basisreg(model, d, family = quasibinomial)), 2e-3)
  for (w in list(d$w, round(d$w), d$w / sum(d$w), d$w / 550)) {
    d$w <- w
    at <- function(family) basisreg(yes ~ phi_smooth(x), d, weights = w, family = family)
    fit <- expect_dispersed(at(binomial), "sampling weights")
    expect_close(fitted(fit), fitted(at(quasibinomial)), 0.02)
  }
  fit <- expect_dispersed(basisreg(y ~ phi_smooth(x), d, 1e5 * w, family = "negbin"), "their mean")
  expect_lt(criteria(fit)[["edf"]], 10)
})

test_that("groups keep the quasi family's variance, and an effect for each row is no excess", {
  d <- spread_counts()
  d$y <- round(d$y * exp(cos(1:20))[d$g])
  model <- y ~ phi_smooth(x) + phi_random(g)
  fit <- expect_dispersed(basisreg(model, d, family = poisson), "overdispersed")
  expect_close(setting(fit, "sd"), setting(basisreg(model, d, family = quasipoisson), "sd"), 0.02)
  expect_silent(basisreg(update(model, ~ . + phi_random(row)), d, family = poisson))
})

test_that("frequencies, rare events, jumps and peaks are not overdispersion", {
  withr::local_seed(1)
  d <- data.frame(age = sample(20:70, 3000, TRUE), cases = 1)
  d$y <- rbinom(3000, 1, plogis(sin(d$age / 7)))
  table <- aggregate(cases ~ age + y, d, sum)
  model <- y ~ phi_smooth(age)
  whole <- basisreg(model, d, family = binomial)
  for (fit in expect_silent(list(
    basisreg(model, table, cases, family = binomial),
    basisreg_chunks(model, split(table, table$y), weights = cases, family = binomial)
  ))) {
    expect_close(predict(fit, table), predict(whole, table), 0.02)
  }
  expect_silent(basisreg(Survived ~ Class + Sex, as.data.frame(Titanic), Freq, family = binomial))
  d$time <- c(1e-4, rexp(2999))
  d$y <- c(1, rbinom(2999, 1, 0.02))
  expect_silent(basisreg(y ~ phi_smooth(age) + offset(log(time)), d, family = poisson))
  x <- 1:300
  for (mean in list(40 + 80 * (x > 90), 40 + 150 * exp(-(x - 90)^2 / 20))) {
    expect_silent(basisreg(rpois(300, mean) ~ phi_smooth(x), family = poisson))
  }
})

test_that("a curve does not chase a lone wild count", {
  withr::local_seed(1)
  d <- data.frame(x = 1:100, y = replace(rpois(100, 10), 40, 500))
  fit <- expect_dispersed(basisreg(y ~ phi_smooth(x), d, family = poisson), "overdispersed")
  expect_lt(max(fitted(fit)), 100)
})

test_that("a cycle that the first knots miss is not taken for overdispersion", {
  withr::local_seed(1)
  d <- data.frame(t = 1:4000)
  truth <- 4.7 + 0.09 * sinpi(d$t / 140) + 0.03 * sinpi(d$t / 55)
  d$y <- rpois(4000, exp(truth))
  fit <- expect_silent(basisreg(y ~ phi_smooth(t), d, family = poisson, correlation = FALSE))
  expect_lt(sd(predict(fit, type = "link") - truth), 0.02)
})
