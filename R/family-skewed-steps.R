# The steps of skewed noise in the parameters that all rows share.

# A step in these is at most the first number. It is halved at most the second number of times. A
# leap in log sigma is at most the third.
skewed_steps <- c(longest = 0.5, halvings = 10, leap = 3)

# One step of Fisher scoring in the tail, together with common shifts in log sigma and the skew.
fit_skewed <- function(noise, errors) {
  own <- c("log_sigma", "skew", "log_tail")
  share <- errors$complement / sum(errors$complement)
  prior <- shape_prior / length(share)
  loss <- function(noise) {
    density <- skewed_density(noise, scaled_residuals(noise, errors))
    sum(share * (noise$log_sigma - density + prior * (noise$skew^2 + log(noise$tail)^2) / 2))
  }
  scores <- skewed_scores(noise, scaled_residuals(noise, errors))[own]
  room <- cbind(
    c(-Inf, Inf), c(-1, 1) * largest_skew - mean(noise$skew), log(skewed_tails / noise$tail)
  )
  longest <- skewed_steps[["longest"]]
  step <- cpp_box_step(
    prior * c(0, sum(share * noise$skew), log(noise$tail)) -
      vapply(scores, function(score) sum(share * score), 0),
    skewed_products(noise)[own, own] + diag(prior * c(0, 1, 1)),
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

# A first guess needs no more rows than this.
leap_rows <- 500

# The likeliest common shifts in all four parameters, for a fit that is still far off. Returns the
# `noise`, and those residuals about the new median. With a strong skew the median is tied to the
# others along a narrow curved ridge, which steps in one at a time cannot follow. So this moves the
# peak of the density, which is not.
leap_skewed <- function(noise, raw) {
  sigma <- rep_len(exp(noise$log_sigma), length(raw))
  skew <- rep_len(noise$skew, length(raw))
  peaked <- raw / sigma + sinh(skew / noise$tail)
  lower <- ceiling((seq_len(leap_rows / 2) - 0.5) / leap_rows * length(raw))
  some <- order(peaked)[unique(c(lower, length(raw) + 1 - lower))]
  moved <- function(par, own) {
    at <- list(skew = skew[own] + par[[3]], tail = exp(par[[4]]))
    c(at, list(z = (peaked[own] - par[[1]]) / exp(par[[2]]) - sinh(at$skew / at$tail)))
  }
  loss <- function(par) {
    at <- moved(par, some)
    prior <- (mean(at$skew^2) + par[[4]]^2) * shape_prior / 2 / length(raw)
    par[[2]] - mean(skewed_density(at, at$z)) + prior
  }
  gradient <- function(par) {
    at <- moved(par, some)
    scores <- skewed_scores(at, at$z)
    ratio <- at$skew / at$tail
    pull <- scores$median * cosh(ratio)
    c(0, 0, mean(at$skew), par[[4]]) * shape_prior / length(raw) - c(
      mean(scores$median) / exp(par[[2]]), mean(scores$log_sigma + scores$median * sinh(ratio)),
      mean(scores$skew + pull / at$tail), mean(scores$log_tail - pull * ratio)
    )
  }
  room <- outer(c(-1, 1), c(Inf, skewed_steps[["leap"]], largest_skew))
  room <- cbind(room - rep(c(0, 0, mean(skew)), each = 2), log(skewed_tails))
  start <- c(0, 0, 0, log(noise$tail))
  par <- stats::nlminb(
    start, loss, gradient, lower = room[1, ], upper = room[2, ], control = list(rel.tol = 1e-5)
  )$par
  at <- moved(par, TRUE)
  noise[c("log_sigma", "skew", "tail")] <- list(
    noise$log_sigma + par[[2]], noise$skew + par[[3]], at$tail
  )
  list(noise = noise, raw = at$z * sigma * exp(par[[2]]))
}
