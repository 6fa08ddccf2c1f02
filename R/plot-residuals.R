#' Plot the residuals against the fitted values and against the quantiles of the noise
#' @param scene (list) A scene.
#' @noRd
plot_residuals <- function(scene) {
  panels <- collect_panels(scene$responses, function(r) {
    lapply(residual_panels(scene, r), title_panel, names(scene$responses)[r])
  })
  draw_panels(scene, panels, "Residual")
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
