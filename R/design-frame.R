# A frame holds the rows of a model: `n`, `columns` (by key, with the raw variables), `row_names`,
# and where they apply `weights`, `folds`, `na_action` and `geometry`.

# Some rows of a variable.
take_rows <- function(value, rows) {
  if (length(dim(value)) == 2) value[rows, , drop = FALSE] else value[rows]
}

# Some rows of a frame.
frame_rows <- function(frame, rows) {
  frame$columns <- lapply(frame$columns, take_rows, rows)
  for (name in c("row_names", "weights", "folds", "places")) frame[[name]] <- frame[[name]][rows]
  frame$n <- length(frame$row_names)
  frame
}

# Check the type of a data argument.
check_data <- function(data, name) {
  data <- as_columns(data, name)
  if (!is.null(data) && (!is.list(data) || (is.null(attr(data, "names")) && length(data) > 0))) {
    fail("data", "{.arg {name}} must be a data frame or a named list, not {describe(data)}.")
  }
  data
}

# An environment, a series, a table or a matrix as a list of variables; anything else as it is.
as_columns <- function(data, name) {
  if (is.environment(data)) {
    as.list(data)
  } else if (!is.list(data) && (is.object(data) || length(colnames(data)) > 0)) {
    explain_errors(as.data.frame(data), "data", "{.arg {name}} cannot be made a data frame.")
  } else {
    data
  }
}

# The names of the rows of data.
data_row_names <- function(data, n) {
  names <- attr(data, "row.names")
  if (length(names) == n && n > 0) names else seq_len(n)
}

# The training rows: those of `subset` that `na_action` keeps.
training_frame <- function(columns, keys, data, extras, na_action) {
  n <- NROW(columns[[1]])
  frame <- list(n = n, columns = columns, row_names = data_row_names(data, n))
  geometry <- data_geometry(data)
  if (!is.null(geometry) && nrow(data) == n) frame$places <- seq_len(n)
  if (!is.null(extras$weights)) {
    frame$weights <- as.vector(as_numbers(final_storage(extras$weights), "weights"))
  }
  if (!is.null(extras$folds)) frame$folds <- id_storage(extras$folds)
  check_lengths(frame[names(frame) == "weights" | names(frame) == "folds"], n)
  if (!is.null(extras$subset)) frame <- frame_rows(frame, subset_rows(extras$subset, frame))
  if (has_missing(frame$columns[keys]) || anyNA(frame$weights)) {
    frame <- apply_na_action(frame, keys, na_action)
  }
  if (!is.null(frame$weights) && any(check_finite(frame$weights, "weights") < 0)) {
    fail("value", "{.arg weights} holds {min(frame$weights)}.", i = "Weights cannot be negative.")
  }
  if (!is.null(frame$places)) frame$geometry <- lapply(geometry, `[`, frame$places)
  frame$places <- NULL
  frame
}

# A frame that shares no memory with the user's data.
own_frame <- function(frame) {
  frame$columns <- lapply(frame$columns, own_copy)
  for (name in c("weights", "folds")) frame[[name]] <- cpp_copy(frame[[name]])
  frame
}

# Is any value missing in some variables?
has_missing <- function(columns) {
  for (value in columns) {
    value <- missing_marks(value)
    # On a classed vector, anyNA() allocates all of is.na().
    if (is.object(value) && inherits(value, "factor")) value <- unclass(value)
    finite <- is.double(value) && !is.object(value) && cpp_first_not_finite(value) == 0
    if (!finite && anyNA(list(value), recursive = TRUE)) {
      return(TRUE)
    }
  }
  FALSE
}

# The row numbers that `subset` picks.
subset_rows <- function(subset, frame) {
  rows <- if (is.character(subset)) {
    match(subset, frame$row_names)
  } else if (is.numeric(subset) || (is.logical(subset) && length(subset) %in% c(1, frame$n))) {
    explain_errors(seq_len(frame$n)[subset], "argument", "{.arg subset} cannot pick rows.")
  } else {
    fail("argument", "{.arg subset} must be row numbers, row names or one logical value per row.")
  }
  rows[!is.na(rows)]
}

# Deal with missing values.
apply_na_action <- function(frame, keys, na_action) {
  table <- lapply(frame$columns[keys], missing_marks)
  table[["(weights)"]] <- frame$weights
  holes <- names(table)[vapply(table, anyNA, NA)]
  kept <- explain_errors(
    match.fun(na_action %||% stats::na.pass)(as_table(table, frame$n)),
    "missing", "{.arg na.action} refused the missing values in {.var {holes}}."
  )
  dropped <- attr(kept, "na.action")
  if (!is.null(dropped)) names(dropped) <- frame$row_names[dropped]
  frame <- frame_rows(frame, as.integer(attr(kept, "row.names")))
  filled <- names(Filter(Negate(is_sparse_matrix), frame$columns[intersect(holes, keys)]))
  frame$columns[filled] <- as.list(kept)[filled]
  frame$na_action <- dropped
  frame$incomplete <- holes
  frame
}

