# Tail probabilities for the tests of penalised terms.

#' The chance that a weighted sum of independent chi-squared variables is positive
#'
#' This is the saddlepoint approximation, in Barndorff-Nielsen's form, as in Kuonen (1999).
#' @param weights (double) Of either sign.
#' @param df (double) The degrees of freedom of each.
#' @noRd
positive_chance <- function(weights, df) {
  weights <- weights[df > 0]
  df <- df[df > 0]
  if (!any(weights > 0) || !any(weights < 0)) {
    return(as.double(!any(weights < 0)))
  }
  slope <- function(z) sum(df * weights / (1 - 2 * z * weights))
  ends <- (1 - 1e-14) / (2 * range(weights))
  z <- stats::uniroot(slope, ends, tol = 1e-12 * min(abs(ends)))$root
  w <- sign(z) * sqrt(max(sum(df * log1p(-2 * z * weights)), 0))
  curvature <- 2 * sum(df * (weights / (1 - 2 * z * weights))^2)
  # At the mean the formula is 0 / 0, and the skewness gives its limit.
  bend <- if (abs(w) > 1e-3) {
    log(z * sqrt(curvature) / w) / w
  } else {
    8 * sum(df * weights^3) / curvature^1.5 / 6
  }
  stats::pnorm(w + bend, lower.tail = FALSE)
}

# A p value counts as at most this in a combination. One next to 1 would outweigh any evidence.
largest_p <- 0.99

#' One p value from several of any dependence, by the Cauchy rule of Liu and Xie (2020)
#' @param p (double) The p values.
#' @param weights (double) Positive, and chosen without them.
#' @noRd
cauchy_combination <- function(p, weights = 1) {
  if (length(p) == 1) {
    return(p)
  }
  weights <- rep_len(weights, length(p))
  scores <- stats::qcauchy(pmin(p, largest_p), lower.tail = FALSE)
  stats::pcauchy(sum((weights * scores)[weights > 0]) / sum(weights), lower.tail = FALSE)
}

#' The p value of an F ratio, or `NA` where a part has no degrees of freedom
#' @param ratio (double) The ratio.
#' @param df,left (double) Those of its numerator and its denominator.
#' @noRd
f_chance <- function(ratio, df, left) {
  stats::pf(ratio, ifelse(df > 0, df, NA), if (left > 0) left else NaN, lower.tail = FALSE)
}
