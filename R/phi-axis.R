# The axes of a `phi_grid`: the centres along each input, and the gaps that a long tail leaves.

# A grid of one input, two or more is pruned or replaced past this many columns. Below them, a solve
# costs too little for that to pay.
full_grid_columns <- c(line = 512, plane = limits$searched_columns, cube = 400)

# This many widths from its centre, a function is within rounding of a constant in any fit.
shape_reach <- c(gaussian = 9, sigmoid = 21)

# The axes of a term's grid, or `NULL` if it is so large that picked centres replace it.
grid_axes <- function(term) {
  counts <- grid_counts(term)
  check_limit(
    max(counts), "centers",
    "{.arg width} = {signif(term$width, 3)} gives {.code {phi_survey(term)$label}} %s centres",
    "Use a larger {.arg width}, or leave it to be chosen."
  )
  largest <- full_grid_columns[[min(length(counts), 3)]]
  axes <- list()
  for (j in seq_along(counts)) axes[[j]] <- grid_axis(j, term, counts, prod(counts) > largest)
  term$axes <- axes
  if (is.null(term$picked) || phi_size.phi_grid(term) <= largest) axes
}

# The number of grid points along each input, as `seq()` counts them.
grid_counts <- function(term) floor(term$span / term$width + 1e-10) + 5

# An axis has its `centers`, in widths from the origin; the full grid's `last` centre; and `gaps`,
# the first centre and the length of each run that was left out between others.
grid_axis <- function(j, term, counts, prune) {
  reach <- shape_reach[[term$shape]]
  width <- term$width[[j]]
  last <- counts[[j]] - 3
  if (!prune || max(phi_survey(term)$spacing[[j]]$gaps, 0) < 2 * reach * width) {
    return(list(centers = -2:last, last = last))
  }
  support <- (phi_survey(term)$support[[j]] - term$origin[[j]]) / width
  near <- lattice_cover(
    pmax.int(ceiling(support[, 1] - reach), -2), pmin.int(floor(support[, 2] + reach), last)
  )
  centers <- unique(c(-2, near, last))
  before <- which(diff(centers) > 1)
  gaps <- cbind(centers[before] + 1, diff(centers)[before] - 1)
  list(centers = centers, last = last, gaps = if (length(before) > 0) gaps)
}

# The basis functions along one input.
grid_margin <- function(term, j, offset) {
  axis <- term$axes[[j]]
  position <- offset / term$width[[j]]
  columns <- cpp_basis(position, axis$centers, basis_shapes[[term$shape]])
  if (is.null(axis$gaps)) columns else cbind(columns, gap_ramps(term, axis, position))
}

# On the data, a run of k far sigmoids is k copies of one step: one ramp, scaled by sqrt(k).
gap_ramps <- function(term, axis, position) {
  if (term$shape == "sigmoid" && !is.null(axis$gaps)) {
    gap_fractions(axis, position) * rep(sqrt(axis$gaps[, 2]), each = length(position))
  }
}

# How far positions are through each gap of an axis, from 0 to 1.
gap_fractions <- function(axis, position) {
  fractions <- t(outer(0.5 - axis$gaps[, 1], as.vector(position), "+") / axis$gaps[, 2])
  pmin(pmax(fractions, 0), 1)
}

# Has a term left centres out?
has_gaps <- function(term) {
  gaps <- FALSE
  for (axis in term$axes) gaps <- gaps || !is.null(axis$gaps)
  gaps
}

# The prior variance, times lambda, of the centres that one axis has left out.
axis_remainder <- function(axis, shape, position) {
  if (is.null(axis$gaps)) {
    return(0)
  }
  if (shape == "sigmoid") {
    fractions <- gap_fractions(axis, position)
    return(drop((fractions * (1 - fractions)) %*% axis$gaps[, 2]))
  }
  near <- outer(round(position), -7:7, "+")
  dropped <- near >= -2 & near <= axis$last & !near %in% axis$centers
  rowSums(exp(-(position - near)^2) * dropped)
}
