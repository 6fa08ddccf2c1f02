#' @importFrom ggplot2 autoplot
#' @export
ggplot2::autoplot

#' Plot a fit
#'
#' `autoplot()` returns a ggplot, to which you can add layers, labels and themes. `plot()` also
#' draws it.
#'
#' # The fitted model
#' The default plot, `type = "fit"`, depends on the formula.
#'
#' | Model | Plot |
#' |---|---|
#' | One numeric input | The data, the curve and its bands, coloured by any factors |
#' | One term of two inputs | A map, blank far from the data, with contours of the standard error |
#' | One term of three inputs | Up to four maps, along the time input or else the last input |
#' | One term of more inputs | The response against its leave-one-out prediction |
#' | A factor of more than 12 levels | The sorted estimates of the levels, with intervals |
#' | A [phi_signal()] term | Its weight function, or a map of its surface |
#' | Several terms | A panel for each centred term, with its confidence band and partial residuals |
#'
#' Inputs are shown on their original scale, so `phi_smooth(log(x))` is drawn against `x`. Any
#' offset is subtracted from the response. In its own panel, a [phi_fourier()] term of a numeric
#' input is folded onto one period, and a term with a numeric `by` is drawn as that variable's
#' coefficient. The colours of a map diverge from zero for a term, and from the mean response for a
#' whole model.
#'
#' Prediction bands are for an observation of median weight. With Student noise, crosses mark the
#' rows whose weight is less than half. With skewed noise, centile curves replace the prediction
#' band.
#'
#' With a `family`, a model of one input is drawn on the scale of the response, with an offset of 0.
#' Terms and maps are drawn on the scale of the link. There is no prediction band for a binary
#' response, a quasi family or a model with an offset.
#'
#' # Other types
#' * `"residuals"` shows the residuals against the fitted values, a quantile plot, and the
#'   autocorrelations with limits for independent errors. It uses Pearson residuals, except that a
#'   `family` or skewed noise gets quantile residuals and a quasi family gets deviance residuals.
#'   Lags follow the time in `correlation`, or else an evenly spaced input, or else the order of the
#'   rows. If the `correlation` model is right, no autocorrelation remains.
#' * `"coefficients"` shows the estimates and their intervals, with random effects as a caterpillar
#'   plot. For a penalised [phi_linear()] term fitted in memory, it shows the paths of the
#'   coefficients against lambda. For a sparse prior, it shows the 20 inputs that are most likely to
#'   matter.
#' * `"basis"` shows the basis functions, or the kernel of a [phi_gp()] term that has none. With
#'   several inputs, it shows slices through their medians.
#' * `"tuning"` shows the criterion along each chosen setting, in units of log likelihood above its
#'   minimum. A dashed line marks the final value, which can differ from the minimum because of
#'   later steps in the search. An exact Gaussian process is scored on a sample of the rows.
#'
#' # Large fits
#' A plot shows at most 5,000 rows, 16 panels, 100 curves and 1,000 levels of a random effect. The
#' rows are picked without random numbers, and rows of weight zero are left out.
#'
#' @param object,x (`basisreg` or `localreg`) A fit.
#' @param type (string) The type of plot.
#' @param ... Must be empty in `autoplot()`. `plot()` passes them to `autoplot()`.
#' @param interval (string) The bands to draw around a curve.
#' @param level (number) The coverage of bands and intervals.
#' @param terms (character, numeric or `NULL`) The terms to show, named as in [predict.basisreg()].
#'   If they are given, `type = "fit"` always draws a panel for each.
#' @param residuals (flag or `NULL`) For `type = "fit"`, whether to draw the data or the partial
#'   residuals. `FALSE` draws a rug instead. `NULL` leaves out partial residuals if they would
#'   squeeze the curves into less than a third of their panels.
#' @param p (numeric or `NULL`) For a model of one input, the probabilities of centile curves.
#' @return A ggplot, which `plot()` returns invisibly.
#' @seealso [term_effects()], [geom_basisreg()], [autoplot.basisreg_grid()],
#'   [autoplot.basisreg_comparison()]
#' @examples
#' fit <- basisreg(dist ~ phi_gauss(speed), cars)
#' autoplot(fit)
#' autoplot(fit, "tuning")
#' autoplot(basisreg(Ozone ~ phi_gauss(Temp) + phi_gauss(Wind), airquality))
#' @export
autoplot.basisreg <- function(object,
                              type = c("fit", "basis", "coefficients", "residuals", "tuning"), ...,
                              interval = c("both", "confidence", "prediction", "none"),
                              level = 0.95, terms = NULL, residuals = NULL, p = NULL) {
  check_dots(...)
  local_progress("Plotting")
  type <- check_choice(type, c("fit", "basis", "coefficients", "residuals", "tuning"))
  scene <- new_scene(open_fit(object), interval, level, terms, residuals, p)
  switch(type,
    fit = plot_fit(scene),
    basis = plot_basis(scene),
    coefficients = plot_coefficients(scene),
    residuals = plot_residuals(scene),
    tuning = plot_tuning(scene)
  )
}

#' @rdname autoplot.basisreg
#' @export
autoplot.localreg <- function(object, type = c("fit", "residuals", "tuning"), ...,
                              interval = c("both", "confidence", "prediction", "none"),
                              level = 0.95, residuals = NULL) {
  check_dots(...)
  local_progress("Plotting")
  type <- check_choice(type, c("fit", "residuals", "tuning"))
  scene <- new_scene(open_fit(object, "localreg"), interval, level, residuals = residuals)
  switch(type,
    fit = plot_fit(scene),
    residuals = plot_residuals(scene),
    tuning = plot_neighbours(object)
  )
}

#' @rdname autoplot.basisreg
#' @export
plot.basisreg <- function(x, ...) {
  plot <- autoplot(x, ...)
  print(plot)
  invisible(plot)
}

#' @rdname autoplot.basisreg
#' @export
plot.localreg <- plot.basisreg
