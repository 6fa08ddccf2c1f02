# Readings of the chunks, each of which serves as many tasks as were foreseen. A reader has
#   pass(task, merge, what, key)     the merged results of `task(rows, what)` on all chunks
#   expect(task, merge, what, key)   which has the next reading do that task too
# A result serves any request of the same task and `key`, until a reading that did not expect it.

# The reader of some chunks that have `n` rows in all.
chunk_reader <- function(job, chunks, n) {
  waiting <- done <- list()
  find <- function(among, key) Find(function(one) identical(one$key, key), among)
  expect <- function(task, merge, what, key = what) {
    asked <- list(task = task, merge = merge, what = what, key = list(task, key))
    if (is.null(find(waiting, asked$key))) {
      waiting <<- c(waiting, list(find(done, asked$key) %||% asked))
    }
  }
  pass <- function(task, merge, what, key = what) {
    if (is.null(find(done, list(task, key)))) {
      expect(task, merge, what, key)
      open <- !vapply(waiting, rlang::has_name, NA, "value")
      done <<- c(waiting[!open], Map(c, waiting[open], read_chunks(job, chunks, n, waiting[open])))
      waiting <<- list()
    }
    find(done, list(task, key))$value
  }
  list(pass = pass, expect = expect)
}

# The reader of rows that are all in memory.
held_reader <- function(rows) list(pass = sweep_rows(rows), expect = function(...) NULL)

# A reader whose tasks see the working response of a `request` of the engine.
working_reader <- function(reader, request) {
  lapply(reader, function(ask) {
    function(task, merge, what, key = what) {
      job <- list(task = task, what = what, request = request)
      ask(on_working_rows, merge, job, list(task, key, request))
    }
  })
}

on_working_rows <- function(rows, job) {
  request <- job$request
  at <- request_values(rows, request)
  job$task(working_rows(rows, at, request$dispersion, request$shape), job$what)
}

# One reading. It gives the `value` of each task that is `asked`.
read_chunks <- function(job, chunks, n, asked) {
  job$tasks <- lapply(asked, `[`, c("task", "what"))
  merges <- c(`+`, lapply(asked, `[[`, "merge"))
  add <- skipping_empty(function(a, b) Map(function(merge, a, b) merge(a, b), merges, a, b))
  found <- reduce_chunks(chunks, job, pass_chunk, add, "reading")
  if (!isTRUE(found[[1]] == n)) {
    fail(
      "chunks", "The chunks had {big(n)} rows, and now have {big(found[[1]] %||% 0)}.",
      i = "{.arg read} must give the same rows each time."
    )
  }
  lapply(found[-1], function(value) list(value = value))
}

# The number of rows in one chunk, and then the results of the job's `tasks` on them.
pass_chunk <- function(data, job) {
  frame <- chunk_frame(data, job)
  if (frame$n == 0) {
    return(NULL)
  }
  rows <- mold(job$blueprint, frame, response = TRUE)
  if (!is.null(job$noise)) rows <- linked_rows(rows, job$noise)
  c(as.double(rows$n), lapply(job$tasks, function(one) one$task(rows, one$what)))
}

# A way to merge the results of chunks that passes over those of empty ones.
skipping_empty <- function(merge) {
  function(a, b) if (is.null(a) || is.null(b)) a %||% b else merge(a, b)
}

# The source for rows in chunks, from the fields that new_source() gives and a `sample` of them.
chunk_source <- function(source, sample, reader, untied) {
  if (sample$n == source$n) reader <- held_reader(sample)
  source[c("path", "sample", "memory")] <- list("one-pass", sample, new.env())
  tables <- NULL
  summarise <- function(plan) {
    plan$tied <- is.null(tables) && !untied
    summary <- reader$pass(summarise_chunk, add_summaries, plan)
    tables <<- tables %||% summary$ties
    summary
  }
  # The first pass brings the ties. Until then, the sample stands for them.
  ties <- function() {
    found <- tables %||% source$memory$survey$ties
    n <- if (is.null(found)) sample$n else source$n
    if (!untied) summarise_ties(found %||% tabulate_ties(sample, source), n, length(source$scale))
  }
  c(source, one_pass_reducer(summarise, source), reader, list(
    ties = ties, find_ties = ties, bin = function(...) reader$pass(bin_chunk, `+`, list(...)),
    working = function(request, rows) {
      survey <- response_survey(rows)
      survey$totals <- c(source$n, survey$totals[-1] * source$n / rows$n)
      chunk_source(new_source(survey, rows), rows, working_reader(reader, request), untied)
    }
  ))
}

# Has a source more rows than it holds?
is_streamed <- function(source) is.null(source$rows) && source$sample$n < source$n

# The summary of one chunk under a plan, with its ties if the plan is `tied`.
summarise_chunk <- function(rows, plan) {
  c(summarise_rows(rows, plan), list(ties = if (plan$tied) tabulate_ties(rows, plan)))
}

bin_chunk <- function(rows, what) bin_planned(rows, what[[1]], what[[2]], what[[3]])
