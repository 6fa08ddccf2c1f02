# Methods for marginaleffects, and for insight, through which it finds a model's data and variables.
# Both pass arguments of their own through `...`. The help page is in tidy-emmeans.R.

#' Add basisreg to the classes that marginaleffects accepts
#' @noRd
register_marginaleffects <- function() {
  classes <- union(getOption("marginaleffects_model_classes"), "basisreg")
  options(marginaleffects_model_classes = classes)
}

# nolint start: object_name_linter.

#' @exportS3Method marginaleffects::get_coef
get_coef.basisreg <- function(model, ...) {
  model <- open_fit(model)
  check_one_response(model, "marginaleffects")
  stats::coef(model, complete = FALSE)
}

#' @exportS3Method marginaleffects::set_coef
set_coef.basisreg <- function(model, coefs, ...) {
  model <- open_fit(model)
  check_coefficients_suffice(model)
  best <- model$model$best[[1]]
  count <- sum(!best$aliased)
  check_numbers(coefs, "coefs", paste(count, "finite numbers"), function(x) length(x) == count)
  reported <- replace(best$coefficients, !best$aliased, coefs)
  reported <- c(map_curves(best, as.matrix(reported), function(map) solve(map, tol = 0)))
  units <- column_units(best)
  # A constant input of phi_linear() has an infinite scale, and no effect.
  values <- ifelse(is.finite(units$scale), reported * units$scale, 0)
  values[[1]] <- values[[1]] + sum(values / units$scale * units$center)
  model$model$best[[1]]$coefficients <- values
  model$perturbed <- TRUE
  model
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.basisreg <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  model <- open_fit(model)
  check_coefficients_suffice(model)
  if (is.null(vcov) || isTRUE(vcov)) {
    return(stats::vcov(model, complete = FALSE))
  }
  if (!is.matrix(vcov) && !is.function(vcov)) {
    fail(
      "argument", "{.arg vcov} must be TRUE, FALSE, a matrix or a function, not {describe(vcov)}.",
      i = "For noise that varies, fit with a {.arg sigma} formula."
    )
  }
  NextMethod()
}

#' @exportS3Method marginaleffects::get_predict
get_predict.basisreg <- function(model, newdata = NULL, type = "response", ...) {
  model <- open_fit(model)
  check_one_response(model, "marginaleffects")
  check_choice(type %||% "response", "response", "type")
  at <- prediction_rows(model, newdata)
  if (isTRUE(model$perturbed) && !is.null(at$rows)) {
    check_outside_gaps(model$model$best[[1]], at$rows)
    check_variance_digits(model$model$best[[1]], at$rows)
  }
  estimate <- unname(at$pad(predict_curve(model, at$rows, 1, FALSE)$mean))
  data.frame(rowid = newdata[["rowid"]] %||% seq_along(estimate), estimate = estimate)
}

#' @exportS3Method insight::get_data
get_data.basisreg <- function(x, ...) {
  x <- open_fit(x)
  variables <- lapply(x$blueprints, function(blueprint) names(blueprint$prototypes))
  table <- training_table(x, unique(unlist(variables, use.names = FALSE)), "insight::get_data()")
  weights <- find_weights.basisreg(x)
  if (!is.null(weights) && !weights %in% names(table)) table[[weights]] <- x$frame$weights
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

# nolint end

#' Refuse a fit whose uncertainty is not that of its coefficients
#' @param fit (`basisreg`) A fit.
#' @noRd
check_coefficients_suffice <- function(fit) {
  check_one_response(fit, "marginaleffects")
  if (beyond_coefficients(fit)) {
    refuse_coefficients(if (fit$control$average) "{.code select = \"bayes\"}" else "{.fn phi_gp}")
  }
}

#' Refuse rows where more than 1% of the variance is outside the coefficients
#' @param posterior (list) A posterior.
#' @param rows (list) From `mold()`.
#' @noRd
check_outside_gaps <- function(posterior, rows) {
  for (term in Filter(function(term) has_remainder(term, rows), posterior$terms)) {
    lambda <- posterior$lambda[[term$id]]
    dropped <- extra_prior(term, rows, term_columns(term, rows), FALSE, FALSE) / lambda
    se <- evaluate_blocks(list(replace(posterior, c("sigma", "weight"), 1)), rows, TRUE)$se
    if (lambda > 0 && any(dropped > 0.01 * se^2)) {
      refuse_coefficients("rows in a gap in the data, far beyond them, or in a new level")
    }
  }
}

#' Refuse rows whose variance the coefficients' covariance has lost to rounding
#'
#' This runs once for each coefficient, so it looks at a few rows. Cancellation is alike in all.
#' @inheritParams check_outside_gaps
#' @noRd
check_variance_digits <- function(posterior, rows) {
  if (!is.null(posterior$block)) {
    return()
  }
  rows <- slice_rows(rows, thin(seq_len(rows$n), 8))
  if (variance_rounding(posterior, rows) > tolerated_rounding[["marginaleffects"]]) {
    fail(
      "coefficients", "marginaleffects cannot give standard errors for so wide a basis.",
      x = "Its coefficients nearly cancel, and rounding spoils their covariance.",
      i = "Use the emmeans package, a smaller {.arg width}, or {.code vcov = FALSE}."
    )
  }
}

#' Refuse standard errors that would be too small
#' @param cause (string) What they cannot be given for, in cli's inline markup.
#' @noRd
refuse_coefficients <- function(cause) {
  fail(
    "coefficients", paste0("marginaleffects cannot give standard errors for ", cause, "."),
    x = "It uses the coefficients, and part of the uncertainty is outside them.",
    i = "Use the emmeans package, or give {.code vcov = FALSE}."
  )
}
