#' Curves, their derivatives and their differences
#'
#' Evaluates individual terms, with intervals. Use it to see what a curve looks like, where it
#' rises, and where the curves of two groups differ.
#'
#' # Values
#' Terms are centred as in [summary.basisreg()], and are on the scale of the link. A term with a
#' numeric `by` is given as the coefficient of that variable, unless `newdata` contains the
#' variable. If `newdata` lacks a factor `by`, the result covers all its levels. A [phi_signal()]
#' term is given as its weight function or surface.
#'
#' # Derivatives
#' Derivatives are exact, except that [phi_custom()] and parametric terms use finite differences.
#' They are per unit of the variable in the result: per day for dates, per second for date-times,
#' and per unit of `x` for `phi_smooth(log(x))`. A [phi_gp()] term has only a first derivative with
#' the `"matern32"` kernel, and none with `"exponential"`. If the process has several scales, the
#' roughest kernel sets this limit.
#'
#' # Differences
#' The difference between two levels includes the parametric effect of the factor, and its
#' parametric interactions with the term's inputs. Other curves by the same factor are set to their
#' averages. In any other interaction, the other variables are set to 0 or to their reference level.
#' For a [phi_signal()] term, the difference includes no parametric effect.
#'
#' # Simultaneous bands
#' A simultaneous band contains the whole curve, over the rows of the result, with probability
#' `level`. It is computed from a fixed set of draws, so it is reproducible and does not use R's
#' random numbers. It allows for a wider range of smoothing parameters and widths than `std.error`
#' does, so it is not exactly a constant multiple of the standard error.
#'
#' No band is reliable where the basis cannot follow the true curve, as at a jump, or for a
#' logarithmic curve near zero. In the second case, transform the input.
#'
#' @param fit (`basisreg`) A fit.
#' @param terms (character, numeric or `NULL`) The terms, named as in [predict.basisreg()]. The
#'   default is the curves, or all terms if there are no curves.
#' @param newdata (data frame, list or `NULL`) Values of the terms' inputs. `NULL` gives an even
#'   grid over the training range, or the training rows for a term with more than two numeric
#'   inputs.
#' @param deriv (whole number) The order of the derivative: 0, 1 or 2.
#' @param level (number) The coverage of the intervals.
#' @param simultaneous (flag) Whether to give a simultaneous band instead of pointwise intervals.
#' @param difference (vector or `NULL`) Two levels of the factor `by`. The result is the curve of
#'   the first minus the curve of the second.
#' @param ... Must be empty.
#' @param along (string or `NULL`) For a term with several inputs, the variable with respect to
#'   which it is differentiated.
#' @param reference (value, named list or `NULL`) A value of the input from which each curve is
#'   measured. For a term with several inputs, give a list that names the inputs to be set to
#'   reference values.
#' @param exponentiate (flag) Whether to exponentiate the estimates and limits, to get odds ratios
#'   or hazard ratios. `std.error` stays on the scale of the link.
#' @return A data frame with an [autoplot()][autoplot.basisreg_effects] method. Its columns are
#'   `term`, the inputs, `estimate`, `std.error`, `conf.low` and `conf.high`. The rows of one term
#'   have `NA` for the inputs of other terms. Several responses are stacked, with a column
#'   `response`.
#' @examples
#' fit <- basisreg(uptake ~ Type + phi_smooth(conc, by = Type), CO2)
#' term_effects(fit, newdata = data.frame(conc = c(200, 600)), deriv = 1)
#' autoplot(term_effects(fit, difference = c("Quebec", "Mississippi"), simultaneous = TRUE))
#'
#' manual <- basisreg(am ~ phi_smooth(wt), mtcars, family = binomial)
#' term_effects(manual, newdata = data.frame(wt = 2:4), reference = 3, exponentiate = TRUE)
#' @export
term_effects <- function(fit, terms = NULL, newdata = NULL, deriv = 0, level = 0.95,
                         simultaneous = FALSE, difference = NULL, ..., along = NULL,
                         reference = NULL, exponentiate = FALSE) {
  check_dots(...)
  local_progress("Finding effects")
  fit <- open_fit(fit)
  check_numbers(deriv, "deriv", "0, 1 or 2", function(x) length(x) == 1 && x %in% 0:2)
  if (!is.null(along) && !(rlang::is_string(along) && deriv > 0)) {
    fail("argument", "{.arg along} must be the name of one variable, and needs a {.arg deriv}.")
  }
  request <- list(
    deriv = deriv, level = check_level(level), simultaneous = check_flag(simultaneous),
    difference = check_difference(difference), along = along, reference = reference,
    exponentiate = check_flag(exponentiate)
  )
  if (!is.null(reference) && (deriv > 0 || !is.null(difference))) {
    fail("argument", "{.arg reference} cannot be combined with {.arg deriv} or {.arg difference}.")
  }
  if (!is.null(newdata)) newdata <- check_data(newdata, "newdata")
  places <- if (is.null(terms)) usual_terms(fit, request) else match_terms(fit, terms, "terms")
  if (length(places) == 0) fail("argument", "There is no term to evaluate.")
  effect_table(fit, unique(places), newdata, request)
}

