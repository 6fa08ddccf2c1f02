# Mixed models for broom's tables and for insight. The help pages are in tidy-broom.R and
# tidy-emmeans.R.

# The columns of tidy(effects = ), in broom.mixed's order.
mixed_columns <- c(
  "effect", "group", "level", "term", "estimate", "std.error", "statistic", "df", "p.value",
  "conf.low", "conf.high"
)

# The table of some kinds of `effects`, as `wanted` in tidy_coefficients().
tidy_effects <- function(fit, r, wanted, effects) {
  kinds <- list(fixed = tidy_fixed, ran_pars = tidy_variances, ran_vals = tidy_levels)
  for (effect in as.list(effects)) check_choice(effect, names(kinds), "effects")
  tables <- lapply(intersect(names(kinds), effects), function(effect) {
    table <- kinds[[effect]](fit, r, wanted)
    cbind(effect = rep(effect, nrow(table)), table)
  })
  names <- intersect(mixed_columns, unlist(lapply(tables, names)))
  do.call(rbind, lapply(tables, function(table) {
    table[setdiff(names, names(table))] <- list(rep(NA, nrow(table)))
    table[names]
  }))
}

tidy_fixed <- function(fit, r, wanted) {
  best <- fit$model$best[[r]]
  tidy_coefficients(fit, r, wanted, is_plain_effect(best) & !best$aliased)
}

tidy_variances <- function(fit, r, wanted) {
  table <- component_table(fit, r, wanted$level %||% 0.95)
  if (is.null(wanted$level)) table[c("conf.low", "conf.high")] <- NULL
  table
}

tidy_levels <- function(fit, r, wanted) {
  terms <- random_effect_terms(fit)
  own <- fit$model$best[[r]]$owner %in% vapply(terms, `[[`, 0, "id")
  table <- tidy_coefficients(fit, r, wanted, own)
  gather <- function(fun) as.character(unlist(lapply(terms, fun)))
  table$group <- rep(names(terms), vapply(terms, term_size, 0))
  table$level <- gather(function(term) rep(term$levels, each = term$size))
  table$term <- gather(function(term) {
    rep(substring(basis_names(term), nchar(term$label) + 1), length(term$levels))
  })
  table[c("statistic", "df", "p.value")] <- NULL
  table
}

# nolint start: object_name_linter.

#' @exportS3Method insight::is_mixed_model
is_mixed_model.basisreg <- function(x) length(named_random_terms(open_fit(x))) > 0

#' @exportS3Method insight::get_variance
get_variance.basisreg <- function(x, component = "all", ...) {
  fit <- with_training(open_single(x, "insight"), "insight::get_variance()")
  if (!is_mixed_model.basisreg(fit)) {
    fail("argument", "The fit has no random effects.", i = "Add a term such as {.code (1 | id)}.")
  }
  rows <- weighted_rows(molded_rows(fit))
  random <- random_places(fit)
  typical <- predict_curve(fit, rows, 1, FALSE, random)$mean
  between <- population_variance(fit, 1, rows, random)$variance
  noise <- latent_variance(fit, typical, between) + series_variance(fit$model, 1)$variance
  long <- as.data.frame(variance_components(fit, 1))
  pick <- function(column, own, names) if (any(own)) stats::setNames(long[[column]], names)[own]
  intercept <- long$var1 %in% "(Intercept)"
  single <- is.na(long$var2) & !is.na(long$var1)
  found <- list(
    var.fixed = stats::var(typical - (rows$offset %||% 0)), var.random = mean(between),
    var.residual = noise, var.distribution = noise, var.dispersion = 0,
    var.intercept = pick("vcov", single & intercept, long$grp),
    var.slope = pick("vcov", single & !intercept, paste0(long$grp, ".", long$var1)),
    cor.slope_intercept = pick("sdcor", !single & intercept, long$grp)
  )
  names <- c(sub("var.", "", names(found)[-length(found)], fixed = TRUE), "rho01")
  Filter(length, found[check_choice(component, c("all", names)) == "all" | names == component])
}

# nolint end

# The variances of the latent noise behind a binary response, by link.
latent_variances <- c(logit = pi^2 / 3, probit = 1, cloglog = pi^2 / 6)

# The variance of the noise on the scale of the link (Nakagawa, Johnson and Schielzeth, 2017), given
# the predictor of the typical group and the variance `between` groups.
latent_variance <- function(fit, typical, between) {
  if (!has_link(fit)) {
    noise <- noise_at(fit, frame_rows(fit$frame, used_rows(fit)), 1)
    tail <- noise[["df"]] %||% Inf
    return(mean(noise$sigma^2) / max(1 - 2 / tail, 0))
  }
  family <- link_family(fit$noise)
  if (is_joint(fit$noise) && fit$noise$family != "ordinal") {
    fail("family", "The {family$words} family has no variance of its own on the scale of its link.")
  }
  if (isTRUE(family$trials %||% family$classes) && fit$noise$link %in% names(latent_variances)) {
    return(latent_variances[[fit$noise$link]])
  }
  mean <- mean(normal_average(fit, "linkinv", typical, between))
  relative <- fit$noise$dispersion * family$variance(mean) / family$mu.eta(family$linkfun(mean))^2
  if (fit$noise$link == "log") log1p(relative) else relative
}
