# Choosing what the user left open. The core moves all continuous settings and lambdas together.
# Around it go the discrete settings, the look for fine structure, and terms that train themselves.

# Choose all settings that were left open.
tune_model <- function(source, state, control, effort = "global") {
  if (!any(state$open, vapply(state$terms, is_open, NA), length(state$shape) > 0)) {
    return(state)
  }
  if (effort != "lambda" && needs_working(source, state$terms)) {
    return(tune_working(source, state, control, effort))
  }
  if (effort == "lambda") {
    search <- function(state) search_settings(source, state, control, "local")
    return(with_shapes_held(state, search))
  }
  if (effort != "local") state <- search_pilot(source, state, control)
  for (term in state$terms) {
    if (!is_trained(term)) next
    t <- term$id
    if (all(effort == "global", length(state$terms) > 1)) {
      state <- run_search(source, state, likelihood_control(control, state), "descend")
    }
    state <- phi_train(state$terms[[t]]$basis, finish_search(state), t, source, control, effort)
  }
  search_settings(source, state, control, effort)
}

# Must some settings under a family be chosen on its working problem? Networks train on that, and
# cells carry the widths of more rows than a fit in chunks keeps.
needs_working <- function(source, terms) {
  carried <- function(term) source$n > carrier_rows[[2]] && has_open_shape(term) && is_carried(term)
  is_linked(source) && !is_joint(source$noise) &&
    any(vapply(terms, is_trained, NA), vapply(terms, carried, NA))
}

# The last search on a working problem has this share of the usual tolerance, so that where it ends
# does not depend on its start, which differs in chunks. Its steps cost no pass over the rows.
working_slack <- 0.002

# Choose them in turn with the lambdas and the shapes: first as hard as asked, and then nearby. The
# first working problem is that of any mode, and estimates the dispersion for itself.
tune_working <- function(source, state, control, effort) {
  state <- with_space(with_shapes_held(state, function(state) {
    run_search(source, state, control, "value")
  }))
  for (round in 1:2) {
    working <- working_source(source, state, control)
    if (round == 1 && length(state$shape) > 0) working$variance <- NULL
    own <- c("shape", "shared")
    trial <- replace(state, c("shape", "problem"), list(NULL))
    found <- if (round == 1) {
      tune_model(working, trial, control, effort)
    } else {
      tune_model(working, trial, c(control, slack = working_slack), "local")
    }
    state <- replace(found, c(own, "problem"), c(state[own], list(NULL)))
    state <- with_space(tune_model(source, state, control, "lambda"))
  }
  state
}

# Search with every setting but the lambdas held where it is.
with_shapes_held <- function(state, search) {
  terms <- state$terms
  state$terms <- lapply(terms, hold_shape)
  state <- search(with_space(state))
  state$terms <- terms
  state
}

# A term that has nothing left to search.
hold_shape <- function(term) {
  term[c("space", "choice")] <- NULL
  term
}

# The control of a search by marginal likelihood, if there is a prior for it to judge.
likelihood_control <- function(control, state) {
  for (term in state$terms) {
    if (term$unpenalised && is_open(term)) {
      return(control)
    }
  }
  control$select <- "reml"
  control
}

# The search by the user's criterion. Marginal likelihood, which is smoother, finds the region.
search_settings <- function(source, state, control, effort) {
  global <- effort == "global"
  first <- likelihood_control(control, state)
  moving <- length(c(state$value, state$shape)) > 0
  if (control$select == "reml" || moving || may_share_noise(source)) {
    state <- explore(source, state, first, global)
  }
  if (control$select != "reml") {
    return(cross_validate(source, state, control, global))
  }
  # One lambda by itself is quick to scan, and may have no natural start.
  alone <- global && length(state$terms) == 1 && length(state$value) == 0 && !is_linked(source)
  polish_variances(source, settle_search(source, state, control, alone), control)
}

# The best of a state and the searches from a source's other starting shapes.
restart_shapes <- function(source, state, control) {
  first <- state
  for (start in if (any(state$open)) source$starts) {
    trial <- replace(first, c("shape", "variance"), list(start, first$open * starting_variance))
    # Past halfway, a trial would only climb the first peak again.
    bound <- if (start < first$shape) "upper" else "lower"
    half <- replace(source, bound, (start + first$shape) / 2)
    trial <- run_search(half, trial, control, "descend", rival = state$score)
    if (trial$score < state$score - candidate_margin) {
      state <- run_search(source, trial, control, "descend", describe = TRUE)
    }
  }
  state
}

# Go over to the exact bases, and end the search.
settle_search <- function(source, state, control, thorough) {
  relaxed <- state$score - state$amplitude
  finish_search(run_search(source, state, control, "settle", rival = relaxed, thorough = thorough))
}

