#' Test each term
#'
#' Tests the hypothesis that a term has no effect, given all the other terms. [summary()], [anova()]
#' and [drop1()] report the same tests. In a model with no penalty, they are the F tests of
#' `drop1()` for [lm()]. `vignette("accuracy")` reports their size and power.
#'
#' The test of a [phi_smooth()] term includes its linear part, and ignores any `shape`. To test for
#' a departure from a straight line, add the input as a parametric term too.
#'
#' # Parametric terms
#' `statistic` is the Wald F statistic of the term's coefficients, with the curves centred as in
#' [summary.basisreg()]. A `phi_*()` term with `lambda = 0` and no chosen setting is tested in the
#' same way. A variable that is also in an interaction is tested with the other variables at 0 or at
#' their reference level.
#'
#' # Penalised terms
#' A test at the chosen smoothing parameter would reject too often, because that parameter was
#' chosen to fit the same data. Instead, the residuals of the other terms are smoothed with the
#' term's own kind of basis at four fixed levels of smoothness. Each smoother gives a variance
#' component score test, with a saddlepoint p value (Kuonen, 1999). These p values are combined by
#' the Cauchy rule (Liu and Xie, 2020). The fitted term is included with a very small weight, so
#' that strong fine detail is also detected. Ridge terms and random effects are tested in the same
#' way.
#'
#' A term with more than 300 columns gets a single score test. For random effects in a balanced
#' design, this is the usual F test.
#'
#' For a penalised term, `statistic` is the ratio of explained to residual mean squares for the
#' smoother that gave the strongest evidence. It is about 1 if the term has no effect. It does not
#' have an F distribution, and `edf` is not its degrees of freedom.
#'
#' # Assumptions
#' The other terms keep their fitted settings. Tests of parametric terms and curves allow for the
#' estimated variances of random effects and for `rho`, as [basisreg-mixed] describes, but treat the
#' rest of the noise model as known. With Student noise, the tests of curves are conservative.
#'
#' With a `family`, the tests use the final weighted least squares fit. They are chi-squared tests
#' if the dispersion is known, and then reject too often if the response is overdispersed.
#'
#' @param fit (`basisreg`) A fit.
#' @param ... Must be empty.
#' @return A data frame with a row for each term, the parametric terms first. Its columns are
#'   `term`, `edf` (the effective degrees of freedom), `statistic` and `p.value`. Several responses
#'   are stacked, with a column `response`.
#' @references Kuonen, D. (1999). Saddlepoint approximations for distributions of quadratic forms in
#'   normal variables. *Biometrika* 86, 929-935.
#'
#'   Liu, Y. and Xie, J. (2020). Cauchy combination test. *Journal of the American Statistical
#'   Association* 115, 393-402.
#' @examples
#' fit <- basisreg(log(Ozone) ~ phi_smooth(Temp) + phi_smooth(Wind) + factor(Month), airquality)
#' test_terms(fit)
#' @export
test_terms <- function(fit, ...) {
  check_dots(...)
  local_progress("Testing")
  stack_responses(list_responses(open_fit(fit), term_tests))
}

# The tests of one response's terms.
term_tests <- function(fit, r = 1, places = tested_places(fit),
                       factors = fitted_factors(fit, r, TRUE)) {
  best <- fit$model$best[[r]]
  owners <- column_terms(fit)
  plain <- count_plain(fit)
  tested <- intersect(
    with_copies(fit, places) - plain, which(!vapply(best$terms, is_plainly_tested, NA))
  )
  curves <- fit$model$tests[[r]]
  if (is.null(fit$chunks)) {
    curves <- test_curves(fit, r, tested_source(fit), tested, noise_inflation(fit))
  }
  found <- vapply(places, function(k) {
    own <- with_copies(fit, k)
    if ((k - plain) %in% tested) {
      return(c(sum(best$edf[own - plain + 1]), pooled_test(curves[own - plain])))
    }
    test_plain(fit, r, k, which(owners %in% own & !best$aliased), factors)
  }, double(3))
  dimnames(found) <- NULL
  list2DF(list(
    term = c("(Intercept)", term_labels(fit))[places + 1], edf = found[1, ],
    statistic = found[2, ], p.value = found[3, ]
  ))
}

