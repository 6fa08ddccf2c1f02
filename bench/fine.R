# Fine structure: sparse fields beside GpGp, and adaptive curves beside smooth.spline() and mgcv.

source("bench/common.R")

#' The RMSE, the mean CRPS and the coverage of 95% intervals, of normal forecasts
#' @param y,mean,sd (numeric) The outcomes, and their forecasts.
forecast_scores <- function(y, mean, sd) {
  z <- (y - mean) / sd
  crps <- sd * (z * (2 * pnorm(z) - 1) + 2 * dnorm(z) - 1 / sqrt(pi))
  c(rmse = rms(y - mean), crps = mean(crps), coverage = mean(abs(z) < qnorm(0.975)))
}

#' Both packages on a field of which some blocks are hidden. GpGp's intervals come from simulations,
#' whose time is not counted.
#' @param d (data frame) With `lon`, `lat` and `y`.
#' @param blocks (number) How many are hidden. Together they have a fifth of the bounding box.
#' @param seed (number) Places them.
against_gpgp <- function(d, blocks, seed = 1) {
  set.seed(seed)
  near <- function(x, i) abs(x - x[[i]]) < diff(range(x)) * sqrt(0.2 / blocks) / 2
  hidden <- Reduce(`|`, lapply(sample(nrow(d), blocks), \(i) near(d$lon, i) & near(d$lat, i)))
  train <- d[!hidden, ]
  test <- d[hidden, ]
  seconds <- system.time({
    fit <- basisreg(y ~ lon + lat + phi_gp(lon, lat, kernel = "exponential"), train)
    ours <- predict(fit, test, se.fit = TRUE)
  })[["elapsed"]]
  trend <- function(rows) cbind(1, rows$lon, rows$lat)
  peer_seconds <- system.time({
    peer <- GpGp::fit_model(
      train$y, trend(train)[, -1], trend(train), "exponential_isotropic", silent = TRUE
    )
    theirs <- GpGp::predictions(peer, trend(test)[, -1], trend(test), m = 30)
  })[["elapsed"]]
  draws <- GpGp::cond_sim(peer, trend(test)[, -1], trend(test), m = 30, nsims = 100)
  c(
    rows = nrow(train), seconds = seconds, times_faster = peer_seconds / seconds,
    forecast_scores(test$y, ours$fit, sqrt(ours$se.fit^2 + sigma(fit)^2)),
    gpgp = forecast_scores(test$y, theirs, sqrt(rowMeans((draws - theirs)^2)))
  )
}

# The test signals of Donoho and Johnstone (Biometrika, 1994), and a sine.
places <- c(10, 13, 15, 23, 25, 40, 44, 65, 76, 78, 81) / 100
signals <- list(
  blocks = function(t) {
    colSums(c(4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2) * outer(places, t, "<"))
  },
  bumps = function(t) {
    widths <- c(5, 5, 6, 10, 10, 30, 10, 10, 5, 8, 5) / 1000
    heights <- c(4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2)
    colSums(heights / (1 + abs(outer(places, t, "-")) / widths)^4)
  },
  heavisine = function(t) 4 * sinpi(4 * t) - sign(t - 0.3) - sign(0.72 - t),
  doppler = function(t) sqrt(t * (1 - t)) * sinpi(2.1 / (t + 0.05)),
  sine = function(t) sinpi(2 * t)
)

curve_fitters <- list(
  adaptive = function(d) fitted(basisreg(y ~ phi_smooth(x, adaptive = TRUE), d)),
  ordinary = function(d) fitted(suppressWarnings(basisreg(y ~ phi_smooth(x), d))),
  smooth.spline = function(d) fitted(smooth.spline(d$x, d$y, all.knots = TRUE)),
  mgcv = function(d) fitted(mgcv::gam(y ~ s(x, bs = "ad", k = 100), data = d, method = "REML"))
)

parts <- list(
  fields = function() {
    carbon <- get(utils::data("CO2", package = "fields", envir = environment()))
    fields <- list(
      ocean = transform(package_data("GpGp", "argo2016"), y = temp100),
      wind = transform(package_data("GpGp", "jason3"), y = windspeed),
      carbon = data.frame(lon = carbon$lon.lat[, 1], lat = carbon$lon.lat[, 2], y = carbon$y)
    )
    tabulate_by(fields, function(d) against_gpgp(d, 60))
  },
  sites = function() {
    tabulate_by(c("1e5" = 1e5, "1e6" = 1e6), function(n) {
      measure(n = n, function(n) {
        # An exponential field of range 0.1, drawn on a torus of twice the side.
        lag <- c(0:1023, -1024:-1) / 1024
        spectrum <- pmax(Re(fft(exp(-sqrt(outer(lag^2, lag^2, "+")) / 0.1))), 0)
        field <- Re(fft(sqrt(spectrum) * fft(matrix(rnorm(2048^2), 2048)), TRUE)) / 2048^2
        d <- draw_rows(n, 2, function(d) field[ceiling(1024 * as.matrix(d))], 0.2)
        function() basisreg(y ~ phi_gp(x1, x2, kernel = "exponential"), d)
      })
    })
  },
  signals = function() {
    tabulate_by(signals, function(signal) {
      x <- 1:1024 / 1024
      truth <- 7 * signal(x) / sd(signal(x))
      found <- vapply(curve_fitters, function(fitter) {
        seconds <- system.time(errors <- vapply(1:10, function(seed) {
          set.seed(seed)
          mean((fitter(data.frame(x, y = truth + rnorm(1024))) - truth)^2)
        }, 0))[["elapsed"]]
        c(mean(errors), seconds)
      }, double(2))
      c(found[1, ], times_faster_than_mgcv = found[[2, "mgcv"]] / found[[2, "adaptive"]])
    })
  }
)

if (nzchar(Sys.getenv("BASISREG_SHARED"))) {
  parts$satellite <- function() {
    d <- transform(read_public("satellite.csv.gz"), y = temperature)
    tabulate_by(c("4 blocks" = 4, "10 blocks" = 10, "25 blocks" = 25), function(blocks) {
      against_gpgp(d, blocks)
    })
  }
}
run_parts(parts)
