#' A family that is known only by the variance and deviance that were given. See `family-link.R`.
#' @param noise (list) What a fit holds of the family.
#' @noRd
distribution_quasi <- function(noise) {
  variance <- noise$given$variance
  list(
    variance = variance, scale = "identity", needs = "where its variance is not negative",
    allows = function(y) rep_len(suppressWarnings(variance(y)) >= 0, length(y)) %in% TRUE
  )
}
