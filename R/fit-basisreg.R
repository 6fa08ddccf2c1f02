#' Linear basis function regression
#'
#' Fits a regression model with curves, surfaces and random effects. Write the formula as for
#' [lm()], and wrap a covariate (an *input*) in [phi_smooth()] or another `phi_*()` term to make its
#' effect flexible. Each such term is penalised by its smoothing parameter, lambda. The other terms,
#' called *parametric* or *plain* terms, are not penalised. Any setting that you leave `NULL` is
#' chosen from the data.
#'
#' # Where to read more
#' * [basisreg-smoothing]: how smoothing parameters are chosen, and what intervals allow for.
#' * [basisreg-families]: binary, count, positive and proportion responses.
#' * [basisreg-responses]: classes, survival times and extra zeros.
#' * [basisreg-by] and [basisreg-mixed]: curves for groups, and mixed models.
#' * [basisreg-variance]: non-constant variance, heavy tails and skewness.
#' * [basisreg-correlation]: serial correlation and forecasts.
#' * [basisreg-noise]: safeguards against overdispersion and undeclared correlation.
#' * [basisreg-data]: types of data, and saved fits.
#' * [basisreg-limits]: limits on size, and threads.
#'
#' @param formula (formula or string) The response and the terms: `phi_*()` terms, any terms of
#'   [lm()], and random effects written as in lme4. `cbind(y1, y2) ~ ...` fits several responses.
#' @param data (data frame or list) The variables. A time series or a matrix is converted by
#'   [as.data.frame()]. Variables that are not found here are taken from the formula's environment.
#' @param weights (numeric) Prior weights, evaluated in `data`. The noise variance of a row is
#'   `sigma^2 / weight`. See [basisreg-families] for their meaning in other families.
#' @param subset (logical, numeric or character) The rows to use, evaluated in `data`.
#' @param na.action (function or string) What to do with missing values, as in [lm()].
#' @param lambda (numeric or `NULL`) The smoothing parameters: one number for all `phi_*()` terms,
#'   or one for each, with `NA` for those to be chosen. A value of 0 gives no penalty.
#' @param select (string) The criterion that chooses the settings: the marginal likelihood
#'   (`"reml"`), leave-one-out, generalised or k-fold cross-validation, or Bayesian averaging.
#' @param folds (whole number or vector) For `select = "kfold"`, the number of folds, or a fold
#'   label for each row of `data`.
#' @param noise (string) The distribution of the errors: normal, Student's t or skewed.
#' @param sigma (one-sided formula) A model for the log of the noise scale.
#' @param ... Must be empty, except for the `mixture` that [parsnip passes][basisreg-parsnip].
#' @param family (family, function or string) A family as in [glm()], with any link, or one of
#'   `"negbin"`, `"tweedie"`, `"beta"`, `"betabinomial"`, `"ordinal"` and `"multinomial"`. A
#'   `Surv()` response implies `"cox"`.
#' @param skew (one-sided formula) With `noise = "skewed"`, a model for the skewness.
#' @param integrate (flag) In a non-Gaussian mixed model, whether to integrate the random effects
#'   out of the likelihood when estimating the other coefficients.
#' @param correlation (one-sided formula, `FALSE` or `NULL`) `~ time` or `~ time | group` gives
#'   AR(1) errors, and `FALSE` gives independent errors. With `NULL`, AR(1) errors are used only
#'   where the data clearly call for them.
#' @param zero (one-sided formula or `NULL`) A model for the log odds of an extra zero.
#' @param hurdle (flag) With `zero`, whether to fit a hurdle model instead of a zero-inflated one.
#' @return An object of class `basisreg`. Use [summary()][summary.basisreg],
#'   [predict()][predict.basisreg], [autoplot()][autoplot.basisreg], [test_terms()],
#'   [term_effects()], [hyperparameters()] and the [usual methods][basisreg-methods] to get its
#'   results.
#' @references Neal, R. M. (2011). *CSC 2541: Bayesian Methods for Machine Learning*, Lecture 5.
#'   University of Toronto.
#' @examples
#' fit <- basisreg(dist ~ phi_smooth(speed), cars)
#' summary(fit)
#' predict(fit, data.frame(speed = 21), interval = "prediction")
#' autoplot(fit)
#'
#' basisreg(Ozone ~ phi_smooth(Temp) + phi_smooth(Wind) + Solar.R, airquality)
#' basisreg(dist ~ phi_gauss(speed), cars, sigma = ~speed, noise = "student")
#'
#' basisreg(am ~ phi_smooth(wt), mtcars, family = binomial)
#' basisreg(stations ~ phi_smooth(mag), quakes, family = "negbin")
#'
#' lake <- data.frame(year = c(time(LakeHuron)), feet = c(LakeHuron))
#' basisreg(feet ~ year, lake, correlation = ~year)
#' @export
basisreg <- function(formula, data = NULL, weights = NULL, subset = NULL,
                     na.action = getOption("na.action"), # nolint: object_name_linter.
                     lambda = NULL, select = c("reml", "loo", "gcv", "kfold", "bayes"), folds = 10,
                     noise = c("gaussian", "student", "skewed"), sigma = ~1, ...,
                     family = gaussian, skew = ~1, correlation = NULL, integrate = TRUE,
                     zero = NULL, hurdle = FALSE) {
  check_dots(..., .allow = "mixture")
  select <- check_choice(select, c("reml", "loo", "gcv", "kfold", "bayes"))
  noise <- check_choice(noise, c("gaussian", "student", "skewed"))
  family <- zero_family(if (!missing(family)) read_family(family, parent.frame()), zero, hurdle)
  extras <- list(
    weights = rlang::enquo(weights), subset = rlang::enquo(subset), folds = rlang::enquo(folds)
  )
  parts <- list()
  parts$sigma <- if (!missing(sigma)) sigma
  parts$skew <- if (!missing(skew)) skew
  parts$zero <- zero
  seek_serial <- is.null(correlation)
  correlation <- if (!isFALSE(correlation)) as_formula(correlation, parent.frame())
  read <- read_model(formula, parts, data, extras, na.action, correlation)
  check_mixture(read$blueprints$mean$terms, ...)
  read$blueprints$mean <- with_family(read$blueprints$mean, family, read$frame)
  family <- read$blueprints$mean$family
  check_noise(family, noise, names(read$blueprints))
  gaussian <- is.null(family) && noise == "gaussian"
  control <- c(
    fit_control(own_terms(read$blueprints$mean), lambda, select, read$folds),
    list(noise = noise, seek_serial = seek_serial && gaussian)
  )
  control$correlation <- if (!is.null(correlation)) correlation[[2]]
  if (is_joint(family)) check_joint(read$blueprints$mean, control)
  control$integrate <- check_flag(integrate)
  frame <- with_sites(with_trials(read$frame, read$blueprints$mean), gaussian)
  local_progress("Fitting")
  fit <- fit_frame(read$blueprints, frame, control)
  with_call(fit, match.call(), "basisreg")
}

