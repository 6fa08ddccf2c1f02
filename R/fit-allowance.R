# Intervals that allow for the choice of a spline's lambda. The covariance becomes the expected
# squared error of the fit, over the lambdas that the marginal likelihood cannot rule out.
#
# No refit is needed. Let V be the covariance, P a term's penalty, and s the eigenvalues of
# sqrt(P) V sqrt(P), with eigenvectors U. If its lambda is multiplied by m, then with
# h = (m - 1) / (1 + (m - 1) s), W = V sqrt(P) U and g = U' sqrt(P) beta, the coefficients lose
# W (h g) and the covariance loses W diag(h) W'. Each term varies with the others held.

# The log of m runs over so many steps down and up. A step is this share of its standard error, or
# of 1 if that is less. Downwards they must reach from a term that was shrunk to nothing.
allowance_steps <- c(down = 60, up = 20, share = 0.5)

# An eigenproblem of more columns than this would slow every prediction. Such a term has the data to
# settle its lambda, so one direction stands for all: that in which its coefficients move.
allowance_columns <- 300

#' A posterior whose covariance allows for the choice of its splines' lambdas
#' @param model (list) From `fit_model()`.
#' @param r (number) The response.
#' @noRd
widened_posterior <- function(model, r) {
  posterior <- model$best[[r]]
  chosen <- which(with_trait(posterior$terms, "spline") & model$open_lambda)
  if (length(chosen) > 0 && isTRUE(posterior$sigma > 0)) {
    added <- lapply(chosen, lambda_allowance, posterior, model$n)
    posterior$root <- do.call(cbind, c(list(posterior$root), added))
  }
  posterior
}

#' The columns that one term's lambda adds to a posterior's root
#' @param t (number) The term.
#' @param posterior (list) A posterior.
#' @param n (number) The number of rows.
#' @noRd
lambda_allowance <- function(t, posterior, n) {
  standard <- sqrt(posterior$penalty) * posterior$coefficients / posterior$sigma
  modes <- penalty_modes(posterior, t, standard[posterior$primal])
  if (is.null(modes)) {
    return(NULL)
  }
  error <- sqrt(2 / (modes$count * sum((1 - modes$s)^2)))
  steps <- -allowance_steps[["down"]]:allowance_steps[["up"]]
  multiple <- exp(steps * allowance_steps[["share"]] * min(error, 1))
  total <- outer(modes$s, multiple) + (1 - modes$s)
  h <- rep(multiple - 1, each = nrow(total)) / total
  edf <- (1 - modes$s) / total
  minimum <- n - sum(posterior$edf) + sum(standard^2)
  change <- (n - posterior$unpenalised) * log(pmax(1 + colSums(h * modes$g^2) / minimum, 0)) +
    modes$count * colSums(log(modes$s + outer(1 - modes$s, 1 / multiple)))
  # Where another criterion chose, no lambda counts for more than its choice. The prior is flat in
  # the term's degrees of freedom, up to any cap.
  room <- edf_caps(posterior$terms[t]) + cap_precision - posterior$edf[[t + 1]]
  allowed <- modes$count * (colSums(edf) - sum(1 - modes$s)) <= room
  weight <- exp(-pmax(change, 0) / 2) * colSums(edf * (1 - edf)) * allowed
  if (!any(weight > 0)) {
    return(NULL)
  }
  weight <- weight / sum(weight)
  spread <- rbind(
    t(h * modes$g) * sqrt(weight), diag(sqrt(pmax(-c(h %*% weight), 0)), nrow(h))
  )
  cpp_multiply(modes$w, triangle(spread), transpose_b = TRUE)
}

#' A term's `s`, `g` and `w`, and the `count` of modes that each stands for
#' @inheritParams lambda_allowance
#' @param standard (double) The primal coefficients over their prior standard deviations.
#' @return A list, or `NULL` if nothing depends on the term's lambda.
#' @noRd
penalty_modes <- function(posterior, t, standard) {
  penalty <- posterior$penalty[posterior$primal]
  own <- which(posterior$owner[posterior$primal] == t & penalty > 0)
  if (!any(standard[own] != 0)) {
    return(NULL)
  }
  exact <- length(own) <= allowance_columns
  directions <- if (exact) diag(length(own)) else cbind(standard[own] / sqrt(sum(standard[own]^2)))
  scaled <- sqrt(penalty[own]) * directions
  w <- covariance_times(posterior, own, scaled)
  found <- eigen(cpp_multiply(scaled, w[own, , drop = FALSE], TRUE), symmetric = TRUE)
  s <- pmin(pmax(found$values, 0), 1)
  count <- 1
  if (!exact && s < 1) {
    variances <- rowSums(posterior$root^2) + local_variances(posterior$block, length(penalty))
    count <- max(sum(1 - (penalty * variances)[own]) / (1 - s), 1)
  }
  list(
    s = s, count = count,
    g = c(cpp_multiply(cpp_multiply(directions, found$vectors), standard[own], TRUE)),
    w = cpp_multiply(w, found$vectors)
  )
}

#' Some columns of a posterior's covariance, over sigma^2, times a matrix
#' @param posterior (list) A posterior.
#' @param own (integer) Which, among the primal coefficients.
#' @param x (double matrix) A row for each.
#' @noRd
covariance_times <- function(posterior, own, x) {
  out <- cpp_multiply(posterior$root, cpp_multiply(posterior$root[own, , drop = FALSE], x, TRUE))
  index <- posterior$block$index
  if (!any(own %in% index)) {
    return(out)
  }
  level <- c(col(index))
  local <- rbind(0, x)[match(index, own, 0) + 1, , drop = FALSE]
  for (column in asplit(posterior$block$root, 2)) {
    part <- c(column) * rowsum(c(column) * local, level)[level, , drop = FALSE]
    out[index[index > 0], ] <- out[index[index > 0], ] + part[index > 0, ]
  }
  out
}
