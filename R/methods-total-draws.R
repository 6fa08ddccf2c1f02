# Draws of weighted sums of the mean response. The `sums` give each row's `weights` and the `code`
# of its group, of which there are `count`; and any `trials`, and variance of `unseen` levels.

# So many `pairs` of draws give a standard error to 3%, before they are made uncorrelated. Each part
# of a mixture gets its share of them, but at least the `fewest`. They come in batches, if the
# coefficients and the points of all would be more numbers than can be `held`.
total_draws <- c(pairs = 500, fewest = 25, held = 5e7)

# Normal values are made uncorrelated until they fill this share of the directions that there are.
# The last few would be lost in rounding.
uncorrelated_share <- 0.96

# As normal_source(), but the first rows have exactly the second moments of independent normals.
matched_source <- function(n) {
  random <- normal_source(n)
  basis <- random(0)
  function(count) {
    z <- random(count)
    own <- seq_len(min(count, floor(uncorrelated_share * n) - nrow(basis)))
    if (length(own) > 0) {
      fresh <- z[own, , drop = FALSE]
      fresh <- fresh - cpp_multiply(cpp_multiply(fresh, basis, transpose_b = TRUE), basis)
      fresh <- forwardsolve(t(chol(cpp_outer_gram(fresh))), fresh)
      basis <<- rbind(basis, fresh)
      z[own, ] <- sqrt(n) * fresh
    }
    z
  }
}

# The weighted sums of some columns, with a row for each group. They may be for the rows `own`.
group_sums <- function(x, sums, own = TRUE) {
  code <- sums$code[own]
  out <- matrix(0, sums$count, NCOL(x))
  out[sort(unique(code)), ] <- rowsum(x * sums$weights[own], code)
  out
}

# Draws of the `totals`, with a row for each group within each class, and the `chances` of the
# columns. Also the `linear` part of each draw; each total's `size`, with no signs; and the part of
# that from rows that are `unknown`.
draw_totals <- function(fit, r, rows, sums) {
  classes <- max(length(fit$noise$levels) * has_classes(fit$noise), 1)
  check_matrix_size(sums$count * classes, 4 * total_draws[["pairs"]], "Use fewer groups.")
  sums$series <- series_variance(fit$model, r)$variance
  rows$place <- seq_len(rows$n)
  batches <- do.call(c, lapply(centred_components(fit, r), function(posterior) {
    predictors <- lapply(fit_predictors(fit), function(k) {
      own <- without_terms(posterior, fit$blueprints$mean, NULL, k)
      list(posterior = own, parts = plan_parts(own, rows))
    })
    points <- unlist(lapply(predictors, function(one) lapply(one$parts, `[[`, "count")))
    pairs <- max(round(posterior$weight * total_draws[["pairs"]]), total_draws[["fewest"]])
    count <- ceiling(pairs * sum(points, length(posterior$owner)) / total_draws[["held"]])
    count <- min(count, pairs %/% total_draws[["fewest"]])
    lapply(seq_len(count), function(batch) {
      found <- draw_batch(fit, predictors, rows, sums, ceiling(pairs / count))
      c(found, weight = posterior$weight / count)
    })
  }))
  average <- function(name) Reduce(`+`, lapply(batches, function(one) one$weight * one[[name]]))
  chances <- unlist(lapply(batches, function(one) {
    rep(one$weight / ncol(one$totals), ncol(one$totals))
  }))
  list(
    totals = do.call(cbind, lapply(batches, `[[`, "totals")), chances = chances / sum(chances),
    linear = do.call(cbind, lapply(batches, `[[`, "linear")), size = average("size"),
    unknown = average("unknown")
  )
}

