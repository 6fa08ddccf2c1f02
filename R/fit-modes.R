# The modes of a term: the directions in which its prior and the data's information, given all other
# terms, are both diagonal. They tell what any other prior would have fitted, with no refit.
#
# Let V be the covariance over sigma^2, and P the term's penalty. Its modes hold
#   s      the eigenvalues of sqrt(P) V sqrt(P), with eigenvectors U: the share of each mode's prior
#          variance that the data leave
#   e      1 - s, each mode's degrees of freedom
#   g      U' sqrt(P) beta / sigma
#   count  how many modes each stands for
#   turn   U, over sqrt(P): their coefficients, which are those `own`; or for a dual term
#   w      the covariance of the primal coefficients with the modes, and
#   dual   what else covaries with them: see posterior_factors()

# An eigenproblem of more columns than this would slow every prediction. Of a larger or a dual term,
# so many `leading` directions are kept. A term with over half as many degrees of freedom has the
# data to settle its settings, so one direction stands for all: that in which its coefficients move.
# Each other width costs an eigenproblem of its own.
most_modes <- c(primal = 300, leading = 50, widths = 50)

# Leading directions must hold this share of a dual term's degrees of freedom. With less they would
# put all the doubt about its settings on a few curves or places, so again one stands for all.
leading_share <- 0.75

# A term's modes. It gives a list, or `NULL` if nothing depends on the term's lambda.
term_modes <- function(posterior, t, level = NULL) {
  if (has_trait(posterior$terms[[t]], "sited")) {
    return(site_modes(posterior, t))
  }
  dual <- isTRUE(posterior$dual$terms[t])
  if (dual) dual_modes(posterior, t) else primal_modes(posterior, t, level = level)
}

# The modes of a term that has columns. Up to the `most` of those get a mode each.
# Or they are those of one `level`, given the others.
primal_modes <- function(posterior, t, most = most_modes[["primal"]], level = NULL) {
  penalty <- posterior$penalty[posterior$primal]
  own <- which(posterior$owner[posterior$primal] == t & penalty > 0)
  if (!is.null(level)) own <- matrix(own, ncol = length(posterior$terms[[t]]$levels))[, level]
  scale <- sqrt(penalty[own])
  standard <- scale * posterior$coefficients[posterior$primal[own]] / posterior$sigma
  exact <- length(own) <= most
  if (length(own) == 0 || !(exact || any(standard != 0))) {
    return(NULL)
  }
  weak <- length(own) <= limits$searched_columns &&
    posterior$edf[[t + 1]] < most_modes[["leading"]] / 2
  if (exact || weak) {
    delayedAssign("root", covariance_root(posterior, own))
    delayedAssign("covariance", scale * cpp_multiply(root, scale * root, transpose_b = TRUE))
    # Solves of one model may share a memo. Their covariances differ if their traces do.
    key <- paste("modes", t, level, signif(sum(posterior$edf), 11))
    shares <- if (exact) mode_shares else leading_shares
    found <- c(recalled(posterior, paste(key, exact), shares(covariance)), count = 1)
  } else {
    direction <- cbind(standard / sqrt(sum(standard^2)))
    image <- covariance_times(posterior, own, scale * direction)[own, ]
    found <- mode_shares(cbind(sum(scale * direction * image)))
    found[c("vectors", "count")] <- list(direction, mode_count(found$e, posterior, t))
  }
  list(
    s = found$s, e = found$e, count = found$count, own = own,
    g = c(cpp_multiply(found$vectors, standard, TRUE)), turn = found$vectors / scale
  )
}

# A `value` that is worked out once, if a method has given a fit or a posterior a `memo` for it.
recalled <- function(holder, key, value) {
  memo <- holder[["memo"]]
  if (is.null(memo)) value else memo[[key]] %||% (memo[[key]] <- value)
}

# The modes of some penalised columns `z`, beside the other `blocks` of a problem and its response
# `y`. They come from the posterior of those blocks, which may also have the coefficients `own`.
added_modes <- function(z, y, blocks, posterior, own) {
  both <- cbind(z, y)
  root <- posterior$root[setdiff(seq_along(posterior$owner), own), , drop = FALSE]
  shared <- cpp_multiply(root, do.call(rbind, lapply(blocks, cpp_multiply, both, TRUE)), TRUE)
  if (length(own) > 0) {
    # Holding those at 0 leaves the directions in which they have no variance.
    held <- qr(t(posterior$root[own, , drop = FALSE]), LAPACK = TRUE)
    shared <- qr.qty(held, shared)[-seq_along(own), , drop = FALSE]
  }
  left <- cpp_multiply(both, both, TRUE) - crossprod(shared)
  last <- ncol(both)
  found <- cpp_eigen(left[-last, -last, drop = FALSE])
  s <- 1 / (1 + pmax.int(found$values, 0))
  list(s = s, e = found$values * s, g = s * c(left[last, -last] %*% found$vectors))
}

# How many modes one with `e` degrees of freedom must stand for, to have those of its term.
mode_count <- function(e, posterior, t) {
  free <- sum(posterior$owner == t & posterior$penalty == 0 & !posterior$aliased)
  if (e > 0) max((posterior$edf[[t + 1]] - free) / e, 1) else 1
}

# The covariance of the primal coefficients with a term's modes: V sqrt(P) U.
mode_covariance <- function(modes, posterior) {
  own <- modes$own
  modes[["w"]] %||%
    covariance_times(posterior, own, posterior$penalty[posterior$primal[own]] * modes$turn)
}

