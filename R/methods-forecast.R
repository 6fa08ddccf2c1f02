# Predictions with what neighbouring times tell. A series is Markov, so given the training rows just
# before and after a new one, no other tells more of it. A method's own copy of a fit has `carry` if
# it is to predict so, with the `weights` of the new rows. Their molded rows then have `carry` too:
#   rows     molded rows that stand for the series at its known times
#   index    for each new row, the two of those around it
#   shares   their multiples in its conditional mean
#   left     the share of the series' variance that remains
# and under serial noise the `frame` and `weights` of the new rows.

# Such a copy of a fit.
with_carry <- function(fit, newdata, weights) {
  if (is.null(fit$model$rho) && length(series_term(fit)) == 0) {
    fail(
      "argument", "{.arg carry_over} needs a fit that has serial correlation.",
      i = "Fit with {.code correlation = ~ time}."
    )
  }
  if (is_cox(fit$noise)) fail("family", "A Cox model has no {.arg carry_over}.")
  if (is.null(fit$blueprints$mean[["timing"]])) {
    fail(
      "version", "This fit is too old to hold the times that {.arg carry_over} needs.",
      i = "Fit it again."
    )
  }
  if (!is.null(fit$model$rho)) {
    weights <- weights %||% prediction_weights(fit, NULL, NULL, is.null(newdata))
  }
  replace(fit, "carry", list(list(weights = weights)))
}

# The place of a fit's hidden series among its terms, if it has one.
series_term <- function(fit) {
  which(vapply(fit$model$terms, function(term) !is.null(term$basis[["prior"]]$lag), NA))
}

# The known times of a fit's series: their `time`, any `group`, `links` and molded `rows`.
known_series <- function(fit) {
  rows <- molded_rows(fit)
  t <- series_term(fit)
  if (length(t) == 0) {
    used <- used_rows(fit)
    return(list(
      time = fit$frame$columns[["(time)"]][used], group = fit$frame$columns[["(group)"]][used],
      links = serial_links(fit$frame, fit$model$rho), rows = slice_rows(rows, used)
    ))
  }
  term <- fit$model$terms[[t]]
  prior <- term$basis$prior
  rows <- pick_rows(rows, rep(1, length(prior$lag)))
  rows$by[[t]] <- seq_len(rows$n)
  rows$multipliers[[t]] <- rep(1, rows$n)
  c(prior[c("time", "group")], list(links = series_links(term), rows = rows))
}

# The `time` and any `group` of the rows of a frame, as the `known` series has them.
frame_times <- function(fit, frame, known, training) {
  timing <- fit$blueprints$mean$timing
  if (training) {
    site <- frame$columns[[site_key]]
    own <- list(time = frame$columns[["(time)"]], group = frame$columns[["(group)"]])
    return(if (is.null(site)) own else list(time = known$time[site], group = known$group[site]))
  }
  group <- if (!is.null(timing$group)) id_levels(frame$columns[[timing$group]])
  if (!is.null(timing$time)) {
    time <- series_time(frame$columns[[timing$time]], timing$time, timing$calendar)
    return(list(time = check_finite(time, timing$time), group = group))
  }
  # With no time, new rows follow the last of their group.
  last <- if (is.null(group)) max(known$time) else tapply(known$time, known$group, max)
  if (!is.null(group)) last <- as.vector(last)[match(as.character(group), names(last))]
  steps <- stats::ave(double(frame$n), group %||% double(frame$n), FUN = seq_along)
  list(time = steps + ifelse(is.na(last), 0, last), group = group)
}

# For each new time, the known ones in its group that are last at or before it, and first after.
times_around <- function(known, new) {
  size <- length(known$time)
  group <- rep(1L, size + length(new$time))
  if (!is.null(known$group)) {
    group <- c(as.integer(known$group), match(as.character(new$group), levels(known$group), 0L))
  }
  sorted <- order(group, c(known$time, new$time))
  is_known <- sorted <= size
  before <- cumsum(is_known)[order(sorted)][-seq_len(size)]
  index <- matrix(c(NA, sorted[is_known], NA)[c(before + 1, before + 2)], ncol = 2)
  replace(index, which(group[c(index)] != group[-seq_len(size)]), NA)
}

# The `carry` of the rows `at` which a fit predicts.
carried_rows <- function(fit, at, training) {
  known <- known_series(fit)
  new <- frame_times(fit, at$frame, known, training)
  index <- times_around(known, new)
  links <- known$links
  steps <- (known$time - known$time[links$previous]) / links$lag
  spacing <- stats::median(steps[is.finite(links$lag)])
  lag <- abs(new$time - matrix(known$time[index], ncol = 2)) / spacing
  whole <- which(abs(lag - round(lag)) < lag_precision * pmax(lag, 1))
  lag[whole] <- round(lag[whole])
  if (links$rho < 0 && length(whole) < sum(!is.na(lag))) {
    fail(
      "value", "With a negative rho, {.arg carry_over} needs times on the steps of the series.",
      x = "Some times of {.arg newdata} lie between them."
    )
  }
  near <- ifelse(is.na(lag), 0, links$rho^lag)
  apart <- 1 - (near[, 1] * near[, 2])^2
  list(
    rows = known$rows, index = replace(index, is.na(index), 1L),
    shares = near * (1 - near[, 2:1, drop = FALSE]^2) / apart,
    left = (1 - near[, 1]^2) * (1 - near[, 2]^2) / apart, frame = at$frame,
    weights = if (!is.null(fit$model$rho)) prediction_weights(fit, at, fit$carry$weights, training)
  )
}

