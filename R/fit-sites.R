# The parts of a hidden field's posterior that depend on its prior: see phi-sites.R.

# What the prior of some terms' sites adds to their penalty, beyond that of independent values.
site_squares <- function(posterior, terms = posterior$terms) {
  sum(vapply(terms[with_trait(terms, "sited")], function(term) {
    values <- posterior$coefficients[posterior$owner == term$id]
    white <- whiten_sites(values, weighted_sites(term$basis))
    posterior$lambda[[term$id]] * (sum(white^2) - sum(values^2))
  }, 0))
}

# A mode with fewer degrees of freedom than the first number has lost their digits, and the data
# would seem to put no bound on it. Leading modes must hold the second share of a field's, which is
# less than a dual term's, since its sites are not picked for that.
site_mode_limits <- c(faintest = 1e-8, leading = 0.5)

# The modes of a hidden field: see fit-modes.R. The innovations of the first sites are those of the
# coarsest scale, so they span the leading ones.
site_modes <- function(posterior, t) {
  term <- posterior$terms[[t]]
  field <- weighted_sites(term$basis)
  own <- which(posterior$owner == t)
  scale <- sqrt(posterior$lambda[[t]])
  standard <- scale * whiten_sites(posterior$coefficients[own], field) / posterior$sigma
  along <- function(directions) {
    pulls <- scale * whiten_sites(directions, field, "transposed")
    w <- covariance_times(posterior, own, pulls)
    found <- mode_shares(cpp_multiply(pulls, w[own, , drop = FALSE], TRUE))
    seen <- found$e > site_mode_limits[["faintest"]]
    turn <- function(x) cpp_multiply(x, found$vectors)[, seen, drop = FALSE]
    list(
      s = found$s[seen], e = found$e[seen], count = 1, w = turn(w), pulls = turn(pulls),
      g = c(turn(cpp_multiply(standard, directions, TRUE)))
    )
  }
  wanted <- site_mode_limits[["leading"]] * posterior$edf[[t + 1]]
  if (wanted < most_modes[["leading"]]) {
    level <- term$basis$level
    first <- utils::head(order(sequence(tabulate(level))), most_modes[["leading"]])
    modes <- along(outer(seq_along(own), first, "==") + 0)
    modes$read <- list(
      places = lone_rows(term, term$basis$places[first, , drop = FALSE], level[first]),
      readers = modes$pulls[first, , drop = FALSE], unread = 0
    )
    if (length(modes$e) > 0 && sum(modes$e) >= wanted) {
      return(modes)
    }
  }
  modes <- if (any(standard != 0)) along(standard / sqrt(sum(standard^2)))
  if (length(modes$e) > 0) replace(modes, "count", mode_count(modes$e, posterior, t))
}

# Draws over sigma of what the sites leave of a field at some rows, or of its `whole` prior. The
# process is simulated there and at the sites that they are kriged from.
draw_sited <- function(term, posterior, rows, normal, whole) {
  basis <- term$basis
  found <- site_features(term, rows)
  if (whole) found$index[] <- 0L
  x <- as.matrix(term_input(term, rows))
  scales <- site_field(basis, 1)$scales
  draws <- matrix(0, rows$n, ncol(normal(0)))
  for (own in unsited_rows(term, rows, if (whole) rep(NA, rows$n) else row_sites(term, rows))) {
    index <- found$index[own, , drop = FALSE]
    sites <- setdiff(index, 0)
    points <- rbind(basis$places[sites, , drop = FALSE], x[own, , drop = FALSE])
    values <- simulate_field(linked_points(basis, points), scales, site_nugget, normal)
    index[] <- match(index, sites, 0L)
    draws[own, ] <- values[length(sites) + seq_along(own), , drop = FALSE] *
      (rows$multipliers[[term$id]][own] %||% 1) -
      cpp_indexed_product(index, found$local[own, , drop = FALSE], values)
  }
  draws / sqrt(posterior$lambda[[term$id]])
}
