# A `phi_linear` with a sparse prior. It is ridge regression until tune-selection.R finds that few
# inputs matter. It then has `sites`, and each column is scaled for a prior variance of its own: by
# `scale` for the mean, about a prior `mean`, and by `wide` for the covariance. Its `unit` is the
# scale of the ridge. Either way it ends with each input's probability of `inclusion`.

as_selection <- function(term) {
  term[c("class", "name")] <- list(c("phi_selection", term$class), term$class)
  term
}

#' @export
phi_learn.phi_selection <- function(term, x) {
  survey <- phi_survey(term)
  if (!survey$open_lambda) {
    fail(
      "argument", "The sparse prior of {.code {survey$label}} takes no {.arg lambda}.",
      i = "It learns a variance for each input. Give NA for this term, or use the normal prior."
    )
  }
  if (!is.null(survey$levels)) {
    fail(
      "argument", "The sparse prior of {.code {survey$label}} takes no factor as {.arg by}.",
      i = "Write a term for each level, with {.code by = as.numeric(f == \"level\")}."
    )
  }
  term <- NextMethod()
  term$unit <- term$scale
  term
}

#' @export
phi_traits.phi_selection <- function(term) {
  traits <- NextMethod()
  traits$chunks <- list(what = "A sparse prior", remedy = "Use basisreg(), or the normal prior.")
  c(traits, list(selection = TRUE, selected = !is.null(term[["sites"]])))
}

#' @export
phi_untrained.phi_selection <- function(term) {
  term$scale <- term$unit
  term$sites <- term$wide <- term$mean <- NULL
  term
}
