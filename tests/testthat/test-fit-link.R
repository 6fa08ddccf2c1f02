stats_cases <- list(
  list(quote(outcome), binomial()), list(quote(yes == 1), binomial("probit")),
  list(quote(yes), binomial("cloglog")), list(quote(yes), binomial("cauchit")),
  list(quote(cbind(hits, trials - hits)), binomial()),
  list(quote(cbind(hits, trials - hits)), quasibinomial()), list(quote(count), poisson()),
  list(quote(count), poisson("sqrt")), list(quote(count + 3), poisson("identity")),
  list(quote(count), quasipoisson()), list(quote(size), Gamma()), list(quote(size), Gamma("log")),
  list(quote(size), Gamma("identity")), list(quote(size), inverse.gaussian()),
  list(quote(size), inverse.gaussian("log")), list(quote(size), gaussian("log")),
  list(quote(size), gaussian("inverse")), list(quote(size), quasi(power(1 / 3), "mu^2"))
)

test_that("with no phi term, the fit and its methods are glm()'s", {
  d <- family_data()
  d$v[[4]] <- NA
  for (case in stats_cases) {
    model <- with_response(y ~ g + v + x, case[[1]])
    label <- paste(case[[2]]$family, case[[2]]$link)
    fit <- expect_sound(basisreg(model, d, family = case[[2]], na.action = na.exclude))
    peer <- tight_glm(model, case[[2]], d, na.action = na.exclude)
    same <- function(method, ...) {
      expect_equal(method(fit, ...), method(peer, ...), tolerance = 1e-6, label = label)
    }
    for (method in c(
      coef, vcov, fitted, residuals, deviance, df.residual, sigma, AIC, BIC, hatvalues, rstandard,
      rstudent, cooks.distance, weights, function(x) coef(summary(x)), function(x) family(x)[1:2],
      function(x) summary(x)[c("null.deviance", "dispersion", "df.null")]
    )) {
      same(method)
    }
    for (type in c("response", "pearson", "working")) same(residuals, type)
    for (type in c("response", "link", "terms")) {
      if (type == "terms") same(predict, d[5:9, ], type = type)
      if (type != "terms") same(predict, d[1:9, ], type = type, se.fit = TRUE)
    }
  }
})

test_that("weights, offsets and subsets are glm()'s too", {
  d <- family_data()
  d$w[[3]] <- 0
  pairs <- list(
    list(count ~ g + offset(log(time)), poisson, quote(w)),
    list(hits / trials ~ x, binomial, quote(trials)),
    list(size ~ 0 + x + z + offset(v / 9), Gamma("log"), quote(w)),
    list(cbind(hits, trials - hits) ~ x, "binomial", quote(ceiling(w)))
  )
  for (pair in pairs) {
    arguments <- list(
      pair[[1]], data = d, family = pair[[2]], weights = pair[[3]], subset = quote(v < 1)
    )
    fit <- expect_sound(do.call(basisreg, arguments))
    peer <- do.call(tight_glm, arguments)
    expect_equal(coef(summary(fit)), suppressWarnings(coef(summary(peer))), tolerance = 1e-6)
    expect_close(c(summary(fit)$null.deviance, AIC(fit)), c(peer$null.deviance, AIC(peer)))
    expect_equal(weights(fit), weights(peer))
  }
})

