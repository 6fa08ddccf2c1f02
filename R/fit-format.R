# Raise this when what a fit holds changes, and add a migration.
format_version <- 7L

# A fit in the present format. Every method reads its fit through this.
open_fit <- function(fit, class = "basisreg") {
  if (!inherits(fit, class)) {
    fail("argument", "This needs a fit from {.fn {class}}, not {describe(fit)}.")
  }
  if (!isTRUE(fit$version <= format_version)) {
    found <- fit$version %||% NA
    fail(
      "version",
      "This fit has format version {found}, and this basisreg reads up to {format_version}.",
      i = "Update basisreg to the version that made the fit."
    )
  }
  if (fit$version == 1) fit <- from_format_1(fit)
  if (fit$version < 7) fit <- from_format_6(fit)
  fit$version <- format_version
  for (blueprint in fit$blueprints) {
    # A sparse matrix that was read from a file has no methods until its package is loaded.
    if (isTRUE(blueprint[["uses_matrix"]])) loadNamespace("Matrix")
  }
  fit
}

# Bring a fit from format 6, whose groups of several variables have labels with no quotes.
from_format_6 <- function(fit) {
  fit$blueprints <- lapply(fit$blueprints, function(blueprint) {
    for (key in names(blueprint$variables)) {
      expr <- blueprint$variables[[key]]$expr
      if (is.call(expr) && identical(expr[[1]], group_call(NULL)[[1]]) && length(expr) > 2) {
        blueprint$variables[[key]]$expr[[1]][[3]] <- quote(group_levels_6)
      }
    }
    blueprint
  })
  if (!is.null(fit[["model"]])) fit$model <- model_from_6(fit$model)
  for (name in intersect(noise_parts[, "model"], names(fit$noise))) {
    fit$noise[[name]] <- model_from_6(fit$noise[[name]])
  }
  fit
}

model_from_6 <- function(model) {
  model$best <- lapply(model$best, posterior_from_6)
  if (!is.null(model$mixture)) model$mixture <- lapply(model$mixture, lapply, posterior_from_6)
  model
}

# Format 6 had a `block` of one group, with a root of each level's covariance.
posterior_from_6 <- function(posterior) {
  block <- posterior[["block"]]
  posterior$block <- NULL
  if (is.null(block)) {
    return(posterior)
  }
  level <- c(col(block$index))
  kept <- which(block$index > 0 & rowSums(block$root != 0) > 0)
  panels <- lapply(split(kept, level[kept]), function(own) {
    t(triangle(solve(block$root[own, seq_along(own), drop = FALSE], tol = 0)))
  })
  first <- c(0L, cumsum(vapply(panels, ncol, 0L, USE.NAMES = FALSE)))
  posterior$sparse <- list(
    first = first, starts = first, rows = seq_along(kept) - 1L,
    values = unlist(panels, use.names = FALSE),
    columns = match(seq_along(posterior$owner), block$index[kept], 0L)
  )
  posterior
}

group_levels_6 <- function(...) Reduce(cross_levels, lapply(list(...), id_levels))

# The blueprints of a saved grid of scores, which has no version, in the present format.
open_blueprints <- function(blueprints) {
  if (is.object(blueprints$mean$terms[[1]])) lapply(blueprints, blueprint_from_1) else blueprints
}

# Bring a fit from format 1, in which a term and its basis were one list.
from_format_1 <- function(fit) {
  if (inherits(fit, "localreg")) {
    return(fit)
  }
  fit$model <- model_from_1(fit$model, fit$blueprints$mean)
  if (!is.null(fit$noise)) {
    noise <- fit$noise
    noise[c("family", "robustness")] <- list(fit$control$noise, noise$trust)
    noise$trust <- NULL
    if (!is.null(noise$model)) noise$model <- model_from_1(noise$model, fit$blueprints$sigma)
    fit$noise <- noise
  }
  fit$blueprints <- lapply(fit$blueprints, blueprint_from_1)
  fit$control$detail <- NULL
  fit$control$steps <- fit_control(list())$steps
  fit
}

# What a term of format 1 held besides its basis: from the formula, and then from the data.
formula_fields_1 <- c(
  "id", "label", "inputs", "by", "input_names", "input_groups", "indicators", "factors"
)
learned_fields_1 <- c("varying", "unpenalised", "example", "tunes", "chosen")

# A blueprint of format 1.
blueprint_from_1 <- function(blueprint) {
  blueprint$terms <- lapply(blueprint$terms, function(old) {
    own <- names(old) %in% formula_fields_1
    basis <- structure(unclass(old)[!own], class = class(old))
    c(unclass(old)[own], list(basis = basis, traits = phi_traits(basis)))
  })
  blueprint
}

# A model of format 1.
model_from_1 <- function(model, blueprint) {
  terms_of <- function(posterior) {
    Map(function(...) term_from_1(..., posterior$owner), posterior$terms, blueprint$terms)
  }
  posterior_from_1 <- function(posterior) {
    posterior$terms <- terms_of(posterior)
    posterior$penalty <- c(0, posterior$lambda)[posterior$owner + 1]
    if (!is.null(posterior$dual)) {
      names(posterior$dual)[names(posterior$dual) == "slack"] <- "complement"
    }
    posterior
  }
  model$best <- lapply(model$best, posterior_from_1)
  model$terms <- model$best[[1]]$terms
  if (!is.null(model$mixture)) model$mixture <- lapply(model$mixture, lapply, posterior_from_1)
  model$traced <- TRUE
  model
}

# A learned term of format 1.
term_from_1 <- function(old, given, owner) {
  fields <- unclass(old)
  term <- fields[names(fields) %in% c(formula_fields_1, learned_fields_1)]
  term["levels"] <- list(if (!is.null(fields[["by"]])) fields[["levels"]])
  term$basis <- old
  if (!is.null(given[["range"]])) term$basis$domain <- fields[["range"]]
  surveyed <- c(
    "rows", "extent", "support", "spacing", "label", "input_names", "input_groups", "indicators",
    "varying", "levels", "unpenalised", "intercept"
  )
  survey <- fields[names(fields) %in% surveyed]
  survey$bulk <- vapply(survey$spacing, bulk_extent, 0)
  attr(term$basis, "survey") <- survey
  term$traits <- phi_traits(term$basis)
  term$size <- sum(owner == term$id) / max(1, length(term$levels))
  term$infinite <- has_trait(term, "process") && term$size == 0
  term$width_name <- if (has_trait(term, "checked") && "width" %in% term$tunes) "width"
  c(term, list(local = FALSE, penalty = NULL))
}
