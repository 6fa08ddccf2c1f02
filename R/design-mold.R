# Molded rows are a frame as numbers: `n`, `x` (the plain columns; `NULL` for an intercept alone),
# `intercept`, `inputs` and `by` (one per term), `offset`, `weights`, `folds` and `y`.

#' Store in a blueprint the levels, contrasts and column names that the training rows give
#' @param blueprint (list) From `read_formula()`.
#' @param frame (list) The training frame.
#' @param levels (named list) From `frame_levels()`.
#' @noRd
learn_columns <- function(blueprint, frame, levels = frame_levels(blueprint, frame)) {
  blueprint$levels <- levels
  blueprint$terms <- lapply(blueprint$terms, name_inputs, frame, levels)
  blueprint$plain_names <- if (attr(blueprint$plain, "intercept") == 1) "(Intercept)"
  blueprint$assign <- integer(length(blueprint$plain_names))
  if (length(blueprint$plain_keys) > 0) {
    lonely <- intersect(blueprint$plain_keys, names(levels)[lengths(levels) < 2])
    if (length(lonely) > 0) {
      fail("data", "{.var {lonely[[1]]}} has only one level.", i = "Remove it from the formula.")
    }
    categories <- intersect(blueprint$plain_keys, names(levels))
    blueprint$contrasts <- Map(own_contrasts, frame$columns[categories], levels[categories])
    blueprint$logical <- names(Filter(is.logical, frame$columns[blueprint$plain_keys]))
    check_limit(
      max(0, lengths(levels[categories])), "columns", "A factor in the formula has %s levels",
      "Merge levels, or check that the variable should be a factor."
    )
    x <- plain_matrix(blueprint, frame_rows(frame, 1))
    blueprint[c("plain_names", "assign", "contrasts")] <-
      list(colnames(x), attr(x, "assign"), attr(x, "contrasts"))
  }
  blueprint
}

#' The contrasts of a factor: its own if it has kept its levels, else the session's default
#' @param value (factor or character) The training values.
#' @param levels (character) The levels in use.
#' @noRd
own_contrasts <- function(value, levels) {
  own <- if (identical(levels(value), levels)) attr(value, "contrasts")
  own %||% getOption("contrasts")[[1 + is.ordered(value)]]
}

#' The levels that occur in each categorical key
#' @param blueprint (list) A blueprint.
#' @param frame (list) The training frame.
#' @noRd
frame_levels <- function(blueprint, frame) {
  by <- unlist(lapply(blueprint$terms, `[[`, "by"))
  for (key in by) {
    if (!is_categorical(frame$columns[[key]]) && !is.logical(frame$columns[[key]])) {
      fail("type", "{.arg by} must be a factor, and {.var {key}} is not.", i = "Write {.code by = factor({key})}.")
    }
  }
  columns <- frame$columns[predictor_keys(blueprint)]
  columns <- columns[vapply(columns, is_categorical, NA) | names(columns) %in% by]
  for (key in names(columns)) check_categories(columns[[key]], key)
  lapply(columns, function(value) levels(factor(value, exclude = if (!anyNA(levels(value))) NA)))
}

#' Name the columns of a term's inputs
#' @param term (`phi`) A term that has not learned.
#' @param frame (list) The training frame.
#' @param levels (named list) From `frame_levels()`.
#' @noRd
name_inputs <- function(term, frame, levels) {
  columns <- frame$columns[term$inputs]
  names <- as.list(term$inputs)
  factors <- inherits(term, "phi_linear") & term$inputs %in% names(levels) & vapply(columns, is_categorical, NA)
  for (i in which(factors)) names[[i]] <- paste0(names[[i]], levels[[names[[i]]]])
  for (i in which(vapply(columns, function(value) NCOL(value) > 1, NA))) {
    own <- colnames(columns[[i]])
    names[[i]] <- if (is.null(own)) {
      sprintf("%s%d", names[[i]], seq_len(ncol(columns[[i]])))
    } else {
      paste0(names[[i]], own)
    }
  }
  term$input_names <- unlist(names)
  term$input_groups <- rep(seq_along(names), lengths(names))
  term$indicators <- factors[term$input_groups]
  term$factors <- term$inputs[factors]
  term
}

