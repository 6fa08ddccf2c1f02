test_that("the sparse factor of nested and crossed groups gives the dense ridge", {
  withr::local_seed(1)
  n <- 900
  d <- data.frame(x = runif(n), w = 1 + runif(n), a = gl(30, 30), b = gl(150, 6))
  d$c <- factor(sample(rep_len(1:90, n)))
  d$y <- d$x + rnorm(30)[d$a] + rnorm(150)[d$b] + rnorm(90)[d$c] + rnorm(n)
  lambda <- c(0.5, 2, 1)
  fit <- basisreg(y ~ x + phi_random(a) + phi_random(b) + phi_random(c), d, w, lambda = lambda)
  expect_false(is.null(fit$model$best[[1]]$sparse))
  x <- cbind(1, d$x, do.call(cbind, lapply(d[c("a", "b", "c")], function(g) diag(nlevels(g))[g, ])))
  penalty <- rep(c(0, lambda), c(2, 30, 150, 90))
  peer <- dense_ridge(x, d$y, penalty, d$w)
  expect_close(coef(fit), peer$coef)
  expect_close(vcov(fit), peer$vcov)
  expect_close(hatvalues(fit), peer$hat)
  expect_close(criteria(fit)[["edf"]], sum(peer$hat))

  # These pairs of levels never met, so their covariance is outside the factor's pattern.
  new <- transform(d, c = rev(c))
  x[, 183:272] <- diag(90)[new$c, ]
  expect_close(predict(fit, new, se.fit = TRUE)$se.fit, sqrt(rowSums(x %*% peer$vcov * x)))
})
