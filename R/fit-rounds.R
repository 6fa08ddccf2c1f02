# What each round of reweighting under a link is to do, and when they end.

# The `change` of a round is the root mean square move of the log weights.
link_changes <- c(
  # Above this, the first search waits for a round, and later ones look everywhere again.
  moving = 0.35,
  # Below this it ends, since lambdas would move by far less than their standard errors.
  searched = 0.1,
  # The variances of random effects are results in themselves, and settle more slowly.
  variances = 2e-3,
  # The loop ends this near the weights' limit, or nearer where results have an exact value.
  chosen = 2.5e-3, given = 1e-8
)

# The search looks everywhere in at most the first number of rounds, and moves in at most the
# second. Overdispersion is judged in at most the third, so that a close call cannot cycle. Weights
# that fall for the last have run to where the link's own floor stops them.
link_rounds <- c(global = 4, searched = 30, judged = 8, falling = 12)

# Rounds gain at least this much on the last, as far as the estimates of what is left go.
slowest_rate <- 0.9

# Under separation some weights only fall, round after round. That is stopped where their moves hold
# less than this share of the first weights, which is about where glm() stops.
vanished_weight <- 1e-9

# At the edge of a link's range the loop ends when the deviance moves by less than this share.
edge_gain <- 1e-7

#' A state with the `effort` of its next fit, and whether that is the last
#' @inheritParams reweigh_link
#' @param before (number) The deviance before this round's step.
#' @noRd
judge_round <- function(state, round, before) {
  seen <- state$seen
  sums <- seen$sums
  # Expected weights may stay as they are while the fit moves.
  moved <- if (!seen$request$observed) sums[["moved"]] / sums[["squares"]]
  change <- max(
    sqrt(c(sums[["change"]] / sums[["weight"]], moved)), seen$request$noise$length, na.rm = TRUE
  )
  rate <- min(change / state$change, slowest_rate, na.rm = TRUE)
  state <- end_search(state, round, change, rate)
  falling <- sums[["falling"]] > 0
  floored <- state$falls >= link_rounds[["falling"]] && state$change < link_changes[["chosen"]]
  state$falls <- falling * (state$falls + 1)
  vanished <- sums[["change"]] < vanished_weight * state$first_weight
  stalled <- change >= state$change && (is.null(moved) || change < link_changes[["chosen"]])
  ended <- c(
    is_settled(state, change, rate), vanished & (falling | seen$halved | stalled),
    is_at_edge(seen) & abs(before - sums[["loss"]]) < edge_gain * before
  )
  state$converged <-
    !state$searching && round > 1 && any(ended) && state$integrate == state$integrated
  state$running <- state$converged && (falling || floored)
  state[c("effort", "change")] <- list(link_effort(state, round, change), change)
  state$explored <- state$explored || state$effort == "global"
  state
}

#' Are the weights near enough to their limit?
#' @inheritParams is_search_due
#' @noRd
is_settled <- function(state, change, rate) {
  # A new setting moves the fit, but leaves no more error than any step of Newton's method does.
  linear <- identical(state$effort, "none") && !is_canonical(state$seen$request)
  left <- change * max(change, linear * rate, state$integrate)
  left < link_changes[[if (state$open) "chosen" else "given"]] &&
    state$seen$sums[["falling"]] == 0 && !state$seen$halved
}

#' Is a fit pressing against the edge of its link's range, where some weights only rise?
#' @param seen (list) From `take_step()`.
#' @noRd
is_at_edge <- function(seen) isTRUE(seen$edged) && seen$sums[["rising"]] > 0

#' A state that has stopped searching, if it is time to
#' @inheritParams link_effort
#' @inheritParams is_search_due
#' @noRd
end_search <- function(state, round, change, rate) {
  if (!state$searching) {
    return(state)
  }
  # A curve that splits two outcomes only gets steeper. With half as many columns as rows, any do.
  best <- state$model$best[[1]]
  narrow <- length(best$owner) < state$model$n / 2 && is.null(best$dual)
  foretold <- round > link_rounds[["global"]] && state$seen$sums[["misfits"]] == 0
  state$split <- state$open && narrow && foretold
  due <- is_search_due(state, change, rate) && !state$split
  state$searching <- due && round <= link_rounds[["searched"]]
  if (due && !state$searching) state$model$converged <- FALSE
  state
}

#' Must the settings be chosen again?
#' @inheritParams link_effort
#' @param rate (number) That over the last.
#' @noRd
is_search_due <- function(state, change, rate) {
  if (!state$explored || (!state$source$tilted && !is.null(state$seen$request$tilted))) {
    return(TRUE)
  }
  random <- any(with_trait(state$model$terms, "random"))
  left <- if (random) change / (1 - rate) else change
  stale <- abs(log(as.double(search_dispersion(state)) / state$source$variance))
  least <- link_changes[[if (random) "variances" else "searched"]]
  state$open && any(left > least, stale > link_changes[["searched"]])
}

#' How hard the next fit is to search
#' @inheritParams reweigh_link
#' @param change (number) Of this round.
#' @noRd
link_effort <- function(state, round, change) {
  moving <- change > link_changes[["moving"]]
  if (!state$searching || (moving && round == 1)) {
    return("none")
  }
  if (!state$explored || (moving && round <= link_rounds[["global"]])) "global" else "local"
}
