# Saves one fit of each kind with its results, for the tests that later releases must pass.
# Run it once when a format is released, add that to `saved_versions` in test-fit-format.R, and
# never rewrite the file.
# From the top of the checkout, with the package installed: Rscript tools/fixtures.R

library(basisreg)
source("tests/testthat/helper-saved.R")
set.seed(1)
draw <- function(n) {
  d <- data.frame(x = runif(n), z = runif(n), g = gl(2, 1, n, c("a", "b")), w = 1 + runif(n))
  transform(d, y = sin(6 * x) + z + rnorm(n, 0, 0.2), day = .Date(round(1e4 + 300 * x)))
}
d <- draw(30)
new <- draw(4)
tall <- round(draw(2100)[c("x", "y")], 2)
grouped <- transform(draw(280), id = gl(70, 1, 280))
new$id <- grouped$id[1:4]
gapped <- transform(d, x = x + 500 * (z > 0.8))

fits <- list(
  plain = basisreg(y ~ poly(x, 3) + g + offset(z), d),
  additive = basisreg(y ~ phi_gauss(x, by = g) + phi_sigmoid(log(z)) + g, d),
  dates = basisreg(y ~ phi_gauss(day), d, select = "loo"),
  surface = basisreg(y ~ phi_gauss(x, z, width = 2), d),
  picked = basisreg(y ~ phi_gauss(x, z, w, width = 0.3), d),
  poly = basisreg(y ~ phi_poly(x) + phi_fourier(z, period = 2), d),
  linear = basisreg(y ~ phi_linear(x, z, g), d, weights = rep(1, 30)),
  dual = basisreg(y ~ phi_linear(cos(outer(x, 1:260))), d[1:6, ], lambda = 1),
  custom = basisreg(y ~ phi_custom(x, fun = function(x) cbind(x, sqrt(x))), d),
  process = basisreg(y ~ phi_gp(x, z, kernel = "matern32"), d),
  low_rank = basisreg(y ~ phi_gp(x, rank = 5), d),
  network = basisreg(y ~ phi_net(x, z, units = 2), d),
  responses = basisreg(cbind(y, z) ~ phi_gauss(x), d),
  bayes = basisreg(y ~ phi_gauss(x, width = 0.3), d, select = "bayes"),
  noise = basisreg(y ~ phi_gauss(x), d, noise = "student", sigma = ~ phi_gauss(z)),
  one_pass = basisreg(y ~ phi_gauss(x), tall),
  chunks = basisreg_chunks(y ~ phi_gauss(x), split(d, d$g)),
  local = localreg(y ~ x + z, d),
  range = basisreg(y ~ phi_gauss(x, width = 0.2, range = c(0, 1)), d),
  gaps = basisreg(y ~ phi_sigmoid(x, width = 0.3), gapped),
  student = basisreg(y ~ phi_gauss(x), d, noise = "student"),
  kernels = basisreg(y ~ phi_gp(x, kernel = c("gaussian", "matern32")), d),
  user = basisreg(y ~ phi_hinge(x, by = g) + g, d),
  user_bayes = basisreg(y ~ phi_hinge(x), d, select = "bayes"),
  user_settings = basisreg(y ~ phi_ripple(x), d),
  sparse_factor = basisreg(y ~ id * z + phi_gauss(x, width = 0.3), grouped),
  sparse_by = basisreg(y ~ id + phi_gauss(x, by = id, width = 2), grouped, lambda = 1),
  sparse_chunks = basisreg_chunks(y ~ id * z, split(grouped, grouped$g)),
  smooth = basisreg(y ~ g + phi_smooth(x, by = g) + phi_smooth(z, by = w), d),
  smooth_surface = basisreg(y ~ phi_smooth(x, z, period = c(1, NA)), d),
  shape = basisreg(y ~ phi_smooth(x, shape = "decreasing", max_df = 4), d),
  random = basisreg(y + cos(9 * w) ~ x + phi_random(id, z) + phi_random(round(w, 1)), grouped),
  serial = basisreg(y ~ phi_smooth(x), d, correlation = ~ z | g),
  binomial = basisreg(factor(y > 0.5) ~ phi_smooth(z), d, family = binomial("probit")),
  trials = basisreg(cbind(ceiling(5 * z), 2) ~ x + g, d, family = binomial),
  quasi = basisreg(exp(y) ~ phi_gauss(x), d, family = quasi(power(1 / 3), "mu")),
  negbin = basisreg(round(exp(2 * y)) ~ phi_smooth(x) + offset(z), d, family = "negbin"),
  tweedie = basisreg(pmax(y, 0) ~ phi_smooth(x), d, family = "tweedie"),
  beta = basisreg(plogis(y) ~ phi_smooth(x), d, family = "beta"),
  family_chunks = basisreg_chunks(exp(y) ~ phi_smooth(x), split(d, d$g), family = Gamma("log")),
  skewed = basisreg(exp(y) ~ phi_smooth(x), grouped, noise = "skewed", sigma = ~x, skew = ~x),
  field = basisreg(y ~ g + phi_gp(x, z, kernel = "exponential", method = "sparse"), grouped),
  adaptive = basisreg(y + 5 * (x > 0.5) ~ phi_smooth(x, adaptive = TRUE), grouped),
  missing_level = basisreg(y ~ x + addNA(factor(g, "a")), d),
  own_objects = (function(k) basisreg(y ~ phi_poly(x, k), d))(2),
  own_parts = (function(s) basisreg(y ~ poly(x, s$k), d, weights = s$w))(list(k = 2, w = d$w)),
  crossed = basisreg(y ~ x + phi_random(paste0(g, ":"):round(3 * z)), grouped),
  codes = basisreg(ifelse(z > 0.9, 999999999, y) ~ phi_smooth(x), grouped, noise = "student")
)
grids <- list(
  gauss = score_grid(y ~ phi_gauss(x), d, c(0.1, 0.3), c(0.01, 1)),
  user = score_grid(y ~ phi_hinge(x), d, lambda = c(0.01, 1))
)

path <- sprintf("tests/testthat/fixtures/format-%d.rds", fits[[1]]$version)
if (file.exists(path)) {
  # Kinds of fit that a format has gained since go in a second file.
  fits <- fits[setdiff(names(fits), names(readRDS(path)$fits))]
  grids <- list()
  path <- sub("format-", "more-of-format-", path, fixed = TRUE)
}
if (file.exists(path)) stop(path, " exists already.")
expected <- lapply(fits, saved_prediction, new)
saved <- list(
  fits = fits, grids = grids, new = if (length(grids) > 0) new, expected = expected,
  results = lapply(fits, saved_results, new, c(saved_methods, saved_integrations)),
  grid_results = lapply(grids, saved_grid_results)
)
saveRDS(saved, path, compress = "xz")
