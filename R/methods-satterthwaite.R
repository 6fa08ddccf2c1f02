#' Inference in mixed models
#'
#' This page describes tests, intervals and likelihoods for fits with random effects or
#' `correlation`. Here the random effects include [phi_random()] terms, random curves, curves `by`
#' the group of a random effect, and any latent series. `vignette("mixed-models")` has a worked
#' example, and `vignette("accuracy")` reports error rates.
#'
#' # Degrees of freedom
#' Tests and intervals use Satterthwaite's degrees of freedom, computed from the Hessian of the
#' marginal likelihood with respect to the variances, `rho` and any shape parameters. For Gaussian
#' errors they are those of lmerTest (Kuznetsova and others, 2017), and in a balanced design the
#' tests are exact. Several coefficients are tested jointly by the method of Fai and Cornelius
#' (1996). There are three refinements:
#'
#' * A variance that is estimated as 0 keeps a third of its uncertainty, whereas lmerTest treats it
#'   as known. With four groups, this lowers the size of a 5% test from over 7% to under 6%.
#' * The part of a group's standard error that comes from its own rows has the residual degrees of
#'   freedom.
#' * The test of a curve uses the degrees of freedom of its linear part. With serial correlation,
#'   its p value is averaged with that from a model with a straight line and stronger correlation,
#'   weighted by the marginal likelihoods of the two models.
#'
#' # Non-Gaussian families
#' The variances are REML estimates, so they are a little larger than those of `glmer()`. The other
#' coefficients maximise the likelihood with the random effects integrated out, and their standard
#' errors allow for their dependence on the variances. Random effects are reported at their
#' conditional modes.
#'
#' With one grouping factor and one effect for each group, the integral is computed by adaptive
#' quadrature, as in `glmer(nAGQ = 25)`, with as many nodes as are needed. Other models use
#' Laplace's approximation, as glmmTMB does, which underestimates the variances if each group has
#' only a few binary rows. Laplace's approximation is also used for quasi families, for links that
#' bound the linear predictor, and if the likelihood has no maximum.
#'
#' With `integrate = FALSE`, all coefficients are estimated at their joint mode, as in mgcv and
#' `glmer(nAGQ = 0)`. These estimates are biased if each group carries little information.
#'
#' # Likelihoods
#' `logLik()` integrates the random effects out. Its degrees of freedom count the variances, the
#' parametric coefficients and the effective degrees of freedom of the curves. `AIC()`, `BIC()` and
#' `lmtest::lrtest()` can therefore compare models that differ in their fixed or random effects. The
#' likelihood is evaluated at the REML variances, so it is a little lower than that of a maximum
#' likelihood fit. `logLik(REML = TRUE)` equals that of `lmer()`.
#'
#' # Intervals for variances
#' The interval for a standard deviation is that of Williams (1962), for a balanced design of the
#' same precision. Its lower limit can be 0. The interval for a correlation is a Wald interval on
#' Fisher's z scale, and runs from -1 to 1 if the estimate is on the boundary.
#' @references Fai, A. H.-T. and Cornelius, P. L. (1996). Approximate F-tests of multiple degree of
#'   freedom hypotheses in generalized least squares analyses of unbalanced split-plot experiments.
#'   *Journal of Statistical Computation and Simulation* 54, 363-378.
#'
#'   Kuznetsova, A., Brockhoff, P. B. and Christensen, R. H. B. (2017). lmerTest package: tests in
#'   linear mixed effects models. *Journal of Statistical Software* 82(13).
#'
#'   Williams, J. S. (1962). A confidence interval for variance components. *Biometrika* 49,
#'   278-281.
#' @seealso [basisreg-groups] for the estimates, and [predict.basisreg()] for population averages.
#' @examples
#' fit <- basisreg(yield ~ N + P + K + (1 | block), npk)
#' tidy(fit, effects = c("fixed", "ran_pars"), conf.int = TRUE)
#' AIC(fit, update(fit, . ~ . - P))
#' @name basisreg-mixed
NULL

# Satterthwaite's degrees of freedom, from a model's uncertainty: see fit-uncertainty.R. The
# `slopes` of some variances are their derivatives at a held sigma, with a column for each of its
# directions. They leave out what a level's own rows tell of its effect, which has the noise's
# degrees of freedom.

# The degrees of freedom of t quantiles, where only sigma is uncertain.
interval_df <- function(fit) {
  best <- fit$model$best[[1]]
  if (isTRUE(best$known)) Inf else fit$model$n - best$unpenalised
}

