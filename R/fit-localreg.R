#' Nearest neighbours and local linear smoothing
#'
#' Two smoothers that use no basis. `"knn"` averages the responses of the `k` nearest rows.
#' `"linear"` fits a linear model to those rows, with tricube weights that reach zero at 1.1 times
#' the distance of the farthest. Inputs are scaled to unit standard deviation, and neighbours are
#' found with \pkg{RANN}.
#'
#' Rows that tie with the `k`th neighbour are also used, up to 1,000 of them, so the order of the
#' rows does not matter. `"knn"` divides the remaining weight equally among them. If rows are
#' duplicated, as in a bootstrap sample, `k` is chosen on the distinct rows.
#'
#' Intervals allow for the noise and for the variance of the local estimate, but not for its bias.
#'
#' @inheritParams basisreg
#' @param formula (formula) A response and numeric inputs, such as `y ~ x + log(z)` or `y ~ .`.
#' @param method (string) `"linear"` for local linear smoothing, or `"knn"` for nearest neighbours.
#' @param k (whole number or `NULL`) The number of neighbours. `NULL` chooses up to 2,000 by
#'   leave-one-out cross-validation on at most 2,000 rows.
#' @param ... Must be empty.
#' @return An object of class `localreg`. It has the elements `k`, `sigma`, `edf` and `tuning`, a
#'   data frame of the values of `k` that were tried and their `loo` scores. It has methods for
#'   `print()`, [predict()][predict.localreg], `fitted()`, `residuals()`, `update()` and
#'   `autoplot()`.
#' @examples
#' fit <- localreg(waiting ~ eruptions, faithful)
#' fit
#' predict(fit, data.frame(eruptions = 3), interval = "prediction")
#' @export
localreg <- function(formula, data = NULL, method = c("linear", "knn"), k = NULL, ...,
                     subset = NULL,
                     na.action = getOption("na.action")) { # nolint: object_name_linter.
  check_dots(...)
  control <- list(method = check_choice(method, c("linear", "knn")), k = check_count(k, "k"))
  read <- read_model(formula, NULL, data, rlang::enquos(subset = subset), na.action)
  blueprint <- read$blueprints$mean
  if (length(c(blueprint$terms, blueprint$offsets)) > 0 || length(blueprint$plain_keys) == 0) {
    fail(
      "formula", "{.fn localreg} takes plain inputs, with no {.code phi_*()} term or offset.",
      i = "Write {.code y ~ x + z}."
    )
  }
  local_progress("Fitting")
  fit <- fit_local(read$blueprints, read$frame, control)
  with_call(fit, match.call(), "localreg")
}

# Fit a local smoother to a training frame.
fit_local <- function(blueprints, frame, control) {
  check_some_rows(frame$n, frame$incomplete)
  for (key in blueprints$mean$plain_keys) as_numbers(frame$columns[[key]], key)
  blueprints$mean <- learn_columns(blueprints$mean, frame)
  rows <- mold(blueprints$mean, frame, response = TRUE)
  if (NCOL(rows$y) > 1) fail("responses", "{.fn localreg} needs a single response.")
  if (rows$n < max(2, control[["k"]])) {
    fail(
      "data", "{.fn localreg} needs at least {max(2, control[['k']])} rows, and has {rows$n}.",
      i = "Use a smaller {.arg k}."
    )
  }
  rounded <- column_rounding(rows$x)
  moments <- cpp_moments(undo_rounding(rows$x, rounded), rep(1, rows$n))
  constant <- moments[2, ] == 0
  idle <- colnames(rows$x)[constant & blueprints$mean$assign > 0]
  if (length(idle) > 0) {
    caution("constant", "{.var {idle}} {?is/are} constant, and add{?s/} nothing.")
  }
  if (all(constant)) fail("data", "No input varies, so no row is nearer than another.")
  fit <- list(
    version = format_version, blueprints = blueprints, frame = frame, control = control,
    varying = !constant, moments = moments[, !constant, drop = FALSE], y = as.vector(rows$y)
  )
  fit$rounded <- rounded
  fit$x <- local_points(fit, rows)
  judged <- spread_rows(cbind(fit$x, fit$y), 2000)
  fit$tuning <- if (has_copies(fit)) tune_without_copies(fit) else tune_neighbours(fit, judged)
  tied <- fit$tuning$loo <= min(fit$tuning$loo) * (1 + 1e-9) + 1e-28 * stats::var(fit$y)
  fit$k <- control[["k"]] %||% max(fit$tuning$k[tied])
  at <- smooth_points(fit, fit$x[judged, , drop = FALSE], fit$k, judged, leave_out = FALSE)[[1]]
  # For a linear smoother S, the residuals' expected sum of squares is sigma^2 tr (I - S)'(I - S).
  left <- mean(1 - 2 * at[, "own"] + at[, "variance"])
  fit$edf <- rows$n * mean(at[, "own"])
  fit$df <- max(rows$n * left, 1)
  fit$sigma <- if (left > 1e-3) {
    sqrt(mean((fit$y[judged] - at[, "mean"])^2) / left)
  } else {
    sqrt(fit$tuning$loo[fit$tuning$k == min(fit$k, rows$n - 1)] / 2)
  }
  structure(fit, class = "localreg")
}

