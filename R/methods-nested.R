# The test of one fit against another.

# The `statistic` and `p` value for what the larger of two fits adds to the smaller.
test_nested <- function(a, b) {
  added <- list(unshared_terms(a, b), unshared_terms(b, a))
  size <- function(fit) {
    if (any(with_trait(fit$model$terms, "process"))) Inf else length(fit$model$best[[1]]$owner)
  }
  both <- all(lengths(added) > 0)
  if (length(added[[2]]) == 0 || (both && size(a) > size(b))) {
    return(if (length(added[[1]]) == 0) c(NA, NA) else test_added(b, a, added[[1]], !both))
  }
  test_added(a, b, added[[2]], !both)
}

# The places in `term_labels()` of a fit's terms that another fit lacks, or has with other settings.
unshared_terms <- function(fit, other) {
  identities <- function(fit) {
    blueprint <- fit$blueprints$mean
    c(
      lapply(labels(blueprint$plain), function(label) sort(term_keys(fit, label))),
      lapply(blueprint$terms, function(term) list(term$label, Filter(length, unclass(term$basis))))
    )
  }
  others <- identities(other)
  lacked <- !vapply(identities(fit), function(own) any(vapply(others, identical, NA, own)), NA)
  intersect(which(lacked), tested_places(fit))
}

# Test some terms of a larger fit as additions to a smaller one.
test_added <- function(smaller, larger, places, contained) {
  if (all(has_likelihood_ratios(larger), has_likelihood_ratios(smaller))) {
    return(likelihood_ratio(smaller, larger))
  }
  if (contained && length(places) == 1) {
    return(unlist(term_tests(larger, 1, places)[c("statistic", "p.value")]))
  }
  chunked <- !is.null(larger$chunks)
  by_wald <- any(has_own_df(larger), is_joint(larger$noise), chunked)
  if (all(contained, by_wald, is_plain_place(larger, places))) {
    own <- which(
      column_terms(larger) %in% with_copies(larger, places) & !larger$model$best[[1]]$aliased
    )
    return(test_plain(larger, 1, places, own, fitted_factors(larger, 1, TRUE))[-1])
  }
  if (contained && chunked) {
    return(pooled_test(asplit(as.matrix(term_tests(larger, 1, places)[3:4]), 1)))
  }
  test_on_rows(smaller, larger, with_copies(larger, places))
}

# The same by solving the smaller fit's rows with each addition.
test_on_rows <- function(smaller, larger, places) {
  blueprint <- larger$blueprints$mean
  count <- count_plain(larger)
  rows <- solved_rows(smaller, training_rows(smaller, "A test of fits that are not nested"))
  more <- weighted_rows(training_rows(larger))
  columns <- if (any(places <= count)) {
    test_added_columns(smaller, rows, plain_columns(more)[, blueprint$assign %in% places])
  }
  pooled_test(c(list(columns), lapply(places[places > count] - count, function(t) {
    test_added_term(smaller, rows, larger$model, t, more)
  })))
}

# Is a fit a joint one with no penalty?
has_likelihood_ratios <- function(fit) {
  is_joint(fit$noise) && all(vapply(fit$model$terms, is_plain_part, NA))
}

# The likelihood ratio test of two fits that have no penalty, as a mean square.
likelihood_ratio <- function(smaller, larger) {
  df <- larger$model$best[[1]]$unpenalised - smaller$model$best[[1]]$unpenalised
  gain <- smaller$noise$deviance - larger$noise$deviance
  if (df > 0) c(gain / df, stats::pchisq(gain, df, lower.tail = FALSE)) else c(NA, NA)
}

# Test more plain columns.
test_added_columns <- function(fit, rows, columns) {
  added <- seq_len(NCOL(columns))
  if (!is.null(rows$block)) {
    rows$block$shared <- c(rows$block$shared, rows$block$plain + added)
    rows$block$plain <- rows$block$plain + length(added)
  }
  rows$x <- cbind(shared_columns(rows), columns)
  source <- solved_source(fit, rows)
  model <- adjusting_model(fit$model, 1)
  full <- solve_model(source, model$terms, model$lambda)[[1]]
  null <- solve_without(source, model, 1, plain = rev(seq_len(plain_count(source)) %in% added))
  df <- full$unpenalised - null$unpenalised
  left <- penalised_df(full, source$n)
  ratio <- (penalised_minimum(null, source$n) / penalised_minimum(full, source$n) - 1) * left / df
  ratio <- max(ratio, 0) / noise_inflation(fit)^2
  c(ratio, f_chance(ratio, df, left))
}

# Test one more phi term.
test_added_term <- function(fit, rows, larger, t, more) {
  model <- adjusting_model(fit$model, 1)
  term <- larger$terms[[t]]
  term$id <- length(model$terms) + 1
  model$terms <- c(model$terms, list(term))
  model$lambda <- rbind(model$lambda, larger$lambda[t, ])
  for (name in c("inputs", "by", "multipliers")) {
    rows[[name]] <- c(rows[[name]] %||% vector("list", term$id - 1), list(more[[name]][[t]]))
  }
  model$terms[[term$id]]$local <- !is.null(term$by) && identical(term$by, rows$block$key)
  source <- solved_source(fit, rows, model$terms)
  check_model_size(source, model$terms)
  model$best <- solve_model(source, model$terms, model$lambda)
  model[c("open_lambda", "uncertainty")] <- NULL
  test_curves(list(model = model), 1, source, term$id, noise_inflation(fit))[[term$id]]
}
