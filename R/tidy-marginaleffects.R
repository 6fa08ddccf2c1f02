# Methods for marginaleffects, which passes arguments of its own through `...`. The help page is in
# tidy-emmeans.R.

# Add basisreg to the classes that marginaleffects accepts.
register_marginaleffects <- function() {
  classes <- union(getOption("marginaleffects_model_classes"), "basisreg")
  options(marginaleffects_model_classes = classes)
  home <- asNamespace("marginaleffects")
  if (exists("get_jacobian_analytic", home) && exists("compute_analytic_plan_jacobian", home)) {
    registerS3method("get_jacobian_analytic", "basisreg", exact_jacobian, home)
  }
}

# The derivatives of marginaleffects' estimates in the coefficients, from the model's columns.
# Versions that can do so for a linear model then need no differences, which rounding may spoil. It
# gives a matrix, or `NULL` to have it difference the estimates.
exact_jacobian <- function(model, type, plan = NULL, contrast_data = NULL, ...) {
  fit <- open_coefficients(model)
  if (is_joint(fit$noise)) {
    return(NULL)
  }
  best <- widened_posterior(fit$model, 1)
  excluded <- passed_exclusions(fit, plan$predict_args$dots, "marginaleffects")
  with_columns <- function(data) {
    at <- if (!is.null(data)) prediction_rows(fit, data, excluded = excluded)
    if (is.null(at$rows)) {
      return(data)
    }
    check_outside_gaps(fit, best, at$rows, excluded)
    check_variance_digits(best, at$rows)
    linked <- has_link(fit) && !identical(type, "link")
    curve <- if (linked) predict_curve(fit, at$rows, 1, FALSE, excluded)
    slopes <- if (linked) level_average(fit, "mu.eta", curve) else 1
    columns <- reported_columns(fit, at$rows, excluded)[, is_fixed(fit), drop = FALSE]
    structure(data, marginaleffects_model_matrix = at$pad(slopes * columns))
  }
  if (is.null(contrast_data)) {
    plan$predict_args$newdata <- with_columns(plan$predict_args$newdata)
  } else {
    contrast_data[c("hi", "lo")] <- lapply(contrast_data[c("hi", "lo")], with_columns)
  }
  # It then takes our predictions as they are, with any offset, and does not form them again.
  plan$model_matrix_used <- TRUE
  linear <- structure(list(coefficients = get_coef.basisreg(fit)), class = "lm")
  utils::getFromNamespace("compute_analytic_plan_jacobian", "marginaleffects")(
    spec = list(response_scale = FALSE), model = linear, plan = plan, type = type,
    contrast_data = contrast_data, ...
  )
}

# nolint start: object_name_linter.

#' @exportS3Method marginaleffects::get_coef
get_coef.basisreg <- function(model, ...) {
  model <- open_single(model, "marginaleffects")
  stats::coef(model)[is_fixed(model)]
}

#' @exportS3Method marginaleffects::set_coef
set_coef.basisreg <- function(model, coefs, ...) {
  model <- open_coefficients(model)
  best <- model$model$best[[1]]
  before <- get_coef.basisreg(model)
  count <- length(before)
  check_numbers(coefs, "coefs", paste(count, "finite numbers"), function(x) length(x) == count)
  reported <- replace(best$coefficients, is_fixed(model), coefs)
  units <- column_units(best)
  # A constant input of phi_linear() has an infinite scale, and no effect.
  values <- ifelse(is.finite(units$scale), reported * units$scale, 0)
  values <- move_centres(best, cbind(values), units$center / units$scale, 1)
  model$model$best[[1]]$coefficients <- c(values)
  model$step <- coefs - before
  model
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.basisreg <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  model <- open_coefficients(model)
  if (is.null(vcov) || isTRUE(vcov)) {
    return(fixed_covariance(model, stats::vcov(model)))
  }
  if (!is.matrix(vcov) && !is.function(vcov)) {
    fail(
      "argument", "{.arg vcov} must be TRUE, FALSE, a matrix or a function, not {describe(vcov)}.",
      i = "Give {.fn sandwich::vcovHC} itself, or fit with a {.arg sigma} formula."
    )
  }
  fixed_covariance(model, if (is.function(vcov)) vcov(model) else vcov)
}

#' @exportS3Method marginaleffects::get_predict
get_predict.basisreg <- function(model, newdata = NULL, type = "response", ...) {
  model <- open_single(model, "marginaleffects")
  type <- check_choice(type %||% "response", c("response", "link"), "type")
  excluded <- passed_exclusions(model, list(...), "marginaleffects")
  at <- prediction_rows(model, newdata, excluded = excluded)
  perturbed <- !is.null(model[["step"]])
  if (perturbed && !is.null(at$rows)) {
    check_outside_gaps(model, model$model$best[[1]], at$rows, excluded)
    check_variance_digits(model$model$best[[1]], at$rows)
  }
  if (any(predicts_classes(model, type), has_further(model) & type == "response")) {
    return(joint_estimates(model, newdata, type, excluded))
  }
  curve <- predict_curve(model, at$rows, 1, FALSE, excluded)
  estimate <- unname(at$pad(curve$mean))
  if (perturbed) check_step(model, estimate, "contrast" %in% names(newdata))
  table <- data.frame(rowid = newdata[["rowid"]] %||% seq_along(estimate), estimate = estimate)
  if (type == "response" && has_link(model)) {
    table$estimate <- unname(at$pad(response_curve(model, curve)$mean))
    limits <- if (!any(perturbed, is_joint(model$noise))) {
      linked_limits(model, at, excluded, estimate)
    }
    table[names(limits)] <- limits
  }
  table
}

