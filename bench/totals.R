# Totals, draws on large grids and forecasts: their errors and coverage in simulations and on real
# data, and their cost. Rates and biases are in percent.

source("bench/common.R")

# The data sets of each simulation.
sets <- as.integer(Sys.getenv("SETS", 400))

cells <- expand.grid(x = (1:20 - 0.5) / 20, z = (1:20 - 0.5) / 20)
rough_root <- t(chol(exp(-as.matrix(dist(cells)) / 0.15)))
rough <- function() c(rough_root %*% rnorm(400))
smooth <- function() sin(5 * cells$x + runif(1, 0, 7)) * cos(4 * cells$z + runif(1, 0, 7))

# For each kind of response: its `mean` given the surface, a `draw` about that, and `arguments`.
responses <- list(
  gaussian = list(mean = function(f) 5 + f, draw = function(mu) rnorm(length(mu), mu, 0.5)),
  poisson = list(
    mean = function(f) exp(0.5 + f), draw = function(mu) rpois(length(mu), mu),
    arguments = list(family = "poisson")
  ),
  negbin = list(
    mean = function(f) exp(0.5 + f), draw = function(mu) rnbinom(length(mu), 2, mu = mu),
    arguments = list(family = "negbin")
  ),
  binary = list(
    mean = function(f) plogis(2 * f - 1), draw = function(mu) rbinom(length(mu), 1, mu),
    arguments = list(family = "binomial")
  ),
  inflated = list(
    mean = function(f) 0.7 * exp(1 + f),
    draw = function(mu) rpois(length(mu), mu / 0.7) * rbinom(length(mu), 1, 0.7),
    arguments = list(family = "poisson", zero = ~1)
  ),
  skewed = list(
    mean = function(f) 5 + f, draw = function(mu) mu + rgamma(length(mu), 3, 3) - 1,
    arguments = list(noise = "skewed")
  )
)

terms <- list(
  smooth = list(truth = smooth, formula = y ~ phi_smooth(x, z)),
  process = list(truth = rough, formula = y ~ phi_gp(x, z, kernel = "exponential"))
)

# Surveys of 150 of 400 cells: the bias of the total and of a sum of predictions, and how often the
# 95% interval covers the total of all cells, and that of a quarter of them.
survey <- function(term, response) {
  100 * over_sets(sets, function() {
    mean <- response$mean(term$truth())
    seen <- sample(400, 150)
    d <- cbind(cells[seen, ], y = response$draw(mean[seen]))
    fit <- suppressWarnings(do.call(basisreg, c(list(term$formula, d), response$arguments)))
    corner <- which(cells$x < 0.5 & cells$z < 0.5)
    part <- rep(1:2, c(400, 100))
    found <- suppressWarnings(predict_total(fit, cells[c(1:400, corner), ], by = part))
    truth <- c(sum(mean), sum(mean[corner]))
    covered <- found$conf.low < truth & truth < found$conf.high
    c(
      bias = found$estimate[[1]] / truth[[1]] - 1,
      sum_bias = sum(suppressWarnings(predict(fit, cells))) / truth[[1]] - 1,
      covered = covered[[1]], quarter_covered = covered[[2]]
    )
  })
}

surveys <- function(term, kinds) {
  function() {
    options(basisreg.threads = 1)
    tabulate_by(responses[kinds], function(response) survey(terms[[term]], response))
  }
}

