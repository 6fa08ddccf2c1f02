#' Ridge regression
#'
#' The basis functions are the inputs themselves. With more inputs than rows the model is solved in
#' its dual form, whose cost grows only linearly in the number of inputs. Coefficients are in the
#' inputs' units.
#'
#' @inheritParams phi_gauss
#' @param ... (vectors, factors or matrices) The inputs. `.` stands for every column of the data
#'   that the call does not use elsewhere. A factor gives one unscaled indicator per level.
#' @param standardize (flag) Penalise the coefficients of inputs scaled to unit variance. The
#'   variance has divisor n, as in [MASS::lm.ridge()], and follows the weights.
#' @inherit phi_gauss return
#' @family terms
#' @examples
#' fit <- basisreg(mpg ~ phi_linear(.), mtcars, select = "loo")
#' coef(fit)
#' autoplot(fit, "coefficients")
#' @export
phi_linear <- function(..., standardize = TRUE, by = NULL) {
  new_phi("phi_linear", ..., by = {{ by }}, settings = list(standardize = check_flag(standardize)))
}

#' @export
phi_learn.phi_linear <- function(term, x) {
  # With no penalty, shifting and scaling would only round the data. Centring is undone in the
  # reported intercept, so it needs one.
  survey <- phi_survey(term)
  penalised <- !survey$unpenalised
  term$center <- survey$moments[1, ] * (penalised && survey$intercept && !survey$has_by)
  term$scale <- survey$moments[2, ]
  term$scale[survey$indicators | !(penalised && term$standardize)] <- 1
  term$scale[survey$moments[2, ] == 0] <- Inf
  term
}

#' @export
phi_traits.phi_linear <- function(term) {
  list(
    chunks = TRUE, checked = TRUE, linear = TRUE, all_inputs = TRUE,
    standardized = term$standardize
  )
}

#' @export
phi_evaluate.phi_linear <- function(term, x) cpp_standardise(x, term$center, term$scale)

#' @export
phi_size.phi_linear <- function(term) length(term$scale)

#' @export
phi_names.phi_linear <- function(term) phi_survey(term)$input_names

#' @export
phi_units.phi_linear <- function(term) list(center = term$center, scale = term$scale)

#' @export
phi_covariance.phi_linear <- function(term, a, b) {
  if (is.null(b)) cpp_standardised_gram(a, term$center, term$scale)
}

#' @export
phi_derivative.phi_linear <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, NCOL(x))
  slopes <- matrix(0, NROW(x), NCOL(x))
  slopes[, input] <- (order == 1) / term$scale[[input]]
  slopes
}
