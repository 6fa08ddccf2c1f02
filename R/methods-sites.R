# Where term_effects() evaluates a term. Its sites hold
#   label, effect   the term's label, and what is evaluated: see methods-terms.R
#   rows     molded rows, or `NULL` if there are none. For a difference, those of the first level
#            and then those of the second; or the sites, and then their references
#   curve    which curve each belongs to
#   table    the inputs to report, and `row`: the place among the rows of each, or `NA`
#   movable  the inputs that a reference may name
#   view     for plots: the table's numeric columns `along` and discrete ones `by`; the training
#            `values` of both; and if a numeric `by` was set to 1, the name of that `coefficient`

# The places along each input of a grid of one input, of two, and of a map in a row of them.
grid_places <- c(200, 40, 30)

# The sites of one term.
effect_sites <- function(k, fit, newdata, request) {
  label <- term_labels(fit)[[k]]
  term <- phi_term(fit, label)
  if (takes_readings(fit, term, newdata)) {
    return(signal_sites(k, term, fit, newdata, request))
  }
  supplied <- supplied_keys(fit, term, newdata, request)
  keys <- setdiff(term_keys(fit, label), supplied)
  scene <- list(fit = fit, used = used_rows(fit))
  own <- setdiff(keys, c(term$by, setdiff(term$multiplier, term$inputs)))
  view <- if (!has_trait(term, "signal")) new_view(scene, own, Inf)
  at <- if (is.null(newdata)) {
    grid_sites(scene, view, isTRUE(request$sliced))
  } else {
    given_sites(fit, keys, newdata)
  }
  sites <- level_sites(at, fit, k, term, supplied, request)
  frame <- sites$frame
  by <- c(view$by, sites$by)
  shown <- union(c(view$along, by), intersect(keys, term$multiplier))
  if (all(!is.null(request$reference), frame$n > 0)) {
    frame <- with_reference(frame, fit, view, label, request$reference)
  }
  c(sites[c("effect", "row", "curve")], list(
    label = shown_labels(fit, label), movable = c(view$along, view$by),
    rows = if (frame$n > 0) site_rows(scene, view, term, label, frame, request)
  ), site_table(scene, frame, sites$row, shown, list(
    along = view$along, by = by,
    coefficient = if (any(supplied %in% term$multiplier)) coefficient_label(fit, term)
  )))
}

# The keys of a term's `by` whose values do not come from the user's rows.
supplied_keys <- function(fit, term, newdata, request) {
  given <- function(key) all(raw_names(fit$blueprints$mean, key) %in% names(newdata))
  supplied <- Filter(Negate(given), c(term$by, term$multiplier))
  setdiff(union(supplied, if (!is.null(request$difference)) term$by), term$inputs)
}

# Some places `at` which a term is evaluated, with those values supplied: the `frame`, `effect`,
# `row` and `curve`, and any factor that curves are shown `by`.
level_sites <- function(at, fit, k, term, supplied, request) {
  frame <- at$frame
  for (key in intersect(supplied, term$multiplier)) frame$columns[[key]] <- rep(1, frame$n)
  effect <- centred_effect(fit, k)
  levels <- if (any(supplied %in% term$by)) term$levels
  if (!is.null(request$difference)) {
    effect <- difference_effect(fit, k, request$difference)
    levels <- request$difference
  }
  if (!is.null(levels)) frame <- with_levels(frame, fit, term$by, levels)
  repeats <- if (is.null(request$difference)) max(1, length(levels)) else 1
  count <- repeats * at$frame$n
  level <- if (!is.null(term$by)) frame$columns[[term$by]] else double(count)
  list(
    frame = frame, effect = effect, by = if (is.null(request$difference)) term$by,
    row = c(outer(at$row, (seq_len(repeats) - 1) * at$frame$n, "+")),
    curve = match(level, level)[seq_len(count)]
  )
}

# What the curve of a term with a numeric `by` is called.
coefficient_label <- function(fit, term) {
  plain <- length(lone_term(fit, term$multiplier)) > 0 && !term$unpenalised
  paste0("Coefficient of ", term$multiplier, if (plain) ", less its average")
}

