# A family that is known only by the variance and deviance that were given. See family-link.R.
distribution_quasi <- function(noise) {
  variance <- noise$given$variance
  name <- noise[["name"]] %||% noise$family
  own <- list(variance = variance, words = name, title = name)
  if (isTRUE(all(suppressWarnings(variance(c(0, 1))) == 0))) {
    return(c(own, proportion_parts(noise)))
  }
  c(own, list(
    scale = "identity", needs = "a value with a finite deviance and no negative variance",
    allows = function(y) {
      deviance <- noise$given$dev.resids
      suppressWarnings(variance(y) >= 0 & is.finite(deviance(y, abs(y) + (y == 0) / 2, 1 + 0 * y)))
    }
  ))
}
