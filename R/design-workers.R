# Running a task on each chunk, in this process or under the user's `future` plan.

#' Apply a task to each chunk under the `future` plan, and merge the results in order
#' @param chunks (list or vector) The chunks.
#' @param job (list) What the task needs.
#' @param task (function) Takes a chunk's data and the job.
#' @param merge (function) Takes two results, either of which may be `NULL`.
#' @param doing (string) For the progress bar.
#' @param until (function) Takes the result so far, and says whether to stop.
#' @noRd
reduce_chunks <- function(chunks, job, task, merge, doing, until = function(total) FALSE) {
  workers <- worker_count()
  remote <- workers > 0
  # A worker has no workspace, so it gets a copy of what `read` uses.
  if (remote) job$read <- freeze_value(job$read)
  pending <- list()
  total <- NULL
  on.exit(lapply(pending, function(started) try(future::value(started), silent = TRUE)))
  for (i in seq_along(chunks)) {
    while (length(pending) < min(workers, length(chunks) - i + 1)) {
      pending <- c(pending, list(start_future(chunks[[i + length(pending)]], job, task)))
    }
    tick(paste(doing, "chunk", i, "of", length(chunks)))
    result <- tryCatch(
      if (remote) future::value(pending[[1]]) else run_chunk(chunks[[i]], job, task),
      error = identity
    )
    pending <- pending[-1]
    if (inherits(result, "error")) {
      fail("chunk", "Chunk {i}{chunk_name(chunks, i)} failed.", parent = result)
    }
    total <- merge(total, result)
    if (until(total)) break
  }
  total
}

#' The number of workers in the `future` plan; 0 if chunks are read in this process
#' @noRd
worker_count <- function() {
  planned <- isNamespaceLoaded("future") && !inherits(future::plan(), "sequential")
  if (planned) min(future::nbrOfWorkers(), 256) else 0
}

#' Start one chunk on a worker, which uses one thread
#' @inheritParams run_chunk
#' @noRd
start_future <- function(chunk, job, task) {
  future::future(
    quote(rlang::with_options(run(chunk, job, task), basisreg.threads = 1)),
    substitute = FALSE, envir = baseenv(), seed = NULL,
    globals = list(run = run_chunk, chunk = chunk, job = job, task = task)
  )
}

#' Read one chunk and apply a task
#' @param chunk (any) An element of `chunks`.
#' @param job (list) What the task needs.
#' @param task (function) Takes the chunk's data and the job.
#' @noRd
run_chunk <- function(chunk, job, task) {
  data <- job$read(chunk)
  if (!is.null(data) && !is.data.frame(data)) {
    fail("data", "{.arg read} must return a data frame, not {describe(data)}.")
  }
  if (NROW(data) > 0) task(data, job)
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
