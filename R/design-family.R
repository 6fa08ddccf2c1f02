# Reading a user's `family` into the plain data that family-link.R describes.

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
