# Skewed noise: the sinh-arcsinh distribution of Jones and Pewsey (Biometrika 96, 2009), moved so
# that its median is 0. skewed_values() makes it from a standard normal one.

# At the first tail hardly a moment is of any use, and past the second the shape no longer changes.
skewed_tails <- c(0.2, 5)

# Past this skewness one side is so short that the shape no longer changes either.
largest_skew <- 3

# The likelihood is flat in a large skew or tail, and on few rows has no maximum. So the root mean
# square of the skew, and the log tail, have a normal prior of this precision.
shape_prior <- 1

# Expectations are sums over these values of z, at so many skewnesses between the rows' extremes.
skewed_nodes <- seq(-7, 7, by = 0.2)
skewed_grid <- 9

# The score of a row on the short side has no bound. Its weight is raised until its working residual
# is within this many standard deviations, which leaves the likelihood's maximum where it is.
largest_score <- 4

# Skewed noise. See family-noise.R for what a family holds.
family_skewed <- function() {
  gaussian <- family_gaussian()
  utils::modifyList(gaussian, list(
    start = function(unit) {
      replace(gaussian$start(unit), c("family", "skew", "tail"), list("skewed", 0, 1))
    },
    update = fit_skewed, leap = leap_skewed, slopes = skewed_slopes,
    limits = list(skew = largest_skew), priors = list(skew = shape_prior),
    working = function(noise, z, raw) {
      weights <- skewed_weights(noise, raw)
      list(weights = weights, residual = skewed_scores(noise, raw)$median / weights)
    },
    pack = function(noise, n) {
      c(rep_len(noise$log_sigma, n), rep_len(noise$skew, n), sqrt(n) * log(noise$tail))
    },
    unpack = unpack_skewed,
    finish = function(noise) {
      noise[c("inflation", "level")] <- skewed_blur(noise)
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

# A state from the numbers that pack() makes of it, within their limits.
unpack_skewed <- function(noise, values) {
  n <- (length(values) - 1) / 2
  noise$log_sigma <- values[seq_along(noise$log_sigma)]
  noise$skew <- pmin.int(pmax.int(values[n + seq_along(noise$skew)], -largest_skew), largest_skew)
  noise$tail <- min(max(exp(values[[2 * n + 1]] / sqrt(n)), skewed_tails[[1]]), skewed_tails[[2]])
  noise
}

# Skewed values, over their scale.
skewed_values <- function(noise, z) {
  sinh((asinh(z) + noise$skew) / noise$tail) - sinh(noise$skew / noise$tail)
}

# The inverse hyperbolic sines of the normal values that some residuals come from.
skewed_angle <- function(noise, z) {
  noise$tail * asinh(z + sinh(noise$skew / noise$tail)) - noise$skew
}

# Their log density.
skewed_density <- function(noise, z) {
  squares <- sinh(skewed_angle(noise, z))^2
  stretch <- (1 + squares) / (1 + (z + sinh(noise$skew / noise$tail))^2)
  (log(stretch / (2 * pi)) - squares) / 2 + log(noise$tail)
}

# Its derivatives in the median over the scale, in log sigma, in the skew and in the log tail.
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

# The weights of some rows in the fit of the median. They are those of Gauss and Newton for the
# normal value, and of EM for the heavy tails. Expected ones would hide the leverage of rows at the
# peak, which the curve would then pass through.
skewed_weights <- function(noise, z) {
  steepness <- noise$tail^2 * cosh(skewed_angle(noise, z))^2 + max(1 - noise$tail^2, 0)
  steepness / (1 + (z + sinh(noise$skew / noise$tail))^2)
}

# The scores at the nodes for some skewnesses, times the roots of the nodes' chances.
node_scores <- function(noise, skews) {
  at <- list(skew = rep(skews, each = length(skewed_nodes)), tail = noise$tail)
  chance <- stats::dnorm(skewed_nodes)
  lapply(skewed_scores(at, skewed_values(at, skewed_nodes)), `*`, sqrt(chance / sum(chance)))
}

# Some skewnesses that stand for those of all rows.
typical_skews <- function(noise) {
  count <- min(length(noise$skew), skewed_grid)
  stats::quantile(noise$skew, stats::ppoints(count), names = FALSE)
}

# The expected products of the scores, on average over some skewnesses.
skewed_products <- function(noise, skews = typical_skews(noise)) {
  crossprod(do.call(cbind, node_scores(noise, skews))) / length(skews)
}

# How the other parameters blur the median, being fitted from the same residuals. Returns what
# multiplies its standard errors for those that vary; and the variance that the rest add to its
# level alone, as a share of what that then has.
skewed_blur <- function(noise) {
  products <- lapply(typical_skews(noise), skewed_products, noise = noise)
  growth <- function(others) {
    names <- c("median", others)
    left <- vapply(products, function(one) 1 / solve(one[names, names], tol = 0)[[1]], 0)
    sum(vapply(products, `[[`, 0, 1)) / sum(left)
  }
  varying <- growth(noise_parts[noise_parts[, "model"] %in% names(noise), "value"])
  # The last fit took its weights for the information, and the size of its residuals for their unit.
  at <- list(skew = rep(typical_skews(noise), each = length(skewed_nodes)), tail = noise$tail)
  z <- skewed_values(at, skewed_nodes)
  average <- function(x) stats::weighted.mean(x, rep_len(stats::dnorm(skewed_nodes), length(x)))
  weights <- skewed_weights(at, z)
  squares <- skewed_scores(at, z)$median^2
  claimed <- average(weights) / average(squares / weights) / average(squares)
  list(sqrt(varying * claimed), max(growth(c("log_sigma", "skew", "log_tail")) / varying - 1, 0))
}

# The `score` and the `information` of each row in one parameter.
skewed_slopes <- function(noise, z, name) {
  ends <- range(noise$skew)
  skews <- unique(seq(ends[[1]], ends[[2]], length.out = skewed_grid))
  information <- colSums(matrix(node_scores(noise, skews)[[name]]^2, length(skewed_nodes)))
  if (length(skews) == skewed_grid) {
    information <- exp(stats::splinefun(skews, log(information))(noise$skew))
  }
  if (length(information) != length(z)) information <- mean(information)
  score <- skewed_scores(noise, z)[[name]]
  list(
    score = score,
    information = pmax.int(information, abs(score) * sqrt(information) / largest_score)
  )
}
