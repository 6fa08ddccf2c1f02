# Several responses under one family. They share the terms, which their first guesses at the
# predictor choose together. Then each has its own lambdas, shapes and dispersion. The fit's `noise`
# holds only the family, and `each` holds what the fit of one response alone would have besides.

# The fields of a model that have an entry for each response.
response_fields <- c("best", "mixture", "spans", "total", "uncertainty")

fit_responses <- function(blueprints, frame, control) {
  if (length(blueprints) > 1) refuse_responses()
  prepared <- with_series(prepare_fit(blueprints$mean, frame, control), frame)
  frame$series <- NULL
  blueprint <- prepared$blueprint
  each <- lapply(seq_len(ncol(prepared$rows$observed)), function(r) {
    rows <- replace(prepared$rows, "observed", list(prepared$rows$observed[, r]))
    own <- response_frame(frame, blueprint$response, r)
    linked_rows(rows, start_family(survey_outcome(rows, blueprint), blueprint, own))
  })
  shared <- shared_model(prepared, do.call(cbind, lapply(each, `[[`, "y")))
  control <- c(prepared$control, effort = "lambda")
  fits <- lapply(each, fit_linked_rows, lapply(shared$terms, hold_shape), control)
  model <- fits[[1]]$model
  gather <- function(name) lapply(fits, function(fitted) fitted$model[[name]])
  for (name in response_fields) model[[name]] <- do.call(c, gather(name))
  model$lambda <- do.call(cbind, gather("lambda"))
  model[c("converged", "traces")] <- list(all(unlist(gather("converged"))), shared$traces)
  each <- lapply(fits, function(fitted) {
    c(fitted[c("noise", "working")], list(model = fitted$model[c("log_weight", "excess")]))
  })
  noise <- c(blueprint$family, binary = all(vapply(each, function(one) one$noise$binary, NA)))
  fitted <- list(model = model, noise = noise, each = each)
  new_fit(fitted, list(mean = blueprint), frame, prepared$control)
}

# The Gaussian model of some `guesses`. A given lambda is not on their scale, unless it is 0.
shared_model <- function(prepared, guesses) {
  # This refuses a field that was asked for.
  prepared$rows$y <- guesses
  with_fields(prepared, NULL)
  control <- replace(prepared$control, c("average", "interim"), list(FALSE, TRUE))
  control$lambda[control$lambda > 0] <- NA
  fit_rows(prepared$rows, prepared$terms, control)
}

refuse_responses <- function(what = "{.arg noise} and {.arg sigma} need") {
  fail("argument", paste(what, "a single response."), i = "Fit each response by itself.")
}

response_frame <- function(frame, key, r) {
  frame$columns[[key]] <- frame$columns[[key]][, r]
  frame
}

# The fit of one of a family's responses, as if it were the only one.
one_response <- function(fit, r) {
  own <- fit[["each"]][[r]]
  if (is.null(own)) {
    return(fit)
  }
  fit$frame <- response_frame(fit$frame, fit$blueprints$mean$response, r)
  fit$blueprints$mean$family$several <- NULL
  for (name in response_fields) fit$model[[name]] <- fit$model[[name]][r]
  fit$model$lambda <- fit$model$lambda[, r, drop = FALSE]
  fit$model[names(own$model)] <- own$model
  fit[c("noise", "working", "each")] <- list(own$noise, own$working, NULL)
  fit
}