# The `vectors`, `s` and `e` of a covariance that is given as a share of the prior's.
mode_shares <- function(covariance) {
  # An eigenvalue is only as exact as the largest. For a term that was shrunk to nothing the matrix
  # is nearly the identity, and 1 - s would be mostly LAPACK's rounding, so the identity goes first.
  shift <- round(mean(diag(covariance)))
  found <- eigen(covariance - diag(shift, nrow(covariance)), symmetric = TRUE)
  share <- function(x) pmin.int(pmax.int(x, 0), 1)
  list(
    vectors = found$vectors, s = share(shift + found$values), e = share(1 - shift - found$values)
  )
}

# The same for the leading directions alone, from a pivoted Cholesky factor of what the data tell.
leading_shares <- function(covariance) {
  told <- diag(nrow(covariance)) - covariance
  factor <- cpp_gram_factor(told, 1e-13, most_modes[["leading"]])$factor
  basis <- qr.Q(qr(cbind(factor, 1), LAPACK = TRUE))
  found <- mode_shares(cpp_multiply(basis, cpp_multiply(covariance, basis), TRUE))
  replace(found, "vectors", list(cpp_multiply(basis, found$vectors)))
}

# The modes of a dual term, from the pivoted Cholesky factor of its kernel matrix.
dual_modes <- function(posterior, t) {
  dual <- posterior$dual
  kernel <- weigh_kernel(term_kernel(posterior$terms[[t]], dual$rows), dual$rows)
  low <- cpp_gram_factor(kernel, 1e-13 * max(diag(kernel)), most_modes[["leading"]])
  if (length(low$pivots) == 0) {
    return(NULL)
  }
  lower <- low$factor[low$pivots, , drop = FALSE]
  modes <- factor_modes(posterior, t, low$factor, list(pivots = low$pivots, lower = lower))
  complete <- length(low$pivots) < most_modes[["leading"]]
  if (complete || sum(modes$e) >= leading_share * posterior$edf[[t + 1]]) {
    return(modes)
  }
  fitted <- cpp_multiply(kernel, dual$residual)
  size <- sqrt(sum(fitted * dual$residual))
  if (!isTRUE(size > 0)) {
    return(NULL)
  }
  modes <- factor_modes(posterior, t, fitted / size, list(direction = dual$residual / size))
  replace(modes, "count", mode_count(modes$e, posterior, t))
}

# The modes of a dual term within the columns of a `factor`. The `reader` finds those at other rows.
factor_modes <- function(posterior, t, factor, reader) {
  dual <- posterior$dual
  spread <- 1 / sqrt(posterior$lambda[[t]])
  white <- t(cpp_solve_rows(t(factor), dual$lower)) * spread
  shared <- cpp_multiply(cpp_multiply(dual$whitened, posterior$root), white, TRUE)
  found <- cpp_eigen(cpp_multiply(white, white, TRUE) - cpp_multiply(shared, shared, TRUE))
  e <- pmin(pmax(found$values, 0), 1)
  turn <- function(x) cpp_multiply(x, found$vectors)
  list(
    s = 1 - e, e = e, count = 1, w = -cpp_multiply(posterior$root, turn(shared)),
    g = c(turn(cpp_multiply(dual$residual, factor, TRUE))) * spread / posterior$sigma,
    dual = c(reader, list(term = t, own = found$vectors / spread, white = -turn(white)))
  )
}

# The prior covariance of some rows with a dual term's modes, from their kernel with its rows.
pivot_covariance <- function(cross, dual) {
  # The factor is nearly singular. Solved into `own`, it would magnify the rounding in the modes.
  columns <- if (is.null(dual$pivots)) {
    cpp_multiply(cross, dual$direction)
  } else {
    cpp_solve_rows(cross[, dual$pivots, drop = FALSE], dual$lower)
  }
  cpp_multiply(columns, dual$own)
}

# The functions that a term's modes stand for, at some rows.
mode_values <- function(modes, posterior, t, rows) {
  term <- posterior$terms[[t]]
  if (is.null(modes$dual)) {
    penalised <- posterior$penalty[posterior$owner == t] > 0
    return(cpp_multiply(term_columns(term, rows)[, penalised, drop = FALSE], modes$turn))
  }
  cross <- weigh(term_kernel(term, posterior$dual$rows, rows), posterior$dual$rows)
  pivot_covariance(t(cross), modes$dual) / posterior$lambda[[t]]
}

# A variance that is known counts as estimated from so many more rows. Every F ratio is then a
# chi-squared one, to about the last digits that a sum of squares has left.
known_df <- 1e9

# The degrees of freedom of a posterior's penalised sum of squares.
penalised_df <- function(posterior, n) {
  n - posterior$unpenalised + isTRUE(posterior$known) * known_df
}

# A posterior's penalised sum of squares, over sigma^2.
penalised_squares <- function(posterior, n) {
  left <- if (isTRUE(posterior$known)) known_df + posterior$rss / posterior$sigma^2
  (left %||% (n - sum(posterior$edf))) + prior_squares(posterior)
}

# The penalty's part in that.
prior_squares <- function(posterior) {
  primal <- posterior$primal
  standard <- sqrt(posterior$penalty[primal]) * posterior$coefficients[primal] / posterior$sigma
  dual <- posterior$dual
  squares <- sum(standard^2, posterior$field$squares / posterior$sigma^2) +
    site_squares(posterior) / posterior$sigma^2
  for (term in posterior$terms[with_trait(posterior$terms, "areas")]) {
    own <- posterior$coefficients[posterior$owner == term$id] / posterior$sigma
    squares <- squares + posterior$lambda[[term$id]] * link_squares(term, own)
  }
  if (is.null(dual)) {
    return(squares)
  }
  residual <- dual$residual / posterior$sigma
  squares + max(sum(cpp_multiply(dual$lower, residual, TRUE)^2) - sum(residual^2), 0)
}
