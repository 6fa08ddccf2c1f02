# Quantiles of a new observation, and their confidence limits.

predict_quantiles <- function(fit, newdata, excluded, weights, p, wanted) {
  idle <- idle_keys(fit, excluded, TRUE)
  at <- prediction_rows(fit, newdata, names(fit$blueprints), excluded, idle)
  weights <- prediction_weights(fit, at, weights, is.null(newdata))
  list_responses(fit, function(fit, r) {
    own <- predict_curve(fit, at$rows, r, TRUE, excluded)
    curve <- with_groups(fit, r, own, at$rows, excluded)
    find <- function(fit, shift = 0) {
      curve$mean <- curve$mean + shift
      quantiles <- do.call(cbind, new_quantiles(fit, curve, at$frame, weights, p, r))
      `colnames<-`(quantiles, names(stats::quantile(0, p)))
    }
    centre <- find(fit)
    if (wanted$interval == "none") {
      return(at$pad(centre))
    }
    # The effect of a new level is part of what a quantile describes.
    se <- sqrt(pmax(own$se^2 - (own$unseen %||% 0), 0))
    half <- t_quantile(wanted$level, curve_df(fit, r, own)) * se
    moved <- c(
      list(list(find(fit, -half), find(fit, half))),
      lapply(nudged_fits(fit, r, at$frame, wanted$level), lapply, find)
    )
    lapply(c(list(fit = centre), joined_limits(centre, moved)), at$pad)
  })
}

# The limits of an estimate, from its values at the two limits of each of its independent parts: the
# method of variance estimates recovery (Zou and Donner, Statistics in Medicine 27, 2008).
joined_limits <- function(centre, moved) {
  reach <- function(pick) {
    sqrt(Reduce(`+`, lapply(moved, function(pair) (pick(centre, pair[[1]], pair[[2]]) - centre)^2)))
  }
  list(lwr = centre - reach(pmin), upr = centre + reach(pmax))
}

# For each part of a fit's noise, the two fits that have it at its limits. A `nudge` is added to a
# part's values at the rows of the frame.
nudged_fits <- function(fit, r, frame, level) {
  parts <- if (frame$n > 0) c(names(fit$blueprints)[-1], if (!is.null(fit$noise[["zero"]])) "zero")
  errors <- lapply(stats::setNames(nm = parts), function(part) {
    if (part == "zero") {
      return(predict_curve(fit, mold(fit$blueprints$mean, frame), 1, TRUE, NULL, 1)$se)
    }
    rows <- mold(fit$blueprints[[part]], frame)
    evaluate_model(components(part_model(fit, part), 1, TRUE), rows, TRUE)$se
  })
  nudges <- lapply(errors, function(se) lapply(c(-1, 1) * t_quantile(level, Inf), `*`, se))
  if (is.null(nudges$sigma) && is.finite(interval_df(fit))) {
    nudges$sigma <- log(chi_square_ratios(residual_df(fit, r), level)) / 2
  }
  Map(function(part, pair) {
    lapply(pair, function(nudge) c(fit, list(nudge = stats::setNames(list(nudge), part))))
  }, names(nudges), nudges)
}
