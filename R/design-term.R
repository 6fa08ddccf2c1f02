#' Turn a call to a term's constructor into a term and the variables that it needs
#' @param made (`phi_call`) What the constructor returned.
#' @param call (language) The call, as it stands in the formula.
#' @param scope (environment) From `formula_scope()`.
#' @param others (character) The columns that `.` stands for.
#' @noRd
read_term <- function(made, call, scope, others) {
  captured <- c(unname(as.list(made$inputs)), made$by)
  slots <- lapply(seq_along(captured), function(slot) {
    read_input(captured[[slot]], slot, call, scope, others)
  })
  inputs <- unlist(slots[seq_along(made$inputs)], recursive = FALSE)
  by <- if (!is.null(made$by)) slots[[length(slots)]]
  shown <- vapply(slots, attr, "", "shown")
  if (!is.null(by)) shown[[length(shown)]] <- paste("by =", shown[[length(shown)]])
  label <- paste0(made$class[[1]], "(", paste(shown, collapse = ", "), ")")

  basis <- explain_errors(
    made$settings(), "argument", "A setting of {.code {label}} cannot be evaluated."
  )
  for (name in names(basis)[vapply(basis, function(x) is.object(x) || is.function(x), NA)]) {
    basis[[name]] <- freeze_value(in_input_units(basis[[name]], prototype(inputs[[1]]$value), name))
  }
  class(basis) <- c(made$class, "phi")
  term <- list(
    label = label, inputs = unique(names(inputs)), by = names(by), basis = basis,
    traits = phi_traits(basis)
  )
  list(term = term, variables = c(inputs, by))
}

#' The variables behind one argument of a term
#' @param input (quosure) The argument.
#' @param slot (number) Its place among the term's inputs and `by`.
#' @param call (language) The term, as it stands in the formula.
#' @param scope (environment) From `formula_scope()`.
#' @param others (character) The columns that `.` stands for.
#' @return A list by key, of `expr` and `value`, with the text for labels as attribute `shown`.
#' @noRd
read_input <- function(input, slot, call, scope, others) {
  expr <- rlang::quo_squash(input)
  env <- rlang::quo_get_env(input)
  direct <- any(
    identical(env, scope), identical(env, parent.env(scope)), identical(env, globalenv()),
    !is.language(expr)
  )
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
  key <- if (is.null(variable$wrapper)) shown else paste(shown, "in", variable_key(call))
  structure(stats::setNames(list(variable), key), shown = shown)
}

#' The variables that `.` stands for in a term
#' @param scope (environment) From `formula_scope()`.
#' @param others (character) Their names.
#' @noRd
read_dot <- function(scope, others) {
  if (length(others) == 0) {
    fail("formula", "{.code .} stands for no column of {.arg data}.", i = "Name the inputs.")
  }
  variables <- lapply(others, function(name) list(expr = as.name(name), value = scope[[name]]))
  structure(stats::setNames(variables, others), shown = ".")
}

#' Has a whole variable been written into an expression?
#' @param expr (any) An expression.
#' @param n (number) The number of rows.
#' @noRd
holds_data <- function(expr, n) {
  if (is.call(expr)) any(vapply(expr, holds_data, NA, n)) else !is.symbol(expr) && NROW(expr) == n
}

#' Where an expression inside a wrapper finds its variables: the wrapper's own, then the data
#' @param expr (language) The expression.
#' @param env (environment) The wrapper's frame.
#' @param scope (environment) The data.
#' @noRd
wrapper_scope <- function(expr, env, scope) {
  from_data <- setdiff(intersect(all.vars(expr), names(scope)), names(env))
  list2env(mget(from_data, scope), parent = env)
}
