# A family with a link. The engine chooses the settings and the family's shapes by Laplace's
# approximation. That takes the loss over a `dispersion`, which is judged here where no likelihood
# gives it: that of a quasi family, any `excess` over a family's own, and any `sharing` by ties.

# The settings are chosen again while the log of that dispersion moves by more than the first
# number, which moves lambdas by far less than their standard errors. Past the second the search
# looks everywhere. It is judged at most the last number of times, so a close call cannot cycle.
dispersion_rounds <- c(stale = 0.1, far = 0.7, most = 8)

# A rough process can pass for noise, and an excess beside it then falls only slowly. If that takes
# more than so many rounds, the family's own dispersion is tried too.
crawling_round <- 3

# The `model` of a source under a family, the family's `noise`, and the `working` source. Any
# `spread` is the prepared model of sigma.
fit_link <- function(source, terms, control, spread = NULL) {
  state <- search_link(source, terms, control)
  if (!is.null(source$noise[["prior"]]) && is_unrestricted(source, state)) {
    source$noise$prior <- source$memory$key <- state$problem <- NULL
    state <- choose_settings(source, state, control, "local")
  }
  if (is.null(spread)) {
    return(finish_link(source, state, control))
  }
  joint <- join_spread(source, state, spread, control)
  finish_link(joint$source, joint$state, control, joint$spread)
}

# The state of a search under a family, at the dispersion that its fit shows.
search_link <- function(source, terms, control) {
  check_model_size(source, terms)
  state <- c(new_search(source, terms, control$lambda), excess = 1, sharing = 1)
  state$dispersion <- 1
  searching <- any(state$open, vapply(terms, is_open, NA), with_trait(terms, "spline"))
  effort <- "global"
  state <- start_from_sample(source, state, control)
  if (searching) state <- first_dispersion(source, state, control)
  for (round in seq_len(dispersion_rounds[["most"]])) {
    state <- choose_settings(source, state, control, control[["effort"]] %||% effort)
    judged <- if (searching) judge_dispersion(source, state, control) else state
    change <- abs(log(judged$dispersion / state$dispersion))
    if (change < dispersion_rounds[["stale"]] || round == dispersion_rounds[["most"]]) break
    effort <- if (change > dispersion_rounds[["far"]]) "global" else "local"
    state <- judged
  }
  if (is_anchored(source, terms)) {
    # The last solve has moved the anchor to the mode of all rows, which is a better one.
    state <- choose_settings(replace(source, "held", TRUE), state, control, "local")
  }
  if (round > crawling_round) without_excess(source, state, control) else state
}

# The state of a model with a process at no excess, unless its fit then shows one, or its extended
# quasi-likelihood (Nelder and Pregibon, Biometrika 74, 1987) is clearly worse.
without_excess <- function(source, state, control) {
  process <- any(with_trait(state$terms, "process"))
  if (!all(process, state$excess > 1, state$sharing == 1, control$select == "reml")) {
    return(state)
  }
  before <- as.list(source$memory)
  own <- replace(state, c("excess", "dispersion"), list(1, state$dispersion / state$excess))
  own$lambda[own$open, ] <- own$lambda[own$open, ] / state$excess
  own <- choose_settings(source, own, control, control[["effort"]] %||% "local")
  clear <- stats::qchisq(1 - clear_dispersion[["chance"]], 1) / 2
  likely <- own$score < state$score + clear
  if (isTRUE(likely) && judge_dispersion(source, own, control)$excess == 1) {
    return(own)
  }
  list2env(before, source$memory)
  state
}

# The fit of rows in memory, with their `working` weights for the source.
fit_linked_rows <- function(rows, terms, control, spread = NULL) {
  if (!is.null(spread)) rows$factored <- TRUE
  if (is_cox(rows$noise)) terms <- settle_on_exposures(terms, rows, control)
  terms <- settle_on_sample(terms, rows, rows$n, control)
  fitted <- fit_link(memory_source(rows, terms, control), terms, control, spread)
  rows <- fitted$source$rows
  warn_tails(fitted$model, rows)
  c(fitted[c("model", "noise")], list(working = rows$weights %||% 1))
}

