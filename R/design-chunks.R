# Reading chunks. A job holds all that a worker needs: `read`, the `blueprint`, the frozen `extras`
# (weights and subset) and `na_action`, and later the `levels` and the `tasks`. It also has the
# `types` of the columns in the chunk that was `opened`.

# Read the formula against the rows that were `opened`.
chunk_job <- function(formula, parts, chunks, opened, extras, na_action, family, sums = list()) {
  first <- opened$rows
  model <- read_model(formula, parts, first, extras, na_action, sums = sums)
  blueprint <- model$blueprints$mean
  # The first chunk may lack an outcome, so this is a guess until the survey.
  response <- model$frame$columns[[blueprint$response]]
  outcomes <- c(if (is_categorical(response)) levels(as.factor(response)), NA, NA)[1:2]
  classes <- if (has_classes(family) && is.null(dim(response))) present_levels(response)
  if (length(classes) > 2) outcomes <- classes
  blueprint <- with_family(blueprint, family, model$frame, outcomes)
  if (is_cox(blueprint$family)) refuse_chunks("Cox regression")
  if (has_several(blueprint)) refuse_chunks("A family with several responses")
  outside <- setdiff(raw_names(blueprint, blueprint$keys), names(first))
  if (length(outside) > 0) fail("variable", "Variable {.var {outside}} is not in the chunks.")
  # What a transformation learns must be the same on any rows.
  reweighted <- take_rows(first, c(seq_len(nrow(first)), rep(1, 1 + nrow(first))))
  again <- read_formulas(formula, parts, NULL, reweighted, reserved_names(extras), sums)$blueprints
  again <- with_zero(again$mean, again$zero)
  changes <- function(key) !identical(blueprint$variables[[key]]$expr, again$variables[[key]]$expr)
  for (key in c(blueprint$unstable, Filter(changes, names(blueprint$variables)))) {
    refuse_chunks(paste0("`", key, "`"), "Compute it in `read`, with fixed constants.")
  }
  frozen <- lapply(extras, function(argument) {
    expr <- rlang::quo_squash(argument)
    used <- if (is.language(expr)) free_objects(expr, rlang::quo_get_env(argument))
    constants <- lapply(used[!names(used) %in% names(first)], freeze_value)
    rlang::new_quosure(expr, frozen_scope(list(), constants))
  })
  job <- list(blueprint = blueprint, extras = frozen, na_action = na_action)
  job[c("read", "opened", "spare")] <- opened[c("read", "name", "spare")]
  used <- c(raw_names(blueprint, blueprint$keys), unlist(lapply(extras, all.vars)))
  job$types <- vapply(first[intersect(used, names(first))], column_type, "")
  whole <- additive_terms(list(blueprint))
  if (length(whole) > 0) {
    merge <- skipping_empty(function(a, b) Map(merge_input_tallies, a, b))
    tallies <- reduce_chunks(chunks, job, tally_chunk, merge, "surveying")
    check_some_rows(length(tallies))
    sums <- Map(additive_sum, whole, tallies)
    return(chunk_job(formula, parts, chunks, opened, extras, na_action, family, sums))
  }
  # A model that is too large on these rows alone need not wait for the rest.
  levels <- frame_levels(blueprint, model$frame)
  if (all(model$frame$n > 0, lengths(levels) > 1)) learn_columns(blueprint, model$frame, levels)
  job
}

# The tallies of the inputs of additive terms in one chunk.
tally_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  if (frame$n > 0) lapply(additive_terms(list(job$blueprint)), tally_inputs, frame)
}

# The training frame of one chunk, without rows of weight zero.
chunk_frame <- function(data, job) {
  check_chunk_types(data, job)
  blueprint <- job$blueprint
  # Each chunk keeps its own order of levels, from which the survey builds the whole.
  blueprint$prototypes <- lapply(blueprint$prototypes, replace, "levels", list(NULL))
  columns <- new_frame(blueprint, data, response = TRUE, name = "the chunk")$columns
  extras <- Map(evaluate_argument, job$extras, names(job$extras), list(data))
  frame <- training_frame(columns, blueprint$keys, NULL, extras, job$na_action)
  frame <- with_trials(frame, blueprint)
  if (any(frame$weights == 0)) frame_rows(frame, which(frame$weights > 0)) else frame
}

