#' Print and summarise a fit
#'
#' `print()` shows the unpenalised coefficients, and which settings were chosen or fixed.
#' `summary()` adds standard errors, measures of fit and the tests of [test_terms()]. In R Markdown,
#' a summary is printed as tables.
#'
#' # Centring
#' The height of a curve is confounded with the intercept. Every penalised curve is therefore
#' reported as averaging to zero over the training rows, so that the parametric effects mean what
#' they do in [lm()]. [phi_linear()] and [phi_random()] terms are not centred. Use
#' `coef(fit, centered = TRUE)` to get the coefficients that the summary shows.
#'
#' If a factor `by` is also a parametric term, each level's curve averages to zero over all rows, so
#' the effects of the factor compare the levels at the same inputs. If a numeric `by` is also a
#' parametric term, its coefficient is the average of the varying coefficient.
#'
#' # Measures of fit
#' R squared and the root mean squared errors are on the scale of the response. They use the prior
#' `weights` but not the weights of a noise model, so they can be compared between noise models.
#' With a `family`, the summary reports the proportion of the null deviance explained.
#'
#' If the effective degrees of freedom exceed half the number of rows, the fit nearly interpolates,
#' and its residuals greatly understate its errors on new data. The summary then shows the
#' leave-one-out error first.
#'
#' @param object,x (`basisreg`, or its summary) The object to show.
#' @param digits (whole number) The number of significant digits.
#' @param centered (flag) Whether to show the parametric effects with the curves centred. The tests
#'   of terms always use centred curves.
#' @param ... Must be empty.
#' @return `summary()` returns a list, or one for each of several responses. It includes:
#' * `coefficients`: the table of all coefficients that could be estimated.
#' * `terms` and `tests`: the `phi_*()` terms with their tests, and the tests of all terms.
#' * `settings` and `criteria`: the settings and scores of the fit.
#' * `sigma`, `df`, `r.squared`, `adj.r.squared`, `fstatistic` and `residuals`, as in
#'   [summary.lm()], and `errors`, the root mean squared errors.
#' * `notes`: any advice, for example that the errors seem to be serially correlated.
#' * `satterthwaite`: with random effects or `correlation`, the degrees of freedom of each
#'   coefficient.
#' * With a `family`, `dev.expl`, and `deviance`, `null.deviance`, `dispersion` and `aic` as in
#'   [summary.glm()].
#' @examples
#' summary(basisreg(mpg ~ phi_gauss(wt) + factor(am), mtcars))
#' @export
summary.basisreg <- function(object, ..., centered = TRUE) {
  check_dots(...)
  local_progress("Summarising")
  check_flag(centered)
  summaries <- list_responses(open_fit(object), function(...) response_summary(..., centered))
  if (inherits(summaries, "summary.basisreg")) summaries else structure(summaries, class = "listof")
}

response_summary <- function(fit, r, centered) {
  fit$model$best[[r]]$memo <- new.env()
  best <- fit$model$best[[r]]
  scores <- response_criteria(fit, r)
  factors <- fitted_factors(fit, r, TRUE)
  tests <- term_tests(fit, r, factors = factors)
  if (!centered) factors <- fitted_factors(fit, r, FALSE)
  table <- coefficient_table(fit, r, factors = factors)
  structure(class = "summary.basisreg", c(explained_variance(fit, r), list(
    call = fit$call, header = fit_header(fit), title = plain_title(fit, centered),
    settings = response_settings(fit, r),
    coefficients = table[!best$aliased, 1:4, drop = FALSE],
    satterthwaite = if (has_own_df(fit)) table[, "df"][!best$aliased],
    unpenalised = is_plain_effect(best)[!best$aliased],
    notes = c(serial_note(fit, r), family_note(fit)),
    aliased = stats::setNames(best$aliased, rownames(table)),
    terms = term_table(fit, best, tests),
    tests = tests, errors = response_errors(fit, r, scores[["loo"]]),
    reweighted = is_reweighted(fit) && !has_link(fit), sigma = unname(response_sigma(fit, r)),
    noise = noise_line(fit, r, names(responses(fit))[r]), criteria = scores,
    df = c(sum(best$edf), residual_df(fit, r), length(best$owner)),
    residuals = if (is.null(fit$chunks)) {
      pad_training(fit, row_residuals(fit, training_rows(fit), r, "deviance"))
    }
  )))
}

