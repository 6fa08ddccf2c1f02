#' Classes, times to an event, extra zeros and the beta-binomial
#'
#' These families take curves, plain terms and random effects, and their settings are chosen by
#' marginal likelihood. With no `phi_*()` term they are the fits of `MASS::polr()`,
#' `nnet::multinom()`, `survival::coxph()`, pscl and glmmTMB. `vignette("families")` has examples.
#'
#' # Classes
#' * `family = "ordinal"` needs an ordered factor or numbers. The log odds of a class up to the kth
#'   are the kth cut point less the predictor. The cut points take the place of the intercept.
#' * `family = "multinomial"` gives each class but the first its own log odds against the first,
#'   with its own coefficients, smoothness and random effects. A term is tested in all classes
#'   together, and naming it in `exclude` or `terms` names it in all.
#'
#' A class with no rows is dropped, and `weights` count rows. [predict()][predict.basisreg] gives a
#' column of chances for each class, whose intervals are made on their log odds by the delta method.
#' With intervals it gives a list of such matrices. Quantile residuals follow the order of the
#' levels.
#'
#' # Times to an event
#' A response of `Surv(time, event)` or `Surv(start, stop, event)` gets Cox regression, with Efron's
#' handling of ties. `strata()` gives each stratum its own baseline hazard, and with equal times it
#' serves matched sets, as `clogit()` does with `method = "efron"`. A random term is a normal
#' frailty. `weights` count rows. The time is linear in the rows, and grows with the square of the
#' columns.
#'
#' `predict(type = "survival")` gives the curves of `survfit()`, with intervals made on the log of
#' the cumulative hazard. A curve stays level after the last event of its stratum. Residuals are
#' martingale residuals by default, and `summary()` has Harrell's concordance.
#'
#' # Extra zeros
#' `zero` is a formula for the log odds of an extra zero. With `hurdle = TRUE` all zeros come from
#' it, and the family is truncated. So its signs are those of glmmTMB, and for a hurdle the opposite
#' of pscl's. It goes with `poisson`, `"negbin"`, binomial trials and `"betabinomial"`, and as a
#' hurdle with `Gamma`, `inverse.gaussian` and `"beta"`. There `weights` count rows, unless they are
#' trials. Its terms are named as in `"zero: x"`.
#'
#' `fitted()` and `predict()` give the mean with the zeros, `type = "link"` the family's own
#' predictor, and `type = "zero"` the chance of an extra zero. The mean of trials behind a hurdle
#' depends on their number, which `predict()` takes as `weights`.
#'
#' Beside a `phi_*()` term, the zero part has a weak prior: one more row that is half an extra zero.
#' Without it the marginal likelihood has no bound where some level needs no extra zeros.
#'
#' # The beta-binomial
#' `family = "betabinomial"` takes `cbind(successes, failures)`, or proportions with their trials as
#' `weights`. Two trials of one row have a correlation of `1 / (1 + precision)`.
#'
#' # What these share
#' * Standard errors allow for the family's shape. They use the observed information, or the
#'   expected where extra zeros or the beta-binomial go with a curve whose smoothness was chosen.
#' * `deviance()` is minus twice the log likelihood. `anova()` of two fits and `drop1()` are
#'   likelihood ratio tests if there is no `phi_*()` term. `confint()` gives Wald's limits.
#' * Rows have no leverage of their own, so there are no `hatvalues()`, leave-one-out residuals or
#'   sandwich errors. The `loo` of [criteria()] is a first-order approximation.
#' * They take no `sigma`, no other `select`, no [phi_net()] and no sparse [phi_gp()]. An offset
#'   belongs to the first predictor, as a hidden series does, so a multinomial fit and `zero` have
#'   neither.
#' * The widths of a Cox model are chosen on a Poisson model of its events. Those of the others are
#'   chosen on at most 20,000 rows, or in chunks on the rows that the fit keeps.
#' @examples
#' rating <- basisreg(gear ~ phi_smooth(wt), mtcars, family = "ordinal")
#' predict(rating, data.frame(wt = c(2, 4)))
#'
#' basisreg(count ~ spray, InsectSprays, family = poisson, zero = ~1)
#' @name basisreg-responses
NULL
