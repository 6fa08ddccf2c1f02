#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' A fit as tidy tables
#'
#' The columns are those that broom gives for [lm()], or under a `family` for [glm()], with
#' effective degrees of freedom in place of counts. Standard errors come from the posterior. A
#' penalised coefficient has no p value: test its term with [test_terms()]. The F test of `glance()`
#' counts degrees of freedom as [logLik()] does, and is approximate for a penalised fit.
#'
#' @param x (`basisreg`) A fit.
#' @param conf.int (flag) Add the limits of [confint()]?
#' @param conf.level (number) The coverage of intervals.
#' @param exponentiate (flag) Report the exponentials of estimates and limits?
#' @param centered (flag) Give the plain effects with the curves centred, as [summary()] does?
#'   `FALSE` gives the coefficients of [coef()].
#' @param effects (character or `NULL`) As in broom.mixed, `"fixed"` gives the plain effects,
#'   `"ran_pars"` the standard deviations and correlations of [phi_random()] terms, and `"ran_vals"`
#'   their effects in each level. `NULL` gives all coefficients.
#' @param data (data frame or `NULL`) The training data, with or without the rows that were dropped
#'   for missing values. Those get `NA`. By default, [model.frame()] of the fit.
#' @param newdata (data frame or `NULL`) Rows to predict, instead of `data`.
#' @param se_fit (flag) Add `.se.fit`?
#' @param interval (string) Add `.lower` and `.upper`, for the curve or for a new observation.
#' @param type.predict (string) Under a `family`, the scale of `.fitted` and its intervals.
#' @param type.residuals (string) The type of `.resid`, as for [residuals()][basisreg-methods]. By
#'   default it is the response less its mean, or under a `family` on the training rows the deviance
#'   residual.
#' @param ... Must be empty, except that `parametric = TRUE` asks `tidy()` for the plain effects.
#' @return A tibble, or a data frame if the tibble package is not installed. Several responses are
#'   stacked, and named in a column `response`, or `.response` for `augment()`.
#'
#' * `tidy()` has a row per coefficient. An exact or sparse [phi_gp()] term has none. With random
#'   effects or `correlation`, `df` holds Satterthwaite's degrees of freedom.
#' * `glance()` has one row.
#' * `augment()` adds `.fitted` to the data, and `.resid` if they hold the response. Training rows
#'   also get `.hat`, `.sigma`, `.cooksd` and `.std.resid`, by the formulas for `lm`. `.sigma` is
#'   `NA` under a noise model. Where `data` or `newdata` is an sf object, so is the result, ready
#'   for [ggplot2::geom_sf()]. A fit keeps the geometry of its training rows, for use by default.
#' @examples
#' fit <- basisreg(dist ~ phi_gauss(speed), cars)
#' tidy(fit, conf.int = TRUE)
#' glance(fit)
#' augment(fit, newdata = data.frame(speed = c(10, 20)), interval = "prediction")
#' @name basisreg-tidiers
NULL

# nolint start: object_name_linter.

#' @rdname basisreg-tidiers
#' @method tidy basisreg
#' @export
tidy.basisreg <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...,
                          centered = TRUE, effects = NULL) {
  check_dots(..., .allow = "parametric")
  local_progress("Summarising")
  # mice asks in this way for what it can pool, and would mix the rows of several responses.
  if (isTRUE(list(...)[["parametric"]])) {
    x <- open_single(x, "Pooling")
    effects <- effects %||% "fixed"
  }
  wanted <- list(
    scale = if (check_flag(exponentiate)) exp else identity, centered = check_flag(centered),
    level = if (check_flag(conf.int)) check_level(conf.level)
  )
  as_tidy(list_responses(open_fit(x), function(x, r) {
    if (is.null(effects)) tidy_coefficients(x, r, wanted) else tidy_effects(x, r, wanted, effects)
  }))
}

