#' Optional methods for a new basis
#'
#' These generics give a term made with [new_phi()] continuous settings, its own penalty, faster
#' fitting and exact derivatives. The built-in terms use the same generics, and
#' `vignette("extending")` rebuilds [phi_gauss()] from them.
#'
#' # Settings
#' `phi_settings()` lists the continuous settings. Those that the user leaves `NULL` are optimised
#' together with all other settings and smoothing parameters. Each setting is described by a list:
#' * `kind` is `"positive"` (the default, searched on the log scale), `"real"` or `"width"`.
#' * `start`, `lower` and `upper` are numbers, or vectors if the setting is a vector.
#' * `span` applies to a width. Give it, with a `phi_relax()` method, if the basis gains a function
#'   each time that the width divides that span once more.
#'
#' A `"width"` is a length along each input. Its start and bounds come from the data unless you give
#' them, and it is searched as [basisreg-smoothing] describes.
#'
#' `phi_update()` is called whenever chosen settings change. Use it to recompute whatever depends on
#' them.
#'
#' `phi_relax()` gives the columns that are used during the search. They must be smooth functions of
#' the settings, so their number must depend only on `anchor`, a set of widths that stays fixed
#' while the actual widths move a little. The final fit uses the columns of `phi_evaluate()`, which
#' are also the default here.
#'
#' `phi_gradient()` gives the derivative of the relaxed columns with respect to one element of a
#' setting. If it returns `NULL`, as it does by default, finite differences are used. A term with a
#' `phi_penalty()` method is always searched with `phi_evaluate()` and finite differences.
#'
#' # Penalties
#' The penalty is `lambda * sum(weight * coefficient^2)`. `phi_penalty()` gives the weight of each
#' column, or `NULL` for weights of 1. A column of weight 0 is unpenalised, and must not depend on a
#' setting that is searched. A matrix of weights gives several penalties, one in each column, and
#' each penalty has its own lambda unless the user gives one for them all. To get any other
#' quadratic penalty, transform the columns.
#'
#' # Speed, chunks and derivatives
#' `phi_cells()` lets data with many rows be summarised in one pass for all settings. For a term of
#' one or two inputs, it gives a length along each input over which every column is a polynomial of
#' degree 11, to rounding error. If the term has a width, this length must be proportional to it.
#' Otherwise the pieces start at the smallest training value.
#'
#' `phi_traits()` can return `list(chunks = TRUE)` if `phi_learn()` uses only [phi_survey()]. The
#' term can then be fitted by [basisreg_chunks()]. Unless the term has `phi_cells()`, its columns
#' are built where the chunks are read, so any `future` workers also need its methods.
#'
#' `phi_derivative()` gives the derivative of the columns with respect to an input. The default uses
#' central differences.
#'
#' @inheritParams new_phi
#' @param anchor (double) A width for each input.
#' @param setting (string) The name of a setting.
#' @param index (whole number) The position of an element in that setting.
#' @param input (whole number) The position of an input.
#' @param order (whole number) The order of the derivative, 1 or 2.
#' @return `phi_settings()` returns `NULL` or a list with an element for each setting.
#'   `phi_update()` returns the term, and `phi_traits()` a list. `phi_penalty()` and `phi_cells()`
#'   return `NULL` or numbers. The others return a matrix like that of [phi_evaluate()].
#' @examples
#' phi_decay <- function(..., rate = NULL) new_phi("phi_decay", ..., settings = list(rate = rate))
#' .S3method("phi_settings", "phi_decay", function(term) {
#'   list(rate = list(start = 1 / diff(c(phi_survey(term)$extent))))
#' })
#' .S3method("phi_evaluate", "phi_decay", function(term, x) exp(-term$rate * x))
#' hyperparameters(basisreg(conc ~ phi_decay(time), Indometh))
#' @export
phi_settings <- function(term) UseMethod("phi_settings")

#' @export
phi_settings.phi <- function(term) NULL

#' @rdname phi_settings
#' @export
phi_update <- function(term) UseMethod("phi_update")

#' @export
phi_update.phi <- function(term) term

#' @rdname phi_settings
#' @export
phi_relax <- function(term, x, anchor) UseMethod("phi_relax")

