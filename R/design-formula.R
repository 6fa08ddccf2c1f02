# A blueprint says, by value, how to turn data into the columns of a model:
#   formula     the formula, without its environment
#   response    the key of the response
#   plain       the terms object of all that is not a phi term, and its `contrasts`
#   offsets     the keys of offsets
#   terms       the phi terms, with their settings but nothing learned
#   variables   for each key, the expression that computes it from the data
#   prototypes  the form of each variable that comes from the data
#   constants   every other object that those expressions use
#   levels      the levels of each categorical key
# A key is a variable's name in a model frame, such as "x" or "log(x)".

#' Read a formula against data
#' @param formula (formula) The model.
#' @param data (data frame, list or `NULL`) Its variables.
#' @param reserved (character) Columns that `.` in a term does not stand for.
#' @return `blueprint`, and `columns`: the value of each key and each raw variable.
#' @noRd
read_formula <- function(formula, data, reserved = NULL) {
  scope <- formula_scope(formula, data)
  model <- formula_terms(formula, data)
  expressions <- as.list(attr(model, "variables"))[-1]
  values <- lapply(expressions, evaluate_formula_variable, scope = scope)
  is_term <- vapply(values, inherits, NA, "phi_call")
  is_response <- seq_along(values) == attr(model, "response")
  present <- check_term_places(model, expressions, is_term)

  plain <- plain_terms(model, expressions[is_term])
  keys <- character(length(values))
  keys[!is_term] <- vapply(expressions[!is_term], variable_key, "")
  wanted <- !is_term & (is_response | present | seq_along(keys) %in% attr(model, "offset"))
  found <- Map(function(expr, value) list(expr = expr, value = value), expressions, values)
  found <- stats::setNames(found[wanted], keys[wanted])

  others <- setdiff(names(data), c(all.vars(formula), reserved))
  read <- lapply(which(is_term & present), function(i) {
    read_term(values[[i]], expressions[[i]], scope, others)
  })
  terms <- lapply(read, `[[`, "term")
  labels <- make.unique(vapply(terms, `[[`, "", "label"), " ")
  for (t in seq_along(terms)) terms[[t]][c("id", "label")] <- list(t, labels[[t]])
  found <- c(found, unlist(lapply(read, `[[`, "variables"), recursive = FALSE))
  frozen <- freeze_variables(found[!duplicated(names(found))], scope)

  attributes(formula) <- NULL
  blueprint <- list(
    formula = formula, response = keys[is_response], plain = plain,
    plain_keys = keys[present & !is_term & !is_response], offsets = keys[attr(model, "offset")],
    terms = terms
  )
  list(blueprint = c(blueprint, frozen[names(frozen) != "columns"]), columns = frozen$columns)
}

#' The environment in which a formula's variables are found: the data, then the formula's own
#' @param formula (formula) The model.
#' @param data (data frame, list or `NULL`) Its variables.
#' @noRd
formula_scope <- function(formula, data) {
  env <- environment(formula) %||% globalenv()
  names <- names(data)
  used <- setdiff(all.vars(formula), "...")
  twice <- names[duplicated(names) & ("." %in% used | names %in% used)]
  if (length(twice) > 0) {
    fail(
      "data", "{.arg data} has more than one column named {.var {twice[[1]]}}.", i = "Rename one."
    )
  }
  scope <- list2env(as.list(data)[!is.na(names) & nzchar(names)], parent = env)
  for (name in if ("." %in% used) union(used, names[vapply(data, is.object, NA)]) else used) {
    value <- get0(name, scope)
    if (inherits(value, c("integer64", "POSIXlt"))) scope[[name]] <- standard_storage(value)
  }
  scope
}

#' The terms object of a formula
#'
#' The data are passed only for a plain `.`, because `terms()` is slow on thousands of columns.
#' @param formula (formula) The model.
#' @param data (data frame, list or `NULL`) Its variables.
#' @noRd
formula_terms <- function(formula, data) {
  explain_errors(kind = "formula", "The formula cannot be read.", code = {
    model <- stats::terms.formula(formula, allowDotAsName = TRUE)
    if (any(vapply(attr(model, "variables"), identical, NA, quote(.)))) {
      check_limit(
        length(data), "columns", "{.code .} stands for %s columns", "Use {.code phi_linear(.)}."
      )
      model <- stats::terms.formula(formula, data = lapply(data, function(column) 0))
    }
    model
  })
}

