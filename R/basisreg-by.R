#' Curves for groups and subjects
#'
#' The argument `by` of [phi_smooth()] gives each level of a factor its own curve, or lets the
#' coefficient of a numeric variable vary along an input.
#'
#' # A curve for each level
#' With a factor as `by`, each level's curve is centred on zero. Add the factor to the formula to
#' give each level its own intercept, as in `y ~ g + phi_smooth(x, by = g)`.
#'
#' Each level has its own smoothing parameter, so one level can be straight while another is wiggly.
#' The logs of these parameters are shrunk towards a common value by empirical Bayes, so levels with
#' few rows get nearly the same smoothness. [hyperparameters()] lists them all. If you give
#' `lambda`, all levels share it.
#'
#' # Varying coefficients
#' With a numeric variable as `by`, the curve is the coefficient of that variable. If the variable
#' is also a parametric term, the curve is the departure from its constant coefficient.
#'
#' # Random curves
#' With `random = TRUE`, `by` identifies subjects, and each subject's curve is a random departure
#' from the rest of the model. The height, the slope and the curvature of these departures each have
#' a variance, and the height and the slope are correlated. `summary()`,
#' [VarCorr()][basisreg-groups] and `ranef()` report the `height` at the mean of the input, the
#' slope, and `bend`, which is the coefficient of the smoothest curved component, scaled to a root
#' mean square of 1.
#'
#' A random curve is treated like any other random effect: see [basisreg-mixed]. Leave it out of a
#' prediction with `exclude` to get the curve of a typical subject. It cannot have `shape`, `max_df`
#' or `adaptive`.
#'
#' # Hierarchical models
#' The five models of Pedersen and others (2019) are written as follows.
#'
#' | Model | Terms |
#' |---|---|
#' | G: one common curve | `phi_smooth(x) + (1 \| g)` |
#' | GS: departures, equally smooth | `phi_smooth(x) + phi_smooth(x, by = g, random = TRUE)` |
#' | GI: departures, unequally smooth | `phi_smooth(x) + phi_smooth(x, by = g) + (1 \| g)` |
#' | S: separate curves, equally smooth | `phi_smooth(x, by = g, random = TRUE)` |
#' | I: separate curves, unequally smooth | `phi_smooth(x, by = g) + (1 \| g)` |
#' @references Pedersen, E. J., Miller, D. L., Simpson, G. L. and Ross, N. (2019). Hierarchical
#'   generalized additive models in ecology: an introduction with mgcv. *PeerJ* 7, e6876.
#' @seealso [term_effects()] for the difference between the curves of two levels.
#' @name basisreg-by
NULL