# The result of term_effects() for the terms at some places. Where it holds the training rows of a
# term that can be drawn as maps, the term's view keeps the `fit` and its `place` to make those.
effect_table <- function(fit, places, newdata, request) {
  sites <- lapply(places, effect_sites, fit, newdata, request)
  check_reference(request$reference, sites)
  table <- stack_responses(list_responses(fit, function(fit, r) {
    mixture <- components(fit$model, r, TRUE)
    delayedAssign("tempered", components(fit$model, r, TRUE, whole = TRUE))
    stack_effects(sites, lapply(sites, estimate_effect, fit, r, mixture, tempered, request))
  }))
  views <- Map(function(own, k) {
    scattered <- is.null(newdata) && length(own$view$along) == 3 && !isTRUE(request$sliced)
    c(own$view, if (scattered) list(fit = fit, place = k))
  }, sites, places)
  names(views) <- vapply(sites, `[[`, "", "label")
  request$response <- names(responses(fit)) %||% predictor_label(fit)
  structure(table, class = c("basisreg_effects", "data.frame"), views = views, request = request)
}

# Check the two levels of a difference.
check_difference <- function(difference) {
  if (is.null(difference)) {
    return(NULL)
  }
  if (!is.atomic(difference) || length(unique(difference)) != 2 || length(difference) != 2) {
    fail("argument", "{.arg difference} must be two different levels, not {describe(difference)}.")
  }
  as.character(difference)
}

# The terms that `term_effects()` gives by default.
usual_terms <- function(fit, request) {
  labels <- formula_labels(fit)
  holds <- function(test) vapply(labels, function(label) test(phi_term(fit, label), label), NA)
  preferred <- list(
    holds(function(term, label) !is.null(term) && !takes_factors(term)),
    holds(function(term, label) all(request$difference %in% term$levels)),
    holds(function(term, label) {
      keys <- setdiff(term_keys(fit, label), c(term$by, term$multiplier))
      numeric <- !vapply(fit$frame$columns[keys], is_categorical, NA)
      names <- c(
        keys, raw_names(fit$blueprints$mean, keys),
        if (has_trait(term, "signal")) reading_names(term)
      )
      request$deriv == 0 || (any(numeric) && all(request$along %in% names))
    })
  )
  kept <- labels %in% usual_labels(fit)
  for (wanted in preferred) if (any(kept & wanted)) kept <- kept & wanted
  which(unname(kept))
}

# The estimates, standard errors and limits of one term.
estimate_effect <- function(sites, fit, r, mixture, tempered, request) {
  found <- list(mean = double(), se = double())
  if (!is.null(sites$rows)) {
    found <- sloped_curve(fit$model, r, mixture, function(x) effect_moments(sites, fit, x, request))
  }
  df <- curve_df(fit, r, found)
  half <- t_quantile(request$level, df) * found$se
  if (request$simultaneous && !is.null(sites$rows)) {
    whole <- effect_moments(sites, fit, tempered, request)
    chances <- vapply(split(seq_along(sites$curve), sites$curve), function(own) {
      inputs <- sites$table[match(own, sites$row), sites$view$along, drop = FALSE]
      picked <- spread_rows(cbind(data.matrix(inputs), own), band_rows)
      pointwise_level(whole$jointly(sort(own[picked]))$covariance, request$level)
    }, 0)
    multiple <- t_quantile(unname(chances[as.character(sites$curve)]), df)
    half <- multiple * pmax(whole$se, found$se)
  }
  shown <- function(x) if (request$exponentiate) exp(x[sites$row]) else x[sites$row]
  data.frame(
    estimate = shown(found$mean), std.error = found$se[sites$row],
    conf.low = shown(found$mean - half), conf.high = shown(found$mean + half)
  )
}

