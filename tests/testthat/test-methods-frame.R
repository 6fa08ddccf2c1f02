test_that("model.frame() is lm's for a plain formula", {
  formula <- log(Ozone) ~ Wind * factor(Month) + offset(Temp / 100)
  ours <- model.frame(basisreg(formula, airquality, weights = Day, subset = Day > 3))
  theirs <- model.frame(lm(formula, airquality, weights = Day, subset = Day > 3))
  expect_equal(as.list(ours)[names(ours)], as.list(theirs)[names(theirs)])
  expect_identical(row.names(ours), row.names(theirs))
  expect_equal(model.response(ours), model.response(theirs))
  expect_equal(model.offset(ours), model.offset(theirs))
  expect_identical(attr(ours, "na.action"), attr(theirs, "na.action"))
})

test_that("model.frame() gives the inputs of terms after the data have gone", {
  fit <- local({
    own <- mtcars
    basisreg(mpg ~ phi_gauss(log(wt), by = factor(am)), own, sigma = ~hp)
  })
  frame <- model.frame(fit)
  expect_named(frame, c("mpg", "log(wt)", "factor(am)", "hp"))
  expect_equal(frame[["log(wt)"]], log(mtcars$wt))
  expect_identical(row.names(frame), row.names(mtcars))
  expect_error(model.frame(fit, data = mtcars), class = "basisreg_error_argument")
})

test_that("model.frame() copes with repeated rows, and refuses a fit from chunks", {
  repeated <- basisreg(dist ~ speed, cars, subset = c(1, 1:20))
  expect_equal(model.frame(repeated)$dist, cars$dist[c(1, 1:20)])
  chunked <- basisreg_chunks(dist ~ phi_gauss(speed), split(cars, 1:2))
  expect_error(model.frame(chunked), class = "basisreg_error_chunks")
})
