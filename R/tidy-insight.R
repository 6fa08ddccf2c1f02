# Methods for insight, through which marginaleffects, ggeffects, performance and parameters read a
# model. It passes arguments of its own through `...`. The help page is in tidy-emmeans.R.

# nolint start: object_name_linter.

#' @exportS3Method insight::get_data
get_data.basisreg <- function(x, effects = "all", ..., verbose = TRUE) {
  x <- open_fit(x)
  effects <- check_choice(effects, effect_kinds)
  # This is how other packages ask whether there are any.
  if (!is.null(x$chunks) && !verbose) {
    return(NULL)
  }
  variables <- lapply(x$blueprints, function(blueprint) names(blueprint$prototypes))
  variables <- unique(unlist(variables, use.names = FALSE))
  variables <- switch(effects,
    all = variables,
    fixed = setdiff(variables, setdiff(raw_names(x$blueprints$mean), fixed_variables(x))),
    random = unique(unlist(group_variables(x)))
  )
  table <- training_table(x, variables, "insight::get_data()")
  weights <- if (effects != "random") find_weights.basisreg(x)
  for (name in setdiff(weights, names(table))) table[[name]] <- given_weights(x)
  if (identical(list(...)[["source"]], "frame")) with_factors_marked(table, x) else table
}

#' @exportS3Method insight::find_weights
find_weights.basisreg <- function(x, ...) {
  x <- open_fit(x)
  if (!is.null(given_weights(x))) {
    if (is.symbol(x$call$weights)) as.character(x$call$weights) else "(weights)"
  }
}

#' @exportS3Method insight::find_formula
find_formula.basisreg <- function(x, ...) {
  x <- open_fit(x)
  blueprint <- x$blueprints$mean
  formulas <- list(conditional = stats::formula(variable_terms(fixed_blueprint(x))))
  random <- lapply(named_random_terms(x), bar_formula, blueprint)
  if (length(random) > 0) formulas$random <- if (length(random) == 1) random[[1]] else random
  structure(formulas, class = c("insight_formula", "list"))
}

#' @exportS3Method insight::find_random
find_random.basisreg <- function(x, split_nested = FALSE, flatten = FALSE, ...) {
  groups <- group_variables(open_fit(x))
  if (!split_nested) groups <- lapply(groups, paste, collapse = ":")
  chosen_parts(NULL, unique(unlist(groups)), "random", "all", flatten)
}

#' @exportS3Method insight::find_predictors
find_predictors.basisreg <- function(x, effects = "fixed", component = "all", flatten = FALSE,
                                     ...) {
  x <- open_fit(x)
  effects <- check_choice(effects, effect_kinds)
  fixed <- fixed_variables(x)
  others <- if (effects == "all") setdiff(raw_names(x$blueprints$mean), c(fixed, site_key))
  groups <- unique(unlist(group_variables(x)))
  chosen_parts(fixed, c(setdiff(others, groups), groups), effects, component, flatten)
}

#' @exportS3Method insight::model_info
model_info.basisreg <- function(x, ...) {
  # The fields differ between versions of insight, so they are taken from a small model like it.
  x <- open_fit(x)
  info <- insight::model_info(if (has_link(x)) like_glm(x) else stats::lm(y ~ 1, list(y = 1:3 / 7)))
  if (is_joint(x$noise)) {
    family <- x$noise$family
    zero <- x$noise[["zero"]]
    info[c("is_ordinal", "is_multinomial", "is_survival", "is_zero_inflated", "is_hurdle")] <- list(
      family == "ordinal", family == "multinomial", family == "cox", !is.null(zero),
      identical(zero, "hurdle")
    )
    if (has_classes(x$noise)) info[c("is_binomial", "is_bernoulli")] <- FALSE
    if (is_cox(x$noise)) info[c("is_count", "is_poisson")] <- FALSE
  }
  info$n_obs <- stats::nobs(x)
  info$is_multivariate <- length(responses(x)) > 1
  info$is_mixed <- is_mixed_model.basisreg(x)
  info
}

