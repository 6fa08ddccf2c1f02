# Columns that are kept while the same rows are fitted under one set of weights after another. On
# few rows, weighing them again costs less than a pass and its reduction.

# That holds while the rows times the square of the columns are below this.
kept_products <- 4e6

#' A function that gives the unweighted columns of some rows, or `NULL` where a pass is better
#' @param rows (list) From `mold()`.
#' @return It takes terms with all their settings, and gives `x` and `z` as a problem has them, and
#'   `all` of those side by side.
#' @noRd
column_keeper <- function(rows) {
  force(rows)
  kept <- NULL
  function(terms) {
    bases <- lapply(terms, `[[`, "basis")
    if (!identical(bases, kept$bases)) {
      size <- NCOL(rows$x) + sum(vapply(terms, term_size, 0))
      worth <- rows$n * size^2 <= kept_products && is.null(c(rows$block, rows$folds)) &&
        all(with_trait(terms, "spline"), lengths(lapply(terms, `[[`, "space")) == 0)
      columns <- if (worth) list(x = shared_columns(rows), z = lapply(terms, term_columns, rows))
      if (worth) columns$all <- do.call(cbind, c(list(columns$x), columns$z))
      kept <<- list(bases = bases, columns = columns)
    }
    kept$columns
  }
}

#' A source whose exact problem comes from such columns, where there are any
#' @param source (list) A source in memory.
#' @param columns (function) From `column_keeper()`, for its rows.
#' @noRd
with_kept_columns <- function(source, columns) {
  reduce <- source$reduce
  last <- NULL
  source$reduce <- function(terms) {
    kept <- columns(terms)
    if (is.null(kept)) {
      return(reduce(terms))
    }
    if (!identical(kept$all, last$all)) {
      root <- sqrt(source$rows$weights)
      y <- cpp_standardise(source$rows$y, source$shift, source$scale)
      problem <- list(x = kept$x * root, z = lapply(kept$z, `*`, root), y = y * root)
      last <<- list(all = kept$all, problem = problem)
    }
    last$problem
  }
  source
}
