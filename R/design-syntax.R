# Formulas written for mgcv or lme4 are refused, with the call to type here.

# Refuse a variable of a formula that is another package's term.
check_syntax <- function(expr, scope) {
  head <- if (is.call(expr)) expr[[1]]
  if (is.null(head) || (is.symbol(head) && !any(as.character(head) == c(mgcv_terms, "|", "||")))) {
    return(invisible())
  }
  if (rlang::is_call(expr, c("|", "||"))) {
    if (!is_logical_or(expr, scope)) refuse_syntax(expr, "lme4", random_terms(expr))
  } else if (rlang::is_call(expr, mgcv_terms) && is_from_mgcv(head, scope)) {
    refuse_syntax(expr, "mgcv", smooth_term(expr))
  }
}

mgcv_terms <- c("s", "te", "ti", "t2")

# Is a function mgcv's or gam's, or not to be found at all?
is_from_mgcv <- function(head, scope) {
  if (!is.symbol(head)) {
    return(as.character(head[[2]]) %in% c("mgcv", "gam"))
  }
  found <- get0(as.character(head), scope, "function")
  is.null(found) || environmentName(environment(found) %||% baseenv()) %in% c("mgcv", "gam", "brms")
}

# Is `a | b` of two logical variables?
is_logical_or <- function(expr, scope) {
  logical <- function(side) {
    value <- tryCatch(suppressWarnings(eval(side, scope)), error = function(error) NULL)
    is.logical(value) || (is.numeric(value) && length(value) > 1 && all(value %in% c(0, 1, NA)))
  }
  rlang::is_call(expr, "|") && logical(expr[[2]]) && logical(expr[[3]])
}

# Refuse another package's term.
refuse_syntax <- function(expr, package, ours) {
  fail(
    "formula", "{.code {variable_key(expr)}} is written as for {package}.",
    i = "Here, write {.code {variable_key(ours)}}."
  )
}

# Refuse a group that is written as in lme4.
refuse_group <- function(expr) {
  bar <- if (rlang::is_call(expr, c("|", "||"))) expr else call("|", 1, expr)
  refuse_syntax(call("phi_random", expr), "lme4", random_terms(bar))
}

# The terms that stand for one of lme4's.
random_terms <- function(expr) {
  effects <- joined_parts(expr[[2]], c("+", "-"))
  constant <- vapply(effects, is.numeric, NA)
  none <- is_among(0, effects) || (any(constant) && any(all.names(expr[[2]]) == "-"))
  settings <- c(
    effects[!constant], if (none) list(intercept = FALSE),
    if (rlang::is_call(expr, "||")) list(correlated = FALSE)
  )
  groups <- joined_parts(expr[[3]], "+")
  groups <- do.call(c, lapply(groups, function(group) {
    nested <- Reduce(function(a, b) call(":", a, b), joined_parts(group, "/"), accumulate = TRUE)
    as.list(nested)
  }))
  calls <- lapply(groups, function(group) as.call(c(quote(phi_random), group, settings)))
  Reduce(function(a, b) call("+", a, b), calls)
}

# The term that stands for one of mgcv's.
smooth_term <- function(expr) {
  arguments <- as.list(expr)[-1]
  inputs <- unname(arguments[!nzchar(rlang::names2(arguments))])
  kind <- arguments[["bs"]]
  if (identical(kind, "re")) {
    slopes <- if (length(inputs) > 1) c(inputs[-1], list(intercept = FALSE))
    return(as.call(c(quote(phi_random), inputs[1], slopes)))
  }
  if (identical(kind, "fs") && length(inputs) > 1) {
    arguments$by <- inputs[[length(inputs)]]
    inputs <- inputs[-length(inputs)]
  }
  settings <- list(
    period = if (is_among(kind, list("cc", "cp"))) as.name("<length of the cycle>"),
    interaction = if (rlang::is_call(expr, "ti") && length(inputs) > 1) TRUE, by = arguments[["by"]]
  )
  name <- if (length(inputs) > 3) quote(phi_gp) else quote(phi_smooth)
  as.call(c(name, inputs, settings[lengths(settings) > 0]))
}
