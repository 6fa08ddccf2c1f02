#' Analysis of variance, and dropping terms
#'
#' For a model with no penalty and no noise model, these methods give the tables of [lm()] or
#' [glm()]. `anova()` then adds the terms of one fit in sequence, or compares each of several fits
#' with the one before.
#'
#' For other models, the p values come from [test_terms()], and the column `F` holds its
#' `statistic`:
#' * `anova(fit)` and `drop1(fit)` test each term **given all the others**. The sum of squares is
#'   the increase when the term is removed and all other settings are held fixed. `anova()` uses the
#'   penalised sum of squares, and `drop1()` the residual sum of squares.
#' * If two fits differ by one term, `anova(a, b)` gives the test of that term in the larger fit.
#' * For other pairs, each extra term of the larger fit is tested as an addition to the smaller fit,
#'   with the extra parametric terms taken together. The Cauchy rule combines these tests. For
#'   example, comparing `y ~ x` with `y ~ phi_smooth(x)` tests for a departure from a straight line.
#'
#' The tables show the effective degrees of freedom of penalised terms, but their p values are not
#' computed from these. Fits with separate noise models have different weights, so no sum of squares
#' is shown when they are compared. For a mixed model, the `AIC` in `drop1()` comes from a refit
#' without the term. With `select = "bayes"`, the table describes the best single model.
#'
#' With a `family`, the tables show deviances, and any shape parameter is held fixed. In a model
#' with a `phi_*()` term, and in any `"tweedie"` or `"beta"` model, the deviance of a term comes
#' from the final weighted least squares fit.
#'
#' @param object (`basisreg`) A fit of one response.
#' @param ... For `anova()`, further nested fits of the same response to the same rows. For
#'   `drop1()`, it must be empty.
#' @param test (string or `NULL`) `"F"`, or `NULL` for no test. With a `family` it can also be
#'   `"Chisq"` or `"LRT"`, which is the default if the dispersion is known. `drop1()` takes the same
#'   values as for `lm`, but it tests a penalised fit by default, with the same p values whichever
#'   test is named.
#' @param scope (character, formula or `NULL`) The terms to drop. The default is all terms that are
#'   not contained in a parametric interaction.
#' @param k (number) The penalty for each degree of freedom in `AIC`.
#' @return A data frame of class `anova`, with the columns of [anova.lm()] or [drop1()].
#' @examples
#' curve <- basisreg(mpg ~ factor(am) + phi_smooth(wt), mtcars)
#' anova(curve)
#' anova(basisreg(mpg ~ factor(am) + wt, mtcars), curve)
#' drop1(curve)
#' @importFrom stats anova
#' @export
anova.basisreg <- function(object, ..., test = "F") {
  local_progress("Testing")
  fits <- list(object, ...)
  for (i in seq_along(fits)) {
    if (!is.list(fits[[i]])) refuse_arguments(rlang::names2(fits)[[i]], c("object", "test"))
    fits[[i]] <- with_memo(open_single(fits[[i]], "anova()"))
  }
  if (any(vapply(fits, has_link, NA))) {
    test <- deviance_test(fits[[1]], if (!missing(test)) test %||% "none")
    return(anova_deviance(unname(fits), test))
  }
  fits <- share_series(fits)
  classical <- all(vapply(fits, is_classical, NA))
  table <- if (length(fits) == 1) anova_terms(fits[[1]]) else anova_fits(unname(fits), classical)
  if (is.null(test)) table[ncol(table) - 0:1] <- NULL else check_choice(test, "F")
  note <- if (!classical) adjusted_note
  anova_table(table, "Analysis of Variance Table\n", attr(table, "heading"), note)
}

adjusted_note <- "Each term is tested given the others, as in test_terms(). Df are effective ones."

# Is a fit one of least squares, with nothing chosen, so that its F tests are exact?
is_classical <- function(fit) {
  is.null(fit$noise) && all(vapply(fit$model$terms, is_plainly_tested, NA))
}

