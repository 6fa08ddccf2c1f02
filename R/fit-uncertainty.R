# What a fit keeps of the uncertainty of its variances, and of rho. The Hessian of the score gives
# their covariance, and so some directions in which they are independent standard normals. For each
# response, a model's `uncertainty` holds derivatives with a column for each direction:
#   scale     of the log of sigma^2, which has `df` degrees of freedom of its own
#   slopes    of the covariance over sigma^2 of the coefficients in `span`, once those are whitened
#   effects   by term, of the covariance over sigma^2 of one level's coefficients
#   shifts    under a family, of the coefficients themselves
# A `curvature` holds the first of these before that, as src/engine/curvature.h describes it, with
# the entries of a point that were `moved`, and any `solved` slopes.

# The score is flat in a direction with less curvature than this, as at a correlation of 1. That
# direction is then taken as known, as in lmerTest.
least_curvature <- 1e-5

# But a variance at 0 is not known to be 0: with four groups, to take it so makes 5% tests reject 7%
# to 8%. A normal estimate that is cut off at its mean keeps this share of its variance.
bound_share <- (1 - 1 / pi) / 2

# Slopes cost the square of the coefficients that they span. Others follow by their regression on
# those.
most_spanned <- 400

# Slopes that need a new solve are differenced over this step.
uncertainty_step <- 2e-3

# Which terms have variances that intervals allow for?
have_variances <- function(terms) {
  with_trait(terms, "random") &
    !vapply(terms, function(term) term$unpenalised || is_spread(term), NA)
}

# A state whose space has only the settings of those terms.
varying_state <- function(state) {
  held <- !have_variances(state$terms)
  state$terms[held] <- lapply(state$terms[held], hold_shape)
  with_space(state)
}

# The entries of such a state's point that are uncertain, unless they would be the shapes alone of
# a family that glm() knows.
uncertain_entries <- function(source, state) {
  open <- which(state$open & have_variances(state$terms))
  count <- length(state$value) + length(state$shape)
  shaped <- is_joint(source$noise) && length(state$shape) > 0
  if (shaped || length(c(open, state$value, source$rows$serial)) > 0) {
    c(seq_len(count), count + open)
  }
}

# The curvature of a state at its solution, or `NULL` if nothing in it is uncertain.
find_curvature <- function(source, state, control) {
  uncertain <- any(
    !is.null(source$rows$serial), have_variances(state$terms), is_joint(source$noise)
  )
  if (isTRUE(control$interim) || !uncertain) {
    return(NULL)
  }
  state <- varying_state(state)
  moved <- uncertain_entries(source, state)
  control$select <- "reml"
  found <- if (length(moved) > 0) {
    run_search(source, state, control, "curvature", moved = as.double(moved))
  }
  curvature <- found$curvature
  if (length(curvature$hessian) == 0) {
    return(NULL)
  }
  curvature <- in_order(curvature, coefficient_order(source, found$problem$plan))
  delayedAssign("base", state$best %||% solve_state(source, state, control))
  curvature$solved <- lapply(moved, function(j) {
    term <- entry_term(state, j)
    if (if (is.null(term)) !is_linked(source) else is_dependent(term)) {
      Map(solved_slopes, base, solve_state(source, stepped_state(state, j), control))
    }
  })
  c(curvature, list(moved = moved))
}

# A curvature whose shifts are those of a posterior's coefficients, given their `order` in the
# engine.
in_order <- function(curvature, order) {
  if (length(curvature$shifts) > 0) {
    curvature$shifts <- in_posterior_order(curvature$shifts, order)
  }
  curvature
}

# The term that an entry of a state's point belongs to; `NULL` for a shape.
entry_term <- function(state, j) {
  t <- c(state$space$term, 0 * state$shape, seq_along(state$terms))[[j]]
  if (t > 0) state$terms[[t]]
}

# A state one step along an entry of its point.
stepped_state <- function(state, j) {
  step <- uncertainty_step * (seq_len(length(c(state$value, state$shape, state$terms))) == j)
  settings <- length(state$value)
  state$value <- state$value + step[seq_len(settings)]
  if (length(state$shape) > 0) state$shape <- state$shape + step[settings + seq_along(state$shape)]
  state$lambda <- state$lambda * exp(utils::tail(step, length(state$terms)))
  finish_search(state)
}

# The places among a posterior's primal coefficients of those that its slopes span.
spanned_places <- function(posterior) {
  primal <- posterior$primal
  others <- with_trait(posterior$terms, "random") | vapply(posterior$terms, is_spread, NA)
  wanted <- which(!posterior$aliased[primal] & !c(FALSE, others)[posterior$owner[primal] + 1])
  utils::head(wanted[order(posterior$penalty[primal[wanted]] > 0)], most_spanned)
}

# The lower Cholesky factor of the covariance of some coefficients.
span_factor <- function(posterior, span) {
  upper <- triangle(t(covariance_root(posterior, span)))
  t(upper * sign(diag(upper)))
}

# The covariance of all primal coefficients with those of a span, once they are whitened.
span_columns <- function(posterior, span) {
  if (length(span) == 0) {
    return(matrix(0, length(posterior$primal), 0))
  }
  turn <- cpp_solve_rows(diag(length(span)), span_factor(posterior, span))
  covariance_times(posterior, span, turn)
}

