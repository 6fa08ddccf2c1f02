# What a fit reports of its random effects.

# Which coefficients are estimated, and belong to no random term.
is_fixed <- function(fit) {
  best <- fit$model$best[[1]]
  !best$aliased & !best$owner %in% which(is_random(fit$blueprints$mean))
}

# The blueprint of a fit's mean without its random terms.
fixed_blueprint <- function(fit) {
  blueprint <- fit$blueprints$mean
  blueprint$terms <- blueprint$terms[!is_random(blueprint)]
  blueprint
}

# The variables that a prediction for the typical group needs.
fixed_variables <- function(fit) raw_names(fixed_blueprint(fit))

# The random terms of a fit's formula. Any hidden series comes after them, and has no group to name.
named_random_terms <- function(fit) {
  fit$model$terms[is_random(fit$blueprints$mean) & !with_trait(fit$model$terms, "markov")]
}

# For each of those, the variables that make its group.
group_variables <- function(fit) {
  lapply(named_random_terms(fit), function(term) raw_names(fit$blueprints$mean, term$by))
}

# The names of the effects that a random term gives each level.
effect_names <- function(term) term$basis$effects

# The map from a level's coefficients to those effects, in the inputs' units.
reported_effects <- function(term) {
  utils::head(phi_units(term$basis)$map, length(effect_names(term)))
}

# The covariance of one level's effects, in the inputs' units and over sigma^2.
effect_covariance <- function(term, lambda) {
  map <- reported_effects(term)
  if (lambda == 0) diag(Inf, nrow(map)) else map %*% (effect_variances(term, lambda) * t(map))
}

# The correlations of some effects, which are `NA` beside a variance of 0.
effect_correlation <- function(covariance) {
  sd <- sqrt(diag(covariance))
  correlation <- pmax(pmin(t(covariance / sd) / sd, 1), -1)
  diag(correlation) <- 1
  replace(correlation, is.nan(correlation), NA)
}

# The rows of a random term in the table of settings, in a table for each response.
random_settings <- function(term, model, chosen, responses) {
  effects <- effect_names(term)
  pairs <- correlated_pairs(term)
  inputs <- c(effects, paste(effects[pairs[, 2]], effects[pairs[, 1]], sep = ", "))
  lapply(seq_along(model$best), function(r) {
    if (has_trait(term, "areas")) {
      values <- area_settings(term, model$lambda[term$id, r]) * c(model$best[[r]]$sigma, 1)
      input <- responses[r] %||% NA_character_
      return(setting_rows(term$label, names(values), values, chosen & c(1, term$size - 1), input))
    }
    covariance <- effect_covariance(term, model$lambda[term$id, r])
    sd <- sqrt(diag(covariance))
    cor <- effect_correlation(covariance)[pairs]
    if (has_trait(term, "markov")) {
      values <- c(sd * model$best[[r]]$sigma, series_links(term)$rho)
      input <- responses[r] %||% NA_character_
      return(setting_rows(term$label, c("sd", "rho"), values, TRUE, input))
    }
    setting_rows(
      term$label, rep(c("sd", "cor"), c(length(sd), length(cor))),
      c(sd * model$best[[r]]$sigma, cor), chosen,
      paste0(sprintf("%s: ", responses[r]), inputs)
    )
  })
}

# A fit's `phi_random()` terms, named by their groups.
random_effect_terms <- function(fit) {
  terms <- named_random_terms(fit)
  prefixes <- vapply(terms, function(term) {
    term[["prefix"]] %||% first_prefix(fit$blueprints$mean)
  }, "")
  names(terms) <- sprintf("%s%s", prefixes, vapply(group_variables(fit), paste, "", collapse = ":"))
  terms[with_trait(terms, "random")]
}
