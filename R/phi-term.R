#' Define a new basis
#'
#' To define a new kind of term, write a constructor and a few S3 methods. The term then works with
#' tuning, `by`, predictions, intervals and plots, as the built-in terms do. [phi_settings()]
#' describes further optional methods, and `vignette("extending")` has examples.
#'
#' * The constructor calls `new_phi()`, and passes its `...` on.
#' * `phi_evaluate()` gives the basis functions at any inputs, and is the only method that is
#'   required. Its values must be finite, and each row must depend only on the term and on that row
#'   of `x`. A basis that breaks these rules is refused.
#' * `phi_learn()` stores in the term whatever it needs from the training inputs. It can call
#'   `phi_survey()` for a summary of all the rows.
#' * `phi_candidates()` offers values for one setting. If the user leaves that setting `NULL`, the
#'   criterion chooses one of them.
#'
#' # What a term holds
#' A term is a list whose elements can have any names. It holds the `settings` that the user gave,
#' which are never changed, and whatever `phi_learn()` adds. Settings that are left to be chosen are
#' `NULL` in `phi_learn()`, and are filled in before any other method needs them.
#'
#' @param class (character) The class of the term, such as `"phi_bspline"`.
#' @param ... (expressions) The inputs, unevaluated, as the user wrote them.
#' @param by (expression or `NULL`) A factor gives a curve for each level, and a numeric variable
#'   multiplies the term.
#' @param settings (named list) Settings, which become elements of the term. They are evaluated
#'   once, when the model is fitted.
#' @param term (`phi`) The term.
#' @param x (double matrix or vector) The inputs, with a column for each. A single input can be a
#'   vector.
#' @return
#' * `new_phi()` and `phi_learn()` return a term.
#' * `phi_evaluate()` returns a dense or sparse numeric matrix with a row for each row of `x`.
#' * `phi_candidates()` returns `NULL`, or a list with one element. That element is named after the
#'   setting, and holds its values in order from the simplest basis to the richest.
#' * `phi_survey()` returns a list that includes the term's `label`, the number of training `rows`,
#'   and `extent`, a matrix with the minimum and maximum of each input.
#' @examples
#' phi_hinge <- function(..., knots = NULL) {
#'   new_phi("phi_hinge", ..., settings = list(knots = knots))
#' }
#' .S3method("phi_learn", "phi_hinge", function(term, x) {
#'   term$ends <- range(x)
#'   term
#' })
#' .S3method("phi_candidates", "phi_hinge", function(term) list(knots = c(5, 10, 20)))
#' .S3method("phi_evaluate", "phi_hinge", function(term, x) {
#'   knots <- seq(term$ends[1], term$ends[2], length.out = term$knots)
#'   pmax(outer(as.vector(x), knots, "-"), 0)
#' })
#' basisreg(dist ~ phi_hinge(speed), cars)
#' @export
new_phi <- function(class, ..., by = NULL, settings = list()) {
  inputs <- rlang::quos(...)
  if (length(inputs) == 0) {
    fail("formula", "{.fn {class[[1]]}} needs an input.", i = "Write {.code {class[[1]]}(x)}.")
  }
  new_phi_call(class, inputs, rlang::enquo(by), sys.function(sys.parent()), settings)
}

# What a term's constructor returns.
new_phi_call <- function(class, inputs, by, constructor, settings) {
  inputs <- unclass(inputs)
  named <- names(inputs)
  named <- named[nzchar(named) & named != "x"]
  if (length(named) > 0) refuse_arguments(named, names(formals(constructor)))
  process$terms_made <- process$terms_made + 1
  term <- list(
    class = class, inputs = inputs, by = if (!rlang::quo_is_null(by)) by,
    settings = function() settings
  )
  class(term) <- "phi_call"
  term
}

