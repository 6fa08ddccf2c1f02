#' The scores and settings of a fit
#'
#' `criteria()` gives the effective degrees of freedom of a fit, and three scores for which lower is
#' better. `hyperparameters()` lists its smoothing parameters, widths, variances and other settings.
#'
#' @param fit (`basisreg`) A fit.
#' @param ... Must be empty.
#' @return `criteria()` returns a named vector, or a matrix with a column for each of several
#'   responses:
#' * `edf`: the effective degrees of freedom, which are the trace of the hat matrix.
#' * `loo`: the weighted mean squared leave-one-out residual, with the basis and lambda held fixed.
#'   Rows of leverage 1 are left out. It is `NA` for a fit in chunks.
#' * `gcv`: the generalised cross-validation score, `n * RSS / (n - edf)^2`.
#' * `reml`: the negative log marginal likelihood, at the best sigma and with a flat prior on the
#'   unpenalised coefficients. It can only compare fits with the same unpenalised terms.
#'
#' With a `family`, deviances replace squared residuals, and `reml` is Laplace's approximation.
#'
#' `hyperparameters()` returns a data frame with a row for each setting. Its columns are `term`,
#' `parameter`, `input`, `value`, and `chosen`, which says whether the value was chosen from the
#' data. The column `input` also holds the name of a kernel, or the response to which a lambda
#' belongs. Random effects have an `sd` for each effect and a `cor` for each pair, which is `NA` if
#' an `sd` is 0.
#' @examples
#' fit <- basisreg(y ~ phi_gauss(x), lecture_data)
#' criteria(fit)
#' hyperparameters(fit)
#' @export
criteria <- function(fit, ...) {
  check_dots(...)
  local_progress("Scoring")
  bind_responses(open_fit(fit), response_criteria)
}

# Those of one response. Under a link the deviance stands for the squares.
response_criteria <- function(fit, r) {
  best <- fit$model$best[[r]]
  if (has_link(fit)) best[c("rss", "reml")] <- list(fit$noise$deviance, laplace_score(fit))
  loo <- if (!is.null(fit$chunks)) {
    NA
  } else if (has_link(fit)) {
    left_out_deviance(fit, training_rows(fit))
  } else {
    mean_square(leave_one_out(fit, training_rows(fit), r))
  }
  posterior_criteria(best, fit$model$n, loo)
}

# The weighted mean of the squared leave-one-out residuals that exist.
mean_square <- function(errors) {
  known <- !is.na(errors$loo) & errors$weights > 0
  if (any(known)) stats::weighted.mean(errors$loo[known]^2, errors$weights[known]) else NA_real_
}

# The criteria of a posterior.
posterior_criteria <- function(posterior, n, loo) {
  edf <- sum(posterior$edf)
  c(
    edf = edf, loo = loo, gcv = if (n > edf) posterior$rss / (n - edf)^2 * n else NA,
    reml = posterior$reml
  )
}

#' @rdname criteria
#' @export
hyperparameters <- function(fit, ...) {
  check_dots(...)
  fit <- open_fit(fit)
  parts <- lapply(names(fit$blueprints)[-1], function(part) {
    model <- part_model(fit, part)
    own <- model_settings(model, rep(NA, length(model$terms)), NULL)
    replace(own, "term", list(sprintf("%s: %s", part, own$term)))
  })
  noise_rows <- function(values, chosen, input = NA_character_) {
    owner <- if (has_link(fit)) "family" else "noise"
    if (length(values) > 0) setting_rows(owner, names(values), values, chosen, input)
  }
  fits <- noise_fits(fit)
  own <- model_settings(fit$model, fit$control$lambda, names(responses(fit)))
  own$term <- shown_labels(fit, own$term)
  stack_settings(c(
    list(own), parts,
    Map(noise_rows, lapply(fits, noise_shape), TRUE, names(fits) %||% NA_character_),
    list(noise_rows(unlist(fit$noise[["held"]]), FALSE))
  ))
}

# Rows of the table of settings.
setting_rows <- function(term, parameter, value, chosen, input = NA_character_) {
  columns <- list(
    term = term, parameter = parameter, input = input, value = as.double(value), chosen = chosen
  )
  list2DF(lapply(columns, rep_len, max(lengths(columns))))
}

# Tables of settings one above the other, in far less time than rbind() takes.
stack_settings <- function(tables) {
  none <- lapply(setting_rows("", "", 0, NA), `[`, 0)
  list2DF(do.call(Map, c(list(c, none), lapply(unname(Filter(length, tables)), unclass))))
}

# The settings of all terms of a model.
model_settings <- function(model, lambda, responses) {
  idle <- with_trait(model$terms, "empty") | vapply(model$terms, is_plain_part, NA)
  tables <- lapply(model$terms[!idle], function(term) {
    if (has_trait(term, "random")) {
      return(random_settings(term, model, is.na(lambda[[term$id]]), responses))
    }
    shape <- lapply(union(term$tunes, term$traits[["listed"]]), function(name) {
      value <- term$basis[[name]]
      input <- if (is.numeric(value)) NA_character_ else as.character(value)
      if (any(name == paste0(scale_prefixes, term$width_name))) {
        input <- term$input_names[term$varying]
      }
      if (has_trait(term, "spline") && name == "period") {
        cyclic <- !is.na(term$traits$periods)
        value <- term$traits$periods[cyclic]
        input <- term$input_names[term$varying][cyclic]
      }
      setting_rows(
        term$label, name, if (is.numeric(value)) value else NA, name %in% term$chosen, input
      )
    })
    c(shape, list(lambda_settings(term, model$lambda[term$id, ], lambda[[term$id]], responses)))
  })
  stack_settings(unlist(tables, recursive = FALSE))
}

# The rows of a term's lambdas: for each penalty, each response, and each level that has its own.
lambda_settings <- function(term, lambda, given, responses) {
  ratios <- c(1, rep_len(term$ratios %||% 1, max(0, NCOL(term$penalty) - 1)))
  names <- c("lambda", paste0("lambda", seq_along(ratios))[-1])
  inputs <- responses %||% NA_character_
  if (!is.null(term[["structure"]])) {
    lambda <- lambda %o% term$structure$diagonal
    inputs <- paste0(sprintf("%s: ", responses), rep(term$levels, each = nrow(lambda)))
  }
  names <- rep(names, each = length(lambda))
  setting_rows(term$label, names, c(lambda) %o% ratios, is.na(given), inputs)
}