test_that("negbin is glm.nb()", {
  skip_if_not_installed("MASS")
  fit <- expect_silent(basisreg(Days ~ Sex * Age + Eth, MASS::quine, family = "negbin"))
  peer <- MASS::glm.nb(Days ~ Sex * Age + Eth, MASS::quine, control = glm.control(1e-13, 100))
  expect_close(setting(fit, "theta"), peer$theta, 2e-6)
  expect_equal(coef(summary(fit)), coef(summary(peer)), tolerance = 2e-6)
  expect_close(c(AIC(fit), deviance(fit)), c(AIC(peer), deviance(peer)), 2e-6)
  expect_equal(confint(fit), suppressMessages(confint(peer)), tolerance = 1e-4)
  smaller <- list(update(fit, . ~ . - Eth), update(peer, . ~ . - Eth))
  expect_close(anova(smaller[[1]], fit)[2, 5], anova(smaller[[2]], peer)[2, 8], 1e-5)
  known <- MASS::negative.binomial(2)
  expect_equal(
    coef(summary(basisreg(Days ~ Age, MASS::quine, family = known))),
    coef(summary(tight_glm(Days ~ Age, known, MASS::quine))), tolerance = 1e-6
  )
})

test_that("beta and Tweedie fits maximise their likelihoods", {
  skip_if_not_installed("mgcv")
  d <- family_data()
  x <- model.matrix(~ x + g, d)
  losses <- list(
    beta = function(par) {
      mu <- plogis(x %*% par[1:4])
      -sum(dbeta(d$share, mu * par[[5]], (1 - mu) * par[[5]], log = TRUE))
    },
    tweedie = function(par) {
      -sum(mgcv::ldTweedie(d$amount, exp(c(x %*% par[1:4])), par[[5]], par[[6]])[, 1])
    }
  )
  for (name in names(losses)) {
    fit <- basisreg(with_response(y ~ x + g, every_family[[name]][[1]]), d, family = name)
    found <- c(coef(fit), hyperparameters(fit)$value)
    expect_close(-logLik(fit), losses[[name]](found), 1e-10)
    expect_close(
      found, nlminb(1.02 * found, losses[[name]], lower = found - 0.4, upper = found + 0.4)$par,
      1e-4
    )
    expect_equal(attr(logLik(fit), "df"), length(found))
  }
})

test_that("with all settings given, the fit is mgcv's on the same columns, on every path", {
  skip_if_not_installed("mgcv")
  d <- family_data()
  model <- y ~ phi_smooth(x) + phi_gauss(z, width = 0.3) + phi_random(g) + v
  for (case in stats_cases[c(1, 3, 5, 7, 10, 12, 16)]) {
    for (path in c("dense", "one-pass")) {
      formula <- with_response(model, case[[1]])
      fit <- on_path(path, overdispersed(
        basisreg(formula, d, family = case[[2]], lambda = c(0.01, 0.5, 2), integrate = FALSE)
      ))
      peer <- ridge_gam(fit, eval(case[[1]], d), case[[2]])
      expect_close(fitted(fit), fitted(peer), 1e-6)
      expect_close(vcov(fit), peer$Vp, 1e-5)
      expect_close(c(criteria(fit)[["edf"]], deviance(fit)), c(sum(peer$edf), deviance(peer)), 1e-6)
    }
  }
})

test_that("a process in its dual form fits as its columns do", {
  d <- family_data(80)
  fit <- function(...) {
    overdispersed(basisreg(count ~ phi_gp(x, width = 0.3, ...), d, lambda = 2, family = poisson))
  }
  expect_same_predictions(fit(), fit(rank = 30), d, 1e-6)
})

test_that("the marginal likelihood is Laplace's, and the search finds its optimum", {
  d <- family_data(200)
  for (case in every_family[1:3]) {
    model <- with_response(y ~ phi_smooth(x) + phi_random(g) + v + z + log(time), case[[1]])
    at <- function(log_lambda) {
      basisreg(model, d, family = case[[2]], lambda = exp(log_lambda), integrate = FALSE)
    }
    given <- at(c(-4, 1))
    x <- model.matrix(given)
    penalty <- given$model$best[[1]]$penalty
    information <- crossprod(x * sqrt(weights(given, "working"))) + diag(penalty)
    laplace <-
      sum(penalty * coef(given)^2) / 2 - link_likelihood(given) -
      sum(penalty == 0) * log(2 * pi) / 2 +
      (determinant(information)$modulus - sum(log(penalty[penalty > 0]))) / 2
    expect_close(criteria(given)[["reml"]], laplace)
    fit <- at(NA)
    best <- nlminb(
      log(c(fit$model$lambda)), function(x) -logLik(at(x), REML = TRUE),
      control = list(rel.tol = 1e-7)
    )
    expect_lt(criteria(fit)[["reml"]] - best$objective, 0.002)
  }
})

