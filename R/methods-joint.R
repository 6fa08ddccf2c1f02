# What the methods need of a fit whose family is joint: see design-joint.R.

# The numbers of a fit's predictors, from 0.
fit_predictors <- function(fit) 0:max(term_predictors(fit$model$terms), 0)

# A function of each of those, as the columns of a matrix.
by_predictor <- function(fit, fun) do.call(cbind, lapply(fit_predictors(fit), fun))

joint_predictors <- function(fit, rows, excluded = NULL) {
  by_predictor(fit, function(k) predict_curve(fit, rows, 1, FALSE, excluded, k)$mean)
}

# The places in term_labels() of the terms of further predictors.
further_places <- function(fit) count_plain(fit) + which(term_predictors(fit$model$terms) > 0)

# As link_at(). It also has all the `predictors` and their working `residuals`, and for the rows of
# positive weight their `expansion`.
joint_link_at <- function(fit, rows) {
  eta <- joint_predictors(fit, rows)
  weights <- rep_len(rows$weights %||% 1, rows$n)
  used <- weights > 0
  found <- expand_rows(weighted_rows(rows), fit$noise, eta[used, , drop = FALSE])
  own <- function(name) {
    out <- 0 * eta
    out[used, ] <- by_predictor(fit, function(k) own_scores(found, k)[[name]]) / weights[used]
    out
  }
  scores <- own("score")
  information <- own("weight")
  at <- list(
    observed = rows$observed, weights = weights, eta = eta[, 1], predictors = eta, scores = scores,
    information = information, residuals = scores / (information + !used),
    loss = replace(0 * weights, used, found$loss)
  )
  mu <- link_family(fit$noise)$linkinv(at$eta)
  c(at, list(mu = mu, working = information[, 1], residual = at$residuals[, 1]))
}

# What a family predicts at a matrix of predictors, as a matrix.
joint_outcome <- function(noise, eta, trials) {
  family <- link_family(noise, further_columns(eta))
  mu <- family$linkinv(eta[, 1])
  cbind(if (is.null(family$outcome)) family$moments(mu, trials, 1)$mean else family$outcome(mu))
}

# Several predictors that vary are averaged over so many even points, with their mirror images.
average_points <- 256

# A function of a matrix of predictors, averaged over normal ones with some `variances`.
joint_average <- function(fun, eta, variances) {
  varying <- which(colSums(variances) > 0)
  if (length(varying) == 0) {
    return(fun(eta))
  }
  z <- cbind(seq(-average_nodes[["reach"]], average_nodes[["reach"]], average_nodes[["apart"]]))
  chances <- stats::dnorm(z)
  if (length(varying) > 1) {
    z <- even_normals(average_points, length(varying))
    z <- rbind(z, -z) %*% solve(chol(crossprod(z) / nrow(z)))
    chances <- rep(1, nrow(z))
  }
  total <- 0
  for (j in seq_along(chances)) {
    moved <- eta
    moved[, varying] <- eta[, varying] + sqrt(variances[, varying]) * rep(z[j, ], each = nrow(eta))
    total <- total + chances[[j]] * fun(moved)
  }
  total / sum(chances)
}

# That average of what a family predicts.
average_outcome <- function(noise, eta, variances, trials) {
  joint_average(function(eta) joint_outcome(noise, eta, trials), eta, variances)
}

# The variance of each predictor that is due to unseen levels, and if `marginal` to the `excluded`
# terms and any hidden series.
joint_variances <- function(fit, rows, excluded, marginal) {
  by_predictor(fit, function(k) {
    left <- if (marginal) population_variance(fit, 1, rows, excluded, k)$variance else 0
    series <- (marginal && k == 0) * series_variance(fit$model, 1, rows$carry$left)$variance
    population_variance(fit, 1, rows, NULL, k)$variance + left + series
  })
}