# Find the best region of the continuous settings, and choose the discrete ones.
explore <- function(source, state, control, global) {
  if (global) state <- choose_candidates(source, state, control)
  if (length(state$value) == 0) {
    if (descends_first(source, control)) state <- run_search(source, state, control, "descend")
    return(if (global) restart_shapes(source, state, control) else state)
  }
  state <- run_search(source, state, control, "descend", describe = global)
  if (!global) {
    return(state)
  }
  state <- restart_shapes(source, state, control)
  if (all(vapply(state$terms, function(term) is.null(term$choice), NA))) {
    state <- revive_inputs(source, state, control)
  }
  before <- state$score
  state <- seek_structure(source, state, control)
  if (state$score < before) choose_candidates(source, state, control) else state
}

# Do lambdas descend roughly before they settle? They do beside shapes, unless the rows are so many
# as to make those plain, and where ties may share their noise.
descends_first <- function(source, control) {
  shaped <- length(source$shape) > 0 && source$n <= pass_tolerance[["rows"]]
  control$select == "reml" && (shaped || (!is_linked(source) && may_share_noise(source)))
}

# Leave-one-out and k-fold scores need the rows themselves. On more than these, GCV, which they
# approach, chooses the widths; and with more numbers in the columns than these, the lambdas too.
validation_size <- c(rows = 20000, numbers = 5e7)

# The search by cross-validation, from the best region by marginal likelihood.
cross_validate <- function(source, state, control, global) {
  if (control$select == "gcv") {
    return(descend_and_settle(source, state, control, global))
  }
  if (state$shared) {
    # A row's twin would give it away, so tied rows are left out together.
    rows <- collapse_ties(source$rows, source$ties()$way)
    if (control$select == "kfold") rows$folds <- renew_folds(rows, control)
    source <- memory_source(rows, state$terms, control)
  }
  search <- function(state, select, global) {
    descend_and_settle(source, state, replace(control, "select", select), global)
  }
  if (length(state$value) == 0 || source$n <= validation_size[["rows"]]) {
    return(search(state, affordable_criterion(source, state, control), global))
  }
  state <- search(state, "gcv", global)
  select <- affordable_criterion(source, state, control)
  with_shapes_held(state, function(state) search(state, select, FALSE))
}

# The user's criterion, or GCV where the columns of all rows are too many for leave-one-out.
affordable_criterion <- function(source, state, control) {
  numbers <- source$n * sum(vapply(state$terms, compact_size, 0))
  costly <- source$path != "dense" && numbers > validation_size[["numbers"]]
  if (control$select == "loo" && costly) "gcv" else control$select
}

# The steps of a search by one kind of cross-validation.
descend_and_settle <- function(source, state, control, global) {
  # Each setting costs two scores per step, so a term with many keeps those that it has.
  state$space$open <- as.double(tabulate(state$space$term)[state$space$term] <= 2)
  if (global) state <- choose_candidates(source, state, control)
  alone <- global && length(state$terms) == 1 && length(state$value) <= 1
  if (length(state$value) > 0) state <- run_search(source, state, control, "descend")
  settle_search(source, state, control, alone)
}

# Fold labels for some rows: the user's own, or else dealt out in the order of the rows' values.
renew_folds <- function(rows, control) {
  values <- do.call(cbind, c(rows$inputs, list(rows$x, rows$observed %||% rows$y)))
  assign_folds(control$folds %||% rows$folds, values)
}

# A richer candidate must gain this much log likelihood: more than the search's own imprecision.
candidate_margin <- 0.05

# Costly candidates are tried until this many in a row are no better.
candidate_patience <- 5

# Choose each discrete setting in turn, with the continuous ones searched for each of its values.
choose_candidates <- function(source, state, control) {
  for (term in state$terms) {
    if (!is.null(term$choice)) state <- choose_candidate(source, state, control, term)
  }
  state
}

# Choose the discrete setting of one term.
choose_candidate <- function(source, state, control, term) {
  t <- term$id
  values <- candidate_values(term)
  scores <- double()
  best <- NULL
  for (i in seq_along(values)) {
    trial <- best %||% state
    trial$terms[[t]] <- with_settings(term, stats::setNames(list(values[[i]]), term$choice))
    trial$variance[[t]] <- trial$open[[t]] * starting_variance
    if (i > 1 && term$infinite) trial <- search_pilot(source, trial, control)
    trial <- score_candidate(source, trial, control, t)
    scores[[i]] <- trial$score
    if (is.null(best) || trial$score < best$score - candidate_margin) best <- trial
    costly <- trial$terms[[t]]$size > quick_candidate_size
    if (costly && i - which.min(scores) >= candidate_patience) break
  }
  shown <- if (is.numeric(values)) values else seq_along(values)
  best$traces[[t]]$shape <- list(
    list(parameter = term$choice, value = shown[seq_along(scores)], score = scores)
  )
  best
}

