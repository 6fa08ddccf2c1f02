# Methods for insight, through which marginaleffects, ggeffects, performance and parameters read a
# model. It passes arguments of its own through `...`. The help page is in tidy-emmeans.R.

# nolint start: object_name_linter.

#' @exportS3Method insight::get_data
get_data.basisreg <- function(x, ..., verbose = TRUE) {
  x <- open_fit(x)
  # This is how other packages ask whether there are any.
  if (!is.null(x$chunks) && !verbose) {
    return(NULL)
  }
  variables <- lapply(x$blueprints, function(blueprint) names(blueprint$prototypes))
  table <- training_table(x, unique(unlist(variables, use.names = FALSE)), "insight::get_data()")
  weights <- find_weights.basisreg(x)
  for (name in setdiff(weights, names(table))) table[[name]] <- own_copy(x$frame$weights)
  table
}

#' @exportS3Method insight::find_weights
find_weights.basisreg <- function(x, ...) {
  x <- open_fit(x)
  if (!is.null(x$frame$weights)) {
    if (is.symbol(x$call$weights)) as.character(x$call$weights) else "(weights)"
  }
}

#' @exportS3Method insight::find_formula
find_formula.basisreg <- function(x, ...) {
  x <- open_fit(x)
  formula <- stats::formula(variable_terms(x$blueprints$mean))
  structure(list(conditional = formula), class = c("insight_formula", "list"))
}

#' @exportS3Method insight::find_predictors
find_predictors.basisreg <- function(x, flatten = FALSE, ...) {
  x <- open_fit(x)
  names <- raw_names(x$blueprints$mean)
  if (length(names) == 0) NULL else if (flatten) names else list(conditional = names)
}

#' @exportS3Method insight::model_info
model_info.basisreg <- function(x, ...) {
  # The fields differ between versions of insight, so they are taken from a small model like it.
  x <- open_fit(x)
  info <- insight::model_info(if (has_link(x)) like_glm(x) else stats::lm(y ~ 1, list(y = 1:3 / 7)))
  info[c("n_obs", "is_multivariate")] <- list(stats::nobs(x), length(responses(x)) > 1)
  info
}

#' @exportS3Method insight::n_obs
n_obs.basisreg <- function(x, ...) stats::nobs(x)

#' @exportS3Method insight::link_function
link_function.basisreg <- function(x, ...) stats::family(x)$linkfun

#' @exportS3Method insight::link_inverse
link_inverse.basisreg <- function(x, ...) stats::family(x)$linkinv

#' @exportS3Method insight::find_parameters
find_parameters.basisreg <- function(x, flatten = FALSE, ...) {
  names <- rownames(plain_effects(x))
  if (flatten) names else list(conditional = names)
}

#' @exportS3Method insight::get_parameters
get_parameters.basisreg <- function(x, ...) plain_effects(x, c(Estimate = 1))

#' @exportS3Method insight::get_statistic
get_statistic.basisreg <- function(x, ...) {
  structure(plain_effects(x, c(Statistic = 3)), statistic = statistic_name(x))
}

#' @exportS3Method insight::get_varcov
get_varcov.basisreg <- function(x, ...) {
  names <- rownames(plain_effects(x))
  stats::vcov(x, centered = TRUE)[names, names, drop = FALSE]
}

#' @exportS3Method insight::get_df
get_df.basisreg <- function(x, type = "residual", ...) {
  switch(type, normal = Inf, model = attr(stats::logLik(x), "df"), interval_df(open_fit(x)))
}

#' @exportS3Method insight::get_predicted
get_predicted.basisreg <- function(x, data = NULL, predict = "expectation", ci = 0.95, ...) {
  interval <- if (identical(predict, "prediction")) "prediction" else "confidence"
  check_one_response(open_fit(x), "insight")
  data <- data %||% list(...)[["newdata"]]
  out <- function(values, ...) {
    structure(unname(values), class = c("get_predicted", "numeric"), ..., predict = predict)
  }
  type <- if (identical(predict, "link")) "link" else "response"
  if (is.null(ci)) {
    return(out(stats::predict(x, data, type = type)))
  }
  found <- stats::predict(x, data, se.fit = TRUE, interval = interval, level = ci, type = type)
  band <- data.frame(SE = found$se.fit, CI_low = found$fit[, 2], CI_high = found$fit[, 3])
  out(found$fit[, 1], ci_data = band)
}

# The defaults of the rest serve only the classes that insight lists.

#' @exportS3Method insight::find_transformation
find_transformation.basisreg <- function(x, ...) {
  insight::find_transformation(open_fit(x)$blueprints$mean$response)
}

