# What a summary says of a family: how well it fits, and whether another would suit the response.

# The family of a fit with a link, as a line.
family_line <- function(fit) {
  noise <- fit$noise
  paste0(
    "Family: ", link_family(noise)$words, ", ", noise$link, " link",
    if (has_classes(noise)) {
      paste(", for", paste(noise$levels, collapse = if (noise$family == "ordinal") " < " else ", "))
    } else if (!is.null(noise$levels)) {
      paste(", for", outcome_label(fit))
    }
  )
}

# The measures of fit under a link, with the names that `summary.glm()` and mgcv give them.
explained_deviance <- function(fit) {
  null <- null_deviance(fit)
  df <- c(fit$model$n - attr(fit$blueprints$mean$plain, "intercept"), stats::df.residual(fit))
  left <- NA_real_
  if (is.null(fit$chunks) && !is_joint(fit$noise)) {
    at <- training_rows(fit)$at
    squares <- function(mean) sum(at$weights * (at$observed - mean)^2)
    left <- squares(at$mu) / squares(fit$noise$mean)
  }
  list(
    r.squared = 1 - left, adj.r.squared = 1 - left * df[[1]] / df[[2]],
    deviance = fit$noise$deviance, null.deviance = null,
    dev.expl = if (isTRUE(null == 0)) 0 else 1 - fit$noise$deviance / null, df.null = df[[1]],
    df.residual = df[[2]], dispersion = fit$noise$dispersion, aic = stats::AIC(fit),
    family = as_family(fit$noise), concordance = if (is_cox(fit$noise)) concordance(fit)
  )
}

# The note that a response calls for another family, or `NULL`.
family_note <- function(fit) {
  if (!has_link(fit)) {
    return(binomial_note(fit$frame$columns[[fit$blueprints$mean$response]]))
  }
  if (fit$noise$separated) {
    return("Note: under separation, some estimates are infinite, and their tests mean nothing.")
  }
  c(
    if (!is.null(fit$noise$excess)) paste(c("Note:", excess_message(fit$noise)), collapse = " "),
    if (is.null(fit$chunks)) zeros_note(fit)
  )
}

# Zeros are in excess where they are the first number times those expected, and the second number of
# standard deviations above them.
excess_zeros <- c(ratio = 1.2, deviations = 4)

# The note that a fit of counts expects far fewer zeros than there are, or `NULL`.
zeros_note <- function(fit) {
  if (!fit$noise$family %in% c("poisson", "negbin") || is_joint(fit$noise)) {
    return(NULL)
  }
  rows <- training_rows(fit)
  at <- rows$at
  chance <- exp(link_family(fit$noise, rows$spread)$log_density(0 * at$mu, at$mu, 1, 1))
  seen <- sum(at$weights * (at$observed == 0))
  expected <- sum(at$weights * chance)
  deviation <- sqrt(sum(at$weights^2 * chance * (1 - chance)))
  if (all(seen > excess_zeros * c(expected, deviation) + c(0, expected))) {
    paste0(
      "Note: there are ", big(round(seen)), " zeros, and the fit expects ", big(round(expected)),
      ". Consider ", if (fit$noise$family == "poisson") "family = \"negbin\", or ", "zero = ~ 1."
    )
  }
}

# The same for a fit with no family.
binomial_note <- function(value) {
  value <- unclass(value)
  if (NCOL(value) == 1 && setequal(value, 0:1)) {
    "Note: the response is 0 or 1, and this fit may leave that range. Consider family = binomial."
  } else if (NCOL(value) == 2 && all(value >= 0) && all(value == round(value))) {
    "Note: these are two responses. For successes and failures, use family = binomial."
  }
}