# May the dispersion that a search assumes be other than its likelihood's own?
may_temper <- function(source, state, control) {
  family <- link_family(source$noise)
  row_plan(source, state$terms, vapply(state$terms, has_open_shape, NA))
  !is_likely(source, family) || control$select == "gcv" || may_share_noise(source) ||
    (
      can_overdisperse(family, held_rows(source)$weights %||% 1) &&
        allows_excess(state$terms, control$lambda, source$n)
    )
}

# Does the engine's likelihood have a family's dispersion, or estimate it?
is_likely <- function(source, family) {
  length(source$shape) > 0 || identical(family[["dispersion"]], 1)
}

# Are a family's shapes to maximise the plain likelihood? With no prior they do, as in glm.nb(). A
# free dispersion allows for the mean's degrees of freedom, and so must a formula for it.
is_unrestricted <- function(source, state) {
  plain <- all(vapply(state$terms, `[[`, NA, "unpenalised")) && length(state$value) == 0
  is_linked(source) && plain &&
    (is.null(source$rows$spread) || !has_free_dispersion(link_family(source$noise)))
}

# A state with the dispersion of its first mode, and whether its tied rows share their noise.
first_dispersion <- function(source, state, control) {
  # A pilot has found both already.
  if (!is.null(source$pilot$found) || !may_temper(source, state, control)) {
    return(state)
  }
  state <- with_shapes_held(state, function(state) run_search(source, state, control, "value"))
  if (may_share_noise(source)) {
    working <- working_source(source, state, control)
    working[c("variance", "ties")] <- list(NULL, working$find_ties)
    held <- new_search(working, lapply(state$terms, hold_shape), control$lambda)
    state$shared <- run_search(working, held, likelihood_control(control, held), "descend")$shared
  }
  state$best <- solve_state(source, with_space(state), control)
  judged <- judge_dispersion(source, with_space(state), control)
  # A mild excess may be only what these first curves miss, and would hide their need of knots.
  mild <- judged$excess != 1 && abs(log(judged$excess)) < dispersion_rounds[["far"]]
  if (mild) with_space(state) else judged
}

# A state with the dispersion that its fit shows. What was chosen is a prior variance, which stays.
judge_dispersion <- function(source, state, control) {
  delayedAssign("seen", see_fit(source, state))
  family <- link_family(with_shape(source$noise, state$shape))
  doubtful <- can_overdisperse(family, held_rows(source)$weights %||% 1)
  if (doubtful && allows_excess(state$terms, control$lambda, source$n)) {
    excess <- find_excess(seen)
    state$excess <- if (excess > 1 && is_lack_of_fit(seen)) 1 else excess
  }
  if (state$shared && control$select == "reml") {
    working <- working_source(source, state, control)
    ties <- working$find_ties()
    share <- sum(ties$squares) * working$scale^2 / seen$sums[["squares"]]
    state$sharing <- between_ratio(share, ties$df, source$n - seen$edf)
  }
  own <- if (control$select == "gcv") {
    seen$sums[["deviance"]] / source$n / loss_dispersion(seen$source)
  } else {
    state$excess * if (is_likely(source, family)) 1 else likely_dispersion(seen)
  }
  dispersion <- own * state$sharing
  if (isTRUE(dispersion > 0 && dispersion < Inf)) {
    state$lambda[state$open, ] <- state$lambda[state$open, ] * dispersion / state$dispersion
    state$dispersion <- dispersion
  }
  state
}

# What a state's last fit shows: its `source`, `noise`, `family`, `terms`, `edf` and `term_edf`, and
# the `sums` of link_sums().
see_fit <- function(source, state) {
  source <- shaped_source(source, state$shape)
  noise <- with_shape(source$noise, state$shape)
  edf <- state$best[[1]]$edf
  sums <- ask_seen(source, state, "pass")
  list(
    source = source, noise = noise, family = link_family(noise), terms = state$terms,
    edf = sum(edf), term_edf = edf[-1], sums = sums
  )
}

