# Families and skewed noise, beside mgcv: speed and error on real data, size, bands and tests.
# BASISREG_CORES sets the number of processes of the simulations.

source("bench/common.R")
# mgcv's families look for their helpers on the search path.
suppressPackageStartupMessages(library(mgcv))
options(mc.cores = as.integer(Sys.getenv("BASISREG_CORES", "2")))

#' An analysis with one curve for each of some inputs
#' @param data (data frame) The rows.
#' @param response (string) The left of the formula.
#' @param inputs,plain (character) The inputs of the curves, and the plain terms.
#' @param family (family or string) Ours.
#' @param peer (function) Makes mgcv's, which keeps its shape between fits.
#' @param curves (character) mgcv's curves.
analysis <- function(data, response, inputs, plain, family, peer = function() family,
                     curves = NULL) {
  model <- function(terms) reformulate(c(terms, plain), response)
  ours <- model(paste0("phi_smooth(", inputs, ")"))
  data <- droplevels(na.omit(data[all.vars(ours)]))
  knots <- function(x) min(10, length(unique(x)) - 1)
  curves <- curves %||% sprintf("s(%s, bs = 'cr', k = %d)", inputs, sapply(data[inputs], knots))
  list(data = data, ours = ours, theirs = model(curves), family = family, peer = peer)
}

analyses <- list(
  diabetes = analysis(
    rbind(MASS::Pima.tr, MASS::Pima.te), "type", c("glu", "bmi", "ped", "age"), NULL, binomial()
  ),
  credit = analysis(
    package_data("modeldata", "credit_data"), "Status",
    c("Seniority", "Age", "Income", "Assets", "Amount", "Price"), c("Records", "Job"), binomial()
  ),
  retinopathy = analysis(
    package_data("gamair", "wesdr"), "ret", c("dur", "gly", "bmi"), NULL, binomial()
  ),
  deaths = analysis(
    package_data("gamair", "chicago"), "death", c("time", "tmpd"), NULL, poisson(),
    curves = c("s(time, bs = 'cr', k = 100)", "s(tmpd, bs = 'cr')")
  ),
  visits = analysis(
    package_data("AER", "NMES1988"), "visits", c("age", "income", "school"),
    c("health", "chronic", "insurance"), "negbin", nb
  ),
  prices = analysis(
    package_data("modeldata", "Sacramento"), "price", c("sqft", "latitude", "longitude"), "beds",
    Gamma("log")
  ),
  eggs = analysis(
    package_data("gamair", "mack"), "egg.dens", c("lon, lat", "b.depth"), NULL, "tweedie", tw,
    c("s(lon, lat, k = 60)", "s(b.depth, bs = 'cr')")
  )
)

#' Five-fold cross-validation of ours and of mgcv's ways, by the deviance at mgcv's shape
#' @param a (list) From `analysis()`.
compare <- function(a) {
  set.seed(1)
  folds <- sample(rep_len(1:5, nrow(a$data)))
  judge <- a$peer()
  y <- bam(a$theirs, judge, a$data)$y
  run <- function(fit) {
    totals <- rowSums(vapply(split(seq_along(folds), folds), function(held) {
      training <- a$data[-held, ]
      seconds <- system.time(fitted <- suppressWarnings(fit(training)))[["elapsed"]]
      means <- predict(fitted, a$data[held, ], type = "response")
      c(seconds, sum(judge$dev.resids(y[held], c(means), rep(1, length(held)))))
    }, double(2)))
    c(totals[[1]], sqrt(totals[[2]] / length(y)))
  }
  best <- apply(MARGIN = 1, FUN = min, cbind(
    run(function(d) bam(a$theirs, a$peer(), d, discrete = TRUE)),
    run(function(d) bam(a$theirs, a$peer(), d)),
    if (length(y) <= 2000) run(function(d) gam(a$theirs, a$peer(), d, method = "REML"))
  ))
  ours <- run(function(d) basisreg(a$ours, d, family = a$family))
  list(rows = length(y), speed_up = best[[1]] / ours[[1]], error_ratio = ours[[2]] / best[[2]])
}

#' Rows of three uniform inputs and a binary response
#' @param n (number) How many.
draw_binary <- function(n) {
  d <- data.frame(x1 = runif(n), x2 = runif(n), x3 = runif(n))
  d$truth <- plogis(2 * sinpi(d$x1) - exp(d$x2) + sin(12 * d$x3))
  d$y <- rbinom(n, 1, d$truth)
  d
}

