# Formulas written for mgcv are refused, with the call to type here.

# Refuse a variable of a formula that is one of mgcv's terms.
check_syntax <- function(expr, scope) {
  head <- if (is.call(expr)) expr[[1]]
  if (is.null(head) || (is.symbol(head) && !any(as.character(head) == mgcv_terms))) {
    return(invisible())
  }
  if (rlang::is_call(expr, mgcv_terms) && is_from_mgcv(head, scope)) {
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

# Refuse another package's term.
refuse_syntax <- function(expr, package, ours) {
  fail(
    "formula", "{.code {variable_key(expr)}} is written as for {package}.",
    i = "Here, write {.code {variable_key(ours)}}."
  )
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
