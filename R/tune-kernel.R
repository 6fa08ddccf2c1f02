# Gaussian processes: a scan finds the region, then a gradient search on the marginal likelihood
# moves the widths of all of them together with every open lambda.

#' A step of the search for an exact Gaussian process
#' @inheritParams tune_term
#' @noRd
tune_kernel <- function(state, t, source, control, effort) {
  term <- state$terms[[t]]
  by_reml <- control$select == "reml"
  if (effort == "lambda" && !by_reml) {
    return(scan_term(state, t, source, control, effort))
  }
  likelihood <- replace(control, "select", "reml")
  tried <- lapply(if (effort == "global") term$kernels else term$kernel, function(kernel) {
    state$terms[[t]]$kernel <- kernel
    if (effort == "global") state <- start_kernel(state, t, source, likelihood)
    state <- descend_kernels(state, source, likelihood, widths = effort != "lambda")
    if (by_reml) {
      return(state)
    }
    if (source$n <= 500 && "width" %in% term$chosen) {
      return(scale_widths(state, t, source, control, effort))
    }
    scan_term(state, t, source, control, "lambda")
  })
  tried[[which.min(vapply(tried, `[[`, 0, "score"))]]
}

#' Choose a common multiple of a Gaussian process's widths by the criterion
#' @inheritParams tune_term
#' @noRd
scale_widths <- function(state, t, source, control, effort) {
  term <- state$terms[[t]]
  if (length(term$width) > 1) {
    score <- shape_scorer(state, t, source, control)
    scaled <- function(multiple) score(with_width(term, term$width * multiple))
    state$terms[[t]] <- search_line(scaled, 2^(2:-2 / 2), c(0.01, 100), NULL, 4)$term
    effort <- "lambda"
  }
  scan_term(state, t, source, control, effort)
}

#' Find starting widths by a scan, on at most 500 rows
#' @inheritParams tune_term
#' @noRd
start_kernel <- function(state, t, source, control) {
  if (source$n <= 500) {
    return(scan_term(state, t, source, control, "global"))
  }
  sample <- sample_source(source$rows, state$terms[[t]], 500, control)
  state <- descend_kernels(start_kernel(state, t, sample, control), sample, control)
  state$traces[t] <- list(NULL)
  state
}

#' A dense source of rows spread through a term's inputs
#' @param rows (list) From `mold()`, with positive weights.
#' @param term (`phi`) A learned term.
#' @param count (number) How many rows at most.
#' @param control (list) From `fit_control()`.
#' @noRd
sample_source <- function(rows, term, count, control) {
  picked <- spread_rows(cbind(term_input(term, rows), rows$y), count)
  memory_source(slice_rows(rows, sort(picked)), list(), replace(control, "path", "dense"))
}

#' Give a finite basis to each Gaussian process that has a rank, choosing its widths on a sample
#' @param terms (list) From `start_shapes()`.
#' @param rows (list) From `mold()`, with positive weights.
#' @param control (list) From `fit_control()`.
#' @noRd
truncate_kernels <- function(terms, rows, control) {
  ranked <- which(vapply(terms, function(term) is_exact_gp(term) && !is.null(term$max_rank), NA))
  if (any(vapply(terms[ranked], is_open, NA))) {
    control$select <- "reml"
    sample <- sample_source(rows, terms[[ranked[[1]]]], 2000, control)
    terms[ranked] <- tune_model(sample, start_search(sample, terms, control), control)$terms[ranked]
  }
  terms[ranked] <- lapply(terms[ranked], function(term) {
    gp_truncate(term, term_input(term, rows), term$max_rank)
  })
  terms
}

#' Gradient search on the marginal likelihood
#' @param state (list) The search so far.
#' @param source (list) A dense source.
#' @param control (list) From `fit_control()`.
#' @param widths (flag) Move the open widths of Gaussian processes, as well as the open lambdas?
#' @noRd
descend_kernels <- function(state, source, control, widths = TRUE) {
  terms <- state$terms
  moving <- which(vapply(terms, function(term) widths && is_exact_gp(term) && "width" %in% term$chosen, NA))
  open <- matrix(is.na(control$lambda), nrow(state$lambda), ncol(state$lambda))
  field <- function(name) unlist(lapply(terms[moving], `[[`, name))
  owner <- c(rep(moving, lengths(lapply(terms[moving], `[[`, "width"))), integer(sum(open)))
  origin <- c(field("width"), state$lambda[open])
  least <- ifelse(vapply(terms, is_exact_gp, NA), lambda_floor[["kernel"]] * source$weight, 0)
  lower <- log(c(1e-7 * field("span"), pmax(least, 1e-8 * state$lambda)[open]) / origin)
  upper <- log(c(1e4 * field("span"), pmax(1e18 * least, 1e8 * state$lambda)[open]) / origin)
  place <- function(step) {
    values <- origin * exp(step)
    for (t in moving) state$terms[[t]]$width <- values[owner == t]
    state$lambda[open] <- values[owner == 0]
    state
  }
  last <- list(exact = FALSE)
  scores <- double()
  at <- function(step) {
    if (!identical(step, last$step)) {
      tick(paste("gradient search, step", length(scores) + 1))
      last <<- c(kernel_objective(place(step), source, last$exact), list(step = step + 0))
      scores <<- c(scores, last$score)
    }
    last
  }
  step <- pmin(pmax(0, lower), upper)
  score <- at(step)$score
  if (length(step) > 0 && is.finite(score)) {
    # The offset makes the relative tolerance an absolute one.
    offset <- 1e5 - score
    found <- stats::nlminb(step, function(step) at(step)$score + offset,
      function(step) c(unlist(at(step)$width[moving]), at(step)$lambda[open]),
      lower = lower, upper = upper, control = list(rel.tol = 1e-9 * max(1, source$n / 100), sing.tol = 1e-14, iter.max = 200, eval.max = 300)
    )
    step <- found$par
    score <- found$objective - offset
  }
  state <- place(step)
  state$score <- score
  for (t in which(least > 0 & lengths(state$traces) == 0)) {
    state$traces[[t]]$shape <- list(list(parameter = "step", value = seq_along(scores), score = cummin(scores)))
  }
  state
}