# The table of one fit.
anova_terms <- function(fit) {
  labels <- term_labels(fit)
  best <- fit$model$best[[1]]
  left <- unname(stats::df.residual(fit))
  places <- seq_along(labels)
  if (is_classical(fit)) {
    steps <- lapply(places, function(k) solve_dropped(places[places >= k], fit))
    lost <- lost_without(c(steps[-1], list(best)), steps)
    lost$ratio <- lost$squares / lost$df / (best$rss / left)
    lost$p <- f_chance(lost$ratio, lost$df, left)
  } else {
    lost <- stats::setNames(term_tests(fit)[-1], c("df", "ratio", "p"))
    minimum <- function(k) penalised_minimum(solve_dropped(k, fit), fit$model$n)
    lost$squares <- pmax(vapply(places, minimum, 0) - minimum(integer()), 0)
  }
  table <- data.frame(
    Df = c(lost$df, left), "Sum Sq" = c(lost$squares, best$rss),
    "Mean Sq" = c(lost$squares / pmax(lost$df, 1), best$rss / left),
    "F value" = c(lost$ratio, NA), "Pr(>F)" = c(lost$p, NA),
    row.names = make.unique(c(labels, "Residuals")), check.names = FALSE
  )
  shown <- c(lost$df != 0 | !is.na(lost$p), TRUE)
  structure(table[shown, ], heading = paste("Response:", fit$blueprints$mean$response))
}

# The edf `df`, the unpenalised `columns` and the sum of `squares` that smaller models lack.
lost_without <- function(larger, smaller) {
  change <- function(value) vapply(larger, value, 0) - vapply(smaller, value, 0)
  list(
    df = change(function(x) sum(x$edf)), columns = change(function(x) x$unpenalised),
    squares = -change(function(x) x$rss)
  )
}

# The degrees of freedom to show for some terms, from what is `lost` without each: as in summary().
dropped_df <- function(fit, places, lost) {
  t <- places - count_plain(fit)
  penalised <- !c(TRUE, vapply(fit$model$terms, is_plainly_tested, NA))[pmax(t, 0) + 1]
  edf <- function(k) sum(fit$model$best[[1]]$edf[with_copies(fit, k) - count_plain(fit) + 1])
  replace(lost$columns, penalised, vapply(places[penalised], edf, 0))
}

# Refuse fits that differ in more than their terms, and give a heading that lists them.
check_nested <- function(fits) {
  names(fits) <- paste("Model", seq_along(fits))
  same <- function(value) all(vapply(lapply(fits, value), identical, NA, value(fits[[1]])))
  if (same(function(fit) is.null(fit$chunks)) && !is.null(fits[[1]]$chunks)) {
    check_same_chunks(fits)
  } else {
    check_comparable(lapply(fits, with_training, "A comparison with a fit in memory"))
    if (!same(function(fit) fit$frame$weights %||% rep(1, fit$frame$n))) {
      fail("data", "The fits have different {.arg weights}.", i = "Give all models the same.")
    }
  }
  noise <- function(x) {
    formulas <- lapply(x$blueprints[-1], `[[`, "formula")
    family <- x$blueprints$mean$family
    variance <- if (!is.null(family)) probe_function(link_family(family), "variance")
    series <- lapply(c("(time)", "(group)"), function(key) as.double(x$frame$columns[[key]]))
    list(x$control$noise, series, formulas, family$family, family$link, family$zero, variance)
  }
  if (!same(noise)) {
    fail(
      "noise", "{.fn anova} tests terms of the mean, and these fits have different noise models.",
      i = "Compare them with {.fn AIC} or {.fn compare_fits}."
    )
  }
  formulas <- vapply(fits, function(fit) deparse1(fit$blueprints$mean$formula), "")
  paste0(names(fits), ": ", formulas, collapse = "\n")
}

