#' Totals of the mean response
#'
#' Estimates a weighted sum of the mean response over some rows, with its uncertainty. Examples are
#' an abundance index over a grid of cells, the number of cases in a population, and a contrast,
#' whose weights have both signs. With a log link, simply adding the values of [predict()] gives too
#' low a total wherever the fit is uncertain. This function averages over that uncertainty.
#'
#' # Method
#' The total is computed for 500 joint draws from the posterior and their mirror images. The draws
#' are fixed, so the result is reproducible and does not use R's random numbers. With Gaussian
#' errors, the estimate equals the sum of the predictions. Its standard error is then exact for up
#' to 480 coefficients and points, and within about 3% for more.
#'
#' The limits are quantiles of the draws, corrected for simulation error and widened for the degrees
#' of freedom of the fit. They describe the mean response, and do not include the noise of new
#' observations.
#'
#' Rows in the same new group share one unknown random effect. A latent series is averaged over.
#' With skewed noise, the function adds up means rather than medians.
#'
#' # Rows far from the data
#' The variance of a spline grows without bound away from the data. With a log link, one remote row
#' could therefore dominate the total. To prevent this, the standard error of each row's linear
#' predictor is capped at 2, not counting the effect of a new group. With an inverse link, the cap
#' is a third of the linear predictor. If capped rows make up more than a tenth of a total, a
#' warning says that the data do not determine it. Leave such rows out, or use [phi_gp()], whose
#' variance is bounded.
#'
#' @param fit (`basisreg`) A fit of any model except a Cox model.
#' @param newdata (data frame, list or `NULL`) The rows. `NULL` gives the training rows.
#' @param weights (numeric) One number, or one for each row, evaluated in `newdata`.
#' @param by (vector, list, character or one-sided formula) Variables or column names that divide
#'   the rows into groups, each with its own total. They are evaluated in `newdata`.
#' @param level (number) The coverage of the intervals.
#' @return A data frame with a row for each group, in sorted order, and for each `class` of a
#'   categorical response. Its columns are the variables of `by`, `estimate` (the posterior mean),
#'   `std.error`, `conf.low` and `conf.high`. A total is `NA` if a row with a nonzero weight has a
#'   missing value. Several responses give a list of data frames.
#' @examples
#' fit <- basisreg(stations ~ phi_smooth(mag), quakes, family = "negbin")
#' events <- data.frame(mag = c(4.2, 4.6, 5, 5.4), count = c(40, 25, 10, 3))
#' predict_total(fit, events, weights = count)
#' predict_total(fit, events, weights = count, by = mag >= 5)
#' @export
predict_total <- function(fit, newdata = NULL, weights = 1, by = NULL, level = 0.95) {
  local_progress("Predicting totals")
  fit <- open_fit(fit)
  check_level(level)
  if (is_cox(fit$noise)) {
    fail(
      "family", "A Cox model has no mean response to add up.",
      i = "{.code predict(type = \"survival\")} gives its survival curves."
    )
  }
  parts <- if (fit$control$noise == "skewed") names(fit$blueprints) else "mean"
  at <- prediction_rows(fit, newdata, parts)
  data <- if (is.null(newdata)) fit$frame$columns else check_data(newdata, "newdata")
  weights <- total_weights(evaluate_argument(rlang::enquo(weights), "weights", data), at$n)
  groups <- total_groups(rlang::enquo(by), data, at$n)
  complete <- seq_len(at$n) %in% (at$complete %||% seq_len(at$n))
  unknown <- groups$code[is.na(weights) | (!complete & weights != 0)]
  weights[is.na(weights)] <- 0
  sums <- list(weights = weights[complete], code = groups$code[complete], count = groups$count)
  sums$trials <- total_trials(fit, newdata)
  list_responses(fit, function(fit, r) {
    found <- with_own_seed(summarise_totals(with_memo(fit), r, at, sums, level))
    group <- rep_len(seq_len(groups$count), nrow(found))
    found[group %in% unknown, ] <- NA
    classes <- if (has_classes(fit$noise)) {
      list(class = as_classes(rep(seq_along(fit$noise$levels) - 1, each = groups$count), fit))
    }
    columns <- c(lapply(groups$values, `[`, group), classes, found)
    names(columns) <- rev(make.unique(rev(names(columns))))
    as_table(lapply(columns, `[`, order(group)), nrow(found))
  })
}

total_weights <- function(weights, n) {
  if (!(is.numeric(weights) || is.logical(weights)) || !length(weights) %in% c(1, n)) {
    fail("argument", "{.arg weights} must be one number, or one per row, not {describe(weights)}.")
  }
  weights <- rep_len(as.double(weights), n)
  check_finite(weights[!is.na(weights)], "weights")
  weights
}

