# From the summary of one pass to a reduced problem: at nodes for the search, and exact for the
# final solve.

#' Functions that reduce rows by passes over them, and read them again only when they must
#' @param summarise (function) Takes a plan, and gives the summary of all rows.
#' @param source (list) A source.
#' @param forced (flag) Use cells wherever they can be used, as tests ask?
#' @return `at_nodes(terms, counts)`; `serves(terms, counts)`, which says whether that would need no
#'   pass; and `reduce(terms)`.
#' @noRd
one_pass_reducer <- function(summarise, source, forced = FALSE) {
  held <- list()
  joined <- last <- NULL
  serves <- function(terms, counts) !is.null(plan_factors(held$cells$plan, terms, counts))
  at_nodes <- function(terms, counts) {
    factors <- plan_factors(held$cells$plan, terms, counts)
    if (is.null(factors)) {
      held$cells <<- renew_summary(summarise, finer_plan(terms, counts, source), held$cells)
      joined <<- NULL
      factors <- plan_factors(held$cells$plan, terms, counts)
    }
    if (!identical(factors, joined$factors)) joined <<- join_summary(held$cells, factors)
    joined
  }
  whole <- function(terms) {
    if (is_few_rows(source, terms) && !forced) {
      return(dense_problem(source$rows, source, terms))
    }
    counts <- vector("list", length(terms))
    if (is.null(plan_factors(held$whole$plan, terms, counts))) {
      plan <- make_plan(terms, counts, source)
      held$whole <<- c(summarise(plan), list(plan = plan))
    }
    whole_problem(held$whole, terms)
  }
  list(at_nodes = at_nodes, serves = serves, reduce = function(terms) {
    bases <- lapply(terms, `[[`, "basis")
    if (is.null(last) || !identical(bases, last$bases)) {
      counts <- final_counts(terms, source, held$cells$plan, forced)
      problem <- if (is.null(counts)) whole(terms) else cell_problem(at_nodes(terms, counts), terms)
      last <<- list(bases = bases, problem = problem)
    }
    last$problem
  })
}

#' Are the rows so few beside the columns that reducing them would cost more than it saves?
#' @param source (list) A source.
#' @param terms (list) Terms with all their settings.
#' @noRd
is_few_rows <- function(source, terms) {
  size <- sum(vapply(terms, compact_size, 0))
  !is.null(source$rows) && is.null(source$rows$folds) && size >= normal_columns &&
    source$n * size <= kept_numbers && all(vapply(terms, function(t) is.null(t$choice), NA))
}

# Columns of up to this many numbers are kept whole, which is 32 MB.
kept_numbers <- 4e6

# Finer cells than the search needs yet may save a pass, and cost little while their sums are few
# beside the rows and each table stays in the processor's cache.
spare_cells <- c(halvings = 6, per_row = 0.1, largest = 1e5, total = 4e5)

#' A plan for some cells, made finer where a width is still to be searched
#' @inheritParams make_plan
#' @noRd
finer_plan <- function(terms, counts, source) {
  plan <- make_plan(terms, counts, source)
  columns <- shared_count(terms[plan$whole], source)
  shapes <- mesh_shapes(plan$meshes)
  check_limit(
    table_sizes(shapes, columns)[["total"]], "numbers", "The sums of one pass need %s numbers",
    "Use a larger {.arg width}, or fewer terms or levels."
  )
  moving <- lengths(counts) > 0 & vapply(terms, has_open_width, NA)
  work <- source$n * sum(moving) * (columns + 2 * sum(moving))
  room <- c(spare_cells[["largest"]], min(spare_cells[["total"]], spare_cells[["per_row"]] * work))
  # Halving the cells along each input at most doubles those that are occupied.
  growth <- 2^(shapes["inputs", ] * c(FALSE, moving)[shapes["term", ] + 1])
  halvings <- 0
  while (halvings < any(moving) * spare_cells[["halvings"]]) {
    if (any(table_sizes(shapes, columns, growth^(halvings + 1)) > room)) break
    halvings <- halvings + 1
  }
  if (halvings == 0) {
    return(plan)
  }
  counts[moving] <- lapply(counts[moving], `*`, 2^halvings)
  make_plan(terms, counts, source)
}

