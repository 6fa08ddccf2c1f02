# Methods for performance. The help page is in tidy-emmeans.R.

# nolint start: object_name_linter.

#' @exportS3Method performance::r2
r2.basisreg <- function(model, ci = NULL, ...) {
  model <- open_single(model, "performance")
  if (!is.null(ci)) fail("argument", "R squared has no interval.", i = "Leave out {.arg ci}.")
  if (is_mixed_model.basisreg(model)) {
    return(performance::r2_nakagawa(model))
  }
  found <- explained_variance(model, 1)
  structure(
    list(R2 = c(R2 = found$r.squared), R2_adjusted = c("adjusted R2" = found$adj.r.squared)),
    model_type = if (has_link(model)) "Generalized Linear" else "Linear", class = "r2_generic"
  )
}

#' @exportS3Method performance::model_performance
model_performance.basisreg <- function(model, ...) {
  if (inherits(model, "lm")) NextMethod() else performance::model_performance(lm_view(model), ...)
}

# compare_performance() reads its models through this, and drops those of a class it does not list.
#' @exportS3Method insight::ellipsis_info
ellipsis_info.basisreg <- function(..., only_models = TRUE, verbose = TRUE) {
  models <- list(...)
  labels <- vapply(as.list(substitute(list(...)))[-1], rlang::as_label, "")
  names(models) <- ifelse(nzchar(rlang::names2(models)), names(models), labels)
  own <- vapply(models, inherits, NA, "basisreg")
  models[own] <- lapply(models[own], lm_view)
  comparing <- isNamespaceLoaded("performance") && is_running(performance::compare_performance)
  if (!comparing && !all(vapply(models[own], function(fit) is_classical(fit) || is_glm(fit), NA))) {
    fail("argument", "These tests need plain fits, as of {.fn lm}.", i = "Use {.fn anova}.")
  }
  if (length(models) == 1) {
    return(models[[1]])
  }
  insight::ellipsis_info(models, only_models = only_models, verbose = verbose)
}

#' @exportS3Method performance::check_singularity
check_singularity.basisreg <- function(x, tolerance = 1e-5, check = "model", ...) {
  x <- open_single(x, "performance")
  singular <- vapply(random_effect_terms(x), function(term) {
    any(sqrt(effect_variances(term, x$model$lambda[[term$id]])) < tolerance)
  }, NA)
  if (check_choice(check, c("model", "terms")) == "model") any(singular) else singular
}

#' @exportS3Method performance::check_collinearity
check_collinearity.basisreg <- function(x, ...) {
  if (length(fixed_blueprint(open_fit(x))$terms) == 0) {
    return(NextMethod())
  }
  # check_model() leaves out the panel.
  if (!inherits(x, "basisreg_checked")) {
    fail(
      "argument", "Variance inflation factors are not defined for penalised terms.",
      i = "Check a fit that has their inputs as plain terms."
    )
  }
}

#' @exportS3Method performance::check_overdispersion
check_overdispersion.basisreg <- function(x, ...) {
  check_dots(..., .allow = "verbose")
  fit <- with_training(open_single(x, "performance"), "check_overdispersion()")
  info <- insight::model_info(fit)
  trials <- info$is_binomial && any(training_rows(fit)$weights > 1) &&
    !all(training_rows(fit)$observed %in% 0:1)
  if (!info$is_count && !trials) {
    fail("family", "Overdispersion is a matter of counts, or of successes in several trials.")
  }
  squares <- sum(stats::residuals(fit, "pearson")^2, na.rm = TRUE)
  df <- stats::df.residual(fit)
  structure(
    list(
      chisq_statistic = squares, dispersion_ratio = squares / df, residual_df = df,
      p_value = stats::pchisq(squares, df, lower.tail = FALSE)
    ),
    class = c("check_overdisp", "see_check_overdisp"), object_name = deparse1(substitute(x))
  )
}

# The first argument of these two has another name in each version of performance.

#' @exportS3Method performance::check_predictions
check_predictions.basisreg <- function(...) {
  given <- model_first(...)
  if (inherits(given[[1]], "basisreg_checked")) {
    return(NextMethod())
  }
  fit <- checked_view(given[[1]])
  if (is_cox(fit$noise)) fail("family", "A Cox model cannot simulate new times.")
  rlang::exec(performance::check_predictions, fit, !!!given[-1])
}

#' @exportS3Method performance::check_model
check_model.basisreg <- function(...) {
  given <- model_first(...)
  if (inherits(given[[1]], "basisreg_checked")) {
    return(NextMethod())
  }
  fit <- checked_view(given[[1]])
  if (is_joint(fit$noise) || fit$control$noise != "gaussian") {
    fail(
      "family", "The plots of {.fn check_model} do not suit this model of the noise.",
      i = "Use {.code autoplot(fit, type = \"residuals\")}."
    )
  }
  given$residual_type <- given[["residual_type"]] %||% "normal"
  found <- rlang::exec(performance::check_model, fit, !!!given[-1])
  # Later versions draw a half-normal plot for these families, and prepare it only for a glm.
  halved <- any(unlist(insight::model_info(fit)[c("is_count", "is_binomial")]))
  if (halved && is.data.frame(found$QQ) && utils::packageVersion("performance") >= "0.10.3") {
    sizes <- sort(abs(stats::rstandard(fit)))
    found$QQ <- data.frame(x = stats::qnorm((1 + stats::ppoints(length(sizes))) / 2), y = sizes)
  }
  # It takes a negative binomial's theta from sigma().
  if (!is.null(found$OVERDISPERSION)) {
    found$OVERDISPERSION$V <- unname(stats::predict(fit, type = "sigma"))^2
  }
  found
}

# nolint end

#' @importFrom stats influence
#' @export
influence.basisreg_checked <- function(model, ...) row_influence(model)[c("hat", "sigma")]

#' @export
cooks.distance.basisreg_checked <- function(model, ...) row_influence(model)$cook

#' @export
rstandard.basisreg_checked <- function(model, ...) row_influence(model)$standard

#' @export
simulate.basisreg_checked <- function(object, nsim = 1, seed = NULL, ...) {
  simulate.basisreg(object, nsim, seed, re.form = list(...)[["re.form"]])
}

# The arguments of a check, with the fit first.
model_first <- function(...) list(...)[order(!vapply(list(...), inherits, NA, "basisreg"))]

# A fit that takes the arguments of performance's checks, and pads no result for missing rows.
checked_view <- function(fit) {
  fit <- with_training(open_single(fit, "performance"), "performance")
  fit$frame$na_action <- fit$na.action <- NULL
  fit$rank <- stats::nobs(fit) - stats::df.residual(fit)
  structure(fit, class = c("basisreg_checked", class(fit)))
}

# A fit that inherits performance's methods for lm, as a gam does.
lm_view <- function(fit) {
  fit <- open_single(fit, "performance")
  fit$frame$na_action <- fit$na.action <- NULL
  structure(fit, class = union(class(fit), "lm"))
}
