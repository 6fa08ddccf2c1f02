# The effect of one term: its values or derivatives, centred, or its difference between two levels.
# An effect says what goes into it:
#   terms     the places in term_labels() of the terms whose columns count; 0 is the intercept
#   moved     the phi terms whose averages are added, or with a `sign` of -1 taken away
#   centred   is its mean over the training rows then taken from it?
#   single    any signal that is evaluated at single readings: see methods-signal.R

# The labels of all terms, the plain ones first.
term_labels <- function(fit) {
  c(labels(fit$blueprints$mean$plain), vapply(fit$model$terms, `[[`, "", "label"))
}

# How many of them are plain.
count_plain <- function(fit) length(attr(fit$blueprints$mean$plain, "term.labels"))

# Those that the formula has, and so the user can name. Any hidden series comes after them.
formula_labels <- function(fit) {
  labels <- term_labels(fit)
  utils::head(labels, length(labels) - sum(with_trait(fit$model$terms, "markov")))
}

# The labels of the terms that are shown unless the user names some.
usual_labels <- function(fit) {
  formula_labels(fit)[with_copies(fit, tested_places(fit, formula_labels(fit)))]
}

# Some labels as they are shown, with the name of the first predictor if others have copies.
shown_labels <- function(fit, labels) {
  first <- !labels %in% term_labels(fit)[further_places(fit)]
  sprintf("%s%s", ifelse(first, first_prefix(fit$blueprints$mean), ""), labels)
}

# The effect of one term, centred.
centred_effect <- function(fit, k) {
  plain <- fit$blueprints$mean$plain
  t <- k - length(labels(plain))
  if (t > 0) {
    return(list(terms = k, moved = t, sign = -1, centred = FALSE))
  }
  list(terms = k, moved = moved_to(fit, k), sign = 1, centred = has_constant(fit$blueprints$mean))
}

# The phi terms whose averages go to some plain terms.
moved_to <- function(fit, plain = 0:count_plain(fit)) {
  which(vapply(fit$model$terms, function(term) any(centring_rule(fit, term)$to %in% plain), NA))
}

# A function that evaluates an effect. It gives a function of molded `rows` and `se`, which gives
# what `evaluate_blocks()` does. With `joint`, it gives the `mean` and the whole `covariance`.
effect_evaluator <- function(fit, mixture, effect) {
  delayedAssign("training", molded_rows(fit))
  blueprint <- fit$blueprints$mean
  mixture <- lapply(mixture, function(posterior) {
    centrings <- lapply(
      posterior$terms[effect$moved], term_centring, fit, posterior, weighted_rows(training)
    )
    posterior$centrings <- lapply(centrings[lengths(centrings) > 0], with_shares, effect, training)
    posterior$plain_means <- if (effect$centred) {
      plain_means(training) * (blueprint$assign %in% effect$terms)
    }
    posterior$included <- intersect(effect$terms - count_plain(fit), seq_along(posterior$terms))
    posterior$omitted <- !blueprint$assign %in% effect$terms
    for (term in posterior$terms[effect$single]) {
      posterior$terms[[term$id]]$basis <- single_reading(term$basis)
    }
    marginal_posterior(posterior, effect$moved)
  })
  function(rows, se, joint = FALSE) {
    features <- function(posterior, rows) effect_features(posterior, rows, se, joint)
    (if (joint) evaluate_jointly else evaluate_blocks)(mixture, rows, se, features)
  }
}

# The means of the plain columns.
plain_means <- function(rows) {
  means <- colMeans(shared_columns(rows))
  if (is.null(rows$local)) {
    return(means)
  }
  index <- rows$block$index
  sums <- level_sums(rows$local, rows$level, ncol(index))
  means <- replace(double(rows$block$plain), rows$block$shared, means)
  replace(means, index[index > 0], sums[index > 0] / rows$n)
}

# A centring with the `sign` of a row's own average in an effect, and the `shares` of all averages
# that are taken from every row.
with_shares <- function(centring, effect, training) {
  term <- centring$term
  centring$sign <- effect$sign * centring$each
  centring$shares <- if (!centring$each) {
    -effect$sign
  } else if (effect$centred) {
    weights <- cbind(rep_len(training$multipliers[[term$id]] %||% 1, training$n))
    c(level_sums(weights, training$by[[term$id]], length(term$levels))) / training$n
  } else {
    double(max(1, length(term$levels)))
  }
  centring
}

