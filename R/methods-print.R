#' Print and summarise a fit
#'
#' Both say which settings were chosen and which were fixed. The summary prints the unpenalised
#' coefficients and each term's effective degrees of freedom. In R Markdown it becomes tables.
#'
#' @param object,x (`basisreg`, or its summary) What to show.
#' @param digits (whole number) Significant digits.
#' @param ... Must be empty.
#' @return `summary()`: a list with `coefficients` (all that could be estimated), `terms`,
#'   `settings`, `sigma`, `df`, `r.squared`, `adj.r.squared`, `fstatistic`, `residuals` and
#'   `criteria`; and any `notes`, such as that the noise seems serially correlated. Several
#'   responses give a list of these.
#' @examples
#' summary(basisreg(mpg ~ phi_gauss(wt) + factor(am), mtcars))
#' @export
summary.basisreg <- function(object, ...) {
  check_dots(...)
  fit <- open_fit(object)
  scores <- as.matrix(criteria(fit))
  residuals <- if (is.null(fit$chunks)) as.matrix(stats::residuals(fit, "pearson"))
  summaries <- list_responses(fit, function(r) {
    best <- fit$model$best[[r]]
    structure(class = "summary.basisreg", c(explained_variance(fit, r), list(
      call = fit$call, header = fit_header(fit), settings = response_settings(fit, r),
      coefficients = coefficient_table(fit, r)[!best$aliased, , drop = FALSE],
      unpenalised = is_plain_effect(best)[!best$aliased], notes = serial_note(fit, r),
      aliased = stats::setNames(best$aliased, coefficient_names(fit$blueprints$mean, best$terms)),
      terms = data.frame(
        term = vapply(best$terms, `[[`, "", "label"), basis = vapply(best$terms, basis_kind, ""),
        edf = best$edf[-1], lambda = best$lambda
      ),
      sigma = stats::sigma(fit)[[r]], noise = noise_line(fit, r), criteria = scores[, r],
      df = c(sum(best$edf), fit$model$n - sum(best$edf), length(best$owner)),
      residuals = if (!is.null(residuals)) residuals[, r]
    )))
  })
  if (inherits(summaries, "summary.basisreg")) summaries else structure(summaries, class = "listof")
}

#' Which coefficients are unpenalised, and mean something apart from the rest of their curve?
#' @param posterior (list) A posterior.
#' @noRd
is_plain_effect <- function(posterior) {
  posterior$penalty == 0 & !c(FALSE, with_trait(posterior$terms, "spline"))[posterior$owner + 1]
}

#' R squared, adjusted and not, and the F statistic against the null model
#' @param fit (`basisreg`) A fit.
#' @param r (number) The response.
#' @noRd
explained_variance <- function(fit, r) {
  best <- fit$model$best[[r]]
  intercept <- attr(fit$blueprints$mean$plain, "intercept")
  df <- c(numdf = sum(best$edf) - intercept, dendf = fit$model$n - sum(best$edf))
  total <- fit$model$total[[r]]
  left <- if (total > 0) min(1, (sqrt(best$rss) / total)^2) else 1
  list(
    r.squared = 1 - left, adj.r.squared = if (total > 0) 1 - left * sum(df) / df[[2]] else 0,
    fstatistic = if (df[[1]] > 0 && total > 0) c(value = (1 - left) / left * df[[2]] / df[[1]], df)
  )
}

#' The settings, with the `unit` of each width along a date, time or duration
#' @param fit (`basisreg`) A fit.
#' @noRd
settings_with_units <- function(fit) {
  table <- hyperparameters(fit)
  prototypes <- c(fit$blueprints$mean$prototypes, fit$blueprints$sigma$prototypes)
  inputs <- replace(table$input, table$parameter != "width", "")
  table$unit <- vapply(inputs, function(input) time_unit(prototypes[[input]]) %||% "", "")
  table
}

#' The settings that apply to one response
#' @inheritParams explained_variance
#' @noRd
response_settings <- function(fit, r) {
  table <- settings_with_units(fit)
  names <- names(responses(fit))
  if (is.null(names)) {
    return(table)
  }
  own <- table$input %in% names[[r]] | startsWith(table$input, paste0(names[[r]], ": "))
  table[!table$parameter %in% c("lambda", "sd", "cor") | own, ]
}

