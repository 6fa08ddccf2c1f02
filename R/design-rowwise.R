# In chunks, a row's weight, its place in the subset and its variables must depend on that row
# alone. So some rows of every chunk are put together, and must get the values that they had there.

# In a list, some rows of a chunk's `columns` with the `values` of its weights and subset, if any.
probe_extras <- function(data, job) {
  extras <- Filter(Negate(rlang::quo_is_null), job$extras)
  if (length(extras) == 0) {
    return(NULL)
  }
  # A repeated row shows up sums, ranks and tests for duplicates.
  rows <- c(thin(seq_len(nrow(data)), job$keep), 1)
  values <- Map(function(argument, name) {
    value <- evaluate_argument(argument, name, data)
    if (name == "subset" && !is.logical(value)) {
      refuse_chunks("A `subset` of row numbers or names", "Give a condition on the columns.")
    }
    rep_len(as.double(standard_storage(value)), nrow(data))[rows]
  }, extras, names(extras))
  used <- intersect(unlist(lapply(extras, all.vars)), names(data))
  list(list(columns = lapply(as.list(data)[used], take_rows, rows), values = values))
}

# Refuse weights, a subset or variables that depend on other rows.
check_chunk_rows <- function(seen, job) {
  remedy <- "It depends on other rows. Write it with fixed constants, or compute it in `read`."
  stacked <- function(part) {
    Reduce(function(a, b) Map(stack_values, a, b), lapply(seen$probe, `[[`, part))
  }
  values <- stacked("values")
  for (name in names(values)) {
    again <- as.double(evaluate_argument(job$extras[[name]], name, stacked("columns")))
    if (length(again) == 1) again <- rep(again, length(values[[name]]))
    if (!nearly_equal(again, values[[name]])) {
      refuse_chunks(paste0("`", name, " = ", rlang::as_label(job$extras[[name]]), "`"), remedy)
    }
  }
  blueprint <- job$blueprint
  for (key in names(blueprint$variables)) {
    scope <- frozen_scope(seen$sample$columns[blueprint$needs[[key]]], blueprint$constants)
    together <- suppressWarnings(compute_variable(blueprint$variables[[key]], scope))
    if (!nearly_equal(bare_values(together), bare_values(seen$sample$columns[[key]]))) {
      refuse_chunks(paste0("`", key, "`"), remedy)
    }
  }
}
