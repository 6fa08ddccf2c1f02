# Mixed models and serial noise in small samples, and crossed groups in large ones. Rates are in
# percent, over 1,000 data sets unless a part says otherwise.

source("bench/common.R")
options(basisreg.threads = 1)

# Responses about a linear predictor.
draw_response <- function(family, eta) {
  n <- length(eta)
  switch(family,
    gaussian = eta + rnorm(n), binomial = rbinom(n, 1, plogis(eta)), poisson = rpois(n, exp(eta)),
    negbin = rnbinom(n, mu = exp(eta), size = 1), gamma = rgamma(n, 1, exp(-eta))
  )
}

fit_family <- function(formula, d, family) {
  suppressWarnings(basisreg(formula, d, family = if (family == "gamma") Gamma("log") else family))
}

# A table of some cases, with the means of the `figures` that each gives.
over_cases <- function(cases, count, figures) {
  rows <- lapply(split(cases, seq_len(nrow(cases))), function(case) {
    100 * over_sets(count, function() do.call(figures, case))
  })
  cbind(cases, do.call(rbind, rows))
}

# The 5% test of a useless treatment of whole groups, whose effects have a standard deviation of
# 0.7. They have 20 rows, or from 3 to 37.
size <- function() {
  families <- c("gaussian", "binomial", "poisson")
  cases <- expand.grid(groups = c(4, 6, 10, 20), family = families, stringsAsFactors = FALSE)
  over_cases(cases, 1000, function(groups, family) {
    sizes <- list(balanced = rep(20, groups), unbalanced = sample(3:37, groups, TRUE))
    vapply(sizes, function(rows) {
      d <- data.frame(g = rep(seq_len(groups), rows))
      d$y <- draw_response(family, rnorm(groups, 0.5 * (family == "poisson"), 0.7)[d$g])
      tidy(fit_family(y ~ I(g %% 2) + (1 | g), d, family))$p.value[[2]] < 0.05
    }, NA)
  })
}

# The coverage of 95% intervals, in 500 sets of 600 groups of 3, with a standard deviation of 1.
small <- function() {
  cases <- data.frame(family = c("binomial", "poisson", "negbin", "gamma"))
  over_cases(cases, 500, function(family) {
    truth <- c(
      intercept = if (family == "binomial") -1 else 0.5, within = 0.5, between = 0.4, sd = 1
    )
    d <- data.frame(g = gl(600, 3), x = rnorm(1800), z = rep(rnorm(600), each = 3))
    d$y <- draw_response(family, c(cbind(1, d$x, d$z, rnorm(600)[d$g]) %*% truth))
    fit <- fit_family(y ~ x + z + (1 | g), d, family)
    table <- tidy(fit, conf.int = TRUE, effects = c("fixed", "ran_pars"))[1:4, ]
    truth > table$conf.low & truth < table$conf.high
  })
}

# The 5% test of a useless curve of time, under AR(1) noise.
serial <- function() {
  over_cases(expand.grid(rows = c(50, 200), rho = c(0.4, 0.7, 0.9)), 1000, function(rows, rho) {
    d <- data.frame(t = seq_len(rows), y = c(stats::arima.sim(list(ar = rho), rows)))
    c(rejected = test_terms(basisreg(y ~ phi_smooth(t), d, correlation = ~t))$p.value < 0.05)
  })
}

# Users who each rate 30 of 2,000 items.
crossed <- function() {
  prepare <- function(users, peer) {
    n <- 30 * users
    d <- data.frame(user = gl(users, 30), item = factor(sample(2000, n, TRUE)), x = rnorm(n))
    d$y <- d$x + rnorm(users)[d$user] + rnorm(2000, 0, 0.5)[d$item] + rnorm(n)
    fit <- if (peer) lme4::lmer else basisreg::basisreg
    function() fit(y ~ x + (1 | user) + (1 | item), d)
  }
  cases <- list(ours = list(1e4, FALSE), "ten times" = list(1e5, FALSE), lmer = list(1e4, TRUE))
  tabulate_by(cases, function(case) do.call(measure, c(prepare, case)))
}

run_parts(list(size = size, small = small, serial = serial, crossed = crossed))
