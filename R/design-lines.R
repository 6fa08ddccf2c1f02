# A spline leaves its lines and their products unpenalised, so two terms must not both have one.

# For each spline of a blueprint, which of those the rest of the model has: see phi_survey().
shared_lines <- function(splines, blueprint) {
  plain <- plain_products(blueprint)
  products <- lapply(splines, spline_products)
  lined <- vapply(splines, function(term) any(term$traits$lines), NA)
  multipliers <- vapply(splines, function(term) term$multiplier %||% "", "")
  # A line belongs to a curve rather than to a surface, and else to the first term that has it.
  ranks <- vapply(splines, function(term) 4 * (!is.null(term$by)) + length(term$inputs), 0)
  ranks <- ranks + seq_along(splines) / length(splines)
  lapply(seq_along(splines), function(k) {
    term <- splines[[k]]
    earlier <- ranks < ranks[[k]] & multipliers == multipliers[[k]]
    multiplies <- !is.null(term$multiplier) && !any(lined[earlier]) &&
      !is_among(term$multiplier, plain)
    found <- plain
    if (!is.null(term$multiplier)) found <- Filter(function(keys) term$multiplier %in% keys, found)
    for (key in c(term$by, term$multiplier)) found <- lapply(found, without, key)
    found <- c(found, unlist(products[earlier], recursive = FALSE))
    several <- found[lengths(found) > 1]
    list(
      lined = term$input_names %in% unlist(found[lengths(found) == 1]),
      products = several[vapply(several, function(keys) all(keys %in% term$input_names), NA)],
      multiplies = multiplies
    )
  })
}

# The variables of each plain term.
plain_products <- function(blueprint) {
  present <- attr(blueprint$plain, "factors") > 0
  keys <- if (length(blueprint$plain_keys) > 0) unname(plain_variable_keys(blueprint))
  lapply(seq_along(attr(blueprint$plain, "order")), function(k) keys[present[, k]])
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
