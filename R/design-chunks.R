# Reading chunks. A job holds all that a worker needs: `read`, the `blueprint`, the frozen `extras`
# (weights and subset) and `na_action`, and later the `levels` and the `plan`.

#' Read the formula against the first chunk that has rows
#' @param formula (any) The model.
#' @param chunks (list or vector) The chunks.
#' @param read (function) Reads one.
#' @param extras (list) Quosures for `weights` and `subset`.
#' @param na_action (function, string or `NULL`) As for `lm()`.
#' @noRd
chunk_job <- function(formula, chunks, read, extras, na_action) {
  keep_first <- function(a, b) a %||% b
  first <- reduce_chunks(chunks, list(read = read), first_rows, keep_first, "opening", is.list)
  check_some_rows(NROW(first))
  blueprint <- read_model(formula, NULL, first, extras, na_action)$blueprints$mean
  outside <- setdiff(raw_names(blueprint, blueprint$keys), names(first))
  if (length(outside) > 0) fail("variable", "Variable {.var {outside}} is not in the chunks.")
  # What a transformation learns must be the same on any rows.
  reweighted <- take_rows(first, c(seq_len(nrow(first)), rep(1, 1 + nrow(first))))
  again <- read_formula(formula, reweighted)$blueprint
  changes <- function(key) !identical(blueprint$variables[[key]]$expr, again$variables[[key]]$expr)
  for (key in c(blueprint$unstable, Filter(changes, names(blueprint$variables)))) {
    refuse_chunks(paste0("`", key, "`"), "Compute it in `read`, with fixed constants.")
  }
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
  if (any(frame$weights == 0)) frame_rows(frame, which(frame$weights > 0)) else frame
}

#' The first reading of a chunk
#' @inheritParams chunk_frame
#' @return `dropped`; and if it has rows, `levels`, surveys of the `response` and of the `terms`,
#'   and a `sample` of its frame.
#' @noRd
survey_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  survey <- list(dropped = length(frame$na_action))
  if (frame$n == 0) {
    return(survey)
  }
  # The plain columns need all levels, and are not needed yet.
  blueprint <- job$blueprint
  present <- frame_levels(blueprint, frame)
  blueprint$plain_keys <- character()
  rows <- mold(learn_columns(blueprint, frame, job$levels %||% present), frame, response = TRUE)
  frame$na_action <- NULL
  c(survey, list(
    levels = Map(function(value, present) {
      list(present = present, order = levels(value) %||% present, factor = is.factor(value))
    }, frame$columns[names(present)], present),
    response = response_survey(rows), terms = lapply(blueprint$terms, survey_inputs, rows),
    sample = frame_rows(frame, thin(seq_len(frame$n), job$keep))
  ))
}

#' The survey of two sets of chunks together
#' @param a,b (list or `NULL`) From `survey_chunk()`.
#' @noRd
merge_chunk_surveys <- function(a, b) {
  dropped <- sum(a$dropped, b$dropped)
  if (is.null(a$sample) || is.null(b$sample)) {
    return(replace(as.list(if (is.null(a$sample)) b else a), "dropped", dropped))
  }
  stack <- function(x, y) {
    if (is.factor(x) != is.factor(y)) {
      return(c(as.character(x), as.character(y)))
    }
    if (is.matrix(x)) rbind(x, y) else c(x, y)
  }
  n <- a$sample$n + b$sample$n
  comparable <- function(x, y) if (ncol(x$extent) == ncol(y$extent)) merge_surveys(x, y) else x
  list(
    dropped = dropped, levels = Map(merge_levels, a$levels, b$levels),
    response = list(
      totals = a$response$totals + b$response$totals,
      extent = merge_extents(a$response$extent, b$response$extent)
    ),
    terms = Map(comparable, a$terms, b$terms),
    sample = list(
      n = n, columns = Map(stack, a$sample$columns, b$sample$columns), row_names = seq_len(n),
      weights = c(a$sample$weights, b$sample$weights)
    )
  )
}

#' The levels of two sets of chunks: in the order of either if it has them all, else sorted
#' @param a,b (list) The levels `present`, and an `order` that holds them.
#' @noRd
merge_levels <- function(a, b) {
  order <- union(a$order, b$order)
  if (length(order) > length(a$order)) {
    numbers <- suppressWarnings(as.double(order))
    sorted <- order[order(if (anyNA(numbers) || !a$factor) order else numbers)]
    order <- if (length(order) == length(b$order)) b$order else sorted
  }
  list(present = union(a$present, b$present), order = order, factor = a$factor)
}

#' The summary of one chunk under the job's plan
#' @inheritParams chunk_frame
#' @noRd
summarise_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  if (frame$n > 0) summarise_rows(mold(job$blueprint, frame, response = TRUE), job$plan)
}

#' Refuse what needs all rows at once
#' @param what (string) The request.
#' @param remedy (string) What to do instead.
#' @noRd
refuse_chunks <- function(what, remedy = "Fit in memory with basisreg().") {
  fail("chunks", "{what} needs all rows at once, so it cannot be used with chunks.", i = "{remedy}")
}
