#' Coefficients, residuals and other results of a fit
#'
#' These methods work as they do for [lm()] or [glm()], and give the same results if the model has
#' no penalty. With several responses, a result has a column or an element for each. A fit from
#' [basisreg_chunks()] has no results for individual rows.
#'
#' # Coefficients
#' `coef()` gives the coefficients of the columns of `model.matrix()`. `vcov()` gives their
#' posterior covariance \eqn{\sigma^2 (\Phi' W \Phi + \Lambda)^{-1}}, enlarged for the uncertainty
#' of chosen settings as [basisreg-smoothing] describes. A [phi_gp()] term has no coefficients if it
#' is exact, or if it is sparse and not represented by latent values.
#'
#' `confint()` reports the parametric effects with all curves centred, as [summary.basisreg()] does,
#' but by default `coef()` and `vcov()` do not. The argument `centered` changes this in all three.
#' It does not affect the coefficients of the curves themselves.
#'
#' With a `family` and no `phi_*()` term, `confint()` gives profile likelihood intervals. It gives
#' Wald intervals for `"tweedie"`, `"beta"` and the models of [basisreg-responses], under
#' separation, and if the family's deviance does not match its variance function.
#' `confint.default()` always gives Wald intervals.
#'
#' # Residuals
#' The default type is `"response"`, or `"deviance"` with a `family`. The types that differ from
#' those of `glm()` are:
#' * `"pearson"` residuals are multiplied by the square root of the weight. With a `sigma` formula,
#'   they are also rescaled to the common scale `sigma()`.
#' * `"normalized"` residuals are Pearson residuals divided by `sigma()`, with any serial
#'   correlation removed, as in nlme.
#' * `"loo"` residuals leave out each row in turn, with the basis and lambda held fixed. They are
#'   `NA` for a row of leverage 1. With a `family`, they use one step of Newton's method.
#' * `"quantile"` residuals are standard normal if the model is right (Dunn and Smyth, 1996). For a
#'   discrete response, they use a fixed sequence in place of random numbers.
#' * `"martingale"` residuals are for Cox models, where they are the default.
#'
#' # Degrees of freedom, sigma and the likelihood
#' The effective degrees of freedom, edf, are the trace of the hat matrix. `df.residual()` is
#' `n - edf`, and `sigma()` is `sqrt(RSS / (n - edf))`, or `sqrt(RSS / n)` with `type = "ml"`. With
#' a noise model, `sigma()` is the geometric mean of the noise scale. With a `family`, it follows
#' `glm()`, and so is the root mean deviance before R 4.3.
#'
#' The degrees of freedom of `logLik()`, and so of [AIC()] and [BIC()], count the edf, the
#' parameters of the noise and the chosen settings. A chosen lambda or width counts by how much it
#' widens the intervals (Wood, Pya and Saefken, 2016), and any other chosen setting counts as one.
#' Random effects are integrated out: see [basisreg-mixed].
#'
#' # Updating a fit
#' `update()` looks for variables where the original formula found them. If the model was fitted
#' inside a function, it uses the fit's copies of the local objects, which are kept up to a size of
#' 100 kB plus 100 bytes for each row.
#'
#' @param object,model,x (`basisreg`) A fit.
#' @param type (string) The type of residual, of estimate of sigma, or of weight.
#' @param newdata (data frame, list or `NULL`) New rows, including the response. Each row is treated
#'   separately, with a weight of 1. The quantile residual of a row in a new group allows for the
#'   unknown effect of that group.
#' @param parm (character or integer) The coefficients to report. The default is all of them.
#' @param level (number) The coverage of the intervals.
#' @param complete (flag) Whether to keep the `NA` entries of collinear columns.
#' @param centered (flag) Whether to report the parametric effects with all curves centred.
#' @param REML (flag) Whether to give the log marginal likelihood instead.
#' @param formula. (formula) Changes to the formula, as in [update()].
#' @param evaluate (flag) Whether to fit the model, or only return the call.
#' @param ... For `update()`, the arguments to change. Otherwise it must be empty.
#' @return The same kinds of object as the methods for `lm` return.
#' @references Dunn, P. K. and Smyth, G. K. (1996). Randomized quantile residuals. *Journal of
#'   Computational and Graphical Statistics* 5, 236-244.
#'
#'   Wood, S. N., Pya, N. and Saefken, B. (2016). Smoothing parameter and model selection for
#'   general smooth models. *Journal of the American Statistical Association* 111, 1548-1563.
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
  local_progress("Predicting")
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
  local_progress("Finding residuals")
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
  local_progress("Finding leverages")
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
