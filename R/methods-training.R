# What the methods share: a fit's training rows and its noise.

# A method's own copy of a fit, which keeps what is asked of it many times.
with_memo <- function(fit) replace(fit, "memo", list(fit[["memo"]] %||% new.env()))

# The same of a fit that must have kept its training rows.
with_training <- function(fit, what) {
  if (!is.null(fit$chunks)) {
    fail(
      "chunks", "{what} needs the training rows, which a fit from chunks does not keep.",
      i = "Call {.fn predict} on each chunk."
    )
  }
  with_memo(fit)
}

# The molded training rows of a fit, those of weight zero among them.
training_rows <- function(fit, what = "This") {
  recalled(with_training(fit, what), "rows", response_rows(fit, fit$frame))
}

# The same with no response. Those of a fit from chunks are a sample.
molded_rows <- function(fit) recalled(fit, "molded", mold(fit$blueprints$mean, fit$frame))

# The places in a fit's frame of the rows of positive weight.
used_rows <- function(fit) which(rep_len(fit$frame$weights %||% 1, fit$frame$n) > 0)

# A function of each response's `fit`, training `rows` and `r`, as by pad_training().
per_training_row <- function(fit, what, fun) {
  bind_responses(with_training(open_fit(fit), what), function(fit, r) {
    pad_training(fit, fun(fit, training_rows(fit), r))
  })
}

# A value per training row, named, and padded as `na.action` asks.
pad_training <- function(fit, values) {
  labels <- as.character(fit$frame$row_names)
  if (is.matrix(values)) rownames(values) <- labels else names(values) <- labels
  stats::naresid(fit$frame$na_action, values)
}

# The residuals of the training rows.
raw_residuals <- function(fit, rows, r) {
  # Those of a plain fit may have been found with its leverages.
  plain <- !is_reweighted(fit) && is.null(fit$model$mixture)
  known <- if (plain) fit$model$best[[r]]$memo$errors$residual
  if (length(known) == rows$n) {
    return(known)
  }
  response_column(rows, r) - evaluate_model(components(fit$model, r), rows)$mean
}

# The leverage and the leave-one-out residual of each training row. It gives `hat`; `loo`, which is
# `NA` where the leverage is 1; and the `weights` of the solve.
leave_one_out <- function(fit, rows, r) {
  weights <- working_weights(fit) %||% rep(1, rows$n)
  used <- which(weights > 0)
  best <- fit$model$best[[r]]
  errors <- recalled(best, "errors", training_errors(best, solved_rows(fit, rows), r))
  loo <- if (length(used) < rows$n) raw_residuals(fit, rows, r) else double(rows$n)
  loo[used] <- left_out(errors) - (fit$shift %||% 0)
  list(hat = replace(double(rows$n), used, 1 - errors$complement), loo = loo, weights = weights)
}

# The rows as a fit's last solve had them: those of positive weight, with any serial correlation.
solved_rows <- function(fit, rows) {
  if (is_joint(fit$noise)) {
    return(weighted_rows(frozen_rows(rows, fit$noise, rows$at$predictors)))
  }
  rows["weights"] <- list(working_weights(fit))
  rows <- weighted_rows(rows)
  if (!is.null(fit$shift)) rows$y <- rows$y + fit$shift
  rows$serial <- serial_links(fit$frame, fit$model$rho)
  rows
}

# A leverage this close to 1 is 1 but for rounding, and its row cannot be left out.
full_leverage <- 1e-10

# Leave-one-out residuals, `NA` where there are none.
left_out <- function(errors) {
  ifelse(errors$complement < full_leverage, NA, errors$residual / errors$complement)
}

# The weights of the last solve, one per training row.
working_weights <- function(fit) {
  prior <- fit$frame$weights
  if (is_joint(fit$noise)) {
    at <- training_rows(fit)$at
    at$weights * at$working
  } else if (is.null(fit$noise)) {
    prior
  } else if (is.null(prior)) {
    rep_len(fit$working, fit$frame$n)
  } else {
    replace(prior, prior > 0, fit$working)
  }
}

