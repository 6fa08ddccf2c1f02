#' Analysis of variance on effective degrees of freedom
#'
#' For one fit, terms are added in turn: the plain terms, and then the `phi_*()` terms with their
#' bases and lambdas held at the fit's. For several fits, each is compared with the one before.
#' Degrees of freedom are traces of hat matrices. With no penalty, the tables are those of [lm()].
#'
#' **Tests of penalised terms are approximate.** Their F ratios do not have an exact F distribution,
#' and the same data chose their settings, so p values tend to be too small. A change of less than
#' one degree of freedom is tested as one; otherwise a term that was shrunk to nothing would look
#' significant. [AIC()] and [compare_fits()] compare models without a test.
#'
#' Under `select = "bayes"` the table is that of the best single model. Fits with `sigma` or Student
#' noise are refused, because each has weights of its own and their sums of squares do not compare.
#'
#' @param object (`basisreg`) A fit of one response.
#' @param ... (`basisreg`) More fits of the same response to the same rows, nested in each other.
#' @param test (string or `NULL`) `"F"`, or `NULL` for no test.
#' @return A data frame of class `anova`, with the columns of [anova.lm()].
#' @examples
#' curve <- basisreg(mpg ~ factor(am) + phi_gauss(wt), mtcars)
#' anova(curve)
#' anova(basisreg(mpg ~ factor(am) + wt, mtcars), curve)
#' @importFrom stats anova
#' @export
anova.basisreg <- function(object, ..., test = "F") {
  fits <- list(object, ...)
  for (i in seq_along(fits)) {
    if (!is.list(fits[[i]])) refuse_arguments(rlang::names2(fits)[[i]], c("object", "test"))
    fits[[i]] <- open_fit(fits[[i]])
    check_one_response(fits[[i]], "anova()")
    if (!is.null(fits[[i]]$noise)) {
      fail(
        "noise", "{.fn anova} needs Gaussian noise with a constant {.arg sigma}.",
        i = "Compare these models with {.fn AIC} or {.fn compare_fits}."
      )
    }
  }
  table <- if (length(fits) == 1) anova_terms(fits[[1]]) else anova_fits(unname(fits))
  if (is.null(test)) table[ncol(table) - 0:1] <- NULL else check_choice(test, "F")
  penalised <- any(vapply(fits, function(fit) any(fit$model$lambda > 0), NA))
  note <- if (penalised) "Degrees of freedom are effective ones, and the tests are approximate."
  heading <- c("Analysis of Variance Table\n", attr(table, "heading"), note)
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

#' The sequential table of one fit
#' @param fit (`basisreg`) A fit.
#' @noRd
anova_terms <- function(fit) {
  rows <- solved_rows(fit, training_rows(fit, "anova()"))
  labels <- term_labels(fit)
  null <- list(edf = as.double(rows$intercept), rss = fit$model$total[[1]]^2)
  steps <- c(list(null), lapply(seq_along(labels), function(k) {
    posterior <- if (k < length(labels)) first_terms(fit, rows, k) else fit$model$best[[1]]
    posterior[c("edf", "rss")]
  }))
  df <- diff(vapply(steps, function(step) sum(step$edf), 0))
  squares <- -diff(vapply(steps, `[[`, 0, "rss"))
  left <- unname(stats::df.residual(fit))
  rss <- fit$model$best[[1]]$rss
  tests <- f_tests(squares, df, rss, left)
  table <- data.frame(
    Df = c(df, left), "Sum Sq" = c(squares, rss), "Mean Sq" = c(squares / pmax(df, 1), rss / left),
    "F value" = c(tests$ratio, NA), "Pr(>F)" = c(tests$p, NA),
    row.names = make.unique(c(labels, "Residuals")), check.names = FALSE
  )
  heading <- paste("Response:", fit$blueprints$mean$response)
  structure(table[c(df != 0, TRUE), ], heading = heading)
}

#' The posterior of the first terms of a fit, at its settings
#' @param fit (`basisreg`) A fit.
#' @param rows (list) From `mold()`, with positive weights.
#' @param count (number) How many of `term_labels()`.
#' @noRd
first_terms <- function(fit, rows, count) {
  blueprint <- fit$blueprints$mean
  best <- fit$model$best[[1]]
  kept <- seq_len(max(0, count - length(labels(blueprint$plain))))
  rows <- first_plain_columns(rows, blueprint$assign <= count)
  rows[c("inputs", "by")] <- list(rows$inputs[kept], rows$by[kept])
  terms <- best$terms[kept]
  solve_model(memory_source(rows, terms, fit$control), terms, matrix(best$lambda[kept]))[[1]]
}

#' The table that compares several fits
#' @param fits (list of `basisreg`) The fits.
#' @noRd
anova_fits <- function(fits) {
  names(fits) <- paste("Model", seq_along(fits))
  check_comparable(fits)
  weights <- lapply(fits, function(fit) fit$frame$weights %||% rep(1, fit$frame$n))
  if (!all(vapply(weights, identical, NA, weights[[1]]))) {
    fail("data", "The fits have different {.arg weights}.", i = "Give all models the same.")
  }
  if (any(vapply(fits, function(fit) !is.null(fit$model$rho), NA))) {
    fail(
      "noise", "{.fn anova} cannot compare fits that each estimate their own {.arg correlation}.",
      i = "Use {.fn AIC}, or {.fn anova} on the larger fit alone."
    )
  }
  left <- vapply(fits, stats::df.residual, 0, USE.NAMES = FALSE)
  rss <- vapply(fits, function(fit) fit$model$best[[1]]$rss, 0, USE.NAMES = FALSE)
  df <- c(NA, -diff(left))
  squares <- c(NA, -diff(rss))
  tests <- f_tests(squares, df, rss[[which.min(left)]], min(left))
  table <- data.frame(
    Res.Df = left, RSS = rss, Df = df, "Sum of Sq" = squares, "F" = tests$ratio, "Pr(>F)" = tests$p,
    row.names = as.character(seq_along(fits)), check.names = FALSE
  )
  formulas <- vapply(fits, function(fit) deparse1(fit$blueprints$mean$formula), "")
  structure(table, heading = paste0(names(fits), ": ", formulas, collapse = "\n"))
}

#' F tests of changes in the residual sum of squares
#' @param squares,df (double) The changes in the sum of squares and in the degrees of freedom.
#' @param rss,left (number) The residual sum of squares and degrees of freedom of the largest model.
#' @return `ratio` and `p`: `NA` where there is no change in size, or the larger model fits worse.
#' @noRd
f_tests <- function(squares, df, rss, left) {
  size <- pmax(abs(df), 1)
  ratio <- squares * sign(df) / size / (rss / left)
  ratio[which(df == 0 | ratio < 0)] <- NA
  list(ratio = ratio, p = stats::pf(ratio, size, if (left > 0) left else NaN, lower.tail = FALSE))
}
