# Reading chunks. A job holds all that a worker needs: `read`, the `blueprint`, the frozen `extras`
# (weights and subset) and `na_action`, and later the `levels` and the `plan`.

#' Read the formula against the first chunk that has rows
#' @param formula (any) The model.
#' @param chunks (list or vector) The chunks.
#' @param read (function) Reads one.
#' @param extras (list) Quosures for `weights` and `subset`.
#' @param na_action (function, string or `NULL`) As for `lm()`.
#' @param family (list or `NULL`) From `read_family()`.
#' @noRd
chunk_job <- function(formula, chunks, read, extras, na_action, family) {
  keep_first <- function(a, b) a %||% b
  first <- reduce_chunks(chunks, list(read = read), first_rows, keep_first, "opening", is.list)
  check_some_rows(NROW(first))
  model <- read_model(formula, NULL, first, extras, na_action)
  blueprint <- model$blueprints$mean
  # The first chunk may lack an outcome, so this is a guess until the survey.
  response <- model$frame$columns[[blueprint$response]]
  outcomes <- if (is_categorical(response)) levels(as.factor(response))
  blueprint <- with_family(blueprint, family, model$frame, c(outcomes, NA, NA)[1:2])
  outside <- setdiff(raw_names(blueprint, blueprint$keys), names(first))
  if (length(outside) > 0) fail("variable", "Variable {.var {outside}} is not in the chunks.")
  # What a transformation learns must be the same on any rows.
  reweighted <- take_rows(first, c(seq_len(nrow(first)), rep(1, 1 + nrow(first))))
  again <- read_formula(formula, reweighted)$blueprint
  changes <- function(key) !identical(blueprint$variables[[key]]$expr, again$variables[[key]]$expr)
  for (key in c(blueprint$unstable, Filter(changes, names(blueprint$variables)))) {
    refuse_chunks(paste0("`", key, "`"), "Compute it in `read`, with fixed constants.")
  }
  # A model that is too large on these rows alone need not wait for the rest.
  levels <- frame_levels(blueprint, model$frame)
  if (all(lengths(levels) > 1)) learn_columns(blueprint, model$frame, levels)
  extras <- lapply(extras, function(argument) {
    expr <- rlang::quo_squash(argument)
    used <- if (is.language(expr)) free_objects(expr, rlang::quo_get_env(argument))
    constants <- lapply(used[!names(used) %in% names(first)], freeze_value)
    rlang::new_quosure(expr, frozen_scope(list(), constants))
  })
  list(read = read, blueprint = blueprint, extras = extras, na_action = na_action)
}

#' Some rows of a chunk, to read the formula against
#' @param data (data frame) The chunk.
#' @param job (list) Not used.
#' @noRd
first_rows <- function(data, job) {
  data <- as.data.frame(data)
  take_rows(data, thin(seq_len(nrow(data)), 10000))
}

#' The training frame of one chunk, without rows of weight zero
#' @param data (data frame) The chunk.
#' @param job (list) From `chunk_job()`.
#' @noRd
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

#' The first reading of a chunk
#' @inheritParams chunk_frame
#' @return `dropped`; a `probe` of its weights and subset; and if it has rows, `levels`, surveys of
#'   the `response` and of the `terms`, a `sample` of its frame, and the `whole` frame if it is
#'   small.
#' @noRd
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

#' The survey of two sets of chunks together
#' @param a,b (list or `NULL`) From `survey_chunk()`.
#' @noRd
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

#' The rows of two frames together
#' @param a,b (list) Frames of chunks.
#' @noRd
stack_frames <- function(a, b) {
  list(
    n = a$n + b$n, columns = Map(stack_values, a$columns, b$columns),
    row_names = seq_len(a$n + b$n), weights = c(a$weights, b$weights)
  )
}

#' The values of one variable in two sets of rows together
#' @param x,y (vector or matrix) The values.
#' @noRd
stack_values <- function(x, y) {
  if (is.factor(x) != is.factor(y)) {
    return(c(as.character(x), as.character(y)))
  }
  if (is.matrix(x)) rbind(x, y) else c(x, y)
}

