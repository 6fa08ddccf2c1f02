# A `phi_gp` whose coefficients are its hidden values at some sites, under Vecchia's prior: see
# src/prior/markov.h. Such a term is `sited`. Each level of a factor `by` has sites of its own, so
# its `size` counts those of all levels. Its basis holds
#   places, level   the inputs and the level of each site: by level, and then in the tree's order
#   linked          the widths in which neighbours were sought
#   neighbours      as in src/prior/field.h, but among the sites of all levels

# The factor fills in with the square of a site's neighbours. The nearest few screen off the others
# the better, the rougher the kernel is. These keep a fit within about a tenth of a standard error
# of the exact one, or a quarter for the Gaussian kernel.
site_neighbours <- c(gaussian = 20, matern52 = 20, matern32 = 14, exponential = 8)

# Each hidden value has noise of this share of the variance, which keeps the precision of a smooth
# kernel within rounding.
site_nugget <- 1e-6

# Every level also has sites at so many places through all the rows, since it is centred over those.
shared_sites <- 100

#' @export
phi_traits.phi_sites <- function(term) {
  list(
    checked = TRUE, process = TRUE, partial = TRUE, sited = TRUE, listed = "kernel",
    smoothness = smoothness[[term$kernel]]
  )
}

#' @export
phi_size.phi_sites <- function(term) length(term$level)

#' @export
phi_names.phi_sites <- function(term) paste0(phi_survey(term)$label, seq_along(term$level))

is_sited <- function(term) has_trait(term, "sited")

has_sites <- function(terms) any(with_trait(terms, "sited"))

# A process with the sites of some rows, which are linked in its present widths to a `share` of
# their neighbours.
sited_term <- function(term, rows, share = 1) {
  basis <- term$basis
  x <- unname(as.matrix(term_input(term, rows)))
  ordered <- function(x) {
    x[ordered_sites(x, function(x) as.matrix(gp_points(basis, x)))$first, , drop = FALSE]
  }
  places <- list(ordered(x))
  if (!is.null(term$by)) {
    shared <- utils::head(places[[1]], shared_sites)
    members <- split(seq_len(rows$n), factor(rows$by[[term$id]], seq_along(term$levels)))
    places <- lapply(unname(members), function(own) ordered(rbind(x[own, , drop = FALSE], shared)))
  }
  counts <- vapply(places, nrow, 0L)
  kernels <- if (is.null(term$choice)) basis$kernel else basis$kernels
  count <- ceiling(share * max(site_neighbours[kernels]))
  neighbours <- Map(function(own, before) {
    found <- cpp_link_sites(gp_points(basis, own), count)
    found + before * (found >= 0)
  }, places, cumsum(counts) - counts)
  basis[c("places", "level", "linked", "neighbours")] <- list(
    do.call(rbind, places), rep(seq_along(counts), counts), basis$width, do.call(cbind, neighbours)
  )
  class(basis) <- union("phi_sites", class(basis))
  with_basis(term, basis)
}

# The same process with no sites.
unsited_term <- function(term) {
  basis <- term$basis
  basis[c("places", "level", "linked", "neighbours")] <- NULL
  class(basis) <- setdiff(class(basis), "phi_sites")
  with_basis(term, basis)
}

# The prior of the sites, as the engine takes it.
site_prior <- function(basis) {
  list(
    sites = as.matrix(cpp_standardise(basis$places, basis$origin, 1 + 0 * basis$origin)),
    neighbours = basis$neighbours, shape = basis_shapes[[basis$kernel]], nugget = site_nugget
  )
}

# Some inputs in the widths in which the sites were linked.
linked_points <- function(basis, x) as.matrix(cpp_standardise(x, basis$origin, basis$linked))

# Some of the sites as a field of variance 1: see design-field.R.
site_field <- function(basis, sites = seq_along(basis$level)) {
  map <- diag(basis$linked / basis$width, length(basis$width))
  list(
    sites = linked_points(basis, basis$places[sites, , drop = FALSE]),
    nuggets = rep(site_nugget, length(sites)),
    scales = list(list(map = map, variance = 1, shape = basis_shapes[[basis$kernel]]))
  )
}

# All the sites as a field, with the `weights` that are the root of their precision over lambda.
weighted_sites <- function(basis) {
  field <- c(site_field(basis), basis["neighbours"])
  c(field, list(weights = cpp_field_weights(field, field$neighbours)))
}
