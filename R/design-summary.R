# The summaries of passes over the rows, kept for as long as they serve.

# Functions that reduce rows by passes over them, `summarise(plan)`, and read them again only when
# they must: `at_nodes(terms, counts)`; `serves(terms, counts)`, which says whether that would need
# no pass; `counts(terms)`, the cells for their exact problem or `NULL`; and `reduce(terms)`.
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
    if (!forced && is_few_rows(source, terms)) {
      return(dense_problem(source$rows, source, terms))
    }
    counts <- vector("list", length(terms))
    if (is.null(plan_factors(held$whole$plan, terms, counts))) {
      plan <- make_plan(terms, counts, source)
      held$whole <<- c(summarise(plan), list(plan = plan))
    }
    split_columns(held$whole$r, NULL, held$whole$plan, terms)
  }
  counts <- function(terms) {
    bases <- lapply(terms, `[[`, "basis")
    if (is.null(last) || !identical(bases, last$bases)) {
      last <<- list(bases = bases, counts = final_counts(terms, source, held$cells$plan, forced))
    }
    last$counts
  }
  list(at_nodes = at_nodes, serves = serves, counts = counts, reduce = function(terms) {
    cells <- counts(terms)
    last$problem <<- last$problem %||%
      if (is.null(cells)) whole(terms) else cell_problem(at_nodes(terms, cells), terms)
    last$problem
  })
}

# Are the rows so few beside the columns that reducing them would cost more than it saves?
is_few_rows <- function(source, terms) {
  size <- sum(vapply(terms, term_size, 0), source$block$plain)
  !is.null(source$rows) && is.null(source$rows$folds) && size >= normal_columns &&
    source$n * size <= kept_numbers && all(vapply(terms, function(t) is.null(t$choice), NA))
}

# Columns of up to this many numbers are kept whole, which is 32 MB.
kept_numbers <- 4e6

# Finer cells than the search needs yet may save a pass, and cost little while their sums are few
# beside the rows and each table stays in the processor's cache.
spare_cells <- c(halvings = 6, per_row = 0.1, largest = 1e5, total = 4e5)

# A plan for some cells, made finer where a width is still to be searched.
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

# Is a term's width still to be searched?
has_open_width <- function(term) {
  !is.null(term$width_name) && !is.null(term$space[[term$width_name]])
}

# The number of shared columns, with the responses.
shared_count <- function(terms, source) {
  sizes <- vapply(terms, function(term) (!term$local) * term_size(term), 0)
  source$shared + length(source$scale) + sum(sizes)
}

# The summary of a new pass, with an orthonormal basis of the whole columns, in which they are `r`.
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

# Rows that keep the penalised columns outside the cells from being nearly dependent. Rounding in
# the sums would otherwise be magnified without bound in their orthonormal basis. The rows add to
# lambda about what rounding adds to a sum of squares.
damping_rows <- function(r, plan) {
  whole <- Filter(function(term) !term$local, plan$terms[plan$whole])
  penalised <- column_penalties(whole, !vapply(whole, `[[`, NA, "unpenalised")) > 0
  damped <- ncol(r) - length(plan$scale) - length(penalised) + which(penalised)
  diag(sqrt(1e-15 * colSums(r^2)), ncol(r))[damped, , drop = FALSE]
}

# A summary over coarser cells, with its sums at their nodes.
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

# Cut the whole columns of a plan into the parts of a problem.
split_columns <- function(shared, local, plan, terms) {
  take <- function(from, ids, after) {
    sizes <- c(vapply(plan$terms[ids], compact_size, 0), after)
    owner <- rep(0:length(sizes), c(ncol(from) - sum(sizes), sizes))
    lapply(0:length(sizes), function(k) from[, owner == k, drop = FALSE])
  }
  is_local <- vapply(plan$terms, `[[`, NA, "local")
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
