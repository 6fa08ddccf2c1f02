#' Results of a local smoother
#'
#' Predictions, fitted values and residuals of a fit from [localreg()].
#'
#' @inheritParams predict.basisreg
#' @param object,x (`localreg`) A fit.
#' @return The same kinds of object as the methods for `lm` return.
#' @examples
#' predict(localreg(dist ~ speed, cars, "knn"), data.frame(speed = 12), se.fit = TRUE)
#' @export
predict.localreg <- function(object, newdata = NULL, se.fit = FALSE, # nolint: object_name_linter.
                             interval = c("none", "confidence", "prediction"), level = 0.95, ...) {
  check_dots(...)
  local_progress("Predicting")
  fit <- open_fit(object, "localreg")
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  check_level(level)
  at <- prediction_rows(fit, newdata)
  curve <- local_curve(fit, at$rows)
  limits <- if (interval != "none") local_limits(fit, curve, interval, level)
  shape_prediction(
    curve, limits, check_flag(se.fit), at$pad, list(df = fit$df, residual.scale = fit$sigma)
  )
}

# The limits of an interval about a local fit.
local_limits <- function(fit, curve, interval, level) {
  half <- t_quantile(level, fit$df) * sqrt(curve$se^2 + (interval == "prediction") * fit$sigma^2)
  limits_about(curve$mean, half)
}

# The estimate and its standard error at molded rows.
local_curve <- function(fit, rows) {
  if (is.null(rows)) {
    return(list(mean = double(), se = double()))
  }
  at <- smooth_points(fit, local_points(fit, rows), fit$k)[[1]]
  list(mean = unname(at[, "mean"]), se = fit$sigma * sqrt(unname(at[, "variance"])))
}

#' @rdname predict.localreg
#' @export
fitted.localreg <- function(object, ...) {
  check_dots(...)
  stats::predict(object)
}

#' @rdname predict.localreg
#' @export
residuals.localreg <- function(object, ...) {
  check_dots(...)
  -stats::predict(object) + unname(stats::naresid(object$frame$na_action, object$y))
}

#' @rdname predict.localreg
#' @export
nobs.localreg <- function(object, ...) {
  check_dots(..., .allow = "use.fallback")
  length(open_fit(object, "localreg")$y)
}

#' @rdname predict.localreg
#' @export
formula.localreg <- function(x, ...) formula.basisreg(x, ...)

#' @rdname predict.localreg
#' @export
print.localreg <- function(x, ...) {
  check_dots(..., .allow = c(print_arguments, "digits"))
  fit <- open_fit(x, "localreg")
  writeLines(c(
    if (fit$control$method == "linear") "Local linear smoothing" else "Nearest neighbours",
    paste("Formula:", deparse1(fit$blueprints$mean$formula)),
    rows_line(fit$frame$n, length(fit$frame$na_action)),
    paste0(
      "Neighbours: ", fit$k,
      if (is.null(fit$control[["k"]])) ", chosen by leave-one-out" else ", fixed"
    ),
    paste0("Noise: sigma ", format(fit$sigma, digits = 4), "; edf ", format(fit$edf, digits = 4))
  ))
  invisible(x)
}
