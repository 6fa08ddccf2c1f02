#' The influence of each row
#'
#' Standardised residuals, studentised residuals and Cook's distances. They use the formulas for
#' [lm()] or [glm()], with the leverages from [hatvalues()] and the effective degrees of freedom,
#' and with the basis and lambda held fixed. They are based on `"normalized"` residuals, so they
#' allow for weights, a `sigma` formula and serial correlation.
#'
#' @param model (`basisreg`) A fit.
#' @param type (string) `"predictive"` gives weighted leave-one-out residuals. With a `family`, the
#'   choices are `"deviance"`, the default, and `"pearson"`.
#' @param ... Must be empty.
#' @return A number for each training row, in the same form as from [residuals()]. A row of weight
#'   zero has the value 0.
#' @examples
#' fit <- basisreg(dist ~ phi_smooth(speed), cars)
#' head(sort(cooks.distance(fit), decreasing = TRUE))
#' @name basisreg-influence
NULL

#' @rdname basisreg-influence
#' @importFrom stats rstandard
#' @export
rstandard.basisreg <- function(model, type = c("sd.1", "predictive", "deviance", "pearson"), ...) {
  check_dots(...)
  type <- check_choice(type, c("sd.1", "predictive", "deviance", "pearson"))
  row_influence(model)[[if (type %in% c("sd.1", "deviance")) "standard" else type]]
}

#' @rdname basisreg-influence
#' @importFrom stats rstudent
#' @export
rstudent.basisreg <- function(model, ...) {
  check_dots(...)
  row_influence(model)$student
}

#' @rdname basisreg-influence
#' @importFrom stats cooks.distance
#' @export
cooks.distance.basisreg <- function(model, ...) {
  check_dots(...)
  row_influence(model)$cook
}

# All measures of the influence of each training row, in the shape of the residuals.
row_influence <- function(fit) {
  local_progress("Finding influence")
  fit <- open_fit(fit)
  hat <- stats::hatvalues(fit)
  residual <- stats::residuals(fit, "normalized")
  hat[is.na(residual) & !is.nan(residual)] <- NA
  by_column <- function(values) rep(unname(values), each = NROW(hat))
  sigma <- by_column(response_numbers(fit, residual_scale))
  left <- by_column(stats::df.residual(fit))
  complement <- ifelse(hat < 1 - full_leverage, 1 - hat, NaN)
  pearson <- residual / sqrt(complement)
  linked <- has_link(fit)
  standard <- if (linked) stats::residuals(fit) / sigma / sqrt(complement) else pearson
  total <- if (linked) stats::deviance(fit) / sigma^2 else left
  without <- sqrt(pmax(total - standard^2, 0) / ifelse(left > 1, left - 1, NaN))
  student <-
    if (linked) sign(standard) * sqrt(complement * standard^2 + hat * pearson^2) else standard
  list(
    hat = hat, standard = standard, pearson = pearson, sigma = sigma * without,
    student = if (is.finite(interval_df(fit))) student / without else student,
    predictive = if (linked) stats::residuals(fit, "loo") else sigma * residual / complement,
    cook = pearson^2 * hat / (complement * (stats::nobs(fit) - left))
  )
}