# A row for each phi term, with its test. That of a copy is in the row of its origin.
term_table <- function(fit, best, tests) {
  own <- which(!vapply(best$terms, is_plain_part, NA))
  terms <- best$terms[own]
  rows <- match(count_plain(fit) + own, tested_places(fit))
  list2DF(list(
    term = vapply(terms, `[[`, "", "label"), basis = vapply(terms, basis_kind, ""),
    edf = best$edf[1 + own], lambda = best$lambda[own], statistic = tests$statistic[rows],
    p.value = tests$p.value[rows]
  ))
}

# Which coefficients are unpenalised, and mean something apart from the rest of their curve?
is_plain_effect <- function(posterior) {
  posterior$penalty == 0 & !c(FALSE, with_trait(posterior$terms, "spline"))[posterior$owner + 1]
}

# R squared, adjusted and not, and the F statistic against the null model.
explained_variance <- function(fit, r) {
  if (has_link(fit)) {
    return(explained_deviance(fit))
  }
  best <- fit$model$best[[r]]
  intercept <- attr(fit$blueprints$mean$plain, "intercept")
  df <- c(numdf = sum(best$edf) - intercept, dendf = residual_df(fit, r))
  total <- fit$model$total[[r]]
  left <- if (total > 0) min(1, (sqrt(best$rss) / total)^2) else 1
  ratio <- if (df[[1]] > 0 && total > 0) c(value = (1 - left) / left * df[[2]] / df[[1]], df)
  if (is_reweighted(fit) && total > 0) {
    rows <- training_rows(fit)
    y <- response_column(rows, r)
    centre <- intercept * stats::weighted.mean(y, rows$weights %||% rep(1, rows$n))
    squares <- function(values) sum(weigh(values / total, rows)^2)
    left <- squares(raw_residuals(fit, rows, r)) / squares(y - centre)
  }
  list(
    r.squared = 1 - left, adj.r.squared = if (total > 0) 1 - left * sum(df) / df[[2]] else 0,
    fstatistic = ratio
  )
}

# The root mean squared residual, and leave-one-out residual, with the rows' own weights alone.
response_errors <- function(fit, r, loo) {
  weights <- fit$frame$weights %||% rep(1, fit$frame$n)
  if (has_link(fit)) {
    return(NULL)
  }
  if (!is.null(fit$chunks)) {
    return(if (is.null(fit$frame$weights)) c(fitted = sqrt(fit$model$best[[r]]$rss / fit$model$n)))
  }
  if (!is_reweighted(fit)) {
    return(sqrt(c(fitted = fit$model$best[[r]]$rss / sum(weights), "leave-one-out" = loo)))
  }
  rows <- training_rows(fit)
  residuals <- list(fitted = raw_residuals(fit, rows, r))
  # Serial rows are left out after whitening, which changes their scale.
  if (is.null(fit$model$rho)) residuals[["leave-one-out"]] <- leave_one_out(fit, rows, r)$loo
  sqrt(vapply(residuals, function(loo) mean_square(list(loo = loo, weights = weights)), 0))
}

# The settings, with the `unit` of each width along a date, time or duration.
settings_with_units <- function(fit) {
  table <- hyperparameters(fit)
  prototypes <- do.call(c, unname(lapply(fit$blueprints, `[[`, "prototypes")))
  inputs <- replace(table$input, !endsWith(table$parameter, "width"), "")
  unit <- function(input) (if (nzchar(input)) time_unit(prototypes[[input]])) %||% ""
  table$unit <- vapply(inputs, unit, "")
  table
}

# The settings that apply to one response.
response_settings <- function(fit, r) {
  table <- settings_with_units(fit)
  names <- names(responses(fit))
  if (is.null(names)) {
    return(table)
  }
  own <- table$input %in% names[[r]] | startsWith(table$input, paste0(names[[r]], ": "))
  table[!table$parameter %in% c("lambda", "sd", "cor", "proportion") | own, ]
}

# How a term's basis is held, in words.
basis_kind <- function(term) {
  if (term$infinite) {
    if (has_trait(term, "whitening")) "sparse" else "exact"
  } else if (is_sited(term)) {
    "sparse"
  } else if (is_truncated(term)) {
    paste("low rank,", term$size)
  } else if (has_trait(term, "adapted")) {
    paste("adaptive,", term$size)
  } else if (has_trait(term, "random")) {
    paste(big(length(term$levels)), "levels")
  } else {
    paste(big(term_size(term)), if (term_size(term) == 1) "function" else "functions")
  }
}

