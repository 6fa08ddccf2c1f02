# A term of a model is a plain list, around the object that the protocol's generics take:
#   id, label, inputs, by      its place, its name, and the keys of its variables
#   multiplier                 the key of a numeric `by`, which is then not in `by`
#   input_names, input_groups, indicators, factors     see name_inputs()
#   basis      the `phi` object: what was given, learned and chosen; see new_phi()
#   varying, levels, local, unpenalised, example       what the training rows and the call showed
#   tunes      the settings that could be chosen, and `chosen`, those that the user left open
#   space      the continuous ones that the search may still move; see setting_space()
#   choice     the discrete one that it may still choose, or `NULL`
#   ratios     for each penalty after the first, its lambda over the first one's
#   structure  each level's own lambda over the term's, if chosen: see design-structure.R
# and, kept in step with the basis by with_basis():
#   traits     from phi_traits()
#   size       the number of columns in one curve
#   penalty    their weights in each penalty, a column for each, or `NULL` for ones
#   infinite   is it a process with no columns?

# A term with a new basis.
with_basis <- function(term, basis) {
  term$basis <- basis
  term$traits <- phi_traits(basis)
  size <- phi_size(basis)
  term$size <- if (is.null(size)) ncol(evaluate_basis(term, term$example)) else size
  term$infinite <- term$size == 0 && has_trait(term, "process")
  term["penalty"] <- list(check_penalty(phi_penalty(basis), term))
  term
}

# A term with new values of some settings.
with_settings <- function(term, values) {
  if (!is.null(values[[ratio_setting]])) term$ratios <- values[[ratio_setting]]
  with_basis(term, set_basis(term$basis, values))
}

# The name under which the search moves a term's `ratios`. No setting of a basis can have it.
ratio_setting <- "lambda ratios"

# A basis with new values of some settings.
set_basis <- function(basis, values) {
  values[[ratio_setting]] <- NULL
  # `[<-` is slow on a classed list.
  updated <- unclass(basis)
  updated[names(values)] <- values
  class(updated) <- class(basis)
  phi_update(updated)
}

# Has a term one of the traits that are flags?
has_trait <- function(term, name) {
  flag <- term$traits[[name]]
  is.logical(flag) && length(flag) == 1 && !is.na(flag) && flag
}

# Which of some terms have a trait?
with_trait <- function(terms, name) {
  flags <- NULL
  for (term in terms) flags <- c(flags, has_trait(term, name))
  as.logical(flags)
}

# The columns of one curve, as a double matrix that has been checked.
evaluate_basis <- function(term, x, evaluate = phi_evaluate, ...) {
  if (has_trait(term, "checked")) {
    return(evaluate(term$basis, x, ...))
  }
  # A function such as sapply() drops the dimensions of one row.
  if (NROW(x) == 1) {
    return(evaluate_basis(term, take_rows(x, c(1, 1)), evaluate, ...)[1, , drop = FALSE])
  }
  columns <- explain_errors(
    evaluate(term$basis, x, ...), "term", "The basis of {.code {term$label}} cannot be evaluated."
  )
  if (is.null(columns) && identical(evaluate, phi_gradient)) {
    return(NULL)
  }
  if (isS4(columns)) columns <- as.matrix(columns)
  name <- paste("The basis of", term$label)
  columns <- as.matrix(as_numbers(columns, name))
  if (nrow(columns) != NROW(x)) {
    fail(
      "term", "The basis of {.code {term$label}} has {nrow(columns)} row{?s} for {NROW(x)}.",
      i = "It must have one row per row of its inputs."
    )
  }
  check_finite(columns, name)
}

# So many rows show how a user's basis behaves, at little cost.
probed_rows <- 200

# Refuse a basis whose columns at a row depend on other rows.
check_row_wise <- function(term, x) {
  x <- take_rows(x, thin(seq_len(NROW(x)), probed_rows))
  whole <- unname(evaluate_basis(term, x))
  n <- NROW(x)
  for (rows in list(1, n, rev(seq_len(n %/% 2 + 1)))) {
    part <- tryCatch(
      suppressWarnings(evaluate_basis(term, take_rows(x, rows))),
      basisreg_error = function(error) NULL
    )
    if (!nearly_equal(unname(part), whole[rows, , drop = FALSE])) {
      fail(
        "term", "In {.code {term$label}}, the basis at a row depends on other rows.",
        i = "Fix its knots, centres or scales, so that new data get the same basis."
      )
    }
  }
}

# Check what `phi_penalty()` gave, and make it a matrix.
check_penalty <- function(penalty, term) {
  if (is.null(penalty)) {
    return(NULL)
  }
  fits <- is.numeric(penalty) && NROW(penalty) == term$size
  if (!fits || !all(is.finite(penalty), penalty >= 0)) {
    fail(
      "term", "{.fn phi_penalty} must give {term$size} weights for {.code {term$label}}.",
      i = "Give one for each column, finite and not negative."
    )
  }
  if (is.matrix(penalty)) penalty + 0 else as.matrix(penalty + 0)
}

# The weight of each column of one curve in a term's penalty.
penalty_weights <- function(term) {
  if (is.null(term$penalty)) {
    return(rep(1, term$size))
  }
  c(term$penalty %*% c(1, rep_len(term$ratios %||% 1, ncol(term$penalty) - 1)))
}

# The widths of a term, or `NULL` if it has none.
term_width <- function(term) if (!is.null(term$width_name)) term$basis[[term$width_name]]

# Does the search still have to choose any of a term's settings, lambda aside?
is_open <- function(term) length(term$space) > 0 || !is.null(term$choice) || is_trained(term)

# Does a term choose its own settings?
is_trained <- function(term) !is.null(term$traits[["trained"]])

# The names of the coefficients of one curve.
basis_names <- function(term) {
  names <- phi_names(term$basis)
  if (!is.null(names)) {
    return(names)
  }
  names <- colnames(evaluate_basis(term, term$example))
  if (is.null(names) || !all(nzchar(names))) names <- seq_len(term$size)
  sprintf("%s%s", term$label, names)
}

# Is a term a function that is estimated for its own sake, and not a set of effects?
is_curve <- function(term) !has_trait(term, "linear") && !has_trait(term, "random")

# Does a term take a factor as an indicator for each level? A process and a network do too.
takes_indicators <- function(term) {
  takes_factors(term) || has_trait(term, "process") || is_trained(term)
}

# Are a term's columns linear in its inputs, which may then be factors?
takes_factors <- function(term) {
  has_trait(term, "linear") || (has_trait(term, "random") && !has_trait(term, "spline"))
}
