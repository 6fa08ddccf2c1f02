expect_as_lmer <- function(ours, theirs, data) {
  fit <- expect_no_warning(basisreg(ours, data))
  control <- lme4::lmerControl(optimizer = "bobyqa", calc.derivs = FALSE)
  peer <- suppressMessages(lme4::lmer(theirs, data, control = control))
  fixed <- coef(summary(peer))
  found <- as.data.frame(lme4::VarCorr(peer))
  expect_close(sort(c(setting(fit, "sd"), sigma(fit))), sort(found$sdcor[is.na(found$var2)]), 1e-4)
  expect_equal(setting(fit, "cor"), found$sdcor[!is.na(found$var2)], tolerance = 1e-3)
  for (j in 1:2) expect_close(coef(summary(fit))[rownames(fixed), j], fixed[, j], 1e-4)
  expect_close(fitted(fit), fitted(peer), 1e-4)
  expect_close(logLik(fit, REML = TRUE), logLik(peer), 1e-8)
  list(fit = fit, peer = peer)
}

grouped_rows <- function(n = 600) {
  d <- noisy_curve(n)
  withr::local_seed(2)
  d$id <- sample(150, n, TRUE)
  d$site <- sample(sprintf("%d", 101:130), n, TRUE)
  d$y <- d$y + rnorm(150)[d$id] + rnorm(150, 0, 0.5)[d$id] * d$v + sin(as.double(d$site))
  d
}

test_that("intercepts and slopes, nested or crossed, are lmer's", {
  skip_if_not_installed("lme4")
  sleep <- lme4::sleepstudy
  both <- expect_as_lmer(
    Reaction ~ Days + phi_random(Subject, Days), Reaction ~ Days + (Days | Subject), sleep
  )
  expect_close(coef(both$fit)[-(1:2)], t(lme4::ranef(both$peer)$Subject), 1e-4)
  expect_as_lmer(
    Reaction ~ Days + phi_random(Subject, Days, correlated = FALSE),
    Reaction ~ Days + (Days || Subject), sleep
  )
  expect_as_lmer(
    Reaction ~ phi_random(Subject, Days, intercept = FALSE), Reaction ~ (0 + Days | Subject), sleep
  )
  expect_as_lmer(
    strength ~ phi_random(batch) + phi_random(batch:cask), strength ~ (1 | batch / cask),
    lme4::Pastes
  )
  expect_as_lmer(
    score ~ Machine + phi_random(Worker, Machine), score ~ Machine + (Machine | Worker),
    as.data.frame(nlme::Machines)
  )
  expect_as_lmer(
    y ~ x + g + phi_random(id, v) + phi_random(site), y ~ x + g + (v | id) + (1 | site),
    grouped_rows()
  )
})

test_that("variances at or near a bound are as likely as lmer's", {
  skip_if_not_installed("lme4")
  pairs <- list(
    list(Theoph, conc ~ Time + phi_random(Subject, Time), conc ~ Time + (Time | Subject)),
    list(
      Loblolly, height ~ age + phi_random(Seed, age, correlated = FALSE),
      height ~ age + (age || Seed)
    )
  )
  for (pair in pairs) {
    fit <- expect_no_warning(basisreg(pair[[2]], pair[[1]]))
    peer <- suppressWarnings(suppressMessages(lme4::lmer(pair[[3]], pair[[1]])))
    expect_gt(logLik(fit, REML = TRUE) - logLik(peer), -1e-5)
  }
})

test_that("a given lambda is the ridge penalty on each effect, and the methods agree", {
  d <- grouped_rows()
  fit <- basisreg(y ~ x + phi_random(id, v) + phi_random(site), d, weights = w, lambda = 2:3)
  ids <- outer(d$id, sort(unique(d$id)), "==")
  own <- cbind(ids, ids * d$v)[, order(rep(seq_len(ncol(ids)), 2))]
  x <- cbind(1, d$x, own, outer(d$site, sort(unique(d$site)), "=="))
  peer <- dense_ridge(x, d$y, c(0, 0, rep(2:3, c(ncol(own), 30))), d$w)
  expect_close(coef(fit), peer$coef)
  expect_close(vcov(fit), peer$vcov)
  expect_close(hatvalues(fit), peer$hat)
  expect_close(setting(fit, "sd"), sigma(fit) / sqrt(c(2, 2, 3)))

  fit <- basisreg(y ~ phi_smooth(x) + phi_random(id, v) + phi_random(site), d)
  x <- model.matrix(fit)
  found <- predict(fit, se.fit = TRUE)
  expect_close(x %*% coef(fit), found$fit)
  expect_close(sqrt(rowSums(x %*% vcov(fit) * x)), found$se.fit)
  expect_close(coef(summary(fit))[, 2], sqrt(diag(vcov(fit))))
  terms <- predict(fit, type = "terms")
  expect_close(rowSums(terms) + attr(terms, "constant"), found$fit)
  chunked <- basisreg_chunks(formula(fit), split(d, d$g))
  expect_same_predictions(fit, chunked, d, 1e-6)
})

