#' The variables of a fit
#'
#' A fit holds its training rows, so this works wherever the fit was made, and after the data have
#' changed or gone.
#'
#' @param formula (`basisreg`) A fit.
#' @param ... Must be empty.
#' @return A data frame of the rows that were used, as [model.frame()] gives for `lm`. A `phi_*()`
#'   term is represented by its inputs and its `by`. The variables of `sigma` are there too.
#' @examples
#' head(model.frame(basisreg(log(mpg) ~ phi_gauss(wt) + factor(am), mtcars)))
#' @export
model.frame.basisreg <- function(formula, ...) {
  check_dots(...)
  fit <- open_fit(formula)
  keys <- unique(unlist(lapply(fit$blueprints, `[[`, "keys"), use.names = FALSE))
  table <- training_table(fit, keys, "model.frame()")
  table[["(weights)"]] <- fit$frame$weights
  structure(table, terms = variable_terms(fit$blueprints$mean), na.action = fit$frame$na_action)
}

#' Some columns of the training rows, as a data frame
#' @param fit (`basisreg`) A fit.
#' @param names (character) Keys or raw variables.
#' @param what (string) What needs them, for the message if the fit was made from chunks.
#' @noRd
training_table <- function(fit, names, what) {
  if (!is.null(fit$chunks)) training_rows(fit, what)
  table <- as_table(fit$frame$columns[names], fit$frame$n)
  # A subset may repeat rows.
  rows <- fit$frame$row_names
  row.names(table) <- if (anyDuplicated(rows)) make.unique(as.character(rows)) else rows
  table
}

#' A terms object in which each phi term is replaced by its variables
#'
#' The inputs of a term interact with its `by` and, unless the term is linear, with each other.
#' @param blueprint (list) A blueprint.
#' @noRd
variable_terms <- function(blueprint) {
  join <- function(operator, parts) Reduce(function(a, b) call(operator, a, b), parts)
  expressions <- function(keys) lapply(keys, key_expression, blueprint)
  plain <- as.list(attr(blueprint$plain, "variables"))[-1]
  crossed <- lapply(seq_along(labels(blueprint$plain)), function(j) {
    join(":", plain[attr(blueprint$plain, "factors")[, j] > 0])
  })
  curves <- lapply(blueprint$terms, function(term) {
    inputs <- if (length(term$inputs) > 0) call("(", join("+", expressions(term$inputs)))
    if (!takes_factors(term)) inputs <- call("^", inputs, 2)
    join("*", c(inputs, expressions(c(term$by, term$multiplier))))
  })
  intercept <- as.double(attr(blueprint$plain, "intercept"))
  right <- join("+", c(intercept, crossed, curves, expressions(blueprint$offsets)))
  formula <- call("~", blueprint$formula[[2]], right)
  terms <- stats::terms.formula(eval(formula, frozen_scope(list(), blueprint$constants)))
  learned <- lapply(as.list(attr(terms, "variables"))[-1], function(expr) {
    blueprint$variables[[variable_key(expr)]]$expr %||% expr
  })
  structure(terms, predvars = as.call(c(quote(list), learned)))
}

#' The expression of a key, or of the raw variables behind it if only a user's wrapper computes it
#' @param key (string) The key.
#' @param blueprint (list) A blueprint.
#' @noRd
key_expression <- function(key, blueprint) {
  variable <- blueprint$variables[[key]]
  if (is.null(variable$wrapper)) {
    return(variable$expr %||% as.name(key))
  }
  as.call(c(quote(cbind), lapply(raw_names(blueprint, key), as.name)))
}