#' @export
phi_relax.phi <- function(term, x, anchor) phi_evaluate(term, x)

#' @rdname phi_settings
#' @export
phi_gradient <- function(term, x, anchor, setting, index) UseMethod("phi_gradient")

#' @export
phi_gradient.phi <- function(term, x, anchor, setting, index) NULL

#' @rdname phi_settings
#' @export
phi_penalty <- function(term) UseMethod("phi_penalty")

#' @export
phi_penalty.phi <- function(term) NULL

#' @rdname phi_settings
#' @export
phi_cells <- function(term) UseMethod("phi_cells")

#' @export
phi_cells.phi <- function(term) NULL

# The built-in terms have more traits, all absent by default:
#   chunks      may also be a list of what is refused and the remedy
#   checked     the columns are known to be finite, and to depend on their own row alone
#   empty       there are no columns
#   linear      the columns are the inputs, which may be factors
#   selection, selected   they have a sparse prior; it has left the ridge: see phi-selection.R
#   standardized   and they are scaled to unit variance
#   all_inputs  constant inputs keep their place
#   nested      each candidate's columns are among the next one's, by name
#   trained     settings that phi_train() chooses
#   weights     how many numbers it fits besides
#   listed      settings that hyperparameters() shows though they are never chosen
#   process     the coefficients, if any, do not hold all the uncertainty
#   smoothness  how many derivatives its curves have, if not all
#   rank        the most functions that stand for a process
#   field       "given" or "allowed", if the process must or may be fitted as in fit-field.R;
#               "spare" if it may, but can also be exact
#   whitening, sited   it has been, and whitens the rows; or is hidden, as in phi-sites.R
#   partial     phi_remainder() is not NULL
#   seamless    phi_cells() holds away from the data too
#   lattice     its columns are all those of the lattice that phi_native() gives
#   product     phi_margin() gives the factors of the columns
#   spline      it has phi_splines(), phi_totals(), phi_center() and phi_refine(); and the numbers
#               `intervals` between its knots and `periods`, one for each input
#   signal      it is a spline whose inputs are readings of one quantity, which are surveyed as one;
#               it has no phi_splines(), and may be `uncentred`
#   adaptive, adapted   its smoothness may vary; it does, and phi_untrained() undoes that
#   lines       along which inputs it has an unpenalised line
#   interaction it has none, but leaves their product unpenalised
#   open_ended  phi_remainder() is not zero beyond the training range
#   constrained, max_df   phi_constraints() has rows; the cap on each curve's degrees of freedom
#   random      the levels of its `by` are ids, and new data may have others
#   areas       but they are all those of a map; see `structure` and `structured` in
#               design-structure.R
#   mixed       its settings change its columns only through phi_mixing()
#   bridge      how many widths from all data the curve still follows them
#   domain, period, cycle   for plots: a given range; the longest and the shortest cycle
#   places      for plots: where a curve may turn sharply

#' @rdname phi_settings
#' @export
phi_traits <- function(term) UseMethod("phi_traits")

#' @export
phi_traits.phi <- function(term) list()

#' @rdname phi_settings
#' @export
phi_derivative <- function(term, x, input = 1, order = 1) UseMethod("phi_derivative")

#' @export
phi_derivative.phi <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, NCOL(x))
  # This step balances the error of the formula against rounding.
  step <- diff(phi_survey(term)$extent[, input]) * .Machine$double.eps^(1 / (order + 2))
  at <- function(steps) {
    moved <- x + steps * step * (col(as.matrix(x)) == input)
    as.matrix(phi_evaluate(term, if (is.matrix(x)) moved else c(moved)))
  }
  if (order == 1) (at(1) - at(-1)) / (2 * step) else (at(1) - 2 * at(0) + at(-1)) / step^2
}

# Check which derivative is asked for.
check_derivative <- function(input, order, inputs) {
  among <- function(most) function(x) length(x) == 1 && x %in% seq_len(most)
  check_numbers(input, "input", paste("a whole number from 1 to", inputs), among(inputs))
  check_numbers(order, "order", "1 or 2", among(2))
}
