# Reading chunks. A job holds all that a worker needs: `read`, the `blueprint`, the frozen `extras`
# (weights and subset) and `na_action`, and later the `levels` and the `plan`.

# Read the formula against the first chunk that has rows.
chunk_job <- function(formula, parts, chunks, read, extras, na_action, family, sums = list()) {
  keep_first <- function(a, b) a %||% b
  first <- reduce_chunks(chunks, list(read = read), first_rows, keep_first, "opening", is.list)
  check_some_rows(NROW(first))
  model <- read_model(formula, parts, first, extras, na_action, sums = sums)
  blueprint <- model$blueprints$mean
  # The first chunk may lack an outcome, so this is a guess until the survey.
  response <- model$frame$columns[[blueprint$response]]
  outcomes <- if (is_categorical(response)) levels(as.factor(response))
  blueprint <- with_family(blueprint, family, model$frame, c(outcomes, NA, NA)[1:2])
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
  job <- list(read = read, blueprint = blueprint, extras = frozen, na_action = na_action)
  whole <- additive_terms(list(blueprint))
  if (length(whole) > 0) {
    merge <- skipping_empty(function(a, b) Map(merge_input_tallies, a, b))
    tallies <- reduce_chunks(chunks, job, tally_chunk, merge, "surveying")
    check_some_rows(length(tallies))
    sums <- Map(additive_sum, whole, tallies)
    return(chunk_job(formula, parts, chunks, read, extras, na_action, family, sums))
  }
  # A model that is too large on these rows alone need not wait for the rest.
  levels <- frame_levels(blueprint, model$frame)
  if (all(lengths(levels) > 1)) learn_columns(blueprint, model$frame, levels)
  job
}

# The tallies of the inputs of additive terms in one chunk.
tally_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  if (frame$n > 0) lapply(additive_terms(list(job$blueprint)), tally_inputs, frame)
}

# Some rows of a chunk, to read the formula against.
first_rows <- function(data, job) {
  data <- as.data.frame(data)
  take_rows(data, thin(seq_len(nrow(data)), 10000))
}

# The training frame of one chunk, without rows of weight zero.
chunk_frame <- function(data, job) {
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
    sample = frame_rows(frame, thin(seq_len(frame$n), job$keep)),
    whole = if (frame$n <= carrier_rows[[2]]) frame,
    head = frame_rows(frame, seq_len(min(frame$n, series_rows)))
  ))
}

# The survey of two sets of chunks together.
merge_chunk_surveys <- function(a, b) {
  both <- list(dropped = sum(a$dropped, b$dropped), probe = c(a$probe, b$probe))
  if (is.null(a$sample) || is.null(b$sample)) {
    return(replace(as.list(if (is.null(a$sample)) b else a), names(both), both))
  }
  small <- !is.null(a$whole) && !is.null(b$whole) && a$whole$n + b$whole$n <= carrier_rows[[2]]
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
    sample = stack_frames(a$sample, b$sample), whole = if (small) stack_frames(a$whole, b$whole),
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

# The source for rows in chunks, from the fields that new_source() gives and a `sample` of them.
chunk_source <- function(job, chunks, source, sample) {
  source[c("path", "sample", "sweep", "memory")] <-
    list("one-pass", sample, sweep_chunks(job, chunks, sample, source$n), new.env())
  untied <- models_ties(job$blueprint$terms, sample)
  tables <- NULL
  pass <- function(task, merge, what) {
    add <- function(a, b) list(n = a$n + b$n, value = merge(a$value, b$value))
    job <- c(job, list(task = task, what = what))
    found <- reduce_chunks(chunks, job, pass_chunk, skipping_empty(add), "reading")
    if (!isTRUE(found$n == source$n)) {
      fail(
        "chunks", "The chunks had {big(source$n)} rows, and now have {big(found$n %||% 0)}.",
        i = "{.arg read} must give the same rows each time."
      )
    }
    found$value
  }
  summarise <- function(plan) {
    summary <- pass(summarise_chunk, add_summaries, c(plan, tied = is.null(tables) && !untied))
    tables <<- tables %||% summary$ties
    summary
  }
  # The first pass brings the ties. Until then, the sample stands for them.
  ties <- function() {
    found <- tables %||% source$memory$survey$ties
    n <- if (is.null(found)) sample$n else source$n
    if (!untied) summarise_ties(found %||% tabulate_ties(sample, source), n, length(source$scale))
  }
  c(source, one_pass_reducer(summarise, source), list(
    pass = if (sample$n == source$n) sweep_rows(sample) else pass, ties = ties, find_ties = ties,
    bin = function(...) pass(bin_chunk, `+`, list(...)),
    working = function(request, rows) {
      survey <- response_survey(rows)
      survey$totals <- c(source$n, survey$totals[-1] * source$n / rows$n)
      chunk_source(c(job, list(request = request)), chunks, new_source(survey, rows), rows)
    }
  ))
}

# The function that goes through rows in chunks, as `sweep_rows()` does in memory.
sweep_chunks <- function(job, chunks, sample, n) {
  if (sample$n == n) {
    return(sweep_rows(sample))
  }
  function(task, merge, what) {
    job <- c(job, list(task = task, what = what))
    reduce_chunks(chunks, job, sweep_chunk, skipping_empty(merge), "surveying")
  }
}

# A way to merge the results of chunks that passes over those of empty ones.
skipping_empty <- function(merge) {
  function(a, b) if (is.null(a) || is.null(b)) a %||% b else merge(a, b)
}

# The job's `task` on one chunk.
sweep_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  # The task needs the terms alone.
  blueprint <- without_plain_columns(job$blueprint)
  if (frame$n > 0) job$task(merge_rounded(mold(blueprint, frame), blueprint), job$what)
}

# The summary of one chunk under a plan, with its ties if the plan is `tied`.
summarise_chunk <- function(rows, plan) {
  c(summarise_rows(rows, plan), list(ties = if (plan$tied) tabulate_ties(rows, plan)))
}

# The job's `task` on one chunk: under its family, or with the working response of its `request`.
pass_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  if (frame$n == 0) {
    return(NULL)
  }
  rows <- mold(job$blueprint, frame, response = TRUE)
  if (!is.null(job$noise)) rows <- linked_rows(rows, job$noise)
  request <- job[["request"]]
  if (!is.null(request)) {
    rows <- working_rows(rows, request_values(rows, request), request$dispersion, request$shape)
  }
  list(n = as.double(rows$n), value = job$task(rows, job$what))
}

bin_chunk <- function(rows, what) bin_planned(rows, what[[1]], what[[2]], what[[3]])

# Refuse what needs all rows at once.
refuse_chunks <- function(what, remedy = "Fit in memory with basisreg().") {
  fail("chunks", "{what} needs all rows at once, so it cannot be used with chunks.", i = "{remedy}")
}
