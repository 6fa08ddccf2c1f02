# Family objects as glm() takes them: knowing them by their functions' values, and making them.

# Responses and means for each kind of range, from tiny to huge.
probed_responses <- list(
  unit = list(y = c(0.25, 0.5, 0.75, 0.5, 0.25), mu = c(1e-6, 0.02, 0.4, 0.9, 1 - 1e-6)),
  counts = list(y = c(0, 1, 0, 3, 40, 2e6), mu = c(1e-6, 0.3, 0.7, 8, 25, 1e6)),
  positive = list(y = c(2e-6, 0.1, 3.5, 2e6), mu = c(1e-6, 0.3, 2, 1e6)),
  negative = list(y = c(-3, 2), mu = c(-1e3, -0.5))
)

# Linear predictors of each sign apart, since a power allows only one.
probed_predictors <- lapply(c(1, -1), `*`, c(0.01, 0.3, 1, 2.5, 20))

# Two ways to write a function agree to the first number of digits. A derivative agrees to the
# second with a difference over a step in the third. A shape is read from a variance to the last.
probed_digits <- c(value = 6, slope = 3, step = 5, shape = 12)

# The values of one of an object's functions on each set of probes, or `NA` where it fails.
probe_function <- function(family, name) {
  fun <- family[[name]]
  of_predictor <- name %in% c("linkinv", "mu.eta", "valideta")
  lapply(if (of_predictor) probed_predictors else probed_responses, function(at) {
    delayedAssign("trials", rep(4, length(at$y)))
    tryCatch(error = function(error) NA, suppressWarnings(switch(name,
      dev.resids = fun(at$y, at$mu, trials),
      aic = fun(at$y, trials / 4, at$mu, trials, 3),
      fun(if (of_predictor) at else at$mu)
    )))
  })
}

# Do two objects' functions of some names have the same values on the `judged` sets of probes?
same_functions <- function(a, b, names, judged = TRUE) {
  same <- function(a, b) {
    # A small deviance is a difference of large numbers, and has lost their digits.
    rounding <- pmax(abs(a), name == "dev.resids") * 10^-probed_digits[["value"]]
    length(a) == length(b) && isTRUE(all(a == b | abs(a - b) < rounding | is.na(a) & is.na(b)))
  }
  for (name in names) {
    if (!all(mapply(same, probe_function(a, name), probe_function(b, name))[judged])) {
      return(FALSE)
    }
  }
  TRUE
}

# Is a `slope` clearly not the derivative of a function at `x`, whose scale is `size`?
is_other_slope <- function(fun, x, slope, size) {
  step <- size * 10^-probed_digits[["step"]]
  found <- (fun(x + step) - fun(x - step)) / (2 * step)
  any(abs(found - slope) > 10^-probed_digits[["slope"]] * abs(slope), na.rm = TRUE)
}

# Does a given deviance disagree with the variance, on responses between two `ends`? Then the fit
# solves the equations of the variance, as glm()'s does, and is no minimum of the deviance.
is_other_deviance <- function(noise, ends) {
  family <- noise[["given"]]
  if (is.null(family$variance)) {
    return(FALSE)
  }
  shares <- c(0.01, 0.3, 0.8)
  y <- rep(ends, each = length(shares))
  mu <- rep(ends[[1]] + shares * diff(ends), 2)
  deviance <- function(mu) family$dev.resids(y, mu, rep(1, length(y)))
  suppressWarnings(
    is_other_slope(deviance, mu, 2 * (mu - y) / family$variance(mu), mu - ends[[1]])
  )
}

# Is a family one of stats, with a link that has a name there?
is_named_family <- function(noise) {
  noise$family %in% named_families && is.null(noise[["given"]]) && is.null(noise[["zero"]])
}

# What a fit holds of a family, as an object with any shape held.
as_family <- function(noise) {
  if (is_named_family(noise)) {
    return(do.call(getExportedValue("stats", noise$family), list(noise$link)))
  }
  family <- link_family(noise)
  if (isTRUE(family$joint)) {
    link <- stats::make.link(noise$link)[c("linkfun", "linkinv", "mu.eta", "valideta")]
    return(structure(c(list(family = family$words, link = noise$link), link), class = "family"))
  }
  start <- function(y, weights) family$guess(y, weights, stats::weighted.mean(y, weights))
  aic <- function(y, n, mu, wt, dev) {
    -2 * glm_likelihood(family, list(observed = y, mu = mu, weights = wt), dev, n)
  }
  # That of binomial also reads a factor, or successes and failures.
  initialize <- if (isTRUE(family$trials)) stats::quasibinomial()$initialize else bquote({
    n <- rep.int(1, nobs)
    mustart <- .(start)(y, weights)
  })
  structure(class = "family", c(
    list(family = family_name(noise), link = noise$link, dev.resids = family$deviance),
    family[c("linkfun", "linkinv", "mu.eta", "variance", "validmu", "valideta")],
    list(
      aic = family$aic %||% aic, initialize = as.expression(initialize),
      dispersion = family[["dispersion"]] %||% NA_real_
    )
  ))
}
