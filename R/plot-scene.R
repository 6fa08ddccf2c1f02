# A scene is what every plot of a fit starts from: the `fit`; the places in its frame of the rows
# `used` in fitting and of those `shown`; the `frame` and molded `rows` of the latter, and which of
# them are `doubted`; all the molded `training()` rows; and the user's choices.

# The scene of a fit.
new_scene <- function(fit, interval = "none", level = 0.95, terms = NULL, residuals = NULL,
                      p = NULL) {
  interval <- check_choice(interval, c("both", "confidence", "prediction", "none"))
  if (!is.null(terms)) {
    terms <- term_labels(fit)[match_terms(fit, if (length(terms) > 0) terms else NA, "terms")]
  }
  bands <- if (interval == "both") c("prediction", "confidence") else setdiff(interval, "none")
  used <- used_rows(fit)
  picked <- scatter_rows(length(used), most_points)
  frame <- frame_rows(fit$frame, used[picked])
  delayedAssign("training", mold(fit$blueprints$mean, fit$frame))
  list(
    fit = fit, used = used, shown = used[picked], frame = frame, training = function() training,
    residuals = if (!is.null(residuals)) check_flag(residuals),
    rows = response_rows(fit, frame),
    doubted = rep_len(fit$noise$robustness %||% 1, length(used))[picked] < 0.5,
    bands = bands, p = plotted_centiles(fit, p, bands), asked = !is.null(p),
    level = check_level(level), terms = unique(terms),
    responses = if (inherits(fit, "localreg")) 1L else responses(fit),
    note = shown_note(frame$n, fit$model$n %||% length(used), "rows")
  )
}

# The phi terms that the user asked for.
wanted_terms <- function(scene, terms = scene$fit$model$terms) {
  Filter(function(term) is.null(scene$terms) || term$label %in% scene$terms, terms)
}

# The mean of a fit, less any offset, and its standard error.
model_curve <- function(fit, rows, r, se = FALSE) {
  if (inherits(fit, "localreg")) {
    return(local_curve(fit, rows))
  }
  evaluate_model(components(fit$model, r, se), rows, se)
}

# The residuals of the rows shown.
scene_residuals <- function(scene, r) {
  response_column(scene$rows, r) - model_curve(scene$fit, scene$rows, r)$mean
}

# The same, to add to a term. Under a link they are scaled to an even variance, as in mgcv.
partial_residuals <- function(scene, r) {
  if (!has_link(scene$fit)) {
    return(scene_residuals(scene, r))
  }
  rows <- replace(scene$rows, "observed", list(as.matrix(scene$rows$observed)[, r]))
  at <- link_at(one_response(scene$fit, r), rows)
  weights <- at$weights * at$working
  at$residual * sqrt(weights / mean(weights))
}

# The responses of the rows shown, less any offset on the scale of the link.
scene_responses <- function(scene, r) {
  rows <- scene$rows
  if (!has_link(scene$fit)) {
    return(response_column(rows, r))
  }
  rows$observed <- as.matrix(rows$observed)[, r]
  if (is.null(rows$offset)) {
    return(rows$observed)
  }
  family <- link_family(scene$fit$noise)
  eta <- suppressWarnings(family$linkfun(rows$observed))
  ifelse(is.finite(eta), family$linkinv(eta - rows$offset), rows$observed)
}

# The rows shown, as the points of a panel.
scene_points <- function(scene, x, y, level = NA) {
  data.frame(x = as.double(x), y = as.double(y), level = factor(level), doubted = scene$doubted)
}

# The weight of a typical row, which prediction bands are drawn for.
typical_weight <- function(weights) if (is.null(weights)) 1 else stats::median(weights[weights > 0])

# The axis of a variable of a fit.
scene_axis <- function(scene, name) variable_axis(name, scene$fit$frame$columns[[name]])