#' A categorical variable as a factor with the training levels
#' @param key (string) Its key.
#' @param frame (list) A frame.
#' @param blueprint (list) A blueprint.
#' @noRd
known_factor <- function(key, frame, blueprint) {
  value <- frame$columns[[key]]
  levels <- blueprint$levels[[key]]
  codes <- if (is.factor(value)) match(levels(value), levels)[value] else match(value, levels)
  if (anyNA(codes)) {
    fail(
      "level", "{.var {key}} has the level {.val {as.character(value[is.na(codes)][[1]])}}, which was not in the training data.",
      i = "Its levels are {.val {levels}}."
    )
  }
  structure(codes, levels = levels, class = "factor")
}

#' The unpenalised columns, as `lm()` makes them
#' @param blueprint (list) A blueprint.
#' @param frame (list) A frame with no missing values.
#' @noRd
plain_matrix <- function(blueprint, frame) {
  keys <- vapply(as.list(attr(blueprint$plain, "variables"))[-1], variable_key, "")
  table <- lapply(stats::setNames(nm = keys), function(key) {
    value <- frame$columns[[key]]
    if (!key %in% blueprint$plain_keys) {
      double(frame$n)
    } else if (key %in% blueprint$logical) {
      if (!all(value %in% 0:1)) fail("type", "{.var {key}} must be TRUE or FALSE, as in training.")
      as.logical(value)
    } else if (key %in% names(blueprint$levels)) {
      known_factor(key, frame, blueprint)
    } else {
      check_finite(as_numbers(value, key), key)
    }
  })
  table <- as_table(table, frame$n)
  attr(table, "terms") <- blueprint$plain
  check_matrix_size(frame$n, length(blueprint$plain_names), "Fit in chunks with {.fn basisreg_chunks}.")
  contrasts <- if (length(blueprint$contrasts) > 0) blueprint$contrasts
  x <- explain_errors(
    stats::model.matrix(blueprint$plain, table, contrasts), "formula", "The plain terms cannot be built."
  )
  rownames(x) <- NULL
  x
}

#' A term's inputs as one vector or matrix
#' @param term (`phi`) A term.
#' @param frame (list) A frame with no missing values.
#' @param blueprint (list) A blueprint.
#' @noRd
input_matrix <- function(term, frame, blueprint) {
  columns <- frame$columns[term$inputs]
  for (key in term$factors) {
    value <- known_factor(key, frame, blueprint)
    check_matrix_size(frame$n, nlevels(value), "Check that the variable should be a factor.")
    columns[[key]] <- outer(unclass(value), seq_len(nlevels(value)), "==")
  }
  columns <- Map(as_numbers, columns, term$inputs)
  if (length(columns) == 1) {
    x <- columns[[1]]
  } else {
    x <- unlist(columns, use.names = FALSE)
    dim(x) <- c(frame$n, length(term$input_names))
  }
  check_finite(x, term$input_names)
}

#' Turn a frame into numbers
#' @param blueprint (list) With its levels.
#' @param frame (list) A frame with no missing values.
#' @param response (flag) Include the response, less the offset?
#' @noRd
mold <- function(blueprint, frame, response = FALSE) {
  numbers <- function(key) check_finite(as_numbers(frame$columns[[key]], key), key)
  rows <- list(
    n = frame$n, intercept = attr(blueprint$plain, "intercept") == 1,
    x = if (length(blueprint$plain_keys) > 0) plain_matrix(blueprint, frame),
    inputs = lapply(blueprint$terms, input_matrix, frame, blueprint),
    by = lapply(blueprint$terms, function(term) {
      if (!is.null(term$by)) as.integer(known_factor(term$by, frame, blueprint))
    }),
    offset = if (length(blueprint$offsets) > 0) c(Reduce(`+`, lapply(blueprint$offsets, numbers))),
    weights = frame$weights, folds = frame$folds
  )
  if (response) {
    rows$y <- numbers(blueprint$response)
    if (!is.null(rows$offset)) rows$y <- rows$y - rows$offset
  }
  rows
}