#' @exportS3Method insight::get_loglikelihood
get_loglikelihood.basisreg <- function(x, ..., check_response = FALSE) {
  value <- NextMethod(check_response = FALSE)
  blueprint <- open_fit(x)$blueprints$mean
  response <- blueprint$formula[[2]]
  if (check_response && !has_link(x) && is.call(response) && is_elementwise(response)) {
    # The Jacobian of a transformed response is that of any model of it.
    model <- eval(call("~", response, 1), frozen_scope(list(), blueprint$constants))
    plain <- do.call(stats::lm, list(model, insight::get_data(x), weights = x$frame$weights))
    of_plain <- function(check) c(insight::get_loglikelihood(plain, check_response = check))
    value[[1]] <- value[[1]] + of_plain(TRUE) - of_plain(FALSE)
  }
  value
}

#' @exportS3Method performance::r2
r2.basisreg <- function(model, ci = NULL, ...) {
  check_one_response(open_fit(model), "performance")
  if (!is.null(ci)) fail("argument", "R squared has no interval.", i = "Leave out {.arg ci}.")
  found <- explained_variance(open_fit(model), 1)
  structure(
    list(R2 = c(R2 = found$r.squared), R2_adjusted = c("adjusted R2" = found$adj.r.squared)),
    model_type = if (has_link(model)) "Generalized Linear" else "Linear", class = "r2_generic"
  )
}

#' @exportS3Method performance::model_performance
model_performance.basisreg <- function(model, ...) {
  check_one_response(open_fit(model), "performance")
  utils::getS3method("model_performance", "lm", envir = asNamespace("performance"))(model, ...)
}

#' @exportS3Method parameters::model_parameters
model_parameters.basisreg <- function(model, ci = 0.95, exponentiate = FALSE, ...) {
  check_dots(..., .allow = c("verbose", "effects", "component"))
  table <- plain_effects(model, c(Coefficient = 1, SE = 2, t = 3, p = 4))
  df <- interval_df(open_fit(model))
  half <- t_quantile(check_level(ci), df) * table$SE
  limits <- profile_limits(open_fit(model), table$Parameter, ci)
  method <- if (is.null(limits)) "Wald" else "profile"
  limits <- limits %||% (table$Coefficient + cbind(-half, half))
  table[c("CI", "df_error")] <- lapply(c(ci, df), rep, nrow(table))
  table[c("CI_low", "CI_high")] <- list(limits[, 1], limits[, 2])
  if (check_flag(exponentiate)) {
    scaled <- c("Coefficient", "CI_low", "CI_high")
    table[scaled] <- exp(table[scaled])
    table$SE <- table$SE * table$Coefficient
  }
  table <-
    table[c("Parameter", "Coefficient", "SE", "CI", "CI_low", "CI_high", "t", "df_error", "p")]
  names(table)[names(table) == "t"] <- statistic_letter(open_fit(model))
  structure(
    table,
    ci = ci, ci_method = method, test_statistic = statistic_name(model),
    exponentiate = exponentiate,
    coefficient_name = if (exponentiate) {
      switch(stats::family(model)$link, logit = "Odds Ratio", log = "Ratio")
    },
    model_class = "basisreg", no_caption = TRUE,
    class = c("parameters_model", "see_parameters_model", "data.frame")
  )
}

# nolint end

#' insight's name for a fit's test statistic
#' @param fit (any) A fit.
#' @noRd
statistic_name <- function(fit) paste0(statistic_letter(open_fit(fit)), "-statistic")

#' A `glm` of an intercept alone, with a fit's family and a few of its responses
#' @param fit (`basisreg`) A fit with a link.
#' @noRd
like_glm <- function(fit) {
  observed <- outcome_values(fit$blueprints$mean, fit$frame)
  table <- data.frame(y = c(range(observed), utils::head(unique(observed))))
  family <- glm_family(fit)
  suppressWarnings(
    do.call(stats::glm, list(y ~ 1, family, table, start = constant_predictor(fit$noise)))
  )
}

#' The table of the effects that `summary()` prints, or some of its columns beside their `Parameter`
#' @param fit (any) A fit of one response.
#' @param columns (named numeric or `NULL`) Their places, with the names to give them.
#' @noRd
plain_effects <- function(fit, columns = NULL) {
  fit <- open_fit(fit)
  check_one_response(fit, "insight")
  best <- fit$model$best[[1]]
  table <- coefficient_table(fit, 1, TRUE)[is_plain_effect(best) & !best$aliased, , drop = FALSE]
  if (is.null(columns)) {
    return(table)
  }
  values <- stats::setNames(as.data.frame(unname(table[, columns, drop = FALSE])), names(columns))
  cbind(Parameter = as.character(rownames(table)), values)
}
