test_that("mgcv's terms, and lme4's inside phi_random(), are refused, with the call to type", {
  d <- transform(wiggle(), id = rep(1:8, 5))
  instead <- function(model, text) {
    expect_error(basisreg(model, d), text, fixed = TRUE, class = "basisreg_error")
  }
  instead(y ~ s(x, by = g, k = 5), "`phi_smooth(x, by = g)`")
  instead(y ~ mgcv::te(x, z), "`phi_smooth(x, z)`")
  instead(y ~ ti(x, z), "`phi_smooth(x, z, interaction = TRUE)`")
  instead(y ~ s(x, bs = "cc"), "phi_smooth(x, period =")
  instead(y ~ s(id, bs = "re"), "`phi_random(id)`")
  instead(y ~ phi_random(1 + x || id), "`phi_random(id, x, correlated = FALSE)`")
  instead(y ~ phi_random(g / id), "`phi_random(g) + phi_random(g:id)`")
  instead(y ~ phi_smooth(x, k = 10), "max_df")
  instead(y ~ phi_gauss(x, bs = "cr"), "mgcv")
})

test_that("a user's own s(), and the or of two logicals, keep working", {
  d <- transform(wiggle(), a = x > 0.8, b = z > 0)
  s <- function(x) x^2
  expect_close(coef(basisreg(y ~ s(x) + (a | b), d)), coef(lm(y ~ s(x) + (a | b), d)))
})
