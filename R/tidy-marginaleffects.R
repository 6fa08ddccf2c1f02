# Methods for marginaleffects, which passes arguments of its own through `...`. The help page is in
# tidy-emmeans.R.

# Add basisreg to the classes that marginaleffects accepts.
register_marginaleffects <- function() {
  classes <- union(getOption("marginaleffects_model_classes"), "basisreg")
  options(marginaleffects_model_classes = classes)
}

# nolint start: object_name_linter.

#' @exportS3Method marginaleffects::get_coef
get_coef.basisreg <- function(model, ...) {
  model <- open_single(model, "marginaleffects")
  values <- unmoved_coefficients(model)
  origin <- coefficient_origin(model)
  if (is.null(origin)) values else structure(values + c(origin), origin = origin)
}

#' @exportS3Method marginaleffects::set_coef
set_coef.basisreg <- function(model, coefs, ...) {
  model <- open_coefficients(model)
  best <- model$model$best[[1]]
  own <- seq_len(sum(is_fixed(model)))
  counts <- length(own) + c(0, length(beyond_names(model)))
  wanted <- paste(length(own), "finite numbers")
  check_numbers(coefs, "coefs", wanted, function(x) length(x) %in% counts)
  origin <- attr(coefs, "origin") %||% coefficient_origin(model)
  if (!is.null(origin)) {
    unmoved <- unmoved_coefficients(model)
    step <- c(coefs) - (unmoved + c(origin))
    if (attr(origin, "linear") && sum(step != 0) <= 1) model$tangent_at <- model$model
    coefs <- unmoved + step
  }
  coefs <- c(coefs, double(max(counts) - length(coefs)))
  model$beyond <- utils::tail(coefs, diff(counts))
  reported <- replace(best$coefficients, is_fixed(model), coefs[own])
  units <- column_units(best)
  # A constant input of phi_linear() has an infinite scale, and no effect.
  values <- ifelse(is.finite(units$scale), reported * units$scale, 0)
  values <- move_centres(best, cbind(values), units$center / units$scale, 1)
  model$model$best[[1]]$coefficients <- c(values)
  model
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.basisreg <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  model <- open_coefficients(model)
  usual <- stats::vcov(model)
  check_cancellation(model, fixed_covariance(model, usual))
  if (is.null(vcov) || isTRUE(vcov)) vcov <- usual
  if (rlang::is_string(vcov) || rlang::is_formula(vcov)) vcov <- named_covariance(model, vcov)
  if (is.function(vcov)) vcov <- vcov(model)
  beyond <- beyond_names(model)
  given <- !rownames(vcov) %in% beyond
  own <- fixed_covariance(model, if (all(given)) vcov else vcov[given, given, drop = FALSE])
  names <- c(rownames(own), beyond)
  covariance <- structure(diag(1, length(names)), dimnames = list(names, names))
  covariance[seq_len(nrow(own)), seq_len(nrow(own))] <- own
  covariance
}

#' @exportS3Method marginaleffects::get_predict
get_predict.basisreg <- function(model, newdata = NULL, type = "response", ...) {
  model <- open_single(model, "marginaleffects")
  type <- check_choice(type %||% "response", c("response", "link"), "type")
  excluded <- passed_exclusions(model, list(...), "marginaleffects")
  at <- prediction_rows(model, newdata, excluded = excluded)
  perturbed <- !is.null(model[["beyond"]])
  if (perturbed && !is.null(at$rows)) {
    check_outside_gaps(model, model$model$best[[1]], at$rows, excluded)
  }
  if (any(predicts_classes(model, type), has_further(model) & type == "response")) {
    return(joint_estimates(model, newdata, type, excluded))
  }
  curve <- predict_curve(model, at$rows, 1, FALSE, excluded)
  if (any(model[["beyond"]] != 0) && !is.null(at$rows)) {
    curve$mean <- curve$mean + c(beyond_columns(model, at$rows, excluded) %*% model$beyond)
  }
  estimate <- unname(at$pad(curve$mean))
  table <- data.frame(rowid = newdata[["rowid"]] %||% seq_along(estimate), estimate = estimate)
  if (type == "response" && has_link(model)) {
    table$estimate <- unname(at$pad(moved_response(model, curve, at$rows, excluded)))
    limits <- if (!any(perturbed, is_joint(model$noise))) {
      linked_limits(model, at, excluded, estimate)
    }
    table[names(limits)] <- limits
  }
  table
}

# nolint end

