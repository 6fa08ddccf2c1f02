# Sparse Gaussian processes under a family: their cost on many sites, and their intervals beside
# those of the exact process.

source("bench/common.R")

# Counts on a rough field: a sum of waves whose frequencies give it an exponential kernel of width
# 0.05. Ten times the sites are to cost at most 35 times as much.
counts <- function() {
  prepare <- function(sites, summarised) {
    d <- data.frame(x = runif(sites), z = runif(sites))
    field <- 0
    for (wave in 1:500) {
      frequency <- 20 * rnorm(2) / rnorm(1)
      field <- field + cos(frequency[[1]] * d$x + frequency[[2]] * d$z + runif(1, 0, 2 * pi))
    }
    d$y <- rpois(sites, exp(1 + field / sqrt(250)))
    function() {
      fit <- basisreg::basisreg(y ~ phi_gp(x, z, kernel = "exponential"), d, family = poisson)
      if (summarised) summary(fit)
    }
  }
  do.call(rbind, lapply(c(FALSE, TRUE), function(summarised) {
    costs <- tabulate_by(c("5,000" = 5e3, "50,000" = 5e4), function(sites) {
      measure(prepare, sites, summarised)
    })
    cbind(costs, summarised, growth = costs$seconds / costs$seconds[[1]])
  }))
}

# In 100 sets of 400 counts about waves of each height: the percentage of new places whose 95%
# interval covers the truth, and the error there. And how often the 5% test rejects.
calibration <- function() {
  options(basisreg.threads = 1)
  tabulate_by(c(none = 0, weak = 0.35, strong = 1), function(height) {
    over_sets(100, function() {
      d <- data.frame(x = runif(500), z = runif(500))
      truth <- height * sin(7 * d$x + runif(1, 0, 2 * pi)) * cos(5 * d$z)
      d$y <- rpois(500, exp(truth))
      new <- 401:500
      unlist(lapply(c(sparse = "sparse", exact = "exact"), function(method) {
        model <- y ~ phi_gp(x, z, kernel = "exponential", method = method)
        fit <- suppressWarnings(basisreg(model, d[-new, ], family = poisson))
        band <- predict(fit, d[new, ], type = "link", interval = "confidence")
        c(
          covered = 100 * mean(band[, "lwr"] < truth[new] & truth[new] < band[, "upr"]),
          error = rms(band[, "fit"] - truth[new]), rejected = 100 * (test_terms(fit)$p.value < 0.05)
        )
      }))
    })
  })
}

run_parts(list(counts = counts, calibration = calibration))
