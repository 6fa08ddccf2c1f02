# The sparse block. A row meets only its own level of a factor, so the columns of that factor, of
# its interactions and of the terms that have it as `by` are held once, for each row's own level.
# These are the local columns, and the solvers eliminate them level by level.
#
# A blueprint's `block` holds the factor's `key` and its number of `levels`; `plain`, the number of
# plain columns; `shared`, the places among those of the ones that are not local; and `index`, the
# place of each local plain column (by row) in each level (by column), or 0 where it has none. If
# there are any, it is `sparse`, and `built` says which columns of plain_matrix() are which.

# With fewer levels than this, a factor's plain columns cost less as dense ones.
sparse_levels <- 32

# A `by` term is reckoned to have this many columns per level, in choosing the factor.
usual_curve_size <- 10

# About how many columns random curves and areas have, each of which meets every shared function.
border_size <- function(blueprint) {
  size <- 0
  for (term in blueprint$terms[with_trait(blueprint$terms, "random")]) {
    each <- has_trait(term, "spline") * usual_curve_size + has_trait(term, "areas")
    size <- size + each * length(blueprint$levels[[term$by]])
  }
  size
}

# How many plain columns each term of a formula has, without making them.
plain_term_sizes <- function(blueprint, frame) {
  coding <- attr(blueprint$plain, "factors")
  keys <- plain_variable_keys(blueprint)
  levels <- lengths(blueprint$levels)[keys]
  levels[keys %in% blueprint$logical] <- 2
  columns <- vapply(keys, function(key) NCOL(frame$columns[[key]]), 0)
  counts <- (coding > 0) * ifelse(is.na(levels), columns, levels - 1) +
    (coding == 2) * !is.na(levels)
  apply(counts + (coding == 0), 2, prod)
}

# The keys of the variables of the plain terms, in the order of their terms object.
plain_variable_keys <- function(blueprint) {
  vapply(as.list(attr(blueprint$plain, "variables"))[-1], variable_key, "")
}

# Pick the factor with the most local columns, and refuse a model that is too large even so.
choose_block <- function(blueprint, frame) {
  by <- unlist(lapply(blueprint$terms, `[[`, "by"))
  if (length(blueprint$plain_keys) + length(by) == 0 || isTRUE(blueprint$dense)) {
    return(NULL)
  }
  levels <- lengths(blueprint$levels)
  sizes <- if (length(blueprint$plain_keys) > 0) plain_term_sizes(blueprint, frame) else 0
  local <- vapply(names(levels), function(key) {
    coded <- levels[[key]] >= sparse_levels &&
      identical(blueprint$contrasts[[key]], "contr.treatment")
    row <- match(key, plain_variable_keys(blueprint))
    if (coded) sum(sizes[attr(blueprint$plain, "factors")[row, ] > 0]) else 0
  }, 0)
  curves <- vapply(names(levels), function(key) sum(by == key), 0)
  saved <- local + usual_curve_size * levels * curves
  best <- if (any(saved > 0)) which.max(saved)
  dense <- sum(sizes) - sum(local[best])
  check_limit(
    dense, "columns", "Outside its largest factor, the model has %s plain columns",
    paste(
      "Merge levels, or check which variables should be factors.",
      "The largest factor needs treatment contrasts."
    )
  )
  if (!is.null(best)) {
    check_block_size(local[[best]] / levels[[best]], dense, levels[[best]])
    list(key = names(levels)[[best]], levels = levels[[best]], sparse = local[[best]] > 0)
  }
}

# Refuse a sparse block that is too large.
check_block_size <- function(local, shared, levels) {
  local <- ceiling(local)
  check_limit(
    levels * local * (local + shared), "block",
    paste(
      "{big(levels * local)} columns in {big(levels)} levels,",
      "beside {big(shared)} others, need %s numbers"
    ),
    "Merge levels, drop an interaction, or use a larger {.arg width}."
  )
}

# The plain matrix is built with these in place of the factor's levels, and every row in the second.
# The first is the baseline. The columns of the last two show how levels are ordered in a term.
stand_in_levels <- c("\r1\r", "\r2\r", "\r3\r")

# Complete a blueprint's block, now that its plain columns are named.
place_block <- function(blueprint) {
  if (blueprint$block$sparse) {
    blueprint <- expand_stand_ins(blueprint)
  } else {
    blueprint$block$shared <- seq_along(blueprint$plain_names)
    blueprint$block$index <- matrix(0L, 0, blueprint$block$levels)
  }
  blueprint$block$plain <- length(blueprint$plain_names)
  blueprint
}

# Work out all plain columns from those that the stand-in levels give.
expand_stand_ins <- function(blueprint) {
  names <- blueprint$plain_names
  labels <- blueprint$levels[[blueprint$block$key]]
  which <- integer(length(names))
  for (k in 1:3) which[grepl(stand_in_levels[[k]], names, fixed = TRUE)] <- k
  # Each column of the third stand-in becomes one for each level after the second.
  runs <- rle(4 * blueprint$assign + which)$lengths
  run <- rep(seq_along(runs), runs)
  pieces <- lapply(split(seq_along(names), run), function(own) {
    level <- if (which[[own[[1]]]] == 3) 3:length(labels) else which[[own[[1]]]]
    cbind(column = rep(own, length(level)), level = rep(level, each = length(own)))
  })
  full <- do.call(rbind, pieces)
  column <- full[, "column"]
  level <- full[, "level"]
  local <- which(which == 2)
  # The kth column of any stand-in within a term belongs with the kth of the second.
  rank <- stats::ave(seq_along(names), which, blueprint$assign, FUN = seq_along)
  row <- match(paste(blueprint$assign, rank), paste(blueprint$assign, rank)[local])
  index <- matrix(0L, length(local), length(labels))
  index[cbind(row[column], level)[level > 0, , drop = FALSE]] <- which(level > 0)
  own <- column[level > 0]
  blueprint$plain_names <- replace(names[column], level > 0, paste0(
    sub("\r[123]\r.*", "", names)[own], labels[level], sub(".*\r[123]\r", "", names)[own]
  ))
  blueprint$assign <- blueprint$assign[column]
  blueprint$block[c("shared", "index", "built")] <- list(
    which(level == 0), index, list(shared = which(which == 0), local = local)
  )
  blueprint
}

# Local columns as the dense columns of all levels.
spread_local <- function(local, level, index, size) {
  n <- nrow(local)
  check_matrix_size(n, size, "Use fewer rows or levels.")
  out <- matrix(0, n, size)
  for (j in seq_len(ncol(local))) {
    place <- index[j, level]
    out[(seq_len(n) + (place - 1) * n)[place > 0]] <- local[place > 0, j]
  }
  out
}

# Shared and local plain columns as one dense matrix.
spread_plain <- function(shared, local, level, block) {
  if (is.null(local)) {
    return(shared)
  }
  out <- spread_local(local, level, block$index, block$plain)
  out[, block$shared] <- shared
  out
}