# parsnip's `mixture` is the lasso's share of the penalty, and lambda is a ridge penalty.
check_mixture <- function(terms, mixture = NULL) {
  if (!is.null(mixture) && any(with_trait(terms, "selection"))) {
    fail("argument", "A sparse prior learns its own sparsity.", i = "Leave {.arg mixture} out.")
  }
  if (!is.null(mixture) && !(is.numeric(mixture) && identical(as.double(mixture), 0))) {
    fail(
      "argument", "{.arg mixture} must be 0, for a ridge penalty, not {describe(mixture)}.",
      i = "In place of the lasso, use {.code phi_linear(., prior = \"sparse\")} in the formula."
    )
  }
}

# Refuse descriptions of the noise that do not go together.
check_noise <- function(family, noise, parts) {
  given <- c(without(parts, c("mean", "sigma")), if (noise != "gaussian") "noise")
  if (!is.null(family) && length(given) > 0) {
    fail(
      "argument", "{.arg family} cannot be combined with {.arg {given}}.",
      x = "The {family$family} family with the {family$link} link sets the noise itself.",
      i = "Drop one of them. {.fn phi_random} and {.fn phi_gp} can describe shared noise."
    )
  }
  if (!is.null(family) && "sigma" %in% parts && !has_spread(family)) {
    fail(
      "argument", "{.arg sigma} needs a family whose likelihood has a spread to estimate.",
      i = paste(
        "Those are {.val negbin} for counts, {.val beta}, {.val tweedie}, {.code Gamma},",
        "{.code inverse.gaussian} and {.code gaussian},",
        "with a link of {.fn make.link} and no {.arg zero}."
      )
    )
  }
  if ("skew" %in% given && noise != "skewed") {
    fail("argument", "{.arg skew} needs {.code noise = \"skewed\"}.")
  }
}

