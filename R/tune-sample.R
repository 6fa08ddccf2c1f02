# Starting a family's search on tall data from its mode on a sample, which spares several passes.

# The sample has the first number of rows, and is worth its cost on the second. Its mode is no start
# where the mean deviance of all rows is the third number times its own.
starting_sample <- c(rows = 20000, least = 2e5, misfit = 2)

# The rows to start from, or `NULL`. Levels that a sample lacks would make it a poor start.
starting_rows <- function(source, state) {
  grouped <- !is.null(source$block) || any(vapply(state$terms, is_grouped, NA))
  dual <- any(vapply(state$terms, is_dual, NA, source))
  tall <- source$n > starting_sample[["least"]]
  if (!any(grouped, dual, !tall, !is_unitless(source$noise))) {
    rows <- held_rows(source)
    slice_rows(rows, thin(seq_len(rows$n), starting_sample[["rows"]]))
  }
}

# What a sample has `found` of some fields of a state, the `loss` of its usual row, and its
# `memory`. `NULL` if means run off in it, since they may be far from those of all rows.
sample_mode <- function(sample, state, fields) {
  ended <- sample$memory$expansion
  if (isTRUE(ended$faint == 0 && ended$pass$share == 0)) {
    found <- state[intersect(fields, names(state))]
    list(found = found, loss = ended$loss / sample$n, memory = sample$memory)
  }
}

# Have the engine's next call expand the loss of a plan where a sample's `memory` has, and stay
# there. Columns that are independent in the sample stay so, however small the weights at a mode.
start_at <- function(source, plan, memory) {
  list2env(envir = source$memory, list(
    plan = plan, key = raw_key(plan), expansion = memory$expansion["pass"],
    aliased = if (length(memory$aliased) == 0) memory$aliased
  ))
}

# Start a source at the sample_mode() of some of its rows. The lambdas are not taken, since a sample
# may miss a faint cycle, and the search would then end at another minimum.
fit_sample <- function(source, state, control) {
  rows <- starting_rows(source, state)
  if (is.null(rows)) {
    return(NULL)
  }
  sample <- memory_source(rows, state$terms, control)
  # With the same survey, the two have the same coefficients.
  row_plan(source, state$terms)
  sample$memory$survey <- source$memory$survey
  found <- with_shapes_held(state, function(state) run_search(sample, state, control, "descend"))
  mode <- sample_mode(sample, found, "shape")
  if (!is.null(mode)) start_at(source, sample$memory$plan, sample$memory)
  mode
}

# A state that starts from a sample or a pilot, if that suits all rows.
start_from_sample <- function(source, state, control) {
  likelihood <- replace(control, "select", "reml")
  pilot <- source[["pilot"]] %||% fit_sample(source, state, likelihood)
  if (is.null(pilot$found)) {
    return(state)
  }
  state[names(pilot$found)] <- pilot$found
  # The engine stays at the sample's mode, where one pass shows all rows well enough for a start.
  plain <- is_anchored(source, state$terms) ||
    (length(c(state$value, state$shape)) == 0 && !may_temper(source, state, control))
  found <- with_shapes_held(state, function(state) {
    run_search(source, state, likelihood, if (plain) "settle" else "value")
  })
  misfit <- source$memory$expansion$loss / source$n / pilot$loss
  if (!isTRUE(misfit < starting_sample[["misfit"]] && is.finite(found$score))) {
    list2env(list(expansion = NULL, at = NULL, key = NULL, aliased = NULL), source$memory)
    return(state)
  }
  replace(state, c("lambda", "variance", "shape"), found[c("lambda", "variance", "shape")])
}
