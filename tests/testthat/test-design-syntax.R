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
  instead(y ~ s(x, g, bs = "re"), "`phi_random(g, x, intercept = FALSE)`")
  instead(y ~ s(g, x, bs = "fs"), "`phi_smooth(x, random = TRUE, by = g)`")
  instead(y ~ s(x, bs = "mpi"), "`phi_smooth(x, shape = \"increasing\")`")
  instead(y ~ s(g, bs = "mrf", xt = list(nb = nb)), "phi_areas(g, neighbours =")
  instead(y ~ t2(x, z, bs = c("cr", "cr")), "`phi_smooth(x, z)`")
  instead(y ~ s(x, 4), "`phi_smooth(x)`")
  instead(y ~ pb(x), "gamlss")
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

test_that("mgcv's terms are refused where mgcv is in reach, and in every formula", {
  skip_if_not_installed("mgcv")
  s <- mgcv::s
  d <- wiggle()
  expect_refused(basisreg(y ~ s(x), d), "phi_smooth")
  expect_refused(basisreg(y ~ x, d, sigma = ~ s(x)), "phi_smooth")
  expect_refused(basisreg_chunks(y ~ s(x), list(d)), "phi_smooth")
  expect_refused(update(basisreg(y ~ x, d), . ~ . + s(z)), "phi_smooth")
})
