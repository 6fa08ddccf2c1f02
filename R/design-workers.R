# Running a task on each chunk, in this process or under the user's `future` plan.

# Apply a task to each chunk under the `future` plan, and merge the results in order.
reduce_chunks <- function(chunks, job, task, merge, doing, until = function(total) FALSE) {
  workers <- worker_count()
  remote <- workers > 0
  needs <- if (remote) worker_needs(job$read)
  pending <- list()
  total <- NULL
  on.exit(lapply(pending, function(started) try(future::value(started), silent = TRUE)))
  for (i in seq_along(chunks)) {
    while (length(pending) < min(workers, length(chunks) - i + 1)) {
      pending <- c(pending, list(start_future(chunks[[i + length(pending)]], job, task, needs)))
    }
    tick(paste(doing, "chunk", i, "of", length(chunks)))
    result <- tryCatch(
      if (remote) future::value(pending[[1]]) else run_chunk(chunks[[i]], job, task, i),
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

# The number of workers in the `future` plan; 0 if chunks are read in this process.
worker_count <- function() {
  planned <- isNamespaceLoaded("future") && !inherits(future::plan(), "sequential")
  if (planned) min(future::nbrOfWorkers(), 256) else 0
}

# The `globals`, `packages` and `namespaces` that a worker lacks to read as this process does.
worker_needs <- function(read) {
  found <- future::getGlobalsAndPackages(
    quote(.read), list2env(list(.read = read), NULL, baseenv())
  )
  has_methods <- function(name) NROW(getNamespaceInfo(name, "S3methods")) > 0
  c(found, list(namespaces = Filter(has_methods, setdiff(loadedNamespaces(), "base"))))
}

# Start one chunk on a worker.
start_future <- function(chunk, job, task, needs) {
  job$read <- NULL
  work <- list(run = run_remotely, arguments = list(chunk, job, task, needs$namespaces))
  future::future(
    quote(.work$run(.read, .work$arguments)),
    substitute = FALSE, envir = baseenv(), seed = NULL, packages = needs$packages,
    globals = c(needs$globals, list(.work = work))
  )
}

# Run one chunk on a worker, which uses one thread.
run_remotely <- function(read, arguments) {
  suppressMessages(lapply(arguments[[4]], requireNamespace, quietly = TRUE))
  rlang::local_options(basisreg.threads = 1)
  run_chunk(arguments[[1]], c(arguments[[2]], list(read = read)), arguments[[3]])
}

# Read one chunk, which has some `place` among them, and apply a task.
run_chunk <- function(chunk, job, task, place = 0) {
  data <- take_spare(job, place) %||% job$read(chunk)
  if (is.object(data) || is.matrix(data)) data <- check_data(data, "read")
  if (!is.null(data) && !is.data.frame(data)) {
    fail("data", "{.arg read} must return a data frame, not {describe(data)}.")
  }
  if (NROW(data) > 0) task(data, job)
}

# What to call a chunk besides its number.
chunk_name <- function(chunks, i) {
  name <- c(names(chunks)[i], if (rlang::is_scalar_atomic(chunks[[i]])) as.character(chunks[[i]]))
  name <- name[nzchar(name) & name != i]
  if (length(name) > 0) paste0(" (", name[[1]], ")") else ""
}
