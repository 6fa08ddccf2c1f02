# Evaluating a model with splines at many rows, through the few B-splines or polynomial pieces that
# each row meets. The dense columns would cost the square of the number of knots at every row.

# From about this many numbers on, the columns cost more than the B-splines' own overhead.
spline_numbers <- 1e4

# Is a posterior quicker to evaluate at some rows through its B-splines?
suits_splines <- function(posterior, rows) {
  as.double(rows$n) * length(posterior$owner) >= spline_numbers &&
    is.null(posterior$dual %||% posterior$field) && !any(with_trait(posterior$terms, "partial")) &&
    !has_sites(posterior$terms) &&
    any(with_trait(posterior$terms, "spline"), vapply(posterior$terms, is_pieced, NA, rows))
}

# Is a term worth evaluating at some rows as polynomial pieces, and do those hold there?
is_pieced <- function(term, rows) {
  if (rows$n < interpolated_rows || piece_count(term) == 0) {
    return(FALSE)
  }
  ends <- cpp_ranges(term_input(term, rows))
  extent <- phi_survey(term$basis)$extent
  ends[[1]] >= extent[[1]] && ends[[2]] <= extent[[2]]
}

# The mean and standard error of one posterior, as from `evaluate_blocks()`.
evaluate_splines <- function(posterior, rows, se, whiten = FALSE) {
  if (!whiten) rows[c("weights", "serial")] <- NULL
  found <- spline_values(posterior, rows, se)
  out <- list(mean = found[, 1], se = if (se) posterior$sigma * sqrt(found[, 2]))
  beyond <- which(Reduce(`|`, lapply(posterior$terms, rows_beyond, rows)))
  if (length(beyond) > 0) {
    found <- evaluate_blocks(list(posterior), slice_rows(rows, beyond), se)
    for (name in c("mean", if (se) "se")) out[[name]][beyond] <- found[[name]]
  }
  out
}

# A term with the `raw` functions through which it is quickest to evaluate at some rows, if any.
with_raw_functions <- function(term, rows) {
  term$raw <- if (is_sparse(term) || is_pieced(term, rows)) raw_functions(term)
  term
}

# A column of means, and with `se` one of variances in units of sigma^2. Serial rows are whitened.
spline_values <- function(posterior, rows, se) {
  terms <- lapply(posterior$terms, with_raw_functions, rows)
  kept <- posterior$owner %in% c(0, posterior$included %||% seq_along(terms))
  kept[which(posterior$omitted %||% FALSE)] <- FALSE
  mapped <- vapply(terms, function(term) !is.null(term[["raw"]]), NA)
  sparse <- mapped | vapply(terms, is_grouped, NA)
  parted <- terms[sparse][order(vapply(terms[sparse], function(term) !is.null(term$by), NA))]
  values <- cbind(posterior$coefficients, if (se) posterior$root) * kept
  factors <- t(raw_multiples(values, posterior$owner, parted, rows$block))
  evaluate <- function(rows) {
    plain <- if (!is.null(rows$x) || rows$intercept) list(rows$x)
    columns <- column_set(c(plain, lapply(terms[!sparse], curve_columns, rows)), rows)
    found <- cpp_sparse_values(sparse_parts(rows, parted), columns, factors)
    if (se && !is.null(posterior$sparse)) {
      local <- lapply(Filter(is_grouped, terms), curve_columns, rows)
      features <- grouped_features(posterior, rows, local)
      features$index[] <- features$index * c(FALSE, kept)[features$index + 1L]
      if (!is.null(rows$serial)) features <- whiten_features(features, rows)
      found[, 2] <- found[, 2] + sparse_variance(posterior$sparse, features)
    }
    found
  }
  formed <- !mapped | vapply(terms, is_grouped, NA)
  size <- sum(vapply(terms[formed], `[[`, 0, "size"))
  # A block would cut the links between serial rows.
  if (size == 0 || !is.null(rows$serial)) {
    return(evaluate(rows))
  }
  do.call(rbind, map_blocks(rows, size, evaluate))
}

# Some terms, of which those with levels come last, and any local plain columns, as blocks of rows.
sparse_parts <- function(rows, terms) {
  parts <- lapply(terms, function(term) {
    part <- list(level = rows$by[[term$id]], levels = max(1, length(term$levels)))
    if (is.null(term[["raw"]])) {
      return(c(part, list(x = curve_columns(term, rows))))
    }
    c(part, term$raw, list(x = term_input(term, rows), multiplier = rows$multipliers[[term$id]]))
  })
  local <- list(x = rows$local, level = rows$level, levels = rows$block$levels)
  c(parts, if (!is.null(rows$local)) list(local))
}

# The multiples of the dense columns, and then of those parts, that go with some coefficients.
raw_multiples <- function(values, owner, parted, block) {
  parts <- lapply(parted, function(term) {
    map <- term[["raw"]]$map
    own <- values[owner == term$id, , drop = FALSE]
    if (is.null(map)) own else cpp_within_cells(map, own)
  })
  formed <- owner > 0 & !owner %in% vapply(parted, `[[`, 0, "id")
  take <- function(places) list(rbind(0, values)[places + 1, , drop = FALSE])
  dense <- take(c(block$shared %||% which(owner == 0), which(formed)))
  do.call(rbind, c(dense, parts, take(c(integer(), block$index))))
}

# Local features as those of the whitened rows.
whiten_features <- function(features, rows) {
  map <- row_map(rows)
  list(
    local = cbind(map$own * features$local, -map$carried * take_rows(features$local, map$previous)),
    index = cbind(features$index, take_rows(features$index, map$previous))
  )
}
