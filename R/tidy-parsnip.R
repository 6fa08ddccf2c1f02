#' An engine for tidymodels
#'
#' `parsnip::linear_reg()` and `parsnip::logistic_reg()` have the engine `"basisreg"`, whichever
#' package is loaded first.
#'
#' * `penalty` is `lambda`, with no rescaling. Left out, it is chosen from the data. A
#'   `mixture` is refused. Other arguments of [basisreg()] go in `set_engine()`.
#' * Only `phi_*()` terms are penalised, so ridge regression is `y ~ phi_linear(.)`. A positive
#'   `penalty` for a formula with no such term, which is what `fit_xy()` makes, is an error.
#' * In a workflow, name the variables in the preprocessor, and give the formula with its terms to
#'   `add_model(formula = )`.
#' * Case weights are `weights`. The prediction types are `"numeric"`, `"conf_int"`, `"pred_int"`
#'   and `"raw"`; `std_error = TRUE` adds the standard error of the curve to either interval. Those
#'   of `logistic_reg()` are `"class"`, `"prob"`, `"conf_int"` and `"raw"`.
#' * For counts and other responses, give `family` to `set_engine()`.
#'
#' @examplesIf requireNamespace("parsnip", quietly = TRUE)
#' model <- parsnip::set_engine(parsnip::linear_reg(), "basisreg", select = "loo")
#' fit <- parsnip::fit(model, dist ~ phi_gauss(speed), cars)
#' predict(fit, data.frame(speed = c(10, 20)), type = "pred_int")
#' @name basisreg-parsnip
NULL

# Register the engines.
register_parsnip <- function() {
  register_engine("linear_reg", "regression", list(), list(
    numeric = parsnip_prediction(), raw = parsnip_prediction(),
    conf_int = parsnip_prediction("confidence"), pred_int = parsnip_prediction("prediction")
  ))
  shaped <- function(post, ...) replace(parsnip_prediction(...), "post", list(post))
  register_engine("logistic_reg", "classification", list(family = quote(stats::binomial)), list(
    class = shaped(function(results, object) object$lvl[1 + (unname(results) >= 0.5)]),
    prob = shaped(function(results, object) {
      tibble::as_tibble(stats::setNames(list(1 - unname(results), unname(results)), object$lvl))
    }),
    raw = parsnip_prediction(), conf_int = shaped(class_limits, "confidence")
  ))
}

# Register the engine of one model, unless an earlier load of this package did.
register_engine <- function(model, mode, defaults, predictions) {
  if ("basisreg" %in% parsnip::get_from_env(model)$engine) {
    return(invisible())
  }
  register <- function(setter, ...) setter(model, mode = mode, eng = "basisreg", ...)
  register(parsnip::set_model_engine)
  register(parsnip::set_dependency, pkg = "basisreg")
  # parsnip drops an argument that is not registered, so `mixture` is, for basisreg() to refuse.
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

# The confidence limits of both classes' probabilities.
class_limits <- function(results, object) {
  lower <- unname(results$fit[, "lwr"])
  upper <- unname(results$fit[, "upr"])
  columns <- list(1 - upper, 1 - lower, lower, upper)
  names(columns) <- paste0(c(".pred_lower_", ".pred_upper_"), rep(object$lvl, each = 2))
  if (isTRUE(object$spec$method$pred$conf_int$extras$std_error)) {
    columns$.std_error <- unname(results$se.fit)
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
