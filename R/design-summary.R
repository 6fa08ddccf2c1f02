# From the summary of one pass to the problem for any widths.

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
    to_weights <- function(sums) t(cpp_within_cells(chebyshev$quadrature, sums))
    summary$weights <- to_weights(to_weights(sums))
  } else if (length(plan$terms) == 1 && length(summary$responses) == 1) {
    summary$floor <- unexplained_in_cells(summary$sums$own[[1]], summary$sums$data[[1]])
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
  root <- NULL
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
  list(x = parts[[1]], z = z, y = parts[[length(parts)]], headroom = headroom(root, summary))
}

#' The most log likelihood that signal too fine for a lone term could give, or `NULL` if unknown
#'
#' It is what a quadratic in each cell gains on the term beyond chance, plus three standard errors.
#' @param root (double matrix or `NULL`) From `gram_root()`.
#' @param summary (list) From `finish_summary()`.
#' @noRd
headroom <- function(root, summary) {
  least <- summary$floor[["share"]]
  if (isTRUE(attr(root, "unexplained") > least & least > 1e-8)) {
    chance <- max(0, summary$floor[["rank"]] - nrow(root)) / 2
    max(0, summary$n / 2 * log(attr(root, "unexplained") / least) - chance) + 3 * sqrt(chance)
  }
}

#' A square root of a Gram matrix of nearly orthonormal functions
#'
#' The responses come last, so that no direction dropped as rounding error can seem to explain them.
#' A dropped direction may still have an inner product with them that is well above rounding. It
#' keeps that, with the length at which it would explain as much as any random direction does.
#' @param gram (double matrix) The Gram matrix.
#' @param responses (integer) The rows that belong to the responses.
#' @param n (number) The number of rows of data.
#' @return The root. Unless the functions interpolate, its attribute `unexplained` is the share of
#'   each response that they leave.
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
  structure(root, unexplained = diag(remainder))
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
