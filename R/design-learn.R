# What a term learns from the training rows, and the settings that are then left to choose.

# Let every term of a blueprint learn from the training rows, and give it starting settings.
learn_terms <- function(blueprint, rows, lambda, surveys = NULL, check = NULL) {
  terms <- blueprint$terms
  surveys <- lapply(terms, term_survey, surveys, blueprint, rows)
  splines <- with_trait(terms, "spline")
  crowd <- list(sharers = sum(splines, blueprint$block$levels), border = border_size(blueprint))
  family <- if (!is.null(blueprint$family)) family_survey(blueprint$family, rows)
  if (any(splines)) {
    surveys <- survey_quantiles(terms[splines], surveys, rows)
    surveys <- survey_each_predictor(terms[splines], surveys, blueprint)
  }
  open <- is.na(lambda)
  for (t in seq_along(terms)) {
    term <- terms[[t]]
    by <- term$by
    term[c("unpenalised", "levels", "local")] <- list(
      !open[[t]] && lambda[[t]] == 0, if (!is.null(by)) blueprint$levels[[by]],
      !is.null(by) && identical(by, blueprint$block$key)
    )
    survey <- c(
      surveys[[t]], if (splines[[t]]) crowd,
      intercept = rows$intercept & predictor_of(term) == 0,
      constant = constant_kind(term, blueprint), open_lambda = open[[t]], family
    )
    square <- if (is.null(term$multiplier)) 1 else mean(rows$multipliers[[t]]^2)
    survey$information <- square * (family$information %||% 1)
    term <- adopt_survey(term, survey)
    # A spline of constant inputs has become an empty term.
    splines[[t]] <- has_trait(term, "spline")
    x <- term_input(term, rows)
    basis <- phi_learn(term$basis, x)
    attr(basis, "survey") <- attr(term$basis, "survey")
    term[c("example", "basis")] <- list(take_rows(x, 1), basis)
    if (!is.null(check)) check(replace(term, "traits", list(phi_traits(basis))))
    terms[[t]] <- term
  }
  if (any(splines)) terms[splines] <- center_terms(terms[splines], sweep_rows(rows))
  for (t in seq_along(terms)) {
    term <- start_term(terms[[t]], unclass(blueprint$terms[[t]]$basis), open[[t]])
    terms[[t]] <- probe_term(term, term_input(term, rows))
  }
  terms
}

# Try a term on its training inputs: check a user's basis, and find the units of real settings.
probe_term <- function(term, x) {
  if (!has_trait(term, "checked")) check_row_wise(term, x)
  # The settings of random effects have no units.
  for (name in if (!has_trait(term, "random")) names(term$space)) {
    if (!term$space[[name]]$log) term$space[[name]]$unit <- setting_unit(term, name, x)
  }
  term
}

# Find which of a term's settings are open, and give them their first values.
start_term <- function(term, given, open_lambda) {
  settings <- phi_settings(term$basis)
  offered <- names(phi_candidates(term$basis))
  term$width_name <- width_setting(settings)
  tunes <- c(names(settings), offered, term$traits[["trained"]])
  term$tunes <- if (has_trait(term, "empty")) character() else tunes
  chosen <- character()
  space <- first <- if (is.null(settings)) list() else settings[0]
  for (name in tunes) {
    if (!is.null(given[[name]])) next
    chosen <- c(chosen, name)
    if (!any(names(settings) == name)) next
    space[[name]] <- setting_space(name, settings, term)
    first[[name]] <- space[[name]]$start
  }
  term[c("chosen", "space")] <- list(chosen, space)
  if (any(match(offered, chosen, 0L) > 0L)) {
    term$choice <- offered
    first[offered] <- list(candidate_values(term)[[1]])
  }
  term <- with_settings(term, first)
  # The search also moves the ratios between a term's lambdas, if it has several penalties.
  if (open_lambda && length(term$penalty) > term$size) {
    term$ratios <- rep(1, ncol(term$penalty) - 1)
    term$space[[ratio_setting]] <- setting_space(1, list(list(start = term$ratios)), term)
  }
  term
}

