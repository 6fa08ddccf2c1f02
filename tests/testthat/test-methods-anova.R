test_that("the table of one plain fit is lm's", {
  formulas <- c(
    Ozone ~ Wind * factor(Month) + poly(Temp, 2), Ozone ~ 0 + Wind + Temp, Ozone ~ 1,
    Ozone ~ Wind + Temp + offset(Day)
  )
  for (formula in formulas) {
    expect_equal(anova(basisreg(formula, airquality)), anova(lm(formula, airquality)))
    expect_equal(
      anova(basisreg(formula, airquality, weights = Day - 1)),
      anova(lm(formula, airquality, weights = Day - 1))
    )
  }
  formula <- mpg ~ wt + I(2 * wt) + hp
  expect_warning(fit <- basisreg(formula, mtcars), class = "basisreg_warning_collinear")
  expect_equal(anova(fit), anova(lm(formula, mtcars)))
})

test_that("the table of several plain fits is lm's, in any order", {
  formulas <- c(mpg ~ wt, mpg ~ wt + hp + qsec, mpg ~ wt + hp, mpg ~ wt + qsec)
  ours <- lapply(formulas, basisreg, mtcars)
  theirs <- lapply(formulas, lm, mtcars)
  expect_equal(do.call(anova, ours), do.call(anova, theirs))
  expect_named(anova(ours[[1]], ours[[2]], test = NULL), c("Res.Df", "RSS", "Df", "Sum of Sq"))
})

test_that("a penalised term's sum of squares is what the fit loses without it", {
  fit <- basisreg(
    mpg ~ phi_gauss(wt, width = 1) + qsec + phi_gp(hp, width = 100), mtcars,
    lambda = c(0.5, 2)
  )
  without <- list(
    update(fit, . ~ . - qsec), basisreg(mpg ~ qsec + phi_gp(hp, width = 100), mtcars, lambda = 2),
    basisreg(mpg ~ qsec + phi_gauss(wt, width = 1), mtcars, lambda = 0.5)
  )
  expect_equal(drop1(fit)$RSS, vapply(c(list(fit), without), deviance, 0))
  expect_equal(drop1(fit)$Df[-1], c(1, summary(fit)$terms$edf))
  table <- anova(fit)
  expect_identical(row.names(table), c("qsec", "phi_gauss(wt)", "phi_gp(hp)", "Residuals"))
  # At the minimum, the residuals' product with the response is the penalised sum of squares.
  minimum <- function(fit) sum(residuals(fit) * mtcars$mpg)
  expect_equal(table[["Sum Sq"]][1:3], vapply(without, minimum, 0) - minimum(fit))
  expect_output(print(table), "given the others")
})

test_that("the terms of a tall fit are dropped as those of a small one", {
  withr::local_seed(1)
  data <- data.frame(x = runif(30000), z = runif(30000), u = rnorm(30000))
  data$y <- sin(5 * data$x) + data$z^2 + rnorm(30000)
  first <- basisreg(y ~ u + phi_gauss(x, width = 0.2), data, lambda = 1)
  table <- drop1(update(first, . ~ . + phi_gauss(z, width = 0.3)))
  expect_equal(table["phi_gauss(z)", "RSS"], deviance(first))
})

test_that("AIC and BIC are lm's, and count effective degrees of freedom", {
  ours <- basisreg(mpg ~ wt + hp, mtcars, weights = cyl)
  theirs <- lm(mpg ~ wt + hp, mtcars, weights = cyl)
  expect_equal(c(AIC(ours), BIC(ours)), c(AIC(theirs), BIC(theirs)))
  fit <- basisreg(mpg ~ phi_gauss(wt), mtcars)
  deviance <- -2 * sum(dnorm(mtcars$mpg, predict(fit), sigma(fit, "ml"), log = TRUE))
  size <- sum(hatvalues(fit)) + 1
  width <- setting(fit, "width")
  given <- basisreg(mpg ~ phi_gauss(wt, width = width), mtcars, lambda = setting(fit, "lambda"))
  expect_equal(c(AIC(given), BIC(given)), deviance + c(2, log(32)) * size)
  expect_equal(AIC(given, theirs)$df, c(size, 4))
  expect_gt(AIC(fit), AIC(given) + 0.5)
})

test_that("fits that do not compare are refused", {
  fit <- basisreg(dist ~ speed, cars)
  expect_error(anova(fit, update(fit, subset = -1)), class = "basisreg_error_data")
  expect_error(anova(fit, update(fit, log(dist) ~ .)), class = "basisreg_error_data")
  expect_error(anova(fit, update(fit, weights = speed)), class = "basisreg_error_data")
  expect_error(anova(fit, update(fit, sigma = ~speed)), class = "basisreg_error_noise")
  expect_error(anova(update(fit, cbind(dist, -dist) ~ .)), class = "basisreg_error_responses")
  expect_error(anova(fit, lm(dist ~ 1, cars)), class = "basisreg_error_argument")
  expect_error(anova(fit, tset = "F"), "Did you mean", class = "basisreg_error_argument")
  expect_error(anova(fit, test = "Chisq"), class = "basisreg_error_argument")
})

test_that("every table gives a term the degrees of freedom of the summary", {
  d <- transform(family_data(), id = gl(30, 10), arm = gl(2, 150))
  for (family in c(gaussian, poisson)) {
    fit <- overdispersed(basisreg(count ~ arm + phi_random(id), d, family = family))
    df <- c(1, summary(fit)$terms$edf)
    expect_equal(anova(fit)$Df[1:2], df)
    expect_equal(drop1(fit)$Df[-1], df)
    expect_equal(anova(overdispersed(update(fit, . ~ . - arm)), fit)$Df[[2]], 1)
  }
})
