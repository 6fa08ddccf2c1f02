# What tools/fixtures.R records of a saved fit, and what the tests ask of it again.

# A term of a user's own, with only the methods that the first release had.
phi_hinge <- function(..., knots = NULL, by = NULL) {
  new_phi("phi_hinge", ..., by = {{ by }}, settings = list(knots = knots))
}
.S3method("phi_learn", "phi_hinge", function(term, x) {
  term$ends <- range(x)
  term
})
.S3method("phi_candidates", "phi_hinge", function(term) list(knots = c(5, 10, 20)))
.S3method("phi_evaluate", "phi_hinge", function(term, x) {
  pmax(outer(as.vector(x), seq(term$ends[[1]], term$ends[[2]], length.out = term$knots), "-"), 0)
})

# One with a continuous setting, an unpenalised column and two penalties.
phi_ripple <- function(...) new_phi("phi_ripple", ...)
if (exists("phi_settings")) {
  .S3method("phi_settings", "phi_ripple", function(term) list(rate = list(start = 5)))
  .S3method("phi_penalty", "phi_ripple", function(term) cbind(c(0, 1, 1), c(0, 0, 1)))
  .S3method("phi_evaluate", "phi_ripple", function(term, x) {
    cbind(c(x), sin(term$rate * c(x)), cos(term$rate * c(x)))
  })
}

# A quasi family has no prediction intervals.
saved_prediction <- function(fit, new) {
  quasi <- identical(fit$noise$family, "quasi")
  interval <- if (quasi) "confidence" else "prediction"
  suppressWarnings(predict(fit, new, TRUE, interval), "basisreg_warning_weights")
}

# Each takes a fit and new rows. Plots, text and draws need only be made.
saved_methods <- local({
  plain <- c(
    "coef", "vcov", "fitted", "residuals", "hatvalues", "model.matrix", "model.frame",
    "nobs", "df.residual", "deviance", "logLik", "sigma", "criteria", "hyperparameters", "anova",
    "glance", "augment"
  )
  types <- function(types, fun) lapply(stats::setNames(nm = types), fun)
  made <- function(result) as.double(length(result) > 0)
  c(
    types(plain, function(name) function(fit, new) match.fun(name)(fit)),
    types(c("confint", "tidy"), function(name) {
      function(fit, new) match.fun(name)(fit, centered = FALSE)
    }),
    predict = types(c("terms", "sigma"), function(type) {
      function(fit, new) predict(fit, new, type = type, se.fit = type == "terms")
    }),
    plot = types(c("fit", "basis", "coefficients", "residuals", "tuning"), function(type) {
      function(fit, new) made(ggplot2::ggplot_build(autoplot(fit, type)))
    }),
    loo = function(fit, new) residuals(fit, "loo"),
    weights = function(fit, new) weights(fit, "working"),
    simulate = function(fit, new) simulate(fit, 2, seed = 1),
    draws = function(fit, new) made(c(sample_curves(fit, new), sample_curves(fit, new, 2, TRUE))),
    text = function(fit, new) made(utils::capture.output(print(fit), print(summary(fit)))),
    update = function(fit, new) made(update(fit, . ~ . + z, evaluate = FALSE)),
    compare = function(fit, new) made(compare_fits(a = fit, folds = 2))
  )
})

saved_integrations <- list(
  knitr = function(fit, new) length(knitr::knit_print(summary(fit))),
  emmeans = function(fit, new) summary(emmeans::emmeans(fit, ~1))[c("emmean", "SE")],
  marginaleffects = function(fit, new) {
    rlang::local_bindings("%||%" = rlang::`%||%`, .env = globalenv())
    withr::local_options(marginaleffects_safe = FALSE)
    found <- marginaleffects::predictions(fit, newdata = new)
    c(found$estimate, signif(found$std.error, 3))
  },
  insight = function(fit, new) {
    stopifnot(inherits(fit, "basisreg"))
    c(insight::get_data(fit), lengths(insight::find_predictors(fit)))
  }
)

# Up to 16 of the numbers that each method gives, or `NULL` where the fit has no such result.
saved_results <- function(fit, new, methods) {
  lapply(methods, function(method) {
    result <- NULL
    utils::capture.output(type = "message", invisible(utils::capture.output(
      result <- tryCatch(suppressWarnings(method(fit, new)), error = function(error) NULL)
    )))
    numbers <- unname(rapply(list(result), as.double, c("numeric", "integer", "matrix", "logLik")))
    numbers[unique(ceiling(seq_len(16) / 16 * length(numbers)))]
  })
}

# The heights of all that the two plots of a grid draw.
saved_grid_results <- function(grid) {
  heights <- function(type) lapply(ggplot2::ggplot_build(autoplot(grid, type))$data, `[[`, "y")
  saved_results(grid, NULL, list(function(...) heights("surface"), function(...) heights("fits")))
}
