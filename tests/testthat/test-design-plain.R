plain_data <- function(n = 120) {
  withr::local_seed(1)
  d <- data.frame(
    y = rnorm(n), x = runif(n), f = gl(3, 1, n), o = ordered(sample(4, n, TRUE)),
    text = sample(c("u", "v"), n, TRUE), flag = runif(n) > 0.5, `a b` = rnorm(n),
    check.names = FALSE
  )
  d$named <- cbind(p = rnorm(n), q = rnorm(n))
  d$bare <- matrix(rnorm(2 * n), n)
  d$single <- cbind(k = rnorm(n))
  d$summed <- C(d$f, contr.sum)
  d$fewer <- C(d$f, contr.helmert, 1)
  d
}

test_that("the plain columns are those of model.matrix()", {
  d <- plain_data()
  formulas <- list(
    y ~ f * o, y ~ 0 + f * text, y ~ 0 + f:text, y ~ 0 + x + x:f + text:o, y ~ 0 + flag + f,
    y ~ 0 + x:text + f:text:`a b`, y ~ x * flag + named * f + bare:text + single, y ~ f / x,
    y ~ summed * x + fewer:flag, y ~ poly(x, 2) * o + `a b` - `a b`
  )
  for (contrasts in list(getOption("contrasts"), c("contr.SAS", "contr.helmert"))) {
    withr::local_options(contrasts = contrasts)
    for (formula in formulas) {
      read <- read_model(formula, NULL, d, list(), NULL)
      blueprint <- learn_columns(read$blueprints$mean, read$frame)
      found <- plain_matrix(blueprint, read$frame)
      expected <- model.matrix(formula, d)
      expect_identical(colnames(found), colnames(expected))
      expect_equal(c(found), c(expected))
      expect_identical(blueprint$assign, attr(expected, "assign"))
      expect_identical(blueprint$contrasts, attr(expected, "contrasts"))
    }
  }
})

test_that("variables that give no plain columns are refused", {
  d <- plain_data()
  expect_error(basisreg(y ~ cbind(flag, !flag), d), "numeric matrix")
  withr::local_options(contrasts = c("contr.unknown", "contr.poly"))
  expect_error(basisreg(y ~ f, d), class = "basisreg_error_formula")
})
