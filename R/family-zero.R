# Extra zeros. A family's `zero` is "mixture" or "hurdle", and its further predictor is the log odds
# of an extra zero. `mu` stays the mean of the family that it was made from.

# The families that may have them, and whether they have zeros of their own.
zero_families <- c(
  poisson = TRUE, negbin = TRUE, binomial = TRUE, betabinomial = TRUE, Gamma = FALSE,
  inverse.gaussian = FALSE, beta = FALSE
)

# Where no extra zeros are needed the likelihood is flat towards log odds of minus infinity. A
# search could not come back from there, and the marginal likelihood would favour it. So the data
# get this many more rows that are half an extra zero, which for one chance is Jeffreys' prior. A
# fit with no penalty drops it after its first search.
zero_prior <- 1

# A family with the zeros of a call.
zero_family <- function(noise, zero, hurdle) {
  if (is.null(zero)) {
    if (check_flag(hurdle)) {
      fail("argument", "{.arg hurdle} needs {.arg zero}, such as {.code ~ 1}.")
    }
    return(noise)
  }
  if (!isTRUE(noise$family %in% names(zero_families)) || is.null(native_name(noise))) {
    fail(
      "argument", "{.arg zero} needs a {.arg family} of counts, trials or positive values.",
      i = "Those are {.or {.val {names(zero_families)}}}."
    )
  }
  c(noise, zero = if (check_flag(hurdle) || !zero_families[[noise$family]]) "hurdle" else "mixture")
}

# The distribution that the zeros make of a `plain` one, whose free dispersion becomes a shape.
with_zeros <- function(plain, noise) {
  extra <- stats::plogis(c(noise[["spread"]] %||% -Inf))
  passed <- stats::plogis(-c(noise[["spread"]] %||% -Inf))
  discrete <- zero_families[[noise$family]]
  own <- if (is.null(plain[["dispersion"]])) noise$shape[["dispersion"]] %||% 1 else 1
  hurdle <- noise$zero == "hurdle"
  log_own <- function(mu, weights) {
    if (discrete) plain$log_density(0 * mu, mu, weights, own) else -Inf
  }
  # What multiplies the plain family's chances above 0, and the chance that is left for 0.
  share <- function(mu, weights) if (hurdle) -passed / expm1(log_own(mu, weights)) else passed
  zeros <- function(mu, weights) if (hurdle) extra else extra + passed * exp(log_own(mu, weights))
  # Any response above 0 may stand for a zero, whose result is not used.
  inside <- function(y) ifelse(y > 0, y, if (discrete) 1 else 1 / 2)
  cdf <- function(y, mu, weights, dispersion) {
    (y >= 0) * pmax(1 - share(mu, weights) * (1 - plain$cdf(y, mu, weights, own)), 0)
  }
  c(if (is.null(plain[["dispersion"]])) dispersion_shape(plain), list(
    native = paste(plain$native, noise$zero), joint = TRUE, glm = FALSE, further = "zero",
    words = paste(if (hurdle) "hurdle" else "zero-inflated", plain$words),
    weighted = isTRUE(plain$trials), atom = !discrete, aic = NULL, cdf = cdf,
    allows = function(y) y == 0 | plain$allows(y), needs = paste("0 or", plain$needs),
    remedy = NULL,
    overdispersed = if (all(is.null(plain$shapes), discrete)) {
      sprintf("Use `family = \"%s\"`.", if (isTRUE(plain$trials)) "betabinomial" else "negbin")
    },
    totals = function(y, weights) c(sum(weights * (y == 0)), sum(weights * (y > 0))),
    further_start = function(totals) log(totals[[1]] / totals[[2]] / (2 - hurdle)),
    moments = function(mu, weights, dispersion) {
      variance <- plain$moments(mu, weights, own)$variance
      kept <- share(mu, weights)
      list(mean = kept * mu, variance = pmax(kept * (variance + (1 - kept) * mu^2), 0))
    },
    log_density = function(y, mu, weights, dispersion) {
      above <- plain$log_density(inside(y), mu, weights, own)
      ifelse(y > 0, log(share(mu, weights)) + above, log(zeros(mu, weights)))
    },
    best = function(y, weights) {
      mu <- pmin(inside(y), if (isTRUE(plain$trials)) 1 - least_mean else Inf)
      ifelse(y > 0, plain$log_density(inside(y), mu, weights, own), 0)
    },
    draw = function(mu, weights, dispersion) {
      y <- plain$draw(mu, weights, own)
      if (all(discrete, hurdle)) y <- draw_above_zero(y, plain, mu, weights)
      y * (stats::runif(length(mu)) > extra)
    }
  ), plain)
}

# The parts that make a free dispersion a shape.
dispersion_shape <- function(plain) {
  list(
    dispersion = 1, shapes = cbind(dispersion = dispersion_reach^c(-1, 1)),
    to_search = function(shape, mean) log(shape) / 2, from_search = function(x, mean) exp(2 * x),
    start = function(y, mu, weights) stats::var(y[y > 0]) / plain$variance(mean(y[y > 0]))
  )
}

# Draws of a discrete family in which each 0 is drawn again, given that it is above 0.
draw_above_zero <- function(y, family, mu, weights) {
  open <- which(y == 0)
  weights <- rep_len(weights, length(mu))
  step <- rep_len(family$step(weights), length(mu))
  chance <- function(y) exp(family$log_density(y, mu[open], weights[open], 1))
  left <- stats::runif(length(open)) * (1 - chance(y[open]))
  while (length(open) > 0) {
    y[open] <- (round(y[open] / step[open]) + 1) * step[open]
    own <- chance(y[open])
    going <- left > own & own > 0
    left <- (left - own)[going]
    open <- open[going]
  }
  y
}
