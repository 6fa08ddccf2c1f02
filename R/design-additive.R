# `phi_smooth(additive = TRUE)`, as a sum of ordinary terms. The formula is read once with the term
# whole, which finds its inputs and the training rows, and again with the sum in its place.
# The whole term holds `additive`: its `call`, the formula that it is `within`, and the expressions
# of its `inputs` and `by`. A sum has the same `call` and `within`, and the `terms` that replace it.

# A cubic passes through any four points, so only a fifth value can show how smooth a curve is.
least_curve_values <- 5

# What a whole term needs in order to be written as a sum.
read_additive <- function(call, inputs, by, label) {
  if (any(lengths(lapply(c(inputs, by), `[[`, "wrapper")) > 0)) {
    fail(
      "formula", "The inputs of {.code {label}} are computed inside another function.",
      i = "With {.code additive = TRUE}, write them in the formula or add them to the data."
    )
  }
  list(call = call, inputs = lapply(first_by_name(inputs), `[[`, "expr"), by = by[[1]]$expr)
}

# The terms of some blueprints that are still whole.
additive_terms <- function(blueprints) {
  terms <- do.call(c, lapply(unname(blueprints), `[[`, "terms"))
  Filter(function(term) !is.null(term[["additive"]]), terms)
}

# The sums for those terms, as the rows of a frame decide them.
frame_sums <- function(blueprints, frame) {
  check_some_rows(frame$n, frame$incomplete)
  lapply(additive_terms(blueprints), function(term) additive_sum(term, tally_inputs(term, frame)))
}

# The `expr` and the `value` of each column of a variable.
single_columns <- function(expr, value, key) {
  value <- if (is_categorical(value)) as.character(value) else as_numbers(value, key)
  if (NCOL(value) == 1) {
    return(list(list(expr = expr, value = as.vector(value))))
  }
  names <- colnames(value)
  named <- !is.null(names) && !anyNA(names) && !anyDuplicated(c("", names))
  lapply(if (named) names else as.double(seq_len(ncol(value))), function(j) {
    list(expr = bquote(.(expr)[, .(j)]), value = unname(value[, j]))
  })
}

# For each single column of a term's inputs: its `expr`, whether it is `categorical`, a few of its
# distinct `values`, and the place of the `first` column that equals it. Tallies of chunks merge.
tally_inputs <- function(term, frame) {
  values <- frame$columns[term$inputs]
  check_limit(
    sum(vapply(values, NCOL, 0)), "curves", "{.code {term$label}} has %s inputs",
    "Use {.fn phi_linear}, or fewer inputs."
  )
  if (!is.null(frame$weights)) values <- lapply(values, take_rows, frame$weights > 0)
  singles <- do.call(c, unname(Map(single_columns, term$additive$inputs, values, term$inputs)))
  columns <- lapply(singles, `[[`, "value")
  first <- seq_along(columns)
  for (j in which(duplicated(columns))) {
    first[[j]] <- Position(function(other) identical(other, columns[[j]]), columns)
  }
  list(
    expr = lapply(singles, `[[`, "expr"), categorical = vapply(columns, is.character, NA),
    first = first, values = lapply(columns, telling_values)
  )
}

# As many distinct values as decide what an input becomes.
telling_values <- function(...) utils::head(unique(c(...)), least_curve_values)

# The tally of two sets of rows together.
merge_input_tallies <- function(a, b) {
  pairs <- paste(a$first, b$first)
  a$first <- match(pairs, pairs)
  a$values <- Map(telling_values, a$values, b$values)
  a
}

# The sum that stands for a whole term. Constant inputs and copies add nothing, and are left out.
additive_sum <- function(term, tally) {
  whole <- term$additive
  basis <- unclass(term$basis)
  count <- lengths(tally$values)
  survey <- list(label = term$label, input_names = vapply(tally$expr, variable_key, ""))
  periods <- per_input(basis$period %||% NA, "period", c(survey, list(varying = TRUE)))
  head <- quote(basisreg::phi_smooth)
  if (rlang::is_call(whole$call, "phi_smooth")) head <- whole$call[[1]]
  terms <- lapply(which(count > 1 & tally$first == seq_along(count)), function(j) {
    input <- tally$expr[[j]]
    settings <- list(
      period = if (!is.na(periods[[j]])) periods[[j]], shape = basis$shape, max_df = basis$max_df,
      by = whole$by, adaptive = if (basis$adaptive) TRUE
    )
    # A plain line would keep neither a period nor a shape.
    curved <- count[[j]] >= least_curve_values || length(c(settings$period, settings$shape)) > 0
    if (curved && !tally$categorical[[j]]) {
      return(as.call(c(head, input, settings[lengths(settings) > 0])))
    }
    input <- as_plain_term(input)
    if (is.null(whole$by)) {
      return(input)
    }
    crossed <- call(":", input, as_plain_term(whole$by))
    if (is.null(term$by)) crossed else call("+", input, crossed)
  })
  # The curves of one multiplier share its constant coefficient.
  if (!is.null(term$multiplier)) terms <- c(as_plain_term(whole$by), terms)
  c(whole[c("call", "within")], list(terms = join_calls("+", terms)))
}

# An expression whose arithmetic a formula will not take for its own operators.
as_plain_term <- function(expr) {
  if (rlang::is_call(expr, c(formula_operators, bars))) call("I", expr) else expr
}

# A formula with those of some sums in place that belong to it as it was `written`.
expand_sums <- function(formula, written, sums) {
  for (sum in sums) {
    if (!identical(sum$within, bare_formula(written))) next
    expand <- function(expr) {
      if (identical(expr, sum$call)) {
        return(if (!is.null(sum$terms)) call("(", sum$terms))
      }
      for (i in if (rlang::is_call(expr, formula_operators)) seq_along(expr)[-1]) {
        expr[i] <- list(expand(expr[[i]]))
      }
      expr
    }
    formula[[length(formula)]] <- expand(formula[[length(formula)]]) %||% 1
  }
  formula
}
