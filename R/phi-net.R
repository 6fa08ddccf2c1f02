#' A neural network with one hidden layer
#'
#' Each basis function is `tanh(a + b' x)` of the standardised inputs, with weights `a` and `b` that
#' are fitted to the data. Use it when the response depends on many inputs through a few directions.
#'
#' # Training
#' The weights minimise the residual sum of squares plus a weight decay penalty. Five starting
#' points are tried, without using R's random numbers. The criterion chooses the start, the decay
#' and the number of units, with the network linearised in all its weights. The penalty on the
#' output weights, lambda, is then chosen as for any term. The hidden layer is trained on at most
#' 10,000 rows.
#'
#' # Uncertainty
#' Intervals, plots and [sample_curves()] include the uncertainty of the hidden weights, by
#' Laplace's approximation (MacKay, 1992). They also allow for what one more unit could fit, because
#' a small network can miss features altogether. The hidden weights count in the effective degrees
#' of freedom, [sigma()], the leverages and the leave-one-out residuals.
#'
#' The leave-one-out residuals do not retrain the network, so they can be optimistic.
#' [compare_fits()] does retrain it in each fold. [coef()] gives the output weights, and [vcov()]
#' and the marginaleffects package treat the hidden weights as known.
#'
#' @inheritParams phi_gp
#' @param units (whole number or `NULL`) The number of hidden units. `NULL` chooses among 2, 4, 8
#'   and 16.
#' @param decay (number or `NULL`) The weight decay, for a response scaled to unit variance. `NULL`
#'   chooses it.
#' @inherit phi_gauss return
#' @references MacKay, D. J. C. (1992). A practical Bayesian framework for backpropagation networks.
#'   *Neural Computation* 4, 448-472.
#' @family terms
#' @examples
#' basisreg(Volume ~ phi_net(Girth, Height, units = 2), trees)
#' @export
phi_net <- function(..., units = NULL, decay = NULL, by = NULL) {
  new_phi("phi_net", ..., by = {{ by }}, settings = list(
    units = check_limit(check_count(units, "units"), "units", "{.arg units} is %s", "Use fewer."),
    decay = if (!is.null(decay)) check_size(decay, "decay")
  ))
}

#' @export
phi_learn.phi_net <- function(term, x) {
  survey <- phi_survey(term)
  check_limit(
    (NCOL(x) + 2) * (term$units %||% 2) * max(1, length(survey$levels)), "columns",
    "{.code {survey$label}} has %s weights", "Use fewer inputs or {.arg units}."
  )
  moments <- cpp_moments(x, rep(1, NROW(x)))
  term$origin <- moments[1, ]
  # A far outlier would squeeze the bulk into a point. The bulk of a uniform input is 3.5 sd wide.
  term$scale <- pmin(moments[2, ], survey$bulk)
  term$decay <- term$decay %||% starting_decay
  start_net(term, term$units %||% 2, 1)
}

# A weight of about 3 on a standardised input then costs as much as the noise in one row.
starting_decay <- 0.1

#' @export
phi_traits.phi_net <- function(term) {
  list(checked = TRUE, trained = c("units", "decay"), weights = length(term$hidden))
}

# A network with starting weights that look random but draw no random numbers.
start_net <- function(term, units, start) {
  inputs <- length(term$origin) + 1
  uniform <- ((seq_len(inputs * units) + 1000 * start)^2 * (sqrt(5) - 1) / 2) %% 1
  term$hidden <- matrix(stats::qnorm(0.001 + 0.998 * uniform) / sqrt(inputs), inputs)
  term$units <- units
  term
}

# A column of ones, and the standardised inputs.
net_inputs <- function(term, x) cbind(rep(1, NROW(x)), cpp_standardise(x, term$origin, term$scale))

#' @export
phi_evaluate.phi_net <- function(term, x) cpp_hidden_units(net_inputs(term, x), term$hidden)

#' @export
phi_derivative.phi_net <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, NCOL(x))
  units <- phi_evaluate(term, x)
  rates <- rep(term$hidden[input + 1, ] / term$scale[[input]], each = nrow(units))
  (1 - units^2) * rates * if (order == 1) 1 else -2 * units * rates
}

# So many units for each input, at their starting weights, span the smooth functions that training
# would find first.
untrained_units <- 6

#' @export
phi_untrained.phi_net <- function(term) {
  start_net(term, min(untrained_units * length(term$origin), limits$units), 1)
}

# A small network misses what it has no unit for, so intervals allow for one more unit. Its prior is
# spread over this many untrained ones, whose weights are as large as the trained ones on average.
spare_units <- 50

#' @export
phi_linearise.phi_net <- function(term, output, lambda, r, weight, spare) {
  decay <- term$decay * weight
  # The trainer penalises a hidden weight by the decay times the square of this `spread`.
  spread <- term$spread[[r]]
  term$gains <- sqrt(rowSums((output / (spread + (spread == 0)))^2) / decay)
  count <- spare * spare_units
  term$spare <- start_net(term, count, 1)$hidden * sqrt(sum(term$hidden^2) / term$units)
  penalties <- c(lambda, 1, count * if (lambda > 0) lambda else decay)
  term$penalty <- rep(penalties, c(term$units, length(term$hidden), count))
  class(term) <- c("phi_tangent", class(term))
  term
}

# The columns of a linearised network are its units; its derivative in each hidden weight, times the
# prior standard deviation of that weight over sigma; and any spare units.

#' @export
phi_evaluate.phi_tangent <- function(term, x) {
  inputs <- net_inputs(term, x)
  units <- cpp_hidden_units(inputs, term$hidden)
  cbind(units, cpp_row_products(inputs, unit_slopes(term, units)), tanh(inputs %*% term$spare))
}

unit_slopes <- function(term, units) (1 - units^2) * rep(term$gains, each = nrow(units))

#' @export
phi_penalty.phi_tangent <- function(term) term$penalty

#' @export
phi_derivative.phi_tangent <- function(term, x, input = 1, order = 1) {
  class(term) <- class(term)[-1]
  own <- phi_derivative(term, x, input, order)
  inputs <- net_inputs(term, x)
  units <- phi_evaluate(term, x)
  rates <- rep(term$hidden[input + 1, ] / term$scale[[input]], each = nrow(units))
  # The slopes, and their first and second derivatives along the input.
  slopes <- list(1, -2 * units * rates, (6 * units^2 - 2) * rates^2)
  slopes <- lapply(slopes, `*`, unit_slopes(term, units))
  moved <- (col(inputs) == input + 1) * order / term$scale[[input]]
  cbind(
    own, cpp_row_products(inputs, slopes[[order + 1]]) + cpp_row_products(moved, slopes[[order]]),
    phi_derivative(replace(term, "hidden", list(term$spare)), x, input, order)
  )
}