# The standardised inputs of molded rows.
local_points <- function(fit, rows) {
  x <- undo_rounding(rows$x, fit$rounded)
  cpp_standardise(x[, fit$varying, drop = FALSE], fit$moments[1, ], fit$moments[2, ])
}

# Are a fit's tied rows all copies, as in a bootstrap? A copy would give a left-out row away.
has_copies <- function(fit) {
  rows <- list(n = length(fit$y), inputs = list(fit$x), y = fit$y, intercept = TRUE)
  ties <- summarise_ties(tabulate_ties(rows, new_source(response_survey(rows), rows)), rows$n, 1)
  is.null(fit$control[["k"]]) && isTRUE(ties$toll == 0 && rows$n - ties$df > ncol(fit$x) + 2)
}

# The tuning of the distinct rows, with each k raised in proportion to the copies.
tune_without_copies <- function(fit) {
  distinct <- !duplicated(fit$x)
  fit[c("x", "y")] <- lapply(fit[c("x", "y")], take_rows, distinct)
  tuning <- tune_neighbours(fit, spread_rows(cbind(fit$x, fit$y), 2000))
  transform(tuning, k = round(tuning$k / mean(distinct)))
}

# The leave-one-out error of each candidate number of neighbours.
tune_neighbours <- function(fit, judged) {
  most <- min(length(fit$y) - 1, 2000)
  least <- min(most, if (fit$control$method == "linear") ncol(fit$x) + 2 else 1)
  score <- function(k) {
    at <- smooth_points(fit, fit$x[judged, , drop = FALSE], k, judged, leave_out = TRUE)
    data.frame(k = k, loo = vapply(at, function(part) mean((fit$y[judged] - part[, "mean"])^2), 0))
  }
  if (!is.null(fit$control[["k"]])) {
    return(score(min(fit$control[["k"]], length(fit$y) - 1)))
  }
  if (most <= 200) {
    return(score(least:most))
  }
  coarse <- score(unique(round(least * (most / least)^(0:24 / 24))))
  around <- coarse$k[pmin(pmax(which.min(coarse$loo) + c(-1, 1), 1), nrow(coarse))]
  finer <- setdiff(thin(around[[1]]:around[[2]], 20), coarse$k)
  tuning <- rbind(coarse, if (length(finer) > 0) score(finer))
  tuning[order(tuning$k), ]
}

# Local estimates at some points. For each `k`, it gives a matrix with columns `mean`, `variance`
# (in units of sigma^2) and `own`, the weight of the point's own row.
smooth_points <- function(fit, points, k, own = NULL, leave_out = FALSE) {
  size <- max(1, 2^21 %/% (max(k) + 1000))
  all <- seq_len(nrow(points))
  blocks <- lapply(split(all, (all - 1) %/% size), function(block) {
    tick(paste("row", big(block[[1]]), "of", big(nrow(points))))
    at <- points[block, , drop = FALSE]
    near <- find_neighbours(fit$x, at, max(k), if (leave_out) own[block])
    lapply(k, function(count) {
      weights <- neighbour_weights(fit, at, near, count)
      index <- near$index[, seq_len(ncol(weights)), drop = FALSE]
      cbind(
        mean = rowSums(weights * fit$y[index]), variance = rowSums(weights^2),
        own = rowSums(weights * (index == (own[block] %||% 0)))
      )
    })
  })
  lapply(seq_along(k), function(i) do.call(rbind, lapply(blocks, `[[`, i)))
}

# Distances this close are tied: rounding must not decide between rows on a regular grid.
tie_tolerance <- 1e-9

# The nearest rows to each point, with those tied with the last. It gives matrices `index` and
# `distance`, with the nearest first.
find_neighbours <- function(x, at, k, without) {
  k <- k + !is.null(without)
  for (extra in c(2, 32, 1000)) {
    found <- RANN::nn2(x, at, min(nrow(x), k + extra))
    last <- ncol(found$nn.idx)
    if (last == nrow(x) || all(found$nn.dists[, last] > found$nn.dists[, k] + tie_tolerance)) break
  }
  near <- list(index = found$nn.idx, distance = found$nn.dists)
  if (is.null(without)) {
    return(near)
  }
  drop <- near$index == without
  drop[rowSums(drop) == 0, last] <- TRUE
  lapply(near, function(values) matrix(t(values)[!t(drop)], nrow(at), byrow = TRUE))
}

# The weight of each neighbour's response in the estimate at each point.
neighbour_weights <- function(fit, at, near, k) {
  radius <- near$distance[, k]
  last <- k
  while (last < ncol(near$distance) && any(near$distance[, last + 1] <= radius + tie_tolerance)) {
    last <- last + 1
  }
  distance <- near$distance[, seq_len(last), drop = FALSE]
  taken <- distance <= radius + tie_tolerance
  if (fit$control$method == "knn") {
    inside <- distance < radius - tie_tolerance
    return((inside + (taken & !inside) * (k - rowSums(inside)) / rowSums(taken & !inside)) / k)
  }
  ratio <- distance / (1.1 * radius + tie_tolerance)
  closeness <- taken * (1 - ratio * ratio * ratio)
  cpp_local_linear(
    fit$x, at, near$index[, seq_len(last), drop = FALSE], closeness * closeness * closeness
  )
}