# Refuse fits from chunks whose responses or weights have different totals.
check_same_chunks <- function(fits) {
  totals <- lapply(fits, function(fit) {
    list(fit$blueprints$mean$response, fit$model$n, fit$chunks$response)
  })
  if (!all(vapply(totals, function(own) isTRUE(all.equal(own, totals[[1]], 1e-12)), NA))) {
    fail(
      "data", "The fits have other responses, other weights or other rows.",
      i = "Fit all models to the same rows. Missing values may have dropped some."
    )
  }
}

# The degrees of freedom that each fit adds to the one before. Plain columns count in full, however
# much of them a penalised term stood in for.
df_between <- function(fits) {
  added <- function(a, b) {
    plain <- function(a, b) all(is_plain_place(a, unshared_terms(a, b)))
    size <- if (plain(a, b) && plain(b, a)) function(x) x$unpenalised else function(x) sum(x$edf)
    size(b$model$best[[1]]) - size(a$model$best[[1]])
  }
  c(NA, unname(mapply(added, fits[-length(fits)], fits[-1])))
}

# The table that compares several fits.
anova_fits <- function(fits, classical) {
  heading <- check_nested(fits)
  reweighted <- is_reweighted(fits[[1]])
  left <- vapply(fits, stats::df.residual, 0, USE.NAMES = FALSE)
  rss <- vapply(fits, function(fit) fit$model$best[[1]]$rss, 0, USE.NAMES = FALSE)
  df <- df_between(fits)
  squares <- c(NA, if (reweighted) NA * diff(rss) else -diff(rss))
  tests <- if (classical && !reweighted) {
    ratio <- squares / df / (rss[[which.min(left)]] / min(left))
    ratio[which(df == 0 | ratio < 0)] <- NA
    rbind(ratio, f_chance(ratio, abs(df), min(left)))
  } else {
    cbind(NA, mapply(test_nested, fits[-length(fits)], fits[-1]))
  }
  table <- data.frame(
    Res.Df = left, RSS = rss, Df = df, "Sum of Sq" = squares, "F" = tests[1, ],
    "Pr(>F)" = tests[2, ], row.names = as.character(seq_along(fits)), check.names = FALSE
  )
  structure(table, heading = heading)
}

#' @rdname anova.basisreg
#' @importFrom stats drop1
#' @export
drop1.basisreg <- function(object, scope = NULL, ..., test = NULL, k = 2) {
  stepping <- identical(sys.function(sys.parent()), stats::step)
  check_dots(..., .allow = c("trace", if (stepping) "scale"))
  local_progress("Testing")
  fit <- with_memo(open_single(object, "drop1()"))
  if (stepping) {
    fit <- with_training(fit, "step()")
    refits <- lapply(match(scope, labels(stats::terms(fit))), refit_without, fit = fit)
    return(step_table(fit, stats::setNames(refits, scope), test, k))
  }
  places <- dropped_places(fit, scope)
  if (is_glm(fit)) {
    test <- deviance_test(fit, test %||% "none")
    scope <- term_labels(fit)[places]
    return(suppressWarnings(stats::drop1(as_glm(fit), scope, test = test, k = k)))
  }
  chosen <- c(double(count_plain(fit)), chosen_df(fit$model, 1))
  delayedAssign("tests", rbind(NA, as.matrix(term_tests(fit, 1, places)[3:4])))
  table <- (if (has_link(fit)) drop_deviance else drop_squares)(fit, places, chosen, tests, test, k)
  if (any(is_integrated(fit), is_joint(fit$noise))) table <- with_refits(table, fit, places, k)
  heading <- c("Single term deletions", "\nModel:", deparse(stats::formula(fit)))
  anova_table(table, heading, if (!is_classical(fit)) adjusted_note)
}

