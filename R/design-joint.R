# Joint families, whose likelihood only the core has: those of several predictors, and those whose
# information needs more of a row than its mean. Their rows are always `factored`. Their working
# problem is the likelihood's expansion `about` a fit's predictors, under a `frozen` family.

is_joint <- function(noise) !is.null(noise[["link"]]) && isTRUE(link_family(noise)$joint)

# Refuse what cannot go with a joint family.
check_joint <- function(blueprint, control) {
  family <- link_family(blueprint$family)
  refuse <- function(what, remedy) {
    fail("argument", "{what} cannot be used with the {family$words} family.", i = remedy)
  }
  if (control$select != "reml" || control$average) {
    refuse("Another criterion than the marginal likelihood", "Leave out {.arg select}.")
  }
  copied <- isTRUE(family$copied)
  if (length(c(blueprint$zero$offsets, if (copied) blueprint$offsets)) > 0) {
    refuse("An offset in a further predictor", "Give it as a plain term.")
  }
  if (copied && !is.null(control$correlation)) {
    refuse("A hidden series", "Give the time a curve, or the groups a random effect.")
  }
  for (term in blueprint$terms) {
    if (!is.null(term$traits[["trained"]])) {
      refuse(term$label, "Use {.fn phi_smooth} or {.fn phi_gp}.")
    }
  }
}

# The trials of each of some rows, or `NULL` if their weights only count them.
joint_trials <- function(rows, family) {
  trials <- if (isTRUE(family$trials)) rows$trials %||% rows$weights
  if (!is.null(trials)) trials + (trials == 0)
}

# The likelihood of some rows, as row_likelihood() gives it.
joint_likelihood <- function(rows, noise) {
  family <- link_family(noise)
  list(
    name = family$native, y = rows$observed, weights = rows$weights, offset = rows$offset,
    trials = joint_trials(rows, family), link = match(noise$link, named_links),
    classes = length(noise$levels), prior = noise[["prior"]], first = rows$first_time,
    last = rows$last_time, about = rows[["about"]], shapes = search_shape(noise),
    least_weight = least_weight * min(noise[["usual_weight"]], 1) * !isTRUE(family$coupled)
  )
}

# A family's shapes on the scale of the search.
search_shape <- function(noise) {
  if (is.null(noise$shape)) double() else unname(link_family(noise)$to_search(noise$shape))
}

# Each row's `loss` at a matrix of predictors, with its `scores` and expected `weights`.
expand_rows <- function(rows, noise, eta) {
  cpp_expand(joint_likelihood(replace(rows, "about", list(NULL)), noise), eta, search_shape(noise))
}

# The predictors of the engine's values `at` some rows, with any offset.
whole_predictors <- function(rows, at) {
  if (!is.null(rows$offset)) at$eta[, 1] <- at$eta[, 1] + rows$offset
  at$eta
}

# The scores and weights of one predictor in an expansion, from 0.
own_scores <- function(found, predictor) {
  weight <- found$weights[, 1 + predictor * (ncol(found$scores) + 1)]
  list(score = found$scores[, 1 + predictor], weight = weight + least_weight * mean(weight))
}

# The rows of the working problem.
frozen_rows <- function(rows, noise, eta) {
  rows[c("y", "about", "frozen")] <- list(eta[, 1] - (rows$offset %||% 0), eta, noise)
  rows$noise <- NULL
  rows
}

# The family at a matrix of predictors, with the rows' `mu`, `trials` and `repeats`.
joint_at <- function(rows, noise, eta) {
  family <- link_family(noise, further_columns(eta))
  trials <- joint_trials(rows, family) %||% 1
  list(
    family = family, mu = family$linkinv(eta[, 1]), trials = trials,
    repeats = (rows$weights %||% 1) / trials
  )
}

further_columns <- function(eta) if (ncol(eta) > 1) eta[, -1, drop = FALSE]

# As link_sums(). The deviance is minus twice the log likelihood.
joint_sums <- function(rows, at, what) {
  eta <- whole_predictors(rows, at)
  loss <- expand_rows(rows, what$noise, eta)$loss
  at <- joint_at(rows, what$noise, eta)
  density <- at$family$log_density
  pearson <- if (can_overdisperse(at$family, 1)) {
    moments <- at$family$moments(at$mu, at$trials, 1)
    sum(at$repeats * (rows$observed - moments$mean)^2 / moments$variance)
  }
  c(
    deviance = sum(
      if (is.null(density)) loss else -2 * at$repeats * density(rows$observed, at$mu, at$trials, 1)
    ),
    squares = sum(abs(loss) + 1), log_weight = 0, pearson = pearson %||% NA, skew = 0,
    cases = sum(rows$weights %||% rows$n)
  )
}

# A coefficient is unbounded if the error of its effect over its column's range is above the first
# number, and some log odds or hazards differ by the second. Where the likelihood has no maximum,
# Newton's method ends with errors a hundred times as large, and differences of over 20.
unbounded <- c(error = 300, difference = 15)

# Have the plain columns of some `predictors` an effect that the data put no bound on?
is_unbounded <- function(posterior, source, predictors) {
  rows <- held_rows(source)
  parts <- Filter(is_plain_part, posterior$terms)
  parts <- parts[term_predictors(parts) %in% predictors]
  shared <- rows$block$shared %||% which(posterior$owner == 0)
  own <- c(shared, which(posterior$owner %in% vapply(parts, `[[`, 0, "id")))
  columns <- c(list(shared_columns(rows)), lapply(parts, term_input, rows))
  spans <- unlist(
    lapply(Filter(length, columns), function(x) diff(cpp_ranges(x)[1:2, , drop = FALSE]))
  )
  errors <- spans * sqrt(rowSums(posterior$root[own, , drop = FALSE]^2))
  any(errors > unbounded[["error"]]) &&
    diff(range(source$memory$at$eta, if (rows$intercept) 0)) > unbounded[["difference"]]
}