test_that("the other criteria go by the deviance", {
  d <- family_data(400)
  at <- function(...) {
    basisreg(count ~ phi_smooth(x) + g + v + z + offset(log(time)), d, family = poisson, ...)
  }
  for (select in c("gcv", "loo")) {
    fit <- at(select = select)
    score <- function(x) criteria(at(lambda = exp(x)))[[select]]
    expect_close(
      criteria(fit)[[select]], optimize(score, log(fit$model$lambda[[1]]) + c(-3, 3))$objective,
      1e-4
    )
  }
  expect_close(criteria(fit)[["gcv"]], 400 * deviance(fit) / df.residual(fit)^2)
  for (select in c("kfold", "bayes")) expect_close(fitted(at(select = select)), fitted(fit), 0.1)
  held <- vapply(1:5, function(i) {
    predict(tight_glm(count ~ x + g, poisson, d[-i, ]), d[i, ], type = "response")
  }, 0)
  loo <- residuals(overdispersed(basisreg(count ~ x + g, d, family = poisson)), "loo")
  expect_close(d$count[1:5] - loo[1:5], held, 1e-3)
})

test_that("every family fits with every term", {
  d <- family_data(150)
  more <- c(
    y ~ g + phi_smooth(x, by = g), y ~ phi_smooth(x, z), y ~ phi_smooth(z, shape = "increasing"),
    y ~ phi_smooth(x, max_df = 3), y ~ x + phi_random(round(20 * z), v), y ~ phi_smooth(x, by = v)
  )
  models <- c(every_term, more)
  for (k in seq_along(models)) {
    for (case in every_family[(k + 0:2 * 3) %% length(every_family) + 1]) {
      fit <- expect_sound(basisreg(with_response(models[[k]], case[[1]]), d, family = case[[2]]))
      expect_true(all(is.finite(predict(fit, interval = "confidence"))))
      expect_lte(deviance(fit), summary(fit)$null.deviance * (1 + 1e-6))
    }
  }
})

test_that("chosen settings, given back, give the same fit", {
  d <- family_data()
  for (case in every_family) {
    model <- with_response(y ~ phi_smooth(x) + phi_smooth(z), case[[1]])
    fit <- overdispersed(basisreg(model, d, family = case[[2]]))
    again <- overdispersed(basisreg(model, d, family = case[[2]], lambda = setting(fit, "lambda")))
    expect_close(fitted(fit), fitted(again), 2e-4)
  }
})

test_that("responses that a family cannot have are refused, with a value", {
  d <- family_data(40)
  expect_refused(basisreg(count - 7 ~ x, d, family = poisson), "holds -")
  expect_refused(basisreg(replace(count, 2, -1) ~ x, d, family = "negbin"), "holds -1")
  expect_refused(basisreg(replace(share, 2, 1.5) ~ x, d, family = binomial), "holds 1.5")
  expect_refused(basisreg(cbind(hits, hits - 30) ~ x, d, family = binomial), "holds -")
  expect_refused(basisreg(g ~ x, d, family = binomial), "two levels.*\"c\"")
  expect_refused(basisreg(outcome ~ x, d, family = poisson), "\"(no|yes)\"")
  expect_refused(basisreg(amount ~ x, d, family = Gamma), "holds 0")
  expect_refused(basisreg(yes ~ x, d, family = "beta"), "holds 0")
  expect_refused(basisreg(cbind(count, y) ~ x, d, family = poisson), "holds -")
  for (family in list("binomal", gamma, 3, NULL)) {
    expect_refused(basisreg(yes ~ x, d, family = family), "must be a family")
  }
  expect_warning(basisreg(size ~ x, d, family = poisson), class = "basisreg_warning_response")
  expect_warning(basisreg(share ~ x, d, family = binomial), class = "basisreg_warning_response")
})

