#' Fit data that do not fit in memory
#'
#' `basisreg_chunks()` fits the model of [basisreg()] to data that are read one chunk at a time.
#' Each chunk is reduced to a small summary, and the summaries are added up. Chunks are read under
#' the current \pkg{future} plan, so the same call runs in one process, on local workers or on a
#' cluster. Workers receive the objects of the workspace that `read` uses.
#'
#' Chunks can be sorted, empty or lack some levels, but `read` must return the same rows each time.
#' If a chunk fails, or has text in a column that is numeric or logical in another, the fit stops
#' with an error that names the chunks.
#'
#' # How often the chunks are read
#' The first reading finds the ranges and levels, and holds an even sample of up to 262,144 rows, or
#' of 32 MB if that is less. Data that are no larger need no further reading, and get exactly the
#' fit of [basisreg()].
#'
#' For larger data, a pilot fit to the sample places the knots of [phi_smooth()]. The second reading
#' sums all rows, and the third looks for detail in the residuals. With a `family`, Newton's method
#' needs further readings, which makes six to eight in all. Smoothing parameters are then chosen on
#' the weighted least squares problem at the mode (Gu, 1992). The knots differ from those of a fit
#' in memory, which typically changes a curve by a tenth of its standard error or less.
#'
#' More readings are needed if the residuals show detail that the basis cannot hold. They are also
#' needed for a `shape`, `additive = TRUE`, [phi_signal()], several grouping factors, a factor in
#' [phi_linear()], `select = "bayes"`, and a mixture of [phi_smooth()] and terms with a width. With
#' a `family`, random effects, extra zeros, widths, `select = "gcv"` and means that are nearly at
#' the edge of their range add readings. The widths of a term with a numeric `by`, or with given
#' `centers` in three or more inputs, are chosen on the sample.
#'
#' # What cannot be fitted in chunks
#' These need all rows at once, and are refused: the criteria `"loo"` and `"kfold"`, noise models,
#' serial noise, several responses with a `family`, Cox regression, [phi_gp()], [phi_net()],
#' orthogonal polynomials, and centres that are picked from the data. So is anything that depends on
#' other rows, such as `scale(x)`, `weights = w / sum(w)` or a `subset` of row numbers.
#'
#' # Methods
#' The fit keeps 2,000 rows for plots, or all if there are at most 4,096. It has no results for each
#' training row, such as residuals. With a `family`, `confint()` gives Wald intervals, and
#' `logLik()` is `NA` if the dispersion is estimated.
#'
#' `anova()` and `drop1()` work from the fit's covariance, and read nothing. Their sums of squares
#' are exact, and their deviances are those of the last weighted least squares problem. Both are
#' `NA` for a fit with collinear columns, a `shape`, [phi_areas()] or more than 5,000 coefficients,
#' for which [test_terms()] gives the tests. `drop1()` gives no AIC where that needs a refit, as in
#' a mixed model. Two fits can be compared if the terms of one are among those of the other.
#'
#' @inheritParams basisreg
#' @param chunks (list or vector) One element per chunk: data frames, file names, queries, numbers.
#' @param read (function) `read(chunks[[i]])` returns a data frame, or `NULL` for an empty chunk.
#' @param weights,subset (expression) Evaluated in each chunk.
#' @param select (string) `"reml"`, `"gcv"` or `"bayes"`.
#' @param correlation (`NULL` or `FALSE`) By default there is a warning if the first rows show that
#'   a curve is following serial noise. `FALSE` declares the noise independent.
#' @return A `basisreg` fit.
#' @references Gu, C. (1992). Cross-validating non-Gaussian data. *Journal of Computational and
#'   Graphical Statistics* 1, 169-179.
#' @examples
#' chunks <- split(faithful, rep(1:4, length.out = nrow(faithful)))
#' basisreg_chunks(waiting ~ phi_gauss(eruptions), chunks)
#' @export
basisreg_chunks <- function(formula, chunks, read = identity, ..., weights = NULL, subset = NULL,
                            na.action = getOption("na.action"), # nolint: object_name_linter.
                            lambda = NULL, select = c("reml", "gcv", "bayes"),
                            family = gaussian, correlation = NULL, integrate = TRUE,
                            zero = NULL, hurdle = FALSE) {
  in_memory <- intersect(...names(), c("noise", "sigma", "skew", "folds"))
  if (!is.null(correlation) && !isFALSE(correlation)) in_memory <- c(in_memory, "correlation")
  if (length(in_memory) > 0) refuse_chunks(paste0("`", in_memory[[1]], "`"))
  check_dots(...)
  if (isTRUE(select %in% c("loo", "kfold"))) {
    refuse_chunks(paste0("`select = \"", select, "\"`"), "Use \"reml\" or \"gcv\".")
  }
  select <- check_choice(select, c("reml", "gcv", "bayes"))
  if (any(is.data.frame(chunks), length(chunks) == 0, !is.function(read))) {
    fail(
      "argument",
      "{.arg chunks} must have one element per chunk, and {.arg read} must be a function.",
      i = "Put a single data frame in {.code list()}."
    )
  }
  family <- zero_family(if (!missing(family)) read_family(family, parent.frame()), zero, hurdle)
  parts <- if (!is.null(zero)) list(zero = as_formula(zero, parent.frame()))
  extras <- list(weights = rlang::enquo(weights), subset = rlang::enquo(subset))
  extras <- lapply(extras, resolve_argument)
  formula <- if (!missing(formula)) as_formula(formula, parent.frame())
  local_progress("Fitting")
  opened <- open_chunks(chunks, read, unlist(lapply(c(formula, parts, extras), all.vars)))
  job <- chunk_job(formula, parts, chunks, opened, extras, na.action, family)
  control <- c(fit_control(own_terms(job$blueprint), lambda, select), noise = "gaussian")
  if (is_joint(family)) check_joint(job$blueprint, control)
  control$integrate <- check_flag(integrate)
  control$seek_serial <- is.null(correlation) & is.null(family)
  fit <- fit_chunks(job, chunks, control)
  with_call(fit, match.call(), "basisreg_chunks")
}

