for (package in c("emmeans", "ggeffects", "lme4", "parameters", "performance")) {
  skip_if_not_installed(package)
}

growth <- as.data.frame(nlme::Orthodont)
ours <- basisreg(distance ~ age + Sex + phi_random(Subject, age), growth)
theirs <- lme4::lmer(distance ~ age + Sex + (age | Subject), growth)
new <- data.frame(age = c(8, 14), Sex = "Male", Subject = "M10")
typical <- unname(predict(theirs, new, re.form = NA))
own <- unname(predict(theirs, new))

chicks <- as.data.frame(ChickWeight)
curves <- basisreg(
  weight ~ Diet + phi_smooth(Time) + phi_random(Chick) + phi_smooth(Time, by = Chick), chicks
)

test_that("re.form leaves out random effects, and the curves of their groups", {
  expect_close(predict(ours, new[1:2], re.form = NA), typical, 1e-4)
  expect_close(predict(ours, new, re.form = ~0), typical, 1e-4)
  expect_close(predict(ours, new, re.form = NULL), own, 1e-4)
  expect_refused(predict(ours, new, re.form = ~ (1 | Subject)), "exclude")
  expect_equal(predict(curves, re.form = NA), predict(curves, exclude = 3:4))
})

test_that("insight tells the random part from the fixed", {
  expect_true(insight::model_info(ours)$is_mixed)
  expect_equal(insight::find_predictors(curves), list(conditional = c("Time", "Diet")))
  expect_equal(insight::find_predictors(ours, "all")$random, "Subject")
  expect_equal(insight::find_parameters(ours)$random, list(Subject = c("(Intercept)", "age")))
  expect_named(insight::get_random(curves), "Chick")
  expect_close(insight::get_modelmatrix(ours), model.matrix(theirs))
  nested <- basisreg(yield ~ nitro + phi_random(Block) + phi_random(Block:Variety), nlme::Oats)
  expect_equal(insight::find_random(nested, flatten = TRUE), c("Block", "Block:Variety"))
  expect_close(c(insight::get_predicted(ours, new)), own, 1e-4)
  expect_close(c(insight::get_predicted(ours, new[1:2])), typical, 1e-4)
  expect_close(c(insight::get_predicted(ours, new, include_random = FALSE)), typical, 1e-4)
  expect_equal(
    insight::get_df(ours, "satterthwaite"), tidy(ours, effects = "fixed")$df, ignore_attr = TRUE
  )
  expect_refused(insight::get_df(ours, "kenward"), "degrees of freedom")
})

test_that("ggeffects predicts for the population, unless it is asked for a group", {
  predicted <- function(...) ggeffects::ggpredict(ours, ..., verbose = FALSE)$predicted
  expect_close(predicted("age [8, 14]"), typical, 1e-4)
  expect_close(predicted("age [8, 14]", type = "random"), typical, 1e-4)
  expect_close(predicted(c("age [8, 14]", "Subject [M10]"), type = "random"), own, 1e-4)
})

test_that("emmeans leaves out the curves of a random group", {
  means <- summary(emmeans::emmeans(curves, ~Diet, at = list(Time = 20)))
  expected <- predict(curves, list(Diet = factor(1:4), Time = rep(20, 4)), TRUE, exclude = 3:4)
  expect_close(cbind(means$emmean, means$SE), cbind(expected$fit, expected$se.fit), 1e-6)
  errors <- function(...) summary(emmeans::emmeans(ours, ~Sex, ...))$SE
  expect_close(errors(vcov. = 4 * as.matrix(vcov(theirs))), 2 * errors(), 1e-3)
  expect_error(errors(lmer.df = "kenward-roger"), "degrees of freedom")
})

test_that("marginaleffects gives the effects and errors of lmer()", {
  skip_if_not_installed("marginaleffects")
  rlang::local_bindings("%||%" = rlang::`%||%`, .env = globalenv())
  withr::local_options(marginaleffects_safe = FALSE)
  effects <- marginaleffects::avg_slopes(ours)
  expected <- coef(summary(theirs))[c(age = "age", Sex = "SexFemale")[effects$term], ]
  expect_close(cbind(effects$estimate, effects$std.error), expected[, 1:2], 1e-3)
  # It warns of any argument that it does not list for a class.
  predicted <- function(...) suppressWarnings(marginaleffects::predictions(ours, new, ...))
  expect_close(predicted()$estimate, own, 1e-4)
  expect_close(predicted(exclude = "Subject")$estimate, typical, 1e-4)
  population <- predict(ours, new, se.fit = TRUE, re.form = NA)
  found <- predicted(re.form = NA)
  expect_close(cbind(found$estimate, found$std.error), cbind(typical, population$se.fit), 1e-4)
  expect_error(predicted(random.only = TRUE), "random.only")
})

test_that("parameters and performance report the random effects", {
  variances <- as.data.frame(lme4::VarCorr(theirs))$sdcor
  expect_close(parameters::model_parameters(ours, effects = "random")$Coefficient, variances, 1e-2)
  expect_close(parameters::standard_error(ours)$SE, coef(summary(theirs))[, 2], 1e-3)
  expect_equal(nrow(parameters::model_parameters(ours, effects = "fixed")), 3)
  expect_close(performance::check_collinearity(ours)$VIF, c(1, 1), 1e-6)
  expect_false(performance::check_singularity(ours))
  expect_true(performance::check_singularity(basisreg(Yield ~ phi_random(Batch), lme4::Dyestuff2)))
})

test_that("insight takes no hidden series for a group", {
  skip_if_not_installed("insight")
  withr::local_seed(1)
  d <- data.frame(t = 1:90, g = gl(3, 30), y = rpois(90, 5))
  fit <- suppressWarnings(basisreg(y ~ phi_random(g), d, family = poisson, correlation = ~t))
  expect_identical(insight::find_random(fit), list(random = "g"))
  expect_identical(insight::find_predictors(fit, "all", flatten = TRUE), "g")
  expect_false(insight::model_info(suppressWarnings(update(fit, y ~ 1)))$is_mixed)
})
