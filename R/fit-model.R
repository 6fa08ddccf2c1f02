# Check the settings of a fit that are not in its formula. Returns `lambda`, one per term, `NA`
# where it is open; `select`, the criterion of the search; `average`; `folds`; the most Newton
# `steps` of a search and `rounds` of a noise model, each several times what is usual; and `path`,
# which tests set to compare the paths. A caller may mark a fit as `interim`, if it gives no
# intervals.
fit_control <- function(terms, lambda = NULL, select = "reml", folds = 10) {
  if (!is.null(lambda)) {
    open <- if (is.numeric(lambda) || is.logical(lambda)) is.na(lambda) & !is.nan(lambda) else FALSE
    if (!all(open) || length(lambda) == 0) {
      check_numbers(lambda[!open], "lambda", "finite and not negative, or NA", function(x) x >= 0)
    }
    if (length(terms) == 0) refuse_idle_lambda(lambda[!open])
    if (!length(lambda) %in% c(1, length(terms))) {
      fail(
        "argument",
        "{.arg lambda} has {length(lambda)} values for {length(terms)} {.code phi_*()} term{?s}.",
        i = "Give one for all terms, or one per term. {.fn score_grid} compares several."
      )
    }
    labels <- vapply(terms, `[[`, "", "label")
    if (length(labels) > 0 && setequal(names(lambda), labels)) lambda <- lambda[labels]
  }
  list(
    lambda = rep_len(as.double(lambda %||% NA), length(terms)),
    select = if (select == "bayes") "reml" else select,
    average = select == "bayes", folds = folds, steps = 100, rounds = 200,
    path = getOption("basisreg.path")
  )
}

# Refuse a penalty that has no term to fall on.
refuse_idle_lambda <- function(lambda) {
  if (any(lambda > 0)) {
    fail(
      "argument", "{.arg lambda} penalises {.code phi_*()} terms, and the formula has none.",
      i = "For ridge regression, put the inputs in {.fn phi_linear}."
    )
  }
}

# Settle the criterion, now that the terms have learned.
settle_control <- function(control, terms) {
  if (control$average) check_averaging(terms)
  # With no penalty there is no prior, and marginal likelihoods of different bases do not compare.
  for (term in terms) {
    if (control$select == "reml" && term$unpenalised && is_open(term)) control$select <- "loo"
  }
  control
}

# The model of a Gaussian source. It may `start` from an earlier one, and search with less `effort`:
# as in tune_model(), or "none".
fit_model <- function(source, terms, control, start = NULL, effort = "global") {
  check_model_size(source, terms)
  state <- new_search(source, terms, control$lambda, start$lambda)
  if (!is.null(start)) state[search_findings] <- start[search_findings]
  state <- choose_settings(source, state, control, effort)
  state$shared <- state$shared || (effort == "none" && isTRUE(start$shared))
  state$curvature <- find_curvature(source, state, control)
  assemble_model(shaped_source(source, state$shape), state, control)
}

search_findings <- c("converged", "held_back", "traces", "patterns")

# A state with all its settings and knots chosen, and the `best` posterior of each response.
choose_settings <- function(source, state, control, effort) {
  if (effort != "none") state <- tune_model(source, state, control, effort)
  check_model_size(source, state$terms)
  state$best <- solve_state(source, state, control)
  if (any(with_trait(state$terms, "spline"))) {
    if (effort == "global") {
      state <- follow_shapes(source, adapt_splines(source, state, control), control)
    }
    if (effort %in% c("global", "local")) state <- tune_levels(source, state, control)
    state <- cap_edf(source, state, control, effort != "none")
  }
  if (effort %in% c("global", "local") && any(with_trait(state$terms, "selection"))) {
    state <- tune_selection(source, state, control)
  }
  tamed <- effort %in% c("global", "local") && !is_joint(source$noise)
  if (tamed) state <- tame_holes(source, state, control)
  state
}

