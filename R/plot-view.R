# A view says how some keys of a model can be drawn: `along` at most two numeric variables, with a
# curve or a map for each `level` that the discrete variables `by` take together.

#' The view of some keys, or `NULL` if they have too many dimensions
#' @param scene (list) A scene.
#' @param keys (character) The keys.
#' @param most (number) The most numeric variables.
#' @return `keys`, `along`, `by`, `level` (one per row of the fit), and the rows of each level in
#'   `groups`.
#' @noRd
new_view <- function(scene, keys, most = 2) {
  fit <- scene$fit
  names <- stats::setNames(as.list(keys), keys)
  for (blueprint in fit$blueprints) {
    traced <- traced_keys(blueprint, fit$frame, keys)
    names[traced] <- blueprint$needs[traced]
  }
  columns <- fit$frame$columns[unique(unlist(names, use.names = FALSE))]
  if (length(columns) > most + 4 || any(vapply(columns, NCOL, 0) > 1)) {
    return(NULL)
  }
  discrete <- vapply(columns, is_discrete, NA)
  if (sum(!discrete) > most) {
    return(NULL)
  }
  level <- if (any(discrete)) {
    factors <- lapply(unname(columns[discrete]), factor, exclude = NULL)
    interaction(factors, drop = TRUE, sep = ", ", lex.order = TRUE)
  }
  list(
    keys = keys, along = names(columns)[!discrete], by = names(columns)[discrete], level = level,
    groups = if (is.null(level)) list(scene$used) else split(scene$used, level[scene$used], TRUE)
  )
}

#' Is a variable drawn by level? Numbers that take at most two values are.
#' @param value (vector) The variable.
#' @noRd
is_discrete <- function(value) {
  is_categorical(value) || is.logical(value) || all(value == min(value) | value == max(value))
}

#' The computed keys that are drawn against their raw variables, as `log(x)` is against `x`
#' @param blueprint (list) A blueprint.
#' @param frame (list) The training frame.
#' @param keys (character) The keys to consider.
#' @noRd
traced_keys <- function(blueprint, frame, keys) {
  measured <- function(value) {
    !is_categorical(value) && !is.list(value) && NCOL(value) == 1 && all(is.finite(value))
  }
  Filter(function(key) {
    value <- frame$columns[[key]]
    raw <- frame$columns[blueprint$needs[[key]]]
    simple <- NCOL(value) > 1 || (length(raw) == 1 && !is_discrete(value))
    simple && length(raw) > 0 && all(vapply(raw, measured, NA))
  }, setdiff(intersect(keys, names(blueprint$variables)), blueprint$unstable))
}

#' A variable of a fit, as bare numbers
#' @param scene (list) A scene.
#' @param name (string) The variable.
#' @param rows (integer) Places in the fit's frame.
#' @noRd
scene_values <- function(scene, name, rows = scene$used) {
  as.double(scene$fit$frame$columns[[name]][rows])
}

#' The axis of a variable of a fit
#' @inheritParams scene_values
#' @noRd
scene_axis <- function(scene, name) variable_axis(name, scene$fit$frame$columns[[name]])

#' Where to evaluate a curve: evenly, and also at quantiles, which serve a skewed variable
#' @param scene (list) A scene.
#' @param name (string) The variable.
#' @param values (double) Its values.
#' @noRd
curve_places <- function(scene, name, values) {
  ends <- range(values)
  count <- max(150, 5 * sum(scene$fit$model$best[[1]]$edf))
  for (term in Filter(function(term) identical(term$inputs, name), scene$fit$model$terms)) {
    # A range that the user gave is the curve's domain.
    ends <- range(ends, term$traits[["domain"]])
    count <- max(count, 16 * diff(ends) / term$traits[["cycle"]])
  }
  even <- seq(ends[[1]], ends[[2]], length.out = min(count, 4000))
  shown <- values[scatter_rows(length(values), most_points)]
  bulk <- stats::quantile(shown, 1:99 / 100, names = FALSE)
  sort(unique(c(even, bulk)))
}

#' Copies of training rows with some variables moved, and the view's keys computed from them
#' @param scene (list) A scene.
#' @param view (list) A view.
#' @param rows (integer) Places in the fit's frame.
#' @param values (named list) For each variable to move, a bare number per row.
#' @return A frame, without the rows where a key is not finite. Its `row_names` are places in
#'   `rows`.
#' @noRd
moved_frame <- function(scene, view, rows, values) {
  fit <- scene$fit
  frame <- frame_rows(fit$frame, rows)
  frame$row_names <- seq_along(rows)
  for (name in names(values)) {
    frame$columns[[name]] <- restore_type(values[[name]], prototype(frame$columns[[name]]))
  }
  defined <- rep(TRUE, frame$n)
  for (blueprint in fit$blueprints) {
    for (key in traced_keys(blueprint, fit$frame, view$keys)) {
      scope <- frozen_scope(frame$columns[blueprint$needs[[key]]], blueprint$constants)
      frame$columns[[key]] <- suppressWarnings(compute_variable(blueprint$variables[[key]], scope))
      defined <- defined & is.finite(rowSums(as.matrix(as_numbers(frame$columns[[key]], key))))
    }
  }
  frame_rows(frame, which(defined))
}
