# The panels of a whole fit that has several predictors: its mean, or the chance of each class.
joint_panels <- function(scene, view) {
  fit <- scene$fit
  classes <- if (has_classes(fit$noise)) fit$noise$levels
  trials <- if (heeds_weights(fit)) typical_weight(spread_weights(fit)) else 1
  collect_panels(seq_len(max(length(classes), 1)), function(j) {
    observed <- if (is.null(classes)) scene_responses(scene) else 1 * (scene$rows$observed == j - 1)
    label <- if (is.null(classes)) {
      response_label(scene)
    } else {
      paste("Chance of each class of", outcome_label(fit))
    }
    subject <- list(
      label = label, observed = observed, bands = intersect(scene$bands, "confidence"),
      middle = mean(observed),
      evaluate = function(frame, bands) {
        rows <- replace(mold(fit$blueprints$mean, frame), "offset", list(NULL))
        curve <- joint_curve(fit, rows, NULL, if (length(bands) > 0) scene$level, trials = trials)
        own <- function(x) if (is.matrix(x)) x[, j] else x
        list(y = own(curve$mean), se = own(curve$se), confidence = lapply(curve$limits, own))
      }
    )
    lapply(view_panels(scene, view, subject), title_panel, classes[j])
  })
}