# The model of a state, on a Gaussian source. It has what the search found; the `best` posterior of
# each response, and any `mixture`; `path`, `n`, `log_weight` and any `rho`; whether ties `shared`
# noise, and then what is `tied`, from within_ties(); which terms had an `open_lambda` or an
# `open_width`; any `means`; with a surface, the `spans` of the responses; `total`, the spread of
# each response about the null model; and its `uncertainty`, as in fit-uncertainty.R.
assemble_model <- function(source, state, control) {
  fields <- c("terms", "lambda", search_findings, "best", "shared")
  model <- stats::setNames(state[fields], fields)
  model$tied <- if (model$shared) within_ties(source)
  model$open_lambda <- is.na(control$lambda)
  model$open_width <- vapply(model$terms, function(term) any(term$chosen == term$width_name), NA)
  model$total <- null_spread(source, model$terms)
  surfaces <- any(vapply(state$terms, is_local_surface, NA))
  model$spans <- if (surfaces) lapply(seq_along(model$best), response_span, source = source)
  model$means <- problem_means(source, model$terms)
  model$mixture <- if (control$average) average_models(source, model, control)
  model$best <- Map(
    final_posterior, model$best, seq_along(model$best), list(source), list(model$total)
  )
  model$uncertainty <- lapply(seq_along(model$best), function(r) {
    if (!is.null(state$curvature)) response_uncertainty(model$best[[r]], r, state)
  })
  model[c("path", "n", "log_weight")] <- source[c("path", "n", "log_weight")]
  model$rho <- source$rows$serial$rho
  model
}

# A posterior with its shapes, and with all the digits of its residual sum of squares.
final_posterior <- function(posterior, r, source, total) {
  posterior$at <- NULL
  posterior <- linearise_posterior(widen_selection(posterior, source), r, source)
  posterior <- constrain_posterior(posterior, source, r)
  # Sums of squares lose a residual that is tiny beside the response, so the rows give it.
  tiny <- source$path != "dense" && sqrt(posterior$rss) < 1e-3 * total[[r]]
  if (!tiny || is.null(source$rows)) {
    return(posterior)
  }
  fitted <- evaluate_model(list(c(posterior, list(weight = 1))), source$rows)$mean
  residual <- weigh(response_column(source$rows, r) - fitted, source$rows) / source$scale[[r]]
  with_rss(posterior, sum(residual^2), source, r)
}

# The root of each response's sum of squares about its mean, or about zero with no intercept.
null_spread <- function(source, terms) {
  skips <- skips_columns(source, terms)
  problem <- if (skips) plain_problem(source, terms) else source$reduce(terms)
  y <- problem$y
  shape <- dim(y)
  if (source$intercept) {
    ones <- problem$x[, 1]
    y <- y - ones * rep(.colSums(ones * y, shape[[1]], shape[[2]]) / sum(ones^2), each = shape[[1]])
  }
  sqrt(.colSums(y^2, shape[[1]], shape[[2]])) * source$scale
}

# Stand-ins `x` and `y` for the plain columns and the responses of a model that the engine factors.
plain_problem <- function(source, terms) {
  plan <- row_plan(source, terms)
  serial <- !is.null(source$rows$serial)
  r <- (if (serial) survey_rows(source$rows, plan) else design_survey(source, plan))$r
  list(x = r, y = r[, ncol(r) - length(source$scale) + seq_along(source$scale), drop = FALSE])
}

# For each term, each level's part in the means of one curve's columns. Centring needs them, and a
# problem whose rows have no weights holds them already. A term for which it does not, or that is
# centred by its making, gets `NULL`.
problem_means <- function(source, terms) {
  if (!all(source$intercept, source$weight == source$n, source$log_weight == 0)) {
    return(NULL)
  }
  wanted <- vapply(terms, function(term) {
    all(!is_sparse(term), is.null(term$multiplier), !is_plain_part(term))
  }, NA)
  if (skips_columns(source, terms)) {
    return(if (any(wanted) && is.null(source$rows)) swept_means(source, terms, wanted))
  }
  problem <- source$reduce(terms)
  Map(function(term, z, wanted) {
    if (wanted && ncol(z) > 0) matrix(cpp_multiply(z, problem$x[, 1], TRUE), term$size) / source$n
  }, terms, problem$z, wanted)
}

