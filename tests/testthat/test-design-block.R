# Rows in many levels of `g`. With 70 of them, `g * x` is wide enough to be solved level by level.
grouped_rows <- function(levels = 70, each = 8, labels = sprintf("g%02d", seq_len(levels))) {
  d <- noisy_curve(levels * each)
  withr::local_seed(2)
  d$h <- gl(2, levels, nrow(d), c("p", "q"))
  d$k <- d$g
  d$g <- factor(rep_len(labels, nrow(d)), labels)
  d$y <- d$y + cos(as.integer(d$g)) * (1 + d$x)
  d$y2 <- d$z + rnorm(nrow(d))
  d[sample.int(nrow(d)), ]
}

in_chunks <- function(model, d, ...) basisreg_chunks(model, split(d, d$v > 0), ...)

# Gaussians for each level of `g`, level by level.
level_columns <- function(d, width, range) {
  z <- gauss_columns(d$x, width, range)
  do.call(cbind, lapply(levels(d$g), function(level) z * (d$g == level)))
}

expect_as_lm <- function(fit, peer, new) {
  label <- deparse1(formula(peer))
  expect_equal(coef(fit), coef(peer), tolerance = 1e-8, label = label)
  expect_equal(vcov(fit), vcov(peer), tolerance = 1e-8, label = label)
  expect_equal(confint(fit), confint(peer), tolerance = 1e-8, label = label)
  expect_equal(c(logLik(fit)), c(logLik(peer)), label = label)
  if (is.null(peer$offset)) expect_close(summary(fit)$r.squared, summary(peer)$r.squared)
  for (type in c("response", "terms")) {
    found <- predict(fit, new, se.fit = TRUE, type = type)
    expected <- suppressWarnings(predict(peer, new, se.fit = TRUE, type = type))
    expect_close(found$fit, expected$fit, label = paste(type, label))
    expect_close(found$se.fit, expected$se.fit, label = paste(type, "errors", label))
    if (!is.null(fit$chunks)) break
  }
}

test_that("a factor of many levels is coded, named and solved as in lm()", {
  d <- grouped_rows()
  models <- c(
    y ~ g, y ~ g * x, y ~ x * g, y ~ g:x, y ~ x:g + v, y ~ g * h, y ~ h * g + z, y ~ g * x - 1,
    y ~ h + g * x - 1, y ~ g / x, y ~ h / g, y ~ g:h - 1, y ~ poly(x, 2) * g, y ~ k + h * g * x,
    y ~ g * cbind(x, z) + offset(v), y ~ g * I(h == "p")
  )
  for (model in models) {
    peer <- lm(model, d)
    for (path in c("dense", "one-pass")) {
      fit <- on_path(path, basisreg(model, d))
      expect_true(fit$blueprints$mean$block$sparse)
      expect_as_lm(fit, peer, d[1:9, ])
    }
    expect_identical(colnames(model.matrix(fit)), colnames(model.matrix(peer)))
    expect_close(model.matrix(fit), model.matrix(peer), 1e-14)
    expect_close(hatvalues(fit), hatvalues(peer))
    expect_equal(as.matrix(anova(fit)), as.matrix(anova(peer)), label = deparse1(model))
  }
})

test_that("weights, chunks, odd level names and other contrasts keep lm()'s numbers", {
  odd <- c("", "a:b", "\\1", "x y", "\u00e9", "(", "NA", "`", "1", "\r2\r", 11:70)
  d <- grouped_rows(labels = odd)
  d$w[1:3] <- 0
  for (model in c(y ~ g * x + v, y ~ x * g - 1)) {
    peer <- lm(model, d, weights = w)
    expect_as_lm(basisreg(model, d, weights = w), peer, d[1:9, ])
    expect_as_lm(in_chunks(model, d, weights = w), peer, d[1:9, ])
  }
  d <- grouped_rows()
  d$text <- as.character(d$g)
  d$ranked <- ordered(d$g)
  d$summed <- C(d$g, contr.sum)
  d$based <- C(d$g, contr.treatment, base = 3)
  d$`a b` <- d$g
  for (model in c(y ~ text * x, y ~ ranked, y ~ summed * x, y ~ based * x, y ~ x * `a b`)) {
    expect_equal(coef(basisreg(model, d)), coef(lm(model, d)), label = deparse1(model))
  }
  both <- cbind(y, y2) ~ g * x
  expect_equal(coef(basisreg(both, d)), coef(lm(both, d)))
  expect_equal(coef(in_chunks(both, d)), coef(lm(both, d)))
})

