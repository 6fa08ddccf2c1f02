# The sites of a signal's weight function or surface: see methods-sites.R. Each is one reading at
# one position, or with no position that reading at all of them.

# Is a term a signal that is to be evaluated at single readings, and not at whole rows of them?
takes_readings <- function(fit, term, newdata) {
  if (!has_trait(term, "signal")) {
    return(FALSE)
  }
  raw <- raw_names(fit$blueprints$mean, term$inputs)
  !(all(raw %in% names(newdata)) && sum(vapply(as.list(newdata)[raw], NCOL, 0)) > 1)
}

# What a signal's readings and positions are called.
reading_names <- function(term) {
  c(if (length(term$inputs) == 1 && term$inputs != "at") term$inputs else "reading", "at")
}

signal_sites <- function(k, term, fit, newdata, request) {
  label <- term_labels(fit)[[k]]
  scene <- list(fit = fit, used = used_rows(fit))
  values <- if (is.null(newdata)) signal_grid(term) else given_readings(term, label, newdata)
  supplied <- supplied_keys(fit, term, newdata, request)
  keys <- setdiff(c(term$by, term$multiplier), supplied)
  complete <- which(stats::complete.cases(values))
  given <- as_table(as.list(newdata)[raw_names(fit$blueprints$mean, keys)], nrow(values))
  at <- given_sites(fit, keys, given[complete, , drop = FALSE])
  at$row <- at$row[match(seq_len(nrow(values)), complete)]
  sites <- level_sites(at, fit, k, term, supplied, request)
  # One reading has no share in the term's average, nor in the plain effect of a level.
  sites$effect <- list(terms = k, centred = FALSE, single = term$id)
  shown <- c(sites$by, intersect(keys, term$multiplier))
  found <- site_table(scene, sites$frame, sites$row, shown, list(by = sites$by))
  inputs <- stats::setNames(lapply(values, rep_len, length(sites$row)), column_names(names(values)))
  found$table <- as_table(c(inputs, found$table), length(sites$row))
  found$view <- signal_view(found$view, scene, term, names(values), supplied)
  rows <- if (sites$frame$n > 0) {
    values <- values[rep_len(which(!is.na(at$row)), sites$frame$n), , drop = FALSE]
    reading_rows(mold(fit$blueprints$mean, sites$frame), term, label, values, request)
  }
  c(sites[c("effect", "row", "curve")], found, list(
    label = shown_labels(fit, label), movable = names(values), rows = rows
  ))
}

# An even grid over a signal's positions, and over the readings of a surface.
signal_grid <- function(term) {
  basis <- term$basis
  count <- max(grid_places[[1 + basis$nonlinear]], 2 * basis$intervals[[1 + basis$nonlinear]])
  axes <- list(at = seq(min(basis$at), max(basis$at), length.out = count))
  if (basis$nonlinear) {
    ends <- phi_survey(basis)$extent
    axes <- c(list(seq(ends[[1]], ends[[2]], length.out = grid_places[[2]])), axes)
    names(axes) <- reading_names(term)
  }
  expand.grid(axes, KEEP.OUT.ATTRS = FALSE)
}

# The readings and the positions that the user gave.
given_readings <- function(term, label, newdata) {
  names <- reading_names(term)
  values <- as.list(newdata)[intersect(names, names(newdata))]
  if (length(values) == 0 || (term$basis$nonlinear && !names[[1]] %in% names(values))) {
    fail(
      "variable", "{.arg newdata} lacks {.var {names[[2 - term$basis$nonlinear]]}}.",
      i = "{.code {label}} takes readings as {.var {names[[1]]}}, and positions as {.var at}."
    )
  }
  for (name in names(values)) {
    if (NCOL(values[[name]]) > 1) fail("type", "{.var {name}} must be a vector, not a matrix.")
    values[[name]] <- c(as_numbers(values[[name]], name))
    check_finite(values[[name]][!is.na(values[[name]])], name)
  }
  as_table(values, check_lengths(values))
}

# Molded rows whose input to a signal is some `values`, and then any references of those.
reading_rows <- function(rows, term, label, values, request) {
  names <- reading_names(term)
  inputs <- function(values) {
    cbind(rep_len(values[[names[[1]]]] %||% 1, rows$n), values[["at"]] %||% NA_real_)
  }
  x <- inputs(values)
  if (!is.null(request$reference)) {
    moved <- reference_values(request$reference, names(values), label, names(values)[[1]])
    for (name in names(moved)) {
      values[[name]] <- as.double(check_numbers(moved[[name]], "reference", "numbers", is.finite))
    }
    x <- rbind(x, inputs(values))
  }
  if (nrow(x) > rows$n) rows <- pick_rows(rows, rep(seq_len(rows$n), 2))
  rows$inputs[[term$id]] <- x
  if (request$deriv > 0) {
    name <- derivative_variable(list(along = names(values)), term, label, request)
    rows$along <- match(name, names)
    rows$slopes <- outer(rep(1, rows$n), 1:2 == request$deriv)
  }
  rows
}

# The view of a signal that is shown along some `names`. Its training values are, for each position
# of a grid, quantiles of the readings nearest to it.
signal_view <- function(view, scene, term, names, supplied) {
  at <- term$basis$at
  values <- list(at = at)
  if (!identical(names, "at")) {
    rows <- scene$used[scatter_rows(length(scene$used), most_points)]
    x <- input_matrix(term, frame_rows(scene$fit$frame, rows), scene$fit$blueprints$mean)
    places <- seq(min(at), max(at), length.out = grid_places[[2]])
    readings <- lapply(places, function(place) thin(sort(x[, which.min(abs(at - place))]), 100))
    values <- list(unlist(readings), rep(places, lengths(readings)))
    names(values) <- column_names(reading_names(term))
  }
  # They belong to no one level.
  values <- c(values, lapply(view$values, `[`, rep(NA_integer_, length(values$at))))
  factors <- c(
    if (identical(names, "at")) reading_names(term)[[1]], intersect(supplied, term$multiplier)
  )
  list(
    along = column_names(names), by = view$by, values = as_table(values, length(values$at)),
    coefficient = if (length(factors) > 0) paste("Coefficient of", paste(factors, collapse = " * "))
  )
}
