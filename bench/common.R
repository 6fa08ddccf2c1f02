# What the studies share.

library(basisreg)
`%||%` <- rlang::`%||%`
options(width = 120)

#' Root mean square
#' @param x (numeric) Errors.
rms <- function(x) sqrt(mean(x^2))

#' Run the parts of a study that the command line names, or all, and print the table of each
#' @param parts (named list) Functions of no argument that return a data frame.
run_parts <- function(parts) {
  cat("\n", R.version.string, ", BLAS ", extSoftVersion()[["BLAS"]], "\n", sep = "")
  wanted <- commandArgs(trailingOnly = TRUE)
  for (name in if (length(wanted) > 0) match.arg(wanted, names(parts), TRUE) else names(parts)) {
    cat("\n== ", name, "\n", sep = "")
    print(parts[[name]](), digits = 3, row.names = FALSE)
  }
}

#' One table from a row for each item
#' @param items (named list or vector) The items.
#' @param fun (function) Takes an item, and returns a named list, a named vector or a data frame.
tabulate_by <- function(items, fun) {
  rows <- Map(function(item, name) data.frame(case = name, as.list(fun(item))), items, names(items))
  do.call(rbind, unname(rows))
}

#' Rows with inputs x1, x2, ... uniform on (0, 1), and a noisy response y
#' @param n,inputs (number) The numbers of rows and of inputs.
#' @param truth (function) Takes the inputs as a data frame.
#' @param sd (number) The standard deviation of the noise.
draw_rows <- function(n, inputs, truth, sd) {
  rows <- list2DF(lapply(stats::setNames(nm = paste0("x", seq_len(inputs))), function(x) runif(n)))
  rows$y <- truth(rows) + rnorm(n, 0, sd)
  rows
}

#' Rows with an input x1, a factor g whose levels have equally many, and a noisy response y
#' @param n,levels (number) The numbers of rows and of levels.
#' @inheritParams draw_rows
draw_groups <- function(n, levels, truth, sd) {
  rows <- data.frame(x1 = runif(n), g = sample(gl(levels, 1, max(n, levels)), n))
  rows$y <- truth(rows) + rnorm(n, 0, sd)
  rows
}

#' A formula with one term for each of the inputs x1, x2, ...
#' @param term (string) The term, with `%d` for the number of its input.
#' @param inputs (number) How many there are.
each_input <- function(term, inputs) stats::reformulate(sprintf(term, seq_len(inputs)), "y")

#' The means of some figures over many data sets
#' @param count (number) The data sets.
#' @param figures (function) Draws one, and gives a named vector.
over_sets <- function(count, figures) {
  found <- parallel::mclapply(seq_len(count), function(seed) {
    set.seed(seed)
    figures()
  })
  stopifnot(!vapply(found, inherits, NA, "try-error"))
  colMeans(do.call(rbind, found))
}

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
    set.seed(1)
    fit <- do.call(prepare, arguments)
    gc()
    # This resets the peak to the present size.
    writeLines("5", "/proc/self/clear_refs")
    before <- megabytes("VmRSS")
    seconds <- system.time(fit())[["elapsed"]]
    c(seconds = seconds, peak_mb = megabytes("VmHWM"), extra_mb = megabytes("VmHWM") - before)
  })
}

#' A data set of a package that need not be loaded
#' @param package,name (string) Where it is, and its name.
package_data <- function(package, name) {
  as.data.frame(get(utils::data(list = name, package = package, envir = environment())))
}

#' Read a file of public data
#' @param path (string) Its place under the folder of data.
#' @param ... More arguments for `read.csv()`.
read_public <- function(path, ...) {
  utils::read.csv(file.path(Sys.getenv("BASISREG_SHARED"), "data", path), ...)
}

# The true functions. Each takes a data frame of inputs.
truths <- list(
  lecture = function(d) sin(1 + d$x1^2),
  chirp = function(d) sin(1 + d$x1^2) + 0.3 * exp(-2 * d$x1) * sin(40 * d$x1),
  additive = function(d) 2 * sinpi(d$x1) + exp(2 * d$x2) + (1 + d$x3) * sin(12 * d$x3),
  ripple = function(d) d$x1 + sin(6 * d$x1) * cos(4 * d$x2),
  ripple_and_wave = function(d) truths$ripple(d) + sin(9 * d$x3),
  waves = function(d) Reduce(`+`, lapply(1:20, function(j) sin((2 + j / 3) * d[[j]]))),
  shifted = function(d) sin(6 * d$x1) + cos(as.integer(d$g)),
  phased = function(d) sin(6 * d$x1 + as.integer(d$g))
)