#' @rdname basisreg-tidiers
#' @method augment basisreg
#' @export
augment.basisreg <- function(x, data = NULL, newdata = NULL, se_fit = FALSE,
                             interval = c("none", "confidence", "prediction"), conf.level = 0.95,
                             ..., type.predict = c("response", "link"),
                             type.residuals = c("deviance", "pearson", "response", "quantile")) {
  check_dots(...)
  local_progress("Augmenting")
  type <- check_choice(type.predict, c("response", "link"))
  kind <- if (!missing(type.residuals)) {
    check_choice(type.residuals, residual_types, "type.residuals")
  }
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  fit <- open_fit(x)
  data <- newdata %||% data
  geometry <- if (is.null(data)) fit$frame[["geometry"]] else data_geometry(data)
  table <- augment_base(data %||% stats::model.frame(x), names(geometry))
  fit$frame$na_action <- if (is.null(newdata)) padding(fit, nrow(table))
  se <- check_flag(se_fit) | interval != "none"
  predicted <- stats::predict(fit, newdata, se, interval, conf.level, type)
  if (predicts_classes(fit, type)) {
    table <- augment_classes(table, fit, newdata, predicted, kind)
    return(with_geometry(as_tidy(table), geometry))
  }
  raw <- (type == "response" | !has_link(fit)) & !is_cox(fit$noise)
  observed <- if (raw) observed_response(fit, newdata)
  diagnostics <- row_diagnostics(fit, kind, newdata)
  several <- length(responses(fit)) > 1
  tables <- lapply(responses(fit), function(r) {
    own <- if (!se) list(fit = as.matrix(predicted)[, r]) else if (several) predicted[[r]]
    own <- own %||% predicted
    band <- unname(as.matrix(own$fit))
    table[c(".fitted", ".lower", ".upper")[seq_len(ncol(band))]] <- as.data.frame(band)
    if (se_fit) table$.se.fit <- unname(own$se.fit)
    if (!is.null(observed)) table$.resid <- observed[, r] - table$.fitted
    table[names(diagnostics)] <- lapply(diagnostics, function(values) unname(values[, r]))
    table
  })
  with_geometry(as_tidy(if (several) tables else tables[[1]], ".response"), geometry)
}

# nolint end

# The table of the coefficients that are `kept`, on the `scale` and at any `level` that is wanted.
tidy_coefficients <- function(fit, r, wanted, kept = NULL) {
  values <- coefficient_table(fit, r, wanted$centered)
  if (!is.null(kept)) values <- values[kept, , drop = FALSE]
  table <- data.frame(as.character(rownames(values)), unname(values))
  names(table) <- c("term", "estimate", "std.error", "statistic", "p.value", "df")
  table$estimate <- wanted$scale(table$estimate)
  table <- table[c(1:4, if (has_own_df(fit)) 6, 5)]
  if (!is.null(wanted$level)) {
    limits <- coefficient_limits(fit, values, wanted$level)
    table[c("conf.low", "conf.high")] <- as.data.frame(wanted$scale(limits))
  }
  table$inclusion <- coefficient_inclusion(fit$model$best[[r]])[kept %||% TRUE]
  table
}

# The probability that each coefficient under a sparse prior is not 0, or `NULL` if there are none.
coefficient_inclusion <- function(posterior) {
  terms <- posterior$terms[with_trait(posterior$terms, "selection")]
  inclusion <- if (length(terms) > 0) rep(NA_real_, length(posterior$owner))
  for (term in terms) inclusion[posterior$owner == term$id] <- term$basis$inclusion
  inclusion
}

residual_types <- c("deviance", "pearson", "response", "quantile")

# The table of augment() with the likeliest class, and a column for each class of each prediction.
augment_classes <- function(table, fit, newdata, predicted, kind) {
  table$.fitted <- unname(stats::predict(fit, newdata, type = "class"))
  parts <- if (is.list(predicted)) predicted else list(fit = predicted)
  columns <- c(fit = ".fitted", se.fit = ".se.fit", lwr = ".lower", upr = ".upper")
  for (name in intersect(names(columns), names(parts))) {
    own <- parts[[name]]
    table[paste0(columns[[name]], "_", colnames(own))] <- as.data.frame(unname(own))
  }
  if (!identical(kind, "response")) table$.resid <- c(row_diagnostics(fit, kind, newdata)$.resid)
  table
}

#' @rdname basisreg-tidiers
#' @method glance basisreg
#' @export
glance.basisreg <- function(x, ...) {
  check_dots(...)
  local_progress("Summarising")
  as_tidy(list_responses(open_fit(x), function(x, r) {
    if (has_link(x)) {
      return(glance_deviance(x))
    }
    one <- x
    one$model$best <- x$model$best[r]
    explained <- explained_variance(x, r)
    df <- explained$fstatistic[["numdf"]] %||% NA_real_
    left <- residual_df(x, r)
    size <- max(df + sum(chosen_df(x$model, r)), 1)
    ratio <- (explained$fstatistic[["value"]] %||% NA_real_) * df / size
    likelihood <- stats::logLik(one)
    data.frame(
      r.squared = explained$r.squared, adj.r.squared = explained$adj.r.squared,
      sigma = stats::sigma(one), statistic = ratio, p.value = f_chance(ratio, size, left), df = df,
      logLik = c(likelihood), AIC = stats::AIC(likelihood), BIC = stats::BIC(likelihood),
      deviance = response_deviance(x, r), df.residual = left, nobs = stats::nobs(x)
    )
  }))
}

