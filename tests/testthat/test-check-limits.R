test_that("requests past a limit are refused, with the size and the limit", {
  d <- wiggle()
  tall <- noisy_curve(50000)
  refuses <- function(model, data, pattern) {
    expect_error(basisreg(model, data), pattern, class = "basisreg_error_limit")
  }
  refuses(y ~ phi_gauss(x, width = 1e-9), d, "975,000,00.*10,000,000")
  refuses(y ~ phi_sigmoid(x, width = 1e-300), d, "10,000,000")
  refuses(y ~ phi_gauss(x, width = 1e-5), tall, "5,000|8,000")
  refuses(y ~ phi_poly(x, degree = 1e6), d, "1,000,000.*50")
  refuses(y ~ phi_poly(x, z, v, w, degree = 30), tall, "46,375.*5,000")
  refuses(y ~ phi_fourier(x, 1, harmonics = 1e9), d, "1,000")
  refuses(y ~ phi_net(x, units = 1e6), d, "200")
  refuses(y ~ phi_gp(x, rank = Inf), tall, "50,000.*8,000.*rank")
  refuses(y ~ phi_gp(x, rank = 20000), tall, "20,000.*5,000")
  refuses(y ~ factor(x) + factor(z), tall, "5,000")
  refuses(y ~ factor(x) + factor(round(z, 3)), tall, "30,000,000")
  expect_refused(sample_curves(basisreg(y ~ phi_gp(x), d), tall, 1e4), "50,000")
})
