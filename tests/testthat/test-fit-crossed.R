# Every kind of term under every kind of response, against the truth.

crossed_rows <- function(n = 360) {
  withr::local_seed(1)
  d <- data.frame(x = runif(n), z = runif(n), two = gl(2, 1, n), id = gl(12, 2, n), time = 1:n)
  d$curve <- sinpi(2 * d$x)
  d$rise <- 2 * d$x^2 - 1
  d$line <- 2 * (d$x - d$z)
  d$surface <- d$curve * (0.5 + d$z)
  d$apart <- d$curve * c(1, -1)[d$two]
  d$effects <- cos(2 * 1:12)[d$id]
  d
}

# Each term, and the column that holds a truth for it.
crossed_terms <- c(
  "x + z" = "line", "phi_linear(x, z)" = "line", "phi_poly(x)" = "curve", "phi_smooth(x)" = "curve",
  "phi_smooth(x, adaptive = TRUE)" = "curve", "phi_smooth(x, shape = 'increasing')" = "rise",
  "phi_smooth(x, z)" = "surface", "phi_smooth(x, by = two)" = "apart", "phi_gauss(x)" = "curve",
  "phi_sigmoid(x)" = "curve", "phi_fourier(x, period = 1)" = "curve",
  "phi_net(x, units = 3)" = "curve",
  "phi_gp(x)" = "curve", "phi_gp(x, rank = 12)" = "curve", "phi_random(id)" = "effects",
  "phi_gp(x, kernel = 'matern32', method = 'sparse')" = "curve"
)

# Each response: how to draw it about a predictor `eta`, and the arguments that describe it.
crossed_responses <- function(d) {
  n <- nrow(d)
  spread <- exp(d$z - 1.5)
  series <- 0.15 * c(arima.sim(list(ar = 0.6), n))
  counts <- function(eta, size) rnbinom(n, size, mu = 10 * exp(eta))
  list(
    gaussian = list(function(eta) eta + rnorm(n, 0, 0.4)),
    varying = list(function(eta) eta + rnorm(n, 0, spread), sigma = ~z),
    student = list(function(eta) eta + 0.3 * rt(n, 3), noise = "student"),
    skewed = list(function(eta) eta + 0.3 * (rexp(n) - log(2)), noise = "skewed"),
    serial = list(function(eta) eta + series, correlation = ~time),
    repeated = list(
      function(eta) eta + series[(d$time + 1) %/% 2] + rnorm(n, 0, 0.2),
      correlation = ~ I((time + 1) %/% 2)
    ),
    trials = list(
      function(eta) rbinom(n, 30, plogis(eta)) / 30, family = binomial, weights = rep(30, n)
    ),
    poisson = list(function(eta) rpois(n, 10 * exp(eta)), family = poisson),
    quasi = list(function(eta) 2 * rpois(n, 5 * exp(eta)), family = quasipoisson),
    negbin = list(function(eta) counts(eta, 10), family = "negbin"),
    gamma = list(function(eta) rgamma(n, 6, 6 / exp(eta)), family = Gamma("log")),
    tweedie = list(
      function(eta) rgamma(n, rpois(n, 9 * exp(eta / 2)), exp(-eta / 2)), family = "tweedie"
    ),
    beta = list(function(eta) rbeta(n, 30 * plogis(eta), 30 * plogis(-eta)), family = "beta"),
    dispersed = list(function(eta) counts(eta, 1 / spread^2), family = "negbin", sigma = ~z),
    hidden = list(
      function(eta) rpois(n, 10 * exp(eta + series)), family = poisson, correlation = ~time
    )
  )
}

# A sparse process is kriged from rows whose noise is independent.
is_refused_pair <- function(term, kind) {
  grepl("sparse", term) && kind %in% c("serial", "repeated", "hidden")
}

test_that("every kind of term finds its truth under every kind of response", {
  d <- crossed_rows()
  withr::local_seed(2)
  responses <- crossed_responses(d)
  for (kind in names(responses)) {
    for (term in names(crossed_terms)) {
      truth <- d[[crossed_terms[[term]]]]
      d$y <- responses[[kind]][[1]](truth)
      fit <- function() do.call(basisreg, c(list(reformulate(term, "y"), d), responses[[kind]][-1]))
      if (is_refused_pair(term, kind)) {
        expect_refused(fit(), "cannot be combined")
        next
      }
      found <- predict(expect_silent(fit()), d, type = "link", se.fit = TRUE)
      error <- found$fit - truth - mean(found$fit - truth)
      label <- paste(term, "under", kind)
      expect_lt(sd(error) / sd(truth), 0.25, label = label)
      # A band takes a polynomial's degree and a network's weights as known.
      if (grepl("poly|net", term)) next
      expect_gt(mean(abs(error) < 3 * found$se.fit), 0.9, label = label)
    }
  }
})
