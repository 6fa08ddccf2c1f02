test_that("step() takes the path of lm() on local data, and a family has the AIC of glm()", {
  cars <- mtcars
  scope <- ~ wt + drat
  ours <- step(basisreg(mpg ~ drat, cars, weights = carb), scope, trace = 0, k = 3)
  theirs <- step(lm(mpg ~ drat, cars, weights = carb), scope, trace = 0, k = 3)
  expect_equal(coef(ours), coef(theirs))
  expect_equal(ours$anova$AIC, theirs$anova$AIC)
  model <- mpg ~ wt + hp
  ours <- extractAIC(basisreg(model, cars, family = Gamma), k = 3)
  expect_close(ours, extractAIC(glm(model, Gamma, cars), k = 3), 1e-6)
})

test_that("step() drops an idle curve and an idle random effect, by the AIC of refits", {
  d <- withr::with_seed(4, data.frame(g = gl(12, 6), x = rnorm(72), z = rnorm(72), e = rnorm(72)))
  d$y <- sin(2 * d$x) + 0.3 * (d$e - 0.8 * ave(d$e, d$g))
  full <- basisreg(y ~ phi_smooth(x) + phi_smooth(z) + (1 | g), d)
  chosen <- step(full, trace = 0, k = 4)
  expect_equal(labels(chosen), "phi_smooth(x)")
  expect_close(sum(diff(chosen$anova$AIC)), AIC(chosen, k = 4) - AIC(full, k = 4))
})

test_that("a term that changes the rows is not added", {
  expect_refused(add1(basisreg(Ozone ~ Wind, airquality), ~ . + Solar.R), "Solar.R")
})