# A data frame of the given columns, with no conversion.
as_table <- function(columns, n) {
  attr(columns, "row.names") <- .set_row_names(n) # nolint: object_name_linter.
  class(columns) <- "data.frame"
  columns
}

# Refuse a frame with nothing to fit.
check_some_rows <- function(rows, incomplete = NULL) {
  if (rows == 0) {
    fail(
      "data", "There are no complete rows with positive weight to fit.",
      i = if (length(incomplete) > 0) "Values are missing in {.var {incomplete}}."
    )
  }
}

# The frame of new data, computed as in training.
new_frame <- function(blueprint, newdata, response = FALSE, name = "newdata", idle = NULL) {
  newdata <- check_data(newdata, name)
  keys <- if (response) blueprint$keys else predictor_keys(blueprint)
  keys <- keys[!keys %in% idle]
  unstable <- intersect(keys, blueprint$unstable)
  if (length(unstable) > 0) {
    fail(
      "formula", "{.code {unstable[[1]]}} depends on other rows, so it has no value on new ones.",
      i = "Compute it as a column of the data, or use {.fn scale}, whose centre and scale are kept."
    )
  }
  needed <- raw_names(blueprint, keys)
  lacking <- setdiff(needed, names(newdata))
  if (length(lacking) > 0) {
    fail(
      "variable", "{.arg {name}} lacks {.var {lacking}}.",
      i = "Give every variable that the model uses."
    )
  }
  columns <- Map(conform, as.list(newdata)[needed], blueprint$prototypes[needed], needed)
  n <- check_lengths(columns) %||% if (is.data.frame(newdata)) nrow(newdata) else 1L
  computed <- intersect(keys, names(blueprint$variables))
  if (length(computed) > 0 && n > 0) {
    # poly(x, z) and the like misread a single row.
    rows <- if (n == 1) lapply(columns, take_rows, c(1, 1)) else columns
    values <- lapply(
      blueprint$variables[computed], compute_variable, frozen_scope(rows, blueprint$constants)
    )
    columns[computed] <- if (n == 1) lapply(values, take_rows, 1) else values
    check_lengths(columns, n)
  }
  list(n = n, columns = columns, row_names = data_row_names(newdata, n))
}

# The keys that prediction needs, with any `more_keys` that a method asks for.
predictor_keys <- function(blueprint) {
  keys <- NULL
  for (term in blueprint$terms) keys <- c(keys, term$inputs, term$by, term$multiplier)
  keys <- c(keys[keys != site_key], blueprint$plain_keys, blueprint$offsets)
  keys <- c(keys, blueprint$zero$plain_keys, blueprint$more_keys)
  keys[match(keys, keys) == seq_along(keys)]
}

# The raw variables behind some keys.
raw_names <- function(blueprint, keys = predictor_keys(blueprint)) {
  computed <- keys %in% names(blueprint$variables)
  unique(c(keys[!computed], unlist(blueprint$needs[keys[computed]], use.names = FALSE)))
}

# The rows of a frame that have no missing value, or `NULL` if that is all of them.
complete_rows <- function(frame, keys) {
  columns <- frame$columns[intersect(keys, names(frame$columns))]
  if (frame$n == 0) {
    integer()
  } else if (has_missing(columns)) {
    which(stats::complete.cases(as_table(lapply(columns, missing_marks), frame$n)))
  }
}

# Fold labels. For a count, sorted rows are dealt in turn, so folds span the data in any row order.
assign_folds <- function(folds, values) {
  n <- nrow(values)
  if (length(folds) == 1) {
    labels <- integer(n)
    labels[spread_rows(values, n)] <- rep_len(seq_len(folds), n)
  } else {
    labels <- match(folds, unique(folds))
  }
  if (anyNA(folds) || max(labels) < 2) {
    fail("argument", "{.arg folds} must give at least two folds, and no missing label.")
  }
  labels
}

# Steps of this share of a cycle leave the least gaps, and keep out of step with any pattern.
golden_share <- (sqrt(5) - 1) / 2

# Some rows. Steps of the golden ratio fall in with no pattern in their order.
scatter_rows <- function(n, most) {
  if (n <= most) {
    return(seq_len(n))
  }
  turns <- seq_len(most) * golden_share
  cpp_sort(floor((turns - floor(turns)) * n) + 1, distinct = TRUE)
}
