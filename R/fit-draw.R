# Draws from a posterior, or from its prior. A draw is the mean, plus the effect of an error in the
# coefficients, plus independent `parts` for what is in no column, each as from plan_sequence(). The
# first two are found for a block of rows at a time. All errors are in units of sigma.

# A source of standard normal values: it gives some rows of `n` columns.
normal_source <- function(n) function(count) matrix(stats::rnorm(count * n), count, n)

# The parts of a posterior's included terms at some rows.
plan_parts <- function(posterior, rows, prior = FALSE) {
  included <- posterior$terms[posterior$included %||% TRUE]
  dual <- vapply(included, function(term) isTRUE(posterior$dual$terms[term$id]), NA)
  sited <- with_trait(included, "sited")
  open <- Filter(function(term) has_remainder(term, rows), included[!dual & !sited])
  parts <- c(lapply(open, plan_remainder, posterior, rows), lapply(included[sited], function(term) {
    draw <- function(normal) draw_sited(term, posterior, rows, normal, prior)
    list(point = seq_len(rows$n), count = rows$n + term$size, draw = draw)
  }))
  if (any(dual)) parts <- c(parts, list(plan_dual(included[dual], posterior, rows, prior)))
  if (any(with_trait(included, "whitening"))) {
    draw <- function(normal) draw_field(posterior, rows, normal, prior)
    count <- rows$n + nrow(posterior$field$sites)
    parts <- c(parts, list(list(point = seq_len(rows$n), count = count, draw = draw)))
  }
  Filter(length, parts)
}

# The part of a term that is outside its columns, or `NULL`.
plan_remainder <- function(term, posterior, rows) {
  variance <- function(rows, joint = TRUE) {
    extra_prior(posterior, term, rows, curve_columns(term, rows), FALSE, joint)
  }
  each <- if (!term$unpenalised) unlist(map_blocks(rows, term$size, function(x) variance(x, FALSE)))
  # What a truncation dropped is a difference, with the rounding of the whole prior.
  prior <- max(each, is_truncated(term) / posterior$lambda[[term$id]])
  own <- which(each > sequential_shares[["rounding"]] * prior)
  if (length(own) > 0) plan_sequence(list(term), rows, own, variance, prior)
}

# The error of the dual terms, given the primal coefficients.
plan_dual <- function(terms, posterior, rows, prior) {
  ids <- vapply(terms, `[[`, 0, "id")
  features <- function(rows) posterior_features(posterior, rows, TRUE, TRUE, ids)
  covariance <- function(rows) {
    at <- features(rows)
    at$prior - if (prior) 0 else cpp_outer_gram(dual_factors(posterior, at)$minus)
  }
  some <- pick_rows(rows, scatter_rows(rows$n, sequential_sizes[["anchors"]]))
  plan_sequence(terms, rows, seq_len(rows$n), covariance, max(features(some)$prior))
}

dual_factors <- function(posterior, features) {
  posterior_factors(posterior, features$design[, posterior$primal, drop = FALSE], features$cross)
}

# Draws of some rows' departure from their mean, for each of their terms' `parts`.
draw_parts <- function(parts, normal) {
  lapply(parts, function(part) list(point = part$point, values = part$draw(normal)))
}

# Their sum at some of those rows.
parts_at <- function(drawn, which, n) {
  total <- matrix(0, length(which), n)
  for (part in drawn) {
    point <- part$point[which]
    total[point > 0, ] <- total[point > 0, , drop = FALSE] + part$values[point, , drop = FALSE]
  }
  total
}

# Each coefficient's prior standard deviation over sigma; 0 where it is held at its estimate.
prior_spread <- function(posterior) {
  # An average over lambdas has one lambda for its prior, and the penalties of its best part.
  plain <- double(sum(posterior$owner == 0))
  penalty <- c(plain, column_penalties(posterior$terms, posterior$lambda))
  # The prior of a hidden field is drawn whole, as a part.
  sited <- posterior$owner %in% which(with_trait(posterior$terms, "sited"))
  ifelse(penalty > 0 & !sited, 1 / sqrt(penalty), 0)
}

# Draws of the coefficients: their `centre`; the `errors` of the primal ones about it, a column for
# each draw; and the `white` values that multiplied the root.
draw_coefficients <- function(posterior, normal, prior = FALSE) {
  primal <- posterior$primal
  drawn <- list(centre = posterior$coefficients, prior = prior)
  if (prior) {
    drawn$centre <- drawn$centre * (posterior$penalty == 0)
    drawn$errors <- prior_spread(posterior)[primal] * normal(length(primal))
    drawn$errors <- with_area_draws(drawn$errors, posterior, normal)
  } else {
    sparse <- posterior$sparse
    drawn$white <- normal(ncol(posterior$root))
    drawn$errors <- cpp_multiply(posterior$root, drawn$white) +
      if (is.null(sparse)) 0 else sparse_unwhiten(sparse, normal(sparse_size(sparse)))
  }
  if (any(with_trait(posterior$terms, "constrained"))) {
    moved <- nearest_shapes(posterior, drawn$centre + posterior$sigma * drawn$errors)$coefficients
    drawn$errors <- (moved - drawn$centre) / (posterior$sigma + (posterior$sigma == 0))
  }
  drawn
}

# The `mean` at some rows that goes with such draws, and the `errors` that they cause there.
drawn_at <- function(posterior, drawn, rows) {
  kernels <- !drawn$prior && !is.null(posterior$dual %||% posterior$field)
  features <- posterior_features(posterior, rows, kernels)
  if (drawn$prior) features[c("kriged", "kernels")] <- NULL
  mean <- posterior_mean(replace(posterior, "coefficients", list(drawn$centre)), features)
  if (!is.null(features$cross) && kernels) {
    errors <- cpp_multiply(dual_factors(posterior, features)$plus, drawn$white)
    return(list(mean = mean, errors = errors))
  }
  if (!is.null(features$carried)) features$design <- features$design - features$carried
  if (!is.null(posterior$dual)) features$design <- features$design[, posterior$primal, drop = FALSE]
  list(mean = mean, errors = design_times(posterior, features, drawn$errors))
}

# Whole draws at some rows, with a column for each.
draw_curves <- function(posterior, rows, n, prior) {
  check_matrix_size(length(posterior$owner), n, "Use fewer draws.")
  normal <- normal_source(n)
  drawn <- draw_coefficients(posterior, normal, prior)
  parts <- draw_parts(plan_parts(posterior, rows, prior), normal)
  rows$place <- seq_len(rows$n)
  do.call(rbind, map_blocks(rows, 4 * feature_count(posterior) + n, function(block) {
    at <- drawn_at(posterior, drawn, block)
    at$mean + posterior$sigma * (at$errors + parts_at(parts, block$place, n))
  }))
}

# Draws of the part of a term that is outside its columns.
draw_remainder <- function(term, posterior, rows, n) {
  parts <- Filter(length, list(plan_remainder(term, posterior, rows)))
  posterior$sigma * parts_at(draw_parts(parts, normal_source(n)), seq_len(rows$n), n)
}

# Refuse a joint covariance at too many rows.
check_joint_rows <- function(count) {
  check_limit(
    count, "kernel", "This needs a covariance matrix of %s rows",
    "Use fewer rows of {.arg newdata}."
  )
}