# The best score of one candidate.
score_candidate <- function(source, state, control, t) {
  term <- state$terms[[t]]
  if (term$unpenalised && source$shared + term_size(term) >= source$n) {
    return(replace(state, "score", Inf))
  }
  if (length(state$terms) == 1 && length(c(state$value, state$shape)) == 0) {
    run_search(source, state, control, "profile", term = t, thorough = TRUE)
  } else {
    revive_inputs(source, run_search(source, state, control, "descend", describe = TRUE), control)
  }
}

# An input whose bulk spans less than this many widths has all but dropped out of its term.
dropped_cover <- 0.1

# Give the inputs that dropped out of a term of three or more a second chance. Early steps, taken
# while the noise still seems large, drop inputs whose effects are small. The score is then flat in
# their widths, so no later step brings them back.
revive_inputs <- function(source, state, control) {
  space <- state$space
  inputs <- tabulate(space$term[space$extent > 0], length(state$terms))[space$term]
  dropped <- inputs > 2 & space$extent > 0 & space$extent / exp(state$value) < dropped_cover
  if (!any(dropped) || control$select != "reml") {
    return(state)
  }
  trial <- state
  trial$value[dropped] <- log(space$extent * inputs / width_cover[["start"]])[dropped]
  trial <- run_search(source, trial, control, "descend", rival = state$score, describe = TRUE)
  if (trial$score < state$score - candidate_margin) trial else state
}

# Some searches cost the rows times the square of the columns, or the cube of the rows. They start
# on a sample of the first size. Past the second, for a process with a rank and for any other term,
# they end on a sample too.
sample_rows <- c(pilot = 500, process = 2000, columns = 20000)

# A step of an exact process on this share of the rows costs a twentieth as much, so its pilot is no
# larger. Fewer rows than the second number say little of the widths.
process_pilot <- c(share = 1 / 3, least = 200)

# Start on a sample where no small carrier holds some term.
search_pilot <- function(source, state, control) {
  if (has_sites(state$terms)) state <- search_sites(source, state, control)
  count <- sample_rows[["pilot"]]
  if (any(vapply(state$terms, `[[`, NA, "infinite"))) {
    count <- min(count, max(ceiling(source$n * process_pilot[["share"]]), process_pilot[["least"]]))
  }
  costly <- if (source$n > 2 * count) vapply(state$terms, needs_rows, NA)
  if (!any(costly)) {
    return(state)
  }
  rows <- held_rows(source)
  sample <- sample_source(rows, state$terms[[which.max(costly)]], count, control)
  sample$variance <- source$variance
  # Rows that are spread through a series tell little of its correlation.
  if (!is.null(rows$serial)) sample[c("lower", "upper")] <- list(state$shape)
  run_search(sample, state, likelihood_control(replace(control, "select", "gcv"), state), "descend")
}

# Does the search for a term's settings need the rows themselves?
needs_rows <- function(term) has_open_shape(term) && !is_carried(term)

# Settle on a sample the terms that are too costly to search on all rows.
settle_on_sample <- function(terms, rows, n, control) {
  ranks <- vapply(terms, finite_rank, 0, rows)
  ranked <- ranks < Inf
  count <- min(rows$n, sample_rows[[if (any(ranked)) "process" else "columns"]])
  # Cells cannot carry a term through correlated rows, or a joint family.
  costly <- if (is_correlated(rows) || is_joint(rows[["noise"]])) has_open_shape else needs_rows
  held <- if (count < n) ranked | vapply(terms, costly, NA) else ranked
  if (!any(held)) {
    return(terms)
  }
  if (any(vapply(terms[held], is_open, NA))) {
    sample <- sample_source(rows, terms[[which.max(held)]], count, control)
    if (!is.null(rows$serial)) {
      sample[c("lower", "upper", "starts")] <- list(sample$shape, sample$shape, NULL)
    }
    state <- new_search(sample, terms, control$lambda)
    control <- likelihood_control(replace(control, "select", "gcv"), state)
    terms[held] <- lapply(tune_model(sample, state, control)$terms[held], hold_shape)
  }
  terms[ranked] <- lapply(terms[ranked], function(term) {
    with_basis(term, phi_truncate(term$basis, term_input(term, rows), ranks[[term$id]]))
  })
  terms
}

# The rank that a process is to have, or `Inf`. Rows that must be factored have no kernel matrix.
finite_rank <- function(term, rows) {
  usual <- if (isTRUE(rows$factored)) exact_process[["rank"]] else Inf
  if (term$infinite) term$traits[["rank"]] %||% usual else Inf
}