# The same from `n` draws of one posterior and their mirror images.
draw_batch <- function(fit, predictors, rows, sums, n) {
  posterior <- predictors[[1]]$posterior
  normal <- matched_source(n)
  drawn <- draw_coefficients(posterior, normal)
  parts <- lapply(predictors, function(one) draw_parts(one$parts, normal))
  found <- list(totals = 0, linear = 0, size = 0, unknown = 0)
  map_blocks(rows, 4 * (feature_count(posterior) + n * length(predictors)), function(block) {
    own <- block$place
    at <- Map(function(one, parts) {
      at <- drawn_at(one$posterior, drawn, block)
      if (length(parts) > 0) at$errors <- at$errors + parts_at(parts, own, n)
      replace(at, "errors", list(posterior$sigma * at$errors))
    }, predictors, parts)
    at[[1]]$mean <- at[[1]]$mean + (block$offset %||% 0)
    found <<- Map(`+`, found, block_totals(fit, at, sums, own))
    NULL
  })
  found$linear <- rowMeans(found$totals) + cbind(found$linear, -found$linear)
  found
}

# What the rows `own` add to those, given each predictor's `mean` and `errors` `at` them.
block_totals <- function(fit, at, sums, own) {
  se <- row_spreads(at[[1]]$errors)
  limit <- error_limit(fit, at[[1]]$mean, sums$unseen[own] %||% 0)
  unknown <- se > limit
  if (any(unknown)) at[[1]]$errors <- at[[1]]$errors * ifelse(unknown, limit / se, 1)
  se <- pmin(se, limit)
  if (has_pole(fit)) {
    reach <- pole_shares[["farther"]] * abs(at[[1]]$mean)
    at[[1]]$errors <- pmax(pmin(at[[1]]$errors, reach), -reach)
  }
  mirrored <- function(errors) {
    eta <- Map(function(one, errors) cbind(one$mean + errors, one$mean - errors), at, errors)
    drawn_means(fit, eta, sums$series, sums$trials[own] %||% 1)
  }
  means <- mirrored(lapply(at, `[[`, "errors"))
  linear <- lapply(mirrored(c(list(se), rep(0, length(at) - 1))), function(ends) {
    (ends[, 1] - ends[, 2]) / (2 * se + (se == 0)) * at[[1]]$errors
  })
  sizes <- abs(do.call(cbind, lapply(means, rowMeans))) * sign(sums$weights[own])
  stacked <- function(classes) do.call(rbind, lapply(classes, group_sums, sums, own))
  list(
    totals = stacked(means), linear = stacked(linear), size = c(group_sums(sizes, sums, own)),
    unknown = c(group_sums(sizes * unknown, sums, own))
  )
}

# The root mean square of each row, at any scale. The columns may have unequal `chances`.
row_spreads <- function(x, chances = rep(1 / ncol(x), ncol(x))) {
  unit <- abs(x[, 1]) + abs(x[, ncol(x)])
  unit <- unit + (unit == 0)
  unit * sqrt(c((x / unit)^2 %*% chances))
}

# Under a link with a pole, such as the inverse, a predictor is `unknown` if its standard error is
# this share of its distance from the pole. No draw goes `farther` than this share of the way there.
pole_shares <- c(unknown = 1 / 3, farther = 0.9)

has_pole <- function(fit) has_link(fit) && is.infinite(link_family(fit$noise)$linkinv(0))

# The most that each row's standard error counts as, where errors could make its mean boundless.
error_limit <- function(fit, eta, unseen) {
  if (!has_link(fit) || has_classes(fit$noise)) {
    Inf
  } else if (fit$noise$link == "log") {
    sqrt(unknown_error^2 + unseen)
  } else if (has_pole(fit)) {
    pole_shares[["unknown"]] * abs(eta)
  } else {
    Inf
  }
}

# The mean response at draws of each predictor, averaged over a hidden series of some `variance`.
# It is a list of matrices, with one for each class.
drawn_means <- function(fit, eta, variance, trials) {
  first <- eta[[1]]
  if (has_further(fit)) {
    eta <- vapply(eta, c, c(first))
    variances <- 0 * eta
    variances[, 1] <- variance
    means <- average_outcome(fit$noise, eta, variances, rep_len(trials, nrow(eta)))
    return(lapply(seq_len(ncol(means)), function(j) matrix(means[, j], nrow(first))))
  }
  if (has_link(fit)) {
    first[] <- if (variance > 0) {
      normal_average(fit, "linkinv", c(first), variance)
    } else {
      link_family(fit$noise)$linkinv(c(first))
    }
  }
  list(first)
}
