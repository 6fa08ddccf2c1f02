# Signal a classed error that names the user's call.
fail <- function(kind, ..., parent = NULL, env = parent.frame()) {
  rlang::abort(
    format_lines(c(...), env),
    class = c(paste0("basisreg_error_", kind), "basisreg_error"),
    call = entry_call(), parent = parent
  )
}

# Signal a classed warning.
caution <- function(kind, ..., env = parent.frame()) {
  rlang::warn(
    format_lines(c(...), env),
    class = c(paste0("basisreg_warning_", kind), "basisreg_warning")
  )
}

# Fill in the lines of a message.
format_lines <- function(lines, env) {
  lines[] <- vapply(lines, cli::format_inline, "", .envir = env)
  lines
}

# The outermost call into this package.
entry_call <- function() {
  for (i in seq_len(sys.nframe())) {
    if (identical(environment(sys.function(i)), topenv())) {
      return(sys.call(i))
    }
  }
}

# Evaluate code that may fail outside this package, and class its errors.
explain_errors <- function(code, kind, ..., env = parent.frame()) {
  withCallingHandlers(code, error = function(error) explain_error(error, kind, ..., env = env))
}

# Signal a classed error in place of one that is not ours.
explain_error <- function(error, kind, ..., env = parent.frame()) {
  if (!inherits(error, "basisreg_error")) fail(kind, ..., parent = error, env = env)
}

# Write a count for a message.
big <- function(n) format(n, big.mark = ",", scientific = n >= 1e15, trim = TRUE)
