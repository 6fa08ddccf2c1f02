# Centred reporting. A curve's height cannot be told from the plain effects, so its average over the
# training rows is moved to them. The centring of a term holds
#   to       the plain term that takes the average: 0 for the intercept, or `NA` if the coefficients
#            stay as they are and only the term's values are centred
#   each     is the curve of each level of `by` averaged, over all rows and with a numeric `by` at
#            1? If not, the term has one average, of its own values
#   means    for each coefficient, its multiple in the average that it belongs to
#   average  which one that is
#   field    for a field, the features of its average: see fit-krige.R
# and for a dual term
#   kernel(rows), cross, prior   the averages' prior covariance, times lambda, with the term at some
#            rows; as features, that with the training rows, and the variance of each

# Where a term's average goes: `to` and `each`; or `NULL` if it stays as it is.
centring_rule <- function(fit, term) {
  blueprint <- fit$blueprints$mean
  # Random effects average to zero by their prior, and splines by their making.
  centred <- any(has_trait(term, "random"), has_trait(term, "spline"), has_trait(term, "empty"))
  if (centred && !any(has_trait(term, "areas"), has_trait(term, "uncentred"))) {
    return(NULL)
  }
  if (any(has_trait(term, "linear"), term$unpenalised, is_cox(fit$noise))) {
    return(if (has_constant(blueprint)) list(to = NA, each = FALSE))
  }
  if (any(predictor_of(term) > 0, blueprint[["baseline"]])) {
    return(if (is.null(term$multiplier)) list(to = 0, each = FALSE))
  }
  plain_taker(fit, term, attr(blueprint$plain, "intercept") == 1)
}

# The same for a curve of the first predictor, among whose plain terms may be an `intercept`.
plain_taker <- function(fit, term, intercept) {
  constant <- if (intercept) 0 else constant_term(fit)
  own <- lone_term(fit, c(term$by, term$multiplier))
  if (length(own) > 0 && any(intercept, !is.null(term$multiplier), own == constant)) {
    list(to = own, each = TRUE)
  } else if (is.null(term$multiplier) && length(constant) > 0) {
    list(to = constant, each = FALSE)
  }
}

# The plain term that is one variable alone, with all its effects estimated; or `NULL`.
lone_term <- function(fit, key, baseline = NULL) {
  blueprint <- fit$blueprints$mean
  labels <- labels(blueprint$plain)
  k <- Position(function(label) identical(term_keys(fit, label), key), labels, nomatch = 0)
  own <- which(blueprint$assign == k)
  levels <- if (k > 0) length(blueprint$levels[[key]]) else 0
  complete <- length(own) %in% (max(levels, 1) - (baseline %||% 0:1))
  if (k > 0 && complete && !any(fit$model$best[[1]]$aliased[own])) k
}

# With no intercept, the plain factor whose columns add up to 1; or `NULL`.
constant_term <- function(fit) {
  unlist(lapply(names(fit$blueprints$mean$levels), lone_term, fit = fit, baseline = FALSE))[1]
}

# The centring of one term of a posterior, or `NULL`.
term_centring <- function(term, fit, posterior, rows) {
  rule <- centring_rule(fit, term)
  if (is.null(rule)) {
    return(NULL)
  }
  if (is_sited(term)) {
    average <- if (rule$each) term$basis$level else rep(1L, term$size)
    return(c(rule, list(term = term, means = site_means(term, rows, rule$each), average = average)))
  }
  levels <- max(1, length(term$levels))
  known <- identical(term$basis, fit$model$terms[[term$id]]$basis)
  means <- (if (known) fit$model$means[[term$id]]) %||% column_means(term, rows, rule$each)
  if (rule$each) means <- rep(rowSums(means), levels)
  average <- rep(if (rule$each) seq_len(levels) else rep(1L, levels), each = term$size)
  centring <- c(rule, list(term = term, means = c(means), average = average))
  if (has_trait(term, "whitening")) centring$field <- posterior$field$average
  if (!isTRUE(posterior$dual$terms[term$id])) {
    return(centring)
  }
  c(centring, dual_averages(term, posterior, rule$each))
}

# Each level's part in the means of one curve's columns, as `problem_means()` gives them.
column_means <- function(term, rows, each) {
  if (each) rows$multipliers <- NULL
  if (has_trait(term, "linear") && is.null(c(term$by, term$multiplier))) {
    return(cbind(term_cross(term, rows, rep(1 / rows$n, rows$n))))
  }
  Reduce(`+`, map_blocks(rows, term$size, function(rows) {
    level_sums(curve_columns(term, rows), rows$by[[term$id]], length(term$levels))
  })) / rows$n
}

# The fields of a dual term's centring.
dual_averages <- function(term, posterior, each) {
  training <- posterior$dual$rows
  levels <- if (each) max(1, length(term$levels)) else 1
  averaged <- if (each) lone_rows(term, term_input(term, training)) else training
  curve <- if (each) replace(term, "by", list(NULL)) else term
  kernel <- function(rows) {
    if (each) rows$by[term$id] <- list(NULL)
    rowMeans(term_kernel(curve, rows, averaged))
  }
  by_level <- function(values, rows) {
    values * outer((if (each) rows$by[[term$id]]) %||% rep(1, rows$n), seq_len(levels), "==")
  }
  own <- kernel(training)
  lambda <- posterior$lambda[[term$id]]
  list(
    kernel = function(rows) by_level(kernel(rows), rows),
    cross = t(weigh(by_level(own, training), training)) / lambda,
    prior = mean(if (each && !is.null(term$multiplier)) kernel(averaged) else own) / lambda
  )
}

# The centrings of the curves whose averages go to plain coefficients.
coefficient_centrings <- function(fit, posterior) {
  delayedAssign("rows", weighted_rows(molded_rows(fit)))
  moved <- Filter(function(term) isTRUE(centring_rule(fit, term)$to >= 0), posterior$terms)
  lapply(moved, function(term) {
    centring <- term_centring(term, fit, posterior, rows)
    c(centring, list(absorb = absorber(fit, centring)))
  })
}

# How a term's averages add to the plain coefficients. It gives `into`, the places of those
# coefficients; and `change()`, which takes a matrix with a row for each average, and gives one with
# a row for each place.
absorber <- function(fit, centring) {
  blueprint <- fit$blueprints$mean
  into <- which(blueprint$assign == centring$to)
  term <- centring$term
  cuts <- isTRUE(blueprint[["baseline"]])
  if (cuts || predictor_of(term) > 0) {
    own <- vapply(fit$model$terms, is_intercept_part, NA) &
      (cuts | term_predictors(fit$model$terms) == predictor_of(term))
    into <- which(fit$model$best[[1]]$owner %in% which(own))
  }
  if (!centring$each) {
    sign <- if (cuts) -1 else 1
    return(list(into = into, change = function(x) sign * x[rep(1, length(into)), , drop = FALSE]))
  }
  if (length(into) == max(1, length(term$levels))) {
    return(list(into = into, change = identity))
  }
  if (term$local && blueprint$block$sparse) {
    from_first <- function(x) x - outer(seq_len(nrow(x)) > 1, x[1, ])
    return(list(into = c(1, into), change = from_first))
  }
  frame <- frame_rows(fit$frame, rep(1, length(term$levels)))
  frame$columns[[term$by]] <- if (term$by %in% blueprint$logical) c(FALSE, TRUE) else term$levels
  coding <- cbind(1, plain_columns(mold(blueprint, frame))[, into, drop = FALSE])
  inverse <- solve(coding)
  list(into = c(1, into), change = function(x) cpp_multiply(inverse, x))
}