# The same from a pass over chunks, for the terms that are `wanted`.
swept_means <- function(source, terms, wanted) {
  sums <- source$pass(term_sums, add_lists, terms[wanted])
  replace(vector("list", length(terms)), wanted, lapply(sums, `/`, source$n))
}

term_sums <- function(rows, terms) {
  lapply(terms, function(term) rows$n * column_means(term, rows, FALSE))
}

# Fit molded rows in memory.
fit_rows <- function(rows, terms, control, start = NULL, effort = "global") {
  terms <- start$terms %||% settle_on_sample(terms, rows, rows$n, control)
  fit_model(memory_source(rows, terms, control), terms, control, start, effort)
}

# A limit of size is worth a warning if a width e times narrower promised this much log likelihood
# per row, which is a fall of 5% in the noise.
held_back_gain <- 0.05

# Warn of what went wrong in a final model.
warn_model <- function(model, blueprint) {
  best <- model$best[[1]]
  if (any(best$aliased)) {
    names <- coefficient_names(blueprint, best$terms)[best$aliased]
    caution(
      "collinear",
      "{.var {names}} {?is/are} collinear with earlier columns, and {?has/have} no estimate.",
      i = "Predictions are right where new data have the same relation between the columns."
    )
  }
  warn_search(model, blueprint)
}

# Warn of a search that fell short.
warn_search <- function(model, blueprint) {
  if (!model$converged) {
    caution(
      "convergence", "The search for widths and lambdas did not converge.",
      i = paste(
        "Give some of them, or simplify the model.",
        "{.code autoplot(fit, \"tuning\")} shows the scores."
      )
    )
  }
  for (pattern in model$patterns) {
    term <- model$terms[[pattern$term]]
    name <- term$input_names[term$varying][[pattern$input]]
    unit <- time_unit(blueprint$prototypes[[name]])
    period <- paste(c(signif(pattern$period, 3), unit), collapse = " ")
    caution(
      "pattern",
      "{.code {term$label}} leaves a clear cycle along {.var {name}}, of period {period}.",
      i = if (!is.null(term$width_name)) {
        paste(
          "One width cannot fit both a steep trend and fine detail:",
          "add {.var {name}} as a plain term."
        )
      },
      i = "For a cycle too fine for the basis, add {.fn phi_fourier}."
    )
  }
  exact <- sqrt(model$best[[1]]$rss) < 1e-4 * model$total[[1]]
  for (term in model$terms[model$held_back > held_back_gain * model$n & !exact]) {
    caution(
      "limit",
      "The search for the width of {.code {term$label}} was still improving at a limit of size.",
      i = "If the noise varies, a narrow basis takes it for signal: describe it with {.arg sigma}.",
      i = "Otherwise give a smaller {.arg width}, transform the input, or use {.fn phi_gp}."
    )
  }
}

# Warn of a curve that swings wildly between rows, which GCV cannot see.
warn_erratic <- function(model, rows) {
  for (r in if (model$path == "dense") seq_along(model$best)) {
    errors <- training_errors(model$best[[r]], rows, r)
    left_out <- weigh(errors$residual / pmax(errors$complement, 1e-10), rows) / model$total[[r]]
    if (model$total[[r]] > 0 && sum(left_out^2) > 20) {
      caution(
        "erratic", "The fit that GCV chose predicts left-out rows far worse than their mean does.",
        i = "Use {.code select = \"reml\"} or {.code \"loo\"}."
      )
    }
  }
}

# The names of all coefficients.
coefficient_names <- function(blueprint, terms) {
  first <- first_prefix(blueprint)
  names <- lapply(terms, function(term) {
    names <- basis_names(term)
    prefix <- term[["prefix"]] %||% first
    names <- ifelse(startsWith(names, prefix), names, paste0(prefix, names))
    if (is.null(term$by) || length(names) == 0 || is_sited(term)) {
      return(names)
    }
    paste0(paste0(names, ":", term$by), rep(term$levels, each = length(names)))
  })
  names <- as.character(c(sprintf("%s%s", first, blueprint$plain_names), unlist(names)))
  if (anyDuplicated(names)) make.unique(names) else names
}
