#' @rdname basisreg-methods
#' @export
coef.basisreg <- function(object, complete = TRUE, ...) {
  check_dots(...)
  check_flag(complete)
  object <- open_fit(object)
  bind_responses(object, function(r) {
    best <- object$model$best[[r]]
    values <- c(in_reported_units(best, as.matrix(best$coefficients)))
    names(values) <- coefficient_names(object$blueprints$mean, best$terms)
    if (complete) replace(values, best$aliased, NA) else values[!best$aliased]
  })
}

#' The centre and scale of each column. Only those of `phi_linear()` are not 0 and 1.
#' @param posterior (list) A posterior.
#' @noRd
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

#' Map coefficients of standardised columns to the inputs' units
#' @param posterior (list) A posterior.
#' @param values (double matrix) One row per coefficient.
#' @noRd
in_reported_units <- function(posterior, values) {
  units <- column_units(posterior)
  values <- map_curves(posterior, values / units$scale, identity)
  if (any(units$center != 0)) {
    values[1, ] <- values[1, ] - c(cpp_multiply(values, units$center, TRUE))
  }
  values
}

#' Multiply the rows of each curve by its term's `map`, where it has one
#' @inheritParams in_reported_units
#' @param form (function) Takes that map, and gives the matrix to multiply by.
#' @noRd
map_curves <- function(posterior, values, form) {
  for (term in posterior$terms) {
    map <- phi_units(term$basis)$map
    own <- posterior$owner == term$id
    if (!is.null(map)) values[own, ] <- cpp_within_cells(form(map), values[own, , drop = FALSE])
  }
  values
}

#' The columns that go with coefficients that have been mapped so
#' @param posterior (list) A posterior.
#' @param x (double matrix) One column per coefficient.
#' @noRd
unmix_columns <- function(posterior, x) {
  if (!any(with_trait(posterior$terms, "random"))) {
    return(x)
  }
  t(map_curves(posterior, t(x), function(map) t(solve(map, tol = 0))))
}

#' The posterior covariance of the reported coefficients
#' @param posterior (list) A posterior.
#' @param joint (flag) The whole matrix, or its diagonal?
#' @noRd
coefficient_variance <- function(posterior, joint) {
  size <- length(posterior$owner)
  if (joint) {
    check_matrix_size(size, size, "{.fn confint} and {.fn summary} give the standard errors.")
  }
  if (joint) posterior <- dense_posterior(posterior)
  prior <- double(size)
  cross <- NULL
  for (t in which(posterior$dual$terms %||% FALSE)) {
    rows <- posterior$dual$rows
    own <- posterior$owner == t
    cross <- cross %||% matrix(0, size, rows$n)
    cross[own, ] <- t(weigh(term_columns(posterior$terms[[t]], rows), rows)) / posterior$lambda[[t]]
    prior[own] <- 1 / posterior$lambda[[t]]
  }
  report <- function(values) in_reported_units(posterior, values * posterior$sigma)
  factors <- if (is.null(cross)) {
    list(plus = posterior$root, minus = matrix(0, size, 0))
  } else {
    design <- matrix(0, size, length(posterior$primal))
    design[cbind(posterior$primal, seq_along(posterior$primal))] <- 1
    posterior_factors(posterior, design, cross)
  }
  factors <- lapply(factors, report)
  if (joint) {
    extra <- if (is.null(cross)) 0 else report(t(report(diag(prior, size))))
    variance <- cpp_outer_gram(factors$plus) + (extra - cpp_outer_gram(factors$minus))
    variance[posterior$aliased, ] <- variance[, posterior$aliased] <- NA
    return(variance)
  }
  units <- column_units(posterior)
  block <- posterior$block
  if (!is.null(block)) {
    own <- matrix(0, size, ncol(block$root))
    own[block$index[block$index > 0], ] <- block$root[block$index > 0, ]
    prior <- rowSums(map_curves(posterior, own, identity)^2)
  } else if (!is.null(cross)) {
    prior <- c(map_curves(posterior, as.matrix(prior), function(map) map^2))
  }
  extra <- prior * (posterior$sigma / units$scale)^2
  if (size > 0) extra[[1]] <- extra[[1]] + sum(extra * units$center^2)
  replace(
    rowSums(factors$plus^2) + pmax(extra - rowSums(factors$minus^2), 0), posterior$aliased, NA
  )
}

#' @rdname basisreg-methods
#' @export
vcov.basisreg <- function(object, complete = TRUE, ...) {
  check_dots(...)
  check_flag(complete)
  object <- open_fit(object)
  list_responses(object, function(r) {
    best <- widened_posterior(object$model, r)
    variance <- coefficient_variance(best, TRUE)
    dimnames(variance) <- rep(list(coefficient_names(object$blueprints$mean, best$terms)), 2)
    if (complete) variance else variance[!best$aliased, !best$aliased, drop = FALSE]
  })
}

#' Estimates, standard errors, t values and p values of all coefficients
#' @param fit (`basisreg`) A fit.
#' @param r (number) The response.
#' @noRd
coefficient_table <- function(fit, r) {
  estimate <- as.matrix(stats::coef(fit))[, r]
  error <- sqrt(coefficient_variance(widened_posterior(fit$model, r), FALSE))
  t <- ifelse(estimate == 0, 0, estimate / error)
  table <- cbind(
    estimate, error, t, 2 * stats::pt(-abs(t), if (interval_df(fit) > 0) interval_df(fit) else NaN)
  )
  dimnames(table) <- list(
    coefficient_names(fit$blueprints$mean, fit$model$terms),
    c("Estimate", "Std. Error", "t value", "Pr(>|t|)")
  )
  table
}

#' The t quantile for a two-sided interval
#' @param level (number) The coverage.
#' @param df (number) The degrees of freedom.
#' @noRd
t_quantile <- function(level, df) if (df > 0) stats::qt((1 + level) / 2, df) else NaN

#' @rdname basisreg-methods
#' @export
confint.basisreg <- function(object, parm, level = 0.95, ...) {
  check_dots(...)
  check_level(level)
  rows <- if (missing(parm)) TRUE else parm
  object <- open_fit(object)
  list_responses(object, function(r) {
    table <- coefficient_table(object, r)
    table <- explain_errors(
      table[rows, , drop = FALSE], "argument", "{.arg parm} is not among the coefficients."
    )
    limits <- table[, 1] + table[, 2] %o% (c(-1, 1) * t_quantile(level, interval_df(object)))
    percent <- format(50 + c(-50, 50) * level, trim = TRUE, scientific = FALSE, digits = 3)
    dimnames(limits) <- list(rownames(table), paste(percent, "%"))
    limits
  })
}
