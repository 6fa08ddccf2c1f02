# The quantiles of inputs, from tallies that add up over chunks. A tally has a column for each bin
# that holds any rows: its least and greatest value, and their count. Crowded bins are cut again.

# Knots follow these few quantiles, since more would follow the sampling noise.
knot_quantiles <- 0:8 / 8

# A bin is cut into the first number of parts, which is prime so that rounded values do not fall on
# their edges. It is crowded if it holds more than the second share of the rows. Each round resolves
# three more digits, so that the last reaches those of a double.
tally_bins <- c(parts = 1021, crowded = 1 / 64, rounds = 5)

# Give the surveys of some terms the `quantiles` of their inputs.
survey_quantiles <- function(terms, surveys, rows, sweep) {
  few <- rows$n <= support_bins && surveys[[1]]$rows == rows$n
  tallies <- list()
  for (term in terms) {
    survey <- surveys[[term$id]]
    pooled <- has_trait(term, "signal")
    for (j in seq_len(ncol(survey$extent))) {
      bins <- if (few) {
        cpp_tally_each(surveyed_inputs(rows, term$id, pooled), j)
      } else {
        cbind(c(survey$extent[, j], survey$rows))
      }
      tallies[[length(tallies) + 1]] <-
        list(term = term$id, input = j, pooled = pooled, bins = bins)
    }
  }
  for (tally in if (few) tallies else cut_crowded(tallies, sweep)) {
    surveys[[tally$term]]$quantiles[[tally$input]] <-
      cpp_tally_quantiles(tally$bins, knot_quantiles)
  }
  surveys
}

# Cut the crowded bins of some tallies, until there are none.
cut_crowded <- function(tallies, sweep) {
  for (round in seq_len(tally_bins[["rounds"]])) {
    asked <- list()
    for (k in seq_along(tallies)) {
      bins <- tallies[[k]]$bins
      crowded <- bins[3, ] > tally_bins[["crowded"]] * sum(bins[3, ]) & bins[1, ] < bins[2, ]
      if (!any(crowded)) next
      asked[[length(asked) + 1]] <-
        c(replace(tallies[[k]], "bins", list(t(bins[1:2, crowded, drop = FALSE]))), place = k)
      tallies[[k]]$bins <- bins[, !crowded, drop = FALSE]
    }
    if (length(asked) == 0) break
    found <- sweep(tally_rows, merge_tallies, asked)
    for (j in seq_along(asked)) {
      k <- asked[[j]]$place
      bins <- cbind(tallies[[k]]$bins, found[[j]][, found[[j]][3, ] > 0, drop = FALSE])
      tallies[[k]]$bins <- bins[, order(bins[1, ]), drop = FALSE]
    }
  }
  tallies
}

# The tallies of some rows.
tally_rows <- function(rows, asked) {
  lapply(asked, function(one) {
    x <- surveyed_inputs(rows, one$term, one$pooled)
    cpp_tally(x, one$input, one$bins, tally_bins[["parts"]])
  })
}

# The tallies of two sets of rows together.
merge_tallies <- function(a, b) {
  Map(function(a, b) rbind(pmin(a[1, ], b[1, ]), pmax(a[2, ], b[2, ]), a[3, ] + b[3, ]), a, b)
}
