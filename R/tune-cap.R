# Holding terms to their `max_df`, by raising their lambdas.

# A term may exceed its cap by this many degrees of freedom, which is rounding in a search for it.
cap_precision <- 1e-7

# Capping one term frees others, so they are capped in turn, at most this often.
cap_rounds <- 20

# The most degrees of freedom that each term may have.
edf_caps <- function(terms) {
  vapply(terms, function(term) (term$traits[["max_df"]] %||% Inf) * max(1, length(term$levels)), 0)
}

# Hold each term to its cap, and choose the other lambdas beside those that are held.
cap_edf <- function(source, state, control, search) {
  caps <- edf_caps(state$terms)
  excess <- function(posterior) posterior$edf[-1] - caps
  for (round in seq_len(cap_rounds)) {
    over <- matrix(vapply(state$best, excess, caps) > cap_precision, length(caps))
    if (!any(over)) break
    for (place in asplit(which(over, arr.ind = TRUE), 1)) {
      state$lambda[place[[1]], place[[2]]] <- capped_lambda(source, state, control, place)
    }
    held <- state$open & rowSums(over) > 0
    state$open[held] <- FALSE
    if (search && any(held)) state <- tune_model(source, state, control, "lambda")
    state$best <- solve_state(source, state, control)
  }
  state
}

# The lambda at which a term has as many degrees of freedom as it may.
capped_lambda <- function(source, state, control, place) {
  t <- place[[1]]
  r <- place[[2]]
  if (!is.na(control$lambda[[t]])) {
    fail(
      "argument",
      "At the {.arg lambda} given, {.code {state$terms[[t]]$label}} exceeds {.arg max_df}.",
      i = "Give only one of the two."
    )
  }
  cap <- edf_caps(state$terms)[[t]]
  excess <- function(log_lambda) {
    state$lambda[t, r] <- exp(log_lambda)
    # A cap at the unpenalised part alone is reached only in the limit.
    solve_state(source, state, control, r)[[1]]$edf[[t + 1]] - cap - cap_precision / 2
  }
  start <- log(state$lambda[t, r]) + 0:1
  exp(stats::uniroot(excess, start, extendInt = "downX", tol = cap_precision / cap / 10)$root)
}
