for (package in c("ggeffects", "parameters", "performance")) skip_if_not_installed(package)

air <- transform(airquality, Month = factor(Month))
ours <- basisreg(log(Ozone) ~ Wind + Month, air)
theirs <- lm(log(Ozone) ~ Wind + Month, air)
curved <- basisreg(Ozone ~ Month + phi_gauss(Temp) + phi_smooth(Wind), air)

test_that("insight reads a plain fit as it does lm's", {
  for (name in c("find_response", "find_predictors", "get_response", "get_varcov", "n_obs")) {
    method <- getExportedValue("insight", name)
    expect_equal(method(ours), method(theirs), ignore_attr = TRUE, label = name)
  }
  expect_equal(insight::model_info(ours), insight::model_info(theirs))
})

test_that("parameters gives lm's table, and the centred effects of a penalised fit", {
  for (exponentiate in c(FALSE, TRUE)) {
    tables <- lapply(list(ours, theirs), function(fit) {
      c(parameters::model_parameters(fit, 0.9, exponentiate = exponentiate, verbose = FALSE))
    })
    expect_equal(tables[[1]], tables[[2]])
  }
  table <- parameters::model_parameters(curved)
  expect_close(cbind(table$CI_low, table$CI_high), confint(curved, 1:5, centered = TRUE))
  expect_output(suppressMessages(print(table)), "Month9")
  expect_refused(parameters::model_parameters(curved, standardize = "refit"), "standardize")
})

test_that("performance gives lm's scores, and those of a penalised fit", {
  scores <- function(fit) unlist(performance::model_performance(fit))
  expect_equal(scores(ours), scores(theirs))
  weighted <- function(fit) scores(fit(sqrt(mpg) ~ wt, mtcars, weights = carb))
  expect_equal(weighted(basisreg), weighted(lm))
  expected <- c(AIC(curved), summary(curved)$adj.r.squared, sigma(curved))
  expect_close(scores(curved)[c("AIC", "R2_adjusted", "Sigma")], expected)
})

test_that("ggeffects gives predict()'s values and bands", {
  found <- ggeffects::ggpredict(curved, "Temp [60, 75, 90]", condition = c(Wind = 9))
  new <- data.frame(Temp = c(60, 75, 90), Wind = 9, Month = "5")
  expected <- predict(curved, new, interval = "confidence")
  expect_close(cbind(found$predicted, found$conf.low, found$conf.high), expected, 1e-6)
})

test_that("ggeffects honours the level, the interval and a robust covariance", {
  asked <- if (packageVersion("ggeffects") < "1.3.1") {
    list(list(ci.lvl = 0.6), list(vcov.fun = "vcovHC", vcov.type = "HC1"))
  } else {
    list(list(ci_level = 0.6), list(vcov = "HC1"))
  }
  fits <- list(basisreg(Ozone ~ Wind + Month, air), lm(Ozone ~ Wind + Month, air))
  for (arguments in c(asked, list(list(interval = "prediction")))) {
    limits <- lapply(fits, function(fit) {
      do.call(ggeffects::ggpredict, c(list(fit, "Wind [5, 12]"), arguments))$conf.high
    })
    expect_equal(limits[[1]], limits[[2]], tolerance = 1e-6)
  }
  expect_refused(ggeffects::ggpredict(fits[[1]], "Wind", type = "simulate"), "type")
})

test_that("insight uses the covariance that it is asked for", {
  skip_if_not_installed("sandwich")
  robust <- sandwich::vcovHC(theirs, "HC2")
  expect_close(insight::get_varcov(ours, vcov = "HC2"), robust)
  expect_close(parameters::standard_error(ours, vcov = "HC2")$SE, sqrt(diag(robust)))
  found <- as.data.frame(insight::get_predicted(ours, vcov = "HC2"))
  expect_close(found$SE, sqrt(rowSums(model.matrix(theirs) %*% robust * model.matrix(theirs))))
  expect_close(insight::get_varcov(curved, vcov = vcov), insight::get_varcov(curved), 1e-6)
})

test_that("what insight and performance cannot be given is refused", {
  expect_refused(insight::get_predicted(ours, iterations = 10), "iterations")
  expect_refused(insight::get_predicted(ours, predict = "classification"), "predict")
  expect_refused(insight::get_predicted(curved, include_smooth = FALSE), "exclude")
  expect_refused(performance::check_collinearity(curved), "penalised")
})

