#' Plot the residuals against the fitted values and the quantiles of the noise, and their
#' autocorrelation
#' @param scene (list) A scene.
#' @noRd
plot_residuals <- function(scene) {
  panels <- collect_panels(scene$responses, function(r) {
    panels <- c(residual_panels(scene, r), if (is.null(scene$fit$chunks)) lag_panels(scene, r))
    lapply(panels, title_panel, names(scene$responses)[r])
  })
  draw_panels(scene, panels, panels[[1]]$y$label)
}

#' The two panels of one response's residuals
#' @param scene (list) A scene.
#' @param r (number) The response.
#' @noRd
residual_panels <- function(scene, r) {
  fit <- scene$fit
  residual <- scene_residuals(scene, r)
  fitted <- response_column(scene$rows, r) - residual + (scene$rows$offset %||% 0)
  sigma <- if (inherits(fit, "localreg")) fit$sigma else stats::sigma(fit)[[r]]
  varying <- !is.null(fit$blueprints$sigma)
  residual <- weigh(residual, scene$rows)
  if (varying) residual <- residual * sigma / noise_scale(fit, scene$frame, r)
  y <- new_axis(if (varying || any(fit$frame$weights != 1)) "Pearson residual" else "Residual")

  df <- min(noise_shape(fit)["df"], Inf, na.rm = TRUE)
  ranks <- rank(residual, ties.method = "first")
  quantiles <- noise_family(fit$noise$family)$quantile(fit$noise, stats::ppoints(ranks), Inf)[ranks]
  law <- if (is.finite(df)) paste0("Quantile of t on ", short_numbers(df), " df")
  list(
    list(
      x = new_axis("Fitted value"), y = y, points = scene_points(scene, fitted, residual),
      curve = straight_line(range(fitted), 0)
    ),
    list(
      x = new_axis(law %||% "Normal quantile"), y = y,
      points = scene_points(scene, quantiles, residual),
      curve = if (is.finite(sigma)) straight_line(range(quantiles), sigma * range(quantiles))
    )
  )
}

#' A list of the panel of one response's autocorrelation; empty if there is none
#' @inheritParams residual_panels
#' @noRd
lag_panels <- function(scene, r) {
  fit <- scene$fit
  fit$frame$na_action <- NULL
  series <- lag_order(fit, scene$used)
  residual <- if (inherits(fit, "localreg")) {
    stats::residuals(fit)
  } else {
    as.matrix(stats::residuals(fit, "normalized"))[, r]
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

#' The order along which a fit's residuals may be correlated
#' @param fit (`basisreg` or `localreg`) A fit.
#' @param used (integer) The rows of positive weight.
#' @return The `rows` in that order, any `group` of each row of the frame, and `words` for it.
#' @noRd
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
