# Training the hidden layer. The output weights are solved for at every step (variable projection).
# The decay is re-estimated from the network linearised in all its weights, as in MacKay's evidence
# framework (Neural Computation 4, 1992), which also scores starts and sizes.

# The sizes that are tried, and the starts for each. Each start gets the first number of rounds of
# re-estimating the decay and of iterations in each, and the best start then gets the second.
net_sizes <- c(2, 4, 8, 16)
net_starts <- 5
net_effort <- list(trial = c(2, 60), final = c(4, 200), local = c(1, 100))

# The hidden layer is trained on at most this many rows.
net_rows <- 10000

# A larger network must gain this much log likelihood, and two that do not end the search.
net_margin <- 1

# A round moves the decay by at most these factors, since the linearised network is trusted only
# nearby, and keeps it within these bounds.
decay_step <- c(1 / 20, 5)
decay_bounds <- c(1e-8, 1e4)

#' @export
phi_train.phi_net <- function(term, state, t, source, control, # nolint: object_name_linter.
                              effort) {
  own <- state$terms[[t]]
  train <- net_trainer(state, t, sample_source(source$rows, own, net_rows, control), control)
  if (effort != "global") {
    state$terms[[t]] <- train(term, net_effort$local)$term
    return(state)
  }
  sizes <- if ("units" %in% own$chosen) net_sizes else term$units
  sizes <- sizes[seq_along(sizes) == 1 | sizes * nrow(term$hidden) <= limits$searched_columns]
  if ("decay" %in% own$chosen) term$decay <- starting_decay
  tried <- list()
  for (units in sizes) {
    starts <- lapply(seq_len(net_starts), function(start) {
      train(start_net(term, units, start), net_effort$trial)
    })
    leader <- starts[[which.min(vapply(starts, `[[`, 0, "score"))]]
    tried <- c(tried, list(train(leader$term$basis, net_effort$final)))
    scores <- vapply(tried, `[[`, 0, "score")
    best <- which(scores < min(scores) + net_margin)[[1]]
    if (length(tried) - best >= 2) break
  }
  state$terms[[t]] <- tried[[best]]$term
  state$variance[[t]] <- state$open[[t]] * starting_variance
  state$traces[[t]]$shape <- list(
    list(parameter = "units", value = sizes[seq_along(scores)], score = scores)
  )
  state
}

# A function that trains a network beside the other terms. Returns a function of a `phi_net` and an
# element of `net_effort`. It gives the trained `term` and its `score`.
net_trainer <- function(state, t, source, control) {
  term <- state$terms[[t]]
  problem <- ridge_problem(source, state$terms)
  net <- list(
    rows = source$rows, y = problem$y, term = term,
    multiplier = source$rows$multipliers[[t]] %||% 1,
    inputs = net_inputs(term$basis, term_input(term, source$rows)),
    rest = rest_columns(problem, state$lambda[, 1], t)
  )
  # Weights in the hidden layer are penalised as if the response had unit variance.
  net$variance <- sum(solve_primal(net$rest, net$y)$residual^2, source$rounding) / source$weight
  unit <- source$weight / source$n
  function(basis, effort) {
    for (round in seq_len(effort[[1]])) {
      tick(paste(term$label, "with", basis$units, "units"))
      if (round > 1 && "decay" %in% term$chosen) {
        proposed <- exp(mean(log(vapply(curves, function(curve) curve$best(1)[[1]], 0)))) / unit
        ends <- rbind(basis$decay * decay_step, decay_bounds)
        basis$decay <- min(max(proposed, ends[, 1]), ends[, 2])
      }
      basis$hidden[] <- descend_net(net, basis, basis$decay * unit, effort[[2]])
      curves <- linearised_curves(
        net, basis, net_loss(net, basis, basis$decay * unit), problem, state, source, control$select
      )
    }
    scores <- vapply(curves, function(curve) curve$score(basis$decay * unit, 1), 0)
    basis$spread <- sqrt(net$variance) * source$scale
    list(term = with_basis(term, basis), score = if (anyNA(scores)) Inf else sum(scores))
  }
}

# The penalised sum of squares at the best output weights, and its gradient in the hidden weights.
net_loss <- function(net, term, penalty) {
  level <- net$rows$by[[net$term$id]]
  units <- cpp_hidden_units(net$inputs, term$hidden)
  z <- weigh(split_by_level(units * net$multiplier, net$term, level), net$rows)
  joined <- list(x = cbind(net$rest$x, z), penalty = c(net$rest$penalty, rep(penalty, ncol(z))))
  solved <- solve_primal(joined, net$y)
  output <- solved$coefficients[ncol(net$rest$x) + seq_len(ncol(z)), , drop = FALSE]
  # One column per response within each level, to match the residuals.
  by_level <- aperm(array(output, c(ncol(units), ncol(z) / ncol(units), ncol(output))), c(1, 3, 2))
  residual <- weigh_back(solved$residual, net$rows) * net$multiplier
  residual <- split_by_level(residual, net$term, level)
  decay <- penalty * net$variance
  list(
    value = sum(solved$minimum) + decay * sum(term$hidden^2), units = units, z = z, output = output,
    gradient = 2 * decay * term$hidden +
      cpp_hidden_gradient(net$inputs, units, matrix(by_level, ncol(units)), residual)
  )
}

# Improve the hidden weights.
descend_net <- function(net, term, penalty, iterations) {
  last <- NULL
  at <- function(weights) {
    if (!identical(weights, last$weights)) {
      term$hidden[] <- weights
      last <<- c(net_loss(net, term, penalty), list(weights = weights + 0))
    }
    last
  }
  start <- c(term$hidden)
  stats::optim(start, function(weights) at(weights)$value, function(weights) at(weights)$gradient,
    method = "L-BFGS-B",
    control = list(maxit = iterations, lmm = 20, factr = 1e8, fnscale = at(start)$value)
  )$par
}

# The criterion of the linearised network as a function of the decay, for each response.
linearised_curves <- function(net, term, loss, problem, state, source, select) {
  level <- net$rows$by[[net$term$id]] %||% rep(1, source$n)
  lapply(seq_len(ncol(net$y)), function(r) {
    output <- t(matrix(loss$output[, r], ncol(loss$units)))[level, , drop = FALSE] * net$multiplier
    slopes <- weigh(cpp_row_products(net$inputs, output * (1 - loss$units^2)), net$rows)
    problem$y <- net$y[, r] + cpp_multiply(slopes, c(term$hidden))
    rest <- factor_rest(problem, state$lambda[, r], net$term$id, select)
    lambda_curve(
      rest, cbind(loss$z, slopes / sqrt(net$variance)), state$terms, net$term$id, source, select
    )
  })
}
