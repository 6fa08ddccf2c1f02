# What keeps plain columns well conditioned in the engine: see design-rows.R. Each block of them has
# a triangular turn. Under a family whose baseline stands for the intercept, they first lose their
# `centre`. Those of a further predictor are `joined` in one block, which has the `further_turn`.

# Those fields of a plan, from a survey's triangles.
survey_turns <- function(survey, responses, intercept) {
  ones <- survey$with_ones
  turns <- list(
    turn = whitening_turn(survey$r, responses, intercept), local_turn = centring_turn(survey$local),
    centre = NULL,
    further_turn = if (!is.null(survey$further)) whitening_turn(survey$further, 0, FALSE)
  )
  if (NCOL(ones) > 1) {
    turns$turn <- whitening_turn(ones, 0, TRUE)[-1, -1, drop = FALSE]
    turns$centre <- ones[1, -1] / ones[[1]]
  }
  turns
}

# The triangle that makes the columns before the responses orthonormal, and dependent ones 0.
whitening_turn <- function(r, responses, intercept) {
  size <- ncol(r) - responses
  if (size <= intercept) {
    return(NULL)
  }
  found <- cpp_independent(r[, seq_len(size), drop = FALSE])
  kept <- found$kept
  turn <- matrix(0, size, size)
  turn[kept, kept] <- cpp_solve_rows(diag(length(kept)), t(found$r[, kept, drop = FALSE]))
  turn
}

# The triangle that takes the first column from the others. Levels may lack any of those.
centring_turn <- function(r) {
  if (isTRUE(r[1] != 0)) rbind(c(1, -r[1, -1] / r[[1]]), diag(ncol(r))[-1, ])
}

has_baseline <- function(rows) {
  noise <- rows[["noise"]] %||% rows[["frozen"]]
  !is.null(noise) && isTRUE(link_family(noise)$baseline)
}

# Which terms hold plain columns of a predictor that has lost none of them?
joinable_parts <- function(terms, dropped) {
  parts <- vapply(terms, is_plain_part, NA)
  predictors <- term_predictors(terms)
  parts & !predictors %in% predictors[parts & seq_along(terms) %in% dropped]
}

# The plain columns of a further predictor, or `NULL`.
part_columns <- function(terms, rows, predictor) {
  own <- Filter(function(term) is_plain_part(term) && predictor_of(term) == predictor, terms)
  do.call(cbind, lapply(own, term_input, rows))
}

# The block of a joined term. The first of a predictor has the columns of all.
joined_block <- function(term, rows, plan) {
  predictors <- term_predictors(plan$terms)
  block <- list(term = 0, predictor = predictors[[term$id]])
  if (term$id > which.max(plan$joined & predictors == block$predictor)) {
    return(c(block, list(x = matrix(0, rows$n, 0))))
  }
  c(block, list(x = part_columns(plan$terms, rows, block$predictor), turn = plan$further_turn))
}

# The rows of some of the engine's values in a posterior's order, given the `order` of its
# coefficients. Any cut points get back what centring took from the predictor.
in_posterior_order <- function(values, order) {
  centre <- attr(order, "centre")
  cuts <- attr(order, "cuts")
  if (length(centre) > 0 && length(cuts) > 0) {
    taken <- cpp_multiply(centre, values[seq_along(centre), , drop = FALSE], TRUE)
    values[cuts, ] <- values[cuts, ] + rep(taken, each = length(cuts))
  }
  place <- match(seq_len(max(order, 0)), order)
  if (identical(place, seq_along(order))) values else values[place, , drop = FALSE]
}