test_that("new levels and `exclude` predict for the population", {
  d <- grouped_rows()
  fit <- basisreg(y ~ g + phi_smooth(x) + phi_random(id, v) + phi_random(site), d)
  new <- data.frame(x = 0.5, g = "b", v = 2, id = c(999, 999, 998), site = "elsewhere")
  population <- predict(fit, new[c("x", "g")], se.fit = TRUE, exclude = c("id", "phi_random(site)"))
  expect_identical(predict(fit, new, exclude = 3:4), population$fit)
  found <- predict(fit, new, se.fit = TRUE)
  sd <- setting(fit, "sd") * c(1, 2, 1)
  own <- sum(sd[1:2]^2) + 2 * setting(fit, "cor") * sd[[1]] * sd[[2]]
  expect_close(found$fit, population$fit)
  expect_close(found$se.fit^2, population$se.fit^2 + own + sd[[3]]^2)
  withr::local_seed(1)
  draws <- sample_curves(fit, new, 4000)
  expect_close(draws[1, ], draws[2, ])
  expect_close(var(draws[1, ] - draws[3, ]), 2 * own, 0.1)
  expect_close(
    predict(fit, d[1:3, c("x", "id", "v", "site")], exclude = "g"),
    predict(fit, transform(d[1:3, ], g = "a"))
  )
  expect_refused(predict(fit, new, exclude = "age"), "must be among")
  twice <- basisreg(y ~ phi_smooth(v) + phi_random(id, v), d)
  expect_refused(predict(twice, exclude = "v"), "is used by")
})

test_that("ids are levels however they are stored", {
  d <- grouped_rows()
  expected <- fitted(basisreg(y ~ phi_random(factor(id)), d))
  stored <- list(d$id * 1e5, as.character(d$id), d$id / 7, .Date(d$id), d$id + 1e15)
  for (id in stored) {
    expect_close(fitted(basisreg(y ~ phi_random(id), list(y = d$y, id = id))), expected)
  }
  fit <- basisreg(y ~ id + phi_random(id), transform(d, id = id * 100000L))
  expect_close(predict(fit, transform(d, id = id * 1e5)), fitted(fit))
  d$id[[3]] <- NA
  expect_identical(nobs(basisreg(y ~ phi_random(site:id), d)), 599L)
})

test_that("a variance at 0 is 0 with no warning, and one row per level gets one", {
  d <- data.frame(g = gl(6, 4), y = c(1, -1, 2, -2) + rep(1:6, each = 4) / 100, x = sin(1:24))
  fit <- expect_no_warning(basisreg(y ~ phi_random(g), d))
  expect_identical(setting(fit, "sd"), 0)
  expect_output(print(summary(fit)), "sd \\(\\(Intercept\\)\\) +0 ")
  expect_warning(basisreg(y ~ phi_random(x), d), "one row", class = "basisreg_warning")
  expect_refused(basisreg(y ~ phi_random(g, intercept = FALSE), d), "no effects")
  expect_refused(basisreg(y ~ phi_random(x > 2), d), "only one level")
})

test_that("rows times levels may pass the largest integer", {
  d <- transform(noisy_curve(70000), id = gl(35000, 2))
  fit <- expect_silent(basisreg(y ~ phi_smooth(x) + phi_random(id), d, lambda = 1))
  expect_close(expect_silent(predict(fit, d))[1:5], predict(fit, d[1:5, ]))
})

test_that("the spread of effects does not depend on the units of the response, weights or by", {
  d <- transform(family_data(200), id = gl(20, 10))
  d$size <- d$size * exp(sin(1:20)[d$id] / 2)
  spreads <- function(unit) {
    sd <- function(...) setting(basisreg(..., data = d), "sd")
    d$w <- 1 / unit^2
    c(
      sd(unit * size ~ phi_random(id), family = gaussian("log")),
      sd(unit * size ~ phi_random(id, v), family = Gamma("identity"))[[1]] / unit,
      sd(size ~ phi_random(id, v), weights = w)[[1]],
      sd(size ~ phi_random(id, by = I(unit * time))) * unit
    )
  }
  expect_gt(min(spreads(1)), 0.1)
  for (unit in c(1e-7, 1e7)) expect_close(spreads(unit), spreads(1), 0.01)
})
