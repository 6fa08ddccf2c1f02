# A formula's phi `terms`, each with its place and a label of its own, and their `variables`.
read_terms <- function(calls, scope, others) {
  terms <- variables <- list()
  labels <- NULL
  for (t in seq_along(calls)) {
    read <- read_term(unclass(calls[[t]]$value), calls[[t]]$expr, scope, others)
    term <- read$term
    labels <- c(labels, term$label)
    if (sum(labels == term$label) > 1) term$label <- make.unique(labels, " ")[[t]]
    terms[[t]] <- c(term, id = t)
    variables <- c(variables, read$variables)
  }
  list(terms = terms, variables = variables)
}

# Turn a call to a term's constructor into a term and the variables that it needs.
read_term <- function(made, call, scope, others) {
  inputs <- shown <- NULL
  for (slot in seq_along(made$inputs)) {
    own <- function(input) read_input(input, slot, call, scope, others)
    input <- made$inputs[[slot]]
    effects <- !is.null(made$group) && rlang::is_call(rlang::quo_get_expr(input), "~", 1)
    read <- if (effects) read_effects(input, own) else own(input)
    inputs <- c(inputs, read$variables)
    shown <- c(shown, read$shown)
  }
  by <- if (!is.null(made$by) || !is.null(made$group)) {
    read_by(made, scope, function(input, after = 1L) {
      read_input(input, length(made$inputs) + after, call, scope, others)
    })
  }
  label <- sprintf(
    "%s(%s)", made[["name"]] %||% made$class[[1]],
    paste(c(by$before, shown, by$after), collapse = ", ")
  )
  basis <- withCallingHandlers(made$settings(), error = function(error) {
    explain_error(error, "argument", "A setting of {.code {label}} cannot be evaluated.")
  })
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
  if (isTRUE(made[["additive"]])) {
    term$additive <- read_additive(call, inputs, c(by$levels, by$multiplier), label)
  }
  list(term = term, variables = c(inputs, by$levels, by$multiplier))
}

# The variables of a term's `levels` and `multiplier`, and its label `before` and `after` inputs.
read_by <- function(made, scope, read) {
  out <- list()
  if (!is.null(made$by)) {
    found <- if (isTRUE(made$ids)) read_group(made$by, NULL, read, scope) else read(made$by)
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
    within <- if (!is.null(out$levels)) made$by
    found <- read_group(made$group, within, function(x) read(x, 2L), scope, isTRUE(made$mapped))
    out[c("levels", "before")] <- found[c("variables", "shown")]
  }
  out
}

# The `variables` behind one argument of a term, and how it is `shown` in labels.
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
  value <- evaluate_variable(expr, if (direct) scope else wrapper_scope(expr, env, scope))
  if (inherits(value, "phi_call")) refuse_nesting(call)
  variable <- list(expr = written, value = value)
  if (!direct) {
    again <- tryCatch(suppressWarnings(eval(written, scope)), error = function(error) NULL)
    if (!identical(again, value) || holds_data(written, NROW(again))) {
      variable[c("expr", "wrapper", "slot")] <- list(expr, call, slot)
    }
  }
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