# The sums that see_fit() needs.
ask_seen <- function(source, state, ask) {
  noise <- with_shape(source$noise, state$shape)
  what <- list(noise = noise, dispersion = loss_dispersion(shaped_source(source, state$shape)))
  at_fit(source, if (is_joint(noise)) joint_sums else link_sums, `+`, what, ask)
}

# Add up `task(rows, at, what)` over a source's rows, with `at` the engine's last values at them. A
# source in chunks may be asked only to `"expect"` that.
at_fit <- function(source, task, merge, what, ask = "pass") {
  if (!is.null(source$rows)) {
    return(if (ask == "pass") task(source$rows, source$memory$at, what))
  }
  source[[ask]](at_chunk, merge, list(task = task, what = what, request = last_request(source)))
}

at_chunk <- function(rows, job) job$task(rows, request_values(rows, job$request), job$what)

# The `observed` responses and the prior `weights` of some rows, with their means `mu`.
observed_at <- function(rows, at, family) {
  mu <- family$linkinv(if (is.null(rows$offset)) at$eta[, 1] else at$eta[, 1] + rows$offset)
  list(observed = rows$observed, weights = rows$weights %||% 1, mu = mu)
}

# The sums over some rows of: the `deviance`; the `squares` of the working residuals; the logs of
# the working weights; and where they tell of dispersion, the `pearson` statistic, its `skew`, and
# the prior weights of all `cases`.
link_sums <- function(rows, at, what) {
  family <- link_family(what$noise, if (ncol(at$eta) > 1) at$eta[, 2])
  seen <- observed_at(rows, at, family)
  doubtful <- can_overdisperse(family, seen$weights)
  pearson <- if (doubtful || is.null(family[["dispersion"]])) {
    sum(seen$weights * (seen$observed - seen$mu)^2 / family$variance(seen$mu))
  }
  c(
    deviance = deviance_at(seen, family), squares = sum(at$score^2 / at$weight) * what$dispersion,
    log_weight = cpp_log_sum(at$weight) + rows$n * log(what$dispersion), pearson = pearson %||% NA,
    skew = if (doubtful) pearson_skew(seen, family) else NA, cases = sum(rows$weights %||% rows$n)
  )
}

# The family's own dispersion, or else that of greatest marginal likelihood.
likely_dispersion <- function(seen) {
  if (length(seen$source$shape) > 0) {
    return(loss_dispersion(seen$source))
  }
  means <- seen$sums / max(seen$source$n - seen$edf, 1)
  seen$family[["dispersion"]] %||%
    seen$family$likely_dispersion(means[["deviance"]], means[["pearson"]])
}

# The fit at a state's settings, as fit_link() gives it.
finish_link <- function(source, state, control, spread = NULL) {
  # A curve keeps its smoothness under the family's own dispersion, and a group its variance.
  tempering <- state$excess * state$sharing
  integrated <- integrated_terms(state$terms, control)
  dispersion <- state$dispersion / tempering
  if (any(integrated)) {
    likely <- is_likely(source, link_family(source$noise))
    dispersion <- if (likely) 1 else likely_dispersion(see_fit(source, state))
    # The effects of a kernel matrix cannot be held apart from the others, so it becomes columns.
    state$terms <- lapply(state$terms, finite_term, source$rows)
  }
  state <- integrate_state(source, state, control, integrated, dispersion)
  if (!is.null(spread)) state <- split_spread(state, source, spread)
  solved <- state$best[[1]]
  working <- working_source(source, state, control)
  totals <- chunk_totals(source, working, state, control)
  seen <- see_fit(source, state)
  working$variance <- seen$family[["dispersion"]]
  working[c("log_weight", "excess")] <- list(seen$sums[["log_weight"]], tempering)
  state$best[[1]] <- working_posterior(solved, seen, working)
  model <- assemble_model(working, state, control)
  model$best[[1]] <- with_rss(model$best[[1]], seen$sums[["squares"]] / working$scale^2, working, 1)
  # Pearson's estimate is too small where groups are small.
  if (any(integrated) || !is.null(spread)) model$best[[1]]$sigma <- sqrt(likely_dispersion(seen))
  if (any(integrated) && !is.null(model$mixture)) model$mixture[[1]] <- follow_best(model, working)
  model[c("excess", "tied")] <- list(tempering, NULL)
  if (is_joint(source$noise)) {
    model$best[[1]]$included <- which(term_predictors(model$terms) == 0)
    model$spans <- NULL
    # Where a level has no extra zeros, their log odds have no bound, and that does no harm.
    judged <- if (is.null(source$noise[["zero"]])) term_predictors(model$terms)
    solved$ended$separated <- is_unbounded(solved, source, judged)
  }
  # Residuals that are all but 0 have no pattern to speak of.
  if (solved$ended$separated) model["patterns"] <- list(NULL)
  noise <- c(fitted_noise(solved$ended, seen, state, model), totals)
  list(model = model, noise = noise, source = working)
}

