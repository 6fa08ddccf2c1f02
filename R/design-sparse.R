# The one-pass path for splines and random effects, of whose columns each row meets only a few. See
# src/design/sparse.h. A plan for it has no meshes, but `parts`: the terms that are summed so, the
# local ones last, with 0 for the local plain columns.

#' Does each row meet only a few of a term's functions?
#' @param term (list) A learned term.
#' @noRd
is_sparse <- function(term) has_trait(term, "spline") || has_trait(term, "random")

#' Is a term a random effect outside the sparse block?
#' @param term (list) A learned term.
#' @noRd
is_crossed <- function(term) !term$local && has_trait(term, "random")

#' The number of a term's columns that a row holds, with its zeros in other levels left out
#' @param term (list) With all its settings.
#' @noRd
held_size <- function(term) if (is_crossed(term)) term$size else compact_size(term)

#' Is a model best reduced through its sparse columns?
#' @param terms (list) Learned terms.
#' @param block (list or `NULL`) The blueprint's.
#' @noRd
suits_sparse <- function(terms, block) {
  splines <- FALSE
  # Sums of squares would lose the digits of other local columns, which may be nearly dependent.
  stable <- NROW(block$index) <= 1
  for (term in terms) {
    if (is_crossed(term)) {
      return(TRUE)
    }
    own <- is_sparse(term)
    splines <- splines || own
    stable <- stable && (own || !term$local)
  }
  splines && stable
}

#' Are most of a model's penalised columns those of terms that are not sparse?
#' @inheritParams suits_sparse
#' @noRd
is_mostly_dense <- function(terms) {
  sizes <- vapply(terms, compact_size, 0)
  sum(sizes[!vapply(terms, is_sparse, NA)]) > sum(sizes) / 2
}

#' Decide what a pass over sparse columns will collect
#' @param terms (list) Terms with all their settings.
#' @param source (list) A source.
#' @noRd
sparse_plan <- function(terms, source) {
  local <- vapply(terms, `[[`, NA, "local")
  global <- !local & vapply(terms, is_sparse, NA)
  list(
    terms = terms, whole = !local & !global, shift = source$shift, scale = source$scale,
    block = source$block, compressed = FALSE,
    parts = c(which(global), if (NROW(source$block$index) > 0) 0L, which(local))
  )
}

#' The summary of a pass that serves some terms: the last, or else a new one
#' @inheritParams one_pass_reducer
#' @inheritParams sparse_plan
#' @param last (list or `NULL`) The last such summary.
#' @noRd
sparse_summary <- function(summarise, terms, source, last) {
  plan <- sparse_plan(terms, source)
  serves <- function(t) {
    held <- last$plan$terms[[t]]
    identical(held$basis, terms[[t]]$basis) || (plan$whole[[t]] && holds_columns(held, terms[[t]]))
  }
  if (!is.null(last) && all(vapply(seq_along(terms), serves, NA))) {
    return(last)
  }
  plan$terms[plan$whole] <- lapply(terms[plan$whole], richest_candidate)
  renew_summary(summarise, plan, last)
}

#' The parts of a plan at some rows, as the core takes them
#' @inheritParams planned_rows
#' @noRd
sparse_parts <- function(rows, plan) {
  lapply(plan$parts, function(t) {
    if (t == 0) {
      return(list(x = rows$local, level = rows$level, levels = plan$block$levels, local = TRUE))
    }
    term <- plan$terms[[t]]
    part <- list(level = rows$by[[t]], levels = max(1, length(term$levels)), local = term$local)
    axes <- phi_splines(term$basis)$axes
    if (is.null(axes)) {
      return(c(part, list(x = curve_columns(term, rows))))
    }
    c(part, list(axes = axes, x = term_input(term, rows), multiplier = rows$multipliers[[t]]))
  })
}

#' How each part of a plan is laid out
#' @param plan (list) From `sparse_plan()`.
#' @return For each part the `map` of any splines, the `size` of one level, its number of `levels`,
#'   and whether those are `local`.
#' @noRd
part_layout <- function(plan) {
  lapply(plan$parts, function(t) {
    if (t == 0) {
      return(list(size = nrow(plan$block$index), levels = plan$block$levels, local = TRUE))
    }
    term <- plan$terms[[t]]
    map <- phi_splines(term$basis)$map
    list(
      map = map, size = nrow(map) %||% term$size, levels = max(1, length(term$levels)),
      local = term$local
    )
  })
}

# A direction that has less than this share of its functions' squares is rounding error in the sums
# of many rows.
sparse_precision <- 1e-11

