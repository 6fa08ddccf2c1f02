# phi_smooth() against mgcv and scam on simulated curves, and the coverage of its band under serial
# noise. Errors and coverage are against the true curve, at the rows.

source("bench/common.R")

#' A way to simulate a curve
#' @param rows (number) How many.
#' @param draw (function) Takes that number, and gives the input.
#' @param truth (function) The curve.
#' @param sd (number) The standard deviation of the noise.
#' @param shape (string) As for `phi_smooth()`.
curve <- function(rows, draw, truth, sd, shape = "any") {
  list(rows = rows, draw = draw, truth = truth, sd = sd, shape = shape)
}

#' Our RMSE and a peer's on some curves, their ratio, and the coverage of the two 95% bands
#' @param curves (named list) From `curve()`.
#' @param peer (function) Takes the rows and the shape, and gives a fit.
#' @param samples (number) How many data sets to draw of each.
compare_curves <- function(curves, peer, samples) {
  table <- tabulate_by(curves, function(case) {
    means <- rowMeans(vapply(seq_len(samples), function(seed) {
      set.seed(seed)
      d <- data.frame(x = case$draw(case$rows))
      truth <- case$truth(d$x)
      d$y <- truth + rnorm(case$rows, 0, case$sd)
      fits <- list(basisreg(y ~ phi_smooth(x, shape = case$shape), d), peer(d, case$shape))
      c(vapply(fits, function(fit) {
        at <- predict(fit, d, se.fit = TRUE)
        c(mean((at$fit - truth)^2), mean(abs(at$fit - truth) < qnorm(0.975) * at$se.fit))
      }, double(2)))
    }, double(4)))
    list(
      ours = sqrt(means[[1]]), peer = sqrt(means[[3]]), ratio = sqrt(means[[1]] / means[[3]]),
      our_coverage = means[[2]], peer_coverage = means[[4]]
    )
  })
  means <- lapply(table[-1], function(x) exp(mean(log(x))))
  rbind(table, data.frame(case = "geometric mean", means))
}

doses <- function(n) rep(c(0, 1, 2, 5, 10, 20, 50, 100), length.out = n)
clusters <- function(n) rnorm(n, sample(c(0, 3, 10), n, TRUE), 0.3)

curves <- list(
  lecture = curve(50, runif, function(x) sin(1 + x^2), 0.03),
  wave = curve(200, runif, function(x) sin(6 * x), 0.3),
  weak = curve(80, runif, function(x) 0.3 * sin(4 * x), 0.5),
  cycles = curve(400, runif, function(x) sin(40 * x), 0.3),
  peak = curve(300, runif, function(x) exp(-200 * (x - 0.5)^2), 0.15),
  step = curve(300, runif, function(x) as.double(x > 0.5), 0.2),
  kink = curve(200, runif, function(x) abs(x - 0.4), 0.05),
  line = curve(100, runif, identity, 0.3),
  noise = curve(100, runif, function(x) 0 * x, 1),
  normal = curve(300, rnorm, function(x) sin(2 * x), 0.3),
  exponential = curve(300, rexp, function(x) sin(2 * x), 0.3),
  lognormal = curve(1000, function(n) rlnorm(n, 0, 1.5), log1p, 0.2),
  lognormal_square = curve(300, rlnorm, function(x) (x / 5)^2, 0.3),
  cauchy = curve(500, rcauchy, atan, 0.2),
  clustered = curve(300, clusters, function(x) sin(x / 2) + x / 5, 0.3),
  doses = curve(48, doses, function(x) 100 * x / (3 + x), 2)
)

shapes <- list(
  logistic = curve(150, runif, function(x) plogis(20 * (x - 0.5)), 0.2, shape = "increasing"),
  root = curve(100, runif, sqrt, 0.15, shape = "increasing"),
  hinge = curve(200, runif, function(x) pmax(2 * x - 1, 0), 0.15, shape = "increasing"),
  steps = curve(300, runif, function(x) (x > 0.3) + (x > 0.7), 0.3, shape = "increasing"),
  flat = curve(100, runif, function(x) 0 * x, 0.3, shape = "increasing"),
  decay = curve(100, runif, function(x) exp(-6 * x), 0.1, shape = "decreasing"),
  bowl = curve(100, runif, function(x) (2 * x - 1)^4, 0.1, shape = "convex"),
  parabola = curve(100, runif, function(x) (2 * x - 1)^2, 0.2, shape = "convex"),
  logarithm = curve(200, rlnorm, log1p, 0.2, shape = "concave")
)

trends <- list(
  slow = list(150, function(t) 3 * sin(t / 40)), cycle = list(300, function(t) 2 * sin(t / 30)),
  weak = list(200, function(t) sin(t / 35)), short = list(100, function(t) sin(t / 16)),
  long = list(1000, function(t) sin(t / 80))
)

#' The coverage of the 95% band under AR(1) noise of 0.6, for each kind of `correlation`
#' @param trend (list) The number of rows, and the true curve.
serial_coverage <- function(trend) {
  rowMeans(vapply(1:200, function(seed) {
    set.seed(seed)
    d <- data.frame(t = seq_len(trend[[1]]))
    truth <- trend[[2]](d$t)
    d$y <- truth + c(arima.sim(list(ar = 0.6), nrow(d)))
    vapply(list(declared = ~t, default = NULL, independent = FALSE), function(correlation) {
      fit <- basisreg(y ~ phi_smooth(t), d, correlation = correlation)
      band <- predict(fit, interval = "confidence")
      mean(band[, "lwr"] < truth & truth < band[, "upr"])
    }, 0)
  }, double(3)))
}

run_parts(list(
  curves = function() {
    compare_curves(curves, samples = 50, function(d, shape) {
      k <- min(30, length(unique(d$x)))
      mgcv::gam(y ~ s(x, bs = "cr", k = k), data = d, method = "REML")
    })
  },
  shapes = function() {
    compare_curves(shapes, samples = 40, function(d, shape) {
      kind <- c(increasing = "mpi", decreasing = "mpd", convex = "cx", concave = "cv")[[shape]]
      scam::scam(y ~ s(x, bs = kind), data = d)
    })
  },
  serial = function() tabulate_by(trends, serial_coverage)
))
