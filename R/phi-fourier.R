#' Sines and cosines of a known period
#'
#' The columns are `sin(2 * pi * k * x / period)` and `cos(2 * pi * k * x / period)` for `k` from 1
#' to `harmonics`.
#'
#' @inheritParams phi_gauss
#' @param x (numeric, date or time vector) The input.
#' @param period (number or `difftime`) The length of the cycle, in the units of the input, such as
#'   365.25 for a year of dates. It must be given.
#' @param harmonics (whole number or `NULL`) The number of harmonics. `NULL` chooses up to 64.
#' @param ... Must be empty.
#' @inherit phi_gauss return
#' @family terms
#' @examples
#' air <- data.frame(year = c(time(nottem)), fahrenheit = c(nottem))
#' basisreg(fahrenheit ~ phi_fourier(year, period = 1), air)
#' @export
phi_fourier <- function(x, period = NULL, harmonics = NULL, by = NULL, ...) {
  check_dots(...)
  new_phi("phi_fourier", {{ x }}, by = {{ by }}, settings = list(
    period = check_size(period, "period"),
    harmonics = check_limit(
      check_count(harmonics, "harmonics"), "harmonics", "{.arg harmonics} is %s", "Use fewer."
    )
  ))
}

#' @export
phi_learn.phi_fourier <- function(term, x) {
  survey <- phi_survey(term)
  if (length(survey$input_names) > 1) {
    fail("term", "{.code {survey$label}} takes one input.", i = "Write one term per input.")
  }
  # Harmonics past half the number of distinct phases repeat lower ones on the data.
  phases <- survey$spacing[[1]]$points
  if (is.finite(phases)) {
    phases <- length(unique(round(1e6 * survey$support[[1]][, 1] / term$period) %% 1e6))
  }
  term$highest <- max(1, min(phases, survey$rows - 2) %/% 2)
  term
}

#' @export
phi_traits.phi_fourier <- function(term) {
  list(
    chunks = TRUE, checked = TRUE, nested = TRUE, listed = "period", period = term$period,
    cycle = term$period / term$harmonics
  )
}

#' @export
phi_size.phi_fourier <- function(term) 2 * term$harmonics

#' @export
phi_candidates.phi_fourier <- function(term) {
  counts <- c(1:12, 14, 16, 20, 24, 32, 48, 64)
  list(harmonics = counts[counts <= term$highest])
}

#' @export
phi_evaluate.phi_fourier <- function(term, x) {
  k <- seq_len(term$harmonics)
  half_turns <- outer(2 * (as.vector(x) %% term$period) / term$period, k)
  columns <- cbind(sinpi(half_turns), cospi(half_turns))
  colnames(columns) <- c(paste0("sin", k), paste0("cos", k))
  columns[, order(c(k, k)), drop = FALSE]
}

#' @export
phi_derivative.phi_fourier <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, 1)
  columns <- phi_evaluate(term, x)
  rates <- rep(2 * pi * seq_len(term$harmonics) / term$period, each = 2)
  if (order == 2) {
    return(columns * rep(-rates^2, each = nrow(columns)))
  }
  columns[, seq_along(rates) + c(1, -1), drop = FALSE] * rep(rates * c(1, -1), each = nrow(columns))
}