# A term's grid, or its training rows: the `frame`, and the `row` of each site. Three inputs have a
# grid if it is to be `sliced` into maps.
grid_sites <- function(scene, view, sliced) {
  if (is.null(view) || length(view$along) > 2 + sliced) {
    return(list(frame = frame_rows(scene$fit$frame, scene$used), row = seq_along(scene$used)))
  }
  time <- sliced_input(scene$fit$frame$columns[view$along])
  grid <- expand.grid(lapply(stats::setNames(nm = view$along), function(name) {
    if (identical(name, time)) {
      return(slice_times(scene_values(scene, name)))
    }
    domain <- curve_domain(scene, name, scene_values(scene, name))
    count <- grid_places[[length(view$along)]]
    if (length(view$along) == 1) count <- max(count, domain$count)
    seq(domain$ends[[1]], domain$ends[[2]], length.out = count)
  }))
  firsts <- vapply(view$groups, `[[`, 0, 1)
  rows <- rep(firsts, each = max(1, nrow(grid)))
  frame <- moved_frame(scene, view, rows, lapply(grid, rep, length(firsts)))
  list(frame = frame, row = seq_len(frame$n))
}

# The same for the user's rows.
given_sites <- function(fit, keys, newdata) {
  idle <- setdiff(predictor_keys(fit$blueprints$mean), keys)
  others <- which(!vapply(term_labels(fit), function(x) all(term_keys(fit, x) %in% keys), NA))
  at <- prediction_rows(fit, newdata, excluded = others, idle = idle)
  list(frame = at$frame, row = match(seq_len(at$n), at$complete %||% seq_len(at$n)))
}

# A frame repeated for some levels of a factor.
with_levels <- function(frame, fit, key, levels) {
  blueprint <- fit$blueprints$mean
  values <- factor(rep(levels, each = frame$n), blueprint$levels[[key]])
  frame <- frame_rows(frame, rep(seq_len(frame$n), length(levels)))
  frame$columns[[key]] <- if (is.logical(fit$frame$columns[[key]])) values == "TRUE" else values
  frame
}

# The values that a `reference` gives some of a term's inputs, by name. One with no name is for the
# `usual` input.
reference_values <- function(reference, inputs, label, usual = inputs) {
  values <- if (is.list(reference) || !is.null(names(reference))) {
    as.list(reference)
  } else {
    list(reference)
  }
  if (is.null(names(values)) && length(usual) == length(values)) names(values) <- usual
  values <- values[names(values) %in% inputs]
  single <- length(values) > 0 && all(lengths(values) == 1) && !anyDuplicated(names(values))
  if (!single || anyNA(values)) {
    fail(
      "argument", "{.arg reference} must give one value for an input of {.code {label}}.",
      i = if (length(inputs) > 0) "Where it has several, name them: {.var {inputs}}."
    )
  }
  values
}

# Refuse a `reference` that names an input of none of the terms.
check_reference <- function(reference, sites) {
  inputs <- unique(unlist(lapply(sites, `[[`, "movable")))
  for (name in setdiff(names(reference), inputs)) {
    meant <- nearest_name(name, inputs, max(2, nchar(name) / 3))
    fail(
      "argument", "{.arg reference} names {.val {name}}, which is no input of the terms.",
      i = if (nzchar(name) && !is.null(meant)) "Did you mean {.var {meant}}?",
      i = "Name each value after one of {.var {inputs}}."
    )
  }
}

# A frame, followed by its rows with the inputs of a term at a `reference`.
with_reference <- function(frame, fit, view, label, reference) {
  values <- reference_values(reference, c(view$along, view$by), label)
  moved <- frame
  for (name in names(values)) {
    value <- conform(values[[name]], prototype(fit$frame$columns[[name]]), name)
    moved$columns[[name]] <- rep(value, frame$n)
  }
  moved <- move_variables(fit, moved, view$keys, list())
  frame$columns <- Map(stack_values, frame$columns, moved$columns[names(frame$columns)])
  replace(frame, c("n", "row_names", "weights"), list(2 * frame$n, seq_len(2 * frame$n), NULL))
}

# The effect whose difference between two levels is that of a term's curves.
difference_effect <- function(fit, k, levels) {
  labels <- formula_labels(fit)
  term <- phi_term(fit, labels[[k]])
  if (!all(levels %in% term$levels)) {
    fail(
      "argument", "{.arg difference} must be two levels of the {.arg by} of {.code {labels[[k]]}}.",
      i = if (is.null(term$by)) "It has no factor there." else "They are {.val {term$levels}}."
    )
  }
  plain <- which(vapply(labels(fit$blueprints$mean$plain), function(label) {
    keys <- term_keys(fit, label)
    term$by %in% keys && all(keys %in% c(term$by, term$inputs))
  }, NA))
  # The intercept cancels, but with it neither side has the huge variance of an uncentred curve.
  list(
    terms = c(0, plain, k), moved = setdiff(moved_to(fit, plain), term$id), sign = 1,
    centred = FALSE
  )
}

