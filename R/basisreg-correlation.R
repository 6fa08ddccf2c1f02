#' Serial correlation and forecasts
#'
#' `correlation = ~ time` in [basisreg()] gives the errors a first-order autoregressive, or AR(1),
#' correlation. `~ time | group` gives each group its own series, and `~ 1` uses the order of the
#' rows as the time. By default, such errors are used only where the data clearly call for them: see
#' [basisreg-noise].
#'
#' # The model
#' The errors of two rows in one group have correlation `rho^(lag / spacing)`, where the spacing is
#' the median time between neighbouring rows. Times can be uneven, and rows can be in any order.
#' Dates that step by calendar months are counted in months, and date-times that step by days are
#' counted in days. `rho` can be negative only if all lags are whole multiples of the spacing.
#'
#' `rho` is estimated by marginal likelihood, whichever criterion `select` names. Tests and
#' intervals allow for its uncertainty, as [basisreg-mixed] describes. `sigma()` is the standard
#' deviation of one row's error. `deviance()`, `criteria()`, `hatvalues()` and leave-one-out
#' residuals refer to the whitened rows, from which the part that the previous row predicts has been
#' removed.
#'
#' # Latent series
#' With a `family`, with Student or skewed noise, or when a time is repeated within a group, the
#' AR(1) series is instead a latent (or *hidden*) term of the linear predictor, in addition to the
#' independent noise. It is listed as `series`, with an `sd` and a `rho` that are chosen by the
#' criterion in `select`. Like a random effect, it is included in `fitted()` and the residuals, and
#' is integrated out of `logLik()`. Prediction intervals include its variance.
#'
#' # Forecasts
#' By default, [predict()][predict.basisreg] gives the mean curve and ignores the correlation. With
#' `carry_over = TRUE`, it also uses the training rows at nearby times, both to forecast beyond the
#' ends of a series and to fill its gaps. This adjustment fades with the lag, and is zero for a new
#' group. `newdata` must contain the time and any group, and a response in it is not used. With
#' `correlation = ~ 1`, the new rows are taken to follow the last row of their group.
#'
#' With Gaussian errors, the result is the mean of a new observation given all the training
#' observations, so at a training row it equals the observed value. Its prediction interval includes
#' only the noise that those observations leave unexplained. With a latent series, the result
#' includes the estimated value of the series, so at a training row it equals the fitted value.
#' Standard errors and intervals include the uncertainty of that value, and `marginal = TRUE`
#' averages over it. Forecasts hold `rho` at its estimate.
#' @references Pinheiro, J. C. and Bates, D. M. (2000). *Mixed-Effects Models in S and S-PLUS*,
#'   chapter 5. Springer.
#' @name basisreg-correlation
NULL
