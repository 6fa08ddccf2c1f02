# A family with a link says how the response is distributed about its mean. A fit holds it as plain
# data: its name `family`; the name of its `link`; any functions that were `given` and have no equal
# here, with the user's `name` for them; any shape and dispersion that an object `held` fixed; the
# `levels` of a categorical response; whether that is `binary`; its estimated `shape`; and its
# `dispersion`; and any kind of extra `zero`. The function `distribution_<name>()`, in a file of its
# own, makes the rest.
#
# To fit:
#   variance(mu), deviance(y, mu, weights)   as in glm()
#   score(y, mu), information(mu)   of the mean, at a weight and a dispersion of 1
#   allows(y), needs, remedy        which responses can occur, and that in words
#   trials, binary                  does it take two outcomes, and has it only those?
#   doubt(y, weights)               a warning for responses that it will fit all the same, or `NULL`
#   guess(y, weights, mean)         a first mean for each row
#   canonical                       the link under which Fisher scoring is Newton's method
#   native                          the name of its likelihood in src/likelihood, if it has one
#   dispersion                      its value, or `NULL` where it is estimated from the residuals
#   likely_dispersion(deviance, pearson)   the one that maximises the likelihood, from those means
#   shapes, start(y, mu, weights)   bounds of the parameters to estimate, and their first values
#   shaped                          does a row's `noise$spread` move its shape, not its dispersion?
#   shape_of(variance)              the first of those that a variance function would have
#   to_search(), from_search()      the scale that they are searched on, if not the log of a spread
# For new responses, unless it has no distribution:
#   log_density(y, mu, weights, dispersion), cdf(y, ...), draw(mu, ...)
#   weighted                        do weights change that distribution? Otherwise they count rows
#   moments(mu, weights, dispersion)   its `mean` and `variance`
#   step(weights)                   the spacing of a discrete response
#   scale                           the link that spreads its values over the line
#   atom                            has a continuous response a chance of exactly 0?
# If it is `joint` (see design-joint.R), its `spread` is a matrix of any further predictors:
#   further, prefix                 their names, and what precedes the names of the first's terms
#   copied                          does each have all the terms?
#   baseline                        does something else stand for the intercept?
#   coupled                         does a row's loss depend on other rows?
#   totals(y, weights), further_start(totals), null_deviance(totals)   sums, and what they give
#   outcome(mu, weights)            what is predicted, if not the mean; for `classes`, a matrix
#   best(y, weights)                the log density at a mean that equals the response
# To report:
#   words, title                    its name in print, and to other packages
#   overdispersed                   the remedy for responses that vary more than it allows
#   glm                             `FALSE` if the tables of glm() cannot serve it

# The functions of the family that a fit holds as `noise`, at rows that may each have a `spread`.
link_family <- function(noise, spread = NULL) {
  fields <- c("family", "link", "name", "given", "held", "shape", "binary", "levels", "zero")
  parts <- noise[names(noise) %in% fields]
  if (!is.null(spread) || !is.null(parts[["given"]])) {
    return(make_family(parts, spread))
  }
  if (!identical(parts, last_family$parts)) {
    list2env(list(family = make_family(parts, NULL), parts = parts), last_family)
  }
  last_family$family
}

# A fit asks for the same family dozens of times. This holds no rows, and no code of a user's.
last_family <- new.env()

make_family <- function(noise, spread) {
  given <- noise[["given"]]
  link <- if (is.null(given$linkfun)) stats::make.link(noise$link)
  zero <- !is.null(noise[["zero"]])
  own <- if (!zero) spread
  own <- c(with_spread(held_distribution(c(noise, list(spread = own))), own), given, link)
  variance <- own[["variance"]]
  family <- first_by_name(c(own, list(
    moments = function(mu, weights, dispersion) {
      list(mean = mu, variance = dispersion * variance(mu) / weights)
    },
    deviance = given$dev.resids, weighted = TRUE, scale = "log", canonical = "",
    to_search = function(shape, mean) -log(shape) / 2, from_search = function(x, mean) exp(-2 * x),
    words = noise$family, valideta = function(eta) TRUE,
    score = function(y, mu) (y - mu) / variance(mu), information = function(mu) 1 / variance(mu),
    guess = function(y, weights, mean) (3 * y + mean) / 4, validmu = function(mu) TRUE,
    likely_dispersion = function(deviance, pearson) pearson, doubt = function(y, weights) NULL
  )))
  if (zero) first_by_name(with_zeros(family, c(noise, list(spread = spread)))) else family
}

# A family's distribution. An object has no shape to estimate, and only the dispersion it holds.
held_distribution <- function(noise) {
  make <- distribution_maker(noise$family)
  held <- noise[["held"]]
  if (is.null(held)) {
    return(make(noise))
  }
  parts <- make(replace(noise, "shape", list(held)))
  parts$shapes <- NULL
  parts$dispersion <- held$dispersion
  parts
}

# The function that makes a distribution. One that has no file is known by its variance alone.
distribution_maker <- function(name) {
  name <- paste0("distribution_", chartr(".", "_", tolower(name)))
  get0(name, topenv(), "function", FALSE, distribution_quasi)
}

# The parts of a distribution that a family of stats has.
stats_parts <- function(family) {
  list(
    variance = family$variance, deviance = family$dev.resids, validmu = family$validmu,
    aic = family$aic, canonical = family$link, words = family$family
  )
}

# Are some numbers whole, but for rounding? The tolerance is glm()'s.
are_whole <- function(x) all(x == trunc(x)) || all(abs(x - round(x)) < 1e-3)

# Has a family a likelihood in the core whose spread can be estimated?
has_spread <- function(noise) {
  family <- link_family(noise)
  !is.null(native_name(noise, family)) && !is_joint(noise) &&
    (has_free_dispersion(family) || !is.null(family$shapes))
}

# A distribution whose rows each have a `spread`: the log of their sigma over the family's own.
with_spread <- function(parts, spread) {
  if (is.null(spread) || isTRUE(parts$shaped) || isTRUE(parts$joint)) {
    return(parts)
  }
  ratio <- exp(2 * spread)
  utils::modifyList(parts, list(
    aic = NULL, variance = function(mu) ratio * parts$variance(mu),
    deviance = function(y, mu, weights) parts$deviance(y, mu, weights / ratio),
    log_density = function(y, mu, weights, ...) parts$log_density(y, mu, weights / ratio, ...),
    cdf = function(y, mu, weights, ...) parts$cdf(y, mu, weights / ratio, ...),
    draw = function(mu, weights, ...) parts$draw(mu, weights / ratio, ...)
  ))
}
