#' Random effects
#'
#' A random intercept for each level of a grouping factor, and a random slope for each input. The
#' effects are normally distributed, and by default their variances are estimated by restricted
#' maximum likelihood (REML). The term can also be written as in lme4.
#'
#' | As in lme4 | The same term |
#' |---|---|
#' | `(1 \| g)` | `phi_random(g)` |
#' | `(x \| g)` | `phi_random(g, x)` |
#' | `(x \|\| g)` | `phi_random(g, x, correlated = FALSE)` |
#' | `(0 + x \| g)` | `phi_random(g, x, intercept = FALSE)` |
#' | `(a * b \| g)` | `phi_random(g, ~ a * b)` |
#' | `(1 \| a / b)` | `phi_random(a) + phi_random(a:b)` |
#'
#' `summary()` and [VarCorr()][basisreg-groups] give the standard deviations and correlations, and
#' `ranef()` gives the effects of each level. [basisreg-mixed] describes tests, intervals and
#' likelihoods. If you give `lambda`, it is `sigma^2 / sd^2` for each effect, and the effects are
#' uncorrelated.
#'
#' A level that was not in the training data has effects of 0, and its standard error includes the
#' variance between levels. [predict.basisreg()] describes predictions for a typical group and for
#' the population.
#'
#' Any number of factors can be nested or crossed, and a factor can have a million levels. Crossed
#' factors cost the most: see [basisreg-limits].
#'
#' @param group (factor, character or numeric) The grouping variable, which is always treated as a
#'   factor. `a:b` gives a level for each combination.
#' @param ... (vectors, factors, matrices or a one-sided formula) The inputs that get random slopes.
#'   A factor uses treatment contrasts, and a formula gives the columns of its model matrix.
#' @param intercept (flag) Whether each level has a random intercept.
#' @param correlated (flag) Whether to estimate the correlations between the effects, or fix them
#'   at 0.
#' @param by (factor, character, numeric or `NULL`) A factor gives separate effects in each of its
#'   levels, with the same variances. A numeric variable multiplies the term.
#' @inherit phi_gauss return
#' @family terms
#' @examples
#' fit <- basisreg(weight ~ Diet + phi_smooth(Time) + phi_random(Chick, Time), ChickWeight)
#' summary(fit)
#' predict(fit, data.frame(Diet = "1", Time = 10), exclude = "Chick", interval = "confidence")
#' @export
phi_random <- function(group, ..., intercept = TRUE, correlated = TRUE, by = NULL) {
  if (missing(group)) {
    fail("formula", "{.fn phi_random} needs a group.", i = "Write {.code phi_random(id)}.")
  }
  term <- new_phi_call("phi_random", rlang::quos(...), rlang::enquo(by), sys.function(), list(
    intercept = check_flag(intercept), correlated = check_flag(correlated)
  ))
  term$group <- rlang::enquo(group)
  term
}

#' @export
phi_learn.phi_random <- function(term, x) {
  survey <- phi_survey(term)
  # Beside an intercept, or after the first factor, a factor's first level is its baseline.
  baseline <- (survey$indicators & !duplicated(survey$input_groups))[survey$varying]
  if (!term$intercept) baseline[which(baseline)[1]] <- FALSE
  term$slopes <- which(!baseline)
  names <- survey$input_names[survey$varying][!baseline]
  term$effects <- c(if (term$intercept) "(Intercept)", names)
  count <- length(term$effects)
  if (count == 0) {
    fail("term", "{.code {survey$label}} has no effects.", i = "Give an input, or an intercept.")
  }
  check_group_levels(survey)
  # Standardising helps the search, and is done only as far as it leaves the model the same.
  term$correlated <- term$correlated && survey$open_lambda && count > 1
  moments <- survey$moments[, survey$varying[term$slopes], drop = FALSE]
  term$center <- moments[1, ] * (term$correlated && term$intercept)
  term$scale <- Mod(complex(real = moments[2, ], imaginary = moments[1, ] - term$center))
  if (!survey$open_lambda) term$scale[] <- 1
  term
}

# Refuse a random term of one level, and warn of one that has a level for each row.
check_group_levels <- function(survey) {
  if (length(survey$levels) < 2) {
    fail("data", "{.code {survey$label}} has only one level.", i = "Remove it from the formula.")
  }
  if (all(survey$open_lambda, length(survey$levels) == survey$rows, !isTRUE(survey$counts))) {
    caution(
      "levels", "{.code {survey$label}} has one row in each level.",
      i = "Its variance cannot be told from that of the noise. Check the group, or remove the term."
    )
  }
}

#' @export
phi_traits.phi_random <- function(term) {
  list(chunks = TRUE, checked = TRUE, random = TRUE, mixed = !is.null(term$loadings))
}

# The covariance of the standardised effects is U D U'. The penalties give the diagonal D, and the
# `loadings` lie below the unit diagonal of U.
#' @export
phi_settings.phi_random <- function(term) {
  if (term$correlated) {
    list(loadings = list(kind = "real", start = double(choose(length(term$effects), 2))))
  }
}

#' @export
phi_mixing.phi_random <- function(term) loading_matrix(term$loadings, length(term$effects))

# A unit lower triangle that has some loadings, column by column, and then zeros.
loading_matrix <- function(loadings, size) {
  mixing <- diag(size)
  replace(mixing, which(lower.tri(mixing))[seq_along(loadings)], loadings)
}

#' @export
phi_penalty.phi_random <- function(term) if (length(term$effects) > 1) diag(length(term$effects))

#' @export
phi_size.phi_random <- function(term) length(term$effects)

#' @export
phi_names.phi_random <- function(term) paste0(phi_survey(term)$label, term$effects)

#' @export
phi_evaluate.phi_random <- function(term, x) {
  slopes <- as.matrix(x)[, term$slopes, drop = FALSE]
  columns <- cpp_standardise(slopes, term$center, term$scale)
  if (term$intercept) columns <- cbind(rep(1, nrow(columns)), columns)
  if (is.null(term$loadings)) columns else cpp_multiply(columns, phi_mixing(term))
}

#' @export
phi_units.phi_random <- function(term) {
  map <- diag(1 / c(if (term$intercept) 1, term$scale), length(term$effects))
  if (term$intercept) map[1, -1] <- -term$center / term$scale
  list(center = 0, scale = 1, map = map %*% phi_mixing(term))
}
