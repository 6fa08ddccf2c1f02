#' Linear basis function regression
#'
#' Builds the basis that a formula describes, chooses its widths and penalties together, and solves
#' \deqn{\min_\beta \sum_i w_i (y_i - \mathrm{offset}_i - \phi(x_i)'\beta)^2 +
#'   \sum_t \lambda_t |\beta_t|^2,}
#' where \eqn{t} runs over the `phi_*()` terms. Lambda is not divided by n or scaled by y.
#' Everything else in the formula is as in [lm()], and is not penalised. A setting left `NULL` is
#' chosen from the data; a setting given is kept.
#'
#' # Criteria
#' * `"reml"`: the marginal likelihood, with a flat prior on the unpenalised coefficients. It does
#'   not compare bases at `lambda = 0`, so there a width or degree is chosen by `"loo"`.
#' * `"loo"`, `"gcv"`, `"kfold"`: exact leave-one-out, generalised and k-fold cross-validation,
#'   with the basis held fixed. These vary more from sample to sample than `"reml"`. GCV breaks down
#'   near interpolation, so a fit is charged for leaving less than a quarter of the degrees of
#'   freedom, unless all its terms are [phi_linear()]. Past 20,000 rows, GCV chooses the widths for
#'   the other two, which it approaches there.
#' * `"bayes"`: an average over width and lambda, weighted by the marginal likelihood, with a prior
#'   flat in their logs. It needs one term of one width. Fitted values, predictions, draws and plots
#'   use the average; `coef()`, `vcov()`, `sigma()`, `hatvalues()` and `criteria()` are those of the
#'   best single model.
#'
#' # The search
#' All widths and lambdas move together by Newton steps, until a step promises a few hundredths of
#' a unit of log likelihood. The search warns if it runs out of steps. It departs from the plain
#' criterion, which [criteria()] reports, in four ways:
#' * **A narrow width must earn its place.** Where the bulk of an input spans c widths, the score is
#'   charged `0.6 * (1 + c^2)^0.25` in units of log likelihood.
#' * **So must huge coefficients**, which swing just beyond the data. While the width of a grid is
#'   open, its prior standard deviation has a half-Cauchy prior on the scale of the response.
#' * **Curves do not fit noise** that is shared, overdispersed or serial: see [basisreg-noise].
#' * **Fine structure is looked for.** The residuals' periodogram along each input proposes narrower
#'   widths, which are kept if they score better. A clear cycle that none can fit gets a warning.
#'
#' # Intervals
#' Intervals come from the posterior covariance, with t quantiles on n less the number of
#' unpenalised coefficients. Where a curve's lambda or width was chosen, they and `vcov()` allow for
#' that: the covariance is the fit's expected squared error over the settings that the marginal
#' likelihood cannot rule out, for each term with the others held. The prior is flat in the term's
#' degrees of freedom, or favours more of them where the width is open. So a curve that was shrunk
#' to a line still has the band of one that might bend. `vignette("accuracy")` gives the coverage.
#'
#' These are taken as known: a chosen degree, kernel or other discrete setting; the width of a term
#' of more than 50 columns, which has the data to settle it; and the lambda of [phi_linear()].
#' With random effects or `correlation`, each estimate has degrees of freedom of its own, which
#' allow for the variances and for `rho`: see [basisreg-mixed].
#'
#' # Families
#' With `family`, the fit minimises the deviance plus the same penalty, by Newton's method. With no
#' `phi_*()` term it is the fit of [glm()] or `MASS::glm.nb()`, and has their methods, except that
#' [predict()][predict.basisreg] defaults to the response's scale. `vignette("families")` has
#' examples.
#'
#' | `family` | Variance | Link | Estimated |
#' |---|---|---|---|
#' | `"negbin"` | `mu + mu^2 / theta` | log | `theta` |
#' | `"tweedie"` | `dispersion * mu^power` | log | `power`, from 1.01 to 1.99; `dispersion` |
#' | `"beta"` | `mu (1 - mu) / (1 + precision)` | logit | `precision` |
#'
#' * `"reml"` is Laplace's approximation to the marginal likelihood, which also estimates those
#'   shapes. The other criteria use the deviance, by its second-order expansion about the fit.
#' * Intervals take the shape as known. A free dispersion is Pearson's estimate, or beside random
#'   effects that of the marginal likelihood, and gets t quantiles.
#' * `weights` are trials for `binomial`, unless the response is binary. They divide the dispersion
#'   where there is one. Otherwise they count rows.
#' * Where some rows can be fitted exactly, as under separation, the fit stops with finite
#'   predictions and a warning. So it does at the edge of a link such as `binomial("log")`.
#' * Several responses share their knots and widths, and each has its own lambdas, shape and
#'   dispersion. For the binomial families, two columns are successes and failures.
#' * A family cannot be combined with `noise` or `skew`. `sigma` needs one with a spread to
#'   estimate, which Poisson, binomial and quasi families lack.
#'
#' Random effects are integrated out of the likelihood, as [basisreg-mixed] describes.
#' [basisreg-responses] covers classes, times to an event, extra zeros and the beta-binomial.
#'
#' # Noise
#' With `sigma`, log sigma is a second basis model whose settings are chosen by marginal likelihood.
#' With `noise = "student"`, the degrees of freedom are estimated, between 1 and 1,000, and sigma
#' is the scale of the t distribution. Outliers of any size are discounted. There is a warning if
#' the intervals miss too many of the rows, as when many are exactly 0.
#'
#' `noise = "skewed"` is `sigma * (sinh((asinh(z) + skew) / tail) - sinh(skew / tail))` for a
#' standard normal z, after Jones and Pewsey (2009, *Biometrika* 96, 761-780). So the formula gives
#' the median. `skew` has a model as log sigma does, and is held between -3 and 3. `tail` is one
#' number from 0.2 to 5, and below 1 the tails are heavy. The root mean square of the skew and the
#' log of the tail have standard normal priors, which matter only on few rows.
#'
#' All of these reweight the rows until the weights settle, and warn if they do not. Residuals are
#' corrected for their leverage, so sigma cannot collapse. `deviance()`, `criteria()`, `hatvalues()`
#' and lambda refer to the last weighted fit, whose weights are `weights(fit, "working")`. Intervals
#' take the noise model as known, but those of a median allow roughly for its other parameters.
#'
#' Under a `family` that has a spread, `sigma` models its log: the root of the dispersion, or of one
#' over `theta` or the `precision`. It is fitted together with the mean, with no reweighting, and
#' the settings of both are then chosen by marginal likelihood. Its plain terms and the lines of its
#' curves are REML estimates. A negative binomial, beta or Tweedie model with no `phi_*()` term has
#' maximum likelihood estimates.
#'
#' # Serial correlation
#' With `correlation`, the noise of two rows in one group has correlation `rho^(lag / spacing)`,
#' where the spacing is the median time between neighbouring rows: AR(1), on even times. Dates that
#' step by calendar months count in months, and times that step by days count in days. `rho` may be
#' negative if all those powers are whole. It is estimated by marginal likelihood together with the
#' other settings, whatever `select` then uses for those, and intervals allow for it. Rows may
#' be in any order. `predict()` gives the mean curve, without the noise's carry-over.
#'
#' With Gaussian noise and one row at each time, `sigma()` is that of one row. `deviance()`,
#' `criteria()`, `hatvalues()` and leave-one-out residuals then refer to the whitened rows: each
#' less what the one before it predicts.
#'
#' Under a family, with Student or skewed noise, or where a time repeats within a group, the series
#' is a hidden term of the predictor, beside the noise. It is listed as `series`, with its `sd` and
#' `rho`, which are chosen as `select` says. Like a random effect, it is part of `fitted()` and the
#' residuals, and `logLik()` integrates it out. Prediction intervals add its variance. Beside a
#' hidden series, or under a family with `sigma`, a [phi_gp()] has a rank of at most 1,000 unless
#' you give another.
#'
#' By default, a curve along a series gets this noise where the data clearly call for it.
#'
#' # Data
#' Dates count in days, times and lubridate's periods in seconds, and a `difftime` in its own units.
#' The width or period of such an input may be a `difftime`, or one of lubridate's periods.
#' Codes that SPSS declares missing are `NA`, in new data too, and a factor's level `NA` is a level.
#' Values of a curve's input that differ only by rounding, as after single precision, count as one.
#' `get(name)` and `.data[[name]]` stand for the variable that `name` names at the time of the fit.
#'
#' Numbers stored as text are an error, unless they are plainly codes, as `"V58.6"` or `"038.9"`
#' among them would show. Dates and clock times stored as text are an error in the input of a
#' `phi_*()` term. Elsewhere they are categories, as in [lm()], with a warning if there are more
#' than 20. Amounts such as `"$942"` get a warning too. Labelled codes from SPSS or Stata must be
#' made a factor or plain numbers to serve as `by`. 64-bit integers keep every digit as ids.
#'
#' # Threads
#' `options(basisreg.threads)` sets their number. The default is 2, or `OMP_NUM_THREADS` if that is
#' less. Results do not depend on it.
#'
#' @param formula (formula or string) A response, `phi_*()` terms, any terms of [lm()], and random
#'   effects as lme4 writes them.
#'   `cbind(y1, y2) ~ ...` fits several responses, which share the widths and get a lambda each.
#' @param data (data frame or list) The variables, or a series or matrix that [as.data.frame()]
#'   takes. Others are taken from the formula's environment.
#' @param weights (numeric) Evaluated in `data`. A row's noise variance is `sigma^2 / weight`.
#' @param subset (logical, numeric or character) Evaluated in `data`. The rows to use.
#' @param na.action (function or string) As for [lm()].
#' @param lambda (numeric or `NULL`) One number for all terms, or one per term, with `NA` for those
#'   to choose. 0 is least squares. A positive one needs a `phi_*()` term.
#' @param select (string) The criterion.
#' @param folds (whole number or vector) For `"kfold"`: a count, or one label per row of `data`.
#'   A count deals the rows out in the order of their inputs, with no random numbers.
#' @param noise (string) The distribution of the noise.
#' @param sigma (one-sided formula) The model for log sigma.
#' @param ... Must be empty, but for the `mixture` that [parsnip passes][basisreg-parsnip].
#' @param family (family, function or string) As for [glm()], with any link; or `"negbin"`,
#'   `"tweedie"`, `"beta"`, `"betabinomial"`, `"ordinal"` or `"multinomial"`. A `Surv()` response
#'   implies `"cox"`. A binomial response is a factor or text of two levels, a logical,
#'   proportions with `weights`, or `cbind(successes, failures)`.
#' @param skew (one-sided formula) With `noise = "skewed"`, the model for the skewness.
#' @param integrate (flag) Under a `family`, integrate any [phi_random()] terms out of the
#'   likelihood of the other coefficients? It changes no other model.
#' @param correlation (one-sided formula, `FALSE` or `NULL`) `~ time` or `~ time | group`, for
#'   serially correlated noise. `1` in place of the time stands for the order of the rows. `FALSE`
#'   is independent noise, and `NULL` leaves it to the data, as [basisreg-noise] describes.
#' @param zero (one-sided formula or `NULL`) The model for the log odds of an extra zero.
#' @param hurdle (flag) With `zero`, do all zeros come from that part?
#' @return An object of class `basisreg`. It is plain R data with a format version, and holds a
#'   copy of what the formula uses and no more of the workspace, so `saveRDS()` keeps it whole.
#'   Of `d$w` or `config$k` it holds that column or element alone. An object that the formula passes
#'   whole to a package's function, as in `offset(predict(model, d))`, is kept whole.
#' @seealso [predict.basisreg()], [autoplot.basisreg()], [test_terms()], [term_effects()],
#'   [basisreg-methods], [criteria()], [basisreg-limits], and the terms, starting from
#'   [phi_smooth()].
#' @references Radford M. Neal (2011). *CSC 2541: Bayesian Methods for Machine Learning*, Lecture 5.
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
  fit <- with_progress(fit_frame(read$blueprints, frame, control))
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
      i = "Those are {.val negbin} for counts, {.val beta}, {.val tweedie}, {.code Gamma},
           {.code inverse.gaussian} and {.code gaussian},
           with a link of {.fn make.link} and no {.arg zero}."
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