# The first reading of a chunk: what it dropped, its levels, surveys of it and some of its rows.
survey_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  survey <- list(dropped = length(frame$na_action), probe = probe_extras(data, job))
  if (frame$n == 0) {
    return(survey)
  }
  # The plain columns need all levels, and are not needed yet.
  blueprint <- job$blueprint
  present <- frame_levels(blueprint, frame)
  blueprint$plain_keys <- character()
  blueprint <- learn_columns(blueprint, frame, job$levels %||% present)
  if (!is.null(blueprint$family$levels)) {
    present[[blueprint$response]] <- present_levels(frame$columns[[blueprint$response]])
  }
  rows <- mold(blueprint, frame, response = TRUE)
  if (!is.null(blueprint$family)) {
    survey$outcome <- survey_outcome(rows, blueprint)
    rows$y <- rows$observed
  }
  frame$na_action <- NULL
  c(survey, list(
    levels = Map(function(value, present) {
      list(present = present, order = levels(value) %||% present, factor = is.factor(value))
    }, frame$columns[names(present)], present),
    response = response_survey(rows), terms = lapply(blueprint$terms, survey_inputs, rows),
    sample = sample_chunk(frame),
    head = frame_rows(frame, seq_len(min(frame$n, series_rows)))
  ))
}

# The survey of two sets of chunks together.
merge_chunk_surveys <- function(a, b) {
  both <- list(dropped = sum(a$dropped, b$dropped), probe = c(a$probe, b$probe))
  if (is.null(a$sample) || is.null(b$sample)) {
    return(replace(as.list(if (is.null(a$sample)) b else a), names(both), both))
  }
  comparable <- function(x, y) if (ncol(x$extent) == ncol(y$extent)) merge_surveys(x, y) else x
  c(both, list(
    levels = Map(merge_levels, a$levels, b$levels),
    response = list(
      totals = a$response$totals + b$response$totals,
      extent = merge_extents(a$response$extent, b$response$extent)
    ),
    outcome = list(
      sums = a$outcome$sums + b$outcome$sums, doubt = a$outcome$doubt %||% b$outcome$doubt
    ),
    terms = Map(comparable, a$terms, b$terms),
    sample = merge_samples(a$sample, b$sample),
    head = if (a$head$n < series_rows) stack_frames(a$head, b$head) else a$head
  ))
}

# The rows of two frames together.
stack_frames <- function(a, b) {
  list(
    n = a$n + b$n, columns = Map(stack_values, a$columns, b$columns),
    row_names = seq_len(a$n + b$n), weights = c(a$weights, b$weights)
  )
}

# The values of one variable in two sets of rows together.
stack_values <- function(x, y) {
  if (is.factor(x) != is.factor(y)) {
    return(c(as.character(x), as.character(y)))
  }
  if (is_table(x)) rbind(x, y) else c(x, y)
}

# The levels of two sets of chunks: in the order of either if it has them all, else sorted.
merge_levels <- function(a, b) {
  order <- union(a$order, b$order)
  if (length(order) > length(a$order)) {
    numbers <- suppressWarnings(as.double(order))
    sorted <- order[order(if (anyNA(numbers[!is.na(order)]) || !a$factor) order else numbers)]
    order <- if (length(order) == length(b$order)) b$order else sorted
  }
  list(present = union(a$present, b$present), order = order, factor = a$factor)
}

# Refuse what needs all rows at once.
refuse_chunks <- function(what, remedy = "Fit in memory with basisreg().") {
  fail("chunks", "{what} needs all rows at once, so it cannot be used with chunks.", i = "{remedy}")
}
