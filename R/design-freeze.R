# Prediction must not depend on the workspace, and a saved fit must not drag it along. So all that a
# formula takes from outside the data is copied into the blueprint.

# The `fields` of a blueprint that compute some variables again from new data, and their `columns`.
freeze_variables <- function(found, scope) {
  columns <- found
  bare <- rep(TRUE, length(found))
  for (i in seq_along(found)) {
    variable <- found[[i]]
    columns[i] <- list(variable$value)
    bare[[i]] <- is.symbol(variable$expr) && is.null(variable$wrapper)
  }
  n <- check_lengths(columns)
  frozen <- list(variables = found[!bare], needs = list(), constants = list(), keys = names(found))
  raw <- frozen$keys[bare]
  doubtful <- character()
  for (key in frozen$keys[!bare]) {
    own <- freeze_variable(found[[key]], scope, n)
    frozen$variables[[key]] <- own$variable
    frozen$needs[[key]] <- names(own$columns)
    frozen$constants[names(own$constants)] <- own$constants
    columns[names(own$columns)] <- own$columns
    raw <- c(raw, without(names(own$columns), raw))
    if (!own$stable) doubtful <- c(doubtful, key)
  }
  if (length(frozen$constants) > 0) {
    code <- variable_code(frozen$variables)
    used <- used_parts(frozen$constants, code, scope, c(raw, names(scope)))
    frozen$constants <- lapply(c(used, link_companions(used, scope)), freeze_value)
  }
  final <- lapply(columns, final_storage)
  frozen$prototypes <- own_copy(lapply(final[raw], prototype))
  if (any(vapply(final, is_sparse_matrix, NA))) frozen$uses_matrix <- TRUE
  stable <- if (length(doubtful) > 0) vapply(doubtful, is_stable, NA, frozen, columns, n) else TRUE
  frozen$unstable <- doubtful[!stable]
  list(fields = frozen, columns = final)
}

# All the code that computes some variables, as one call.
variable_code <- function(variables) {
  as.call(c(quote(list), lapply(unname(variables), function(one) one$wrapper %||% one$expr)))
}

# One key's `variable`, the `columns` and `constants` that it uses, and if it is plainly `stable`.
freeze_variable <- function(variable, scope, n) {
  stable <- is.null(variable$wrapper) && is_elementwise(variable$expr)
  if (!stable) variable$expr <- predictive_call(variable$expr, variable$value)
  variable$value <- NULL
  used <- free_objects(variable$wrapper %||% variable$expr, scope)
  if (!is.null(variable$wrapper)) {
    used <- c(used, mget(intersect(all.vars(variable$expr), names(scope)), scope))
  }
  by_row <- if (n > 1) rep(TRUE, length(used)) else names(used) %in% names(scope)
  for (i in seq_along(used)) {
    by_row[[i]] <- by_row[[i]] && !is.function(used[[i]]) && NROW(used[[i]]) == n
    stable <- stable && !is.object(used[[i]])
  }
  list(
    variable = variable, columns = used[by_row], constants = used[!by_row],
    stable = all(stable, by_row, length(used) > 0)
  )
}

# Check that variables have the same number of rows, and return it.
check_lengths <- function(columns, n = if (length(columns) > 0) NROW(columns[[1]])) {
  for (i in seq_along(columns)) {
    count <- NROW(columns[[i]])
    if (count != n) {
      fail(
        "data", "{.var {names(columns)[[i]]}} has {as.double(count)} row{?s}, not {n}.",
        i = "Every variable needs one value per row. Settings of a term must be given by name."
      )
    }
  }
  n
}

# Write into a call what it learned from the data, as `scale()`, `poly()` and `ns()` allow.
predictive_call <- function(expr, value) {
  if (!is.call(expr)) {
    return(expr)
  }
  # The methods know a function by its bare name.
  head <- expr[[1]]
  if (rlang::is_call(head, c("::", ":::"))) expr[[1]] <- head[[3]]
  expr <- stats::makepredictcall(value, expr)
  expr[[1]] <- head
  expr
}

# Compute a key from raw variables.
compute_variable <- function(variable, scope) {
  if (!is.null(variable$wrapper)) {
    made <- evaluate_variable(variable$wrapper, scope)
    captured <- c(as.list(made$inputs), made$by, made$group)
    env <- rlang::quo_get_env(captured[[min(variable$slot, length(captured))]])
    scope <- wrapper_scope(variable$expr, env, scope)
  }
  final_storage(evaluate_variable(variable$expr, scope))
}

# An environment of raw variables and frozen constants, closed to the workspace.
frozen_scope <- function(raw, constants) {
  list2env(raw, parent = list2env(constants, parent = baseenv()))
}

# Are two values the same, to rounding?
nearly_equal <- function(a, b) identical(a, b) || isTRUE(all.equal(a, b))

# A variable's values alone, to compare them.
bare_values <- function(value) {
  if (is.factor(value)) as.character(value) else as.vector(unclass(as_dense(value)))
}

# Does a row's value of a key depend on that row alone? `x - mean(x)` does not.
is_stable <- function(key, frozen, columns, n) {
  probes <- c(lapply(c(1, n %/% 2, n), rep, 2), list(seq_len(min(n %/% 2 + 1, 100))))
  for (rows in if (n > 2) probes) {
    scope <- frozen_scope(lapply(columns[frozen$needs[[key]]], take_rows, rows), frozen$constants)
    # An expression that fails on so few rows is not silently wrong.
    alone <- tryCatch(
      suppressWarnings(compute_variable(frozen$variables[[key]], scope)),
      basisreg_error = function(error) NULL
    )
    together <- take_rows(final_storage(columns[[key]]), rows)
    if (!is.null(alone) && !nearly_equal(bare_values(alone), bare_values(together))) {
      return(FALSE)
    }
  }
  TRUE
}

# What goes with a `linkfun()` that transforms the response, as emmeans' `make.tran()` gives them.
link_companions <- function(constants, scope) {
  if (!is.null(constants[["linkfun"]])) {
    names <- intersect(c("linkinv", "mu.eta", "valideta", "name"), names(parent.env(scope)))
    mget(setdiff(names, names(constants)), parent.env(scope))
  }
}