# The test that none of some curves has an effect, from the test of each.
pooled_test <- function(tests) {
  found <- do.call(rbind, Filter(function(test) isTRUE(test[[2]] >= 0), as.list(tests)))
  if (is.null(found) || nrow(found) == 1) {
    return(c(found %||% untested))
  }
  c(found[which.min(found[, 2]), 1], cauchy_combination(found[, 2]))
}

# Past this many coefficients, solving the model without them costs less than their covariance. That
# cannot centre curves, so a term that takes their averages keeps to it up to the second number.
wald_columns <- c(usual = 300, centred = 3000)

# The degrees of freedom, F ratio and p value of a term with no penalty.
test_plain <- function(fit, r, k, own, factors) {
  best <- fit$model$best[[r]]
  centred <- length(moved_to(fit, k)) > 0
  # Without the term, a column that was collinear with it may take its place.
  simple <- length(own) <= wald_columns[[1 + centred]] && (centred || !any(best$aliased))
  if (!simple && is.null(fit$chunks)) {
    solved <- lapply(list(integer(), k), solve_dropped, fit, r)
    return(test_between(fit, r, solved[[1]], solved[[2]], wald_df(fit, r, factors, own)))
  }
  df <- length(own)
  tested <- df > 0 && df <= wald_columns[["centred"]]
  sigma <- best$sigma * tie_inflation(fit$model, r)
  ratio <- if (tested) wald_squares(factors, own, sigma) / df else NA
  c(df, ratio, f_chance(ratio, df, wald_df(fit, r, factors, own)))
}

# The denominator's degrees of freedom in the test of some coefficients. They are turned into
# independent contrasts, unless they are so many that it would matter little.
wald_df <- function(fit, r, factors, own) {
  if (is.null(factors$white) || length(own) == 0) {
    return(interval_df(fit))
  }
  white <- factors$white[own, , drop = FALSE]
  if (length(own) > wald_columns[["usual"]]) {
    return(pooled_df(contrast_df(fit, r, coefficient_errors(factors)[own]^2, white)))
  }
  root <- wald_root(factors, own)
  if (is.null(root)) {
    return(NaN)
  }
  turn <- La.svd(root, nv = 0)
  pooled_df(contrast_df(fit, r, turn$d^2, cpp_multiply(turn$u, white, TRUE)))
}

# The same for the unpenalised columns by which two posteriors of a fit's rows differ.
test_between <- function(fit, r, larger, smaller, left) {
  n <- fit$model$n
  df <- larger$unpenalised - smaller$unpenalised
  gain <- max(penalised_minimum(smaller, n) - penalised_minimum(larger, n), 0)
  sigma <- fit$model$best[[r]]$sigma * tie_inflation(fit$model, r)
  ratio <- if (df > 0) gain / sigma^2 / df else NA
  c(df, ratio, f_chance(ratio, df, left))
}

# The posterior of a fit without some of its terms, and with all other settings held.
solve_dropped <- function(k, fit, r = 1) {
  if (!is.null(fit$chunks)) {
    dropped <- column_terms(fit) %in% with_copies(fit, k)
    return(condition_posterior(fit$model$best[[r]], dropped, fit$model$n))
  }
  t <- with_copies(fit, k) - count_plain(fit)
  solve_without(tested_source(fit), fit$model, r, t[t > 0], fit$blueprints$mean$assign %in% k)
}

# The squared length of some unpenalised coefficients, in the metric of their covariance.
wald_squares <- function(factors, own, sigma) {
  root <- if (isTRUE(sigma > 0)) wald_root(factors, own)
  if (is.null(root)) NaN else whitened_squares(factors$mean[own] / sigma, root)
}

# A root of that covariance, over sigma^2; `NULL` if rounding leaves none.
wald_root <- function(factors, own) {
  root <- factors$plus[own, , drop = FALSE]
  sparse <- any(own %in% factors$map$row)
  if (!sparse && ncol(factors$minus) == 0) {
    return(root)
  }
  covariance <- cpp_outer_gram(root) - cpp_outer_gram(factors$minus[own, , drop = FALSE])
  if (sparse) {
    covariance <- covariance + cpp_outer_gram(t(sparse_whiten(factors$sparse, factors$map, own)))
  }
  size <- sqrt(diag(covariance))
  lower <- cpp_cholesky_plus_identity(covariance / outer(size, size) - diag(length(own)))
  if (!is.null(lower)) size * lower
}
