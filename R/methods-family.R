# What a summary says of a family: how well it fits, and whether another would suit the response.

#' The family of a fit with a link, as a line
#' @param fit (`basisreg`) The fit.
#' @noRd
family_line <- function(fit) {
  noise <- fit$noise
  paste0(
    "Family: ", link_family(noise)$words, ", ", noise$link, " link",
    if (!is.null(noise$levels)) paste(", for", outcome_label(fit))
  )
}

#' The measures of fit under a link, with the names that `summary.glm()` and mgcv give them
#' @inheritParams family_line
#' @noRd
explained_deviance <- function(fit) {
  null <- null_deviance(fit)
  df <- c(fit$model$n - attr(fit$blueprints$mean$plain, "intercept"), stats::df.residual(fit))
  left <- NA_real_
  if (is.null(fit$chunks)) {
    at <- link_at(fit, training_rows(fit, "summary()"))
    squares <- function(mean) sum(at$weights * (at$observed - mean)^2)
    left <- squares(at$mu) / squares(fit$noise$mean)
  }
  list(
    r.squared = 1 - left, adj.r.squared = 1 - left * df[[1]] / df[[2]],
    deviance = fit$noise$deviance, null.deviance = null,
    dev.expl = if (isTRUE(null == 0)) 0 else 1 - fit$noise$deviance / null, df.null = df[[1]],
    df.residual = df[[2]], dispersion = fit$noise$dispersion, aic = stats::AIC(fit),
    family = glm_family(fit)
  )
}

#' The note that a response calls for another family, or `NULL`
#' @inheritParams family_line
#' @noRd
family_note <- function(fit) {
  if (!has_link(fit)) {
    return(binomial_note(fit$frame$columns[[fit$blueprints$mean$response]]))
  }
  if (fit$noise$separated) {
    return("Note: under separation, some estimates are infinite, and their tests mean nothing.")
  }
  df <- stats::df.residual(fit)
  rows <- response_rows(fit, fit$frame)
  totals <- list(
    residuals = link_residuals(fit, rows, "pearson"), df = df,
    dispersion = fit$model$best[[1]]$rss / df
  )
  c(link_family(fit$noise)$note(totals), integration_note(fit, weighted_rows(rows)))
}

# A bias of this many standard errors costs a 95% interval about a point of its coverage.
noted_shift <- 0.3

#' The note that integrating the random effects out would move a plain effect, or `NULL`
#' @inheritParams family_line
#' @param rows (list) Its rows of positive weight.
#' @noRd
integration_note <- function(fit, rows) {
  best <- fit$model$best[[1]]
  if (!is.null(c(fit$chunks, fit$control$integrate)) || !is_integrable(best)) {
    return(NULL)
  }
  request <- list(noise = fit$noise, family = link_family(fit$noise), observed = FALSE)
  at <- with_working(fit_at(rows, c(request, list(point = list(c(best, weight = 1))))), request)
  source <- function(tilted) solved_source(fit, working_rows(rows, at, request, tilted))
  tilted <- source(
    list(posterior = random_posterior(source(NULL), fit$model), dispersion = best$sigma^2)
  )
  moved <- best
  moved$coefficients <- integration_shift(tilted, fit$model, random_posterior(tilted, fit$model))
  ratios <- coefficient_factors(moved, coefficient_centrings(fit, moved), FALSE)$mean /
    coefficient_table(fit, 1, TRUE)[, 2]
  shift <- max(abs(ratios[is_plain_effect(best)]), 0, na.rm = TRUE)
  if (shift > noted_shift) {
    paste0(
      "Note: the groups tell so little each that the plain effects are biased, by up to about ",
      signif(shift, 2), " standard errors. Add integrate = TRUE, for the estimates of glmer()."
    )
  }
}

#' The same for a fit with no family
#' @param value (vector or matrix) The response.
#' @noRd
binomial_note <- function(value) {
  value <- unclass(value)
  if (NCOL(value) == 1 && setequal(value, 0:1)) {
    "Note: the response is 0 or 1, and this fit may leave that range. Consider family = binomial."
  } else if (NCOL(value) == 2 && all(value >= 0) && all(value == round(value))) {
    "Note: these are two responses. For successes and failures, use family = binomial."
  }
}