# What a fit predicts at some rows: the `mean`, with a column for each class, and with `sloped` its
# `slopes` in each predictor. It is averaged over unseen levels, and if `marginal` over the
# excluded.
joint_means <- function(fit, rows, excluded = NULL, sloped = FALSE, marginal = FALSE, trials = 1) {
  eta <- joint_predictors(fit, rows, excluded)
  variances <- joint_variances(fit, without_unseen(rows, fit, excluded), excluded, marginal)
  at <- function(eta) average_outcome(fit$noise, eta, variances, trials)
  slopes <- lapply(if (sloped) seq_len(ncol(eta)), function(k) {
    step <- 0 * eta
    step[, k] <- predictor_step * if (k == 1) predictor_size(eta[, 1], fit$noise) else 1
    (at(eta + step) - at(eta - step)) / (2 * step[, k])
  })
  list(mean = at(eta), slopes = slopes)
}

# The standard errors of sums of the predictors, whose `multiples` are a matrix for each of them.
joint_errors <- function(fit, rows, multiples, excluded = NULL,
                         best = widened_posterior(fit$model, 1)) {
  owners <- c(0, term_predictors(best$terms)) + 1
  best$included <- setdiff(seq_along(best$terms), excluded - count_plain(fit))
  best$omitted <- fit$blueprints$mean$assign %in% excluded
  rows$place <- seq_len(rows$n)
  do.call(rbind, map_blocks(rows, 4 * feature_count(best), function(block) {
    features <- carried_features(fit, best, block, TRUE)
    priors <- if (any(features$prior > 0)) {
      by_predictor(fit, function(k) {
        own <- intersect(best$included, which(owners[-1] == k + 1))
        rep_len(carried_features(fit, best, block, TRUE, own)$prior, block$n)
      })
    }
    do.call(cbind, lapply(seq_len(ncol(multiples[[1]])), function(j) {
      by <- do.call(cbind, lapply(multiples, `[`, block$place, j))
      scaled <- function(x, terms) x * by[, owners[terms + 1], drop = FALSE]
      features$design <- scaled(features$design, best$owner[features$shared %||% TRUE])
      if (!is.null(features$local)) features$local <- scaled(features$local, features$owner)
      if (!is.null(priors)) features$prior <- rowSums(by^2 * priors)
      sqrt(posterior_variance(best, features))
    }))
  }))
}

# The `mean` that a fit predicts, and at any `level` its `se` and `limits`, by the delta method on
# the family's own scale. They are matrices for classes, and otherwise vectors.
joint_curve <- function(fit, rows, excluded = NULL, level = NULL, ...) {
  classes <- has_classes(fit$noise)
  shaped <- function(x) if (classes) `colnames<-`(x, fit$noise$levels) else x[, 1]
  if (is.null(rows)) {
    none <- shaped(matrix(0, 0, if (classes) length(fit$noise$levels) else 1))
    return(list(mean = none, se = none, limits = list(none, none)))
  }
  found <- joint_means(fit, rows, excluded, !is.null(level), ...)
  if (is.null(level)) {
    return(list(mean = shaped(found$mean)))
  }
  se <- joint_errors(fit, rows, found$slopes, excluded)
  own <- if (has_own_df(fit)) predict_curve(fit, rows, 1, TRUE, excluded)
  link <- stats::make.link(link_family(fit$noise)$scale)
  centre <- link$linkfun(found$mean)
  half <- t_quantile(level, curve_df(fit, 1, own)) * se / link$mu.eta(centre)
  limits <- lapply(c(-1, 1), function(side) shaped(link$linkinv(centre + side * half)))
  list(mean = shaped(found$mean), se = shaped(se), limits = limits)
}

# Has a fit several predictors, or a mean that is not its first one's?
has_further <- function(fit) has_classes(fit$noise) || !is.null(fit$noise[["zero"]])

# The derivatives of what a fit predicts in its coefficients, with its `mean`: class by class.
joint_jacobian <- function(fit, rows, excluded) {
  found <- joint_means(fit, rows, excluded, TRUE)
  x <- reported_columns(fit, rows, excluded)
  predictors <- c(0, term_predictors(fit$model$terms))[fit$model$best[[1]]$owner + 1]
  jacobian <- lapply(seq_len(ncol(found$mean)), function(j) {
    x * do.call(cbind, lapply(found$slopes, `[`, , j))[, predictors + 1, drop = FALSE]
  })
  list(mean = c(found$mean), jacobian = do.call(rbind, jacobian))
}
