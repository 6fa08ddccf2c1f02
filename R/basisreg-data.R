#' Types of data, and saved fits
#'
#' This page describes how [basisreg()] reads dates, text and imported data, and what a fit keeps of
#' them.
#'
#' # Dates and durations
#' Dates are counted in days, date-times and lubridate's periods in seconds, and a `difftime` in its
#' own units. The `width` or `period` of such an input can be a `difftime` or a lubridate period.
#'
#' # Text
#' Text is treated as a factor, as in [lm()], with checks for columns that were probably read
#' wrongly:
#'
#' * Numbers stored as text are an error, unless values such as `"V58.6"` or `"038.9"` show that
#'   they are codes.
#' * Dates and clock times stored as text are an error in a `phi_*()` term. Elsewhere they are
#'   categories, with a warning if there are more than 20.
#' * Amounts such as `"$942"` give a warning.
#'
#' # Imported data
#' Codes that SPSS declares to be missing are treated as `NA`, also in new data. A labelled variable
#' from SPSS or Stata must be converted to a factor or to numbers before it is used as `by`. If a
#' factor has `NA` as one of its levels, that level is treated like any other.
#'
#' 64-bit integers keep all their digits when they are used as ids. Values of a curve's input that
#' differ only by rounding, as after storage in single precision, count as one value.
#'
#' # Programming with formulas
#' In a formula, `get(name)` and `.data[[name]]` stand for the variable that `name` names when the
#' model is fitted.
#'
#' # Saved fits
#' A fit is an ordinary R object with a format version, so it can be saved with [saveRDS()] and read
#' by later releases. It holds a copy of the variables that its formulas use, and nothing else from
#' the workspace. If a formula uses `d$w`, the fit keeps that column only. An object that the
#' formula passes whole to a package's function, as in `offset(predict(model, d))`, is kept whole.
#' @name basisreg-data
NULL
