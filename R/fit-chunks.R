#' Fit data that do not fit in memory
#'
#' Each chunk is reduced to a small summary, and the summaries add up to give the fit that
#' [basisreg()] would give on all rows. Chunks are reduced under the \pkg{future} plan in force, so
#' the same call runs in one process, on local workers or on a cluster.
#'
#' Every chunk is read for its ranges and levels, and again for the sums. A search for widths reads
#' them once more to look for fine structure, and again each time that it finds some or outgrows the
#' sums. A factor inside [phi_linear()] adds a reading. [phi_smooth()] takes five or more: for
#' ranges, quantiles, centring, sums and residuals. `read` must give the same rows each time.
#' Chunks may be sorted, empty or lack levels. One that fails stops the fit, with an error that
#' names it. Widths of three or more inputs with given `centers`, or of a term with a numeric `by`,
#' are chosen on the rows that the fit keeps.
#'
#' Under a `family` the search is that of a fit in memory, and each of its steps reads the chunks
#' once or twice. That makes 20 to 40 readings in all.
#'
#' Workers get what `read` uses from the workspace, as future finds it, and load the packages that
#' give methods in this process.
#'
#' What needs all rows at once is refused: the criteria `"loo"` and `"kfold"`, noise models,
#' serial noise, a family's several responses, Cox regression,
#' [phi_gp()], [phi_net()], orthogonal polynomials, centres picked from the data, and
#' whatever depends on other rows, such as `scale(x)`, `weights = w / sum(w)` or a `subset` of row
#' numbers.
#'
#' @inheritParams basisreg
#' @param chunks (list or vector) One element per chunk: data frames, file names, queries, numbers.
#' @param read (function) `read(chunks[[i]])` returns a data frame, or `NULL` for an empty chunk.
#' @param weights,subset (expression) Evaluated in each chunk.
#' @param select (string) `"reml"`, `"gcv"` or `"bayes"`.
#' @param correlation (`NULL` or `FALSE`) By default there is a warning if the first rows show that
#'   a curve is following serial noise. `FALSE` declares the noise independent.
#' @return A `basisreg` fit. It keeps up to 4,096 rows, for plots and for centring the plain
#'   terms of `predict(type = "terms")`, and has no results per training row. It has [test_terms()],
#'   but not `anova()` or `drop1()`. Under a `family` its `confint()` is Wald's, and its `logLik()`
#'   is `NA` if the dispersion is free.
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
  fit <- with_progress({
    job <- chunk_job(formula, parts, chunks, read, extras, na.action, family)
    control <- c(fit_control(own_terms(job$blueprint), lambda, select), noise = "gaussian")
    if (is_joint(family)) check_joint(job$blueprint, control)
    control$integrate <- check_flag(integrate)
    control$seek_serial <- is.null(correlation) & is.null(family)
    fit_chunks(job, chunks, control)
  })
  with_call(fit, match.call(), "basisreg_chunks")
}

# Of data too large to keep whole, a fit keeps about this many rows: as many as a plot can show.
kept_rows <- 2000

# Fit a model to chunks.
fit_chunks <- function(job, chunks, control) {
  job$keep <- ceiling(kept_rows / length(chunks))
  surveyed <- survey_chunks(job, chunks)
  job <- surveyed$job
  seen <- surveyed$seen
  blueprint <- job$blueprint
  seen$sample <- own_frame(seen$whole %||% seen$sample)
  rows <- mold(blueprint, seen$sample, response = TRUE)
  sweep <- sweep_chunks(job, chunks, rows, seen$response$totals[[1]])
  control$lambda <- term_lambdas(blueprint, control$lambda)
  terms <- learn_terms(blueprint, rows, control$lambda, seen$terms, check_chunk_term, sweep)
  control <- settle_control(control, terms)
  if (control$select == "loo") control$select <- "gcv"
  if (is.null(blueprint$family)) {
    source <- chunk_source(job, chunks, new_source(seen$response, rows), rows)
    model <- fit_model(source, settle_on_sample(terms, rows, source$n, control), control)
    fitted <- list(model = model, source = source)
  } else {
    job$noise <- start_family(seen$outcome, blueprint, seen$sample)
    rows <- linked_rows(rows, job$noise)
    source <- chunk_source(job, chunks, new_source(seen$response, rows), rows)
    fitted <- fit_link(source, settle_on_sample(terms, rows, source$n, control), control)
    fitted$noise <- with_likelihoods(fitted$noise, source)
  }
  source <- fitted$source
  model <- fitted$model
  # The rows will not be there when a plot or a test asks.
  model[c("traces", "traced")] <- list(trace_model(source, model, control), TRUE)
  tested <- which(!vapply(model$terms, is_plainly_tested, NA))
  model$tests <- lapply(seq_along(model$best), function(r) test_curves(fitted, r, source, tested))
  warn_tails(model, source$sample)
  fitted[c("model", "chunks")] <- list(model, list(count = length(chunks), dropped = seen$dropped))
  fitted$source <- NULL
  fit <- new_fit(fitted, list(mean = blueprint), seen$sample, control)
  warn_serial_chunks(replace(fit, "frame", list(seen$whole %||% seen$head)))
  fit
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
  survey <- function() reduce_chunks(chunks, job, survey_chunk, merge_chunk_surveys, "surveying")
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
  blueprint <- learn_rounding(blueprint, mold(blueprint, seen$whole %||% seen$sample))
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