# The formula, the rows and the criterion of a fit, as lines.
fit_header <- function(fit) {
  control <- fit$control
  rows <- paste0(
    rows_line(fit$model$n, fit$chunks$dropped %||% length(fit$frame$na_action)),
    if (!is.null(fit$chunks)) paste(", from", big(fit$chunks$count), "chunks"),
    if (fit$model$path != "dense") ", by the one-pass path"
  )
  how <- if (control$average) {
    "averaged over by marginal likelihood; the best are shown"
  } else {
    paste("chosen by", criterion_names[[control$select]])
  }
  open <- is.na(control$lambda) | lengths(lapply(fit$model$terms, `[[`, "chosen")) > 0
  c(
    paste("Formula:", deparse1(fit$blueprints$mean$formula)),
    if (has_link(fit)) family_line(fit),
    vapply(names(fit$blueprints)[-1], USE.NAMES = FALSE, FUN.VALUE = "", function(part) {
      paste0(noise_parts[[part, "words"]], ": ", deparse1(fit$blueprints[[part]]$formula))
    }),
    if (!is.null(fit$noise[["zero"]])) paste("Zeros:", deparse1(fit$blueprints$mean$zero$formula)),
    if (!is.null(control$correlation)) correlation_line(control),
    rows,
    if (any(open & !with_trait(fit$model$terms, "empty"))) paste("Open settings:", how)
  )
}

# The series of a fit's serial noise, and how to be rid of one that the call did not ask for.
correlation_line <- function(control) {
  if (isTRUE(control$seek_serial)) {
    paste("Correlation: ~", control$correlation, "(found in the data; see `correlation = FALSE`)")
  } else {
    paste("Correlation: ~", deparse1(control$correlation, backtick = TRUE))
  }
}

# The numbers of rows used and dropped, in words.
rows_line <- function(n, dropped) {
  paste0(
    "Rows: ", big(n), if (dropped > 0) paste0(" (", big(dropped), " dropped for missing values)")
  )
}

# The noise of one response, in words.
noise_line <- function(fit, r, name, digits = 4) {
  show <- function(values) {
    paste(unique(vapply(range(values), format, "", digits = digits)), collapse = " to ")
  }
  words <- if (has_link(fit)) {
    noise <- fit$noise
    paste0(
      "Deviance ", sprintf("in %s ", name), show(noise$deviance),
      ", dispersion ", show(noise$dispersion),
      if (!is.finite(interval_df(fit)) && noise$dispersion == 1) " (fixed)"
    )
  } else {
    noise <- noise_at(fit, fit$frame, r)
    paste0(
      "Noise", sprintf(" in %s", name), ": ",
      noise_family(noise$family)$words(noise, show), " ", show(noise$sigma)
    )
  }
  paste0(
    words,
    if (!is.null(fit$model$rho)) paste(", rho", show(fit$model$rho)),
    "; edf ", show(sum(fit$model$best[[r]]$edf)),
    if (isFALSE(fit$noise$converged)) " (the reweighting did not converge)"
  )
}

# Of a term with more lambdas than this, only the least and the greatest are printed.
printed_lambdas <- 8

extreme_levels <- function(settings) {
  lambdas <- which(startsWith(settings$parameter, "lambda"))
  kinds <- paste(settings$term, settings$parameter)
  hidden <- lapply(split(lambdas, kinds[lambdas]), function(own) {
    if (length(own) > printed_lambdas) own[order(settings$value[own])][-c(1, length(own))]
  })
  if (any(lengths(hidden) > 0)) settings[-unlist(hidden), ] else settings
}

# A table of settings as text.
format_settings <- function(settings, digits) {
  settings <- extreme_levels(settings)
  named <- is.na(settings$value) & settings$parameter != "cor"
  shown <- !named & !is.na(settings$input)
  values <- trimws(paste(vapply(settings$value, format, "", digits = digits), settings$unit))
  data.frame(
    term = ifelse(duplicated(settings$term), "", settings$term),
    setting = paste0(settings$parameter, ifelse(shown, paste0(" (", settings$input, ")"), "")),
    value = ifelse(named, settings$input, values),
    how = ifelse(settings$chosen, "chosen", "fixed")
  )
}

# Print a table under a title, if it has rows.
print_table <- function(title, table) {
  if (nrow(table) > 0) {
    cat("\n", title, ":\n", sep = "")
    print(table, row.names = FALSE, right = FALSE)
  }
}

