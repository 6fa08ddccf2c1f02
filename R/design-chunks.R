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
  first <- reduce_chunks(chunks, list(read = read), first_rows, function(a, b) a %||% b, "opening", until = Negate(is.null))
  check_some_rows(NROW(first))
  blueprint <- read_model(formula, NULL, first, extras, na_action)$blueprints$mean
  outside <- setdiff(raw_names(blueprint, blueprint$keys), names(first))
  if (length(outside) > 0) fail("variable", "Variable {.var {outside}} is not in the chunks.")
  # What a transformation learns must be the same on any rows.
  again <- read_formula(formula, take_rows(first, c(seq_len(nrow(first)), rep(1, 1 + nrow(first)))))$blueprint
  same <- vapply(names(blueprint$variables), function(key) identical(blueprint$variables[[key]]$expr, again$variables[[key]]$expr), NA)
  learns <- c(blueprint$unstable, names(same)[!same])
  if (length(learns) > 0) refuse_chunks(paste0("`", learns[[1]], "`"), "Compute it in `read`, with fixed constants.")
  extras <- lapply(extras, function(argument) {
    expr <- rlang::quo_squash(argument)
    used <- if (is.language(expr)) free_objects(expr, rlang::quo_get_env(argument))
    rlang::new_quosure(expr, frozen_scope(list(), lapply(used[!names(used) %in% names(first)], freeze_value) %||% list()))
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

#' Apply a task to each chunk under the `future` plan, and merge the results in order
#' @param chunks (list or vector) The chunks.
#' @param job (list) What the task needs.
#' @param task (function) Takes a chunk's data and the job.
#' @param merge (function) Takes two results, either of which may be `NULL`.
#' @param doing (string) For the progress bar.
#' @param until (function) Takes the result so far, and says whether to stop.
#' @noRd
reduce_chunks <- function(chunks, job, task, merge, doing, until = function(total) FALSE) {
  workers <- if (isNamespaceLoaded("future")) min(future::nbrOfWorkers(), 256) else 1
  remote <- isNamespaceLoaded("future") && !inherits(future::plan(), "sequential")
  if (remote) {
    # A worker has no workspace, so it gets a copy of what `read` uses.
    job$read <- freeze_value(job$read)
  }
  pending <- list()
  total <- NULL
  on.exit(for (left in pending) if (remote) try(future::value(left), silent = TRUE))
  for (i in seq_along(chunks)) {
    while (length(pending) < workers && i + length(pending) <= length(chunks)) {
      arguments <- list(chunks[[i + length(pending)]], job, task, remote)
      pending[[length(pending) + 1]] <- if (remote) start_future(arguments) else arguments
    }
    tick(paste(doing, "chunk", i, "of", length(chunks)))
    started <- pending[[1]]
    pending <- pending[-1]
    result <- if (remote) tryCatch(future::value(started), error = identity) else do.call(run_chunk, started, quote = TRUE)
    if (inherits(result, "error")) {
      fail("chunk", "Chunk {i}{chunk_name(chunks, i)} failed.", parent = result)
    }
    total <- merge(total, result)
    if (until(total)) break
  }
  total
}

#' Start one chunk on a worker
#' @param arguments (list) For `run_chunk()`.
#' @noRd
start_future <- function(arguments) {
  future::future(
    quote(do.call(run, arguments, quote = TRUE)),
    substitute = FALSE, envir = baseenv(), globals = list(run = run_chunk, arguments = arguments), seed = NULL
  )
}

#' Read one chunk and apply a task, returning any error
#' @param chunk (any) An element of `chunks`.
#' @param job (list) What the task needs.
#' @param task (function) Takes the chunk's data and the job.
#' @param remote (flag) Is this one of several workers, which then use one thread each?
#' @noRd
run_chunk <- function(chunk, job, task, remote) {
  if (remote) rlang::local_options(basisreg.threads = 1)
  tryCatch(error = identity, {
    data <- job$read(chunk)
    if (!is.null(data) && !is.data.frame(data)) {
      fail("data", "{.arg read} must return a data frame, not {describe(data)}.")
    }
    if (NROW(data) > 0) task(data, job)
  })
}

#' What to call a chunk besides its number
#' @param chunks (list or vector) The chunks.
#' @param i (number) Which.
#' @noRd
chunk_name <- function(chunks, i) {
  name <- c(names(chunks)[i], if (rlang::is_scalar_atomic(chunks[[i]])) as.character(chunks[[i]]))
  name <- name[nzchar(name) & name != i]
  if (length(name) > 0) paste0(" (", name[[1]], ")") else ""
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
#' @return `dropped`; and if it has rows, `levels`, surveys of the `response` and of the `terms`, and
#'   a `sample` of its frame.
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
  stack <- function(x, y) if (is.matrix(x)) rbind(x, y) else if (is.factor(x) && is.factor(y) || !is_categorical(x)) c(x, y) else c(as.character(x), as.character(y))
  n <- a$sample$n + b$sample$n
  comparable <- function(x, y) if (identical(dim(x$extent), dim(y$extent))) merge_surveys(x, y) else x
  list(
    dropped = dropped, levels = Map(merge_levels, a$levels, b$levels),
    response = list(totals = a$response$totals + b$response$totals, extent = merge_extents(a$response$extent, b$response$extent)),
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
