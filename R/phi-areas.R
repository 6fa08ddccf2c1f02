#' Effects of neighbouring areas
#'
#' An effect for each area of a map, for disease mapping and small-area estimation. This is the BYM2
#' model (Riebler and others, 2016), in which each effect is the sum of a spatially smooth part and
#' an independent part.
#'
#' # The model
#' The smooth part is Besag's intrinsic autoregression, in which the effect of an area varies around
#' the mean effect of its neighbours. Each connected component of the map is scaled to a typical
#' variance of 1. [hyperparameters()] lists `sd`, the standard deviation of a typical area's whole
#' effect, and `proportion`, the share of its variance that is smooth. The proportion has a uniform
#' prior, which keeps its estimate away from 0 and 1. If you give `lambda`, it is `sigma^2 / sd^2`
#' for each of the two parts.
#'
#' If no area has more than one row, the independent part is confounded with the noise, unless the
#' family has a known dispersion, as `poisson` does. The noise then absorbs that part, and
#' `proportion` is 1.
#'
#' An area with no rows is predicted from its neighbours. If the map has several components, the
#' mean of each has the same variance as the smooth effect of one area, so an island has an
#' independent effect.
#'
#' The term is reported as a curve rather than as a random effect: [summary()] and [term_effects()]
#' centre it, and [simulate()] keeps its fitted values.
#'
#' @param area (factor, character or numeric) The area of each row. It is matched to the names of
#'   `neighbours`, or used as a position if there are no names.
#' @param neighbours (list or matrix) The neighbours of every area on the map. A link in one
#'   direction counts for both. It can be:
#'   * an `nb` or `listw` object from spdep, named by its `region.id`;
#'   * a list of the names or positions of each area's neighbours, as from `sf::st_touches()`;
#'   * a dense or sparse adjacency matrix, in which any nonzero entry is a link.
#' @param by (numeric or `NULL`) A variable that multiplies the term, which is then its coefficient
#'   in each area. The mean coefficient has the same prior as the mean of a component of the map.
#' @param ... Must be empty.
#' @inherit phi_gauss return
#' @references Riebler, A., Sorbye, S. H., Simpson, D. and Rue, H. (2016). An intuitive Bayesian
#'   spatial model for disease mapping that accounts for scaling. *Statistical Methods in Medical
#'   Research* 25, 1145-1165.
#' @family terms
#' @examples
#' # Each state is linked to those whose centres are within 6 degrees of its own.
#' near <- as.matrix(dist(data.frame(state.center, row.names = state.name))) < 6
#' states <- data.frame(state = state.name, state.x77)
#' fit <- basisreg(Life.Exp ~ Murder + phi_areas(state, neighbours = near), states)
#' summary(fit)
#' @export
phi_areas <- function(area, neighbours, by = NULL, ...) {
  check_dots(...)
  if (missing(area) || missing(neighbours)) {
    fail(
      "formula", "{.fn phi_areas} needs the areas and their neighbours.",
      i = "Write {.code phi_areas(area, neighbours = nb)}."
    )
  }
  term <- new_phi_call(
    "phi_areas", list(), rlang::enquo(by), sys.function(), read_neighbours(neighbours)
  )
  term[c("group", "mapped")] <- list(rlang::enquo(area), TRUE)
  term
}

# The names of all `areas`, and the `links` between them: each pair of positions once, in a row.
read_neighbours <- function(neighbours) {
  if (inherits(neighbours, "listw")) neighbours <- neighbours$neighbours
  found <- if (length(dim(neighbours)) < 2 || inherits(neighbours, "sgbp")) {
    listed_links(neighbours)
  } else {
    adjacent_links(neighbours)
  }
  areas <- levels(id_levels(found$areas))[id_levels(found$areas)]
  if (anyDuplicated(areas) || anyNA(areas)) {
    twice <- areas[duplicated(areas) | is.na(areas)][[1]]
    fail("argument", "{.arg neighbours} needs one name for each area, and has {.val {twice}}.")
  }
  links <- cbind(pmin(found$from, found$to), pmax(found$from, found$to)) + 0
  single <- links[, 1] < links[, 2] & !duplicated(links[, 1] + length(areas) * links[, 2])
  links <- unname(links[single, , drop = FALSE])
  list(areas = areas, links = links[order(links[, 1], links[, 2]), , drop = FALSE])
}