test_that("of collinear columns, those that lm() drops are dropped", {
  d <- grouped_rows()
  d$constant <- sin(as.integer(d$g))
  d$flat <- ifelse(d$g %in% c("g05", "g09"), 0.5, d$x)
  d$lost <- replace(d$h, d$g == "g07", "p")
  d$first <- ifelse(d$g == "g01", 0.5, d$x)
  models <- c(
    y ~ constant + g * x, y ~ g * x + constant, y ~ g * flat, y ~ g * lost, y ~ g * first,
    y ~ g * x + I(2 * x), y ~ g:h
  )
  for (model in models) {
    peer <- lm(model, d)
    for (path in c("dense", "one-pass")) {
      expect_warning(fit <- on_path(path, basisreg(model, d)), class = "basisreg_warning_collinear")
      expect_equal(coef(fit), coef(peer), label = deparse1(model))
      expect_equal(vcov(fit), vcov(peer), label = deparse1(model))
      expect_close(hatvalues(fit), hatvalues(peer))
    }
  }
})

test_that("a curve per level equals the dense ridge, on every path", {
  d <- grouped_rows(36, 12)
  model <- y ~ g + v + phi_gauss(x, by = g, width = 0.5) + phi_gauss(z, width = 0.3)
  x <- cbind(model.matrix(~ g + v, d), level_columns(d, 0.5, range(d$x)), gauss_columns(d$z, 0.3))
  owner <- rep(0:2, c(37, 36 * 6, 8))
  lambda <- c(0.3, 2)
  peer <- dense_ridge(x, d$y, c(0, lambda)[owner + 1], d$w)
  fits <- list(
    in_chunks(model, d, weights = w, lambda = lambda),
    on_path("one-pass", basisreg(model, d, weights = w, lambda = lambda)),
    basisreg(model, d, weights = w, lambda = lambda)
  )
  for (fit in fits) {
    expect_false(is.null(fit$model$best[[1]]$sparse))
    expect_close(coef(fit), peer$coef)
    expect_close(vcov(fit), peer$vcov)
    expect_close(summary(fit)$sigma, peer$sigma)
    expect_close(tidy(fit, centered = FALSE)$std.error, sqrt(diag(peer$vcov)))
    expect_close(predict(fit, d, se.fit = TRUE)$se.fit, sqrt(rowSums((x %*% peer$vcov) * x)))
    expect_close(criteria(fit)[-2], criteria(fits[[3]])[-2])
  }
  expect_close(model.matrix(fit), x, 1e-12)
  expect_close(hatvalues(fit), peer$hat)
  expect_close(criteria(fit)[["edf"]], sum(peer$hat))
  parts <- predict(fit, d, type = "terms", se.fit = TRUE)
  # Each level's curve is centred over all the rows.
  means <- rep(colMeans(gauss_columns(d$x, 0.5)), 36)
  levels <- outer(as.integer(d$g), rep(1:36, each = 6), "==")
  moved <- scale(x, scale = FALSE)
  moved[, owner == 1] <- x[, owner == 1] - levels * rep(means, each = nrow(x))
  for (t in 1:2) {
    centred <- moved * rep(owner == t, each = nrow(x))
    expect_close(parts$fit[, 2 + t], centred %*% peer$coef)
    expect_close(parts$se.fit[, 2 + t], sqrt(rowSums((centred %*% peer$vcov) * centred)))
  }
  withr::local_seed(1)
  rows <- c(which(d$g == "g02")[1:3], 1:3)
  draws <- sample_curves(fit, d[rows, ], 20000)
  expect_close(rowMeans(draws), peer$fitted[rows], 0.01)
  expect_close(cov(t(draws)), x[rows, ] %*% peer$vcov %*% t(x[rows, ]), 0.04)
  prior <- sigma(fit)^2 * x[rows, ] %*% (c(0, 1 / lambda)[owner + 1] * t(x[rows, ]))
  expect_close(cov(t(sample_curves(fit, d[rows, ], 20000, prior = TRUE))), prior, 0.04)
})

