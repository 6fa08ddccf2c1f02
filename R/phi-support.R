# The support of an input is a two-column matrix of sorted, disjoint intervals that hold all its
# values. It shows where a long tail leaves gaps, and supports of chunks merge. Its spacing has
# its `span`; its `gaps`, the largest first; and `points`, the number of distinct values or `Inf`.
support_bins <- 4096L

# The union of two supports.
merge_supports <- function(a, b) {
  both <- rbind(a, b)
  both <- both[order(both[, 1]), , drop = FALSE]
  reach <- cummax(both[, 2])
  gaps <- both[-1, 1] - reach[-length(reach)]
  smallest <- if (length(gaps) > support_bins) sort(gaps, decreasing = TRUE)[[support_bins]] else 0
  open <- gaps > smallest
  cbind(both[c(TRUE, open), 1], reach[c(open, TRUE)])
}

# The width at which the data cover a given number of widths, with no gap counted as more than one.
covering_width <- function(spacing, count) {
  cpp_covering_width(spacing$span, spacing$gaps, max(1, min(count, spacing$points - 1)))
}

# The extent of the bulk of an input: its span, less what a long tail adds.
bulk_extent <- function(spacing) {
  if (spacing$points < 16) spacing$span else 8 * covering_width(spacing, 8)
}

# The whole numbers in any of some intervals.
lattice_cover <- function(first, last) {
  first <- pmax.int(first, c(-Inf, last[-length(last)] + 1))
  counts <- pmax.int(last - first + 1, 0)
  rep.int(first, counts) + (sequence(counts) - 1)
}
