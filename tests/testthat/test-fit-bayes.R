test_that("the average over lambda equals a direct integral", {
  model <- y ~ phi_gauss(x, width = 0.3)
  new <- data.frame(x = c(0.02, 0.5, 0.97))
  fits <- lapply(exp(seq(-12, 4, by = 0.25)), function(l) basisreg(model, lecture_data, lambda = l))
  weight <- exp(-vapply(fits, function(fit) criteria(fit)[["reml"]], 0))
  weight <- weight / sum(weight)
  parts <- lapply(fits, predict, new, se.fit = TRUE)
  means <- vapply(parts, `[[`, double(3), "fit")
  mean <- drop(means %*% weight)
  variance <- (vapply(parts, `[[`, double(3), "se.fit")^2 + (means - mean)^2) %*% weight
  found <- predict(basisreg(model, lecture_data, select = "bayes"), new, se.fit = TRUE)
  expect_close(found$fit, mean, 1e-4)
  expect_close(found$se.fit, sqrt(variance), 2e-3)
})

test_that("predictions use the average, and coefficients the best model", {
  for (model in every_term[c("gauss", "poly", "gp")]) {
    average <- basisreg(model, lecture_data, select = "bayes")
    best <- basisreg(model, lecture_data)
    expect_equal(vcov(average), vcov(best))
    expect_equal(fitted(average), predict(average, lecture_data))
    expect_gt(worst_error(fitted(average), fitted(best)), 1e-5)
    expect_close(fitted(average), fitted(best), 0.03)
  }
})
