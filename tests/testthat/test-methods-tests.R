test_that("with no penalty, the tests and drop1() are lm's", {
  models <- c(
    Ozone ~ Wind * factor(Month) + poly(Temp, 2), Ozone ~ 0 + Wind + Temp,
    Ozone ~ Wind + offset(Day)
  )
  for (model in models) {
    ours <- basisreg(model, airquality, weights = Day)
    theirs <- lm(model, airquality, weights = Day)
    expected <- drop1(theirs, labels(theirs), test = "F")[-1, ]
    found <- test_terms(ours)
    expect_identical(found$term, labels(theirs))
    expect_close(as.matrix(found[-1]), as.matrix(expected[c("Df", "F value", "Pr(>F)")]))
    for (test in c("none", "F", "Chisq")) {
      expect_equal(drop1(ours, test = test), drop1(theirs, test = test))
    }
  }
})

test_that("summary(), drop1() and both forms of anova() show the same tests", {
  d <- transform(noisy_curve(120, sd = 1), id = gl(12, 10))
  fit <- basisreg(y ~ g + phi_smooth(x) + phi_gauss(z) + phi_random(id), d)
  p <- test_terms(fit)$p.value
  expect_equal(anova(fit)[["Pr(>F)"]][1:4], p)
  expect_equal(drop1(fit)[["Pr(>F)"]][-1], p)
  expect_equal(tail(summary(fit)$terms$p.value, 3), p[-1])
  for (k in 1:4) {
    smaller <- basisreg(reformulate(labels(fit)[-k], "y"), d)
    expect_equal(anova(smaller, fit)[2, "Pr(>F)"], p[[k]])
  }
})

test_that("the p values of a useless curve are uniform, and a real one is found", {
  for (basis in c("phi_smooth", "phi_gauss", "phi_gp")) {
    p <- vapply(1:60, function(seed) {
      d <- transform(noisy_curve(50, seed, 0.5), y = y - truth + sin(6 * x))
      test_terms(basisreg(reformulate(sprintf("%s(%s)", basis, c("x", "z")), "y"), d))$p.value
    }, double(2))
    expect_lt(median(p[1, ]), 1e-6)
    expect_gt(ks.test(p[2, ], "punif")$p.value, 0.01)
  }
})

test_that("a test does not depend on units, origins or the order of the rows", {
  d <- noisy_curve(80, sd = 1.5)
  moved <- transform(d, x = 1e4 * x - 7, y = 1e-5 * y + 3)[80:1, ]
  for (model in scale_free_terms[c("gauss", "poly", "linear", "gp", "smooth")]) {
    found <- lapply(list(d, moved), function(data) test_terms(basisreg(model, data))$p.value)
    expect_equal(found[[1]], found[[2]], tolerance = 1e-3)
  }
})

test_that("a balanced random effect has about the p value of the F test", {
  d <- transform(noisy_curve(60), id = gl(10, 6), y = v + 0.3 * cos(rep(1:10, each = 6)))
  expected <- anova(lm(y ~ id, d))[1, "Pr(>F)"]
  expect_equal(test_terms(basisreg(y ~ phi_random(id), d))$p.value, expected, tolerance = 0.02)
})

test_that("serial noise is not taken for a trend", {
  withr::local_seed(1)
  p <- replicate(30, {
    d <- data.frame(t = 1:150, y = c(arima.sim(list(ar = 0.7), 150)))
    test_terms(basisreg(y ~ phi_smooth(t), d, correlation = ~t))$p.value
  })
  expect_lt(mean(p < 0.05), 0.2)
})

test_that("the saddlepoint gives the tails of F distributions", {
  for (df in list(c(1, 10), c(4, 30), c(20, 500))) {
    p <- c(0.9, 0.5, 0.05, 1e-3, 1e-10)
    ratios <- qf(p, df[[1]], df[[2]], lower.tail = FALSE)
    found <- vapply(ratios, function(ratio) cpp_positive_chance(c(1, -ratio) / df, df), 0)
    expect_lt(max(abs(found / p - 1)), if (df[[1]] == 1) 0.2 else 0.05)
  }
})

test_that("fits that differ by plain terms, or by a curve's bend, are tested for just that", {
  d <- noisy_curve(150)
  smaller <- basisreg(y ~ phi_gauss(x, width = 0.2), d, lambda = 0.1)
  larger <- update(smaller, . ~ . + v + g)
  b <- coef(larger)[c("v", "gb", "gc")]
  wald <- c(b %*% solve(vcov(larger)[names(b), names(b)], b)) / 3
  expect_equal(anova(smaller, larger)[2, "F"], wald, tolerance = 0.05)
  d$y <- d$y - d$truth + 5 * d$x
  bend <- function(d) anova(basisreg(y ~ x, d), basisreg(y ~ phi_smooth(x), d))[2, "Pr(>F)"]
  expect_gt(bend(d), 0.01)
  expect_lt(bend(transform(d, y = y + sin(6 * x))), 1e-10)
})

