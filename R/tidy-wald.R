# lmtest's tests and intervals. It reads coef() and vcov(), so it is given a view of the fit in
# which those have the curves centred, as summary() has.

# That view of a fit, or the fit itself where centring is unwanted.
centred_view <- function(fit, centered) {
  if (check_flag(centered)) class(fit) <- c("basisreg_centred", class(fit))
  fit
}

#' @export
coef.basisreg_centred <- function(object, ..., centered = TRUE) NextMethod(centered = centered)

#' @export
vcov.basisreg_centred <- function(object, ..., centered = TRUE) NextMethod(centered = centered)

# A user's covariance of coef(), as a matrix or a function of the fit, for the view's coefficients.
viewed_covariance <- function(view, covariance, ...) {
  fit <- view
  class(fit) <- setdiff(class(view), "basisreg_centred")
  if (is.function(covariance)) covariance <- covariance(fit, ...)
  moved <- if (inherits(view, "basisreg_centred")) fit$model$terms[moved_to(fit)]
  if (is.null(covariance) || length(moved) == 0) {
    return(covariance)
  }
  best <- fit$model$best[[1]]
  size <- length(best$owner)
  complete <- NROW(covariance) == size
  centred <- stats::vcov(view, complete)
  if (nearly_equal(covariance, stats::vcov(fit, complete)) || nearly_equal(covariance, centred)) {
    return(centred)
  }
  kept <- if (complete) seq_len(size) else which(!best$aliased)
  if (any(vapply(moved, `[[`, NA, "infinite")) || NROW(covariance) != length(kept)) {
    fail(
      "argument", "The curves cannot be centred with this covariance.",
      x = "It must cover all coefficients, and an exact or sparse {.fn phi_gp} has none.",
      i = "Use {.code centered = FALSE}, or give {.fn phi_gp} a {.arg rank}."
    )
  }
  centred_covariance(fit, covariance, kept)
}

# nolint start: object_name_linter.

#' @exportS3Method lmtest::coeftest
coeftest.basisreg <- function(x, vcov. = NULL, df = NULL, ..., save = FALSE, centered = TRUE) {
  x <- centred_view(open_single(x, "coeftest()"), centered)
  table <- lmtest::coeftest.default(
    x, viewed_covariance(x, vcov., ...), df %||% interval_df(x), save = save
  )
  table[rownames(table) %in% names(stats::coef(x))[x$model$best[[1]]$penalty > 0], 4] <- NA
  table
}

#' @exportS3Method lmtest::coefci
coefci.basisreg <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...,
                            centered = TRUE) {
  x <- centred_view(open_single(x, "coefci()"), centered)
  lmtest::coefci.default(x, parm, level, viewed_covariance(x, vcov., ...), df %||% interval_df(x))
}

#' @exportS3Method lmtest::waldtest
waldtest.basisreg <- function(object, ..., vcov = NULL, test = c("F", "Chisq"), name = NULL,
                              centered = TRUE) {
  test <- check_choice(test, c("F", "Chisq"))
  curves <- function(fit) {
    terms <- open_fit(fit)$model$terms
    vapply(terms[!vapply(terms, is_plainly_tested, NA)], `[[`, "", "label")
  }
  others <- list(...)
  same <- vapply(others, function(other) {
    setequal(if (inherits(other, "basisreg")) curves(other), curves(object))
  }, NA)
  if (!all(same) || (length(same) == 0 && length(curves(object)) > 0)) {
    fail(
      "argument", "{.fn waldtest} cannot test penalised terms.",
      i = "Use {.fn anova} or {.fn test_terms}, or give it two fits with the same such terms."
    )
  }
  # Only fits with no curves can be given as formulas, which lmtest evaluates in its caller.
  if (!all(vapply(others, inherits, NA, "basisreg")) || length(others) == 0) {
    return(lmtest::waldtest.default(object, ..., vcov = vcov, test = test, name = name))
  }
  views <- lapply(c(list(object), others), centred_view, centered)
  covariance <- if (!is.null(vcov)) function(view) viewed_covariance(view, vcov)
  do.call(lmtest::waldtest.default, c(views, list(vcov = covariance, test = test, name = name)))
}

# nolint end
