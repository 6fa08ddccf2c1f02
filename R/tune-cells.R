# The reduced problem whose carriers are cells. They are refined as the widths narrow.

# The search needs about six digits of a basis. Cells give that at the first multiple of the size
# that gives them all, and are kept up to the second. They still give three digits at the last,
# which will do for a step on the way.
search_cell <- c(usual = 4, kept = 5, coarsest = 6)

# The bulk of an input starts with this many cells.
least_cells <- 2

# An input's distinct values carry a curve at any width, after one pass. They are used if they are
# no more than the nodes of so many cells, or if their pairs are no more than so many for each row.
few_values <- c(cells = 8, pairs = 4)

has_few_values <- function(term) {
  survey <- phi_survey(term$basis)
  most <- max(few_values[["cells"]] * cell_order, sqrt(few_values[["pairs"]] * survey$rows))
  length(term$varying) == 1 && is.null(term$by) && survey$spacing[[1]]$points <= most
}

# The `counts` of cells that stay, and for each width that needs more its `reach` in one cell.
cell_layout <- function(state) {
  layout <- list(counts = vector("list", length(state$terms)))
  for (term in state$terms) {
    t <- term$id
    if (has_open_width(term) && has_few_values(term)) {
      layout$counts[[t]] <- 0
    } else if (has_open_width(term)) {
      spans <- input_spans(term)
      layout$moving <- c(layout$moving, t)
      layout$term <- c(layout$term, rep(t, length(spans)))
      layout$place <- c(layout$place, width_places(state$space, term))
      layout$reach <- c(layout$reach, spans * term_width(term) / cell_sizes(term))
      layout$least <- c(layout$least, least_cells * spans / phi_survey(term$basis)$bulk)
    } else if (has_open_shape(term) || is_worth_cells(term)) {
      layout$counts[[t]] <- exact_counts(term)
    }
  }
  layout$least <- ceiling(layout$least - 1e-6)
  layout
}

# Do cells cost less than the columns of a term whose shape is settled?
is_worth_cells <- function(term) {
  is.null(term$choice) && is_exact_in_cells(term) && term_size(term) > cell_order
}

# How many cells along each input carry each term at the present widths; `NULL` for one taken whole.
search_counts <- function(state, layout = cell_layout(state)) {
  needed <- layout$reach / exp(state$value[layout$place]) / search_cell[["usual"]]
  along <- layout$least * 2^pmax.int(0, ceiling(log2(needed / layout$least) - 1e-6))
  counts <- layout$counts
  for (t in layout$moving) counts[[t]] <- along[layout$term == t]
  counts
}

# The problem whose carriers are cells.
cell_carriers <- function(source, state, layout) {
  terms <- state$terms
  if (is.null(layout)) {
    layout <- cell_layout(state)
    layout$blocks <- layout$made <- vector("list", length(terms))
  }
  counts <- search_counts(state, layout)
  summary <- source$at_nodes(terms, counts)
  plan <- summary$plan
  meshed <- vapply(plan$meshes, `[[`, 0, "term")
  local <- if (any(meshed == 0)) plan$meshes[[which(meshed == 0)]]
  whole <- split_columns(summary$r, if (!is.null(local)) diag(local$columns), plan, terms)
  blocks_of <- function(copies) {
    ids <- which(plan$whole & vapply(terms, `[[`, NA, "local") == copies)
    lapply(ids, function(t) whole_blocks(terms[[t]], state, whole$z[[t]], local = copies))
  }
  meshes <- plan$meshes
  for (m in seq_along(meshes)) {
    mesh <- meshes[[m]]
    t <- mesh$term
    if (t > 0 && !identical(layout$made[[t]], counts[[t]])) {
      layout$blocks[[t]] <- term_blocks(terms[[t]], state, mesh$values %||% mesh_inputs(mesh))
    }
    plain <- if (t == 0 && !is.null(whole$local)) {
      list(list(kind = "columns", x = whole$local, copies = mesh$levels, local = TRUE))
    }
    meshes[[m]] <- list(
      own = summary$sums$own[[m]], inputs = length(mesh$axes), levels = mesh$levels,
      local = mesh$local, values = mesh$values,
      blocks = if (t > 0) layout$blocks[[t]] else c(plain, unlist(blocks_of(TRUE), FALSE))
    )
  }
  layout$made <- counts
  exact <- rep(-Inf, length(state$value))
  exact[layout$place] <- log(layout$reach / unlist(counts[layout$moving]))
  first <- stand_in_rows(whole$x, whole$y)
  plain <- list(kind = "columns", x = first$x, copies = 1)
  list(
    cells = list(
      y = first$y, blocks = c(list(plain), unlist(blocks_of(FALSE), FALSE)), meshes = meshes,
      cross = summary$sums$cross, levels = source$block$levels
    ),
    resolved = exact - log(search_cell[["coarsest"]]),
    kept_above = exact - log(search_cell[["kept"]]), layout = layout, squares = colSums(whole$y^2),
    bin = cell_binner(source, summary, meshed)
  )
}

# The function that bins the residuals of a fit on cells.
cell_binner <- function(source, summary, meshed) {
  function(fitted, probes) {
    for (k in seq_along(probes)) {
      probes[[k]]$curve <- probes[[k]]$curve * match(probes[[k]]$term, meshed)
    }
    first <- seq_len(nrow(summary$r))
    multiples <- cpp_multiply(summary$turn, fitted$residual[first])
    source$bin(summary$plan, c(multiples, fitted$residual[-first]), probes)
  }
}