test_that("what a family cannot honour is refused by name", {
  d <- family_data(40)
  expect_refused(basisreg(yes ~ x, d, family = binomial, noise = "student"), "`noise`")
  expect_refused(basisreg(count ~ x, d, family = poisson, sigma = ~x), "negbin")
  expect_refused(basisreg(y ~ x, d, skew = ~x), "skewed")
  expect_equal(
    coef(basisreg(y ~ x, d, family = gaussian, sigma = ~x)), coef(basisreg(y ~ x, d, sigma = ~x))
  )
})

test_that("separation gives finite predictions, and a warning", {
  d <- family_data(120)
  separated <- function(...) {
    expect_warning(fit <- basisreg(..., data = d), class = "basisreg_warning_separation")
    expect_true(all(is.finite(predict(fit, d, type = "link", interval = "confidence"))))
    expect_output(print(summary(fit)), "separation")
    fit
  }
  expect_close(fitted(separated(x > 0.5 ~ x, family = binomial)), d$x > 0.5, 1e-4)
  separated(x > 0.5 ~ phi_smooth(x), family = binomial)
  separated(abs(x - 0.5) > 0.25 ~ phi_smooth(x), family = binomial)
  separated(0 * yes ~ phi_smooth(x), family = binomial)
  for (level in c("a", "c")) {
    for (family in list(poisson, "negbin", "tweedie")) {
      fit <- separated(count * (g != level) ~ g + phi_smooth(x), family = family)
      expect_lt(max(fitted(fit)[d$g == level]), 1e-5)
    }
  }
})

test_that("a best fit at the edge of a link's range is found, with a warning", {
  d <- data.frame(x = 1:40, y = c(rep(0:1, 10), rep(1, 20)))
  expect_warning(
    fit <- basisreg(y ~ x, d, family = binomial("log")), class = "basisreg_warning_boundary"
  )
  expect_lte(max(fitted(fit)), 1)
  edge <- optimize(function(b) -2 * sum(dbinom(d$y, 1, exp(b * (d$x - 40)), log = TRUE)), c(0, 1))
  expect_close(deviance(fit), edge$objective, 1e-2)
})

test_that("a family's fit does not depend on units, or on the order of the rows", {
  d <- family_data()
  for (case in list(list("size", Gamma("log")), list("size", Gamma()), list("amount", "tweedie"))) {
    d$y <- d[[case[[1]]]]
    fit <- basisreg(y ~ phi_smooth(x) + g, d, family = case[[2]])
    for (unit in c(1e-6, 1e9)) {
      other <- basisreg(unit * y ~ phi_smooth(x) + g, d[300:1, ], family = case[[2]])
      expect_close(
        predict(other, d[1:9, ], interval = "prediction") / unit,
        predict(fit, d[1:9, ], interval = "prediction"), 1e-4
      )
    }
  }
})

test_that("rows that are repeated do not make a curve follow their noise", {
  d <- family_data(150)
  once <- basisreg(count ~ phi_gauss(x), d, family = "negbin")
  often <- basisreg(count ~ phi_gauss(x), d[rep(1:150, 6), ], family = "negbin")
  expect_lt(criteria(often)[["edf"]], 1.5 * criteria(once)[["edf"]])
})

test_that("a saved fit keeps a family of the user's own, and no more", {
  d <- family_data(60)
  fit <- local({
    ballast <- runif(1e6)
    basisreg(size ~ x, d, family = quasi(power(1 / 3), "mu"))
  })
  saved <- serialize(fit, NULL)
  expect_lt(length(saved), 1e5)
  expect_identical(predict(unserialize(saved), d), predict(fit, d))
})
