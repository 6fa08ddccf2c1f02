# A blueprint says, by value, how to turn data into the columns of a model:
#   formula     the formula, without its environment
#   expanded    where it has lme4's bars or an additive term, the same with their terms
#   response    the key of the response
#   plain       the terms object of all that is not a phi term, and its `contrasts`
#   offsets     the keys of offsets
#   terms       the phi terms, with their settings but nothing learned
#   variables   for each key, the expression that computes it from the data
#   prototypes  the form of each variable that comes from the data
#   constants   every other object that those expressions use
#   objects     what `update()` needs of the formula's environment: see formula_objects()
#   arguments   the values of weights and the like, where those stand in for such objects
#   family      any family; and with it `zero`, `baseline` and `strata`: see design-predictors.R
#   levels      the levels of each categorical key
# A key is a variable's name in a model frame, such as "x" or "log(x)".

# The `blueprint` of a formula, and its `columns`: the value of each key and each raw variable.
read_formula <- function(formula, data, reserved = NULL, sums = NULL) {
  scope <- formula_scope(formula, data)
  expanded <- expand_sums(expand_bars(formula, scope), formula, sums)
  model <- formula_terms(expanded, data)
  about <- attributes(model)
  expressions <- as.vector(about$variables, "list")[-1]
  variables <- evaluate_variables(expressions, about$response, scope)
  for (variable in variables[about$response]) check_periods(variable, scope)
  keys <- as.character(names(variables))
  is_term <- !nzchar(keys)
  is_response <- seq_along(keys) == about$response
  present <- check_term_places(about, expressions, is_term)
  plain <- plain_terms(model, expressions[is_term])
  wanted <- is_response | present
  wanted[about$offset] <- TRUE
  read <- read_terms(
    variables[is_term & present], scope, setdiff(dot_names(data), c(all.vars(formula), reserved))
  )
  for (term in additive_terms(list(read))) {
    read$terms[[term$id]]$additive$within <- bare_formula(formula)
  }
  frozen <- freeze_variables(first_by_name(c(variables[wanted & !is_term], read$variables)), scope)
  blueprint <- list(
    formula = bare_formula(formula), response = keys[is_response], plain = plain,
    plain_keys = keys[present & !is_term & !is_response], offsets = keys[about$offset],
    terms = read$terms
  )
  blueprint$expanded <- if (!identical(expanded, formula)) bare_formula(expanded)
  list(blueprint = c(blueprint, frozen$fields), columns = frozen$columns)
}

# The environment in which a formula's variables are found: the data, then the formula's own.
formula_scope <- function(formula, data) {
  columns <- as.list(data)
  names <- names(columns)
  used <- all.vars(formula)
  dot <- any(used == ".")
  twice <- names[match(names, names) != seq_along(names)]
  for (name in if (dot) twice else twice[match(twice, used, 0L) > 0L]) {
    fail("data", "{.arg data} has more than one column named {.var {name}}.", i = "Rename one.")
  }
  scope <- new.env(parent = attr(formula, ".Environment") %||% globalenv())
  list2env(columns[!is.na(names) & nzchar(names)], scope)
  if (dot) used <- union(used, names[vapply(columns, is.object, NA)])
  for (name in used[used != "..."]) {
    value <- get0(name, scope)
    if (!is.object(value)) next
    is_id <- is_long_id(value, name, formula, scope)
    stored <- if (is_id) id_storage(value) else standard_storage(value)
    if (!identical(stored, value)) scope[[name]] <- stored
  }
  scope
}

# The terms object. Only a plain `.` gets the data, since `terms()` is slow on many columns.
formula_terms <- function(formula, data) {
  explain_errors(kind = "formula", "The formula cannot be read.", code = {
    model <- stats::terms.formula(formula, allowDotAsName = TRUE)
    if (any(all.vars(formula) == ".") && is_among(quote(.), attr(model, "variables"))) {
      check_limit(
        length(data), "columns", "{.code .} stands for %s columns", "Use {.code phi_linear(.)}."
      )
      # A name that the formula takes from the dot must be in it.
      taken <- vapply(as.list(attr(model, "variables"))[-1], variable_key, "")
      dot <- lapply(data, function(column) 0)[names(data) %in% c(dot_names(data), taken)]
      model <- stats::terms.formula(formula, data = dot)
    }
    model
  })
}

