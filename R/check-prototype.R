# The form that a variable had in training, and new values and settings brought into it.

# What must match between a variable in training and in new data.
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
  proto <- list(
    kind = kind, units = attr(value, "units"), zone = attr(value, "tzone"),
    columns = if (length(shape) > 1) shape[[2]] else 1L,
    column_names = if (length(shape) > 1) colnames(value), logical = is.logical(value),
    levels = if (classed) levels(value) else attr(value, "levels"),
    ordered = classed && is.ordered(value)
  )
  proto$span <- if (is_span(value)) class(value)[[1]]
  proto$codes <- if (classed) missing_codes(value)
  proto
}

# Bring a variable into the form that it had in training, or refuse it.
conform <- function(value, proto, name) {
  if (inherits(value, "integer64") && proto$kind == "a factor or text") {
    value <- bit64::as.character.integer64(value)
  }
  value <- conform_span(final_storage(value), proto)
  # A column with nothing in it is read as logical.
  if (is.logical(value) && all(is.na(value), proto$columns == 1)) {
    return(blank_variable(value, proto))
  }
  found <- prototype(value)
  check_same_form(found, proto, name, value)
  value <- without_codes(value, proto[["codes"]])
  if (inherits(value, "difftime")) units(value) <- proto$units
  if (inherits(value, "POSIXct")) attr(value, "tzone") <- proto$zone
  if (!is.null(proto$levels)) value <- conform_levels(value, proto)
  names <- proto$column_names
  if (!identical(names, found$column_names) && setequal(names, found$column_names)) {
    value <- value[, names, drop = FALSE]
  }
  value
}

# Missing values in the form that a variable had in training.
blank_variable <- function(value, proto) {
  if (anyNA(proto$levels)) {
    return(conform_levels(value, proto))
  }
  if (proto$logical) value else restore_type(as.double(value), proto)
}

# A length of time in the class that it had in training; anything else as it is.
conform_span <- function(value, proto) {
  if (is_span(value) && proto$kind == "a difftime") {
    .difftime(as_numbers(value), "secs")
  } else if (inherits(value, "difftime") && !is.null(proto[["span"]])) {
    restore_variable(as.double(value, units = "secs"), proto)
  } else {
    value
  }
}

# A factor whose levels keep their training order, since its codes can enter an expression.
conform_levels <- function(value, proto) {
  levels <- union(proto$levels, setdiff(levels(as.factor(value)), NA))
  codes <- match(as.character(value), levels)
  # Where `NA` is a level, it is also that of missing values, unless the variable tells them apart.
  if (anyNA(levels(value))) codes[is.na(unclass(value))] <- NA
  structure(codes, levels = levels, class = c(if (proto$ordered) "ordered", "factor"))
}

# Refuse a variable whose type, units or columns have changed.
check_same_form <- function(found, proto, name, value) {
  remedy <- "Convert it to the form that it had when the model was fitted."
  if (found$kind != proto$kind) {
    odd <- if (is_categorical(value)) faulty_text(value)
    fail(
      "type", "{.var {name}} is {found$kind}, but was {proto$kind} in training.",
      x = if (length(odd) > 0) "It holds text such as {.val {odd[[1]]}}.", i = remedy
    )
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

# Give bare numbers the type of a variable.
restore_type <- function(numbers, proto) {
  switch(proto$kind,
    "a Date" = .Date(numbers),
    "a POSIXct" = .POSIXct(numbers, proto$zone),
    "a difftime" = .difftime(numbers, proto$units),
    numbers
  )
}

# The same with any class that only code needs, and that an axis does not show.
restore_variable <- function(numbers, proto) {
  if (inherits(proto$units, "symbolic_units")) {
    return(structure(numbers, units = proto$units, class = "units"))
  }
  switch(proto[["span"]] %||% "other",
    other = restore_type(numbers, proto),
    Period = lubridate::seconds_to_period(numbers),
    lubridate::duration(numbers)
  )
}

# The unit in which a date, time or duration counts; `NULL` for anything else.
time_unit <- function(proto) {
  if (!is.null(proto[["span"]])) {
    return("secs")
  }
  switch(proto$kind %||% "", "a Date" = "days", "a POSIXct" = "secs", "a difftime" = proto$units)
}

# A setting given as a duration or a date, in the units of its input.
in_input_units <- function(value, proto, name) {
  if (is_span(value)) value <- .difftime(as_numbers(value), "secs")
  if (!inherits(value, c("difftime", "Date", "POSIXt"))) {
    return(value)
  }
  unit <- time_unit(proto)
  if (inherits(value, "difftime") && !is.null(unit)) {
    return(as.double(value, units = unit))
  }
  as.double(conform(value, proto, name))
}