#' The levels of two sets of chunks: in the order of either if it has them all, else sorted
#' @param a,b (list) The levels `present`, and an `order` that holds them.
#' @noRd
merge_levels <- function(a, b) {
  order <- union(a$order, b$order)
  if (length(order) > length(a$order)) {
    numbers <- suppressWarnings(as.double(order))
    sorted <- order[order(if (anyNA(numbers[!is.na(order)]) || !a$factor) order else numbers)]
    order <- if (length(order) == length(b$order)) b$order else sorted
  }
  list(present = union(a$present, b$present), order = order, factor = a$factor)
}

#' The source for rows in chunks
#' @inheritParams chunk_frame
#' @param chunks (list or vector) The chunks.
#' @param source (list) From `new_source()`.
#' @param sample (list) Molded rows: some, or all.
#' @noRd
chunk_source <- function(job, chunks, source, sample) {
  source[c("path", "sample", "sweep")] <-
    list("one-pass", sample, sweep_chunks(job, chunks, sample, source$n))
  untied <- isTRUE(job$untied) || models_ties(job$blueprint$terms, sample)
  tables <- totals <- NULL
  summarise <- function(plan) {
    job <- c(job, list(plan = plan, tied = is.null(tables) && !untied, totals = is.null(totals)))
    summary <- reduce_chunks(chunks, job, summarise_chunk, add_summaries, "reading")
    if (!isTRUE(summary$n == source$n)) {
      fail(
        "chunks", "The chunks had {big(source$n)} rows, and now have {big(summary$n %||% 0)}.",
        i = "{.arg read} must give the same rows each time."
      )
    }
    tables <<- tables %||% summary$ties
    totals <<- totals %||% summary$totals
    summary
  }
  reducer <- one_pass_reducer(summarise, source)
  c(source, reducer, list(
    # What a job's own work adds up comes with the first pass.
    totals = function(terms) {
      if (is.null(totals)) reducer$reduce(terms)
      totals
    },
    bin = function(plan, values, probes) {
      job <- c(job, list(plan = plan, values = values, probes = probes))
      reduce_chunks(chunks, job, bin_chunk, add_numbers, "checking")
    },
    # The first summary brings the ties, unless all rows are at hand.
    ties = function() {
      n <- if (is.null(tables)) sample$n else source$n
      if (!untied) {
        summarise_ties(tables %||% tabulate_ties(sample, source), n, length(source$scale))
      }
    }
  ))
}

#' The function that goes through rows in chunks, as `sweep_rows()` does in memory
#' @inheritParams chunk_source
#' @param n (number) The number of all rows.
#' @noRd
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

#' The job's `task` on one chunk
#' @inheritParams chunk_frame
#' @noRd
sweep_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  # The task needs the terms alone.
  blueprint <- replace(job$blueprint, c("plain_keys", "block"), list(NULL))
  if (frame$n > 0) job$task(merge_rounded(mold(blueprint, frame), blueprint), job$what)
}

#' The summary of one chunk under the job's plan, with its ties if the job is `tied`
#' @inheritParams chunk_frame
#' @noRd
summarise_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  if (frame$n > 0) {
    rows <- chunk_rows(frame, job, job$totals)
    ties <- if (job$tied) tabulate_ties(rows, job$plan)
    replace(summarise_rows(rows, job$plan), c("ties", "totals"), list(ties, rows$totals))
  }
}

#' The molded rows of a chunk, after any `work` of the job's
#' @param frame (list) From `chunk_frame()`.
#' @inheritParams chunk_frame
#' @param totals (flag) Is that work to add up its `totals`?
#' @noRd
chunk_rows <- function(frame, job, totals = FALSE) {
  rows <- mold(job$blueprint, frame, response = TRUE)
  if (is.null(job$work)) rows else job$work(rows, job, totals)
}

#' The binned residuals of one chunk, by the job's `plan`, `values` and `probes`
#' @inheritParams chunk_frame
#' @noRd
bin_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  if (frame$n > 0) bin_planned(chunk_rows(frame, job), job$plan, job$values, job$probes)
}

#' Refuse what needs all rows at once
#' @param what (string) The request.
#' @param remedy (string) What to do instead.
#' @noRd
refuse_chunks <- function(what, remedy = "Fit in memory with basisreg().") {
  fail("chunks", "{what} needs all rows at once, so it cannot be used with chunks.", i = "{remedy}")
}
