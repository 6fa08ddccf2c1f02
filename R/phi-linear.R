#' Ridge regression and sparse effects
#'
#' A penalised linear effect of each input. The coefficients are in the units of the inputs. There
#' can be more inputs than rows, and the cost then grows only linearly with the number of inputs.
#'
#' # A sparse prior
#' With `prior = "sparse"`, the data determine how many inputs matter. The prior of each coefficient
#' is a mixture of a point mass at 0 and several normal distributions, with estimated mixture
#' weights (Stephens, 2017). The posterior is approximated by expectation propagation (Minka, 2001).
#' If the mixture gains less than 2 units of log likelihood over a single normal prior, the result
#' is the ridge fit.
#'
#' The coefficients are posterior means, so none is exactly 0. [tidy()][basisreg-tidiers] adds a
#' column `inclusion`, the probability that each input has an effect, and
#' `autoplot(fit, "coefficients")` shows the most probable inputs. The data cannot tell which of
#' several highly correlated inputs matters, so those with a correlation above 0.9 share one
#' probability. If there are many small effects, all probabilities are intermediate.
#'
#' Intervals use a normal approximation and treat the mixture weights as known. An effect that is
#' too small to detect is shrunk towards 0, and its interval can miss the true value. The test of
#' the whole term is that of the ridge fit.
#'
#' The sparse prior works with every family and with any other terms. It cannot be combined with
#' several responses, a given `lambda`, a factor as `by` or [basisreg_chunks()].
#'
#' # Sparse matrices
#' An input can be any sparse matrix from the Matrix package, by itself or as a column of a list or
#' data frame. The results equal those for the dense matrix, and new data can be dense or sparse. If
#' there are more columns than rows and no `by`, fitting, summarising and predicting keep the matrix
#' sparse. Otherwise, and in `model.matrix()` and random draws, the rows in use are converted to a
#' dense matrix. `augment()` leaves a sparse column out of its result.
#'
#' @inheritParams phi_gauss
#' @param ... (vectors, factors or matrices) The inputs. `.` stands for every column of the data
#'   that the call does not use elsewhere. A factor gives an unscaled indicator for each level.
#' @param standardize (flag) Whether the penalty applies to inputs scaled to unit variance. The
#'   variance is weighted and has divisor n, as in [MASS::lm.ridge()].
#' @param prior (string) `"normal"` for ridge regression, or `"sparse"`.
#' @inherit phi_gauss return
#' @references Minka, T. P. (2001). Expectation propagation for approximate Bayesian inference.
#'   *Uncertainty in Artificial Intelligence* 17, 362-369.
#'
#'   Stephens, M. (2017). False discovery rates: a new deal. *Biostatistics* 18, 275-294.
#' @family terms
#' @examples
#' fit <- basisreg(mpg ~ phi_linear(.), mtcars, select = "loo")
#' coef(fit)
#' autoplot(fit, "coefficients")
#' tidy(basisreg(Fertility ~ phi_linear(., prior = "sparse"), swiss))
#' @export
phi_linear <- function(..., standardize = TRUE, by = NULL, prior = c("normal", "sparse")) {
  prior <- check_choice(prior, c("normal", "sparse"))
  term <- new_phi(
    "phi_linear", ..., by = {{ by }}, settings = list(standardize = check_flag(standardize))
  )
  if (prior == "sparse") as_selection(term) else term
}

#' @export
phi_learn.phi_linear <- function(term, x) {
  # With no penalty, shifting and scaling would only round the data. Centring is undone in the
  # reported intercept, so it needs one, or a baseline.
  survey <- phi_survey(term)
  penalised <- !survey$unpenalised
  centred <- penalised && !is.null(survey[["constant"]]) && !survey$has_by
  term$center <- survey$moments[1, ] * centred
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
phi_evaluate.phi_linear <- function(term, x) cpp_standardise(as_dense(x), term$center, term$scale)

#' @export
phi_size.phi_linear <- function(term) length(term$scale)

#' @export
phi_names.phi_linear <- function(term) phi_survey(term)$input_names

#' @export
phi_units.phi_linear <- function(term) list(center = term$center, scale = term$scale)

#' @export
phi_covariance.phi_linear <- function(term, a, b) {
  standardised_kernel(a, b, term$center, term$scale)
}

#' @export
phi_derivative.phi_linear <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, NCOL(x))
  slopes <- matrix(0, NROW(x), NCOL(x))
  slopes[, input] <- (order == 1) / term$scale[[input]]
  slopes
}
