# The part of the term protocol that is not exported: shortcuts, and what only some kinds of term
# need. A generic has a default that serves any finite basis, unless a trait says who needs it.

# The number of basis functions in one curve; `NULL` to have them counted.
phi_size <- function(term) UseMethod("phi_size")

#' @export
phi_size.phi <- function(term) NULL

# The names of the coefficients of one curve; `NULL` to take them from the columns.
phi_names <- function(term) UseMethod("phi_names")

#' @export
phi_names.phi <- function(term) NULL

# The prior covariance, times lambda, of any basis functions that the term has left out.
phi_remainder <- function(term, x, columns, joint) UseMethod("phi_remainder")

#' @export
phi_remainder.phi <- function(term, x, columns, joint) NULL

# The prior covariance, times lambda, between two sets of inputs; `NULL` to multiply the columns.
phi_covariance <- function(term, a, b) UseMethod("phi_covariance")

#' @export
phi_covariance.phi <- function(term, a, b) NULL

# The derivative of a process's covariance in one input of its first argument.
phi_covariance_slope <- function(term, a, b, input, order) UseMethod("phi_covariance_slope")

# The term with what it trains put back to values that the response had no part in.
phi_untrained <- function(term) UseMethod("phi_untrained")

# The term with further columns, for a step in each weight that it trained, and a penalty on all for
# a lambda of 1. It has the `output` coefficients for response `r`, and rows of some mean `weight`.
# Any `spare` columns come last.
phi_linearise <- function(term, output, lambda, r, weight, spare) UseMethod("phi_linearise")

# The `center`, `scale` and any `map` that take a curve's coefficients to those reported, or `NULL`.
phi_units <- function(term) UseMethod("phi_units")

#' @export
phi_units.phi <- function(term) NULL

# The least and greatest value of each input at which the basis says anything, or `NULL`.
phi_reach <- function(term) UseMethod("phi_reach")

#' @export
phi_reach.phi <- function(term) NULL

# The factor along one input of columns that are products, or the columns of a single input.
phi_margin <- function(term, j, x) UseMethod("phi_margin")

#' @export
phi_margin.phi <- function(term, j, x) NULL

# The term as a prior that the core computes itself, or `NULL`. See `as_prior()` in the bindings.
phi_native <- function(term, x, open) UseMethod("phi_native")

#' @export
phi_native.phi <- function(term, x, open) NULL

# A finite basis in place of an infinite one.
phi_truncate <- function(term, x, rank) UseMethod("phi_truncate")

# The state, with the settings of a term that no other search can choose.
phi_train <- function(term, state, t, source, control, effort) UseMethod("phi_train")

# The B-splines behind a term's columns, as `axes` and the `map` from their products; or `NULL`.
phi_splines <- function(term) UseMethod("phi_splines")

#' @export
phi_splines.phi <- function(term) NULL

# The sums over some rows from which a term is centred.
phi_totals <- function(term, x) UseMethod("phi_totals")

# A term that averages to zero over the training rows.
phi_center <- function(term, means) UseMethod("phi_center")

# A term on more knots, yet to be centred; or `NULL` if it can have no more.
phi_refine <- function(term, intervals) UseMethod("phi_refine")

# A matrix that, times the coefficients of one curve, must have no negative entry.
phi_constraints <- function(term) UseMethod("phi_constraints")

# The invertible matrix by which a term's settings multiply its columns.
phi_mixing <- function(term) UseMethod("phi_mixing")

# A constrained term on knots that suit a first fit, yet to be centred; or `NULL` to keep its own.
phi_follow <- function(term, coefficients) UseMethod("phi_follow")