# As predict_curve(), for rows that have `carry`. The standard errors include what is left of a
# hidden series. The curve has the share that is `left_of_series`, or `left_of_noise`.
carried_curve <- function(fit, rows, r, se, excluded) {
  carry <- rows$carry
  hidden <- is.null(fit$model$rho)
  observed <- 0
  if (!hidden) {
    used <- used_rows(fit)
    scale <- noise_scale(fit, fit$frame, r)[used] / sqrt(fit$frame$weights[used] %||% 1)
    own <- noise_scale(fit, carry$frame, r) / sqrt(carry$weights + (carry$weights == 0))
    shares <- carry$shares * ifelse(scale[carry$index] > 0, own / scale[carry$index], 1)
    observed <- rowSums(shares * response_column(training_rows(fit), r)[used][carry$index])
    rows$carry$shares <- -shares
  }
  rows$place <- seq_len(rows$n)
  curve <- sloped_curve(fit$model, r, components(fit$model, r, se), function(mixture) {
    mixture <- lapply(mixture, without_terms, fit$blueprints$mean, excluded)
    evaluate_blocks(mixture, rows, se, function(...) carried_features(fit, ..., spread = se))
  })
  curve$mean <- curve$mean + observed
  if (!hidden) {
    return(c(curve, list(left_of_noise = carry$left)))
  }
  if (!is.null(curve$slopes)) {
    curve$slopes <- curve$slopes + series_variance(fit$model, r, carry$left)$slopes
  }
  c(curve, list(left_of_series = carry$left))
}

# As posterior_features(), for each row's predictor plus its shares of the known rows around it.
# Those have every term under serial noise, and otherwise only the hidden series.
carried_features <- function(fit, posterior, rows, spread,
                             included = posterior$included %||% seq_along(posterior$terms)) {
  own <- posterior_features(posterior, rows, spread, included = included)
  t <- series_term(fit)
  carry <- rows[["carry"]]
  if (is.null(carry) || !all(t %in% included)) {
    return(own)
  }
  known <- posterior
  known$included <- if (length(t) > 0) t
  known$omitted <- if (length(t) > 0) rep(TRUE, sum(posterior$owner == 0))
  index <- carry$index[rows$place, , drop = FALSE]
  shares <- carry$shares[rows$place, , drop = FALSE]
  outside <- any(own$prior > 0)
  for (side in 1:2) {
    at <- posterior_features(known, pick_rows(carry$rows, index[, side]), spread)
    outside <- outside || any(at$prior > 0)
    own <- add_features(own, at, shares[, side])
  }
  if (length(t) > 0) {
    own$prior <- own$prior + spread * carry$left[rows$place] / posterior$lambda[[t]]
  } else if (outside) {
    own$prior <- carried_prior(posterior, included, rows, carry$rows, index, shares)
  }
  own
}

# Features plus a multiple of others, but for their `prior`.
add_features <- function(a, b, multiple) {
  add <- function(x, y) if (is.null(y)) x else (x %||% 0) + multiple * y
  for (name in c("design", "kernels")) a[[name]] <- add(a[[name]], b[[name]])
  if (!is.null(b$cross)) a$cross <- Map(add, a$cross %||% list(NULL), b$cross)
  if (!is.null(b$local)) {
    a[c("local", "index", "owner")] <-
      list(cbind(a$local, multiple * b$local), cbind(a$index, b$index), c(a$owner, b$owner))
  }
  a
}

# The covariance of new rows with their neighbours is found for so many at a time.
paired_rows <- 64

# The prior variance, outside the columns, of each row plus its shares of the `known` rows.
carried_prior <- function(posterior, included, rows, known, index, shares) {
  all <- seq_along(posterior$terms)
  unlist(lapply(split(seq_len(rows$n), (seq_len(rows$n) - 1) %/% paired_rows), function(own) {
    stacked <- stack_inputs(slice_rows(rows, own), pick_rows(known, c(index[own, ])))
    z <- lapply(posterior$terms, term_columns, stacked)
    variance <- function(ids, first) {
      prior <- kernel_features(posterior, posterior$terms[ids], stacked, z, TRUE, TRUE)$prior
      multiples <- cbind(first, shares[own, , drop = FALSE])
      map <- do.call(cbind, lapply(1:3, function(k) diag(multiples[, k], length(own))))
      if (is.matrix(prior)) rowSums(map %*% prior * map) else double(length(own))
    }
    pmax(variance(included, 1) + variance(setdiff(all, included), 0), 0)
  }), use.names = FALSE)
}

# What the phi terms read of some new rows, followed by the same of some training rows.
stack_inputs <- function(new, known) {
  join <- function(a, b) {
    if (is.matrix(a)) rbind(a, b) else if (!is.null(a)) c(a, b %||% integer(known$n))
  }
  rows <- list(n = new$n + known$n)
  for (name in c("inputs", "by", "multipliers", "unseen")) {
    if (!is.null(new[[name]])) rows[[name]] <- Map(join, new[[name]], known[[name]] %||% list(NULL))
  }
  rows
}
