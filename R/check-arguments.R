# Refuse unknown arguments, and suggest our way or the name that was meant.
refuse_arguments <- function(given, known) {
  name <- given[[1]]
  known <- setdiff(known, "...")
  if (!nzchar(name)) {
    fail("argument", "There is an unnamed argument too many.", i = "Name it: {.arg {known}}.")
  }
  foreign <- Filter(function(name) length(habit_hints(name, known)) > 0, given)
  if (length(foreign) > 0) {
    hints <- rlang::set_names(habit_hints(foreign, known), "i")
    fail("argument", "Unknown argument{?s} {.arg {foreign}}.", hints)
  }
  meant <- nearest_name(name, known, max(2, nchar(name) / 3))
  fail(
    "argument", "Unknown argument {.arg {name}}.",
    i = if (is.null(meant)) "The arguments are {.arg {known}}." else "Did you mean {.arg {meant}}?"
  )
}

# The known name that a misspelt one is nearest to, or `NULL` if none is near.
nearest_name <- function(name, known, edits) {
  distance <- utils::adist(name, known, ignore.case = TRUE, useBytes = TRUE)
  if (min(distance, Inf) <= edits) known[[which.min(distance)]]
}

# Check that the caller's `...` is empty.
check_dots <- function(..., .allow = NULL) {
  if (...length() == 0) {
    return(invisible())
  }
  given <- setdiff(...names() %||% "", .allow)
  given[is.na(given)] <- ""
  if (length(given) > 0) refuse_arguments(given, names(formals(sys.function(sys.parent()))))
}

# Pick one of a set of strings, allowing abbreviation as `match.arg()` does.
check_choice <- function(value, choices, name = deparse(substitute(value))) {
  if (length(value) > 1 && identical(value, choices[seq_along(value)])) {
    return(choices[[1]])
  }
  found <- if (rlang::is_string(value)) pmatch(value, choices) else NA
  if (is.na(found)) {
    listed <- toString(dQuote(choices, FALSE))
    fail("argument", "{.arg {name}} must be one of {listed}, not {describe(value)}.")
  }
  choices[[found]]
}

# The same for one or more, without repeats.
check_choices <- function(values, choices, name) {
  if (length(values) == 0) values <- list(values)
  unique(vapply(values, check_choice, "", choices, name, USE.NAMES = FALSE))
}

# Check numbers against a rule.
check_numbers <- function(value, name, wanted, valid) {
  numbers <- if (is.object(value) && inherits(value, "difftime")) as.double(value) else value
  if (is_span(value)) numbers <- as_numbers(value)
  if (!is.numeric(numbers) || length(numbers) == 0 || !all(is.finite(numbers), valid(numbers))) {
    fail("argument", "{.arg {name}} must be {wanted}, not {describe(value)}.")
  }
  value
}

# Check positive numbers, or `NULL`.
check_positive <- function(value, name) {
  if (!is.null(value)) check_numbers(value, name, "positive and finite", function(x) x > 0)
}

# Check one positive number.
check_size <- function(value, name) {
  check_numbers(value, name, "one positive number", function(x) length(x) == 1 && x > 0)
}

# Check one whole number, or `NULL`.
check_count <- function(value, name, least = 1) {
  if (!is.null(value)) {
    check_numbers(value, name, paste("one whole number of at least", least), function(x) {
      length(x) == 1 && x >= least && x == round(x)
    })
  }
}

# Check `TRUE` or `FALSE`.
check_flag <- function(value, name = deparse(substitute(value))) {
  if (!is.logical(value) || length(value) != 1 || is.na(value)) {
    fail("argument", "{.arg {name}} must be TRUE or FALSE, not {describe(value)}.")
  }
  value
}

# Check a coverage level.
check_level <- function(level) {
  check_numbers(level, "level", "one number between 0 and 1", function(x) {
    length(x) == 1 && x > 0 && x < 1
  })
}

# Describe a value for a message.
describe <- function(value) {
  if (is.null(value) || (is.atomic(value) && !is.object(value) && length(value) <= 5)) {
    return(deparse1(as.vector(value)))
  }
  paste0("a ", class(value)[[1]], " of length ", length(value))
}

# As `setdiff()`, which takes several times as long, for values that do not repeat.
without <- function(x, others) x[match(x, others, 0L) == 0L]

# The first element of each name.
first_by_name <- function(x) x[match(names(x), names(x)) == seq_along(x)]
