# A blueprint says, by value, how to turn data into the columns of a model:
#   formula     the formula, without its environment
#   response    the key of the response
#   plain       the terms object of all that is not a phi term, and its `contrasts`
#   offsets     the keys of offsets
#   terms       the phi terms, with their settings but nothing learned
#   variables   for each key, the expression that computes it from the data
#   prototypes  the form of each variable that comes from the data
#   constants   every other object that those expressions use
#   objects     what `update()` needs of the formula's environment: see formula_objects()
#   arguments   the values of weights and the like, where those stand in for such objects
#   levels      the levels of each categorical key
# A key is a variable's name in a model frame, such as "x" or "log(x)".

# Read a formula against data. Gives `blueprint`, and `columns`: the value of each key and each raw
# variable.
read_formula <- function(formula, data, reserved = NULL) {
  scope <- formula_scope(formula, data)
  model <- formula_terms(formula, data)
  expressions <- as.vector(attr(model, "variables"), "list")[-1]
  variables <- expressions
  places <- seq_along(expressions)
  keys <- rep("", length(places))
  is_term <- places == 0
  for (i in places) {
    expr <- expressions[[i]]
    if (i != attr(model, "response")) check_syntax(expr, scope)
    value <- evaluate_formula_variable(expr, scope)
    variables[[i]] <- list(expr = expr, value = value)
    is_term[[i]] <- is.list(value) && inherits(value, "phi_call")
    if (!is_term[[i]]) keys[[i]] <- variable_key(expr)
  }
  is_response <- places == attr(model, "response")
  present <- check_term_places(model, expressions, is_term)
  plain <- plain_terms(model, expressions[is_term])

  offsets <- attr(model, "offset")
  wanted <- is_response | present
  wanted[offsets] <- TRUE
  names(variables) <- keys
  read <- read_terms(
    variables[is_term & present], scope, setdiff(names(data), c(all.vars(formula), reserved))
  )
  frozen <- freeze_variables(first_by_name(c(variables[wanted & !is_term], read$variables)), scope)
  columns <- frozen$columns
  frozen$columns <- NULL
  frozen$constants <- c(frozen$constants, link_companions(frozen$constants, scope))

  attributes(formula) <- NULL
  blueprint <- list(
    formula = formula, response = keys[is_response], plain = plain,
    plain_keys = keys[present & !is_term & !is_response], offsets = keys[offsets],
    terms = read$terms
  )
  list(blueprint = c(blueprint, frozen), columns = columns)
}

# The environment in which a formula's variables are found: the data, then the formula's own.
formula_scope <- function(formula, data) {
  env <- attr(formula, ".Environment")
  columns <- as.list(data)
  names <- names(columns)
  used <- all.vars(formula)
  used <- used[used != "..."]
  dot <- any(used == ".")
  twice <- names[match(names, names) != seq_along(names)]
  if (length(twice) > 0) check_repeated_names(if (dot) twice else intersect(twice, used))
  scope <- list2env(columns[!is.na(names) & nzchar(names)], parent = env %||% globalenv())
  if (dot) used <- union(used, names[vapply(columns, is.object, NA)])
  for (name in used) {
    value <- get0(name, scope)
    if (is.object(value) && inherits(value, c("integer64", "POSIXlt", "haven_labelled_spss"))) {
      is_id <- is_long_id(value, name, formula, scope)
      scope[[name]] <- if (is_id) id_storage(value) else standard_storage(value)
    }
  }
  scope
}

# Refuse data in which a name that the model uses is ambiguous.
check_repeated_names <- function(twice) {
  if (length(twice) > 0) {
    fail(
      "data", "{.arg data} has more than one column named {.var {twice[[1]]}}.", i = "Rename one."
    )
  }
}

# The terms object of a formula. The data are passed only for a plain `.`, because `terms()` is slow
# on thousands of columns.
formula_terms <- function(formula, data) {
  explain_errors(kind = "formula", "The formula cannot be read.", code = {
    model <- stats::terms.formula(formula, allowDotAsName = TRUE)
    if (any(all.vars(formula) == ".") && is_among(quote(.), attr(model, "variables"))) {
      check_limit(
        length(data), "columns", "{.code .} stands for %s columns", "Use {.code phi_linear(.)}."
      )
      model <- stats::terms.formula(formula, data = lapply(data, function(column) 0))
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

# Evaluate one variable of a formula, and refuse a term inside another call.
evaluate_formula_variable <- function(expr, scope) {
  made <- process$terms_made
  value <- withCallingHandlers(evaluate_variable(expr, scope), error = function(error) {
    if (process$terms_made > made) refuse_nesting(expr)
  })
  marked <- oldClass(value) == "phi_call"
  is_term <- length(marked) == 1 && marked
  if (!is_term && (process$terms_made > made || any(marked))) refuse_nesting(expr)
  value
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
    value <- get0(as.character(expr), scope)
    if (is.null(value) || is.function(value)) refuse_absent(as.character(expr), ls(scope))
    return(value)
  }
  run <- function(code) {
    withCallingHandlers(eval(code, scope), error = function(error) {
      if (is_elementwise(expr)) blame_text(expr, scope)
      explain_error(error, "variable", "{.code {variable_key(expr)}} cannot be evaluated.")
    })
  }
  code <- with_durations(expr, scope)
  value <- run(code)
  # A term's inputs must stay as they were written.
  if (inherits(value, "phi_call") && !identical(code, expr)) run(expr) else value
}

# Refuse any text among the variables of some arithmetic.
blame_text <- function(expr, scope) {
  for (name in all.vars(expr)) {
    if (is_categorical(get0(name, scope))) refuse_text(get0(name, scope), name)
  }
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

# Refuse a phi term in an interaction or in the response. Gives which variables are in some term of
# the model.
check_term_places <- function(model, expressions, is_term) {
  if (any(is_term[attr(model, "response")])) {
    fail("formula", "The response cannot be a {.code phi_*()} term.")
  }
  factors <- attr(model, "factors")
  if (length(factors) == 0) {
    return(logical(length(is_term)))
  }
  crossing <- attr(model, "order") > 1
  crossed <- if (any(crossing)) which(is_term & factors %*% crossing > 0)
  if (length(crossed) > 0) {
    fail(
      "formula", "{.code {variable_key(expressions[[crossed[[1]]]])}} cannot be in an interaction.",
      i = "Use {.arg by} for one curve per level, or give one term several inputs."
    )
  }
  c(factors %*% attr(model, "order")) > 0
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
  right <- strip(model[[length(model)]])
  formula <- call("~", if (is.null(right)) 1 else right)
  attributes(formula) <- list(class = "formula", .Environment = baseenv())
  stats::terms.formula(formula)
}
