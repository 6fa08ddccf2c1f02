test_that("several responses under a family are each fitted as they are alone", {
  d <- transform(family_data(300), id = gl(15, 20))
  d$other <- rev(d$spread)
  d$no <- 1 - rev(d$yes)
  d$half <- d$hits > d$trials / 2
  cases <- list(
    list(c("spread", "other"), "negbin"), list(c("size", "time"), Gamma("log")),
    list(c("yes", "no", "half"), binomial)
  )
  for (case in cases) {
    fit <- function(response) {
      model <- reformulate(c("g", "phi_gauss(x, width = 0.3)", "phi_random(id)"), response)
      expect_silent(basisreg(model, d, family = case[[2]]))
    }
    all <- fit(str2lang(sprintf("cbind(%s)", toString(case[[1]]))))
    for (name in case[[1]]) {
      one <- fit(name)
      for (method in c(coef, fitted, residuals, hatvalues, criteria)) {
        expect_close(method(all)[, name], method(one), 2e-3, name)
      }
      expect_close(c(deviance(all)[[name]], sigma(all)[[name]]), c(deviance(one), sigma(one)), 1e-3)
      limits <- predict(all, d[1:5, ], interval = "prediction")[[name]]
      expect_close(limits, predict(one, d[1:5, ], interval = "prediction"), 2e-3)
      expect_close(summary(all)[[name]]$tests$p.value, test_terms(one)$p.value, 0.01)
    }
  }
  expect_output(print(all), "Deviance in half")
  expect_identical(glance(all)$deviance, unname(deviance(all)))
  for (type in c("fit", "residuals")) expect_silent(ggplot2::ggplot_build(autoplot(all, type)))
})

test_that("several counts share their width, and are refused with a model of sigma or in chunks", {
  d <- transform(family_data(300), other = rev(count))
  model <- cbind(count, other) ~ phi_gauss(x) + offset(log(time))
  fit <- basisreg(model, d, family = quasipoisson)
  expect_length(setting(fit, "width"), 1)
  expect_lt(setting(fit, "lambda")[[1]], setting(fit, "lambda")[[2]])
  expect_refused(basisreg(model, d, family = "negbin", sigma = ~g), "single response")
  expect_refused(basisreg_chunks(model, list(d), family = poisson), "several responses")
})
