test_that("a fit of one input shows its data, and the curve and bands of predict()", {
  d <- wiggle()
  fit <- basisreg(y ~ phi_gauss(log(x)), d, sigma = ~x)
  plot <- autoplot(fit, level = 0.8)
  expect_equal(drawn(plot, "GeomPoint")[c("x", "y")], d[c("x", "y")])
  line <- drawn(plot, "GeomLine")
  expect_close(line$y, predict(fit, line))
  bands <- split(drawn(plot, "GeomRibbon"), ~group)
  for (k in 1:2) {
    interval <- c("confidence", "prediction")[[k]]
    expected <- predict(fit, bands[[k]], interval = interval, level = 0.8)
    expect_close(c(bands[[k]]$ymin, bands[[k]]$ymax), expected[, -1])
  }
})

test_that("several terms get a panel each, with partial residuals", {
  fit <- basisreg(y ~ phi_gauss(x) + phi_gp(z), noisy_curve(60))
  points <- drawn(autoplot(fit), "GeomPoint")
  expect_equal(nlevels(points$PANEL), 2)
  expect_close(points$y, predict(fit, type = "terms") + residuals(fit))
})

test_that("two inputs make a filled map that spans the fitted values", {
  fit <- basisreg(y ~ phi_gauss(x, z), noisy_curve(200))
  map <- drawn(autoplot(fit), "GeomContourFilled")
  expect_lte(min(map$level_low), min(fitted(fit)))
  expect_gte(max(map$level_high), max(fitted(fit)))
})

test_that("the other types show the basis, the coefficients, the residuals and the search", {
  fit <- basisreg(y ~ phi_gauss(x, range = c(0, 1)), lecture_data)
  width <- setting(fit, "width")
  basis <- drawn(autoplot(fit, "basis"), "GeomLine")
  expect_close(basis$y, gauss_columns(unique(basis$x), width, c(0, 1)))
  expect_close(sort(drawn(autoplot(fit, "coefficients"), "GeomPoint")$x), sort(coef(fit)))
  expect_close(drawn(autoplot(fit, "residuals"), "GeomPoint")$y, rep(residuals(fit), 2))
  marks <- drawn(autoplot(fit, "tuning"), "GeomVline")$xintercept
  expect_close(10^marks, c(width, setting(fit, "lambda")))
})

test_that("ridge paths pass through the coefficients of refits", {
  model <- mpg ~ phi_linear(wt, hp, standardize = FALSE)
  plot <- autoplot(basisreg(model, mtcars), "coefficients")
  paths <- do.call(rbind, lapply(plot$layers[1:2], `[[`, "data"))
  at <- paths[paths$x == max(paths$x), ]
  expect_close(at$y, coef(basisreg(model, mtcars, lambda = 10^at$x[[1]]))[at$name])
})

test_that("every term draws every type that it has", {
  d <- wiggle()
  lacks <- c(linear = "basis", gp = "coefficients")
  for (name in names(every_term)) {
    fit <- basisreg(every_term[[name]], d)
    for (type in c("fit", "basis", "coefficients", "residuals", "tuning")) {
      if (type %in% lacks[name]) {
        expect_refused(autoplot(fit, type), name)
      } else {
        expect_silent(plot_text(autoplot(fit, type)))
      }
    }
  }
})

test_that("odd names and dates stay on the axes", {
  d <- data.frame(.Date(18262 + 50 * (1:40)), wiggle()$y)
  names(d) <- c("day {of} test", "dose (mg)")
  text <- plot_text(autoplot(basisreg(`dose (mg)` ~ phi_gauss(`day {of} test`), d)))
  expect_true(all(c(names(d), "2022") %in% text))
})

test_that("rows that Student noise down-weights are marked", {
  d <- transform(wiggle(), y = replace(sin(6 * x) + 0.1 * sin(37 * (1:40)), c(9, 30), 5))
  points <- drawn(autoplot(basisreg(y ~ phi_gauss(x), d, noise = "student")), "GeomPoint")
  expect_true(all(points$shape[c(9, 30)] == 4))
  expect_lt(sum(points$shape == 4), 8)
})

test_that("local smoothers and comparisons plot their own numbers", {
  fit <- localreg(y ~ x, wiggle())
  line <- drawn(autoplot(fit), "GeomLine")
  expect_close(line$y, predict(fit, line))
  expect_close(drawn(autoplot(fit, "tuning"), "GeomPoint")$y, fit$tuning$loo)
  table <- compare_fits(local = fit, line = basisreg(y ~ x, wiggle()), folds = 4)
  expect_close(drawn(autoplot(table), "GeomPoint")$x, unlist(table[c("rmse", "nlpd", "coverage")]))
})

test_that("the leave-one-out plot of a network says that it flatters", {
  fit <- basisreg(y ~ phi_net(x, z, v, w, units = 2), noisy_curve(60))
  expect_match(plot_text(autoplot(fit)), "hidden units were fitted", all = FALSE)
})
