test_that("a hidden field of counts is near the exact process", {
  withr::local_seed(1)
  d <- data.frame(x = runif(500), z = runif(500), v = rnorm(500))
  field <- c(crossprod(chol(exp(-as.matrix(dist(d[1:2])) / 0.2)), rnorm(500)))
  d$y <- rpois(500, exp(1 + d$v / 2 + field))
  fits <- lapply(c("sparse", "exact"), function(method) {
    model <- y ~ v + phi_gp(x, z, kernel = "exponential", method = method)
    expect_silent(basisreg(model, d[1:400, ], family = poisson))
  })
  expect_output(print(fits[[1]]), "sparse")
  found <- lapply(fits, predict, d, type = "link", se.fit = TRUE)
  expect_lt(sd(found[[1]]$fit - found[[2]]$fit), 0.1 * mean(found[[2]]$se.fit))
  expect_close(found[[1]]$se.fit, found[[2]]$se.fit, 0.1)
  # The data tell how fast the field varies, which its width and its variance set together.
  rates <- lapply(fits, function(fit) setting(fit, "width") * setting(fit, "lambda"))
  expect_close(rates[[1]], rates[[2]], 0.1)
  expect_close(deviance(fits[[1]]), deviance(fits[[2]]), 0.05)
})
