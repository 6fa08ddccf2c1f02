# Objects cut down to the parts that code reads, so that a fit holds no other column or element.

# Has an object parts that code may leave unread?
has_parts <- function(value) {
  if (is.atomic(value)) {
    return(is.matrix(value) || !is.null(names(value)))
  }
  is.list(value) || is.environment(value) || typeof(value) == "S4"
}

is_table <- function(value) length(dim(value)) == 2

# Some objects by name, each cut down to what some code reads of it: see read_paths().
used_parts <- function(objects, code, env, varying = NULL) {
  for (name in names(objects)) {
    if (!has_parts(objects[[name]])) next
    objects[name] <- list(used_part(objects[[name]], read_paths(code, name, env, varying)))
  }
  objects
}

# An object that gives the same as `value` along some paths, and holds as little else as it can.
used_part <- function(value, paths) {
  if (any(length(paths) == 0, lengths(paths) == 0, !has_parts(value))) {
    return(value)
  }
  ops <- vapply(paths, function(path) path[[1]]$op, "")
  by_name <- vapply(paths, function(path) is.character(path[[1]]$index), NA)
  plain <- !any(is.object(value), is.environment(value))
  if (all(ops == "@")) {
    used_slots(value, paths)
  } else if (all(plain, is.matrix(value))) {
    if (all(ops == "column")) value[, !read_places(paths, colnames(value), ncol(value))] <- NA
    value
  } else if (any(plain, is.data.frame(value)) && !any(ops == "@")) {
    used_elements(value, paths)
  } else if (all(by_name, ops %in% c("$", "[[", if (is.environment(value)) "with"))) {
    used_fields(value, paths)
  } else {
    value
  }
}

# Which of `n` elements with some names do the first steps of some paths read?
read_places <- function(paths, names, n = length(names)) {
  places <- lapply(paths, function(path) {
    index <- path[[1]]$index
    if (is.numeric(index)) {
      if (any(index < 0)) setdiff(seq_len(n), -trunc(index)) else trunc(index)
    } else if (path[[1]]$op == "$" && !index %in% names) {
      pmatch(index, names)
    } else {
      which(names %in% index)
    }
  })
  seq_len(n) %in% unlist(places)
}

# A list, data frame or vector without the elements that are not read. Blanks hold any places.
used_elements <- function(value, paths) {
  table <- is.data.frame(value)
  parts <- if (is.list(value)) lapply(unclass(value), identity) else value
  places <- function(paths) read_places(paths, names(parts), length(parts))
  reading <- Filter(function(path) path[[1]]$op != "name", paths)
  named <- places(paths)
  read <- places(reading)
  if (is.list(parts)) {
    inner <- Filter(function(path) length(path) > 1, reading)
    # The rows of a table may have been picked, so a position in one of its columns is not fixed.
    for (i in which(places(inner) & (!table | vapply(parts, is_table, NA)))) {
      own <- Filter(function(path) places(list(path))[[i]], reading)
      parts[i] <- list(used_part(parts[[i]], lapply(own, `[`, -1)))
    }
  }
  parts[!read] <- if (table) list(rep(NA, nrow(value))) else NA
  if (!is.null(names(parts))) names(parts)[!named] <- sprintf("(unused %d)", which(!named))
  # With one column left, `table[rows, ]` would be a vector.
  positions <- unlist(lapply(paths, function(path) Filter(is.numeric, path[[1]]["index"])))
  parts <- parts[named | seq_along(parts) <= max(abs(c(positions, 2 * table)))]
  if (!table) {
    return(parts)
  }
  classes <- intersect(class(value), c("tbl_df", "tbl", "data.table", "data.frame"))
  structure(parts, row.names = .row_names_info(value, 0L), class = classes)
}

# An S4 object without the slots that are not read.
used_slots <- function(value, paths) {
  # Other objects have no slots, and an environment would be changed in place.
  if (typeof(value) != "S4" || is.environment(value)) {
    return(value)
  }
  slots <- vapply(paths, function(path) path[[1]]$index, "")
  for (slot in setdiff(names(attributes(value)), c("class", "names", "dim", "dimnames"))) {
    rest <- lapply(paths[slots == slot], `[`, -1)
    attr(value, slot) <- if (length(rest) > 0) used_part(attr(value, slot), rest)
  }
  value
}

# What some names give in an environment, or in an object that may have accessors of its own.
used_fields <- function(value, paths) {
  fields <- list()
  for (path in paths) {
    for (name in setdiff(path[[1]]$index, names(fields))) {
      # Code that fails to read a field has not been run.
      field <- tryCatch(
        if (path[[1]]$op == "with") get0(name, value) else do.call(path[[1]]$op, list(value, name)),
        error = function(error) NULL
      )
      own <- Filter(function(other) name %in% other[[1]]$index, paths)
      if (!is.null(field)) fields[[name]] <- used_part(field, lapply(own, `[`, -1))
    }
  }
  if (is.environment(value)) list2env(fields, parent = baseenv()) else fields
}
