# The state of this R process. No fit refers to it.
process <- new.env(parent = baseenv())

# The threads that the core may use. A forked child has lost OpenMP's, and would wait for ever.
thread_count <- function() {
  threads <- getOption("basisreg.threads")
  threads <- check_count(threads, "options(basisreg.threads)") %||% default_threads()
  if (Sys.getpid() == process$pid) as.integer(min(threads, 256)) else 1L
}

# Two, or one if `OMP_NUM_THREADS` says so. That may list a number for each depth of nesting.
default_threads <- function() {
  allowed <- strsplit(Sys.getenv("OMP_NUM_THREADS"), ",", fixed = TRUE)[[1]][1]
  if (identical(gsub(" ", "", allowed, fixed = TRUE), "1")) 1 else 2
}

# Run code with a progress bar, shown at the console once it has taken two seconds.
with_progress <- function(code) {
  if (!is.null(process$started) || !rlang::is_interactive()) {
    return(code)
  }
  process$started <- proc.time()[["elapsed"]]
  on.exit({
    bar <- process$bar
    process$started <- process$bar <- NULL
    if (!is.null(bar)) cli::cli_progress_done(id = bar)
  })
  code
}

# Report progress.
tick <- function(status) {
  if (is.null(process$started)) {
    return(invisible())
  }
  now <- proc.time()[["elapsed"]]
  if (now - process$started < getOption("cli.progress_show_after", 2)) {
    return(invisible())
  }
  if (is.null(process$bar)) {
    format <- "{cli::pb_spin} Fitting: {cli::pb_status}"
    process$bar <- cli::cli_progress_bar(format = format, .auto_close = FALSE, .envir = process)
  } else if (now - process$shown < 0.1) {
    return(invisible())
  }
  process$shown <- now
  status <- paste0(status, " (", round(now - process$started), " s)")
  cli::cli_progress_update(id = process$bar, status = status, force = TRUE, .envir = process)
}
