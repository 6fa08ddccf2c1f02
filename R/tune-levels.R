# A lambda for each level of a curve, by empirical Bayes. The logs of the lambdas are taken to come
# from one population, whose centre and scale are unknown. Each level's modes (see fit-modes.R) give
# its marginal likelihood over a grid, at a cost in proportion to the number of levels. A level gets
# the posterior mean of its log lambda.

# The grid has this step in log lambda. It reaches this far below the term's lambda, and this far
# above that at which every level is half-way to a line.
level_grid <- c(step = 0.5, below = 14, above = 5)

# The population is Student's on 3 degrees of freedom, so that one level may stand apart from many.
# Its scale has an exponential prior (Simpson and others, Statistical Science 32, 2017), whose mean
# lets the edf of two levels differ by a factor of two. The first scale is as good as none.
level_population <- list(df = 3, mean_scale = 2, scales = c(0.05, 0.5, 1, 1.5, 2, 3, 4, 6, 9))

# Levels and lambdas are chosen in turn until no level's edf would move by the first number, and at
# most the second number of times. One turn is exact for levels that share no other curve.
level_rounds <- c(edf = 0.2, most = 3)

# May a term have a lambda for each level? Random curves are alike by their making.
has_own_lambdas <- function(term) {
  has_trait(term, "spline") && length(term$levels) > 1 && !has_trait(term, "random")
}

# A state whose curves have a lambda for each level. Ties that share their noise would pass for
# wiggles in a level's likelihood, so then the levels keep one.
tune_levels <- function(source, state, control) {
  ids <- which(state$open & !state$shared & vapply(state$terms, has_own_lambdas, NA))
  for (t in ids) {
    even <- list(diagonal = rep(1, length(state$terms[[t]]$levels)), log_det = 0)
    state$terms[[t]]$structure <- state$terms[[t]][["structure"]] %||% even
    for (r in seq_along(state$best)) state$best[[r]]$terms[[t]] <- state$terms[[t]]
  }
  for (round in seq_len(level_rounds[["most"]] * (length(ids) > 0))) {
    found <- lapply(state$terms[ids], choose_levels, state$best, level_sigmas(source, state))
    if (max(vapply(found, `[[`, 0, "moved")) < level_rounds[["edf"]]) break
    for (k in seq_along(ids)) {
      logs <- found[[k]]$logs
      state$lambda[ids[[k]], ] <- state$lambda[ids[[k]], ] * exp(mean(logs))
      state$terms[[ids[[k]]]]$structure$diagonal <- exp(logs - mean(logs))
    }
    state <- with_space(tune_model(source, state, control, "lambda"))
    state$best <- solve_state(source, state, control)
  }
  state
}

# The scale of the noise at which each response's settings are judged.
level_sigmas <- function(source, state) {
  if (!is_linked(source)) {
    return(vapply(state$best, `[[`, 0, "sigma"))
  }
  sqrt(state$dispersion * loss_dispersion(shaped_source(source, state$shape)))
}

# The `logs` of the levels' lambdas over the term's, and the most that they have `moved` an edf.
choose_levels <- function(term, posteriors, sigmas) {
  now <- log(term$structure$diagonal)
  if (!isTRUE(all(sigmas > 0)) || !any(penalty_weights(term) > 0)) {
    return(list(logs = now, moved = 0))
  }
  modes <- Map(level_modes, posteriors, sigmas, list(term))
  # Each mode's information and squared score, over the prior precision at the term's own lambda.
  gather <- function(name) exp(now) * do.call(cbind, lapply(modes, `[[`, name))
  ratios <- gather("ratio")
  squares <- gather("square")
  top <- log(max(ratios, least_share))
  ends <- c(min(top, 0) - level_grid[["below"]], max(top, 0) + level_grid[["above"]])
  steps <- round(ends / level_grid[["step"]])
  grid <- level_grid[["step"]] * steps[[1]]:steps[[2]]
  likelihood <- vapply(exp(grid), function(multiple) {
    rowSums(squares / (ratios + multiple) - log1p(ratios / multiple)) / 2
  }, now)
  logs <- population_means(likelihood, grid)
  edf <- function(logs) rowSums(ratios / (ratios + exp(logs))) / length(posteriors)
  # The search sets the common lambda, so only differences count as a move.
  weights <- edf(now) + least_share
  level <- stats::weighted.mean(logs - now, weights)
  list(logs = logs, moved = max(abs(edf(logs - level) - edf(now))))
}

# For each level, in a row, and each of its modes given all else: the `ratio` of the data's
# information to the prior's, and the `square` of the score.
level_modes <- function(posterior, sigma, term) {
  own <- matrix(which(posterior$owner == term$id), term$size)
  own <- own[penalty_weights(term) > 0, , drop = FALSE]
  size <- nrow(own)
  scale <- matrix(sqrt(posterior$penalty[own]), size)
  standard <- scale * posterior$coefficients[c(own)] / sigma
  covariances <- level_blocks(posterior, own)
  found <- vapply(seq_len(ncol(own)), function(level) {
    modes <- cpp_eigen(diag(size) - tcrossprod(scale[, level]) * covariances[, level])
    c(modes$values, standard[, level] %*% modes$vectors)
  }, double(2 * size))
  e <- pmin(pmax(t(found[seq_len(size), , drop = FALSE]), 0), 1 - least_share)
  list(ratio = e / (1 - e), square = (t(found[-seq_len(size), , drop = FALSE]) / (1 - e))^2)
}

# The posterior mean of each level's place on a grid, given its log `likelihood` there in a row.
population_means <- function(likelihood, grid) {
  scales <- level_population$scales
  df <- level_population$df
  distances <- outer(outer(grid, grid, "-"), scales, "/")
  priors <- matrix((1 + distances^2 / df)^(-(df + 1) / 2), length(grid))
  priors <- priors / rep(colSums(priors), each = length(grid))
  peaks <- likelihood[cbind(seq_len(nrow(likelihood)), max.col(likelihood, "first"))]
  likelihood <- exp(likelihood - peaks)
  evidence <- cpp_multiply(likelihood, priors)
  cuts <- c(0, (scales[-1] + scales[-length(scales)]) / 2, Inf)
  chances <- diff(stats::pexp(cuts, 1 / level_population$mean_scale))
  logs <- colSums(log(evidence)) + rep(log(chances), each = length(grid))
  weights <- exp(logs - max(logs))
  c((cpp_multiply(likelihood, grid * priors) / evidence) %*% weights) / sum(weights)
}
