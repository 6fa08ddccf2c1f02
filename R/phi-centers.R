# Centres that are not on a grid: the user's own, or rows picked from the data.

# The user's centres, as a matrix.
check_centers <- function(term) {
  survey <- phi_survey(term)
  inputs <- survey$input_names
  centers <- as.matrix(as_numbers(term$centers, "centers"))
  check_numbers(centers, "centers", "finite, with one column per input", function(x) {
    ncol(x) == length(inputs)
  })
  if (setequal(colnames(centers), inputs)) centers <- centers[, inputs, drop = FALSE]
  unname(centers[, survey$varying, drop = FALSE])
}

# Training rows to serve as centres where a grid would be too large.
pick_centers <- function(x, term) {
  x <- x[spread_rows(x, 5000), , drop = FALSE]
  scaled <- cpp_standardise(x, term$origin, phi_survey(term)$bulk)
  unname(x[cpp_spread_points(scaled, 300), , drop = FALSE])
}

# Warn of picked centres that are too far apart for a given width.
warn_sparse <- function(term, x) {
  values <- phi_evaluate(term, x[spread_rows(x, 200), , drop = FALSE])
  # A grid has a centre within half a width of each row, along each input.
  if (mean(apply(values, 1, max) < exp(-ncol(x) / 2)) > 0.25) {
    label <- phi_survey(term)$label
    caution(
      "sparse", "The {ncol(values)} centres of {.code {label}} leave gaps at this width.",
      i = "Use a larger {.arg width}, give {.arg centers}, or use {.fn phi_gp}."
    )
  }
}
