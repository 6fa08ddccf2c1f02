#' How smoothness is chosen
#'
#' [basisreg()] estimates the coefficients by penalised least squares. It minimises
#' \deqn{\sum_i w_i (y_i - \mathrm{offset}_i - \phi(x_i)'\beta)^2 + \sum_t \lambda_t |\beta_t|^2,}
#' where \eqn{t} runs over the `phi_*()` terms. The smoothing parameter lambda is not divided by the
#' number of rows or scaled by the response. Some terms also have a *width*, which is the length
#' scale of their basis functions. Several responses share their basis and its widths, and each
#' response has its own lambdas.
#'
#' # Criteria
#' The argument `select` names the criterion that chooses the widths and lambdas.
#'
#' * `"reml"`, the default, maximises the marginal likelihood, with a flat prior on the unpenalised
#'   coefficients. It cannot compare bases when `lambda = 0`, so a width or a degree is then chosen
#'   by `"loo"`.
#' * `"loo"`, `"gcv"` and `"kfold"` are exact leave-one-out, generalised and k-fold
#'   cross-validation, with the basis held fixed. Their choices vary more from sample to sample than
#'   those of `"reml"`. Rows are assigned to folds in the order of their inputs, without random
#'   numbers. With more than 20,000 rows, GCV chooses the widths for all three.
#' * `"bayes"` averages the fit over width and lambda, weighted by the marginal likelihood, with a
#'   prior that is flat in their logs. The formula must have one `phi_*()` term, with at most one
#'   width to choose. Fitted values, predictions, draws and plots use the average, while `coef()`,
#'   `vcov()`, `sigma()`, `hatvalues()` and `criteria()` describe the best single model.
#'
#' # The search
#' Newton's method optimises all widths and lambdas together. The fit warns if it does not converge.
#' [criteria()] reports the unmodified scores, but the search modifies them to avoid known failures:
#'
#' * Narrow widths are penalised. If the bulk of an input spans `c` widths, the penalty is
#'   `0.6 * (1 + c^2)^0.25` units of log likelihood.
#' * Very large coefficients make a curve swing just outside the data. While the width of a grid of
#'   basis functions is being chosen, the prior standard deviation of its coefficients therefore has
#'   a half-Cauchy prior on the scale of the response.
#' * GCV is unreliable for fits that nearly interpolate, so it penalises a fit that leaves less than
#'   a quarter of the degrees of freedom to the residuals, unless all terms are [phi_linear()].
#' * The search allows for overdispersion, serial correlation and duplicated rows, as
#'   [basisreg-noise] describes.
#'
#' To avoid missing fine structure, the search also tries the narrower widths that a periodogram of
#' the residuals suggests. It warns if the residuals keep a clear cycle that no width can fit.
#'
#' # Standard errors and intervals
#' Intervals come from the Bayesian posterior covariance of the coefficients. They use t quantiles,
#' whose degrees of freedom are the number of rows minus the number of unpenalised coefficients.
#' Models with random effects or `correlation` use Satterthwaite's degrees of freedom instead: see
#' [basisreg-mixed].
#'
#' Standard errors, intervals and `vcov()` allow for the uncertainty of a chosen lambda or width.
#' For one term at a time, the squared error of the fit is averaged over the settings that the
#' marginal likelihood supports. A curve that was shrunk to a straight line therefore still has a
#' band that allows some curvature. `vignette("accuracy")` reports the coverage.
#'
#' Three kinds of chosen setting are treated as known: discrete settings such as a degree or a
#' kernel, the width of a term with more than 50 columns, and the lambda of [phi_linear()].
#' @references Craven, P. and Wahba, G. (1979). Smoothing noisy data with spline functions.
#'   *Numerische Mathematik* 31, 377-403.
#'
#'   Wood, S. N. (2017). *Generalized Additive Models: An Introduction with R*, second edition.
#'   Chapman and Hall/CRC.
#' @seealso [hyperparameters()] lists the chosen settings, and [score_grid()] scores a grid of them.
#' @name basisreg-smoothing
NULL