# The mean density of sole eggs on day 90, over cells within some share of the map from a station.
sole <- function() {
  # Its Tweedie family works only when it is attached.
  suppressMessages(library(mgcv))
  d <- package_data("gamair", "sole")
  d <- transform(d, span = log(a.1 - a.0), age = (a.1 + a.0) / 2)
  grid <- expand.grid(lapply(d[c("lo", "la")], function(x) seq(min(x), max(x), length.out = 30)))
  grid <- cbind(grid, t = 90, age = 0, span = 0)
  fit <- basisreg(eggs ~ phi_smooth(lo, la, t) + age + offset(span), d, family = "tweedie")
  peer <- mgcv::gam(
    eggs ~ s(lo, la) + s(t, k = 5) + age + offset(span), mgcv::tw(), d, method = "REML"
  )
  set.seed(1)
  draws <- t(mgcv::rmvn(2000, coef(peer), peer$Vp))
  tabulate_by(c(near = 0.05, usual = 0.1, all = 1), function(reach) {
    own <- grid[!mgcv::exclude.too.far(grid$lo, grid$la, d$lo, d$la, reach), ]
    limits <- function(means) unname(quantile(colMeans(means), c(0.025, 0.975)))
    c(
      predict_total(fit, own, 1 / nrow(own)), draws = limits(sample_curves(fit, own, 2000)),
      mgcv = limits(exp(predict(peer, own, type = "lpmatrix") %*% draws))
    )
  })
}

# Cairo's temperature on its last 730 days, each forecast from a fit to all the days before it.
cairo <- function() {
  d <- package_data("gamair", "cairo")
  found <- t(vapply(nrow(d) - 729:0, function(day) {
    fit <- basisreg(
      temp ~ phi_smooth(day.of.year, period = 365.25) + time, d[seq_len(day - 1), ],
      correlation = ~time
    )
    band <- predict(fit, d[day, ], interval = "prediction", carry_over = TRUE)
    c(predict(fit, d[day, ]), band) - d$temp[[day]]
  }, double(4)))
  data.frame(
    mean_curve = rms(found[, 1]), carry_over = rms(found[, 2]),
    covered = 100 * mean(found[, 3] < 0 & found[, 4] > 0)
  )
}

# Five series of 40 steps: how often 95% intervals cover a gap, and the next step, in each. Those
# of counts are for the mean, since the limits of a count cover more than their level.
forecasts <- function() {
  options(basisreg.threads = 1)
  tabulate_by(responses[c("gaussian", "poisson")], function(response) {
    100 * over_sets(sets, function() {
      d <- data.frame(t = 1:41, g = gl(5, 41), x = runif(205))
      d$mean <- response$mean(sin(5 * d$x) + c(replicate(5, arima.sim(list(ar = 0.7), 41))) / 2)
      counts <- !is.null(response$arguments)
      d$y <- if (counts) response$draw(d$mean) else d$mean
      new <- d$t %in% c(20, 41)
      arguments <- list(y ~ phi_smooth(x), d[!new, ], correlation = ~ t | g)
      fit <- do.call(basisreg, c(arguments, response$arguments))
      interval <- if (counts) "confidence" else "prediction"
      band <- predict(fit, d[new, ], interval = interval, carry_over = TRUE)
      covered <- band[, "lwr"] < d$mean[new] & d$mean[new] < band[, "upr"]
      c(gap = mean(covered[d$t[new] == 20]), ahead = mean(covered[d$t[new] == 41]))
    })
  })
}

# Twenty draws of a process of 500 rows, on grids of 10,000 and 100,000 cells.
grids <- function() {
  prepare <- function(method, side) {
    d <- draw_rows(500, 2, truths$ripple, 0.2)
    rank <- if (method == "lowrank") 100
    fit <- basisreg(y ~ phi_gp(x1, x2, kernel = "matern32", method = method, rank = rank), d)
    grid <- expand.grid(x1 = 1:side / side, x2 = 1:side / side)
    function() sample_curves(fit, grid)
  }
  tabulate_by(c(exact = "exact", lowrank = "lowrank", sparse = "sparse"), function(method) {
    c(small = measure(prepare, method, 100)[-2], large = measure(prepare, method, 316)[-2])
  })
}

run_parts(list(
  smooth = surveys("smooth", names(responses)),
  process = surveys("process", c("gaussian", "poisson", "negbin")),
  sole = sole, cairo = cairo, forecasts = forecasts, grids = grids
))
