# The test of random effects that have too many levels for their modes to be found.
#
# In the terms of fit-modes.R, the penalty at the fit is sum(g^2). If the effects have no variance,
# that is a sum of squared normals with weights e s, at any lambda. Two moments give its
# distribution (Satterthwaite, 1946). The test is the score test of the variance where lambda is
# large, and the F test where the levels are balanced.

# Sums over the modes are traces, which this many vectors of signs estimate (Hutchinson, 1990). They
# are exact for a diagonal matrix, and the information on levels is nearly that.
trace_probes <- 4

# What the search chose for a term cannot account for a p value below this, times `fitted_weight`
# for each chosen number besides lambda. Such a test needs only the posterior at hand.
decisive_p <- 1e-9

# Any other is made at this multiple of the reference lambda. The weights e s there are nearly in
# proportion to e at the reference, which suits both small and large groups.
levels_multiple <- 3

# Is a term tested so?
has_many_levels <- function(term) {
  has_trait(term, "random") && !is_dependent(term) &&
    term_size(term) > most_modes[["primal"]]
}

# As test_curve(), for such a term.
test_levels <- function(t, source, model, r, posterior, inflation) {
  term <- model$terms[[t]]
  if (keeps_digits(posterior$edf[[t + 1]] / term_size(term), posterior)) {
    test <- penalty_test(posterior, t, model$n, inflation, least = 1)
    if (isTRUE(test[["p"]] < decisive_p * fitted_weight^chosen_count(term))) {
      return(test)
    }
  }
  model$terms[[t]] <- reference_term(term, reference_settings(term)[[1]]$values, source)
  penalty_test(reference_solver(source, model, t, r)(levels_multiple), t, model$n, inflation)
}

# The F `statistic` and the `p` value of a term's penalty in one posterior. The noise's mean square
# is at `least` that multiple of sigma^2: where the variances were fitted, so was the noise's.
penalty_test <- function(posterior, t, n, inflation, least = 0) {
  own <- which(posterior$owner == t)
  places <- match(own, posterior$primal)
  scale <- sqrt(posterior$penalty[own])
  times_s <- function(x) scale * covariance_times(posterior, places, scale * x)[places, ]
  trace <- function(a, b) sum(a * b) / trace_probes
  probes <- matrix(1 - 2 * (even_shares(length(own) * trace_probes) >= 0.5), ncol = trace_probes)
  e <- probes - times_s(probes)
  es <- times_s(e)
  edf <- posterior$edf[[t + 1]]
  # The sum of e is known, and tells what the probes have missed of the mean.
  mean <- trace(probes, es) + (edf - trace(probes, e)) * trace(e, es) / trace(e, e)
  df <- mean^2 / trace(es, es)
  # The term's part in the penalised sum of squares, as a multiple of its penalty.
  part <- trace(probes - e, es) / trace(es, es)
  penalty <- sum((scale * posterior$coefficients[own] / posterior$sigma)^2) / inflation^2
  left <- penalised_df(posterior, n) - edf - part * mean
  if (!isTRUE(mean > 0 && left > 1 && penalty >= 0)) {
    return(untested)
  }
  ratio <- penalty / mean / max((penalised_squares(posterior, n) - part * penalty) / left, least)
  c(statistic = ratio, p = f_chance(ratio, df, left))
}
