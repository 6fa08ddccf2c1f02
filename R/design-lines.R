# A spline leaves its lines and their products unpenalised, so two terms must not both have one.

# Which of those the rest of the model has: `lined`, `products` and `multiplies` of phi_survey().
shared_lines <- function(term, blueprint) {
  plain <- plain_products(blueprint)
  multiplies <- !is.null(term$multiplier) && !any(vapply(plain, identical, NA, term$multiplier))
  plain <- Filter(function(keys) all(term$multiplier %in% keys), plain)
  found <- lapply(plain, setdiff, c(term$by, term$multiplier))
  # A line belongs to a curve rather than to a surface, and else to the first term that has it.
  rank <- function(term) 4 * (!is.null(term$by)) + length(term$inputs)
  for (other in blueprint$terms[-term$id]) {
    alike <- identical(other$multiplier, term$multiplier) && has_trait(other, "spline")
    if (!alike || sign(rank(other) - rank(term)) + (other$id > term$id) / 2 > 0) next
    multiplies <- multiplies && !any(other$traits$lines)
    found <- c(found, spline_products(other))
  }
  list(
    lined = term$input_names %in% unlist(found[lengths(found) == 1]),
    products = Filter(function(keys) length(keys) > 1 && all(keys %in% term$input_names), found),
    multiplies = multiplies
  )
}

# The variables of each plain term.
plain_products <- function(blueprint) {
  present <- attr(blueprint$plain, "factors") > 0
  keys <- if (length(blueprint$plain_keys) > 0) plain_variable_keys(blueprint)
  lapply(seq_along(labels(blueprint$plain)), function(k) unname(keys[present[, k]]))
}

# The sets of a spline's inputs whose products it leaves unpenalised.
spline_products <- function(term) {
  if (has_trait(term, "interaction")) {
    return(list(term$input_names))
  }
  sets <- list(character())
  for (name in term$input_names[term$traits$lines]) sets <- c(sets, lapply(sets, c, name))
  sets[-1]
}
