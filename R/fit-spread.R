# A formula for `sigma` under a family, which adds to the log of the family's spread. The family's
# own shape is its intercept. Its other unpenalised coefficients, those of plain columns and of a
# curve's line, are further shapes: see src/likelihood/spread-columns.h. The rest of its terms are a
# second predictor of the engine. They follow the mean's terms and are marked as `spread`.

# The spread's terms start with this prior variance over that of a score: a spread that doubles.
spread_variance <- 0.5

# Squared residuals are raised by this share of their mean, so that none has a very low log.
least_spread <- 0.01

# A term's own line is held at 0 by this many times its greatest penalty, since shapes stand for it.
held_penalty <- 1e8

# The `source` and the `state` of both predictors, from a search of the mean alone. The `spread`
# gains a first `model`, the `turn` that centres its unpenalised columns, and their `coefficients`.
join_spread <- function(source, state, spread, control) {
  spread$model <- first_spread(see_fit(source, state), spread)
  own <- lapply(lapply(spread$model$terms, finite_term, spread$rows), hold_line)
  before <- length(state$terms)
  for (k in seq_along(own)) own[[k]][c("id", "spread", "predictor")] <- list(before + k, TRUE, 1)
  terms <- c(state$terms, own)
  rows <- joint_rows(source$rows, spread$rows, before, length(terms))

  x <- cbind(plain_columns(spread$rows), line_columns(spread$model$best[[1]], spread$rows))
  turn <- whitening_turn(triangle(x), 0, FALSE)
  spread$turn <- turn[, seq_len(ncol(x)) > 1 & diag(turn) != 0, drop = FALSE]
  x <- x %*% spread$turn
  # A step of the search in one coefficient then moves no row's spread by more than itself.
  sizes <- apply(abs(x), 2, max)
  columns <- list(plain_spread = x / rep(sizes, each = nrow(x)))
  joint <- memory_source(c(rows, columns), terms, control)
  first <- c(crossprod(x, evaluate_model(components(spread$model, 1), spread$rows)$mean))
  found <- search_spread(joint, state, terms, first * sizes, control)

  # From here on those columns are an offset.
  spread$coefficients <- found$shape[-seq_along(state$shape)] / sizes
  found[c("shape", "problem")] <- list(found$shape[seq_along(state$shape)], NULL)
  plain <- c(x %*% spread$coefficients)
  rows$spread <- rows$spread + plain
  source <- memory_source(rows, terms, control)
  source$memory$at <- joint$memory$at
  source$memory$at$eta[, 2] <- joint$memory$at$eta[, 2] + plain
  list(source = source, state = found, spread = spread)
}

# Which of a term's functions are unpenalised, and free to be shapes? A constraint ties them.
is_line <- function(term) penalty_weights(term) == 0 & !has_trait(term, "constrained")

# The places of those among the coefficients of some terms.
line_places <- function(terms) {
  which(as.logical(unlist(lapply(terms, function(term) rep_len(is_line(term), term_size(term))))))
}

# Their values at some rows.
line_columns <- function(posterior, rows) {
  places <- sum(posterior$owner == 0) + line_places(posterior$terms)
  vapply(places, function(place) {
    posterior$coefficients <- replace(0 * posterior$coefficients, place, 1)
    evaluate_model(list(c(posterior, weight = 1)), rows)$mean
  }, double(rows$n))
}

hold_line <- function(term) {
  if (any(is_line(term))) term$penalty[is_line(term), 1] <- held_penalty * max(term$penalty)
  term
}

# The rows of the mean with the inputs and the offset of the spread, whose terms follow `before`.
joint_rows <- function(rows, own, before, count) {
  rows$inputs <- c(rows$inputs, own$inputs)
  for (name in c("by", "multipliers")) {
    joined <- c(rows[[name]] %||% vector("list", before), own[[name]])
    rows[[name]] <- joined[seq_len(count)]
  }
  replace(rows, "spread", list(own$offset %||% double(rows$n)))
}

# The search of both predictors, from the `state` of the mean alone and `first` further shapes.
search_spread <- function(source, state, terms, first, control) {
  reach <- rep(log(dispersion_reach) / 2, length(first))
  source[c("lower", "upper")] <- list(c(source$lower, -reach), c(source$upper, reach))
  source$shape <- c(state$shape, pmin(pmax(first, -reach), reach))
  mean <- seq_along(state$terms)
  found <- new_search(source, terms, c(control$lambda, rep(NA, length(terms) - length(mean))))
  found$lambda[mean] <- state$lambda
  found$variance <- replace(found$open * spread_variance * source$usual_weight, mean, 0)
  found[c("dispersion", "excess", "sharing")] <- list(1, 1, 1)
  found$traces[mean] <- state$traces
  search_settings(source, found, replace(control, "select", "reml"), "local")
}

# The model of the logs of some residuals, which chooses the knots and the discrete settings.
first_spread <- function(seen, spread) {
  rows <- seen$source$rows
  at <- observed_at(rows, seen$source$memory$at, seen$family)
  squares <- pmax(seen$family$deviance(at$observed, at$mu, rep_len(at$weights, rows$n)), 0)
  y <- log(squares + least_spread * mean(squares) + all(squares == 0)) / 2
  spread$rows[c("y", "weights")] <- list(y - (spread$rows$offset %||% 0), NULL)
  fit_rows(spread$rows, spread$terms, c(spread$control, interim = TRUE))
}

