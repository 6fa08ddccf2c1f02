# The response of a family with a link. Molded rows hold it as `observed`, and have no `y` until a
# fit gives them a working response.

# A blueprint with a family, and with what that learns from the response.
with_family <- function(blueprint, family, frame, levels = NULL) {
  name <- blueprint$response
  value <- frame$columns[[name]]
  family <- family %||% implied_family(value, name)
  if (is.null(family)) {
    return(blueprint)
  }
  parts <- link_family(family)
  trials <- isTRUE(parts$trials)
  delayedAssign("present", present_levels(take_rows(value, (frame$weights %||% 1) > 0)))
  if (isTRUE(parts$classes)) {
    family$levels <- class_levels(value, levels %||% present, name, family)
  } else if (trials && is_categorical(value)) {
    family$levels <- outcome_levels(value, levels %||% present_levels(value), name)
  } else if (is_cox(family)) {
    blueprint <- with_strata(blueprint, value)
  } else if (NCOL(value) > 1 + trials) {
    if (is_joint(family)) refuse_responses("This family needs")
    family$several <- TRUE
  }
  if (isTRUE(parts$baseline)) {
    blueprint$baseline <- TRUE
    attr(blueprint$plain, "intercept") <- 0L
  }
  if (isTRUE(parts$copied) || isTRUE(parts$baseline)) blueprint$dense <- TRUE
  blueprint$family <- family
  blueprint
}

# The family of a response that was given none, or `NULL` for least squares. A factor of more levels
# than there may be classes is more likely numbers that were stored as text.
implied_family <- function(value, name) {
  if (is.factor(value) && nlevels(value) > 2 && nlevels(value) <= limits$classes) {
    first <- as.character(value[[1]])
    fail(
      "type", "{.var {name}} is a factor of {nlevels(value)} classes, such as {.val {first}}.",
      i = "Give {.arg family}: {.val ordinal} if they have an order, or else {.val multinomial}.",
      i = "If they are amounts, convert them to numbers."
    )
  }
  if (inherits(value, "Surv")) read_family("cox")
}

# The failure and the success of a categorical response.
outcome_levels <- function(value, present, name) {
  if (length(present) < 2 && nlevels(value) == 2) present <- levels(value)
  if (length(present) != 2) {
    fail(
      "value", "A binomial response needs two levels, and {.var {name}} has {.val {present}}.",
      i = "Say which is a success, as in {.code I({name} == {.val {rev(present)[1]}})}.",
      i = "For all the classes, use the family {.val ordinal} or {.val multinomial}."
    )
  }
  present
}

# Is a response `cbind(successes, failures)`?
counts_trials <- function(blueprint, frame) {
  !is.null(blueprint$family) && !has_several(blueprint) && !is_cox(blueprint$family) &&
    NCOL(frame$columns[[blueprint$response]]) > 1
}

# A frame whose weights count the trials of `cbind(successes, failures)`, as `glm()`'s do.
with_trials <- function(frame, blueprint) {
  value <- frame$columns[[blueprint$response]]
  if (!counts_trials(blueprint, frame)) {
    return(frame)
  }
  counts <- check_finite(as_numbers(value, blueprint$response), blueprint$response)
  if (any(counts < 0)) {
    fail(
      "value", "{.var {blueprint$response}} holds {min(counts)}.",
      i = "Its columns count the successes and the failures, so neither can be negative."
    )
  }
  frame$weights <- unname(rowSums(counts)) * (frame$weights %||% 1)
  frame
}

# Add the response to molded rows, with any `trials` that it gives.
mold_outcome <- function(rows, blueprint, frame) {
  name <- blueprint$response
  rows$observed <- check_finite(outcome_values(blueprint, frame), name)
  if (counts_trials(blueprint, frame)) {
    rows$trials <- unname(rowSums(as_numbers(frame$columns[[name]], name)))
  }
  if (is_cox(blueprint$family)) rows <- c(rows, event_times(blueprint, frame)[1:2])
  if (is_joint(blueprint$family)) rows$factored <- TRUE
  rows
}

