# Speed against peers, with width and lambda chosen inside the timed call. The calls take turns, and
# each time is a median. A speed-up counts only if our error is at most 1.1 times the peer's.

source("bench/common.R")

#' Time our call and its peers, and compare their errors
#' @param error (function) Takes what a call returned, and gives its distance from the truth.
#' @param ours (function) Our call.
#' @param ... (functions) The peers' calls, named.
race <- function(error, ours, ...) {
  calls <- list(ours, ...)
  # The first turn warms up, and is timed only for a call so slow that warming up cannot matter.
  first <- lapply(calls, function(call) {
    seconds <- system.time(result <- call())[["elapsed"]]
    c(seconds = seconds, error = error(result))
  })
  first <- do.call(rbind, first)
  slow <- first[, "seconds"] > 15
  turns <- replicate(5, vapply(seq_along(calls), function(k) {
    if (slow[[k]]) first[k, "seconds"] else system.time(calls[[k]]())[["elapsed"]]
  }, 0))
  seconds <- apply(turns, 1, stats::median)
  data.frame(
    peer = ...names(), our_seconds = seconds[[1]], peer_seconds = seconds[-1],
    speed_up = seconds[-1] / seconds[[1]], error_ratio = first[1, "error"] / first[-1, "error"]
  )
}

#' A function that gives a fit's distance from the truth, at new rows inside the range
#' @param inputs (number) The number of inputs.
#' @param truth (function) The true function.
#' @param input (function) Takes a fit and new rows, and gives what its `predict()` wants.
truth_error <- function(inputs, truth, input = function(fit, new) new) {
  new <- 0.01 + 0.98 * draw_rows(2000, inputs, truth, 0)[seq_len(inputs)]
  function(fit) rms(c(predict(fit, input(fit, new))) - truth(new))
}

#' Race against bam on discretised inputs
#' @param n,inputs,truth,sd As for `draw_rows()`.
#' @param ours,theirs (formula) The models.
race_bam <- function(n, inputs, truth, sd, ours, theirs) {
  d <- draw_rows(n, inputs, truth, sd)
  table <- race(
    truth_error(inputs, truth), function() basisreg(ours, d),
    bam = function() mgcv::bam(theirs, data = d, discrete = TRUE, nthreads = 2)
  )
  if (inputs == 1) {
    once <- system.time(for (i in 1:50) crossprod(d$x1, d$y))[["elapsed"]] / 50
    table$times_crossprod <- table$our_seconds / once
  }
  table
}

#' Race against bam with one curve for each input
#' @inheritParams race_bam
#' @param spline,ours (string) bam's term and ours, with `%d` for the number of the input.
race_curves <- function(n, inputs, truth, spline = "s(x%d, bs = 'cr')", ours = "phi_gauss(x%d)") {
  race_bam(n, inputs, truth, 1, each_input(ours, inputs), each_input(spline, inputs))
}

#' Race against bam with a factor of many levels
#' @param n,levels,truth As for `draw_groups()`.
#' @inheritParams race_bam
race_groups <- function(n, levels, truth, ours, theirs) {
  d <- draw_groups(n, levels, truth, 0.5)
  new <- draw_groups(2000, levels, truth, 0)
  new$x1 <- 0.05 + 0.9 * new$x1
  race(
    function(fit) rms(c(predict(fit, new)) - truth(new)), function() basisreg(ours, d),
    bam = function() mgcv::bam(theirs, data = d, discrete = TRUE, nthreads = 2)
  )
}

#' Race a noise model against the mgcv family that does the same
#' @param noise (function) Takes the inputs, and draws the noise.
#' @param arguments (list) Those of `basisreg()` that describe the noise.
#' @param ... (function) The peer, named. It takes the data.
race_noise <- function(noise, arguments, ...) {
  d <- draw_rows(1e5, 1, truths$chirp, 0)
  d$y <- d$y + noise(d$x1)
  new <- data.frame(x1 = seq(0.01, 0.99, length.out = 2000))
  error <- function(fit) rms(as.matrix(predict(fit, new))[, 1] - truths$chirp(new))
  ours <- function() do.call(basisreg, c(list(y ~ phi_gauss(x1), d), arguments))
  do.call(race, c(list(error, ours), lapply(list(...), function(peer) function() peer(d))))
}

tall_spline <- y ~ s(x1, bs = "cr", k = 60)

