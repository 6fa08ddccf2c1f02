# A family of noise says how the response varies about its curve; see family-link.R for the others.
# It is a list of functions, made afresh for each use from the plain `noise` that a fit holds, which
# is also the state of the reweighting loop. The function `family_<name>()` makes it.
#
# To fit:
#   start(unit)             the first state, for residuals of about this size
#   update(noise, errors)   the next, from the `residuals` in that unit, corrected for leverage; the
#                           `complement` of each leverage; and the `effort` of any search
#   working(noise, z, raw)  from those over their scale, and the same without the correction: the
#                           `weights` of the next fit at that scale, and any working `residual` or
#                           `robustness`
#   pack(noise, n), unpack(noise, values)   a state as numbers and back, if rounds are accelerated
#   leap(noise, raw)        and then a state and residuals to start from, while the fit is far off
#   reach                   if it discounts outliers, how far out they are held: see clip_response()
#   check(noise, z, y)      any warning of a final state, given the residuals over their scale
#   finish(noise)           the state to keep
#   inflation(noise)        what the last fit's standard errors must be multiplied by
# For a residual over its scale:
#   log_density(noise, z), quantile(noise, p, df), draw(noise, n)
#                           `df` being the degrees of freedom of the estimate of that scale
#   normal(noise, z)        the normal value at the same quantile
#   slopes(noise, z, name)  the `score` and `information` of a parameter, for a model of it
#   limits, priors          by name, any bound on its size, and any precision of that size
# To report:
#   shape(noise)            its named parameters besides the scale
#   words(noise, show)      what stands before the scale in print; `show` formats numbers
#
# A state holds `family`, the name; `unit`; `log_sigma`, the log of each row's scale over that; and
# `robustness`, each row's share of its full weight.

# The family of a name, or of a fit's noise.
noise_family <- function(name) get(paste0("family_", name %||% "gaussian"), topenv())()

# Residuals over their scale.
scaled_residuals <- function(noise, errors) errors$residuals * exp(-noise$log_sigma)
