# The note in a summary that a curve may be following serially correlated noise.

# An input is a series if this share of its steps are the usual one, and they are enough to show a
# correlation.
series_share <- 0.8
least_steps <- 10

# Correlation is worth a note if it is this strong, and gains this much log likelihood. Under
# independent noise, chance does that about once in 1,000 fits.
noted_serial <- c(rho = 0.15, gain = 5)

# So many rows of a long series show its noise.
series_rows <- 2000

#' The note for a fit, or `NULL` if it needs none
#' @param fit (`basisreg`) A fit.
#' @param r (number) The response.
#' @noRd
serial_note <- function(fit, r) {
  best <- fit$model$best[[r]]
  exact <- !(sqrt(best$rss) > 1e-6 * fit$model$total[[r]])
  if (any(!is.null(c(fit$chunks, fit$model$rho)), exact, has_link(fit))) {
    return(NULL)
  }
  for (term in best$terms[!duplicated(lapply(best$terms, `[`, c("inputs", "by")))]) {
    series <- find_series(fit, term)
    rho <- if (!is.null(series)) serial_evidence(fit, term, series, r)
    if (!is.null(rho)) {
      keys <- c(term$inputs, series$key)
      bare <- !keys %in% names(fit$blueprints$mean$variables)
      keys[bare] <- vapply(lapply(keys[bare], as.name), deparse1, "", backtick = TRUE)
      formula <- paste(keys, collapse = " | ")
      return(paste0(
        "Note: noise that is correlated along ", term$inputs, " (rho ", signif(rho, 2),
        ") explains the data better than a wiggly curve. Add correlation = ~ ", formula, "."
      ))
    }
  }
}

#' The evenly spaced series that a curve runs along, or `NULL`
#' @inheritParams serial_note
#' @param term (list) The curve's term.
#' @return The `rows` of the frame in the order of time, and the `key` of any group.
#' @noRd
find_series <- function(fit, term) {
  if (any(length(term$input_names) != 1, takes_factors(term), has_trait(term, "empty"))) {
    return(NULL)
  }
  frame <- fit$frame
  time <- c(as_numbers(frame$columns[[term$inputs]], term$inputs))
  used <- used_rows(fit)
  keys <- if (anyDuplicated(time[used])) as.list(names(fit$blueprints$mean$levels)) else list(NULL)
  for (key in keys) {
    group <- if (is.null(key)) integer(frame$n) else as.integer(id_levels(frame$columns[[key]]))
    rows <- used[order(group[used], time[used])]
    steps <- diff(time[rows])[diff(group[rows]) == 0]
    # Months differ in length by up to a tenth.
    usual <- abs(steps / stats::median(steps) - 1) < 0.11
    if (all(length(steps) > least_steps, steps > 0, mean(usual) >= series_share)) {
      return(list(rows = utils::head(rows, series_rows), key = key, group = group, time = time))
    }
  }
}

#' The correlation that explains a curve and its residuals clearly better than none, or `NULL`
#' @inheritParams find_series
#' @inheritParams serial_note
#' @param series (list) From `find_series()`.
#' @noRd
serial_evidence <- function(fit, term, series, r) {
  rows <- mold(fit$blueprints$mean, frame_rows(fit$frame, series$rows), response = TRUE)
  # Cycles, levels and all else stay as they were fitted.
  own <- if (is.null(term$traits[["period"]]) && is.null(c(term$by, term$multiplier))) term$id
  others <- setdiff(seq_along(fit$model$terms), own)
  rest <- evaluate_blocks(components(fit$model, r), rows, FALSE, function(posterior, rows) {
    posterior_features(posterior, rows, FALSE, included = others)
  })
  table <- data.frame(
    y = response_column(rows, r) - rest$mean, time = series$time[series$rows],
    group = series$group[series$rows]
  )
  weights <- working_weights(fit)[series$rows]
  fits <- lapply(list(NULL, ~ time | group), function(correlation) {
    suppressWarnings(basisreg(y ~ phi_smooth(time), table, weights, correlation = correlation))
  })
  rho <- fits[[2]]$model$rho
  gain <- fits[[1]]$model$best[[1]]$reml - fits[[2]]$model$best[[1]]$reml
  if (rho > noted_serial[["rho"]] && gain > noted_serial[["gain"]]) rho
}