#' The exact problem of a summary with parts
#' @param summary (list) From `renew_summary()`.
#' @param terms (list) Terms that its plan serves.
#' @noRd
sparse_problem <- function(summary, terms) {
  plan <- summary$plan
  parts <- part_layout(plan)
  local <- vapply(parts, `[[`, NA, "local")
  sizes <- vapply(parts, function(part) part$size * if (part$local) 1 else part$levels, 0)
  rows <- sparse_rows(summary, sum(sizes[local]))
  shared <- rep(c(0, which(!local)), c(nrow(summary$r), sizes[!local]))
  own <- rep(which(local), sizes[local])
  whole <- cpp_multiply(rows$shared[, shared == 0, drop = FALSE], summary$r)
  problem <- split_columns(whole, NULL, plan, terms)
  for (k in seq_along(parts)) {
    z <- if (local[[k]]) rows$local[, own == k] else rows$shared[, shared == k]
    z <- by_curve(matrix(z, nrow(whole)), parts[[k]]$map)
    if (plan$parts[[k]] == 0) problem$local <- z else problem$z[[plan$parts[[k]]]] <- z
  }
  if (any(local)) problem[c("level", "block")] <- list(rows$level, plan$block)
  problem
}

#' Rows with the inner products of a summary's functions
#' @inheritParams sparse_problem
#' @param local (number) How many functions each level has.
#' @return The `shared` columns, of which the first are orthonormal and stand for the whole ones;
#'   the `local` ones; and the `level` of each row.
#' @noRd
sparse_rows <- function(summary, local) {
  cross <- cpp_multiply(summary$sums$cross, summary$turn)
  found <- cpp_project_levels(summary$sums$own[[1]], cross, local, sparse_precision)
  size <- sqrt(found$squares + (found$squares == 0))
  responses <- which(summary$kept > ncol(summary$r) - length(summary$plan$scale))
  gram <- cpp_standardise(found$gram / size, 0 * size, size)
  root <- gram_root(gram, responses, summary$n, sparse_precision)
  list(
    shared = rbind(found$rest, t(root * size)),
    local = rbind(found$local, matrix(0, ncol(root), local)),
    level = c(found$level, rep(1L, ncol(root)))
  )
}

#' Multiply the columns of each curve by one matrix
#' @param z (double matrix) The columns of one curve or of several.
#' @param map (double matrix or `NULL`) A row for each column of one curve; `NULL` leaves them.
#' @noRd
by_curve <- function(z, map) {
  if (is.null(map)) {
    return(z)
  }
  if (ncol(z) == nrow(map)) cpp_multiply(z, map) else t(cpp_within_cells(t(map), t(z)))
}

#' The multiples of a plan's columns and functions that go with some coefficients
#' @param values (double matrix) A row for each coefficient.
#' @param owner (integer) The term of each, or 0.
#' @param plan (list) From `sparse_plan()`.
#' @return A row for each plain or whole column, and then for each place of the parts.
#' @noRd
plan_multiples <- function(values, owner, plan) {
  layout <- part_layout(plan)
  parts <- Map(function(t, part) {
    if (t == 0) {
      return(rbind(0, values)[plan$block$index + 1, , drop = FALSE])
    }
    own <- values[owner == t, , drop = FALSE]
    if (is.null(part$map)) own else cpp_within_cells(part$map, own)
  }, plan$parts, layout)
  # The local functions of one level lie together.
  level <- unlist(lapply(layout, function(part) {
    rep(seq_len(part$levels) * part$local, each = part$size)
  }))
  dense <- c(plan$block$shared %||% which(owner == 0), which(owner %in% which(plan$whole)))
  rbind(values[dense, , drop = FALSE], do.call(rbind, parts)[order(level), , drop = FALSE])
}

#' Those that add up to a posterior's residuals, with the responses after the whole columns
#' @param posterior (list) A posterior with no dual term.
#' @param plan (list) From `sparse_plan()`, for its terms.
#' @param intercept (flag) Has the model one?
#' @param r (number) The response.
#' @noRd
residual_multiples <- function(posterior, plan, intercept, r) {
  beta <- -posterior$coefficients
  if (intercept) beta[[1]] <- beta[[1]] + plan$shift[[r]]
  multiples <- c(plan_multiples(cbind(beta / plan$scale[[r]]), posterior$owner, plan))
  places <- sum(vapply(part_layout(plan), function(part) part$size * part$levels, 0))
  append(multiples, seq_along(plan$scale) == r, length(multiples) - places)
}