# A fit's noise, with its `sigma` for a weight of 1 and any `skew` at the rows of a frame.
noise_at <- function(fit, frame, r) {
  noise <- as.list(fit$noise)
  noise$sigma <- rep(noise$sigma %||% fit$model$best[[r]]$sigma, frame$n)
  for (part in if (frame$n > 0) intersect(names(fit$blueprints), rownames(noise_parts))) {
    rows <- mold(fit$blueprints[[part]], frame)
    values <- evaluate_model(components(part_model(fit, part), 1), rows)$mean + (rows$offset %||% 0)
    family <- if (!has_link(fit)) noise_family(noise$family)
    values <- within_limits(values, family, noise_parts[[part, "value"]])
    noise[[part]] <- if (part == "sigma") noise$unit * exp(values) else values
  }
  nudge <- fit[["nudge"]]
  noise$sigma <- noise$sigma * exp(nudge$sigma %||% 0)
  if (!is.null(nudge$skew)) noise$skew <- noise$skew + nudge$skew
  noise
}

# That sigma alone.
noise_scale <- function(fit, frame, r) {
  fit$blueprints$skew <- NULL
  noise_at(fit, frame, r)$sigma
}

# What a response's standard errors are in units of.
residual_scale <- function(fit, r = 1) {
  sigma <- if (has_link(fit)) sqrt(fit$noise$dispersion) else fit$noise[["sigma"]]
  sigma %||% fit$model$best[[r]]$sigma
}

# Were a fit's rows weighted or whitened by a model of their noise?
is_reweighted <- function(fit) !is.null(fit$noise) || !is.null(fit$model$rho)

# What a fit's family of noise multiplies standard errors by.
noise_inflation <- function(fit) {
  if (has_link(fit)) 1 else noise_family(fit$noise$family)$inflation(fit$noise)
}

# The named parameters of the noise, besides its scale.
noise_shape <- function(fit) {
  if (has_link(fit)) {
    return(fit$noise$shape)
  }
  c(noise_family(fit$noise$family)$shape(fit$noise), rho = fit$model$rho)
}

# A source of the rows that a fit's last solve had, with their weights.
fitted_source <- function(fit, folds = FALSE) {
  rows <- solved_rows(fit, training_rows(fit, "autoplot()"))
  rows["folds"] <- list(if (folds) renew_folds(rows, fit$control))
  t <- fit$model$best[[1]]$field$term
  if (!is.null(t)) rows$field <- settled_field(fit$model$terms[[t]], fit$model$lambda[[t]], rows)
  solved_source(fit, rows)
}

# The same with no folds, made once; or `NULL` for a fit from chunks.
tested_source <- function(fit) if (is.null(fit$chunks)) recalled(fit, "source", fitted_source(fit))

# A source of such rows, with any variance that the fit's family knows.
solved_source <- function(fit, rows, terms = fit$model$terms) {
  if (has_sites(terms)) rows <- sited_rows(rows)
  source <- memory_source(rows, terms, fit$control)
  source$variance <- searched_variance(fit)
  source
}

# Each score of a kernel matrix costs the cube of its rows, so traces use at most this many.
traced_kernel_rows <- 800

# The traces of the search for one of a fit's formulas: those kept, or else computed now. It gives a
# list by term. Its attribute `rows` counts any sample that stood for the rows.
fit_traces <- function(fit, part, ids) {
  model <- part_model(fit, part)
  if (isTRUE(model$traced)) {
    return(model$traces)
  }
  if (part == "mean") {
    source <- fitted_source(fit, fit$control$select == "kfold")
    dual <- Filter(function(term) is_dual(term, source), model$terms)
    sampled <- length(dual) > 0 && source$n > traced_kernel_rows
    if (sampled) source <- sample_source(source$rows, dual[[1]], traced_kernel_rows, fit$control)
    return(structure(trace_model(source, model, fit$control, ids), rows = if (sampled) source$n))
  }
  rows <- weighted_rows(mold(fit$blueprints[[part]], fit$frame))
  rows[names(model$working)] <- model$working
  control <- fit_control(model$terms)
  trace_model(memory_source(rows, model$terms, control), model, control, ids)
}