# The features of an effect.
effect_features <- function(posterior, rows, spread, joint) {
  features <- posterior_features(posterior, rows, spread, joint)
  # A constant has no slope.
  constant <- is.null(c(rows$slopes, rows$differenced))
  centre <- double(length(posterior$owner))
  centre[seq_along(posterior$plain_means)] <- posterior$plain_means
  for (centring in if (is.null(rows$slopes)) posterior$centrings) {
    centring$shares <- centring$shares * constant
    term <- centring$term
    centre[posterior$owner == term$id] <- centring$shares[centring$average] * centring$means
    weights <- centring$sign * rep_len(rows$multipliers[[term$id]] %||% constant, rows$n)
    if (centring$each) features <- add_averages(features, posterior, centring, weights, rows)
    features <- add_field_average(features, centring$field, -centring$shares, spread, joint)
    if (!is.null(centring$cross)) {
      features <- add_dual_averages(features, posterior, centring, weights, rows, spread, joint)
    }
  }
  if (!constant || all(centre == 0)) {
    return(features)
  }
  if (!is.null(posterior$sparse)) {
    return(with_centre(features, centre, rep(1, rows$n)))
  }
  replace(features, "design", list(cpp_standardise(features$design, centre, 0 * centre + 1)))
}

# Features of a sparse posterior, from whose rows more multiples of a centre are `taken`.
with_centre <- function(features, centre, taken) {
  features$centre <- cbind(features$centre, centre)
  features$taken <- cbind(features$taken, taken)
  features
}

# Add to each row a multiple of the average of its level of a hidden field.
add_site_averages <- function(features, posterior, centring, weights, rows) {
  level <- rep_len(rows$by[[centring$term$id]] %||% 1, rows$n)
  levels <- unique(level)
  check_matrix_size(length(posterior$owner), length(levels), "Use fewer levels at a time.")
  centre <- matrix(0, length(posterior$owner), length(levels))
  centre[posterior$owner == centring$term$id, ] <-
    centring$means * outer(centring$average, levels, "==")
  with_centre(features, centre, -weights * outer(level, levels, "=="))
}

# Add to each row of some features a multiple of the average of its own curve.
add_averages <- function(features, posterior, centring, weights, rows) {
  term <- centring$term
  if (is_sited(term)) {
    return(add_site_averages(features, posterior, centring, weights, rows))
  }
  added <- outer(weights, centring$means[seq_len(term$size)])
  if (!is.null(posterior$sparse) && is_grouped(term)) {
    own <- features$owner == term$id
    features$local[, own] <- features$local[, own] + added
  } else {
    own <- posterior$owner[features$shared %||% TRUE] == term$id
    features$design[, own] <- features$design[, own] +
      split_by_level(added, term, rows$by[[term$id]])
  }
  features
}

# Add a dual term's averages to the features that are not columns.
add_dual_averages <- function(features, posterior, centring, weights, rows, spread, joint) {
  term <- centring$term
  level <- (if (centring$each) rows$by[[term$id]]) %||% rep(1, rows$n)
  multiples <- weights * outer(level, seq_along(centring$shares), "==") -
    rep(centring$shares, each = rows$n)
  cross <- cpp_multiply(multiples, centring$cross)
  if (term$infinite) features$kernels <- (features$kernels %||% 0) + cross
  if (!spread) {
    return(features)
  }
  cross <- (features$cross[[term$id]] %||% 0) + cross
  features$cross <- set_for_term(features$cross, posterior$terms, term$id, cross)
  paired <- multiples * centring$prior / 2
  if (term$id %in% posterior$included) {
    paired <- paired + centring$kernel(rows) / posterior$lambda[[term$id]]
  }
  both <- if (joint) cpp_multiply(multiples, paired, FALSE, TRUE) else rowSums(multiples * paired)
  features$prior <- features$prior + both + if (joint) t(both) else both
  features
}

# Each term's contribution to the mean, centred. It gives matrices `mean` and `se`, and the
# `constant` that makes all terms add up to the mean.
predict_terms <- function(fit, rows, r, se, picked) {
  labels <- term_labels(fit)
  mixture <- components(fit$model, r, se)
  evaluate <- function(mixture, k, ...) effect_evaluator(fit, mixture, centred_effect(fit, k))(...)
  curves <- lapply(if (!is.null(rows)) picked, function(k) {
    sloped_curve(fit$model, r, mixture, function(mixture) evaluate(mixture, k, rows, se))
  })
  gather <- function(name) {
    matrix(
      as.double(unlist(lapply(curves, `[[`, name))), rows$n %||% 0, length(picked),
      dimnames = list(NULL, shown_labels(fit, labels[picked]))
    )
  }
  first <- slice_rows(molded_rows(fit), 1)
  own <- setdiff(seq_along(labels), further_places(fit))
  parts <- vapply(own, function(k) evaluate(mixture, k, first, FALSE)$mean, 0)
  constant <- (first$intercept || has_further(fit)) *
    (evaluate_blocks(mixture, first, FALSE)$mean - sum(parts))
  list(
    mean = gather("mean"), se = if (se) gather("se"), constant = constant,
    slopes = do.call(rbind, lapply(curves, `[[`, "slopes"))
  )
}
