# The panels of type = "fit". A subject is what a panel shows: the whole model or one term. It has
# a `label` for its axis, the `observed` value at each row shown, the `middle` of a map's scale, and
# `evaluate(frame, bands)`, which gives `y`, its `se` and the limits of each band. One with
# probabilities `p` also gives `centiles()`.

# Plot the fit.
plot_fit <- function(scene) {
  fit <- scene$fit
  view <- if (is.null(scene$terms)) whole_view(scene)
  whole <- inherits(fit, "localreg") || (is.null(scene$terms) && length(formula_labels(fit)) <= 1)
  # On the response's scale, one corner can take all of a map's colours. A time has no mean to draw.
  # A signal is seen through its weights.
  signal <- with_trait(fit$model$terms, "signal")
  if (any(all(has_link(fit), length(view$along) > 1), is_cox(fit$noise), signal)) {
    view <- NULL
    whole <- FALSE
  }
  partial <- all(is.null(view), !whole | is_joint(fit$noise))
  panels <- response_panels(scene, function(scene) fit_panels(scene, view, partial))
  if (length(panels) == 0) fail("plot", "This fit has no terms to draw.")
  shown <- scene$residuals %||% !(partial && any(has_classes(fit$noise), are_flattened(panels)))
  if (all(!shown, is.null(scene$residuals))) {
    panels[[1]]$notes <- c(panels[[1]]$notes, "Partial residuals are left out.")
  }
  if (isFALSE(scene$residuals)) panels <- lapply(panels, replace, "sites", list(NULL))
  check_centiles(scene, panels)
  panels <- lapply(panels, thin_points, shown)
  draw_panels(scene, panels, if (partial) paste0("Partial effect", link_words(fit)) else "Response")
}

# The panels of one response: of each term if they are `partial`, else of the whole model.
fit_panels <- function(scene, view, partial) {
  if (partial) {
    mixture <- components(scene$fit$model, scene$r, "confidence" %in% scene$bands)
    labels <- scene$terms %||% usual_labels(scene$fit)
    collect_panels(labels, function(label) term_panels(scene, label, mixture))
  } else if (is.null(view)) {
    list(prediction_panel(scene))
  } else if (has_further(scene$fit)) {
    joint_panels(scene, view)
  } else {
    view_panels(scene, view, model_subject(scene, view))
  }
}

# Points are left out where the typical curve and its band would fill less than this share of its
# panel's height.
least_height <- 1 / 3

# Would their points flatten the curves of some panels?
are_flattened <- function(panels) {
  shares <- lapply(Filter(function(panel) !is.null(panel$optional), panels), function(panel) {
    drawn <- c(panel$curve$y, panel$strands$y, panel$bands$lower, panel$bands$upper)
    if (!anyNA(panel$points$y)) diff(range(drawn)) / diff(range(drawn, panel$points$y))
  })
  isTRUE(stats::median(as.double(unlist(shares)), na.rm = TRUE) < least_height)
}

# A panel without its points, unless they are to be shown or are all that it has.
thin_points <- function(panel, shown) {
  if (is.null(panel$optional) || (shown && !anyNA(panel$points$y))) {
    return(panel)
  }
  if (panel$optional == "rug") panel$rug <- panel$points[c("x", "level")]
  panel$points <- NULL
  panel
}

# Add a line to the title of a panel.
title_panel <- function(panel, title) replace(panel, "title", list(c(title, panel$title)))

# The view of the whole model, or `NULL` if it has no readable one.
whole_view <- function(scene) {
  blueprints <- scene$fit$blueprints
  mean <- blueprints$mean
  keys <- predictor_keys(replace(mean, "offsets", list(NULL)))
  if (length(keys) == 0 || sum(!with_trait(own_terms(mean), "markov")) > 1) {
    return(NULL)
  }
  # Two inputs make a map only if some term joins them.
  joined <- any(
    inherits(scene$fit, "localreg"), length(mean$terms[1][[1]]$inputs) > 1,
    attr(mean$plain, "order") > 1, length(formula_labels(scene$fit)) == 1
  )
  sliced <- is_mappable(mean$terms[1][[1]]) && length(mean$terms[[1]]$inputs) == 3
  view <- new_view(scene, keys, 1 + joined + sliced)
  crowded <- length(view$groups) > most_levels && length(formula_labels(scene$fit)) > 1
  if (is.null(view) || crowded) {
    return(NULL)
  }
  if (length(blueprints) == 1) view else noise_view(scene, view)
}

# A view that also covers the keys of `sigma` and `skew`, if it can with no further axis.
noise_view <- function(scene, view) {
  keys <- unlist(lapply(scene$fit$blueprints[-1], predictor_keys), use.names = FALSE)
  wider <- new_view(scene, union(view$keys, keys))
  fits <- identical(wider$along, view$along) && length(wider$groups) <= most_levels
  if (fits) wider else c(view, list(unknown_noise = TRUE))
}

# The name of a response, less any offset.
response_label <- function(scene) {
  blueprint <- scene$fit$blueprints$mean
  if (has_link(scene$fit)) {
    name <- scene$name %||% outcome_label(scene$fit)
    return(paste0(name, if (length(blueprint$offsets) > 0) ", at an offset of 0"))
  }
  name <- scene$name %||% blueprint$response
  paste(c(name, blueprint$offsets), collapse = " - ")
}