# The `areas` of a list of neighbours, and the positions that its links run `from` and `to`.
listed_links <- function(neighbours) {
  if (!is.list(neighbours) || length(neighbours) < 2) {
    fail("argument", "{.arg neighbours} must be a list or a matrix, not {describe(neighbours)}.")
  }
  areas <- names(neighbours) %||% attr(neighbours, "region.id") %||% seq_along(neighbours)
  neighbours <- unclass(neighbours)
  # spdep gives an island the neighbour 0, and tables give it `NA`.
  named <- !vapply(neighbours, is.numeric, NA)
  neighbours[named] <- lapply(neighbours[named], as.character)
  from <- rep(seq_along(neighbours), lengths(neighbours))
  given <- unlist(neighbours, use.names = FALSE) %||% double()
  to <- ifelse(named[from], match(given, areas), match(given, c(0, seq_along(areas))) - 1)
  unknown <- which(is.na(to) & !is.na(given))
  if (length(unknown) > 0) {
    k <- unknown[[1]]
    fail(
      "argument", "{.arg neighbours} links {.val {areas[[from[[k]]]]}} to {.val {given[[k]]}}.",
      x = "That is none of its {length(areas)} areas.",
      i = "Numbers are positions in the list, and text names its elements."
    )
  }
  list(areas = areas, from = from[which(to > 0)], to = to[which(to > 0)])
}

# The same for an adjacency matrix.
adjacent_links <- function(neighbours) {
  if (is.data.frame(neighbours)) neighbours <- as.matrix(neighbours)
  if (nrow(neighbours) != ncol(neighbours) || is.character(neighbours) || anyNA(neighbours)) {
    fail("argument", "A matrix of {.arg neighbours} must be square, with a number in each cell.")
  }
  areas <- rownames(neighbours) %||% colnames(neighbours) %||% seq_len(nrow(neighbours))
  locate <- if (isS4(neighbours)) Matrix::which else which
  found <- locate(neighbours != 0, arr.ind = TRUE)
  columns <- if (setequal(colnames(neighbours), areas)) colnames(neighbours) else areas
  list(areas = areas, from = found[, 1], to = match(columns, areas)[found[, 2]])
}

# The precision of the mean of a connected part. That of a whole map is left to the intercept,
# unless a number multiplies it.
area_means <- c(whole = 1e-3, part = 1)

#' @export
phi_learn.phi_areas <- function(term, x) {
  survey <- phi_survey(term)
  independent <- isTRUE(survey$counts) || length(survey$seen) < survey$rows
  term$effects <- c(if (independent) "independent", "smooth")
  whole <- area_means[[if (survey$multiplied) "part" else "whole"]]
  term$structure <- cpp_besag_structure(length(term$areas), term$links, whole, area_means[["part"]])
  term$links <- NULL
  term
}

#' @export
phi_traits.phi_areas <- function(term) {
  list(
    chunks = TRUE, checked = TRUE, random = TRUE, areas = TRUE, structure = term[["structure"]],
    structured = length(term$effects) - 1
  )
}

#' @export
phi_mixing.phi_areas <- function(term) diag(length(term$effects))

#' @export
phi_penalty.phi_areas <- function(term) diag(length(term$effects))

#' @export
phi_size.phi_areas <- function(term) length(term$effects)

#' @export
phi_names.phi_areas <- function(term) paste0(phi_survey(term)$label, term$effects)

#' @export
phi_evaluate.phi_areas <- function(term, x) matrix(1, NROW(x), length(term$effects))

# The `sd` of a typical area's effect, over sigma, and the smooth `proportion` of its square.
area_settings <- function(term, lambda) {
  variances <- 1 / (lambda * penalty_weights(term))
  c(sd = sqrt(sum(variances)), proportion = variances[[term$size]] / sum(variances))
}
