# Variables that a formula names indirectly.

# Code with `get(name)`, `.data[[name]]` and `eval(symbol)` replaced by what they stand for.
resolve_names <- function(expr, env) {
  if (!is.call(expr) || all(match(all.names(expr), c("get", "get0", "eval", ".data"), 0L) == 0L)) {
    return(expr)
  }
  target <- indirect_target(expr, env)
  if (!is.null(target)) {
    return(target)
  }
  # The names in a function may be its own.
  for (i in if (!rlang::is_call(expr, "function")) seq_along(expr)[-1]) {
    if (is.call(expr[[i]])) expr[[i]] <- resolve_names(expr[[i]], env)
  }
  expr
}

# What one such call stands for, or `NULL`.
indirect_target <- function(expr, env) {
  # A call that fails here fails again, with its own message, when the variable is evaluated.
  argument <- function() tryCatch(eval(expr[[length(expr)]], env), error = function(error) NULL)
  pronoun <- rlang::is_call(expr, "[[", 2) && identical(expr[[2]], quote(.data))
  if (pronoun || rlang::is_call(expr, c("get", "get0"), 1, c("", "base"))) {
    name <- argument()
    if (rlang::is_string(name) && nzchar(name)) as.name(name)
  } else if (rlang::is_call(expr, "eval", 1, c("", "base"))) {
    code <- argument()
    if (is.expression(code) && length(code) == 1) code <- code[[1]]
    if (is.symbol(code) || is.call(code)) code
  }
}

# A formula, from one that may be a string or a bare call, or name its variables indirectly.
as_formula <- function(formula, env) {
  if (!inherits(formula, "formula")) {
    if (is.null(formula) || !(rlang::is_string(formula) || rlang::is_call(formula, "~"))) {
      return(formula)
    }
    formula <- explain_errors(
      stats::as.formula(formula, env), "formula", "{.val {formula}} is not a formula."
    )
  }
  freeze_code(resolve_names(formula, environment(formula) %||% env))
}