workloads <- list(
  small = function() {
    sets <- replicate(100, draw_rows(50, 1, truths$lecture, 0.03), simplify = FALSE)
    error <- truth_error(1, truths$lecture)
    race(
      function(fits) mean(vapply(fits, error, 0)),
      function() lapply(sets, function(d) basisreg(y ~ phi_gauss(x1), d)),
      gam = function() lapply(sets, function(d) mgcv::gam(y ~ s(x1), data = d, method = "REML"))
    )
  },
  tall_1e6 = function() race_bam(1e6, 1, truths$chirp, 0.3, y ~ phi_gauss(x1), tall_spline),
  tall_1e7 = function() race_bam(1e7, 1, truths$chirp, 0.3, y ~ phi_gauss(x1), tall_spline),
  additive = function() {
    race_curves(1e6, 4, truths$additive, "s(x%d, bs = 'cr', k = 20)")
  },
  smooth_1e6 = function() race_bam(1e6, 1, truths$chirp, 0.3, y ~ phi_smooth(x1), tall_spline),
  smooth_1e7 = function() race_bam(1e7, 1, truths$chirp, 0.3, y ~ phi_smooth(x1), tall_spline),
  smooth_additive = function() {
    race_curves(1e6, 4, truths$additive, "s(x%d, bs = 'cr', k = 20)", "phi_smooth(x%d)")
  },
  crossed = function() {
    truth <- function(d) truths$shifted(d) + sin(as.integer(d$h)) / 2
    d <- transform(draw_groups(1e5, 3000, truths$shifted, 0.5), h = sample(gl(1000, 100)))
    d$y <- d$y + truth(d) - truths$shifted(d)
    race(
      function(fit) rms(fitted(fit) - truth(d)),
      function() basisreg(y ~ phi_smooth(x1) + phi_random(g) + phi_random(h), d),
      lmer = function() lme4::lmer(y ~ splines::ns(x1, 8) + (1 | g) + (1 | h), d)
    )
  },
  random_1e5 = function() {
    truth <- function(d) d$x1 + cos(as.integer(d$g))
    d <- draw_groups(5e5, 1e5, truth, 0.5)
    race(
      function(fit) rms(fitted(fit) - truth(d)), function() basisreg(y ~ x1 + phi_random(g), d),
      lmer = function() lme4::lmer(y ~ x1 + (1 | g), d)
    )
  },
  serial_1e6 = function() {
    d <- data.frame(t = seq_len(1e6))
    trend <- sin(d$t / 1e5)
    d$y <- trend + c(arima.sim(list(ar = 0.6), 1e6))
    race(
      function(fit) rms(fitted(fit) - trend),
      function() basisreg(y ~ phi_smooth(t), d, correlation = ~t),
      uncorrelated = function() basisreg(y ~ phi_smooth(t), d)
    )
  },
  surface = function() {
    race_bam(1e6, 2, truths$ripple, 0.3, y ~ phi_gauss(x1, x2), y ~ te(x1, x2, k = 12))
  },
  surface_and_curve = function() {
    race_bam(
      2e5, 3, truths$ripple_and_wave, 0.5, y ~ phi_gauss(x1, x2) + phi_gauss(x3),
      y ~ te(x1, x2, k = 10) + s(x3, bs = "cr", k = 15)
    )
  },
  terms_30 = function() race_curves(5000, 30, truths$waves),
  terms_100 = function() race_curves(5000, 100, truths$waves),
  levels_1000 = function() {
    race_groups(2e4, 1000, truths$shifted, y ~ phi_gauss(x1) + g, y ~ s(x1, bs = "cr") + g)
  },
  by_100 = function() {
    race_groups(
      5000, 100, truths$phased, y ~ phi_gauss(x1, by = g) + g,
      y ~ s(x1, by = g, bs = "cr", id = 1) + g
    )
  },
  gp = function() {
    # fields looks for its covariance functions on the search path.
    suppressPackageStartupMessages(library(fields))
    d <- draw_rows(1500, 2, truths$ripple, 0.1)
    input <- function(fit, new) if (inherits(fit, "basisreg")) new else as.matrix(new)
    race(
      truth_error(2, truths$ripple, input), function() basisreg(y ~ phi_gp(x1, x2), d),
      fields = function() fields::spatialProcess(as.matrix(d[1:2]), d$y, smoothness = 2.5)
    )
  },
  wide = function() {
    loadings <- matrix(rnorm(2e5, 0, 0.3), 10)
    beta <- rnorm(2e4, 0, 0.01)
    draw <- function() matrix(rnorm(2000), 200) %*% loadings + rnorm(4e6)
    x <- draw()
    new <- draw()
    y <- c(x %*% beta) + rnorm(200)
    slopes <- function(fit) {
      if (inherits(fit, "ridgelm")) {
        return(coef(fit)[which.min(fit$GCV), ])
      }
      as.vector(if (inherits(fit, "basisreg")) coef(fit) else coef(fit, s = "lambda.min"))
    }
    race(
      function(fit) rms(cbind(1, new) %*% (slopes(fit) - c(0, beta))),
      function() basisreg(y ~ phi_linear(x), list(x = x, y = y), select = "loo"),
      cv.glmnet = function() glmnet::cv.glmnet(x, y, alpha = 0),
      lm.ridge = function() MASS::lm.ridge(y ~ x, lambda = 10^seq(1, 7, length.out = 100))
    )
  },
  predict_se = function() {
    d <- draw_rows(1e5, 1, truths$chirp, 0.3)
    new <- data.frame(x1 = runif(1e6, 0.01, 0.99))
    ours <- basisreg(y ~ phi_gauss(x1), d)
    theirs <- mgcv::bam(tall_spline, data = d, discrete = TRUE)
    race(
      function(found) rms(found$fit - truths$chirp(new)),
      function() predict(ours, new, se.fit = TRUE),
      predict.bam = function() predict(theirs, new, se.fit = TRUE, n.threads = 2)
    )
  },
  varying_noise = function() {
    race_noise(
      function(x) rnorm(length(x), 0, 0.1 * 10^x), list(sigma = ~ phi_gauss(x1)),
      gaulss = function(d) {
        mgcv::gam(list(y ~ s(x1, bs = "cr", k = 30), ~ s(x1, bs = "cr")), mgcv::gaulss(), d)
      }
    )
  },
  student_noise = function() {
    model <- y ~ s(x1, bs = "cr", k = 30)
    race_noise(
      function(x) 0.3 * rt(length(x), 4), list(noise = "student"),
      gam_scat = function(d) mgcv::gam(model, mgcv::scat(), d, method = "REML"),
      bam_scat = function(d) mgcv::bam(model, mgcv::scat(), d, discrete = TRUE, nthreads = 2)
    )
  }
)

run_parts(lapply(workloads, function(workload) {
  function() {
    set.seed(1)
    workload()
  }
}))
