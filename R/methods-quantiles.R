# The distribution of a new observation, with the uncertainty of its curve.

# Quantiles of a new observation at each row. It gives a list with an element for each of `p`,
# shaped as the curve.
new_quantiles <- function(fit, curve, frame, weights, p, r = 1) {
  df <- interval_df(fit)
  if (is.null(curve$left_of_series)) curve <- with_variance(curve, series_variance(fit$model, r))
  if (has_link(fit)) {
    check_distribution(fit, "Prediction intervals and quantiles")
    if (has_classes(fit$noise)) {
      fail("family", "Classes have no prediction intervals or quantiles, only their chances.")
    }
    # An estimated dispersion widens them as it would for Gaussian noise. Uncertain variances widen
    # the predictor's normal distribution, to the central 95% of its t.
    p <- stats::pnorm(stats::qt(p, positive_df(df)))
    curve$se <- curve$se * (t_quantile(0.95, curve_df(fit, r, curve)) / t_quantile(0.95, df))
    found <- over_predictors(fit, curve, frame, weights, length(p), function(mixture) {
      vapply(p, mixture_quantile, mixture$centre, mixture)
    })
    return(lapply(seq_along(p), function(j) found[, j]))
  }
  noise <- noise_at(fit, frame, r)
  noise$sigma <- noise$sigma * sqrt(curve$left_of_noise %||% 1)
  family <- noise_family(noise$family)
  df <- positive_df(curve_df(fit, r, curve, noise$sigma^2 / weights))
  lapply(p, function(p) {
    own <- family$quantile(noise, p, df) * noise$sigma / sqrt(weights)
    curve$mean + sign(p - 0.5) * sqrt((t_quantile(abs(2 * p - 1), df) * curve$se)^2 + own^2)
  })
}

# The lower and upper limits of an interval.
interval_limits <- function(fit, curve, interval, level, frame = NULL, weights = 1, r = 1,
                            scale = "response") {
  if (inherits(fit, "localreg")) {
    return(local_limits(fit, curve, interval, level))
  }
  if (interval == "prediction") {
    return(new_quantiles(fit, curve, frame, weights, 0.5 + c(-1, 1) * level / 2, r))
  }
  half <- t_quantile(level, curve_df(fit, r, curve)) * curve$se
  limits_about(curve$mean, half, if (scale != "link" && has_link(fit)) link_family(fit$noise))
}

# The limits so far to either side of a linear predictor; with a `family`, as means.
limits_about <- function(eta, half, family = NULL) {
  limits <- list(eta - half, eta + half)
  if (is.null(family) || length(half) == 0) {
    return(limits)
  }
  limits <- lapply(limits, bounded_means, family = family, eta)
  list(do.call(pmin, limits), do.call(pmax, limits))
}

# The predictor's normal distribution is summed over even nodes, which reach the first number of
# standard errors. They are the second apart, or closer where the curve is less certain than the
# response is noisy, down to the third halving.
predictor_nodes <- c(reach = 4.8, apart = 1.2, halvings = 4)

# So many rows with the fewest nodes are mixed at a time, which takes a fraction of a second.
mixed_rows <- 4096

# Apply a function to the distribution of new responses under a link, mixed over their predictor.
over_predictors <- function(fit, curve, frame, weights, size, fun) {
  spreads <- row_spread(fit, frame)
  family <- link_family(fit$noise, spreads)
  family_at <- function(own, nodes) {
    if (is.null(spreads)) family else link_family(fit$noise, take_rows(spreads, rep(own, nodes)))
  }
  # A discrete distribution has none, even where glm() estimates one for the standard errors.
  dispersion <- if (is.null(family$step)) fit$noise$dispersion else 1
  out <- matrix(NaN, length(curve$mean), size)
  if (nrow(out) == 0) {
    return(out)
  }
  weights <- rep_len(if (family$weighted) weights else 1, nrow(out))
  mu <- family$linkinv(curve$mean)
  variance <- dispersion * family$variance(mu) / weights
  ratio <- (curve$se * family$mu.eta(curve$mean))^2 / pmax(variance, 0)
  if (is_unitless(fit$noise)) ratio <- ratio + curve$se^2
  halvings <- pmin(round(log2(1 + 2 * ratio) / 2), predictor_nodes[["halvings"]])
  valid <- which(is.finite(halvings) & variance > 0 & is.finite(variance) & family$allows(mu))
  blocks <- lapply(split(valid, as.integer(halvings[valid])), function(own) {
    split(own, as.integer(seq_along(own) * 2^halvings[own] / mixed_rows))
  })
  for (own in unlist(blocks, recursive = FALSE)) {
    tick()
    apart <- predictor_nodes[["apart"]] / 2^halvings[[own[[1]]]]
    z <- seq(-predictor_nodes[["reach"]], predictor_nodes[["reach"]], by = apart)
    chance <- stats::dnorm(z) / sum(stats::dnorm(z))
    means <- bounded_means(family, c(curve$mean[own] + outer(curve$se[own], z)), curve$mean[own])
    mixed <- family_at(own, length(z))
    usable <- is.finite(means) & mixed$variance(means) > 0
    means <- matrix(ifelse(usable, means, mu[own]), length(own))
    moments <- mixed$moments(c(means), weights[own], dispersion)
    centre <- c(matrix(moments$mean, length(own)) %*% chance)
    spread <- matrix(moments$variance + (moments$mean - centre)^2, length(own)) %*% chance
    out[own, ] <- fun(list(
      own = own, family = family, weights = weights[own], centre = centre, spread = sqrt(c(spread)),
      average = function(name, y, which = seq_along(own)) {
        values <- family_at(own[which], length(z))[[name]](
          rep(y, length(z)), c(means[which, ]), rep(weights[own][which], length(z)), dispersion
        )
        c(matrix(if (name == "log_density") exp(values) else values, length(y)) %*% chance)
      }
    ))
  }
  out
}

