#' The variables and terms of a fit
#'
#' A fit contains its training rows, so these methods work even if the original data have changed or
#' been removed.
#'
#' `labels()` gives the names of the terms, the parametric terms first. Tables and the arguments
#' `terms` and `exclude` use these names. `terms()` gives the terms in the same order, as they were
#' written.
#'
#' @param formula,object,x (`basisreg`) A fit.
#' @param ... Must be empty.
#' @return The same kinds of object as the methods for `lm` return. In a model frame, a `phi_*()`
#'   term is represented by its inputs and its `by`. `model.frame()` also includes the variables of
#'   `sigma`.
#' @examples
#' head(model.frame(basisreg(log(mpg) ~ phi_gauss(wt) + factor(am), mtcars)))
#' @export
model.frame.basisreg <- function(formula, ...) {
  check_dots(...)
  fit <- open_fit(formula)
  keys <- unique(unlist(lapply(fit$blueprints, `[[`, "keys"), use.names = FALSE))
  table <- training_table(fit, keys, "model.frame()")
  table[["(weights)"]] <- given_weights(fit)
  structure(
    table,
    terms = variable_terms(fit$blueprints$mean), na.action = fit$frame$na_action,
    curves = if (length(fit$model$terms) > 0) curve_finder(fit)
  )
}

#' @rdname model.frame.basisreg
#' @importFrom stats terms
#' @export
terms.basisreg <- function(x, ...) {
  check_dots(..., .allow = "data")
  fit <- open_fit(x)
  blueprint <- fit$blueprints$mean
  scope <- frozen_scope(list(), blueprint$constants)
  plain <- as.list(attr(blueprint$plain, "variables"))[-1]
  named <- names(Filter(is.symbol, stats::setNames(plain, plain_variable_keys(blueprint))))
  dot <- lapply(stats::setNames(nm = named), function(name) 0)
  terms <- formula_terms(eval(blueprint$expanded %||% blueprint$formula, scope), dot)
  written <- as.list(attr(terms, "variables"))[-1]
  keys <- vapply(written, variable_key, "")
  curves <- written[!keys %in% c(blueprint$keys, names(dot)) & keys %in% labels(terms)]
  if (length(curves) > 0) {
    terms <- stats::terms.formula(eval(joined_formula(blueprint, curves), scope), keep.order = TRUE)
  }
  terms <- with_learned_variables(terms, blueprint)
  keys <- vapply(as.list(attr(terms, "variables"))[-1], variable_key, "")
  for (t in seq_along(curves)) {
    term <- blueprint$terms[[t]]
    inputs <- lapply(c(term$inputs, term$by, term$multiplier), key_expression, blueprint)
    place <- 1 + match(variable_key(curves[[t]]), keys)
    attr(terms, "predvars")[[place]] <- as.call(c(quote(cbind), inputs))
  }
  weights <- given_weights(fit)
  columns <- c(fit$frame$columns[keys], list("(weights)" = weights))
  classes <- ifelse(lengths(columns) > 0, vapply(columns, stats::.MFclass, ""), "other")
  names(classes) <- c(keys, "(weights)")
  if (length(curves) > 0) class(terms) <- c("basisreg_terms", class(terms))
  structure(terms, dataClasses = classes[seq_len(length(keys) + !is.null(weights))])
}

#' @rdname model.frame.basisreg
#' @export
labels.basisreg <- function(object, ...) {
  check_dots(...)
  fit <- open_fit(object)
  best <- fit$model$best[[1]]
  labels <- term_labels(fit)
  owners <- column_terms(fit)
  labels[setdiff(tested_places(fit), setdiff(owners[best$aliased], owners[!best$aliased]))]
}

#' @rdname model.frame.basisreg
#' @importFrom stats na.action
#' @export
na.action.basisreg <- function(object, ...) {
  check_dots(...)
  open_fit(object)$frame$na_action
}

#' @rdname model.frame.basisreg
#' @importFrom stats family
#' @export
family.basisreg <- function(object, ...) {
  check_dots(...)
  fit <- open_fit(object)
  if (has_link(fit)) as_family(fit$noise) else stats::gaussian()
}

