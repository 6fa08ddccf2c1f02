# The one-pass path. A plan says which terms go in cells; all other columns, with the response, are
# reduced to a triangular factor. The summary of a plan adds up over rows, and serves every width
# down to the size of the cells and every lambda.

#' A function that gives problems, and reads the rows again only when it must
#' @param summarise (function) Takes a plan, and gives the summary of all rows.
#' @param source (list) For the units of the response.
#' @param control (list) From `fit_control()`.
#' @noRd
one_pass_reducer <- function(summarise, source, control) {
  summary <- NULL
  last <- NULL
  function(terms) {
    if (is.null(last) || !identical(terms, last$terms)) {
      if (is.null(summary) || !plan_serves(summary$plan, terms)) {
        plan <- make_plan(terms, source, control, summary$plan)
        summary <<- finish_summary(summarise(plan), plan)
      }
      last <<- list(terms = terms, problem = summary_problem(summary, terms))
    }
    last$problem
  }
}

#' Decide what one pass will collect
#' @param terms (list) Terms with all their settings.
#' @param source (list) For the units of the response.
#' @param control (list) From `fit_control()`.
#' @param old (list or `NULL`) The plan that no longer serves.
#' @return `terms`; `cells`, by term, `NULL` for those taken as columns; `surface`; `shift`;
#'   `scale`.
#' @noRd
make_plan <- function(terms, source, control, old) {
  smooth <- vapply(terms, has_cells, NA)
  inputs <- vapply(terms, function(term) length(term$varying), 0)
  if (sum(smooth) > 1) smooth <- smooth & inputs == 1
  cells <- vector("list", length(terms))
  for (t in which(smooth)) {
    term <- terms[[t]]
    cells[t] <- list(lapply(seq_along(term$width), function(j) {
      size <- term$width[[j]]
      if ("width" %in% term$chosen) {
        # Fine enough for the search, or for its next steps if it has gone further.
        usual <- covering_width(
          term$spacing[[j]], search_resolution(terms, term, source$n, control)
        )
        before <- if (!is.null(old$cells[[t]])) 1 / old$cells[[t]][[j]]$scale
        size <- min(before, if (size < usual * (1 - 1e-9)) size / 1.5 else usual)
      }
      make_cells(term$support[[j]], size, max(1, length(term$levels)))
    }))
  }
  counts <- vapply(unlist(cells, recursive = FALSE), function(axis) {
    if (is.null(axis)) Inf else length(axis$cells) * axis$levels
  }, 0)
  surface <- any(smooth & inputs == 2)
  pairs <- sum(outer(counts, counts)[lower.tri(diag(length(counts)))])
  if (max(0, counts) > 1e4 || pairs * (if (surface) 900 else 144) > 2e7) cells[] <- list(NULL)
  list(
    terms = terms, cells = cells, surface = surface && any(lengths(cells) == 2),
    shift = source$shift, scale = source$scale
  )
}

#' How many widths the data span at the narrow end of the first scan
#' @param terms (list) All terms.
#' @param term (`phi`) The one being tuned.
#' @param n (number) The number of rows.
#' @param control (list) From `fit_control()`.
#' @noRd
search_resolution <- function(terms, term, n, control) {
  most <- if (length(terms) == 1) 128 else if (n <= 2000) 64 else 24
  if (length(term$varying) > 1) most <- 12
  max(2, min(most, n * control$detail, 256 / max(1, length(term$levels))))
}

#' Does the summary of a plan hold all that some terms need?
#' @param plan (list) From `make_plan()`.
#' @param terms (list) Terms with all their settings.
#' @noRd
plan_serves <- function(plan, terms) {
  for (t in seq_along(terms)) {
    serves <- if (is.null(plan$cells[[t]])) {
      identical(plan$terms[[t]], terms[[t]])
    } else {
      has_cells(terms[[t]]) &&
        all(terms[[t]]$width * vapply(plan$cells[[t]], `[[`, 0, "scale") > 1 - 1e-6)
    }
    if (!serves) {
      return(FALSE)
    }
  }
  TRUE
}

#' Columns as the core takes them
#' @param blocks (list) Double vectors and matrices; `NULL` is a column of ones.
#' @param rows (list) From `mold()`.
#' @param shift,scale (double) Applied to the last columns.
#' @noRd
column_set <- function(blocks, rows, shift = double(), scale = double()) {
  list(n = rows$n, weights = rows$weights, blocks = blocks, shift = shift, scale = scale)
}

#' The R of a QR decomposition
#' @param x (double matrix) Any.
#' @noRd
triangle <- function(x) cpp_triangle(column_set(list(x), list(n = nrow(x))))

#' The summary of some rows
#' @param rows (list) From `mold()`, with positive weights.
#' @param plan (list) From `make_plan()`.
#' @noRd
summarise_rows <- function(rows, plan) {
  whole <- plan$terms[lengths(plan$cells) == 0]
  summarise <- function(rows) {
    plain <- if (!is.null(rows$x) || rows$intercept) list(rows$x)
    blocks <- c(plain, lapply(whole, term_columns, rows), list(rows$y))
    columns <- column_set(blocks, rows, plan$shift, plan$scale)
    axes <- list()
    for (term in plan$terms[lengths(plan$cells) > 0]) {
      x <- term_input(term, rows)
      axes <- c(axes, lapply(seq_len(NCOL(x)), function(j) {
        place_rows(plan$cells[[term$id]][[j]], if (NCOL(x) == 1) x else x[, j], rows$by[[term$id]])
      }))
    }
    list(
      n = as.double(rows$n), r = cpp_triangle(columns),
      sums = cpp_cell_sums(axes, columns, plan$surface)
    )
  }
  size <- sum(vapply(whole, term_size, 0))
  if (size == 0) {
    return(summarise(rows))
  }
  total <- NULL
  map_blocks(rows, size / max(1, size / 500), function(block) {
    total <<- add_summaries(total, summarise(block))
    NULL
  })
  total
}

#' The summary of two sets of rows together
#' @param a,b (list or `NULL`) Summaries under one plan.
#' @noRd
add_summaries <- function(a, b) {
  if (is.null(a) || is.null(b)) {
    return(a %||% b)
  }
  list(
    n = a$n + b$n, r = triangle(rbind(a$r, b$r)),
    sums = Map(function(x, y) Map(`+`, x, y), a$sums, b$sums)
  )
}