# A fit keeps the rows of data up to the first size, and of more the second: what a plot can show.
kept_rows <- c(whole = 4096, some = 2000)

# Fit a model to chunks.
fit_chunks <- function(job, chunks, control) {
  job$keep <- ceiling(kept_rows[["some"]] / length(chunks))
  surveyed <- survey_chunks(job, chunks)
  job <- surveyed$job
  seen <- surveyed$seen
  blueprint <- job$blueprint
  rows <- mold(blueprint, seen$sample, response = TRUE)
  control$lambda <- term_lambdas(blueprint, control$lambda)
  terms <- learn_terms(blueprint, rows, control$lambda, seen$terms, check_chunk_term)
  control <- settle_control(control, terms)
  if (control$select == "loo") control$select <- "gcv"
  if (!is.null(blueprint$family)) {
    job$noise <- start_family(seen$outcome, blueprint, seen$sample)
    rows <- linked_rows(rows, job$noise)
  }
  source <- new_source(seen$response, rows)
  reader <- chunk_reader(job, chunks, source$n)
  source <- chunk_source(source, rows, reader, models_ties(blueprint$terms, rows))
  terms <- settle_on_sample(terms, rows, source$n, control)
  if (is_streamed(source)) {
    source$pilot <- fit_pilot(source, terms, control)
    terms <- source$pilot$terms
  }
  fitted <- if (is_linked(source)) {
    fit_link(source, terms, control)
  } else {
    list(model = fit_model(source, terms, control), source = source)
  }
  source <- fitted$source
  model <- fitted$model
  # The rows will not be there when a plot or a test asks.
  model[c("traces", "traced")] <- list(trace_model(source, model, control), TRUE)
  tested <- which(!vapply(model$terms, is_plainly_tested, NA))
  model$tests <- lapply(seq_along(model$best), function(r) test_curves(fitted, r, source, tested))
  warn_tails(model, source$sample)
  fitted$model <- model
  fitted$chunks <- list(
    count = length(chunks), dropped = seen$dropped, response = c(seen$response, seen$outcome$sums)
  )
  fitted$source <- NULL
  fit <- new_fit(fitted, list(mean = blueprint), kept_frame(seen$sample), control)
  warn_serial_chunks(if (fit$frame$n == model$n) fit else replace(fit, "frame", list(seen$head)))
  fit
}

# The rows of a sample that a fit keeps.
kept_frame <- function(frame) {
  if (frame$n > kept_rows[["whole"]]) {
    frame <- frame_rows(frame, scatter_rows(frame$n, kept_rows[["some"]]))
  }
  own_frame(frame)
}

# Warn of serial noise that a fit in memory would have taken. The fit's frame has the first rows.
warn_serial_chunks <- function(fit) {
  series <- if (fit$control$seek_serial) noisy_series(fit, responses(fit), takes_serial)
  if (!is.null(series)) {
    caution(
      "serial", "A curve is following noise that is correlated along {.code {series$label}}.",
      x = "Its band is too narrow, and serial noise cannot be fitted in chunks.",
      i = "Fit in memory with {.fn basisreg}, or give {.code correlation = FALSE}."
    )
  }
}

# What was `seen` in all chunks, and the `job` with a blueprint that has learned their levels.
survey_chunks <- function(job, chunks) {
  survey <- function() {
    seen <- reduce_chunks(chunks, job, survey_chunk, merge_chunk_surveys, "surveying")
    replace(seen, "sample", list(seen$sample$frame))
  }
  seen <- survey()
  check_some_rows(seen$response$totals[1] %||% 0)
  if (seen$sample$n > 1) check_chunk_rows(seen, job)
  levels <- lapply(seen$levels, function(key) key$order[key$order %in% key$present])
  name <- job$blueprint$response
  guessed <- job$blueprint$family
  job$blueprint <- with_family(job$blueprint, guessed, seen$sample, levels[[name]])
  job$blueprint <- without_idle_zero(job$blueprint, seen$outcome$sums[["totals1"]])
  job$levels <- levels[intersect(names(levels), predictor_keys(job$blueprint))]
  checked_levels(job$blueprint, seen$sample, job$levels)
  blueprint <- learn_columns(job$blueprint, seen$sample, job$levels)
  blueprint <- learn_rounding(blueprint, mold(blueprint, seen$sample))
  for (term in blueprint$terms) job$blueprint$terms[[term$id]]$rounded <- term$rounded
  # Indicators can be surveyed only once all levels are known, and rounded inputs once they are one.
  recoded <- any(lengths(lapply(blueprint$terms, function(term) c(term$factors, term$rounded))) > 0)
  if (recoded || !identical(guessed, blueprint$family)) seen <- survey()
  list(seen = seen, job = replace(job, "blueprint", list(with_predictors(blueprint, seen$sample))))
}

# Refuse a term that learns from more than a survey holds.
check_chunk_term <- function(term) {
  able <- term$traits[["chunks"]]
  if (is.list(able)) refuse_chunks(able$what, able$remedy)
  if (!isTRUE(able)) refuse_chunks(term$label, "Use phi_smooth(), or fit in memory.")
}