# The slopes from one posterior to another, a step away.
solved_slopes <- function(base, stepped) {
  span <- spanned_places(base)
  if (length(span) == 0) {
    return(double())
  }
  white <- cpp_solve_rows(t(covariance_root(stepped, span)), span_factor(base, span))
  c(cpp_multiply(white, white, TRUE) - diag(length(span))) / uncertainty_step
}

# The derivative in an entry of a point of the covariance of a level's coefficients. Those stay the
# multiples of the term's present columns.
effect_slopes <- function(state, j, r) {
  term <- entry_term(state, j)
  covariance <- function(state) {
    own <- state$terms[[term$id]]
    mixing <- forwardsolve(phi_mixing(term$basis), phi_mixing(own$basis))
    mixing %*% (t(mixing) / (state$lambda[term$id, r] * penalty_weights(own)))
  }
  if (j > length(state$value)) {
    return(-covariance(state))
  }
  (covariance(stepped_state(state, j)) - covariance(state)) / uncertainty_step
}

# The slopes that such a derivative dG gives the span's `columns` P, which are P' Q dG Q P.
prior_slopes <- function(posterior, columns, term, change) {
  if (is.null(term)) {
    return(NULL)
  }
  own <- which(posterior$owner[posterior$primal] == term$id)
  pulls <- posterior$penalty[posterior$primal[own]] * columns[own, , drop = FALSE]
  if (length(pulls) > 0) c(cpp_multiply(pulls, cpp_within_cells(change, pulls), TRUE))
}

# Directions in which the entries of a curvature are independent standard normals, for one response.
curved_directions <- function(state, r) {
  curvature <- state$curvature
  lambdas <- curvature$moved > length(state$value) + length(state$shape)
  rows <- curvature$moved + lambdas * (r - 1) * length(state$terms)
  hessian <- curvature$hessian[rows, , drop = FALSE]
  # A term's lambda moved in all responses, and so did the gradient in the settings.
  if (ncol(state$lambda) > 1) hessian[!lambdas, lambdas] <- t(hessian[lambdas, !lambdas])
  found <- eigen((hessian + t(hessian)) / 2, symmetric = TRUE)
  curved <- found$values > least_curvature
  root <- t(t(found$vectors[, curved, drop = FALSE]) / sqrt(found$values[curved]))
  structure(root, flat = which(lambdas & diag(hessian) <= least_curvature))
}

# The standard error of the log lambda of a term that has vanished, given its `slopes`. Its levels
# share their degrees of freedom with the plain effects, in proportion to what each would take.
bound_error <- function(term, posterior, slopes) {
  edf <- posterior$edf[[1 + term$id]]
  if (is_dependent(term) || edf <= 0) {
    return(0)
  }
  plain <- -sum(diag(matrix(slopes, sqrt(length(slopes)))))
  sqrt(2 * bound_share * length(term$levels) * edf / (edf + plain)) / edf
}

# The uncertainty of one response, from a state's curvature and its final posterior.
response_uncertainty <- function(posterior, r, state) {
  curvature <- state$curvature
  if (!all(is.finite(curvature$hessian), is.finite(curvature$scales[r, ]))) {
    return(NULL)
  }
  state <- varying_state(state)
  moved <- curvature$moved
  terms <- lapply(moved, entry_term, state = state)
  changes <- Map(function(term, j) if (!is.null(term)) effect_slopes(state, j, r), terms, moved)
  span <- spanned_places(posterior)
  delayedAssign("columns", span_columns(posterior, span))
  slopes <- matrix(0, length(span)^2, length(moved))
  for (k in seq_along(moved)) {
    own <- curvature$solved[[k]][[r]] %||%
      prior_slopes(posterior, columns, terms[[k]], changes[[k]])
    if (length(own) > 0) slopes[, k] <- own
  }
  curved <- curved_directions(state, r)
  flat <- attr(curved, "flat")
  errors <- vapply(flat, function(k) bound_error(terms[[k]], posterior, slopes[, k]), 0)
  root <- cbind(
    curved, diag(length(moved))[, flat, drop = FALSE] * rep(errors, each = length(moved))
  )
  # At a bound, differences of the score are all rounding.
  curved <- cbind(curved, matrix(0, length(moved), length(flat)))
  effects <- vector("list", length(state$terms))
  for (k in which(lengths(terms) > 0)) {
    effects[[terms[[k]]$id]] <- (effects[[terms[[k]]$id]] %||% 0) + c(changes[[k]]) %o% root[k, ]
  }
  # A free dispersion is the square of a family's first shape.
  shaped <- isTRUE(curvature$dispersed) & moved == length(state$value) + 1
  found <- list(
    scale = c((curvature$scales[r, ] + 2 * shaped) %*% curved), df = if (any(shaped)) Inf,
    span = span, slopes = slopes %*% root, effects = effects,
    shifts = if (length(curvature$shifts) > 0) {
      curvature$shifts[seq_along(posterior$owner), , drop = FALSE] %*% curved
    }
  )
  # A family's shapes alone leave its tests as they are for large samples.
  if (isTRUE(posterior$known) && all(lengths(terms) == 0)) found["shifts"] else found
}
