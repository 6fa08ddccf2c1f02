# A view says how some keys of a model can be drawn: `along` at most three numeric variables, with
# a curve or maps for each `level` that the discrete variables `by` take together. A scene
# holds the `fit`, and the places in its frame of the rows `used`.

# More rows than this only blacken a plot.
most_points <- 5000

# The view of some keys, or `NULL` if they have too many dimensions. It gives `keys`, `along`, `by`,
# `level` (one per row of the fit), and the rows of each level in `groups`.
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

# Can a term be drawn as a row of maps, given three inputs? Not one that is a sum of their lines.
is_mappable <- function(term) !is.null(term) && !takes_factors(term) && !has_trait(term, "signal")

# The name of the one among three variables that a row of maps steps through: the last that is a
# date, a time or a duration, or else the last. Fewer variables give `NULL`.
sliced_input <- function(columns) {
  if (length(columns) == 3) {
    timed <- vapply(columns, function(value) !is.null(time_unit(prototype(value))), NA)
    utils::tail(names(columns)[timed | !any(timed)], 1)
  }
}

# More maps than this in a row would be too small to read.
most_slices <- 4

# The values at which those maps are drawn: some that occur, from the first to the last.
slice_times <- function(values) thin(sort(unique(values)), most_slices)

# Is a variable drawn by level? Numbers that take at most two values are.
is_discrete <- function(value) {
  is_categorical(value) || is.logical(value) || all(value == min(value) | value == max(value))
}

# The computed keys that are drawn against their raw variables, as `log(x)` is against `x`.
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

# A variable of a fit, as bare numbers.
scene_values <- function(scene, name, rows = scene$used) {
  as.double(scene$fit$frame$columns[[name]][rows])
}

# The `ends` of a curve, and the `count` of even places that follow it.
curve_domain <- function(scene, name, values) {
  ends <- range(values)
  count <- 150
  places <- NULL
  for (term in scene$fit$model$terms) {
    if (!name %in% c(term$inputs, raw_names(scene$fit$blueprints$mean, term$inputs))) next
    edf <- scene$fit$model$best[[1]]$edf[[term$id + 1]]
    count <- max(count, 5 * edf / max(1, length(term$levels)))
    if (!identical(term$inputs, name)) next
    # A range that the user gave is the curve's domain.
    ends <- range(ends, term$traits[["domain"]])
    count <- max(count, 16 * diff(ends) / term$traits[["cycle"]])
    places <- c(places, term$traits[["places"]])
  }
  list(ends = ends, count = min(count, 4000), places = places)
}

# Where to draw a curve: evenly, and also at quantiles, which serve a skewed variable.
curve_places <- function(scene, name, values) {
  domain <- curve_domain(scene, name, values)
  even <- seq(domain$ends[[1]], domain$ends[[2]], length.out = domain$count)
  shown <- values[scatter_rows(length(values), most_points)]
  sort(unique(c(even, domain$places, stats::quantile(shown, 1:99 / 100, names = FALSE))))
}

# Copies of training rows with some variables moved, and the view's keys computed from them. It
# gives a frame, without the rows where a key is not finite. Its `row_names` are places in `rows`.
moved_frame <- function(scene, view, rows, values) {
  frame <- frame_rows(scene$fit$frame, rows)
  frame$row_names <- seq_along(rows)
  frame <- move_variables(scene$fit, frame, view$keys, values)
  frame_rows(frame, which(frame$defined))
}

# A frame with some variables moved, and some keys computed from them. It gives the frame, with
# `defined`: is each row finite in all those keys?
move_variables <- function(fit, frame, keys, values) {
  for (name in names(values)) {
    frame$columns[[name]] <- restore_variable(values[[name]], prototype(frame$columns[[name]]))
  }
  frame$defined <- rep(TRUE, frame$n)
  for (blueprint in fit$blueprints) {
    for (key in traced_keys(blueprint, fit$frame, keys)) {
      # poly(x, z) and the like misread a single row.
      rows <- c(seq_len(frame$n), 1)
      columns <- lapply(frame$columns[blueprint$needs[[key]]], take_rows, rows)
      scope <- frozen_scope(columns, blueprint$constants)
      value <- suppressWarnings(compute_variable(blueprint$variables[[key]], scope))
      frame$columns[[key]] <- value <- take_rows(value, seq_len(frame$n))
      frame$defined <- frame$defined & is.finite(rowSums(as.matrix(as_numbers(value, key))))
    }
  }
  frame
}
