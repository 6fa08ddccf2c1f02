#' Polynomial basis functions
#'
#' Polynomials of total degree 1 to `degree`. By default they are orthogonal, with the same columns
#' as [poly()]. Like every `phi_*()` term they are penalised, so use `lambda = 0` for least squares.
#'
#' @inheritParams phi_gauss
#' @param degree (whole number or `NULL`) The highest total degree. It can follow the inputs without
#'   its name, as in `phi_poly(x, 3)`. `NULL` chooses a degree of up to 20.
#' @param raw (flag) Whether to use the powers `x^j` instead of orthogonal polynomials. With
#'   `lambda = 0` the powers are computed to about 32 digits, so that the coefficients are as
#'   accurate as the data allow.
#' @inherit phi_gauss return
#' @family terms
#' @examples
#' basisreg(y ~ phi_poly(x), lecture_data)
#' coef(basisreg(y ~ phi_poly(x, 2, raw = TRUE), lecture_data, lambda = 0))
#' @export
phi_poly <- function(..., degree = NULL, raw = FALSE, by = NULL) {
  inputs <- rlang::enquos(...)
  last <- length(inputs)
  if (missing(degree) && last > 1 && !nzchar(names(inputs)[[last]])) {
    value <- tryCatch(rlang::eval_tidy(inputs[[last]]), error = function(error) NULL)
    if (is.numeric(value) && length(value) == 1) {
      degree <- value
      inputs <- inputs[-last]
    }
  }
  new_phi("phi_poly", !!!inputs, by = {{ by }}, settings = list(
    degree = check_limit(
      check_count(degree, "degree"), "degree", "{.arg degree} is %s",
      "Use a lower degree, or {.fn phi_gauss} for a more flexible curve."
    ),
    raw = check_flag(raw)
  ))
}

#' @export
phi_learn.phi_poly <- function(term, x) {
  x <- as.matrix(x)
  survey <- phi_survey(term)
  inputs <- seq_len(ncol(x))
  if (is.null(term$degree)) {
    distinct <- max(vapply(survey$spacing, `[[`, 0, "points"))
    sizes <- choose(1:20 + ncol(x), ncol(x))
    term$highest <- max(1, min(distinct - 1, sum(sizes <= min(500, survey$rows - 1))))
  }
  degree <- term$degree %||% term$highest
  check_limit(
    choose(degree + ncol(x), degree) - 1, "columns", "{.code {survey$label}} has %s columns",
    "Use a lower {.arg degree} or fewer inputs."
  )
  if (!term$raw) {
    term$origin <- colMeans(survey$extent)
    term$scale <- survey$extent[2, ] - term$origin
    x <- cpp_standardise(x, term$origin, term$scale)
    term$recurrences <- lapply(inputs, function(j) learn_recurrence(x[, j], degree))
  }
  term
}

#' @export
phi_traits.phi_poly <- function(term) {
  refusal <- list(what = phi_survey(term)$label, remedy = "Use raw = TRUE.")
  list(chunks = if (term$raw) TRUE else refusal, checked = TRUE, nested = TRUE)
}

#' @export
phi_size.phi_poly <- function(term) {
  choose(term$degree + length(phi_survey(term)$varying), term$degree) - 1
}

#' @export
phi_candidates.phi_poly <- function(term) list(degree = seq_len(term$highest %||% 0))

# The recurrence of the polynomials that are orthonormal on some points. Each polynomial is made
# orthogonal to all earlier ones (Arnoldi's method), since the three-term recurrence loses
# orthogonality on skewed inputs. Gives `first`, the constant polynomial, and `steps`, whose column
# k holds the multiples of the earlier polynomials to take from x times polynomial k - 1, then the
# divisor.
learn_recurrence <- function(x, degree) {
  basis <- list(rep(1 / sqrt(length(x)), length(x)))
  steps <- matrix(0, degree + 1, degree)
  for (k in seq_len(degree)) {
    column <- x * basis[[k]]
    for (j in k:1) {
      steps[j, k] <- cpp_multiply(basis[[j]], column, TRUE)
      column <- column - steps[j, k] * basis[[j]]
    }
    norm <- sqrt(sum(column^2))
    # Past the number of distinct values no new polynomial exists, and the column is zero.
    steps[k + 1, k] <- if (norm > 1e-11) norm else Inf
    basis[[k + 1]] <- column / steps[k + 1, k]
  }
  list(first = basis[[1]][[1]], steps = steps)
}

# Orthonormal polynomials, with a 1 before them.
run_recurrence <- function(x, recurrence, degree, order = 0) {
  basis <- matrix(0, length(x), degree + 1)
  for (j in 0:order) {
    lower <- basis
    basis[, 1] <- recurrence$first * (j == 0)
    for (k in seq_len(degree)) {
      steps <- recurrence$steps[, k]
      earlier <- cpp_multiply(basis, c(steps[1:k], double(degree + 1 - k)))
      basis[, k + 1] <- (x * basis[, k] - earlier + j * lower[, k]) / steps[[k + 1]]
    }
  }
  basis[, 1] <- order == 0
  basis
}

# The powers of each input in each column, in the order of `poly()`.
poly_powers <- function(inputs, degree) {
  powers <- matrix(0L, 1, 0)
  for (j in seq_len(inputs)) {
    room <- degree - rowSums(powers)
    powers <- do.call(rbind, lapply(0:degree, function(power) {
      cbind(powers, power, deparse.level = 0)[room >= power, , drop = FALSE]
    }))
  }
  powers[-1, , drop = FALSE]
}

#' @export
phi_evaluate.phi_poly <- function(term, x) poly_columns(term, x, 1, 0)

#' @export
phi_derivative.phi_poly <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, NCOL(x))
  poly_columns(term, x, input, order) / if (term$raw) 1 else term$scale[[input]]^order
}

# The columns of a term, or their derivatives in a scaled input.
poly_columns <- function(term, x, input, order) {
  x <- if (term$raw) as.matrix(x) else cpp_standardise(x, term$origin, term$scale)
  powers <- poly_powers(ncol(x), term$degree)
  columns <- 1
  for (j in seq_len(ncol(x))) {
    own <- order * (j == input)
    margin <- if (term$raw) {
      k <- 0:term$degree
      outer(x[, j], pmax(k - own, 0), "^") * rep(choose(k, own) * factorial(own), each = nrow(x))
    } else {
      run_recurrence(x[, j], term$recurrences[[j]], term$degree, own)
    }
    columns <- columns * margin[, powers[, j] + 1, drop = FALSE]
  }
  colnames(columns) <- apply(powers, 1, paste, collapse = ".")
  check_finite(columns, phi_survey(term)$label)
}
