# Networks: how much their bands cover, and whether sigma is right. Rates are in percent.

source("bench/common.R")

# For each test function: the numbers of `rows` and `inputs`, the noise's `sd`, and the `truth`.
functions <- list(
  wave = list(rows = 100, inputs = 1, sd = 0.3, truth = function(d) sin(8 * d$x1)),
  ripple = list(rows = 200, inputs = 2, sd = 0.2, truth = truths$ripple),
  bump = list(rows = 200, inputs = 3, sd = 0.1, truth = function(d) {
    exp(-8 * ((d$x1 - 0.5)^2 + (d$x2 - 0.5)^2))
  }),
  ridge = list(rows = 150, inputs = 5, sd = 0.2, truth = function(d) {
    sin(3 * d$x1 + 2 * d$x2) + d$x3 * d$x4
  }),
  friedman = list(rows = 250, inputs = 6, sd = 1, truth = function(d) {
    10 * sinpi(d$x1 * d$x2) + 20 * (d$x3 - 0.5)^2 + 10 * d$x4 + 5 * d$x5
  })
)

# In 12 sets, at 500 new rows: what the 95% band covers of the function, what the 95% prediction
# interval covers of the responses, and sigma as a share of the true one.
calibration <- function() {
  options(basisreg.threads = 1)
  tabulate_by(functions, function(case) {
    100 * over_sets(12, function() {
      draw <- function(n) draw_rows(n, case$inputs, case$truth, case$sd)
      fit <- basisreg(y ~ phi_net(.), draw(case$rows))
      new <- draw(500)
      covers <- function(interval, values) {
        band <- predict(fit, new, interval = interval)
        mean(values > band[, "lwr"] & values < band[, "upr"])
      }
      c(
        band = covers("confidence", case$truth(new)), prediction = covers("prediction", new$y),
        sigma = sigma(fit) / case$sd
      )
    })
  })
}

run_parts(list(calibration = calibration))
