# Random curves: a `phi_smooth` by some ids, all of whose columns are penalised. They are the
# height, any lines and their products, and then the bends. Each of the first has a variance of its
# own, and the height is correlated with the others. The smoothest bend is the last of the `effects`
# that a fit reports, since the variances of the rest follow from its own.

check_subjects <- function(by) {
  if (rlang::quo_is_null(by)) {
    fail(
      "argument", "{.code random = TRUE} needs the subjects whose curves vary.",
      i = "Write {.code phi_smooth(x, by = id, random = TRUE)}."
    )
  }
}

# A call of `phi_smooth()` whose `by` holds ids.
as_random_curves <- function(term) {
  term[c("class", "name", "ids")] <- list(c("phi_curves", term$class), term$class, TRUE)
  term
}

#' @export
phi_learn.phi_curves <- function(term, x) {
  survey <- phi_survey(term)
  given <- c(
    shape = length(term$shape) > 0, adaptive = term$adaptive, max_df = !is.null(term$max_df)
  )
  if (any(given)) {
    fail(
      "argument", "{.arg {names(which(given))}} cannot describe random curves.",
      i = "Remove {?it/them} from {.code {survey$label}}, or give {?it/them} to the mean curve."
    )
  }
  check_group_levels(survey)
  NextMethod()
}

#' @export
phi_center.phi_curves <- function(term, means) {
  term <- NextMethod()
  columns <- curve_order_of(term)
  free <- columns[rowSums(term$penalty)[columns] == 0]
  # The bends of one input have an even penalty, and the first is to be of size 1 as the lines are.
  bends <- if (length(term$axes) == 1) sqrt(least_roughness(term)) else 1
  term$map <- t(t(term$map[, columns, drop = FALSE]) * ifelse(columns %in% free, 1, bends))
  lines <- arrayInd(which(term$kept)[free], lengths(lapply(term$axes, `[[`, "roughness"))) > 1
  slopes <- vapply(term$axes, function(axis) diff(axis$map[c(1, nrow(axis$map)), 2]) / axis$span, 0)
  survey <- phi_survey(term)
  inputs <- survey$input_names[survey$varying]
  names <- apply(lines, 1, function(own) paste(inputs[own], collapse = ":"))
  term$effects <- c(ifelse(nzchar(names), names, "height"), "bend")
  term$units <- apply(lines, 1, function(own) prod(slopes[own]))
  term
}

# A smooth's columns, with those that it would not penalise first and then its smoothest.
curve_order_of <- function(term) {
  roughness <- rowSums(term$penalty)
  order(roughness > least_roughness(term), roughness > 0)
}

least_roughness <- function(term) {
  roughness <- rowSums(term$penalty)
  min(roughness[roughness > 0])
}

#' @export
phi_penalty.phi_curves <- function(term) {
  bends <- term$penalty[curve_order_of(term), , drop = FALSE]
  free <- sum(rowSums(bends) == 0)
  bends <- if (ncol(bends) == 1) sign(bends) else bends / least_roughness(term)
  cbind(diag(1, nrow(bends), free), bends)
}

#' @export
phi_traits.phi_curves <- function(term) {
  traits <- NextMethod()
  traits[c("random", "mixed", "lines", "interaction")] <-
    list(TRUE, !is.null(term$loadings), traits$lines & FALSE, FALSE)
  traits
}

#' @export
phi_settings.phi_curves <- function(term) {
  lines <- length(term$units) - 1
  if (lines > 0 && phi_survey(term)$open_lambda) {
    list(loadings = list(kind = "real", start = double(lines)))
  }
}

#' @export
phi_mixing.phi_curves <- function(term) loading_matrix(term$loadings, nrow(term$penalty))

# A term whose map has its loadings.
with_mixed_map <- function(term) {
  if (!is.null(term$loadings)) term$map <- cpp_multiply(term$map, phi_mixing(term))
  term
}

#' @export
phi_splines.phi_curves <- function(term) phi_splines.phi_smooth(with_mixed_map(term))

#' @export
phi_evaluate.phi_curves <- function(term, x) phi_evaluate.phi_smooth(with_mixed_map(term), x)

#' @export
phi_derivative.phi_curves <- function(term, x, input = 1, order = 1) {
  phi_derivative.phi_smooth(with_mixed_map(term), x, input, order)
}

#' @export
phi_remainder.phi_curves <- function(term, x, columns, joint) least_roughness(term) * NextMethod()

#' @export
phi_names.phi_curves <- function(term) {
  further <- seq_len(nrow(term$penalty) - length(term$effects))
  paste0(phi_survey(term)$label, c(term$effects, sprintf("bend%d", 1 + further)))
}

#' @export
phi_units.phi_curves <- function(term) {
  units <- replace(rep(1, nrow(term$penalty)), seq_along(term$units), term$units)
  list(center = 0, scale = 1, map = units * phi_mixing(term))
}
