# A family says how the response varies about its mean. It is a list of functions, made afresh for
# each use from the plain `noise` that a fit holds, which is also the state of the reweighting loop.
#
# To fit:
#   start(unit)                    the first state, for residuals of about this size
#   update(noise, errors, effort)  the next, from the `squares` of the residuals in that unit,
#                                  corrected for leverage, and the `complement` of each leverage
#   weights(noise)                 what multiplies the rows' own weights in the next fit
#   finish(noise)                  the state to keep
#   inflation(noise)               what the last fit's standard errors must be multiplied by
# For a residual over its scale:
#   log_density(noise, z), quantile(noise, p, df), draw(noise, n)
#                                  `df` being the degrees of freedom of the estimate of that scale
#   score(noise, squares), information(noise)   of the log scale, for a model of it
# To report:
#   shape(noise)                   its named parameters besides the scale
#   words(noise, show)             what stands before the scale in print; `show` formats a number
#
# A state holds `family`, the name; `unit`; `log_sigma`, the log of each row's scale over that; and
# `robustness`, each row's share of its full weight.

#' The family of a name, or of a fit's noise
#' @param name (string or `NULL`) The distribution; `NULL` is Gaussian.
#' @noRd
noise_family <- function(name) {
  switch(name %||% "gaussian", gaussian = family_gaussian(), student = family_student())
}
