#' Results of a fit
#'
#' These work as for [lm()], and equal its results at `lambda = 0`. With several responses, results
#' have a column or an element for each. A fit from [basisreg_chunks()] has no results per row.
#'
#' * `sigma()` is `sqrt(RSS / (n - edf))`, where edf is the trace of the hat matrix; `type = "ml"`
#'   gives `sqrt(RSS / n)`. Under a noise model it is the geometric mean of the noise scale.
#' * `vcov()` is the posterior covariance \eqn{\sigma^2 (\Phi' W \Phi + \Lambda)^{-1}}, widened for
#'   the choice of each curve's settings as [basisreg()] describes.
#' * `confint()` gives the plain effects as [summary()] does, with the curves centred. `coef()` and
#'   `vcov()` give the lecture's coefficients, which go with `model.matrix()`. `centered` switches
#'   each of them. The curves' own coefficients are the same either way.
#' * `residuals(type = "loo")` leaves out each row in turn, with the basis and lambda held fixed.
#'   It is `NA` for a row of leverage 1. `"pearson"` residuals are scaled by the root of the weight
#'   and, under a `sigma` formula, to the noise scale `sigma()`. `"normalized"` residuals are
#'   those over `sigma()`, with any serial correlation taken out, as in nlme.
#' * `df.residual()` is n - edf. `logLik()` counts as its degrees of freedom edf, the parameters
#'   of the noise, and the search, and [AIC()] and [BIC()] follow it. A chosen lambda and width
#'   count by how much they widen the intervals, as in Wood, Pya and Saefken (2016, *JASA* 111,
#'   1548-1563). Each other chosen number counts as one. Random effects are integrated out, and
#'   count by their variances: see [basisreg-mixed].
#' * `residuals(type = "quantile")` are standard normal under the model, after Dunn and Smyth (1996,
#'   *JCGS* 5, 236-244). Discrete responses are spread by a fixed sequence, not by random numbers.
#' * `update()` finds the formula's objects where the formula did. A fit holds no environment, but
#'   copies of those that were local to a function, up to 100 kB plus 100 bytes for each row.
#' * An exact or sparse [phi_gp()] term has no coefficients, and no columns in `model.matrix()`.
#'
#' Under a `family` they work as for [glm()]: residuals are deviance residuals by default, and the
#' dispersion takes the place of \eqn{\sigma^2}. Before R 4.3, `sigma()` is the root mean deviance,
#' as that of `glm()` is. `"loo"` residuals take one step of Newton's method. `confint()` profiles
#' the likelihood if there is no `phi_*()` term, except under `"tweedie"`, `"beta"` or separation,
#' or where a family's deviance does not go with its variance. `confint.default()` gives Wald's
#' limits.
#'
#' @param object,model,x (`basisreg`) A fit.
#' @param type (string) Which kind; see above.
#' @param newdata (data frame, list or `NULL`) Other rows, with their response. Each is taken by
#'   itself, with a weight of 1. The quantile residual of a row in a new level of a random term
#'   allows for that level's unknown effect.
#' @param parm (character or integer) Which coefficients. All by default.
#' @param level (number) The coverage.
#' @param complete (flag) Keep the `NA` entries of collinear columns?
#' @param centered (flag) With every penalised curve centred?
#' @param REML (flag) Give the marginal likelihood instead?
#' @param formula. (formula) Changes to the formula, as in [update()].
#' @param evaluate (flag) Fit, or only return the call?
#' @param ... Empty, except in `update()`, where they are the arguments to change.
#' @return As the methods for `lm`.
#' @examples
#' fit <- basisreg(dist ~ phi_gauss(speed), cars)
#' sigma(fit)
#' head(residuals(fit, type = "loo"))
#' AIC(fit, update(fit, . ~ speed))
#' @name basisreg-methods
NULL

#' @rdname basisreg-methods
#' @export
fitted.basisreg <- function(object, ...) {
  check_dots(...)
  per_training_row(object, "fitted()", function(fit, rows, r) {
    if (has_further(fit)) {
      return(
        joint_curve(fit, rows, trials = joint_trials(rows, link_family(fit$noise)) %||% 1)$mean
      )
    }
    response_scale(fit, predict_curve(fit, rows, r, FALSE)$mean)
  })
}

#' @rdname basisreg-methods
#' @export
residuals.basisreg <- function(object,
                               type = c(
                                 "response", "loo", "pearson", "working", "deviance", "normalized",
                                 "quantile", "martingale"
                               ), ..., newdata = NULL) {
  check_dots(...)
  object <- open_fit(object)
  if (missing(type) && has_link(object) && !is_cox(object$noise)) type <- "deviance"
  type <- check_choice(type, eval(formals(residuals.basisreg)$type))
  if (type == "martingale") {
    if (!is_cox(object$noise)) fail("argument", "Martingale residuals need a Cox model.")
    type <- "response"
  }
  if (!is.null(newdata)) {
    return(new_residuals(object, newdata, type))
  }
  per_training_row(object, "residuals()", function(...) row_residuals(..., type))
}

