#' Robust errors, and other packages' tests
#'
#' With no `phi_*()` term, sandwich, lmtest and `car::Anova()` give what they do for [lm()] or
#' [glm()].
#'
#' # sandwich
#' `vcovHC()`, `vcovCL()`, `NeweyWest()` and the like treat the basis and the penalty as fixed. They
#' leave out the smoothing bias that [vcov()] allows for, so use them for plain effects. They go
#' with [coef()], whose curves are not centred. Give clusters as a vector. With no `family`,
#' `vcovCL()` by default makes the `"HC1"` correction, as it does for `lm`, and counts a curve by
#' its degrees of freedom. Random effects, a kernel matrix and `select = "bayes"` are refused.
#'
#' # lmtest
#' `coeftest()`, `coefci()` and `waldtest()` centre the curves as [summary()] does, unless given
#' `centered = FALSE`. A covariance that you give them goes with [coef()], as sandwich's do, and is
#' centred too. A penalised coefficient has no p value. `waldtest()` compares fits that have the
#' same `phi_*()` terms; for others, use [anova()][anova.basisreg].
#'
#' # car
#' `Anova()` tests `phi_*()` terms as [test_terms()] does. So it does plain terms, except that type
#' II tests leave out the interactions that contain a term.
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
  if (!is.null(x$model$rho)) {
    fail(
      "noise", "{.fn vcovHC} needs independent rows, and this fit has serial noise.",
      i = "Use {.fn vcovCL} or {.fn vcov}, or fit with {.code correlation = FALSE}."
    )
  }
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
  utils::getS3method("Anova", "default", envir = asNamespace("car"))(
    fit, if (third) "III" else "II", test.statistic = "F", vcov. = vcov.
  )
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
