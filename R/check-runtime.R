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

# Give the calling function a progress bar, shown at the console once it has taken two seconds. The
# outermost caller's label stands.
local_progress <- function(label, frame = parent.frame()) {
  if (is.null(process$started) && rlang::is_interactive()) {
    do.call(on.exit, list(quote(end_progress()), add = TRUE), envir = frame)
    process$label <- label
    process$started <- proc.time()[["elapsed"]]
  }
}

end_progress <- function() {
  bar <- process$bar
  process$started <- process$bar <- process$status <- process$teller <- NULL
  if (!is.null(bar)) cli::cli_progress_done(id = bar)
}

# Move any bar, as the core does whenever it looks for an interrupt. A `status` is shown until the
# function that gave it returns.
tick <- function(status) {
  # A forked worker inherits the bar, which is its parent's to draw.
  if (is.null(process$started) || Sys.getpid() != process$pid) {
    return(invisible())
  }
  waited <- proc.time()[["elapsed"]] - process$started
  if (waited < getOption("cli.progress_show_after", 2)) {
    return(invisible())
  }
  if (!missing(status)) {
    process$status <- status
    # To hold the frame itself would hold its memory.
    process$teller <- rlang::obj_address(parent.frame())
  }
  if (is.null(process$bar) || waited - process$shown >= 0.1) draw_progress(waited)
}

draw_progress <- function(waited) {
  process$bar <- process$bar %||% cli::cli_progress_bar(
    format = "{cli::pb_spin} {cli::pb_status}", .auto_close = FALSE, .envir = process
  )
  process$shown <- waited
  current <- any(vapply(sys.frames(), rlang::obj_address, "") == process$teller)
  words <- paste(c(process$label, if (current) process$status), collapse = ": ")
  status <- paste0(words, " (", round(waited), " s)")
  cli::cli_progress_update(id = process$bar, status = status, force = TRUE, .envir = process)
}
