# The one reweighting loop. Each round updates a family from the last fit, and fits the mean again
# under the family's weights. A weigher gives its steps:
#   start(control)          the first state, with a `model`
#   reweigh(state, round)   the next, with the `effort` of its fit and whether it has `converged`
#   refit(state, control)   the same with a new model
#   finish(state)           the `model`, the family's `noise`, any `working` weights, and any
#                           `shift` from the response to the working one

#' Fit a mean under a family
#' @param weigher (list) From `noise_weigher()` or `link_weigher()`.
#' @param control (list) From `fit_control()`.
#' @return What the weigher finishes with. Its `noise` has the `rounds`, and whether they
#'   `converged`.
#' @noRd
fit_reweighted <- function(weigher, control) {
  single <- replace(control, "average", FALSE)
  state <- weigher$start(single)
  for (round in seq_len(control$rounds)) {
    tick(paste("reweighting, round", round))
    state <- weigher$reweigh(state, round)
    state <- weigher$refit(state, if (state$converged) control else single)
    if (state$converged) break
  }
  if (!state$converged) {
    caution(
      "convergence", "The reweighting did not converge in {round} rounds.",
      i = "Try a simpler formula for the mean or for the noise, or another link."
    )
  }
  fitted <- weigher$finish(state)
  fitted$noise[c("rounds", "converged")] <- list(round, state$converged)
  fitted
}
