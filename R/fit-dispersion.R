# Responses that vary more than their family allows. A curve would follow that noise, so its
# settings are chosen at the dispersion of the quasi family, which is called their `excess`.

# Dispersion is clear if it widens standard errors by a tenth, and has this small a chance under the
# family. The chance leaves room for several looks, and for counts whose squares have long tails.
clear_dispersion <- c(ratio = 1.2, chance = 0.002)

# About their running median of three, standard normal values have the first mean square, and it has
# about the second share of their degrees of freedom. A residual whose median goes the third share
# of its way tops a run, as at a peak. One whose response lies between its neighbours may be the
# edge of a jump. Their squares count for at most the last number.
median_scatter <- c(square = 4 / 3 - sqrt(3) / pi, df = 0.5, run = 1 / 3, most = 3)

# The share of a mean over which its variance is differenced, which is exact for a quadratic.
variance_step <- 1e-3

# Can rows of these prior weights be overdispersed? A shape takes up all but the weights, and one
# binary row has the variance that its mean implies.
can_overdisperse <- function(family, weights) {
  if (isTRUE(family$joint)) {
    return(!is.null(family$overdispersed))
  }
  fixed <- isTRUE(family[["dispersion"]] == 1) && !"dispersion" %in% colnames(family$shapes)
  fixed && (!identical(weights, 1) || (is.null(family$shapes) && !isTRUE(family$binary)))
}

# The part of Pearson's statistic that is only the skew of rare events, and has a mean of 0. Without
# it, the statistic is the score test of Dean and Lawless (JASA 84, 1989).
pearson_skew <- function(at, family) {
  step <- variance_step * at$mu
  slope <- (family$variance(at$mu + step) - family$variance(at$mu - step)) / (2 * step)
  sum((at$observed - at$mu) * slope / family$variance(at$mu))
}

# The dispersion that chance seldom passes, on so many degrees of freedom.
chance_excess <- function(df) stats::qchisq(1 - clear_dispersion[["chance"]], df) / df

# The dispersion that some `squares` show clearly, with and without the skew of what was `seen`.
shown_excess <- function(squares, df, seen) {
  least <- if (df >= 1) max(clear_dispersion[["ratio"]], chance_excess(df)) else Inf
  clear <- squares / df > least &&
    (squares - seen$sums[["skew"]]) / df > least
  if (isTRUE(clear)) squares / df else 1
}

# The dispersion of the rows that were `seen`, or 1 if the family's own will do.
find_excess <- function(seen) {
  family <- seen$family
  weights <- held_rows(seen$source)$weights
  if (!can_overdisperse(family, weights %||% 1)) {
    return(1)
  }
  df <- seen$source$n - seen$edf
  whole <- are_frequencies(weights, family)
  if (!whole && isTRUE(family$binary)) {
    return(seen$sums[["pearson"]] / max(df, 1))
  }
  excess <- shown_excess(seen$sums[["pearson"]], df, seen)
  if (excess > 1 && whole) frequency_excess(seen, excess) else excess
}

# Could some weights be the numbers of times that their rows occur?
are_frequencies <- function(weights, family) {
  isFALSE(family$weighted) && !is.null(weights) && are_whole(weights) && min(weights) > 1 / 2
}

# Under frequencies, the residuals of rows with the same predictors cancel. Under sampling weights
# they do not, and pooling them leaves more than this share of the rows' own dispersion.
pooled_share <- 1 / 3

# The rows' own `excess`, or if their whole weights are frequencies, that of the cases they count.
frequency_excess <- function(seen, excess) {
  edf <- seen$edf
  table <- at_fit(seen$source, pool_residuals, cpp_merge_ties, NULL)
  squares <- sum(table$entries[3, ] * table$entries[4, ]^2) / table$share
  pooled <- shown_excess(squares, ncol(table$entries) / table$share - edf, seen)
  if (pooled > max(pooled_share * excess, 1)) {
    excess
  } else if (can_overdisperse(seen$family, 1)) {
    shown_excess(seen$sums[["pearson"]], seen$sums[["cases"]] - edf, seen)
  } else {
    1
  }
}

# The table of the mean working residual of rows that have all predictors in common.
pool_residuals <- function(rows, at, what) {
  residuals <- column_set(list(at$score / at$weight), list(n = rows$n, weights = at$weight))
  cpp_tabulate_ties(utils::tail(tie_keys(rows), 1)[[1]], residuals)
}

# Do the residuals stray only in runs along some curve, as at a jump? Noise strays row by row.
is_lack_of_fit <- function(seen) {
  rows <- seen$source$rows
  if (is.null(rows) || isTRUE(seen$family$binary) || is_joint(seen$noise)) {
    return(FALSE)
  }
  at <- observed_at(rows, seen$source$memory$at, seen$family)
  df <- rows$n - seen$edf
  residuals <- (at$observed - at$mu) * sqrt(at$weights / seen$family$variance(at$mu))
  for (term in seen$terms) {
    sorted <- curve_order(term, rows)
    if (length(sorted) < max(rows$n / 2, 3)) next
    # The curve itself takes little of what strays row by row.
    left <- df + seen$term_edf[[term$id]]
    dispersion <- stray_variance(residuals[sorted], at$observed[sorted]) * rows$n / left
    if (dispersion < chance_excess(median_scatter[["df"]] * df)) {
      return(TRUE)
    }
  }
  FALSE
}

# The variance of some ordered residuals, judged about their running median.
stray_variance <- function(residuals, y) {
  medians <- stats::runmed(residuals, 3, "keep")
  squares <- (residuals - medians)^2
  run <- which(medians / residuals > median_scatter[["run"]] | y == stats::runmed(y, 3, "keep"))
  squares[run] <- pmin.int(squares[run], median_scatter[["most"]])
  sum(squares) / (length(y) - 2) / median_scatter[["square"]]
}

# One row for each value of a curve's input, in order within each level; `NULL` for another term.
curve_order <- function(term, rows) {
  if (length(term$input_names) == 1 && is_curve(term)) {
    x <- c(rows$inputs[[term$id]])
    level <- rows$by[[term$id]] %||% integer(rows$n)
    sorted <- order(level, x)
    sorted[c(TRUE, diff(x[sorted]) != 0 | diff(level[sorted]) != 0)]
  }
}

# Is a model's search to allow for overdispersion? Random effects alone are the family's own, and an
# effect for each row describes the excess itself.
allows_excess <- function(terms, lambda, n) {
  random <- with_trait(terms, "random")
  open <- is.na(lambda) | vapply(terms, is_open, NA)
  any(open & !random) && all(lengths(lapply(terms[random], `[[`, "levels")) < n)
}

# What to say of a family's `excess`, which may be a curve's `misfit` rather than noise.
excess_message <- function(noise) {
  family <- link_family(noise)
  ratio <- format(signif(noise$excess, 3), big.mark = ",")
  if (isTRUE(family$binary)) {
    return(c(
      paste0("The weights do not count rows: they give a dispersion of ", ratio, ", not 1."),
      x = paste0("Intervals are too ", if (noise$excess > 1) "narrow." else "wide."),
      i = "For sampling weights, use `family = quasibinomial`."
    ))
  }
  c(
    paste("The response is overdispersed, with", ratio, "times the variance of its family."),
    x = "Intervals are too narrow, and p values too small.",
    i = family$overdispersed %||% "For sampling weights, divide them by their mean.",
    i = if (noise$misfit) "The excess comes in runs, so `adaptive = TRUE` may fit it instead."
  )
}