#' The negative log marginal likelihood, and its gradient in the logs of widths and lambdas
#' @param state (list) Terms and lambdas.
#' @param source (list) A dense source.
#' @param exact (flag) Go straight to the full kernels, since their rank was not low before?
#' @noRd
kernel_objective <- function(state, source, exact) {
  terms <- state$terms
  gps <- which(vapply(terms, is_exact_gp, NA))
  low <- vector("list", length(terms))
  for (t in gps) {
    # What is dropped must stay small beside the noise.
    tolerance <- min(1e-8, max(1e-14, 1e-3 * min(state$lambda[t, ]) / source$weight))
    if (!exact) low[t] <- list(low_rank_gp(terms[[t]], source$rows, tolerance))
    exact <- is.null(low[[t]])
  }
  finite <- setdiff(seq_along(terms), gps)
  problem <- source$reduce(terms[finite])
  z <- lapply(low, function(factor) if (exact) matrix(0, source$n, 0) else factor$columns)
  z[finite] <- problem$z
  out <- list(score = 0, width = as.list(double(length(terms))), lambda = 0 * state$lambda, exact = exact)
  for (r in seq_len(ncol(state$lambda))) {
    lambda <- state$lambda[, r]
    joined <- join_columns(problem$x, z, lambda)
    solved <- if (exact) {
      solve_dual(joined, problem$y[, r], total_kernel(terms[gps], lambda[gps], source))
    } else {
      solve_primal(joined, problem$y[, r])
    }
    if (is.null(solved)) {
      return(replace(out, "score", Inf))
    }
    out$score <- out$score + marginal_score(solved, source, r)
    precision <- (source$n - solved$unpenalised) / (solved$minimum + source$noise[[r]])
    squares <- sum_by_owner(solved$coefficients^2, joined$owner, length(terms))
    out$lambda[, r] <- (precision * lambda * squares - column_edf(solved, joined, length(terms))) / 2
    # The gradient in any parameter of the covariance V is sum(slope * dV) / 2.
    slope <- if (exact) solved$projection - cpp_outer_gram(solved$residual * sqrt(precision))
    for (t in gps) {
      if (exact) {
        parts <- exact_gradient(terms[[t]], source$rows, slope) / (2 * lambda[[t]])
        out$lambda[t, r] <- -parts[[length(parts)]]
      } else {
        parts <- low_rank_gradient(terms[[t]], source$rows, low[[t]], solved, joined, precision, lambda[[t]])
      }
      out$width[[t]] <- out$width[[t]] + parts[-length(parts)]
    }
  }
  out
}

#' The derivatives of `sum(slope * K)` in the log widths, then that sum, for the weighted kernel K
#' @param term (`phi_gp`) With its widths.
#' @param rows (list) From `mold()`.
#' @param slope (double matrix) One row and column per row.
#' @noRd
exact_gradient <- function(term, rows, slope) {
  points <- gp_points(term, term_input(term, rows))
  slope <- same_level(weigh_kernel(slope, rows), term, rows, rows)
  cpp_kernel_gradient(points, points, basis_shapes[[term$kernel]], slope)
}

#' The gradient in the log widths when the kernel is `K[, p] K[p, p]^-1 K[p, ]` for pivots p
#' @param term (`phi_gp`) With its widths.
#' @param rows (list) From `mold()`.
#' @param low (list) From `low_rank_gp()`.
#' @param solved (list) From `solve_primal()`.
#' @param joined (list) From `join_columns()`.
#' @param precision (number) One over the estimate of the noise variance.
#' @param lambda (number) The term's lambda.
#' @return One value per width, then one to be ignored.
#' @noRd
low_rank_gradient <- function(term, rows, low, solved, joined, precision, lambda) {
  own <- joined$owner == term$id
  beta <- solved$coefficients[own]
  # With A the slope of kernel_objective() and Z the term's columns, A Z / lambda is
  # X S[, own] - precision * residual beta', where S is the posterior covariance.
  covariance <- cpp_multiply(solved$root, solved$root[own, , drop = FALSE], transpose_b = TRUE)
  inverse <- t(cpp_solve_rows(diag(sum(own)), low$factor[low$pivots, , drop = FALSE]))
  mixed <- cpp_multiply(rbind(covariance, -precision * beta), inverse)
  outer <- weigh(cpp_multiply(cbind(joined$x, solved$residual), mixed), rows)
  inner <- diag(sum(own)) - lambda * (covariance[own, , drop = FALSE] + precision * tcrossprod(beta))
  inner <- cpp_multiply(inverse, cpp_multiply(inner, inverse), TRUE)
  points <- gp_points(term, term_input(term, rows))
  pivots <- points[low$pivots, , drop = FALSE]
  shape <- basis_shapes[[term$kernel]]
  cpp_kernel_gradient(points, pivots, shape, outer) - cpp_kernel_gradient(pivots, pivots, shape, inner) / 2
}
