test_that("a fit made beside a large object is small, and predicts alike in a new process", {
  skip_if_not_installed("callr")
  make <- function(d) {
    unrelated <- double(1e7)
    power <- 2
    raise <- function(x) x^power
    bumps <- function(input) phi_gauss(input)
    c(
      lapply(every_term, function(model) basisreg(`environment<-`(model, environment()), d)),
      list(
        basisreg(y ~ bumps(x) + phi_custom(z, fun = raise) + raise(x), d, sigma = ~ raise(z)),
        do.call(basisreg, list(y ~ phi_gauss(x), d)), localreg(y ~ raise(x), d),
        basisreg_chunks(y ~ phi_gauss(raise(x)), 1:2, function(i) d[c(i == 1, i == 2), ])
      )
    )
  }
  d <- noisy_curve(40)
  fits <- make(d)
  path <- withr::local_tempfile()
  saveRDS(fits, path, compress = FALSE)
  expect_lt(file.size(path), 1e6)
  elsewhere <- callr::r(args = list(path, d), function(path, d) {
    loadNamespace("basisreg")
    lapply(readRDS(path), stats::predict, d, interval = "prediction")
  })
  expect_identical(elsewhere, lapply(fits, predict, d, interval = "prediction"))
})
