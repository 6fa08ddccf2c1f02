long_ids <- function() {
  d <- transform(noisy_curve(60), short = rep(1:12, 5), t = rep(1:5, each = 12))
  d$y <- d$y + 2 * cos(d$short)
  d$id <- bit64::as.integer64("4611686018427387000") + d$short
  d
}

test_that("64-bit ids keep every digit wherever they label rows", {
  skip_if_not_installed("bit64")
  d <- long_ids()
  plain <- transform(d, id = short)
  wrapper <- function(group) phi_random({{ group }})
  ways <- list(
    function(d) basisreg(y ~ phi_random(id, x), d), function(d) basisreg(y ~ wrapper(id), d),
    function(d) basisreg(y ~ phi_random(g:id), d), function(d) basisreg(y ~ factor(id), d),
    function(d) basisreg(y ~ phi_linear(x, by = factor(id)), d),
    function(d) basisreg(y ~ x, d, correlation = ~ t | id),
    function(d) basisreg(y ~ phi_linear(x, z), d, select = "kfold", folds = id),
    function(d) basisreg_chunks(y ~ phi_random(id), list(d[1:7, ], d[-(1:7), ])),
    function(d) {
      left <- d$id[3:4]
      basisreg(y ~ x, d, subset = !id %in% left & id != left[1])
    }
  )
  for (way in ways) {
    expect_silent(fit <- way(d))
    expect_close(predict(fit, d[5:9, ]), predict(way(plain), plain[5:9, ]), 1e-6)
  }
  by_hand <- basisreg(y ~ phi_random(d$id), d)
  expect_close(fitted(by_hand), fitted(basisreg(y ~ phi_random(short), d)))
  expect_match(names(coef(basisreg(y ~ phi_random(id), d)))[[2]], "4611686018427387001")
})

test_that("64-bit measurements are numbers, and ids that were rounded get a warning", {
  skip_if_not_installed("bit64")
  d <- long_ids()
  d$stamp <- bit64::as.integer64(1.7e18 + 1e15 * d$x)
  expect_silent(fit <- basisreg(y ~ poly(stamp, 2), d))
  expect_close(fitted(fit), fitted(lm(y ~ poly(x, 2), d)))
  expect_warning(basisreg(y ~ phi_random(I(4e18 + 300 * short)), d), "may have merged")
})

test_that("labels with colons do not merge when groups are crossed", {
  d <- transform(noisy_curve(60), a = c("p", "p:q"), b = rep(c("q:r", "r", "`"), each = 2))
  d$cell <- paste(d$a, "and", d$b)
  d$y <- d$y + 2 * cos(match(d$cell, unique(d$cell)))
  fit <- basisreg(y ~ phi_random(a:b), d)
  expect_close(predict(fit, d[1:4, ]), fitted(basisreg(y ~ phi_random(cell), d))[1:4], 1e-6)
  serial <- function(correlation) logLik(basisreg(y ~ x, d, correlation = correlation))
  expect_equal(serial(~ 1 | a / b), serial(~ 1 | cell))
})

test_that("labelled codes are groups, and are not taken for a multiplier", {
  skip_if_not_installed("haven")
  d <- noisy_curve(60)
  d$arm <- haven::labelled(as.double(d$g), c(none = 1, some = 2, much = 3))
  d$text <- haven::labelled(as.character(d$g), c(none = "a"))
  for (term in c(phi_smooth, phi_gauss, phi_gp, phi_linear)) {
    expect_refused(basisreg(y ~ term(x, by = arm), d), "`arm`.*\"none\"")
  }
  expect_refused(basisreg_chunks(y ~ phi_gauss(x, by = arm), list(d)), "`arm`")
  same <- function(a, b) expect_close(predict(basisreg(a, d), d), fitted(basisreg(b, d)))
  same(y ~ phi_linear(x, by = haven::as_factor(arm)), y ~ phi_linear(x, by = g))
  same(y ~ phi_linear(x, by = text), y ~ phi_linear(x, by = g))
  same(y ~ phi_linear(x, by = as.numeric(arm)), y ~ phi_linear(x, by = as.numeric(g)))
  same(y ~ phi_random(arm), y ~ phi_random(g))
  d$dose <- haven::labelled(round(9 * d$z), c(none = 0))
  same(y ~ phi_linear(x, by = dose), y ~ phi_linear(x, by = round(9 * z)))
})
