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

test_that("a fit from chunks has no data, and says so unless it is asked quietly", {
  fit <- basisreg_chunks(dist ~ speed, split(cars, 1:2))
  expect_null(insight::get_data(fit, verbose = FALSE))
  expect_refused(insight::get_data(fit), "training rows")
})