#' @exportS3Method insight::n_obs
n_obs.basisreg <- function(x, disaggregate = FALSE, ...) {
  trials <- if (check_flag(disaggregate)) training_rows(open_fit(x), "insight::n_obs()")$trials
  if (is.null(trials)) stats::nobs(x) else sum(trials)
}

#' @exportS3Method insight::link_function
link_function.basisreg <- function(x, ...) stats::family(x)$linkfun

#' @exportS3Method insight::link_inverse
link_inverse.basisreg <- function(x, ...) stats::family(x)$linkinv

#' @exportS3Method insight::find_parameters
find_parameters.basisreg <- function(x, effects = "all", component = "all", flatten = FALSE, ...) {
  terms <- random_effect_terms(open_fit(x))
  random <- stats::setNames(lapply(terms, effect_names), names(terms))
  chosen_parts(rownames(plain_effects(x)), random, effects, component, flatten)
}

#' @exportS3Method insight::get_parameters
get_parameters.basisreg <- function(x, effects = "fixed", ...) {
  if (check_choice(effects, effect_kinds) == "random") {
    fail("argument", "insight is given the fixed effects only.", i = "{.fn coef} has them all.")
  }
  plain_effects(x, c(Estimate = 1))
}

#' @exportS3Method insight::get_statistic
get_statistic.basisreg <- function(x, ...) {
  structure(plain_effects(x, c(Statistic = 3)), statistic = statistic_name(x))
}

#' @exportS3Method insight::get_varcov
get_varcov.basisreg <- function(x, vcov = NULL, ..., curves = FALSE) {
  fit <- open_fit(x)
  names <- rownames(plain_effects(fit))
  if (is.null(vcov)) {
    refuse_passed(list(...), c("robust", "vcov_args", "vcov_estimation", "vcov_type"), "insight")
    return(stats::vcov(fit, centered = TRUE)[names, names, drop = FALSE])
  }
  if (!curves && is.matrix(vcov) && nrow(vcov) == length(names)) {
    return(vcov)
  }
  covariance <- fixed_covariance(fit, NextMethod())
  if (!curves) covariance <- centred_covariance(fit, covariance, is_fixed(fit))
  if (curves) covariance else covariance[names, names, drop = FALSE]
}

#' @exportS3Method insight::get_modelmatrix
get_modelmatrix.basisreg <- function(x, data = NULL, ...) {
  x <- open_fit(x)
  columns <-
    if (is.null(data)) stats::model.matrix(x) else predict_matrix(x, data, random_places(x))
  structure(columns[, is_fixed(x), drop = FALSE], assign = column_terms(x)[is_fixed(x)])
}

#' @exportS3Method insight::get_df
get_df.basisreg <- function(x, type = "residual", ...) {
  x <- open_fit(x)
  check_df_method(x, type)
  switch(tolower(type),
    normal = Inf,
    satterthwaite = plain_effects(x)[, "df"],
    model = attr(stats::logLik(x), "df"),
    residual = x$model$n - x$model$best[[1]]$unpenalised,
    interval_df(x)
  )
}

# The defaults of the rest serve only the classes that insight lists.

#' @exportS3Method insight::find_transformation
find_transformation.basisreg <- function(x, ...) {
  insight::find_transformation(open_fit(x)$blueprints$mean$response)
}

