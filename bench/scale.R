# Time and peak memory on large data. Each fit runs in a process of its own, whose peak resident
# size is read from /proc, so this study needs Linux.

source("bench/common.R")

#' Time a fit in a new process
#' @param prepare (function) Makes the data, and returns a function that fits them.
#' @param ... Its arguments.
#' @return `seconds`, the process's `peak_mb`, and `extra_mb`, the part of it that the fit added.
measure <- function(prepare, ...) {
  callr::r(args = list(prepare, list(...)), function(prepare, arguments) {
    source("bench/common.R")
    megabytes <- function(field) {
      line <- grep(field, readLines("/proc/self/status"), value = TRUE)
      as.double(gsub("[^0-9]", "", line)) / 1024
    }
    basisreg::basisreg(y ~ basisreg::phi_gauss(x), basisreg::lecture_data)
    fit <- do.call(prepare, arguments)
    gc()
    # This resets the peak to the present size.
    writeLines("5", "/proc/self/clear_refs")
    before <- megabytes("VmRSS")
    seconds <- system.time(fit())[["elapsed"]]
    c(seconds = seconds, peak_mb = megabytes("VmHWM"), extra_mb = megabytes("VmHWM") - before)
  })
}

run_parts(list(
  tall = function() {
    tabulate_by(c("1e6 rows" = 1e6, "1e7 rows" = 1e7), function(n) {
      c(data_mb = 16 * n / 2^20, measure(n = n, function(n) {
        set.seed(1)
        d <- draw_rows(n, 1, truths$chirp, 0.3)
        function() basisreg(y ~ phi_gauss(x1), d)
      }))
    })
  },
  chunks = function() {
    data.frame(case = "1e8 rows in 100 chunks", as.list(measure(function() {
      read <- function(i) {
        set.seed(i)
        draw_rows(1e6, 1, truths$chirp, 0.3)
      }
      function() stopifnot(nobs(basisreg_chunks(y ~ phi_gauss(x1), 1:100, read)) == 1e8)
    })))
  },
  process = function() {
    data.frame(case = "phi_gp, 50,000 rows of 8 inputs", as.list(measure(function() {
      set.seed(1)
      truth <- function(d) truths$ripple(d) + d$x3 * d$x4 + sinpi(d$x5 + d$x6) + d$x7^2
      d <- draw_rows(5e4, 8, truth, 0.3)
      function() basisreg(y ~ phi_gp(.), d)
    })))
  }
))
