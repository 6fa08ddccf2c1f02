skip_if_not_installed("parsnip")

motors <- transform(mtcars, manual = factor(am))
engine <- parsnip::set_engine(parsnip::linear_reg(), "basisreg")

test_that("every type of prediction agrees with predict()", {
  formula <- mpg ~ phi_gauss(wt, by = manual) + log(hp)
  fit <- parsnip::fit(engine, formula, motors)
  direct <- basisreg(formula, motors)
  new <- motors[c(1, 9, 20), ]
  new$wt[[2]] <- NA
  expect_equal(predict(fit, new)$.pred, unname(predict(direct, new)))
  expect_equal(predict(fit, new, type = "raw"), predict(direct, new))
  types <- c(conf_int = "confidence", pred_int = "prediction")
  for (type in names(types)) {
    expected <- predict(direct, new, se.fit = TRUE, interval = types[[type]], level = 0.8)
    table <- predict(fit, new, type = type, level = 0.8, std_error = TRUE)
    expect_named(table, c(".pred_lower", ".pred_upper", ".std_error"))
    expect_equal(unname(as.matrix(table)), unname(cbind(expected$fit[, -1], expected$se.fit)))
    expect_identical(dim(predict(fit, new[1, ], type = type)), 1:2)
  }
  expect_equal(tidy(fit), tidy(direct))
})

test_that("penalty is lambda, and engine arguments reach the fit", {
  model <- parsnip::set_engine(parsnip::linear_reg(penalty = 3), "basisreg")
  fit <- parsnip::fit(model, mpg ~ phi_linear(.), mtcars)
  expect_equal(coef(fit$fit), coef(basisreg(mpg ~ phi_linear(.), mtcars, lambda = 3)))
  model <- parsnip::set_engine(engine, "basisreg", select = "loo", sigma = ~speed)
  fit <- parsnip::fit(model, dist ~ phi_gauss(speed), cars)
  direct <- basisreg(dist ~ phi_gauss(speed), cars, select = "loo", sigma = ~speed)
  expect_equal(hyperparameters(fit$fit), hyperparameters(direct))
})

test_that("every model honours penalty and mixture, or refuses them", {
  d <- transform(mtcars[c("wt", "hp", "mpg")], two = factor(mtcars$am), three = factor(mtcars$gear))
  cases <- list(
    mpg = list(parsnip::linear_reg, gaussian), two = list(parsnip::logistic_reg, binomial),
    three = list(parsnip::multinom_reg, "multinomial")
  )
  for (y in names(cases)) {
    fit <- function(terms, ...) {
      parsnip::fit(parsnip::set_engine(cases[[y]][[1]](...), "basisreg"), reformulate(terms, y), d)
    }
    ridge <- "phi_linear(wt, hp)"
    direct <- basisreg(reformulate(ridge, y), d, lambda = 3, family = cases[[y]][[2]])
    expect_equal(coef(fit(ridge, penalty = 3, mixture = 0)$fit), coef(direct))
    expect_refused(fit(ridge, penalty = 3, mixture = 0.5), "mixture")
    expect_refused(fit(ridge, mixture = 1), "mixture")
    expect_refused(fit("phi_linear(wt, hp, prior = 'sparse')", mixture = 0), "mixture")
    expect_refused(fit("wt", penalty = 3), "phi_linear")
  }
})

test_that("multinom_reg() predicts each level, one with no rows included", {
  model <- parsnip::set_engine(parsnip::multinom_reg(), "basisreg")
  new <- iris[c(51, 101, NA), ]
  prefixes <- c(fit = ".pred_", lwr = ".pred_lower_", upr = ".pred_upper_", se.fit = ".std_error_")
  for (rows in list(1:150, 51:150)) {
    fit <- parsnip::fit(model, Species ~ Sepal.Width, iris[rows, ])
    direct <- basisreg(Species ~ Sepal.Width, iris[rows, ], family = "multinomial")
    expected <- predict(direct, new, se.fit = TRUE, interval = "confidence", level = 0.8)
    table <- cbind(
      predict(fit, new, type = "prob"),
      predict(fit, new, type = "conf_int", level = 0.8, std_error = TRUE)
    )
    for (part in names(prefixes)) {
      found <- table[paste0(prefixes[[part]], colnames(expected$fit))]
      expect_equal(unname(as.matrix(found)), unname(expected[[part]]))
    }
    expect_equal(unname(rowSums(table[paste0(".pred_", levels(iris$Species))])), c(1, 1, NA))
    classes <- factor(unname(predict(direct, new, type = "class")), levels(iris$Species))
    expect_identical(predict(fit, new)$.pred_class, classes)
    expect_identical(dim(predict(fit, new[1, ], type = "conf_int")), c(1L, 6L))
  }
})

test_that("case weights are weights", {
  weights <- parsnip::importance_weights(mtcars$carb)
  fit <- parsnip::fit(engine, mpg ~ phi_linear(.), mtcars, case_weights = weights)
  carburettors <- mtcars$carb
  expect_equal(coef(fit$fit), coef(basisreg(mpg ~ phi_linear(.), mtcars, weights = carburettors)))
  fit <- parsnip::fit_xy(engine, motors[c("wt", "manual")], motors$mpg, case_weights = weights)
  expect_equal(coef(fit$fit), coef(lm(mpg ~ wt + manual, motors, weights = carb)))
})

test_that("several responses get a column each", {
  fit <- parsnip::fit(engine, cbind(mpg, hp) ~ phi_gauss(wt), motors)
  table <- predict(fit, motors)
  expect_named(table, c(".pred_mpg", ".pred_hp"))
  expect_equal(unname(as.matrix(table)), unname(predict(fit$fit, motors)))
  expect_error(predict(fit, motors, type = "conf_int"), class = "basisreg_error_responses")
})
