# Giving splines as many knots as their fits need. The prior is the same on any knots, so more of
# them only come nearer to it, and need not win a comparison.

# Knots are doubled where a curve uses more than this share of its functions, or where the residuals
# promise this much log likelihood, which chance seldom does, and the last number more for each
# function that it would take.
knot_need <- c(share = 0.7, promise = 5, per_function = 0.1)

# Each further input leaves about this share of a product's functions in use: data seldom fill the
# corners of a plane, and functions that are rough along both inputs are shrunk away.
filled_share <- 0.4

# Doubling ends once it gains less than this much log likelihood for each new function. The next
# step would gain less still, and a surface has so many functions that it would take eight times
# as long as the last.
least_knot_gain <- c(curve = 0.02, surface = 0.25)

# Residuals whose mean square is below this, in units of the response's range, show no noise.
exact_share <- 1e-10

# A spline needs this many knots for each width of the Gaussians that would fit as well.
knots_per_width <- 2.5

# The knots of a curve that uses most of them grow at most this many times in one step.
crowded_growth <- 5

# Refine the knots of a model's splines.
refine_knots <- function(source, state, control) {
  terms <- state$terms
  open <- with_trait(terms, "spline") & !with_trait(terms, "adapted") &
    !vapply(terms, `[[`, NA, "unpenalised")
  # Other settings wait for the last knots, so until then the lambdas need no precision.
  waiting <- any(vapply(terms, is_open, NA))
  least_gains <- least_knot_gain[1 + vapply(terms, is_local_surface, NA)]
  refined <- FALSE
  left <- NULL
  while (any(open)) {
    needs <- knot_needs(source, state, which(open))
    # Cycles that are left if this step gains nothing.
    left <- do.call(c, lapply(needs, `[[`, "patterns"))
    finer <- with_finer_knots(state, needs, source)
    open[vapply(needs, `[[`, 0, "term")] <- FALSE
    if (length(finer$changed) == 0) break
    trial <- search_knots(source, finer, control, needs, rough = waiting)
    gain <- sum(vapply(state$best, `[[`, 0, "reml") - vapply(trial$best, `[[`, 0, "reml"))
    added <- sum(vapply(trial$terms, term_size, 0) - vapply(state$terms, term_size, 0))
    open[finer$changed] <- gain > pmax.int(least_gains * added, least_promise)[finer$changed]
    # A cycle that was only chance leaves no need for its knots.
    if (gain < least_promise && !any(vapply(needs, `[[`, NA, "crowded"))) break
    state <- trial
    left <- NULL
    refined <- TRUE
  }
  others <- Filter(function(one) !has_trait(terms[[one$term]], "spline"), state$patterns)
  state["patterns"] <- list(c(others, left))
  if (refined && waiting) {
    state <- choose_candidates(source, state, likelihood_control(control, state))
    state <- tune_model(source, state, control, "local")
    state$best <- solve_state(source, state, control)
  }
  state
}

# The share of its functions that a spline may use.
crowded_share <- function(term) knot_need[["share"]] * filled_share^(length(term$varying) - 1)

# For some splines: is each `crowded`, what `cover` do its residuals call for, and any `patterns`.
knot_needs <- function(source, state, ids) {
  terms <- state$terms
  edf <- do.call(pmax.int, lapply(state$best, function(posterior) posterior$edf[-1]))
  probes <- do.call(c, lapply(terms[ids], spline_probes, source$n))
  predictors <- term_predictors(terms)[vapply(probes, `[[`, 0, "term")]
  found <- lapply(if (length(probes) > 0) seq_along(state$best), function(r) {
    parts <- lapply(split(probes, predictors), propose_knots, r, source, state)
    do.call(cbind, parts)[, order(order(predictors)), drop = FALSE]
  })
  needs <- lapply(ids, function(t) {
    crowded <- edf[[t]] > crowded_share(terms[[t]]) * term_size(terms[[t]])
    own <- vapply(probes, `[[`, 0, "term") == t
    # A pilot has allowed for crowding, so only residuals can call for further readings.
    if (is_streamed(source) && any(own)) {
      gains <- vapply(found, function(proposals) max(proposals["gain", own]), 0)
      crowded <- crowded && max(gains) > knot_need[["promise"]]
    }
    free <- is.null(terms[[t]]$traits[["max_df"]]) && state$open[[t]] && any(own)
    list(
      term = t, crowded = crowded, cover = 0 * terms[[t]]$traits$intervals,
      patterns = if (free) clear_patterns(probes[own], found[[1]][, own, drop = FALSE], source$n)
    )
  })
  for (proposals in found) {
    functions <- vapply(seq_along(probes), function(k) {
      probes[[k]]$levels * (knots_per_width * proposals["cover", k])^length(probes[[k]]$inputs)
    }, 0)
    # A clear cycle is worth its functions, however many.
    unclear <- proposals["strongest", ] < clear_pattern[["power"]]
    cost <- knot_need[["per_function"]] * functions * unclear
    for (k in which(proposals["gain", ] > knot_need[["promise"]] + cost)) {
      own <- match(probes[[k]]$term, ids)
      inputs <- probes[[k]]$inputs
      needs[[own]]$cover[inputs] <- pmax.int(needs[[own]]$cover[inputs], proposals["cover", k])
    }
  }
  needs
}

