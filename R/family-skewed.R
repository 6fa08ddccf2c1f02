# Skewed noise: the sinh-arcsinh distribution of Jones and Pewsey (Biometrika 96, 2009), moved so
# that its median is 0. With z standard normal, it is
#   sinh((asinh(z) + skew) / tail) - sinh(skew / tail)

# At the first tail hardly a moment is of any use, and past the second the shape no longer changes.
skewed_tails <- c(0.2, 5)

# Past this skewness one side is so short that the shape no longer changes either.
largest_skew <- 3

# Expectations are sums over these values of z, at so many skewnesses between the rows' extremes.
skewed_nodes <- seq(-7, 7, by = 0.2)
skewed_grid <- 9

# The score of a row on the short side has no bound. Its weight is raised until its working residual
# is within this many standard deviations, which leaves the likelihood's maximum where it is.
largest_score <- 4

#' Skewed noise. See `family-noise.R` for what a family holds.
#' @noRd
family_skewed <- function() {
  gaussian <- family_gaussian()
  utils::modifyList(gaussian, list(
    start = function(unit) {
      replace(gaussian$start(unit), c("family", "skew", "tail"), list("skewed", 0, 1))
    },
    update = fit_skewed, slopes = skewed_slopes, limits = list(skew = largest_skew),
    working = function(noise, z, raw) {
      slopes <- skewed_slopes(noise, raw, "median")
      list(weights = slopes$information, residual = slopes$score / slopes$information)
    },
    pack = function(noise, n) {
      c(rep_len(noise$log_sigma, n), rep_len(noise$skew, n), sqrt(n) * log(noise$tail))
    },
    unpack = unpack_skewed,
    finish = function(noise) {
      # A skewness that varies is fitted from the same residuals as the median, and blurs it.
      blurring <- c("median", if (!is.null(noise$skew_model)) c("log_sigma", "skew"))
      products <- skewed_products(noise)[blurring, blurring, drop = FALSE]
      noise$inflation <- sqrt(products[[1]] * solve(products)[[1]])
      gaussian$finish(replace(noise, "skew", mean(noise$skew)))
    },
    inflation = function(noise) noise$inflation,
    log_density = skewed_density,
    normal = function(noise, z) sinh(skewed_angle(noise, z)),
    quantile = function(noise, p, df) skewed_values(noise, stats::qt(p, df)),
    draw = function(noise, n) skewed_values(noise, stats::rnorm(n)),
    shape = function(noise) c(skew = if (is.null(noise$skew_model)) noise$skew, tail = noise$tail),
    words = function(noise, show) {
      paste0("skewed, with skew ", show(noise$skew), ", tail ", show(noise$tail), " and scale")
    }
  ))
}

#' A state from the numbers that `pack()` makes of it, within their limits
#' @param noise (list) The state that they are to replace.
#' @param values (double) The numbers.
#' @noRd
unpack_skewed <- function(noise, values) {
  n <- (length(values) - 1) / 2
  noise$log_sigma <- values[seq_along(noise$log_sigma)]
  noise$skew <- pmin.int(pmax.int(values[n + seq_along(noise$skew)], -largest_skew), largest_skew)
  noise$tail <- min(max(exp(values[[2 * n + 1]] / sqrt(n)), skewed_tails[[1]]), skewed_tails[[2]])
  noise
}

#' Skewed values, over their scale
#' @param noise (list) With the `skew` and the `tail`.
#' @param z (double) Standard normal values.
#' @noRd
skewed_values <- function(noise, z) {
  sinh((asinh(z) + noise$skew) / noise$tail) - sinh(noise$skew / noise$tail)
}

#' The inverse hyperbolic sines of the normal values that some residuals come from
#' @inheritParams skewed_values
#' @param z (double) Residuals over their scale.
#' @noRd
skewed_angle <- function(noise, z) {
  noise$tail * asinh(z + sinh(noise$skew / noise$tail)) - noise$skew
}

#' Their log density
#' @inheritParams skewed_angle
#' @noRd
skewed_density <- function(noise, z) {
  squares <- sinh(skewed_angle(noise, z))^2
  stretch <- (1 + squares) / (1 + (z + sinh(noise$skew / noise$tail))^2)
  (log(stretch / (2 * pi)) - squares) / 2 + log(noise$tail)
}

