# A spline leaves its lines and their products unpenalised, so two terms must not both have one.

# Tell each spline's survey which of those the rest of its predictor has: see phi_survey().
survey_each_predictor <- function(splines, surveys, blueprint) {
  # Random curves penalise their heights and lines, and so keep them all.
  random <- with_trait(splines, "random")
  for (term in splines[random]) surveys[[term$id]]$multiplies <- TRUE
  splines <- splines[!random]
  for (own in split(splines, term_predictors(splines))) {
    surveys <- survey_lines(own, surveys, plain_blueprint(blueprint, predictor_of(own[[1]])))
  }
  surveys
}

# The same for the splines of one predictor.
survey_lines <- function(splines, surveys, blueprint) {
  plain <- plain_products(blueprint)
  products <- owners <- lined <- multipliers <- ranks <- NULL
  for (k in seq_along(splines)) {
    term <- splines[[k]]
    own <- spline_products(term)
    products <- c(products, own)
    owners <- c(owners, rep(k, length(own)))
    lined <- c(lined, any(term$traits$lines))
    multipliers <- c(multipliers, term$multiplier %||% "")
    # A line belongs to a curve rather than to a surface, and else to the first term that has it.
    ranks <- c(ranks, 4 * (!is.null(term$by)) + length(term$inputs) + k / length(splines))
  }
  for (k in seq_along(splines)) {
    term <- splines[[k]]
    earlier <- ranks < ranks[[k]] & multipliers == multipliers[[k]]
    found <- plain
    if (!is.null(term$multiplier)) found <- Filter(function(keys) term$multiplier %in% keys, found)
    for (key in c(term$by, term$multiplier)) found <- lapply(found, without, key)
    found <- c(found, products[earlier[owners]])
    sizes <- lengths(found)
    several <- as.list(found[sizes > 1])
    several <- several[vapply(several, function(keys) all(keys %in% term$input_names), NA)]
    by <- c(term$by, term$multiplier)
    surveys[[term$id]]$absorbed <- if (is.null(by)) has_constant(blueprint) else is_among(by, plain)
    surveys[[term$id]][c("lined", "products", "multiplies")] <- list(
      match(term$input_names, c(found[sizes == 1], recursive = TRUE), 0L) > 0L, several,
      !is.null(term$multiplier) && !any(lined[earlier]) && !is_among(term$multiplier, plain)
    )
  }
  surveys
}

# The variables of each plain term.
plain_products <- function(blueprint) {
  if (length(blueprint$plain_keys) > 0) {
    present <- attr(blueprint$plain, "factors") > 0
    keys <- unname(plain_variable_keys(blueprint))
    lapply(seq_len(ncol(present)), function(k) keys[present[, k]])
  }
}

# The sets of a spline's inputs whose products it leaves unpenalised.
spline_products <- function(term) {
  if (has_trait(term, "interaction") || has_trait(term, "signal")) {
    return(list(term$input_names))
  }
  sets <- list()
  for (name in term$input_names[term$traits$lines]) {
    for (set in c(list(NULL), sets)) sets <- c(sets, list(c(set, name)))
  }
  sets
}
