test_that("every test and interval of a plain effect is that of the summary", {
  skip_if_not_installed("lmtest")
  d <- noisy_curve(120)
  for (model in c(y ~ g + phi_gauss(x, by = g), y ~ v + phi_gp(x, by = v, rank = Inf))) {
    fit <- basisreg(model, d)
    table <- coef(summary(fit))[1:2, ]
    expect_equal(as.matrix(tidy(fit)[1:2, -1]), table, ignore_attr = TRUE)
    expect_equal(lmtest::coeftest(fit)[1:2, ], table)
    expect_equal(lmtest::coeftest(fit, vcov(fit, centered = TRUE))[1:2, ], table)
    expect_equal(rowMeans(confint(fit, 1:2)), table[, 1])
    expect_equal(lmtest::coefci(fit, 1:2), confint(fit, 1:2))
    expect_equal(lmtest::coeftest(fit, centered = FALSE)[, 1], coef(fit))
    expect_equal(coef(summary(fit, centered = FALSE))[, 1], coef(fit))
  }
  expect_refused(lmtest::coeftest(fit, 2 * vcov(fit)), "centered = FALSE")
})

test_that("a robust covariance is centred with the estimates", {
  skip_if_not_installed("lmtest")
  skip_if_not_installed("sandwich")
  d <- noisy_curve(120)
  fit <- basisreg(y ~ v + phi_poly(x, 3, raw = TRUE, by = v), d, lambda = 1e-9)
  peer <- lm(y ~ v + v:scale(poly(x, 3, raw = TRUE), scale = FALSE), d)
  robust <- function(fit) lmtest::coeftest(fit, sandwich::vcovHC, type = "HC0")[2, 1:3]
  expect_equal(robust(fit), robust(peer), tolerance = 1e-5)
  wald <- lmtest::waldtest(fit, update(fit, . ~ . - v))
  expect_equal(wald$F[[2]], coef(summary(fit))[2, 3]^2)
})