# The groups of `by`: each row's `code`, their `count`, and the `values` of its variables in each.
total_groups <- function(by, data, n) {
  columns <- by_columns(by, data)
  if (length(columns) == 0) {
    return(list(code = rep(1L, n), count = 1))
  }
  if (!all(vapply(columns, function(x) is.atomic(x) && NCOL(x) == 1 && length(x) == n, NA))) {
    fail(
      "argument", "{.arg by} must name columns of {.arg newdata}, or give a value for each row.",
      i = "There {?is/are} {n} row{?s}."
    )
  }
  ids <- lapply(columns, function(x) addNA(id_levels(x), ifany = TRUE))
  code <- as.integer(Reduce(cross_levels, lapply(ids, function(id) factor(as.integer(id)))))
  count <- max(code, 0)
  list(code = code, count = count, values = lapply(columns, `[`, match(seq_len(count), code)))
}

# The variables of `by`, as a named list.
by_columns <- function(by, data) {
  value <- evaluate_argument(by, "by", data)
  if (inherits(value, "formula") && length(value) == 2) {
    parts <- lapply(joined_parts(value[[2]], c("+", ":")), rlang::new_quosure, environment(value))
    return(do.call(c, lapply(parts, by_columns, data)))
  }
  label <- by_label(rlang::quo_get_expr(by))
  naming <- is.character(value) && all(value %in% names(data), !duplicated(value))
  if (naming && !label %in% names(data)) {
    return(as.list(data)[value])
  }
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  columns <- if (any(is.list(value), is.null(value))) as.list(value) else list(value)
  given <- rlang::names2(columns)
  stats::setNames(columns, ifelse(nzchar(given), given, label))
}

by_label <- function(expr) {
  if (rlang::is_call(expr, "$")) expr <- expr[[3]]
  if (is.language(expr)) rlang::as_label(expr) else "by"
}

# Behind a hurdle, a mean proportion depends on its trials.
total_trials <- function(fit, newdata) {
  if (!identical(fit$noise[["zero"]], "hurdle") || !heeds_weights(fit)) {
    return(NULL)
  }
  if (!is.null(newdata)) {
    fail(
      "family", "Behind a hurdle the mean depends on the trials, which new rows do not give.",
      i = "Add up {.code predict(fit, newdata, weights = trials)}."
    )
  }
  spread_weights(fit)
}

# The value of some code under a fixed stream of random numbers. The user's is left as it was.
with_own_seed <- function(code) {
  before <- get0(".Random.seed", globalenv(), inherits = FALSE)
  kinds <- RNGkind()
  on.exit(if (is.null(before)) {
    suppressWarnings(do.call(RNGkind, as.list(kinds)))
    rm(".Random.seed", envir = globalenv())
  } else {
    assign(".Random.seed", before, globalenv())
  })
  # set.seed() would discard the value that the Box-Muller generator keeps in hand.
  assign(".Random.seed", own_seed, globalenv())
  code
}

# A state of L'Ecuyer's generator, with normal values by inversion.
own_seed <- c(10407L, 12345L, 12345L, 12345L, 12345L, 12345L, 12345L)

# The columns of predict_total() for one response, with a row for each group within each class.
summarise_totals <- function(fit, r, at, sums, level) {
  columns <- if (has_classes(fit$noise)) length(fit$noise$levels) else 1
  if (is.null(at$rows)) {
    none <- double(sums$count * columns)
    return(data.frame(estimate = none, std.error = none, conf.low = none, conf.high = none))
  }
  curve <- predict_curve(fit, at$rows, r, has_own_df(fit))
  drawn <- draw_totals(fit, r, at$rows, c(sums, list(unseen = curve$unseen)))
  noise <- noise_total(fit, r, at$frame, sums)
  totals <- drawn$totals + noise$mean
  estimate <- c(totals %*% drawn$chances)
  spread <- row_spreads(totals - estimate, drawn$chances)
  widening <- ifelse(spread > 0, sqrt(1 + (noise$se / spread)^2), 1)
  scale <- total_scale(fit, totals, sums)
  units <- widening * t_quantile(level, total_df(fit, r, curve, sums))
  limits <- drawn_limits(scale$to(totals), drawn$linear, drawn$chances, units)
  warn_unknown(drawn$unknown, drawn$size)
  data.frame(
    estimate = estimate, std.error = spread * widening, conf.low = scale$from(limits[1, ]),
    conf.high = scale$from(limits[2, ])
  )
}