# The probes of a spline: along each input, and over the plane of two. A signal has none.
spline_probes <- function(term, n) {
  survey <- phi_survey(term$basis)
  periods <- term$traits$periods
  along <- seq_along(periods)
  lapply(c(as.list(along), if (length(along) == 2) list(along)), function(inputs) {
    cyclic <- !is.na(periods[inputs])
    extent <- ifelse(cyclic, periods[inputs], survey$bulk[inputs])
    spaced <- vapply(survey$spacing[inputs], covering_width, 0, n)
    probe <- new_probe(term, inputs, extent, min(extent / spaced, n), n)
    probe$period[cyclic] <- extent[cyclic]
    probe
  })
}

# What the residuals of one response propose along some probes of one predictor.
propose_knots <- function(probes, r, source, state) {
  posterior <- state$best[[r]]
  what <- list(posterior = posterior, probes = probes, r = r, scale = source$scale[[r]])
  # The dispersion is judged next.
  if (is_linked(source)) ask_seen(source, state, "expect")
  sums <- if (is_joint(source$noise)) {
    at_fit(source, bin_joint, `+`, c(what, list(noise = with_shape(source$noise, state$shape))))
  } else if (is_linked(source)) {
    at_fit(source, bin_scores, `+`, what)
  } else {
    source$pass(bin_fit, `+`, what)
  }
  fitted <- vapply(probes, function(probe) {
    term <- state$terms[[probe$term]]
    edf <- posterior$edf[[probe$term + 1]]
    cover <- (edf / probe$levels)^(1 / length(term$varying)) / 2
    c(edf, edf, cover, 1, source$n)
  }, double(5))
  found <- cpp_propose_widths(probes, sums, fitted)
  rownames(found) <- proposal_fields
  # With no noise, what is left is the spline's own error.
  found * (is_linked(source) || sums[[1]] > source$rounding[[r]] + exact_share * source$weight)
}

# The residuals of a posterior at some Gaussian rows, summed in the bins of some probes.
bin_fit <- function(rows, what) {
  posterior <- what$posterior
  delayedAssign("mean", evaluate_model(list(c(posterior, weight = 1)), rows)$mean)
  at <- posterior$at %||% list(score = (posterior$dual$residual %||% posterior$field$noise %||%
    weigh(response_column(rows, what$r) - mean, rows)) / what$scale)
  bin_scores(rows, at, what)
}

# The same under a joint family.
bin_joint <- function(rows, at, what) {
  found <- expand_rows(rows, what$noise, whole_predictors(rows, at))
  term <- what$posterior$terms[[what$probes[[1]]$term]]
  bin_scores(rows, own_scores(found, predictor_of(term)), what)
}

# The same for the scores and any weights `at` some rows.
bin_scores <- function(rows, at, what) {
  residuals <- if (is.null(at$weight)) at$score else at$score / at$weight
  columns <- column_set(list(residuals), list(n = rows$n, weights = at$weight))
  cpp_bin_residuals(list(), columns, 1, place_probes(what$probes, what$posterior$terms, rows))
}

# A state whose splines have the knots that they need, with the terms that have `changed`.
with_finer_knots <- function(state, needs, source) {
  terms <- state$terms
  changed <- finer <- integer()
  for (need in needs) {
    t <- need$term
    now <- terms[[t]]$traits$intervals
    # Until a curve has room to spare, its residuals overstate what it needs.
    most <- if (need$crowded) crowded_growth * now else Inf
    called <- pmin.int(knots_per_width * need$cover, most)
    # Doubling the functions means less than that along each of several inputs.
    doubled <- now * 2^(1 / length(now))
    wanted <- ifelse(need$crowded | called > now, pmax.int(doubled, called), now)
    basis <- if (any(wanted > now)) phi_refine(terms[[t]]$basis, wanted)
    if (!is.null(basis) && has_room(source, terms, t, phi_size(basis))) {
      terms[[t]]$basis <- basis
      finer <- c(finer, t)
    }
    if (t %in% finer || any(called > 0)) changed <- c(changed, t)
  }
  state$terms[finer] <- recentred_terms(terms[finer], source)
  state$changed <- changed
  state
}

# A spline with another basis, centred on the rows.
with_centred_basis <- function(term, basis, source) {
  term$basis <- basis
  recentred_terms(list(term), source)[[1]]
}

# Some splines, centred on the rows of a source in one pass.
recentred_terms <- function(terms, source) {
  lapply(center_terms(terms, source$pass), function(term) with_basis(term, term$basis))
}

# Would a model stay within its limits, if each curve of one term had so many functions?
has_room <- function(source, terms, t, size) {
  terms[[t]]$size <- size
  refusal <- tryCatch(check_model_size(source, terms), basisreg_error_limit = identity)
  !inherits(refusal, "error")
}

# Choose the lambdas again on new knots.
search_knots <- function(source, state, control, needs, rough = FALSE) {
  likelihood <- likelihood_control(control, state)
  state <- with_shapes_held(state, function(state) {
    # The score of a fine cycle has a minimum of its own, far from that of a smooth curve.
    for (need in needs) {
      if (any(need$cover > 0) && !need$crowded && state$open[[need$term]]) {
        state <- run_search(source, state, likelihood, "profile", term = need$term, thorough = TRUE)
      }
    }
    if (!any(state$open)) {
      state
    } else if (rough) {
      run_search(source, state, likelihood, "descend")
    } else {
      search_settings(source, state, control, "local")
    }
  })
  state <- with_space(state)
  state$best <- solve_state(source, state, control)
  state
}
