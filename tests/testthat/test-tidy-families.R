glm_pair <- function(model, family) {
  d <- family_data()
  list(
    ours = do.call(basisreg, list(model, d, family = family)),
    peer = do.call(tight_glm, list(model, family, d)), data = d
  )
}

glm_pairs <- list(
  glm_pair(outcome ~ g * v + x, binomial()), glm_pair(size ~ g + v, Gamma("log")),
  overdispersed(glm_pair(count ~ g + v + offset(log(time)), poisson()))
)

test_that("broom's tables are those of glm()", {
  skip_if_not_installed("broom")
  for (pair in glm_pairs) {
    same <- function(fun, ...) {
      expect_equal(fun(pair$ours, ...), fun(pair$peer, ...), tolerance = 1e-5, ignore_attr = TRUE)
    }
    same(broom::tidy, conf.int = TRUE, exponentiate = TRUE)
    same(broom::glance)
    columns <- c(".fitted", ".se.fit", ".resid", ".std.resid", ".hat", ".sigma", ".cooksd")
    same(
      function(fit) lapply(broom::augment(fit, type.predict = "link", se_fit = TRUE)[columns], c)
    )
  }
})

test_that("emmeans knows the link", {
  skip_if_not_installed("emmeans")
  for (pair in glm_pairs) {
    found <- lapply(pair[1:2], function(fit) {
      means <- suppressMessages(
        emmeans::emmeans(fit, pairwise ~ g, type = "response", data = pair$data, offset = 0)
      )
      lapply(summary(means), function(table) as.list(table)[2:3])
    })
    expect_equal(found$ours, found$peer, tolerance = 1e-6)
  }
  for (case in every_family[6:8]) {
    fit <- basisreg(with_response(y ~ phi_smooth(x), case[[1]]), pair$data, family = case[[2]])
    means <- summary(emmeans::emmeans(fit, ~x, at = list(x = 0.3), type = "response"))
    expect_close(unlist(means[c(2, 5, 6)]), predict(fit, list(x = 0.3), interval = "confidence"))
  }
})

test_that("marginaleffects works on either scale", {
  skip_if_not_installed("marginaleffects")
  rlang::local_bindings("%||%" = rlang::`%||%`, .env = globalenv())
  withr::local_options(marginaleffects_safe = FALSE)
  for (pair in glm_pairs) {
    for (type in c("response", "link")) {
      found <- lapply(pair[1:2], function(fit) {
        slopes <- marginaleffects::avg_slopes(fit, c("v", "g"), newdata = pair$data, type = type)
        means <- marginaleffects::predictions(fit, newdata = pair$data[1:3, ], type = type)
        c(slopes$estimate, slopes$std.error, means$estimate, means$std.error)
      })
      expect_close(found$ours, found$peer, 1e-4)
    }
  }
})

test_that("sandwich, car and insight read a family", {
  for (package in c("sandwich", "car", "insight", "parameters")) skip_if_not_installed(package)
  for (pair in glm_pairs) {
    same <- function(fun) expect_equal(fun(pair$ours), fun(pair$peer), tolerance = 1e-5)
    same(sandwich::vcovHC)
    same(function(fit) as.matrix(car::Anova(fit)))
    same(
      function(fit) {
        insight::model_info(fit)[c("is_binomial", "is_count", "is_linear", "link_function")]
      }
    )
    same(function(fit) suppressMessages(parameters::model_parameters(fit))$CI_low)
  }
  fit <- basisreg(am ~ wt, mtcars, family = binomial)
  expect_output(print(parameters::model_parameters(fit, exponentiate = TRUE)), "Odds Ratio")
})

test_that("logistic_reg() has the engine", {
  skip_if_not_installed("parsnip")
  d <- family_data()
  engines <- lapply(c("basisreg", "glm"), parsnip::set_engine, object = parsnip::logistic_reg())
  fits <- lapply(engines, parsnip::fit, outcome ~ x + g, d)
  for (type in c("class", "prob")) {
    found <- lapply(fits, function(fit) lapply(predict(fit, d[1:9, ], type = type), unname))
    expect_equal(found[[1]], found[[2]], tolerance = 1e-5)
  }
  limits <- predict(fits[[1]]$fit, d, interval = "confidence")[, 2:3]
  found <- predict(fits[[1]], d, type = "conf_int")
  expect_named(found, names(predict(fits[[2]], d, type = "conf_int")))
  expect_close(as.matrix(found), cbind(1 - limits[, 2:1], limits))
  smooth <- parsnip::fit(engines[[1]], outcome ~ phi_smooth(x), d)
  expect_close(
    predict(smooth, d, type = "prob")$.pred_yes,
    fitted(basisreg(yes ~ phi_smooth(x), d, family = binomial))
  )
})