# What the noise adds to each total, its `mean`, with the `se` of that. Only skewed noise has one.
noise_total <- function(fit, r, frame, sums) {
  if (fit$control$noise != "skewed") {
    return(list(mean = 0, se = 0))
  }
  noise <- noise_at(fit, frame, r)
  chances <- stats::dnorm(skewed_nodes) / sum(stats::dnorm(skewed_nodes))
  moment <- function(power) {
    Reduce(`+`, Map(function(z, p) p * skewed_values(noise, z)^power, skewed_nodes, chances))
  }
  mean <- moment(1)
  # The mean of n rows has the noise's variance over n, of which the median has its own share.
  excess <- pmax(moment(2) - mean^2 - skewed_median_variance(fit, r), 0) / fit$model$n
  list(
    mean = c(group_sums(noise$sigma * mean, sums)),
    se = abs(c(group_sums(noise$sigma * sqrt(excess), sums)))
  )
}

# The variance of the fitted median, times the rows, for noise of scale 1.
skewed_median_variance <- function(fit, r) {
  precision <- sum(working_weights(fit) * noise_scale(fit, fit$frame, r)^2)
  fit$model$n * fit$model$best[[r]]$sigma^2 / precision
}

# The scale on which each total is nearest to normal: functions `to` it and `from` it.
total_scale <- function(fit, totals, sums) {
  curved <- has_link(fit) && (fit$noise$link != "identity" || has_classes(fit$noise))
  kind <- if (curved) link_family(fit$noise)$scale
  whole <- rep_len(group_sums(1, sums), nrow(totals))
  signed <- rep_len(group_sums(sign(sums$weights), sums), nrow(totals)) != abs(whole)
  shares <- totals / whole
  positive <- !is.null(kind) & !signed & whole != 0 & rowSums(shares <= 0) == 0
  bounded <- which(positive & identical(kind, "logit") & rowSums(shares >= 1) == 0)
  positive <- setdiff(which(positive), bounded)
  list(
    to = function(x) {
      x[positive, ] <- log(shares[positive, ]) * sign(whole[positive])
      x[bounded, ] <- stats::qlogis(shares[bounded, ]) * sign(whole[bounded])
      x
    },
    from = function(x) {
      x[positive] <- (whole * exp(x * sign(whole)))[positive]
      x[bounded] <- (whole * stats::plogis(x * sign(whole)))[bounded]
      x
    }
  )
}

# The quantiles of each row of draws `x` that lie so many normal `units` to either side. Sampling
# moves the tails of their `linear` part alike, and that is known to be normal. So each is read at
# the rank that the exact quantile has among those, and past the last draw along a chord.
drawn_limits <- function(x, linear, chances, units) {
  linear <- linear - c(linear %*% chances)
  reach <- units * row_spreads(linear, chances)
  ranked <- function(values) {
    order <- order(values)
    list(value = values[order], rank = cumsum(chances[order]) - chances[order] / 2)
  }
  vapply(seq_len(nrow(x)), function(i) {
    if (!isTRUE(reach[[i]] > 0)) {
      return(rep(sum(x[i, ] * chances) + reach[[i]], 2))
    }
    guide <- ranked(linear[i, ])
    own <- ranked(x[i, ])
    wanted <- c(-1, 0, 1) * reach[[i]]
    within <- pmin(pmax(wanted, min(guide$value)), max(guide$value))
    rank <- stats::approx(guide$value, guide$rank, within, ties = "ordered")$y
    found <- stats::approx(own$rank, own$value, rank, rule = 2, ties = "ordered")$y
    found[[2]] + (found[-2] - found[[2]]) * wanted[-2] / within[-2]
  }, double(2))
}

# The degrees of freedom of each total, as if its rows' errors moved together.
total_df <- function(fit, r, curve, sums) {
  if (is.null(curve$slopes)) {
    return(interval_df(fit))
  }
  rate <- if (has_link(fit)) abs(link_family(fit$noise)$mu.eta(curve$mean)) else 1
  sums$weights <- abs(sums$weights) * rate
  error <- c(group_sums(curve$se, sums))
  slopes <- group_sums(curve$slopes / (curve$se + (curve$se == 0)), sums)
  satterthwaite(fit, r, error^2, error * slopes)
}

# A total is not determined if rows whose predictor is unknown hold more than this share of it.
unknown_share <- 0.1

warn_unknown <- function(unknown, size) {
  share <- max((unknown / size)[size > 0], 0)
  if (share > unknown_share) {
    caution(
      "extrapolation",
      "{round(100 * share)}% of a total comes from rows of which the data say next to nothing.",
      x = "Its estimate and its upper limit may be far too low.",
      i = "Leave out the rows that are far from the data, or use {.fn phi_gp}."
    )
  }
}
