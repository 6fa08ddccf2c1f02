#' Basis functions of your own
#'
#' The basis is the columns that `fun` returns. The fit keeps a copy of `fun` and of the objects
#' that it uses, so later changes to them do not affect predictions. For a basis that learns from
#' the data, or has a setting to tune, see [new_phi()].
#'
#' @inheritParams phi_gauss
#' @param fun (function) Takes the inputs in order, as numeric vectors or matrices, and returns a
#'   numeric vector or matrix with one row per input row. Each row must depend on that row's inputs
#'   alone: `splines::bs(x, df = 5)` moves its knots with the data, and is refused.
#' @inherit phi_gauss return
#' @family terms
#' @examples
#' basisreg(dist ~ phi_custom(speed, fun = function(x) cbind(x, sqrt(x), log(x))), cars)
#' @export
phi_custom <- function(..., fun = NULL, by = NULL) {
  new_phi("phi_custom", ..., by = {{ by }}, settings = {
    if (!is.function(fun)) fail("argument", "{.arg fun} must be a function, not {describe(fun)}.")
    list(fun = fun)
  })
}

#' @export
phi_learn.phi_custom <- function(term, x) {
  x <- as.matrix(x)[thin(seq_len(NROW(x)), 200), , drop = FALSE]
  whole <- phi_evaluate(term, x)
  # Two rows, since a function such as sapply() drops the dimensions of one.
  for (rows in list(c(1, 1), c(nrow(x), nrow(x)))) {
    part <- tryCatch(phi_evaluate(term, x[rows, , drop = FALSE]), basisreg_error = function(e) NULL)
    if (!isTRUE(all.equal(unname(part), unname(whole[rows, , drop = FALSE])))) {
      fail(
        "term",
        "In {.code {term$label}}, the result of {.arg fun} for a row depends on other rows.",
        i = "Fix its knots, centres or scales, so that new data get the same basis."
      )
    }
  }
  term
}

#' @export
phi_evaluate.phi_custom <- function(term, x) {
  x <- unname(as.matrix(x))
  if (nrow(x) == 1) {
    return(phi_evaluate(term, x[c(1, 1), , drop = FALSE])[1, , drop = FALSE])
  }
  inputs <- lapply(split(seq_len(ncol(x)), term$input_groups), function(columns) x[, columns])
  columns <- explain_errors(
    suppressWarnings(do.call(term$fun, unname(inputs))),
    "term", "{.arg fun} failed in {.code {term$label}}."
  )
  columns <- as.matrix(as_numbers(columns, paste("The result of fun in", term$label)))
  if (nrow(columns) != nrow(x)) {
    fail(
      "term", "In {.code {term$label}}, {.arg fun} returned {nrow(columns)} row{?s} for {nrow(x)}.",
      i = "It must return one row per row of its inputs."
    )
  }
  check_finite(columns, term$label)
}
