# Tail probabilities for the tests of penalised terms.

# A p value counts as at most this in a combination. One next to 1 would outweigh any evidence.
largest_p <- 0.99

# One p value from several of any dependence, by the Cauchy rule of Liu and Xie (2020).
cauchy_combination <- function(p, weights = 1) {
  if (length(p) == 1) {
    return(p)
  }
  weights <- rep_len(weights, length(p))
  scores <- stats::qcauchy(pmin(p, largest_p), lower.tail = FALSE)
  stats::pcauchy(sum((weights * scores)[weights > 0]) / sum(weights), lower.tail = FALSE)
}

# With no degrees of freedom, quantiles and chances are `NaN`, and give no warning.
positive_df <- function(df) replace(df, df <= 0, NaN)

# The p value of an F ratio, or `NA` where a part has no degrees of freedom.
f_chance <- function(ratio, df, left) {
  stats::pf(ratio, ifelse(df > 0, df, NA), positive_df(left), lower.tail = FALSE)
}

# Shares that are even, correlated at no lag, and not random: from squares times an irrational.
even_shares <- function(count) {
  places <- seq_len(count)
  ((places * (sqrt(5) - 1) / 2) %% 1 * places) %% 1
}
