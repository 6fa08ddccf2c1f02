#' @importFrom ggplot2 autoplot
#' @export
ggplot2::autoplot

#' Plot a fit
#'
#' `autoplot()` returns a ggplot, to which layers, labels and themes can be added. `plot()` also
#' draws it. Rows of weight zero are left out. Of more than 5,000 rows, a sample of at most that
#' many is shown; it is picked with no random numbers.
#'
#' # The fit
#' What `type = "fit"` shows depends on the formula. Inputs are on their raw scale, so
#' `phi_gauss(log(x))` is drawn against `x`. Any offset is taken from the response.
#'
#' | Model | Plot |
#' |---|---|
#' | One numeric input | The data, the curve and its bands; a colour for each level of any factors |
#' | One term of two inputs | A map, blank far from the data, with contours of its standard error |
#' | One term of three inputs | A row of up to four maps, through time |
#' | A factor of more than 12 levels | Their estimates and intervals, sorted |
#' | One term of more inputs | The response against its leave-one-out prediction |
#' | A [phi_signal()] term | Its weight function, or a map of its surface |
#' | Several terms | A panel for each, centred, with its confidence band and partial residuals |
#'
#' A map's colours diverge from zero for a term, and from the mean response for a whole model.
#' A row of maps steps through the input that is a date, a time or a duration, or else through the
#' last. They share one scale of colours, and each shows the rows nearest to it in that input.
#' In its own panel, a term of more than three inputs has its contribution along the axis, and a
#' [phi_fourier()] term of a plain number is folded onto one period. A term with a numeric `by` is
#' drawn as that variable's coefficient. A prediction band follows the
#' `sigma` formula, and is for the median weight. With Student noise, crosses mark the rows that
#' count for less than half. Each response has its own panels. At most 16 panels are drawn,
#' and the curves of at most 100 levels.
#'
#' Under a `family`, a model of one input is drawn on the scale of the response, at an offset of 0.
#' Terms and maps are on that of the link. There is no prediction band for a binary response, a
#' quasi family or a model with an offset. Under skewed noise, centile curves take its place, with a
#' chart for each level of any factors.
#'
#' # Other types
#' * `"basis"`: the basis functions. With several inputs, slices along each of the first six,
#'   through the medians of the others. For a [phi_gp()] with none, its kernel about some rows.
#' * `"coefficients"`: estimates and intervals. Each effect of a [phi_random()] term has a panel of
#'   its levels, sorted: a caterpillar plot, of at most 1,000. For a penalised [phi_linear()] term
#'   fitted in memory, their paths against lambda instead, with all other settings held fixed. Under
#'   a sparse prior, the 20 inputs that are likeliest to matter.
#' * `"residuals"`: Pearson residuals against the fitted values, and against the quantiles of the
#'   noise distribution; and their autocorrelation, between dashed limits for independent noise.
#'   Lags follow the time of `correlation`, after which none should be left; or else an evenly
#'   spaced input; or else the order of the rows. A `family` or skewed noise gets quantile
#'   residuals, and a quasi family deviance residuals.
#' * `"tuning"`: the criterion along each setting that was searched, in units of log likelihood
#'   above the best in that panel. A dashed line marks the final value, which later steps of the
#'   search may have moved from the panel's minimum. A large model gets fewer points, and a kernel
#'   matrix is scored on a sample of 800 rows.
#'
#' @param object,x (`basisreg` or `localreg`) A fit.
#' @param type (string) Which plot.
#' @param ... Must be empty in `autoplot()`. `plot()` passes them to it.
#' @param interval (string) Which bands to draw about a curve.
#' @param level (number) The coverage of bands and intervals.
#' @param terms (character or `NULL`) The terms to show, named as in `predict(type = "terms")`.
#'   Giving them always makes `type = "fit"` draw a panel for each.
#' @param residuals (flag or `NULL`) For `type = "fit"`, draw the data or the partial residuals? If
#'   not, a rug shows where the rows are. `NULL` leaves out partial residuals where the curves would
#'   otherwise fill less than a third of their panels.
#' @param p (numeric or `NULL`) For a model of one input, the probabilities of centile curves.
#' @return A ggplot; from `plot()`, invisibly.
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
