#' Classes, survival times, extra zeros and the beta-binomial
#'
#' These models can have curves, parametric terms and random effects, and their settings are chosen
#' by marginal likelihood. With no `phi_*()` term, they give the fits of `MASS::polr()`,
#' `nnet::multinom()`, `survival::coxph()`, pscl and glmmTMB. `vignette("families")` has examples.
#'
#' # Classes
#' * `family = "ordinal"` is the proportional odds model, for an ordered factor or numbers. The log
#'   odds of being in class k or lower are the kth cut point minus the linear predictor. The cut
#'   points replace the intercept.
#' * `family = "multinomial"` models the log odds of each class against the first. Each class has
#'   its own coefficients, smoothing parameters and random effects. Tests, `exclude` and `terms`
#'   apply to a term in all classes together.
#'
#' A class with no rows is dropped, and `weights` are frequencies. [predict()][predict.basisreg]
#' gives a matrix with the probability of each class, or a list of such matrices if you ask for
#' intervals. The intervals are computed on the log odds scale by the delta method. Quantile
#' residuals follow the order of the levels.
#'
#' # Survival times
#' A response of `Surv(time, event)` or `Surv(start, stop, event)` gives Cox regression, with
#' Efron's method for ties. `strata()` gives each stratum its own baseline hazard. With equal times,
#' it also fits matched sets, as `clogit(method = "efron")` does. A random effect is a normal
#' frailty, and `weights` are frequencies. The computing time is linear in the number of rows and
#' quadratic in the number of columns.
#'
#' `predict(type = "survival")` gives the curves of `survfit()`, with intervals computed on the log
#' of the cumulative hazard. A curve stays constant after the last event in its stratum. The default
#' residuals are martingale residuals, and `summary()` reports Harrell's concordance.
#'
#' # Extra zeros
#' `zero` is a formula for the log odds of an extra zero. With `hurdle = TRUE`, all zeros come from
#' this part of the model, and the family is truncated at zero. The coefficients have the same signs
#' as in glmmTMB, and so the opposite signs to those of `pscl::hurdle()`. Their terms have names
#' such as `"zero: x"`.
#'
#' `zero` can be used with `poisson`, `"negbin"`, binomial trials and `"betabinomial"`. With
#' `Gamma`, `inverse.gaussian` and `"beta"`, it always gives a hurdle model. `weights` are
#' frequencies, unless they are numbers of trials.
#'
#' `fitted()` and `predict()` give the mean including the zeros. `type = "link"` gives the linear
#' predictor of the family, and `type = "zero"` the probability of an extra zero. In a hurdle model
#' for trials, the mean depends on the number of trials, which `predict()` takes as `weights`.
#'
#' In a model with a `phi_*()` term, the zero part has a weak prior, equal to one more row that is
#' half an extra zero. This keeps the marginal likelihood bounded when some level has no extra
#' zeros.
#'
#' # The beta-binomial
#' `family = "betabinomial"` takes `cbind(successes, failures)`, or proportions with the numbers of
#' trials as `weights`. Two trials in one row have a correlation of `1 / (1 + precision)`.
#'
#' # Inference and limits
#' * Standard errors allow for the estimated shape parameters. They use the observed information,
#'   except that models with extra zeros and beta-binomial models use the expected information if
#'   the smoothness of a curve was chosen. `confint()` gives Wald intervals.
#' * `deviance()` is minus twice the log likelihood. With no `phi_*()` term, `drop1()` and `anova()`
#'   of two fits give likelihood ratio tests.
#' * There are no `hatvalues()`, leave-one-out residuals or sandwich standard errors. The `loo`
#'   score of [criteria()] is a first-order approximation.
#' * These models cannot have `sigma`, [phi_net()] or a `select` other than `"reml"`. A multinomial
#'   model cannot have an offset or `correlation`, and the `zero` formula cannot have an offset.
#' * The widths of a Cox model are chosen with a Poisson model of its events. Those of the other
#'   models are chosen on at most 20,000 rows.
#' @examples
#' rating <- basisreg(gear ~ phi_smooth(wt), mtcars, family = "ordinal")
#' predict(rating, data.frame(wt = c(2, 4)))
#'
#' basisreg(count ~ spray, InsectSprays, family = poisson, zero = ~1)
#' @name basisreg-responses
NULL
