# Intervals that allow for the choice of a curve's settings. The covariance becomes the expected
# squared error of the fit, over the settings that the marginal likelihood cannot rule out. Each
# term varies with the others held.
#
# No refit is needed: a term's modes (see fit-modes.R) hold all that the data say of it, so they
# give the posterior under any other prior on them. Lambda scales that prior, and fit-widths.R gives
# those of other widths.

# The log of lambda runs over so many steps down and up. A step is this share of its standard error,
# or of 1 if that is less. Downwards they must reach from a term that was shrunk to nothing.
allowance_steps <- c(down = 60, up = 20, share = 0.5)

# The prior is flat in a term's degrees of freedom, up to any cap. Where the width is open it rises
# as this power of them. Wide bases otherwise hold most of it, and the band misses a weak curve.
richer_prior <- 2

# The marginal likelihood finds settings that suit most of a curve, but a simultaneous band must
# hold at its worst place, such as an end or a peak. So for that band, each chosen setting adds this
# much to the temperature of the likelihood.
tempering <- 1

# With fewer degrees of freedom than this, the likelihood cannot rule out a curve through every row.
# The noise must then move with lambda, or the prior variance between the rows has no bound. That
# fades out by twice as many.
few_df <- 10

# A mode that keeps less than this share of its prior variance is fitted alike at any settings.
least_share <- 1e-10

# A posterior whose covariance allows for the choice of its curves' settings. Under a family it also
# allows for how the coefficients move with the variances (Kass and Steffey, 1989).
widened_posterior <- function(model, r, whole = FALSE) {
  posterior <- model$best[[r]]
  posterior$sigma <- posterior$sigma * tie_inflation(model, r)
  curves <- which(vapply(posterior$terms, is_curve, NA))
  roots <- list(posterior$root)
  for (part in term_allowances(model, r, curves, whole)) {
    times <- function(x) cpp_multiply(x, part$spread, transpose_b = TRUE)
    if (!is.null(part$dual)) {
      part$dual[c("own", "white")] <- lapply(part$dual[c("own", "white")], times)
      part$dual$columns <- sum(vapply(roots, ncol, 0)) + seq_len(nrow(part$spread))
      posterior$dual$added <- c(posterior$dual$added, list(part$dual))
    }
    roots <- c(roots, list(times(mode_covariance(part, posterior))))
  }
  # A model of the noise may leave the intercept less certain by this much, over sigma.
  level <- model[["level"]]
  if (!is.null(level)) roots <- c(roots, list(c(level, 0 * posterior$primal[-1])))
  shifts <- model$uncertainty[[r]]$shifts
  if (length(shifts) > 0) roots <- c(roots, list(shifts / posterior$sigma))
  if (length(roots) > 1) posterior$root <- do.call(cbind, roots)
  posterior
}

# What shared noise multiplies standard errors by: the sigma between ties, over that of all rows.
tie_inflation <- function(model, r) {
  tied <- model[["tied"]]
  if (!isTRUE(tied$whole)) {
    return(1)
  }
  best <- model$best[[r]]
  sqrt(between_ratio((tied$root[[r]] / sqrt(best$rss))^2, tied$df, model$n - sum(best$edf)))
}

# The modes of some terms whose settings were chosen, each with the `spread` that this adds to them.
term_allowances <- function(model, r, ids, whole = FALSE) {
  posterior <- model$best[[r]]
  if (!isTRUE(posterior$sigma > 0)) {
    return(list())
  }
  # Other settings are judged as these were: at any excess of dispersion, and between any ties.
  posterior$sigma <- posterior$sigma * sqrt(model[["excess"]] %||% 1)
  within <- sum((model[["tied"]]$root[r] / posterior$sigma)^2)
  inflation <- tie_inflation(model, r)
  delayedAssign("squares", (penalised_squares(posterior, model$n) - within) / inflation^2)
  scaled <- replace(posterior, "sigma", posterior$sigma * inflation)
  allowance <- function(t, level) {
    open <- c(lambda = isTRUE(model$open_lambda[t]), width = isTRUE(model$open_width[t]))
    modes <- if (any(open)) term_modes(scaled, t, level)
    if (!any(modes$e > 0)) {
      return(NULL)
    }
    room <- edf_caps(posterior$terms[t]) + cap_precision - posterior$edf[[t + 1]]
    priors <- c(list(NULL), if (open[["width"]]) width_priors(modes, posterior, t))
    modes$s <- pmax(modes$s, least_share)
    refits <- lapply(priors, refit_modes, modes, open[["lambda"]])
    df <- penalised_df(posterior, model$n) - sum(model[["tied"]]$df)
    spread <- mode_spread(modes, refits, squares, df, room, 1 + whole * tempering * sum(open))
    if (!is.null(spread)) c(modes, list(t = t, spread = spread))
  }
  parts <- lapply(ids, function(t) {
    levels <- separate_levels(posterior$terms[[t]])
    recalled(posterior, paste("allowance", t, whole), lapply(levels, allowance, t = t))
  })
  Filter(length, do.call(c, parts))
}

