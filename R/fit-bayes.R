# select = "bayes": models on a grid in log width and log lambda, weighted by their marginal
# likelihood. The prior is flat in those logs, over the widths below and over the lambdas between
# interpolation and no effect.

# Widths run from where the data cover this many of them, or half the rows, to where the input's
# range covers the second number.
averaged_covers <- c(most = 128, least = 1 / 4)

# The steps of the grid in the logs. The posterior is seldom sharper.
averaged_steps <- c(width = 0.2, lambda = 0.6)

# The grid takes at most this many steps from the best lambda, which spans the digits of a fit.
averaged_reach <- 100

# Lambdas end at this share of the greatest that is worth trying. The term has no effect by then,
# and a flat prior beyond would give ever more weight to having none.
averaged_ceiling <- 1e-7

# Models with less than this share of the best one's weight are left out, and widths are followed
# until their log likelihood trails by the second number.
averaged_least <- c(weight = 1e-3, trail = 15)

# Refuse a formula that cannot be averaged over.
check_averaging <- function(terms) {
  remedy <- "Use {.code select = \"reml\"}."
  if (length(terms) != 1) {
    fail(
      "select", "{.code select = \"bayes\"} needs one {.code phi_*()} term, not {length(terms)}.",
      i = remedy
    )
  }
  term <- terms[[1]]
  settings <- sum(lengths(lapply(term$space, `[[`, "start")))
  if (is_trained(term) || settings > has_open_width(term)) {
    fail(
      "select",
      "{.code select = \"bayes\"} needs a term of one width, which {.code {term$label}} is not.",
      i = remedy
    )
  }
  if (term$unpenalised) fail("select", "{.code select = \"bayes\"} needs a positive {.arg lambda}.")
}

# The mixture of posteriors for each response.
average_models <- function(source, model, control) {
  if (has_trait(model$terms[[1]], "empty")) {
    return(NULL)
  }
  shapes <- likely_shapes(weighing_source(source, model, control), model, control)
  lapply(seq_along(model$best), function(r) {
    least <- min(vapply(shapes, function(shape) min(shape$grid[[r]]$score), 0))
    mixture <- unlist(recursive = FALSE, lapply(shapes, function(shape) {
      weight <- exp(least - shape$grid[[r]]$score)
      likely <- which(weight > averaged_least[["weight"]])
      parts <- lapply(likely, function(i) {
        tick("averaging over settings")
        lambda <- matrix(shape$grid[[r]]$lambda[[i]], 1, r)
        c(solve_model(source, list(shape$term), lambda, r)[[1]], list(weight = weight[[i]]))
      })
      parts <- lapply(parts, constrain_posterior, source, r)
      merges <- length(parts) > 1 && is.null(parts[[1]]$dual) && is.null(parts[[1]]$sparse)
      if (merges) list(collapse_mixture(parts, source$scale[[r]])) else parts
    }))
    total <- sum(vapply(mixture, `[[`, 0, "weight"))
    lapply(mixture, function(part) replace(part, "weight", part$weight / total))
  })
}

# The source that weighs the models. As in the search, it allows for shared and excess noise.
weighing_source <- function(source, model, control) {
  if (isTRUE(model$shared) && !is.null(source$rows)) {
    return(memory_source(collapse_ties(source$rows, source$ties()$way), model$terms, control))
  }
  if (!is.null(source$variance)) source$variance <- source$variance * source$excess
  source
}

# Shapes of the term that may carry weight, each with its scores on a grid of lambdas.
likely_shapes <- function(source, model, control) {
  best <- model$terms[[1]]
  # The scores of the two ways differ by a constant, so all shapes take the same.
  profiled <- suits_profile(source, list(best)) && is.null(source$variance)
  scored <- function(term) weigh_shape(term, source, model$lambda, control$lambda, profiled)
  at <- function(name, value) scored(with_settings(best, stats::setNames(list(value), name)))
  if (!has_open_width(best)) {
    # A process keeps the kernel that was chosen.
    choice <- if (!best$infinite) best$choice
    return(
      if (is.null(choice)) list(scored(best)) else lapply(candidate_values(best), at, name = choice)
    )
  }
  width <- term_width(best)
  spacing <- phi_survey(best$basis)$spacing[[1]]
  cover <- max(2, min(averaged_covers[["most"]], source$n / 2 / max(1, length(best$levels))))
  ends <- c(
    min(covering_width(spacing, cover), width / 2),
    max(spacing$span / averaged_covers[["least"]], width)
  )
  shapes <- list(scored(best))
  step <- averaged_steps[["width"]]
  for (end in log(ends / width)) {
    for (other in width * exp(sign(end) * step * seq_len(abs(end) %/% step))) {
      shape <- at(best$width_name, other)
      shapes <- c(shapes, list(shape))
      if (all(shape$least > shapes[[1]]$least + averaged_least[["trail"]])) break
    }
  }
  shapes
}