# The response as one number for each row.
outcome_values <- function(blueprint, frame) {
  value <- frame$columns[[blueprint$response]]
  levels <- blueprint$family$levels
  if (is_cox(blueprint$family)) {
    return(unname(unclass(value)[, ncol(value)]))
  }
  if (!is.null(levels) && (is_categorical(value) || has_classes(blueprint$family))) {
    codes <- level_codes(value, levels) - 1
    # Until all chunks are surveyed, an outcome may be unknown.
    return(if (anyNA(codes)) replace(codes, is.na(codes) & !is.na(value), 0) else codes)
  }
  value <- as_numbers(value, blueprint$response)
  if (has_several(blueprint)) {
    return(unname(value))
  }
  if (NCOL(value) == 1) {
    return(as.vector(value))
  }
  trials <- unname(rowSums(value))
  unname(value[, 1]) / (trials + (trials == 0))
}

# Refuse responses that a family cannot have. The others give `sums` over the rows, and any `doubt`.
survey_outcome <- function(rows, blueprint) {
  family <- link_family(blueprint$family)
  y <- rows$observed
  ends <- cpp_ranges(y)[1:2]
  for (value in ends[!family$allows(ends) %in% TRUE]) {
    fail(
      "value", "{.var {blueprint$response}} holds {value}.",
      i = "For the {family$words} family it must be {family$needs}.", i = family$remedy
    )
  }
  weights <- rows$weights
  list(
    sums = c(
      rows = rows$n, weights = sum(weights %||% rows$n),
      weighted = sum(if (is.null(weights)) y else weights * y),
      between = if (isTRUE(family$trials)) sum(y * (1 - y)) else NA,
      other_deviance = is_other_deviance(blueprint$family, ends),
      totals = if (!is.null(family$totals)) family$totals(y, weights %||% 1)
    ),
    doubt = family$doubt(y, weights %||% 1)
  )
}

# The first state of a family.
start_family <- function(survey, blueprint, frame) {
  if (!is.null(survey$doubt)) {
    caution("response", "The values of {.var {blueprint$response}} {survey$doubt}")
  }
  sums <- survey$sums
  mean <- sums[["weighted"]] / sums[["weights"]]
  information <- usual_information(link_family(blueprint$family), abs(mean))
  totals <- unname(sums[startsWith(names(sums), "totals")])
  noise <- c(blueprint$family, if (length(totals) > 0) list(totals = totals), list(
    mean = mean, unit = max(mean, least_mean * (mean == 0)),
    usual_weight = information * sums[["weights"]] / sums[["rows"]],
    other_deviance = sums[["other_deviance"]] > 0,
    binary = isTRUE(sums[["between"]] == 0) && NCOL(frame$columns[[blueprint$response]]) == 1
  ))
  if (is_joint(noise) && noise$binary) {
    fail(
      "value", "Each row of {.var {blueprint$response}} has one trial, or trials that all agree.",
      i = "Use {.code family = binomial}, or give {.code cbind(successes, failures)}."
    )
  }
  if (!is.null(noise[["zero"]])) {
    if (totals[[2]] == 0) fail("value", "{.var {blueprint$response}} is 0 in every row.")
    noise$prior <- zero_prior / sums[[if (is.na(sums[["between"]])) "weights" else "rows"]]
  }
  noise
}

# What terms are told of a family: see the survey's fields in phi-term.R.
family_survey <- function(family, rows) {
  parts <- link_family(family)
  binary <- isTRUE(parts$trials) && is.null(rows$weights)
  fixed <- !is.null(parts[["dispersion"]]) && is.null(parts$shapes)
  list(
    linked = TRUE, binary = binary, counts = fixed && !binary,
    falling = isTRUE(parts$mu.eta(1) < 0),
    information = usual_information(parts, mean(abs(rows$observed)))
  )
}

# The working weight of a row that has some mean, or 1 if that is at the edge of the family's range.
usual_information <- function(family, mean) {
  information <- suppressWarnings(family$information(mean) * family$mu.eta(family$linkfun(mean))^2)
  if (isTRUE(information > 0 & information < Inf)) information else 1
}

# Are the columns of a family's response several responses, and not successes and failures?
has_several <- function(blueprint) isTRUE(blueprint$family[["several"]])

has_classes <- function(noise) !is.null(noise[["link"]]) && isTRUE(link_family(noise)$classes)
