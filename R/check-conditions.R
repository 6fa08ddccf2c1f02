#' Signal a classed error that names the user's call
#' @param kind (string) Completes the class `basisreg_error_<kind>`.
#' @param ... (character) The message and its bullets, in cli's inline markup.
#' @param parent (condition or `NULL`) The cause.
#' @param env (environment) Where `{}` expressions are looked up.
#' @noRd
fail <- function(kind, ..., parent = NULL, env = parent.frame()) {
  rlang::abort(
    format_lines(c(...), env),
    class = c(paste0("basisreg_error_", kind), "basisreg_error"),
    call = entry_call(), parent = parent
  )
}

#' Signal a classed warning
#' @param kind (string) Completes the class `basisreg_warning_<kind>`.
#' @param ... (character) The message and its bullets, in cli's inline markup.
#' @param env (environment) Where `{}` expressions are looked up.
#' @noRd
caution <- function(kind, ..., env = parent.frame()) {
  rlang::warn(
    format_lines(c(...), env),
    class = c(paste0("basisreg_warning_", kind), "basisreg_warning")
  )
}

#' Fill in the lines of a message
#' @param lines (character) Templates.
#' @param env (environment) Where `{}` expressions are looked up.
#' @noRd
format_lines <- function(lines, env) {
  lines[] <- vapply(lines, cli::format_inline, "", .envir = env)
  lines
}

#' The outermost call into this package
#' @noRd
entry_call <- function() {
  for (i in seq_len(sys.nframe())) {
    if (identical(environment(sys.function(i)), topenv())) {
      return(sys.call(i))
    }
  }
}

#' Evaluate code that may fail outside this package, and class its errors
#' @param code (any) Evaluated lazily.
#' @param kind (string) Completes the class of the error.
#' @param ... (character) What was being done.
#' @param env (environment) Where `{}` expressions are looked up.
#' @noRd
explain_errors <- function(code, kind, ..., env = parent.frame()) {
  withCallingHandlers(code, error = function(error) explain_error(error, kind, ..., env = env))
}

# Signal a classed error in place of one that is not ours.
explain_error <- function(error, kind, ..., env = parent.frame()) {
  if (!inherits(error, "basisreg_error")) fail(kind, ..., parent = error, env = env)
}

#' Write a count for a message
#' @param n (number) A count.
#' @noRd
big <- function(n) format(n, big.mark = ",", scientific = n >= 1e15, trim = TRUE)