# The row of `glance()` for a fit with a link.
glance_deviance <- function(fit) {
  explained <- explained_deviance(fit)
  likelihood <- stats::logLik(fit)
  data.frame(
    explained[c("null.deviance", "df.null")],
    logLik = c(likelihood), AIC = stats::AIC(likelihood), BIC = stats::BIC(likelihood),
    explained[c("deviance", "df.residual")], nobs = stats::nobs(fit)
  )
}

# As `stack_responses()`, but a tibble where that package is installed.
as_tidy <- function(...) {
  table <- stack_responses(...)
  if (requireNamespace("tibble", quietly = TRUE)) tibble::as_tibble(table) else table
}

# The table that `augment()` adds to, with any row names as a column, and some columns `set_aside`.
augment_base <- function(data, set_aside) {
  data <- as_columns(data, "data")
  if (!is.data.frame(data)) {
    fail("data", "{.fn augment} adds columns to a data frame, not to {describe(data)}.")
  }
  names <- row.names(data)
  labels <- if (!identical(names, as.character(seq_along(names)))) list(.rownames = names)
  # A tibble cannot hold a sparse matrix.
  set_aside <- c(set_aside, names(Filter(is_sparse_matrix, as.list(data))))
  as_table(c(labels, as.list(data)[!names(data) %in% set_aside]), nrow(data))
}

# A table as an sf object, if there is a geometry. Each response repeats that.
with_geometry <- function(table, geometry) {
  if (is.null(geometry) || !requireNamespace("sf", quietly = TRUE)) {
    return(table)
  }
  table[[names(geometry)]] <- geometry[[1]][rep_len(seq_along(geometry[[1]]), nrow(table))]
  sf::st_as_sf(table, sf_column_name = names(geometry))
}

# The `na_action` that gives results for the training rows a certain length.
padding <- function(fit, n) {
  dropped <- fit$frame$na_action
  if (!n %in% (fit$frame$n + c(0, length(dropped)))) {
    fail(
      "data", "{.arg data} has {big(n)} rows, and the fit used {big(fit$frame$n)}.",
      i = "Give the rows that were fitted, or give other rows as {.arg newdata}."
    )
  }
  if (n > fit$frame$n) structure(dropped, class = "exclude")
}

# The response as a matrix, or `NULL` if it cannot be computed from the new data.
observed_response <- function(fit, newdata) {
  blueprint <- fit$blueprints$mean
  key <- blueprint$response
  frame <- fit$frame
  if (!is.null(newdata)) {
    lacking <- setdiff(raw_names(blueprint, key), names(newdata))
    if (length(lacking) > 0 || key %in% blueprint$unstable || nrow(newdata) == 0) {
      return(NULL)
    }
    frame <- new_frame(blueprint, newdata, response = TRUE)
  }
  values <-
    if (has_link(fit)) outcome_values(blueprint, frame) else as_numbers(frame$columns[[key]], key)
  unname(stats::naresid(frame$na_action, as.matrix(values)))
}

# The residuals of each row, and the influence of a training row. It gives a named list of matrices,
# with a column per response.
row_diagnostics <- function(fit, kind, newdata) {
  if (!is.null(newdata) || is_joint(fit$noise)) {
    kind <- kind %||% if (is.null(newdata)) "deviance"
    return(
      if (!is.null(kind)) list(.resid = as.matrix(stats::residuals(fit, kind, newdata = newdata)))
    )
  }
  found <- lapply(row_influence(fit), as.matrix)
  if (!is.null(fit$noise) && !has_link(fit)) found$sigma[] <- NA
  kind <- kind %||% if (has_link(fit)) "deviance"
  if (identical(kind, "pearson")) found$standard <- found$pearson
  c(
    if (!is.null(kind)) list(.resid = as.matrix(stats::residuals(fit, kind))),
    list(.hat = found$hat, .sigma = found$sigma, .cooksd = found$cook, .std.resid = found$standard)
  )
}
