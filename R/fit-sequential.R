# Joint draws at any number of points, from a covariance that is only ever asked for at a few. The
# points go from coarse to fine, and each block of them is conditioned on the earlier ones around
# it: Vecchia's approximation with grouping (Guinness, Technometrics 60, 2018).

# Fewer than the `first` number of points are drawn exactly. Each later `block` is conditioned on up
# to `near` of its points' `neighbours`, nearest first, and on the coarsest `anchors`, which carry
# what all points share. The first two are powers of 2, so that a block is one part of the tree.
sequential_sizes <- c(first = 1024, block = 256, neighbours = 16, near = 384, anchors = 64)

# A covariance is rounding below the first share of the prior's. Points that others are conditioned
# on get the second share of their variance as a nugget, or a smooth kernel would magnify errors.
sequential_shares <- c(rounding = 1e-13, nugget = 1e-8)

# A plan of draws at the rows `own` of some molded rows, where `covariance(rows)` depends on the
# variables of some `terms` alone, and on a `prior` variance. It has the `point` of each row, or 0;
# their `count`; and `draw(normal)`, with a row for each. `normal(k)` gives k rows of normal values.
plan_sequence <- function(terms, rows, own, covariance, prior) {
  found <- distinct_points(terms, slice_rows(rows, own))
  count <- length(found$first)
  place <- pmax(seq_len(count), sequential_sizes[["first"]] - 1)
  blocks <- split(seq_len(count), as.integer(place %/% sequential_sizes[["block"]]))
  links <- if (length(blocks) > 1) cpp_link_sites(found$sites, sequential_sizes[["neighbours"]])
  floor <- sequential_shares[["rounding"]] * prior
  draw <- function(normal) {
    values <- matrix(0, count, ncol(normal(0)))
    for (block in blocks) {
      tick(paste("point", big(block[[1]]), "of", big(count)))
      given <- if (block[[1]] > 1) conditioning_points(links, block)
      joint <- covariance(pick_rows(rows, own[found$first[c(given, block)]]))
      if (!is.null(links)) diag(joint) <- diag(joint) * (1 + sequential_shares[["nugget"]]) + floor
      values[block, ] <- draw_given(joint, values[given, , drop = FALSE], floor, normal)
    }
    values
  }
  list(point = replace(integer(rows$n), own, found$point), count = count, draw = draw)
}

# The earlier points that a block is conditioned on.
conditioning_points <- function(links, block) {
  near <- unique(c(t(links[rev(seq_len(nrow(links))), block, drop = FALSE]))) + 1
  near <- utils::head(near[near < block[[1]]], sequential_sizes[["near"]])
  union(seq_len(sequential_sizes[["anchors"]]), near)
}

# Draws of the last variables of a covariance, given the `values` of the first.
draw_given <- function(joint, values, floor, normal) {
  given <- seq_len(nrow(values))
  own <- setdiff(seq_len(nrow(joint)), given)
  left <- joint[own, own, drop = FALSE]
  mean <- 0
  known <- if (length(given) > 0) cpp_gram_factor(joint[given, given, drop = FALSE], floor / 2)
  if (length(known$pivots) > 0) {
    lower <- known$factor[known$pivots, , drop = FALSE]
    shared <- cpp_solve_rows(joint[own, known$pivots, drop = FALSE], lower)
    white <- cpp_solve_rows(t(values[known$pivots, , drop = FALSE]), lower)
    mean <- cpp_multiply(shared, white, transpose_b = TRUE)
    left <- left - cpp_outer_gram(shared)
  }
  root <- cpp_gram_factor(left, floor / 2)$factor
  mean + cpp_multiply(root, normal(ncol(root)))
}

# The rows that differ in some terms' variables, from coarse to fine: the `first` row of each
# point, the `sites` by which their neighbours are sought, and the `point` of each row.
distinct_points <- function(terms, rows) {
  places <- do.call(cbind, lapply(terms, term_places, rows))
  keys <- do.call(cbind, c(list(places), rows$multipliers[vapply(terms, `[[`, 0, "id")]))
  point <- rep(1, rows$n)
  for (j in seq_len(ncol(keys))) {
    pair <- complex(real = point, imaginary = keys[, j])
    point <- match(pair, pair)
    if (!anyDuplicated(point)) break
  }
  first <- unique(point)
  sites <- leading_places(places[first, , drop = FALSE])
  order <- cpp_tree_order(sites)
  first <- first[order]
  list(first = first, sites = sites[order, , drop = FALSE], point = match(point, first))
}

# A term's inputs in its widths, or else in their ranges. Its levels lie far apart along the first.
term_places <- function(term, rows) {
  x <- cbind(as_dense(term_input(term, rows)))
  if (ncol(x) == 0) x <- matrix(0, rows$n, 1)
  ends <- cpp_ranges(x)
  spans <- ends[2, ] - ends[1, ]
  unit <- if (length(term_width(term)) == ncol(x)) term_width(term) else spans + (spans == 0)
  x <- cbind(cpp_standardise(x, ends[1, ], unit))
  if (!is.null(term$by)) {
    level <- rows$by[[term$id]] - (rows$unseen[[term$id]] %||% 0)
    x[, 1] <- x[, 1] + (1 + 2 * sqrt(sum((spans / unit)^2))) * level
  }
  x
}

# The tree takes so many coordinates. Of more it gets the leading principal components, which are
# found on so many points.
tree_places <- c(coordinates = 3, points = 100)

leading_places <- function(x) {
  if (ncol(x) <= tree_places[["coordinates"]]) {
    return(x)
  }
  some <- x[scatter_rows(nrow(x), tree_places[["points"]]), , drop = FALSE]
  cpp_multiply(x, svd(t(some) - colMeans(some), min(nrow(some), tree_places[["coordinates"]]), 0)$u)
}