#' @rdname summary.basisreg
#' @export
print.basisreg <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  check_dots(..., .allow = print_arguments)
  fit <- open_fit(x)
  processes <- fit$model$terms[with_trait(fit$model$terms, "process")]
  writeLines(c(
    "Basis function regression", fit_header(fit),
    vapply(
      processes, function(term) paste0("Gaussian process ", term$label, ": ", basis_kind(term)), ""
    ),
    vapply(response_parts(fit), function(x) noise_line(x$fit, x$r, x$name, digits), "")
  ))
  print_table("Settings", format_settings(settings_with_units(fit), digits))
  best <- fit$model$best[[1]]
  free <- is_plain_effect(best)
  if (any(free)) {
    cat("\n", plain_title(fit), ":\n", sep = "")
    print(take_rows(stats::coef(fit, centered = TRUE), free), digits = digits)
  }
  invisible(x)
}

# The title of a fit's unpenalised coefficients.
plain_title <- function(fit, centered = TRUE) {
  centred <- centered && length(moved_to(fit)) > 0
  paste0("Unpenalised coefficients", if (centred) ", with the curves centred")
}

# The tests of a summary as text: of the phi terms, and of plain terms of several coefficients.
format_tests <- function(x, digits) {
  basis <- x$terms$basis[match(x$tests$term, x$terms$term)]
  tests <- cbind(x$tests, basis = replace(basis, is.na(basis), "plain"))
  tests <- tests[!is.na(basis) | tests$edf > 1, ]
  data.frame(
    tests[c("term", "basis")], edf = format(round(tests$edf, digits - 2)),
    statistic = format(round(tests$statistic, digits - 2)),
    p.value = format.pval(tests$p.value, digits - 1)
  )
}

# More degrees of freedom than this are printed as infinite, since no printed digit would differ.
printed_df <- 1e5

# The table of a summary's plain effects, with any degrees of freedom of their own.
shown_coefficients <- function(x) {
  table <- x$coefficients[x$unpenalised, , drop = FALSE]
  df <- x$satterthwaite[x$unpenalised]
  if (is.null(df)) {
    return(table)
  }
  df <- ifelse(df > printed_df, Inf, round(df, 1))
  cbind(table[, 1:2, drop = FALSE], df = df, table[, 3:4, drop = FALSE])
}

# R passes these on when it prints a list that holds a fit.
print_arguments <- c("quote", "right", "na.print", "print.gap", "max", "width", "useSource")

# A fit nearly interpolates if its edf is more than this share of its rows. A residual is one less
# its leverage times the leave-one-out error, so the typical one then hides over half of that error.
interpolating_share <- 1 / 2

# The leave-one-out error of a summary whose fit nearly interpolates, named; or `NULL`.
leading_error <- function(x) {
  error <- if (is.null(x$dev.expl)) {
    c("root mean squared error" = unname(x$errors["leave-one-out"]))
  } else {
    c("mean deviance" = x$criteria[["loo"]])
  }
  if (isTRUE(x$df[[1]] > interpolating_share * sum(x$df[1:2]) && is.finite(error))) error
}

# The lines under a summary.
summary_footer <- function(x, digits) {
  show <- function(values) {
    values <- values[!is.na(values) | is.nan(values) | is.null(x$dev.expl)]
    toString(paste(names(values), vapply(signif(values, digits), format, "", digits = digits)))
  }
  leading <- leading_error(x)
  c(
    if (!is.null(leading)) {
      c(
        paste("Leave-one-out", show(leading)),
        "The fit nearly interpolates, so measures from its own residuals flatter it."
      )
    },
    x$noise,
    if (is.null(x$dev.expl)) {
      show(c("R-squared" = x$r.squared, adjusted = x$adj.r.squared))
    } else {
      show(c("Deviance explained" = x$dev.expl, "null deviance" = x$null.deviance, AIC = x$aic))
    },
    if (!is.null(x$concordance)) show(c(Concordance = x$concordance)),
    if (length(x$errors) > 0) paste("Root mean squared error:", show(x$errors)),
    paste("Criteria:", show(x$criteria[c(if (!isTRUE(x$reweighted)) c("loo", "gcv"), "reml")])),
    if (any(x$aliased)) paste("Not estimated, being collinear:", toString(names(which(x$aliased)))),
    x$notes
  )
}

#' @rdname summary.basisreg
#' @export
print.summary.basisreg <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  check_dots(..., .allow = print_arguments)
  writeLines(c("Basis function regression", x$header))
  if (any(x$unpenalised)) {
    cat("\n", x$title, ":\n", sep = "")
    table <- shown_coefficients(x)
    stats::printCoefmat(
      table, digits = digits, signif.stars = FALSE, cs.ind = 1:2, tst.ind = ncol(table) - 1
    )
  }
  print_table("Terms, each given the others", format_tests(x, digits))
  print_table("Settings", format_settings(x$settings, digits))
  writeLines(c("", summary_footer(x, digits)))
  invisible(x)
}
