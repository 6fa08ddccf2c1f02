#' Continuous settings, penalties and speed for a new basis
#'
#' The optional methods of a term made with [new_phi()]. The built-in terms use the same ones.
#' `vignette("extending")` rebuilds [phi_gauss()] from them.
#'
#' # Settings
#' `phi_settings()` names the continuous settings. Those that the user left `NULL` are searched
#' together with all others and with every lambda. Each is described by a list:
#' * `kind`: `"positive"` (the default; searched in its log), `"real"` or `"width"`.
#' * `start`, `lower`, `upper`: numbers, or vectors for a setting that is one.
#' * A `"width"` is a length along each input. Its start and bounds come from the data unless you
#'   give them, narrow values are charged for, and the residuals are searched for structure that a
#'   narrower one would fit. If the basis gains a function at each whole fraction of some span, give
#'   that `span`, and a `phi_relax()` method.
#'
#' `phi_update()` is called whenever chosen settings change, to recompute what depends on them.
#'
#' `phi_relax()` gives the columns that the search steers by. They must be smooth in the settings,
#' so their number follows `anchor`, widths that stay put while the real ones move a little. The
#' search ends on the columns of `phi_evaluate()`, which are also the default here.
#'
#' `phi_gradient()` gives the derivative of those columns in one element of a setting. The default,
#' `NULL`, has them differenced. A term with a `phi_penalty()` is always steered by
#' `phi_evaluate()`, and differenced.
#'
#' # Penalties
#' The penalty is `lambda * sum(weight * coefficient^2)`. `phi_penalty()` gives the weight of each
#' column, or `NULL` for ones. A column of weight 0 is unpenalised, and must not depend on a setting
#' that is searched. A matrix gives several penalties, one per column, each with a lambda of its
#' own; a lambda that the user gives applies to them all. Any other penalty is expressed by
#' transforming the columns.
#'
#' # Speed and chunks
#' `phi_cells()` gives, for one input or two, a length along each on which every column is a
#' polynomial of degree 11 to rounding error. It is proportional to the term's width, if it has one.
#' Otherwise the pieces start at the least training value. Tall data are then summarised in one
#' pass for all settings. The search skips the columns that are zero on a stretch of the data, and
#' treats the levels of `by` as separate blocks, with no help from the term.
#'
#' `phi_traits()` gives `list(chunks = TRUE)` if `phi_learn()` needs no more than [phi_survey()], so
#' that the term may be fitted by [basisreg_chunks()]. Without `phi_cells()` its columns are built
#' where the chunks are read, so any `future` workers must have its methods too.
#'
#' `phi_derivative()` gives the derivative of the columns along an input. It is exact for the
#' built-in terms but [phi_custom()]. The default takes central differences.
#'
#' @inheritParams new_phi
#' @param anchor (double) A width for each input.
#' @param setting (string) The name of a setting.
#' @param index (whole number) Which of its elements.
#' @param input (whole number) Which input.
#' @param order (whole number) 1 or 2.
#' @return `phi_settings()`: `NULL`, or a list with an element per setting. `phi_update()`: the
#'   term. `phi_traits()`: a list. `phi_penalty()` and `phi_cells()`: `NULL` or numbers. The others:
#'   a matrix as from [phi_evaluate()].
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