#' Is a term's width still to be searched?
#' @param term (list) A learned term.
#' @noRd
has_open_width <- function(term) !is.null(term$width_name) && !is.null(term$space[[term$width_name]])

#' The number of shared columns, with the responses
#' @param terms (list) Terms with all their settings.
#' @param source (list) A source.
#' @noRd
shared_count <- function(terms, source) {
  source$shared + length(source$scale) + sum(vapply(terms, function(t) (!t$local) * term_size(t), 0))
}

# What the steps of an exact reduction cost, in floating point operations or their equal in time:
# a value of a basis function, a number in the sums, and the work in R for a pair of meshes.
step_costs <- c(value = 300, sum = 400, pair = 2e6)

#' The cells for the exact problem, or `NULL` if taking all columns whole is cheaper
#' @inheritParams make_plan
#' @param plan (list or `NULL`) That of the last pass with cells.
#' @inheritParams one_pass_reducer
#' @noRd
final_counts <- function(terms, source, plan, forced) {
  exact <- vapply(terms, is_exact_in_cells, NA)
  local <- vapply(terms, `[[`, NA, "local")
  if (!any(exact) || NROW(source$block$index) > 0 || any(local & !exact) || sum(local) > 1) {
    return(NULL)
  }
  counts <- vector("list", length(terms))
  counts[exact] <- lapply(terms[exact], exact_counts)
  held <- counts
  for (mesh in plan$meshes) {
    t <- mesh$term
    if (t > 0 && exact[[t]] && !is.null(terms[[t]]$width_name) && all(mesh$counts >= counts[[t]])) {
      held[[t]] <- fewest_cells(mesh$counts, counts[[t]])
    }
  }
  served <- !is.null(plan_factors(plan, terms, held))
  if (served) counts <- held
  # An input with fewer distinct values than nodes is summed at those values.
  for (t in which(exact & !served)) {
    spacing <- phi_survey(terms[[t]]$basis)$spacing
    if (length(spacing) == 1 && !forced && spacing[[1]]$points <= cell_order * counts[[t]]) counts[[t]] <- 0
  }
  shapes <- mesh_shapes(Map(make_mesh, terms[exact], counts[exact]))
  sums <- table_sizes(shapes, shared_count(terms[!exact], source))
  compact <- source$shared + sum(vapply(terms, compact_size, 0))
  collapsed <- sum(exact) == 1 && identical(counts[[which(exact)]], 0)
  flat <- if (collapsed) compact else source$shared + sum(vapply(terms, term_size, 0))
  per_row <- function(columns) 2 * columns^2 + step_costs[["value"]] * columns
  functions <- vapply(counts[exact], function(count) if (all(count == 0)) 1 else cell_order^length(count), 0)
  whole <- shared_count(terms[!exact], source)
  pass <- per_row(whole) + sum(functions)^2 - sum(functions^2) + 2 * sum(functions) * (whole + 4)
  margins <- sum(vapply(which(exact), function(t) max(1, length(terms[[t]]$levels)) * sum((counts[[t]] + 5)^3), 0))
  by_cells <- source$n * pass * (!served) + step_costs[["sum"]] * sums[["total"]] + 6 * flat^3 +
    8 * cell_order * margins +
    step_costs[["pair"]] * sum(exact)^2
  fits <- sums[["total"]] < limits$block && flat <= limits$columns
  if (fits && (forced || by_cells < source$n * per_row(compact))) counts
}

#' Halve numbers of cells as long as they stay whole and enough
#' @param counts,needed (double) The cells along each input, and the fewest that would do.
#' @noRd
fewest_cells <- function(counts, needed) {
  while (any(halved <- counts %% 2 == 0 & counts / 2 >= needed)) counts[halved] <- counts[halved] / 2
  counts
}

#' Can cells give a term's inner products to rounding error?
#' @param term (list) With all its settings.
#' @noRd
is_exact_in_cells <- function(term) {
  # Sums cannot tell a rank that is exactly too low, which matters only with no penalty.
  few <- term$unpenalised && any(vapply(phi_survey(term$basis)$spacing, `[[`, 0, "points") < Inf)
  !few && !is.null(cell_sizes(term)) &&
    (length(term$varying) == 1 || (has_trait(term, "product") && is.null(term$by)))
}

