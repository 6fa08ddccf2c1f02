#' Robust errors, and other packages' tests
#'
#' With no `phi_*()` term, these packages give what they do for [lm()] or [glm()].
#'
#' # sandwich
#' `vcovHC()`, `vcovCL()`, `NeweyWest()`, `vcovBS()` and the like hold the basis and the penalty
#' fixed. They leave out the smoothing bias that [vcov()] allows for, so use them for plain effects.
#' Their matrices go with [coef()], whose curves are not centred. They refuse random effects, a
#' kernel matrix and `select = "bayes"`.
#'
#' Give `vcovCL()` its clusters as a vector. With no `family`, it makes the `"HC1"` correction by
#' default, and counts a curve by its degrees of freedom. `vcovBS()` resamples rows, or the clusters
#' of one variable. It has no wild or residual bootstrap.
#'
#' # lmtest
#' `coeftest()`, `coefci()` and `waldtest()` centre the curves as [summary()] does, unless you give
#' `centered = FALSE`. A covariance that you give them must go with [coef()], and is centred too. A
#' penalised coefficient has no p value. `waldtest()` compares fits that have the same `phi_*()`
#' terms; for others, use [anova()][anova.basisreg].
#'
#' `bptest()` and the other tests of residuals fit the model again by least squares, with each
#' `phi_*()` term's fitted values as one predictor. So they are approximate for a fit with such
#' terms, and refuse one that also has a `family` or a model of the noise.
#'
#' # car
#' `Anova()` tests terms as [test_terms()] does, except that a type II test of a plain term leaves
#' out the interactions that contain it.
#'
#' # mice
#' `pool()` combines the plain effects of [summary()] across imputations. It leaves out the
#' coefficients of curves, whose basis differs from one imputation to the next.
#'
#' @examplesIf all(vapply(c("lmtest", "sandwich"), requireNamespace, NA, quietly = TRUE))
#' fit <- basisreg(mpg ~ factor(am) + phi_smooth(wt), mtcars)
#' lmtest::coeftest(fit, sandwich::vcovHC)[1:2, ]
#' @name basisreg-robust
NULL

# A fit whose covariance is a sandwich of its rows' scores.
open_robust <- function(fit) {
  fit <- open_single(fit, "sandwich")
  if (is_joint(fit$noise)) {
    fail(
      "family", "sandwich cannot serve the {link_family(fit$noise)$words} family.",
      i = "For clusters, use {.fn phi_random}."
    )
  }
  random <- any(with_trait(fit$model$terms, "random"))
  best <- fit$model$best[[1]]
  if (random || !is.null(c(fit$model$mixture, best$dual, best$field))) {
    fail(
      "coefficients",
      "sandwich cannot serve random effects, a kernel matrix or an average of models.",
      i = "For clusters, use either {.fn phi_random} or {.fn vcovCL}.",
      i = "Give {.fn phi_gp} a {.arg rank}."
    )
  }
  fit
}

check_independent <- function(fit, what) {
  if (!is.null(fit$model$rho)) {
    fail(
      "noise", "{.fn {what}} needs independent rows, and this fit has serial noise.",
      i = "Use {.fn vcovCL} or {.fn vcov}, or fit with {.code correlation = FALSE}."
    )
  }
}

# The clusters of a fit's rows as a data frame, from a vector, a list or a formula.
row_clusters <- function(fit, cluster) {
  if (rlang::is_formula(cluster)) {
    table <- explain_errors(
      stats::model.frame(cluster, eval(fit$call$data, environment(cluster)), na.action = NULL),
      "data", "The clusters cannot be found in the data of the fit."
    )
    cluster <- table[match(fit$frame$row_names, row.names(table)), , drop = FALSE]
  }
  cluster <- as.data.frame(cluster)
  dropped <- fit$frame$na_action
  if (nrow(cluster) > fit$frame$n && length(dropped) > 0) {
    cluster <- cluster[-dropped, , drop = FALSE]
  }
  if (nrow(cluster) != fit$frame$n || anyNA(cluster)) {
    fail("argument", "Each of the fit's {big(fit$frame$n)} rows needs a {.arg cluster}.")
  }
  cluster
}

# The factor of HC1, where `vcovCL()` has no `type`. Its default is HC1 for the class `lm` alone.
cluster_correction <- function(fit) {
  asked <- calling_frame(sandwich::meatCL)
  if (is.null(asked) || !is.null(asked$type) || has_link(fit)) {
    return(1)
  }
  (fit$frame$n - 1) / (fit$frame$n - sum(fit$model$best[[1]]$edf))
}

