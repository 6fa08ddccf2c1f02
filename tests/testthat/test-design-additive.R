additive_data <- function(n = 90) {
  i <- seq_len(n)
  d <- data.frame(
    x = i / n, "dose (mg)" = cos(i), few = i %% 4, g = letters[1 + i %% 3], flag = i %% 7 < 3,
    one = 1, same = "a", check.names = FALSE
  )
  d$copy <- d$x
  d$y <- sin(6 * d$x) + d[[2]]^2 + 0.2 * d$few + (d$g == "a") + 0.2 * sin(37 * i^2)
  d
}

test_that("an additive term is the sum written out, less constants and copies", {
  d <- additive_data()
  fit <- expect_no_warning(basisreg(y ~ phi_smooth(., additive = TRUE), d))
  written <- basisreg(y ~ phi_smooth(x) + phi_smooth(`dose (mg)`) + few + g + flag, d)
  expect_equal(coef(fit), coef(written))
  expect_equal(labels(terms(fit)), labels(terms(written)))
  expect_equal(drop1(fit)$AIC, drop1(written)$AIC)
  saved <- unserialize(serialize(fit, NULL))
  expect_equal(predict(saved, d[3:5, 1:5]), fitted(written)[3:5])
  expect_equal(
    coef(update(fit, . ~ . - phi_smooth(`dose (mg)`) - g)),
    coef(basisreg(y ~ phi_smooth(x) + few + flag, d))
  )
})

test_that("the training rows decide what each input becomes", {
  d <- additive_data()
  d$five <- seq_len(90) %% 5
  formula <- y ~ phi_smooth(five, few + 1, g, additive = TRUE)
  fit <- basisreg(formula, d)
  expect_equal(labels(fit), c("I(few + 1)", "g", "phi_smooth(five)"))
  expect_equal(labels(update(fit, . ~ . - phi_smooth(five))), c("I(few + 1)", "g"))
  expect_equal(
    coef(basisreg(formula, d, subset = five > 0 & g == "a")),
    coef(lm(y ~ five + I(few + 1), d, subset = five > 0 & g == "a"))
  )
  expect_equal(coef(basisreg(y ~ phi_smooth(one, additive = TRUE), d)), coef(lm(y ~ 1, d)))
})

test_that("all chunks decide, and not the first", {
  d <- additive_data()
  d$late <- pmax(seq_len(90) - 30, 0) %% 11
  d$copy[61:90] <- sin(1:30)
  formula <- y ~ phi_smooth(., additive = TRUE)
  fit <- basisreg_chunks(formula, split(d, rep(1:3, each = 30)), lambda = 1)
  expect_true(all(c("phi_smooth(late)", "phi_smooth(copy)") %in% labels(fit)))
  expect_equal(predict(fit, d), fitted(basisreg(formula, d, lambda = 1)), tolerance = 1e-6)
})

test_that("settings and the columns of a matrix reach each curve", {
  d <- additive_data()
  d$m <- cbind(a = d$x, b = d[[2]])
  expect_equal(
    fitted(basisreg(y ~ g + phi_smooth(m, few, by = g, max_df = 3, additive = TRUE), d)),
    fitted(basisreg(
      y ~ g * few + phi_smooth(x, by = g, max_df = 3) + phi_smooth(m[, 2], by = g, max_df = 3), d
    ))
  )
  expect_error(phi_smooth(x, additive = TRUE, interaction = TRUE), class = "basisreg_error")
  d$wide <- matrix(0, 90, 251)
  expect_error(basisreg(y ~ phi_smooth(wide, additive = TRUE), d), "limit is 250")
})
