test_that("an ordinal fit with no penalty is polr()'s", {
  skip_if_not_installed("MASS")
  d <- MASS::housing
  fit <- basisreg(Sat ~ Infl + Type, d, Freq, family = "ordinal")
  peer <- MASS::polr(Sat ~ Infl + Type, d, Freq, Hess = TRUE, control = list(reltol = 1e-14))
  table <- coef(summary(peer))
  expect_same_fit(fit, list(estimate = table[, 1], error = table[, 2], value = logLik(peer)))
  expect_named(coef(fit), rownames(table))
  expect_close(predict(fit, d), predict(peer, d, type = "probs"), 1e-6)
  expect_identical(as.character(predict(fit, d, type = "class")), as.character(predict(peer, d)))
  ratio <- anova(update(peer, . ~ Infl), peer)[["Pr(Chi)"]][[2]]
  expect_close(anova(update(fit, . ~ Infl), fit)[["Pr(>Chi)"]][[2]] / ratio, 1, 1e-4)
  expect_close(drop1(fit)["Type", "Pr(>Chi)"] / ratio, 1, 1e-4)
})

test_that("a multinomial fit with no penalty is multinom()'s", {
  skip_if_not_installed("nnet")
  d <- joint_data()
  fit <- basisreg(class ~ z + f, d, family = "multinomial")
  peer <- nnet::multinom(class ~ z + f, d, trace = FALSE, reltol = 1e-14, Hess = TRUE)
  expect_same_fit(
    fit, list(estimate = c(t(coef(peer))), error = sqrt(diag(vcov(peer))), value = logLik(peer))
  )
  expect_close(fitted(fit), fitted(peer), 1e-5)
  expect_identical(names(coef(fit))[c(2, 6)], c("B: z", "C: z"))
  expect_identical(test_terms(fit)$edf, c(2, 4))
  expect_close(
    predict(fit, d, type = "link"), cbind(1, model.matrix(fit)[, 2:4]) %*% t(coef(peer)), 1e-4
  )
})

test_that("two classes give the binomial fit, with curves and groups", {
  d <- transform(joint_data(), high = rating > "b")
  model <- high ~ phi_smooth(x) + z + (1 | g)
  binary <- predict(basisreg(model, d, family = binomial), d, se.fit = TRUE)
  for (family in c("ordinal", "multinomial")) {
    found <- predict(basisreg(model, d, family = family), d, se.fit = TRUE)
    expect_close(found$fit[, 2], binary$fit, 0.01)
    expect_close(found$se.fit[, 2], binary$se.fit, 0.02)
  }
})

test_that("the errors of chances are those of the delta method", {
  d <- joint_data()
  fit <- basisreg(rating ~ z, d, family = "ordinal")
  chances <- function(b) diff(c(0, plogis(b[-1] - b[[1]]), 1))
  slopes <- sapply(1:4, function(j) {
    (chances(coef(fit) + 1e-6 * (1:4 == j)) - chances(coef(fit))) / 1e-6
  })
  found <- predict(fit, data.frame(z = c(1, NA)), se.fit = TRUE, interval = "confidence")
  expect_close(found$se.fit[1, ], sqrt(diag(slopes %*% vcov(fit) %*% t(slopes))), 1e-4)
  expect_true(all(found$lwr[1, ] > 0, found$upr[1, ] < 1, is.na(found$fit[2, ])))
})

test_that("each class has its own curve, and is excluded with the others", {
  d <- joint_data(1500)
  fit <- basisreg(class ~ phi_smooth(x) + z + (1 | g), d, family = "multinomial")
  curves <- term_effects(fit, "x", d)
  truth <- c(sin(6 * d$x) - mean(sin(6 * d$x)), 0 * d$x)
  expect_gt(mean(curves$conf.low < truth & curves$conf.high > truth), 0.85)
  expect_lt(mean(curves$std.error), 0.2)
  expect_named(ranef(fit), c("B: g", "C: g"))
  expect_identical(predict(fit, d[c("x", "z")], exclude = "g"), predict(fit, d, re.form = NA))
  new <- transform(d[1:3, ], g = "new")
  expect_close(predict(fit, new), predict(fit, d[1:3, ], marginal = TRUE))
  expect_close(rowSums(predict(fit, new)), rep(1, 3))
  shares <- prop.table(table(unlist(simulate(fit, 20, seed = 1, re.form = NULL))))
  expect_close(c(shares), colMeans(fitted(fit)), 0.03)
})

test_that("classes that cannot be fitted are named", {
  expect_refused(basisreg(Species ~ Sepal.Width, iris), "ordinal.*multinomial")
  expect_refused(basisreg(Species ~ Sepal.Width, iris, family = "ordinal"), "no order")
  expect_refused(
    basisreg(Species ~ Sepal.Width, iris[1:50, ], family = "multinomial"), "two classes"
  )
  expect_refused(
    basisreg(mpg ~ wt, data.frame(mpg = 1:60, wt = 1), family = "ordinal"), "60 classes"
  )
  expect_warning(basisreg(Species ~ Petal.Length, iris, family = "multinomial"), "separation")
  two <- basisreg(Species ~ Sepal.Width, iris[51:150, ], family = "multinomial")
  expect_identical(colnames(fitted(two)), c("versicolor", "virginica"))
})
