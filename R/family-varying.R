# Noise whose scale or skewness varies: each is a model of its own, fitted by Fisher scoring.

# Scoring overshoots where sigma is far too small. So a step stays within these bounds, and steps
# that turn back are halved, down to the share given.
scale_step <- c(down = -1.5, up = 1, least_share = 0.1)

# For each argument that takes a formula: what it models, and where a state keeps that model.
noise_parts <- rbind(
  sigma = c(value = "log_sigma", model = "model", words = "Log sigma"),
  skew = c(value = "skew", model = "skew_model", words = "Skew")
)

# A family whose parameters have models, each fitted by one of some scale_regression()s.
family_varying <- function(family, regressions) {
  utils::modifyList(family, list(
    update = function(noise, errors) {
      noise <- family$update(noise, errors)
      for (part in names(regressions)) {
        noise <- score_part(noise, errors, family, part, regressions[[part]])
      }
      noise
    },
    finish = function(noise) family$finish(noise[setdiff(names(noise), c("step", "damping"))])
  ))
}

# One step of scoring in the model of one parameter.
score_part <- function(noise, errors, family, part, regress) {
  name <- noise_parts[[part, "value"]]
  model <- noise_parts[[part, "model"]]
  now <- noise[[name]]
  slopes <- family$slopes(noise, scaled_residuals(noise, errors), name)
  prior <- (family$priors[[name]] %||% 0) / length(slopes$score)
  information <- slopes$information + prior
  found <- regress(
    now + (slopes$score - prior * now) / information, information * errors$complement,
    noise[[model]], errors$effort
  )
  step <- within_limits(found$fitted, family, name) - now
  last <- noise$step[[part]]
  turned <- sum(step * last) < -sum(last^2) / 2
  damping <- max((noise$damping[[part]] %||% 1) / (1 + turned), scale_step[["least_share"]])
  noise$step <- replace(as.list(noise$step), part, list(step))
  noise$damping <- replace(as.list(noise$damping), part, damping)
  noise[[model]] <- found$model
  bounded <- pmin.int(pmax.int(step, scale_step[["down"]]), scale_step[["up"]])
  noise[[name]] <- now + damping * bounded
  noise
}

# Values of a parameter, held within any limit that its family has.
within_limits <- function(values, family, name) {
  limit <- family$limits[[name]]
  if (is.null(limit)) values else pmin.int(pmax.int(values, -limit), limit)
}
