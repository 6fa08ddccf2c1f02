edited <- function(object, ...) utils::modifyList(object, list(...))

test_that("a family object gives glm()'s fit, whatever it is called and however it is kept", {
  skip_if_not_installed("mgcv")
  d <- family_data(120)
  cases <- list(
    list("spread", MASS::negative.binomial(0.7, "sqrt")), list("spread", mgcv::negbin(3)),
    list("amount", mgcv::Tweedie(1.2)), list("size", edited(quasi("log", "mu^3"), family = "beta")),
    list("amount", quasi("log", "mu^2")),
    list("count", edited(quasipoisson(), aic = poisson()$aic)),
    list("count", edited(poisson(), variance = function(mu) mu + mu^2)),
    list("size", edited(gaussian(), variance = function(mu) mu^2)),
    list("outcome", edited(binomial(), variance = function(mu) (mu * (1 - mu))^1.5)),
    list("count", edited(
      poisson(),
      linkfun = log2, linkinv = function(eta) 2^eta, mu.eta = function(eta) log(2) * 2^eta
    ))
  )
  for (case in cases) {
    model <- reformulate(c("x", "v"), case[[1]])
    peer <- tight_glm(model, case[[2]], d)
    fit <- expect_sound(do.call(basisreg, list(model, d, family = case[[2]])))
    reopened <- unserialize(serialize(fit, NULL))
    for (method in c(vcov, deviance, AIC)) {
      expect_equal(method(reopened), method(peer), tolerance = 1e-5)
    }
    chunked <- overdispersed(basisreg_chunks(model, split(d, d$g), family = family(reopened)))
    for (other in list(reopened, overdispersed(update(reopened)), chunked)) {
      expect_equal(coef(other), coef(peer), tolerance = 1e-5)
    }
  }
})

test_that("a shape that an object gives is kept, and its distribution serves", {
  d <- family_data()
  fit <- basisreg(spread ~ phi_smooth(x), d, family = MASS::negative.binomial(2))
  expect_equal(setting(fit, "theta"), 2)
  expect_equal(hyperparameters(fit)$chosen, c(TRUE, FALSE))
  upper <- predict(fit, type = "quantile", p = 0.9)
  expect_lte(max(abs(upper - qnbinom(0.9, 2, mu = fitted(fit)))), 1)
  expect_refused(anova(fit, update(fit, family = MASS::negative.binomial(3))), "noise models")
})

test_that("the family of a fit gives that fit and its likelihood again", {
  d <- family_data()
  for (case in every_family[c("negbin", "tweedie", "beta")]) {
    model <- with_response(y ~ x, case[[1]])
    fit <- basisreg(model, d, family = case[[2]])
    again <- basisreg(model, d, family = family(fit))
    expect_equal(coef(summary(again)), coef(summary(fit)), tolerance = 1e-5)
    expect_close(c(logLik(again)), c(logLik(fit)), 1e-6)
  }
  fit <- basisreg(spread ~ x, d, family = "negbin")
  expect_close(c(logLik(glm(spread ~ x, family(fit), d))), c(logLik(fit)), 1e-6)
})

test_that("an object that cannot be honoured is refused, with the cause", {
  d <- family_data(40)
  refused <- function(cause, ...) {
    family <- edited(poisson(), family = "odd", ...)
    expect_refused(basisreg(count ~ x, d, family = family), paste0("odd.*", cause))
  }
  refused("no deviance", dev.resids = function(y, mu, wt) 0 * y)
  refused("no deviance", dev.resids = function(y, mu, wt) NA)
  refused("alpha", variance = function(mu, alpha) mu * (1 + alpha))
  refused("derivative", linkinv = function(eta) 2^eta)
  refused("each row", linkinv = function(eta) exp(eta) * d$time)
  exponent <- 1.5
  refused("cannot keep", variance = function(mu) mu^get("exponent"))
})
