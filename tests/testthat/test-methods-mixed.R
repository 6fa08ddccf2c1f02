test_that("fixef(), ranef() and VarCorr() have lme4's values and shapes", {
  skip_if_not_installed("lme4")
  model <- Reaction ~ Days + (Days | Subject)
  fit <- basisreg(model, lme4::sleepstudy)
  peer <- lme4::lmer(model, lme4::sleepstudy)
  expect_equal(fixef(fit), fixef(peer), tolerance = 1e-6)
  expect_equal(as.matrix(ranef(fit)$Subject), as.matrix(ranef(peer)$Subject), tolerance = 1e-3)
  expect_equal(as.data.frame(ranef(fit))[1:4], as.data.frame(ranef(peer))[1:4], tolerance = 1e-3)
  expect_equal(as.data.frame(VarCorr(fit)), as.data.frame(VarCorr(peer)), tolerance = 1e-3)
  expect_output(print(VarCorr(fit)), "Days +5.922[0-9]* +0.066")
  expect_output(print(ranef(fit)), "Subject")
  expect_close(attr(ranef(fit)$Subject, "postVar")[, , 2], vcov(fit)[5:6, 5:6])
  levels <- tidy(fit, effects = "ran_vals")
  expect_close(levels$std.error[levels$term == "Days"], as.data.frame(ranef(fit))$condsd[19:36])
  skip_if_not_installed("performance")
  expect_close(unlist(performance::icc(fit)[1:2]), c(0.7217, 0.5206), 1e-3)
  expect_close(unlist(performance::r2(fit)), c(0.7992, 0.2787), 1e-3)
})

test_that("a balanced design has the chi-squared intervals of its mean squares", {
  d <- subset(as.data.frame(nlme::Oats), Variety == "Victory")
  table <- tidy(basisreg(yield ~ (1 | Block), d), effects = "ran_pars", conf.int = TRUE)
  squares <- anova(lm(yield ~ factor(Block, ordered = FALSE), d))[["Mean Sq"]]
  expect_identical(table$term, c("sd__(Intercept)", "sd__Observation"))
  expect_close(table$estimate^2, c(-diff(squares) / 4, squares[[2]]), 1e-4)
  expect_close(
    c(table$conf.low[[2]], table$conf.high[[2]])^2, 18 * squares[[2]] / qchisq(c(0.975, 0.025), 18),
    1e-3
  )
  expect_close(
    table$conf.high[[1]]^2, (5 * squares[[1]] / qchisq(0.025, 5) - squares[[2]]) / 4, 0.1
  )
})

test_that("a fit with no groups has empty tables of them", {
  fit <- basisreg(dist ~ phi_smooth(speed), cars)
  expect_length(ranef(fit), 0)
  expect_identical(tidy(fit, effects = c("ran_vals", "ran_pars"))$group, "Residual")
  expect_refused(tidy(fit, effects = "random"), "effects")
})

test_that("effects are drawn sorted, and many levels as a sample beside a curve's legend", {
  withr::local_seed(1)
  d <- data.frame(id = gl(300, 4), x = runif(1200), arm = gl(2, 600, labels = c("old", "new")))
  d$y <- sin(4 * d$x) + rnorm(300)[d$id] * d$x + rnorm(300)[d$id] + rnorm(1200, 0, 0.3)
  fit <- basisreg(y ~ arm + phi_smooth(x, by = arm) + (x | id), d)
  plot <- autoplot(fit)
  expect_match(plot$labels$caption, "100 of 300 levels of id")
  expect_identical(
    ggplot2::ggplot_build(plot)$plot$scales$get_scales("colour")$get_limits(), c("old", "new")
  )
  points <- ggplot2::layer_data(autoplot(fit, "coefficients", terms = "id"), 3)
  expect_close(points$x, unlist(lapply(ranef(fit)$id, sort)))
})