#' Some of the molded rows
#' @param rows (list) From `mold()`.
#' @param which (integer) Row numbers, increasing.
#' @noRd
slice_rows <- function(rows, which) {
  if (length(which) == rows$n) {
    return(rows)
  }
  for (name in c("x", "y", "offset", "weights", "folds")) {
    rows[name] <- list(take_rows(rows[[name]], which))
  }
  for (name in c("inputs", "by")) rows[[name]] <- lapply(rows[[name]], take_rows, which)
  rows$n <- length(which)
  rows
}

#' The molded rows whose weight is positive
#' @param rows (list) From `mold()`.
#' @noRd
weighted_rows <- function(rows) {
  if (is.null(rows$weights)) rows else slice_rows(rows, which(rows$weights > 0))
}

#' Apply a function to blocks of rows, so that no matrix of all rows is formed
#' @param rows (list) From `mold()`.
#' @param columns (number) How many numbers each row will need.
#' @param fun (function) Takes molded rows.
#' @noRd
map_blocks <- function(rows, columns, fun) {
  size <- max(2048, 2^22 %/% max(1, columns))
  if (rows$n <= size) {
    return(list(fun(rows)))
  }
  lapply(seq(1, rows$n, by = size), function(first) {
    tick(paste("row", big(first), "of", big(rows$n)))
    fun(slice_rows(rows, first:min(rows$n, first + size - 1)))
  })
}

#' The plain columns of molded rows
#' @param rows (list) From `mold()`.
#' @noRd
plain_columns <- function(rows) rows$x %||% matrix(1, rows$n, as.integer(rows$intercept))

#' The inputs of a term that vary in training
#' @param term (`phi`) A learned term.
#' @param rows (list) From `mold()`.
#' @noRd
term_input <- function(term, rows) {
  x <- rows$inputs[[term$id]]
  if (length(term$varying) == NCOL(x)) x else x[, term$varying, drop = FALSE]
}

#' The columns of a term
#' @param term (`phi`) With all its settings.
#' @param rows (list) From `mold()`.
#' @noRd
term_columns <- function(term, rows) {
  split_by_level(phi_evaluate(term, term_input(term, rows)), term, rows$by[[term$id]])
}

#' Give each level of a term's `by` its own copy of some columns
#' @param columns (double matrix) The basis of one curve.
#' @param term (`phi`) The term.
#' @param level (integer or `NULL`) The level of each row.
#' @noRd
split_by_level <- function(columns, term, level) {
  if (is.null(level)) columns else row_products(columns, outer(level, seq_along(term$levels), "=="))
}

#' The number of columns of a term
#' @param term (`phi`) With all its settings.
#' @noRd
term_size <- function(term) phi_size(term) * max(1, length(term$levels))

#' The prior covariance, times lambda, of a term between two sets of rows
#' @param term (`phi`) With all its settings.
#' @param a,b (list) From `mold()`.
#' @noRd
term_kernel <- function(term, a, b) {
  if (!is_exact_gp(term)) {
    return(cpp_multiply(term_columns(term, a), term_columns(term, b), transpose_b = TRUE))
  }
  same_level(gp_kernel(term, term_input(term, a), term_input(term, b)), term, a, b)
}

#' As `term_kernel()`, among one set of rows
#' @inheritParams term_columns
#' @noRd
term_gram <- function(term, rows) {
  if (is_exact_gp(term)) {
    term_kernel(term, rows, rows)
  } else if (inherits(term, "phi_linear")) {
    gram <- cpp_standardised_gram(term_input(term, rows), term$center, term$scale)
    same_level(gram, term, rows, rows)
  } else {
    cpp_outer_gram(term_columns(term, rows))
  }
}

#' The inner products of a term's columns with a vector
#' @inheritParams term_columns
#' @param values (double) One per row.
#' @noRd
term_cross <- function(term, rows, values) {
  if (inherits(term, "phi_linear") && is.null(term$by)) {
    cpp_standardised_cross(term_input(term, rows), term$center, term$scale, values)
  } else {
    cpp_multiply(term_columns(term, rows), values, TRUE)
  }
}

#' Zero the covariances between rows in different levels of a term's `by`
#' @param covariance (double matrix) Between the rows of `a` and `b`.
#' @param term (`phi`) The term.
#' @param a,b (list) From `mold()`.
#' @noRd
same_level <- function(covariance, term, a, b) {
  if (is.null(term$by)) covariance else covariance * outer(a$by[[term$id]], b$by[[term$id]], "==")
}