# The scores of one shape on a grid of lambdas, for each response.
weigh_shape <- function(term, source, best, given, profiled) {
  # A finite basis lets the posteriors of one width merge.
  if (term$infinite) {
    term <- with_basis(term, phi_truncate(term$basis, term_input(term, source$rows), source$n))
  }
  grid <- if (profiled) {
    profile_lambdas(term, source, best, given)
  } else {
    lapply(seq_along(best), walk_lambdas, term, source, best, given)
  }
  cap <- edf_caps(list(term)) + cap_precision
  for (r in if (cap < Inf) seq_along(grid)) {
    edf <- vapply(grid[[r]]$lambda, function(lambda) {
      solve_model(source, list(term), matrix(lambda, 1, r), r)[[1]]$edf[[2]]
    }, 0)
    grid[[r]] <- lapply(grid[[r]], `[`, edf <= cap)
  }
  list(term = term, grid = grid, least = vapply(grid, function(part) min(part$score), 0))
}

# For each response, the `lambda` and `score` on a grid, from one profile.
profile_lambdas <- function(term, source, best, given) {
  problem <- ridge_problem(source, list(term))
  rest <- factor_rest(problem, 1, 1, "reml")
  curve <- lambda_curve(rest, problem$z[[1]], list(term), 1, source, "reml")
  lapply(seq_along(best), function(r) {
    ends <- range(curve$range[[1]], averaged_ceiling * curve$range[[2]], best[[r]])
    steps <- trunc(log(ends / best[[r]]) / averaged_steps[["lambda"]])
    steps <- max(steps[[1]], -averaged_reach):min(steps[[2]], averaged_reach)
    grid <- best[[r]] * exp(averaged_steps[["lambda"]] * steps)
    lambda <- if (is.na(given)) grid else given
    list(lambda = lambda, score = curve$score(lambda, r))
  })
}

# A walk ends where a term has fewer degrees of freedom than this, or leaves fewer: about where the
# grid of a profile does.
averaged_least_df <- 0.1

# The same for one response, by solving at each lambda until the likelihood has fallen away.
walk_lambdas <- function(r, term, source, best, given) {
  solve <- function(lambda) solve_model(source, list(term), matrix(lambda, 1, r), r)[[1]]
  lambda <- best[[r]]
  score <- solve(lambda)$reml
  for (direction in if (is.na(given)) c(-1, 1)) {
    for (step in seq_len(averaged_reach) * direction * averaged_steps[["lambda"]]) {
      found <- solve(best[[r]] * exp(step))
      room <- if (direction > 0) found$edf[[2]] else source$n - sum(found$edf)
      trails <- found$reml - min(score) > -log(averaged_least[["weight"]])
      if (room < averaged_least_df || trails) break
      lambda <- c(lambda, found$lambda)
      score <- c(score, found$reml)
    }
  }
  list(lambda = lambda, score = score)
}

# One posterior with the mean and covariance of several that share a basis.
collapse_mixture <- function(parts, scale) {
  weights <- vapply(parts, `[[`, 0, "weight")
  shares <- weights / sum(weights)
  mean <- mix(lapply(parts, function(part) list(mean = part$coefficients)), shares)$mean
  spread <- do.call(rbind, Map(function(part, share) {
    sqrt(share) / scale * rbind(t(part$root) * part$sigma, part$coefficients - mean)
  }, parts, shares))
  prior <- sum(shares * vapply(parts, function(part) (part$sigma / scale)^2 / part$lambda, 0))
  root <- t(triangle(spread))
  replace(
    parts[[which.max(weights)]], c("coefficients", "root", "sigma", "lambda", "weight"),
    list(mean, root, scale, 1 / prior, sum(weights))
  )
}
