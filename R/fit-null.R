# What a fit with a link is measured against: its likelihood, and the model of an intercept alone.

# The `deviance` of some rows under one `intercept`, and the `weight` and `score` of that.
null_sums <- function(rows, what) {
  family <- link_family(what$noise, rows$spread)
  at <- list(observed = rows$observed, weights = rows$weights %||% 1)
  at$eta <- rep_len(what$intercept + (rows$offset %||% 0), rows$n)
  at <- with_means(at, family)
  if (is.null(at)) {
    return(c(deviance = NA, weight = 1, score = 0))
  }
  at <- with_working(at, family)
  c(deviance = deviance_at(at, family), weight = sum(at$working), score = sum(at$score))
}

# Newton's method for one intercept ends when a step gains less than this share of the deviance, or
# after so many steps.
null_steps <- c(gain = 1e-10, most = 50)

# The `intercept` and the `deviance` of the null model of some rows.
null_model_of <- function(rows, noise) {
  intercept <- rows$intercept * (constant_predictor(noise) - max(rows$offset %||% 0))
  for (step in seq_len(null_steps[["most"]])) {
    sums <- null_sums(rows, list(noise = noise, intercept = intercept))
    move <- rows$intercept * sums[["score"]] / sums[["weight"]]
    deviance <- stepped_deviance(sums, rows)
    if (!isTRUE(sums[["deviance"]] - deviance > null_steps[["gain"]] * deviance)) break
    # From below, an exponential overshoots.
    longest <- predictor_size(intercept, noise)
    intercept <- intercept + if (move > longest) longest * (1 + log(move / longest)) else move
  }
  list(intercept = intercept, deviance = deviance)
}

# The deviance after one Newton step from some null_sums().
stepped_deviance <- function(sums, rows) {
  max(sums[["deviance"]] - rows$intercept * sums[["score"]]^2 / sums[["weight"]], 0)
}

# The `null_deviance` and any `log_likelihood` of a source in chunks. Their reading is the last, so
# it also gives what will be asked of the fit and of its `working` source.
chunk_totals <- function(source, working, state, control) {
  if (is_streamed(source)) {
    ask_seen(source, state, "expect")
    expect_working(working, state$terms, control, source$memory$expansion$pass)
  }
  noise <- with_shape(source$noise, state$shape)
  if (!is.null(source$rows) || is_joint(noise)) {
    return(NULL)
  }
  # With an offset, the sample's intercept is near enough for one Newton step.
  start <- constant_predictor(noise) * source$intercept
  if (!is.null(source$sample$offset)) start <- null_model_of(source$sample, noise)$intercept
  null <- list(noise = noise, intercept = start)
  source$expect(null_sums, `+`, null)
  totals <- list()
  if (!is.null(link_family(noise)[["dispersion"]])) {
    totals$log_likelihood <- at_fit(source, chunk_likelihood, `+`, noise)
  }
  c(totals, null_deviance = stepped_deviance(source$pass(null_sums, `+`, null), source))
}

chunk_likelihood <- function(rows, at, noise) {
  family <- link_family(noise)
  glm_likelihood(family, observed_at(rows, at, family), NA, rows$trials)
}

# Each row's part in the log likelihood.
log_densities <- function(family, at, dispersion) {
  density <- family$log_density(at$observed, at$mu, at$weights, dispersion)
  if (isFALSE(family$weighted)) at$weights * density else density
}

# The log likelihood of some rows, as `glm()` counts it where it can.
glm_likelihood <- function(family, at, deviance, trials) {
  if (is.null(family$aic)) {
    known <- !is.null(family$log_density) && !has_free_dispersion(family)
    return(if (known) sum(log_densities(family, at, family$dispersion)) else NA_real_)
  }
  ones <- rep(1, length(at$mu))
  aic <- suppressWarnings(
    family$aic(at$observed, trials %||% ones, at$mu, ones * at$weights, deviance)
  )
  # That has paid for a dispersion already.
  has_free_dispersion(family) - aic / 2
}

# Is a family's dispersion a parameter of its likelihood that its shape does not hold?
has_free_dispersion <- function(family) {
  is.null(family[["dispersion"]]) && !is.null(family$log_density) && is.null(family$step)
}

# The variance at which a fit's working problem stands for its likelihood; `NULL` with no link.
searched_variance <- function(fit) if (has_link(fit)) link_family(fit$noise)[["dispersion"]]

# Has a fit a family with a link?
has_link <- function(fit) !is.null(fit$noise[["link"]])
