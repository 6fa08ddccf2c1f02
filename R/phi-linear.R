#' Ridge regression, and sparse effects
#'
#' The basis functions are the inputs themselves. With more inputs than rows the model is solved in
#' its dual form, whose cost grows only linearly in the number of inputs. Coefficients are in the
#' inputs' units.
#'
#' # Sparse matrices
#' An input may be a sparse matrix of any class in the Matrix package, by itself or as a column of a
#' list or a data frame. The results are those of the dense matrix, and new data may be of either
#' kind. With more columns than rows and no `by`, the fit, its summary and its predictions never
#' make the matrix dense. Otherwise, and for `model.matrix()` and random draws, the rows in use are
#' made dense. `augment()` leaves a sparse column out of its table.
#'
#' # A sparse prior
#' With `prior = "sparse"` the data choose how few inputs matter, from all of them to a handful. The
#' prior of each coefficient is a mixture of normals, one of which is a spike at 0, and the weights
#' of the mixture are learned. The posterior is found by expectation propagation, starting from the
#' ridge. Its later rounds are averaged, since among correlated inputs they need not converge. Where
#' the mixture's log likelihood exceeds that of one normal prior by less than 2, the fit stays the
#' ridge.
#'
#' Coefficients are posterior means, so none is exactly 0. [tidy()][basisreg-tidiers] has a column
#' `inclusion`, the probability that each input has an effect, and `autoplot(fit, "coefficients")`
#' draws the likeliest. Inputs with a correlation above 0.9 share their effect and its
#' probability, so none of them need be above a half. Where effects are many and small, the data
#' cannot tell which inputs have them, and the probabilities are middling for all.
#'
#' Intervals are those of a normal approximation, and take the mixture's weights as known. An effect
#' that is real but too small to be found is shrunk towards 0, and its interval may miss it. The
#' test of the whole term is that of the ridge.
#'
#' The prior goes with every family and beside any other term. It needs one response and rows in
#' memory, and takes no `lambda` and no factor as `by`. A Cox model has at most 2,000 columns.
#'
#' @inheritParams phi_gauss
#' @param ... (vectors, factors or matrices) The inputs. `.` stands for every column of the data
#'   that the call does not use elsewhere. A factor gives one unscaled indicator per level.
#' @param standardize (flag) Penalise the coefficients of inputs scaled to unit variance. The
#'   variance has divisor n, as in [MASS::lm.ridge()], and follows the weights.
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
