oats <- function() {
  d <- as.data.frame(nlme::Oats)[-c(1, 5, 6, 20, 33:35), ]
  transform(d, rich = factor(nitro > 0.3), victory = Variety == "Victory")
}

test_that("bars are spellings of phi_random()", {
  d <- oats()
  same <- function(bars, terms) expect_identical(coef(basisreg(bars, d)), coef(basisreg(terms, d)))
  same(yield ~ nitro + (1 | Block), yield ~ nitro + phi_random(Block))
  same(yield ~ (nitro | Block), yield ~ phi_random(Block, nitro))
  same(yield ~ (1 + nitro || Block), yield ~ phi_random(Block, nitro, correlated = FALSE))
  same(yield ~ (nitro - 1 | Block), yield ~ phi_random(Block, nitro, intercept = FALSE))
  same(yield ~ (1 | Block / Variety), yield ~ phi_random(Block) + phi_random(Block:Variety))
  same(yield ~ (1 | Block:Variety), yield ~ phi_random(Block:Variety))
  expect_refused(basisreg(yield ~ nitro + 1 | Block, d), "parentheses")
  expect_refused(basisreg(yield ~ nitro:(1 | Block), d), "interaction")
})

test_that("factors and interactions before a bar mean what they do in lme4", {
  skip_if_not_installed("lme4")
  d <- oats()
  contrasts(d$Variety) <- contr.sum(3)
  for (model in c(
    yield ~ nitro + (0 + Variety | Block), yield ~ nitro + (Variety | Block),
    yield ~ rich * victory + (rich * victory | Block), yield ~ (nitro + victory || Block),
    yield ~ nitro + (nitro:victory | Block)
  )) {
    fit <- basisreg(model, d)
    peer <- suppressMessages(suppressWarnings(lme4::lmer(model, d)))
    expect_gt(logLik(fit, REML = TRUE), logLik(peer) - 1e-4)
    expect_close(fitted(fit), fitted(peer), 2e-3)
    expect_named(ranef(fit)$Block, names(ranef(peer)$Block))
    expect_close(predict(fit, d[7, ]), fitted(fit)[[7]])
  }
})

test_that("a formula keeps its bars, which update() can remove", {
  fit <- basisreg(yield ~ nitro + (1 | Block / Variety), oats())
  expect_equal(formula(fit), yield ~ nitro + (1 | Block / Variety), ignore_attr = TRUE)
  expect_length(labels(terms(fit)), 3)
  plain <- update(fit, . ~ . - (1 | Block / Variety))
  expect_close(coef(plain), coef(lm(yield ~ nitro, oats())))
})