# nolint end

# The predictions of a fit with several predictors. Each class is a `group`.
joint_estimates <- function(fit, newdata, type, excluded) {
  wanted <- list(
    se = FALSE, shown = FALSE, interval = "none", marginal = FALSE, scale = type, level = 0.95
  )
  found <- predict_means(fit, newdata, excluded, NULL, wanted)
  table <- data.frame(
    rowid = newdata[["rowid"]] %||% seq_len(NROW(found)), estimate = c(unname(found))
  )
  if (is.matrix(found)) table$group <- factor(colnames(found), colnames(found))[c(col(found))]
  table
}

# The limits of single predictions by way of the link, which it forms only for classes it lists.
linked_limits <- function(fit, at, excluded, predictor) {
  asked <- calling_frame(marginaleffects::predictions)
  single <- isFALSE(asked$by) && is.null(asked$hypothesis) && is.null(asked$type)
  if (!single || isFALSE(asked$vcov)) {
    return(list())
  }
  df <- if (is.numeric(asked$df)) asked$df else Inf
  if (is.character(asked$df) || isTRUE(asked$df)) df <- insight::get_df(fit)
  errors <- at$pad(fixed_errors(fit, at$rows, excluded, get_vcov.basisreg(fit, asked$vcov)))
  half <- stats::qt((1 + asked$conf_level) / 2, df) * unname(errors)
  stats::setNames(limits_about(predictor, half, link_family(fit$noise)), c("conf.low", "conf.high"))
}

# An opened fit, whose uncertainty must be that of its coefficients.
open_coefficients <- function(fit) {
  fit <- open_single(fit, "marginaleffects")
  if (beyond_coefficients(fit)) {
    refuse_coefficients(if (fit$control$average) "{.code select = \"bayes\"}" else "{.fn phi_gp}")
  }
  fit
}

# Refuse rows where more than 1% of the variance is outside the coefficients.
check_outside_gaps <- function(fit, posterior, rows, excluded) {
  posterior <- without_terms(posterior, fit$blueprints$mean, c(excluded, random_places(fit)))
  included <- posterior$terms[posterior$included %||% TRUE]
  for (term in Filter(function(term) has_remainder(term, rows), included)) {
    lambda <- posterior$lambda[[term$id]]
    dropped <- extra_prior(posterior, term, rows, term_columns(term, rows), FALSE, FALSE)
    se <- evaluate_blocks(list(replace(posterior, c("sigma", "weight"), 1)), rows, TRUE)$se
    if (lambda > 0 && any(dropped > 0.01 * se^2)) {
      refuse_coefficients("rows in a gap in the data, or far beyond them")
    }
  }
}

# Refuse rows whose variance the coefficients' covariance has lost to rounding. This runs once for
# each coefficient, so it looks at a few rows. Cancellation is alike in all.
check_variance_digits <- function(posterior, rows) {
  if (!is.null(posterior$sparse)) {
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

# Refuse standard errors that would be too small.
refuse_coefficients <- function(cause) {
  fail(
    "coefficients", paste0("marginaleffects cannot give standard errors for ", cause, "."),
    x = "It uses the coefficients, and part of the uncertainty is outside them.",
    i = "Use the emmeans package, or give {.code vcov = FALSE}."
  )
}

# marginaleffects takes a slope over this share of a variable's range. Rounding may move a standard
# error by the second share before it is worth a warning.
differenced_slopes <- c(step = 1e-4, tolerated = 0.02)

# Warn where the step in one coefficient is too small for the digits of the predictions.
check_step <- function(fit, estimate, contrast) {
  moved <- which(fit$step != 0)
  # One call of the user's moves every coefficient in turn, and gets one warning.
  call <- Find(function(frame) environmentName(topenv(frame)) == "marginaleffects", sys.frames())
  if (length(moved) != 1 || is.null(call) || isTRUE(call$.basisreg_warned)) {
    return()
  }
  error <- coefficient_errors(fitted_factors(fit, 1, FALSE))[is_fixed(fit)][[moved]]
  # A rounding error is uniform over the last digit.
  rounding <- .Machine$double.eps * max(abs(estimate), 0, na.rm = TRUE) / sqrt(12)
  # Over sigma, a standard error is seldom below that of a mean, or of a line's rise over its range.
  least <- (sqrt(12) * differenced_slopes[["step"]])^contrast / sqrt(fit$model$n)
  if (rounding / abs(fit$step[[moved]]) * error > differenced_slopes[["tolerated"]] * least) {
    call$.basisreg_warned <- TRUE
    caution(
      "rounding", "Rounding may spoil these standard errors: the coefficients move by tiny steps.",
      i = "Give {.code numderiv = list(\"fdcenter\", eps = 0.01)}, or centre the response."
    )
  }
}
