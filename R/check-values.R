# The numbers in a variable, as doubles with no class.
as_numbers <- function(value, name) {
  if (is.double(value) && !is.object(value)) {
    return(value)
  }
  if (is_sparse_matrix(value)) {
    return(as_dense(as_sparse_matrix(value)))
  }
  if (is.data.frame(value)) {
    # Each column is read by its own class.
    value[] <- Map(as_numbers, lapply(value, standard_storage), paste0(name, "$", names(value)))
    value <- as.matrix(value)
  }
  if (is_span(value)) {
    return(lubridate::time_length(value, "seconds"))
  }
  if (inherits(value, "Surv")) {
    fail("type", "{.var {name}} is censored, so it can only be the response of a Cox model.")
  }
  if (is_categorical(value)) {
    refuse_text(value, name)
  }
  if (!typeof(value) %in% c("double", "integer", "logical")) {
    fail("type", "{.var {name}} must hold numbers, not values of type {typeof(value)}.")
  }
  numbers <- as.double(unclass(value))
  if (is.matrix(value)) attributes(numbers) <- list(dim = dim(value), dimnames = dimnames(value))
  numbers
}

# Is a variable a factor or text?
is_categorical <- function(value) {
  is.character(value) || (is.object(value) && inherits(value, "factor"))
}

# Refuse a `by` whose numbers are mostly codes, with labels as files of SPSS or Stata give them.
check_multiplier <- function(value, name) {
  labels <- attr(value, "labels", exact = TRUE) %||% attr(value, "value.labels")
  if (!is.numeric(labels) && !is.character(labels)) {
    return(invisible())
  }
  codes <- stats::na.omit(unique(as.vector(unclass(value))))
  if (sum(codes %in% labels) > length(codes) / 2) {
    fail(
      "type", "{.arg by} has {.var {name}}, whose numbers are codes for {.val {names(labels)}}.",
      i = "For a curve per level, make it a factor with {.fn haven::as_factor} or {.fn factor}.",
      i = "To multiply the term by the codes, write {.code by = as.numeric({name})}."
    )
  }
}

# Refuse values that are not finite.
check_finite <- function(value, names) {
  numbers <- if (isS4(value)) value@x else value
  bad <- cpp_first_not_finite(numbers)
  if (bad > 0) {
    column <- if (isS4(value)) stored_columns(value)[[bad]] else ceiling(bad / NROW(value))
    name <- names[[min(column, length(names))]]
    fail(
      "value", "{.var {name}} holds {numbers[[bad]]}.",
      i = "Only finite values can be used. Correct those rows, or drop them."
    )
  }
  value
}

# Is a variable one of lubridate's periods, durations or intervals? They count in seconds.
is_span <- function(value) isS4(value) && identical(attr(class(value), "package"), "lubridate")

# Replace storage that arithmetic on bare numbers would misread.
standard_storage <- function(value) {
  if (!is.object(value)) {
    value
  } else if (inherits(value, "integer64")) {
    # A measurement loses nothing by rounding. For ids, see id_storage().
    suppressWarnings(bit64::as.double.integer64(value))
  } else if (inherits(value, "POSIXlt")) {
    as.POSIXct(value)
  } else {
    without_codes(value, missing_codes(value))
  }
}

# The same for a value that no more code will see, so that it needs no index of times.
final_storage <- function(value) {
  if (isS4(value) && inherits(value, "Matrix")) {
    return(matrix_storage(value))
  }
  standard_storage(if (is.object(value) && inherits(value, "zoo")) zoo::coredata(value) else value)
}

# The `na_values` and `na_range` that a variable from SPSS declares missing, or `NULL`.
missing_codes <- function(value) {
  if (inherits(value, "haven_labelled_spss")) attributes(value)[c("na_values", "na_range")]
}

# A variable with `NA` for some codes.
without_codes <- function(value, codes) {
  if (is.null(codes)) {
    return(value)
  }
  bare <- unclass(value)
  ends <- codes[[2]]
  bare[bare %in% codes[[1]]] <- NA
  if (!is.null(ends)) bare[which(bare >= ends[[1]] & bare <= ends[[2]])] <- NA
  `oldClass<-`(bare, oldClass(value))
}
