#' Non-constant variance, heavy tails and skewness
#'
#' The arguments `sigma`, `noise` and `skew` of [basisreg()] describe errors that are not normal
#' with a constant variance. `vignette("noise")` has examples, and `vignette("families")` shows a
#' centile chart.
#'
#' # A model for the noise scale
#' `sigma` is a formula for the log of the noise scale. It can have `phi_*()` terms, whose settings
#' are chosen by marginal likelihood.
#'
#' # Heavy tails
#' With `noise = "student"`, the errors have a t distribution with scale sigma, so that outliers of
#' any size have little influence. The degrees of freedom are estimated, between 1 and 1,000. The
#' fit warns if its intervals miss too many rows, as they can when many responses are exactly 0.
#'
#' # Skewness
#' With `noise = "skewed"`, the errors have the sinh-arcsinh distribution of Jones and Pewsey
#' (2009). An error is `sigma * (sinh((asinh(z) + skew) / tail) - sinh(skew / tail))` for a standard
#' normal `z`, so the model formula describes the median of the response.
#'
#' The skewness follows the formula `skew`, and is kept between -3 and 3. The parameter `tail` is
#' one number between 0.2 and 5, and values below 1 give heavy tails. The root mean square of the
#' skewness and the log of `tail` have standard normal priors, which matter only in small samples.
#'
#' # Estimation
#' These models are fitted by iterative reweighting, with a warning if the weights do not converge.
#' Residuals are corrected for their leverage, which stops sigma from collapsing to zero.
#' `deviance()`, `criteria()`, `hatvalues()` and lambda refer to the final weighted fit, whose
#' weights are `weights(fit, "working")`. Intervals treat the noise model as known, except that
#' those for a median make an approximate allowance for the other parameters of the skewed
#' distribution.
#'
#' # The dispersion of a family
#' With a `family`, `sigma` models the log of the square root of the dispersion, of `1 / theta` or
#' of `1 / precision`, so a larger sigma always means more spread. It can be used with `"negbin"`,
#' `"beta"`, `"tweedie"`, `Gamma`, `inverse.gaussian` and `gaussian`, but not together with `zero`.
#'
#' The mean and the dispersion are then fitted jointly, and the settings of both are chosen by
#' marginal likelihood. The unpenalised coefficients of `sigma` are REML estimates. A negative
#' binomial, beta or Tweedie model with no `phi_*()` term is fitted by maximum likelihood instead.
#' @references Jones, M. C. and Pewsey, A. (2009). Sinh-arcsinh distributions. *Biometrika* 96,
#'   761-780.
#' @name basisreg-variance
NULL
