# The exact problem, for the final solve, from sums over cells.

# What the steps of an exact reduction cost, in floating point operations or their equal in time:
# a value of a basis function, a number in the sums, and the work in R for a pair of meshes.
step_costs <- c(value = 300, sum = 400, pair = 2e6)

# The cells for the exact problem, or `NULL` if taking all columns whole is cheaper.
final_counts <- function(terms, source, plan, forced) {
  exact <- vapply(terms, is_exact_in_cells, NA)
  local <- vapply(terms, `[[`, NA, "local")
  sparse <- any(NROW(source$block$index) > 0, local & !exact, sum(local) > 1)
  if (!any(exact) || sparse || shuns_cells(source, terms)) {
    return(NULL)
  }
  counts <- vector("list", length(terms))
  counts[exact] <- lapply(terms[exact], exact_counts)
  held <- held_counts(terms, counts, plan)
  served <- !is.null(plan_factors(plan, terms, held))
  if (served) {
    counts <- held
  } else if (!forced) {
    counts[exact] <- Map(counts_or_values, terms[exact], counts[exact], held[exact])
  }
  costs <- reduction_costs(terms, counts, source, served)
  if (costs[["cells"]] < if (forced) Inf else costs[["whole"]]) counts
}

# Are cells of no use, since they cannot whiten rows or skip the zeros of crossed levels?
shuns_cells <- function(source, terms) {
  is_correlated(source$rows) || any(vapply(terms, is_crossed, NA))
}

# Is a term a random effect outside the sparse block?
is_crossed <- function(term) !term$local && has_trait(term, "random")

# Numbers of cells that the last pass can give, where it has enough.
held_counts <- function(terms, counts, plan) {
  for (mesh in plan$meshes) {
    t <- mesh$term
    needed <- if (t > 0 && !is.null(terms[[t]]$width_name)) counts[[t]]
    if (!is.null(needed) && all(mesh$counts >= needed | mesh$counts == 0)) {
      counts[[t]] <- fewest_cells(mesh$counts, needed)
    }
  }
  counts
}

# The cells of a term, or 0 if its input has fewer distinct values than they have nodes.
counts_or_values <- function(term, counts, held) {
  spacing <- phi_survey(term$basis)$spacing
  few <- length(spacing) == 1 && (held == 0 || spacing[[1]]$points <= cell_order * counts)
  if (few) 0 else counts
}

# The cost of the exact problem by `cells`, infinite past a limit, and with all columns `whole`.
reduction_costs <- function(terms, counts, source, served) {
  exact <- lengths(counts) > 0
  counts <- counts[exact]
  whole <- shared_count(terms[!exact], source)
  sums <- table_sizes(mesh_shapes(Map(make_mesh, terms[exact], counts)), whole)[["total"]]
  compact <- source$shared + sum(vapply(terms, compact_size, 0))
  flat <- source$shared + sum(vapply(terms, term_size, 0))
  per_row <- function(columns) 2 * columns^2 + step_costs[["value"]] * columns
  functions <- vapply(counts, function(count) cell_order^sum(count > 0), 0)
  pass <- per_row(whole) + sum(functions)^2 - sum(functions^2) + 2 * sum(functions) * (whole + 4)
  levels <- pmax.int(1, lengths(lapply(terms[exact], `[[`, "levels")))
  margins <- sum(levels * vapply(counts, function(count) sum((count + 5)^3), 0))
  cells <- source$n * pass * (!served) + step_costs[["sum"]] * sums + 6 * flat^3 +
    8 * cell_order * margins + step_costs[["pair"]] * sum(exact)^2
  fits <- sums < limits$block && flat <= limits$columns
  c(cells = if (fits) cells else Inf, whole = source$n * per_row(compact))
}

# Halve numbers of cells as long as they stay whole and enough.
fewest_cells <- function(counts, needed) {
  while (any(halved <- counts %% 2 == 0 & counts / 2 >= needed)) counts <- counts / (1 + halved)
  counts
}

# Can cells give a term's inner products to rounding error?
is_exact_in_cells <- function(term) {
  # Sums cannot tell a rank that is exactly too low, which matters only with no penalty.
  few <- term$unpenalised && any(vapply(phi_survey(term$basis)$spacing, `[[`, 0, "points") < Inf)
  !few && !is.null(cell_sizes(term)) &&
    (length(term$varying) == 1 || (has_trait(term, "product") && is.null(term$by)))
}