# One quantile of each row of a mixture.
mixture_quantile <- function(p, mixture) {
  if (is.na(p)) {
    return(NaN * mixture$centre)
  }
  (if (is.null(mixture$family$step)) continuous_quantile else discrete_quantile)(p, mixture)
}

# The same for a discrete response, by bisection within the bounds of Cantelli's inequality.
discrete_quantile <- function(p, mixture) {
  step <- rep_len(mixture$family$step(mixture$weights), length(mixture$centre))
  most <- if (mixture$family$scale == "logit") round(1 / step) else 1 / .Machine$double.eps
  reach <- function(odds) mixture$spread * sqrt(odds)
  upper <- pmin(ceiling((mixture$centre + reach(p / (1 - p))) / step), most)
  below <- pmax(ceiling((mixture$centre - reach((1 - p) / p)) / step) - 1, -1)
  while (length(open <- which(upper - below > 1)) > 0) {
    middle <- floor((upper[open] + below[open]) / 2)
    reached <- mixture$average("cdf", middle * step[open], open) >= p
    upper[open[reached]] <- middle[reached]
    below[open[!reached]] <- middle[!reached]
  }
  upper * step
}

# A quantile is sought within the first number of spreads of its first guess, which spans the range
# of a double. It is found when its normal score is within the second, or after the third of steps.
quantile_steps <- c(reach = 300, tolerance = 1e-7, most = 100)

# The same for a continuous one, by secants between its normal score and its family's own scale.
continuous_quantile <- function(p, mixture) {
  centre <- mixture$centre
  scale <- switch(mixture$family$scale,
    log = list(x = log(centre), from = exp, unit = sqrt(log1p((mixture$spread / centre)^2))),
    logit = list(
      x = stats::qlogis(centre), from = stats::plogis, unit = mixture$spread / centre / (1 - centre)
    ),
    list(x = centre, from = identity, unit = mixture$spread)
  )
  x <- scale$x + stats::qnorm(p) * scale$unit
  lower <- x - quantile_steps[["reach"]] * scale$unit
  upper <- x + quantile_steps[["reach"]] * scale$unit
  if (isTRUE(mixture$family$atom)) x[mixture$average("cdf", 0 * x) >= p] <- -Inf
  before <- x - scale$unit
  score <- NULL
  open <- which(is.finite(x))
  for (step in seq_len(quantile_steps[["most"]])) {
    if (length(open) == 0) break
    now <- x[open]
    miss <- stats::qnorm(pmin(mixture$average("cdf", scale$from(now), open), 1)) - stats::qnorm(p)
    high <- miss > 0 | (is.na(miss) & now > scale$x[open])
    upper[open[high]] <- now[high]
    lower[open[!high]] <- now[!high]
    wanted <- now - miss * (now - before[open]) / if (is.null(score)) 1 else miss - score
    inside <- (wanted > lower[open] & wanted < upper[open]) %in% TRUE
    going <- !(abs(miss) < quantile_steps[["tolerance"]]) %in% TRUE
    before[open] <- now
    x[open[going]] <- ifelse(inside, wanted, (lower[open] + upper[open]) / 2)[going]
    score <- miss[going]
    open <- open[going]
  }
  scale$from(x)
}

# The log density of new observations.
new_log_density <- function(fit, curve, frame, weights, y) {
  curve <- with_variance(curve, series_variance(fit$model, 1))
  if (has_link(fit)) {
    density <- function(mixture) mixture$average("log_density", y[mixture$own])
    return(log(c(over_predictors(fit, curve, frame, weights, 1, density))))
  }
  noise <- noise_at(fit, frame, 1)
  family <- noise_family(noise$family)
  sigma <- noise$sigma / sqrt(weights)
  df <- pmin(curve_df(fit, 1, curve, sigma^2), noise[["df"]] %||% Inf)
  if (is.null(noise[["skew"]])) {
    scale <- sqrt(curve$se^2 + sigma^2)
    return(stats::dt((y - curve$mean) / scale, df, log = TRUE) - log(scale))
  }
  # The curve's variance widens the noise as it would a normal one with the same central range.
  ends <- lapply(stats::pnorm(c(-1, 1)), family$quantile, noise = noise, df = Inf)
  scale <- sqrt(sigma^2 + (2 * curve$se / (ends[[2]] - ends[[1]]))^2)
  family$log_density(noise, (y - curve$mean) / scale) - log(scale)
}
