# Reading a user's `family` into the plain data that family-link.R describes.

# The families that estimate their shape, with their links.
shaped_families <- c(negbin = "log", tweedie = "log", beta = "logit")

# Those that no object can describe.
joint_families <- c(betabinomial = "logit", ordinal = "logit", multinomial = "logit", cox = "log")

# The families of stats that a link's name makes whole.
named_families <- c(
  "binomial", "gaussian", "Gamma", "inverse.gaussian", "poisson", "quasibinomial", "quasipoisson"
)

# The links that stats::make.link() knows.
named_links <- c(
  "logit", "probit", "cauchit", "cloglog", "identity", "log", "sqrt", "1/mu^2", "inverse"
)

# A user's `family` as plain data, or `NULL` for least squares.
read_family <- function(family, env) {
  links <- c(shaped_families, joint_families)
  if (rlang::is_string(family) && family %in% names(links)) {
    return(list(family = family, link = links[[family]]))
  }
  noise <- known_family(family_object(family, env))
  if (!identical(noise, list(family = "gaussian", link = "identity"))) noise
}

# A family object as plain data. It keeps only those functions that have no equal here.
known_family <- function(family) {
  distribution <- stats_distribution(family)
  if (is.null(distribution)) check_deviance_function(family)
  distribution <- distribution %||% shaped_distribution(family) %||% list(
    family = "quasi", name = family$family, held = as.list(c(dispersion = glm_dispersion(family))),
    given = c("variance", "dev.resids", "validmu", "aic")
  )
  link <- known_link(family)
  noise <- c(distribution, link["link"])
  noise$given <- kept_functions(family, c(distribution$given, link$given))
  noise
}

# The dispersion that glm() holds a family to, or `NULL` if it estimates it.
glm_dispersion <- function(family) {
  value <- family[["dispersion"]] %||% if (family$family %in% c("binomial", "poisson")) 1
  if (isTRUE(value > 0)) value
}

# The family of stats that an object equals under some link, or `NULL`.
stats_distribution <- function(family) {
  for (name in own_name_first(named_families, family$family)) {
    own <- getExportedValue("stats", name)()
    same <- has_stats_functions(family, own, c("variance", "dev.resids", "aic"), "validmu")
    if (same && identical(glm_dispersion(own), glm_dispersion(family))) {
      return(list(family = name))
    }
  }
}

own_name_first <- function(names, name) c(names[names == name], names[names != name])

# Are some functions of an object those of stats' `own`, or equal to them where that is `valid`?
has_stats_functions <- function(family, own, names, valid) {
  is_copy <- function(name) {
    identical(family[[name]], own[[name]], ignore.environment = TRUE) &&
      identical(topenv(environment(family[[name]])), topenv(environment(own[[name]])))
  }
  others <- names[!vapply(names, is_copy, NA)]
  same_functions(own, family, others, unlist(probe_function(own, valid)))
}

# The family among `shaped_families` that an object equals, with the shape that its variance shows.
shaped_distribution <- function(family) {
  for (name in names(shaped_families)) {
    parts <- distribution_maker(name)(list())
    shape <- signif(suppressWarnings(parts$shape_of(family$variance)), probed_digits[["shape"]])
    if (!isTRUE(shape >= parts$shapes[[1, 1]] && shape <= parts$shapes[[2, 1]])) next
    held <- c(as.list(shape), dispersion = glm_dispersion(family))
    own <- as_family(list(family = name, link = "log", held = held))
    same <- function(...) {
      same_functions(own, family, c(...), if (name == "beta") "unit" else "counts")
    }
    if (same("variance", "dev.resids")) {
      return(list(family = name, held = held, given = if (!same("aic")) "aic"))
    }
  }
}

# The name of an object's link, and any functions that must be kept since that does not make it.
known_link <- function(family) {
  for (name in own_name_first(named_links, family$link)) {
    if (has_stats_functions(family, stats::make.link(name), c("linkinv", "mu.eta"), "valideta")) {
      return(list(link = name))
    }
  }
  check_link_functions(family)
  list(
    link = paste0(if (family$link %in% named_links) "modified ", family$link),
    given = c("linkfun", "linkinv", "mu.eta", "valideta")
  )
}

# Copies of some of an object's functions for a fit to keep, or `NULL` if there are none.
kept_functions <- function(family, names) {
  kept <- freeze_value(Filter(is.function, unclass(family)[names]))
  reopened <- unserialize(serialize(kept, NULL))
  for (name in names(kept)) {
    if (!same_functions(family, reopened, name)) {
      refuse_family(
        family, "Its {.fn {name}} looks up objects in a way that a fit cannot keep.",
        "Write their names in the function, without {.fn get} or {.fn eval}."
      )
    }
  }
  if (length(kept) > 0) kept
}

# What stands for a family object in a fit's call.
family_call <- function(family) {
  noise <- known_family(family)
  if (!is_named_family(noise)) {
    return(as_family(noise))
  }
  as.call(list(call("::", quote(stats), as.name(noise$family)), noise$link))
}

# A family object, from any form that glm() takes.
family_object <- function(family, env) {
  given <- family
  if (rlang::is_string(family) && nzchar(family)) family <- get0(family, env, "function")
  if (is.function(family)) family <- tryCatch(family(), error = function(error) NULL)
  if (inherits(family, "extended.family")) {
    refuse_family(family, "It is one of mgcv's extended families, which only mgcv can fit.")
  }
  needed <- c("linkfun", "linkinv", "mu.eta", "variance", "dev.resids")
  whole <- inherits(family, "family") && all(vapply(family[needed], is.function, NA))
  if (!whole || !all(vapply(family[c("family", "link")], rlang::is_string, NA))) {
    hint <- c(i = family_hint, i = if (identical(given, gamma)) "That of stats is {.code Gamma}.")
    fail("argument", "{.arg family} must be a family, not {describe(given)}.", hint)
  }
  check_variance_function(family)
  family
}

family_hint <- "Give one of {.pkg stats}, such as {.code binomial},
  or {.or {.val {names(c(shaped_families, joint_families))}}}."

# Refuse a family object that cannot be honoured.
refuse_family <- function(family, cause, remedy = family_hint, env = parent.frame()) {
  title <- "The family {.val {family$family}} cannot be fitted."
  fail("argument", title, x = cause, i = remedy, env = env)
}

# Refuse an object that leaves its likelihood to the package that made it, as glmmTMB's do.
check_variance_function <- function(family) {
  open <- names(Filter(rlang::is_missing, as.list(formals(args(family$variance)))[-1]))
  if (any(open != "...")) {
    refuse_family(family, "Its variance depends on {.arg {open}}, for which it gives no value.")
  }
}

check_deviance_function <- function(family) {
  if (!any(unlist(probe_function(family, "dev.resids")) > 0, na.rm = TRUE)) {
    refuse_family(family, "It has no deviance, so {.fn glm} cannot fit it either.")
  }
}

# Refuse a link that is not one function of the predictor with its derivative.
check_link_functions <- function(family) {
  mean <- function(eta) suppressWarnings(family$linkinv(eta))
  if (length(mean(1)) != 1) {
    refuse_family(
      family, "Its link holds a value for each row, so it could not predict new rows.",
      "Give exposures as an {.fn offset}, under the log or the cloglog link."
    )
  }
  if (is_other_slope(mean, 1, suppressWarnings(family$mu.eta(1)), 1)) {
    refuse_family(
      family, "Its {.fn mu.eta} is not the derivative of its {.fn linkinv}.",
      "Change all the functions of a link together."
    )
  }
}
