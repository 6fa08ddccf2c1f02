#' @rdname basisreg-methods
#' @export
update.basisreg <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name_linter.
  object <- open_fit(object, c("basisreg", "localreg"))
  call <- object$call
  call$formula <- object$blueprints$mean$formula
  if (!missing(formula.)) {
    call$formula <- update_formula(call$formula, as_formula(formula., parent.frame()))
  }
  changes <- match.call(expand.dots = FALSE)$...
  if (length(changes) > 0 && !rlang::is_named(changes)) {
    refuse_arguments("", names(formals(if (inherits(object, "localreg")) localreg else basisreg)))
  }
  for (name in names(changes)) {
    call <- call[names(call) != name]
    if (!is.null(changes[[name]])) call[[name]] <- changes[[name]]
  }
  if (!evaluate) {
    return(call)
  }
  env <- formula_environment(object, parent.frame())
  call$formula <- structure(call$formula, class = "formula", .Environment = env)
  eval(call, formula_environment(object, parent.frame(), unlist(lapply(changes, all.names))))
}

#' @export
update.localreg <- update.basisreg

# The operators that join the terms of a formula.
formula_operators <- c("+", "-", "*", "/", ":", "^", "%in%", "(")

#' A formula with some changes
#' @param old (language) A fit's, with no attributes.
#' @param new (formula) The changes. On its right, a dot inside a term stands for columns.
#' @noRd
update_formula <- function(old, new) {
  if (!inherits(new, "formula")) fail("formula", "{.arg formula.} must be a formula.")
  has_dot <- function(expr) any(all.vars(expr) == ".")
  right <- fill_dot(new[[length(new)]], old[[3]])
  inside <- has_dot(right) && (has_dot(old) || any(startsWith(all.names(new), "phi_")))
  if (!inside) {
    return(bare_formula(stats::update.formula(eval(old), new)))
  }
  # To simplify would lose what is taken from the dot. Nor does a former response join it.
  left <- old[[2]]
  if (length(new) == 3) left <- do.call(substitute, list(new[[2]], list(. = left)))
  for (name in setdiff(all.vars(old[[2]]), c(all.vars(left), all.vars(right)))) {
    right <- call("-", right, as.name(name))
  }
  call("~", left, right)
}

#' The right side of a formula with other terms for its dot, but not for one inside a term
#' @param expr (language) The right side.
#' @param terms (language) The other terms.
#' @noRd
fill_dot <- function(expr, terms) {
  if (identical(expr, quote(.))) {
    return(if (rlang::is_call(terms, formula_operators)) call("(", terms) else terms)
  }
  for (i in if (rlang::is_call(expr, formula_operators)) seq_along(expr)[-1]) {
    expr[[i]] <- fill_dot(expr[[i]], terms)
  }
  expr
}
