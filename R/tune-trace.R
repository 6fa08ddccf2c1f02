# The criterion along each setting, for the tuning plot.

# The multiples of a chosen setting and of a chosen lambda at which the criterion is shown.
trace_settings <- 2^seq(-1.5, 2, by = 0.25)
trace_lambdas <- exp(seq(-8, 8, by = 0.5))

# More settings of one term than this would not fit on a page.
traced_settings <- 6

#' The traces of all terms of a model, with those of discrete settings that the search kept
#'
#' Along a continuous setting the term's lambda is chosen afresh, and all else is held.
#' @param source (list) A source of the model's rows.
#' @param model (list) From `fit_model()`.
#' @param control (list) From `fit_control()`.
#' @noRd
trace_model <- function(source, model, control) {
  state <- new_search(model$terms, control$lambda, ncol(model$lambda), model$lambda)
  state$anchor <- double()
  if (control$select != "reml" && source$n > validation_size[["rows"]]) control$select <- "gcv"
  # The plot shows the criterion itself, without the charge for narrowness.
  scored <- function(trial, ...) {
    if (!is.null(source$sample) && problem_form(source, trial$terms, control$select) == "cells") {
      if (!source$serves(trial$terms, search_counts(trial))) {
        return(NA_real_)
      }
    }
    run_search(source, trial, control, ..., charged = FALSE)$score
  }
  lapply(model$terms, function(term) {
    t <- term$id
    places <- which(state$space$term == t & state$space$log)
    shape <- lapply(utils::head(places, traced_settings), function(j) {
      value <- state$value[[j]] + log(trace_settings)
      value <- value[value >= state$space$lower[[j]] & value <= state$space$upper[[j]]]
      score <- vapply(value, function(at) {
        scored(replace(state, "value", list(replace(state$value, j, at))), "profile", term = t)
      }, 0)
      name <- state$space$name[[j]]
      input <- sum(state$space$name[places[places <= j]] == name)
      list(parameter = name, input = input, value = exp(value), score = score)
    })
    lambda <- if (state$open[[t]]) model$lambda[t, 1] * trace_lambdas
    score <- vapply(lambda, function(at) {
      state$lambda[t, 1] <- at
      scored(state, "value")
    }, 0)
    list(
      shape = c(shape, model$traces[[t]]$shape),
      lambda = if (state$open[[t]]) list(list(parameter = "lambda", value = lambda, score = score))
    )
  })
}
