#' The numbers in a variable, as doubles with no class
#' @param value (vector or matrix) Numbers, logicals, dates, times or durations.
#' @param name (string) The variable's name.
#' @noRd
as_numbers <- function(value, name) {
  if (is.double(value) && !is.object(value)) {
    return(value)
  }
  if (is.data.frame(value)) value <- as.matrix(value)
  if (is_categorical(value)) {
    refuse_text(value, name)
  }
  if (!typeof(value) %in% c("double", "integer", "logical")) {
    fail("type", "{.var {name}} must hold numbers, not values of type {typeof(value)}.")
  }
  numbers <- as.double(unclass(value))
  if (is.matrix(value)) array(numbers, dim(value), dimnames(value)) else numbers
}

#' Is a variable a factor or text?
#' @param value (any) A variable.
#' @noRd
is_categorical <- function(value) {
  is.character(value) || (is.object(value) && inherits(value, "factor"))
}

#' Refuse text where numbers are needed
#' @param value (factor or character) The variable.
#' @param name (string) Its name.
#' @noRd
refuse_text <- function(value, name) {
  text <- as.character(value[!is.na(value)])
  odd <- c(text[is.na(suppressWarnings(as.double(text)))], text)[1]
  hint <- if (grepl("[0-9],[0-9]", odd)) {
    "If the comma is a decimal mark, read the file with {.code read.csv2()} or {.code dec = \",\"}."
  } else if (grepl("^[0-9]+([-/.])[0-9A-Za-z]+\\1[0-9]+", odd)) {
    "If it is a date or a time, convert it with {.fn as.Date} or {.fn as.POSIXct}."
  } else {
    "Convert it to numbers. Categories go in {.arg by}, or in the formula as a factor."
  }
  fail("type", "{.var {name}} must hold numbers, but holds text such as {.val {odd}}.", i = hint)
}

#' Refuse text that is really numbers, where categories would be allowed
#' @param value (any) A variable.
#' @param name (string) Its name.
#' @noRd
check_categories <- function(value, name) {
  if (!is_categorical(value)) {
    return(invisible())
  }
  # A factor made from numbers has points in its levels, but never commas.
  text <- if (is.factor(value)) levels(value) else unique(value)
  mark <- if (is.factor(value)) "," else "[.,]"
  if (is.factor(value) && !any(grepl(",", text, fixed = TRUE, useBytes = TRUE))) {
    return(invisible())
  }
  fractions <- grepl(paste0("^\\s*[-+]?[0-9]*", mark, "[0-9]+([eE][-+]?[0-9]+)?\\s*$"), text)
  whole <- !is.factor(value) & length(text) > 20 & grepl("^\\s*-?[1-9][0-9]*\\s*$", text)
  if (sum(fractions | whole) > length(text) / 2) refuse_text(text, name)
}

#' Refuse values that are not finite
#' @param value (double vector or matrix) The numbers.
#' @param names (character) One name for all columns, or one each.
#' @noRd
check_finite <- function(value, names) {
  bad <- cpp_first_not_finite(value)
  if (bad > 0) {
    name <- names[[min(ceiling(bad / NROW(value)), length(names))]]
    fail(
      "value", "{.var {name}} holds {value[[bad]]}.",
      i = "Only finite values can be used. Correct those rows, or drop them."
    )
  }
  value
}

#' Replace storage that arithmetic on bare numbers would misread
#' @param value (any) A variable as the user has it.
#' @noRd
standard_storage <- function(value) {
  if (!is.object(value)) {
    value
  } else if (inherits(value, "integer64")) {
    bit64::as.double.integer64(value)
  } else if (inherits(value, "POSIXlt")) {
    as.POSIXct(value)
  } else {
    value
  }
}

#' What must match between a variable in training and in new data
#' @param value (any) A variable.
#' @noRd
prototype <- function(value) {
  classed <- is.object(value)
  kind <- if (is_categorical(value)) {
    "a factor or text"
  } else if (classed && inherits(value, c("Date", "POSIXct", "difftime"))) {
    paste("a", intersect(class(value), c("Date", "POSIXct", "difftime")))
  } else if (is.list(value)) {
    "a list"
  } else {
    "numeric"
  }
  shape <- dim(value)
  list(
    kind = kind, units = attr(value, "units"), zone = attr(value, "tzone"),
    columns = if (length(shape) > 1) shape[[2]] else 1L,
    column_names = if (length(shape) > 1) colnames(value), logical = is.logical(value),
    levels = if (classed) levels(value) else attr(value, "levels"),
    ordered = classed && is.ordered(value)
  )
}

#' Bring a variable into the form that it had in training, or refuse it
#' @param value (any) The new values.
#' @param proto (list) From `prototype()`.
#' @param name (string) The variable's name.
#' @noRd
conform <- function(value, proto, name) {
  value <- standard_storage(value)
  if (is.logical(value) && all(is.na(value), proto$columns == 1)) {
    return(if (proto$logical) value else restore_type(as.double(value), proto))
  }
  found <- prototype(value)
  check_same_form(found, proto, name)
  if (inherits(value, "difftime")) units(value) <- proto$units
  if (inherits(value, "POSIXct")) attr(value, "tzone") <- proto$zone
  if (!is.null(proto$levels)) {
    # The codes of a factor can enter an expression, so levels keep their training order.
    value <- factor(value, union(proto$levels, levels(as.factor(value))), ordered = proto$ordered)
  }
  names <- proto$column_names
  if (!identical(names, found$column_names) && setequal(names, found$column_names)) {
    value <- value[, names, drop = FALSE]
  }
  value
}

#' Refuse a variable whose type, units or columns have changed
#' @param found,proto (list) From `prototype()`: now, and in training.
#' @param name (string) The variable's name.
#' @noRd
check_same_form <- function(found, proto, name) {
  remedy <- "Convert it to the form that it had when the model was fitted."
  if (found$kind != proto$kind) {
    fail("type", "{.var {name}} is {found$kind}, but was {proto$kind} in training.", i = remedy)
  }
  if (proto$kind == "numeric" && !identical(found$units, proto$units)) {
    fail("type", "{.var {name}} has other units than in training.", i = remedy)
  }
  if (found$columns != proto$columns && proto$kind != "a list") {
    fail(
      "type", "{.var {name}} has {found$columns} column{?s}, but had {proto$columns}.", i = remedy
    )
  }
}

#' Give bare numbers the type of a variable
#' @param numbers (double) Values in the variable's own units.
#' @param proto (list) From `prototype()`.
#' @noRd
restore_type <- function(numbers, proto) {
  switch(proto$kind,
    "a Date" = .Date(numbers),
    "a POSIXct" = .POSIXct(numbers, proto$zone),
    "a difftime" = .difftime(numbers, proto$units),
    numbers
  )
}

#' The unit in which a date, time or duration counts; `NULL` for anything else
#' @param proto (list or `NULL`) From `prototype()`.
#' @noRd
time_unit <- function(proto) {
  switch(proto$kind %||% "", "a Date" = "days", "a POSIXct" = "secs", "a difftime" = proto$units)
}

#' A setting given as a duration or a date, in the units of its input
#' @param value (any) The setting.
#' @param proto (list) From `prototype()`, for the input.
#' @param name (string) The setting's name.
#' @noRd
in_input_units <- function(value, proto, name) {
  if (!inherits(value, c("difftime", "Date", "POSIXt"))) {
    return(value)
  }
  unit <- time_unit(proto)
  if (inherits(value, "difftime") && !is.null(unit)) {
    return(as.double(value, units = unit))
  }
  as.double(conform(value, proto, name))
}
