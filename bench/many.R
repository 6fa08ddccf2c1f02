# The sparse prior: its intervals and selections in simulations, and its cost on many inputs. Rates
# are in percent.

source("bench/common.R")

# In 10 sets of 300 rows by 2,000 inputs that explain 70% of the variance: how many new rows the 95%
# prediction intervals cover, and how many inputs have an inclusion above 0.9, in all and among
# those that are real or have a correlation above 0.9 with one that is.
simulations <- function() {
  options(basisreg.threads = 1)
  cases <- expand.grid(effects = c(3, 20, 200, 2000), correlation = c(0, 0.95))
  do.call(rbind, lapply(asplit(cases, 1), function(case) {
    rho <- case[["correlation"]]
    found <- over_sets(10, function() {
      x <- matrix(rnorm(800 * 2000), 800)
      for (j in 2:2000) x[, j] <- rho * x[, j - 1] + sqrt(1 - rho^2) * x[, j]
      real <- sample(2000, case[["effects"]])
      signal <- c(x[, real] %*% rnorm(length(real)))
      y <- signal / sd(signal) + rnorm(800, 0, sqrt(3 / 7))
      new <- 301:800
      fit <- basisreg(y ~ phi_linear(x, prior = "sparse"), list(x = x[-new, ], y = y[-new]))
      band <- predict(fit, list(x = x[new, ]), interval = "prediction")
      chosen <- which(tidy(fit)$inclusion[-1] > 0.9)
      c(
        covered = 100 * mean(band[, "lwr"] < y[new] & y[new] < band[, "upr"]),
        chosen = length(chosen), real = sum(chosen %in% outer(real, (rho > 0) * -2:2, "+"))
      )
    })
    data.frame(as.list(c(case, found)))
  }))
}

# 500 rows by 100,000 inputs, which take 381 MB, with ten effects.
large <- function() {
  prepare <- function(peer) {
    x <- rnorm(5e7)
    dim(x) <- c(500, 1e5)
    d <- list(x = x, y = rowSums(x[, 1:10]) + rnorm(500, 0, 2))
    if (peer) {
      function() glmnet::cv.glmnet(d$x, d$y)
    } else {
      function() basisreg::basisreg(y ~ phi_linear(x, prior = "sparse"), d)
    }
  }
  tabulate_by(list(ours = FALSE, cv.glmnet = TRUE), function(peer) measure(prepare, peer))
}

run_parts(list(simulations = simulations, large = large))