# One response's residuals of some type, at the rows of its frame.
row_residuals <- function(fit, rows, r, type) {
  if (has_link(fit)) {
    return(link_residuals(fit, rows, type))
  }
  if (type == "loo") {
    return(leave_one_out(fit, rows, r)$loo)
  }
  residual <- raw_residuals(fit, rows, r)
  if (type %in% c("response", "working")) {
    return(residual)
  }
  noise <- noise_at(fit, fit$frame, r)
  if (!is.null(fit$blueprints$sigma)) residual <- residual * fit$noise$sigma / noise$sigma
  residual <- weigh(residual, rows)
  if (type %in% c("pearson", "deviance")) {
    return(residual)
  }
  used <- rep_len(rows$weights %||% 1, rows$n) > 0
  linked <- list(n = sum(used), serial = serial_links(fit$frame, fit$model$rho))
  standard <- replace(residual, used, weigh(residual[used], linked)) / residual_scale(fit, r)
  if (type == "quantile") noise_family(noise$family)$normal(noise, standard) else standard
}

#' @rdname basisreg-methods
#' @export
hatvalues.basisreg <- function(model, ...) {
  check_dots(...)
  if (is_joint(open_fit(model)$noise)) refuse_leverage(model)
  hat <- per_training_row(model, "hatvalues()", function(...) leave_one_out(...)$hat)
  replace(hat, is.na(hat), 0)
}

#' @rdname basisreg-methods
#' @export
model.matrix.basisreg <- function(object, ...) {
  check_dots(...)
  object <- open_fit(object)
  rows <- training_rows(object, "model.matrix()")
  blueprint <- object$blueprints$mean
  x <- reported_columns(object, rows)
  rownames(x) <- as.character(object$frame$row_names)
  attr(x, "assign") <- column_terms(object)
  attr(x, "contrasts") <- if (length(blueprint$contrasts) > 0) blueprint$contrasts
  x
}

# The named columns that go with the reported coefficients.
reported_columns <- function(fit, rows, excluded = NULL) {
  best <- fit$model$best[[1]]
  check_matrix_size(rows$n %||% 0, length(best$owner), "Use {.fn predict} on blocks of rows.")
  x <- matrix(0, 0, length(best$owner))
  if (!is.null(rows)) {
    x <- design_matrix(best$terms, rows)
    # Ridge coefficients are reported in the inputs' units, so their columns are too.
    for (term in best$terms[with_trait(best$terms, "linear")]) {
      inputs <- as.matrix(term_input(term, rows)) * (rows$multipliers[[term$id]] %||% 1)
      x[, best$owner == term$id] <- split_by_level(inputs, term, rows$by[[term$id]])
    }
    x <- unmix_columns(best, x)
    out <- column_terms(fit) %in% excluded
    x[, out] <- rep(column_units(best)$center[out], each = rows$n)
  }
  colnames(x) <- coefficient_names(fit$blueprints$mean, best$terms)
  x
}

# The number of each column's term, counting the plain terms first; 0 for the intercept.
column_terms <- function(fit) {
  owner <- fit$model$best[[1]]$owner
  c(fit$blueprints$mean$assign, count_plain(fit) + owner[owner > 0])
}

#' @rdname basisreg-methods
#' @export
nobs.basisreg <- function(object, ...) {
  check_dots(..., .allow = "use.fallback")
  object <- open_fit(object)
  n <- object$model$n
  if (n <= .Machine$integer.max) as.integer(n) else n
}

#' @rdname basisreg-methods
#' @export
df.residual.basisreg <- function(object, ...) {
  check_dots(...)
  response_numbers(open_fit(object), residual_df)
}

residual_df <- function(fit, r) fit$model$n - sum(fit$model$best[[r]]$edf)

#' @rdname basisreg-methods
#' @export
deviance.basisreg <- function(object, ...) {
  check_dots(...)
  response_numbers(open_fit(object), response_deviance)
}

response_deviance <- function(fit, r) {
  if (has_link(fit) || is.null(fit$model$mixture) || !is.null(c(fit$chunks, fit$model$rho))) {
    return(fit$noise[["deviance"]] %||% fit$model$best[[r]]$rss)
  }
  sum((working_weights(fit) %||% 1) * raw_residuals(fit, training_rows(fit), r)^2)
}

#' @rdname basisreg-methods
#' @export
sigma.basisreg <- function(object, type = c("unbiased", "ml"), ...) {
  check_dots(..., .allow = "use.fallback")
  type <- check_choice(type, c("unbiased", "ml"))
  response_numbers(open_fit(object), function(fit, r) response_sigma(fit, r, type))
}

response_sigma <- function(fit, r, type = "unbiased") {
  sigma <- residual_scale(fit, r)
  left <- residual_df(fit, r)
  # So it was for glm().
  if (has_link(fit) && getRversion() < "4.3.0") sigma <- sqrt(fit$noise$deviance / left)
  if (type == "unbiased") sigma else if (is.nan(sigma)) 0 else sigma * sqrt(left / fit$model$n)
}

#' @rdname basisreg-methods
#' @export
weights.basisreg <- function(object, type = c("prior", "working"), ...) {
  check_dots(...)
  type <- check_choice(type, c("prior", "working"))
  object <- with_training(open_fit(object), "weights()")
  of <- function(fit) own_copy(if (type == "prior") fit$frame$weights else working_weights(fit))
  if (has_link(object) || (type == "working" && length(noise_fits(object)) > 1)) {
    ones <- rep(1, object$frame$n)
    return(per_training_row(object, "weights()", function(fit, ...) of(fit) %||% ones))
  }
  weights <- of(object)
  if (!is.null(weights)) stats::naresid(object$frame$na_action, weights)
}

#' @rdname basisreg-methods
#' @export
formula.basisreg <- function(x, ...) {
  check_dots(..., .allow = "env")
  x <- open_fit(x, c("basisreg", "localreg"))
  env <- formula_environment(x, globalenv())
  structure(x$blueprints$mean$formula, class = "formula", .Environment = env)
}