# The whole model as a subject.
model_subject <- function(scene, view) {
  fit <- scene$fit
  noisy <- is.null(view$unknown_noise) & shows_new_responses(fit)
  p <- if (noisy && length(view$along) == 1) scene$p
  bands <- setdiff(scene$bands, if (!noisy || !is.null(p)) "prediction")
  weight <- typical_weight(spread_weights(fit))
  observed <- scene_responses(scene)
  weighted <- any("prediction" %in% bands, !is.null(p)) & any(fit$frame$weights != 1)
  list(
    label = response_label(scene), observed = observed, bands = bands, p = p,
    middle = mean(observed), notes = c(
      if (all(!is.null(view$unknown_noise), "prediction" %in% scene$bands)) {
        "No prediction band: sigma depends on other variables."
      },
      if (weighted && heeds_weights(fit)) {
        paste0("The prediction band is for the median weight, ", short_numbers(weight), ".")
      }
    ),
    evaluate = function(frame, bands) {
      curve <- model_curve(scene, mold(fit$blueprints$mean, frame), length(c(bands, p)) > 0)
      limits <- lapply(stats::setNames(nm = bands), function(band) {
        interval_limits(fit, curve, band, scene$level, frame, weight, scene$r)
      })
      shown <- response_curve(fit, curve)
      centiles <- function() new_quantiles(fit, curve, frame, weight, p, scene$r)
      c(list(y = shown$mean, se = shown$se, centiles = centiles), limits)
    }
  )
}

# Would a band for new responses tell a reader anything? Not one from 0 to 1, nor one for counts
# that are drawn as rates.
shows_new_responses <- function(fit) {
  !has_link(fit) ||
    (has_distribution(fit) && !fit$noise$binary && length(fit$blueprints$mean$offsets) == 0)
}

# What a term's values are called.
partial_label <- function(scene) {
  fit <- scene$fit
  paste("Partial effect on", if (has_link(fit)) predictor_label(fit) else response_label(scene))
}

# The panels of one term.
term_panels <- function(scene, label, mixture) {
  fit <- scene$fit
  k <- match(label, formula_labels(fit))
  term <- phi_term(fit, label)
  if (has_trait(term, "signal")) {
    return(signal_panels(scene, k))
  }
  evaluate <- function(rows, se) {
    sloped_curve(fit$model, scene$r, mixture, function(mixture) {
      effect_evaluator(fit, mixture, centred_effect(fit, k))(rows, se)
    })
  }
  effect <- evaluate(scene$rows, FALSE)$mean
  keys <- term_keys(fit, label)
  most <- 2 + is_mappable(term)
  varying <- !is.null(term$multiplier) && length(term$inputs) %in% seq_len(most) &&
    !is.null(new_view(scene, c(term$inputs, term$by), most))
  subject <- list(
    label = partial_label(scene), observed = effect + partial_residuals(scene, predictor_of(term)),
    bands = intersect(scene$bands, "confidence"), middle = 0,
    random = k %in% random_places(fit) & length(term$inputs) > 0,
    evaluate = function(frame, bands) {
      rows <- mold(fit$blueprints$mean, frame)
      if (varying) rows$multipliers[[term$id]][] <- 1
      curve <- evaluate(rows, length(bands) > 0)
      limits <- if (length(bands) > 0) {
        interval_limits(fit, curve, bands, scene$level, r = scene$r, scale = "link")
      }
      list(y = curve$mean, se = curve$se, confidence = limits)
    }
  )
  if (varying) {
    keys <- c(term$inputs, term$by)
    # No row observes a coefficient. Panels share one axis title, so its own goes in the strip.
    label <- coefficient_label(fit, term)
    subject[c("label", "observed")] <- list(label, NA * effect)
  }
  view <- new_view(scene, keys, most)
  if (!is.null(term$traits[["period"]]) && identical(view$along, term$inputs)) {
    dated <- is.object(fit$frame$columns[[term$inputs]])
    folds <- !dated && input_spans(term) > 2 * term$traits$period
    view$period <- if (folds) term$traits$period
  }
  panels <- if (is.null(view)) {
    list(diagonal_panel(scene, effect, subject$observed, "Contribution of", subject$label))
  } else {
    view_panels(scene, view, subject)
  }
  lapply(panels, title_panel, shown_labels(fit, label))
}

# The response against its prediction, for a model with too many inputs to draw.
prediction_panel <- function(scene) {
  fit <- scene$fit
  label <- response_label(scene)
  observed <- response_column(scene$rows, scene$r)
  # Fitted values flatter a flexible model, unless it has so many rows that no one of them matters.
  flexible <- inherits(fit, "localreg") || length(fit$model$terms) > 0
  if (!flexible || !is.null(fit$chunks) || !is.null(scene$note)) {
    fitted <- response_scale(fit, observed - scene_residuals(scene))
    return(diagonal_panel(scene, fitted, scene_responses(scene), "Fitted value", label))
  }
  predicted <- if (inherits(fit, "localreg")) {
    smooth_points(fit, fit$x, min(fit$k, nrow(fit$x) - 1), scene$shown, TRUE)[[1]][, "mean"]
  } else {
    observed - leave_one_out(fit, training_rows(fit), scene$r)$loo[scene$shown]
  }
  panel <- diagonal_panel(
    scene, response_scale(fit, predicted), scene_responses(scene), "Leave-one-out prediction",
    label
  )
  if (any(vapply(fit$model$terms, is_trained, NA))) {
    panel$notes <- "The hidden units were fitted to all rows, so new rows will lie further off."
  }
  panel
}

# A panel of points about the line of equality.
diagonal_panel <- function(scene, x, y, x_label, y_label) {
  known <- !is.na(x)
  ends <- range(if (any(known)) x[known] else y)
  list(
    x = new_axis(x_label), y = new_axis(y_label), points = scene_points(scene, x, y)[known, ],
    curve = straight_line(ends, ends), notes = shown_note(sum(known), length(x), "predictions")
  )
}

# A straight line, as the curve of a panel.
straight_line <- function(x, y) data.frame(x = x, y = y, level = factor(NA), piece = 1L)
