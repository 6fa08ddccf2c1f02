# The coefficients as they are reported, with their covariance in factors. Over sigma^2, that is
#   plus plus' - minus minus' + local local' within each level + report(diag(prior))
# where `level` is each coefficient's in the sparse block, and report() maps both sides of a matrix.

#' The reported coefficients of a posterior, and the factors of their covariance
#' @param posterior (list) A posterior.
#' @param centrings (list) From `coefficient_centrings()`; empty for the lecture's coefficients.
#' @param joint (flag) Will the whole matrix be formed? If not, `prior` is the reported diagonal,
#'   and the factors hold only the covariances among the plain coefficients.
#' @noRd
coefficient_factors <- function(posterior, centrings, joint) {
  posterior <- shared_levels(posterior, centrings, joint)
  size <- length(posterior$owner)
  own <- own_factors(posterior, centrings)
  report <- function(values) in_reported_units(posterior, move_averages(values, own, size))
  out <- list(
    mean = c(report(own$mean)), plus = report(own$plus), minus = report(own$minus),
    prior = own$prior, report = report
  )
  if (joint) {
    return(out)
  }
  out$prior <- reported_prior(posterior, own$prior[seq_len(size)])
  for (centring in Filter(function(one) !is.null(one$cross %||% one$field), own$centrings)) {
    variances <- c(rowsum(centring$means^2 * own$prior[centring$from], centring$average))
    out$plus <- with_independent(out$plus, centring, diag(sqrt(variances), length(variances)))
  }
  if (is.null(posterior$block)) out else local_factors(out, posterior, own$centrings)
}

#' A posterior's own coefficients, and after them the averages of any exact process
#' @inheritParams coefficient_factors
#' @return Their `mean`; the `prior` variance of those averages; and the `centrings`, each with the
#'   rows that it averages `from`.
#' @noRd
own_means <- function(posterior, centrings) {
  mean <- posterior$coefficients
  prior <- 0 * mean
  for (i in seq_along(centrings)) {
    centring <- centrings[[i]]
    centrings[[i]]$from <- which(posterior$owner == centring$term$id)
    if (!centring$term$infinite) next
    averages <- centring$field$kriged %||% cpp_multiply(centring$cross, posterior$dual$residual)
    count <- seq_along(averages)
    centrings[[i]][c("from", "means", "average")] <- list(length(mean) + count, 1, count)
    mean <- c(mean, averages)
    prior <- c(prior, (centring$field %||% centring)$prior + 0 * count)
  }
  list(mean = as.matrix(mean), prior = prior, centrings = centrings)
}

#' The same, with the factors `plus` and `minus`, and the `prior` of dual coefficients too
#' @inheritParams coefficient_factors
#' @noRd
own_factors <- function(posterior, centrings) {
  out <- own_means(posterior, centrings)
  size <- nrow(out$mean)
  if (is.null(posterior$dual)) {
    plus <- posterior$root
    if (size > nrow(plus)) {
      plus <- rbind(plus, -cpp_multiply(posterior$field$average$carried, plus, TRUE))
    }
    return(c(out, list(plus = plus, minus = matrix(0, size, 0))))
  }
  rows <- posterior$dual$rows
  cross <- lapply(posterior$terms, function(term) {
    if (posterior$dual$terms[[term$id]]) matrix(0, size, rows$n)
  })
  for (t in which(posterior$dual$terms)) {
    own <- which(posterior$owner == t)
    cross[[t]][own, ] <- t(weigh(term_columns(posterior$terms[[t]], rows), rows)) /
      posterior$lambda[[t]]
    out$prior[own] <- 1 / posterior$lambda[[t]]
  }
  for (centring in out$centrings) {
    if (centring$term$infinite) cross[[centring$term$id]][centring$from, ] <- centring$cross
  }
  design <- matrix(0, size, length(posterior$primal))
  design[cbind(posterior$primal, seq_along(posterior$primal))] <- 1
  c(out, posterior_factors(posterior, design, cross))
}

#' Add the averages of curves to the plain coefficients
#' @param values (double matrix) With the rows of `own_factors()`.
#' @param own (list) With the `centrings` from there.
#' @param size (number) The number of coefficients.
#' @noRd
move_averages <- function(values, own, size) {
  for (centring in if (ncol(values) > 0) own$centrings) {
    into <- centring$absorb$into
    values[into, ] <- values[into, ] + centring$absorb$change(averages_of(values, centring))
  }
  values[seq_len(size), , drop = FALSE]
}

