# Molded rows are a frame as numbers: `n`, `x` (the shared plain columns; `NULL` for an intercept
# alone), `intercept`, `inputs` and `by` (one per term), `offset`, `weights`, `folds` and `y`; see
# design-outcome.R for a family's response. With a sparse `block`, they also have each row's
# `level`, and any `local` plain columns. Where some term needs them, they have `multipliers` and
# `unseen` (one per term; see group_codes()), `serial` and `field`. A caller may add `place`, a
# number for each row that follows it into blocks, or `slopes`: see design-slopes.R.

# The place of each value of a categorical variable among the training levels.
known_codes <- function(key, frame, blueprint) {
  value <- frame$columns[[key]]
  levels <- blueprint$levels[[key]]
  codes <- level_codes(value, levels)
  if (anyNA(codes)) {
    unseen <- as.character(value[is.na(codes)][[1]])
    fail(
      "level", "{.var {key}} has the level {.val {unseen}}, which was not in the training data.",
      i = "Its levels are {.val {levels}}."
    )
  }
  codes
}

# The place of each value among some levels, or `NA`.
level_codes <- function(value, levels) {
  if (!is.factor(value)) {
    return(match(value, levels))
  }
  own <- attr(value, "levels")
  if (identical(own, levels)) as.integer(unclass(value)) else match(own, levels)[value]
}

# The unpenalised columns, as `lm()` makes them, but with stand-ins for a sparse block's levels.
plain_matrix <- function(blueprint, frame) {
  sparse <- if (isTRUE(blueprint$block$sparse)) blueprint$block$key
  table <- lapply(stats::setNames(nm = plain_variable_keys(blueprint)), function(key) {
    value <- frame$columns[[key]]
    if (!key %in% blueprint$plain_keys) {
      double(frame$n)
    } else if (identical(key, sparse)) {
      structure(rep.int(2L, frame$n), levels = stand_in_levels, class = "factor")
    } else if (key %in% blueprint$logical) {
      value <- unclass(value)
      if (!all(value %in% 0:1)) fail("type", "{.var {key}} must be TRUE or FALSE, as in training.")
      structure(as.integer(value) + 1L, levels = c("FALSE", "TRUE"), class = "factor")
    } else if (key %in% names(blueprint$levels)) {
      codes <- known_codes(key, frame, blueprint)
      `attributes<-`(codes, list(levels = blueprint$levels[[key]], class = "factor"))
    } else {
      check_finite(as_numbers(value, key), key)
    }
  })
  for (key in names(blueprint$contrasts)) {
    attr(table[[key]], "contrasts") <- blueprint$contrasts[[key]]
  }
  table <- as_table(table, frame$n)
  model <- blueprint$plain
  attr(model, "intercept") <- as.integer(has_constant(blueprint))
  attr(table, "terms") <- model
  check_matrix_size(
    frame$n, length(blueprint$block$shared %||% blueprint$plain_names),
    "Fit in chunks with {.fn basisreg_chunks}."
  )
  x <- cpp_drop_row_names(explain_errors(
    stats::model.matrix(model, table), "formula", "The plain terms cannot be built."
  ))
  if (!isTRUE(blueprint[["baseline"]])) {
    return(x)
  }
  structure(x[, -1, drop = FALSE], assign = attr(x, "assign")[-1], contrasts = attr(x, "contrasts"))
}

# A term's inputs as one vector or matrix.
input_matrix <- function(term, frame, blueprint) {
  columns <- frame$columns[term$inputs]
  for (key in term$factors) {
    codes <- known_codes(key, frame, blueprint)
    count <- length(blueprint$levels[[key]])
    check_matrix_size(frame$n, count, "Check that the variable should be a factor.")
    columns[[key]] <- outer(codes, seq_len(count), "==")
  }
  sparse <- logical(length(columns))
  # So few inputs may be a curve's or a surface's, and gain nothing by being sparse.
  if (has_trait(term, "linear") && length(term$input_names) > ordered_inputs) {
    sparse <- vapply(columns, is_sparse_matrix, NA)
  }
  for (i in which(!sparse)) columns[[i]] <- as_numbers(columns[[i]], term$inputs[[i]])
  if (length(columns) == 1) {
    x <- columns[[1]]
  } else if (any(sparse)) {
    x <- bind_sparse(unname(columns))
  } else {
    x <- unlist(columns, use.names = FALSE) %||% double()
    dim(x) <- c(frame$n, length(term$input_names))
  }
  check_finite(x, term$input_names)
}

# Vectors and matrices side by side, as a sparse matrix. Halving keeps the copies few.
bind_sparse <- function(columns) {
  if (length(columns) == 1) {
    return(as_sparse_matrix(cbind(columns[[1]])))
  }
  half <- seq_len(length(columns) / 2)
  cbind(bind_sparse(columns[half]), bind_sparse(columns[-half]))
}

