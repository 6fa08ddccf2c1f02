#' Test each term
#'
#' Each term is tested for having no effect, given all the others. [summary()], [anova()] and
#' [drop1()] show these tests. With no penalty they are the F tests of `drop1(lm(), ~ ., test =
#' "F")`. `vignette("accuracy")` gives their size and power.
#'
#' # Plain terms
#' `statistic` is the Wald F ratio of the term's coefficients, with the curves centred as in
#' [summary()] and the covariance of [vcov()]. So a term of one coefficient has the p value of its t
#' test. The same goes for a `phi_*()` term with `lambda = 0` and nothing chosen. A variable that is
#' also in an interaction is tested where the other variables are 0, or at their baseline.
#'
#' # Penalised terms
#' The test of a curve does not use the width, degree or lambda that was chosen for it, since those
#' were chosen for fitting well. The residuals of the other terms are smoothed by the term's own
#' kind of basis at a fixed width, with about 1, 2.5, 6 and 13 degrees of freedom for each curve and
#' input. Each smoother gives a variance-component score test, with a saddlepoint p value, and the
#' Cauchy rule combines them. The term as it was fitted joins in with a tiny weight, so that strong
#' detail finer than these can see still counts. Ridge terms and random effects are tested likewise.
#' A term of over 300 columns has one test, at the lambda that leaves each curve or level under one
#' degree of freedom beyond its line. For random effects of that many columns, the test compares the
#' sum of their squares with what noise alone would give, by Satterthwaite's approximation. Where
#' the levels are balanced, that is their F test. It is made at the fitted variances if the evidence
#' there is overwhelming.
#'
#' `statistic` is the F ratio of the test that gave the most evidence: the mean square that its
#' smoother explains, over that of the rest. It is about 1 for a term with no effect. It has no F
#' distribution, and `edf` is not its degrees of freedom.
#'
#' The line of a [phi_smooth()] is part of its test. To test for a departure from a line, add the
#' input as a plain term too. A `shape` is ignored.
#'
#' # Families
#' The same tests are made on the last weighted fit. Where the dispersion is known, F ratios have
#' infinite degrees of freedom below, so the tests are chi-squared ones. They reject too often if
#' the response is overdispersed, of which the fit warns.
#'
#' # Limits
#' The other terms keep their fitted settings. The tests of plain terms and curves allow for the
#' variances of random effects and for `rho`, as [basisreg-mixed] describes. The rest of the noise
#' model is taken as known. Under Student noise the tests of curves are conservative.
#'
#' @param fit (`basisreg`) A fit.
#' @param ... Must be empty.
#' @return A data frame with a row for each term, the plain ones first: `term`, its effective
#'   degrees of freedom `edf`, `statistic` and `p.value`. Several responses are stacked, and named
#'   in a column `response`.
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
