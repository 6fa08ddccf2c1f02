# Starting a family's search on tall data from its mode on a sample, which spares several passes.

# The sample has the first number of rows, and is worth its cost on the second. In chunks it is the
# rows that are held, and is always worth it for shapes, whose every step reads the chunks twice.
# Its mode is no start where the mean deviance of all rows is the third number times its own.
starting_sample <- c(rows = 20000, least = 2e5, misfit = 2)

# The rows to start from, or `NULL`. Levels that a sample lacks would make it a poor start.
starting_rows <- function(source, state) {
  grouped <- !is.null(source$block) || any(vapply(state$terms, is_grouped, NA))
  dual <- any(vapply(state$terms, is_dual, NA, source))
  rows <- source[["sample"]]
  shaped <- length(state$shape) > 0 && isTRUE(rows$n < source$n)
  tall <- shaped || source$n > starting_sample[["least"]]
  if (!any(grouped, dual, !tall, !is_unitless(source$noise))) {
    rows %||% slice_rows(source$rows, thin(seq_len(source$n), starting_sample[["rows"]]))
  }
}

# A state that starts from the mode and the shapes of a sample, unless means run off in it. Its
# lambdas are not taken: it may miss a faint cycle, and the search would end at another minimum.
start_from_sample <- function(source, state, control) {
  rows <- starting_rows(source, state)
  if (is.null(rows)) {
    return(state)
  }
  sample <- memory_source(rows, state$terms, control)
  # With the same survey, the two have the same coefficients.
  row_plan(source, state$terms)
  sample$memory$survey <- source$memory$survey
  likelihood <- replace(control, "select", "reml")
  found <- with_shapes_held(state, function(state) run_search(sample, state, likelihood, "descend"))
  ended <- sample$memory$expansion
  if (!isTRUE(ended$faint == 0 && ended$pass$share == 0)) {
    return(state)
  }
  list2env(c(mget(c("key", "plan"), sample$memory), list(expansion = ended["pass"])), source$memory)
  state["shape"] <- found["shape"]
  # The engine stays at the sample's mode, where one pass shows all rows well enough for a start.
  plain <- length(c(state$value, state$shape)) == 0 && !may_temper(source, state, control)
  found <- with_shapes_held(state, function(state) {
    run_search(source, state, likelihood, if (plain) "settle" else "value")
  })
  misfit <- source$memory$expansion$loss / source$n / (ended$loss / sample$n)
  if (!isTRUE(misfit < starting_sample[["misfit"]] && is.finite(found$score))) {
    list2env(list(expansion = NULL, at = NULL, key = NULL, aliased = NULL), source$memory)
    return(state)
  }
  replace(state, c("lambda", "variance"), found[c("lambda", "variance")])
}