# A response's uncertainty, or `NULL` if it has no directions.
uncertainty <- function(model, r) {
  found <- model$uncertainty[[r]]
  if (length(found$scale) > 0) found
}

# The degrees of freedom of some variances. Below 1, a t distribution has no mean.
satterthwaite <- function(fit, r, variance, slopes) {
  found <- uncertainty(fit$model, r)
  if (is.null(found) || is.null(slopes)) {
    return(interval_df(fit))
  }
  relative <- slopes / c(variance + (variance == 0)) + rep(found$scale, each = length(variance))
  df <- 2 / (2 / (found$df %||% interval_df(fit)) + rowSums(relative^2))
  pmin(pmax(df, 1), interval_df(fit))
}

# Those of a curve's standard errors, with the variance of any `noise` about it.
curve_df <- function(fit, r, curve, noise = 0) {
  satterthwaite(fit, r, curve$se^2 + noise, curve$slopes)
}

# The slopes of the contrasts whose covariances with the whitened span are the rows of `white`.
contrast_slopes <- function(found, white) {
  slopes <- apply(found$slopes, 2, simplify = FALSE, function(slope) {
    rowSums(cpp_multiply(white, matrix(slope, ncol(white), ncol(white))) * white)
  })
  matrix(unlist(slopes), nrow(white), length(slopes))
}

# The slopes of what `variance(mixture)` gives, as a vector; `NULL` if a model has no uncertainty.
# Each is the difference between two posteriors, whose covariances differ by its derivative.
variance_slopes <- function(model, r, variance) {
  found <- uncertainty(model, r)
  if (is.null(found)) {
    return(NULL)
  }
  best <- c(model$best[[r]], weight = 1)
  best$sigma <- best$sigma * tie_inflation(model, r)
  columns <- span_columns(best, found$span)
  if (!is.null(best$sparse)) best$sparse$idle <- TRUE
  # This much of the span's own covariance leaves each a root.
  lift <- diag(1 + sqrt(max(colSums(found$slopes^2))), length(found$span))
  given <- function(slope) {
    if (length(lift) > 0) columns <- cpp_multiply(columns, cpp_cholesky_plus_identity(lift + slope))
    c(variance(list(replace(best, "root", list(columns)))))
  }
  base <- given(0)
  matrix(apply(found$slopes, 2, given), length(base), length(found$scale)) - base
}

# The curve that `evaluate(mixture)` gives, with the `slopes` of any standard errors.
sloped_curve <- function(model, r, mixture, evaluate) {
  curve <- evaluate(mixture)
  if (length(curve$se) > 0) curve$slopes <- variance_slopes(model, r, function(x) evaluate(x)$se^2)
  curve
}

# The denominator's degrees of freedom in an F test, from those of independent contrasts (Fai and
# Cornelius, 1996). They match the mean of the ratio, which it lacks from 2 down.
pooled_df <- function(df) if (min(df) <= 2) min(df) else 2 + 1 / mean(1 / (df - 2))

# Those of the test of a curve. They are those of the precision with which the data tell its line,
# or with no line its leading mode.
curve_test_df <- function(fit, r, t) {
  found <- uncertainty(fit$model, r)
  best <- fit$model$best[[r]]
  if (is.null(found) || has_trait(best$terms[[t]], "random")) {
    return(Inf)
  }
  own <- which(best$owner[best$primal] == t & !best$aliased[best$primal])
  own <- utils::head(own[order(best$penalty[best$primal[own]])], most_spanned)
  if (length(own) == 0 || !isTRUE(best$sigma > 0)) {
    return(Inf)
  }
  white <- recalled(best, "span", span_columns(best, found$span))[own, , drop = FALSE]
  scale <- sqrt(best$penalty[best$primal[own]])
  root <- covariance_root(best, own)
  if (any(scale == 0)) {
    variance <- rowSums(root[scale == 0, , drop = FALSE]^2)
    white <- white[scale == 0, , drop = FALSE]
  } else {
    modes <- mode_shares(cpp_outer_gram(scale * root))
    leading <- which.max(modes$e)
    variance <- modes$s[[leading]] * modes$e[[leading]]
    white <- cpp_multiply(modes$vectors[, leading], scale * white, TRUE)
  }
  pooled_df(satterthwaite(fit, r, variance, contrast_slopes(found, white)))
}
