# What a summary says of a family: how well it fits, and whether another would suit the response.

# The family of a fit with a link, as a line.
family_line <- function(fit) {
  noise <- fit$noise
  paste0(
    "Family: ", link_family(noise)$words, ", ", noise$link, " link",
    if (!is.null(noise$levels)) paste(", for", outcome_label(fit))
  )
}

# The measures of fit under a link, with the names that `summary.glm()` and mgcv give them.
explained_deviance <- function(fit) {
  null <- null_deviance(fit)
  df <- c(fit$model$n - attr(fit$blueprints$mean$plain, "intercept"), stats::df.residual(fit))
  left <- NA_real_
  if (is.null(fit$chunks)) {
    at <- training_rows(fit)$at
    squares <- function(mean) sum(at$weights * (at$observed - mean)^2)
    left <- squares(at$mu) / squares(fit$noise$mean)
  }
  list(
    r.squared = 1 - left, adj.r.squared = 1 - left * df[[1]] / df[[2]],
    deviance = fit$noise$deviance, null.deviance = null,
    dev.expl = if (isTRUE(null == 0)) 0 else 1 - fit$noise$deviance / null, df.null = df[[1]],
    df.residual = df[[2]], dispersion = fit$noise$dispersion, aic = stats::AIC(fit),
    family = as_family(fit$noise)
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
  if (!is.null(fit$noise$excess)) paste(c("Note:", excess_message(fit$noise)), collapse = " ")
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