# Each family, with draws about a linear predictor.
simulated <- list(
  binomial = list(binomial(), binomial, function(eta) rbinom(length(eta), 1, plogis(eta))),
  poisson = list(poisson(), poisson, function(eta) rpois(length(eta), exp(eta))),
  negbin = list("negbin", nb, function(eta) rnbinom(length(eta), 1.5, mu = exp(eta)))
)

shapes <- list(
  wave = function(x) 0.5 + sinpi(2 * x), weak = function(x) 0.3 * sin(4 * x),
  peak = function(x) x - 0.5 + 2 * exp(-((x - 0.5) / 0.15)^2), rare = function(x) 2 * x^2 - 3
)

#' The share of some rows at which a fit's 95% band holds the true predictor
#' @param fit (`basisreg` or `gam`) The fit.
#' @param rows (data frame) With `eta`.
covered <- function(fit, rows) {
  at <- predict(fit, rows, type = "link", se.fit = TRUE)
  mean(abs(at$fit - rows$eta) <= qnorm(0.975) * at$se.fit)
}

#' Our bands and those of `gam()`, and the tests of a useless input, on one simulated data set
#' @param family (list) An element of `simulated`.
#' @param shape (function) The true predictor.
#' @param n (number) The rows.
simulate_once <- function(family, shape, n) {
  d <- data.frame(x = runif(n), z = runif(n))
  d$y <- family[[3]](d$eta <- shape(d$x))
  quietly <- function(model) suppressWarnings(basisreg(model, d, family = family[[1]]))
  peer <- function(model) suppressWarnings(gam(model, family[[2]](), d, method = "REML"))
  both <- list(quietly(y ~ phi_smooth(x) + phi_smooth(z)), quietly(y ~ phi_gauss(x) + phi_gauss(z)))
  c(
    band = covered(quietly(y ~ phi_smooth(x)), d), gauss = covered(quietly(y ~ phi_gauss(x)), d),
    gam = covered(peer(y ~ s(x)), d),
    test = vapply(both, function(fit) test_terms(fit)$p.value[[2]] < 0.05, NA)
  )
}

#' The same on an analysis's own rows. Bands are judged on responses drawn from `gam()`'s fit, and
#' the test on the real responses, with a shuffled copy of the first input added.
#' @param a (list) From `analysis()`.
#' @param count (number) The data sets.
resample <- function(a, count) {
  peer <- gam(a$theirs, a$peer(), a$data, method = "REML")
  response <- all.vars(a$ours)[[1]]
  eta <- c(predict(peer))
  draw <- fix.family.rd(peer$family)$rd
  100 * over_sets(count, function() {
    d <- cbind(a$data, eta, shuffled = sample(a$data[[all.vars(a$ours)[[2]]]]))
    larger <- basisreg(update(a$ours, . ~ . + phi_smooth(shuffled)), d, family = a$family)
    counted <- family(larger)$family == "poisson"
    spread <- if (counted) test_terms(update(larger, family = "negbin"))$p.value else NA
    d[[response]] <- draw(fitted(peer), rep(1, nrow(d)), peer$sig2)
    c(
      band = covered(basisreg(a$ours, d, family = a$family), d),
      test = tail(test_terms(larger)$p.value, 1) < 0.05, as_negbin = tail(spread, 1) < 0.05
    )
  })
}

#' A function that draws 2,000 skewed rows to fit and 20,000 to hold out
#' @param response (function) Takes the uniform input and a standard normal value.
draw_skewed <- function(response) {
  function() {
    x <- runif(22000)
    data.frame(x, y = response(x, rnorm(22000)), held = seq_along(x) > 2000)
  }
}

#' A function that splits real rows into 2,000 or half to fit, and the rest
#' @param x,y (numeric) The input and the response.
split_real <- function(x, y) {
  function() data.frame(x, y, held = sample(length(x)) > min(2000, length(x) / 2))
}

