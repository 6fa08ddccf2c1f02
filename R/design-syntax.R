# Formulas written for mgcv and its like are refused, with the call to type here.

# Other packages' smooth terms, and where each is best known from.
foreign_terms <- c(
  s = "mgcv", te = "mgcv", ti = "mgcv", t2 = "mgcv", lo = "gam", pb = "gamlss", cs = "gamlss"
)
foreign_packages <- c(foreign_terms, "brms", "VGAM")

# The term and settings that stand for each `bs` of mgcv and scam, unless phi_smooth() alone does.
foreign_bases <- list(
  cc = quote(phi_smooth(period = `<length of the cycle>`)),
  cp = quote(phi_smooth(period = `<length of the cycle>`)),
  ad = quote(phi_smooth(adaptive = TRUE)), fs = quote(phi_smooth(random = TRUE)),
  mpi = quote(phi_smooth(shape = "increasing")), mpd = quote(phi_smooth(shape = "decreasing")),
  cx = quote(phi_smooth(shape = "convex")), cv = quote(phi_smooth(shape = "concave")),
  re = quote(phi_random()), gp = quote(phi_gp()),
  mrf = quote(phi_areas(neighbours = `<list of neighbours>`))
)

# Refuse a variable of a formula that is another package's smooth term.
check_syntax <- function(expr, scope) {
  head <- if (is.call(expr)) expr[[1]]
  if (is.null(head) || (is.symbol(head) && !any(as.character(head) == names(foreign_terms)))) {
    return(invisible())
  }
  if (rlang::is_call(expr, names(foreign_terms)) && is_foreign(head, scope)) {
    refuse_syntax(expr, foreign_terms[[rlang::call_name(expr)]], smooth_term(expr, scope))
  }
}

# Is a function from one of those packages, or not to be found at all?
is_foreign <- function(head, scope) {
  if (!is.symbol(head)) {
    return(as.character(head[[2]]) %in% foreign_packages)
  }
  found <- get0(as.character(head), scope, "function")
  is.null(found) || environmentName(environment(found) %||% baseenv()) %in% foreign_packages
}

# Refuse another package's term.
refuse_syntax <- function(expr, package, ours) {
  fail(
    "formula", "{.code {variable_key(expr)}} is written as for {package}.",
    i = "Here, write {.code {variable_key(ours)}}."
  )
}

# The term that stands for another package's.
smooth_term <- function(expr, scope) {
  arguments <- as.list(expr)[-1]
  inputs <- Filter(is.language, unname(arguments[rlang::names2(arguments) %in% c("", "x")]))
  kind <- if (rlang::is_string(arguments[["bs"]])) arguments[["bs"]] else "tp"
  ours <- foreign_bases[[kind]] %||% call(if (length(inputs) > 3) "phi_gp" else "phi_smooth")
  settings <- as.list(ours)[-1]
  settings$by <- arguments[["by"]]
  if (rlang::is_call(expr, "ti") && length(inputs) > 1) settings$interaction <- TRUE
  if (kind %in% c("re", "fs", "sz") && length(inputs) > 1) {
    # mgcv takes the group in any place.
    is_group <- function(input) is.symbol(input) && is_categorical(get0(as.character(input), scope))
    group <- Position(is_group, inputs, nomatch = length(inputs))
    if (kind == "re") settings$intercept <- FALSE else settings$by <- inputs[[group]]
    inputs <- c(if (kind == "re") inputs[group], inputs[-group])
  }
  as.call(c(ours[[1]], inputs, settings))
}
