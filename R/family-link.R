# A family with a link says how the response is distributed about its mean. A fit holds it as plain
# data: its name `family`; the name of its `link`; any functions that were `given` and are not those
# of stats; the `levels` of a categorical response; whether that is `binary`; its `shape`; and its
# `dispersion`. The function `distribution_<name>()`, in a file of its own, makes the rest.
#
# To fit:
#   variance(mu), deviance(y, mu, weights)   as in glm()
#   score(y, mu), information(mu)   of the mean, at a weight and a dispersion of 1
#   allows(y), needs                which responses can occur, and that in words
#   doubt(y, weights)               a warning for responses that it will fit all the same, or `NULL`
#   guess(y, weights, mean)         a first mean for each row
#   canonical                       the link under which Fisher scoring is Newton's method
#   native                          its `Canonical` in src/core/working.h, if it has one
#   dispersion                      its value, or `NULL` where it is estimated from the residuals
#   likely_dispersion(deviance, pearson)   the one that maximises the likelihood, from those means
#   shapes, start(y, mu, weights)   bounds of the parameters to estimate, and their first values
# For new responses, unless it has no distribution:
#   log_density(y, mu, weights, dispersion), cdf(y, ...), draw(mu, ...)
#   weighted                        do weights change that distribution? Otherwise they count rows
#   step(weights)                   the spacing of a discrete response
#   scale                           the link that spreads its values over the line
# To report: `words`, and note(fit's totals), which is a hint for the summary or `NULL`.

#' The functions of a family with a link
#' @param noise (list) What a fit holds of it.
#' @noRd
link_family <- function(noise) {
  given <- noise[["given"]]
  own <- c(distribution_maker(noise$family)(noise), given %||% stats::make.link(noise$link))
  variance <- own[["variance"]]
  first_by_name(c(own, list(
    deviance = given$dev.resids, weighted = TRUE, scale = "log", canonical = "",
    words = noise$family, valideta = function(eta) TRUE,
    score = function(y, mu) (y - mu) / variance(mu), information = function(mu) 1 / variance(mu),
    guess = function(y, weights, mean) (3 * y + mean) / 4, validmu = function(mu) TRUE,
    likely_dispersion = function(deviance, pearson) pearson, doubt = function(y, weights) NULL,
    note = function(totals) NULL
  )))
}

#' The function that makes a distribution. One that has no file is known by its variance alone.
#' @param name (string) The family's name.
#' @noRd
distribution_maker <- function(name) {
  name <- paste0("distribution_", chartr(".", "_", tolower(name)))
  get0(name, topenv(), "function", FALSE, distribution_quasi)
}

#' The parts of a distribution that a family of stats has
#' @param family (`family`) Under any link.
#' @noRd
stats_parts <- function(family) {
  list(
    variance = family$variance, deviance = family$dev.resids, validmu = family$validmu,
    aic = family$aic, canonical = family$link, words = family$family
  )
}

# The families that estimate their shape, with their links.
shaped_families <- c(negbin = "log", tweedie = "log", beta = "logit")

# The links that stats::make.link() knows.
named_links <- c(
  "logit", "probit", "cauchit", "cloglog", "identity", "log", "sqrt", "1/mu^2", "inverse"
)

# What is kept of a family that cannot be made again from its names.
family_functions <- c(
  "linkfun", "linkinv", "mu.eta", "valideta", "variance", "dev.resids", "validmu", "aic"
)

#' A user's `family` as plain data, or `NULL` for least squares
#' @param family (any) As the user gave it.
#' @param env (environment) Where the user's names are found.
#' @noRd
read_family <- function(family, env) {
  if (rlang::is_string(family) && family %in% names(shaped_families)) {
    return(list(family = family, link = shaped_families[[family]]))
  }
  family <- family_object(family, env)
  usual <- is_usual_family(family)
  if (usual && family$family == "gaussian" && family$link == "identity") {
    return(NULL)
  }
  given <- if (!usual) freeze_value(Filter(is.function, unclass(family)[family_functions]))
  list(family = family$family, link = family$link, given = given)
}

# The families of stats that a link's name makes whole.
named_families <- c(
  "binomial", "gaussian", "Gamma", "inverse.gaussian", "poisson", "quasibinomial", "quasipoisson"
)

#' Can a family be made again from its name and its link's?
#' @param family (`family`) The object.
#' @noRd
is_usual_family <- function(family) {
  named <- family$family %in% named_families && family$link %in% named_links
  bodies <- function(link) lapply(link[c("linkfun", "linkinv")], body)
  named && identical(bodies(family), bodies(stats::make.link(family$link)))
}

#' What stands for a family object in a fit's call
#' @inheritParams is_usual_family
#' @noRd
family_call <- function(family) {
  maker <- call("::", quote(stats), as.name(family$family))
  if (is_usual_family(family)) as.call(list(maker, family$link)) else freeze_value(family)
}

#' A family object, from any form that `glm()` takes
#' @inheritParams read_family
#' @noRd
family_object <- function(family, env) {
  given <- family
  if (rlang::is_string(family) && nzchar(family)) family <- get0(family, env, "function")
  if (is.function(family)) family <- tryCatch(family(), error = function(error) NULL)
  hint <- "Give one of {.pkg stats}, such as {.code binomial}, or {.or {.val {shaped}}}."
  shaped <- names(shaped_families) # nolint: object_usage_linter.
  if (inherits(family, "extended.family")) {
    fail("argument", "{.arg family} cannot be one of mgcv's extended families.", i = hint)
  }
  needed <- c("linkfun", "linkinv", "mu.eta", "variance", "dev.resids")
  if (!inherits(family, "family") || !all(vapply(family[needed], is.function, NA))) {
    hint <- c(i = hint, i = if (identical(given, gamma)) "That of stats is {.code Gamma}.")
    fail("argument", "{.arg family} must be a family, not {describe(given)}.", hint)
  }
  family
}

#' Are some numbers whole, but for rounding? The tolerance is `glm()`'s.
#' @param x (double) The numbers.
#' @noRd
are_whole <- function(x) all(x == trunc(x)) || all(abs(x - round(x)) < 1e-3)