test_that("weights are reported without the trials that multiply them", {
  cases <- transform(esoph, share = rep(1:4, 22))
  model <- cbind(ncases, ncontrols) ~ agegp
  fit <- overdispersed(basisreg(model, cases, family = binomial, weights = share))
  expect_equal(insight::get_data(fit)$share, cases$share)
  expect_equal(model.weights(model.frame(fit)), cases$share)
  expect_null(insight::find_weights(overdispersed(update(fit, weights = NULL))))
  expect_equal(insight::n_obs(fit, disaggregate = TRUE), sum(esoph$ncases, esoph$ncontrols))
})

test_that("the expected zeros of a negative binomial fit allow for its theta", {
  skip_if(packageVersion("performance") >= "0.11", "Later versions of performance simulate them")
  fit <- basisreg(Days ~ Age + Eth, MASS::quine, family = "negbin")
  peer <- MASS::glm.nb(Days ~ Age + Eth, MASS::quine)
  expected <- round(sum(dnbinom(0, peer$theta, mu = fitted(peer))))
  expect_equal(performance::check_zeroinflation(fit)$predicted.zeros, expected)
})

test_that("a fit from chunks has no data, and says so unless it is asked quietly", {
  fit <- basisreg_chunks(dist ~ speed, split(cars, 1:2))
  expect_null(insight::get_data(fit, verbose = FALSE))
  expect_refused(insight::get_data(fit), "training rows")
})

test_that("ggeffects holds a number that the formula makes a factor at one of its values", {
  at_three <- function(fit) ggeffects::ggpredict(fit(mpg ~ wt + factor(am), mtcars), "wt [3]")
  expect_equal(at_three(basisreg)$predicted, at_three(lm)$predicted)
  expect_refused(insight::get_predicted(basisreg(Month ~ Temp, air, family = "ordinal")), "class")
})

test_that("the limits and p values of parameters are lm's, or those of summary()", {
  for (vcov in list(NULL, "HC3")) {
    limits <- lapply(list(ours, theirs), parameters::ci, ci = c(0.8, 0.9), vcov = vcov)
    expect_close(limits[[1]]$CI_low, limits[[2]]$CI_low)
  }
  expect_close(parameters::ci(curved)$CI_high, confint(curved, 1:5)[, 2])
  expect_close(parameters::p_value(curved)$p, tidy(curved)$p.value[1:5])
})

test_that("performance compares fits by their own likelihoods", {
  mixed <- basisreg(Ozone ~ Wind + (1 | Month), air, na.action = na.exclude)
  line <- lm(Ozone ~ Wind, air)
  table <- performance::compare_performance(curved, mixed, line, metrics = "AIC", verbose = FALSE)
  expect_equal(table$Name, c("curved", "mixed", "line"))
  expect_close(table$AIC, c(AIC(curved), AIC(mixed), AIC(line)))
  expect_refused(performance::test_wald(curved, mixed), "anova")
})

test_that("performance's checks use the fit's rows and its family", {
  model <- Days ~ Age + Sex
  counts <- overdispersed(basisreg(model, MASS::quine, family = poisson))
  ratio <- summary(glm(model, quasipoisson, MASS::quine))$dispersion
  expect_close(performance::check_overdispersion(counts)$dispersion_ratio, ratio, 1e-4)
  expect_refused(performance::check_overdispersion(ours), "counts")
  padded <- basisreg(Ozone ~ Wind + phi_smooth(Temp), air, na.action = na.exclude)
  checks <- performance::check_model(padded)
  expect_close(checks$INFLUENTIAL$Cooks_Distance, na.omit(cooks.distance(padded)))
  expect_equal(checks$PP_CHECK$y, c(na.omit(air$Ozone)))
  fit <- basisreg(model, MASS::quine, family = "negbin")
  expected <- fitted(fit) + fitted(fit)^2 / MASS::glm.nb(model, MASS::quine)$theta
  checks <- suppressMessages(performance::check_model(fit))
  expect_close(checks$OVERDISPERSION$V, expected, 1e-4)
})
