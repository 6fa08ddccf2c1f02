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
phi_traits.phi_custom <- function(term) list(chunks = TRUE, all_inputs = TRUE)

#' @export
phi_evaluate.phi_custom <- function(term, x) {
  x <- unname(as.matrix(x))
  survey <- phi_survey(term)
  inputs <- lapply(split(seq_len(ncol(x)), survey$input_groups), function(columns) x[, columns])
  explain_errors(
    suppressWarnings(do.call(term$fun, unname(inputs))),
    "term", "{.arg fun} failed in {.code {survey$label}}."
  )
}
