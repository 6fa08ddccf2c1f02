# The one-pass path. A plan says which terms go in cells. The other columns are taken whole, and
# with the response are reduced to a triangular factor. The summary of a plan adds up over rows, and
# serves every lambda, and every width down to the size of its cells.
#
# A plan holds the `terms`; `whole`, which of them have no cells; `meshes`, in the order of the
# sums; the `shift` and `scale` of the response; and the blueprint's `block`. Beside meshes,
# local columns are a mesh of their own, of no input. With none they are spread out.

# Decide what one pass will collect.
make_plan <- function(terms, counts, source) {
  whole <- lengths(counts) == 0
  terms[whole] <- lapply(terms[whole], richest_candidate)
  meshes <- lapply(which(!whole), function(t) make_mesh(terms[[t]], counts[[t]]))
  local <- NROW(source$block$index) + sum(vapply(terms[whole], function(t) t$local * t$size, 0))
  if (length(meshes) > 0 && local > 0) {
    columns <- list(term = 0, columns = local, levels = source$block$levels, local = TRUE)
    meshes <- c(list(columns), meshes)
  }
  for (t in which(rep(all(whole), length(terms)))) terms[[t]]$local <- FALSE
  plan <- list(terms = terms, whole = whole, shift = source$shift, scale = source$scale)
  # The last mesh has no columns in the sums, so it should be the largest.
  rank <- vapply(meshes, function(mesh) mesh$local - 1 / (1 + mesh_nodes(mesh)), 0)
  plan$meshes <- if (is.unsorted(rank)) meshes[order(rank, method = "radix")] else meshes
  plan
}

# Candidates of up to this many columns are all tried, and nested ones are summarised together.
quick_candidate_size <- 128

# The largest candidate whose columns cost little more than a term's, and include them.
richest_candidate <- function(term) {
  for (value in if (!is.null(term$choice) && has_trait(term, "nested")) candidate_values(term)) {
    other <- with_settings(term, stats::setNames(list(value), term$choice))
    if (other$size > quick_candidate_size) break
    if (other$size > term$size) term <- other
  }
  term
}

# The shapes of some meshes, a column each.
mesh_shapes <- function(meshes) {
  vapply(meshes, function(mesh) {
    c(mesh$term, length(mesh$axes), mesh_nodes(mesh), mesh$levels, mesh$local)
  }, c(term = 0, inputs = 0, nodes = 0, levels = 0, local = 0))
}

# The numbers in the sums of some meshes: the largest table that one loop fills, and all of them.
table_sizes <- function(shapes, columns, growth = 1) {
  nodes <- shapes["nodes", ] * growth
  if (any(nodes == Inf)) {
    return(c(largest = Inf, total = Inf))
  }
  rows <- nodes * shapes["levels", ]
  seen <- c(0, nodes * shapes["levels", ]^(1 - shapes["local", ]))[seq_along(rows)]
  own <- columns + 2^shapes["inputs", ]
  c(largest = max(rows * pmax.int(own, cummax(seen))), total = sum(rows * (own + cumsum(seen))))
}

# For each mesh of a plan, how many cells to join; `NULL` if the plan does not serve.
plan_factors <- function(plan, terms, counts) {
  if (is.null(plan) || !identical(plan$whole, lengths(counts) == 0)) {
    return(NULL)
  }
  for (t in which(plan$whole)) {
    if (!holds_columns(plan$terms[[t]], terms[[t]])) {
      return(NULL)
    }
  }
  factors <- lapply(plan$meshes, function(mesh) {
    wanted <- if (mesh$term > 0) counts[[mesh$term]]
    if (length(mesh$axes) > 0) mesh$counts / wanted else if (any(wanted != 0)) NA else double()
  })
  if (isTRUE(all(c(0, unlist(factors)) %% 1 == 0))) factors
}

# Are the columns of a term among those that a plan holds for it?
holds_columns <- function(held, term) {
  (has_trait(held, "nested") && held$size >= term$size) || identical(held$basis, term$basis)
}

