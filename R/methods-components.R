# Standard errors and intervals of the variances and the correlations of random effects.

# A row for each standard deviation and correlation of a response, and for its noise, in the order
# of VarCorr(): `group`, `term`, `estimate`, `std.error`, `conf.low` and `conf.high`.
component_table <- function(fit, r, level) {
  components <- variance_components(fit, r)
  long <- as.data.frame(components)
  terms <- random_effect_terms(fit)
  errors <- do.call(rbind, Map(term_components, unname(terms), components, list(fit), r, level))
  if (attr(components, "useSc")) {
    df <- satterthwaite(fit, r, 1, t(0 * as.double(uncertainty(fit$model, r)$scale)))
    sigma <- attr(components, "sc")
    errors <- rbind(errors, sigma * c(1 / sqrt(2 * df), sqrt(chi_square_ratios(df, level))))
  }
  errors <- errors %||% matrix(0, 0, 3)
  term <- ifelse(
    is.na(long$var2), paste0("sd__", long$var1), paste0("cor__", long$var1, ".", long$var2)
  )
  data.frame(
    group = long$grp, term = replace(term, is.na(long$var1), "sd__Observation"),
    estimate = long$sdcor, std.error = errors[, 1], conf.low = errors[, 2], conf.high = errors[, 3]
  )
}

# The limits of a variance over its estimate, on some degrees of freedom.
chi_square_ratios <- function(df, level) {
  df / stats::qchisq(0.5 + c(1, -1) * level / 2, positive_df(df))
}

# The standard error and the limits of each parameter of a term, whose effects have a `covariance`.
term_components <- function(term, covariance, fit, r, level) {
  size <- nrow(covariance)
  pairs <- correlated_pairs(term)
  found <- fit$model$uncertainty[[r]]
  if (is.null(found$effects[[term$id]])) {
    return(matrix(NA_real_, size + nrow(pairs), 3))
  }
  best <- fit$model$best[[r]]
  map <- reported_effects(term)
  # The last column is for the error of sigma itself.
  slopes <- best$sigma^2 * (map %x% map) %*% found$effects[[term$id]]
  scale <- c(found$scale, sqrt(2 / (found$df %||% interval_df(fit))))
  slopes <- cbind(slopes, 0) + c(covariance) %o% scale
  slope <- function(a, b) slopes[a + size * (b - 1), ]
  # The search leaves a variance just above 0, which still tells how much the data would see of it.
  prior <- best$sigma^2 * c(map^2 %*% level_spreads(best, term)^2)
  posterior <- level_covariances(term, best)
  variances <- vapply(seq_len(size), function(a) {
    edf <- sum(1 - posterior[a, a, ] / prior[[a]])
    error <- sqrt(sum(slope(a, a)^2))
    variance_limits(covariance[a, a], error, prior[[a]], edf, length(term$levels), level)
  }, double(3))
  correlations <- vapply(seq_len(nrow(pairs)), function(k) {
    pair <- pairs[k, ]
    own <- diag(covariance)[pair]
    value <- attr(covariance, "correlation")[pair[[1]], pair[[2]]]
    moves <- slope(pair[[1]], pair[[2]]) / sqrt(prod(own)) -
      value * (slope(pair[[1]], pair[[1]]) / own[[1]] + slope(pair[[2]], pair[[2]]) / own[[2]]) / 2
    correlation_limits(value, sqrt(sum(moves^2)), level)
  }, double(3))
  t(matrix(c(variances, correlations), 3))
}

# The standard error and the limits of the root of a variance. With balanced levels, it is a mean
# square less the noise's share of that, and the mean square has a chi-squared interval (Williams,
# 1962). Otherwise, the mean square and its degrees of freedom are those that give the effects their
# `edf` at a `prior` variance, and the variance its `error`.
variance_limits <- function(variance, error, prior, edf, levels, level) {
  inside <- variance > 0 && error > 0
  df <- if (inside) min(max((edf * error / variance)^2 / 2, 1), levels) else levels - 1
  square <- max(error * sqrt(df / 2), if (!inside) prior * df / edf, 0, na.rm = TRUE)
  limits <- variance + square * (chi_square_ratios(df, level) - 1)
  c(if (inside) error / (2 * sqrt(variance)) else NA, sqrt(pmax(limits, 0)))
}

# The same for a correlation, on Fisher's scale. At a bound, the data are taken to rule out none.
correlation_limits <- function(value, error, level) {
  if (!isTRUE(1 - value^2 > sqrt(.Machine$double.eps) && error > 0)) {
    return(c(NA, -1, 1))
  }
  c(error, tanh(atanh(value) + c(-1, 1) * t_quantile(level, Inf) * error / (1 - value^2)))
}