#' The summary of a new pass, with an orthonormal basis of the whole columns, in which they are `r`
#' @inheritParams one_pass_reducer
#' @param plan (list) From `make_plan()`, with meshes.
#' @param last (list or `NULL`) The result for the last such plan.
#' @noRd
renew_summary <- function(summarise, plan, last) {
  same <- !is.null(last) && identical(plan$terms[plan$whole], last$plan$terms[last$plan$whole])
  plan$refining <- same
  summary <- summarise(plan)
  summary$plan <- plan
  if (same) {
    return(c(summary[c("n", "sums", "plan")], last[c("kept", "r", "turn")]))
  }
  columns <- ncol(summary$r)
  independent <- cpp_independent(rbind(summary$r, damping_rows(summary$r, plan)))
  rank <- length(independent$kept)
  summary$kept <- independent$kept
  summary$r <- rbind(independent$r, matrix(0, columns - rank, columns))
  # The sums against a basis are those against the columns times this.
  summary$turn <- matrix(0, columns, columns)
  summary$turn[summary$kept, seq_len(rank)] <-
    cpp_solve_rows(diag(rank), t(independent$r[, summary$kept, drop = FALSE]))
  summary
}

#' Rows that keep the penalised columns outside the cells from being nearly dependent
#'
#' Rounding in the sums would otherwise be magnified without bound in their orthonormal basis. The
#' rows add to lambda about what rounding adds to a sum of squares.
#' @param r (double matrix) The triangular factor of the columns outside the cells.
#' @param plan (list) From `make_plan()`.
#' @noRd
damping_rows <- function(r, plan) {
  whole <- Filter(function(term) !term$local, plan$terms[plan$whole])
  penalised <- column_penalties(whole, !vapply(whole, `[[`, NA, "unpenalised")) > 0
  damped <- ncol(r) - length(plan$scale) - length(penalised) + which(penalised)
  diag(sqrt(1e-15 * colSums(r^2)), ncol(r))[damped, , drop = FALSE]
}

#' A summary over coarser cells, with its sums at their nodes
#' @param summary (list) From `renew_summary()`.
#' @param factors (list) From `plan_factors()`.
#' @noRd
join_summary <- function(summary, factors) {
  summary$sums <- cpp_at_nodes(summary$sums, summary$plan$meshes, factors, summary$turn)
  for (m in seq_along(factors)) {
    if (any(factors[[m]] > 1)) {
      summary$plan$meshes[[m]] <- join_mesh(summary$plan$meshes[[m]], factors[[m]])
    }
  }
  summary$factors <- factors
  summary
}

#' Cut the whole columns of a plan into the parts of a problem
#' @param shared (double matrix) The shared columns, then the responses.
#' @param local (double matrix or `NULL`) The local columns.
#' @param plan (list) From `make_plan()`.
#' @param terms (list) Terms that it serves.
#' @return `x`, `y`, `local`, and in `z` the terms that are taken whole.
#' @noRd
split_columns <- function(shared, local, plan, terms) {
  take <- function(from, ids, after) {
    sizes <- c(vapply(plan$terms[ids], compact_size, 0), after)
    owner <- rep(0:length(sizes), c(ncol(from) - sum(sizes), sizes))
    lapply(0:length(sizes), function(k) from[, owner == k, drop = FALSE])
  }
  is_local <- vapply(terms, `[[`, NA, "local")
  ids <- which(plan$whole & !is_local)
  parts <- take(shared, ids, length(plan$scale))
  problem <- list(x = parts[[1]], z = vector("list", length(terms)), y = parts[[length(parts)]])
  problem$z[ids] <- parts[seq_along(ids) + 1]
  if (!is.null(local)) {
    ids <- which(plan$whole & is_local)
    parts <- take(local, ids, NULL)
    problem$local <- if (ncol(parts[[1]]) > 0) parts[[1]]
    problem$z[ids] <- parts[-1]
  }
  for (t in which(plan$whole)) {
    held <- plan$terms[[t]]
    if (held$size == terms[[t]]$size) next
    wanted <- basis_names(held) %in% basis_names(terms[[t]])
    problem$z[[t]] <- problem$z[[t]][, wanted, drop = FALSE]
  }
  problem
}

