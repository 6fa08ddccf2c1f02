# Read the phi terms of a formula, and give each its place and a label of its own. Gives `terms`,
# and the `variables` that they need.
read_terms <- function(calls, scope, others) {
  terms <- variables <- list()
  labels <- NULL
  for (t in seq_along(calls)) {
    read <- read_term(calls[[t]]$value, calls[[t]]$expr, scope, others)
    read$term$id <- t
    terms[[t]] <- read$term
    labels <- c(labels, read$term$label)
    variables <- c(variables, read$variables)
  }
  if (length(labels) > 1) labels <- make.unique(labels, " ")
  for (t in seq_along(terms)) terms[[t]]$label <- labels[[t]]
  list(terms = terms, variables = variables)
}

# Turn a call to a term's constructor into a term and the variables that it needs.
read_term <- function(made, call, scope, others) {
  made <- unclass(made)
  inputs <- shown <- NULL
  for (slot in seq_along(made$inputs)) {
    read <- read_input(made$inputs[[slot]], slot, call, scope, others)
    inputs <- c(inputs, read$variables)
    shown <- c(shown, read$shown)
  }
  by <- read_by(made, function(input, after = 1L) {
    read_input(input, length(made$inputs) + after, call, scope, others)
  })
  label <- sprintf("%s(%s)", made$class[[1]], paste(c(by$before, shown, by$after), collapse = ", "))

  basis <- explain_errors(
    made$settings(), "argument", "A setting of {.code {label}} cannot be evaluated."
  )
  for (name in names(basis)) {
    value <- basis[[name]]
    if (is.object(value)) value <- in_input_units(value, prototype(inputs[[1]]$value), name)
    if (!is.null(value)) basis[[name]] <- freeze_value(value)
  }
  class(basis) <- c(made$class, "phi")
  term <- list(
    label = label, inputs = as.character(names(first_by_name(inputs))), by = names(by$levels),
    basis = basis, traits = phi_traits(basis)
  )
  term$multiplier <- names(by$multiplier)
  list(term = term, variables = c(inputs, by$levels, by$multiplier))
}

# The variables behind a term's `by` and its group. Gives the variables of its `levels` and its
# `multiplier`, and what its label shows `before` and `after` the inputs.
read_by <- function(made, read) {
  out <- list()
  if (!is.null(made$by)) {
    found <- read(made$by)
    value <- found$variables[[1]]$value
    if (length(found$variables) > 1 || NCOL(value) > 1) {
      fail("type", "{.arg by} must be one variable, and {.code {found$shown}} is not.")
    }
    role <- if (is_categorical(value) || is.logical(value)) "levels" else "multiplier"
    if (role == "multiplier") check_multiplier(value, found$shown)
    out[[role]] <- found$variables
    out$after <- paste("by =", found$shown)
  }
  if (!is.null(made$group)) {
    found <- read_group(made$group, if (!is.null(out$levels)) made$by, function(x) read(x, 2L))
    out[c("levels", "before")] <- found[c("variables", "shown")]
  }
  out
}

# The variables behind one argument of a term. Gives `variables`, a list by key of `expr` and
# `value`; and `shown`, the text for labels.
read_input <- function(input, slot, call, scope, others) {
  expr <- rlang::quo_get_expr(input)
  env <- rlang::quo_get_env(input)
  if (is.call(expr)) expr <- resolve_names(rlang::quo_squash(input), env)
  direct <- !is.language(expr) || is_among(env, list(scope, parent.env(scope), globalenv()))
  # Inside a user's wrapper, arguments are replaced by what the formula gave for them.
  written <- if (direct) expr else do.call(substitute, list(expr, env))
  if (identical(written, quote(.))) {
    return(read_dot(scope, others))
  }
  variable <- list(expr = written)
  if (direct) {
    variable$value <- evaluate_variable(expr, scope)
  } else {
    variable$value <- evaluate_variable(expr, wrapper_scope(expr, env, scope))
    again <- tryCatch(suppressWarnings(eval(written, scope)), error = function(error) NULL)
    if (!identical(again, variable$value) || holds_data(written, NROW(again))) {
      variable[c("expr", "wrapper", "slot")] <- list(expr, call, slot)
    }
  }
  if (inherits(variable$value, "phi_call")) refuse_nesting(call)
  shown <- variable_key(variable$expr)
  variables <- list(variable)
  key <- if (is.null(variable$wrapper)) shown else paste(shown, "in", variable_key(call))
  names(variables) <- key
  list(variables = variables, shown = shown)
}

# The variables that `.` stands for in a term.
read_dot <- function(scope, others) {
  if (length(others) == 0) {
    fail("formula", "{.code .} stands for no column of {.arg data}.", i = "Name the inputs.")
  }
  variables <- lapply(others, function(name) list(expr = as.name(name), value = scope[[name]]))
  list(variables = stats::setNames(variables, others), shown = ".")
}

# Has a whole variable been written into an expression?
holds_data <- function(expr, n) {
  if (is.call(expr)) any(vapply(expr, holds_data, NA, n)) else !is.symbol(expr) && NROW(expr) == n
}

# Where an expression inside a wrapper finds its variables: the wrapper's own, then the data.
wrapper_scope <- function(expr, env, scope) {
  from_data <- setdiff(intersect(all.vars(expr), names(scope)), names(env))
  list2env(mget(from_data, scope), parent = env)
}
