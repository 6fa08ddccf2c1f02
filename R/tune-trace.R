# The criterion along each setting, for the tuning plot.

# The multiples of a chosen setting and of a chosen lambda at which the criterion is shown.
trace_settings <- 2^seq(-1.5, 2, by = 0.25)
trace_lambdas <- exp(seq(-8, 8, by = 0.5))

# More settings of one term than this would not fit on a page.
traced_settings <- 6

# All traces together get about this many floating point operations, or a second. A score costs the
# second number for each term, besides its algebra, and choosing lambda afresh costs the third
# number of scores. No trace has fewer points than the last.
trace_budget <- c(total = 1e10, term = 2e6, profile = 5, least = 5)

# The operations in one score of a model.
score_cost <- function(source, model) {
  size <- if (has_dual(source, model$terms)) source$n else sum(vapply(model$terms, compact_size, 0))
  size^3 + trace_budget[["term"]] * length(model$terms)^2
}

# The traces of all terms of a model, with those of discrete settings that the search kept. Along a
# continuous setting the term's lambda is chosen afresh, and all else is held. A large model gets
# fewer points, and then holds lambda too.
trace_model <- function(source, model, control, ids = seq_along(model$terms)) {
  state <- new_search(source, model$terms, control$lambda, model$lambda)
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
  count <- sum(1 + pmin(tabulate(state$space$term, length(model$terms)), traced_settings)[ids])
  points <- trace_budget[["total"]] / score_cost(source, model) / count
  profiled <- points >= trace_budget[["least"]] * trace_budget[["profile"]]
  some <- function(multiples, cost = 1) {
    steps <- seq_along(multiples) - match(1, multiples)
    multiples[steps %% ceiling(length(steps) / max(points / cost, trace_budget[["least"]])) == 0]
  }
  task <- if (profiled) "profile" else "value"
  lapply(model$terms, function(term) {
    t <- term$id
    if (!t %in% ids) {
      return(NULL)
    }
    places <- which(state$space$term == t & state$space$log)
    shape <- lapply(utils::head(places, traced_settings), function(j) {
      value <- state$value[[j]] + log(some(trace_settings, trace_budget[["profile"]]^profiled))
      value <- value[value >= state$space$lower[[j]] & value <= state$space$upper[[j]]]
      score <- vapply(value, function(at) {
        scored(replace(state, "value", list(replace(state$value, j, at))), task, term = t)
      }, 0)
      name <- state$space$name[[j]]
      input <- sum(state$space$name[places[places <= j]] == name)
      list(parameter = name, input = input, value = exp(value), score = score, held = !profiled)
    })
    lambda <- if (state$open[[t]]) model$lambda[t, 1] * some(trace_lambdas)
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