# The robust covariance that marginaleffects means by a name, or by a formula of clusters.
named_covariance <- function(fit, name) {
  open_robust(fit)
  if (rlang::is_formula(name)) {
    return(sandwich::vcovCL(fit, row_clusters(fit, name)))
  }
  types <- c("HC", paste0("HC", c(0:5, "4m")))
  others <- list(
    HAC = sandwich::vcovHAC, NeweyWest = sandwich::NeweyWest, kernHAC = sandwich::kernHAC,
    OPG = sandwich::vcovOPG
  )
  known <- c(types, names(others), "stata", "robust")
  name <- check_choice(c(known[tolower(known) == tolower(name)], name)[[1]], known, "vcov")
  type <- switch(name, stata = "HC1", robust = , HC = "HC3", name)
  if (type %in% types) sandwich::vcovHC(fit, type) else others[[name]](fit)
}

unmoved_coefficients <- function(fit) {
  beyond <- beyond_names(fit)
  c(stats::coef(fit)[is_fixed(fit)], stats::setNames(double(length(beyond)), beyond))
}

# Are the estimates being computed "linear" in the predictions, or "curved"? Else it gives `NULL`.
estimate_shape <- function(fit) {
  asked <- calling_frame(marginaleffects::comparisons) %||%
    calling_frame(marginaleffects::predictions)
  if (!is.null(asked)) {
    kind <- asked$comparison %||% "difference"
    linear <- rlang::is_string(kind) && grepl("^(difference|dydx|dyex)", kind)
    plain <- is.null(asked$hypothesis) && is.null(asked$byfun) && !is_joint(fit$noise)
    if (linear && plain) "linear" else "curved"
  }
}

# The share of the predictor by which a step in a coefficient moves it. A slope is taken over 1e-4
# of a range, so the second leaves as many digits to rounding as to curvature.
predictor_steps <- c(linear = 1, curved = 1e-6)

# marginaleffects steps each coefficient by a tiny share of its value, which is lost to rounding for
# one near 0. So while it computes estimates, coefficients are measured from this distant origin.
coefficient_origin <- function(fit) {
  shape <- estimate_shape(fit)
  if (is.null(shape) || beyond_coefficients(fit)) {
    return(NULL)
  }
  table <- coefficient_table(fit, 1)[is_fixed(fit), , drop = FALSE]
  x <- sampled_columns(fit)
  change <- predictor_steps[[shape]] * max(abs(x %*% table[, 1]))
  # The sampled rows may miss a column.
  most <- pmax(change, table[, 2] / 1000, na.rm = TRUE)
  steps <- pmin(change / apply(abs(x), 2, max), most, na.rm = TRUE)
  steps <- c(ifelse(table[, 1] < 0, -steps, steps), rep(1 / 1000, length(beyond_names(fit))))
  structure(unname(steps) / sqrt(.Machine$double.eps), linear = shape == "linear")
}

# The fixed columns at enough training rows to show their sizes.
sampled_columns <- function(fit) {
  rows <- mold(fit$blueprints$mean, frame_rows(fit$frame, thin(seq_len(fit$frame$n), 200)))
  reported_columns(fit, rows)[, is_fixed(fit), drop = FALSE]
}

# The mean response. After a long step it follows the tangent, so that the difference is exact.
moved_response <- function(fit, curve, rows, excluded) {
  if (is.null(fit[["tangent_at"]])) {
    return(response_curve(fit, curve)$mean)
  }
  fit$model <- fit$tangent_at
  before <- predict_curve(fit, rows, 1, FALSE, excluded)
  rise <- level_average(fit, "mu.eta", before) * (curve$mean - before$mean)
  response_curve(fit, before)$mean + rise
}

# The fixed curves that may bend beyond their data in ways that their coefficients do not describe.
open_ended_terms <- function(fit) {
  terms <- fit$model$best[[1]]$terms
  terms[with_trait(terms, "open_ended") & !is_random(fit$blueprints$mean) & !is_joint(fit$noise)]
}

# Each end of each such curve has one more coefficient for that, which is standard normal.
beyond_names <- function(fit) {
  curves <- vapply(open_ended_terms(fit), function(term) max(1, length(term$levels)), 0)
  sprintf("(beyond)%d", seq_len(2 * sum(curves)))
}

# Their columns, which give each row the variance that it has in predict().
beyond_columns <- function(fit, rows, excluded) {
  best <- fit$model$best[[1]]
  columns <- lapply(open_ended_terms(fit), function(term) {
    ends <- matrix(0, rows$n, 2)
    if (!(count_plain(fit) + term$id) %in% excluded && best$lambda[[term$id]] > 0) {
      variance <- extra_prior(best, term, rows, term_columns(term, rows), FALSE, FALSE)
      above <- c(term_input(term, rows)) > mean(phi_survey(term$basis)$extent)
      ends <- cbind(!above, above) * sqrt(variance) * sign(rows$multipliers[[term$id]] %||% 1)
    }
    split_by_level(best$sigma * ends, term, rows$by[[term$id]])
  })
  do.call(cbind, c(list(matrix(0, rows$n, 0)), columns))
}