# The exact problem of one mesh of values: a triangle for each level, and one for within the values.
collapsed_problem <- function(summary, terms) {
  mesh <- summary$plan$meshes[[1]]
  term <- terms[[mesh$term]]
  seen <- which(summary$sums$own[[1]] > 0)
  root <- sqrt(summary$sums$own[[1]][seen])
  means <- summary$sums$cross[seen, , drop = FALSE] / root
  within <- t(cpp_gram_factor(diag(ncol(means)) - cpp_multiply(means, means, TRUE), 0)$factor)
  count <- length(mesh$values)
  own <- seq_len(term$size)
  z <- evaluate_basis(term, mesh$values)[(seen - 1) %% count + 1, , drop = FALSE] * root
  members <- split(seq_along(seen), (seen - 1L) %/% count + 1L)
  parts <- lapply(members, function(i) triangle(cbind(take_rows(z, i), take_rows(means, i))))
  stack <- do.call(rbind, c(parts, list(cbind(matrix(0, nrow(within), term$size), within))))
  whole <- cpp_multiply(stack[, -own, drop = FALSE], summary$r)
  problem <- split_columns(whole, NULL, summary$plan, terms)
  level <- rep(c(as.integer(names(parts)), 1L), c(vapply(parts, nrow, 0), nrow(within)))
  problem$z[[mesh$term]] <-
    split_by_level(stack[, own, drop = FALSE], term, if (!is.null(term$by)) level)
  problem
}

# The exact problem of a summary with meshes
cell_problem <- function(summary, terms) {
  meshes <- summary$plan$meshes
  if (length(meshes) == 1 && !is.null(meshes[[1]]$values)) {
    return(collapsed_problem(summary, terms))
  }
  parts <- Map(function(mesh, weights) {
    products <- switch(length(mesh$axes) + 1, value_products, line_products, surface_products)
    products(terms[[mesh$term]], mesh, weights)
  }, meshes, summary$sums$own)
  rank <- nrow(summary$r)
  owner <- rep(0:length(parts), c(rank, vapply(parts, function(part) nrow(part$r), 0)))
  node <- rep(seq_along(meshes), vapply(meshes, function(mesh) mesh_nodes(mesh) * mesh$levels, 0))
  column <- c(integer(rank), node[node < length(meshes)])
  gram <- diag(length(owner))
  for (b in seq_along(parts)) {
    half <- parts[[b]]$contract(summary$sums$cross[node == b, column < b, drop = FALSE])
    gram[owner == b, owner == b] <- parts[[b]]$gram
    gram[owner == 0, owner == b] <- t(half[, seq_len(rank), drop = FALSE])
    for (a in seq_len(b - 1)) {
      gram[owner == a, owner == b] <-
        parts[[a]]$contract(t(half[, which(column == a), drop = FALSE]))
    }
  }
  lower <- lower.tri(gram)
  gram[lower] <- t(gram)[lower]
  responses <- which(summary$kept > ncol(summary$r) - length(summary$plan$scale))
  root <- gram_root(gram, responses, summary$n)
  rotate <- function(b, r) cpp_multiply(root[owner == b, , drop = FALSE], r, TRUE)
  problem <- split_columns(rotate(0, summary$r), NULL, summary$plan, terms)
  for (b in seq_along(parts)) problem$z[[meshes[[b]]$term]] <- rotate(b, parts[[b]]$r)
  problem
}

# A square root of a Gram matrix of nearly orthonormal functions. The responses come last, so that
# no direction dropped as rounding error can seem to explain them. A dropped direction may still
# have an inner product with them that is well above rounding. It keeps that, with the length at
# which it would explain as much as any random direction does.
gram_root <- function(gram, responses, n, tolerance = 1e-13) {
  others <- setdiff(seq_len(nrow(gram)), responses)
  low <- cpp_gram_factor(gram[others, others, drop = FALSE], tolerance)
  cross <- gram[responses, others, drop = FALSE]
  lower <- low$factor[low$pivots, , drop = FALSE]
  explained <- cpp_solve_rows(cross[, low$pivots, drop = FALSE], lower)

  missed <- cross - cpp_multiply(explained, low$factor, transpose_b = TRUE)
  size <- sqrt(colSums(missed^2))
  lost <- setdiff(which(size > 1e-14), low$pivots)
  own <- gram[responses, responses, drop = FALSE]
  unexplained <- max(min(1, diag(own) - rowSums(explained^2)), 1e-16)
  reach <- pmin.int(size[lost] * sqrt(max(n, 4 * length(lost)) / unexplained), 1e-6)
  explained <- cbind(explained, missed[, lost, drop = FALSE] / rep(reach, each = nrow(missed)))

  remainder <- own - cpp_outer_gram(explained)
  left <- cpp_gram_factor(remainder, 0)$factor
  if (length(low$pivots) >= n || max(abs(remainder - cpp_outer_gram(left)), 0) > 1e-13) {
    # The functions can interpolate the responses, and only full pivoting is then stable.
    return(cpp_gram_factor(gram, 1e-14)$factor)
  }
  root <- matrix(0, nrow(gram), ncol(explained) + ncol(left))
  root[others, seq_along(low$pivots)] <- low$factor
  root[cbind(others[lost], length(low$pivots) + seq_along(lost))] <- reach
  root[responses, ] <- cbind(explained, left)
  root
}