# The same fit with `g` as dense columns: any contrasts but the default ones keep it out of a block.
with_dense_factor <- function(d) replace(d, "g", list(C(d$g, contr.treatment(levels(d$g)))))

test_that("beside any term and criterion, a sparse factor gives the fit of a dense one", {
  d <- grouped_rows(66, 5)
  dense <- with_dense_factor(d)
  terms <- c(
    "phi_gauss(x, width = 0.2)", "phi_gp(x, width = 0.3)", "phi_poly(x)",
    "phi_gp(x, kernel = 'matern32', width = 0.5)",
    "phi_gp(x, rank = 6, width = 0.3)", "phi_linear(x, v)", "phi_gauss(x, by = k, width = 0.3)",
    "phi_linear(cos(outer(x, 1:400)))", "phi_gauss(x, v, width = c(0.5, 3))"
  )
  for (term in terms) {
    model <- reformulate(c("g * z", term), "y")
    fits <- lapply(list(d, dense), function(d) basisreg(model, d, weights = w))
    expect_null(fits[[2]]$blueprints$mean$block$built)
    expect_close(criteria(fits[[1]]), criteria(fits[[2]]), 1e-4, term)
    fits <- lapply(list(d, dense), function(d) basisreg(model, d, weights = w, lambda = 0.1))
    expect_same_predictions(fits[[1]], fits[[2]], d[1:20, ])
    for (method in c(vcov, confint, hatvalues, function(fit) anova(fit)$`Sum Sq`)) {
      expect_close(method(fits[[1]]), method(fits[[2]]), label = term)
    }
    parts <- lapply(fits, predict, d[1:20, ], type = "terms", se.fit = TRUE)
    expect_close(parts[[1]]$se.fit, parts[[2]]$se.fit, label = term)
    expect_identical(dim(sample_curves(fits[[1]], d[1:4, ], 3)), c(4L, 3L))
  }
  # Neighbouring widths score alike, and a search may end at any of them.
  for (model in c(y ~ g * z + phi_gauss(x), y ~ g * z + phi_gp(x))) {
    scores <- vapply(list(d, dense), function(d) criteria(basisreg(model, d))[["reml"]], 0)
    expect_lt(abs(diff(scores)), 0.5)
  }
  model <- y ~ g * z + phi_gauss(x, width = 0.2)
  for (select in c("loo", "gcv", "kfold", "bayes")) {
    fits <- lapply(list(d, dense), function(d) basisreg(model, d, select = select, folds = 5))
    expect_same_predictions(fits[[1]], fits[[2]], d[1:20, ], 1e-4)
  }
  grids <- lapply(list(d, dense), function(d) score_grid(model, d, c(0.1, 0.4), 0:1, folds = 5))
  expect_equal(grids[[1]], grids[[2]], ignore_attr = TRUE)
  fits <- lapply(list(d, dense), function(d) basisreg(model, d, noise = "student", sigma = ~v))
  expect_same_predictions(fits[[1]], fits[[2]], d[1:20, ], 1e-4)
})

test_that("a curve per level is scored, averaged and drawn", {
  d <- grouped_rows(33, 10)
  model <- y ~ g + phi_gauss(x, by = g, width = 0.5)
  grid <- score_grid(model, d, lambda = c(0.1, 3))
  for (i in 1:2) {
    fit <- basisreg(model, d, lambda = grid$lambda[[i]])
    expect_close(unlist(grid[i, names(criteria(fit))]), criteria(fit))
  }
  fit <- basisreg(model, d)
  average <- basisreg(model, d, select = "bayes")
  expect_close(fitted(average), fitted(fit), 0.02)
  parts <- predict(average, d[1:5, ], type = "terms", se.fit = TRUE)
  expect_close(rowSums(parts$fit) + attr(parts$fit, "constant"), fitted(average)[1:5])
  expect_identical(dim(sample_curves(average, d[1:4, ], 3)), c(4L, 3L))
  for (one in list(fit, average, in_chunks(model, d), basisreg(y ~ g + phi_gauss(x), d))) {
    types <- c("fit", "basis", "coefficients", "tuning", if (is.null(one$chunks)) "residuals")
    for (type in types) expect_no_error(ggplot2::ggplot_build(autoplot(one, type)))
  }
})

