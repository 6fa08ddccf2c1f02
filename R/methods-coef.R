#' @rdname basisreg-methods
#' @export
coef.basisreg <- function(object, complete = TRUE, ..., centered = FALSE) {
  check_dots(...)
  check_flag(complete)
  check_flag(centered)
  bind_responses(open_fit(object), function(object, r) {
    best <- object$model$best[[r]]
    own <- own_means(best, if (centered) coefficient_centrings(object, best))
    values <- c(in_reported_units(best, move_averages(own$mean, own, length(best$owner))))
    names(values) <- coefficient_names(object$blueprints$mean, best$terms)
    if (complete) replace(values, best$aliased, NA) else values[!best$aliased]
  })
}

# The centre and scale of each column. Only those of `phi_linear()` are not 0 and 1.
column_units <- function(posterior) {
  center <- double(length(posterior$owner))
  scale <- center + 1
  for (term in posterior$terms) {
    units <- phi_units(term$basis)
    if (is.null(units)) next
    center[posterior$owner == term$id] <- units$center
    scale[posterior$owner == term$id] <- units$scale
  }
  list(center = center, scale = scale)
}

# Map coefficients of standardised columns to the inputs' units.
in_reported_units <- function(posterior, values) {
  units <- column_units(posterior)
  values <- map_curves(posterior, values / units$scale, identity)
  move_centres(posterior, values, units$center, -1)
}

# Add a multiple of each linear term's value at the `center` of its inputs to the constant of its
# predictor: an intercept, or with the other sign any cut points.
move_centres <- function(posterior, values, center, multiple) {
  terms <- posterior$terms
  for (t in unique(posterior$owner[center != 0])) {
    baseline <- identical(phi_survey(terms[[t]]$basis)[["constant"]], "baseline")
    predictor <- predictor_of(terms[[t]])
    parts <- vapply(terms, is_intercept_part, NA) & (baseline | term_predictors(terms) == predictor)
    into <- if (baseline || predictor > 0) which(posterior$owner %in% which(parts)) else 1
    moved <- multiple * (-1)^baseline * cpp_multiply(values, center * (posterior$owner == t), TRUE)
    values[into, ] <- values[into, ] + rep(c(moved), each = length(into))
  }
  values
}

# Multiply the rows of each curve by its term's `map`, where it has one.
map_curves <- function(posterior, values, form) {
  for (term in posterior$terms) {
    map <- phi_units(term$basis)$map
    own <- posterior$owner == term$id
    if (!is.null(map)) values[own, ] <- cpp_within_cells(form(map), values[own, , drop = FALSE])
  }
  values
}

# The columns that go with coefficients that have been mapped so.
unmix_columns <- function(posterior, x) {
  if (!any(with_trait(posterior$terms, "random"))) {
    return(x)
  }
  t(map_curves(posterior, t(x), function(map) t(solve(map, tol = 0))))
}

#' @rdname basisreg-methods
#' @export
vcov.basisreg <- function(object, complete = TRUE, ..., centered = FALSE) {
  check_dots(...)
  local_progress("Finding covariances")
  check_flag(complete)
  check_flag(centered)
  list_responses(open_fit(object), function(object, r) {
    best <- widened_posterior(object$model, r)
    variance <- coefficient_covariance(best, if (centered) coefficient_centrings(object, best))
    dimnames(variance) <- rep(list(coefficient_names(object$blueprints$mean, best$terms)), 2)
    if (complete) variance else variance[!best$aliased, !best$aliased, drop = FALSE]
  })
}

# The factors of a fit's reported coefficients, not joint. Under an uncertainty, they have their
# covariances with its whitened span as `white`.
fitted_factors <- function(fit, r, centered) {
  best <- widened_posterior(fit$model, r)
  found <- uncertainty(fit$model, r)
  own <- ncol(best$root) + seq_along(found$span)
  if (!is.null(found)) {
    columns <- recalled(best, "span", span_columns(fit$model$best[[r]], found$span))
    best$root <- cbind(best$root, columns)
  }
  factors <- coefficient_factors(best, if (centered) coefficient_centrings(fit, best), FALSE)
  if (!is.null(found)) {
    factors$white <- factors$plus[, own, drop = FALSE]
    factors$plus <- factors$plus[, !seq_len(ncol(factors$plus)) %in% own, drop = FALSE]
  }
  factors
}

# The degrees of freedom of some contrasts, from their `variance` over sigma^2 and their `white`
# rows.
contrast_df <- function(fit, r, variance, white) {
  slopes <- if (!is.null(white)) contrast_slopes(uncertainty(fit$model, r), white)
  satterthwaite(fit, r, variance, slopes)
}

# Estimates, standard errors, t values, p values and degrees of freedom of all coefficients. A
# penalised coefficient has no p value: it is shrunk towards zero, and means little by itself.
coefficient_table <- function(fit, r, centered = FALSE,
                              factors = fitted_factors(fit, r, centered)) {
  best <- fit$model$best[[r]]
  estimate <- replace(factors$mean, best$aliased, NA)
  error <- replace(coefficient_errors(factors), best$aliased, NA)
  df <- rep_len(contrast_df(fit, r, error^2, factors$white), length(error))
  error <- best$sigma * tie_inflation(fit$model, r) * error
  t <- ifelse(estimate == 0, 0, estimate / error)
  tested <- replace(t, best$penalty > 0, NA)
  table <- cbind(estimate, error, t, 2 * stats::pt(-abs(tested), positive_df(df)), df)
  dimnames(table) <- list(
    coefficient_names(fit$blueprints$mean, fit$model$terms),
    c("Estimate", "Std. Error", sprintf(c("%s value", "Pr(>|%s|)"), statistic_letter(fit)), "df")
  )
  table
}

# The name of an estimate over its standard error.
statistic_letter <- function(fit) if (is.finite(interval_df(fit)) || has_own_df(fit)) "t" else "z"

# Has each contrast of a fit its own degrees of freedom?
has_own_df <- function(fit) any(lengths(fit$model$uncertainty) > 1)

# The t quantile for a two-sided interval.
t_quantile <- function(level, df) stats::qt((1 + level) / 2, positive_df(df))

#' @rdname basisreg-methods
#' @export
confint.basisreg <- function(object, parm, level = 0.95, ..., centered = TRUE) {
  check_dots(...)
  local_progress("Finding intervals")
  check_flag(centered)
  check_level(level)
  rows <- if (!missing(parm)) parm
  list_responses(open_fit(object), function(object, r) {
    table <- coefficient_table(object, r, centered)
    table <- explain_errors(
      table[rows %||% seq_len(nrow(table)), , drop = FALSE], "argument",
      "{.arg parm} is not among the coefficients."
    )
    limits <- coefficient_limits(object, table, level)
    percent <- format(50 + c(-50, 50) * level, trim = TRUE, scientific = FALSE, digits = 3)
    dimnames(limits) <- list(rownames(table), paste(percent, "%"))
    limits
  })
}

# The limits of the rows of a table of coefficients: by the profile likelihood where glm() has one.
coefficient_limits <- function(fit, table, level) {
  profile_limits(fit, rownames(table), level) %||%
    (table[, 1] + (table[, 2] * t_quantile(level, table[, "df"])) %o% c(-1, 1))
}