#' How a term's basis is held, in words
#' @param term (list) With all its settings.
#' @noRd
basis_kind <- function(term) {
  if (term$infinite) {
    "exact"
  } else if (is_truncated(term)) {
    paste("low rank,", term$size)
  } else if (has_trait(term, "random")) {
    paste(big(length(term$levels)), "levels")
  } else {
    paste(big(term_size(term)), if (term_size(term) == 1) "function" else "functions")
  }
}

#' The formula, the rows and the criterion of a fit, as lines
#' @param fit (`basisreg`) A fit.
#' @noRd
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
  c(
    paste("Formula:", deparse1(fit$blueprints$mean$formula)),
    if (!is.null(fit$blueprints$sigma)) paste("Log sigma:", deparse1(fit$blueprints$sigma$formula)),
    if (!is.null(control$correlation)) paste("Correlation: ~", deparse1(control$correlation)),
    rows,
    if (any(model_settings(fit$model, control$lambda, NULL)$chosen)) paste("Open settings:", how)
  )
}

#' The numbers of rows used and dropped, in words
#' @param n,dropped (number) The counts.
#' @noRd
rows_line <- function(n, dropped) {
  paste0(
    "Rows: ", big(n), if (dropped > 0) paste0(" (", big(dropped), " dropped for missing values)")
  )
}

#' The noise of one response, in words
#' @inheritParams explained_variance
#' @param digits (number) Significant digits.
#' @noRd
noise_line <- function(fit, r, digits = 4) {
  show <- function(value) format(value, digits = digits)
  scale <- if (is.null(fit$blueprints$sigma)) {
    show(stats::sigma(fit)[[r]])
  } else {
    paste(vapply(range(noise_scale(fit, fit$frame, r)), show, ""), collapse = " to ")
  }
  paste0(
    "Noise", sprintf(" in %s", names(responses(fit))[r]), ": ",
    noise_family(fit$noise$family)$words(fit$noise, show), " ", scale,
    if (!is.null(fit$model$rho)) paste(", rho", show(fit$model$rho)),
    "; edf ", show(sum(fit$model$best[[r]]$edf)),
    if (isFALSE(fit$noise$converged)) " (the noise model did not converge)"
  )
}

#' A table of settings as text
#' @param settings (data frame) From `settings_with_units()`.
#' @param digits (number) Significant digits.
#' @noRd
format_settings <- function(settings, digits) {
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

#' Print a table under a title, if it has rows
#' @param title (string) The title.
#' @param table (data frame) The table.
#' @noRd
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
    vapply(responses(fit), noise_line, "", fit = fit, digits = digits)
  ))
  print_table("Settings", format_settings(settings_with_units(fit), digits))
  best <- fit$model$best[[1]]
  free <- is_plain_effect(best)
  if (any(free)) {
    cat("\nUnpenalised coefficients:\n")
    print(take_rows(stats::coef(fit), free), digits = digits)
  }
  invisible(x)
}

# R passes these on when it prints a list that holds a fit.
print_arguments <- c("quote", "right", "na.print", "print.gap", "max", "width", "useSource")

#' The lines under a summary
#' @param x (`summary.basisreg`) A summary.
#' @param digits (number) Significant digits.
#' @noRd
summary_footer <- function(x, digits) {
  show <- function(values) {
    toString(paste(names(values), vapply(signif(values, digits), format, "", digits = digits)))
  }
  c(
    x$noise,
    show(c("R-squared" = x$r.squared, adjusted = x$adj.r.squared)),
    paste("Criteria:", show(x$criteria[-1])),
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
    cat("\nUnpenalised coefficients:\n")
    stats::printCoefmat(
      x$coefficients[x$unpenalised, , drop = FALSE], digits = digits, signif.stars = FALSE
    )
  }
  print_table("Terms", format(x$terms[c("term", "basis", "edf")], digits = digits))
  print_table("Settings", format_settings(x$settings, digits))
  writeLines(c("", summary_footer(x, digits)))
  invisible(x)
}
