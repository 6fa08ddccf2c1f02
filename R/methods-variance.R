# The coefficients as they are reported, with their covariance in factors. Over sigma^2, that is
#   plus plus' - minus minus' + report(diag(prior)) + that of `sparse` under `map`
# where report() maps both sides of a matrix.

# The reported coefficients of a posterior, and the factors of their covariance.
coefficient_factors <- function(posterior, centrings, joint) {
  if (joint) posterior <- dense_posterior(posterior)
  size <- length(posterior$owner)
  wide <- if (!joint) wide_terms(posterior, posterior$dual$rows)
  own <- own_factors(posterior, centrings, wide)
  report <- function(values) in_reported_units(posterior, move_averages(values, own, size))
  out <- list(
    mean = c(report(own$mean)), plus = report(own$plus), minus = report(own$minus),
    prior = own$prior, report = report
  )
  if (joint) {
    return(out)
  }
  out$prior <- reported_prior(posterior, own$prior[seq_len(size)]) - (own$explained %||% 0)
  for (centring in Filter(function(one) !is.null(one$cross %||% one$field), own$centrings)) {
    variances <- c(rowsum(centring$means^2 * own$prior[centring$from], centring$average))
    out$plus <- with_independent(out$plus, centring, diag(sqrt(variances), length(variances)))
  }
  out$sparse <- posterior$sparse
  out$map <- if (!is.null(out$sparse)) reported_map(posterior, own$centrings)
  out
}

# A posterior's own coefficients, and after them the averages of any exact process. It gives their
# `mean`; the `prior` variance of those averages; and the `centrings`, each with the rows that it
# averages `from`.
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

# The same, with the factors `plus` and `minus`, and the `prior` of dual coefficients too.
own_factors <- function(posterior, centrings, wide) {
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
  ids <- vapply(wide, `[[`, 0, "id")
  kept <- !seq_len(size) %in% which(posterior$owner %in% ids)
  place <- cumsum(kept)
  cross <- lapply(posterior$terms, function(term) {
    if (posterior$dual$terms[[term$id]]) matrix(0, sum(kept), rows$n)
  })
  for (t in which(posterior$dual$terms)) {
    own <- which(posterior$owner == t)
    out$prior[own] <- 1 / posterior$lambda[[t]]
    if (t %in% ids) next
    cross[[t]][place[own], ] <- t(weigh(term_columns(posterior$terms[[t]], rows), rows)) /
      posterior$lambda[[t]]
  }
  for (centring in out$centrings) {
    if (centring$term$infinite) cross[[centring$term$id]][place[centring$from], ] <- centring$cross
  }
  design <- matrix(0, sum(kept), length(posterior$primal))
  design[cbind(place[posterior$primal], seq_along(posterior$primal))] <- 1
  factors <- posterior_factors(posterior, design, cross)
  c(out, if (length(wide) > 0) with_wide_factors(factors, kept, posterior, wide) else factors)
}

# The factors of all coefficients, from those that are `kept`. A wide term's rows of `minus` would
# be as large as its dense inputs, so only the variance that they have `explained` is given.
with_wide_factors <- function(factors, kept, posterior, wide) {
  rows <- posterior$dual$rows
  padded <- function(x) {
    out <- matrix(0, length(kept), ncol(x))
    out[kept, ] <- x
    out
  }
  plus <- padded(factors$plus)
  minus <- factors$minus
  explained <- double(length(posterior$owner))
  for (term in wide) {
    own <- which(posterior$owner == term$id)
    units <- phi_units(term$basis)
    x <- term_input(term, rows)
    parts <- standardised_parts(x, units$center, units$scale, full_columns(x))
    # The factors are linear in a column, so those of the rows' indicators give them all.
    cross <- t(weigh(diag(rows$n), rows)) / posterior$lambda[[term$id]]
    unit <- posterior_factors(
      posterior, matrix(0, rows$n, length(posterior$primal)),
      set_for_term(NULL, posterior$terms, term$id, cross)
    )
    plus[own, ] <- parts_cross(parts, unit$plus)
    explained[own] <- parts_quadratic(parts, cpp_outer_gram(unit$minus)) / units$scale^2
    # The reported intercept takes the centres.
    centres <- standardised_times(parts, units$center / units$scale)
    if (any(units$center != 0)) minus[1, ] <- minus[1, ] - c(centres %*% unit$minus)
  }
  minus <- if (nrow(minus) == 0) matrix(0, 0, 0) else t(triangle(t(minus)))
  list(plus = plus, minus = padded(minus), explained = explained)
}