# nolint start: object_name_linter.

#' @exportS3Method sandwich::estfun
estfun.basisreg <- function(x, ...) {
  fit <- open_robust(x)
  rows <- training_rows(fit, "sandwich")
  used <- used_rows(fit)
  solved <- solved_rows(fit, rows)
  scores <- reported_columns(fit, rows)[, !fit$model$best[[1]]$aliased, drop = FALSE]
  residuals <- weigh(raw_residuals(fit, solved, 1), solved)
  if (has_link(fit)) residuals <- residuals / fit$noise$dispersion
  scores[used, ] <- weigh(scores[used, , drop = FALSE], solved) * residuals
  scores[-used, ] <- 0
  rownames(scores) <- as.character(fit$frame$row_names)
  scores * sqrt(cluster_correction(fit))
}

#' @exportS3Method sandwich::bread
bread.basisreg <- function(x, ...) {
  fit <- open_robust(x)
  fit$model[c("open_lambda", "open_width")] <- NULL
  fit$model$tied <- NULL
  fit$model$best[[1]]$sigma <- noise_inflation(fit) * if (has_link(fit)) residual_scale(fit) else 1
  fit$frame$n * stats::vcov(fit, complete = FALSE)
}

#' @exportS3Method sandwich::vcovHC
vcovHC.basisreg <- function(x, ...) {
  x <- open_robust(x)
  check_independent(x, "vcovHC")
  x$frame$na_action <- NULL
  NextMethod()
}

#' @exportS3Method car::Anova
Anova.basisreg <- function(mod, type = c("II", "III", 2, 3), vcov. = NULL, white.adjust = FALSE,
                           ...) {
  check_dots(..., .allow = c("singular.ok", "test.statistic"))
  fit <- open_single(mod, "Anova()")
  third <- check_choice(as.character(type), c("II", "III", "2", "3"), "type") %in% c("III", "3")
  if (!isFALSE(white.adjust)) {
    vcov. <- sandwich::vcovHC(fit, if (isTRUE(white.adjust)) "HC3" else toupper(white.adjust))
  }
  if (is_glm(fit)) {
    given <- c(list(...), if (!is.null(vcov.)) list(test.statistic = "Wald", vcov. = vcov.))
    return(
      rlang::exec(car::Anova, as_glm(fit), if (third) "III" else "II", !!!first_by_name(given))
    )
  }
  if (is.null(vcov.)) {
    return(car_table(fit, third))
  }
  if (!is_classical(fit)) {
    fail("argument", "The tests of a penalised fit cannot use {.arg vcov.} or {.arg white.adjust}.")
  }
  test <- list(...)[["test.statistic"]]
  if (!is.null(test) && isFALSE(white.adjust)) {
    return(NextMethod())
  }
  car::Anova(fit, type = if (third) "III" else "II", vcov. = vcov., test.statistic = test %||% "F")
}

# nolint end

# The table of `car::Anova()`.
car_table <- function(fit, third) {
  fit <- with_training(fit, "Anova()")
  best <- fit$model$best[[1]]
  blueprint <- fit$blueprints$mean
  places <- c(if (third && attr(blueprint$plain, "intercept")) 0, tested_places(fit))
  factors <- fitted_factors(fit, 1, TRUE)
  tests <- term_tests(fit, 1, places, factors)
  squares <- double(length(places))
  for (i in seq_along(places)) {
    others <- if (!third) containing_terms(fit, places[[i]])
    pair <- lapply(list(others, c(others, places[[i]])), solve_dropped, fit)
    squares[[i]] <- max(diff(vapply(pair, penalised_minimum, 0, fit$model$n)), 0)
    if (length(others) == 0) next
    left <- wald_df(fit, 1, factors, which(column_terms(fit) == places[[i]] & !best$aliased))
    tests[i, -1] <- as.list(test_between(fit, 1, pair[[1]], pair[[2]], left))
  }
  table <- data.frame(
    "Sum Sq" = c(squares, best$rss), Df = c(tests$edf, stats::df.residual(fit)),
    "F value" = c(tests$statistic, NA), "Pr(>F)" = c(tests$p.value, NA),
    row.names = make.unique(c(tests$term, "Residuals")), check.names = FALSE
  )
  if (has_link(fit)) {
    table <- stats::setNames(table[-nrow(table), ], c("Deviance", names(table)[-1]))
  }
  title <- sprintf("Anova Table (Type %s tests)\n", if (third) "III" else "II")
  anova_table(table, title, paste("Response:", blueprint$response))
}