skewed <- list(
  turning = draw_skewed(function(x, z) {
    skew <- 1.6 * x - 0.6
    sin(4 * x) + exp(x - 1.5) * (sinh(asinh(z) + skew) - sinh(skew))
  }),
  gamma = draw_skewed(function(x, z) (1 + 2 * x) * qgamma(pnorm(z), 2 + 12 * x^2, 2 + 12 * x^2)),
  lognormal = draw_skewed(function(x, z) exp(sin(3 * x) + (0.15 + 0.5 * x) * z)),
  wages = with(package_data("AER", "CPS1988"), split_real(experience, wage)),
  houses = with(package_data("modeldata", "ames"), split_real(Gr_Liv_Area, Sale_Price / 1e5)),
  ozone = with(package_data("gamair", "chicago"), split_real(tmpd, o3median))
)

#' Held-out centiles and log loss, and the time beside `gam(family = shash)`'s
#' @param d (data frame) With `x`, `y` and `held`.
compare_skewed <- function(d) {
  new <- d[d$held, ]
  curve <- ~ phi_smooth(x)
  ours <- system.time(
    fit <- basisreg(y ~ phi_smooth(x), d[!d$held, ], noise = "skewed", sigma = curve, skew = curve)
  )
  theirs <- system.time(peer <- gam(list(y ~ s(x), ~ s(x), ~ s(x), ~1), shash, d[!d$held, ]))
  loss <- function(centre, scale, skew, tail) {
    u <- (new$y - centre) / scale
    a <- tail * asinh(u) - skew
    -mean(dnorm(sinh(a), log = TRUE) + log(tail * cosh(a) / scale) - log1p(u^2) / 2)
  }
  at <- predict(peer, new, type = "response")
  sigma <- predict(fit, new, type = "sigma")
  skew <- predict(fit, new, type = "skew")
  tail <- with(hyperparameters(fit), value[parameter == "tail"])
  c(
    held = nrow(new),
    below = 100 * colMeans(new$y < predict(fit, new, type = "quantile", p = c(0.03, 0.5, 0.97))),
    loss_over_gam = loss(predict(fit, new) - sigma * sinh(skew / tail), sigma, skew, tail) -
      loss(at[, 1], exp(at[, 2] + at[, 4]), at[, 3], exp(at[, 4])),
    speed_up = theirs[["elapsed"]] / ours[["elapsed"]]
  )
}

run_parts(list(
  analyses = function() {
    # Neither package is timed while it loads.
    compare(analyses$retinopathy)
    table <- tabulate_by(analyses, compare)
    means <- lapply(table[-(1:2)], function(x) exp(mean(log(x))))
    format(rbind(table, data.frame(case = "geometric mean", rows = NA, means)), digits = 4)
  },
  million = function() {
    set.seed(1)
    d <- draw_binary(1e6)
    new <- draw_binary(2000)
    fits <- list(
      ours = function() basisreg(each_input("phi_smooth(x%d)", 3), d, family = binomial),
      bam = function() {
        bam(each_input("s(x%d, bs = 'cr', k = 20)", 3), binomial, d, discrete = TRUE, nthreads = 2)
      }
    )
    tabulate_by(fits, function(fit) {
      seconds <- system.time(fitted <- fit())[["elapsed"]]
      c(seconds = seconds, error = rms(predict(fitted, new, type = "response") - new$truth))
    })
  },
  chunks = function() {
    tabulate_by(c("1e7 rows in 100 chunks" = 100, "in 20" = 20, "in 10" = 10), function(count) {
      measure(draw = draw_binary, count = count, function(draw, count) {
        read <- function(i) {
          set.seed(i)
          draw(1e7 / count)
        }
        function() {
          basisreg_chunks(each_input("phi_smooth(x%d)", 3), 1:count, read, family = binomial)
        }
      })
    })
  },
  skewed = function() {
    compare_skewed(skewed$houses())
    tabulate_by(skewed, function(draw) {
      set.seed(1)
      apply(replicate(5, compare_skewed(draw())), 1, median)
    })
  },
  simulated = function() {
    options(basisreg.threads = 1)
    tabulate_by(simulated, function(family) {
      cases <- expand.grid(shape = names(shapes), rows = c(200, 1000))
      cbind(cases, do.call(rbind, Map(function(shape, n) {
        100 * over_sets(250, function() simulate_once(family, shapes[[shape]], n))
      }, cases$shape, cases$rows)))
    })
  },
  real = function() {
    options(basisreg.threads = 1)
    tabulate_by(analyses[1:5], function(a) resample(a, 400))
  }
))
