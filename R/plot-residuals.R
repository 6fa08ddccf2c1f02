# Plot the residuals against the fitted values and the quantiles of the noise, and their
# autocorrelation.
plot_residuals <- function(scene) {
  panels <- response_panels(scene, function(scene) {
    c(residual_panels(scene), if (is.null(scene$fit$chunks)) lag_panels(scene))
  })
  draw_panels(scene, panels, panels[[1]]$y$label)
}

# The two panels of one response's residuals.
residual_panels <- function(scene) {
  fit <- scene$fit
  fitted <- scene$rows[["at"]]$eta %||% (model_curve(scene)$mean + (scene$rows$offset %||% 0))
  symmetric <- !has_link(fit) && is.null(fit$noise[["skew"]])
  shown <- if (symmetric) symmetric_residuals(scene) else normal_residuals(scene)
  y <- new_axis(shown$label)
  ranks <- rank(shown$values, ties.method = "first")
  df <- min(noise_shape(fit)["df"], Inf, na.rm = TRUE)
  quantiles <- stats::qt(stats::ppoints(length(ranks)), df)[ranks]
  law <- if (is.finite(df)) paste0("Quantile of t on ", short_numbers(df), " df")
  list(
    list(
      x = new_axis(if (has_link(fit)) "Linear predictor" else "Fitted value"), y = y,
      points = scene_points(scene, fitted, shown$values), curve = straight_line(range(fitted), 0)
    ),
    list(
      x = new_axis(law %||% "Normal quantile"), y = y,
      points = scene_points(scene, quantiles, shown$values),
      curve = if (is.finite(shown$sigma)) {
        straight_line(range(quantiles), shown$sigma * range(quantiles))
      }
    )
  )
}

# The `values` of the residuals shown, their `label`, and the `sigma` that they should have.
symmetric_residuals <- function(scene) {
  fit <- scene$fit
  sigma <- if (inherits(fit, "localreg")) fit$sigma else residual_scale(fit, scene$r)
  varying <- !is.null(fit$blueprints$sigma)
  values <- weigh(scene_residuals(scene), scene$rows)
  if (varying) values <- values * sigma / noise_scale(fit, scene$frame, scene$r)
  label <- if (varying || any(fit$frame$weights != 1)) "Pearson residual" else "Residual"
  list(values = values, label = label, sigma = sigma)
}

# The same where only quantile residuals can be read as normal ones.
normal_residuals <- function(scene) {
  fit <- replace(scene$fit, "frame", list(scene$frame))
  of_type <- function(type) row_residuals(fit, scene$rows, scene$r, type)
  if (has_distribution(fit) || is_cox(fit$noise)) {
    list(values = of_type("quantile"), label = "Quantile residual", sigma = 1)
  } else {
    list(values = of_type("deviance"), label = "Deviance residual", sigma = residual_scale(fit))
  }
}

# A list of the panel of one response's autocorrelation; empty if there is none.
lag_panels <- function(scene) {
  fit <- scene$fit
  fit$frame$na_action <- NULL
  series <- lag_order(fit, scene$used)
  residual <- if (inherits(fit, "localreg")) {
    stats::residuals(fit)
  } else {
    row_residuals(
      fit, training_rows(fit), scene$r, if (is_joint(fit$noise)) "quantile" else "normalized"
    )
  }
  residual <- unname(residual[series$rows] - mean(residual[series$rows]))
  n <- length(residual)
  group <- rep_len(series$group %||% 1, fit$frame$n)[series$rows]
  # As many lags as stats::acf() shows.
  lags <- seq_len(min(10 * log10(n), max(tabulate(match(group, group))) - 1))
  if (length(lags) == 0 || !isTRUE(sum(residual^2) > 0)) {
    return(list())
  }
  products <- vapply(lags, function(lag) {
    later <- seq(lag + 1, n)
    sum((residual[later] * residual[later - lag])[group[later] == group[later - lag]])
  }, 0)
  ticks <- unique(round(pretty(lags)))
  list(list(
    x = new_axis(paste("Lag", series$words), ticks, format(ticks, trim = TRUE)),
    y = new_axis("autocorrelation"), both_axes = TRUE,
    bars = data.frame(x = lags, y = products / sum(residual^2)),
    limits = data.frame(y = c(-1, 1) * stats::qnorm((1 + scene$level) / 2) / sqrt(n))
  ))
}

# The order along which a fit's residuals may be correlated. It gives the `rows` in that order, any
# `group` of each row of the frame, and `words` for it.
lag_order <- function(fit, used) {
  time <- fit$frame$columns[["(time)"]]
  if (!is.null(time)) {
    group <- rep_len(as.integer(fit$frame$columns[["(group)"]] %||% 1L), fit$frame$n)
    return(list(rows = used[order(group[used], time[used])], group = group, words = "in time"))
  }
  for (term in fit[["model"]]$terms) {
    series <- find_series(fit, term)
    if (!is.null(series)) {
      return(c(series, list(words = paste("in", term$inputs))))
    }
  }
  list(rows = used, words = "in rows")
}