#' @export
print.phi_call <- function(x, ...) {
  inputs <- vapply(c(x$group, x$inputs), rlang::as_label, "")
  cat("<basisreg term> ", x$class[[1]], "(", toString(inputs), ")\n", sep = "")
  invisible(x)
}

#' @rdname new_phi
#' @export
phi_learn <- function(term, x) UseMethod("phi_learn")

#' @export
phi_learn.phi <- function(term, x) term

#' @rdname new_phi
#' @export
phi_evaluate <- function(term, x) UseMethod("phi_evaluate")

#' @export
phi_evaluate.phi <- function(term, x) {
  fail(
    "term", "{.code {phi_survey(term)$label}} has no {.fn phi_evaluate} method.",
    i = "Load the code that defines the basis {.cls {class(term)[[1]]}}."
  )
}

#' @rdname new_phi
#' @export
phi_candidates <- function(term) UseMethod("phi_candidates")

#' @export
phi_candidates.phi <- function(term) NULL

# Besides what the help page promises, a survey holds for each input that varies its `support` and
# `spacing` (or for a linear or random term its `moments`); `input_names`, `input_groups`,
# `indicators` and `varying`; the `levels` of `by`; and the flags `intercept`, `has_by`,
# `unpenalised` and `open_lambda`; and the `information` of a row of weight 1, under any family and
# numeric `by`. Under a family it is `linked`, and says whether each row is `binary`, whether it has
# `counts`, whose variance is so well known that effects of single rows show, and whether the mean
# is `falling` in the predictor. That of a linear term has its
# `constant`: see constant_kind(). That of a spline also has:
#   quantiles    of each input
#   lined        for each input, does the rest of the model have a line in it?
#   products     the sets of several inputs whose product the rest of the model has
#   multiplies   does the term multiply a variable that the rest of the model lacks?
#   absorbed     would the plain terms take up a constant that is added to the term?
#   sharers      the number of splines and of sparse levels in the model
#   border       about how many columns its random curves and areas have

#' @rdname new_phi
#' @export
phi_survey <- function(term) attr(term, "survey", exact = TRUE)

# A term whose inputs are all constant has no columns.

#' @export
phi_evaluate.phi_empty <- function(term, x) matrix(0, NROW(x), 0)

#' @export
phi_traits.phi_empty <- function(term) list(chunks = TRUE, checked = TRUE, empty = TRUE)

# A setting with one value per input that varies.
per_input <- function(value, name, survey) {
  inputs <- survey$input_names
  # A factor's value serves all its indicators.
  groups <- survey$input_groups
  if (any(survey$indicators) && length(value) != length(inputs)) {
    shared <- cumsum(!(survey$indicators & duplicated(groups)))
    own <- unique(ifelse(survey$indicators, names(survey$indicators), inputs))
    if (setequal(names(value), own)) value <- value[own]
    if (length(value) == max(shared)) value <- unname(value[shared])
  }
  if (length(value) != 1 && length(value) != length(inputs)) {
    fail(
      "argument", "{.arg {name}} has {length(value)} values in {.code {survey$label}}.",
      i = "Give one for all inputs, or one for each of the {length(inputs)}."
    )
  }
  if (!is.null(names(value)) && setequal(names(value), inputs)) value <- value[inputs]
  names(value) <- NULL
  rep_len(value, length(inputs))[survey$varying]
}

# Rows spread evenly through a set of inputs, in the order of those inputs.
spread_rows <- function(x, count) {
  x <- as.matrix(x)
  thin(do.call(order, lapply(seq_len(min(ncol(x), 20)), function(j) x[, j])), count)
}

# Evenly spaced elements of a vector, the ends among them.
thin <- function(x, count) {
  if (length(x) <= count) x else x[round(seq(1, length(x), length.out = count))]
}

# In the order of `Shape` in src/design/basis.h.
basis_shapes <- c(gaussian = 1L, matern52 = 2L, matern32 = 3L, exponential = 4L, sigmoid = 5L)
