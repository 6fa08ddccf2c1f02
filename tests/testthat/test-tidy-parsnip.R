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

test_that("a mixture is refused", {
  model <- parsnip::set_engine(parsnip::linear_reg(penalty = 3, mixture = 0.5), "basisreg")
  expect_error(parsnip::fit(model, mpg ~ phi_linear(.), mtcars), "mixture")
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
