# The search for the widths of one term. On a grid the criterion jumps wherever the number of
# centres does: just above each width span / k.

#' Choose the widths of a term
#' @param term (`phi`) With starting widths.
#' @param space (list) From `width_space()`.
#' @param global (flag) Scan all widths, or only those near the present ones?
#' @param rough (flag) Is the criterion likely to have narrow minima?
#' @return The best result of `space$try()`, with `traces` of the search and the flag `held_back`.
#' @noRd
search_widths <- function(term, space, global, rough) {
  if (!global) {
    return(refine_widths(term, space, 1))
  }
  if (length(term$width) > 1) {
    best <- scan_together(term, space)
    return(if (inherits(term, "phi_gp")) best else refine_widths(best$term, space, 2))
  }
  ladder <- width_ladder(term$span, space$usual, !is.null(space$steps))
  rough <- rough && inherits(term, "phi_grid")
  if (rough) ladder <- fill_ladder(ladder, space$usual)
  best <- search_input(term, space, 1, ladder, if (rough) 40 else 24)
  best$held_back <- best$held_back || covering_width(term$spacing[[1]], 8) < space$lowest
  best
}

#' The widths that a term may take
#' @param term (`phi`) With starting widths.
#' @param score (function) From `shape_scorer()`.
#' @param quick (function or `NULL`) From `width_scorer()`.
#' @param resolution (number) From `search_resolution()`.
#' @param enough (number) As in `search_line()`.
#' @return For each input: the `usual` end of the first scan, the `lowest` width, and for a grid the
#'   span that sets its `steps`. `try()` scores widths, or gives `NULL` past the limit of size.
#' @noRd
width_space <- function(term, score, quick, resolution, enough) {
  lowest <- vapply(term$spacing, covering_width, 0, term$rows) / 2
  if (inherits(term, "phi_grid")) lowest <- pmax.int(lowest, 2 * term$span / limits$centers)
  stepped <- inherits(term, "phi_grid") && is.null(term$centers)
  most <- limits$searched_columns / min(max(1, length(term$levels)), 4)
  in_full <- function(width) {
    candidate <- with_width(term, width, compact = TRUE)
    if (!stepped || phi_size(candidate) <= most) score(candidate)
  }
  list(
    lowest = lowest, usual = pmax.int(vapply(term$spacing, covering_width, 0, resolution), lowest),
    steps = if (stepped) term$span, enough = enough,
    try = if (is.null(quick)) in_full else function(width) quick(width) %||% in_full(width)
  )
}

#' Search the width of one input, with the others fixed
#' @param term (`phi`) With its widths.
#' @param space (list) From `width_space()`.
#' @param j (number) The input.
#' @inheritParams search_line
#' @noRd
search_input <- function(term, space, j, ladder, splits) {
  widths <- term$width
  best <- search_line(
    function(width) space$try(replace(widths, j, width)), ladder,
    c(space$lowest[[j]], 1000 * term$span[[j]]), space$steps[j], splits, space$enough
  )
  best$traces[[1]]$input <- j
  best
}

#' Search near the present width of each input in turn
#' @inheritParams search_input
#' @param sweeps (number) How many times.
#' @noRd
refine_widths <- function(term, space, sweeps) {
  inputs <- length(term$width)
  traces <- list()
  for (j in rep(seq_len(inputs), sweeps)) {
    ladder <- term$width[[j]] * c(1.4, 1, 1 / 1.4)
    best <- search_input(term, space, j, ladder, if (inputs == 1) 6 else 3)
    term <- best$term
    traces[j] <- best$traces
  }
  replace(best, "traces", list(traces))
}

#' The widths of the first scan, from wide to narrow
#' @param span (number) The input's range.
#' @param narrowest (number) Where the scan ends.
#' @param stepped (flag) Put the widths where the number of centres steps?
#' @noRd
width_ladder <- function(span, narrowest, stepped) {
  counts <- 2^(0:max(2, floor(2 * log2(span / narrowest) + 1e-6)) / 2)
  span / c(1 / 4, 1 / 2, if (stepped) unique(round(counts)) else counts)
}

#' A ladder with steps of at most 6%, continued to half its usual end
#' @param ladder (double) From `width_ladder()`.
#' @param narrowest (number) Where the scan usually ends.
#' @noRd
fill_ladder <- function(ladder, narrowest) {
  between <- ladder[[3]] * 1.06^-(0.5 + 0:min(150, log(2 * ladder[[3]] / narrowest, 1.06)))
  sort(c(ladder, between), decreasing = TRUE)
}

#' Scan a common multiple of the widths of several inputs
#' @param term (`phi`) A learned term.
#' @param space (list) From `width_space()`.
#' @noRd
scan_together <- function(term, space) {
  base <- vapply(term$spacing, bulk_extent, 0)
  ladder <- width_ladder(1, min(space$usual / base), FALSE)
  best <- search_line(
    function(multiple) space$try(pmax(base * multiple, space$lowest)), ladder,
    c(min(space$lowest / base), 1000), NULL, 0, space$enough,
    patience = 2
  )
  best$traces[[1]]$parameter <- "multiple of each input's extent"
  best
}
