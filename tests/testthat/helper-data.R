# A small data set with no random numbers in it.
wiggle <- function() {
  d <- data.frame(x = (1:40) / 40, z = cos(1:40), g = gl(2, 1, 40, c("a", "b")))
  d$y <- sin(6 * d$x) + 0.3 * d$z + 0.1 * sin(37 * (1:40))
  d
}

noisy_curve <- function(n, seed = 1, sd = 0.2) {
  withr::local_seed(seed)
  d <- data.frame(
    x = runif(n), z = runif(n), v = rnorm(n), w = rexp(n) + 0.05,
    g = factor(sample(c("a", "b", "c"), n, TRUE))
  )
  d$truth <- sin(6 * d$x) + d$z^2 + 0.3 * d$v + (d$g == "b")
  d$y <- d$truth + rnorm(n, 0, sd)
  d
}

# One formula for each kind of term, in the input `x`.
every_term <- list(
  gauss = y ~ phi_gauss(x), sigmoid = y ~ phi_sigmoid(x), poly = y ~ phi_poly(x),
  fourier = y ~ phi_fourier(x, period = 2), linear = y ~ phi_linear(x), gp = y ~ phi_gp(x),
  custom = y ~ phi_custom(x, fun = function(x) cbind(x, x^2)), net = y ~ phi_net(x, units = 2),
  smooth = y ~ phi_smooth(x)
)

# Those whose fit does not depend on the origin or the unit of `x`.
scale_free_terms <- every_term[c("gauss", "sigmoid", "poly", "linear", "gp", "net", "smooth")]

# Published reference data are not part of the package. In CI, to lack them is to fail.
read_shared <- function(..., header = TRUE) {
  root <- Sys.getenv("BASISREG_SHARED")
  if (!nzchar(root)) {
    (if (Sys.getenv("CI") == "true") stop else testthat::skip)(
      "BASISREG_SHARED does not name the folder of reference data"
    )
  }
  utils::read.csv(file.path(root, ...), header = header)
}

normal_matrix <- function(rows, columns) matrix(rnorm(rows * columns), rows, columns)

# Sites in the unit square, with a Gaussian process of covariance `kernel(x, z)` as their `truth`.
rough_field <- function(n, seed = 1, sd = 0.3,
                        kernel = function(x, z) exp(-as.matrix(dist(cbind(x, z))) / 0.2)) {
  d <- noisy_curve(n, seed)
  withr::local_seed(seed + 100)
  d$truth <- c(rnorm(n) %*% chol(kernel(d$x, d$z) + diag(1e-9, n)))
  d$y <- d$truth + rnorm(n, 0, sd)
  d
}