finite_term <- function(term, rows) {
  if (!term$infinite) {
    return(term)
  }
  hold_shape(with_basis(term, phi_truncate(term$basis, term_input(term, rows), rows$n)))
}

# A posterior whose sums of squares and score are those of its working problem.
working_posterior <- function(posterior, seen, working) {
  ended <- posterior$ended
  posterior$ended <- NULL
  squares <- seen$sums[["squares"]] / working$scale^2
  solved <- list(
    minimum = squares + ended$penalty / working$scale^2, log_det = ended$log_det,
    unpenalised = posterior$unpenalised
  )
  if (!is.null(ended$penalty)) {
    posterior$reml <- marginal_score(solved, working, 1) + likelihood_units(solved, working, 1)
  }
  with_rss(posterior, squares, working, 1)
}

# A mixture of working problems' solutions, moved as integration moved the best one.
follow_best <- function(model, working) {
  joint <- solve_model(working, model$terms, model$lambda)[[1]]
  shift <- model$best[[1]]$coefficients - joint$coefficients
  lapply(model$mixture[[1]], function(part) {
    replace(part, "coefficients", list(part$coefficients + shift))
  })
}

# A family as a fit holds it, with any warnings of how its search `ended`.
fitted_noise <- function(ended, seen, state, model) {
  noise <- seen$noise
  noise[c("native", "level", "unit", "usual_weight")] <- NULL
  noise$dispersion <- model$best[[1]]$sigma^2
  noise$deviance <- max(seen$sums[["deviance"]], if (!is_joint(noise)) 0)
  noise$model <- state$spread
  noise$unit <- if (!is.null(noise$model)) spread_unit(noise, seen$source$shape)
  noise[c("bounded", "converged")] <- ended[c("bounded", "converged")]
  noise$separated <- ended$separated && !ended$bounded
  excess <- if (state$excess != 1) state$excess else find_excess(seen)
  if (excess != 1 && !noise$separated) {
    noise$excess <- excess
    noise$misfit <- state$excess == 1 && excess > 1 && is_lack_of_fit(seen)
  }
  warn_link(noise)
  noise
}

# Refuse a link that leaves no valid means.
refuse_link <- function(noise) {
  fail(
    "family", "The {noise$link} link gives means that the {noise$family} family cannot have.",
    i = "Use a link that keeps them in range, such as the log or the logit, and an intercept."
  )
}

# Warn of a fit whose likelihood has no maximum inside the family's range.
warn_link <- function(noise) {
  if (noise$separated) {
    caution(
      "separation", "Some rows are fitted exactly: their means run to the edge of the range.",
      x = "This is separation. Some coefficients have no finite estimate, and no valid interval.",
      i = "Merge levels whose responses are all alike, or penalise them with {.fn phi_random}."
    )
  }
  if (isFALSE(noise$misfit)) caution("dispersion", excess_message(noise))
  if (noise$bounded) {
    caution(
      "boundary", "The best fit lies at the edge of the means that the {noise$link} link allows.",
      x = "Its standard errors are not valid.", i = "Use a link that has no such edge."
    )
  } else if (!noise$converged && !noise$separated) {
    caution(
      "convergence", "Newton's method did not converge.",
      i = "Try a simpler formula, or another link."
    )
  }
}
