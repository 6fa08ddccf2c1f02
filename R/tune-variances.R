# The end of a search for several variances of one level's effects. Their optimum often lies at a
# bound, where the score is nearly flat in their logs, and so Newton's method can stop short.

# The search is begun again until it gains less than this, at most so often.
variance_restarts <- c(gain = 1e-6, most = 4)

# A variance that adds less than this many degrees of freedom is at its bound of 0, which a search
# in logs can only approach.
vanished_edf <- 1e-5

# The variance over sigma^2 of each of a term's independent effects, which is 0 at its bound.
effect_variances <- function(term, lambda) {
  survey <- phi_survey(term$basis)
  variance <- 1 / (lambda * penalty_weights(term))
  sizes <- (survey$weight %||% survey$rows) * (survey$information %||% 1) *
    colSums(phi_mixing(term$basis)^2)
  replace(variance, survey$open_lambda & variance * sizes < vanished_edf, 0)
}

# The places of each two effects whose correlation is estimated, in a row, the later one first.
correlated_pairs <- function(term) {
  pairs <- which(lower.tri(diag(length(term$basis$effects))), arr.ind = TRUE)
  utils::head(pairs, length(term$basis$loadings))
}

# Make sure of the variances of random effects.
polish_variances <- function(source, state, control) {
  if (!any(state$space$polished > 0)) {
    return(state)
  }
  for (term in state$terms[with_trait(state$terms, "mixed")]) {
    state <- leave_bound(source, state, control, term$id)
  }
  for (round in seq_len(variance_restarts[["most"]])) {
    before <- state$score
    state <- settle_search(source, state, control, FALSE)
    if (before - state$score < variance_restarts[["gain"]]) break
  }
  state
}

# Where a variance has vanished, its correlations have no gradient. So try them at either sign.
leave_bound <- function(source, state, control, t) {
  term <- state$terms[[t]]
  leading <- unique(correlated_pairs(term)[, 2])
  if (all(effect_variances(term, min(state$lambda[t, ]))[leading] > 0)) {
    return(state)
  }
  own <- state$space$term == t
  for (sign in c(1, -1)) {
    trial <- state
    # The first effect leads, and the others follow it.
    trial$value[own] <- ifelse(state$space$log[own], -log(vanished_edf) / 2, sign)
    trial$variance[[t]] <- starting_variance / term$size
    trial <- settle_search(source, trial, control, FALSE)
    if (trial$score < state$score - variance_restarts[["gain"]]) state <- trial
  }
  state
}