# The predictions of a fit with several predictors. Each class is a `group`.
joint_estimates <- function(fit, newdata, type, excluded) {
  wanted <- list(
    se = FALSE, shown = FALSE, interval = "none", marginal = FALSE, scale = type, level = 0.95
  )
  found <- predict_means(fit, newdata, excluded, NULL, wanted)
  table <- data.frame(
    rowid = newdata[["rowid"]] %||% seq_len(NROW(found)), estimate = c(unname(found))
  )
  if (is.matrix(found)) table$group <- factor(colnames(found), colnames(found))[c(col(found))]
  table
}

# The limits of single predictions by way of the link, which it forms only for classes it lists.
linked_limits <- function(fit, at, excluded, predictor) {
  asked <- calling_frame(marginaleffects::predictions)
  single <- isFALSE(asked$by) && is.null(asked$hypothesis) && is.null(asked$type)
  if (!single || isFALSE(asked$vcov) || is.null(at$rows)) {
    return(list())
  }
  df <- if (is.numeric(asked$df)) asked$df else Inf
  if (is.character(asked$df) || isTRUE(asked$df)) df <- insight::get_df(fit)
  x <- reported_columns(fit, at$rows, excluded)[, is_fixed(fit), drop = FALSE]
  x <- cbind(x, beyond_columns(fit, at$rows, excluded))
  errors <- at$pad(sqrt(rowSums(x %*% get_vcov.basisreg(fit, asked$vcov) * x)))
  half <- stats::qt((1 + asked$conf_level) / 2, df) * unname(errors)
  stats::setNames(limits_about(predictor, half, link_family(fit$noise)), c("conf.low", "conf.high"))
}

# An opened fit, whose uncertainty must be that of its coefficients.
open_coefficients <- function(fit) {
  fit <- open_single(fit, "marginaleffects")
  if (beyond_coefficients(fit)) {
    refuse_coefficients(if (fit$control$average) "{.code select = \"bayes\"}" else "{.fn phi_gp}")
  }
  fit
}

# Refuse rows where more than 1% of the variance is outside the coefficients.
check_outside_gaps <- function(fit, posterior, rows, excluded) {
  posterior <- without_terms(posterior, fit$blueprints$mean, c(excluded, random_places(fit)))
  included <- posterior$terms[posterior$included %||% TRUE]
  served <- vapply(open_ended_terms(fit), `[[`, 0, "id")
  for (term in Filter(function(term) !term$id %in% served && has_remainder(term, rows), included)) {
    lambda <- posterior$lambda[[term$id]]
    dropped <- extra_prior(posterior, term, rows, term_columns(term, rows), FALSE, FALSE)
    se <- evaluate_blocks(list(replace(posterior, c("sigma", "weight"), 1)), rows, TRUE)$se
    if (lambda > 0 && any(dropped > 0.01 * se^2)) {
      refuse_coefficients("rows in a gap in the data, or far beyond them")
    }
  }
}

# Refuse columns whose cancellation would magnify rounding, or curvature, past a tolerated share.
check_cancellation <- function(fit, covariance) {
  x <- sampled_columns(fit)
  uncancelled <- c(abs(x) %*% sqrt(diag(covariance)))^2
  ratio <- max(0, uncancelled / abs(rowSums(x %*% covariance * x)), na.rm = TRUE)
  curved <- identical(estimate_shape(fit), "curved")
  error <- max(.Machine$double.eps * ratio, curved * predictor_steps[["curved"]] * sqrt(ratio))
  if (error > tolerated_rounding[["marginaleffects"]]) {
    fail(
      "coefficients", "marginaleffects cannot give standard errors for columns that are so alike.",
      x = "Their coefficients nearly cancel, as in a wide basis or the powers of a year.",
      i = "Use the emmeans package, {.fn poly}, a smaller {.arg width}, or {.code vcov = FALSE}."
    )
  }
}

# Refuse standard errors that would be too small.
refuse_coefficients <- function(cause) {
  fail(
    "coefficients", paste0("marginaleffects cannot give standard errors for ", cause, "."),
    x = "It uses the coefficients, and part of the uncertainty is outside them.",
    i = "Use the emmeans package, or give {.code vcov = FALSE}."
  )
}
