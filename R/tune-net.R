# Training the hidden layer. The output weights are solved for at every step (variable projection).
# The decay is re-estimated from the network linearised in all its weights, as in MacKay's evidence
# framework (Neural Computation 4, 1992), which also scores starts and sizes.

#' A network with starting weights that look random but draw no random numbers
#' @param term (`phi_net`) A learned term.
#' @param units (number) The number of hidden units.
#' @param start (number) Which start.
#' @noRd
start_net <- function(term, units, start) {
  inputs <- length(term$origin) + 1
  uniform <- ((seq_len(inputs * units) + 1000 * start)^2 * (sqrt(5) - 1) / 2) %% 1
  term$hidden <- matrix(stats::qnorm(0.001 + 0.998 * uniform) / sqrt(inputs), inputs)
  term$units <- units
  if ("decay" %in% term$chosen) term$decay <- 0.1
  term
}

#' A step of the search for a network's hidden layer
#' @inheritParams tune_term
#' @noRd
tune_net <- function(state, t, source, control, effort) {
  term <- state$terms[[t]]
  train <- net_trainer(state, t, sample_source(source$rows, term, 10000, control), control)
  if (effort != "global") {
    state$terms[[t]] <- train(term, 1, 100)$term
    return(state)
  }
  sizes <- if ("units" %in% term$chosen) c(2, 4, 8, 16) else term$units
  sizes <- sizes[seq_along(sizes) == 1 | sizes * nrow(term$hidden) <= limits$searched_columns]
  tried <- list()
  for (units in sizes) {
    starts <- lapply(1:5, function(start) train(start_net(term, units, start), 2, 60))
    leader <- starts[[which.min(vapply(starts, `[[`, 0, "score"))]]
    tried <- c(tried, list(train(leader$term, 4, 200)))
    scores <- vapply(tried, `[[`, 0, "score")
    # A larger network must be clearly better.
    best <- which(scores < min(scores) + 1)[[1]]
    if (length(tried) - best >= 2) break
  }
  state$terms[[t]] <- tried[[best]]$term
  state$traces[[t]]$shape <- list(
    list(parameter = "units", value = sizes[seq_along(scores)], score = scores)
  )
  state
}

#' A function that trains a network beside the other terms
#' @param state (list) The search so far.
#' @param t (number) The network's term.
#' @param source (list) A dense source.
#' @param control (list) From `fit_control()`.
#' @return A function of a term, the rounds of re-estimating the decay, and the iterations in each.
#'   It gives the trained `term` and its `score`.
#' @noRd
net_trainer <- function(state, t, source, control) {
  problem <- source$reduce(state$terms)
  net <- list(
    rows = source$rows, y = problem$y,
    inputs = net_inputs(state$terms[[t]], term_input(state$terms[[t]], source$rows)),
    rest = join_columns(problem$x, problem$z[-t], state$lambda[-t, 1])
  )
  # Weights in the hidden layer are penalised as if the response had unit variance.
  net$variance <- sum(solve_primal(net$rest, net$y)$residual^2, source$noise) / source$weight
  unit <- source$weight / source$n
  function(term, rounds, iterations) {
    for (round in seq_len(rounds)) {
      tick(paste(term$label, "with", term$units, "units"))
      if (round > 1 && "decay" %in% term$chosen) {
        proposed <- exp(mean(log(vapply(curves, function(curve) curve$best(1)[[1]], 0)))) / unit
        term$decay <- min(max(proposed, term$decay / 20, 1e-8), term$decay * 5, 1e4)
      }
      term$hidden[] <- descend_net(net, term, term$decay * unit, iterations)
      curves <- linearised_curves(
        net, term, net_loss(net, term, term$decay * unit), problem, state, source, control$select
      )
    }
    scores <- vapply(curves, function(curve) curve$score(term$decay * unit, 1), 0)
    list(term = term, score = if (anyNA(scores)) Inf else sum(scores))
  }
}

#' The penalised sum of squares at the best output weights, and its gradient in the hidden weights
#' @param net (list) The training problem.
#' @param term (`phi_net`) With its hidden weights.
#' @param penalty (number) On each output weight.
#' @noRd
net_loss <- function(net, term, penalty) {
  level <- net$rows$by[[term$id]]
  units <- cpp_hidden_units(net$inputs, term$hidden)
  z <- weigh(split_by_level(units, term, level), net$rows)
  joined <- list(x = cbind(net$rest$x, z), penalty = c(net$rest$penalty, rep(penalty, ncol(z))))
  solved <- solve_primal(joined, net$y)
  output <- solved$coefficients[ncol(net$rest$x) + seq_len(ncol(z)), , drop = FALSE]
  # One column per response within each level, to match the residuals.
  by_level <- aperm(array(output, c(ncol(units), ncol(z) / ncol(units), ncol(output))), c(1, 3, 2))
  residual <- split_by_level(weigh(solved$residual, net$rows), term, level)
  decay <- penalty * net$variance
  list(
    value = sum(solved$minimum) + decay * sum(term$hidden^2), units = units, z = z, output = output,
    gradient = 2 * decay * term$hidden +
      cpp_hidden_gradient(net$inputs, units, matrix(by_level, ncol(units)), residual)
  )
}

#' Improve the hidden weights
#' @inheritParams net_loss
#' @param iterations (number) The most steps.
#' @noRd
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

#' The criterion of the linearised network as a function of the decay, for each response
#' @param net (list) The training problem.
#' @param term (`phi_net`) With its hidden weights.
#' @param loss (list) From `net_loss()`.
#' @param problem (list) From the source.
#' @param state (list) The search so far.
#' @param source (list) A dense source.
#' @param select (string) The criterion.
#' @noRd
linearised_curves <- function(net, term, loss, problem, state, source, select) {
  level <- net$rows$by[[term$id]] %||% rep(1, source$n)
  lapply(seq_len(ncol(net$y)), function(r) {
    output <- t(matrix(loss$output[, r], ncol(loss$units)))[level, , drop = FALSE]
    slopes <- weigh(row_products(net$inputs, output * (1 - loss$units^2)), net$rows)
    problem$y <- net$y[, r] + cpp_multiply(slopes, c(term$hidden))
    group <- factor_rest(problem, state$lambda[, r, drop = FALSE], term$id, select)[[1]]
    lambda_curve(
      group, cbind(loss$z, slopes / sqrt(net$variance)), state$terms, term$id, source, select
    )
  })
}
