# lme4's spelling of random effects, as calls to phi_random().

bars <- c("|", "||")

# A formula with the terms that its bars stand for.
expand_bars <- function(formula, scope) {
  if (!any(all.names(formula) %in% bars)) {
    return(formula)
  }
  expand <- function(expr, enclosed = FALSE) {
    if (rlang::is_call(expr, bars) && !is_logical_or(expr, scope)) {
      if (!enclosed) {
        fail(
          "formula", "The bar in {.code {variable_key(expr)}} needs parentheses.",
          i = "Write random effects as in {.code y ~ x + (1 | group)}."
        )
      }
      return(bar_terms(expr, scope, quote(basisreg::phi_random)))
    }
    for (i in if (rlang::is_call(expr, formula_operators)) seq_along(expr)[-1]) {
      expr[[i]] <- expand(expr[[i]], rlang::is_call(expr, "("))
    }
    expr
  }
  formula[[length(formula)]] <- expand(formula[[length(formula)]])
  formula
}

# Is `a | b` of two logical variables?
is_logical_or <- function(expr, scope) {
  logical <- function(side) {
    value <- tryCatch(suppressWarnings(eval(side, scope)), error = function(error) NULL)
    is.logical(value) || (is.numeric(value) && length(value) > 1 && all(value %in% c(0, 1, NA)))
  }
  rlang::is_call(expr, "|") && logical(expr[[2]]) && logical(expr[[3]])
}

# The sum of the calls to `head` that stand for one bar.
bar_terms <- function(expr, scope, head) {
  groups <- do.call(c, lapply(joined_parts(expr[[3]], "+"), function(group) {
    as.list(Reduce(function(a, b) call(":", a, b), joined_parts(group, "/"), accumulate = TRUE))
  }))
  sets <- bar_effects(expr[[2]], rlang::is_call(expr, "||"), scope)
  join_calls("+", do.call(c, lapply(groups, function(group) {
    lapply(sets, function(set) as.call(c(head, group, set)))
  })))
}

# The arguments that give a bar's effects: one set, or if they are `independent` perhaps several.
bar_effects <- function(effects, independent, scope) {
  model <- formula_terms(eval(call("~", effects)), NULL)
  variables <- as.list(attr(model, "variables"))[-1]
  values <- lapply(variables, evaluate_variable, scope)
  intercept <- attr(model, "intercept") == 1
  used <- term_variables(model)
  # phi_random() gives a factor treatment contrasts, and all the columns of its inputs one fate.
  simple <- vapply(used, function(own) {
    value <- values[[own[[1]]]]
    coded <- is_categorical(value) &&
      (independent || !identical(own_contrasts(value, levels(value)), "contr.treatment"))
    length(own) == 1 && !any(coded, is.logical(value), independent & NCOL(value) > 1)
  }, NA)
  none <- if (!intercept) list(intercept = FALSE)
  if (!independent) {
    return(list(c(if (all(simple)) variables[unlist(used)] else call("~", effects), none)))
  }
  others <- lapply(crossed_variables(model)[!simple], function(term) {
    list(call("~", call("+", 0, term)), intercept = FALSE)
  })
  first <- c(variables[unlist(used[simple])], none, list(correlated = FALSE))
  c(if (intercept || any(simple)) list(first), others)
}

# Refuse a group of phi_random() that holds a bar, or several groups.
refuse_group <- function(expr, scope) {
  bar <- if (rlang::is_call(expr, bars)) expr else call("|", 1, expr)
  refuse_syntax(call("phi_random", expr), "lme4", bar_terms(bar, scope, quote(phi_random)))
}

# The variable behind an input that is a formula, as from read_input(). Its key starts with the
# tilde.
read_effects <- function(input, read) {
  formula <- rlang::quo_squash(input)
  model <- formula_terms(eval(formula), NULL)
  variables <- as.list(attr(model, "variables"))[-1]
  names(variables) <- vapply(variables, variable_key, "")
  code <- call(":::", quote(basisreg), quote(effect_columns))
  columns <- as.call(c(quote(list), variables))
  found <- read(
    rlang::quo_set_expr(
      input, as.call(list(code, columns, term_variables(model), attr(model, "intercept")))
    )
  )
  names(found$variables) <- found$shown <- variable_key(formula)
  found
}

# The columns of a formula's model matrix, less any intercept. Saved fits call this by its name.
effect_columns <- function(values, terms, intercept, codings = NULL) {
  values <- lapply(values, function(value) {
    if (is.logical(value)) factor(value, c(FALSE, TRUE)) else value
  })
  codings <- codings %||% lapply(Filter(is_categorical, values), function(value) {
    levels <- present_levels(value)
    list(levels = levels, contrasts = own_contrasts(value, levels))
  })
  for (key in names(values)) {
    value <- values[[key]]
    levels <- codings[[key]]$levels
    if (!is.null(levels)) {
      known_codes(
        key, list(columns = lapply(values, stats::na.omit)),
        list(levels = lapply(codings, `[[`, "levels"))
      )
    }
    values[[key]] <- if (is.null(levels)) as_numbers(value, key) else factor(value, levels)
  }
  crossed <- lapply(terms, function(own) join_calls(":", lapply(names(values)[own], as.name)))
  model <- eval(call("~", join_calls("+", c(as.double(intercept), crossed))), baseenv())
  table <- stats::model.frame(
    model, as_table(values, NROW(values[[1]])), na.action = stats::na.pass
  )
  x <- stats::model.matrix(
    model, table, if (length(codings) > 0) lapply(codings, `[[`, "contrasts")
  )
  x <- x[, attr(x, "assign") > 0, drop = FALSE]
  dimnames(x) <- list(NULL, gsub("`", "", colnames(x), fixed = TRUE))
  structure(x, codings = codings, class = c("basisreg_columns", "matrix"))
}

#' @importFrom stats makepredictcall
#' @export
makepredictcall.basisreg_columns <- function(var, call) {
  call$codings <- attr(var, "codings")
  call
}