# Is an expression one of several?
is_among <- function(expr, others) {
  for (i in seq_along(others)) {
    if (identical(expr, others[[i]])) {
      return(TRUE)
    }
  }
  FALSE
}

# A variable's name in a model frame.
variable_key <- function(expr) {
  if (is.symbol(expr)) as.character(expr) else deparse1(expr, backtick = TRUE)
}

# The `expr` and `value` of a formula's variables, by key. A term has no key, nor is it in a call.
evaluate_variables <- function(expressions, response, scope) {
  variables <- expressions
  keys <- rep("", length(expressions))
  withCallingHandlers(
    for (i in seq_along(expressions)) {
      expr <- expressions[[i]]
      made <- process$terms_made
      if (i != response) check_syntax(expr, scope)
      value <- evaluate_variable(expr, scope)
      variables[[i]] <- list(expr = expr, value = value)
      if (identical(oldClass(value), "phi_call")) next
      if (process$terms_made > made || any(oldClass(value) == "phi_call")) refuse_nesting(expr)
      keys[[i]] <- variable_key(expr)
    },
    error = function(error) if (process$terms_made > made) refuse_nesting(expr)
  )
  names(variables) <- keys
  variables
}

# Refuse a term inside another call.
refuse_nesting <- function(expr) {
  fail(
    "formula", "{.code {variable_key(expr)}} uses a {.code phi_*()} term inside another call.",
    i = "Add the term to the formula by itself, and transform its input: {.code phi_gauss(log(x))}."
  )
}

# Evaluate an expression on data, with a classed error if it fails.
evaluate_variable <- function(expr, scope) {
  if (is.symbol(expr)) {
    name <- as.character(expr)
    value <- get0(name, scope)
    if (is.null(value) || is.function(value)) refuse_absent(name, ls(scope))
    return(value)
  }
  code <- with_durations(expr, scope)
  withCallingHandlers(
    {
      value <- eval(code, scope)
      # A term's inputs must stay as they were written.
      if (!identical(code, expr) && inherits(value, "phi_call")) eval(expr, scope) else value
    },
    error = function(error) {
      for (name in if (is_elementwise(expr)) all.vars(expr)) {
        if (is_categorical(get0(name, scope))) refuse_text(get0(name, scope), name)
      }
      explain_error(error, "variable", "{.code {variable_key(expr)}} cannot be evaluated.")
    }
  )
}

# Refuse a variable that the data lack.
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

# Which variables are in some term? A phi term in an interaction or in the response is refused.
check_term_places <- function(about, expressions, is_term) {
  if (any(is_term[about$response])) {
    fail("formula", "The response cannot be a {.code phi_*()} term.")
  }
  if (length(about$factors) == 0) {
    return(logical(length(is_term)))
  }
  for (expr in expressions[is_term & about$factors %*% (about$order > 1) > 0]) {
    fail(
      "formula", "{.code {variable_key(expr)}} cannot be in an interaction.",
      i = "Use {.arg by} for one curve per level, or give one term several inputs."
    )
  }
  c(about$factors %*% about$order) > 0
}

# The terms object of what is left of the right-hand side without the phi terms.
plain_terms <- function(model, calls) {
  strip <- function(expr) {
    head <- if (is.call(expr) && is.symbol(expr[[1]])) as.character(expr[[1]])
    if (!any(head == c("+", "-", "("))) {
      return(if (!is_among(expr, calls)) expr)
    }
    for (i in seq_along(expr)[-1]) expr[i] <- list(strip(expr[[i]]))
    expr
  }
  model <- unclass(model)
  formula <- call("~", strip(model[[length(model)]]) %||% 1)
  attributes(formula) <- list(class = "formula", .Environment = baseenv())
  stats::terms.formula(formula)
}

# The operators that join the terms of a formula.
formula_operators <- c("+", "-", "*", "/", ":", "^", "%in%", "(")

# Expressions joined by an operator.
join_calls <- function(operator, parts) Reduce(function(a, b) call(operator, a, b), parts)

# For each term of a terms object, the numbers of its variables.
term_variables <- function(model) {
  lapply(seq_along(labels(model)), function(j) unname(which(attr(model, "factors")[, j] > 0)))
}

# The same as expressions.
crossed_variables <- function(model) {
  variables <- as.list(attr(model, "variables"))[-1]
  lapply(term_variables(model), function(own) join_calls(":", variables[own]))
}