#' The problem of a summary that has no mesh
#' @param summary (list) With its plan.
#' @param terms (list) Terms that the plan serves.
#' @noRd
whole_problem <- function(summary, terms) {
  problem <- split_columns(summary$r, summary$local, summary$plan, terms)
  if (summary$plan$compressed) problem[c("level", "block")] <- list(summary$level, summary$plan$block)
  problem
}

#' The exact problem of a summary whose only mesh is of distinct values: a row for each of those, and
#' a triangle for what varies within them
#' @inheritParams cell_problem
#' @noRd
collapsed_problem <- function(summary, terms) {
  mesh <- summary$plan$meshes[[1]]
  term <- terms[[mesh$term]]
  seen <- which(summary$sums$own[[1]] > 0)
  root <- sqrt(summary$sums$own[[1]][seen])
  means <- summary$sums$cross[seen, , drop = FALSE] / root
  within <- t(cpp_gram_factor(diag(ncol(means)) - cpp_multiply(means, means, TRUE), 0)$factor)
  problem <- split_columns(cpp_multiply(rbind(means, within), summary$r), NULL, summary$plan, terms)
  count <- length(mesh$values)
  z <- evaluate_basis(term, mesh$values)[(seen - 1) %% count + 1, , drop = FALSE] * root
  z <- rbind(z, matrix(0, nrow(within), ncol(z)))
  level <- if (!is.null(term$by)) c((seen - 1L) %/% count + 1L, rep(1L, nrow(within)))
  problem$z[[mesh$term]] <- if (term$local) z else split_by_level(z, term, level)
  if (term$local) problem[c("level", "block")] <- list(level, summary$plan$block)
  problem
}

#' The exact problem of a summary with meshes
#' @param summary (list) From `join_summary()`.
#' @inheritParams whole_problem
#' @noRd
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
      gram[owner == a, owner == b] <- parts[[a]]$contract(t(half[, which(column == a), drop = FALSE]))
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

#' A square root of a Gram matrix of nearly orthonormal functions
#'
#' The responses come last, so that no direction dropped as rounding error can seem to explain them.
#' A dropped direction may still have an inner product with them that is well above rounding. It
#' keeps that, with the length at which it would explain as much as any random direction does.
#' @param gram (double matrix) The Gram matrix.
#' @param responses (integer) The rows that belong to the responses.
#' @param n (number) The number of rows of data.
#' @noRd
gram_root <- function(gram, responses, n) {
  others <- setdiff(seq_len(nrow(gram)), responses)
  low <- cpp_gram_factor(gram[others, others, drop = FALSE], 1e-13)
  cross <- gram[responses, others, drop = FALSE]
  lower <- low$factor[low$pivots, , drop = FALSE]
  explained <- cpp_solve_rows(cross[, low$pivots, drop = FALSE], lower)

  missed <- cross - cpp_multiply(explained, low$factor, transpose_b = TRUE)
  size <- sqrt(colSums(missed^2))
  lost <- setdiff(which(size > 1e-14), low$pivots)
  unexplained <- max(min(1, 1 - rowSums(explained^2)), 1e-16)
  reach <- pmin.int(size[lost] * sqrt(max(n, 4 * length(lost)) / unexplained), 1e-6)
  explained <- cbind(explained, missed[, lost, drop = FALSE] / rep(reach, each = nrow(missed)))

  remainder <- diag(length(responses)) - cpp_outer_gram(explained)
  left <- cpp_gram_factor(remainder, 0)$factor
  if (max(abs(remainder - cpp_outer_gram(left)), 0) > 1e-13) {
    # The functions can interpolate the responses, and only full pivoting is then stable.
    return(cpp_gram_factor(gram, 1e-14)$factor)
  }
  root <- matrix(0, nrow(gram), ncol(explained) + ncol(left))
  root[others, seq_along(low$pivots)] <- low$factor
  root[cbind(others[lost], length(low$pivots) + seq_along(lost))] <- reach
  root[responses, ] <- cbind(explained, left)
  root
}
