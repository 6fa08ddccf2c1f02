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

  term <- explain_errors(
    made$settings(), "argument", "A setting of {.code {label}} cannot be evaluated."
  )
  for (name in names(term)[vapply(term, function(x) is.object(x) || is.function(x), NA)]) {
    term[[name]] <- freeze_value(in_input_units(term[[name]], prototype(inputs[[1]]$value), name))
  }
  term$label <- label
  term$inputs <- unique(names(inputs))
  term["by"] <- list(names(by))
  class(term) <- c(made$class, "phi")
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

#' What must be known of a term's inputs before it learns. Surveys of chunks merge.
#' @param term (`phi`) A term that has not learned.
#' @param rows (list) From `mold()`, with positive weights.
#' @noRd
survey_inputs <- function(term, rows) {
  x <- rows$inputs[[term$id]]
  survey <- list(rows = rows$n, extent = cpp_ranges(x)[1:2, , drop = FALSE])
  if (inherits(term, "phi_linear")) {
    weights <- rows$weights %||% rep(1, rows$n)
    survey$moments <- cpp_moments(x, weights)
    survey$weight <- sum(weights)
  } else {
    survey$support <- lapply(seq_len(NCOL(x)), function(j) {
      cpp_intervals(if (NCOL(x) == 1) x else x[, j], support_bins)
    })
  }
  survey
}

#' The survey of two sets of rows together
#' @param a,b (list) From `survey_inputs()`.
#' @noRd
merge_surveys <- function(a, b) {
  a$rows <- as.double(a$rows) + b$rows
  a$extent <- merge_extents(a$extent, b$extent)
  if (is.null(a$moments)) {
    a$support <- Map(merge_supports, a$support, b$support)
    return(a)
  }
  share <- b$weight / (a$weight + b$weight)
  step <- b$moments[1, ] - a$moments[1, ]
  variance <- (1 - share) * (a$moments[2, ]^2 + share * step^2) + share * b$moments[2, ]^2
  a$moments <- rbind(a$moments[1, ] + share * step, sqrt(variance))
  a$weight <- a$weight + b$weight
  a
}

#' The extent of two sets of rows together
#' @param a,b (double matrix) The minimum and the maximum of each column.
#' @noRd
merge_extents <- function(a, b) cpp_ranges(rbind(a, b))[1:2, , drop = FALSE]

#' Let every term of a blueprint learn from the training rows
#' @param blueprint (list) With its levels.
#' @param rows (list) From `mold()`, with positive weights.
#' @param lambda (double) One per term; `NA` where it is to be chosen.
#' @param surveys (list) From `survey_inputs()`, one per term.
#' @noRd
learn_terms <- function(blueprint, rows, lambda,
                        surveys = lapply(blueprint$terms, survey_inputs, rows)) {
  lapply(blueprint$terms, function(term) {
    given <- term
    term$intercept <- rows$intercept
    term$unpenalised <- isTRUE(lambda[[term$id]] == 0)
    term["levels"] <- list(if (!is.null(term$by)) blueprint$levels[[term$by]])
    term <- adopt_survey(term, surveys[[term$id]])
    x <- term_input(term, rows)
    term$example <- take_rows(x, 1)
    if (!inherits(term, "phi_empty")) term <- phi_learn(term, x)
    term["tunes"] <- list(term$tunes %||% names(phi_candidates(term)))
    term$chosen <- as.character(term$tunes[vapply(given[term$tunes], is.null, NA)])
    term
  })
}

#' Store a survey in a term, leaving out constant inputs
#' @param term (`phi`) A term that has not learned.
#' @param survey (list) From `survey_inputs()`.
#' @noRd
adopt_survey <- function(term, survey) {
  constant <- survey$extent[1, ] == survey$extent[2, ]
  if (any(constant)) {
    names <- term$input_names[constant]
    caution(
      "constant",
      "{.var {names}} {?is/are} constant, and add{?s/} nothing to {.code {term$label}}.",
      i = "Remove {cli::qty(names)}{?it/them} from the term."
    )
  }
  if (all(constant)) class(term) <- c("phi_empty", "phi")
  # These terms keep a place for each input.
  if (all(constant) || inherits(term, c("phi_linear", "phi_custom"))) constant[] <- FALSE
  term$varying <- which(!constant)
  term$rows <- survey$rows
  term$extent <- survey$extent[, term$varying, drop = FALSE]
  term$moments <- survey$moments
  term$support <- survey$support[term$varying]
  term$spacing <- lapply(term$support, support_spacing)
  term
}