# The levels whose own lambdas vary one at a time, where they have modes; or `NULL` for the whole.
separate_levels <- function(term) {
  own <- !is.null(term[["structure"]]) && term_size(term) <= most_modes[["primal"]]
  if (own) seq_along(term$levels) else list(NULL)
}

# The posteriors of a term's modes under another prior, over a grid of lambdas. With a column for
# each lambda: the `shift` of the modes' mean; their `variance` along the columns of `turn`; and the
# `edf` of each of those. For each lambda: the `fall` in the penalised sum of squares, the `rise` in
# the log determinant, and its prior `weight`.
refit_modes <- function(prior, modes, open) {
  ratio <- modes$e / modes$s
  score <- modes$g / modes$s
  information <- modes$count * modes$e^2 / 2
  steps <- if (open) -allowance_steps[["down"]]:allowance_steps[["up"]] else 0
  lambda <- exp(steps * allowance_steps[["share"]] * min(1 / sqrt(sum(information)), 1))
  turn <- diag(length(ratio))
  if (!is.null(prior)) {
    # The grid is centred on the lambda that leaves the fit most nearly as it is.
    lambda <- lambda * exp(open * sum(information * log(diag(prior))) / sum(information))
    root <- cpp_gram_factor(prior, 0)$factor
    found <- La.svd(root * sqrt(ratio), 0)
    turn <- cpp_multiply(root, found$vt, transpose_b = TRUE)
    ratio <- found$d^2
    score <- c(cpp_multiply(turn, score, TRUE))
  }
  lambdas <- tcrossprod(rep(1, length(ratio)), lambda)
  variance <- 1 / (ratio + lambdas)
  edf <- ratio * variance
  sums <- function(x) .colSums(x, length(ratio), length(lambda))
  list(
    shift = cpp_multiply(turn, score * variance) - modes$g, variance = variance, turn = turn,
    edf = sums(edf), fall = sums(score^2 * variance) - sum(modes$g^2 / modes$s),
    rise = sums(log1p(ratio / lambdas)) + sum(log(modes$s)),
    weight = if (open) sums(edf * (1 - edf)) else 1
  )
}

# A factor of the expected squared error that is added along `mode_covariance()`, or `NULL`.
mode_spread <- function(modes, refits, squares, df, room, temperature) {
  power <- if (length(refits) > 1) richer_prior else 0
  gather <- function(name, join = c) do.call(join, lapply(refits, `[[`, name))
  edf <- gather("edf")
  left <- pmax.int(1 - gather("fall") / squares, 0)
  change <- df * log(left) + modes$count * gather("rise")
  allowed <- modes$count * (edf - sum(modes$e)) <= room
  # Where another criterion chose, no setting counts for more than its choice.
  weights <- exp(-pmax.int(change, 0) / (2 * temperature)) * gather("weight") * edf^power * allowed
  if (!isTRUE(sum(weights) > 0)) {
    return(NULL)
  }
  weights <- weights / sum(weights)
  scaled <- function(x, by) x * tcrossprod(rep(1, nrow(x)), sqrt(by))
  shifts <- scaled(gather("shift", cbind), weights)
  noisy <- matrix(weights * left^min(max(2 - df / few_df, 0), 1), ncol = length(refits))
  variances <- unlist(lapply(seq_along(refits), function(k) refits[[k]]$variance %*% noisy[, k]))
  roots <- scaled(gather("turn", cbind), variances) / sqrt(modes$s)
  # The covariance is only ever widened. With one prior it is diagonal already.
  found <- list(values = variances / modes$s, vectors = refits[[1]]$turn)
  if (length(refits) > 1) found <- cpp_eigen(cpp_outer_gram(roots))
  wider <- scaled(found$vectors, pmax.int(found$values - 1, 0)) / sqrt(modes$s)
  triangle(t(cbind(shifts / modes$s, wider)))
}

# The degrees of freedom that the choice of its settings adds to each term's. Lambda and a width add
# the trace of their allowance against the data's information, as in Wood, Pya and Saefken (2016).
# Each other chosen number adds one, and so does each variance of the terms that are `random`.
chosen_df <- function(model, r, random = with_trait(model$terms, "random")) {
  terms <- model$best[[r]]$terms
  added <- vapply(terms, chosen_count, 0)
  if (is.null(model$open_width)) {
    return(0 * added)
  }
  # Trained weights that were linearised are in the edf already.
  if (!is.null(model$best[[r]][["linearised"]])) {
    added <- added - vapply(terms, function(term) sum(term$traits[["weights"]]), 0)
  }
  random <- random | with_trait(terms, "areas")
  variances <- model$open_lambda * vapply(terms, function(term) max(NCOL(term$penalty), 1), 0)
  added <- added + ifelse(random, variances, -model$open_width)
  for (part in term_allowances(model, r, which(!random))) {
    added[[part$t]] <- added[[part$t]] + sum(part$s * part$e * colSums(part$spread^2))
  }
  added
}

# How many numbers were chosen for a term, besides its lambdas.
chosen_count <- function(term) {
  sum(lengths(unclass(term$basis)[term$chosen]), term$traits[["weights"]])
}
