threaded_fits <- function() {
  tall <- noisy_curve(150000)
  list(
    coef(basisreg(y ~ phi_gauss(x) + phi_gauss(z) + v, tall)),
    coef(basisreg(y ~ phi_sigmoid(x, z, width = 0.2), tall, lambda = 1)),
    predict(basisreg(y ~ phi_gp(x, z, kernel = "matern32"), tall[1:400, ]), se.fit = TRUE)$se.fit,
    predict(basisreg(y ~ phi_gauss(x), tall), tall, se.fit = TRUE)$se.fit
  )
}

test_that("results are identical for 1 and 2 threads", {
  expect_identical(
    withr::with_options(list(basisreg.threads = 1), threaded_fits()),
    withr::with_options(list(basisreg.threads = 2), threaded_fits())
  )
})

test_that("vector and portable kernels agree", {
  skip_if(cpp_limit_lanes(8) == "portable", "This processor has no vector kernels")
  withr::defer(cpp_limit_lanes(8))
  d <- noisy_curve(20000)
  results <- lapply(c(2, 4, 8), function(lanes) {
    cpp_limit_lanes(lanes)
    band <- function(model, data) predict(basisreg(model, data, lambda = 0.1), d, TRUE)[1:2]
    unlist(list(
      band(y ~ phi_gauss(x, width = 0.1), d),
      band(y ~ phi_gauss(x, width = 0.1) + phi_sigmoid(z, width = 0.2) + v, d),
      band(y ~ phi_gauss(x, z, width = 0.3), d),
      band(y ~ phi_gp(x, z, width = 0.3, kernel = "matern52"), d[1:150, ])
    ))
  })
  expect_close(results[[2]], results[[1]], 1e-10)
  expect_close(results[[3]], results[[1]], 1e-10)
})

test_that("fits leave the random stream and the options alone, and repeat exactly", {
  d <- wiggle()
  all_fits <- function() {
    c(lapply(every_term, function(model) fitted(basisreg(model, d, select = "kfold"))), list(
      fitted(basisreg(y ~ phi_gauss(x), d, noise = "student", sigma = ~x)),
      fitted(localreg(y ~ x, d)), compare_fits(a = basisreg(y ~ x, d), folds = 4)
    ))
  }
  first <- all_fits()
  withr::local_seed(5)
  before <- list(.Random.seed, options())
  expect_identical(all_fits(), first)
  expect_identical(list(.Random.seed, options()), before)
})

test_that("forked children can fit after a threaded fit", {
  skip_on_os("windows")
  skip_if_not_installed("callr")
  same <- callr::r(args = list(noisy_curve(150000)), timeout = 300, function(d) {
    fit <- function(...) stats::coef(basisreg::basisreg(y ~ basisreg::phi_gauss(x), d))
    first <- fit()
    vapply(parallel::mclapply(1:2, fit, mc.cores = 2), identical, NA, first)
  })
  expect_equal(same, c(TRUE, TRUE))
})

test_that("progress shows at the console only", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  expect_silent(basisreg(y ~ phi_gauss(x), wiggle()))
  rlang::local_interactive()
  expect_match(capture_messages(basisreg(y ~ phi_gauss(x), wiggle())), "Fitting", all = FALSE)
})

test_that("a child that loads the package after its parent has used threads does not hang", {
  skip_on_os("windows")
  for (package in c("callr", "mgcv")) skip_if_not_installed(package)
  rows <- callr::r(timeout = 60, function() {
    d <- data.frame(x = stats::runif(2e4), y = stats::rnorm(2e4))
    mgcv::bam(y ~ s(x), data = d, discrete = TRUE, nthreads = 2)
    parallel::mclapply(1:2, mc.cores = 2, function(i) {
      stats::nobs(basisreg::basisreg(y ~ basisreg::phi_gp(x, kernel = "exponential"), d[1:500, ]))
    })
  })
  expect_equal(unlist(rows), c(500, 500))
})

test_that("OMP_NUM_THREADS lowers the default number of threads, and the option overrules it", {
  withr::local_options(basisreg.threads = NULL)
  count <- function(value) withr::with_envvar(c(OMP_NUM_THREADS = value), thread_count())
  expect_identical(unname(sapply(c("1", " 1,4", "8", "0", "many", NA), count)), rep(1:2, c(2, 4)))
  withr::local_options(basisreg.threads = 3)
  expect_identical(count("1"), 3L)
})

test_that("each slow call runs under its own label, and leaves no bar behind", {
  fit <- basisreg(y ~ phi_gauss(x), wiggle())
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  # Every method opens its fit, however small.
  suppressMessages(trace("open_fit", quote(tick()), print = FALSE, where = environment(basisreg)))
  withr::defer(suppressMessages(untrace("open_fit", where = environment(basisreg))))
  expect_silent(summary(fit))
  rlang::local_interactive()
  calls <- alist(
    Summarising = summary(fit), Predicting = predict(fit), Drawing = sample_curves(fit),
    Simulating = simulate(fit, seed = 1), Testing = drop1(fit), Plotting = autoplot(fit),
    Comparing = compare_fits(fit, folds = 2), "Predicting totals" = predict_total(fit),
    Predicting = try(predict(fit, level = 2), silent = TRUE)
  )
  withr::local_seed(1)
  for (i in seq_along(calls)) {
    expect_match(capture_messages(eval(calls[[i]]))[[1]], paste(names(calls)[[i]], "\\("))
    expect_null(process$started)
    expect_equal(cli::cli_progress_num(), 0)
  }
})

test_that("the core moves the bar, and unwinds if that jumps", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  rlang::local_interactive()
  work <- function() {
    local_progress("Working")
    # The core calls R ten times a second at most.
    Sys.sleep(0.15)
    cpp_tweedie_cdf(rep(1, 2000), rep(1, 2000), 1)
  }
  expect_match(tryCatch(work(), message = conditionMessage), "Working \\(")
  expect_null(process$started)
  expect_match(capture_messages(work()), "Working \\(", all = FALSE)
})
