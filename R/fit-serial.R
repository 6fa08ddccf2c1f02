# Estimating the serial correlation of the noise. For each rho the rows are whitened and the lambdas
# chosen, and rho maximises the marginal likelihood that this leaves.

# The other settings and rho are chosen in turn, at most this often.
serial_rounds <- 6

# The likelihood may peak both at a wiggly curve and at a strong correlation. So these values are
# tried, as far as they lie within the second number of standard errors of the first guess.
scanned_rho <- c(-0.5, 0.01, 0.3, 0.55, 0.75, 0.88, 0.96)
scanned_errors <- 25

#' Fit molded rows whose noise is serially correlated
#' @inheritParams fit_rows
#' @return The model, with `rho`.
#' @noRd
fit_serial <- function(rows, terms, control, start, effort) {
  source_at <- function(rho) {
    rows$serial$rho <- rho
    memory_source(rows, terms, control)
  }
  rho <- start$rho %||% rows$serial$rho
  if (effort == "none") {
    return(c(fit_model(source_at(rho), terms, control, start, effort), list(rho = rho)))
  }
  single <- replace(control, c("average", "select"), list(FALSE, "reml"))
  if (is.null(start) && any(vapply(terms, is_open, NA))) {
    terms <- fit_model(source_at(rho), terms, replace(control, "average", FALSE))$terms
  }
  error <- 1 / sqrt(rows$n)
  for (round in seq_len(serial_rounds)) {
    best <- list(score = Inf)
    score <- function(rho) {
      tick(paste("serial correlation", signif(rho, 3)))
      source <- source_at(rho)
      posteriors <- fit_model(source, terms, single, effort = "lambda")$best
      found <- sum(vapply(posteriors, `[[`, 0, "reml"))
      if (found < best$score) best <<- list(score = found, rho = rho, source = source)
      found
    }
    others <- if (is.null(start)) scanned_rho[abs(scanned_rho - rho) < scanned_errors * error]
    search_rho(score, c(rho, others), rows$serial$whole, rows$n)
    model <- fit_model(best$source, terms, control, start, effort)
    shapes <- function(terms) lapply(terms, `[`, c("basis", "ratios"))
    same <- identical(shapes(model$terms), shapes(terms))
    settled <- same || (round > 1 && abs(best$rho - rho) < error / 10)
    terms <- model$terms
    rho <- best$rho
    if (settled) break
  }
  c(model, list(rho = rho))
}

#' A first guess at rho, from how much more rows differ at two steps than at one
#' @param rows (list) From `mold()`, with `serial`.
#' @noRd
starting_rho <- function(rows) {
  now <- thin(seq_len(rows$n), guessed_rows)
  before <- rows$serial$previous[now]
  earlier <- rows$serial$previous[before]
  y <- function(which) as.vector(take_rows(rows$y, which[earlier != before]))
  unit <- max(abs(y(now) - y(before)), 0)
  rho <- sum(((y(now) - y(earlier)) / unit)^2) / sum(((y(now) - y(before)) / unit)^2) - 1
  ends <- range(scanned_rho[rows$serial$whole | scanned_rho > 0])
  if (is.finite(rho)) min(max(rho, ends[[1]]), ends[[2]]) else ends[[1]]
}

# So many rows guess rho to about 0.01.
guessed_rows <- 20000

# The first trials lie this far apart, which is about the error of that guess. The search ends at a
# step of the second length, plus the third for each row, since passes grow dearer: that is a fifth
# of a standard error at a million. It also ends after the last number of steps.
rho_steps <- c(first = 0.02, least = 5e-7, per_row = 2e-10, most = 40)

#' Minimise a score of rho by successive parabolas, with steps on a scale that has no bounds
#'
#' Each score is a pass over the rows. `optimize()` would take twice as many, since it cannot be
#' told how wide the minimum is.
#' @param score (function) Takes rho.
#' @param starts (double) Values to try first.
#' @param signed (flag) May rho be negative?
#' @param rows (number) How many there are.
#' @noRd
search_rho <- function(score, starts, signed, rows) {
  tolerance <- rho_steps[["least"]] + rho_steps[["per_row"]] * rows
  scale <- if (signed) {
    list(to = atanh, from = tanh, bounds = c(-7, 7))
  } else {
    list(to = stats::qlogis, from = stats::plogis, bounds = c(-20, 13))
  }
  z <- scale$to(starts[signed | starts > 0])
  if (length(z) < 3) z <- z[[1]] + c(0, -1, 1) * rho_steps[["first"]]
  z <- unique(pmin(pmax(z, scale$bounds[[1]]), scale$bounds[[2]]))
  values <- vapply(scale$from(z), score, 0)
  for (step in seq_len(rho_steps[["most"]])) {
    values <- values[order(z)]
    z <- sort(z)
    # On even times this is nearly the sum of the squared innovations, a parabola in rho.
    squares <- expm1(2 * (values - min(values)) / rows)
    wanted <- min(max(next_trial(z, squares, scale), scale$bounds[[1]]), scale$bounds[[2]])
    if (min(abs(z - wanted)) < tolerance) break
    z <- c(z, wanted)
    values <- c(values, score(scale$from(wanted)))
  }
}

# A parabola is trusted beyond its points for this many times their range.
rho_reach <- 8

#' Where to try next: at the vertex of the parabola through the best point and the two nearest it
#' @param z,values (double) The points so far, sorted, and their scores.
#' @param scale (list) The functions `to` and `from` the scale of `z`.
#' @noRd
next_trial <- function(z, values, scale) {
  best <- which.min(values)
  near <- sort(utils::head(order(abs(z - z[[best]])), 3))
  rho <- scale$from(z[near])
  slopes <- diff(values[near]) / diff(rho)
  bend <- (slopes[2] - slopes[1]) / (rho[3] - rho[1])
  vertex <- (rho[1] + rho[2] - slopes[1] / bend) / 2
  # The minimum lies between the best point's neighbours, or not too far past an end.
  reach <- rho_reach * diff(range(z[near]))
  ends <- c(z[[1]] - reach, z, z[[length(z)]] + reach)[best + c(0, 2)]
  if (isTRUE(bend > 0 && vertex > scale$from(ends[[1]]) && vertex < scale$from(ends[[2]]))) {
    return(scale$to(vertex))
  }
  (z[[best]] + ends[[which.max(abs(ends - z[[best]]))]]) / 2
}

#' The mean and standard error of a posterior at whitened rows
#' @param posterior (list) A posterior with no dual term, and with a weight of 1.
#' @param rows (list) From `mold()`, with `serial`.
#' @noRd
evaluate_whitened <- function(posterior, rows) {
  if (suits_splines(posterior, rows)) {
    return(evaluate_splines(posterior, rows, TRUE, whiten = TRUE))
  }
  map <- row_map(rows)
  rows$serial <- NULL
  rows$place <- seq_len(rows$n)
  evaluate_blocks(list(posterior), rows, TRUE, function(posterior, block) {
    own <- map$own[block$place]
    carried <- map$carried[block$place]
    now <- posterior_features(posterior, block, FALSE)
    before <- posterior_features(posterior, pick_rows(rows, map$previous[block$place]), FALSE)
    for (name in intersect(c("design", "local"), names(now))) {
      now[[name]] <- own * now[[name]] - carried * before[[name]]
    }
    scaled <- function(parts, by) {
      lapply(parts, function(part) replace(part, "local", list(by * part$local)))
    }
    now$grouped <- c(scaled(now$grouped, own), scaled(before$grouped, -carried))
    now
  })
}