#' A row for each of a term's averages
#' @inheritParams move_averages
#' @param centring (list) From `own_factors()`.
#' @noRd
averages_of <- function(values, centring) {
  unname(rowsum(values[centring$from, , drop = FALSE] * centring$means, centring$average))
}

#' A factor with more columns, for variation in a term's averages that is independent of it
#' @param plus (double matrix) The factor.
#' @inheritParams averages_of
#' @param root (double matrix) Of that variation, with a row for each average.
#' @noRd
with_independent <- function(plus, centring, root) {
  added <- matrix(0, nrow(plus), ncol(root))
  added[centring$absorb$into, ] <- centring$absorb$change(root)
  cbind(plus, added)
}

#' The variances of reported coefficients that come from independent priors
#' @inheritParams coefficient_factors
#' @param prior (double) Those of the posterior's own.
#' @noRd
reported_prior <- function(posterior, prior) {
  units <- column_units(posterior)
  prior <- c(map_curves(posterior, as.matrix(prior), function(map) map^2)) / units$scale^2
  if (length(prior) > 0) prior[[1]] <- prior[[1]] + sum(prior * units$center^2)
  prior
}

#' A posterior with those levels of its sparse block in its root that reach outside their level
#' @inheritParams coefficient_factors
#' @noRd
shared_levels <- function(posterior, centrings, joint) {
  index <- posterior$block$index
  reach <- lapply(centrings, function(centring) {
    if (centring$each && centring$term$local) setdiff(centring$absorb$into, index)
  })
  if (joint || any(lengths(reach) > 1)) {
    return(dense_posterior(posterior))
  }
  if (!is.null(index) && any(lengths(reach) == 1)) {
    first <- seq_len(nrow(index))
    baseline <- local_root(posterior) * (seq_along(posterior$owner) %in% index[, 1])
    posterior$root <- cbind(posterior$root, baseline)
    posterior$block$root[first, ] <- 0
  }
  posterior
}

#' The root of a sparse block, with a row for each coefficient
#' @inheritParams coefficient_factors
#' @noRd
local_root <- function(posterior) {
  index <- posterior$block$index
  local <- matrix(0, length(posterior$owner), ncol(posterior$block$root))
  local[index[index > 0], ] <- posterior$block$root[index > 0, ]
  local
}

#' Add the `local` factor and the `level` of each coefficient
#' @param factors (list) The others.
#' @inheritParams coefficient_factors
#' @noRd
local_factors <- function(factors, posterior, centrings) {
  index <- posterior$block$index
  local <- local_root(posterior)
  level <- replace(integer(nrow(local)), index[index > 0], col(index)[index > 0])
  each <- vapply(centrings, `[[`, NA, "each")
  whole <- Filter(function(centring) centring$term$local, centrings[!each])
  if (length(whole) > 0) {
    parts <- lapply(whole, function(one) {
      averages_of(local, replace(one, "average", list(level[one$from])))
    })
    root <- matrix(sqrt(sum(Reduce(`+`, parts)^2)))
    factors$plus <- with_independent(factors$plus, whole[[1]], root)
  }
  local <- move_averages(local, list(centrings = centrings[each]), nrow(local))
  local <- map_curves(posterior, local / column_units(posterior)$scale, identity)
  c(factors, list(local = local, level = level))
}

#' The covariance of the reported coefficients
#' @param posterior (list) A posterior.
#' @inheritParams coefficient_factors
#' @noRd
coefficient_covariance <- function(posterior, centrings = list()) {
  size <- length(posterior$owner)
  check_matrix_size(size, size, "{.fn confint} and {.fn summary} give the standard errors.")
  factors <- coefficient_factors(posterior, centrings, TRUE)
  variance <- cpp_outer_gram(factors$plus * posterior$sigma)
  if (!is.null(posterior$dual %||% posterior$field)) {
    prior <- factors$report(t(factors$report(diag(factors$prior, length(factors$prior)))))
    variance <- variance + (prior - cpp_outer_gram(factors$minus)) * posterior$sigma^2
  }
  variance[posterior$aliased, ] <- variance[, posterior$aliased] <- NA
  variance
}

#' The standard errors of the reported coefficients, over sigma
#' @param factors (list) From `coefficient_factors()`, not joint.
#' @noRd
coefficient_errors <- function(factors) {
  local <- if (!is.null(factors$local)) rowSums(factors$local^2) else 0
  sqrt(pmax(rowSums(factors$plus^2) + (factors$prior - rowSums(factors$minus^2)), 0) + local)
}