# A table of drop1() with the AIC of a refit without each term. Other variances, or other
# predictors, would take over much of what a term explains.
with_refits <- function(table, fit, places, k) {
  if (!is.null(fit$chunks)) {
    return(replace(table, "AIC", list(c(stats::AIC(fit, k = k), NA * places))))
  }
  refits <- lapply(places, function(place) suppressWarnings(refit_without(fit, place)))
  table$AIC <- vapply(c(list(fit), refits), stats::AIC, 0, k = k)
  if (is_joint(fit$noise)) table$Deviance <- vapply(c(list(fit), refits), stats::deviance, 0)
  if (has_likelihood_ratios(fit) && !is.null(table$F)) {
    table[-1, ncol(table) - 1:0] <- t(vapply(refits, likelihood_ratio, double(2), fit))
  }
  table
}

# Which places in `term_labels()` hold plain columns?
is_plain_place <- function(fit, places) {
  c(TRUE, vapply(fit$model$terms, is_plain_part, NA))[pmax(places - count_plain(fit), 0) + 1]
}

# A fit made again without the term at one place in `term_labels()`.
refit_without <- function(fit, place) {
  fit <- before_series(fit, place - count_plain(fit))
  blueprint <- fit$blueprints$mean
  t <- place - count_plain(fit)
  if (t <= 0) {
    blueprint <- without_plain_terms(blueprint, place)
  } else if (is_plain_place(fit, place)) {
    zero <- blueprint$zero
    blueprint$zero <- without_plain_terms(zero, zero$assign[[blueprint$terms[[t]]$plain[[1]]]])
  }
  kept <- setdiff(seq_along(declared_blueprint(blueprint)$terms), t)
  blueprint$terms <- Map(replace, blueprint$terms[kept], "id", seq_along(kept))
  fit$control$lambda <- fit$control$lambda[kept]
  fit_declared(replace(fit$blueprints, "mean", list(blueprint)), fit$frame, fit$control)
}

anova_table <- function(table, ...) {
  structure(table, heading = c(...), class = c("anova", "data.frame"))
}

# The table of drop1(), given each term's `chosen` degrees of freedom, and the `tests` of its rows.
drop_squares <- function(fit, places, chosen, tests, test, k) {
  classical <- is_classical(fit)
  test <- check_choice(test %||% if (classical) "none" else "F", c("none", "Chisq", "F"), "test")
  best <- fit$model$best[[1]]
  lost <- lost_without(list(best), lapply(places, solve_dropped, fit))
  n <- fit$model$n
  rss <- best$rss + c(0, lost$squares)
  size <- sum(best$edf, chosen) - c(0, lost$df + chosen[places])
  table <- data.frame(
    Df = c(NA, dropped_df(fit, places, lost)), "Sum of Sq" = c(NA, lost$squares), RSS = rss,
    AIC = n * log(rss / n) + k * size, row.names = c("<none>", term_labels(fit)[places]),
    check.names = FALSE
  )
  if (test == "F") table[c("F value", "Pr(>F)")] <- list(tests[, 1], tests[, 2])
  if (test == "Chisq") {
    df <- replace(table$Df, table$Df == 0, NA)
    table[["Pr(>Chi)"]] <-
      if (classical) stats::pchisq(n * log(rss / best$rss), df, lower.tail = FALSE) else tests[, 2]
  }
  table
}

# The places in `term_labels()` of the terms that `drop1()` is to drop.
dropped_places <- function(fit, scope) {
  if (is.null(scope)) {
    return(Filter(function(k) length(containing_terms(fit, k)) == 0, tested_places(fit)))
  }
  if (!inherits(scope, "formula")) {
    return(intersect(term_origins(fit)[match_terms(fit, scope, "scope")], tested_places(fit)))
  }
  written <- stats::terms(fit)
  named <- labels(stats::terms(stats::update.formula(written, scope)))
  places <- match(named, labels(written))
  others <- match_terms(fit, named[is.na(places)], "scope")
  replace(places, is.na(places), others[others %in% tested_places(fit)])
}

# The plain interactions that contain a plain term.
containing_terms <- function(fit, k) {
  plain <- fit$blueprints$mean$plain
  if (k > length(labels(plain))) {
    return(integer())
  }
  present <- attr(plain, "factors") > 0
  setdiff(which(colSums(present[, k] & !present) == 0), k)
}
