#' Binary, count, positive and proportion responses
#'
#' With a `family`, [basisreg()] minimises the deviance plus the penalty. A model with no `phi_*()`
#' term gives the results of [glm()] or `MASS::glm.nb()`, except that [predict()][predict.basisreg]
#' uses the scale of the response by default. `vignette("families")` has examples, and
#' [basisreg-responses] covers classes, survival times and extra zeros.
#'
#' # Families
#' Any family of [glm()] can be used, with any link. A binomial response can be a logical vector, a
#' factor or text with two levels, `cbind(successes, failures)`, or proportions with the numbers of
#' trials as `weights`. Three further families estimate a shape parameter:
#'
#' | `family` | Variance | Link | Estimated |
#' |---|---|---|---|
#' | `"negbin"` | `mu + mu^2 / theta` | log | `theta` |
#' | `"tweedie"` | `dispersion * mu^power` | log | `power`, from 1.01 to 1.99, and `dispersion` |
#' | `"beta"` | `mu (1 - mu) / (1 + precision)` | logit | `precision` |
#'
#' For a binomial response that is not binary, `weights` are the numbers of trials. In a family with
#' a dispersion parameter, they divide the dispersion. Otherwise they are frequencies.
#'
#' Several responses in `cbind()` share their knots and widths, and each has its own lambdas, shape
#' and dispersion. A family cannot be combined with `noise` or `skew`.
#'
#' # Estimation
#' The criterion `"reml"` is Laplace's approximation to the marginal likelihood (Wood, 2011), and it
#' also estimates the shape parameter. The cross-validation criteria use a quadratic approximation
#' to the deviance around the fit.
#'
#' Intervals treat the shape parameter as known. An unknown dispersion is estimated by Pearson's
#' statistic, or by marginal likelihood in a model with random effects, and intervals then use t
#' quantiles.
#'
#' If some rows can be fitted exactly, as happens under separation, the fit stops with finite
#' predictions and a warning. The same happens if the fit reaches the boundary of a link such as
#' `binomial("log")`.
#' @references Wood, S. N. (2011). Fast stable restricted maximum likelihood and marginal likelihood
#'   estimation of semiparametric generalized linear models. *Journal of the Royal Statistical
#'   Society B* 73, 3-36.
#' @seealso [basisreg-variance] for a dispersion that varies, and [basisreg-mixed] for random
#'   effects.
#' @name basisreg-families
NULL
