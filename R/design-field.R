# Whitening rows by a Gaussian process and the noise together. Tied rows are reflected onto their
# site's mean and contrasts that the process does not touch, and the means are whitened as in
# src/prior/field.h. Molded rows with positive weights then have a `field`:
#   sites, nuggets   the distinct inputs, in the metric and the order of their tree; and for each
#                    the variance, over sigma^2, of its mean's noise
#   site, first      the site of each row, and the row that holds each site's whitened mean
#   root             the root of each row's weight, or `NULL`
#   neighbours       of each site
# and, once its settings are known,
#   term, lambda     the process
#   scales           its covariance
#   weights          of the neighbours
#   log_det          the log determinant of the rows' covariance, less that of the noise alone

# Each site costs the cube of its neighbours. It has the first number, and its share of the second,
# so that few sites come near the exact answer; but no more than the third.
field_neighbours <- c(least = 20, shared = 2.4e5, most = 100)

# In the order of `Whitening` in src/prior/field.h.
whitenings <- c(apply = 0L, transposed = 1L, inverse = 2L, squares = 3L)

# The distinct rows of a matrix, in the order of their tree. Returns the `sites` in those
# coordinates, the `first` row of each, and the `site` of each row.
ordered_sites <- function(x, place = identity) {
  columns <- lapply(seq_len(ncol(x)), function(j) x[, j])
  sorted <- do.call(order, columns)
  fresh <- c(TRUE, Reduce(`|`, lapply(columns, function(column) diff(column[sorted]) != 0)))
  first <- sorted[fresh]
  sites <- place(x[first, , drop = FALSE])
  order <- cpp_tree_order(sites)
  ranks <- replace(order, order, seq_along(order))
  list(
    sites = sites[order, , drop = FALSE], first = first[order],
    site = replace(sorted, sorted, ranks[cumsum(fresh)])
  )
}

# A field's sites and their neighbours.
link_field <- function(basis, x, weights, count = NULL) {
  field <- ordered_sites(as.matrix(x), function(x) field_points(basis, x))
  field$root <- if (!is.null(weights)) sqrt(weights)
  n <- length(field$first)
  field$nuggets <- 1 / c(site_sums(weights %||% rep(1, NROW(x)), field))
  usual <- field_neighbours[["least"]] + field_neighbours[["shared"]] / n
  usual <- min(usual, field_neighbours[["most"]])
  field$neighbours <- cpp_link_sites(field$sites, min(count %||% usual, n - 1))
  field
}

# The field of a fitted process on some rows.
settled_field <- function(term, lambda, rows,
                          field = link_field(term$basis, term_input(term, rows), rows$weights)) {
  field[c("term", "lambda")] <- list(term, lambda)
  with_scales(field, field_scales(term$basis, lambda))
}

# A field with the weights and the determinant that follow from some scales.
with_scales <- function(field, scales) {
  field[c("scales", "weights")] <- list(scales, NULL)
  field$weights <- cpp_field_weights(field, field$neighbours)
  own <- field$weights[nrow(field$weights), ]
  field$log_det <- -2 * cpp_log_sum(own) - cpp_log_sum(field$nuggets)
  field
}

# Has a field more rows than sites?
has_tied_sites <- function(field) length(field$first) < length(field$site)

# The sums of some columns over the rows of each site.
site_sums <- function(columns, field) {
  if (has_tied_sites(field)) {
    unname(rowsum(columns, field$site))
  } else {
    as.matrix(take_rows(columns, field$first))
  }
}

# Exchange each site's weighted rows for its weighted mean and contrasts. This is its own inverse.
reflect_sites <- function(columns, field) {
  if (!has_tied_sites(field)) {
    return(columns)
  }
  normal <- (field$root %||% 1) * sqrt(field$nuggets)[field$site]
  normal[field$first] <- normal[field$first] + 1
  along <- site_sums(normal * columns, field) / normal[field$first]
  normal * along[field$site, , drop = FALSE] - columns
}

# Multiply columns that have a row for each site by the field's triangular factor, in some way.
whiten_sites <- function(columns, field, how = "apply") {
  cpp_whiten(field$neighbours, field$weights, whitenings[[how]], columns)
}

# Whiten columns by a field, or apply the transpose of that map.
whiten_field <- function(columns, field, transposed = FALSE) {
  out <- as.matrix(columns)
  first <- field$first
  if (transposed) {
    out[first, ] <- whiten_sites(out[first, , drop = FALSE], field, "transposed") *
      sqrt(field$nuggets)
    out <- reflect_sites(out, field) * (field$root %||% 1)
  } else {
    out <- reflect_sites(out * (field$root %||% 1), field)
    out[first, ] <- whiten_sites(out[first, , drop = FALSE] * sqrt(field$nuggets), field)
  }
  if (is.matrix(columns)) out else c(out)
}