# Add the averages of curves to the plain coefficients.
move_averages <- function(values, own, size) {
  for (centring in if (ncol(values) > 0) own$centrings) {
    into <- centring$absorb$into
    values[into, ] <- values[into, ] + centring$absorb$change(averages_of(values, centring))
  }
  values[seq_len(size), , drop = FALSE]
}

# A row for each of a term's averages.
averages_of <- function(values, centring) {
  unname(rowsum(values[centring$from, , drop = FALSE] * centring$means, centring$average))
}

# A factor with more columns, for variation in a term's averages that is independent of it.
with_independent <- function(plus, centring, root) {
  added <- matrix(0, nrow(plus), ncol(root))
  added[centring$absorb$into, ] <- centring$absorb$change(root)
  cbind(plus, added)
}

# The variances of reported coefficients that come from independent priors.
reported_prior <- function(posterior, prior) {
  units <- column_units(posterior)
  prior <- c(map_curves(posterior, as.matrix(prior), function(map) map^2)) / units$scale^2
  if (length(prior) > 0) prior[[1]] <- prior[[1]] + sum(prior * units$center^2)
  prior
}

# The map from the coefficients that have a sparse part to the reported ones: see fit-factor.R.
reported_map <- function(posterior, centrings) {
  units <- column_units(posterior)
  sparse <- posterior$sparse$columns > 0
  entries <- function(row, from, value) cbind(row, from, value + 0 * from)
  own <- which(sparse & units$center != 0)
  parts <- list(entries(1 + 0 * own, own, -units$center[own] / units$scale[own]))
  for (t in unique(posterior$owner[sparse])) {
    own <- which(posterior$owner == t)
    map <- (if (t > 0) phi_units(posterior$terms[[t]]$basis)$map) %||% diag(1)
    first <- rep(own[seq(1, length(own), ncol(map))] - 1, each = length(map))
    from <- first + c(col(map))
    parts <- c(parts, list(entries(first + c(row(map)), from, c(map) / units$scale[from])))
  }
  for (centring in Filter(function(one) any(sparse[one$from]), centrings)) {
    change <- centring$absorb$change(diag(max(centring$average)))
    moves <- which(change != 0, arr.ind = TRUE)
    own <- split(seq_along(centring$from), centring$average)[moves[, 2]]
    parts <- c(parts, list(entries(
      rep(centring$absorb$into[moves[, 1]], lengths(own)), centring$from[unlist(own)],
      rep(change[moves], lengths(own)) * centring$means[unlist(own)]
    )))
  }
  all <- do.call(rbind, parts)
  list(
    row = as.integer(all[, 1]), from = as.integer(all[, 2]), value = all[, 3], rows = length(sparse)
  )
}

# The covariance of the reported coefficients.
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

# The standard errors of the reported coefficients, over sigma.
coefficient_errors <- function(factors) {
  local <- if (!is.null(factors$sparse)) sparse_squares(factors$sparse, factors$map) else 0
  sqrt(pmax(rowSums(factors$plus^2) + (factors$prior - rowSums(factors$minus^2)), 0) + local)
}

# The covariance of the coefficients that are `kept` once the curves are centred, from that before.
centred_covariance <- function(fit, covariance, kept) {
  best <- fit$model$best[[1]]
  size <- length(best$owner)
  own <- own_means(best, coefficient_centrings(fit, best))
  map <- move_averages(diag(1, nrow(own$mean), size), own, size)[kept, kept, drop = FALSE]
  covariance[] <- map %*% replace(covariance, is.na(covariance), 0) %*% t(map) + 0 * covariance
  covariance
}