#' @exportS3Method insight::get_loglikelihood
get_loglikelihood.basisreg <- function(x, ..., check_response = FALSE) {
  # The method for lm would compute a likelihood of its own.
  if (inherits(x, "lm")) {
    class(x) <- setdiff(class(x), "lm")
    return(insight::get_loglikelihood(x, ..., check_response = check_response))
  }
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

#' @exportS3Method parameters::standard_error
standard_error.basisreg <- function(model, effects = "fixed", ...) {
  table <- insight::get_parameters(model, effects = effects)["Parameter"]
  cbind(table, SE = unname(sqrt(diag(insight::get_varcov(model, ...)))))
}

#' @exportS3Method parameters::ci
ci.basisreg <- function(x, ci = 0.95, method = NULL, vcov = NULL, vcov_args = NULL, ...) {
  check_dots(..., .allow = "verbose")
  table <- tested_effects(x, method, vcov, vcov_args)
  do.call(rbind, lapply(ci, function(level) {
    limits <- if (is.null(vcov) && (method %||% "profile") == "profile") {
      profile_limits(open_fit(x), table$Parameter, check_level(level))
    }
    half <- t_quantile(check_level(level), table$df) * table$SE
    limits <- limits %||% (table$Estimate + cbind(-half, half))
    cbind(table[1], CI = rep(level, nrow(table)), CI_low = limits[, 1], CI_high = limits[, 2])
  }))
}

#' @exportS3Method parameters::p_value
p_value.basisreg <- function(model, method = NULL, vcov = NULL, vcov_args = NULL, ...) {
  check_dots(..., .allow = "verbose")
  table <- tested_effects(model, method, vcov, vcov_args)
  cbind(table[1], p = 2 * stats::pt(-abs(table$Estimate / table$SE), positive_df(table$df)))
}

#' @exportS3Method parameters::model_parameters
model_parameters.basisreg <- function(model, ci = 0.95, exponentiate = FALSE, effects = "all",
                                      component = "all", ...) {
  check_dots(..., .allow = "verbose")
  check_choice(component, mean_components)
  model <- open_fit(model)
  table <- plain_effects(model, c(Coefficient = 1, SE = 2, t = 3, p = 4, df_error = 5))
  half <- t_quantile(check_level(ci), table$df_error) * table$SE
  limits <- profile_limits(model, table$Parameter, ci)
  method <- if (is.null(limits)) "Wald" else "profile"
  limits <- limits %||% (table$Coefficient + cbind(-half, half))
  table$CI <- rep(ci, nrow(table))
  table[c("CI_low", "CI_high")] <- list(limits[, 1], limits[, 2])
  if (check_flag(exponentiate)) {
    scaled <- c("Coefficient", "CI_low", "CI_high")
    table[scaled] <- exp(table[scaled])
    table$SE <- table$SE * table$Coefficient
  }
  table <-
    table[c("Parameter", "Coefficient", "SE", "CI", "CI_low", "CI_high", "t", "df_error", "p")]
  names(table)[names(table) == "t"] <- statistic_letter(model)
  structure(
    with_variances(table, model, check_choice(effects, effect_kinds)),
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

effect_kinds <- c("all", "fixed", "random")

# insight's names for the part of a model that describes its mean.
mean_components <- c("all", "conditional", "location")

# Those of a fit's fixed and random names that insight asks for, in its shape.
chosen_parts <- function(fixed, random, effects, component, flatten) {
  effects <- check_choice(effects, effect_kinds)
  parts <- list(conditional = fixed, random = random)[c(effects != "random", effects != "fixed")]
  parts <- parts[lengths(parts) > 0 & any(component %in% mean_components)]
  if (flatten) unique(unlist(parts, use.names = FALSE)) else if (length(parts) > 0) parts
}

# Mark, as insight does, the numbers that a formula makes into factors with a level for each value.
with_factors_marked <- function(table, fit) {
  blueprint <- fit$blueprints$mean
  for (key in names(Filter(is.factor, fit$frame$columns[names(blueprint$variables)]))) {
    name <- intersect(raw_names(blueprint, key), names(Filter(is.numeric, table)))
    if (length(name) != 1) next
    if (length(unique(table[[name]])) == length(unique(fit$frame$columns[[key]]))) {
      attr(table[[name]], "factor") <- TRUE
      attr(table, "factors") <- union(attr(table, "factors"), name)
    }
  }
  table
}

# The plain effects, with the `SE` and `df` that the arguments of parameters ask for.
tested_effects <- function(fit, method, vcov, vcov_args) {
  methods <- c("wald", "profile", "normal", "residual", "satterthwaite")
  method <- check_choice(method %||% "wald", methods, "method")
  table <- plain_effects(fit, c(Estimate = 1, SE = 2, df = 5))
  if (!is.null(vcov)) {
    table$SE <- unname(sqrt(diag(insight::get_varcov(fit, vcov = vcov, vcov_args = vcov_args))))
  }
  if (method %in% c("normal", "residual")) table$df[] <- insight::get_df(fit, type = method)
  table
}

# A random term in lme4's spelling.
bar_formula <- function(term, blueprint) {
  slopes <- lapply(c(term$inputs, term$multiplier), key_expression, blueprint)
  intercept <- as.double(isTRUE(term$basis[["intercept"]]) && is.null(term$multiplier))
  group <- join_calls(":", lapply(raw_names(blueprint, term$by), as.name))
  eval(call("~", call("|", join_calls("+", c(intercept, slopes)), group)), baseenv())
}

# A table of parameters, with the standard deviations and correlations of any random effects.
with_variances <- function(table, fit, effects) {
  terms <- random_effect_terms(fit)
  if (length(terms) == 0 || effects == "fixed") {
    return(if (effects == "random") table[0, ] else table)
  }
  random <- do.call(rbind, unname(Map(function(term, group) {
    settings <- random_settings(term, fit$model, TRUE, NULL)[[1]]
    inputs <- sub("(Intercept)", "Intercept", settings$input, fixed = TRUE)
    labels <- sprintf(c(sd = "SD (%s)", cor = "Cor (%s)")[settings$parameter], inputs)
    data.frame(Parameter = sub(", ", "~", labels), Coefficient = settings$value, Group = group)
  }, terms, names(terms))))
  if (!has_link(fit)) {
    random[nrow(random) + 1, ] <- list("SD (Observations)", stats::sigma(fit), "Residual")
  }
  table[c("Effects", "Group")] <- lapply(c("fixed", ""), rep, nrow(table))
  random$Effects <- "random"
  random[setdiff(names(table), names(random))] <- NA
  rbind(if (effects == "all") table, random[names(table)])
}

# insight's name for a fit's test statistic.
statistic_name <- function(fit) paste0(statistic_letter(open_fit(fit)), "-statistic")

# A `glm` of an intercept alone, with a fit's family and a few of its responses.
like_glm <- function(fit) {
  if (is_joint(fit$noise)) {
    family <- if (link_family(fit$noise)$scale == "logit") "binomial" else "poisson"
    if (isTRUE(link_family(fit$noise)$atom) && family == "poisson") family <- "quasipoisson"
    return(stats::glm(y ~ 1, family, list(y = 0:1)))
  }
  observed <- outcome_values(fit$blueprints$mean, fit$frame)
  table <- data.frame(y = c(range(observed), utils::head(unique(observed))))
  family <- as_family(fit$noise)
  suppressWarnings(
    do.call(stats::glm, list(y ~ 1, family, table, start = constant_predictor(fit$noise)))
  )
}

# The table of the effects that `summary()` prints, or some of its columns beside their `Parameter`.
plain_effects <- function(fit, columns = NULL) {
  fit <- open_single(fit, "insight")
  best <- fit$model$best[[1]]
  table <- coefficient_table(fit, 1, TRUE)[is_plain_effect(best) & !best$aliased, , drop = FALSE]
  if (is.null(columns)) {
    return(table)
  }
  values <- stats::setNames(as.data.frame(unname(table[, columns, drop = FALSE])), names(columns))
  cbind(Parameter = as.character(rownames(table)), values)
}