test_that("many balanced levels have the F test, whether their effects are nil, weak or strong", {
  withr::local_seed(1)
  for (sd in c(0, 0.25, 1)) {
    d <- data.frame(id = gl(320, 3))
    d$y <- rnorm(320, 0, sd)[d$id] + rnorm(960)
    expected <- oneway.test(y ~ id, d, var.equal = TRUE)
    found <- test_terms(basisreg(y ~ phi_random(id), d))
    expect_equal(found$statistic, expected$statistic[[1]], tolerance = 0.005)
    expect_equal(log(found$p.value), log(expected$p.value), tolerance = 0.05)
  }
})

test_that("the p values of many unbalanced levels with no effect are uniform", {
  withr::local_seed(1)
  d <- data.frame(id = factor(rep(1:320, 1 + rpois(320, 2))))
  d$other <- factor(sample(20, nrow(d), TRUE))
  p <- replicate(40, {
    d$y <- rnorm(20)[d$other] + rnorm(nrow(d))
    test_terms(basisreg(y ~ phi_random(id) + phi_random(other), d))$p.value[[1]]
  })
  expect_gt(ks.test(p, "punif")$p.value, 0.01)
})

test_that("a summary solves the model once at most, however many curves and groups it has", {
  withr::local_seed(1)
  d <- data.frame(matrix(runif(6000), 1000), id = factor(rep_len(1:320, 1000)), g = gl(20, 50))
  d$y <- sin(6 * d$X1) + rnorm(320)[d$id] + rnorm(20)[d$g] + rnorm(1000, 0, 0.5)
  groups <- basisreg(y ~ phi_random(id) + phi_random(g), d)
  curves <- basisreg(reformulate(sprintf("phi_smooth(X%d)", 1:6), "y"), d)
  solves <- 0
  count <- function() solves <<- solves + 1
  space <- environment(solve_model)
  suppressMessages(trace("solve_model", as.call(list(count)), print = FALSE, where = space))
  withr::defer(suppressMessages(untrace("solve_model", where = space)))
  summary(groups)
  expect_equal(solves, 0)
  summary(curves)
  expect_equal(solves, 1)
})

test_that("a test is the same at any given lambda, even one that leaves the term nothing", {
  d <- transform(noisy_curve(120, sd = 2), id = gl(12, 10))
  d$y <- d$y + cos(as.integer(d$id))
  p <- vapply(c(1e-10, 1, 1e14), function(lambda) {
    test_terms(basisreg(y ~ v + phi_random(id), d, lambda = lambda))$p.value[[2]]
  }, 0)
  expect_equal(p, rep(p[[2]], 3), tolerance = 0.01)
})

test_that("a root of some effects' covariance agrees with the dense inverse", {
  withr::local_seed(1)
  d <- data.frame(a = factor(rep_len(1:150, 500)), b = factor(sample(30, 500, TRUE)))
  d$y <- rnorm(500)
  best <- basisreg(y ~ phi_random(a) + phi_random(b), d, lambda = c(2, 3))$model$best[[1]]
  expect_false(is.null(best$sparse))
  x <- cbind(1, model.matrix(~ 0 + a, d), model.matrix(~ 0 + b, d))
  expected <- unname(solve(crossprod(x) + diag(best$penalty)))
  for (own in list(c(1, 7, 160, 3), 152:181)) {
    expect_equal(tcrossprod(covariance_root(best, own)), expected[own, own])
  }
})

test_that("a term that is exchanged in a posterior has the modes of a new solve", {
  fit <- basisreg(log(Ozone) ~ Solar.R + phi_gauss(Temp) + phi_gauss(Wind), airquality, Month)
  source <- fitted_source(fit)
  model <- fit$model
  model$terms[[1]] <- reference_term(model$terms[[1]], list(width = 5), source)
  posterior <- reference_solver(source, model, 1, 1)()
  solved <- term_modes(replace(posterior, "sigma", 1), 1)
  exchanged <- exchanged_modes(source, model$terms, 1, 1, fit$model$best[[1]])
  leading <- order(-solved$e)[1:5]
  expect_close(exchanged$e[1:5], solved$e[leading], 1e-8)
  expect_close(abs(exchanged$g[1:5]), abs(solved$g[leading]), 1e-6)
})
