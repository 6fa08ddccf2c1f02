# Predictions for insight and ggeffects. The help page is in tidy-emmeans.R.

#' @exportS3Method insight::get_predicted
get_predicted.basisreg <- function(x, data = NULL, # nolint: object_name_linter.
                                   predict = "expectation", ci = 0.95, ...) {
  fit <- open_fit(x)
  passed <- list(...)
  # Early versions of ggeffects come this way, and keep what the user asked for to themselves.
  caller <- if (isNamespaceLoaded("ggeffects")) early_ggeffects_request(fit)
  if (!is.null(caller)) {
    return(grid_predictions(fit, data, caller, passed))
  }
  if (!is.null(passed[["type"]])) predict <- passed[["type"]]
  insight_predictions(fit, data %||% passed[["newdata"]], predict, ci, passed)
}

# Predictions in insight's shape. The groups that `data` does not name are typical ones.
insight_predictions <- function(fit, data, predict, level, passed, excluded = NULL) {
  check_one_response(fit, "insight")
  predict <- check_choice(predict, c("expectation", "response", "link", "prediction"))
  if (predicts_classes(fit, if (predict == "link") "link" else "response")) {
    fail(
      "family", "insight and ggeffects take one prediction a row, and this fit has one a class.",
      i = "Use {.fn predict}, or the emmeans or marginaleffects package."
    )
  }
  refuse_passed(passed, c("iterations", "bias_correction", "dispersion_method"), "insight")
  check_choice(passed[["ci_method"]] %||% "wald", "wald", "ci_method")
  if (isFALSE(passed[["include_smooth"]])) {
    fail("argument", "{.arg include_smooth} must be TRUE.", i = "Name curves in {.arg exclude}.")
  }
  excluded <- union(excluded, passed_exclusions(fit, passed, "insight"))
  if (!is.null(data)) {
    named <- names(Filter(function(column) !all(is.na(column)), as.list(data)))
    excluded <- union(excluded, ungrouped_places(fit, named))
  }
  kind <- passed[["ci_type"]] %||% if (predict == "prediction") "prediction" else "confidence"
  banded <- !is.null(level) && !anyNA(level)
  found <- predict_means(fit, data, excluded, NULL, list(
    se = banded, shown = banded, level = if (banded) check_level(level),
    interval = if (banded) check_choice(kind, c("confidence", "prediction"), "ci_type") else "none",
    scale = if (predict == "link") "link" else "response", covariance = passed_vcov(fit, passed)
  ))
  structure(
    unname(if (banded) found$fit[, 1] else found),
    class = c("get_predicted", "numeric"), predict = predict,
    ci_data = if (banded) {
      data.frame(SE = found$se.fit, CI_low = found$fit[, 2], CI_high = found$fit[, 3])
    }
  )
}

# The covariance of the fixed coefficients that insight's `vcov` asks for, or `NULL`.
passed_vcov <- function(fit, passed) {
  if (!is.null(passed[["vcov"]])) {
    insight::get_varcov(
      fit,
      vcov = passed[["vcov"]], vcov_args = passed[["vcov_args"]], curves = TRUE
    )
  }
}

# Only later versions of ggeffects have this generic.
register_ggeffects <- function() {
  if ("get_predictions" %in% getNamespaceExports("ggeffects")) {
    registerS3method("get_predictions", "basisreg", ggeffects_predictions, asNamespace("ggeffects"))
  }
}

# The method for `ggeffects::get_predictions()`.
ggeffects_predictions <- function(model, data_grid, terms, ci_level = 0.95, type = "fixed",
                                  condition = NULL, interval = "confidence", ...) {
  fit <- open_fit(model)
  request <- list(
    terms = terms, level = ci_level, type = type, condition = condition, interval = interval
  )
  found <- grid_predictions(fit, data_grid, request, list(...))
  band <- attr(found, "ci_data")
  data_grid$predicted <- as.vector(found)
  data_grid$conf.low <- band$CI_low %||% NA
  data_grid$conf.high <- band$CI_high %||% NA
  family <- stats::family(fit)
  errors <- if (!is.null(band) && interval == "confidence") {
    band$SE / abs(family$mu.eta(family$linkfun(data_grid$predicted)))
  }
  structure(data_grid, std.error = errors, prediction.interval = interval == "prediction")
}

# The same request, from the call in progress of a ggeffects without that generic; or `NULL`.
early_ggeffects_request <- function(fit) {
  frame <- calling_frame(ggeffects::ggpredict)
  if (is.null(frame) || "get_predictions" %in% getNamespaceExports("ggeffects")) {
    return(NULL)
  }
  # Those versions give prediction intervals with the random effects of a linear mixed model.
  type <- switch(frame$type, fe = "fixed", re = "random", frame$type)
  widened <- type == "random" && !has_link(fit) && length(random_places(fit)) > 0
  arguments <- c(type = frame$vcov.type, frame$vcov.args)
  list(
    terms = frame$terms, level = frame$ci.lvl, condition = frame$condition, type = type,
    interval = if (widened) "prediction" else frame$interval,
    robust = list(vcov = frame$vcov.fun, vcov_args = as.list(arguments))
  )
}

# Predictions on a grid of ggeffects, where a group counts only if the user asks for it by name.
grid_predictions <- function(fit, grid, request, passed) {
  type <- check_choice(request$type, c("fixed", "random"), "type")
  focal <- trimws(sub("\\[.*", "", request$terms))
  named <- if (type == "random") c(focal, names(request$condition))
  passed <- c(passed, request$robust, ci_type = request$interval)
  insight_predictions(fit, grid, "expectation", request$level, passed, ungrouped_places(fit, named))
}
