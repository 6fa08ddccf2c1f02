# Evaluating a model with splines at many rows, through the few B-splines that each row meets. The
# dense columns would cost the square of the number of knots at every row.

# From about this many numbers on, the columns cost more than the B-splines' own overhead.
spline_numbers <- 1e4

#' Is a posterior quicker to evaluate at some rows through its B-splines?
#' @param posterior (list) A posterior.
#' @param rows (list) From `mold()`.
#' @noRd
suits_splines <- function(posterior, rows) {
  as.double(rows$n) * length(posterior$owner) >= spline_numbers &&
    is.null(posterior$dual %||% posterior$field) &&
    any(with_trait(posterior$terms, "spline")) && !any(with_trait(posterior$terms, "partial"))
}

#' The mean and standard error of one posterior, as from `evaluate_blocks()`
#' @inheritParams suits_splines
#' @param se (flag) Are standard errors needed?
#' @param whiten (flag) Are the rows serial, and to be whitened? They must then be training rows.
#' @noRd
evaluate_splines <- function(posterior, rows, se, whiten = FALSE) {
  if (!whiten) rows[c("weights", "serial")] <- NULL
  found <- spline_values(posterior, rows, se)
  out <- list(mean = found[, 1], se = if (se) posterior$sigma * sqrt(found[, 2]))
  beyond <- which(Reduce(`|`, lapply(posterior$terms, rows_beyond, rows)))
  if (length(beyond) > 0) {
    found <- evaluate_blocks(list(posterior), slice_rows(rows, beyond), se)
    for (name in c("mean", if (se) "se")) out[[name]][beyond] <- found[[name]]
  }
  out
}

#' A column of means, and with `se` one of variances in units of sigma^2. Serial rows are whitened.
#' @inheritParams evaluate_splines
#' @noRd
spline_values <- function(posterior, rows, se) {
  terms <- posterior$terms
  plan <- sparse_plan(terms, rows["block"])
  kept <- posterior$owner %in% c(0, posterior$included %||% seq_along(terms))
  kept[which(posterior$omitted %||% FALSE)] <- FALSE
  values <- cbind(posterior$coefficients, if (se) posterior$root) * kept
  factors <- t(plan_multiples(values, posterior$owner, plan))
  block <- if (se) posterior$block
  if (!is.null(block)) block$root <- block$root * c(FALSE, kept)[block$index + 1]
  local <- vapply(terms, `[[`, NA, "local")
  evaluate <- function(rows) {
    plain <- if (!is.null(rows$x) || rows$intercept) list(rows$x)
    columns <- column_set(c(plain, lapply(terms[plan$whole], term_columns, rows)), rows)
    found <- cpp_sparse_values(sparse_parts(rows, plan), columns, factors)
    if (!is.null(block)) {
      z <- do.call(cbind, c(list(rows$local), lapply(terms[local], curve_columns, rows)))
      features <- list(local = weigh(z, rows), level = rows$level)
      found[, 2] <- found[, 2] + level_variance(block, features)
    }
    found
  }
  size <- sum(vapply(terms[plan$whole | local], compact_size, 0))
  # A block would cut the links between serial rows.
  if (size == 0 || !is.null(rows$serial)) {
    return(evaluate(rows))
  }
  do.call(rbind, map_blocks(rows, size, evaluate))
}
