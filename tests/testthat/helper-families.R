# Responses of every kind, about one curve.
family_data <- function(n = 300, seed = 1) {
  d <- noisy_curve(n, seed)
  withr::local_seed(seed + 1000)
  eta <- 0.7 * d$truth - 0.4
  d$trials <- 1 + rpois(n, 6)
  d$hits <- rbinom(n, d$trials, plogis(eta))
  d$yes <- rbinom(n, 1, plogis(eta))
  d$outcome <- factor(d$yes, 0:1, c("no", "yes"))
  d$time <- 1 + 2 * runif(n)
  d$count <- rpois(n, d$time * exp(eta + 1))
  d$spread <- rnbinom(n, 2, mu = exp(eta + 1))
  d$size <- rgamma(n, 8, 8 / (2 + exp(eta)))
  d$amount <- rgamma(n, rpois(n, 1.5 * exp(eta / 2)), 1.5 * exp(-eta / 2))
  d$share <- rbeta(n, 12 * plogis(eta), 12 * plogis(-eta))
  d
}

# A response and its family, for each kind.
every_family <- list(
  binary = list(quote(outcome), binomial()),
  trials = list(quote(cbind(hits, trials - hits)), binomial()),
  poisson = list(quote(count), poisson()), quasi = list(quote(count), quasipoisson()),
  gamma = list(quote(size), Gamma("log")), negbin = list(quote(spread), "negbin"),
  tweedie = list(quote(amount), "tweedie"), beta = list(quote(share), "beta")
)

with_response <- function(formula, response) {
  formula[[2]] <- response
  formula
}

tight_glm <- function(...) {
  call <- match.call()
  call[[1]] <- quote(stats::glm)
  call$control <- list(epsilon = 1e-15, maxit = 200)
  suppressWarnings(eval.parent(call))
}

# mgcv's fit on the same columns and penalty.
ridge_gam <- function(fit, y, family, ...) {
  x <- model.matrix(fit)
  penalty <- list(diag(fit$model$best[[1]]$penalty), sp = 1)
  mgcv::gam(
    y ~ 0 + x, family, list(y = y, x = x), ...,
    paraPen = list(x = penalty), control = list(epsilon = 1e-13, scale.est = "pearson")
  )
}

# For models that leave out some of what the responses depend on.
overdispersed <- function(code) suppressWarnings(code, classes = "basisreg_warning_dispersion")

expect_sound <- function(code) expect_silent(overdispersed(code))