#' Its derivatives in the median over the scale, in log sigma, in the skew and in the log tail
#' @inheritParams skewed_angle
#' @noRd
skewed_scores <- function(noise, z) {
  centre <- sinh(noise$skew / noise$tail)
  u <- z + centre
  inverse <- 1 / (1 + u^2)
  arc <- noise$tail * asinh(u)
  growth <- exp(2 * (arc - noise$skew))
  along_angle <- (growth - 1) / (growth + 1) - (growth - 1 / growth) / 4
  along_u <- along_angle * noise$tail * sqrt(inverse) - u * inverse
  moved <- along_u * sqrt(1 + centre^2) / noise$tail
  list(
    median = -along_u, log_sigma = -along_u * z - 1, skew = moved - along_angle,
    log_tail = 1 + along_angle * arc - moved * noise$skew
  )
}

#' Those at the nodes for some skewnesses, times the roots of the nodes' chances
#' @inheritParams skewed_values
#' @param skews (double) The skewnesses.
#' @noRd
node_scores <- function(noise, skews) {
  at <- list(skew = rep(skews, each = length(skewed_nodes)), tail = noise$tail)
  chance <- stats::dnorm(skewed_nodes)
  lapply(skewed_scores(at, skewed_values(at, skewed_nodes)), `*`, sqrt(chance / sum(chance)))
}

#' Their expected products, on average over the rows
#' @inheritParams skewed_values
#' @noRd
skewed_products <- function(noise) {
  skews <- noise$skew
  if (length(skews) > 1) skews <- sort.int(skews)[ceiling(stats::ppoints(skewed_grid) * length(skews))]
  crossprod(do.call(cbind, node_scores(noise, skews))) / length(skews)
}

#' The `score` and the `information` of each row in one parameter
#' @inheritParams skewed_angle
#' @param name (string) Which.
#' @noRd
skewed_slopes <- function(noise, z, name) {
  ends <- range(noise$skew)
  skews <- unique(seq(ends[[1]], ends[[2]], length.out = skewed_grid))
  information <- colSums(matrix(node_scores(noise, skews)[[name]]^2, length(skewed_nodes)))
  if (length(skews) == skewed_grid) {
    information <- exp(stats::splinefun(skews, log(information))(noise$skew))
  }
  if (length(information) != length(z)) information <- mean(information)
  score <- skewed_scores(noise, z)[[name]]
  list(score = score, information = pmax.int(information, abs(score) * sqrt(information) / largest_score))
}

# A step in these is at most the first number. It is halved at most the second number of times.
skewed_steps <- c(longest = 0.5, halvings = 10)

#' One step of Fisher scoring in the tail, together with common shifts in log sigma and the skew
#' @param noise (list) The present state.
#' @param errors (list) See `family-noise.R`.
#' @noRd
fit_skewed <- function(noise, errors) {
  own <- c("log_sigma", "skew", "log_tail")
  share <- errors$complement / sum(errors$complement)
  loss <- function(noise) {
    sum(share * (noise$log_sigma - skewed_density(noise, scaled_residuals(noise, errors))))
  }
  scores <- skewed_scores(noise, scaled_residuals(noise, errors))[own]
  room <- cbind(c(-Inf, Inf), c(-1, 1) * largest_skew - mean(noise$skew), log(skewed_tails / noise$tail))
  longest <- skewed_steps[["longest"]]
  step <- cpp_box_step(
    -vapply(scores, function(score) sum(share * score), 0), skewed_products(noise)[own, own],
    pmin.int(pmax.int(room[1, ], -longest), 0), pmax.int(pmin.int(room[2, ], longest), 0)
  )
  before <- loss(noise)
  for (halving in 0:skewed_steps[["halvings"]]) {
    moved <- step / 2^halving
    trial <- replace(noise, c("log_sigma", "skew", "tail"), list(
      noise$log_sigma + moved[[1]], noise$skew + moved[[2]], noise$tail * exp(moved[[3]])
    ))
    if (isTRUE(loss(trial) <= before)) {
      return(trial)
    }
  }
  noise
}
