# Starting a family's search on tall data from its end on a sample, which spares most passes.

# The sample has the first number of rows, and is worth its cost on the second.
starting_sample <- c(rows = 20000, least = 2e5)

# A state with the lambdas and shapes of a sample, whose mode the source then starts from. Levels
# that the sample lacks, or means that run off in it, would make that a poor start.
start_from_sample <- function(source, state, control) {
  grouped <- !is.null(source$block) || any(vapply(state$terms, is_grouped, NA))
  dual <- any(vapply(state$terms, is_dual, NA, source))
  tall <- !is.null(source$rows) && source$n > starting_sample[["least"]]
  if (any(grouped, dual, !tall, !is_unitless(source$noise))) {
    return(state)
  }
  rows <- slice_rows(source$rows, thin(seq_len(source$n), starting_sample[["rows"]]))
  sample <- memory_source(rows, state$terms, control)
  # With the same survey, the two have the same coefficients.
  row_plan(source, state$terms)
  sample$memory$survey <- source$memory$survey
  found <- with_shapes_held(state, function(state) {
    run_search(sample, state, replace(control, "select", "reml"), "descend")
  })
  ended <- sample$memory$expansion
  if (!isTRUE(ended$faint == 0 && ended$pass$share == 0)) {
    return(state)
  }
  list2env(list(expansion = ended["pass"], key = sample$memory$key), source$memory)
  kept <- c("lambda", "variance", "shape")
  replace(state, kept, found[kept])
}
