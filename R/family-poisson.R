#' Counts whose variance is their mean. See `family-link.R`.
#' @param noise (list) What a fit holds of the family.
#' @noRd
distribution_poisson <- function(noise) {
  c(stats_parts(stats::poisson()), count_parts(), list(
    native = if (is.null(noise[["given"]]) && noise$link == "log") 2L,
    dispersion = 1, doubt = doubt_counts,
    log_density = function(y, mu, weights, dispersion) y * log(mu) - mu - lgamma(y + 1),
    cdf = function(y, mu, weights, dispersion) stats::ppois(y, mu),
    draw = function(mu, weights, dispersion) stats::rpois(length(mu), mu),
    note = function(totals) overdispersion_note(totals, "\"negbin\"")
  ))
}

#' The same with a free dispersion, and so no distribution
#' @inheritParams distribution_poisson
#' @noRd
distribution_quasipoisson <- function(noise) c(stats_parts(stats::quasipoisson()), count_parts())

#' What all families of counts share
#' @noRd
count_parts <- function() {
  list(
    allows = function(y) y >= 0, needs = "0 or more", weighted = FALSE, step = function(weights) 1,
    # The posterior mean, under an exponential prior with the mean of all rows.
    guess = function(y, weights, mean) (y + 1) / (1 + 1 / max(mean, least_mean))
  )
}

#' The doubt about counts that are not whole
#' @param y,weights (double) The responses and their weights.
#' @noRd
doubt_counts <- function(y, weights) {
  if (!are_whole(y)) {
    "are not whole counts. For a rate, fit the count with `offset(log(time))`, or use quasipoisson."
  }
}

# Dispersion is worth a note when it widens standard errors by a tenth, and is this many of its own
# standard errors above 1.
noted_dispersion <- c(ratio = 1.2, errors = 3)

#' The note for responses that vary more than their family allows, or `NULL`
#' @param totals (list) The Pearson `residuals` of some or all rows, and the `dispersion`.
#' @param remedy (string) The family to turn to.
#' @noRd
overdispersion_note <- function(totals, remedy) {
  # The spread of the squares is taken about 1, and without their extremes, which are the evidence.
  squares <- totals$residuals^2
  spread <- max(mean((pmin(squares, length(squares)^(1 / 2)) - 1)^2), 2)
  least <- 1 + noted_dispersion[["errors"]] * sqrt(spread / totals$df)
  if (isTRUE(totals$dispersion > max(noted_dispersion[["ratio"]], least))) {
    paste0(
      "Note: the response is overdispersed, with ", signif(totals$dispersion, 3), " times the ",
      "variance that the family allows. Intervals and p values are too small. Use family = ",
      remedy, "."
    )
  }
}
