# The likelihood of some rows, as the engine takes it: see src/likelihood/likelihood.h. Molded rows
# under a family with a link hold it as `noise`. Their `y` is then a first guess at the predictor,
# less any offset.
#
# A likelihood's shapes are searched with the terms' settings, on scales that have no hard edges.
# Those of a source are its `shape`, with `lower` and `upper` bounds, and any other `starts` to try.

# Have some rows, or a source, a family with a link?
is_linked <- function(rows) !is.null(rows[["noise"]])

# Molded rows under a family.
linked_rows <- function(rows, noise) {
  family <- link_family(noise)
  guess <- family$guess(rows$observed, rows$weights %||% 1, noise$mean)
  eta <- suppressWarnings(family$linkfun(guess))
  if (cpp_first_not_finite(eta) > 0) eta[!is.finite(eta)] <- family$linkfun(noise$mean)
  rows$y <- if (is.null(rows$offset)) eta else eta - rows$offset
  own <- list(native = native_name(noise, family), level = constant_predictor(noise))
  rows$noise <- c(noise, own)
  rows
}

# The predictors at which such rows start. Those that are coupled start where coefficients can.
first_predictors <- function(rows) {
  family <- link_family(rows$noise)
  further <- if (!is.null(family$further)) family$further_start(rows$noise$totals)
  if (!is.null(rows$spread)) further <- 0
  first <- if (isTRUE(family$coupled)) 0 * rows$y else rows$y
  if (length(further) == 0) first else cbind(first, outer(rep(1, rows$n), further))
}

# The name of a family in the core, or `NULL` if its functions must be called in R.
native_name <- function(noise, family = link_family(noise)) {
  if (is.null(noise[["given"]]) && is.null(noise[["held"]])) family[["native"]]
}

# Where means run off to the edge of their range, weights stop at this share of a usual one.
least_weight <- 1e-12

row_likelihood <- function(rows, plan) {
  noise <- rows[["noise"]]
  if (is_joint(noise %||% rows[["frozen"]])) {
    if (!is.null(noise)) noise$prior <- plan[["prior"]]
    return(joint_likelihood(rows, noise %||% rows$frozen))
  }
  if (is.null(noise)) {
    responses <- column_set(list(rows$y), rows, plan$shift, plan$scale)
    return(list(responses = responses, whole = rows$serial$whole))
  }
  list(
    name = noise$native, hosted = if (is.null(noise$native)) hosted_likelihood(rows),
    y = rows$observed, weights = rows$weights, offset = rows$offset,
    spread = !is.null(rows$spread), spread_offset = rows$spread,
    spread_columns = rows[["plain_spread"]],
    link = match(noise$link, named_links), unit = noise$unit,
    level = if (rows$intercept) noise$level,
    least_weight = least_weight * min(noise$usual_weight, 1) * is_unitless(noise)
  )
}

# A score is differenced over this share of the predictor's size.
predictor_step <- 1e-4

# The function that gives the core a family's loss, score, weight and its slope at some rows.
hosted_likelihood <- function(rows) {
  noise <- rows$noise
  family <- link_family(noise)
  function(eta, own, expected) {
    at <- list(observed = rows$observed[own], weights = rows$weights[own] %||% 1, eta = eta)
    at <- with_means(at, family)
    if (is.null(at)) {
      return(rep(NaN, 4 * length(eta)))
    }
    at <- with_working(at, family)
    score <- function(eta) {
      at$weights * family$score(at$observed, family$linkinv(eta)) * family$mu.eta(eta)
    }
    step <- predictor_step * predictor_size(eta, noise)
    near <- suppressWarnings(cbind(score(eta - step), score(eta + step)))
    known <- is.finite(rowSums(near))
    loss <- if (noise$other_deviance) {
      quasi_deviance(score, rows$y[own] + (rows$offset[own] %||% 0), eta)
    } else {
      family$deviance(at$observed, at$mu, rep_len(at$weights, length(eta)))
    }
    c(
      loss, at$score, ifelse(known & !expected, (near[, 1] - near[, 2]) / (2 * step), at$working),
      ifelse(known, (2 * at$score - rowSums(near)) / step^2, 0)
    )
  }
}

# So many of Gauss and Legendre's nodes integrate a score to about the digits of a mode.
score_nodes <- 12

# Minus twice the integral of a score between two predictors (Wedderburn, Biometrika 61, 1974).
quasi_deviance <- function(score, from, to) {
  k <- seq_len(score_nodes - 1)
  jacobi <- diag(0, score_nodes)
  jacobi[cbind(k + 1, k)] <- k / sqrt(4 * k^2 - 1)
  rule <- eigen(jacobi, symmetric = TRUE)
  scores <- vapply((1 + rule$values) / 2, function(share) score(from + share * (to - from)), to)
  -2 * (to - from) * c(scores %*% rule$vectors[1, ]^2)
}

# The `shape` at which the search of some rows starts, with its bounds; `NULL` if they have none.
shape_space <- function(rows) {
  if (!is.null(rows$serial)) {
    return(serial_space(rows$serial))
  }
  if (!is.null(rows[["noise"]]$native)) family_space(rows)
}

# A dispersion may be this many times its first guess, or as many times less.
dispersion_reach <- 1e30

# That of a family. Its first guess takes all rows to have the mean response.
family_space <- function(rows) {
  noise <- rows$noise
  family <- link_family(noise)
  weights <- rep_len(rows$weights %||% 1, rows$n)
  if (has_free_dispersion(family)) {
    first <- mean(weights * (rows$observed - noise$mean)^2) / family$variance(noise$mean)
    first <- log(if (isTRUE(first > 0)) first else 1) / 2
    reach <- log(dispersion_reach) / 2
    return(list(shape = first, lower = first - reach, upper = first + reach))
  }
  if (is.null(family$shapes)) {
    return(NULL)
  }
  first <- family$start(rows$observed, noise$unit, weights)
  first <- pmin(pmax(first, family$shapes[1, ], na.rm = TRUE), family$shapes[2, ])
  ends <- apply(family$shapes, 1, family$to_search, noise$unit, simplify = FALSE)
  list(
    shape = unname(family$to_search(first, noise$unit)), lower = unname(do.call(pmin, ends)),
    upper = unname(do.call(pmax, ends))
  )
}

# A family with the named `shape` that a search's stands for.
with_shape <- function(noise, shape) {
  family <- link_family(noise)
  if (length(shape) > 0 && !is.null(family$shapes)) {
    noise$shape <- stats::setNames(family$from_search(shape, noise$unit), colnames(family$shapes))
  }
  noise
}

# What the engine's loss of a source is the deviance over.
loss_dispersion <- function(source) {
  if (length(source$shape) == 0) {
    return(1)
  }
  family <- link_family(with_shape(source$noise, source$shape))
  family[["dispersion"]] %||% exp(2 * source$shape[[1]])
}
