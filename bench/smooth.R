# phi_smooth() against mgcv and scam on simulated curves, and the coverage of its band under serial
# noise. From the top of the checkout: Rscript bench/smooth.R [curves] [shapes] [serial]
library(basisreg)

studies <- commandArgs(trailingOnly = TRUE)
if (length(studies) == 0) studies <- c("curves", "shapes", "serial")

curve <- function(rows, draw, truth, sd, ...) {
  list(rows = rows, draw = draw, truth = truth, sd = sd, ...)
}
doses <- function(n) rep(c(0, 1, 2, 5, 10, 20, 50, 100), length.out = n)
clusters <- function(n) rnorm(n, sample(c(0, 3, 10), n, TRUE), 0.3)

sample_curve <- function(case, seed) {
  set.seed(seed)
  x <- case$draw(case$rows)
  data.frame(x = x, truth = case$truth(x), y = case$truth(x) + rnorm(case$rows, 0, case$sd))
}

# The root mean squared error of each way of fitting, at the rows, over some samples.
errors <- function(case, ways, seeds) {
  squares <- vapply(seeds, function(seed) {
    d <- sample_curve(case, seed)
    vapply(ways, function(way) mean((fitted(way(d, case)) - d$truth)^2), 0)
  }, double(length(ways)))
  sqrt(rowMeans(squares))
}

report <- function(title, ratios) {
  cat("\n", title, "\n", sep = "")
  print(round(c(ratios, "geometric mean" = exp(mean(log(ratios)))), 3))
}

if ("curves" %in% studies) {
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
  ways <- list(function(d, case) basisreg(y ~ phi_smooth(x), d), function(d, case) {
    k <- min(30, length(unique(d$x)))
    mgcv::gam(y ~ s(x, bs = "cr", k = k), data = d, method = "REML")
  })
  found <- vapply(curves, errors, double(2), ways, 1:50)
  report("RMSE over gam's", found[1, ] / found[2, ])
}

if ("shapes" %in% studies) {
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
  ways <- list(function(d, case) {
    basisreg(y ~ phi_smooth(x, shape = case$shape), d)
  }, function(d, case) {
    kind <- c(increasing = "mpi", decreasing = "mpd", convex = "cx", concave = "cv")[[case$shape]]
    scam::scam(y ~ s(x, bs = kind), data = d)
  })
  found <- vapply(shapes, errors, double(2), ways, 1:40)
  report("RMSE over scam's", found[1, ] / found[2, ])
}

if ("serial" %in% studies) {
  trends <- list(
    slow = list(150, function(t) 3 * sin(t / 40)), cycle = list(300, function(t) 2 * sin(t / 30)),
    weak = list(200, function(t) sin(t / 35)), long = list(1000, function(t) sin(t / 80))
  )
  cat("\nCoverage of the 95% band under AR(1) noise of 0.6, with and without `correlation`\n")
  print(round(vapply(trends, function(trend) {
    rowMeans(vapply(1:100, function(seed) {
      set.seed(seed)
      d <- data.frame(t = seq_len(trend[[1]]))
      truth <- trend[[2]](d$t)
      d$y <- truth + c(arima.sim(list(ar = 0.6), nrow(d)))
      vapply(list(with = ~t, without = NULL), function(correlation) {
        band <- predict(basisreg(y ~ phi_smooth(t), d, correlation = correlation), interval = "conf")
        mean(band[, "lwr"] < truth & truth < band[, "upr"])
      }, 0)
    }, double(2)))
  }, double(2)), 3))
}