# The name of the first setting that is a width, or `NULL`.
width_setting <- function(settings) {
  widths <- NULL
  for (name in names(settings)) {
    if (identical(settings[[name]][["kind"]], "width")) widths <- c(widths, name)
  }
  widths[1]
}

# The values that a term offers for its discrete setting.
candidate_values <- function(term) {
  offered <- phi_candidates(term$basis)
  if (!is.list(offered) || length(offered) != 1 || length(offered[[1]]) == 0) {
    fail("term", "{.fn phi_candidates} must offer values of one setting for {.code {term$label}}.")
  }
  offered[[1]]
}

# Widths are measured against the bulk of their input. The search starts where a curve can turn
# about twice. At the widest, a basis is a low polynomial to rounding.
width_cover <- c(start = 4, least = 1 / 64)

# A setting with no bounds of its own may move this many times, or this far, from its start.
unbounded_reach <- 1e8

# The space of a continuous setting: its `start`, `lower` and `upper`; whether it is searched in its
# `log`; and for a width the `extent` of each input's bulk and the span of its `steps`, or else 0.
setting_space <- function(name, settings, term) {
  own <- settings[[name]]
  out <- if (identical(name, term$width_name)) {
    width_space(own, phi_survey(term$basis))
  } else {
    start <- own[["start"]]
    real <- (own[["kind"]] %||% "positive") == "real"
    list(
      start = start, log = !real, extent = 0, steps = 0,
      lower = own[["lower"]] %||% if (real) -unbounded_reach else start / unbounded_reach,
      upper = own[["upper"]] %||% if (real) unbounded_reach else start * unbounded_reach
    )
  }
  valid <- is.numeric(out$start) && length(out$start) > 0 &&
    all(out$lower <= out$start, out$start <= out$upper, !out$log | out$start > 0)
  if (is.na(valid) || !valid) {
    fail(
      "term", "{.fn phi_settings} must give {.arg {name}} of {.code {term$label}} a {.code start}.",
      i = "It must lie within the bounds, and be positive unless the kind is {.val real}."
    )
  }
  out
}

# The unit in which a real setting is searched: what would change the columns by their own size.
setting_unit <- function(term, name, x) {
  x <- take_rows(x, spread_rows(x, probed_rows))
  start <- term$basis[[name]]
  columns <- evaluate_basis(term, x)
  vapply(seq_along(start), function(j) {
    step <- sqrt(.Machine$double.eps) * max(abs(start[[j]]), 1)
    values <- stats::setNames(list(replace(start, j, start[[j]] + step)), name)
    moved <- evaluate_basis(with_settings(term, values), x)
    unit <- if (ncol(moved) == ncol(columns)) step * sqrt(sum(columns^2) / sum((moved - columns)^2))
    if (isTRUE(unit > 0 && unit < Inf)) unit else 1
  }, 0)
}

# The space of a width.
width_space <- function(own, survey) {
  span <- survey$extent[2, ] - survey$extent[1, ]
  # Below half the spacing of the rows, a basis is only more noise.
  lower <- survey$bulk
  for (j in seq_along(lower)) lower[[j]] <- covering_width(survey$spacing[[j]], survey$rows) / 2
  if (!is.null(own[["lower"]])) lower <- pmax.int(lower, own[["lower"]])
  upper <- own[["upper"]] %||% pmax.int(span / width_cover[["least"]], lower)
  # More inputs share out the same flexibility.
  start <- own[["start"]] %||% (survey$bulk * length(span) / width_cover[["start"]])
  list(
    start = pmin.int(pmax.int(start, lower), upper), lower = lower, upper = upper, log = TRUE,
    extent = survey$bulk, steps = own[["span"]] %||% 0
  )
}
