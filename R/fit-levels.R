# Evaluating a posterior that has a sparse block. Its covariance is that of its `root`, which all
# levels share, plus that of each level by itself: see solve_levels().

#' The columns of some features times a matrix
#' @param posterior (list) A posterior.
#' @param features (list) From `posterior_features()`. With a sparse block they may hold a `centre`,
#'   a row to be taken from all rows of the columns.
#' @param b (double matrix or vector) One row per coefficient.
#' @noRd
design_times <- function(posterior, features, b) {
  block <- posterior$block
  if (is.null(block)) {
    return(cpp_multiply(features$design, b))
  }
  out <- cpp_multiply(features$design, take_rows(b, features$shared))
  for (part in level_parts(posterior, features)) {
    out <- out + cpp_local_product(part$local, part$level, part$index, b)
  }
  if (is.null(features$centre)) {
    return(out)
  }
  out - rep(cpp_multiply(b, features$centre, TRUE), each = nrow(out))
}

#' The columns that are held for each row's own level alone: the block's, and any that cross it
#' @inheritParams design_times
#' @return For each, the `local` columns, the `level` of each row and the `index` as in a block.
#' @noRd
level_parts <- function(posterior, features) {
  c(list(c(features[c("local", "level")], posterior$block["index"])), features$grouped)
}

#' The variance, in units of sigma^2, that the levels of a sparse block have by themselves
#' @param block (list or `NULL`) A posterior's.
#' @inheritParams design_times
#' @param joint (flag) The whole matrix, or its diagonal?
#' @noRd
level_variance <- function(block, features, joint = FALSE) {
  if (is.null(block)) {
    return(0)
  }
  level <- features$level
  places <- array(seq_along(block$index), dim(block$index))
  own <- cpp_local_product(features$local, level, places, block$root)
  variance <- if (joint) cpp_outer_gram(own) * outer(level, level, "==") else rowSums(own^2)
  if (is.null(features$centre)) {
    return(variance)
  }
  centre <- rowsum(block$root * c(0, features$centre)[block$index + 1], c(col(places)))
  shared <- rowSums(own * centre[level, , drop = FALSE])
  variance <- variance + sum(centre^2) - if (joint) outer(shared, shared, "+") else 2 * shared
  if (joint) variance else pmax(variance, 0)
}

#' A posterior with its sparse block as dense columns of its root
#' @param posterior (list) A posterior.
#' @noRd
dense_posterior <- function(posterior) {
  block <- posterior$block
  if (is.null(block)) {
    return(posterior)
  }
  size <- length(posterior$owner)
  check_matrix_size(size, size, "{.fn predict} and {.fn confint} give standard errors.")
  present <- block$index > 0
  places <- array(seq_along(block$index), dim(block$index))
  local <- matrix(0, size, length(places))
  local[block$index[present], ] <-
    spread_local(block$root[present, , drop = FALSE], col(places)[present], places, length(places))
  replace(posterior, c("root", "block"), list(cbind(posterior$root, local), NULL))
}
