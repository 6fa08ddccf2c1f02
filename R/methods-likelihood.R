#' @rdname basisreg-methods
#' @export
logLik.basisreg <- function(object, REML = FALSE, ...) { # nolint: object_name_linter.
  check_dots(...)
  local_progress("Finding the likelihood")
  object <- with_memo(open_single(object, "logLik()"))
  n <- if (is_cox(object$noise)) {
    sum(weighted_rows(training_rows(object))$observed)
  } else {
    object$model$n
  }
  value <- if (!check_flag(REML)) {
    integrated_likelihood(object)
  } else if (has_link(object)) {
    -laplace_score(object)
  } else {
    -object$model$best[[1]]$reml
  }
  parts <- lapply(names(object$blueprints)[-1], part_model, fit = object)
  size <- sum(vapply(parts, function(model) sum(model$best[[1]]$edf, chosen_df(model, 1)), 0))
  scale <- !has_link(object) || has_free_dispersion(link_family(object$noise))
  # The intercept of a model of sigma stands for one of these.
  size <- size + scale + length(noise_shape(object)) - !is.null(object$blueprints$sigma)
  structure(
    value,
    nall = n, nobs = n - REML * object$model$best[[1]]$unpenalised,
    df = size + sum(term_df(object)), class = "logLik"
  )
}

# Which terms does a fit's likelihood integrate out?
is_integrated <- function(fit) {
  is_random(fit$blueprints$mean) & !vapply(fit$model$terms, `[[`, NA, "unpenalised")
}

# The degrees of freedom of the plain columns, and of each term. One that is integrated out has
# those of its variances, and of any columns that they leave free.
term_df <- function(fit) {
  best <- fit$model$best[[1]]
  random <- is_integrated(fit)
  free <- tabulate(best$owner[best$penalty == 0 & !best$aliased], length(random))
  c(best$edf[[1]], ifelse(random, free, best$edf[-1]) + chosen_df(fit$model, 1, random))
}

# The log likelihood, with any random effects integrated out at the fit's variances.
integrated_likelihood <- function(fit) {
  if (!any(is_integrated(fit))) {
    return(if (has_link(fit)) link_likelihood(fit) else noise_likelihood(fit))
  }
  best <- fit$model$best[[1]]
  random <- random_parts(fit)
  if (is.null(fit$noise)) {
    n <- fit$model$n
    variance <- (best$rss + random$squares) / n
    return((fit$model$log_weight - random$log_det - n * (1 + log(2 * pi * variance))) / 2)
  }
  given <- if (has_link(fit)) link_likelihood(fit) else noise_likelihood(fit)
  given - (random$squares / best$sigma^2 + random$log_det) / 2
}

# Of the terms that are integrated out: the `squares` of their penalty; and the `log_det` of their
# precision given all else, less that of their prior.
random_parts <- function(fit) {
  posterior <- fit$model$best[[1]]
  integrated <- is_integrated(fit)
  random <- c(FALSE, integrated)[posterior$owner + 1] & posterior$penalty > 0
  squares <- sum((posterior$penalty * posterior$coefficients^2)[random]) +
    site_squares(posterior, posterior$terms[integrated])
  dual <- posterior$dual
  for (term in Filter(function(term) term$infinite, posterior$terms[integrated])) {
    kernel <- weigh_kernel(term_kernel(term, dual$rows), dual$rows)
    squares <- squares +
      sum(dual$residual * cpp_multiply(kernel, dual$residual)) / posterior$lambda[[term$id]]
  }
  fixed <- which(!random & !posterior$aliased)
  many <- length(fixed) > most_spanned && !is.null(posterior$sparse) && is.null(fit$chunks)
  linked <- with_trait(posterior$terms, "areas") | with_trait(posterior$terms, "sited")
  if (any(many, !is.null(dual %||% posterior$field), linked)) {
    plain <- rep(TRUE, sum(posterior$owner == 0))
    alone <- solve_without(tested_source(fit), fit$model, 1, which(!integrated), plain)
    return(list(squares = squares, log_det = posterior_log_det(alone, fit$model)))
  }
  penalty <- posterior$penalty[fixed]
  spread <- if (length(fixed) > 0) 2 * sum(log(diag(span_factor(posterior, fixed)))) else 0
  log_det <- posterior_log_det(posterior, fit$model) + spread + sum(log(penalty[penalty > 0]))
  list(squares = squares, log_det = log_det)
}

# The log determinant of a posterior's precision less that of its prior, from its score.
posterior_log_det <- function(posterior, model) {
  df <- model$n - posterior$unpenalised
  minimum <- posterior$rss + prior_squares(posterior) * posterior$sigma^2
  variance <- if (isTRUE(posterior$known)) posterior$sigma^2 else minimum / df
  2 * posterior$reml + model$log_weight - minimum / variance - df * log(2 * pi * variance)
}

# The negative log marginal likelihood of a fit with a link, by Laplace's approximation.
laplace_score <- function(fit) {
  best <- fit$model$best[[1]]
  free <- best$unpenalised * log(2 * pi * fit$noise$dispersion)
  (prior_squares(best) + posterior_log_det(best, fit$model) - free) / 2 - link_likelihood(fit)
}

# The log likelihood of a fit with a link, given all its coefficients.
link_likelihood <- function(fit) {
  if (is_joint(fit$noise)) {
    return(-fit$noise$deviance / 2)
  }
  if (!is.null(fit$chunks)) {
    return(fit$noise$log_likelihood %||% NA_real_)
  }
  rows <- weighted_rows(training_rows(fit))
  family <- link_family(fit$noise, rows$spread)
  at <- rows$at
  # glm() takes a dispersion from the deviance, which random effects make too small.
  if (!is.null(rows$spread) || (has_free_dispersion(family) && any(is_integrated(fit)))) {
    return(sum(log_densities(family, at, fit$noise$dispersion)))
  }
  glm_likelihood(family, at, fit$noise$deviance, rows$trials)
}

# The same with no link.
noise_likelihood <- function(fit) {
  n <- fit$model$n
  if (is.null(fit$noise)) {
    return((fit$model$log_weight - n * (1 + log(2 * pi))) / 2 - n * log(stats::sigma(fit, "ml")))
  }
  frame <- frame_rows(fit$frame, used_rows(fit))
  rows <- response_rows(fit, frame)
  noise <- noise_at(fit, frame, 1)
  scale <- noise$sigma / sqrt(rows$weights %||% 1)
  linked <- list(n = n, serial = serial_links(fit$frame, fit$model$rho))
  standard <- weigh(raw_residuals(fit, rows, 1) / scale, linked)
  density <- noise_family(noise$family)$log_density(noise, standard)
  sum(density - log(scale)) - serial_log_det(linked$serial) / 2
}
