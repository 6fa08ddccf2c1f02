# The columns of a sited process: see phi-sites.R. A row at a site has that site's value. Any other
# is kriged from a few sites, and keeps the variance that they leave.

# So many sites serve a value, and a derivative. Half of a derivative's lie ever farther out, since
# close ones differ mostly by their nuggets.
kriged_sites <- c(value = 20, slope = 60)

# The site of each of some rows, or `NA`.
row_sites <- function(term, rows) {
  x <- cbind(rows$by[[term$id]] %||% 1, term_input(term, rows))
  table <- cbind(term$basis$level, term$basis$places)
  count <- as.double(nrow(table))
  site <- same <- 0
  for (j in seq_len(ncol(x))) {
    keys <- same * count + match(table[, j], table[, j])
    site <- match(site * count + match(x[, j], table[, j]), keys)
    same <- match(keys, keys)
  }
  site
}

# The rows that are at no site, in a list by level. New levels have negative names.
unsited_rows <- function(term, rows, site) {
  level <- rep_len(rows$by[[term$id]] %||% 1L, rows$n)
  unseen <- rep_len(rows$unseen[[term$id]] %||% 0, rows$n)
  own <- which(is.na(site) | unseen > 0)
  split(own, as.integer(ifelse(unseen > 0, -unseen, level))[own])
}

# The `local` weights of some rows, with the `index` of the site of each or 0; and the `prior`
# variance or covariance, times lambda, that these leave.
site_features <- function(term, rows, spread = FALSE, joint = FALSE) {
  sloped <- !is.null(rows$slopes)
  site <- if (sloped) rep(NA_integer_, rows$n) else row_sites(term, rows)
  others <- unsited_rows(term, rows, site)
  size <- if (length(others) > 0) kriged_sites[[1 + sloped]] else 1
  local <- matrix(rep(1:0, rows$n * c(1, size - 1)) + 0, rows$n, size)
  index <- replace(matrix(0L, rows$n, size), seq_len(rows$n), site)
  joint <- spread && joint
  if (joint) check_joint_rows(rows$n)
  prior <- if (joint) matrix(0, rows$n, rows$n) else double(rows$n)
  members <- split(seq_along(term$basis$level), term$basis$level)
  for (level in names(others)) {
    own <- others[[level]]
    found <- krige_level(term, slice_rows(rows, own), members[[level]], size, spread + joint)
    local[own, ] <- found$weights
    index[own, ] <- found$sites
    if (joint) prior[own, own] <- found$spread else if (spread) prior[own] <- found$spread
  }
  multiplier <- rep_len(rows$multipliers[[term$id]] %||% 1, rows$n)
  prior <- prior * if (joint) outer(multiplier, multiplier) else multiplier^2
  list(local = local * multiplier, index = index, prior = prior)
}

# The same for rows of one level, which has some `sites`. A new level has none.
krige_level <- function(term, rows, sites, size, spread) {
  basis <- term$basis
  field <- site_field(basis, sites %||% 1)
  if (is.null(sites)) field$nuggets <- 1 / .Machine$double.xmin
  directions <- diag(1 / basis$linked, length(basis$linked))
  targets <- krige_targets(linked_points(basis, term_input(term, rows)), directions, rows)
  found <- cpp_kriging_weights(field, targets, size, !is.null(rows$slopes), spread)
  found$sites <- if (is.null(sites)) 0L else sites[found$sites + 1L]
  found
}

# Points as the core takes them, with any derivative that their rows stand for. Each input has a row
# of `directions`.
krige_targets <- function(points, directions, rows) {
  if (is.null(rows$slopes)) {
    return(points)
  }
  list(points = points, multiples = rows$slopes + 0, direction = directions[rows$along, ])
}

# Those weights, with the rest as attributes. A term that is not `included` has none.
site_weights <- function(term, rows, spread, joint, included = TRUE) {
  if (!included) {
    return(structure(matrix(0, rows$n, 0), index = matrix(0L, rows$n, 0)))
  }
  found <- site_features(term, rows, spread, joint)
  structure(found$local, index = found$index, prior = found$prior)
}

# The columns of all sites.
site_columns <- function(term, rows) {
  check_matrix_size(rows$n, term$size, "Use fewer rows, or give the process a {.arg rank}.")
  found <- site_features(term, rows)
  used <- found$index > 0 & found$local != 0
  columns <- matrix(0, rows$n, term$size)
  columns[cbind(row(used)[used], found$index[used])] <- found$local[used]
  columns
}

# The levels together are kriged at no more than the first number of rows, or each at the second, to
# find their averages over all rows.
averaged_rows <- c(all = 2e5, each = 200)

# The multiple of each site's value in the term's average, or in that of `each` level.
site_means <- function(term, rows, each) {
  levels <- length(term$levels)
  if (each) rows$multipliers <- NULL
  if (each && levels > 0) {
    count <- max(averaged_rows[["all"]] / levels, averaged_rows[["each"]])
    some <- thin(seq_len(rows$n), floor(count))
    x <- take_rows(term_input(term, rows), rep(some, levels))
    rows <- lone_rows(term, x, rep(seq_len(levels), each = length(some)))
  }
  found <- site_features(term, rows)
  sums <- level_sums(cbind(c(found$local)), c(found$index) + 1L, term$size + 1)[-1]
  sums / rows$n * if (each) max(levels, 1) else 1
}

# The engine's group of a term, if it has one: its `key`, its number of `levels`, and the `level` of
# each of any rows. Sites that are linked anew are another group.
term_group <- function(term, rows = NULL) {
  if (is_sited(term)) {
    key <- toString(c("(sites)", term$id, dim(term$basis$neighbours), term$basis$linked))
    list(key = key, levels = term$size, level = if (!is.null(rows)) row_sites(term, rows))
  } else if (!is.null(term$by)) {
    list(key = term$by, levels = length(term$levels), level = rows$by[[term$id]])
  }
}
