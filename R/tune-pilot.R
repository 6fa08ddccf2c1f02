# A pilot fit to the sample of streamed rows. It foresees the knots that all rows will need, and
# where to expand their loss, so that one reading can centre the splines and sum the rows too.

# A curve's edf grows at most as the rows to the power of one over this plus its inputs, which holds
# for one with kinks. It gets the second number times the functions that would just not be crowded.
edf_growth <- c(smoothness = 3, margin = 1.2)

# A reading costs far more than a pass over rows in memory. So a curve starts with up to the first
# number times its usual knots, for detail that is too faint for the sample, while all curves have
# no more functions between them than the second. Their sums, which workers send, are then 2 MB.
spare_knots <- c(multiple = 4, most = 500)

# The `terms` for all rows of a source. With them is any sample_mode() that its search starts from.
fit_pilot <- function(source, terms, control) {
  splines <- which(with_trait(terms, "spline"))
  if (length(splines) == 0 && !is_linked(source)) {
    return(list(terms = terms))
  }
  sample <- memory_source(source$sample, terms, control)
  state <- if (is_linked(source)) {
    search_link(sample, terms, control)
  } else {
    choose_settings(sample, new_search(sample, terms, control$lambda), control, "global")
  }
  for (t in splines) terms[[t]] <- foresee_knots(source, terms, t, state)
  pilot <- if (is_factored(source, terms) && !any(vapply(terms, has_open_shape, NA))) {
    place_pilot(source, replace(state, "terms", list(terms)), control)
  }
  terms[splines] <- recentred_terms(terms[splines], source)
  if (!is.null(pilot)) start_at(source, row_plan(source, terms), pilot$memory)
  c(pilot, list(terms = terms))
}

# One spline, with the knots that a pilot's `state` shows that all rows will need.
foresee_knots <- function(source, terms, t, state) {
  term <- terms[[t]]
  found <- state$terms[[t]]
  inputs <- length(term$varying)
  ratio <- source$n / source$sample$n
  growth <- ratio^(inputs / (edf_growth[["smoothness"]] + inputs))
  edf <- max(vapply(state$best, function(best) best$edf[[t + 1]], 0))
  room <- crowded_share(found) * term_size(found)
  affordable <- spare_knots[["most"]] / sum(vapply(state$terms, spline_size, 0))
  spare <- if (inputs == 1) min(ratio, spare_knots[["multiple"]], affordable) else 1
  wanted <- pmax.int(
    found$traits$intervals * max(edf_growth[["margin"]] * growth * edf / room, 1)^(1 / inputs),
    spare * found$traits$intervals
  )
  basis <- if (!term$unpenalised) phi_refine(term$basis, wanted)
  if (is.null(basis) || !has_room(source, terms, t, phi_size(basis))) {
    return(term)
  }
  with_centred_basis(term, basis, held_reader(source$sample))
}

spline_size <- function(term) if (has_trait(term, "spline")) term_size(term) else 0

# Have the next reading expand the loss at the sample's mode, unless means run off there.
place_pilot <- function(source, state, control) {
  sample <- held_source(source, state$terms, control)
  solve_state(sample, with_space(state), control)
  pilot <- sample_mode(sample, state, c("shape", "excess", "sharing", "shared", "dispersion"))
  if (!is.null(pilot)) expect_design(source, sample, state$terms, sample$memory$expansion$pass)
  pilot
}
