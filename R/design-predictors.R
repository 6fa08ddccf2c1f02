# Further predictors: those of a family's other classes, its cut points, or its extra zeros. Their
# terms follow the mean's own in its blueprint, and share one posterior with them. Such a term has
# the number of its `predictor`, from 1. One that is `added`, once the columns are known, may be a
# `copy` of the term at some place in term_labels(). Or it holds `plain` columns, as a phi_linear()
# with no penalty: their places among those of the blueprint's `zero` part, or else among its own.

predictor_of <- function(term) term[["predictor"]] %||% 0

term_predictors <- function(terms) vapply(terms, predictor_of, 0)

# The phi terms of the mean's own formula.
own_terms <- function(blueprint) blueprint$terms[term_predictors(blueprint$terms) == 0]

is_plain_part <- function(term) !is.null(term[["plain"]])

# The blueprint that has the plain terms of a predictor.
plain_blueprint <- function(blueprint, predictor) {
  (if (predictor > 0) blueprint[["zero"]]) %||% blueprint
}

# The blueprint of the mean with that of `zero`, if a call has one.
with_zero <- function(blueprint, zero) {
  if (is.null(zero)) {
    return(blueprint)
  }
  for (name in c("keys", "unstable")) blueprint[[name]] <- union(blueprint[[name]], zero[[name]])
  for (name in c("variables", "needs", "constants", "prototypes")) {
    blueprint[[name]] <- first_by_name(c(blueprint[[name]], zero[[name]]))
  }
  for (term in zero$terms) blueprint <- add_term(blueprint, term, 1, "zero: ")
  blueprint$zero <- zero[c("formula", "plain", "plain_keys", "offsets")]
  blueprint
}

# The same without it again, where a response has no zeros.
without_idle_zero <- function(blueprint, zeros) {
  if (is.null(blueprint[["zero"]]) || zeros > 0) {
    return(blueprint)
  }
  caution("zero", "{.var {blueprint$response}} has no zeros, so {.arg zero} is left out.")
  blueprint$terms <- own_terms(blueprint)
  blueprint$zero <- blueprint$family$zero <- NULL
  blueprint
}

add_term <- function(blueprint, term, predictor, prefix) {
  term[c("id", "predictor", "prefix", "label")] <-
    list(length(blueprint$terms) + 1, predictor, prefix, paste0(prefix, term$label))
  blueprint$terms[[term$id]] <- term
  blueprint
}

# A blueprint with only the terms that its formulas declare.
declared_blueprint <- function(blueprint) {
  blueprint$terms <- Filter(function(term) is.null(term[["added"]]), blueprint$terms)
  blueprint
}

# A blueprint whose columns are known, with the terms that its family adds.
with_predictors <- function(blueprint, frame) {
  family <- if (!is.null(blueprint$family)) link_family(blueprint$family)
  if (!is.null(blueprint[["zero"]])) {
    zero <- c(blueprint$zero[c("formula", "plain", "plain_keys")], dense = TRUE)
    blueprint$zero <- learn_columns(zero, frame, blueprint$levels)
  }
  declared <- if (isTRUE(family$copied)) blueprint$terms
  for (k in seq_along(family$further)) {
    name <- family$further[[k]]
    prefix <- if (isTRUE(family$baseline)) "" else paste0(name, ": ")
    parts <- if (nzchar(prefix)) {
      plain_parts(plain_blueprint(blueprint, k), isTRUE(family$copied))
    } else {
      list(plain_part(name, character(), name, 0))
    }
    copies <- lapply(declared, function(term) {
      c(term, copy = length(labels(blueprint$plain)) + term$id)
    })
    for (term in c(parts, copies)) blueprint <- add_term(
      blueprint, c(term, added = TRUE), k, prefix
    )
  }
  blueprint
}

# The terms that hold the plain columns of a blueprint, which may be `copied` from the mean's.
plain_parts <- function(blueprint, copied) {
  labels <- c("(Intercept)", labels(blueprint$plain))
  keys <- c(list(character()), plain_products(blueprint))
  lapply(unique(blueprint$assign), function(k) {
    own <- which(blueprint$assign == k)
    term <- plain_part(labels[[k + 1]], keys[[k + 1]], blueprint$plain_names[own], own * (k > 0))
    c(term, copy = if (copied && k > 0) k)
  })
}

# One such term. A place of 0 stands for ones.
plain_part <- function(label, keys, names, places) {
  basis <- structure(list(standardize = FALSE), class = c("phi_linear", "phi"))
  list(
    label = label, inputs = keys, by = NULL, basis = basis, traits = phi_traits(basis),
    input_names = names, plain = places
  )
}

is_intercept_part <- function(term) identical(term[["plain"]], 0) || identical(term[["plain"]], 0L)

# The survey of a term, from any that were made of the `declared` ones. Plain columns need none.
term_survey <- function(term, declared, blueprint, rows) {
  if (is_plain_part(term)) {
    units <- matrix(0:1, 2, length(term$plain))
    return(list(rows = rows$n, extent = units, moments = units))
  }
  declared[[declared_id(term, blueprint)]] %||% survey_inputs(term, rows)
}

# The declared phi term that a term is, or is a copy of.
declared_id <- function(term, blueprint) {
  if (is.null(term[["copy"]])) term$id else term$copy - length(labels(blueprint$plain))
}

# A lambda for each of a blueprint's terms, from those of the mean's formula.
term_lambdas <- function(blueprint, lambda) {
  vapply(blueprint$terms, function(term) {
    if (is_plain_part(term)) 0 else lambda[declared_id(term, blueprint)]
  }, 0)
}

# Molded rows with the inputs of the terms that hold plain columns.
mold_plain_parts <- function(rows, blueprint, frame) {
  delayedAssign(
    "x", if (is.null(blueprint[["zero"]])) rows$x else plain_matrix(blueprint$zero, frame)
  )
  for (term in Filter(is_plain_part, blueprint$terms)) {
    own <- if (is_intercept_part(term)) rep(1, rows$n) else unname(x[, term$plain, drop = FALSE])
    rows$inputs[[term$id]] <- own
  }
  rows
}

# A blueprint without some of its plain terms.
without_plain_terms <- function(blueprint, places) {
  crossed <- crossed_variables(blueprint$plain)
  intercept <- attr(blueprint$plain, "intercept")
  kept <- c(as.double(has_constant(blueprint)), crossed[!seq_along(crossed) %in% places])
  blueprint$plain <- plain_terms(call("~", join_calls("+", kept)), list())
  attr(blueprint$plain, "intercept") <- intercept
  blueprint$plain_keys <- plain_variable_keys(blueprint)
  blueprint
}

# Has a blueprint an intercept, or a family whose `baseline` stands for one?
has_constant <- function(blueprint) {
  attr(blueprint$plain, "intercept") == 1 || isTRUE(blueprint[["baseline"]])
}

# What precedes the names of the first predictor's terms, where others have copies of them.
first_prefix <- function(blueprint) {
  (if (!is.null(blueprint$family)) link_family(blueprint$family)[["prefix"]]) %||% ""
}

# What takes a constant from the predictor of a linear term: an `"intercept"`; a `"baseline"`, which
# is cut points or a hazard; or `NULL` for nothing.
constant_kind <- function(term, blueprint) {
  own <- if (has_trait(term, "linear")) plain_blueprint(blueprint, predictor_of(term))
  if (!is.null(own) && has_constant(own)) if (isTRUE(own[["baseline"]])) "baseline" else "intercept"
}
