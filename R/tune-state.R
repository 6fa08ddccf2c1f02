# The state of a search, and one call to the core. A state holds
#   terms, lambda   the terms, and a matrix with a row per term and a column per response
#   open            which terms' lambdas are to be chosen
#   variance        where positive, lambda starts afresh at this prior variance over sigma^2
#   space           one entry per continuous setting that may move; see search_space()
#   value, anchor   those settings on the scale of the search; see Request in src/prior/prior.h
#   shape, dispersion   the likelihood's shapes, and under a family what divides its loss
#   score, converged, held_back, shared, fitted     what the last call found
#   problem         the reduced problem that it had
#   traces          by term, the scores of the discrete settings that were tried
# The terms hold the values of their continuous settings only after finish_search().

# In the order of `Criterion` in src/engine/objective.h.
criterion_names <- c(
  reml = "marginal likelihood", loo = "leave-one-out", gcv = "GCV",
  kfold = "k-fold cross-validation"
)

# With no other guide, a term starts with as much prior variance as the noise has.
starting_variance <- 1

# kAnchorBelow in src/engine/search.cpp.
anchor_below <- 0.05

# The state before any search
new_search <- function(source, terms, lambda, earlier = NULL) {
  responses <- length(source$scale)
  open <- is.na(lambda)
  lambda[open] <- 1
  for (term in terms) {
    if ((term$size == 0 && !term$infinite) || has_trait(term, "selected")) open[[term$id]] <- FALSE
  }
  lambda <- if (is.null(earlier)) array(lambda, c(length(terms), responses)) else earlier
  state <- list(
    terms = terms, lambda = lambda, open = open,
    variance = open * is.null(earlier) * starting_variance, score = Inf, amplitude = 0,
    converged = TRUE, shared = FALSE, held_back = double(length(terms)),
    traces = vector("list", length(terms)), shape = source$shape
  )
  with_space(state)
}

# A state whose space and values are those of its terms.
with_space <- function(state) {
  state$space <- search_space(state$terms)
  state$value <- state$space$value
  state$anchor <- state$value - anchor_below
  state
}

# The continuous settings of some terms, as vectors with an entry for each.
search_space <- function(terms) {
  term <- value <- lower <- upper <- extent <- steps <- unit <- polished <- odds <- double()
  name <- character()
  logs <- logical()
  for (one in terms) {
    for (setting in names(one$space)) {
      own <- one$space[[setting]]
      now <- if (setting == ratio_setting) one$ratios else one$basis[[setting]]
      scale <- if (own$log) log else function(x) x / (own$unit %||% 1)
      zero <- double(length(now))
      term <- c(term, zero + one$id)
      name <- c(name, rep.int(setting, length(now)))
      logs <- c(logs, zero | own$log)
      value <- c(value, scale(now))
      lower <- c(lower, zero + scale(own$lower))
      upper <- c(upper, zero + scale(own$upper))
      extent <- c(extent, zero + own$extent)
      steps <- c(steps, zero + own$steps)
      unit <- c(unit, zero + (own$unit %||% 1))
      polished <- c(polished, zero + has_trait(one, "random"))
      odds <- c(odds, zero + has_trait(one, "areas"))
    }
  }
  list(
    term = term, name = name, log = logs, value = value, lower = lower, upper = upper,
    extent = extent, steps = steps, unit = unit, polished = polished, odds = odds,
    open = 1 + 0 * term
  )
}

# Values on the scale of the search as the named settings of one term.
setting_values <- function(space, value) {
  value <- value * space$unit
  value[space$log] <- exp(value[space$log])
  # A width that divides its span must do so exactly, whatever rounding its log met.
  counts <- round(space$steps / value)
  whole <- which(counts > 0 & abs(space$steps / value - counts) < 1e-9 * counts)
  value[whole] <- space$steps[whole] / counts[whole]
  values <- list()
  for (j in seq_along(value)) values[[space$name[[j]]]] <- c(values[[space$name[[j]]]], value[[j]])
  values
}

# The places of a term's widths in a space.
width_places <- function(space, term) which(space$term == term$id & space$extent > 0)

# A term's widths as the search has them, or `NULL` if it has none.
current_width <- function(term, state) {
  places <- width_places(state$space, term)
  if (length(places) > 0) exp(state$value[places]) else term_width(term)
}

# A term with the settings that the search has for it.
placed_term <- function(term, state) {
  own <- state$space$term == term$id
  if (!any(own)) {
    return(term)
  }
  space <- if (all(own)) state$space else lapply(state$space, `[`, own)
  with_settings(term, setting_values(space, state$value[own]))
}

# A state whose terms hold their settings.
finish_search <- function(state) {
  for (term in state$terms) state$terms[[term$id]] <- placed_term(term, state)
  state
}

# Run one task of the core's search, on finer carriers as it asks for them. Its `name` is one of
# `Search` in src/engine/search.h; or "value"; "score", with the gradient; a family's "mode"; or
# the "curvature" in the entries that are `moved`.
run_search <- function(source, state, control, name, ...) {
  criterion <- control$select
  task <- list(
    ...,
    name = name, criterion = match(criterion, names(criterion_names)), steps = control$steps,
    rival = Inf, charged = TRUE, slack = control[["slack"]] %||% 1,
    guarded = criterion == "gcv" && !all(with_trait(state$terms, "linear"))
  )
  tick(paste("searching", toString(vapply(state$terms, `[[`, "", "label"), width = 50)))
  problem <- state$problem <- search_problem(source, state, criterion)
  problem$refine <- function(value) {
    state$value <<- pmin.int(state$value, value)
    state$problem <<- search_problem(source, state, criterion)
  }
  if (!is.null(problem$plan)) {
    problem$rows <- resume_design(problem$rows, source, problem$plan, searching = TRUE)
  }
  if (is_linked(source)) problem$variance <- state$dispersion %||% 1
  task$remember <- name != "curvature" && (is_linked(source) || isTRUE(problem$plan$settled))
  task$values <- is_linked(source) && !isTRUE(problem$plan$settled)
  found <- within_fill(cpp_search(problem, with_shapes(state, source, criterion == "reml"), list(
    open = state$open, lambda = state$lambda, variance = state$variance / source$usual_weight,
    value = c(state$value, state$shape),
    anchor = if (length(state$anchor) > 0) c(state$anchor, state$shape)
  ), task))
  if (!is.null(problem$plan)) remember(source, problem$plan, found)
  state <- moved_state(state, found)
  kept <- c("score", "amplitude", "gradient", "information", "fitted", "converged")
  state[kept] <- found[kept]
  if (name == "curvature") state$curvature <- found$curvature
  if (name == "descend") state$held_back <- found$held_back
  if (criterion == "reml" && !is_linked(source)) state$shared <- found$shared
  state
}

# A state at the point that the core found.
moved_state <- function(state, found) {
  own <- seq_along(state$value)
  state$lambda[state$open] <- found$lambda[state$open]
  state$variance[] <- 0
  state$value <- found$value[own]
  if (length(state$shape) > 0) state$shape <- found$value[length(own) + seq_along(state$shape)]
  if (length(found$anchor) > 0) state$anchor <- found$anchor[own]
  state
}

# A state's space with the shapes of a source's likelihood, which belong to no term.
with_shapes <- function(state, source, open) {
  if (length(state$shape) == 0) {
    return(state$space)
  }
  zero <- 0 * state$shape
  shapes <- list(
    term = zero + length(state$terms) + 1, open = zero + open, lower = source$lower,
    upper = source$upper, extent = zero, steps = zero, polished = zero + 1, odds = zero
  )
  Map(c, state$space[names(shapes)], shapes)
}