# Learn from a frame all that comes before the search. Returns `blueprint`, the molded `rows` with
# positive weights, learned `terms`, and `control`.
prepare_fit <- function(blueprint, frame, control) {
  check_some_rows(if (is.null(frame$weights)) frame$n else sum(frame$weights > 0), frame$incomplete)
  blueprint <- without_idle_zero(
    declared_blueprint(blueprint),
    sum(outcome_values(blueprint, frame) == 0 & (frame$weights %||% 1) > 0)
  )
  blueprint <- with_predictors(learn_columns(blueprint, frame), frame)
  control$lambda <- term_lambdas(blueprint, control$lambda)
  rows <- weighted_rows(mold(blueprint, frame, response = length(blueprint$response) > 0))
  blueprint <- learn_rounding(blueprint, rows)
  rows <- merge_rounded(rows, blueprint)
  if (!is.null(rows$folds)) control["folds"] <- list(NULL)
  rows["folds"] <- list(if (control$select == "kfold") renew_folds(rows, control))
  terms <- learn_terms(blueprint, rows, control$lambda)
  list(blueprint = blueprint, rows = rows, terms = terms, control = settle_control(control, terms))
}

# Fit a training frame with the noise that its control declares.
fit_declared <- function(blueprints, frame, control) {
  if (has_several(blueprints$mean)) {
    return(fit_responses(blueprints, frame, control))
  }
  mean <- prepare_mean(blueprints$mean, frame, control)
  frame$series <- NULL
  parts <- lapply(blueprints[-1], function(part) prepare_fit(part, frame, fit_control(part$terms)))
  # This refuses a field that was asked for.
  for (name in names(parts)) with_fields(parts[[name]], sprintf("being in `%s`", name))
  blueprints[] <- lapply(c(list(mean), parts), `[[`, "blueprint")
  fitted <- if (is_linked(mean$rows)) {
    fit_linked_rows(mean$rows, mean$terms, mean$control, parts$sigma)
  } else {
    fit_unlinked(mean, parts)
  }
  new_fit(fitted, blueprints, frame, mean$control)
}

# A prepared model of the mean, with any hidden series or fields.
prepare_mean <- function(blueprint, frame, control) {
  mean <- with_series(prepare_response(blueprint, frame, control), frame)
  mean <- with_fields(mean, if (!is.null(control$correlation)) "`correlation`")
  pilot <- mean$pilot
  if (!is.null(pilot) && !is.null(mean$blueprint$block)) {
    # Whitening mixes the levels of a sparse block. Any warnings have been given.
    mean <- suppressWarnings(prepare_response(c(blueprint, dense = TRUE), frame, control))
  }
  mean$pilot <- pilot
  mean
}

# A prepared model of the mean, whose rows have any family or serial links.
prepare_response <- function(blueprint, frame, control) {
  prepared <- prepare_fit(blueprint, frame, control)
  rows <- prepared$rows
  if (!is.null(blueprint$family)) {
    noise <- start_family(survey_outcome(rows, prepared$blueprint), prepared$blueprint, frame)
    rows <- linked_rows(rows, noise)
  }
  rows$serial <- serial_links(frame)
  if (!is.null(rows$serial)) rows$serial$rho <- starting_rho(rows)
  replace(prepared, "rows", list(rows))
}

# The fit of a prepared model that has no family, given the prepared `parts` of its noise.
fit_unlinked <- function(mean, parts) {
  control <- mean$control
  if (length(parts) == 0 && control$noise == "gaussian") {
    fitted <- list(model = fit_prepared(mean))
    by_gcv <- control$select == "gcv" && anyNA(control$lambda)
    if (by_gcv && is.null(mean$rows$serial)) warn_erratic(fitted$model, mean$rows)
  } else {
    family <- family_varying(noise_family(control$noise), lapply(parts, scale_regression))
    fitted <- fit_noise(mean, family)
  }
  fitted$model[c("point", "log_det")] <- NULL
  if (is.null(mean$pilot)) warn_tails(fitted$model, mean$rows)
  fitted
}

# The model of a prepared mean under Gaussian noise. The other arguments are as in fit_model().
fit_prepared <- function(prepared, start = NULL, effort = "global") {
  if (is.null(prepared$pilot)) {
    fit_rows(prepared$rows, prepared$terms, prepared$control, start, effort)
  } else {
    fit_field(prepared, start, effort)
  }
}

# Assemble a fit.
new_fit <- function(fitted, blueprints, frame, control) {
  warn_categories(blueprints, frame)
  for (part in names(blueprints)) warn_model(part_model(fitted, part), blueprints[[part]])
  fit <- c(
    list(version = format_version, blueprints = blueprints, frame = frame, control = control),
    fitted
  )
  # sandwich reads this by name, to drop the same rows from the clusters.
  fit$na.action <- frame$na_action
  # performance reads this by name, to count the zeros that a negative binomial expects.
  fit$theta <- as.list(fit$noise$shape)[["theta"]]
  class(fit) <- "basisreg"
  fit
}

# The model of one of a fit's formulas.
part_model <- function(fit, part) {
  if (part == "mean") fit[["model"]] else fit$noise[[noise_parts[[part, "model"]]]]
}
