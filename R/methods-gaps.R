# Warning of predictions where a term has no data to go by.

# Warn of rows beyond the outermost centres of a finite basis, or far beyond the data of any other.
warn_beyond <- function(terms, rows, blueprint) {
  for (term in if (!is.null(rows)) terms) {
    reach <- phi_reach(term$basis)
    if (is.null(reach)) {
      warn_far(term, rows)
      next
    }
    warn_gaps(term, as.matrix(term_input(term, rows)))
    found <- cpp_ranges(term_input(term, rows))
    margin <- 1e-9 * term_width(term)
    for (j in which(found[1, ] < reach[1, ] - margin | found[2, ] > reach[2, ] + margin)) {
      name <- term$input_names[term$varying][[j]]
      proto <- blueprint$prototypes[[name]]
      ends <- signif(reach[, j], 7)
      if (!is.null(time_unit(proto))) ends <- format(restore_type(reach[, j], proto), trim = TRUE)
      caution(
        "extrapolation",
        "{.var {name}} goes beyond the outermost centres of {.code {term$label}}, {ends}.",
        x = "The basis says nothing there, and its intervals are too narrow.",
        i = "Those of {.fn phi_smooth} and {.fn phi_gp} widen."
      )
    }
  }
}

# A row is far from the data at so many times their range. A curve may be followed a long way, as in
# a forecast, but a surface so far out has more likely been given other units or coordinates.
far_ranges <- c(curve = 100, surface = 10)

# Warn of such rows. A line, a cycle and a level's effects hold at any distance.
warn_far <- function(term, rows) {
  if (any(vapply(c("linear", "random", "empty"), has_trait, NA, term = term))) {
    return(invisible())
  }
  extent <- phi_survey(term$basis)$extent
  signal <- has_trait(term, "signal")
  found <- cpp_ranges(if (signal) c(term_input(term, rows)) else term_input(term, rows))
  distance <- pmax(extent[1, ] - found[1, ], found[2, ] - extent[2, ]) / (extent[2, ] - extent[1, ])
  open <- is.na(term$traits[["periods"]] %||% term$traits[["period"]] %||% NA)
  far <- which(open & distance > far_ranges[[if (length(distance) == 1) "curve" else "surface"]])
  if (length(far) > 0) {
    names <- if (signal) term$inputs else term$input_names[term$varying][far]
    caution(
      "extrapolation", "{.var {names}} {?is/are} far beyond the data of {.code {term$label}}.",
      x = "Some rows are {big(round(max(distance[far])))} times the training range away.",
      i = "Check that {.arg newdata} has the units and the origin of the training data."
    )
  }
}

# Warn of rows in a gap in the data that a term's width cannot bridge.
warn_gaps <- function(term, x) {
  reach <- phi_traits(term$basis)[["bridge"]] * term_width(term)
  for (j in seq_along(reach)) {
    support <- phi_survey(term$basis)$support[[j]]
    from <- support[-nrow(support), 2] + reach[[j]]
    to <- support[-1, 1] - reach[[j]]
    inside <- if (any(from < to)) findInterval(x[, j], c(rbind(from, to)[, from < to])) %% 2 == 1
    if (any(inside)) {
      name <- term$input_names[term$varying][[j]]
      caution(
        "gap",
        "{.var {name}} is in a gap in the data that {.code {term$label}} is too narrow to bridge.",
        x = "The curve there does not follow the data on either side.", i = "Use {.fn phi_smooth}."
      )
    }
  }
}

# Warn of rows in a hole in the data that a surface of given widths cannot bridge.
warn_holes <- function(fit, terms, rows) {
  delayedAssign("training", weighted_rows(molded_rows(fit)))
  given <- function(term) !is.null(term$traits[["bridge"]]) & length(term$chosen) == 0
  surfaces <- Filter(given, Filter(is_local_surface, terms))
  for (term in if (!is.null(rows) && is.null(fit$chunks)) surfaces) {
    x <- term_input(term, rows)
    x <- x[within_extent(term, x), , drop = FALSE]
    if (nrow(x) > 0 && !is_bridged(term, x, term_input(term, training))) {
      caution(
        "gap", "Some rows are in a gap that {.code {term$label}} is too narrow to bridge.",
        x = "The surface there does not follow the data around it.", i = hole_remedy
      )
    }
  }
}

hole_remedy <- "Leave its settings to be chosen, or use {.fn phi_gp}."

# Which rows are within the training range of each of a term's inputs.
within_extent <- function(term, x) {
  extent <- phi_survey(term$basis)$extent
  colSums(t(x) < extent[1, ] | t(x) > extent[2, ]) == 0
}

# Distances are measured between cells, of which a width has this many.
cells_per_width <- 2

# Have all of some rows a training row within a term's reach?
is_bridged <- function(term, x, training) {
  reach <- term$traits[["bridge"]] * cells_per_width
  side <- 2 * floor(reach) + 1
  steps <- arrayInd(seq_len(side^ncol(x)), rep(side, ncol(x))) - floor(reach) - 1
  size <- term_width(term) / cells_per_width
  origin <- phi_survey(term$basis)$extent[1, ]
  radix <- cumprod(c(1, floor(input_spans(term) / size) + side))[seq_along(size)]
  cells <- function(x) unique(c(floor(cpp_standardise(x, origin, size)) %*% radix))
  near <- outer(cells(x), c(steps[rowSums(steps^2) <= reach^2, ] %*% radix), "+")
  all(rowSums(matrix(near %in% cells(training), nrow(near))) > 0)
}

# Warn of wild values within the range of a model's surfaces: see tune-holes.R.
warn_wild <- function(fit, rows, r, mean) {
  surfaces <- Filter(is_local_surface, fit$model$terms)
  span <- fit$model$spans[[r]]
  if (is.null(rows) || is.null(span)) {
    return(invisible())
  }
  mean <- mean - (rows$offset %||% 0)
  judged <- function(which) {
    within <- lapply(surfaces, function(term) {
      within_extent(term, term_input(term, rows)[which, , drop = FALSE])
    })
    Reduce(`&`, within, is_clearly_beyond(fit, mean[which], span[1:2]))
  }
  # What the other terms leave uncertain is not due to a gap.
  labels <- vapply(surfaces, `[[`, "", "label")
  others <- which(!term_labels(fit) %in% labels)
  delayedAssign("posterior", without_terms(fit$model$best[[r]], fit$blueprints$mean, others))
  if (length(wild_rows(posterior, rows, mean, span, judged)) > 0) {
    caution(
      "gap", "In a gap in the data, {.code {labels}} give{?s/} values beyond any observed.",
      x = "They are very uncertain.", i = hole_remedy
    )
  }
}

# Which linear predictors are beyond some ends by enough to show? A log or a logit makes much of
# means that are all but 0, so under those the means are compared.
is_clearly_beyond <- function(fit, eta, ends) {
  scale <- if (has_link(fit) && is_unitless(fit$noise)) link_family(fit$noise)$linkinv else identity
  ends <- scale(ends)
  abs(scale(eta) - mean(ends)) > (1 / 2 + wild_share) * diff(ends)
}
