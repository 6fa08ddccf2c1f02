# The method for the effects package. The help page is in tidy-emmeans.R.

# The package lays out its display for a stand-in with the same variables. The values in it are then
# replaced by the fit's own means, with other factors in their observed proportions.
#' @exportS3Method effects::Effect
Effect.basisreg <- function(focal.predictors, mod, ..., # nolint: object_name_linter.
                            vcov. = stats::vcov) { # nolint: object_name_linter.
  fit <- with_training(open_single(mod, "Effect()"), "Effect()")
  check_effect(fit, focal.predictors, list(...))
  fit$frame$na_action <- NULL
  table <- training_table(fit, fixed_variables(fit), "Effect()")
  coded <- vapply(table, function(column) is_categorical(column) || is.logical(column), NA)
  table[coded] <- lapply(table[coded], factor)
  model <- call("~", quote(.response), join_calls("+", lapply(names(table), as.name)))
  stand_in <- do.call(stats::lm, list(eval(model), cbind(table, .response = seq_len(fit$frame$n))))
  shown <- effects::Effect(focal.predictors, stand_in, ...)
  grid <- emmeans::ref_grid(
    fit,
    data = training_table(fit, names(table), "Effect()"), at = lapply(shown$x, unique),
    cov.keep = character(), nesting = NULL, offset = mean(training_rows(fit)$offset %||% 0),
    vcov. = if (!identical(vcov., stats::vcov)) vcov.
  )
  means <- suppressMessages(emmeans::emmeans(grid, focal.predictors, weights = "outer"))
  found <- stats::confint(means, level = shown$confidence.level %||% 0.95, type = "link")
  shown$fit <- cbind(found[[attr(found, "estName")]])
  if (!is.null(shown$se)) {
    limits <- lapply(found[attr(found, "clNames")], cbind)
    shown[c("lower", "upper", "se", "vcov")] <- c(limits, list(found$SE, stats::vcov(means)))
  }
  if (!is.null(shown$residuals)) {
    shown$residuals <- stats::residuals(fit, "working")
    shown$partial.residuals.range <- range(stats::predict(fit, type = "link") + shown$residuals)
  }
  family <- stats::family(fit)
  if (is.null(list(...)[["transformation"]])) {
    shown$transformation <- list(link = family$linkfun, inverse = family$linkinv)
  }
  shown[c("formula", "response", "family", "link", "model.matrix")] <-
    list(stats::formula(fit), fit$blueprints$mean$response, family$family, family, NULL)
  shown
}

# Refuse the displays that those means cannot give.
check_effect <- function(fit, focal, passed) {
  rlang::check_installed("emmeans")
  refuse_passed(passed, c("fixed.predictors", "given.values", "typical", "offset"), "effects")
  for (band in Filter(is.list, passed[c("se", "confint")])) {
    check_choice(band$type %||% "pointwise", "pointwise", "type")
  }
  if (is_joint(fit$noise)) {
    fail("family", "{.fn Effect} cannot serve this family.", i = "Use the emmeans package.")
  }
  check_choices(focal, fixed_variables(fit), "focal.predictors")
}
