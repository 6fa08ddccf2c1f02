# Starting a family's search on tall data from its mode on a sample, which spares several passes.

# The sample has the first number of rows, and is worth its cost on the second. In chunks it is the
# rows that are held. Its mode is no start where the mean deviance of all rows is the third number
# times its own, as when it lacks an outlying row.
starting_sample <- c(rows = 20000, least = 2e5, misfit = 2)

# A state that starts from the mode and the shapes of a sample. Levels that the sample lacks, or
# means that run off in it, would make that a poor start. Its lambdas are not taken: it may miss a
# faint cycle, and the search would then end at another minimum.
start_from_sample <- function(source, state, control) {
  grouped <- !is.null(source$block) || any(vapply(state$terms, is_grouped, NA))
  dual <- any(vapply(state$terms, is_dual, NA, source))
  rows <- source[["sample"]]
  tall <- source$n > (rows$n %||% starting_sample[["least"]])
  if (any(grouped, dual, !tall, !is_unitless(source$noise))) {
    return(state)
  }
  rows <- rows %||% slice_rows(source$rows, thin(seq_len(source$n), starting_sample[["rows"]]))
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
