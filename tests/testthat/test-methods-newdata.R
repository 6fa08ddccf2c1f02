test_that("quantile residuals in an unseen level allow for its effect on every predictor", {
  d <- joint_data()
  new <- transform(d[1:30, ], g = "new")
  # The chances of the values below each row's, and of its own, bound its score.
  expect_score <- function(fit, below, own) {
    share <- (pnorm(residuals(fit, "quantile", newdata = new)) - below) / own
    expect_close(share, even_shares(nrow(new)), 1e-6)
  }
  for (name in c("rating", "class")) {
    family <- if (name == "rating") "ordinal" else "multinomial"
    fit <- basisreg(reformulate(c("z", "(1 | g)"), name), d, family = family, lambda = 0.5)
    chances <- predict(fit, new)
    seen <- as.integer(new[[name]])
    expect_score(fit, rowSums(chances * (col(chances) < seen)), chances[cbind(1:30, seen)])
  }
  d$count[d$g %in% 1:8 & d$x > 0.1] <- 0
  fit <- suppressWarnings(basisreg(count ~ z, d, family = poisson, zero = ~ (1 | g)))
  mu <- exp(predict(fit, new, type = "link"))
  kept <- predict(fit, new) / mu
  y <- new$count
  expect_score(fit, (y > 0) * (1 - kept + kept * ppois(y - 1, mu)), (y == 0) * (1 - kept) +
    kept * dpois(y, mu))
})
