# Serial correlation as a hidden term of the predictor. Whitening serves only Gaussian noise with
# one row at each time.

# The search for a hidden series starts at this correlation, halfway to either end.
hidden_rho <- 0.5

# A frame whose times have become the sites of a hidden series, if they must. It then has the
# `series`, a prior as in phi-markov.R with the `time` and any `group` of each site.
with_sites <- function(frame, gaussian) {
  time <- frame$columns[["(time)"]]
  if (!is.null(time)) check_finite(time, "The time of `correlation`")
  if (is.null(time) || (gaussian && link_rows(frame)$least > 0)) {
    return(frame)
  }
  group <- frame$columns[["(group)"]]
  sorted <- if (is.null(group)) order(time) else order(group, time)
  fresh <- c(TRUE, diff(time[sorted]) != 0)
  if (!is.null(group)) fresh <- fresh | !duplicated(group[sorted])
  site <- replace(sorted, sorted, cumsum(fresh))
  first <- sorted[fresh]
  links <- serial_links(list(columns = list("(time)" = time[first], "(group)" = group[first])))
  frame$columns[c("(time)", "(group)", site_key)] <- list(NULL, NULL, site)
  frame$columns <- Filter(Negate(is.null), frame$columns)
  series <- c(links[c("lag", "whole")], list(time = time[first], group = group[first]))
  c(frame, list(series = series))
}

# A prepared model with the hidden series of its frame, if that has one.
with_series <- function(prepared, frame) {
  prior <- frame[["series"]]
  if (is.null(prior)) {
    return(prepared)
  }
  space <- serial_space(c(prior, rho = hidden_rho))
  basis <- list(prior = prior, start = space$shape, bounds = space[c("lower", "upper")])
  site <- frame$columns[[site_key]][rep_len(frame$weights %||% 1, frame$n) > 0]
  id <- length(prepared$terms) + 1
  prepared <- with_hidden_term(prepared, id, "series", basis, site, length(prior$lag))
  prepared$blueprint$terms[[id]] <-
    prepared$terms[[id]][c("id", "label", "inputs", "input_names", "by", "traits")]
  prepared
}

# Molded rows with their sites. The series is part of the training rows' fit, and of no other.
mold_sites <- function(rows, terms, t, site) {
  rows$by[[t]] <- site %||% rep(1L, rows$n)
  if (is.null(site)) rows$multipliers <- set_for_term(rows$multipliers, terms, t, double(rows$n))
  replace(rows, "factored", TRUE)
}

# The links between the sites of a hidden series, as those of serial rows.
series_links <- function(term) {
  lag <- term$basis$prior$lag
  rho <- serial_rho(term$basis$setting, term$basis$prior)
  list(lag = lag, previous = seq_along(lag) - is.finite(lag), rho = rho)
}

# A fit whose blueprint and frame can be fitted again: with no hidden series in the first, and its
# prior in the second, unless it is the term that is `dropped`.
before_series <- function(fit, dropped = 0) {
  for (t in which(with_trait(fit$blueprints$mean$terms, "markov"))) {
    fit$blueprints$mean$terms[[t]] <- NULL
    if (t != dropped) fit$frame$series <- fit$model$terms[[t]]$basis$prior
  }
  fit
}