test_that("grids and averages of very many levels equal those of dense columns", {
  d <- grouped_rows(270, 4)
  d$fold <- ave(d$x, d$g, FUN = rank)
  both <- list(d, with_dense_factor(d))
  model <- y ~ g * z + phi_gauss(x, width = 0.2)
  grids <- lapply(both, function(d) {
    score_grid(model, d, lambda = c(0.1, 3), folds = fold, weights = w)
  })
  expect_equal(grids[[1]], grids[[2]], ignore_attr = TRUE)
  fits <- lapply(both, function(d) basisreg(model, d, select = "bayes"))
  expect_same_predictions(fits[[1]], fits[[2]], d[1:20, ], 1e-4)
  expect_error(
    basisreg(y ~ g + phi_net(x), grouped_rows(6000, 2)), "dense", class = "basisreg_error_limit"
  )
})

test_that("emmeans and marginaleffects see a sparse factor as lm()'s", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("marginaleffects")
  rlang::local_bindings("%||%" = rlang::`%||%`, .env = globalenv())
  d <- grouped_rows()
  fits <- list(basisreg(y ~ g * x + h, d), lm(y ~ g * x + h, d))
  means <- lapply(fits, function(fit) summary(suppressMessages(emmeans::emmeans(fit, "g"))))
  expect_close(means[[1]]$emmean, means[[2]]$emmean)
  expect_close(means[[1]]$SE, means[[2]]$SE)
  withr::local_options(marginaleffects_safe = FALSE)
  effects <- lapply(fits, function(fit) marginaleffects::avg_comparisons(fit, variables = "x"))
  expect_close(effects[[1]]$estimate, effects[[2]]$estimate)
  expect_close(effects[[1]]$std.error, effects[[2]]$std.error, 1e-5)
})

test_that("levels do not count against the limit of columns", {
  d <- grouped_rows(6000, 3)
  within <- function(x) x - ave(x, d$g)
  peer <- lm(within(d$y) ~ within(d$x) - 1)
  fit <- basisreg(y ~ g + x, d)
  expect_close(coef(fit)[["x"]], coef(peer))
  expect_close(residuals(fit), residuals(peer))
  expect_close(hatvalues(fit), hatvalues(peer) + 1 / 3)
  expect_identical(dim(confint(fit)), c(6001L, 2L))
  expect_close(predict(in_chunks(y ~ g + x, d), d[1:9, ]), fitted(fit)[1:9])
  expect_output(print(summary(basisreg(y ~ g + phi_gauss(x), d))), "phi_gauss")

  d <- grouped_rows(1000, 8)
  fit <- basisreg(y ~ g + phi_gauss(x, by = g, width = 0.4), d, lambda = 0.5)
  own <- d[d$g == "g500", ]
  peer <- dense_ridge(cbind(1, gauss_columns(own$x, 0.4, range(d$x))), own$y, c(0, rep(0.5, 7)))
  expect_close(predict(fit, own), peer$fitted)
  expect_close(predict(fit, own, se.fit = TRUE)$se.fit / sigma(fit), sqrt(peer$hat))
  expect_lte(criteria(update(fit, lambda = NULL))[["reml"]], criteria(fit)[["reml"]])
})

test_that("two large factors and their interaction are refused before any column is made", {
  d <- data.frame(g = gl(300, 1, 3000), h = gl(300, 10), v = cos(1:3000), y = sin(1:3000))
  megabytes <- function(column) sum(gc()[, column])
  for (fit in c(basisreg, in_chunks)) {
    before <- sum(gc(reset = TRUE)[, 2])
    expect_error(fit(y ~ g * h, d), "columns", class = "basisreg_error_limit")
    expect_lt(megabytes(ncol(gc())) - before, 100)
  }
})