# The part of a posterior that some of its coefficients have, with their `terms`.
part_posterior <- function(posterior, own, places, terms) {
  for (name in c("coefficients", "owner", "penalty", "aliased", "root")) {
    posterior[[name]] <- take_rows(posterior[[name]], own)
  }
  posterior$owner <- match(posterior$owner, places, 0L)
  if (!is.null(posterior$sparse)) posterior$sparse$columns <- posterior$sparse$columns[own]
  posterior[c("terms", "lambda", "primal", "edf")] <- list(
    terms, posterior$lambda[places], seq_along(own), posterior$edf[c(1, 1 + places)]
  )
  posterior
}

# A joint state as that of the mean, with its `best` posterior, and the finished `spread` model.
split_spread <- function(state, source, spread) {
  solved <- state$best[[1]]
  mean <- which(!vapply(state$terms, is_spread, NA))
  own <- length(mean) + seq_along(spread$terms)
  model <- spread$model
  model$terms <- Map(function(term, first) {
    term$spread <- term$predictor <- NULL
    term$penalty <- first$penalty
    replace(term, "id", first$id)
  }, state$terms[own], model$terms)
  dispersion <- loss_dispersion(shaped_source(source, state$shape))
  model$lambda <- state$lambda[own, , drop = FALSE] / dispersion
  best <- part_posterior(solved, which(solved$owner > length(mean)), own, model$terms)
  free <- best_free(best)
  best[c("lambda", "penalty")] <- list(c(model$lambda), column_penalties(model$terms, model$lambda))
  best$root <- best$root * sqrt(dispersion)
  if (!is.null(best$sparse)) best$sparse$values <- best$sparse$values / sqrt(dispersion)
  model$working <- spread_working(source, state$shape, spread$rows)
  model$best <- list(with_unpenalised(best, spread, model$working$weights[[1]]))
  model[c("tied", "shared", "converged")] <- list(NULL, FALSE, TRUE)
  state$best[[1]] <- part_posterior(
    solved, which(solved$owner <= length(mean)), mean, state$terms[mean]
  )
  state$best[[1]]$unpenalised <- solved$unpenalised - free
  for (name in c("terms", "open", "held_back", "traces")) state[[name]] <- state[[name]][mean]
  state$lambda <- state$lambda[mean, , drop = FALSE]
  replace(with_space(state), "spread", list(model))
}

is_spread <- function(term) isTRUE(term[["spread"]])

best_free <- function(posterior) sum(posterior$penalty == 0 & !posterior$aliased)

# The posterior of the spread's terms, with the coefficients that were shapes. Each of those, once
# turned, is known to the same `information` in each row.
with_unpenalised <- function(best, spread, information) {
  plain <- integer(sum(spread$model$best[[1]]$owner == 0))
  own <- c(seq_along(plain), length(plain) + line_places(best$terms))
  for (name in c("coefficients", "owner", "penalty")) best[[name]] <- c(plain, best[[name]])
  if (!is.null(best$sparse)) best$sparse$columns <- c(plain, best$sparse$columns)
  best$coefficients[own] <- best$coefficients[own] + spread$turn %*% spread$coefficients
  turn <- cbind(spread$turn, (own == 1) / sqrt(spread$rows$n))
  root <- matrix(0, length(best$owner), ncol(turn))
  root[own, ] <- turn / sqrt(information)
  best$root <- cbind(rbind(matrix(0, length(plain), ncol(best$root)), best$root), root)
  best$aliased <- replace(c(plain > 0, best$aliased), own, rowSums(turn != 0) == 0)
  counts <- tabulate(1 + best$owner[own[!best$aliased[own]]], length(best$edf))
  best$edf <- c(0, best$edf[-1]) + counts
  best[c("primal", "sigma", "known", "unpenalised")] <-
    list(seq_along(best$owner), 1, TRUE, best_free(best))
  best$rss <- spread$rows$n - sum(best$edf)
  best[c("at", "ended")] <- NULL
  best
}

# The working response and weights of the spread, from the difference in each row's log density.
spread_working <- function(source, shape, own) {
  rows <- source$rows
  at <- source$memory$at
  noise <- with_shape(source$noise, shape)
  dispersion <- loss_dispersion(shaped_source(source, shape))
  density <- function(step) {
    family <- link_family(noise, at$eta[, 2] + step)
    seen <- observed_at(rows, at, family)
    log_densities(family, seen, dispersion)
  }
  score <- (density(predictor_step) - density(-predictor_step)) / (2 * predictor_step)
  information <- max(mean(score^2), least_weight)
  list(
    y = at$eta[, 2] - (own$offset %||% 0) + (score - mean(score)) / information,
    weights = rep(information, rows$n)
  )
}

# What a family's sigma is where the model of its log gives 0.
spread_unit <- function(noise, shape) {
  if (isTRUE(link_family(noise)$shaped)) exp(shape[[1]]) else sqrt(noise$dispersion)
}
