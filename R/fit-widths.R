# The priors that a term would have at other widths, as far as its own modes can hold them.

# Widths run over so many steps wider and narrower, evenly in the log of one more than the number of
# them that the input spans. A step is one over the term's degrees of freedom, up to the third.
width_steps <- c(wider = 3, narrower = 5, longest = 0.4)

# Priors are compared at this many places for each mode, which reach this share of the inputs' range
# beyond it. Otherwise a mode that the data hardly see could be given any size there.
compared_places <- c(per_mode = 4, least = 60, beyond = 0.75)

# A direction with less than this share of the prior variance keeps its own. The basis holds more of
# it only with huge coefficients.
faintest_mode <- 1e-8

# The covariance of a term's modes at each of some other widths.
width_priors <- function(modes, posterior, t) {
  size <- length(modes$e)
  if (size == 1 || size > most_modes[["widths"]]) {
    return(NULL)
  }
  term <- posterior$terms[[t]]
  read <- modes[["read"]] %||% read_modes(modes, posterior, t)
  widths <- if (!is.null(read)) other_widths(term, sum(modes$e) / max(1, length(term$levels)))
  lapply(widths, function(width) {
    other <- with_settings(term, stats::setNames(list(width), term$width_name))
    kernel <- term_kernel(other, read$places) / posterior$lambda[[t]]
    read$unread + cpp_multiply(read$readers, cpp_multiply(kernel, read$readers), TRUE)
  })
}

# A curve's values at some `places`, times the `readers`, are its modes, but for the share of their
# prior that is `unread`. `NULL` if the modes vanish there.
read_modes <- function(modes, posterior, t) {
  size <- length(modes$e)
  count <- max(compared_places[["least"]], compared_places[["per_mode"]] * size)
  places <- spread_places(posterior$terms[[t]], count)
  values <- mode_values(modes, posterior, t, places)
  ridge <- faintest_mode * sum(values^2)
  if (!(ridge > 0)) {
    return(NULL)
  }
  # This is ridge regression, whose normal equations would lose half their digits.
  found <- La.svd(values)
  readers <- cpp_multiply(found$u, found$d / (found$d^2 + ridge) * found$vt)
  unread <- diag(size) - cpp_outer_gram(cpp_multiply(readers, values, TRUE))
  list(places = places, readers = readers, unread = unread)
}

# The other widths at which a term is tried.
other_widths <- function(term, edf) {
  width <- term_width(term)
  cover <- max(phi_survey(term$basis)$bulk / width)
  steps <- setdiff(-width_steps[["wider"]]:width_steps[["narrower"]], 0)
  covers <- (1 + cover) * exp(steps * min(1 / edf, width_steps[["longest"]])) - 1
  lapply(covers[covers > 0], function(other) width * cover / other)
}

# Rows for one term alone, spread evenly over and around the box of its training inputs.
spread_places <- function(term, count) {
  extent <- phi_survey(term$basis)$extent
  inputs <- ncol(extent)
  # Multiples of the powers of the generalised golden ratio, after Roberts (2018).
  ratio <- stats::uniroot(function(x) x^(inputs + 1) - x - 1, c(1, 2), tol = 1e-10)$root
  unit <- (outer(seq_len(count), ratio^-seq_len(inputs)) + 0.5) %% 1
  beyond <- compared_places[["beyond"]]
  x <- t(extent[1, ] + (extent[2, ] - extent[1, ]) * t(unit * (1 + 2 * beyond) - beyond))
  levels <- length(term$levels)
  level <- if (levels > 0) ceiling(seq_len(count) * levels / count)
  lone_rows(term, if (inputs == 1) c(x) else x, level)
}
