#' An engine for tidymodels
#'
#' `parsnip::linear_reg()`, `parsnip::logistic_reg()` and `parsnip::multinom_reg()` have the engine
#' `"basisreg"`.
#'
#' * `penalty` is `lambda`, with no rescaling. If you leave it out, it is chosen. It is a ridge
#'   penalty, so a `mixture` other than 0 is refused. In place of the lasso, use
#'   `phi_linear(., prior = "sparse")` with no `mixture`.
#' * Other arguments of [basisreg()] go in `set_engine()`.
#' * Only `phi_*()` terms are penalised, so ridge regression is `y ~ phi_linear(.)`. A positive
#'   `penalty` for a formula with no such term, which is what `fit_xy()` makes, is an error.
#' * In a workflow, name the variables in the preprocessor, and give the formula with its terms to
#'   `add_model(formula = )`.
#' * Case weights are `weights`. The prediction types are `"numeric"`, `"conf_int"`, `"pred_int"`
#'   and `"raw"`; `std_error = TRUE` adds the standard error of the curve to either interval. Those
#'   of `logistic_reg()` and `multinom_reg()` are `"class"`, `"prob"`, `"conf_int"` and `"raw"`. A
#'   class with no training rows has probability 0.
#' * For counts and other responses, give `family` to `set_engine()`. For ordered classes, give
#'   `family = "ordinal"` to the engine of `multinom_reg()`.
#'
#' @examplesIf requireNamespace("parsnip", quietly = TRUE)
#' model <- parsnip::set_engine(parsnip::linear_reg(), "basisreg", select = "loo")
#' fit <- parsnip::fit(model, dist ~ phi_gauss(speed), cars)
#' predict(fit, data.frame(speed = c(10, 20)), type = "pred_int")
#'
#' model <- parsnip::set_engine(parsnip::multinom_reg(penalty = 1), "basisreg")
#' fit <- parsnip::fit(model, Species ~ phi_linear(.), iris)
#' predict(fit, iris[c(1, 51, 101), ], type = "prob")
#' @name basisreg-parsnip
NULL

# Register the engines.
register_parsnip <- function() {
  register_engine("linear_reg", "regression", list(), list(
    numeric = parsnip_prediction(), raw = parsnip_prediction(),
    conf_int = parsnip_prediction("confidence"), pred_int = parsnip_prediction("prediction")
  ))
  shaped <- function(post, ...) replace(parsnip_prediction(...), "post", list(post))
  classes <- list(
    class = shaped(function(results, object) {
      object$lvl[max.col(class_columns(results, object), "first")]
    }),
    prob = shaped(function(results, object) tibble::as_tibble(class_columns(results, object))),
    raw = parsnip_prediction(), conf_int = shaped(class_limits, "confidence")
  )
  register_engine("logistic_reg", "classification", list(family = quote(stats::binomial)), classes)
  register_engine("multinom_reg", "classification", list(family = "multinomial"), classes)
}

# Register the engine of one model, unless an earlier load of this package did.
register_engine <- function(model, mode, defaults, predictions) {
  if ("basisreg" %in% parsnip::get_from_env(model)$engine) {
    return(invisible())
  }
  register <- function(setter, ...) setter(model, mode = mode, eng = "basisreg", ...)
  register(parsnip::set_model_engine)
  register(parsnip::set_dependency, pkg = "basisreg")
  # parsnip drops an argument that is not registered, so `mixture` is, for basisreg() to check.
  arguments <- c(penalty = "lambda", mixture = "mixture")
  for (name in names(arguments)) {
    parsnip::set_model_arg(
      model, "basisreg",
      parsnip = name, original = arguments[[name]], func = list(pkg = "dials", fun = name),
      has_submodel = FALSE
    )
  }
  register(parsnip::set_fit, value = list(
    interface = "formula", protect = c("formula", "data", "weights"),
    func = c(pkg = "basisreg", fun = "basisreg"), defaults = defaults
  ))
  register(parsnip::set_encoding, options = list(
    predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
    allow_sparse_x = FALSE
  ))
  for (type in names(predictions)) {
    register(parsnip::set_pred, type = type, value = predictions[[type]])
  }
}

# Predictions with a column for each of the outcome's levels. A vector is of the second of two
# classes, and then the `first` is needed too.
class_columns <- function(values, object, first = 1 - values) {
  if (!is.matrix(values)) values <- cbind(first, values)
  columns <- matrix(0 * values[, 1], nrow(values), length(object$lvl))
  colnames(columns) <- object$lvl
  columns[, match(object$fit$noise$levels, object$lvl)] <- values
  columns
}

# The confidence limits of each class's probability.
class_limits <- function(results, object) {
  limits <- if (is.null(results$lwr)) as.data.frame(results$fit) else results
  columns <- cbind(
    class_columns(limits$lwr, object, 1 - limits$upr),
    class_columns(limits$upr, object, 1 - limits$lwr)
  )
  prefixes <- rep(c(".pred_lower_", ".pred_upper_"), each = length(object$lvl))
  colnames(columns) <- paste0(prefixes, object$lvl)
  columns <- columns[, order(rep(seq_along(object$lvl), 2)), drop = FALSE]
  if (isTRUE(object$spec$method$pred$conf_int$extras$std_error)) {
    errors <- cbind(.std_error = results$se.fit)
    if (is.matrix(results$se.fit)) {
      errors <- class_columns(errors, object)
      colnames(errors) <- paste0(".std_error_", object$lvl)
    }
    columns <- cbind(columns, errors)
  }
  tibble::as_tibble(columns)
}

# How parsnip is to call `predict()` and shape its result.
parsnip_prediction <- function(interval = NULL) {
  args <- list(object = quote(object$fit), newdata = quote(new_data))
  if (is.null(interval)) {
    return(list(pre = NULL, post = NULL, func = c(fun = "predict"), args = args))
  }
  type <- c(confidence = "conf_int", prediction = "pred_int")[[interval]]
  post <- function(results, object) {
    check_one_response(object$fit, "An interval from parsnip")
    columns <- list(.pred_lower = results$fit[, "lwr"], .pred_upper = results$fit[, "upr"])
    if (isTRUE(object$spec$method$pred[[type]]$extras$std_error)) {
      columns$.std_error <- results$se.fit
    }
    tibble::as_tibble(lapply(columns, unname))
  }
  args <- c(args, list(se.fit = TRUE, interval = interval, level = quote(level)))
  list(pre = NULL, post = post, func = c(fun = "predict"), args = args)
}