# Turn a frame into numbers.
mold <- function(blueprint, frame, response = FALSE) {
  numbers <- function(key) check_finite(as_numbers(frame$columns[[key]], key), key)
  terms <- blueprint$terms
  rows <- list(
    n = frame$n, intercept = attr(blueprint$plain, "intercept") == 1,
    x = if (length(blueprint$plain_keys) > 0) plain_matrix(blueprint, frame),
    inputs = list(), by = vector("list", length(terms)), offset = NULL, weights = frame$weights,
    folds = frame$folds
  )
  for (t in seq_along(terms)) {
    if (!is_plain_part(terms[[t]])) rows$inputs[[t]] <- input_matrix(terms[[t]], frame, blueprint)
  }
  rows <- mold_plain_parts(rows, blueprint, frame)
  for (t in seq_along(terms)) {
    term <- terms[[t]]
    if (!is.null(term$by)) rows <- mold_by(rows, blueprint, t, frame, response)
    if (is.null(term$multiplier)) next
    rows$multipliers <- set_for_term(rows$multipliers, terms, t, c(numbers(term$multiplier)))
  }
  if (length(blueprint$offsets) > 0) {
    rows$offset <- c(Reduce(`+`, lapply(blueprint$offsets, numbers)))
  }
  if (!is.null(blueprint$block)) rows <- mold_block(rows, blueprint, frame)
  if (response) mold_response(merge_rounded(rows, blueprint), blueprint, frame) else rows
}

# Molded rows with one term's levels.
mold_by <- function(rows, blueprint, t, frame, response) {
  term <- blueprint$terms[[t]]
  if (has_trait(term, "markov")) {
    return(mold_sites(rows, blueprint$terms, t, if (response) frame$columns[[site_key]]))
  }
  codes <- group_codes(term$by, frame, blueprint)
  rows$by[[t]] <- codes$level
  if (has_trait(term, "areas")) {
    if (!is.null(codes$unseen)) check_areas(frame$columns[[term$by]], term)
    rows$factored <- TRUE
  } else if (!is.null(codes$unseen)) {
    if (!is_random(blueprint)[[t]]) known_codes(term$by, frame, blueprint)
    rows$unseen <- set_for_term(rows$unseen, blueprint$terms, t, codes$unseen)
  }
  rows
}

# Add the response to molded rows.
mold_response <- function(rows, blueprint, frame) {
  if (!is.null(blueprint$family)) {
    return(mold_outcome(rows, blueprint, frame))
  }
  key <- blueprint$response
  rows$y <- check_finite(as_numbers(frame$columns[[key]], key), key)
  if (!is.null(rows$offset)) rows$y <- rows$y - rows$offset
  rows
}

# A list with an element for each term, of which one is set.
set_for_term <- function(values, terms, t, value) {
  replace(values %||% vector("list", length(terms)), t, list(value))
}

# Add the sparse block to molded rows.
mold_block <- function(rows, blueprint, frame) {
  block <- rows$block <- blueprint$block
  # The terms that have the factor as `by` have judged any new levels.
  rows$level <- if (block$sparse) {
    known_codes(block$key, frame, blueprint)
  } else {
    group_codes(block$key, frame, blueprint)$level
  }
  if (block$sparse) {
    present <- t(block$index > 0)[rows$level, , drop = FALSE]
    rows$local <- unname(rows$x[, block$built$local, drop = FALSE] * present)
    rows$x <- rows$x[, block$built$shared, drop = FALSE]
  }
  rows
}

# Some of the molded rows.
slice_rows <- function(rows, which) if (length(which) == rows$n) rows else pick_rows(rows, which)

# The same, for any row numbers.
pick_rows <- function(rows, which) {
  for (name in c("x", "y", "offset", "weights", "folds", "local", "level")) {
    rows[name] <- list(take_rows(rows[[name]], which))
  }
  joint <- c("about", "first_time", "last_time")
  for (name in c("place", "observed", "trials", "spread", "slopes", joint)) {
    rows[[name]] <- take_rows(rows[[name]], which)
  }
  if (!is.null(rows[["at"]])) rows$at <- lapply(rows$at, take_rows, which)
  for (name in c("inputs", "by", "multipliers", "unseen")) {
    if (!is.null(rows[[name]])) rows[[name]] <- lapply(rows[[name]], take_rows, which)
  }
  if (!is.null(rows$serial)) rows$serial <- slice_links(rows$serial, which)
  rows$field <- NULL
  rows$n <- length(which)
  rows
}

# The molded rows whose weight is positive.
weighted_rows <- function(rows) {
  if (is.null(rows$weights)) rows else slice_rows(rows, which(rows$weights > 0))
}

# About how many numbers a block holds.
block_numbers <- 2^22

# Apply a function to blocks of rows, so that no matrix of all rows is formed.
map_blocks <- function(rows, columns, fun) {
  # A block has enough rows to repay its overhead, unless they are too wide for memory.
  size <- max(min(2048, limits$block %/% max(1, columns)), block_numbers %/% max(1, columns), 2)
  if (rows$n <= size) {
    return(list(fun(rows)))
  }
  lapply(seq(1, rows$n, by = size), function(first) {
    tick(paste("row", big(first), "of", big(rows$n)))
    fun(slice_rows(rows, first:min(rows$n, first + size - 1)))
  })
}
