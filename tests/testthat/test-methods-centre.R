# The map from a fit's coefficients to the centred ones, where a curve's mean goes to the intercept.
to_intercept <- function(fit, pattern) {
  x <- model.matrix(fit)
  map <- diag(ncol(x))
  map[1, grepl(pattern, colnames(x))] <- colMeans(x)[grepl(pattern, colnames(x))]
  map
}

plain_table <- function(fit) {
  table <- tidy(fit, centered = TRUE)
  as.matrix(table[!grepl("phi_", table$term), c("estimate", "std.error")])
}

test_that("the intercept takes the mean of each curve, with its uncertainty", {
  fit <- basisreg(y ~ v + phi_gauss(x, width = 0.2) + phi_sigmoid(z, width = 0.3), noisy_curve(90))
  map <- to_intercept(fit, "phi_")
  expect_close(coef(fit, centered = TRUE), map %*% coef(fit))
  expect_close(vcov(fit, centered = TRUE), map %*% vcov(fit) %*% t(map))
  expect_close(tidy(fit, centered = TRUE)$std.error, sqrt(diag(vcov(fit, centered = TRUE))))
  expect_close(rowMeans(confint(fit, centered = TRUE)), coef(fit, centered = TRUE))
  expect_close(coef(summary(fit))[1:2, 1:2], plain_table(fit))
})

test_that("a factor's effect is the mean gap between its curves, under any coding or solver", {
  d <- noisy_curve(120)
  for (curve in expression(phi_gauss(x, by = g, width = 0.3), phi_gp(x, by = g, width = 0.3))) {
    for (plain in expression(g, 0 + g)) {
      fit <- basisreg(eval(bquote(y ~ .(plain) + .(curve))), d, lambda = 0.1)
      means <- sapply(levels(d$g), function(level) mean(predict(fit, transform(d, g = level))))
      if (identical(plain, quote(g))) means[-1] <- means[-1] - means[[1]]
      expect_close(plain_table(fit)[, 1], means)
      expect_close(plain_table(fit)[, 2], sqrt(diag(vcov(fit, centered = TRUE)))[1:3])
    }
  }
  contrasts(d$g) <- contr.sum(3)
  fit <- basisreg(y ~ g + phi_gauss(x, by = g, width = 0.3), d, lambda = 0.1)
  means <- sapply(levels(d$g), function(level) mean(predict(fit, transform(d, g = level))))
  expect_close(plain_table(fit)[, 1], c(mean(means), means[1:2] - mean(means)))
  expect_close(plain_table(on_path("dual", update(fit))), plain_table(fit), 1e-7)
})

test_that("an exact process is centred as its full-rank basis is", {
  d <- noisy_curve(60)
  for (by in list(NULL, quote(g), quote(v))) {
    fits <- lapply(list(NULL, 30), function(rank) {
      curve <- bquote(phi_gp(x, width = 0.3, rank = .(rank), by = .(by)))
      basisreg(eval(bquote(y ~ g + v + .(curve))), d, lambda = 0.2)
    })
    expect_close(plain_table(fits[[1]]), plain_table(fits[[2]]), 1e-5)
    terms <- lapply(fits, predict, d[1:9, ], type = "terms", se.fit = TRUE)
    expect_close(terms[[1]]$fit, terms[[2]]$fit, 1e-5)
    expect_close(terms[[1]]$se.fit, terms[[2]]$se.fit, 1e-5)
  }
})

test_that("the curves of many levels are centred as those of a few", {
  d <- transform(noisy_curve(700), id = gl(70, 1, 700))
  models <- c(y ~ id + phi_gauss(x, by = id, width = 1), y ~ phi_gauss(x, by = id, width = 1))
  for (model in models) {
    fit <- basisreg(model, d, lambda = 1)
    expect_false(is.null(fit$model$best[[1]]$sparse))
    dense <- fit
    dense$model$best[[1]] <- dense_posterior(fit$model$best[[1]])
    errors <- tidy(fit, centered = TRUE)$std.error
    expect_close(errors, sqrt(diag(vcov(dense, centered = TRUE))))
    expect_close(term_effects(fit, newdata = d[1:5, ])$std.error,
      term_effects(dense, newdata = d[1:5, ])$std.error)
  }
})

test_that("centred terms average zero, and add up to the fit", {
  d <- noisy_curve(80)
  for (model in every_term) {
    fit <- basisreg(update(model, . ~ . + g + v), d)
    terms <- predict(fit, type = "terms")
    expect_lt(max(abs(colMeans(terms))), 1e-7)
    expect_close(rowSums(terms) + attr(terms, "constant"), fitted(fit), 1e-7)
  }
})

test_that("a fit from chunks is centred as one in memory", {
  d <- noisy_curve(300)
  model <- y ~ g + phi_gauss(x, by = g, width = 0.3) + phi_gauss(z, width = 0.3)
  fits <- list(
    basisreg(model, d, lambda = 1), basisreg_chunks(model, split(d, gl(3, 100)), lambda = 1)
  )
  expect_close(plain_table(fits[[2]]), plain_table(fits[[1]]), 1e-6)
  expect_close(test_terms(fits[[2]])$statistic, test_terms(fits[[1]])$statistic, 1e-3)
})

test_that("a single penalised coefficient has no p value", {
  table <- tidy(basisreg(y ~ v + phi_gauss(x), noisy_curve(50)))
  expect_identical(is.na(table$p.value), grepl("phi_", table$term))
})