# A term's `mean` and `se` at its sites, and `jointly()`, which gives the `covariance` of some.
effect_moments <- function(sites, fit, mixture, request) {
  evaluate <- effect_evaluator(fit, mixture, sites$effect)
  count <- length(sites$curve)
  paired <- !is.null(request$difference %||% request$reference)
  jointly <- function(own) {
    at <- evaluate(slice_rows(sites$rows, c(own, if (paired) count + own)), TRUE, TRUE)
    if (paired) halves_difference(at) else at
  }
  c(if (paired) by_batches(count, jointly) else evaluate(sites$rows, TRUE), jointly = jointly)
}

# The `mean` and `covariance` of the first half of some values less the second.
halves_difference <- function(at) {
  first <- seq_len(length(at$mean) / 2)
  less <- function(x) x[first, , drop = FALSE] - x[-first, , drop = FALSE]
  list(mean = c(less(cbind(at$mean))), covariance = less(t(less(at$covariance))))
}

# Whole covariance matrices are formed for this many rows at a time, and for a simultaneous band at
# up to the second number, which follow any curve that a plot can show.
batch_rows <- 200
band_rows <- 600

# Means and standard errors, from the joint distribution of a few rows at a time.
by_batches <- function(count, jointly) {
  parts <- lapply(unname(split(seq_len(count), (seq_len(count) - 1) %/% batch_rows)), jointly)
  list(
    mean = unlist(lapply(parts, `[[`, "mean")),
    se = sqrt(pmax(unlist(lapply(parts, function(part) diag(part$covariance))), 0))
  )
}

# This many draws give a band's multiple to about 1%.
band_draws <- 4000

# The pointwise level at which a band holds all values of a normal vector at once.
pointwise_level <- function(covariance, level) {
  variance <- diag(covariance)
  varying <- which(variance > 1e-12 * max(variance))
  if (length(varying) < 2) {
    return(level)
  }
  size <- sqrt(variance[varying])
  root <- cpp_gram_factor(covariance[varying, varying] / outer(size, size), 1e-6)$factor
  draws <- abs(cpp_multiply(even_normals(band_draws, ncol(root)), root, transpose_b = TRUE))
  largest <- draws[cbind(seq_len(band_draws), max.col(draws, "first"))]
  max(2 * stats::pnorm(stats::quantile(largest, level, names = FALSE)) - 1, level)
}

# Standard normal points. Multiples of the roots of distinct primes are even in any dimension.
even_normals <- function(count, size) {
  stats::qnorm(outer(seq_len(count), sqrt(first_primes(size))) %% 1)
}

# The first primes.
first_primes <- function(count) {
  candidates <- seq(2, 12 + 2 * count * log(count))
  for (k in seq(2, sqrt(max(candidates)))) {
    candidates <- candidates[candidates %% k > 0 | candidates == k]
  }
  candidates[seq_len(count)]
}

# One table of several terms, with all their inputs.
stack_effects <- function(sites, estimates) {
  tables <- lapply(sites, `[[`, "table")
  counts <- vapply(tables, nrow, 0L)
  columns <- first_by_name(do.call(c, lapply(tables, as.list)))
  inputs <- Map(function(name, example) {
    do.call(c, lapply(tables, function(own) own[[name]] %||% example[rep(NA_integer_, nrow(own))]))
  }, names(columns), columns)
  labels <- rep(vapply(sites, `[[`, "", "label"), counts)
  as_table(c(list(term = labels), inputs, do.call(rbind, estimates)), sum(counts))
}