#' A variable's name in a model frame
#' @param expr (language) The variable.
#' @noRd
variable_key <- function(expr) {
  if (is.symbol(expr)) as.character(expr) else deparse1(expr, backtick = TRUE)
}

#' Evaluate one variable of a formula, and refuse a term inside another call
#' @param expr (language) The variable.
#' @param scope (environment) From `formula_scope()`.
#' @noRd
evaluate_formula_variable <- function(expr, scope) {
  made <- process$terms_made
  value <- withCallingHandlers(evaluate_variable(expr, scope), error = function(error) {
    if (process$terms_made > made) refuse_nesting(expr)
  })
  is_term <- identical(class(value), "phi_call")
  if (!is_term && (process$terms_made > made || inherits(value, "phi_call"))) refuse_nesting(expr)
  value
}

#' Refuse a term inside another call
#' @param expr (language) The outer call.
#' @noRd
refuse_nesting <- function(expr) {
  fail(
    "formula", "{.code {variable_key(expr)}} uses a {.code phi_*()} term inside another call.",
    i = "Add the term to the formula by itself, and transform its input: {.code phi_gauss(log(x))}."
  )
}

#' Evaluate an expression on data, with a classed error if it fails
#' @param expr (language) The expression.
#' @param scope (environment) The data.
#' @noRd
evaluate_variable <- function(expr, scope) {
  if (is.symbol(expr)) {
    value <- get0(as.character(expr), scope)
    if (is.null(value) || is.function(value)) refuse_absent(as.character(expr), ls(scope))
    return(value)
  }
  explain_errors(eval(expr, scope), "variable", "{.code {variable_key(expr)}} cannot be evaluated.")
}

#' Refuse a variable that the data lack
#' @param name (string) The variable.
#' @param columns (character) The names in the data.
#' @noRd
refuse_absent <- function(name, columns) {
  meant <- nearest_name(name, setdiff(columns, name), nchar(name) / 3)
  hint <- if (!is.null(meant)) {
    "Did you mean {.var {meant}}?"
  } else if (length(columns) == 1) {
    "The only column is {.var {columns}}. Was the file read with the right separator?"
  } else if (length(columns) > 0) {
    "The columns include {.var {utils::head(columns, 8)}}."
  }
  fail("variable", "Variable {.var {name}} is not in the data.", i = hint)
}

#' Refuse a phi term in an interaction or in the response
#' @param model (terms) The whole formula.
#' @param expressions (list) Its variables.
#' @param is_term (logical) Which of them are phi terms.
#' @return Which variables are in some term of the model.
#' @noRd
check_term_places <- function(model, expressions, is_term) {
  if (any(is_term[attr(model, "response")])) {
    fail("formula", "The response cannot be a {.code phi_*()} term.")
  }
  factors <- attr(model, "factors")
  if (length(factors) == 0) {
    return(logical(length(is_term)))
  }
  crossed <- which(is_term & rowSums(factors[, attr(model, "order") > 1, drop = FALSE]) > 0)
  if (length(crossed) > 0) {
    fail(
      "formula", "{.code {variable_key(expressions[[crossed[[1]]]])}} cannot be in an interaction.",
      i = "Use {.arg by} for one curve per level, or give one term several inputs."
    )
  }
  unname(rowSums(factors) > 0)
}

#' The terms object of what is left of the right-hand side without the phi terms
#' @param model (terms) The whole formula.
#' @param calls (list) The phi terms, as written.
#' @noRd
plain_terms <- function(model, calls) {
  strip <- function(expr) {
    if (any(vapply(calls, identical, NA, expr))) {
      return(NULL)
    }
    if (is.call(expr) && variable_key(expr[[1]]) %in% c("+", "-", "(")) {
      expr[-1] <- lapply(expr[-1], strip)
    }
    expr
  }
  right <- strip(unclass(model)[[length(model)]]) %||% 1
  stats::terms.formula(eval(call("~", right), baseenv()))
}
