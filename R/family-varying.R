# Noise whose scale varies: log sigma is a second model, fitted by Fisher scoring.

# Scoring overshoots where sigma is far too small. So a step in log sigma stays within these bounds,
# and steps that turn back are halved, down to the share given.
scale_step <- c(down = -1.5, up = 1, least_share = 0.1)

#' A family with a model for its log scale. See `family-noise.R` for what a family holds.
#' @param family (list) The family at any one scale.
#' @param regress (function) Takes a working response, its weights, the last model or `NULL`, and an
#'   effort. It gives the next `model` and its `fitted` values.
#' @noRd
family_varying <- function(family, regress) {
  utils::modifyList(family, list(
    update = function(noise, errors, effort) {
      information <- family$information(noise)
      score <- family$score(noise, errors$squares * exp(-2 * noise$log_sigma))
      found <- regress(
        noise$log_sigma + score / information, information * errors$complement, noise$model, effort
      )
      step <- found$fitted - noise$log_sigma
      turned <- sum(step * noise$step) < -sum(noise$step^2) / 2
      noise$damping <- max((noise$damping %||% 1) / (1 + turned), scale_step[["least_share"]])
      noise[c("model", "step")] <- list(found$model, step)
      scale <- noise$log_sigma +
        noise$damping * pmin(pmax(step, scale_step[["down"]]), scale_step[["up"]])
      noise$log_sigma <- scale
      # The family updates its shape, but the scale stays that of the model.
      replace(family$update(noise, errors, effort), "log_sigma", list(scale))
    },
    finish = function(noise) family$finish(noise[setdiff(names(noise), c("step", "damping"))])
  ))
}
