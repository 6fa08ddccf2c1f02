#' @rdname basisreg-methods
#' @export
update.basisreg <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name_linter.
  object <- open_fit(object, c("basisreg", "localreg"))
  call <- object$call
  call$formula <- object$blueprints$mean$formula
  if (!missing(formula.)) {
    new <- as_formula(formula., parent.frame())
    call$formula <- update_formula(formula_to_update(object$blueprints$mean, new), new)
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
  caller <- parent.frame()
  kept <- hidden_arguments(object, caller, names(changes))
  mentioned <- unlist(lapply(changes, all.names))
  env <- formula_environment(object, caller, mentioned, call[!names(call) %in% names(kept)])
  if (length(kept) > 0) env <- new.env(parent = env)
  for (name in names(kept)) {
    label <- deparse1(call[[name]])
    env[[label]] <- kept[[name]]
    call[[name]] <- as.name(label)
  }
  home <- formula_environment(object, caller, call = call[names(call) %in% c("", "formula")])
  call$formula <- structure(call$formula, class = "formula", .Environment = home)
  eval(call, env)
}

# terms() spells a bar as `basisreg::phi_random()`, and so that is how step() asks to drop one.
formula_to_update <- function(blueprint, new) {
  spelled <- is.call(new) && all(c("basisreg", "phi_random") %in% all.names(new))
  (if (spelled) blueprint[["expanded"]]) %||% blueprint$formula
}

# The kept values of those arguments that a caller has not changed and cannot evaluate again.
hidden_arguments <- function(fit, caller, changed) {
  blueprint <- fit$blueprints$mean
  hidden <- function(name) {
    object <- blueprint$objects[[name]]
    is_partial(object) && !is.null(hidden_object(name, object, blueprint$formula, caller))
  }
  names <- if (!"data" %in% changed) setdiff(names(blueprint[["arguments"]]), changed)
  names <- Filter(function(name) any(vapply(all.vars(fit$call[[name]]), hidden, NA)), names)
  blueprint[["arguments"]][names]
}

#' @export
update.localreg <- update.basisreg

# A formula with some changes.
update_formula <- function(old, new) {
  if (!inherits(new, "formula")) fail("formula", "{.arg formula.} must be a formula.")
  has_dot <- function(expr) any(all.vars(expr) == ".")
  right <- fill_dot(new[[length(new)]], old[[3]])
  inside <- has_dot(right) && (has_dot(old) || any(startsWith(all.names(new), "phi_")))
  if (!inside && !has_additive(right)) {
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

# Has the right side of a formula a term that stands for several?
has_additive <- function(expr) {
  if (!rlang::is_call(expr, formula_operators)) {
    return(is.call(expr) && "additive" %in% names(expr))
  }
  any(vapply(as.list(expr)[-1], has_additive, NA))
}

# The right side of a formula with other terms for its dot, but not for one inside a term.
fill_dot <- function(expr, terms) {
  if (identical(expr, quote(.))) {
    return(if (rlang::is_call(terms, formula_operators)) call("(", terms) else terms)
  }
  for (i in if (rlang::is_call(expr, formula_operators)) seq_along(expr)[-1]) {
    expr[[i]] <- fill_dot(expr[[i]], terms)
  }
  expr
}
