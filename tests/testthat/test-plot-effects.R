test_that("an effect is drawn with its own band, and named for what it is", {
  fit <- basisreg(y ~ g + phi_smooth(x, by = g), noisy_curve(200))
  effects <- term_effects(fit, deriv = 1, difference = c("a", "b"), simultaneous = TRUE)
  plot <- autoplot(effects)
  expect_close(drawn(plot, "GeomLine")$y, effects$estimate)
  expect_close(drawn(plot, "GeomRibbon")$ymax, effects$conf.high)
  expect_match(plot_text(plot), "Slope of effect on y:\na minus b", all = FALSE)
  expect_true("simultaneous" %in% plot_text(plot))
})

test_that("a rug takes the place of points that are unwanted, or would flatten the curves", {
  d <- noisy_curve(300)
  geoms <- function(plot) vapply(plot$layers, function(layer) class(layer$geom)[[1]], "")
  clear <- basisreg(y ~ phi_smooth(x) + phi_smooth(z), d)
  expect_true("GeomPoint" %in% geoms(autoplot(clear)))
  expect_setequal(drawn(autoplot(clear, residuals = FALSE), "GeomRug")$x, c(d$x, d$z))
  d$y[1:2] <- c(-30, 30)
  flat <- basisreg(y ~ phi_smooth(x) + phi_smooth(z), d, noise = "student")
  expect_false("GeomPoint" %in% geoms(autoplot(flat)))
  expect_true("GeomPoint" %in% geoms(autoplot(flat, residuals = TRUE)))
})

test_that("a map shows its standard error, and is blank far from the data", {
  d <- subset(noisy_curve(400), x + z < 1)
  fit <- basisreg(y ~ phi_smooth(x, z), d)
  for (plot in list(autoplot(fit), autoplot(term_effects(fit)))) {
    expect_true("Standard error" %in% plot_text(plot))
    filled <- ggplot2::layer_data(plot, 1)
    expect_gt(max(filled$x + filled$y), 1)
    expect_lt(max(filled$x + filled$y), 1.3)
  }
})

test_that("many levels are sorted and named", {
  d <- transform(noisy_curve(200), id = factor(paste("a site by the name of", rep(letters[1:20]))))
  d$y <- d$y + sin(as.integer(d$id))
  fit <- basisreg(y ~ phi_smooth(x) + phi_random(id), d)
  effects <- term_effects(fit, "id")
  plot <- autoplot(fit, terms = "id")
  expect_close(drawn(plot, "GeomPointrange")$x, sort(effects$estimate))
  named <- grep("^a site", plot_text(plot), value = TRUE)
  expect_setequal(named, levels(d$id))
  expect_true("a site by...name of t" %in% plot_text(autoplot(fit)))
})

test_that("the residuals' autocorrelation is that of acf(), in order of time", {
  lake <- data.frame(year = c(time(LakeHuron)), feet = c(LakeHuron))
  shuffled <- lake[order(lake$feet), ]
  fit <- basisreg(feet ~ phi_smooth(year, max_df = 2), shuffled, correlation = FALSE)
  expected <- acf(lake$feet - predict(fit, lake), plot = FALSE)$acf[-1]
  expect_close(drawn(autoplot(fit, "residuals"), "GeomSegment")$y, expected)
})

test_that("no axis or legend has an exponent in e", {
  d <- transform(noisy_curve(100), y = 3e5 * y, x = 1e6 * x, z = z / 1e7)
  for (model in c(y ~ phi_gauss(x), y ~ phi_smooth(x) + phi_smooth(z), y ~ phi_gauss(x, z))) {
    fit <- basisreg(model, d)
    types <- c("fit", "basis", "coefficients", "residuals", "tuning")
    plots <- lapply(types, autoplot, object = fit)
    text <- unlist(lapply(c(plots, list(autoplot(term_effects(fit)))), plot_text))
    expect_identical(grep("[0-9]e[-+][0-9]", text, value = TRUE), character())
  }
})
