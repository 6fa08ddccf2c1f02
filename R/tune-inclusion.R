# Which inputs matter under a sparse prior, from the cavities of tune-propagate.R.

# Inputs with at least this correlation are near copies. Each could stand in for the others, so by
# its own cavity none would seem to matter, however plain their effect.
copy_correlation <- 0.9

# The groups of near copies among the widest sites. Each has its `places`, and for each of those the
# `estimate` and the `variance` that it has with the rest of its group left out.
near_copies <- function(problem, sites) {
  found <- factor_sites(problem, sites)
  sizes <- sqrt(colSums(found$columns^2))
  apart <- 1 - abs(cpp_multiply(found$columns, found$columns, TRUE) / tcrossprod(sizes))
  apart[!is.finite(apart)] <- 1
  group <- if (nrow(apart) > 1) {
    stats::cutree(stats::hclust(stats::as.dist(apart)), h = 1 - copy_correlation)
  }
  groups <- Filter(function(own) length(own) > 1, split(seq_along(group), c(group, integer())))
  lapply(groups, function(own) {
    places <- found$own[own]
    white <- cpp_solve_rows(t(found$columns[, own]), found$lower)
    seen <- tcrossprod(white) / sites$noise
    release <- solve(diag(length(own)) - t(sites$variance[places] * seen), tol = 0)
    information <- release %*% seen
    score <- release %*% white %*% found$white / sites$noise + information %*% sites$mean[places]
    variance <- 1 / pmax(diag(information), diag(seen))
    list(places = places, estimate = c(score) * variance, variance = variance)
  })
}

# The total variance of the effects is tried at these multiples of the posterior's.
inclusion_totals <- 2^(-4:2 / 2)

# The probability that each input has an effect. A grid with small variances cannot tell those from
# 0, so this is under a spike and one normal slab. The share of inputs in the slab is averaged over,
# with a prior that is flat in its log, and it is as likely that there are none. It is at most a
# half, so that no input is sure to matter only because many others do.
inclusion_chances <- function(cavity, sites, copies = list()) {
  moments <- site_moments(sites, cavity)
  total <- mean(moments$mean^2 + moments$variance)
  shares <- 2^-seq_len(ceiling(log2(length(cavity$estimate) + 1)))
  priors <- expand.grid(share = shares, total = total * inclusion_totals)
  for (group in copies) {
    for (name in names(cavity)) cavity[[name]][group$places] <- group[[name]]
  }
  places <- lapply(copies, `[[`, "places")
  spike <- cavity_density(0, cavity)
  top <- log(nrow(priors))
  evidence <- 1
  included <- 0
  for (k in seq_len(nrow(priors))) {
    share <- priors$share[[k]]
    slab <- cavity_density(priors$total[[k]] / share, cavity) - spike + log(share)
    either <- pmax(slab, log1p(-share)) + log1p(exp(-abs(slab - log1p(-share))))
    gain <- sum(either) - top
    # Near copies have one effect between them, or none.
    for (own in places) {
      terms <- c(slab[own], length(own) * log1p(-share))
      joint <- max(terms) + log(sum(exp(terms - max(terms))))
      gain <- gain + joint - sum(either[own])
      either[own] <- joint
    }
    # The sums are kept over the greatest term so far.
    included <- included * exp(-max(gain, 0)) + exp(slab - either + min(gain, 0))
    evidence <- evidence * exp(-max(gain, 0)) + exp(min(gain, 0))
    top <- top + max(gain, 0)
  }
  included / evidence
}