# The names of some inputs in a table of effects, which has columns of its own.
column_names <- function(names) {
  names <- sub(area_mark, "", names, fixed = TRUE)
  reserved <- c("response", "term", "estimate", "std.error", "conf.low", "conf.high")
  ifelse(names %in% reserved, paste0(names, ".1"), names)
}

# The `table` and the `view` of some sites.
site_table <- function(scene, frame, row, shown, view) {
  columns <- scene$fit$frame$columns
  table <- lapply(shown, function(name) {
    value <- (frame$columns[[name]] %||% columns[[name]])[row]
    known <- scene$fit$blueprints$mean$levels[[name]]
    if (is_categorical(value)) factor(value, union(known, sort(unique(value)))) else value
  })
  rows <- scene$used[scatter_rows(length(scene$used), most_points)]
  values <- lapply(columns[c(view$along, view$by)], `[`, rows)
  names(values) <- column_names(names(values))
  view[c("along", "by")] <- lapply(view[c("along", "by")], column_names)
  list(
    table = as_table(stats::setNames(table, column_names(shown)), length(row)),
    view = c(view, list(values = as_table(values, length(rows))))
  )
}

# Functions of a variable are differenced over this share of its range, or of its distance from 0 if
# that is less, since a logarithm bends ever more there.
variable_step <- 1e-4

# The molded rows of some sites, which stand for any derivative that was asked for.
site_rows <- function(scene, view, term, label, frame, request) {
  fit <- scene$fit
  rows <- mold(fit$blueprints$mean, frame)
  if (request$deriv == 0) {
    return(rows)
  }
  name <- derivative_variable(view, term, label, request)
  x <- as.double(frame$columns[[name]])
  span <- diff(range(scene_values(scene, name)))
  near <- if (name %in% view$keys) span else pmin(span, abs(x) + span * (x == 0))
  step <- (x + variable_step * near) - x
  sides <- lapply(c(-1, 1), function(side) {
    moved <- move_variables(fit, frame, view$keys, stats::setNames(list(x + side * step), name))
    mold(fit$blueprints$mean, moved)
  })
  slope <- function(order, part) {
    at <- lapply(list(sides[[1]], rows, sides[[2]]), part)
    if (order == 1) (at[[3]] - at[[1]]) / (2 * step) else (at[[3]] - 2 * at[[2]] + at[[1]]) / step^2
  }
  out <- rows
  for (part in names(Filter(length, rows[c("x", "local")]))) {
    out[[part]] <- slope(request$deriv, function(rows) rows[[part]])
  }
  if (!is.null(term)) {
    return(c(out, input_slopes(term, label, name, request$deriv, slope)))
  }
  for (t in which(lengths(rows$multipliers) > 0)) {
    out$multipliers[[t]] <- slope(request$deriv, function(rows) rows$multipliers[[t]])
  }
  c(out, differenced = TRUE)
}

# The variable that a term is differentiated in.
derivative_variable <- function(view, term, label, request) {
  most <- term$traits[["smoothness"]] %||% Inf
  if (request$deriv > most) {
    fail(
      "argument", "The curves of {.code {label}} have {cli::no(most)} derivative{?s}.",
      i = "Give it a smoother {.arg kernel}."
    )
  }
  name <- request$along %||% view$along
  if (length(name) != 1 || !name %in% view$along || any(term$multiplier %in% term$inputs)) {
    fail(
      "argument", "{.arg deriv} needs one numeric variable of {.code {label}} to differentiate in.",
      i = if (length(view$along) > 0) "Give {.arg along}: {.or {.val {view$along}}}."
    )
  }
  name
}

# The `along` and `slopes` of molded rows, by the chain rule.
input_slopes <- function(term, label, name, order, slope) {
  inputs <- function(rows) as.matrix(term_input(term, rows))
  first <- slope(1, inputs)
  along <- which(colSums(first != 0) > 0)
  if (length(along) > 1) {
    fail("argument", "Several inputs of {.code {label}} vary with {.var {name}}.")
  }
  along <- max(along, 1)
  direct <- name %in% term$inputs
  first <- if (direct) rep(1, nrow(first)) else first[, along]
  second <- if (direct) 0 else slope(2, inputs)[, along]
  list(along = along, slopes = unname(if (order == 1) cbind(first, 0) else cbind(second, first^2)))
}
