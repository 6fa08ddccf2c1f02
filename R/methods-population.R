# The population of groups: the variance of effects that are left out or unseen, the mean response
# over them, and new draws of them.

# The `variance` that the random terms of a `predictor` add at some rows, with its `slopes`: that of
# the terms at `places` in term_labels(), or with none that of the rows' new levels.
population_variance <- function(fit, r, rows, places = NULL, predictor = 0) {
  posterior <- fit$model$best[[r]]
  found <- uncertainty(fit$model, r)
  variance <- double(rows$n)
  slopes <- matrix(0, rows$n, length(found$scale))
  for (term in named_random_terms(fit)) {
    t <- term$id
    if (predictor_of(term) != predictor) next
    if (!is.null(places)) {
      rows$unseen <- set_for_term(
        rows$unseen, posterior$terms, t, rep((t + count_plain(fit)) %in% places, rows$n)
      )
    }
    new <- rows$unseen[[t]] > 0
    if (!any(new) || term$unpenalised) next
    variance <- variance + new * extra_prior(posterior, term, rows, NULL, FALSE, FALSE)
    if (is.null(found$effects[[t]])) next
    columns <- new * curve_columns(term, replace(rows, "unseen", list(NULL)))
    slopes <- slopes + contrast_slopes(list(slopes = found$effects[[t]]), columns)
  }
  list(variance = posterior$sigma^2 * variance, slopes = posterior$sigma^2 * slopes)
}

# The same for any hidden series, or for the `share` of it at each row.
series_variance <- function(model, r, share = NULL) {
  markov <- which(with_trait(model$terms, "markov"))
  square <- model$best[[r]]$sigma^2
  variance <- sum(square / model$lambda[markov, r])
  slopes <- square * Reduce(`+`, uncertainty(model, r)$effects[markov], 0)
  if (!is.null(share)) slopes <- share %o% rep_len(slopes, length(uncertainty(model, r)$scale))
  list(variance = (share %||% 1) * variance, slopes = slopes)
}

# A curve whose standard errors include such a variance.
with_variance <- function(curve, more) {
  curve$se <- sqrt(pmax(curve$se^2 + more$variance, 0))
  if (!is.null(curve$slopes)) curve$slopes <- curve$slopes + each_row(more$slopes, curve$slopes)
  curve
}

# Slopes that may hold for all rows, in the shape of others.
each_row <- function(slopes, like) {
  if (length(slopes) == length(like)) slopes else matrix(slopes, nrow(like), ncol(like), TRUE)
}

# A normal predictor is summed over nodes that are the first number of standard deviations apart, up
# to the second. That gives a logistic mean seven digits, for a standard deviation up to 5.
average_nodes <- c(apart = 0.25, reach = 6)

# The average over a normal predictor of a family's function, "linkinv" or "mu.eta". Under a power
# link it may have none, and three of Gauss and Hermite's nodes give it to the second order.
normal_average <- function(fit, name, eta, variance) {
  fun <- link_family(fit$noise)[[name]]
  if (fit$noise$link == "log") {
    return(fun(eta + variance / 2))
  }
  z <- seq(-average_nodes[["reach"]], average_nodes[["reach"]], by = average_nodes[["apart"]])
  chances <- stats::dnorm(z)
  if (!is_unitless(fit$noise)) {
    z <- sqrt(3) * -1:1
    chances <- c(1, 4, 1)
  }
  total <- 0
  for (k in seq_along(z)) total <- total + chances[[k]] * fun(eta + sqrt(variance) * z[[k]])
  total / sum(chances)
}

# That function at a curve, averaged over the effects of its `unseen` levels.
level_average <- function(fit, name, curve) {
  values <- link_family(fit$noise)[[name]](curve$mean)
  new <- which(curve$unseen > 0)
  if (length(new) > 0) values[new] <- normal_average(fit, name, curve$mean[new], curve$unseen[new])
  values
}

# The link of the mean response over some effects that a curve leaves out, whose variance is `more`.
# Its standard error allows for the error in that variance, with which the curve is `shifted()`.
marginal_curve <- function(fit, r, curve, more, shifted) {
  family <- link_family(fit$noise)
  at <- function(variance) family$linkfun(normal_average(fit, "linkinv", curve$mean, variance))
  eta <- at(more$variance)
  if (length(curve$se) > 0) {
    slope <- normal_average(fit, "mu.eta", curve$mean, more$variance) / family$mu.eta(eta)
    variance <- (slope * curve$se)^2
    found <- uncertainty(fit$model, r)
    if (!is.null(found)) {
      step <- predictor_step * (more$variance + (more$variance == 0))
      rate <- (at(more$variance + step) - eta) / step
      moves <- rate * (more$slopes + more$variance %o% found$scale)
      variance <- variance + rowSums(moves * (moves + 2 * slope * shifted(found$shifts)))
      curve$slopes <- slope^2 * curve$slopes
    }
    curve$se <- sqrt(pmax(variance, 0))
  }
  replace(curve, "mean", list(eta))
}

# A curve averaged over the random terms that are `excluded`, and over any hidden series.
average_curve <- function(fit, r, curve, rows, excluded) {
  more <- population_variance(fit, r, rows, excluded)
  series <- series_variance(fit$model, r, curve$left_of_series)
  if (!is.null(curve$left_of_series) && length(curve$se) > 0) {
    curve <- with_variance(curve, lapply(series, `-`))
  }
  more <- list(
    variance = more$variance + series$variance,
    slopes = more$slopes + each_row(series$slopes, more$slopes)
  )
  best <- without_terms(c(fit$model$best[[r]], weight = 1), fit$blueprints$mean, excluded)
  marginal_curve(fit, r, curve, more, function(shifts) {
    along <- function(shift) {
      evaluate_model(list(replace(best, "coefficients", list(shift))), rows)$mean
    }
    if (is.null(shifts)) 0 else matrix(apply(shifts, 2, along), rows$n)
  })
}

# New draws of the random terms at `places`, at the training rows: a column for each.
draw_groups <- function(fit, r, rows, places, count) {
  posterior <- fit$model$best[[r]]
  draws <- matrix(0, rows$n, count)
  for (term in posterior$terms[places - count_plain(fit)]) {
    tick(term$label)
    if (is_sited(term)) {
      own <- draw_sited(term, posterior, rows, normal_source(count), TRUE)
      draws <- draws + posterior$sigma * own
      next
    }
    if (term$infinite) {
      draws <- draws + draw_remainder(term, posterior, rows, count)
      next
    }
    size <- term_size(term)
    check_matrix_size(size, count, "Use a smaller {.arg nsim}.")
    effects <- matrix(
      stats::rnorm(size * count, 0, posterior$sigma * level_spreads(posterior, term)), size
    )
    if (has_trait(term, "markov")) effects <- correlate_noise(effects, series_links(term))
    draws <- draws +
      cpp_indexed_product(level_places(term, rows), curve_columns(term, rows), effects)
  }
  draws
}

# Molded rows that have no new levels in the terms that are `excluded`.
without_unseen <- function(rows, fit, excluded) {
  own <- excluded[excluded > count_plain(fit)] - count_plain(fit)
  if (!is.null(rows$unseen)) rows$unseen[own] <- list(NULL)
  rows
}
