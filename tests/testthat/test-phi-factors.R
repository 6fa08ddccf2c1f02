test_that("a process and a network take a factor or text as its indicators", {
  d <- transform(iris[seq(1, 150, by = 3), ], text = as.character(Species), wide = Sepal.Width > 3)
  d$coded <- outer(d$text, levels(d$Species), "==") + 0
  for (term in list(phi_gp, function(...) phi_net(..., units = 2, decay = 0.5))) {
    fit <- basisreg(Sepal.Length ~ term(Petal.Length, text, wide), d)
    coded <- basisreg(Sepal.Length ~ term(Petal.Length, coded, wide), d)
    expect_equal(fitted(fit), fitted(coded))
    expect_equal(predict(fit, transform(d[40, ], text = factor(text))), fitted(fit)[40])
    expect_error(predict(fit, transform(d, text = "new")), class = "basisreg_error_level")
    effects <- term_effects(fit, newdata = d)
    expect_equal(effects$estimate, unname(fitted(fit) - mean(fitted(fit))))
    expect_equal(effects$text, d$Species)
  }
})

test_that("one width serves all the levels of a factor", {
  fit <- basisreg(len ~ 0 + phi_gp(., width = c(dose = 2, supp = 3)), ToothGrowth, lambda = 0.5)
  distance <- with(ToothGrowth, outer(dose, dose, "-")^2 / 4 + 2 * outer(supp, supp, "!=") / 9)
  kernel <- exp(-distance / 2)
  expect_equal(unname(fitted(fit)), c(kernel %*% solve(kernel + diag(0.5, 60), ToothGrowth$len)))
})
