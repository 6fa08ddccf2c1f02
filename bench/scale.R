# Time and peak memory on large data. Each fit runs in a process of its own, whose peak resident
# size is read from /proc, so this study needs Linux.

source("bench/common.R")

# Each makes the data at a multiple of its usual size, and returns a function that fits them.
growing <- list(
  "additive, rows" = function(times) {
    d <- draw_rows(1e6 * times, 4, truths$additive, 1)
    function() basisreg(each_input("phi_gauss(x%d)", 4), d)
  },
  "surface_and_curve, rows" = function(times) {
    d <- draw_rows(2e5 * times, 3, truths$ripple_and_wave, 0.5)
    function() basisreg(y ~ phi_gauss(x1, x2) + phi_gauss(x3), d)
  },
  "terms_30, rows" = function(times) {
    d <- draw_rows(5000 * times, 30, truths$waves, 1)
    function() basisreg(each_input("phi_gauss(x%d)", 30), d)
  },
  "levels_1000, rows and levels" = function(times) {
    d <- draw_groups(2e4 * times, 1000 * times, truths$shifted, 0.5)
    function() basisreg(y ~ phi_gauss(x1) + g, d)
  },
  "by_100, rows and levels" = function(times) {
    d <- draw_groups(5000 * times, 100 * times, truths$phased, 0.5)
    function() basisreg(y ~ phi_gauss(x1, by = g) + g, d)
  },
  "nested groups, rows and levels" = function(times) {
    d <- draw_groups(5e4 * times, 12000 * times, truths$shifted, 0.5)
    d$school <- factor(as.integer(d$g) %/% 3)
    function() basisreg(y ~ phi_smooth(x1) + phi_random(school) + phi_random(g), d)
  },
  "binary curves, rows" = function(times) {
    d <- draw_rows(1e5 * times, 4, truths$additive, 2)
    d$y <- d$y > stats::median(d$y)
    function() basisreg(each_input("phi_smooth(x%d)", 4), d, family = binomial)
  },
  "counts, responses" = function(times) {
    d <- data.frame(x = runif(2000))
    d$y <- matrix(rpois(2000 * 10 * times, exp(sinpi(2 * d$x))), 2000)
    function() basisreg(y ~ phi_smooth(x), d, family = poisson)
  }
)

run_parts(list(
  tenfold = function() {
    tabulate_by(growing, function(prepare) {
      usual <- measure(prepare, times = 1)
      large <- measure(prepare, times = 10)
      c(
        usual[c("seconds", "extra_mb")], tenfold = large[c("seconds", "extra_mb")],
        time_ratio = large[["seconds"]] / usual[["seconds"]],
        peak_ratio = large[["peak_mb"]] / usual[["peak_mb"]]
      )
    })
  },
  tall = function() {
    tabulate_by(c("1e6 rows" = 1e6, "1e7 rows" = 1e7), function(n) {
      c(data_mb = 16 * n / 2^20, measure(n = n, function(n) {
        d <- draw_rows(n, 1, truths$chirp, 0.3)
        function() basisreg(y ~ phi_gauss(x1), d)
      }))
    })
  },
  chunks = function() {
    prepare <- function(model) {
      read <- function(i) {
        set.seed(i)
        draw_rows(1e6, 1, truths$chirp, 0.3)
      }
      function() stopifnot(nobs(basisreg_chunks(model, 1:100, read)) == 1e8)
    }
    models <- list(phi_gauss = y ~ phi_gauss(x1), phi_smooth = y ~ phi_smooth(x1))
    tabulate_by(models, function(model) measure(prepare, model))
  },
  cluster = function() {
    files <- file.path(tempdir(), paste0("part-", 1:10, ".csv"))
    set.seed(1)
    for (file in files) data.table::fwrite(draw_rows(1e6, 1, truths$chirp, 0.3), file)
    # Each reading leaves a mark with the number of its process.
    read <- function(file) {
      file.create(paste0(file, "-", Sys.getpid()))
      utils::read.csv(file, colClasses = "numeric")
    }
    workers <- parallel::makePSOCKcluster(2)
    on.exit(parallel::stopCluster(workers))
    plans <- list(one = future::sequential, two = future::tweak(future::cluster, workers = workers))
    tabulate_by(plans, function(plan) {
      future::plan(plan)
      seconds <- system.time(fit <- basisreg_chunks(y ~ phi_smooth(x1), files, read))[["elapsed"]]
      marks <- Sys.glob(paste0(files, "-*"))
      readers <- unique(sub(".*-", "", marks))
      unlink(marks)
      middle <- sprintf("%.12f", predict(fit, data.frame(x1 = 0.5)))
      list(seconds = seconds, workers = sum(readers != Sys.getpid()), fitted = middle)
    })
  },
  process = function() {
    data.frame(case = "phi_gp, 50,000 rows of 8 inputs", as.list(measure(function() {
      truth <- function(d) truths$ripple(d) + d$x3 * d$x4 + sinpi(d$x5 + d$x6) + d$x7^2
      d <- draw_rows(5e4, 8, truth, 0.3)
      function() basisreg(y ~ phi_gp(.), d)
    })))
  }
))