# lmtest's tests of residuals fit `model.matrix(terms(fit), model.frame(fit))` again by least
# squares. Each term is there as its fitted values, so that the residuals are nearly the fit's own.
#' @export
model.matrix.basisreg_terms <- function(object, data = environment(object), ...) {
  if (!is.null(attr(data, "curves"))) {
    written <- labels(object)
    values <- attr(data, "curves")()
    for (k in which(!written %in% names(data) & attr(object, "order") == 1)) {
      data[[written[[k]]]] <- values[, k]
    }
  }
  class(object) <- setdiff(class(object), "basisreg_terms")
  stats::model.matrix(object, data, ...)
}

# A function that gives the values of a fit's terms at its training rows.
curve_finder <- function(fit) {
  fit$frame$na_action <- NULL
  function() {
    if (has_link(fit) || is_reweighted(fit) || length(responses(fit)) > 1) {
      fail(
        "noise", "This needs a least squares fit of one response, with no model of its noise.",
        i = "Check the residuals with {.code autoplot(fit, type = \"residuals\")}."
      )
    }
    stats::predict(fit, type = "terms")
  }
}

# The weights as the user gave them, before the trials of a binomial response multiplied them.
given_weights <- function(fit) {
  blueprint <- fit$blueprints$mean
  response <- fit$frame$columns[[blueprint$response]]
  if (!counts_trials(blueprint, fit$frame)) {
    return(own_copy(fit$frame$weights))
  }
  trials <- unname(rowSums(as_numbers(response, blueprint$response)))
  if (!is.null(fit$call$weights)) fit$frame$weights / (trials + (trials == 0))
}

# Some columns of the training rows, as a data frame.
training_table <- function(fit, names, what) {
  fit <- with_training(fit, what)
  table <- as_table(lapply(fit$frame$columns[names], own_copy), fit$frame$n)
  # A subset may repeat rows.
  rows <- fit$frame$row_names
  row.names(table) <- if (anyDuplicated(rows)) make.unique(as.character(rows)) else rows
  table
}

# A terms object in which each phi term is replaced by its variables. The inputs of a term interact
# with its `by` and, unless the term is linear, with each other.
variable_terms <- function(blueprint) {
  expressions <- function(keys) lapply(keys, key_expression, blueprint)
  curves <- lapply(blueprint$terms, function(term) {
    inputs <- if (length(term$inputs) > 0) call("(", join_calls("+", expressions(term$inputs)))
    if (!takes_factors(term)) inputs <- call("^", inputs, 2)
    join_calls("*", c(inputs, expressions(c(term$by, term$multiplier))))
  })
  # emmeans looks for a link's functions in the formula's own environment, and not beyond it.
  scope <- frozen_scope(blueprint$constants, list())
  formula <- eval(joined_formula(blueprint, curves), scope)
  with_learned_variables(stats::terms.formula(formula), blueprint)
}

# The call of a formula with a blueprint's plain terms, then some others, and then its offsets.
joined_formula <- function(blueprint, others) {
  crossed <- crossed_variables(blueprint$plain)
  intercept <- as.double(attr(blueprint$plain, "intercept"))
  offsets <- lapply(blueprint$offsets, key_expression, blueprint)
  call("~", blueprint$formula[[2]], join_calls("+", c(intercept, crossed, others, offsets)))
}

# A terms object with the `predvars` that compute its variables as in training.
with_learned_variables <- function(terms, blueprint) {
  learned <- lapply(as.list(attr(terms, "variables"))[-1], function(expr) {
    blueprint$variables[[variable_key(expr)]]$expr %||% expr
  })
  structure(terms, predvars = as.call(c(quote(list), learned)))
}

# The expression of a key, or of the raw variables behind it if only a user's wrapper computes it.
key_expression <- function(key, blueprint) {
  variable <- blueprint$variables[[key]]
  if (is.null(variable$wrapper)) {
    return(variable$expr %||% as.name(key))
  }
  as.call(c(quote(cbind), lapply(raw_names(blueprint, key), as.name)))
}