# Columns as the core takes them.
column_set <- function(blocks, rows, shift = double(), scale = double()) {
  list(
    n = rows$n, weights = rows$weights, serial = rows$serial, blocks = blocks, shift = shift,
    scale = scale
  )
}

# The R of a QR decomposition.
triangle <- function(x) cpp_triangle(column_set(list(x), list(n = nrow(x))))

# Some rows as the core takes them under a plan.
planned_rows <- function(rows, plan) {
  whole <- plan$terms[plan$whole]
  is_local <- vapply(whole, `[[`, NA, "local")
  z <- lapply(whole, compact_columns, rows)
  if (length(plan$meshes) == 0 && !is.null(rows$local)) rows$x <- plain_columns(rows)
  plain <- if (!is.null(rows$x) || rows$intercept) list(rows$x)
  local <- if (any(is_local)) do.call(cbind, c(list(rows$local), z[is_local])) else rows$local
  list(
    columns = column_set(c(plain, z[!is_local], list(rows$y)), rows, plan$shift, plan$scale),
    meshes = lapply(plan$meshes, function(mesh) {
      if (mesh$term == 0) {
        return(place_rows(mesh, local, rows$level))
      }
      x <- term_input(plan$terms[[mesh$term]], rows)
      (if (is.null(mesh$values)) place_rows else place_values)(mesh, x, rows$by[[mesh$term]])
    })
  )
}

# Add up a function of the rows under a plan, in blocks if the plan makes columns.
sum_planned <- function(rows, plan, fun, add) {
  local <- if (all(plan$whole)) rows$block$index > 0
  size <- sum(vapply(plan$terms[plan$whole], compact_size, 0), local)
  # A block would cut the links between serial rows.
  if (size == 0 || !is.null(rows$serial)) {
    check_matrix_size(rows$n, size, "Use {.fn phi_smooth}, whose columns are never formed.")
    return(fun(planned_rows(rows, plan), rows))
  }
  total <- NULL
  # Blocks stay long enough for their QR to outweigh the merging.
  map_blocks(rows, min(size, 500), function(block) {
    total <<- add(total, fun(planned_rows(block, plan), block))
    NULL
  })
  total
}

# The summary of some rows: `n`; `r`, rows with the inner products of the shared columns and the
# response; and the meshes' `sums`.
summarise_rows <- function(rows, plan) {
  sum_planned(rows, plan, add = add_summaries, function(planned, rows) {
    summary <- list(n = as.double(rows$n))
    # A pass that only refines the cells keeps the triangle of the last.
    if (!isTRUE(plan$refining)) summary$r <- cpp_triangle(planned$columns)
    summary$sums <- cpp_cell_sums(planned$meshes, planned$columns)
    summary
  })
}

# The summary of two sets of rows together.
add_summaries <- function(a, b) {
  if (is.null(a) || is.null(b)) {
    return(a %||% b)
  }
  total <- list(n = a$n + b$n, ties = merge_ties(a$ties, b$ties))
  total$r <- if (!is.null(a[["r"]])) triangle(rbind(a$r, b$r))
  total$sums <- list(own = add_lists(a$sums$own, b$sums$own), cross = a$sums$cross + b$sums$cross)
  total
}

# The residuals of some rows, summed in the bins of some probes.
bin_planned <- function(rows, plan, values, probes) {
  sum_planned(rows, plan, add = add_numbers, function(planned, rows) {
    placed <- place_probes(probes, plan$terms, rows)
    cpp_bin_residuals(planned$meshes, planned$columns, values, placed)
  })
}

# The sum of two vectors.
add_numbers <- function(a, b) if (is.null(a)) b else a + (b %||% 0)

# Probes with the rows to be placed in them, as the core takes them.
place_probes <- function(probes, terms, rows) {
  lapply(probes, function(probe) {
    multiplier <- rows$multipliers[[probe$term]]
    if (any(multiplier != 0)) {
      # A mean square of 1 leaves the residuals their size.
      multiplier <- multiplier / max(abs(multiplier))
      probe$multiplier <- multiplier / sqrt(mean(multiplier^2))
    }
    place_rows(probe, term_input(terms[[probe$term]], rows), rows$by[[probe$term]])
  })
}
