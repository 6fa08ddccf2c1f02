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
  penalised <- !term$unpenalised
  constant <- term$moments[2, ] == 0
  term$center <- term$moments[1, ] * (penalised && term$intercept && is.null(term$by))
  term$scale <- term$moments[2, ]
  term$scale[term$indicators | !(penalised && term$standardize)] <- 1
  term$scale[constant] <- Inf
  term$moments <- NULL
  term
}

#' @export
phi_evaluate.phi_linear <- function(term, x) cpp_standardise(x, term$center, term$scale)

#' @export
phi_size.phi_linear <- function(term) length(term$scale)

#' @export
phi_names.phi_linear <- function(term) term$input_names
