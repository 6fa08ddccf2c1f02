#' Basis functions adapted to the data: one hidden layer
#'
#' Each basis function is `tanh(a + b' x)` of the standardised inputs. The weights `a` and `b`
#' minimise the residual sum of squares plus weight decay, with the output weights taken from the
#' linear solver at every step. Five starts are tried, without using R's random numbers. The start,
#' the decay and the number of units are chosen by the criterion, applied to the network linearised
#' in all its weights. Lambda, the penalty on the output weights, is then chosen as for any term.
#' With more than 10,000 rows the hidden layer is trained on that many.
#'
#' # What the intervals leave out
#' Standard errors, `edf`, `criteria()` and leave-one-out residuals treat the hidden units as fixed.
#' They leave out the uncertainty in `a` and `b`, and that these were fitted to the same data. So
#' confidence intervals are too narrow, and the scores flatter the model, most of all with few rows
#' or many inputs. [compare_fits()] retrains inside each fold, and gives honest errors and coverage.
#'
#' @inheritParams phi_gauss
#' @param units (whole number or `NULL`) The number of hidden units. `NULL` chooses from 2, 4, 8
#'   and 16.
#' @param decay (number or `NULL`) The weight decay, for a response scaled to unit variance. `NULL`
#'   chooses it.
#' @inherit phi_gauss return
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
