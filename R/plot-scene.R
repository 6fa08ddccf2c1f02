# A scene is what every plot of a fit starts from: the `fit`, `r` and `name` of one of its `parts`,
# as from response_parts(); the places in its frame of the rows `used` in fitting and of those
# `shown`; the `frame` and molded `rows` of the latter, and which of them are `doubted`; and the
# user's choices.

# The scene of a fit's first response.
new_scene <- function(fit, interval = "none", level = 0.95, terms = NULL, residuals = NULL,
                      p = NULL) {
  interval <- check_choice(interval, c("both", "confidence", "prediction", "none"))
  if (!is.null(terms)) {
    terms <- term_labels(fit)[match_terms(fit, if (length(terms) > 0) terms else NA, "terms")]
  }
  bands <- if (interval == "both") c("prediction", "confidence") else setdiff(interval, "none")
  used <- used_rows(fit)
  shown <- used[scatter_rows(length(used), most_points)]
  parts <- response_parts(fit)
  response_scene(parts[[1]], list(
    parts = parts, used = used, shown = shown,
    residuals = if (!is.null(residuals)) check_flag(residuals),
    bands = bands, p = plotted_centiles(parts[[1]]$fit, p, bands), asked = !is.null(p),
    level = check_level(level), terms = unique(terms),
    note = shown_note(length(shown), fit$model$n %||% length(used), "rows")
  ))
}

# A scene turned to one of its parts.
response_scene <- function(part, scene) {
  scene[names(part)] <- part
  scene$frame <- frame_rows(part$fit$frame, scene$shown)
  # The residuals of times depend on all the rows.
  scene$rows <- if (is_cox(part$fit$noise)) {
    pick_rows(training_rows(part$fit), scene$shown)
  } else {
    response_rows(part$fit, scene$frame)
  }
  robustness <- rep_len(part$fit$noise$robustness %||% 1, length(scene$used))
  replace(scene, "doubted", list(robustness[match(scene$shown, scene$used)] < 0.5))
}

# The panels that some function builds from the scene of each response.
response_panels <- function(scene, build) {
  collect_panels(seq_along(scene$parts), function(k) {
    if (k > 1) scene <- response_scene(scene$parts[[k]], scene)
    lapply(build(scene), title_panel, scene$name)
  })
}

# The phi terms that the user asked for.
wanted_terms <- function(scene, terms = scene$fit$model$terms) {
  Filter(function(term) is.null(scene$terms) || term$label %in% scene$terms, terms)
}

# The mean of a fit, less any offset, and its standard error.
model_curve <- function(scene, rows = scene$rows, se = FALSE) {
  if (inherits(scene$fit, "localreg")) {
    return(local_curve(scene$fit, rows))
  }
  model <- scene$fit$model
  sloped_curve(model, scene$r, components(model, scene$r, se), function(x) {
    evaluate_model(x, rows, se)
  })
}

# The residuals of the rows shown.
scene_residuals <- function(scene) response_column(scene$rows, scene$r) - model_curve(scene)$mean

# The same, to add to a term. Under a link they are scaled to an even variance, as in mgcv.
partial_residuals <- function(scene, predictor) {
  if (!has_link(scene$fit)) {
    return(scene_residuals(scene))
  }
  at <- scene$rows$at
  if (predictor > 0) {
    at[c("working", "residual")] <- lapply(at[c("information", "residuals")], `[`, , predictor + 1)
  }
  weights <- at$weights * at$working
  at$residual * sqrt(weights / mean(weights))
}

# The responses of the rows shown, less any offset on the scale of the link.
scene_responses <- function(scene) {
  rows <- scene$rows
  if (!has_link(scene$fit) || is.null(rows$offset)) {
    return(rows$observed %||% response_column(rows, scene$r))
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
