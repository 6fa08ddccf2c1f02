# The tables of a fit with a link. With no phi term they are glm()'s own, made by refitting.

# Is a fit one that `glm()` could have made?
is_glm <- function(fit) {
  has_link(fit) && length(fit$model$terms) == 0 && is.null(c(fit$chunks, fit$blueprints$sigma)) &&
    !isFALSE(link_family(fit$noise)$glm) && (searched_variance(fit) %||% 1) == 1
}

# Such a fit as an object of class `glm`, with its shape held.
as_glm <- function(fit) {
  rows <- mold(fit$blueprints$mean, fit$frame, response = TRUE)
  x <- stats::model.matrix(fit)
  family <- as_family(fit$noise)
  # This is how the methods for glm tell a dispersion of 1.
  if (!is.null(searched_variance(fit)) && family$family != "binomial") family$family <- "poisson"
  table <- list(y = rows$observed, x = x)
  start <- unname(fit$model$best[[1]]$coefficients)
  found <- suppressWarnings(do.call(stats::glm, list(
    if (ncol(x) > 0) y ~ 0 + x else y ~ 0, family, table,
    weights = rows$weights, offset = rows$offset, start = start
  )))
  names(found$coefficients) <- colnames(x)
  found[c("x", "terms", "formula", "aic", "null.deviance", "df.null")] <- list(
    x, stats::terms(fit), stats::formula(fit), stats::AIC(fit), null_deviance(fit),
    fit$model$n - rows$intercept
  )
  found
}

# The test that suits a fit's dispersion, or the user's.
deviance_test <- function(fit, test) {
  usual <- if (is.null(searched_variance(fit))) "F" else "Chisq"
  sub("LRT", "Chisq", check_choice(test %||% usual, c("Chisq", "LRT", "F", "none"), "test"))
}

# The name of the column of p values of such a test.
chance_column <- function(test) if (test == "F") "Pr(>F)" else "Pr(>Chi)"

# The analysis of deviance of one fit or several.
anova_deviance <- function(fits, test) {
  fit <- fits[[1]]
  # Whole fits compare by their deviances, which need no rows.
  unchunked <- lapply(fits, replace, "chunks", list(NULL))
  exact <- all(vapply(if (length(fits) > 1) unchunked else fits, is_glm, NA))
  if (length(fits) > 1) {
    table <- deviance_between(fits, test, exact)
  } else if (exact) {
    table <- suppressWarnings(stats::anova(as_glm(fit), test = if (test == "none") FALSE else test))
    attr(table, "heading") <- "Terms added sequentially (first to last)"
  } else {
    table <- deviance_terms(fit, tested_places(fit))[c("Df", "Deviance")]
    table <- with_tests(table, term_tests(fit)[3:4], test)
  }
  model <- paste0("Model: ", family_name(fit$noise), ", link: ", fit$noise$link)
  anova_table(
    table, "Analysis of Deviance Table\n", model, paste("Response:", fit$blueprints$mean$response),
    attr(table, "heading"), if (!exact) adjusted_note
  )
}

# The degrees of freedom and the deviance that each of some terms accounts for, given the others. It
# also gives the `edf` that the model loses without it, since other terms take over some.
deviance_terms <- function(fit, places) {
  lost <- lost_without(list(solve_dropped(integer(), fit)), lapply(places, solve_dropped, fit))
  data.frame(
    Df = dropped_df(fit, places, lost), Deviance = lost$squares, edf = lost$df,
    row.names = make.unique(term_labels(fit)[places])
  )
}

# A table with the tests of a penalised fit.
with_tests <- function(table, tests, test) {
  if (test != "none") table[c("F", chance_column(test))] <- list(tests[, 1], tests[, 2])
  table
}

# The table that compares several fits.
deviance_between <- function(fits, test, exact) {
  heading <- check_nested(fits)
  each <- function(fun) vapply(fits, fun, 0, USE.NAMES = FALSE)
  left <- each(stats::df.residual)
  deviance <- each(stats::deviance)
  # Deviances under different shapes do not compare, but likelihoods do.
  loss <- if (is.null(fits[[1]]$noise$shape)) deviance else -2 * each(link_likelihood)
  table <- data.frame(
    "Resid. Df" = left, "Resid. Dev" = deviance, Df = df_between(fits),
    Deviance = c(NA, -diff(loss)), row.names = as.character(seq_along(fits)), check.names = FALSE
  )
  if (!exact) {
    table <- with_tests(
      table, rbind(NA, t(mapply(test_nested, fits[-length(fits)], fits[-1]))), test
    )
  } else if (test != "none") {
    largest <- fits[[which.min(left)]]
    df <- if (is.null(searched_variance(largest))) min(left) else Inf
    table <- stats::stat.anova(table, test, largest$noise$dispersion, df, largest$model$n)
  }
  structure(table, heading = heading)
}

# As drop_squares(), for a fit with a link.
drop_deviance <- function(fit, places, chosen, tests, test, k) {
  lost <- rbind("<none>" = 0, deviance_terms(fit, places))
  table <- data.frame(
    Df = c(NA, lost$Df[-1]), Deviance = stats::deviance(fit) + lost$Deviance,
    AIC = stats::AIC(fit, k = k) + lost$Deviance / fit$noise$dispersion -
      k * (lost$edf + c(0, chosen[places])),
    row.names = row.names(lost)
  )
  with_tests(table, tests, deviance_test(fit, test))
}

# The limits of some coefficients from their profile likelihood, or `NULL` if there is none.
profile_limits <- function(fit, names, level) {
  no_minimum <- unlist(fit$noise[c("bounded", "separated", "other_deviance")])
  if (!is_glm(fit) || any(no_minimum) || interval_df(fit) == 0) {
    return(NULL)
  }
  found <- as_glm(fit)
  found$terms <- attr(found$model, "terms")
  places <- match(names, names(found$coefficients))
  limits <- explain_errors(
    suppressMessages(suppressWarnings(stats::confint(found, places, level))),
    "profile", "The likelihood cannot be profiled.", i = "Use {.fn confint.default}."
  )
  matrix(limits, ncol = 2)
}
