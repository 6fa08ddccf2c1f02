# The quantiles of inputs, without sorting them. A tally has a column for each bin that holds any
# rows: its least and greatest value, and their count. Crowded bins are cut again.

# Knots follow these few quantiles, since more would follow the sampling noise.
knot_quantiles <- 0:8 / 8

# A bin is cut into the first number of parts, which is prime so that rounded values do not fall on
# their edges. It is crowded if it holds more than the second share of the rows. Each round resolves
# three more digits, so that the last reaches those of a double.
tally_bins <- c(parts = 1021, crowded = 1 / 64, rounds = 5)

# Give the surveys of some terms the `quantiles` of their inputs. The rows may be a sample.
survey_quantiles <- function(terms, surveys, rows) {
  for (term in terms) {
    extent <- surveys[[term$id]]$extent
    x <- surveyed_inputs(rows, term$id, has_trait(term, "signal"))
    surveys[[term$id]]$quantiles <- lapply(seq_len(ncol(extent)), function(j) {
      bins <- if (rows$n <= support_bins) cpp_tally_each(x, j) else tally_input(x, j, extent[, j])
      replace(cpp_tally_quantiles(bins, knot_quantiles), c(1, length(knot_quantiles)), extent[, j])
    })
  }
  surveys
}

# The tally of one input, with no crowded bins.
tally_input <- function(x, input, extent) {
  bins <- cbind(c(extent, NROW(x)))
  for (round in seq_len(tally_bins[["rounds"]])) {
    crowded <- bins[3, ] > tally_bins[["crowded"]] * NROW(x) & bins[1, ] < bins[2, ]
    if (!any(crowded)) break
    found <- cpp_tally(x, input, t(bins[1:2, crowded, drop = FALSE]), tally_bins[["parts"]])
    bins <- cbind(bins[, !crowded, drop = FALSE], found[, found[3, ] > 0, drop = FALSE])
    bins <- bins[, order(bins[1, ]), drop = FALSE]
  }
  bins
}
