# What a fit reports of its random effects.

#' The covariance of one level's effects, in the inputs' units and over sigma^2
#' @param term (list) A random term with all its settings.
#' @param lambda (number) Its lambda.
#' @noRd
effect_covariance <- function(term, lambda) {
  map <- phi_units(term$basis)$map
  if (lambda == 0) diag(Inf, term$size) else map %*% (effect_variances(term, lambda) * t(map))
}

#' The rows of a random term in the table of settings
#' @inheritParams effect_covariance
#' @param model (list) From `fit_model()`.
#' @param chosen (flag) Were its variances estimated?
#' @param responses (character or `NULL`) The names of several responses.
#' @noRd
random_settings <- function(term, model, chosen, responses) {
  effects <- substring(basis_names(term), nchar(term$label) + 1)
  pairs <- which(lower.tri(diag(term$size)) & has_trait(term, "mixed"), arr.ind = TRUE)
  inputs <- c(effects, paste(effects[pairs[, 2]], effects[pairs[, 1]], sep = ", "))
  do.call(rbind, lapply(seq_along(model$best), function(r) {
    covariance <- effect_covariance(term, model$lambda[term$id, r])
    sd <- sqrt(diag(covariance))
    cor <- pmax(pmin(covariance[pairs] / sd[pairs[, 1]] / sd[pairs[, 2]], 1), -1)
    setting_rows(
      term$label, rep(c("sd", "cor"), c(length(sd), length(cor))),
      c(sd * model$best[[r]]$sigma, replace(cor, is.nan(cor), NA)), chosen,
      paste0(sprintf("%s: ", responses[r]), inputs)
    )
  }))
}
