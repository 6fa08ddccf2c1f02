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
#' @return `terms`; `cells`, by term, `NULL` for those taken as columns; `surface`; `shift`; `scale`.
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
        usual <- covering_width(term$spacing[[j]], search_resolution(terms, term, source$n, control))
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
  most <- if (length(term$varying) > 1) 12 else if (length(terms) == 1) 128 else if (n <= 2000) 64 else 24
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
    list(n = as.double(rows$n), r = cpp_triangle(columns), sums = cpp_cell_sums(axes, columns, plan$surface))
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

#' Prepare a summary for many problems
#'
#' The sums against other columns are expressed in an orthonormal basis of those columns.
#' @param summary (list) Of all rows.
#' @param plan (list) From `make_plan()`.
#' @noRd
finish_summary <- function(summary, plan) {
  summary$plan <- plan
  summary$known <- new.env(parent = emptyenv())
  if (length(summary$sums$own) == 0) {
    return(summary)
  }
  columns <- ncol(summary$r)
  independent <- cpp_independent(rbind(summary$r, damping_rows(summary$r, plan)))
  summary$r <- independent$r
  summary$responses <- which(independent$kept > columns - length(plan$scale))
  lower <- t(independent$r[, independent$kept, drop = FALSE])
  summary$sums$data <- lapply(summary$sums$data, function(sums) {
    flat <- matrix(sums, ncol = columns)[, independent$kept, drop = FALSE]
    matrix(cpp_solve_rows(flat, lower), nrow(sums))
  })
  if (plan$surface) {
    sums <- summary$sums$own[[1]]
    summary$mass <- sums[seq(1, nrow(sums), by = 24), seq(1, ncol(sums), by = 24), drop = FALSE]
    summary$weights <- t(cpp_within_cells(chebyshev$quadrature, t(cpp_within_cells(chebyshev$quadrature, sums))))
  }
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
  whole <- plan$terms[lengths(plan$cells) == 0]
  penalised <- rep(!vapply(whole, `[[`, NA, "unpenalised"), vapply(whole, term_size, 0))
  damped <- ncol(r) - length(plan$scale) - length(penalised) + which(penalised)
  diag(sqrt(1e-15 * colSums(r^2)), ncol(r))[damped, , drop = FALSE]
}

#' The problem that a summary gives for some terms
#' @param summary (list) From `finish_summary()`.
#' @param terms (list) Terms that its plan serves.
#' @noRd
summary_problem <- function(summary, terms) {
  in_cells <- lengths(summary$plan$cells) > 0
  z <- vector("list", length(terms))
  rest <- summary$r
  if (any(in_cells)) {
    blocks <- Map(cell_products, terms[in_cells], seq_len(sum(in_cells)), list(summary))
    owner <- rep(0:length(blocks), c(nrow(rest), vapply(blocks, function(block) nrow(block$r), 0)))
    root <- gram_root(joint_gram(blocks, owner, summary), summary$responses, summary$n)
    rotate <- function(b, r) cpp_multiply(root[owner == b, , drop = FALSE], r, TRUE)
    z[in_cells] <- lapply(seq_along(blocks), function(b) rotate(b, blocks[[b]]$r))
    rest <- rotate(0, rest)
  }
  sizes <- c(vapply(terms[!in_cells], term_size, 0), length(summary$plan$scale))
  owner <- rep(0:length(sizes), c(ncol(rest) - sum(sizes), sizes))
  parts <- lapply(0:length(sizes), function(k) rest[, owner == k, drop = FALSE])
  z[!in_cells] <- parts[-c(1, length(parts))]
  list(x = parts[[1]], z = z, y = parts[[length(parts)]])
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

  left <- cpp_gram_factor(diag(length(responses)) - cpp_outer_gram(explained), 0)$factor
  root <- matrix(0, nrow(gram), ncol(explained) + ncol(left))
  root[others, seq_along(low$pivots)] <- low$factor
  root[cbind(others[lost], length(low$pivots) + seq_along(lost))] <- reach
  root[responses, ] <- cbind(explained, left)
  root
}

#' The inner products of one term in cells, kept until its widths change
#' @param term (`phi_grid`) With its widths.
#' @param b (number) Its place among the terms in cells.
#' @param summary (list) From `finish_summary()`.
#' @noRd
cell_products <- function(term, b, summary) {
  name <- as.character(b)
  block <- summary$known[[name]]
  if (!identical(block$term, term)) {
    cells <- summary$plan$cells[[term$id]]
    block <- if (summary$plan$surface) {
      surface_products(term, cells, summary$weights, summary$mass, summary$sums$data[[1]])
    } else {
      line_products(term, line_sums(term, b, summary))
    }
    block$term <- term
    block$paired <- new.env(parent = emptyenv())
    summary$known[[name]] <- block
  }
  block
}

#' The sums of a term of one input, in cells no finer than its width needs
#'
#' The sums between two terms are tied to the original cells, so only a lone term gets coarser ones.
#' @inheritParams cell_products
#' @noRd
line_sums <- function(term, b, summary) {
  cells <- summary$plan$cells[[term$id]][[1]]
  line <- list(cells = cells, sums = summary$sums$own[[b]], data = summary$sums$data[[b]])
  count <- 2^floor(log2(min(term$width * cells$scale, 8, (max(cells$cells) + 1) / 8)))
  if (count < 2 || length(summary$sums$own) > 1) {
    return(line)
  }
  name <- paste("joined", count)
  if (is.null(summary$known[[name]])) summary$known[[name]] <- join_cells(line, count)
  summary$known[[name]]
}

#' The Gram matrix of the other columns and all terms in cells
#' @param blocks (list) From `cell_products()`.
#' @param owner (integer) The block of each row of the result; 0 for the other columns.
#' @param summary (list) From `finish_summary()`.
#' @noRd
joint_gram <- function(blocks, owner, summary) {
  gram <- diag(length(owner))
  for (b in seq_along(blocks)) {
    gram[owner == b, owner == b] <- blocks[[b]]$gram
    gram[owner == b, owner == 0] <- blocks[[b]]$cross
    for (a in seq_len(b - 1)) {
      sums <- summary$sums$pairs[[(b - 1) * (b - 2) / 2 + a]]
      gram[owner == b, owner == a] <- pair_products(blocks[[a]], blocks[[b]], sums)
    }
  }
  upper <- upper.tri(gram)
  gram[upper] <- t(gram)[upper]
  gram
}

#' The inner products of two terms of one input
#'
#' While one term is searched the other stays, so its half of the product is kept.
#' @param a,b (list) From `cell_products()`.
#' @param sums (double matrix) The sums of w T_j T_k, with the input of `a` along the rows.
#' @return A matrix with the functions of `b` along the rows.
#' @noRd
pair_products <- function(a, b, sums) {
  from_a <- a$paired[[b$term$label]]
  if (!is.null(from_a)) {
    return(cpp_multiply(b$coefficients, from_a, TRUE))
  }
  from_b <- b$paired[[a$term$label]]
  if (is.null(from_b)) {
    a$paired[[b$term$label]] <- cpp_multiply(sums, a$coefficients, TRUE)
    from_b <- b$paired[[a$term$label]] <- cpp_multiply(sums, b$coefficients)
  }
  cpp_multiply(from_b, a$coefficients, TRUE)
}
